"""`clrpeek async` beside SOS's dumpasync, which is asked to merge equal stacks too."""

import resource
import statistics
import subprocess
import time
from pathlib import Path
from typing import ContextManager

import dotnet
from harness import (CLRPEEK, LATEST, NEWEST, Runtime, Target, clrpeek_json, core_of, program,
                     start)
from harness.runtime_async import RUNTIME as RUNTIME_ASYNC
from measure import Command, benchmark, median_seconds, peak_megabytes, report

REQUESTS = 50_000
MILLION = 1_000_000
CPU_SECONDS_MAX = 4.4 / 5  # a fifth of what version 0.1 took
DUMPASYNC_SECONDS_MAX = 120


def dumpasync(core: Path) -> Command:
    return [LATEST.host, "--roll-forward", "Major", dotnet.dotnet_dump(), "analyze", core,
            "-c", "dumpasync --coalesce", "-c", "exit"]


@benchmark
def async_chains() -> None:
    """50,000 pending requests of two async methods each, the whole command"""
    with start("awaits", LATEST, "many", REQUESTS) as target, core_of(target) as core:
        ours, live, theirs = median_seconds([CLRPEEK, "async", core], [CLRPEEK, "async", target],
                                            dumpasync(core), runs=3)
        report("core: dumpasync's time / ours", theirs / ours, "x",
               detail=f"{theirs:.2f} s / {ours:.2f} s")
        report("live: our time", live, "s")


def million_steps(runtime: Runtime, runtime_async: bool | None = None) -> ContextManager[Target]:
    env = {"DOTNET_GCHeapHardLimit": hex(1 << 30), "DOTNET_GCgen0size": hex(64 << 20)}
    return start(program("awaits", runtime_async), runtime, "steps", MILLION, env=env)


def report_cpu(label: str, source: object) -> None:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    assert clrpeek_json("async", source)["pending_methods"] == MILLION
    samples = []
    for _ in range(5):
        before = used()
        megabytes = peak_megabytes([CLRPEEK, "async", source])
        samples.append(used() - before)
    report(f"{label}: CPU time", statistics.median(samples), "s", at_most=CPU_SECONDS_MAX,
           detail=f"in {megabytes:.0f} MB")


def beside_dumpasync(core: Path) -> None:
    (ours,) = median_seconds([CLRPEEK, "async", core], runs=3)
    started, note = time.perf_counter(), ""
    try:
        subprocess.run([str(word) for word in dumpasync(core)], stdout=subprocess.DEVNULL,
                       check=True, timeout=DUMPASYNC_SECONDS_MAX)
    except subprocess.TimeoutExpired:
        note = "; at least, as dumpasync was ended at its time limit"
    theirs = time.perf_counter() - started
    report("core: dumpasync's time / ours", theirs / ours, "x",
           detail=f"{theirs:.1f} s / {ours:.2f} s{note}")


@benchmark
def async_million() -> None:
    """a million pending methods that await a task each, the whole command"""
    for runtime in NEWEST:
        with million_steps(runtime) as target, core_of(target) as core:
            report_cpu(f"{runtime}, live", target)
            report_cpu(f"{runtime}, core", core)
            if runtime == LATEST:
                beside_dumpasync(core)
    with million_steps(RUNTIME_ASYNC, runtime_async=True) as target:
        report_cpu(f"{RUNTIME_ASYNC}, runtime-async, live", target)
