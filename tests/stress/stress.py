#!/usr/bin/env python3
"""Stops programs at each collection, and compares clrpeek's roots with the collector's."""

import argparse
import contextlib
import itertools
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))

import cache  # noqa: E402
import collector  # noqa: E402
import dotnet  # noqa: E402
from compare import KINDS, Difference, Root, compare  # noqa: E402

OWN_WORKLOADS = ["first-calls", "collectible", "reflection", "exceptions", "faults", "loops",
                 "returns", "async", "first-awaits", "suspensions", "spans", "interop",
                 "tail-calls", "globals"]
WORKLOADS = [*OWN_WORKLOADS, "dispatch", "csc", "powershell"]
MODES: dict[str, dict[str, str]] = {
    "default": {},
    "eager-tiers": {"DOTNET_TC_BackgroundWorkerTimeoutMs": "0", "DOTNET_TC_CallCountThreshold": "2",
                    "DOTNET_TC_CallCountingDelayMs": "0"},
    "no-tiers": {"DOTNET_TieredCompilation": "0"},
    "no-r2r": {"DOTNET_ReadyToRun": "0"},
    "optimised": {"DOTNET_ReadyToRun": "0", "DOTNET_TieredCompilation": "0"},
}
FRAME_KINDS = ["managed", "active", "funclet", "filter", "parent-of-funclet", "hijacked", "faulted",
               "PrestubMethodFrame", "StubDispatchFrame", "ExternalMethodFrame",
               "DynamicHelperFrame", "CallCountingHelperFrame", "HelperMethodFrame",
               "InlinedCallFrame", "GCFrame", "exception-tracker"]
# A tracker of .NET 8 holds its exception by a handle.
MAJORS_WITH = {"HelperMethodFrame": (8, 9), "exception-tracker": (9, 10, 11)}
# Where each of the rarer kinds is most often met.
BEST_CASES = {
    "StubDispatchFrame": ("dispatch", "eager-tiers"),
    "CallCountingHelperFrame": ("dispatch", "eager-tiers"),
    "filter": ("faults", "default"),
    "faulted": ("faults", "default"),
    "hijacked": ("returns", "default"),
    "DynamicHelperFrame": ("first-calls", "default"),
}
EXTRA_PROCESSES_MAX, COLLECTIONS_PER_EXTRA_PROCESS = 20, 50
# A compiler old enough to run on every version, and sources that it can compile.
ROSLYN = ("Microsoft.Net.Compilers.Toolset", "4.0.1")
ROSLYN_INPUTS = ["Async", "Emitted", "Exceptions", "Interop", "Stress"]
SCRIPT = """while ($true) {
    1..50 | ForEach-Object { [pscustomobject]@{ Id = $_; Name = "item $_" } } |
        Sort-Object Name | ConvertTo-Json | ConvertFrom-Json | Format-Table | Out-String | Out-Null
    try { Get-Item /missing -ErrorAction Stop } catch { $_.ToString() | Out-Null }
}"""
EXAMPLES_PER_KIND = 3
# A fresh process is full of first calls, and an old one of the code that it has loaded.
COLLECTIONS_PER_PROCESS_MAX = 250
PARTIAL_ANSWER = 3


@dataclass
class Tally:
    collections: int = 0
    differing: int = 0
    matched: Counter[str] = field(default_factory=Counter)
    frame_kinds: Counter[str] = field(default_factory=Counter)
    warnings: Counter[str] = field(default_factory=Counter)
    differences: Counter[str] = field(default_factory=Counter)
    examples: list[Difference] = field(default_factory=list)

    def add(self, where: str, differences: list[Difference]) -> None:
        self.collections += 1
        self.differing += bool(differences)
        for difference in differences:
            self.differences[difference.kind] += 1
            if self.differences[difference.kind] <= EXAMPLES_PER_KIND:
                self.examples.append(Difference(difference.kind, f"{where}: {difference.detail}"))
                print(f"{difference.kind}: {self.examples[-1].detail}", file=sys.stderr, flush=True)

    def unmet(self, runtime: dotnet.Runtime) -> list[str]:
        return [kind for kind in FRAME_KINDS if not self.frame_kinds[kind]
                and runtime.major in MAJORS_WITH.get(kind, [runtime.major])]

    def report(self) -> str:
        lines = [f"{self.collections} collections, {self.differing} with a difference"]
        for title, counts in [("Roots that agree", self.matched),
                              ("Collections that met each frame kind", self.frame_kinds),
                              ("Warnings", self.warnings), ("Differences", self.differences)]:
            lines += [f"{title}:"] * bool(counts)
            lines += [f"{count:10} {name}" for name, count in counts.most_common()]
        lines += [f"{each.kind}\n    {each.detail}"
                  for each in sorted(self.examples, key=lambda each: each.kind)]
        return "\n".join(lines)


def arguments_of(runtime: dotnet.Runtime, workload: str) -> list[str | Path]:
    if workload == "powershell":
        return [dotnet.powershell(), "-NoProfile", "-NonInteractive", "-Command", SCRIPT]
    if workload == "csc":
        references = dotnet.package("Microsoft.NETCore.App.Ref", dotnet.NEWEST[0].version)
        return [next(dotnet.package(*ROSLYN).glob("tasks/*/bincore/csc.dll")), "-target:library",
                "-unsafe", "-optimize", *(f"-r:{path}" for path in references.glob("ref/*/*.dll")),
                *(collector.WORKLOADS / f"{name}.cs" for name in ROSLYN_INPUTS)]
    return [collector.workloads_for(runtime), workload]


class Refusal(Exception):
    """clrpeek gave no answer."""


def ask_command(clrpeek: Path, pid: int) -> Any:
    result = subprocess.run([clrpeek, "roots", "--json", str(pid)], capture_output=True, text=True,
                            timeout=120)
    if result.returncode not in (0, PARTIAL_ANSWER):
        raise Refusal(f"exit status {result.returncode}: {result.stderr.strip()}")
    return json.loads(result.stdout)


class OpenTarget(contextlib.ExitStack):
    """Asks bare_roots, which opens the target at the first question."""

    driver: subprocess.Popen[bytes] | None = None

    def ask(self, clrpeek: Path, pid: int) -> Any:
        if not self.driver:
            self.driver = self.enter_context(subprocess.Popen(
                [clrpeek.parent / "tests/drivers/bare_roots", str(pid)],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert self.driver.stdin and self.driver.stdout
        os.write(self.driver.stdin.fileno(), b"\n")
        if line := self.driver.stdout.readline():
            return json.loads(line)
        ended, self.driver = self.driver, None
        raise Refusal(f"exit status {ended.wait()}")


def check(ask: Callable[[Path, int], Any], pid: int, truth: list[Root],
          options: argparse.Namespace, tally: Tally) -> list[Difference]:
    try:
        answer = ask(options.clrpeek, pid)
    except Refusal as refusal:
        return [Difference("no answer", str(refusal))]
    tally.warnings.update(answer["warnings"])
    tally.frame_kinds.update({kind.partition("_")[0] for root in answer["roots"]
                              for kind in root.get("frame_kinds", [])})
    differences = compare(truth, answer["roots"], options.kinds, tally.matched)
    if not answer["complete"]:
        differences.append(Difference("a partial answer", "; ".join(answer["warnings"])))
    return differences


def hold(pid: int, truth: list[Root], differences: list[Difference]) -> None:
    for difference in differences:
        print(f"{difference.kind}\n    {difference.detail}")
    for tid in sorted({root.tid for root in truth if root.tid}):
        print(f"The collector's roots of thread {tid}, in its order:")
        print(*(f"    {root}" for root in truth if root.tid == tid), sep="\n")
    print(f"Process {pid} is stopped in that collection until this one ends.", flush=True)
    signal.pause()


def run_process(runtime: dotnet.Runtime, workload: str, mode: str, count: int,
                options: argparse.Namespace, tally: Tally) -> None:
    settings = MODES[mode] | {"STRESS_PERIOD": str(options.period)}
    with collector.start(runtime, arguments_of(runtime, workload), settings) as target, \
            OpenTarget() as open_target:
        ask = open_target.ask if options.bare else ask_command
        for number in range(1, count * options.every + 1):
            truth = target.next_collection()
            if truth is None and number <= options.every:
                raise collector.TargetError(f"{workload} ended before a collection was compared")
            if truth is None:
                return
            if number % options.every:
                target.resume()
                continue
            differences = check(ask, target.process.pid, truth, options, tally)
            if differences and options.hold:
                hold(target.process.pid, truth, differences)
            if not target.resume():
                differences.append(Difference("the collector's two passes differ", ""))
            tally.add(f"{workload}, {mode}, collection {number}", differences)


def run_case(runtime: dotnet.Runtime, workload: str, mode: str, count: int,
             options: argparse.Namespace, tally: Tally) -> None:
    print(f"{runtime} {workload}, {mode}; so far {tally.differing} of {tally.collections} differ",
          file=sys.stderr, flush=True)
    try:
        run_process(runtime, workload, mode, count, options, tally)
    except collector.TargetError as error:
        tally.add(f"{workload}, {mode}", [Difference("the target failed", str(error))])


def stress(runtime: dotnet.Runtime, options: argparse.Namespace) -> Tally:
    """Shares the collections among the workloads and modes, and then looks for what is unmet."""
    workloads = [name for name in options.workloads
                 if name != "powershell" or runtime.major >= dotnet.SDK_MAJOR]
    cases = list(itertools.product(options.modes, workloads))
    tally = Tally()
    for mode, workload in itertools.cycle(cases):
        share = min(-(-options.count // len(cases)), COLLECTIONS_PER_PROCESS_MAX,
                    options.count - tally.collections)
        if not share:
            break
        run_case(runtime, workload, mode, share, options, tally)
    for _ in range(EXTRA_PROCESSES_MAX if options.every_frame_kind else 0):
        if wanted := [BEST_CASES[kind] for kind in tally.unmet(runtime) if kind in BEST_CASES]:
            run_case(runtime, *wanted[0], COLLECTIONS_PER_EXTRA_PROCESS, options, tally)
    return tally


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clrpeek", type=Path, default=cache.CHECKOUT / "build/clrpeek")
    parser.add_argument("--versions", nargs="+", default=[str(each) for each in dotnet.NEWEST],
                        help="runtime versions; a major version means its newest patch")
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--modes", nargs="+", choices=list(MODES), default=list(MODES))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS,
                        help="the roots to compare")
    parser.add_argument("--count", type=int, default=10000, help="comparisons for each version")
    parser.add_argument("--every", type=int, default=2, metavar="N",
                        help="compare every Nth collection, so that programs get past start-up")
    parser.add_argument("--period", type=int, default=2, metavar="MS",
                        help="how long programs run between the collections that are forced")
    parser.add_argument("--bare", action="store_true",
                        help="ask tests/drivers/bare_roots, which is quicker and names nothing")
    parser.add_argument("--hold", action="store_true",
                        help="leave the target stopped at the first difference")
    parser.add_argument("--every-frame-kind", action="store_true",
                        help="go on until every kind of frame is met, and fail if one never is")
    return parser.parse_args(arguments)


def main() -> int:
    options = parse(sys.argv[1:])
    newest = {str(major): runtime for major, runtime in dotnet.BY_MAJOR.items()}
    failed = False
    for version in options.versions:
        runtime = newest.get(version, dotnet.Runtime(version))
        tally = stress(runtime, options)
        unmet = tally.unmet(runtime)
        print(f".NET {runtime}: {tally.report()}\nNever met: {', '.join(unmet) or 'none'}\n")
        failed |= bool(tally.differing or not tally.collections
                       or options.every_frame_kind and unmet)
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except cache.SetupError as error:
        sys.exit(str(error))
