#!/usr/bin/env python3
"""Reads heaps that are being rewired and collected, and checks every answer."""

import argparse
import itertools
import random
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

CHECKOUT = Path(__file__).resolve().parents[2]
sys.path += [str(CHECKOUT / "tools"), str(CHECKOUT / "tests/e2e")]

from harness import rewiring  # noqa: E402

# The mean time between the full collections that the program starts, and each one's share of reads.
FULL_EVERY_MS = {"rare": 4000, "frequent": 300}
RATES = ["rare", "rare", "rare", "frequent"]
MOST_REFUSED_WHEN_RARE = 0.02
# The cohorts stay young for up to this many of the program's turns, which is about one read.
LONGEST_DELAY = 50
# Each read takes two of the program's thousand types of cohort.
MOST_READS_OF_ONE_PROCESS = 400


@dataclass
class Tally:
    outcomes: dict[str, Counter[str]] = field(
        default_factory=lambda: {rate: Counter() for rate in FULL_EVERY_MS})
    failures: int = 0

    def add(self, case: rewiring.Case, rate: str, read: rewiring.Read) -> None:
        answer, outcomes = read.answer, self.outcomes[rate]
        outcomes.update({"reads": 1, "refused": read.is_refusal})
        if answer:
            outcomes.update({
                "consistent": read.is_consistent, "partial": not answer["complete"],
                "answered despite a full collection": read.met_full_collection})
        faults = rewiring.faults_of(read)
        self.failures += bool(faults)
        for fault in faults[:3]:
            print(f"{case}, {read.question}, {read.before} to {read.after}: {fault}", flush=True)
        for warning in answer["warnings"] if faults and answer else ():
            print(f"    It warned: {warning}", flush=True)

    def report(self) -> bool:
        """Whether all is well."""
        for rate, outcomes in self.outcomes.items():
            print(f"With {rate} full collections:")
            for name, count in outcomes.items():
                print(f"{count:8} {name}")
        rare = self.outcomes["rare"]
        refuses_rarely = rare["refused"] <= MOST_REFUSED_WHEN_RARE * rare["reads"]
        if not refuses_rarely:
            print("Too many reads were refused while full collections were rare")
        print(f"{self.failures} wrong answers")
        return refuses_rarely and not self.failures


def run_case(case: rewiring.Case, questions: Iterator[str], count: int, seed: int,
             tally: Tally) -> None:
    chance = random.Random(f"{seed} {case}")
    with case.start(chance.randrange(1 << 30)) as target:
        rewiring.order(target, case.pace)
        rate, litter = None, "litter" if case.pace == "roomy" else ""
        for index in range(count):
            if rate != (rate := RATES[index * len(RATES) // count]):
                rewiring.order(target, f"full-every-ms={FULL_EVERY_MS[rate]}")
            orders = f"bear age bear {litter} delay={chance.randrange(LONGEST_DELAY)}"
            tally.add(case, rate, rewiring.read(target, next(questions), orders))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="reads in all, at least")
    parser.add_argument("--only", default="", help="the cases whose names contain this")
    parser.add_argument("--ask", default="", help="the questions that contain this")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    cases = [case for case in rewiring.all_cases() if options.only in str(case)]
    questions = [question for question in rewiring.QUESTIONS if options.ask in question]
    if not cases or not questions:
        parser.error("--only or --ask selects nothing")
    cases *= -(-options.count // (len(cases) * MOST_READS_OF_ONE_PROCESS))
    random.Random(options.seed).shuffle(questions)
    turns, tally = itertools.cycle(questions), Tally()
    for index, case in enumerate(cases):
        print(f"{case}; {index} of {len(cases)} done", file=sys.stderr, flush=True)
        run_case(case, turns, -(-options.count // len(cases)), options.seed + index, tally)
    return int(not tally.report())


if __name__ == "__main__":
    sys.exit(main())
