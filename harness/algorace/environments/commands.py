"""Running git and uv."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from algorace.errors import AlgoraceError
from algorace_worker.redaction import redact_text

MAX_LOG_LENGTH = 20_000
# A git hook sets these, and they would point every command at the user's own index.
_GIT_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
PYTHON_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME")


class CommandError(AlgoraceError):
    def __init__(self, program: str, log: str) -> None:
        self.log = redact_text(log).strip()[-MAX_LOG_LENGTH:]
        super().__init__(f"{program} failed: {self.log}")


def run_command(
    command: Sequence[str | Path],
    directory: Path,
    *,
    variables: Mapping[str, str] | None = None,
    lock_descriptors: Sequence[int] = (),
) -> str:
    """Returns standard output, or raises `CommandError`.

    The command inherits `lock_descriptors`, so that the locks outlast a host that is killed.
    """
    removed = (*_GIT_VARIABLES, *PYTHON_VARIABLES)
    environment = {name: value for name, value in os.environ.items() if name not in removed}
    program = Path(command[0]).name
    try:
        process = subprocess.run(
            command,
            cwd=directory,
            env={**environment, "GIT_OPTIONAL_LOCKS": "0", "NO_COLOR": "1", **(variables or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            pass_fds=lock_descriptors,
        )
    except FileNotFoundError:
        raise CommandError(program, f"{program} is not installed") from None
    if process.returncode:
        raise CommandError(program, (process.stdout + process.stderr).decode(errors="replace"))
    return os.fsdecode(process.stdout)
