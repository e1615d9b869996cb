"""Root paths and retained sizes beside ClrMD, and their growth with the heap."""

import resource
import subprocess
import time
from typing import ContextManager

from harness import CLRPEEK, LATEST, Target, clrpeek_json, core_of, oracle_command, start
from measure import benchmark, median_seconds, peak_megabytes, report

MILLION = 1_000_000
SETTLING_SECONDS = 10


def large_heap(shape: str, objects: int) -> ContextManager[Target]:
    # The limit keeps a core small. A large nursery gets the objects made sooner.
    env = {"DOTNET_GCHeapHardLimit": hex(80 * objects), "DOTNET_GCgen0size": hex(128 << 20),
           "DOTNET_gcConcurrent": "0"}
    return start("graphs", LATEST, shape, objects, env=env)


def report_memory(label: str, target: Target) -> float:
    """Gives megabytes."""
    answer = clrpeek_json("heap", target, "--retained")
    allowed = (28 * answer["objects"] + 8 * answer["references"]) / 1e6
    used = peak_megabytes([CLRPEEK, "heap", target, "--retained"])
    report(f"{label}: peak memory / allowance", used / allowed, "x", at_most=1,
           detail=f"{used:.0f} MB / {allowed:.0f} MB; paused for "
           f"{answer['target']['pause_us'] / 1e3:.0f} ms")
    return used


@benchmark
def graph_path() -> None:
    """one root path of 5,000 steps, and all retained sizes, in 10 million objects"""
    with large_heap("lists", 10 * MILLION) as target, core_of(target) as core:
        far = target.info["facts"]["far"]
        theirs, why, retained, live_why, live_retained = median_seconds(
            oracle_command("root-path", core, far),
            [CLRPEEK, "why", core, far], [CLRPEEK, "heap", core, "--retained"],
            [CLRPEEK, "why", target, far], [CLRPEEK, "heap", target, "--retained"], runs=3)
        for label, ours, goal in [("why, core", why, 10), ("why, live", live_why, 10),
                                  ("retained, core", retained, 3),
                                  ("retained, live", live_retained, 3)]:
            report(f"{label}: ClrMD's path / ours", theirs / ours, "x", at_least=goal,
                   detail=f"{theirs * 1e3:.0f} ms / {ours * 1e3:.0f} ms")
        report_memory("retained", target)


@benchmark
def graph_shapes() -> None:
    """the deepest heap, and the least orderly"""
    for shape, objects in [("list", 50 * MILLION), ("random", 10 * MILLION)]:
        with large_heap(shape, objects) as target:
            label = f"{shape} of {objects // MILLION} million"
            why, retained = median_seconds([CLRPEEK, "why", target, target.info["facts"]["far"]],
                                           [CLRPEEK, "heap", target, "--retained"], runs=1)
            report(f"{label}: why", why, "s")
            report(f"{label}: retained", retained, "s")
            report_memory(label, target)


def settled_seconds(*arguments: object) -> tuple[float, float]:
    """Wall and user time. A virtual machine may give free memory back to its host within seconds,
    and it then costs ten times as much to touch. Without the wait, only a small run would still
    find what the run before it freed."""
    time.sleep(SETTLING_SECONDS)
    started, used = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    subprocess.run([str(word) for word in (CLRPEEK, *arguments)], stdout=subprocess.DEVNULL,
                   check=True)
    return (time.perf_counter() - started,
            resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - used)


@benchmark
def graph_growth() -> None:
    """cost per object, which stays level if growth is linear"""
    costs = []
    for objects in (10 * MILLION, 100 * MILLION):
        with large_heap("lists", objects) as target:
            memory = report_memory(f"{objects // MILLION} million", target)
            seconds = (*settled_seconds("why", target, target.info["facts"]["far"]),
                       *settled_seconds("heap", target, "--retained"))
        costs.append([*(each / objects * 1e9 for each in seconds), memory / objects * 1e6])
    figures = [("why", "ns"), ("why, user time", "ns"), ("retained", "ns"),
               ("retained, user time", "ns"), ("memory", "B")]
    for (what, unit), small, large in zip(figures, *costs):
        report(f"{what} per object: 100 / 10 million", large / small, "x", at_most=1.5,
               detail=f"{large:.1f} {unit} / {small:.1f} {unit}")
