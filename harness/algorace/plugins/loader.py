"""The `BackendLoader` with which a worker loads plugins and their problems."""

from typing import Any

from algorace.hookspecs import Factory
from algorace.plugins.backends import LoadedBackend
from algorace.plugins.registry import load_algorithm
from algorace.records import Backend
from algorace_worker.protocol import LoadBackend, Task
from algorace_worker.workload import Workload

PLUGIN_LOADER = f"{__name__}:PluginLoader"


class PluginLoader:
    def __init__(self, request: LoadBackend) -> None:
        self._backend = LoadedBackend(Backend(request.name, request.path, target=request.target))
        self._factories: dict[tuple[str, str], Factory | None] = {}
        self.package = self._backend.package

    @staticmethod
    def preload_problem(problem: str, algorithm: str) -> None:
        load_algorithm(problem, algorithm).params.model_rebuild()

    def has_algorithm(self, problem: str, algorithm: str) -> bool:
        if (problem, algorithm) not in self._factories:
            self._factories[problem, algorithm] = self._backend.get_factory(problem, algorithm)
        return self._factories[problem, algorithm] is not None

    def create_workload(self, task: Task, inputs: Any) -> Workload:
        algorithm = load_algorithm(task.problem, task.algorithm)
        factory = self._factories[task.problem, task.algorithm]
        assert factory is not None
        params = algorithm.params.model_validate(task.params)
        return algorithm.create_workload(factory, inputs, params)
