"""The two links between the host and a child process: a socket, and a deadline in shared memory."""

import mmap
import pickle
import socket
import struct
from time import monotonic
from typing import Any

_HEADER = struct.Struct("Q")


class Channel:
    """Pickled messages over a Unix socket. Raises `EOFError` once the other end has closed."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection

    def send(self, message: object) -> None:
        payload = pickle.dumps(message, protocol=5)
        self.socket.sendall(_HEADER.pack(len(payload)) + payload)

    def receive(self) -> Any:
        (size,) = _HEADER.unpack(self._read(_HEADER.size))
        return pickle.loads(self._read(size))

    def send_descriptors(self, descriptors: list[int]) -> None:
        socket.send_fds(self.socket, [b"\0"], descriptors)

    def receive_descriptors(self, count: int) -> list[int]:
        return socket.recv_fds(self.socket, 1, count)[1]

    def _read(self, size: int) -> bytearray:
        content = bytearray()
        while len(content) < size:
            if not (chunk := self.socket.recv(size - len(content))):
                raise EOFError
            content += chunk
        return content


class Deadline:
    """When the host may kill the child. Setting it wakes no process."""

    SIZE_BYTES = struct.calcsize("d")

    def __init__(self, descriptor: int) -> None:
        self._memory = mmap.mmap(descriptor, self.SIZE_BYTES)
        # An item is stored in one step. `struct.pack_into` would zero it first, and the host could
        # read that as a deadline long past.
        self._timestamp = memoryview(self._memory).cast("d")
        # An instance attribute is out of reach of libraries that mock the clock in every module.
        self._read_clock = monotonic

    def set_timeout(self, seconds: float) -> None:
        self._timestamp[0] = self._read_clock() + seconds

    def has_expired(self) -> bool:
        return self._read_clock() > self._timestamp[0]

    def close(self) -> None:
        self._timestamp.release()
        self._memory.close()
