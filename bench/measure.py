"""Timing, memory, and a line of output for each figure beside its goal."""

import math
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, Sequence

Command = Sequence[object]
BENCHMARKS: dict[str, Callable[[], None]] = {}
missed: list[str] = []


def benchmark(function: Callable[[], None]) -> Callable[[], None]:
    """Makes a function of a bench_*.py file a benchmark of the same name."""
    BENCHMARKS[function.__name__] = function
    return function


def _run(command: Command) -> None:
    subprocess.run([str(word) for word in command], stdout=subprocess.DEVNULL, check=True)


def median_seconds(*commands: Command, runs: int = 15) -> list[float]:
    """The wall time of each whole process. They take turns, so noise falls on all alike."""
    times: list[list[float]] = [[] for _ in commands]
    for _ in range(runs + 1):
        for command, samples in zip(commands, times):
            started = time.perf_counter()
            _run(command)
            samples.append(time.perf_counter() - started)
    # The first round warms the page cache.
    return [statistics.median(samples[1:]) for samples in times]


def peak_megabytes(command: Command) -> float:
    """Peak resident memory, by GNU time: a direct child would inherit Python's own peak."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "kilobytes")
        _run(["/usr/bin/time", "--format=%M", f"--output={output}", *command])
        return int(output.read_text()) * 1024 / 1e6


def percentile(samples: Sequence[float], percent: int) -> float:
    return sorted(samples)[math.ceil(len(samples) * percent / 100) - 1]


def report(what: str, value: float, unit: str, *, at_least: float | None = None,
           at_most: float | None = None, detail: str = "") -> None:
    goal = ""
    if at_least is not None or at_most is not None:
        met = (at_least or 0) <= value <= (math.inf if at_most is None else at_most)
        bound = f">= {at_least:g}" if at_most is None else f"<= {at_most:g}"
        goal = f"goal {bound:<6} {'met' if met else 'MISSED'}"
        if not met:
            missed.append(what)
    print(f"  {what:<48} {value:8.2f} {unit:<3} {goal:<19} {detail}".rstrip(), flush=True)


def peak_private_megabytes(command: Command) -> float:
    """Peak anonymous memory, sampled, which leaves out the pages of our own code."""
    peak = 0
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            status = Path(f"/proc/{process.pid}/status").read_text()
            peak = max([peak, *map(int, re.findall(r"RssAnon:\s+(\d+)", status))])
    assert process.returncode == 0 and peak
    return peak * 1024 / 1e6
