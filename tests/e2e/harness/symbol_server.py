"""A symbol server on loopback, which a test can make misbehave."""

import contextlib
import http.server
import ssl
import threading
import urllib.parse
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict[str, str]


class Handler(http.server.BaseHTTPRequestHandler):
    server: "SymbolServer"

    @property
    def name(self) -> str:
        return urllib.parse.unquote(self.path.partition("?")[0].rpartition("/")[2])

    def content(self) -> bytes:
        return self.server.files[self.name].read_bytes()

    def answer(self, status: int, body: bytes = b"", **headers: object) -> None:
        """A header that is None is left out."""
        self.send_response(status)
        headers.setdefault("Content_Length", len(body))
        for name, value in headers.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self) -> None:
        self.server.requests.append(Request(self.path, dict(self.headers)))
        fault = self.server.faults.get(self.name) or self.server.faults.get("*")
        # The client may well hang up on a fault.
        with contextlib.suppress(ConnectionError):
            if fault:
                fault(self)
            elif self.name in self.server.files:
                self.answer(200, self.content())
            else:
                self.answer(404)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


class SymbolServer(http.server.ThreadingHTTPServer):
    """Serves each file under its name in lower case, whatever the id in the key is."""

    def __init__(self, files: Iterable[Path], tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.files = {file.name.lower(): file for file in files}
        self.faults: dict[str, Callable[[Handler], object]] = {}  # by name, or "*" for all
        self.requests: list[Request] = []
        self.closing = threading.Event()
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/symbols/"


@contextlib.contextmanager
def symbol_server(files: Iterable[Path] = (),
                  tls: ssl.SSLContext | None = None) -> Iterator[SymbolServer]:
    with SymbolServer(files, tls) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
