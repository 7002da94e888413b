"""The entries of a benchmark."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from algorace.errors import InputError, format_unknown_name
from algorace.plugins.registry import get_entry_points
from algorace.problem import Algorithm, Params, Problem, Settings, Target
from algorace.records import Backend, Entry, EnvironmentSpec
from algorace.suite.document import Document, Location
from algorace.suite.schema import EntrySpec, validate
from algorace.suite.sweeps import Point, Sweep, format_setting
from algorace_worker.redaction import register_variables

PYTHON_VERSION = r"\d+(\.\d+)+\w*"


@dataclass(frozen=True)
class EntryTemplate:
    """One item of a `backends` list. A sweep of its own `params` makes it several entries."""

    label: str
    backend: Backend
    required: bool
    params: Sweep[Params]
    algorithm: str | None = None

    def iterate_entries(
        self, defaults: Mapping[str, Any], shared: Point[Params]
    ) -> Iterator[Entry]:
        if self.algorithm:
            # A rival algorithm takes only the benchmark's parameters that it defines.
            fields = self.params.model.model_fields
            shared = replace(
                shared, written={k: v for k, v in shared.written.items() if k in fields}
            )
        has_own_params = self.params.written or self.algorithm
        for point in self.params.iterate_points(defaults, shared) if has_own_params else [shared]:
            shown = point.shown
            swept = ",".join(f"{key}={format_setting(shown.get(key))}" for key in self.params.swept)
            label = f"{self.label}[{swept}]" if swept else self.label
            yield Entry(
                label,
                self.backend,
                self.label,
                self.required,
                point.resolved,
                shown,
                algorithm=self.algorithm,
            )


def list_installed_backends() -> dict[str, Backend]:
    backends = sorted(
        map(Backend, get_entry_points("algorace")), key=lambda b: (b.authority, b.name)
    )
    return {backend.name: backend for backend in backends}


def list_known_backends(plugins: Sequence[Path], document: Document) -> dict[str, Backend]:
    """The installed backends, and then the suite's plugin files."""
    known_backends = list_installed_backends()
    for index, path in enumerate(plugins):
        if path.stem in known_backends:
            message = f"there is already a backend named {path.stem!r}; rename {path.name}"
            raise document.make_error(("plugins", index), message)
        known_backends[path.stem] = Backend(path.stem, str(path))
    return known_backends


def reject_threads_param(params: Mapping[str, Any], document: Document, location: Location) -> None:
    if "threads" in params:
        raise document.make_error((*location, "threads"), "set threads under `measure`, not here")


def _find_interpreter(name: str, document: Document, location: Location) -> str:
    # Symlinks are not followed: the symlink's own path selects the virtual environment.
    command = str(document.directory / Path(name).expanduser()) if "/" in name else name
    path = shutil.which(command)
    if path is None:
        raise document.make_error(location, f"no interpreter found at {name!r}")
    return str(Path(path).absolute())


class _TargetName(Settings):
    name: Target


def _find_rival(
    problem: Problem,
    algorithm: Algorithm[Any, Any],
    name: str,
    document: Document,
    location: Location,
) -> Algorithm[Any, Any]:
    try:
        rival = problem.algorithm(name)
    except InputError as error:
        raise document.make_error(location, str(error)) from None
    phases, rival_phases = ([phase.name for phase in a.phases] for a in (algorithm, rival))
    if phases != rival_phases:
        message = f"{name} has the phases {rival_phases}, and {algorithm.name} has {phases}"
        raise document.make_error(location, message)
    return rival


def read_entry_template(
    values: Mapping[str, Any],
    known_backends: Mapping[str, Backend],
    problem: Problem,
    algorithm: Algorithm[Any, Any],
    document: Document,
    location: Location,
) -> EntryTemplate:
    spec = validate(EntrySpec, values, document, location)
    reject_threads_param(spec.params, document, (*location, "params"))
    if ":" in spec.name:
        backend = Backend.at(validate(_TargetName, {"name": spec.name}, document, location).name)
    elif (
        spec.name in known_backends
        or spec.optional
        or spec.python
        or spec.revision
        or spec.requirements
    ):
        backend = known_backends.get(spec.name, Backend(spec.name))
    else:
        raise document.make_error(
            location, format_unknown_name("backend", spec.name, known_backends)
        )
    if (spec.setup or spec.postprocess) and not algorithm.runs_user_code:
        raise document.make_error(
            location, "`setup` and `postprocess` are for the `function` problem"
        )
    if spec.compile_args and not (backend.path or "").endswith(".pyx"):
        raise document.make_error((*location, "compile_args"), "this key requires a .pyx file")
    register_variables(spec.env.items())
    backend = replace(
        backend,
        setup=spec.setup,
        postprocess=spec.postprocess,
        compile_args=spec.compile_args,
        variables=tuple(spec.env.items()),
    )
    python, is_version = spec.python, bool(re.fullmatch(PYTHON_VERSION, spec.python or ""))
    if python and not is_version:
        python = _find_interpreter(python, document, (*location, "python"))
    if spec.revision or spec.requirements or is_version:
        backend = replace(
            backend, environment=EnvironmentSpec(spec.revision, python, spec.requirements)
        )
    else:
        backend = replace(backend, python=python)
    rival = None
    if spec.algorithm not in (None, algorithm.name):
        rival = _find_rival(
            problem, algorithm, str(spec.algorithm), document, (*location, "algorithm")
        )
    params = Sweep.from_layers(
        (rival or algorithm).params, document, ((*location, "params"), spec.params)
    )
    label = spec.label or (f"{backend.name} {spec.algorithm}" if spec.algorithm else backend.name)
    return EntryTemplate(label, backend, not spec.optional, params, rival.name if rival else None)
