"""`clrpeek stats`, and `watch` while nothing fires: what they cost, beside dotnet-counters."""

import contextlib
import http.client
import os
import signal
import subprocess
import tempfile
import threading
import time
from typing import Iterator

import dotnet
import mono
from bench_profile import cpu_seconds, megabytes
from harness import CLRPEEK, LATEST, Target, start
from harness.series import start_counted
from measure import benchmark, report

# Ten minutes is CLRPEEK_STATS_SECONDS=600.
SECONDS = float(os.environ.get("CLRPEEK_STATS_SECONDS", 60))
# A watch makes its first check for deadlocks within this time, and dotnet-counters warms up.
SETTLING_SECONDS = 15
REQUESTS_A_SECOND = 100
CONDITIONS = ["memory>99%", "heap>99%", "memory-growth>1GB/10min", "heap-growth>1GB/10min",
              "descriptors>99%", "cpu>6400%", "gc>90%", "starvation", "deadlock", "request-age>30s"]


@contextlib.contextmanager
def running(target: Target, *command: object) -> Iterator[int]:
    with subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
            env=os.environ | {"TMPDIR": str(target.scratch)},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        try:
            yield process.pid
            assert process.poll() is None, f"{command} ended early"
        finally:
            process.send_signal(signal.SIGINT)


def seconds_with_children(pid: int) -> float:
    """A watch makes its checks in children."""
    with open(f"/proc/{pid}/stat", encoding="utf-8") as stat:
        fields = stat.read().rpartition(")")[2].split()
    return cpu_seconds(pid) + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def measure(target: Target, has_peer: bool) -> None:
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        commands: dict[str, list[object]] = {
            "stats": [CLRPEEK, "stats", target],
            "watch": [CLRPEEK, "watch", target, "-o", folder,
                      *(f"--when={each}" for each in CONDITIONS)],
        }
        if has_peer:
            commands["dotnet-counters"] = [
                LATEST.host, "exec", "--roll-forward", "Major", dotnet.dotnet_counters(), "collect",
                "-p", target, "--refresh-interval", 1, "-o", target.scratch / "counters.csv"]
        pids = {name: stack.enter_context(running(target, *command))
                for name, command in commands.items()}
        time.sleep(SETTLING_SECONDS)
        began = time.monotonic()
        first = {name: (seconds_with_children(pid), megabytes(pid, "VmRSS"))
                 for name, pid in pids.items()}
        time.sleep(SECONDS)
        elapsed = time.monotonic() - began
        for name, pid in pids.items():
            is_ours = name != "dotnet-counters"
            used, size = first[name]
            report(f"{name}: CPU of one core", 100 * (seconds_with_children(pid) - used) / elapsed,
                   "%", at_most=0.2 if is_ours else None,
                   detail=f"after {1000 * used:.0f} ms in the first {SETTLING_SECONDS} s")
            report(f"{name}: peak memory", megabytes(pid, "VmHWM"), "MB",
                   at_most=15 if is_ours else None)
            report(f"{name}: growth in {SECONDS:g} s", max(0.0, megabytes(pid, "VmRSS") - size),
                   "MB", at_most=0.5 if is_ours else None)
        assert os.listdir(folder) == [".watch-ledger"], "the watch has fired"


@contextlib.contextmanager
def asking(server: Target) -> Iterator[None]:
    done = threading.Event()

    def ask() -> None:
        address = server.info["facts"]["url"].removeprefix("http://")
        with contextlib.closing(http.client.HTTPConnection(address)) as connection:
            while not done.wait(1 / REQUESTS_A_SECOND):
                connection.request("GET", "/orders/500")
                connection.getresponse().read()

    client = threading.Thread(target=ask)
    client.start()
    try:
        yield
        assert client.is_alive(), "the server has stopped answering"
    finally:
        done.set()
        client.join()


@benchmark
def stats_cost() -> None:
    """one reading a second of a web server under load, and a watch with all ten conditions"""
    with start("web", LATEST, parked=False) as server, asking(server):
        measure(server, has_peer=True)


@benchmark
def stats_cost_on_mono() -> None:
    """the same of a Mono program at rest"""
    with start_counted(mono.DEBIAN) as target:
        target.ask("work")
        measure(target, has_peer=False)
