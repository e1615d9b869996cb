"""Just enough of a client for Mono's soft debugger to make it call a method."""

import socket
import struct
from typing import Iterator

from .target import TIMEOUT

HANDSHAKE = b"DWP-Handshake"
HEADER = struct.Struct(">IIBBB")
IS_REPLY = 0x80
# Command sets and commands.
RESUME, INVOKE_METHOD, SET_PROTOCOL_VERSION, GET_TYPES = (1, 4), (1, 7), (1, 8), (1, 12)
REQUEST_EVENT, METHOD_NAME, TYPE_METHODS, EVENTS = (15, 1), (22, 1), (23, 2), (64, 100)
VM_START, USER_BREAK, SUSPEND_ALL, NULL_VALUE = 0, 15, 2, 0xF0


def _ids(reply: bytes) -> Iterator[bytes]:
    return (reply[offset:offset + 4] for offset in range(4, len(reply), 4))


class SoftDebugger:
    """Listens on loopback for a runtime that is started with `option`."""

    def __init__(self) -> None:
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(TIMEOUT)
        self._peer: socket.socket | None = None
        self._sent = 0
        self._events: list[bytes] = []
        port = self._listener.getsockname()[1]
        self.option = f"--debugger-agent=transport=dt_socket,address=127.0.0.1:{port},suspend=y"

    def __enter__(self) -> "SoftDebugger":
        return self

    def __exit__(self, *_: object) -> None:
        if self._peer:
            self._peer.close()
        self._listener.close()

    def _read(self, size: int) -> bytes:
        assert self._peer
        data = b""
        while len(data) < size:
            chunk = self._peer.recv(size - len(data))
            assert chunk, "the runtime hung up"
            data += chunk
        return data

    def _receive(self) -> bytes | None:
        """A reply, or None for events, which are put aside."""
        size, _, flags, high, low = HEADER.unpack(self._read(HEADER.size))
        body = self._read(size - HEADER.size)
        if flags & IS_REPLY:
            assert (high, low) == (0, 0), f"the debugger answered with error {high << 8 | low}"
            return body
        assert (high, low) == EVENTS
        self._events.append(body)
        return None

    def _send(self, command: tuple[int, int], body: bytes = b"") -> None:
        assert self._peer
        self._sent += 1
        self._peer.sendall(HEADER.pack(HEADER.size + len(body), self._sent, 0, *command) + body)

    def _ask(self, command: tuple[int, int], body: bytes = b"") -> bytes:
        self._send(command, body)
        while (reply := self._receive()) is None:
            pass
        return reply

    def _wait_for(self, wanted: int) -> bytes:
        """The thread of the next event of that kind."""
        while True:
            while not self._events:
                self._receive()
            kind, thread = struct.unpack_from(">5xB4x4s", self._events.pop(0))
            if kind == wanted:
                return bytes(thread)

    def run_to_break(self) -> bytes:
        """Lets the program run until it calls Debugger.Break, and gives that thread."""
        self._peer, _ = self._listener.accept()
        self._peer.settimeout(TIMEOUT)
        assert self._read(len(HANDSHAKE)) == HANDSHAKE
        self._peer.sendall(HANDSHAKE)
        self._ask(SET_PROTOCOL_VERSION, struct.pack(">II", 2, 20))
        self._ask(REQUEST_EVENT, bytes([USER_BREAK, SUSPEND_ALL, 0]))
        self._wait_for(VM_START)
        self._ask(RESUME)
        return self._wait_for(USER_BREAK)

    def invoke(self, thread: bytes, type_name: str, method_name: str) -> None:
        """Starts a static method that takes nothing, and does not wait for it."""
        name = type_name.encode()
        (type_id,) = _ids(self._ask(GET_TYPES, struct.pack(">I", len(name)) + name + b"\0"))
        (method,) = (each for each in _ids(self._ask(TYPE_METHODS, type_id))
                     if self._ask(METHOD_NAME, each)[4:].decode() == method_name)
        self._send(INVOKE_METHOD, thread + bytes(4) + method + bytes([NULL_VALUE]) + bytes(4))
