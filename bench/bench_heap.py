"""Counting and verifying the heap beside ClrMD, and their growth with the heap."""

from typing import ContextManager

from harness import CLRPEEK, LATEST, Target, clrpeek_json, core_of, oracle_command, start
from measure import benchmark, median_seconds, peak_private_megabytes, report

MILLION = 1_000_000


def heap_of(objects: int) -> ContextManager[Target]:
    # The limit keeps a core small. A large nursery gets the objects made sooner.
    return start("heap", LATEST, objects, env={"DOTNET_GCHeapHardLimit": hex(100 * objects),
                                               "DOTNET_GCgen0size": hex(64 << 20),
                                               "DOTNET_gcConcurrent": "0"})


def beside_clrmd(label: str, command: str, their_command: str, source: object, goal: int) -> None:
    ours, theirs = median_seconds([CLRPEEK, command, source], oracle_command(their_command, source),
                                  runs=3)
    report(f"{label}: ClrMD's time / ours", theirs / ours, "x", at_least=goal,
           detail=f"{theirs * 1e3:.0f} ms / {ours * 1e3:.0f} ms")


@benchmark
def heap_count() -> None:
    """count and bytes by type, of 10 million objects"""
    with heap_of(10 * MILLION) as target, core_of(target) as core:
        for label, source, goal in [("live", target, 30), ("core", core, 15)]:
            beside_clrmd(label, "heap", "census", source, goal)
            report(f"{label}: private memory", peak_private_megabytes([CLRPEEK, "heap", source]),
                   "MB", at_most=32)
        report("pause", clrpeek_json("heap", target)["target"]["pause_us"] / 1e3, "ms")


@benchmark
def heap_verify() -> None:
    """verifying 10 million objects"""
    with heap_of(10 * MILLION) as target, core_of(target) as core:
        beside_clrmd("core", "verify", "verify", core, 10)
        report("live: pause", clrpeek_json("verify", target)["target"]["pause_us"] / 1e3, "ms")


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
