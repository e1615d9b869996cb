"""`record --locks`: each kind of lock, holders that sleep, run and change, and healthy twins."""

import os
import time

import pytest
from dotnet import Runtime
from harness import LATEST, clrpeek, clrpeek_json
from harness.profiles import HOSTS, catch_up, count, read_folded
from harness.target import samples
from harness.weights import start_weighed, weighing

NAMES = {"monitor": "the lock on Weighed.Locks.gate", "field": "the lock on Weighed.Locks.door",
         "lock": "the lock Weighed.Locks.modern", "writer": "the write lock of Weighed.Locks.shelf",
         "reader": "the write lock of Weighed.Locks.ledger",
         "mutex": "the mutex Weighed.Locks.turnstile",
         "type": "the static constructor of Weighed.Locks.Slow"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.folded"


def kinds_of(host):
    has_lock_class = isinstance(host, Runtime) and host.major >= 9
    return [kind for kind in NAMES if kind != "lock" or has_lock_class]


def record(target, path, seconds=0.2, *options):
    answer = clrpeek_json("record", target, "--locks", "--duration", seconds, "-o", path, *options,
                          status=(0, 3))
    stacks = read_folded(path.read_text())
    assert stacks.total() == answer["wait_ns"] == sum(row["wait_ns"] for row in answer["waits"])
    return answer, stacks


def is_held_inside(stacks, kind):
    return count(stacks, "Locks.Waiter(string) (Locks.cs:", NAMES[kind],
                 "held by Weighed.Locks.Holder", "held by Weighed.Locks.Inside() (Locks.cs:")


def switches_of_parked(target):
    return {tid: (status["voluntary_ctxt_switches"], status["nonvoluntary_ctxt_switches"])
            for tid, status in target.thread_status().items()
            if status["Name"] in ("holder", "waiter")}


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_sleeping_holders_are_found_without_waking_a_thread(host, path, keep):
    target = keep(start_weighed(host))
    kinds = kinds_of(host)
    target.ask("hold asleep " + ",".join(kinds))
    stacks = read_folded("")
    for _ in samples(1, lambda: all(is_held_inside(stacks, kind) for kind in kinds)):
        began = time.monotonic_ns()
        answer, stacks = record(target, path)
        took = time.monotonic_ns() - began
        assert all(count(stacks, NAMES[kind]) <= took for kind in kinds)
    # By now every waiter is past its spinning.
    target.wait_parked()
    before = switches_of_parked(target)
    answer, stacks = record(target, path)
    assert answer["holder_stops"] == 0 and not answer["stops_threads"]
    assert switches_of_parked(target) == before and len(before) == 2 * len(kinds)
    assert count(stacks, "held by") == count(stacks, "held by Weighed.Locks.Inside")


def test_a_long_wait_is_counted_whole(path, keep):
    target = keep(start_weighed(LATEST))
    target.ask("hold asleep monitor")
    target.wait_parked()
    whole = False
    for _ in samples(1, lambda: whole):
        answer, _ = record(target, path, 0.5)
        whole = 0.9 < answer["wait_ns"] / answer["duration_ns"] < 1.1
    assert [row["lock"] for row in answer["locks"]] == [NAMES["monitor"]]
    wait = answer["waits"][0]
    assert wait["waiter"]["method"] == "Weighed.Locks.Take(string, bool)"
    assert wait["holder"]["method"] == "Weighed.Locks.Inside()"


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_running_holder_is_stopped_alone(host, path, keep):
    target = keep(start_weighed(host))
    target.lower_priority()
    for kind in {"monitor", "lock", "mutex"}.intersection(kinds_of(host)):
        target.ask("hold running " + kind)
        stacks = read_folded("")
        for _ in samples(1, lambda: is_held_inside(stacks, kind)):
            answer, stacks = record(target, path, 0.1)
        assert answer["holder_stops"] > 0 and answer["stops_threads"]
        target.ask("release")


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_holder_is_shown_only_where_it_had_the_lock(host, path, keep):
    target = keep(start_weighed(host))
    target.lower_priority()
    target.ask("contend")
    stacks = read_folded("")
    for _ in samples(1, lambda: count(stacks, NAMES["monitor"], "held by Weighed.Locks.Within")):
        stacks = record(target, path, 0.5)[1]
        assert not count(stacks, NAMES["monitor"], "held by Weighed.Locks.Outside")
        assert not count(stacks, NAMES["monitor"], "held by System.GC")
        assert not count(stacks, "Locks.Within", NAMES["monitor"]), "a holder does not wait"


def test_a_mutex_that_woke_another_waiter_has_lost_its_holder(path, keep):
    target = keep(start_weighed(LATEST))
    target.ask("queue")
    stacks = read_folded("")
    for _ in samples(1, lambda: count(stacks, NAMES["mutex"], "held by Weighed.Locks.Within")):
        stacks = record(target, path, 1, "--rate", 999)[1]
        assert not count(stacks, NAMES["mutex"], "held by Weighed.Locks.Outside")


@pytest.mark.parametrize("host", [LATEST, HOSTS[-1]], ids=str)
def test_locks_that_nobody_waits_for(host, path, keep):
    target = keep(start_weighed(host))
    target.lower_priority()
    target.ask("calm")
    assert not count(record(target, path, 0.3)[1], "Locks.Contend", "the lock on")
    target.ask("release")
    target.wait_parked()
    result = clrpeek("record", target, "--locks", "--duration", 0.1, "-o", os.devnull)
    assert "No thread was seen waiting for a lock." in result.stderr


@pytest.mark.parametrize("host", [LATEST, HOSTS[-1]], ids=str)
def test_heir_to_the_id_of_an_ended_holder_is_not_blamed(host, path, keep):
    target = keep(start_weighed(host))
    target.ask("abandon")
    stacks = read_folded("")
    for _ in samples(1, lambda: count(stacks, NAMES["monitor"], "[unknown holder]")):
        stacks = record(target, path)[1]
        assert not count(stacks, NAMES["monitor"], "held by")


@pytest.mark.parametrize("host", [LATEST, HOSTS[-1]], ids=str)
def test_lock_and_threads_that_are_made_meanwhile(host, path):
    found = False
    for _ in samples(1, lambda: found):
        with start_weighed(host) as target, weighing(target, path, "--locks") as recorder:
            target.ask("hold asleep writer")
            target.wait_parked()
            for _ in range(4):
                catch_up(recorder.process)
        found = is_held_inside(recorder.stacks(), "writer")
    assert NAMES["writer"] in recorder.messages
    assert "holder: Weighed.Locks.Inside (Locks.cs:" in recorder.messages
