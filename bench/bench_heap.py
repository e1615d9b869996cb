"""Counting and verifying the heap beside ClrMD, and their growth with the heap."""

import os
import resource
import time
from typing import ContextManager, Mapping

from harness import (CLRPEEK, LATEST, RECENT, Runtime, Target, clrpeek_json, core_of,
                     oracle_command, start)
from harness.heaps import GC_MODES
from measure import benchmark, median_seconds, peak_private_megabytes, report

MILLION = 1_000_000


def heap_of(objects: int, runtime: Runtime = LATEST,
            mode: Mapping[str, str] | None = None) -> ContextManager[Target]:
    # The limit keeps a core small. A large nursery gets the objects made sooner.
    return start("heap", runtime, objects, env={"DOTNET_GCHeapHardLimit": hex(100 * objects),
                                                "DOTNET_GCgen0size": hex(64 << 20),
                                                "DOTNET_gcConcurrent": "0", **(mode or {})})


def pause_ms(command: str, target: Target) -> float:
    return float(clrpeek_json(command, target)["target"]["pause_us"]) / 1e3


def beside_clrmd(label: str, command: str, their_command: str, source: object, goal: int) -> None:
    ours, theirs = median_seconds([CLRPEEK, command, source], oracle_command(their_command, source),
                                  runs=3)
    report(f"{label}: ClrMD's time / ours", theirs / ours, "x", at_least=goal,
           detail=f"{theirs * 1e3:.0f} ms / {ours * 1e3:.0f} ms")


@benchmark
def heap_count() -> None:
    """count and bytes by type, of 10 million objects"""
    for runtime in RECENT:
        with heap_of(10 * MILLION, runtime) as target, core_of(target) as core:
            for kind, source, goal in [("live", target, 30), ("core", core, 15)]:
                beside_clrmd(f"{runtime}, {kind}", "heap", "census", source, goal)
                report(f"{runtime}, {kind}: private memory",
                       peak_private_megabytes([CLRPEEK, "heap", source]), "MB", at_most=32)
            report(f"{runtime}: pause", pause_ms("heap", target), "ms")


@benchmark
def heap_verify() -> None:
    """verifying 10 million objects"""
    for runtime in RECENT:
        with heap_of(10 * MILLION, runtime) as target, core_of(target) as core:
            beside_clrmd(f"{runtime}, core", "verify", "verify", core, 10)
            report(f"{runtime}, live: pause", pause_ms("verify", target), "ms")


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@benchmark
def heap_segment() -> None:
    """how many cores work on 10 million objects that lie in one segment"""
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    with heap_of(10 * MILLION, mode=GC_MODES["segments"]) as target, core_of(target) as core:
        sources: dict[str, list[object]] = {"live": [target], "held": [target, "--exact"],
                                            "core": [core]}
        for kind, source in sources.items():
            for name in "heap", "verify":
                command = [CLRPEEK, name, *source]
                (alone,) = median_seconds([*one_core, *command], runs=3)
                started, used = time.perf_counter(), cpu_seconds()
                (seconds,) = median_seconds(command, runs=3)
                report(f"{name}, {kind}: CPU time / wall time",
                       (cpu_seconds() - used) / (time.perf_counter() - started), "x",
                       detail=f"{seconds * 1e3:.0f} ms, and {alone * 1e3:.0f} ms on one core")


@benchmark
def heap_growth() -> None:
    """cost per object, which stays level or falls if growth is linear"""
    costs: dict[str, list[float]] = {}
    for objects in (10 * MILLION, 100 * MILLION):
        with heap_of(objects) as target:
            for name in "heap", "verify":
                command = [CLRPEEK, name, target]
                (seconds,) = median_seconds(command, runs=3)
                memory = peak_private_megabytes(command)
                report(f"{name}, {objects // MILLION} million: time", seconds * 1e3, "ms",
                       detail=f"{memory:.0f} MB private")
                costs.setdefault(f"{name}: time", []).append(seconds / objects)
                costs.setdefault(f"{name}: memory", []).append(memory / objects)
    for what, (small, large) in costs.items():
        report(f"{what} per object, 100 / 10 million", large / small, "x", at_most=1.5)
