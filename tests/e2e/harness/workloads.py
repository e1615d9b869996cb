"""Real programs at work, for the profiler."""

import contextlib
import http.client
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

import csharp
import dotnet
import mono

from .target import TIMEOUT, Target, program, start

CLIENTS = 4


@contextlib.contextmanager
def loaded_server(runtime: dotnet.Runtime, runtime_async: bool | None = None) -> Iterator[Target]:
    """tests/programs/web, with clients that ask it for JSON on loopback until the block ends."""
    done = threading.Event()

    def ask(address: str) -> None:
        with contextlib.closing(http.client.HTTPConnection(address, timeout=TIMEOUT)) as connection:
            while not done.is_set():
                connection.request("GET", "/orders/500")
                assert b"order 499" in connection.getresponse().read()

    web = program("web", runtime_async)
    with start(web, runtime, parked=False) as server, ThreadPoolExecutor(CLIENTS) as pool:
        address = server.info["facts"]["url"].removeprefix("http://")
        clients = [pool.submit(ask, address) for _ in range(CLIENTS)]
        try:
            yield server
        finally:
            done.set()
        for client in clients:
            client.result()


def roslyn_command(folder: Path) -> list[object]:
    """Compiles a test program into `folder`."""
    references = dotnet.package("Microsoft.NETCore.App.Ref", dotnet.NEWEST[0].version)
    return [dotnet.LATEST.host, "exec", "--roll-forward", "Major", dotnet.sdk().csc, "-nologo",
            "-noconfig", "-nostdlib", "-unsafe", "-optimize", "-debug:portable",
            f"-out:{folder / 'out.dll'}",
            *(f"-r:{path}" for path in references.glob("ref/*/*.dll")),
            *(csharp.PROGRAMS / "busy").glob("*.cs"), *csharp.COMMON.glob("*.cs")]


def mcs_command(runtime: mono.Mono, folder: Path) -> list[object]:
    """Likewise."""
    return list(runtime.command(
        runtime.prefix / "lib/mono/4.5/mcs.exe", "-unsafe", "-debug", f"-out:{folder / 'out.exe'}",
        *(mono.PROGRAMS / "profiled").glob("*.cs"), *mono.COMMON.glob("*.cs")))


def write_many_classes(folder: Path, count: int) -> Path:
    """A source file that keeps a compiler busy."""
    source = folder / "many.cs"
    source.write_text("".join(
        f"class C{i} {{ int F(int[] a) {{ return System.Array.FindIndex(a, x => x > {i}); }} }}\n"
        for i in range(count)))
    return source
