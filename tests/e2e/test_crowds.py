"""Hundreds of threads: stops in batches, the budget for the pause, and many owners of one lock."""

import re

import mono
import pytest
from harness import LATEST, clrpeek, clrpeek_json, mono_program, start, start_mono, wait_until
from harness.steps import events, stepped, tracers, words_of
from harness.target import TIMEOUT
from harness.waits import at_rest, settle

EACH = 180  # readers, writers and latecomers
BATCH = 128
REPEATED_OWNERS = 32


@pytest.fixture(scope="module", params=[LATEST, mono.DEBIAN], ids=str)
def crowd(request):
    with (start_mono("hangs", request.param, "readers", EACH) if request.param is mono.DEBIAN else
          start(mono_program("hangs", "pdb"), request.param, "readers", EACH)) as target:
        tids = target.info["tids"]
        settle(target, tids, [name for name in tids if not name.startswith("reader")])
        yield target


def tids_of(crowd, role):
    return {tid for name, tid in crowd.info["tids"].items() if role in name}


def stacks_of(crowd, *flags):
    """The heading, and each thread's text by its tid. JSON of this size is slow to validate."""
    heading, *threads = clrpeek("stack", crowd, "--all-frames", *flags).stdout.split("\nThread ")
    return heading, {int(text.split()[0]): text.strip() for text in threads}


def test_batches_give_the_stacks_that_one_stop_gives(crowd):
    with at_rest(crowd):
        ours, exact = (stacks_of(crowd, "--registers", *flags)[1] for flags in ([], ["--exact"]))
    assert ours == exact and ours.keys() == crowd.thread_status().keys()
    assert re.search("stops of up to .* not one instant", stacks_of(crowd, "--registers")[0])
    assert "not one instant" not in stacks_of(crowd, "--registers", "--exact")[0]


def test_sleepers_are_read_as_they_are_in_one_stop(crowd):
    ours, exact = (stacks_of(crowd, *flags)[1] for flags in ([], ["--exact"]))
    assert all(ours[tid] == exact[tid] for tid in crowd.info["tids"].values())


@pytest.mark.parametrize("command", ["stack PID --registers", "methods PID Program:*",
                                     "perf-map PID -o map"])
def test_only_a_batch_is_held_at_a_time(crowd, command, tmp_path):
    with stepped(words_of(command, crowd), tmp_path, ("paused", 2), "stall") as process:
        wait_until(lambda: events(tmp_path)["acted"], "clrpeek holds the second batch")
        held = [each for each in crowd.thread_status().values() if int(each["TracerPid"])]
        process.communicate(timeout=TIMEOUT)
    assert len(held) == BATCH and process.returncode == 0
    assert not tracers(crowd)


def test_a_pause_that_is_given_up_tells_its_length(crowd, tmp_path):
    """The time is up once the first thread is interrupted, and so no other is."""
    words = words_of("stack PID --exact --max-pause 0.001", crowd)
    with stepped(words, tmp_path, ("interrupt", 2), 0) as process:
        errors = process.communicate(timeout=TIMEOUT)[1]
    assert re.fullmatch(r"clrpeek: gave up .* 0.001 ms, .* go on after [\d.]+ ms; .*\n", errors)
    assert process.returncode == 1
    assert not events(tmp_path)["acted"] and not tracers(crowd)


def test_owners_that_many_share_are_listed_once(crowd):
    answer = clrpeek_json("threads", crowd, status=4)
    waits = {each["tid"]: each.get("waits_for") for each in answer["threads"]}
    for waiters, owners in ("writer", "reader"), ("latecomer", "writer"):
        shared = [waits[tid] for tid in tids_of(crowd, waiters)]
        (whole,) = [wait for wait in shared if "same_owners_as" not in wait]
        assert sorted(whole["owners"]) == sorted(tids_of(crowd, owners))
        for wait in shared:
            assert wait is whole or (waits[wait["same_owners_as"]] is whole
                                     and wait["owners"] == whole["owners"][:REPEATED_OWNERS])
    (deadlock,) = answer["deadlocks"]
    assert sorted(deadlock) == sorted(tids_of(crowd, "knot") | tids_of(crowd, "writer"))
    behind = {each["tid"] for each in answer["threads"] if each.get("behind_deadlock")}
    assert behind == tids_of(crowd, "latecomer") - tids_of(crowd, "knot")
    assert f"{EACH - 1} threads: " in clrpeek("threads", crowd, status=4).stdout
