"""How long a service stands still while its heap is read, as a heartbeat inside it feels it.

The service allocates, rewires and collects its young generations all the while. The baseline holds
it for the whole read: it is `--exact`, or the executable that CLRPEEK_BASELINE names.
"""

import contextlib
import json
import os
import statistics
import subprocess
import time
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Iterator

import dotnet
import mono
from harness import CLRPEEK, LATEST, Target, mono_program, start, start_mono
from harness.rewiring import order
from measure import Command, benchmark, report

MILLION = 1_000_000
# The words after the target, and how many times the baseline's time each may take.
QUESTIONS: dict[str, tuple[list[str], float]] = {
    "heap": ([], 1.5), "why": (["Rewire.Lodge"], 2), "report": ([], 2)}


@dataclass(frozen=True)
class Cost:
    felt_ms: float
    longest_felt_ms: float
    # This one includes the collector's own pauses, which is how dotnet-gcdump stops a program.
    longest_managed_ms: float
    reported_ms: float
    longest_reported_ms: float
    seconds: float
    megabytes: float

    @property
    def pause_ms(self) -> float:
        """The worse of the two: a thread may be spared a stop, and a report may leave one out."""
        return max(self.felt_ms, self.reported_ms)

    @property
    def longest_ms(self) -> float:
        return max(self.longest_felt_ms, self.longest_reported_ms)


@contextlib.contextmanager
def service(objects: int, on_mono: bool = False) -> Iterator[Target]:
    program, words = mono_program("rewire"), (objects, 1, "sweeping")
    # The limit keeps a core small.
    with (start_mono(program, mono.DEBIAN, *words, parked=False) if on_mono else
          start(program, LATEST, *words,
                env={"DOTNET_GCHeapHardLimit": hex(100 * objects)})) as target:
        target.ask("heart")
        before, started = order(target, "bear service"), time.perf_counter()
        yield target
        after = order(target)
        report("the service's young collections",
               (after["collections"] - before["collections"]) / (time.perf_counter() - started),
               "/s", detail=f"and {after['full'] - before['full']} full in all")


def cost_of(target: Target, command: Command) -> Cost:
    memory = target.scratch / "kilobytes"
    words = [str(word) for word in ["/usr/bin/time", "-qf%M", f"-o{memory}", *command]]
    target.ask("heart")
    started = time.perf_counter()
    result = subprocess.run(words, capture_output=True, text=True,
                            env=os.environ | {"TMPDIR": str(target.scratch)})
    seconds = time.perf_counter() - started
    felt = json.loads(target.ask("heart"))
    assert result.returncode in (0, 3), f"{command} failed: {result.stderr}"
    told = json.loads(result.stdout)["target"] if "--json" in words else {}
    for output in target.scratch.glob("output*"):
        output.unlink()
    return Cost(felt["sum_us"] / 1e3, felt["longest_us"] / 1e3, felt["longest_managed_us"] / 1e3,
                told.get("pause_us", 0) / 1e3, told.get("longest_stop_us", 0) / 1e3, seconds,
                int(memory.read_text()) * 1024 / 1e6)


def median_costs(target: Target, *commands: Command, runs: int) -> list[Cost]:
    """They take turns, so noise falls on all alike."""
    rounds = [[cost_of(target, command) for command in commands] for _ in range(runs)]
    return [Cost(*(statistics.median(values) for values in zip(*map(astuple, costs))))
            for costs in zip(*rounds)]


def ours(*words: object) -> Command:
    return [CLRPEEK, *words, *(["--wait", 0] if words[0] == "report" else []), "--json"]


def held(*words: object) -> Command:
    baseline = os.environ.get("CLRPEEK_BASELINE")
    return [Path(baseline), *words, "--json"] if baseline else ours(*words, "--exact")


def report_pause(name: str, live: Cost, baseline: Cost, goal: int) -> None:
    report(f"{name}: the pause of holding / all our stops", baseline.pause_ms / live.pause_ms, "x",
           at_least=goal, detail=f"felt {baseline.felt_ms:.0f} ms / {live.felt_ms:.1f} ms; "
           f"reported {baseline.reported_ms:.0f} ms / {live.reported_ms:.1f} ms")


def report_questions(target: Target) -> dict[str, Cost]:
    costs = {}
    for name, (words, slowdown) in QUESTIONS.items():
        live, baseline = median_costs(target, ours(name, target, *words),
                                      held(name, target, *words), runs=7)
        report_pause(name, live, baseline, 20)
        report(f"{name}: our time / that of holding", live.seconds / baseline.seconds, "x",
               at_most=slowdown,
               detail=f"{live.seconds * 1e3:.0f} ms / {baseline.seconds * 1e3:.0f} ms")
        report(f"{name}: our memory / that of holding", live.megabytes / baseline.megabytes, "x",
               at_most=1.25, detail=f"{live.megabytes:.0f} MB / {baseline.megabytes:.0f} MB")
        costs[name] = live
    return costs


def report_moving_subject(target: Target) -> None:
    """The worst case for `why`: the paths keep changing, so it reads the heap more than once."""
    words = ["why", target, "Rewire.Traveller"]
    live, baseline = median_costs(target, ours(*words), held(*words), runs=3)
    report("why, of objects that change hands: all our stops", live.pause_ms, "ms",
           detail=f"in {live.seconds:.1f} s; holding: {baseline.pause_ms:.0f} ms "
           f"in {baseline.seconds:.1f} s")


def report_dumps(target: Target) -> None:
    output = target.scratch / "output"
    live, baseline, createdump = median_costs(
        target, ours("dump", target, "-o", output), held("dump", target, "-o", output),
        [LATEST.framework / "createdump", "--withheap", "--name", output, target], runs=3)
    report_pause("dump", live, baseline, 3)
    report("createdump: pause", createdump.felt_ms, "ms")
    # It comes last, since its full collection leaves another heap behind.
    gcdump = cost_of(target, [LATEST.host, "exec", "--roll-forward", "Major",
                              dotnet.dotnet_gcdump(), "collect", "-p", target, "-o", output])
    report("dotnet-gcdump: pause", gcdump.longest_managed_ms, "ms",
           detail=f"it ran for {gcdump.seconds:.0f} s")


def report_growth(target: Target, small: dict[str, Cost]) -> None:
    for name, (words, _) in QUESTIONS.items():
        (large,) = median_costs(target, ours(name, target, *words), runs=7)
        report(f"{name}: longest stop, 100 / 10 million",
               large.longest_ms / small[name].longest_ms, "x", at_most=2,
               detail=f"{large.longest_ms:.1f} ms / {small[name].longest_ms:.1f} ms; "
               f"all stops {large.pause_ms:.1f} ms in {large.seconds:.1f} s")


@benchmark
def pause_felt() -> None:
    """the stops of a service with 10 million objects, and then with 100 million"""
    with service(10 * MILLION) as target:
        small = report_questions(target)
        report_moving_subject(target)
        report_dumps(target)
    with service(100 * MILLION) as target:
        report_growth(target, small)


@benchmark
def pause_felt_mono() -> None:
    """the same service on Mono"""
    with service(10 * MILLION, on_mono=True) as target:
        small = report_questions(target)
    with service(100 * MILLION, on_mono=True) as target:
        report_growth(target, small)
