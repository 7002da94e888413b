"""Compiling a user's `.pyx` file once, into a cache.

The compiler runs in another process, so that Cython's import never counts as a cold start.
"""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from algorace_worker.failures import Failure, WorkerError
from algorace_worker.redaction import redact_text
from algorace_worker.serialization import compute_digest

CACHE_VARIABLE = "ALGORACE_CYTHON_CACHE"
COMPILE_ARGS_VARIABLE = "ALGORACE_COMPILE_ARGS"
"""It holds the entry's `compile_args`, as JSON."""
_ERROR_PATTERN = r"\.p(yx|xd|xi):\d+:\d+: |error: "
_COMPILER_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS")


@dataclass(frozen=True)
class CythonBuild:
    library: Path
    sources: dict[str, str]
    """The digest of each file that went into it, by path."""
    compile_seconds: float
    """Zero if it was in the cache."""


builds: dict[Path, CythonBuild] = {}
"""Those that this process has asked for, by `.pyx` file."""


def _digest_sources(paths: list[str]) -> dict[str, str]:
    return {p: compute_digest(Path(p).read_bytes()) if Path(p).is_file() else "" for p in paths}


def _make_key(path: Path, compile_args: str) -> str:
    # A directory listing gives the versions without the time that an import takes.
    patterns = "numpy-*.dist-info", "[cC]ython-*.dist-info"
    versions = [p.name for d in sys.path for each in patterns for p in Path(d).glob(each)]
    variables = [os.environ.get(name) for name in _COMPILER_VARIABLES]
    key = [str(path), compile_args, sysconfig.get_config_var("EXT_SUFFIX"), versions, variables]
    return compute_digest(json.dumps(key).encode())


def _compile(path: Path, compile_args: str, directory: Path) -> dict[str, Any]:
    # A new directory for each build, since a process may still have the previous library loaded.
    output_directory = tempfile.mkdtemp(dir=directory)
    script = Path(__file__).with_name("cython_build.py")
    process = subprocess.run(
        [sys.executable, "-P", script, path, compile_args, output_directory],
        cwd=path.parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if process.returncode:
        log = redact_text(process.stdout.decode(errors="replace")).strip()
        causes = [
            line
            for line in log.splitlines()
            if re.search(_ERROR_PATTERN, line) and "warning" not in line
        ]
        cause = (causes or log.splitlines()[-1:] or [""])[0]
        shutil.rmtree(output_directory)
        raise WorkerError(Failure("error", f"{path.name} does not compile: {cause[:400]}", log))
    return dict(json.loads(Path(output_directory, "build.json").read_text()))


def build_cython_file(path: Path) -> CythonBuild:
    """Raises `WorkerError` with the compiler's message."""
    if path in builds:
        return builds[path]
    compile_args = os.environ.get(COMPILE_ARGS_VARIABLE, "[]")
    cache = os.environ.get(CACHE_VARIABLE) or Path.home() / ".cache" / "algorace" / "cython"
    directory = Path(cache, _make_key(path, compile_args))
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "manifest.json").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        manifest, seconds = json.loads(file.read() or "{}"), 0.0
        sources = manifest.get("sources", {})
        if not (
            sources
            and sources == _digest_sources(list(sources))
            and Path(manifest["library"]).exists()
        ):
            start = time.monotonic()
            manifest = _compile(path, compile_args, directory)
            seconds = time.monotonic() - start
            file.truncate(0)
            json.dump(manifest, file)
    builds[path] = CythonBuild(Path(manifest["library"]), manifest["sources"], seconds)
    return builds[path]
