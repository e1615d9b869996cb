"""`clrpeek stack` on Mono beside our own .NET path, on the very same assembly."""

import mono
from harness import CLRPEEK, LATEST, clrpeek_json, mono_program, start, start_mono
from measure import benchmark, median_seconds, percentile, report

DEPTH = 20


def compare(runtime: mono.Mono, sleepers: int) -> None:
    with start_mono("idle", runtime, sleepers, DEPTH) as ours, \
            start(mono_program("idle"), LATEST, sleepers, DEPTH) as baseline:
        time, base_time = median_seconds([CLRPEEK, "stack", ours], [CLRPEEK, "stack", baseline])
        pauses = [[clrpeek_json("stack", target, "--registers")["target"]["pause_us"]
                   for target in (ours, baseline)] for _ in range(60)]
        threads = f"{len(ours.thread_status())} / {len(baseline.thread_status())} threads"
    pause, base_pause = (percentile(samples, 50) for samples in zip(*pauses))
    label = f"Mono {runtime.version}, {sleepers} sleepers"
    report(f"{label}: time / .NET's", time / base_time, "x", at_most=2,
           detail=f"{time * 1e3:.1f} ms / {base_time * 1e3:.1f} ms")
    # "The same" allows for the spread of a median of 60.
    report(f"{label}: pause / .NET's", pause / base_pause, "x", at_most=1.1,
           detail=f"{pause:.0f} us / {base_pause:.0f} us, {threads}")


@benchmark
def mono_stack() -> None:
    """the whole command and its pause, against the same program on .NET"""
    for runtime in mono.VERSIONS:
        for sleepers in (10, 200):
            compare(runtime, sleepers)
