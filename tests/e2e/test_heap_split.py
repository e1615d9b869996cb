"""A heap that is one large segment is cut up for the workers, and no answer shows it."""

import os
import struct

import pytest

from harness import CLRPEEK, LATEST, clrpeek_json, core_of, driver, start
from harness.elfcore import Core
from harness.heaps import GC_MODES, IDLE_COMPILER, assert_heap_same_as_clrmd

PIECE, RUN_IN = 4 << 20, 96 << 10
ONE_CORE = ("taskset", "-c", min(os.sched_getaffinity(0)), CLRPEEK)
ENVIRONMENT = {**GC_MODES["segments"], **IDLE_COMPILER, "DOTNET_GCLOHThreshold": hex(2 << 20),
               "DOTNET_GCgen0size": hex(64 << 20), "DOTNET_GCHeapHardLimit": hex(256 << 20)}

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


@pytest.fixture(scope="module")
def target():
    with start("one_segment", LATEST, env=ENVIRONMENT) as started:
        yield started


@pytest.fixture(scope="module")
def core(target):
    with core_of(target) as path:
        yield path


@pytest.fixture(scope="module")
def facts(target):
    return target.info["facts"]


def cuts_of(source, facts):
    """Where the segment of the nodes starts, and then where it is cut."""
    ranges = [[int(word, 16) for word in line.split()]
              for line in driver("heap_list", source, "--ranges").stdout.splitlines()]
    low, high = int(facts["first"], 16), max(facts["decoys"])
    return [start for start, end in ranges if low < end and start <= high]


def same_as_on_one_core(*arguments, status=0):
    """With one core nothing is cut."""
    answers = [clrpeek_json(*arguments, status=status, program=program)
               for program in ((CLRPEEK,), ONE_CORE)]
    assert answers[0] == answers[1]
    return answers[0]


def count_of(answer, name):
    return sum(entry["count"] for entry in answer["types"] if entry["name"] == name)


def test_cuts_are_at_objects_though_guesses_are_not(facts, core):
    cuts = cuts_of(core, facts)
    assert len(cuts) >= 11 and max(b - a for a, b in zip(cuts, cuts[1:])) < 2 * PIECE
    # Some pieces begin deep in a decoy, and some among dead nodes. Each guess there is wrong.
    size, stride = facts["decoy_size"], facts["node_size"]
    starts = range(cuts[0], cuts[-1], PIECE)
    depths = [start - decoy for start in starts for decoy in facts["decoys"]]
    assert any(RUN_IN < depth < size for depth in depths)
    assert any(RUN_IN < depth - size < facts["dead_size"] for depth in depths)
    memory = Core(core)
    node = memory.read(int(facts["first"], 16), 8)
    dead = facts["decoys"][0] + size + RUN_IN
    assert node in memory.read(dead, stride)

    assert count_of(assert_heap_same_as_clrmd(core), "OneSegment.Node") == facts["nodes"]


@pytest.mark.parametrize("command", [["heap"], ["heap", "--strings"], ["heap", "--retained"],
                                     ["verify"], ["show", "OneSegment.Marker"]], ids=" ".join)
def test_answers_from_a_core_are_those_of_one_thread(core, command):
    same_as_on_one_core(command[0], core, *command[1:])


@pytest.mark.parametrize("flags", [[], ["--exact"]], ids=["running", "held"])
def test_a_process_gives_the_answers_of_its_core(target, core, flags):
    for command, keys in [("heap", ["types", "objects", "bytes"]),
                          ("verify", ["objects", "references", "problem_count"])]:
        ours = clrpeek_json(command, target, *flags)
        alone = clrpeek_json(command, core, program=ONE_CORE)
        assert [ours[key] for key in keys] == [alone[key] for key in keys]
    assert (clrpeek_json("heap", target, *flags)["generations"] ==
            clrpeek_json("heap", target, *flags, program=ONE_CORE)["generations"])


def cut_between_nodes(core, facts):
    memory, stride = Core(core), facts["node_size"]
    node = memory.read(int(facts["first"], 16), 8)
    decoys = [range(decoy - RUN_IN, decoy + facts["decoy_size"] + facts["dead_size"] + RUN_IN)
              for decoy in facts["decoys"]]
    return next(cut for cut in cuts_of(core, facts)[1:]
                if not any(cut in decoy for decoy in decoys) and
                all(memory.read(cut + i * stride, 8) == node for i in range(-2, 3)))


@pytest.mark.parametrize("place", [-1, 0, 1], ids=["before", "at", "after"])
def test_damage_beside_a_cut_is_found(facts, core, place):
    stride = facts["node_size"]
    victim = cut_between_nodes(core, facts) + place * stride
    with Core(core).overwritten(victim, b"A" * 8):
        (problem,) = same_as_on_one_core("verify", core, status=4)["problems"]
        census = same_as_on_one_core("heap", core, status=3)
    assert [problem[key] for key in ("kind", "previous", "object", "resumed_at")] == [
        "type-word", hex(victim - stride), hex(victim), hex(victim + stride)]
    assert count_of(census, "OneSegment.Node") == facts["nodes"] - 1


def test_an_object_that_grows_over_a_cut_is_not_hidden_by_it(facts, core):
    """The node before the cut becomes an array that ends within the node after it."""
    memory, stride = Core(core), facts["node_size"]
    cut = cut_between_nodes(core, facts)
    array = memory.read(facts["decoys"][0], 8) + struct.pack("<Q", stride + 40)
    with memory.overwritten(cut - stride, array):
        (problem, *_) = same_as_on_one_core("verify", core, status=4)["problems"]
    assert [problem[key] for key in ("kind", "previous", "object")] == [
        "type-word", hex(cut - stride), hex(cut + 64)]


def test_a_page_that_is_missing_at_a_cut(facts, core):
    with Core(core).without(cut_between_nodes(core, facts) & ~4095, 4096):
        census = same_as_on_one_core("heap", core, status=3)
        assert not same_as_on_one_core("verify", core, status=3)["problems"]
    assert 0 < facts["nodes"] - count_of(census, "OneSegment.Node") <= 20
