"""What sweeps over damaged cores and failed allocations share: a target, the commands that read
it, and the promises that hold whatever goes wrong."""

import collections
import contextlib
import json
import os
import random
import re
import resource
import select
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, Mapping, Sequence, TypeVar

import dotnet
import mono

from .commands import BUILD, clrpeek, run
from .monos import mono_program, start_mono
from .target import THOROUGH, TIMEOUT, Target, start

FAULTY = BUILD / "tests/drivers/faulty"
SEED = int(os.environ.get("CLRPEEK_SEED", 1))
HOOKS = re.compile(r"faulty\.c|call_site\.h")
RUNTIMES: list[dotnet.Runtime | mono.Mono] = (
    [*dotnet.NEWEST, *mono.VERSIONS] if THOROUGH else [dotnet.LATEST, mono.DEBIAN])

# Undamaged, each command takes under a twentieth of the time and a tenth of the memory.
LIMITS = {resource.RLIMIT_CPU: 10, resource.RLIMIT_FSIZE: 1 << 28, resource.RLIMIT_CORE: 0}
MAX_KILOBYTES = 1 << 20

TARGET = "TARGET"
COMMANDS = [line.split() for line in [
    "stack TARGET", "stack TARGET --args --actual-methods --registers", "threads TARGET",
    "roots TARGET --all", "heap TARGET", "heap TARGET --strings", "verify TARGET", "async TARGET",
    "heap TARGET --retained", "why TARGET Parcel", "show TARGET Shelf --depth 4",
    "diff TARGET TARGET", "methods TARGET Program:* --layout", "report TARGET --wait 0 --strings",
    "heap TARGET --html page.html --heapsnapshot graph.json", "perf-map TARGET -o perf.map",
    "requests TARGET --strings", "show TARGET Program",
]]

Item = TypeVar("Item")


def sample(items: Sequence[Item], count: int) -> list[Item]:
    """A seeded choice, or with CLRPEEK_THOROUGH all of them, shuffled."""
    return random.Random(SEED).sample(items, len(items) if THOROUGH else min(count, len(items)))


def start_specimen(runtime: dotnet.Runtime | mono.Mono) -> ContextManager[Target]:
    if isinstance(runtime, mono.Mono):
        return start_mono("specimen", runtime, options=["--debug=mdb-optimizations"])
    return start(mono_program("specimen", "pdb"), runtime)


@contextlib.contextmanager
def specimen_core(runtime: dotnet.Runtime | mono.Mono) -> Iterator[Path]:
    """From `dump`, whose cores are small and, unlike gdb's, have their threads before any cut."""
    with tempfile.TemporaryDirectory(prefix="clrpeek-core-") as folder:
        core = Path(folder, "core")
        with start_specimen(runtime) as target:
            clrpeek("dump", target, "-o", core)
        yield core


@dataclass
class Outcome:
    status: int
    stdout: bytes
    stderr: str
    kilobytes: int
    is_json: bool

    @property
    def answer(self) -> Any:
        return json.loads(self.stdout)

    @property
    def is_complete(self) -> bool:
        return self.status == 0

    def broken_promise(self) -> str | None:
        """It is an answer, a partial one that says so, or a clear error; and it came cheaply."""
        if self.status not in (0, 1, 3, 4):
            return f"exit {self.status}: {self.stderr[-3000:]}"
        if self.kilobytes > MAX_KILOBYTES:
            return f"took {self.kilobytes} KB"
        if self.status in (1, 3) and not re.search(r"^clrpeek: \S", self.stderr, re.MULTILINE):
            return f"exit {self.status} without a message"
        if re.search(r"\(null\)|^clrpeek: $", self.stderr, re.MULTILINE):
            return f"a message is not whole: {self.stderr}"
        if self.status == 1:
            return None
        try:
            text = self.stdout.decode()
            answer = json.loads(text) if self.is_json else None
        except ValueError as error:
            return f"its output is not valid: {error}"
        if found := re.search(r"\(null\)|[\x00-\x08\x0b-\x1f]", text):
            return f"it printed {text[max(found.start() - 200, 0):found.end()]!r}"
        if answer and self.status != 4 and answer["complete"] != self.is_complete:
            return f"exit {self.status} with complete={answer['complete']}"
        if answer and not answer["complete"] and not answer["warnings"]:
            return "partial without a warning"
        return None

    def false_alarm(self, whole: "Outcome") -> str | None:
        """What is missing must not pass for corruption, a deadlock or a lack of roots."""
        if self.status == 1 or self.broken_promise():
            return None
        if self.status == 4 and whole.status != 4:
            return f"a false finding: {self.stdout[:600]!r}"
        if self.is_json and _garbage(self.answer) > _garbage(whole.answer):
            return "calls live objects garbage"
        return None

    def differs_from(self, whole: "Outcome") -> str | None:
        """With less to go on, an answer may be partial, but never wrong."""
        if self.is_complete and self.stdout != whole.stdout:
            for ours, theirs in zip(_steady_lines(self.stdout), _steady_lines(whole.stdout)):
                if ours != theirs:
                    at = max(len(os.path.commonprefix([ours, theirs])) - 80, 0)
                    return f"complete, but {ours[at:at + 200]!r} for {theirs[at:at + 200]!r}"
        return self.false_alarm(whole)


def _garbage(answer: Any) -> int:
    return int(answer.get("garbage", {}).get("count", 0))


def _steady_lines(output: bytes) -> list[bytes]:
    output = re.sub(rb'"(warnings|diagnostics)":\[.*?\],\n', b"", output, flags=re.DOTALL)
    times = (rb'"(pause|longest_stop)_us":\d+|"captured_at":"[^"]*"|'
             rb"paused for [\d.]+ ms( in \d+ stops of up to [\d.]+)?")
    return [*re.sub(times, b"", output).splitlines(), b"the end"]


def _wait_within_limits(process: subprocess.Popen[bytes]) -> int:
    """Gives the most memory that it held, in kilobytes."""
    for kind, limit in LIMITS.items():
        resource.prlimit(process.pid, kind, (limit, limit))
    with open(os.pidfd_open(process.pid)) as ended:
        if not select.select([ended], [], [], TIMEOUT)[0]:
            process.kill()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return int(usage.ru_maxrss)


def attempt(command: Sequence[object], target: object, folder: Path, is_json: bool = True,
            env: Mapping[str, str] | None = None) -> Outcome:
    """Runs it in `folder` on one processor, so that each run does the same in the same order."""
    words = [str(target if word == TARGET else word) for word in command]
    processors = os.sched_getaffinity(0)
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        os.sched_setaffinity(0, {random.choice(sorted(processors))})
        try:
            process = subprocess.Popen(
                [FAULTY, *words, *["--json"] * is_json], stdin=subprocess.DEVNULL, stdout=stdout,
                stderr=stderr, cwd=folder, env={**os.environ, **(env or {})})
        finally:
            os.sched_setaffinity(0, processors)
        kilobytes = _wait_within_limits(process)
        stdout.seek(0)
        stderr.seek(0)
        return Outcome(process.returncode, stdout.read(), stderr.read().decode(errors="replace"),
                       kilobytes, is_json)


class Sweep:
    """Gathers what went wrong, so that one run shows all of it. `pytest -s` shows it at once."""

    def __init__(self) -> None:
        self.statuses: collections.Counter[int] = collections.Counter()
        self.problems = 0

    def add(self, outcome: Outcome, problem: str | None, describe: Callable[[], str]) -> None:
        self.statuses[outcome.status] += 1
        if problem := outcome.broken_promise() or problem:
            self.problems += 1
            print(f"{describe()}: {problem}", flush=True)
        if self.statuses.total() % 500 == 0:
            print("exit codes so far:", dict(self.statuses), flush=True)

    def check(self) -> None:
        print("exit codes:", dict(self.statuses))
        assert self.problems == 0
        assert set(self.statuses) - {0}, "no fault was noticed"


@dataclass(frozen=True)
class Call:
    """A line of one of the lists that tests/drivers/faulty.c writes."""
    value: int
    size: int
    callers: tuple[str, ...]

    def where(self) -> str:
        ours = [caller.split("+")[1] for caller in self.callers if caller.startswith("faulty+")]
        names = run("addr2line", "--functions", "--basenames", "--pretty-print", "--exe", FAULTY,
                    *ours, input="").stdout.splitlines()
        others = {caller.split("+")[0] for caller in self.callers} - {"faulty"}
        return " < ".join([*sorted(others), *(name for name in names if not HOOKS.search(name))])


def list_calls(kind: str, command: Sequence[object], target: object, folder: Path,
               is_json: bool = True) -> tuple[Outcome, list[Call]]:
    """An undisturbed run, with its "READS" or "ALLOCATIONS"."""
    path = folder / "calls"
    outcome = attempt(command, target, folder, is_json, {f"FAULTY_{kind}": str(path)})
    assert outcome.is_complete and not outcome.broken_promise(), (command, outcome.stderr)
    lines = [line.split() for line in path.read_text().splitlines()]
    assert lines
    return outcome, [Call(int(value), int(size), tuple(callers)) for value, size, *callers in lines]
