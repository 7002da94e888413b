"""Failures as records. The host decides by their fields, and formats them once."""

import errno
import traceback
from dataclasses import dataclass
from typing import Literal

from algorace_worker.errors import InputError, PluginError, StorageError, Unavailable, Unsupported
from algorace_worker.redaction import redact_text, shorten_text

Status = Literal[
    "ok",
    "disagrees",
    "suspect",
    "error",
    "crashed",
    "timeout",
    "out_of_memory",
    "unavailable",
    "skipped",
]
NOT_RUN: tuple[Status, ...] = ("skipped", "unavailable")
MAX_MESSAGE_LENGTH = 500
MAX_DETAIL_LENGTH = 20_000


@dataclass(frozen=True)
class Failure:
    status: Status
    message: str
    detail: str = ""
    """A traceback, or the end of the process's log."""
    context: str = ""
    """What the process was doing, such as "on import"."""
    origin: Literal["code", "input", "storage"] = "code"

    def format_message(self) -> str:
        has_context = self.context and self.status not in NOT_RUN
        return f"{self.context}, {self.message}" if has_context else self.message


class WorkerError(Exception):
    """A request failed."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.format_message())
        self.failure = failure


def classify_exception(error: BaseException) -> Failure:
    if isinstance(error, WorkerError):
        return error.failure
    if isinstance(error, StorageError):
        return Failure("error", str(error), origin="storage")
    if isinstance(error, Unavailable):
        return Failure("unavailable", redact_text(str(error)))
    if isinstance(error, Unsupported):
        return Failure("skipped", redact_text(str(error)))
    if isinstance(error, PluginError):
        return Failure("error", redact_text(str(error)))
    detail = redact_text("".join(traceback.format_exception(error)))[-MAX_DETAIL_LENGTH:]
    if isinstance(error, InputError):
        return Failure("error", redact_text(str(error)), detail, origin="input")
    if isinstance(error, SystemExit):
        return Failure("error", f"called sys.exit({shorten_text(repr(error.code))})", detail)
    message = shorten_text(f"raised {type(error).__name__}: {error}", MAX_MESSAGE_LENGTH)
    status: Status = "out_of_memory" if isinstance(error, MemoryError) else "error"
    return Failure(status, message.rstrip(": "), detail)


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
