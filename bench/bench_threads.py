"""`clrpeek threads` on a crowd of waiting threads, beside `clrpeek stack`."""

import mono
from harness import CLRPEEK, LATEST, Target, clrpeek_json, mono_program, start, start_mono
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
