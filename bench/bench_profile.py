"""`clrpeek record`: what it costs and how right it is, beside dotnet-trace."""

import contextlib
import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Callable, ContextManager, Iterator

import dotnet
import mono
from harness import CLRPEEK, LATEST, Target, wait_until
from harness.commands import run
from harness.profiles import count, recording, share_of_seventy, start_profiled
from harness.workloads import loaded_server, mcs_command, roslyn_command
from measure import benchmark, report

# Ten minutes is CLRPEEK_PROFILE_SECONDS=600.
FLATNESS_SECONDS = float(os.environ.get("CLRPEEK_PROFILE_SECONDS", 60))
CPU_GOAL = 0.6  # percent of one core
TURNS = 5
PIECES = 20
ROUNDS = 300
BROKEN_RATE = 1999
BROKEN_SAMPLES = 10_000


def cpu_seconds(pid: int) -> float:
    """Of all its threads, those that have ended too."""
    cpu_clock_of_process = (~pid << 3) | 2
    return time.clock_gettime(cpu_clock_of_process)


def megabytes(pid: int, field: str) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(field + ":")[2].split()[0]) * 1024 / 1e6


@contextlib.contextmanager
def ours(target: Target, *options: object) -> Iterator[int]:
    with recording(target, target.scratch / "profile.folded", *options) as recorder:
        yield recorder.process.pid


@contextlib.contextmanager
def dotnet_trace(target: Target, *options: str,
                 make_events: Callable[[], object] = lambda: True) -> Iterator[int]:
    """Yields its pid once it collects. Its file stays empty until there are events."""
    trace = target.scratch / "trace.nettrace"
    trace.unlink(missing_ok=True)
    command = [LATEST.host, "exec", "--roll-forward", "Major", dotnet.dotnet_trace(), "collect",
               "-p", target, "-o", trace, *options]
    with subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
            env=os.environ | {"TMPDIR": str(target.scratch)},
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as tracer:
        try:
            wait_until(lambda: make_events() and trace.exists() and trace.stat().st_size,
                       "dotnet-trace collects")
            yield tracer.pid
        finally:
            tracer.send_signal(signal.SIGINT)


def theirs(target: Target) -> ContextManager[int]:
    """dotnet-trace with its default providers. Leaves trace.speedscope.json beside the target."""
    return dotnet_trace(target, "--format", "speedscope")


def work_seconds(target: Target) -> float:
    """Each piece spans several samples, and the median leaves out the machine's noise."""
    return statistics.median(int(target.ask(f"rounds {ROUNDS}")) for _ in range(PIECES)) / 1e6


def report_cost(name: str, target: Target, profiler: Callable[[], ContextManager[int]],
                has_goals: bool) -> None:
    slowdowns, loads, peaks = [], [], []
    for _ in range(TURNS if has_goals else 2):
        before = work_seconds(target)
        with profiler() as pid:
            began, used = time.monotonic(), cpu_seconds(pid)
            during = work_seconds(target)
            loads.append(100 * (cpu_seconds(pid) - used) / (time.monotonic() - began))
            peaks.append(megabytes(pid, "VmHWM"))
        slowdowns.append(max(0.0, 100 * (2 * during / (before + work_seconds(target)) - 1)))
    for what, value, unit, goal in [("target slows by", statistics.median(slowdowns), "%", 1),
                                    ("CPU of one core", statistics.median(loads), "%", CPU_GOAL),
                                    ("peak memory", max(peaks), "MB", 50)]:
        report(f"{name}: {what}", value, unit, at_most=goal if has_goals else None)


@benchmark
def profile_cost() -> None:
    """one busy thread, 45 frames deep, at 99 Hz"""
    with start_profiled(LATEST) as target:
        work_seconds(target)
        report_cost("clrpeek", target, lambda: ours(target), True)
        report_cost("clrpeek --wall", target, lambda: ours(target, "--wall"), False)
        report_cost("dotnet-trace", target, lambda: theirs(target), False)


def time_by_method(path: Path) -> Counter[str]:
    """The total time of each frame, in speedscope's evented form."""
    document = json.loads(path.read_text())
    times: Counter[str] = Counter()
    for profile in document["profiles"]:
        for event in profile["events"]:
            name = document["shared"]["frames"][event["frame"]]["name"]
            times[name] += event["at"] if event["type"] == "C" else -event["at"]
    return times


@benchmark
def profile_split() -> None:
    """two methods that share the CPU 70 to 30, beside three sleeping threads"""
    def report_split(name: str, time_in: Callable[[str], float], measured: float,
                     goal: float | None) -> None:
        found = share_of_seventy(time_in)
        report(f"{name}: error in the split", abs(found - measured), "pt", at_most=goal,
               detail=f"{found:.1f}% for a measured {measured:.1f}%")
        report(f"{name}: sleepers' time / worker's", time_in("Park.Here") / time_in("Split"), "x")

    with start_profiled(LATEST) as target:
        with recording(target, target.scratch / "profile.folded") as recorder:
            measured = float(target.ask("split 4000"))
        stacks = recorder.stacks()
        report_split("clrpeek", lambda name: count(stacks, name), measured, 3)
        with theirs(target):
            measured = float(target.ask("split 4000"))
        times = time_by_method(target.scratch / "trace.speedscope.json")
        report_split("dotnet-trace", lambda part: sum(
            spent for name, spent in times.items() if part in name), measured, None)


@benchmark
def profile_flatness() -> None:
    """an ASP.NET Core server under load, at 99 Hz"""
    with loaded_server(LATEST) as server, ours(server) as pid:
        loads, peaks = [], []
        for _ in range(2):
            used, served = cpu_seconds(pid), cpu_seconds(server.pid)
            time.sleep(FLATNESS_SECONDS / 2)
            loads.append(100 * (cpu_seconds(pid) - used) / FLATNESS_SECONDS * 2)
            peaks.append(megabytes(pid, "VmHWM"))
            busy = (cpu_seconds(server.pid) - served) / FLATNESS_SECONDS * 2
    report(f"CPU of one core, over {FLATNESS_SECONDS:g} s", statistics.mean(loads), "%",
           at_most=CPU_GOAL,
           detail=f"halves {loads[0]:.2f}, {loads[1]:.2f}; the server used {busy:.1f} cores")
    report("peak memory", peaks[1], "MB", at_most=50)
    report("peak memory at the end / halfway", peaks[1] / peaks[0], "x", at_most=1.1)


def report_broken(name: str, *arguments: object) -> None:
    counts: Counter[str] = Counter()
    while counts["samples"] < BROKEN_SAMPLES:
        result = run(CLRPEEK, "record", "--json", "--rate", BROKEN_RATE, "-o", os.devnull,
                     *arguments, status=(0, 3))
        answer = json.loads(result.stdout)
        counts.update({key: answer[key] for key in ("samples", "broken", "truncated", "lost")})
    report(f"{name}: broken", 100 * counts["broken"] / counts["samples"], "%", at_most=0.1,
           detail=", ".join(f"{number} {key}" for key, number in counts.items()))


@benchmark
def profile_broken() -> None:
    """stacks that do not reach the start of their thread, in real programs"""
    for runtime in dotnet.NEWEST:
        with loaded_server(runtime) as server:
            report_broken(f"ASP.NET Core {runtime.major}", server, "--duration", 3)
    with tempfile.TemporaryDirectory() as folder:
        report_broken("Roslyn", "--", *roslyn_command(Path(folder)))
        for host in mono.VERSIONS:
            report_broken(f"mcs {host.version}", "--", *mcs_command(host, Path(folder)))
