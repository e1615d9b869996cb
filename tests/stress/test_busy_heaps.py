"""A seeded sample of the run on busy heaps, and heaps that are caught at the worst moment."""

import pytest

import busy_heaps
import dotnet
import mono
from harness import clrpeek, clrpeek_json, start, start_mono
from harness.faults import SEED, sample


@pytest.mark.parametrize("case", sample(busy_heaps.all_cases(), 3), ids=str)
def test_no_false_alarm_and_planted_damage_is_found(case):
    tally = busy_heaps.Tally()
    busy_heaps.run_case(case, ["live", "stopped", "dump", "stopped"], SEED, tally)
    assert not tally.failures and tally.healthy.total() == 4


def verify_with_old_bytes(target, array, status):
    header = 16 if target.runtime else 32
    with target.stopped(), busy_heaps.overwritten(target, array - header, busy_heaps.WILD):
        answer = clrpeek_json("verify", target, status=status)
        text = clrpeek("verify", target, status=status).stdout
    assert ("The heap is damaged" in text) == bool(answer["problems"])
    assert ("Uncertain: 1 place" in text) == bool(answer["uncertain"])
    return {key: [int(problem["object"], 16) + header for problem in answer[key]]
            for key in ("problems", "uncertain")}


@pytest.fixture(params=[*dotnet.NEWEST, *mono.VERSIONS], ids=str)
def target(request):
    starter = start_mono if isinstance(request.param, mono.Mono) else start
    with starter("holders", request.param) as started:
        started.lower_priority()
        yield started


def test_old_bytes_beside_an_allocator_are_uncertain(target):
    """An object that nothing refers to looks just like space that is yet to be cleared."""
    live, dead = int(target.ask("live array")), int(target.ask("dead array"))
    target.wait_parked()
    assert verify_with_old_bytes(target, dead, 4) == {"problems": [dead], "uncertain": []}

    target.ask("spin")
    if target.runtime:
        target.wait_parked()
    assert verify_with_old_bytes(target, dead, 3) == {"problems": [], "uncertain": [dead]}
    assert verify_with_old_bytes(target, live, 4) == {"problems": [live], "uncertain": []}
