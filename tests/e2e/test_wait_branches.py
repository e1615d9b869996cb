"""Waits for several things at once, and waits whose owner or end is in doubt."""

import contextlib
import functools
import os
from pathlib import Path

import cache
import cpus
import csharp
import mono
import pytest
from harness import LATEST, NEWEST, clrpeek, clrpeek_json, start, wait_until
from harness.waits import MUSL, by_name, settle
from test_deadlocks import DESIGNS, FREEZER, assert_deadlock, assert_doubted, assert_possible, hang
from test_threads import NEVER_AGAIN, OPTIMISED, check_deadlocks, hangs

EVERY_RUNTIME = [*NEWEST, MUSL[-1], mono.DEBIAN]
EACH_DESIGN = [*DESIGNS, mono.DEBIAN]

# The waiter: the branches that are its owners, those in its cycle, and whether any will do.
CERTAIN = {
    "any-mutex": ("01", "01", True),
    "all-mutexes": ("01", "1", False),
    "one-mutex": ("0", "0", False),
    "signal": ("0", "0", False),
    "when-any": ("01", "01", True),
    "wait-any": ("012", "012", True),
    "awaited-any": ("01", "01", True),
    "any-within-all": ("012", "2", True),
    "all-within-any": ("012", "12", True),
}
SLEEPERS = ["all-mutexes-0", "any-within-all-0", "any-within-all-1", "all-within-any-0"]
POSSIBLE = {
    "mutex-or-event": "another handle can end its wait",
    "task-or-promise": "another task can end its wait",
    "task-or-token": "another task can end its wait",
    "wait-async": "a cancellation token can end its wait",
}


def branches(keep, runtime, kind, sleepers=()):
    target = keep(hangs(runtime, "branches", kind))
    tids = target.info["tids"]
    settle(target, tids, tids.keys() - sleepers)
    return target, tids


def numbered(tids, name, numbers):
    return sorted(tids[f"{name}-{number}"] for number in numbers)


def check_certain(answer, tids):
    threads = by_name(answer, tids)
    for name, (owners, _, is_any) in CERTAIN.items():
        wait = threads[name]["waits_for"]
        assert sorted(wait.get("owners", [])) == numbered(tids, name, owners), name
        assert (wait.get("any", False), wait["timed"]) == (is_any, False), name
    assert sorted(map(sorted, answer["deadlocks"])) \
        == sorted(sorted([tids[name], *numbered(tids, name, cycle)])
                  for name, (_, cycle, _) in CERTAIN.items())
    assert answer["complete"] and answer["possible_deadlocks"] == []


@pytest.mark.parametrize("runtime", EVERY_RUNTIME, ids=str)
def test_a_wait_is_deadlocked_if_every_way_out_is(runtime, keep, tmp_path):
    target, tids = branches(keep, runtime, "certain", SLEEPERS)
    check_certain(clrpeek_json("threads", target, status=4), tids)
    core = tmp_path / "core"
    keep(contextlib.ExitStack()).callback(core.unlink)
    clrpeek("dump", target, "-o", core)
    check_certain(clrpeek_json("threads", core, status=4), tids)
    first, second = (tids[f"any-mutex-{number}"] for number in "01")
    assert f"wait handles, held by thread {first} or thread {second}\n" \
        in clrpeek("threads", core, status=4).stdout


def test_waits_through_runtime_async_methods(keep):
    folder, shared = mono.PROGRAMS / "hangs", sorted(mono.COMMON.glob("*.cs"))
    sources = [Path(csharp.__file__).resolve(), *shared, *sorted(folder.iterdir())]
    name = f"{cpus.HOST.name}/programs/hangs-runtime-async-{csharp.fingerprint(sources)}"
    fill = functools.partial(csharp._build, folder, shared, True, cpus.HOST)
    assembly = cache.entry(name, fill) / "hangs.dll"

    def explain(scenario, sleepers):
        target = keep(start(assembly, csharp.RUNTIME_ASYNC, *scenario, env=NEVER_AGAIN))
        tids = target.info["tids"]
        settle(target, tids, tids.keys() - sleepers)
        return clrpeek_json("threads", target, status=4), tids

    check_certain(*explain(["branches", "certain"], SLEEPERS))
    check_deadlocks(*explain(["deadlocks"], ["leaver"]))


@pytest.mark.parametrize("runtime", EACH_DESIGN, ids=str)
def test_a_way_out_that_others_may_open_leaves_a_possible_deadlock(runtime, keep):
    target, tids = branches(keep, runtime, "possible")
    doubts = {name: doubt for name, doubt in POSSIBLE.items()
              if name != "wait-async" or runtime in NEWEST}
    answer = clrpeek_json("threads", target, status=3)
    assert sorted(map(sorted, answer["possible_deadlocks"])) \
        == sorted(sorted([tids[name], tids[f"{name}-0"]]) for name in doubts)
    assert sorted(answer["warnings"]) == sorted(f"thread {tids[name]} may be deadlocked: {doubt}"
                                                for name, doubt in doubts.items())


@pytest.mark.parametrize("runtime", EVERY_RUNTIME, ids=str)
def test_open_ways_out_and_idle_workers_are_healthy(runtime, keep):
    target, tids = branches(keep, runtime, "healthy", ["any-mutex-1", "when-any-1"])
    threads = by_name(clrpeek_json("threads", target), tids)
    waits = {name: each.get("waits_for") for name, each in threads.items()}
    for name in ["any-mutex", "all-mutexes", "when-any"]:
        assert sorted(waits[name]["owners"]) == numbered(tids, name, "01")
    for name in ["all-mutexes", "task-or-delay", *["wait-async"] * (runtime != mono.DEBIAN)]:
        assert waits[name]["timed"] and tids[f"{name}-0"] in waits[name]["owners"]
    assert [letter for letter in "abcdef" if "owner_unknown" in waits[f"idle-{letter}"]] == [*"ab"]


@pytest.mark.parametrize("runtime", EACH_DESIGN, ids=str)
def test_a_semaphore_handle_that_may_be_a_lock_is_marked(runtime, keep):
    assert_doubted(hang(keep, runtime, "semaphore-handle"))


@pytest.mark.parametrize("runtime", [LATEST, mono.DEBIAN], ids=str)
def test_any_semaphore_is_marked_if_its_waiter_holds_up_a_lock(runtime, keep):
    target = hang(keep, runtime, "wide-semaphore")
    answer = clrpeek_json("threads", target, status=3)
    waiter = by_name(answer, target.info["tids"])["b"]
    (warning,) = answer["warnings"]
    assert waiter["waits_for"]["owner_unknown"] and f"thread {waiter['tid']} " in warning


@pytest.mark.parametrize("runtime, options", [
    *((each, {"env": OPTIMISED}) for each in [NEWEST[0], *DESIGNS]), (mono.DEBIAN, {})], ids=str)
def test_a_holder_that_may_have_inherited_its_lock_is_marked(runtime, options, keep):
    target = keep(hangs(runtime, "heirs", **options))
    tids = target.info["tids"]
    settle(target, tids, ["left", "entered", "stated"])
    answer = clrpeek_json("threads", target, status=3)
    threads = by_name(answer, tids)
    for waiter, holder in [("left", "heir"), ("entered", "enterer"), ("stated", "stater")]:
        wait = threads[waiter]["waits_for"]
        assert (wait["owners"], "owner_uncertain" in wait) == ([tids[holder]], holder == "heir")
    (warning,) = answer["warnings"]
    assert warning.startswith(f"thread {tids['heir']} shows no sign of the lock")
    assert "or by an ended thread that had its id" in clrpeek("threads", target, status=3).stdout


@contextlib.contextmanager
def frozen_thread(tid):
    group = FREEZER / f"clrpeek-{tid}"
    state = group / "freezer.state"
    group.mkdir()
    try:
        (group / "tasks").write_text(str(tid))
        state.write_text("FROZEN")
        wait_until(lambda: state.read_text() == "FROZEN\n", "the thread is frozen")
        yield
    finally:
        (FREEZER / "tasks").write_text(str(tid))
        group.rmdir()


@pytest.mark.skipif(not os.access(FREEZER, os.W_OK), reason="needs the freezer of cgroup v1")
@pytest.mark.parametrize("runtime", [*EACH_DESIGN, MUSL[-1]], ids=str)
def test_an_interrupt_that_has_yet_to_arrive_leaves_a_possible_deadlock(runtime, keep):
    target = hang(keep, runtime, "interrupted")
    with frozen_thread(target.info["tids"]["b"]):
        assert_deadlock(target)
        assert target.ask("interrupt") == "begun"
        wait_until(lambda: clrpeek("threads", target, status=(3, 4)).returncode == 3,
                   "the thread is interrupted")
        assert assert_possible(target, target, "but has been woken")["woken"]


def test_a_task_that_two_stacks_refer_to_has_an_uncertain_owner_on_mono(keep):
    target = hang(keep, mono.DEBIAN, "shared-task")
    tids = target.info["tids"]
    answer = clrpeek_json("threads", target, status=3)
    wait = by_name(answer, tids)["b"]["waits_for"]
    assert wait["owner_uncertain"] and sorted(wait["owners"]) == sorted([tids["a"], tids["c"]])
    assert [*map(sorted, answer["possible_deadlocks"])] == [sorted([tids["a"], tids["b"]])]
    assert answer["warnings"] \
        == [f"thread {tids['b']} may be deadlocked: which thread runs its task is not certain"]

    exact = hang(keep, LATEST, "shared-task")
    tids = exact.info["tids"]
    wait = by_name(clrpeek_json("threads", exact, status=4), tids)["b"]["waits_for"]
    assert wait["owners"] == [tids["a"]] and "owner_uncertain" not in wait


@pytest.mark.parametrize("runtime", [LATEST, mono.DEBIAN], ids=str)
def test_a_context_that_shows_no_posted_method_is_a_gap(runtime, keep):
    target = hang(keep, runtime, "context")
    answer = clrpeek_json("threads", target, status=3)
    assert answer["problems"] == []
    assert answer["warnings"] == [f"whether the task that thread {target.info['tids']['a']} waits "
                                  "for needs that thread's synchronization context is unknown"]
