"""`threads` on programs whose waits are known from their source, on every runtime."""

import contextlib
import os
import re

import mono
import pytest
from csharp import PROGRAMS
from harness import (LATEST, NEWEST, OLDEST, clrpeek, clrpeek_json, core_of, elfcore, mono_program,
                     start, start_mono, wait_until)
from harness.waits import MUSL, Musl, at_rest, by_name, settle
from harness.target import program, samples

EVERY_RUNTIME = [*NEWEST, *MUSL, *mono.VERSIONS]
OPTIMISED = {"DOTNET_TieredCompilation": "0", "DOTNET_ReadyToRun": "0"}
EAGER = {"DOTNET_TC_CallCountThreshold": "2", "DOTNET_TC_CallCountingDelayMs": "0"}
NEVER_AGAIN = {"DOTNET_TC_CallCounting": "0"}
# What tiered compilation inlines differs from run to run, so only a sweep tries it.
RECOMPILED = [(each, EAGER) for each in NEWEST * 6 if os.environ.get("CLRPEEK_THOROUGH")]
STOPS = int(os.environ.get("CLRPEEK_STOPS", 100)) // 10
HEADER_SIZE = 4  # of the lock word before an object on .NET
SLIM = "System.Threading.ReaderWriterLockSlim"

# thread: kind, the field that holds the object, owners
WAITS = {
    "thin": ("monitor", "Waits.thin", ["holder"]),
    "hashed": ("monitor", "Waits.hashed", ["holder"]),
    "timed": ("monitor", "Waits.thin", ["holder"]),
    "field": ("monitor", "Till.drawer", ["cashier"]),
    "patient": ("monitor", "Waits.right", ["impatient"]),
    "impatient": ("monitor", "Waits.left", ["patient"]),
    "pulse": ("pulse", "Waits.pulsed", []),
    "read": ("read-lock", "Waits.written", ["writer"]),
    "write": ("write-lock", "Waits.read", ["reader1", "reader2"]),
    "upgrade": ("upgradeable-lock", "Waits.upgradeable", ["writer"]),
    "slots": ("semaphore", "Waits.slots", []),
    "permits": ("semaphore", "Waits.permits", []),
    "light": ("event", "Waits.light", []),
    "gate": ("event", "Waits.gate", []),
    "bell": ("event", "Till.bell", []),
    "any": ("wait-handle", None, []),
    "mutex": ("mutex", "Waits.mutex", ["mutex-holder"]),
    "result": ("task", "Waits.job", ["job"]),
    "awaiter": ("task", None, ["job"]),
    "promise": ("task", None, []),
    "all": ("task", None, ["job"]),
    "either": ("task", None, ["job"]),
    "context": ("task", None, []),
    "joined-context": ("task", None, []),
    "join": ("thread", None, ["sleeper"]),
    "static": ("static-constructor", None, ["initialiser"]),
    "first-use": ("static-constructor", None, ["initialiser"]),
}

# The threads PREFIX-a, PREFIX-b and so on, and the kind of wait with which each awaits the next.
CYCLES = {
    "pair": ["monitor", "monitor"],
    "ring": ["monitor", "monitor", "monitor"],
    "pulse": ["monitor", "monitor"],
    "slim": ["write-lock", "write-lock"],
    "upgrade": ["monitor", "write-lock"],
    "queue": ["monitor", "read-lock", "write-lock"],
    "join": ["monitor", "thread"],
    "self": ["thread"],
    "task": ["monitor", "task"],
    "static": ["monitor", "static-constructor"],
    "mutex": ["mutex", "mutex"],
    "all": ["monitor", "task"],
    "unwrap": ["monitor", "task"],
    "then": ["monitor", "task"],
    "resumed": ["monitor", "task"],
    "inlined": ["monitor", "task"],
}


def hangs(runtime, *scenario, **options):
    if isinstance(runtime, mono.Mono):
        return start_mono("hangs", runtime, *scenario, **options)
    scenario += ("warm",) if options.setdefault("env", NEVER_AGAIN) is EAGER else ()
    if isinstance(runtime, Musl):
        return runtime.start(mono_program("hangs", "pdb"), *scenario, **options)
    return start(mono_program("hangs", "pdb"), runtime, *scenario, **options)


def place_of(marker, folder="mono/hangs"):
    """The file and line that carry the comment @MARKER."""
    (place,) = [(path.name, number) for path in (PROGRAMS / folder).glob("*.cs")
                for number, line in enumerate(path.read_text().splitlines(), 1)
                if f"@{marker}" in line.split()]
    return place


def place(thread):
    return thread["frame"]["file"].rpartition("/")[2], thread["frame"]["line"]


def check_waits(answer, tids, is_mono):
    threads = by_name(answer, tids)
    for name, (kind, field, owners) in WAITS.items():
        wait = threads[name]["waits_for"]
        assert wait["kind"] == kind, name
        assert field is None or wait["field"] == field, name
        assert sorted(wait.get("owners", [])) == sorted(tids[owner] for owner in owners), name
        assert place(threads[name]) == place_of(name)
        assert wait["timed"] is (name in ("timed", "impatient")), name
    assert answer["deadlocks"] == answer["possible_deadlocks"] == []
    assert threads["thin"]["state"] == "blocked"
    assert threads["thin"]["waits_for"]["type"] == "Account"
    assert threads["write"]["waits_for"]["type"] == SLIM
    assert "owner_unknown" not in threads["write"]["waits_for"]
    assert threads["promise"]["waits_for"]["owner_unknown"]
    assert threads["all"]["waits_for"]["owner_unknown"]
    assert threads["result"]["waits_for"]["method"] == "Waits.Compute()"
    assert threads["static"]["waits_for"]["type"] == "Slow"
    assert threads["context"]["waits_for"]["context"] == "OneThreadContext"
    assert threads["gate"]["state"] == "waiting"
    assert threads["sleeper"]["state"] == "sleeping" and "waits_for" not in threads["sleeper"]
    assert threads["job"]["pool_worker"]
    main = answer["threads"][0]
    assert (main["state"], main["call"]) == ("native", "System.Console.ReadLine()")
    known = {main["tid"], *tids.values()}
    assert {each["state"] for each in answer["threads"] if each["tid"] not in known} == {"idle"}

    problems = [(problem["kind"], problem["tid"]) for problem in answer["problems"]]
    assert sorted(problems) == sorted(("sync-over-async", tids[name])
                                      for name in ["context", "joined-context"])
    assert all("Waits.Resume" in problem["problem"] for problem in answer["problems"])
    assert threads["either"]["waits_for"]["method"] == "Task.WhenAny"
    if not is_mono:
        assert threads["awaiter"]["waits_for"]["method"] == "Waits.Outer()"


def check_cycles(answer, tids, cycles, folder):
    threads = by_name(answer, tids)
    expected = []
    for prefix, kinds in cycles.items():
        names = [f"{prefix}-{letter}" for letter in "abc"[:len(kinds)]]
        cycle = [tids[name] for name in names]
        for name, kind, owner in zip(names, kinds, cycle[1:] + cycle[:1]):
            wait = threads[name]["waits_for"]
            assert (wait["kind"], wait.get("owners")) == (kind, [owner]), name
            assert threads[name]["deadlocked"]
            assert place(threads[name]) == place_of(name, folder)
        expected.append(cycle)

    def from_lowest(cycle):
        first = cycle.index(min(cycle))
        return cycle[first:] + cycle[:first]

    assert sorted(map(from_lowest, answer["deadlocks"])) == sorted(map(from_lowest, expected))


def check_deadlocks(answer, tids):
    check_cycles(answer, tids, CYCLES, "mono/hangs")
    threads = by_name(answer, tids)
    assert threads["behind"]["behind_deadlock"] and "deadlocked" not in threads["behind"]
    assert threads["heir"]["waits_for"]["owner_gone"]
    assert [(problem["kind"], problem["tid"], problem["hang"]) for problem in answer["problems"]] \
        == [("abandoned-lock", tids["heir"], True)]
    assert answer["complete"]


def check_thin_lock(core, tids):
    """A waiter inflates a lock as it goes to sleep, so this puts one back as it was just before."""
    statics = {root.get("name"): int(root["object"], 16)
               for root in clrpeek_json("roots", core)["roots"] if "object" in root}
    wanted, unwanted = (statics[f"Waits.{name}"] - HEADER_SIZE for name in ["thin", "unwanted"])
    editor = elfcore.Core(core)
    assert editor.read(wanted, HEADER_SIZE) != editor.read(unwanted, HEADER_SIZE)
    editor.write(wanted, editor.read(unwanted, HEADER_SIZE))
    wait = by_name(clrpeek_json("threads", core), tids)["thin"]["waits_for"]
    assert (wait["field"], wait["owners"]) == ("Waits.thin", [tids["holder"]])


def start_waits(keep, runtime, **options):
    target = keep(hangs(runtime, "waits", **options))
    settle(target, target.info["tids"], WAITS)
    return target


def start_deadlocks(keep, runtime, **options):
    target = keep(hangs(runtime, "deadlocks", **options))
    tids = target.info["tids"]
    settle(target, tids, [name for name in tids if name != "leaver"])
    return target


@pytest.mark.parametrize("runtime", EVERY_RUNTIME, ids=str)
def test_each_wait_has_its_object_and_owner(runtime, keep, tmp_path):
    target = start_waits(keep, runtime)
    is_mono = isinstance(runtime, mono.Mono)
    core = tmp_path / "core"
    with at_rest(target):
        check_waits(clrpeek_json("threads", target), target.info["tids"], is_mono)
        clrpeek("dump", target, "-o", core)
    keep(contextlib.ExitStack()).callback(core.unlink)
    check_waits(clrpeek_json("threads", core), target.info["tids"], is_mono)
    if not is_mono:
        check_thin_lock(core, target.info["tids"])


@pytest.mark.parametrize("runtime, env", [*((each, OPTIMISED) for each in NEWEST + MUSL),
                                          *RECOMPILED], ids=str)
def test_waits_in_optimised_code(runtime, env, keep):
    target = start_waits(keep, runtime, env=env)
    with at_rest(target):
        check_waits(clrpeek_json("threads", target), target.info["tids"], is_mono=False)


@pytest.mark.parametrize("runtime", EVERY_RUNTIME, ids=str)
def test_deadlocks_live_and_in_a_core(runtime, keep):
    target = start_deadlocks(keep, runtime)
    check_deadlocks(clrpeek_json("threads", target, status=4), target.info["tids"])
    core = keep(core_of(target, "withheap" if runtime in NEWEST else "gcore"))
    check_deadlocks(clrpeek_json("threads", core, status=4), target.info["tids"])


@pytest.mark.parametrize("runtime, options", [
    *((each, {}) for each in [*OLDEST, mono.Mono("6.12", "embedded")]),
    *((each, {"env": OPTIMISED}) for each in NEWEST + MUSL),
    *((each, {"env": env}) for each, env in RECOMPILED),
    (mono.DEBIAN, {"options": ["--debug", "--interpreter"]}),
    (mono.DEBIAN, {"env": {"MONO_THREADS_SUSPEND": "preemptive"}}),
], ids=str)
def test_deadlocks_in_other_builds(runtime, options, keep):
    target = start_deadlocks(keep, runtime, **options)
    check_deadlocks(clrpeek_json("threads", target, status=4), target.info["tids"])


def test_boehm_has_the_cycles_that_need_no_thread_statics(keep):
    target = start_deadlocks(keep, mono.BOEHM)
    cycles = {name: kinds for name, kinds in CYCLES.items()
              if not {"write-lock", "task"} & {*kinds} or name in ("resumed", "inlined")}
    check_cycles(clrpeek_json("threads", target, status=4), target.info["tids"], cycles,
                 "mono/hangs")


@pytest.mark.parametrize("runtime", [*NEWEST[1:], MUSL[-1]], ids=str)
def test_system_threading_lock(runtime, keep):
    target = keep(runtime.start(program("locks")) if runtime in MUSL else start("locks", runtime))
    tids = {thread["name"]: thread["tid"] for thread in target.info["threads"]}
    settle(target, tids, tids)
    answer = clrpeek_json("threads", target, status=4)
    check_cycles(answer, tids, {"pair": ["lock", "lock"], "mixed": ["monitor", "lock"]}, "locks")
    timed = by_name(answer, tids)["timed"]
    assert (timed["waits_for"]["field"], timed["waits_for"]["timed"]) == ("Program.prices", True)
    assert timed["waits_for"]["owners"] == [tids["mixed-a"]]
    assert "behind_deadlock" not in timed


def test_text_opens_with_the_deadlocks(keep):
    target = start_deadlocks(keep, LATEST)
    tids = target.info["tids"]
    paragraphs = clrpeek("threads", target, status=4).stdout.split("\n\n")
    assert all(each.startswith("Deadlock: ") for each in paragraphs[1:1 + len(CYCLES)])
    (pair,) = [each for each in paragraphs[1:1 + len(CYCLES)] if '"pair-a"' in each]
    assert re.search(
        rf'Thread {tids["pair-a"]} "pair-a" waits for the lock on Deadlocks\.ledger '
        rf'\(Ledger 0x\w+\), held by thread {tids["pair-b"]} "pair-b"\n'
        rf' +in .*Deadlocks\.cs:{place_of("pair-a")[1]}\n', pair + "\n")


def test_a_stopped_process_is_read_and_stays_stopped(keep):
    target = start_deadlocks(keep, LATEST)
    with target.stopped():
        check_deadlocks(clrpeek_json("threads", target, status=4), target.info["tids"])
        wait_until(lambda: target.states() == {"T"}, "every thread is stopped again")


def test_a_core_without_the_heap_invents_no_owner(keep):
    target = start_deadlocks(keep, LATEST)
    truth = {each["tid"]: each for each in clrpeek_json("threads", target, status=4)["threads"]}
    answer = clrpeek_json("threads", keep(core_of(target, "normal")), status=(3, 4))
    assert not answer["complete"]
    waits = {each["tid"]: each["waits_for"] for each in answer["threads"] if "waits_for" in each}
    assert target.info["tids"]["pair-a"] in waits
    for tid, wait in waits.items():
        assert set(wait.get("owners", [])) <= set(truth[tid]["waits_for"].get("owners", []))


@pytest.mark.parametrize("runtime", [LATEST, mono.DEBIAN], ids=str)
def test_threads_with_equal_stacks_keep_their_own_objects(runtime, keep):
    each = 80  # more than have their whole stacks searched
    target = keep(hangs(runtime, "crowd", 3 * each))
    tids = target.info["tids"]
    settle(target, tids, [name for name in tids if name != "keeper"])
    threads = by_name(clrpeek_json("threads", target), tids)
    lockers, sitters, loners = (
        [thread["waits_for"] for name, thread in threads.items() if name.startswith(role)]
        for role in ["locker", "sitter", "loner"])
    assert [(wait["field"], wait["owners"]) for wait in lockers] \
        == [("Crowd.door", [tids["keeper"]])] * each
    assert [wait["field"] for wait in sitters] == ["Crowd.seats"] * each
    assert {wait["type"] for wait in loners} == {"System.Threading.SemaphoreSlim"}
    assert len({wait["object"] for wait in loners + sitters}) == each + 1
    assert re.search(rf'thread {tids["keeper"]} is sleeping in Program\.Stay\(\) ',
                     clrpeek("threads", target).stdout)


@pytest.mark.parametrize("runtime", EVERY_RUNTIME, ids=str)
def test_starvation(runtime, keep):
    target = keep(hangs(runtime, "starved"))
    tids, facts = target.info["tids"], target.info["facts"]
    settle(target, tids, tids)
    answer = clrpeek_json("threads", target)
    assert answer["thread_pool"] == {"workers": facts["workers"], "blocked": facts["workers"],
                                     "running": 0, "idle": 0, "queued": facts["queued"],
                                     "starved": True}
    assert [problem["kind"] for problem in answer["problems"]] == ["starvation"]
    assert {place(each) for each in by_name(answer, tids).values()} == {place_of("worker")}
    assert f"{facts['workers']} threads: " in clrpeek("threads", target).stdout


@pytest.mark.parametrize("runtime", EVERY_RUNTIME, ids=str)
def test_a_busy_process_raises_no_alarm(runtime, keep):
    target = keep(hangs(runtime, "busy", parked=False))
    owned_waits = 0
    for _ in samples(STOPS, lambda: owned_waits):
        answer = clrpeek_json("threads", target, status=(0, 3))
        assert (answer["deadlocks"], answer["problems"]) == ([], [])
        owned_waits += sum("owners" in each.get("waits_for", {}) for each in answer["threads"])
