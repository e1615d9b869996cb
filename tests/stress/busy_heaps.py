#!/usr/bin/env python3
"""Runs `verify` on healthy heaps that are busy, and on the same heaps with damage planted."""

import argparse
import contextlib
import itertools
import json
import os
import random
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ContextManager, Iterator

CHECKOUT = Path(__file__).resolve().parents[2]
sys.path += [str(CHECKOUT / "tools"), str(CHECKOUT / "tests/e2e")]

import dotnet  # noqa: E402
import mono  # noqa: E402
from harness import Target, clrpeek, clrpeek_json, core_of, start  # noqa: E402
from harness.elfcore import Core  # noqa: E402
from harness.heaps import GC_MODES, verify_busy  # noqa: E402
from harness.monos import mono_program, start_mono  # noqa: E402

MONO_MODES = {"concurrent": "major=marksweep-conc", "serial": "major=marksweep",
              "split": "minor=split"}
WORKLOADS = ["small", "mixed"]
# "live" and "dump" let clrpeek choose its moment. The others catch the target at any instruction.
WAYS = ["live", "stopped", "dump", "stopped", "live", "stopped", "foreign dump", "stopped",
        "live", "stopped", "dump", "stopped"]
PLANTS = ["type-word", "size", "reference"]
WILD = b"BBBBBBBB"
MOST_TURNS_BETWEEN_RUNS = 5000


@dataclass(frozen=True)
class Case:
    runtime: dotnet.Runtime | mono.Mono
    mode: str
    workload: str

    def __str__(self) -> str:
        return f"{self.runtime}-{self.mode}-{self.workload}"

    def start(self) -> ContextManager[Target]:
        if isinstance(self.runtime, mono.Mono):
            return start_mono("allocating", self.runtime, self.workload, parked=False,
                              env={"MONO_GC_PARAMS": MONO_MODES[self.mode]})
        # A small budget makes for many collections, and so for memory that is used again.
        return start(mono_program("allocating", "pdb"), self.runtime, self.workload, parked=False,
                     env={**GC_MODES[self.mode], "DOTNET_GCgen0size": "0x400000",
                          "DOTNET_GCHeapHardLimit": "0x20000000"})

    def damage(self, kind: str, facts: Any) -> tuple[int, bytes]:
        """Where to write what."""
        header, length = (32, 24) if isinstance(self.runtime, mono.Mono) else (16, 8)
        victim = facts["bytes"] - header
        return {"type-word": (victim, WILD), "size": (victim + length, b"\xff\xff\xff\x7f"),
                "reference": (facts["reference"], WILD)}[kind]


@dataclass
class Tally:
    healthy: Counter[str] = field(default_factory=Counter)
    planted: Counter[str] = field(default_factory=Counter)
    failures: list[str] = field(default_factory=list)

    def fail(self, text: str) -> None:
        self.failures.append(text)
        print(text, flush=True)

    def report(self) -> str:
        lines = []
        for title, counts in [("healthy heaps", self.healthy), ("planted damage", self.planted)]:
            lines.append(f"{counts.total()} runs on {title}:")
            lines += [f"{count:8} {name}" for name, count in sorted(counts.items())]
        return "\n".join([*lines, f"{len(self.failures)} failures"])


@contextlib.contextmanager
def caught(target: Target, way: str) -> Iterator[Target | Path]:
    """The target is held while a core of it is read, so that it leaves the processors free."""
    with contextlib.ExitStack() as stack:
        subject: Target | Path = target
        if way == "dump":
            subject = target.scratch / "core"
            clrpeek("dump", target, "-o", subject, status=(0, 3))
            stack.callback(subject.unlink)
        if way != "live":
            stack.enter_context(target.stopped())
        # createdump gives up if a thread ends while it attaches, which none can in a stopped one.
        if way == "foreign dump":
            subject = stack.enter_context(
                core_of(target, "withheap" if target.runtime else "gcore"))
        yield subject


@contextlib.contextmanager
def overwritten(subject: Target | Path, address: int, data: bytes) -> Iterator[None]:
    """A process has to be stopped, so that it never sees the damage."""
    if isinstance(subject, Path):
        with Core(subject).overwritten(address, data):
            yield
        return
    with open(f"/proc/{subject}/mem", "r+b", buffering=0) as memory:
        intact = os.pread(memory.fileno(), len(data), address)
        os.pwrite(memory.fileno(), data, address)
        yield
        os.pwrite(memory.fileno(), intact, address)


def verdict_of(answer: Any) -> str:
    if answer["problems"]:
        return "damaged"
    if not answer["objects"]:
        return "not checked, as objects were moving"
    return "sound" if answer["complete"] else "partial"


def run_case(case: Case, ways: list[str], seed: int, tally: Tally) -> None:
    chance = random.Random(f"{seed} {case}")
    with case.start() as target:
        for way in ways:
            target.ask(str(chance.randint(1, MOST_TURNS_BETWEEN_RUNS)))
            with caught(target, way) as subject:
                answer = verify_busy(subject, status=(0, 3, 4))
                tally.healthy[f"{way}: {verdict_of(answer)}"] += 1
                if answer["problems"]:
                    tally.fail(f"{case}, {way}: a false alarm: {json.dumps(answer)[:1200]}")
                if way == "live" or not answer["objects"]:
                    continue
                kind = chance.choice(PLANTS)
                with overwritten(subject, *case.damage(kind, target.info["facts"])):
                    answer = clrpeek_json("verify", subject, status=(0, 3, 4))
                is_found = [problem["kind"] for problem in answer["problems"]] == [kind]
                tally.planted[f"{kind}: {'found' if is_found else 'not found alone'}"] += 1
                if not is_found:
                    tally.fail(f"{case}, {way}: planted {kind}: {json.dumps(answer)[:1200]}")


def all_cases() -> list[Case]:
    choices: list[tuple[dotnet.Runtime | mono.Mono, str]] = [
        *itertools.product(dotnet.NEWEST, GC_MODES), *itertools.product(mono.VERSIONS, MONO_MODES)]
    return [Case(runtime, mode, workload) for runtime, mode in choices for workload in WORKLOADS]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000, help="runs on healthy heaps, at least")
    parser.add_argument("--only", default="", help="the cases whose names contain this")
    parser.add_argument("--ways", nargs="+", choices=sorted(set(WAYS)), default=WAYS)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    cases = [case for case in all_cases() if options.only in str(case)]
    if not cases:
        parser.error(f"no case has {options.only} in its name")
    ways = list(itertools.islice(itertools.cycle(options.ways), -(-options.count // len(cases))))
    tally = Tally()
    for case in cases:
        print(f"{case}; {tally.healthy.total()} runs so far", file=sys.stderr, flush=True)
        run_case(case, ways, options.seed, tally)
    print(tally.report())
    return int(bool(tally.failures))


if __name__ == "__main__":
    sys.exit(main())
