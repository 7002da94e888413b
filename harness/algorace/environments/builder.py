"""Building the environments of one run together, so that their dependencies match."""

import site
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from algorace.environments.cache import Cache
from algorace.environments.commands import CommandError
from algorace.environments.git import Snapshot, find_repository, take_snapshot
from algorace.environments.project import BuiltProject, build_project, find_project_directory
from algorace.environments.uv import Interpreter, find_interpreter, resolve_versions, run_uv
from algorace.grouping import group_by
from algorace.process.concurrency import run_concurrently
from algorace.records import EnvironmentSpec
from algorace_worker.failures import Failure


@dataclass
class BuiltEnvironment:
    spec: EnvironmentSpec
    interpreter: Interpreter
    snapshot: Snapshot | None = None
    project: BuiltProject | None = None
    pins: Sequence[str] = ()
    directory: Path | None = None
    failure: Failure | None = None

    @property
    def label(self) -> str:
        snapshot, parts = self.snapshot, [f"Python {self.interpreter.version.split()[0]}"]
        if snapshot:
            state = "working tree" if snapshot.changes_digest else (snapshot.commit or "")[:8]
            name = (
                state
                if self.spec.revision == snapshot.commit
                else f"{self.spec.revision} ({state})"
            )
            parts.insert(0, f"{snapshot.root.name} {name}")
        return ", ".join([*parts, *self.spec.requirements])

    @property
    def requirements(self) -> list[str]:
        """Those that are installed from the package index."""
        spec, project = self.spec, self.project
        texts = {*spec.requirements, *spec.implied_requirements}
        texts.update(project.requirements if project else ())
        return sorted(text for text in texts if _get_package_name(text) != "algorace")

    @property
    def python(self) -> str:
        assert self.directory is not None
        return str(self.directory / "venv" / "bin" / "python")

    @property
    def site_directory(self) -> Path:
        assert self.directory is not None
        return next(self.directory.glob("venv/lib/*/site-packages"))


def _get_package_name(requirement: str) -> str:
    try:
        return canonicalize_name(Requirement(requirement).name)
    except InvalidRequirement:
        return requirement  # A path or a URL.


class EnvironmentBuilder:
    def __init__(self, cache: Cache, directory: Path, on_build: Callable[[str], None]) -> None:
        """`directory` lies in the project. `on_build` gets a line for each step not yet cached."""
        self._cache, self._directory, self._on_build = cache, directory, on_build

    def build_environments(
        self, specs: Collection[EnvironmentSpec]
    ) -> dict[EnvironmentSpec, BuiltEnvironment]:
        """Raises `InputError` for an unknown revision or interpreter."""
        environments = [BuiltEnvironment(spec, find_interpreter(spec.python)) for spec in specs]
        revisions = {spec.revision for spec in specs if spec.revision}
        snapshots = {r: take_snapshot(find_repository(self._directory), r) for r in revisions}
        for environment in environments:
            environment.snapshot = snapshots.get(environment.spec.revision or "")
        self._run_step(environments, self._build_project, "does not build")
        self._choose_versions([each for each in environments if not each.failure])
        self._run_step(environments, self._install_packages, "cannot be installed")
        return {environment.spec: environment for environment in environments}

    @staticmethod
    def _run_step(
        environments: Sequence[BuiltEnvironment],
        step: Callable[[BuiltEnvironment], None],
        problem: str,
    ) -> None:
        def run_step(environment: BuiltEnvironment) -> None:
            try:
                step(environment)
            except CommandError as error:
                environment.failure = Failure("error", f"{environment.label} {problem}", error.log)

        run_concurrently(partial(run_step, each) for each in environments if not each.failure)

    def _build_project(self, environment: BuiltEnvironment) -> None:
        if snapshot := environment.snapshot:
            project_directory = find_project_directory(self._directory, snapshot.root)
            environment.project = build_project(
                self._cache,
                snapshot,
                project_directory.relative_to(snapshot.root),
                environment.interpreter,
                environment.label,
                self._on_build,
            )

    def _choose_versions(self, environments: Sequence[BuiltEnvironment]) -> None:
        """The choice is cached, so that a release on the package index changes no later run."""
        keys = sorted({_make_resolution_key(each) for each in environments if each.requirements})
        if not keys:
            return

        def resolve_all(directory: Path, _lock: int) -> list[list[str]]:
            self._on_build("choosing the versions of dependencies")
            pins = _resolve_together(directory, environments)
            return [pins.get(key, []) for key in keys]

        try:
            item = self._cache.get_item("versions", keys, "versions of dependencies", resolve_all)
        except CommandError:
            return  # Installing will fail too, and that error belongs to one environment.
        pins_by_key = dict(zip(keys, item.content, strict=True))
        for environment in environments:
            environment.pins = pins_by_key.get(_make_resolution_key(environment), ())

    def _install_packages(self, environment: BuiltEnvironment) -> None:
        interpreter, project = environment.interpreter, environment.project
        # A plugin's worker imports algorace, which is not on the package index.
        lent = site.getsitepackages() if environment.spec.needs_host else []
        if lent and interpreter.version != sys.version:
            raise CommandError(
                "", f"a plugin needs algorace's own Python, {sys.version.split()[0]}"
            )

        def install(directory: Path, lock: int) -> Any:
            self._on_build(f"installing {environment.label}")
            built = replace(environment, directory=directory)
            run_uv(
                directory, "venv", "--no-project", "--python", interpreter.path, "venv", lock=lock
            )
            # uv compiles no bytecode by default, which would distort cold starts.
            command = "pip", "install", "--python", built.python, "--compile-bytecode"
            if environment.requirements:
                (directory / "requirements.txt").write_text("\n".join(environment.requirements))
                (directory / "pins.txt").write_text("\n".join(environment.pins))
                run_uv(directory, *command, "-r", "requirements.txt", "-c", "pins.txt", lock=lock)
            if project and project.wheel:
                # A requirement may have installed the project's release, as pytest does packaging.
                wheel = project.directory / project.wheel
                run_uv(directory, *command, "--no-deps", "--reinstall", wheel, lock=lock)
            lines = [f"import site; site.addsitedir({path!r})\n" for path in lent]
            (built.site_directory / "zz_algorace.pth").write_text("".join(lines))

        project_key = project.directory.name if project else None
        key = [_make_resolution_key(environment), environment.pins, project_key, lent]
        item = self._cache.get_item("environment", key, environment.label, install)
        environment.directory = item.directory


ResolutionKey = tuple[str, str, tuple[str, ...]]


def _make_resolution_key(environment: BuiltEnvironment) -> ResolutionKey:
    interpreter = environment.interpreter
    return interpreter.path, interpreter.version, tuple(environment.requirements)


def _resolve_together(
    directory: Path, environments: Sequence[BuiltEnvironment]
) -> Mapping[ResolutionKey, list[str]]:
    """One set of versions for all, or else each one's own, as close to the others' as it can be."""
    pins_by_key: dict[ResolutionKey, list[str]] = {}
    pins: list[str] = []
    for interpreter, group in group_by(environments, lambda each: each.interpreter).items():
        requirements = sorted({text for each in group for text in each.requirements})
        try:
            pins = resolve_versions(directory, interpreter, requirements, pins)
            pins_by_key |= dict.fromkeys(map(_make_resolution_key, group), pins)
        except CommandError:
            for each in group:
                pins = resolve_versions(directory, interpreter, each.requirements, pins)
                pins_by_key[_make_resolution_key(each)] = pins
    return pins_by_key
