"""Starting child processes in a known environment, and making sure that none outlives the run."""

import contextlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

from algorace.digests import digest_file, digest_json
from algorace.machine import get_cache_root
from algorace.process import reaper
from algorace.process.supervision import Links, Log, SupervisedProcess
from algorace.records import Backend
from algorace_worker.cython_files import CACHE_VARIABLE, COMPILE_ARGS_VARIABLE
from algorace_worker.failures import Failure, WorkerError
from algorace_worker.loader import (
    CODE_ROOT_VARIABLE,
    SUITE_DIRECTORY_VARIABLE,
    list_sibling_modules,
    map_remote_path,
)
from algorace_worker.protocol import PROTOCOL_VERSION, Fork, WaitForChild

WORKER_SERVICE = "algorace_worker.service:WorkerService"
FORK_VARIABLE = "ALGORACE_FORK"
"""Set it to 0 to start every worker as a new interpreter."""
THREAD_VARIABLES = (
    "BLIS_NUM_THREADS",
    "DASK_NUM_WORKERS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "PJRT_NPROC",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
MALLOC_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}
"""glibc raises these as a process frees large blocks, up to these values. Left to drift, they would
let a backend's imports and earlier cases decide whether each call faults its arrays in afresh."""
_RUNTIME_PREFIXES = ("MALLOC_", "PYTHONMALLOC", "PYTHONHASHSEED", "GLIBC_TUNABLES", FORK_VARIABLE)
_LENT_PACKAGES = ("algorace_worker", "pyperf", "cloudpickle", "asv_runner")
_BOOTSTRAP = "import sys; sys.path[:0] = {!r}; import algorace_worker.__main__"


def get_runtime_settings() -> dict[str, str]:
    """The variables of this process that choose the allocator and the hash seed."""
    return {name: value for name, value in os.environ.items() if name.startswith(_RUNTIME_PREFIXES)}


class Launcher:
    """Owns the scratch directory and every child process."""

    def __init__(self, runtime_settings: Mapping[str, str] | None = None) -> None:
        """`runtime_settings` replaces this process's, as on a cluster, where it is the client's."""
        self.scratch_directory = Path(tempfile.mkdtemp(prefix="algorace-")).resolve()
        self.logs: dict[str, Log] = defaultdict(Log)
        self.resources = contextlib.ExitStack()
        """What must outlast every child process."""
        self.suite_directory: Path | None = None
        self.code_root: Path | None = None
        """Where users' code has been unpacked, if it came from another machine."""
        own_settings = get_runtime_settings()
        self._runtime_settings = own_settings if runtime_settings is None else runtime_settings
        self._processes: list[SupervisedProcess] = []
        self._lock = threading.RLock()
        self._is_closed = False
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", reaper.__file__, self.scratch_directory],
            stdin=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_closed = True
        try:
            # Clones go first, while their parents can still reap them.
            for process in reversed(self._processes):
                process.close()
        finally:
            self._reaper.communicate()
            self.resources.close()

    def start_process(
        self,
        service: str,
        log_name: str,
        *,
        python: str | None = None,
        threads: int | None = None,
        hash_seed: int = 0,
        variables: Mapping[str, str] | None = None,
    ) -> SupervisedProcess:
        """Start a new interpreter. The user's `PYTHONHASHSEED` overrides `hash_seed`."""
        if python and not shutil.which(python):
            raise WorkerError(Failure("unavailable", f"{python} is not on this machine"))
        environment = {
            **{k: v for k, v in os.environ.items() if not k.startswith(_RUNTIME_PREFIXES)},
            **MALLOC_ENVIRONMENT,
            "PYTHONHASHSEED": str(hash_seed),
            **{k: v for k, v in self._runtime_settings.items() if v not in ("", "random")},
            **(dict.fromkeys(THREAD_VARIABLES, str(threads)) if threads else {}),
            **({CODE_ROOT_VARIABLE: str(self.code_root)} if self.code_root else {}),
            **(
                {SUITE_DIRECTORY_VARIABLE: str(self.suite_directory)}
                if self.suite_directory
                else {}
            ),
            CACHE_VARIABLE: str(get_cache_root() / "cython"),
            **(variables or {}),
            "PYTHONUNBUFFERED": "1",
        }
        links = Links(self.scratch_directory)
        *descriptors, output_descriptor = links.child_descriptors
        with self._lock:
            bootstrap = _BOOTSTRAP.format([str(self._lent_directory)] if python else [])
        arguments = map(str, (PROTOCOL_VERSION, service, *descriptors, self.scratch_directory))
        try:
            child = subprocess.Popen(
                [python or sys.executable, "-P", "-c", bootstrap, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output_descriptor,
                stderr=output_descriptor,
                env=environment,
                pass_fds=descriptors,
                start_new_session=True,
            )
        finally:
            links.close_child_ends()
        return self._register_process(child.pid, links, log_name, child.wait)

    def fork_process(
        self, parent: SupervisedProcess, log_name: str, layout_seed: int
    ) -> SupervisedProcess | None:
        """Clone a process. Returns `None` if that is not safe."""
        if self._runtime_settings.get(FORK_VARIABLE) == "0":
            return None
        links, pid = Links(self.scratch_directory), None
        try:
            pid = parent.send_request(Fork(layout_seed), descriptors=links.child_descriptors)
        finally:
            links.close_child_ends()
            if pid is None:
                links.close_host_ends()
        if pid is None:
            return None

        def reap_clone() -> int | None:
            try:
                return parent.send_request(WaitForChild(pid))
            except WorkerError:
                return None

        clone = self._register_process(pid, links, log_name, reap_clone)
        clone.wait_until_ready()
        return clone

    @staticmethod
    def get_start_variables(backend: Backend) -> dict[str, str]:
        """What must be set before the interpreter starts."""
        # A built environment is isolated, also in the processes that a benchmark starts.
        isolation = {"PYTHONPATH": "", "PYTHONNOUSERSITE": "1"} if backend.environment else {}
        return isolation | dict(backend.variables)

    def get_backend_variables(self, backend: Backend) -> dict[str, str]:
        if not backend.path or backend.suite_kind:
            return {}
        # numba's cache misses an edit to a helper in another file, so key it on all the siblings.
        siblings = list_sibling_modules(map_remote_path(Path(backend.path), self.code_root))
        key = digest_json([backend.python, *(digest_file(file) for file in siblings)])
        return {
            "NUMBA_CACHE_DIR": str(get_cache_root() / "numba" / f"plugins-{key}"),
            COMPILE_ARGS_VARIABLE: json.dumps(backend.compile_args),
        }

    @cached_property
    def _lent_directory(self) -> Path:
        """Links to the packages that a worker needs, without the rest of this environment."""
        directory = self.scratch_directory / "lent"
        directory.mkdir()
        for name in _LENT_PACKAGES:
            spec = importlib.util.find_spec(name)
            assert spec is not None and spec.origin is not None
            (directory / name).symlink_to(Path(spec.origin).parent)
        return directory

    def _register_process(
        self, pid: int, links: Links, log_name: str, wait: Callable[[], int | None]
    ) -> SupervisedProcess:
        def reap() -> int | None:
            exit_code = wait()
            self._notify_reaper(-pid)
            return exit_code

        process = SupervisedProcess(pid, links, self.logs[log_name], reap)
        with self._lock:
            if not self._is_closed:
                self._notify_reaper(pid)
                self._processes = [*(other for other in self._processes if other.is_alive), process]
                return process
        # Another thread was interrupted while this one was starting the process.
        process.close()
        raise WorkerError(Failure("error", "the run has ended"))

    def _notify_reaper(self, process_group: int) -> None:
        assert self._reaper.stdin is not None
        if not self._reaper.stdin.closed:
            self._reaper.stdin.write(b"%d\n" % process_group)
