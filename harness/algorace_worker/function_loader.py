"""The `BackendLoader` of the `function` problem."""

import contextlib
from importlib import import_module

from algorace_worker.arguments import Arguments
from algorace_worker.classes import create_function_workload
from algorace_worker.functions import FunctionWorkload, load_implementation
from algorace_worker.protocol import LoadBackend, Task


class FunctionLoader:
    package = ""

    def __init__(self, request: LoadBackend) -> None:
        target = request.target or request.name
        self._implementation = load_implementation(target, request.setup, request.postprocess)

    @staticmethod
    def preload_problem(problem: str, algorithm: str) -> None:
        # A cold start excludes NumPy, which the interpreter need not have.
        with contextlib.suppress(ImportError):
            import_module("numpy")

    def has_algorithm(self, problem: str, algorithm: str) -> bool:
        return True

    def create_workload(self, task: Task, inputs: Arguments) -> FunctionWorkload:
        return create_function_workload(self._implementation, inputs, task.params)
