"""Importing one backend, and calling its hooks."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import pluggy

from algorace.errors import PluginError, Unavailable, format_unknown_name, make_unavailable_error
from algorace.hookspecs import BackendHooks, Factory, HostHooks, hookspec
from algorace.plugins.registry import (
    file_problem_names,
    get_distribution_name,
    get_entry_points,
    list_problem_names,
    load_algorithm,
    load_problem,
)
from algorace.records import Backend
from algorace_worker.functions import load_implementation
from algorace_worker.loader import import_file, load_callable


def _import_installed(name: str) -> object:
    points = get_entry_points("algorace")
    if name not in points:
        raise Unavailable(f"{format_unknown_name('backend', name, points)}; it is not installed")
    point = points[name]
    if point.name != name:
        raise PluginError(
            f"the name {point.name!r} is taken by {get_distribution_name(points[point.name])}: "
            f"rename the entry point in {get_distribution_name(point)}"
        )
    return point.load()


def _make_hook_spec(problem: str) -> SimpleNamespace:
    """Specify a third-party problem's hook, with the signature of the built-in hooks."""

    @hookspec(firstresult=True)
    def hook(algorithm: str) -> None: ...

    return SimpleNamespace(**{problem: hook})


def _wrap_compiled_hooks(plugin: object) -> None:
    """Wrap the hooks of a `.pyx` file, since pluggy registers only Python functions."""

    def wrap_hook(hook: Any) -> Any:
        def call_hook(algorithm: str) -> Any:
            return hook(algorithm)

        vars(call_hook).update(vars(hook))
        return call_hook

    for name, value in list(vars(plugin).items()) if isinstance(plugin, ModuleType) else ():
        if type(value).__name__.startswith("cython_function") and hasattr(value, "algorace_impl"):
            setattr(plugin, name, wrap_hook(value))


class LoadedBackend:
    """A backend in a separate plugin manager, so that its errors affect no other backend."""

    def __init__(self, backend: Backend) -> None:
        self._target: object = backend.target and load_callable(backend.target)
        if backend.target and (backend.setup or backend.postprocess):
            self._target = load_implementation(backend.target, backend.setup, backend.postprocess)
        self._entry_point = None if backend.path else get_entry_points("algorace").get(backend.name)
        if backend.target is None:
            with self._explain_missing_dependency():
                self._register(backend)

    @property
    def package(self) -> str:
        """The top-level package of an installed backend."""
        return self._entry_point.module.partition(".")[0] if self._entry_point else ""

    @contextlib.contextmanager
    def _explain_missing_dependency(self) -> Iterator[None]:
        """Only a dependency that the backend's distribution declares can be `Unavailable`."""
        try:
            yield
        except ModuleNotFoundError as error:
            distribution = self._entry_point.dist if self._entry_point else None
            requirements = (distribution.requires if distribution else None) or []
            names = (re.split(r"[^\w.-]", requirement)[0] for requirement in requirements)
            for name in names:
                if re.sub(r"[-.]", "_", name).lower() == (error.name or "").lower():
                    raise make_unavailable_error(error, name) from error
            raise

    def _register(self, backend: Backend) -> None:
        plugin = (
            import_file(Path(backend.path)) if backend.path else _import_installed(backend.name)
        )
        _wrap_compiled_hooks(plugin)
        self._manager = pluggy.PluginManager("algorace")
        self._manager.add_hookspecs(BackendHooks)
        for problem in {*list_problem_names(), *file_problem_names}:
            if not hasattr(BackendHooks, problem):
                self._manager.add_hookspecs(_make_hook_spec(problem))  # type: ignore[arg-type]
        hooks = set(vars(self._manager.hook))
        try:
            self._manager.register(plugin, backend.name)
        except pluggy.PluginValidationError as error:
            raise PluginError(f"a hook takes one argument, named 'algorithm'. {error}") from None
        self._verify_hooks(plugin, hooks)

    def _verify_hooks(self, plugin: object, hooks: set[str]) -> None:
        callers = self._manager.get_hookcallers(plugin) or []
        for caller in callers:
            is_optional = all(
                implementation.optionalhook for implementation in caller.get_hookimpls()
            )
            if not (caller.name in hooks or is_optional or hasattr(HostHooks, caller.name)):
                raise PluginError(format_unknown_name("hook", caller.name, hooks))
        for hook in sorted(hooks - {caller.name for caller in callers}):
            if callable(getattr(plugin, hook, None)):
                raise PluginError(f"{hook}() needs the decorator @algorace.hookimpl")
        if not callers:
            raise PluginError(
                "it implements no hook: decorate a function named after a problem "
                f"({', '.join(sorted(hooks))}) with @algorace.hookimpl"
            )

    def get_factory(self, problem: str, algorithm: str) -> Factory | None:
        if self._target is not None:
            return load_algorithm(problem, algorithm).adapt(self._target)
        with self._explain_missing_dependency():
            name = load_problem(problem).name if problem.endswith(".py") else problem
            hook = getattr(self._manager.hook, name, None)
            factory: Factory | None = hook(algorithm=algorithm) if hook else None
        if factory is not None and not callable(factory):
            raise PluginError(f"{problem}() must return a class or a function that takes params")
        return factory
