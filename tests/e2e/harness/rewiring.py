"""Reads tests/programs/mono/rewire while it runs, and checks each answer against what it knows.

Nothing here trusts clrpeek, or another reader. The program says before and after a read how far it
has come, and that gives the objects that lived through the read. Its paths are known by their form.
"""

import contextlib
import json
import select
import subprocess
from collections import Counter
from dataclasses import dataclass
from typing import Any, Callable, Iterator

import dotnet
import mono

from .commands import CLRPEEK, Result, run
from .heaps import GC_MODES
from .monos import mono_program, start_mono
from .schemas import parse_answer
from .steps import Step, events, stepped
from .target import TIMEOUT, Target, start, wait_until

# 32 MB of them, far more than clrpeek would simply copy in a stop.
ELDERS = 800_000
_BLOCKING = {"DOTNET_gcConcurrent": "0"}
# Too many young objects for clrpeek to copy them all in its stop.
_ROOMY = {"DOTNET_GCgen0size": "0x1800000", "DOTNET_GCgen0MaxBudget": "0x1800000"}
# The environment for each, and the program's kind of full collection.
MODES: dict[str, tuple[dict[str, str], str]] = {
    "workstation": (_BLOCKING, "sweeping"),
    "server": ({**GC_MODES["server"], **_BLOCKING}, "sweeping"),
    "background": ({}, "background"),
    "server-background": (GC_MODES["datas"], "background"),
    "compacting": (_BLOCKING, "compacting"),
    "segments": (GC_MODES["segments"], "background"),
    "server-segments": ({**GC_MODES["server-segments"], **_BLOCKING}, "compacting"),
    "roomy": ({**_ROOMY, **_BLOCKING}, "compacting"),
    "server-roomy": ({**GC_MODES["server"], **_ROOMY}, "background"),
}
MONO_MODES = {
    "concurrent": "major=marksweep-conc",
    "serial": "major=marksweep",
    "parallel": "major=marksweep-conc-par,minor=simple-par",
    "split": "major=marksweep,minor=split,no-lazy-sweep,no-concurrent-sweep",
    "roomy": "nursery-size=32m",
}
# With a larger nursery the collector would find a cohort too small to be worth promoting.
_SIZES = {"DOTNET_GCgen0size": "0x80000", "DOTNET_GCHeapHardLimit": "0x20000000"}

_MOVERS = {"Traveller", "Beacon[]", "Cohort"}
# What each field of the program's classes, or each element of its arrays, ever refers to.
EDGES: dict[str, dict[str, set[str]]] = {
    "Elder": {"Next": {"Elder"}, "Other": {"Elder"}}, "Elder[]": {"": {"Elder"}},
    "Shelf": {"Item": _MOVERS, "Tray": {"Tray"}, "dependent-handle": {"Tray"}},
    "Shelf[]": {"": {"Shelf"}}, "Tray": {"Item": _MOVERS}, "Traveller": {"Luggage": {"Luggage"}},
    "Slab[]": {"Item": _MOVERS}, "Slab[][]": {"": {"Slab[]"}},
    "Peg[]": {"Item": _MOVERS}, "Peg[][]": {"": {"Peg[]"}},
    "Lodge": {"Head": {"Cohort"}}, "Lodge[]": {"": {"Lodge"}}, "Kit[]": {"Head": {"Cohort"}},
    "Cohort": {"Next": {"Cohort"}, "Name": {"string"}},
    "Upper": {"Gate": {"Lower"}}, "Upper[]": {"": {"Upper"}},
    "Lower": {"Gate": {"Prize"}}, "Lower[]": {"": {"Lower"}}, "Prize[]": {"": {"Prize"}},
    "Detour": {"Next": {"Detour"}, "Lowers": {"Lower[]"}, "Prizes": {"Prize[]"}},
    "Tick": {"Previous": {"Tick"}, "Tock": {"Tock[]"}},
    "Luggage": {}, "Prize": {}, "Beacon[]": {}, "Tock[]": {}, "Filler": {},
}
# The statics that refer to a mover.
MOVERS_STATICS = {"Rewire.Movers.shared", "Rewire.Movers.own", "Rewire.Courier.parcel",
                  "Rewire.Courier.carried"}


@dataclass(frozen=True)
class Case:
    runtime: dotnet.Runtime | mono.Mono
    mode: str

    def __str__(self) -> str:
        return f"{self.runtime}-{self.mode}"

    @property
    def pace(self) -> str:
        """The order that sets the program to work."""
        return "roomy" if "roomy" in self.mode else "busy"

    @contextlib.contextmanager
    def start(self, seed: int, tiers: bool = True) -> Iterator[Target]:
        """The program is quiet, and has cohorts of every age, dead ones too. Without `tiers`
        .NET compiles nothing in the background either."""
        program = mono_program("rewire")
        if isinstance(self.runtime, mono.Mono):
            started = start_mono(program, self.runtime, ELDERS, seed, "sweeping", parked=False,
                                 env={"MONO_GC_PARAMS": MONO_MODES[self.mode]})
        else:
            env, full = MODES[self.mode]
            env = {**_SIZES, **env, "DOTNET_TieredCompilation": str(int(tiers))}
            started = start(program, self.runtime, ELDERS, seed, full, env=env, parked=False)
        with started as target:
            order(target, "bear rewire flip promote " * (target.info["facts"]["living"] + 1))
            yield target


def all_cases() -> list[Case]:
    return [*(Case(runtime, mode) for runtime in dotnet.NEWEST for mode in MODES),
            *(Case(runtime, mode) for runtime in mono.VERSIONS for mode in MONO_MODES)]


def order(target: Target, orders: str = "") -> dict[str, int]:
    """Has the program obey, and gives its counts: born, ticks, collections and full."""
    counts: dict[str, int] = json.loads(target.ask(orders))
    return counts


def cohort(serial: int, name: str = "Cohort") -> str:
    return f"Rewire.{name}<{', '.join(f'Rewire.D{digit}' for digit in f'{serial:03}')}>"


@dataclass
class Read:
    """One run of clrpeek. `answer` is None if it failed, and `error` then says why."""

    question: str
    facts: Any
    before: dict[str, int]
    after: dict[str, int]
    answer: Any
    error: str
    # Mono takes any word on a stack for a reference, so nothing is sure to be dead there.
    is_precise: bool

    @property
    def met_full_collection(self) -> bool:
        return self.after["full"] > self.before["full"]

    @property
    def is_refusal(self) -> bool:
        return not self.answer and "full collection" in self.error and "--exact" in self.error

    @property
    def is_consistent(self) -> bool:
        return bool(self.answer["target"]["consistent"])

    @property
    def living(self) -> range:
        """The cohorts that lived through it."""
        return range(self.after["born"] - self.facts["living"], self.before["born"])

    @property
    def dead(self) -> range:
        """Those that were garbage before it began."""
        return range(self.before["born"] - self.facts["living"])

    @property
    def survivors(self) -> dict[str, int]:
        """The types whose instances all lived through it, and their numbers."""
        known = {f"Rewire.{name}": count for name, count in self.facts["survivors"].items()}
        for serial in self.living:
            known[cohort(serial)] = self.facts["members"]
            known[cohort(serial, "Kit") + "[]"] = self.facts["kits"]
        return known


def _family(type_name: str) -> str:
    """Cohort for Rewire.Cohort<...>, and Kit[] for Rewire.Kit<...>[]."""
    if not type_name.startswith("Rewire."):
        return type_name
    name, _, rest = type_name.removeprefix("Rewire.").partition("<")
    return name + rest.rpartition(">")[2]


def _check_path(path: Any) -> Iterator[str]:
    root, steps = path["root"], path["steps"]
    families = [_family(step["type"]) for step in steps]
    for holder, step in zip(steps, steps[1:]):
        fields = EDGES.get(_family(holder["type"]))
        field = step.get("through") or step.get("field", "?").rpartition("]")[2].lstrip(".")
        if fields is None or holder.get("omitted") or step.get("omitted"):
            continue
        # A folded run that goes through different fields names none.
        allowed = set().union(*fields.values()) if "repeat" in step else fields.get(field, set())
        if _family(step["type"]) not in allowed:
            yield f"an edge that never existed: {holder} to {step}"
    if len({step["type"].partition("<")[2].removesuffix("[]") for step in steps
            if _family(step["type"]) in ("Cohort", "Kit[]")}) > 1:
        yield f"a path that never existed, from one cohort to another: {path}"
    if root.get("name") in MOVERS_STATICS and families[0] not in _MOVERS:
        yield f"a root that never existed: {path}"
    if families[-3:] == ["Upper", "Lower", "Prize"] or (
            families == ["Lower", "Prize"] and root["kind"] == "handle"):
        yield f"a path that never existed, through both gates: {path}"


def _check_counts(read: Read, census: Any) -> Iterator[str]:
    counts = {entry["name"]: entry["count"] for entry in census["types"]}
    for name, count in read.survivors.items():
        if counts.get(name, 0) != count:
            yield f"{count} of {name} survived, and {counts.get(name, 0)} were counted"
    for name, count in counts.items():
        if _family(name) == "Cohort" and count > read.facts["members"]:
            yield f"more of {name} were counted than ever existed: {count}"
    ticks, tocks = counts.get("Rewire.Tick", 0), counts.get("Rewire.Tock[]", 0)
    least, most = read.before["ticks"], read.after["ticks"]
    if not (least <= ticks <= most + 1 and least <= tocks <= most + 1):
        yield f"{ticks} ticks and {tocks} tocks were counted, of {least} to {most}"
    if read.is_consistent and tocks - ticks not in (0, 1):
        yield f"{ticks} ticks and {tocks} tocks are not one instant"
    if census["objects"] != sum(counts.values()):
        yield f"the types add up to {sum(counts.values())} objects, not {census['objects']}"


def _check_liveness(read: Read, census: Any) -> Iterator[str]:
    live = {entry["name"]: entry["live_count"] for entry in census["types"]}
    unreached = {name: count - live.get(name, 0) for name, count in read.survivors.items()
                 if count > live.get(name, 0)}
    if sum(unreached.values()) > census.get("unknown", {"count": 0})["count"]:
        yield f"survivors were called garbage: {unreached}"
    elif unreached and read.is_consistent and read.answer["complete"]:
        yield f"no instant had these survivors unreached: {unreached}"
    for name in map(cohort, read.dead if read.is_precise else ()):
        if live.get(name):
            yield f"{live[name]} of {name} were called alive, but had died before"
    parts = sum(census[part]["count"] for part in ("live", "garbage", "unknown") if part in census)
    if parts != census["objects"]:
        yield f"live, garbage and unknown add up to {parts} objects, not {census['objects']}"
    for suspect in census["suspects"]:
        if "path" in suspect:
            yield from _check_path(suspect["path"])


def _check_heap(read: Read) -> Iterator[str]:
    return _check_counts(read, read.answer)


def _check_retained(read: Read) -> Iterator[str]:
    yield from _check_counts(read, read.answer)
    yield from _check_liveness(read, read.answer)


def _check_strings(read: Read) -> Iterator[str]:
    yield from _check_counts(read, read.answer)
    counts = {entry["text"]: entry["count"] for entry in read.answer["duplicates"]}
    # The program's literal is one more once it is loaded, and so is a cohort's name until it dies.
    expected = {"an old survivor": read.facts["copies"],
                **{f"cohort {serial}": read.facts["names"] for serial in read.living}}
    for text, count in expected.items():
        if not count <= counts.get(text, 0) <= count + 1:
            yield f'{count} copies of "{text}" survived, and {counts.get(text, 0)} were counted'


def _check_why(read: Read) -> Iterator[str]:
    answer = read.answer
    count = read.survivors.get(answer["type"])
    if answer["count"] != count:
        yield f"{count} of {answer['type']} survived, and {answer['count']} were counted"
    if answer["status"] == "unrooted" or answer.get("garbage", {"count": 0})["count"]:
        yield f"survivors of {answer['type']} were called garbage: {answer.get('garbage')}"
    unknown = answer.get("unknown", {"count": 0})["count"]
    if read.is_consistent and answer["complete"] and (unknown or answer["status"] != "rooted"):
        yield f"no instant had survivors of {answer['type']} unreached"
    held = sum(path["count"] for path in answer["paths"] if "object" not in answer)
    if "object" not in answer and not answer.get("omitted_paths") and held + unknown != count:
        yield f"of {count} survivors of {answer['type']}, {held} have paths and {unknown} unknown"
    for path in answer["paths"]:
        yield from _check_path(path)
        if path["steps"][-1]["type"] != answer["type"]:
            yield f"a path leads to something else: {path}"


def _check_why_dead(read: Read) -> Iterator[str]:
    if read.is_precise and read.answer["status"] == "rooted":
        yield "garbage was called alive"
    for path in read.answer["paths"]:
        if read.is_precise or not path["root"]["conservative"]:
            yield f"a path leads to garbage: {path}"


def _check_numbers(read: Read, name: str) -> Iterator[str]:
    numbers = sorted(each.get("fields", {}).get("Number", -1) for each in read.answer["objects"])
    count = read.survivors[name]
    if read.answer["count"] != count or numbers != list(range(count)):
        yield f"{name} was not shown once each: {read.answer['count']}, numbered {numbers}"


def _check_travellers(read: Read) -> Iterator[str]:
    yield from _check_numbers(read, "Rewire.Traveller")
    for each in read.answer["objects"]:
        fields = each.get("fields", {})
        if (fields.get("Luggage") or {}).get("fields") != {"Number": fields.get("Number")}:
            yield f"a traveller was shown without its luggage: {each}"


def _check_members(read: Read) -> Iterator[str]:
    yield from _check_numbers(read, cohort(read.living[-1]))
    for each in read.answer["objects"]:
        fields = each.get("fields", {})
        older = (fields.get("Next") or {}).get("fields", {}).get("Number")
        if fields.get("Serial") != read.living[-1] or (
                fields["Next"] is not None and older != fields["Number"] - 1):
            yield f"a member was shown as it never was: {each}"


def _check_diff(read: Read) -> Iterator[str]:
    for entry in read.answer["types"]:
        if entry["name"] in read.survivors and entry["count_delta"]:
            yield f"the number of survivors changed: {entry}"


def _check_chains(read: Read, chains: Any) -> Iterator[str]:
    """One relay may be running. A partial answer may not know what some await, or which method they
    are, but it still has to count them."""
    sleepers, relays = read.facts["sleepers"], read.facts["relays"]
    if not relays - 1 <= chains["pending_methods"] - sleepers <= relays:
        yield f"{sleepers + relays} methods are pending, and {chains['pending_methods']} counted"
    for method, most, least in [("Sleep", sleepers, sleepers), ("Relay", relays, relays - 1)]:
        kinds = Counter[str]()
        for chain in chains["chains"]:
            if chain["frames"][0].get("method") == f"Rewire.Awaits.{method}(int)":
                kinds[chain["awaits"]["kind"]] += chain["count"]
        known, doubtful = kinds["completion-source"], kinds["other"]
        if read.answer["complete"]:
            is_right = least <= known <= kinds.total() <= most
        else:
            is_right = kinds.total() <= most and known + doubtful >= kinds.total() - (most - least)
        if not is_right:
            yield f"{most} calls of {method} wait for a source, but these were shown: {kinds}"


def _check_async(read: Read) -> Iterator[str]:
    return _check_chains(read, read.answer)


def _check_verify(read: Read) -> Iterator[str]:
    if read.answer["problems"]:
        yield f"a false alarm: {read.answer['problems'][:3]}"
    if read.answer["objects"] < sum(read.survivors.values()):
        yield f"only {read.answer['objects']} objects were checked"


def _check_report(read: Read) -> Iterator[str]:
    answer = read.answer
    for verdict in answer["verdicts"]:
        if "deadlock" in verdict["kind"]:
            yield f"a deadlock that never existed: {verdict}"
    # It gives the parts that it has when full collections keep it from the others.
    census = answer.get("heap", {})
    for name, part, check in [("census", census, _check_counts),
                              ("graph", "live" in census and census, _check_liveness),
                              ("chains", answer.get("async"), _check_chains)]:
        if part:
            yield from check(read, part)
        elif answer["complete"] or not read.met_full_collection:
            yield f"the report lacks its {name} for no good reason"


# The words after "clrpeek", and the check. YOUNG and DEAD stand for the types of two cohorts.
QUESTIONS: dict[str, Callable[[Read], Iterator[str]]] = {
    "heap PID": _check_heap,
    "heap PID --retained": _check_retained,
    "heap PID --strings --top 0": _check_strings,
    "why PID Rewire.Traveller": _check_why,
    "why PID Rewire.Prize": _check_why,
    "why PID YOUNG": _check_why,
    "why PID BEACON": _check_why,
    "why PID DEAD": _check_why_dead,
    "show PID Rewire.Traveller": _check_travellers,
    "show PID YOUNG": _check_members,
    "diff PID PID": _check_diff,
    "async PID": _check_async,
    "verify PID": _check_verify,
    "report PID --wait 0 --top 0": _check_report,
}


def faults_of(read: Read) -> list[str]:
    if read.answer:
        return [fault[:1500] for fault in QUESTIONS[read.question](read)]
    if read.is_refusal:
        return [] if read.met_full_collection else [f"no full collection began, yet {read.error}"]
    is_collected = "DEAD" in read.question and "holds no instance" in read.error
    return [] if is_collected else [read.error or "a failure with no message"]


def _run(words: list[str]) -> Result:
    return run(*words, status=(0, 1, 3, 4))


def read(target: Target, question: str, orders: str = "",
         runner: Callable[[list[str]], Result] = _run) -> Read:
    """Gives the program its orders, and then asks the question."""
    facts, before = target.info["facts"], order(target, orders)
    names = {"PID": str(target), "BEACON": hex(facts["beacon"]),
             "YOUNG": cohort(before["born"] - 1),
             "DEAD": cohort(before["born"] - facts["living"] - 1)}
    words = [names.get(word, word) for word in question.split()]
    result = runner([str(CLRPEEK), *words, "--json"])
    after = order(target)
    assert result.returncode in (0, 1, 3, 4), f"{words}: {result.returncode}, {result.stderr}"
    answer = None if result.returncode == 1 else parse_answer(words[0], result.stdout)
    return Read(question, facts, before, after, answer, result.stderr, target.runtime is not None)


def interrupted(target: Target, plan: list[tuple[Step, str]]) -> Callable[[list[str]], Result]:
    """A runner that stalls clrpeek at each step in turn, counted from the last, while the program
    obeys the orders. Those that are left when clrpeek ends are obeyed then. The steps must be ones
    at which the program runs."""
    def runner(words: list[str]) -> Result:
        with stepped(words, target.scratch, plan[0][0], "stall") as process:
            assert process.stdin
            for index, ((step, _), orders) in enumerate(plan):
                is_stalled = _wait_for_stall(process, target, index + 1)
                order(target, orders)
                # clrpeek would pass over a stop that finds a thread in the allocator.
                if is_stalled and step == "seize":
                    target.wait_parked()
                if is_stalled and index + 1 < len(plan):
                    print("{}:{}".format(*plan[index + 1][0]), file=process.stdin, flush=True)
            output, errors = process.communicate(timeout=TIMEOUT)
        return subprocess.CompletedProcess(words, process.returncode, output, errors)
    return runner


def _wait_for_stall(process: subprocess.Popen[str], target: Target, count: int) -> bool:
    """False if clrpeek comes to its answer first."""
    def is_stalled() -> bool:
        return events(target.scratch)["acted"] == count

    wait_until(lambda: is_stalled() or select.select([process.stdout], [], [], 0)[0],
               "clrpeek stalls or answers")
    return is_stalled()
