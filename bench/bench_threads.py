"""`clrpeek threads` on a service and on crowds of waiting threads, beside `clrpeek stack`."""

import re
import statistics
import urllib.request

import mono
from harness import (CLRPEEK, LATEST, Target, clrpeek, clrpeek_json, mono_program, start,
                     start_mono)
from measure import benchmark, median_seconds, report

THREADS = 1000


def beside_stack(label: str, target: Target) -> None:
    ours, floor = median_seconds([CLRPEEK, "threads", target], [CLRPEEK, "stack", target], runs=5)
    pause = clrpeek_json("threads", target)["target"]["pause_us"]
    report(f"{label}: our time / that of stack", ours / floor, "x",
           detail=f"{ours * 1e3:.0f} ms / {floor * 1e3:.0f} ms, pause {pause / 1e3:.0f} ms")


@benchmark
def threads_command() -> None:
    """the waits of 1,000 threads, the whole command"""
    with start(mono_program("hangs", "pdb"), LATEST, "crowd", THREADS) as target:
        beside_stack(".NET", target)
    with start_mono("hangs", mono.CONDA, "crowd", THREADS) as target:
        beside_stack("Mono", target)


def median_pauses(target: Target, *commands: str, field: str = "pause_us",
                  runs: int = 21) -> list[float]:
    """In milliseconds. The commands take turns."""
    rounds = [[clrpeek_json(*command.split(), target)["target"][field] / 1e3
               for command in commands] for _ in range(runs)]
    return [statistics.median(samples) for samples in zip(*rounds)]


def pause_beside_stack(label: str, target: Target, at_most: float | None) -> None:
    ours, floor, exact = median_pauses(target, "threads", "stack --registers", "threads --exact")
    report(f"{label}: our pause / that of stack --registers", ours / floor, "x", at_most=at_most,
           detail=f"{ours:.2f} ms / {floor:.2f} ms, --exact {exact:.1f} ms")


@benchmark
def threads_pause() -> None:
    """the sum of the stops of threads, on an MVC service and on Mono"""
    with start("web", LATEST, "mvc") as target:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for number in range(100):
            opener.open(f"{target.info['facts']['url']}/prices/{number}").close()
        pause_beside_stack("MVC", target, 5)
    with start_mono("hangs", mono.CONDA, "crowd", 18) as target:
        pause_beside_stack("Mono", target, None)


@benchmark
def threads_crowd() -> None:
    """the stops of stack --registers on 5,000 threads, in batches and under a budget"""
    with start(mono_program("hangs", "pdb"), LATEST, "crowd", 5000) as target:
        ours, exact = median_pauses(target, "stack --registers --no-lines",
                                    "stack --registers --no-lines --exact",
                                    field="longest_stop_us", runs=3)
        report("longest stop / that of --exact", ours / exact, "x",
               detail=f"{ours:.1f} ms / {exact:.0f} ms")
        texts = [clrpeek("stack", target, "--registers", "--exact", "--max-pause", 20,
                         status=1).stderr for _ in range(5)]
        lengths = [float(length) for length in re.findall(r"after ([\d.]+) ms", "".join(texts))]
        report("pause under a budget of 20 ms", statistics.median(lengths), "ms", at_most=20)
