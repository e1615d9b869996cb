"""`clrpeek record --alloc`: how right it is and what it costs, beside dotnet-trace."""

import contextlib
import math
import signal
import statistics
from collections import Counter
from typing import Callable, ContextManager, Iterator

import mono
from bench_profile import cpu_seconds, dotnet_trace, megabytes
from harness import LATEST, Target
from harness.profiles import Host, Recorder, count, read_folded, start_profiled
from measure import benchmark, report

BYTES_A_SECOND = 500e6
# The methods of the program's mix, in the order of its answer, with their types.
PARTS = {"PickApples": "Weighed.Apple", "PickOnions": "Weighed.Onion",
         "PickSeeds": "Weighed.Seed[]", "FillBarrel": "long[]"}
HOSTS: list[Host] = [LATEST, mono.VERSIONS[0], mono.VERSIONS[-1]]
SPLIT_BYTES = 10e9
PAIRS = 50
PIECES = 3


def mix(target: Target, steps: int, request: str = "mix") -> tuple[float, list[int]]:
    """One piece of work: the target's CPU seconds, and the bytes of each part."""
    cpu_ns, _, *parts = map(int, target.ask(f"{request} {steps}").split())
    return cpu_ns / 1e9, parts


def cost(target: Target, steps: int, request: str = "mix") -> float:
    """CPU seconds for each byte. Each piece spans dozens of samples, and noise only adds."""
    pieces = [mix(target, steps, request) for _ in range(PIECES)]
    return min(seconds / sum(parts) for seconds, parts in pieces)


def pace(target: Target, request: str = "mix") -> int:
    """How much the program must compute between objects to allocate at the wanted rate."""
    steps = 50
    for _ in range(3):
        steps = max(1, round(steps / BYTES_A_SECOND / cost(target, steps, request)))
    return steps


@contextlib.contextmanager
def ours(target: Target) -> Iterator[int]:
    recorder = Recorder(target, target.scratch / "profile.folded", "--alloc")
    try:
        yield recorder.process.pid
    finally:
        recorder.process.send_signal(signal.SIGINT)
        messages = recorder.process.communicate()[1].decode()
    assert "there are no stacks" not in messages, messages


def theirs(target: Target) -> ContextManager[int]:
    """dotnet-trace with the runtime's allocation ticks, one for each 100 KB."""
    return dotnet_trace(target, "--profile", "gc-verbose",
                        make_events=lambda: target.ask("apples 5"))


def report_split(host: Host, request: str, goal: float | None) -> None:
    with start_profiled(host, "weighed") as target:
        steps = pace(target, request)
        truth: Counter[str] = Counter()
        with ours(target):
            while truth.total() < SPLIT_BYTES:
                truth.update(dict(zip(PARTS, mix(target, steps, request)[1])))
        stacks = read_folded((target.scratch / "profile.folded").read_text())
    by_type: Counter[str] = Counter()
    for stack, weight in stacks.items():
        by_type[stack[-1]] += weight
    true_shares = [100 * truth[part] / truth.total() for part in PARTS]
    for what, weights in [("stack", [count(stacks, f"Orchard.{part}(") for part in PARTS]),
                          ("type", [by_type[name] for name in PARTS.values()])]:
        shares = [100 * weight / stacks.total() for weight in weights]
        pairs = list(zip(shares, true_shares))
        report(f"{host}: worst error by {what}", max(abs(a - b) for a, b in pairs), "pt",
               at_most=goal, detail=", ".join(f"{a:.1f} for {b:.1f}" for a, b in pairs))
    report(f"{host}: error in the total", abs(100 * stacks.total() / truth.total() - 100), "%",
           at_most=5)


@benchmark
def allocation_split() -> None:
    """four methods that take turns every 2 ms at 500 MB/s: 48 B, 96 B, 5 KB and 200 KB each"""
    for host in HOSTS:
        report_split(host, "mix", 3)


@benchmark
def allocation_loops() -> None:
    """the worst case: three of the four are bare loops, of 0.1 ms or less"""
    for host in HOSTS:
        report_split(host, "loops", None)


def compare(profiler: Callable[[Target], ContextManager[int]], profiled: Target, twin: Target,
            steps: int) -> tuple[float, float, float]:
    """The cost of the first target's work over the second's; the profiler's CPU, and its memory.

    The two take turns, so the machine's noise falls on both alike."""
    ratios, working = [], 0.0
    with profiler(profiled) as pid:
        cost(profiled, steps)
        used = cpu_seconds(pid)
        for _ in range(PAIRS):
            (seconds, parts), (plain, plain_parts) = mix(profiled, steps), mix(twin, steps)
            ratios.append(seconds / sum(parts) / (plain / sum(plain_parts)))
            working += seconds
        load = 100 * (cpu_seconds(pid) - used) / working
        return statistics.median(ratios), load, megabytes(pid, "VmHWM")


@benchmark
def allocation_cost() -> None:
    """the four of the split; CPU time for each byte, beside a twin that is not profiled"""
    slowdowns = []
    with start_profiled(LATEST, "weighed") as one, start_profiled(LATEST, "weighed") as other:
        steps = pace(one)
        report("the target allocates", 1e-6 / cost(other, steps), "MB/s")
        for name, profiler, goal in (("clrpeek", ours, 2), ("dotnet-trace", theirs, None)):
            # Swapping them cancels any difference between the two processes.
            there, load, peak = compare(profiler, one, other, steps)
            back = compare(profiler, other, one, steps)[0]
            slowdowns.append(max(0.0, 100 * (math.sqrt(there * back) - 1)))
            report(f"{name}: target slows by", slowdowns[-1], "%", at_most=goal)
            report(f"{name}: own CPU / the target's", load, "%")
            report(f"{name}: peak memory", peak, "MB")
    report("clrpeek's slowdown / dotnet-trace's", slowdowns[0] / max(slowdowns[1], 0.01), "x",
           at_most=1)
