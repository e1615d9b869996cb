"""`clrpeek async` where some of the heap cannot be read: what it shows is still true."""

import collections

import pytest

import mono
from harness import (LATEST, THOROUGH, clrpeek_json, core_of, elfcore, mono_program, start,
                     start_mono)
from harness.runtime_async import UNOPTIMISED

PAGE = 4096
STEP = 1 if THOROUGH else 5
UNKNOWN = "[unknown async methods]"
# What a scan needs of an object stays, so it lists one whose other fields are lost.
HEAD, TAIL = 16, 96


def places(chain):
    return tuple((frame.get("method") or frame["transition"], frame.get("line"))
                 for frame in chain["frames"])


def objects_in(answer):
    records = [each for chain in answer["chains"] for each in (*chain["frames"], chain["awaits"])]
    return sorted({int(each["object"], 16) for each in records if "object" in each})


def agree(known, true):
    """A page may end between a state machine's type and its state, which then has no line."""
    return len(known) == len(true) and all(
        frame in ((method, line), (method, None)) for frame, (method, line) in zip(known, true))


def assert_is_part(chain, whole):
    """It may stop short at either end, but only where it says so."""
    frames, kind = places(chain), chain["awaits"]["kind"]
    lacks_inner = frames[0][0] == UNKNOWN or kind == "other"
    lacks_outer = frames[-1][0] == UNKNOWN
    known = tuple(frame for frame in frames if frame[0] != UNKNOWN)
    for true in whole["chains"]:
        full = places(true)
        for first in range(len(full)) if lacks_inner else [0]:
            end = first + len(known) if lacks_outer else len(full)
            if agree(known, full[first:end]) and (lacks_inner or kind == true["awaits"]["kind"]):
                return
    pytest.fail(f"no chain is like {kind} {frames}")


def tally(answer):
    found = collections.Counter()
    for chain in answer["chains"]:
        found[chain["awaits"]["kind"], places(chain)] += chain["count"]
    return found


STARTERS = {
    "state-machines": lambda: start("awaits", LATEST),
    "runtime-async": lambda: UNOPTIMISED.start("awaits"),
    "mono": lambda: start_mono(mono_program("awaits", "pdb"), mono.VERSIONS[-1]),
}


@pytest.mark.parametrize("form", STARTERS)
def test_chains_are_cut_and_never_wrong(form, keep):
    core = keep(core_of(keep(STARTERS[form]()), "gcore" if form == "mono" else "withheap"))
    whole = clrpeek_json("async", core)
    objects = objects_in(whole)
    holes = [(page, PAGE) for page in sorted({each - each % PAGE for each in objects})]
    holes += [(each + HEAD, TAIL) for each in objects[::STEP]]
    for address, size in holes:
        with elfcore.Core(core).without(address, size):
            answer = clrpeek_json("async", core, status=(0, 3))
        assert not answer["complete"] or answer["chains"] == whole["chains"]
        assert answer["pending_methods"] <= whole["pending_methods"]
        for chain in answer["chains"]:
            assert_is_part(chain, whole)


def test_a_page_costs_only_the_chains_that_touch_it(keep):
    count, smallest_request = 3000, 200
    core = keep(core_of(keep(start("awaits", LATEST, "many", count))))
    whole = clrpeek_json("async", core)
    ((request, _),) = tally(whole).items()
    for distance in 0, PAGE:
        address = objects_in(whole)[0] + distance
        with elfcore.Core(core).without(address - address % PAGE, PAGE):
            answer = clrpeek_json("async", core, status=3)
        assert count - PAGE // smallest_request - 2 <= tally(answer)[request] < count


def test_a_lost_way_out_makes_no_deadlock(keep):
    """A WhenAny is linked to its tasks only by their continuations."""
    target = keep(start("awaits", LATEST, "cycle", "any"))
    core = keep(core_of(target))
    (way_out,) = [int(chain["awaits"]["object"], 16)
                  for chain in clrpeek_json("async", core)["chains"]
                  if chain["awaits"]["kind"] == "completion-source"]
    for address, size in (way_out, HEAD), (way_out + HEAD, TAIL // 2):
        with elfcore.Core(core).without(address, size):
            chains = clrpeek_json("async", core, status=3)["chains"]
        assert not any("deadlock" in chain for chain in chains)
        assert (UNKNOWN, None) in [places(chain)[0] for chain in chains]


def test_a_deadlock_survives_a_loss_elsewhere(keep):
    core = keep(core_of(keep(start("awaits", LATEST, "cycle", "every-branch"))))
    early, *_ = clrpeek_json("show", core, "System.OutOfMemoryException")["objects"]
    with elfcore.Core(core).without(int(early["object"], 16), HEAD):
        answer = clrpeek_json("async", core, status=4)
    assert not answer["complete"] and answer["chains"][0]["deadlock"] == "certain"
