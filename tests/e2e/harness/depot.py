"""tests/programs/depot, and the servers that it calls. All listen on loopback alone."""

import contextlib
import http.client
import http.server
import os
import signal
import socket
import socketserver
import struct
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any, Iterator

import csharp
from dotnet import Runtime

from .target import TIMEOUT, Target, start, wait_until

POSTGRES = Path("/usr/lib/postgresql/15/bin")
NOBODY = 65534
SETTINGS = {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "0"}


@contextlib.contextmanager
def postgres() -> Iterator[int]:
    """Gives the port of a new cluster, which trusts the user `depot`."""
    user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"] if os.geteuid() == 0 else []
    run: list[Any] = ["setpriv", *user, "--pdeathsig=QUIT"]
    with tempfile.TemporaryDirectory(prefix="clrpeek-") as folder, socket.socket() as claim:
        if user:
            os.chown(folder, NOBODY, NOBODY)
        subprocess.run([*run, POSTGRES / "initdb", "--no-sync", "--locale=C", "-A", "trust", "-U",
                        "depot", folder], check=True, capture_output=True, cwd=folder)
        # The kernel then gives the port to nobody else, but the server may listen on it.
        claim.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        claim.bind(("127.0.0.1", 0))
        port = claim.getsockname()[1]
        with subprocess.Popen([*run, POSTGRES / "postgres", "-D", folder, "-h", "127.0.0.1", "-k",
                               "", "-p", str(port), "-c", "client_connection_check_interval=100"],
                              stderr=subprocess.DEVNULL, cwd=folder) as server:
            try:
                wait_until(lambda: server.poll() is not None or
                           "ready" in _text_of(Path(folder, "postmaster.pid")), "PostgreSQL starts")
                assert server.poll() is None, "PostgreSQL did not start"
                yield port
            finally:
                server.send_signal(signal.SIGQUIT)


def _text_of(path: Path) -> str:
    return path.read_text() if path.exists() else ""


class _Upstream(http.server.BaseHTTPRequestHandler):
    """It never answers /never, and never ends its answer to /endless."""

    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        if self.path == "/endless":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n42")
        if self.path in ("/never", "/endless"):
            self.rfile.read()
            self.close_connection = True
        else:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n42")


class _SqlServer(socketserver.StreamRequestHandler):
    """Enough of [MS-TDS] to let a client log in. It never answers a command."""

    def answer(self, body: bytes) -> None:
        (length,) = struct.unpack(">2xH4x", self.rfile.read(8))
        self.rfile.read(length - 8)
        self.wfile.write(struct.pack(">BBH2xBx", 4, 1, 8 + len(body), 1) + body)

    def handle(self) -> None:
        version, no_encryption = bytes([16, 0, 0, 0, 0, 0]), b"\2"
        self.answer(struct.pack(">BHHBHHB", 0, 11, 6, 1, 17, 1, 0xff) + version + no_encryption)
        collation = struct.pack("<BHBB5sB", 0xe3, 8, 7, 5, bytes.fromhex("0904d00034"), 0)
        login = struct.pack("<BHB4sB4s", 0xad, 10, 1, bytes.fromhex("74000004"), 0, version[:4])
        self.answer(collation + login + struct.pack("<B12x", 0xfd))
        self.rfile.read()


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def handle_error(self, *_: object) -> None:
        """A client that is killed resets its connections."""


@contextlib.contextmanager
def _serving(handler: Any) -> Iterator[int]:
    with _Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


def upstream() -> contextlib.AbstractContextManager[int]:
    return _serving(_Upstream)


@contextlib.contextmanager
def backends() -> Iterator[dict[str, int]]:
    """The ports of all three."""
    with postgres() as first, _serving(_SqlServer) as second, upstream() as third:
        yield {"postgres": first, "sql_server": second, "upstream": third}


def line_of(action: str) -> int:
    lines = (csharp.PROGRAMS / "depot/Program.cs").read_text().splitlines()
    (number,) = (n for n, line in enumerate(lines, 1) if line.endswith(f"// cause: {action}"))
    return number


class Depot:
    def __init__(self, target: Target, sockets: contextlib.ExitStack):
        self.target = target
        self._sockets = sockets
        self._http1, self._http2 = target.info["facts"]

    def __str__(self) -> str:
        return str(self.target)

    def get(self, path: str) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", self._http1, TIMEOUT)
        with contextlib.closing(connection):
            connection.request("GET", path)
            response = connection.getresponse()
            assert response.status == 200, response.read()

    def _send(self, port: int, data: bytes) -> None:
        self._sockets.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(data)

    def leave(self, method: str, path: str, count: int = 1) -> None:
        """Sends requests and does not wait for their responses."""
        for _ in range(count):
            self._send(self._http1, f"{method} {path} HTTP/1.1\r\nHost: depot\r\nContent-Length: 0"
                                    "\r\nX-Key: 4111-secret\r\n\r\n".encode())

    def leave_http2(self, paths: list[str]) -> None:
        """The same as the streams of one connection; see RFC 9113 and RFC 7541."""
        def frame(kind: int, flags: int, stream: int, body: bytes) -> bytes:
            return len(body).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + body

        data = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(4, 0, 0, b"")
        for index, path in enumerate(paths):
            headers = b"\x82\x86\x01\x05depot\x04" + bytes([len(path)]) + path.encode()
            data += frame(1, 5, 2 * index + 1, headers)
        self._send(self._http2, data)

    @contextlib.contextmanager
    def under_load(self, clients: int = 3, path: str = "/stock/7") -> Iterator[None]:
        done = threading.Event()

        def ask() -> None:
            while not done.wait(0.005):
                self.get(path)

        threads = [threading.Thread(target=ask) for _ in range(clients)]
        for thread in threads:
            thread.start()
        try:
            yield
            assert all(thread.is_alive() for thread in threads), "a request failed"
        finally:
            done.set()
            for thread in threads:
                thread.join()


@contextlib.contextmanager
def start_depot(runtime: Runtime, ports: dict[str, int]) -> Iterator[Depot]:
    """It has served one request, so that its cache is full."""
    with contextlib.ExitStack() as sockets, \
            start("depot", runtime, *ports.values(), env=SETTINGS, parked=False) as target:
        depot = Depot(target, sockets)
        depot.get("/stock/1")
        yield depot
