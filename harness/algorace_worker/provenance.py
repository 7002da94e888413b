"""What a process's results depend on: its packages, and the source files that it has loaded."""

import os
import site
import sys
import sysconfig
from pathlib import Path

from algorace_worker.cython_files import builds
from algorace_worker.loader import CODE_ROOT_VARIABLE
from algorace_worker.protocol import Environment
from algorace_worker.serialization import compute_digest


def digest_source(path: str | Path) -> str:
    """The digest of a file's bytes, or "" if it cannot be read."""
    try:
        return compute_digest(Path(path).read_bytes())
    except OSError:
        return ""


def describe_environment() -> Environment:
    packages: dict[str, str] = {}
    for directory in filter(None, sys.path):
        for path in sorted(Path(directory).glob("*.*-info")):
            name, _, version = path.stem.partition("-")
            if version:
                packages.setdefault(name, version.partition("-")[0])
    return Environment(sys.version, packages)


class SourceTracker:
    """Digests the loaded modules that no package version identifies, and all of a backend's."""

    def __init__(self) -> None:
        directories = [sysconfig.get_path("stdlib"), *site.getsitepackages()]
        self._prefixes = tuple(f"{path}/" for path in (*directories, site.getusersitepackages()))
        # The worker's own modules may have been lent from a temporary directory.
        self._ignored_packages = (
            "algorace_worker",
            "pyperf",
            "cloudpickle",
            "asv_runner",
            "__main__",
        )
        self._seen_modules: set[str] = set()
        self._digests: dict[str, str] = {}
        self.backend_package = ""

    def collect_digests(self) -> dict[str, str]:
        for name in sys.modules.keys() - self._seen_modules:
            self._seen_modules.add(name)
            package = name.partition(".")[0]
            path = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if not isinstance(path, str) or package in self._ignored_packages:
                continue
            if package == self.backend_package or not path.startswith(self._prefixes):
                # A compiled `.pyx` file is identified by its sources.
                build = next((b for b in builds.values() if str(b.library) == path), None)
                for source, digest in (
                    build.sources if build else {path: digest_source(path)}
                ).items():
                    client_path = source.removeprefix(os.environ.get(CODE_ROOT_VARIABLE, ""))
                    self._digests[client_path] = digest
        return self._digests
