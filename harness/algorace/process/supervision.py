"""One child process: its requests, its deadline, its memory and its end."""

import contextlib
import math
import os
import select
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psutil

from algorace.formatting import format_bytes
from algorace_worker.channel import Channel, Deadline
from algorace_worker.failures import Failure, Status, WorkerError
from algorace_worker.protocol import INTERNAL_TIMEOUT_SECONDS, Progress, Request
from algorace_worker.redaction import redact_text

POLL_SECONDS = 0.05
PROCESS_TREE_POLL_SECONDS = 0.5
MAX_LOG_BYTES = 64 * 1024
MAX_LOG_DETAIL_LENGTH = 4000
MIN_READ_PROGRESS_BYTES = 2**20


class Log:
    """The end of what a backend has printed."""

    def __init__(self) -> None:
        self._tail = b""
        self._dropped_byte_count = 0

    def append(self, chunk: bytes) -> None:
        joined = self._tail + chunk
        self._dropped_byte_count += max(0, len(joined) - MAX_LOG_BYTES)
        self._tail = joined[-MAX_LOG_BYTES:]

    @property
    def text(self) -> str:
        count = self._dropped_byte_count
        notice = f"[{count:,} earlier bytes dropped]\n" if count else ""
        return notice + redact_text(self._tail.decode(errors="replace"))


@dataclass(frozen=True)
class Limits:
    timeout: float = INTERNAL_TIMEOUT_SECONDS
    """Applies until the child sets a deadline of its own."""
    memory_bytes: float = math.inf
    reading_restarts_timeout: bool = False
    """Whether a child that is still reading a file counts as making progress."""


NO_LIMITS = Limits()


class Links:
    """Both ends of a new child's socket, deadline and output pipe."""

    def __init__(self, scratch_directory: Path) -> None:
        host_socket, child_socket = socket.socketpair()
        self.channel = Channel(host_socket)
        with tempfile.TemporaryFile(dir=scratch_directory, buffering=0) as file:
            file.write(bytes(Deadline.SIZE_BYTES))
            self.deadline = Deadline(file.fileno())
            deadline_descriptor = os.dup(file.fileno())
        self.output_descriptor, child_output = os.pipe()
        os.set_blocking(self.output_descriptor, False)
        self.child_descriptors = [child_socket.detach(), deadline_descriptor, child_output]

    def close_child_ends(self) -> None:
        for descriptor in self.child_descriptors:
            os.close(descriptor)

    def close_host_ends(self) -> None:
        self.channel.socket.close()
        self.deadline.close()
        os.close(self.output_descriptor)


class SupervisedProcess:
    """Runs only while it serves a request. In between, any threads that it has are stopped."""

    def __init__(self, pid: int, links: Links, log: Log, reap: Callable[[], int | None]) -> None:
        """`reap` waits for the process to end, and returns its exit code if that is known."""
        self.pid, self.log = pid, log
        self.is_alive = True
        self._links, self._reap = links, reap
        self._monitor = psutil.Process(pid)
        self._is_killed = False
        self._is_idle = False
        """It waits for a request, and has no thread or child that could be running."""
        self._exit_code: int | None = None
        self._last_memory_check = time.monotonic()
        self._request_lock, self._close_lock = threading.RLock(), threading.RLock()

    def send_request[ResponseT](
        self,
        request: Request[ResponseT],
        limits: Limits = NO_LIMITS,
        on_progress: Callable[[str], None] | None = None,
        descriptors: list[int] | None = None,
    ) -> ResponseT:
        """Raises `WorkerError` if the request fails, or if the process dies or passes a limit."""
        with self._request_lock:
            if self._is_killed:
                raise WorkerError(Failure("error", "its process has been terminated"))
            self._links.deadline.set_timeout(limits.timeout)
            # If the child has died, `receive_response` finds out how.
            with contextlib.suppress(ConnectionError):
                if not self._is_idle:
                    self._send_signal(signal.SIGCONT)
                self._is_idle = False
                self._links.channel.send(request)
                if descriptors:
                    self._links.channel.send_descriptors(descriptors)
            response: ResponseT = self.receive_response(limits, on_progress)  # type: ignore[assignment]
            return response

    def wait_until_ready(self) -> None:
        """Receive the message with which a forked child says that it has initialized."""
        self._links.deadline.set_timeout(INTERNAL_TIMEOUT_SECONDS)
        self.receive_response(NO_LIMITS, None)

    def receive_response(self, limits: Limits, on_progress: Callable[[str], None] | None) -> object:
        links, poller = self._links, select.poll()
        poller.register(links.channel.socket, select.POLLIN)
        poller.register(links.output_descriptor, select.POLLIN)
        process_tree, tree_time = [self._monitor], time.monotonic()
        read_bytes = self._count_read_bytes() if limits.reading_restarts_timeout else 0
        while True:
            ready = dict(poller.poll(1000 * POLL_SECONDS))
            if links.output_descriptor in ready and not self._drain_output():
                poller.unregister(links.output_descriptor)
            if time.monotonic() > tree_time + PROCESS_TREE_POLL_SECONDS:
                process_tree, tree_time = self.list_process_tree(), time.monotonic()
            self._check_memory(process_tree, limits.memory_bytes)
            if links.channel.socket.fileno() in ready:
                try:
                    response, is_idle = links.channel.receive()
                except EOFError, ConnectionError:
                    raise self._make_exit_error() from None
                if not isinstance(response, Progress):
                    break
                if limits.reading_restarts_timeout:
                    links.deadline.set_timeout(limits.timeout)
                if on_progress:
                    on_progress(response.text)
            elif self._has_exited() and not select.select([links.channel.socket], [], [], 0)[0]:
                # A descendant may hold the socket open.
                raise self._make_exit_error()
            if links.deadline.has_expired():
                previous_bytes, read_bytes = read_bytes, self._count_read_bytes()
                is_reading = read_bytes - previous_bytes > MIN_READ_PROGRESS_BYTES
                if not (limits.reading_restarts_timeout and is_reading):
                    raise self._terminate("timeout", "did not return in time")
                links.deadline.set_timeout(limits.timeout)
        self._is_idle = is_idle
        if not is_idle:
            self._send_signal(signal.SIGSTOP)
        self._drain_output()
        if isinstance(response, Failure):
            raise WorkerError(response)
        return response

    def _check_memory(self, process_tree: list[psutil.Process], limit_bytes: float) -> None:
        if limit_bytes < math.inf and time.monotonic() > self._last_memory_check + POLL_SECONDS / 2:
            self._last_memory_check = time.monotonic()
            if sum(map(_read_private_bytes, process_tree)) > limit_bytes:
                raise self._terminate("out_of_memory", "went past the memory limit")

    def read_private_bytes(self) -> int:
        return _read_private_bytes(self._monitor)

    def _count_read_bytes(self) -> int:
        with contextlib.suppress(psutil.Error, AttributeError, OSError):
            counters = self._monitor.io_counters()
            return int(counters.read_chars + counters.read_bytes)
        return 0

    def _has_exited(self) -> bool:
        try:
            return self._monitor.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    def _drain_output(self) -> bool:
        """Move printed output to the log. Returns whether the pipe is still open."""
        try:
            chunk = os.read(self._links.output_descriptor, MAX_LOG_BYTES)
        except BlockingIOError:
            return True
        self.log.append(chunk)
        return bool(chunk)

    def list_process_tree(self) -> list[psutil.Process]:
        try:
            return [self._monitor, *self._monitor.children(recursive=True)]
        except psutil.Error:
            return []

    def _send_signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def _terminate(self, status: Status, message: str) -> WorkerError:
        self.close()
        return WorkerError(Failure(status, message, self.log.text[-MAX_LOG_DETAIL_LENGTH:]))

    def _make_exit_error(self) -> WorkerError:
        # The socket closes a moment before the exit code is set, and a kill would replace it.
        deadline = time.monotonic() + 1
        while not self._has_exited() and time.monotonic() < deadline:
            time.sleep(0.001)
        self.close()
        code = self._exit_code
        if code is None or code >= 0:
            return self._terminate("error", f"its process exited with code {code}")
        names = {number.value: number.name for number in signal.Signals}
        return self._terminate("crashed", f"was killed by {names.get(-code, f'signal {-code}')}")

    def kill(self) -> None:
        """Send SIGKILL to the process and all its descendants, without waiting."""
        with self._close_lock:
            if self._is_killed:
                return
            self._is_killed = True
            # A descendant may have left the process group.
            for process in [] if self._is_idle else self.list_process_tree():
                with contextlib.suppress(psutil.Error):
                    process.kill()
            self._send_signal(signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        # A thread that waits for a response sees the kill, and releases the lock.
        with self._request_lock:
            if self.is_alive:
                self.is_alive = False
                self._exit_code = self._reap()
                self._drain_output()
                self._links.close_host_ends()


def _read_private_bytes(process: psutil.Process) -> int:
    """Resident memory, less the mapped files that the kernel can drop."""
    try:
        usage = process.memory_info()
    except psutil.Error:
        return 0
    return int(usage.rss - getattr(usage, "shared", 0))


def describe_limit(failure: Failure, timeout: float, memory_bytes: int) -> str:
    """The setting that a failure has run into, as a suffix for its message."""
    if failure.status == "timeout":
        return f" (measure.timeout is {timeout:g} s)"
    if failure.status == "out_of_memory":
        return f" (measure.memory is {format_bytes(memory_bytes)})"
    return ""
