"""The request loop of every child process."""

import faulthandler
import itertools
import os
import pkgutil
import socket
import sys
from pathlib import Path
from typing import Any, Protocol, cast

from algorace_worker import forkserver
from algorace_worker.channel import Channel, Deadline
from algorace_worker.failures import classify_exception
from algorace_worker.protocol import (
    PROTOCOL_VERSION,
    SCRATCH_VARIABLE,
    DescribeEnvironment,
    Fork,
    Progress,
    Request,
    WaitForChild,
)
from algorace_worker.provenance import describe_environment


class Service(Protocol):
    """Handles the requests of one kind of process. Its constructor takes the `Server`."""

    def handle_request(self, request: Request[Any]) -> object: ...


class Server:
    def __init__(self, socket_descriptor: int, deadline_descriptor: int, scratch: Path) -> None:
        self.scratch_directory = scratch
        self._service: Service
        self._deferred_request: Request[Any] | None = None
        self._exit_types: list[tuple[type, ...]] = []
        """For each nested loop, the requests that end it."""
        self._connect(socket_descriptor, deadline_descriptor)

    def _connect(self, socket_descriptor: int, deadline_descriptor: int) -> None:
        os.set_inheritable(socket_descriptor, False)
        self._channel = Channel(socket.socket(fileno=socket_descriptor))
        self._deadline = Deadline(deadline_descriptor)
        os.close(deadline_descriptor)

    def set_timeout(self, seconds: float) -> None:
        self._deadline.set_timeout(seconds)

    def report_progress(self, text: str) -> None:
        self._channel.send((Progress(text), False))

    def _send_response(self, response: object) -> None:
        self._channel.send((response, forkserver.is_alone()))

    def serve(self, service: Service) -> None:
        """Answer requests until the host closes the socket."""
        self._service = service
        self._serve_until(())

    def serve_nested(self, response: object, request_types: tuple[type, ...]) -> None:
        """Answer the current request with `response`, and go on serving inside its handler.

        This returns at a request of one of `request_types`, which is handled once the handler has
        returned too. The handler's own result is then discarded.
        """
        self._send_response(response)
        self._exit_types.append(request_types)
        self._deferred_request = self._serve_until(tuple(itertools.chain(*self._exit_types)))
        self._exit_types.pop()

    def _serve_until(self, request_types: tuple[type, ...]) -> Request[Any]:
        while True:
            request, self._deferred_request = self._deferred_request, None
            try:
                request = request or self._channel.receive()
                if isinstance(request, request_types):
                    return cast("Request[Any]", request)
                self._answer_request(request)
            except (EOFError, ConnectionError):
                # Exit handlers and joins of user threads could block, and the host has gone.
                os._exit(0)

    def _answer_request(self, request: Request[Any]) -> None:
        if isinstance(request, Fork):
            self._fork(request)
            return
        try:
            response = self._handle_request(request, self._service)
        except BaseException as error:
            response = classify_exception(error)
        if self._deferred_request is None:
            self._send_response(response)

    def _handle_request(self, request: Request[Any], service: Service) -> object:
        if isinstance(request, DescribeEnvironment):
            return describe_environment()
        if isinstance(request, WaitForChild):
            return os.waitstatus_to_exitcode(os.waitpid(request.pid, 0)[1])
        return service.handle_request(request)

    def _fork(self, request: Fork) -> None:
        descriptors = self._channel.receive_descriptors(3)
        known_descriptors = [self._channel.socket.fileno(), *descriptors]
        is_safe = forkserver.is_fork_safe(known_descriptors)
        pid = forkserver.fork_process() if is_safe else None
        if pid != 0:
            for descriptor in descriptors:
                os.close(descriptor)
            self._send_response(pid)
            return
        socket_descriptor, deadline_descriptor, output_descriptor = descriptors
        self._channel.socket.close()
        self._deadline.close()
        forkserver.initialize_child(output_descriptor, request.layout_seed)
        self._connect(socket_descriptor, deadline_descriptor)
        self._send_response(None)


def main() -> None:
    version, service_name, socket_descriptor, deadline_descriptor, scratch = sys.argv[1:]
    del sys.argv[1:]
    if int(version) != PROTOCOL_VERSION:
        sys.exit(f"the host uses protocol {version}, and this worker uses {PROTOCOL_VERSION}")
    faulthandler.enable()
    os.environ[SCRATCH_VARIABLE] = scratch
    server = Server(int(socket_descriptor), int(deadline_descriptor), Path(scratch))
    server.serve(pkgutil.resolve_name(service_name)(server))
