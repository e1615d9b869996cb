"""`clrpeek stack` beside ClrMD, and its pause beside the least possible."""

from harness import (BUILD, CLRPEEK, LATEST, RECENT, Target, clrpeek_json, core_of, oracle_command,
                     start)
from harness.commands import run
from measure import benchmark, median_seconds, peak_megabytes, percentile, report

# With the runtime's own threads, these make 18.
SLEEPERS = 10


def beside_clrmd(label: str, source: object) -> None:
    ours = [CLRPEEK, "stack", source]
    theirs = oracle_command("stacks", source, "--no-il")
    our_time, their_time = median_seconds(ours, theirs)
    report(f"{label}: ClrMD's time / ours", their_time / our_time, "x", at_least=10,
           detail=f"{their_time * 1e3:.0f} ms / {our_time * 1e3:.1f} ms")
    report(f"{label}: peak memory", peak_megabytes(ours), "MB", at_most=20,
           detail=f"ClrMD {peak_megabytes(theirs):.0f} MB")


def pauses_us(target: Target, runs: int) -> tuple[list[float], list[float]]:
    ours: list[float] = []
    bare: list[float] = []
    for _ in range(runs):
        # Sleeping threads are otherwise not stopped at all.
        ours.append(clrpeek_json("stack", target, "--registers")["target"]["pause_us"])
        bare.append(float(run(BUILD / "bench/bare_pause", target).stdout))
    return ours, bare


@benchmark
def stack_command() -> None:
    """the whole command"""
    for runtime in RECENT:
        with start("idle", runtime, SLEEPERS) as target:
            label = f"{runtime}, {len(target.thread_status())} threads"
            beside_clrmd(f"{label}, live", target)
            with core_of(target) as core:
                beside_clrmd(f"{label}, core", core)


@benchmark
def stack_pause() -> None:
    """how long the target stands still, against a bare stop, copy and resume"""
    with start("idle", LATEST, SLEEPERS) as target:
        threads = len(target.thread_status())
        ours, bare = pauses_us(target, 300)
    for label, percent, goal in [("median", 50, 3), ("p99", 99, None)]:
        our_pause, bare_pause = percentile(ours, percent), percentile(bare, percent)
        report(f"{threads} threads: {label} pause / bare", our_pause / bare_pause, "x",
               at_most=goal, detail=f"{our_pause:.0f} us / {bare_pause:.0f} us")


@benchmark
def stack_growth() -> None:
    """cost per thread, which stays level if growth is linear"""
    costs = []
    for count in (250, 500, 1000, 2000):
        with start("idle", LATEST, count) as target:
            (seconds,) = median_seconds([CLRPEEK, "stack", target], runs=7)
            ours, bare = (percentile(pauses, 50) for pauses in pauses_us(target, 7))
            memory = peak_megabytes([CLRPEEK, "stack", target])
        costs.append(seconds / count)
        report(f"{count} threads: time per thread", seconds / count * 1e6, "us",
               detail=f"{seconds * 1e3:.0f} ms, {memory:.0f} MB")
        report(f"{count} threads: median pause / bare", ours / bare, "x", at_most=3,
               detail=f"{ours / 1e3:.1f} ms / {bare / 1e3:.1f} ms")
    report("time per thread at 2000 / at 250", costs[-1] / costs[0], "x", at_most=1.5)
