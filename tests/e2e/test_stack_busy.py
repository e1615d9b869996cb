"""Threads that are stopped wherever they happen to be must still unwind to their start."""

import os

import cpus
from harness import clrpeek_json, start
from harness.busy import assert_follows_a_path
from harness.frames import assert_reaches_thread_start, managed, parked

STOPS = int(os.environ.get("CLRPEEK_STOPS", 100))
LOST_CALLER = "had not yet saved the caller of the helper that faulted"


def test_random_stops(runtime, keep):
    target = keep(start("busy", runtime, parked=False))
    target.lower_priority()
    places = set()
    for _ in range(STOPS):
        answer = clrpeek_json("stack", target, status=(0, 3))
        faulting = parked(answer, target)["Faults"]
        if cpus.HOST is cpus.ARM64 and LOST_CALLER in faulting.get("problem", ""):
            assert not faulting["complete"] and managed(faulting) == []
            assert [each for each in answer["threads"] if not each["complete"]] == [faulting]
            continue
        for thread in answer["threads"]:
            assert_reaches_thread_start(thread)
        assert all("a collection may be moving it" in each for each in answer["warnings"])
        for job, thread in parked(answer, target).items():
            assert_follows_a_path(job, [frame.get("method", "") for frame in managed(thread)])
            places.add(thread["frames"][0]["pc"])
    assert len(places) > STOPS / 2, "the stops were not spread over the code"
    assert target.ask("alive") == "alive"
