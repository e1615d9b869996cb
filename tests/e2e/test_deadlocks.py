"""Deadlocks that are hard to see, cycles that may end, and their healthy twins."""

import contextlib
import os
from pathlib import Path

import mono
import pytest
from harness import (LATEST, NEWEST, clrpeek, clrpeek_json, elfcore, mono_program, start,
                     start_mono, wait_until)
from harness.target import program
from harness.waits import MUSL, by_name, settle

# The last release whose engine makes the waits, and those whose class library does.
DESIGNS = [each for each in NEWEST if each.major >= 10]
RUNTIMES = [*DESIGNS, MUSL[-1], mono.DEBIAN]
FREEZER = Path("/sys/fs/cgroup/freezer")


def launch(keep, runtime, kind, count=0):
    arguments = (mono_program("hangs", "pdb"), "doubts", kind, count)
    if isinstance(runtime, mono.Mono):
        return keep(start_mono(arguments[0], runtime, *arguments[1:], parked=False))
    if runtime in MUSL:
        return keep(runtime.start(*arguments, parked=False))
    return keep(start(arguments[0], runtime, *arguments[1:], parked=False))


def hang(keep, runtime, kind, count=0):
    target = launch(keep, runtime, kind, count)
    settle(target, target.info["tids"], "ab")
    return target


def explain(source, target, status):
    """The answer, and the waits of the threads a and b."""
    answer = clrpeek_json("threads", source, status=status)
    threads = by_name(answer, target.info["tids"])
    return answer, threads["a"]["waits_for"], threads["b"]["waits_for"]


def pair(target):
    return [sorted(target.info["tids"].values())]


def assert_deadlock(target):
    answer, a, b = explain(target, target, 4)
    assert [*map(sorted, answer["deadlocks"])] == pair(target)
    assert (a["timed"], b["timed"], answer["possible_deadlocks"]) == (False, False, [])
    return answer


def assert_possible(source, target, words):
    answer, _, b = explain(source, target, 3)
    assert [*map(sorted, answer["possible_deadlocks"])] == pair(target) and not answer["deadlocks"]
    assert all(each["possibly_deadlocked"]
               for each in by_name(answer, target.info["tids"]).values())
    text = clrpeek("threads", source, status=3).stdout
    assert "Possible deadlock: 2 threads" in text and words in text and "No deadlock" not in text
    return b


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
@pytest.mark.parametrize("kind", ["result", "all", "infinite", "no-token", "mutex"])
def test_endless_waits_of_any_overload(kind, runtime, keep):
    target = hang(keep, runtime, kind)
    assert assert_deadlock(target)["complete"]


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
@pytest.mark.parametrize("kind", ["timed", "timed-mutex"])
def test_a_timed_wait_stays_timed_when_its_call_is_restarted(kind, runtime, keep):
    target = hang(keep, runtime, kind)
    for _ in range(2):
        target.wait_parked()
        answer, _, b = explain(target, target, 0)
        assert b["timed"] and b["owners"] == [target.info["tids"]["a"]]
        assert answer["deadlocks"] == answer["possible_deadlocks"] == []


@pytest.mark.parametrize("runtime", [LATEST, mono.DEBIAN], ids=str)
@pytest.mark.parametrize("kind", ["chain", "fan", "fanned-chain"])
def test_a_deadlock_behind_many_awaits(kind, runtime, keep):
    assert assert_deadlock(hang(keep, runtime, kind, 110_000))["complete"]


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
@pytest.mark.parametrize("kind", ["token", "all-token"])
def test_a_cancellation_token_leaves_a_possible_deadlock(kind, runtime, keep):
    target = hang(keep, runtime, kind)
    assert assert_possible(target, target, "unless its token is cancelled")["cancellable"]


def test_an_unknown_timeout_leaves_a_possible_deadlock(keep, tmp_path):
    target = hang(keep, LATEST, "infinite")
    core = tmp_path / "core"
    keep(contextlib.ExitStack()).callback(core.unlink)
    clrpeek("dump", target, "-o", core)
    assert explain(core, target, 4)[2]["timed"] is False

    # That is the futex's operation.
    elfcore.Core(core).set_register(target.info["tids"]["b"], "second argument", 0)
    assert "timed" not in assert_possible(core, target, "timeout unknown")


def test_native_mutexes_have_owners(keep):
    target = hang(keep, LATEST, "native")
    assert assert_deadlock(target)["complete"]
    assert "the mutex pthread_mutex_t, held by" in clrpeek("threads", target, status=4).stdout


def assert_doubted(target):
    result = clrpeek("threads", target, status=3)
    assert "not all could be checked" in result.stdout
    assert all(f"thread {tid} " in result.stderr for tid in target.info["tids"].values())


@pytest.mark.parametrize("kind, runtime", [
    *((kind, each) for kind in ["semaphore", "old"] for each in [LATEST, mono.DEBIAN]),
    ("native", MUSL[-1])], ids=str)
def test_a_lock_that_records_no_owner_is_marked(kind, runtime, keep):
    target = hang(keep, runtime, kind)
    _, a, b = explain(target, target, 3)
    assert a["owner_unknown"] and b["owner_unknown"]
    assert_doubted(target)


def test_a_queue_at_one_semaphore_is_healthy(keep):
    target = hang(keep, LATEST, "one-semaphore")
    assert "No deadlock found." in clrpeek("threads", target).stdout


@pytest.mark.parametrize("kind, method", [("spin", "SpinLock.ContinueTryEnter"),
                                          ("named", "WaitHandle.WaitOne")])
def test_spin_locks_and_named_mutexes_are_marked(kind, method, keep):
    target = launch(keep, DESIGNS[0] if kind == "named" else LATEST, kind)

    def have_arrived():
        threads = by_name(clrpeek_json("stack", target, status=(0, 3)), target.info["tids"])
        return all(method in str(each) for each in threads.values())

    wait_until(have_arrived, "both threads want their second lock")
    if kind == "named":
        target.wait_parked()
    assert_doubted(target)


@pytest.mark.parametrize("runtime", [*DESIGNS[1:], mono.DEBIAN], ids=str)
def test_named_mutexes_have_owners_where_the_runtime_keeps_them(runtime, keep):
    assert assert_deadlock(hang(keep, runtime, "named"))["complete"]


@contextlib.contextmanager
def frozen(target):
    group = FREEZER / f"clrpeek-{target}"
    state = group / "freezer.state"
    group.mkdir()
    try:
        (group / "cgroup.procs").write_text(str(target))
        state.write_text("FROZEN")
        wait_until(lambda: state.read_text() == "FROZEN\n", "the cgroup is frozen")
        yield
    finally:
        state.write_text("THAWED")
        (FREEZER / "cgroup.procs").write_text(str(target))
        group.rmdir()


@pytest.mark.skipif(not os.access(FREEZER, os.W_OK), reason="needs the freezer of cgroup v1")
@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
def test_threads_frozen_by_cgroup_v1(runtime, keep):
    stuck, healthy = hang(keep, runtime, "infinite"), hang(keep, runtime, "timed")
    with frozen(stuck):
        assert "running" not in {each["state"] for each in assert_deadlock(stuck)["threads"]}
    with frozen(healthy):
        answer, _, b = explain(healthy, healthy, 3)
    assert b["timed"] and answer["deadlocks"] == answer["possible_deadlocks"] == []
    assert {each["TracerPid"] for each in stuck.thread_status().values()} == {"0"}


@pytest.mark.parametrize("runtime", [LATEST, MUSL[-1]], ids=str)
@pytest.mark.parametrize("shape, verdict, status", [
    ("plain", "certain", 4), ("second-branch", "certain", 4), ("watched", "certain", 4),
    ("every-branch", "certain", 4), ("token", "possible", 3), ("any", None, 0),
    ("timeout", None, 0)])
def test_async_cycles(shape, verdict, status, runtime, keep):
    target = keep(runtime.start(program("awaits"), "cycle", shape) if runtime in MUSL
                  else start("awaits", runtime, "cycle", shape))
    chains = clrpeek_json("async", target, status=status)["chains"]
    assert chains[0].get("deadlock") == verdict
    assert not verdict or chains[0]["awaits"]["kind"] == "cycle"
    assert ("possible deadlock" in clrpeek("async", target, status=status).stdout) == (status == 3)
