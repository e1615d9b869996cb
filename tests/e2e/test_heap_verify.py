"""`verify` on heaps that native code has really overwritten, and on heaps that are only busy."""

import json
import random
import struct

import pytest

from harness import LATEST, clrpeek, clrpeek_json, core_of, driver, oracle, start, wait_until
from harness.elfcore import Core
from harness.heaps import GC_MODES, verify_busy

KINDS = ["overrun", "zeros", "length", "wild", "interior", "root"]


@pytest.fixture(scope="module")
def damaged(runtime):
    """The target, where each kind of damage was done, and the verdict."""
    with start("heap", runtime, 5000) as target:
        places = {kind: json.loads(target.ask(f"damage {kind}")) for kind in KINDS}
        target.wait_parked()
        yield target, places, clrpeek_json("verify", target, status=4)


def problem_of(verdict, address):
    (problem,) = [problem for problem in verdict["problems"] if problem.get("object") == address]
    return problem


def fields_pointing(problem, owner):
    return [entry["field"] for entry in problem["referrers"] if entry.get("object") == owner]


def offset(address, distance):
    return hex(int(address, 16) + distance)


def test_each_cause_is_one_problem(damaged):
    _, _, verdict = damaged
    assert [problem["kind"] for problem in verdict["problems"]] == [
        "type-word", "type-word", "size", "reference", "reference", "root"]
    assert verdict["problem_count"] == len(KINDS)


def test_overrun_names_victim_culprit_and_referrer(damaged):
    target, places, verdict = damaged
    place = places["overrun"]
    problem = problem_of(verdict, place["victim"])
    assert (problem["previous"], problem["previous_type"]) == (place["buffer"], "byte[]")
    assert problem["value"] == "0x4141414141414141" and '"AAAAAAAA"' in problem["problem"]
    assert fields_pointing(problem, place["owner"]) == ["Victim"]
    assert problem["resumed_at"] == place["array"]

    text = clrpeek("verify", target, status=4).stdout
    assert "The heap is damaged: 6 problems." in text
    assert f"just before it  {place['buffer']} byte[], 88 bytes" in text
    assert f"pointed at by   {place['owner']} Heap.Owner, in Victim" in text


def test_walk_goes_on_past_several_wiped_objects(damaged):
    _, places, verdict = damaged
    place = places["zeros"]
    problem = problem_of(verdict, place["victim"])
    assert (problem["previous"], problem["resumed_at"]) == (place["buffer"], place["owner"])
    assert fields_pointing(problem, place["owner"]) == ["Victim", "Numbers"]


def test_impossible_size(damaged):
    _, places, verdict = damaged
    place = places["length"]
    problem = problem_of(verdict, place["array"])
    assert (problem["type"], problem["previous"]) == ("int[]", place["victim"])
    assert int(problem["value"], 16) == 24 + 4 * (2**31 - 1)
    assert problem["resumed_at"] == place["owner"]


def test_references_and_roots_to_what_is_no_object(damaged):
    _, places, verdict = damaged
    wild, inner = (problem_of(verdict, places[kind]["victim"]) for kind in ("wild", "interior"))
    assert (wild["field"], wild["value"]) == ("Reference", "0x4242424242424242")
    assert wild["previous"] == places["wild"]["buffer"] and "outside the heap" in wild["problem"]
    assert f"16 bytes into the byte[] at {places['interior']['buffer']}" in inner["problem"]
    root = verdict["problems"][-1]
    assert (root["slot"], root["value"]) == (places["root"]["handle"],
                                             offset(places["root"]["buffer"], 16))


def test_root_that_points_at_free_space(keep):
    target = keep(start("heap", LATEST, 5000))
    handle = json.loads(target.ask("damage free"))["handle"]
    answer = clrpeek_json("roots", target)
    assert [root["type"] for root in answer["roots"] if root.get("slot") == handle] == [
        "free space"]
    (problem,) = clrpeek_json("verify", target, status=4)["problems"]
    assert (problem["kind"], problem["slot"]) == ("root", handle)


def test_core_without_the_heap_says_so_once(damaged, tmp_path):
    clrpeek("dump", damaged[0], "--no-heap", "-o", tmp_path / "core")
    warnings = clrpeek_json("verify", tmp_path / "core", status=(3, 4))["warnings"]
    (tmp_path / "core").unlink()
    assert sum("of the heap are not in the core" in warning for warning in warnings) == 1


def test_census_skips_only_the_damaged_objects(damaged):
    target, _, verdict = damaged
    answer = clrpeek_json("heap", target, status=3)
    skipped = sum(int(problem["resumed_at"], 16) - int(problem["object"], 16)
                  for problem in verdict["problems"] if "resumed_at" in problem)
    assert answer["warnings"][0].startswith(f"{skipped} bytes of the heap hold no sound objects")
    counts = {entry["name"]: entry["count"] for entry in answer["types"]}
    assert (counts["Heap.Owner"], counts["Heap.Victim"]) == (20, 18)
    assert "`verify` says more" in answer["warnings"][0]


def test_core_gives_the_same_verdict_and_clrmd_agrees(damaged):
    target, places, verdict = damaged
    with core_of(target) as core:
        assert clrpeek_json("verify", core, status=4)["problems"] == verdict["problems"]
        assert places["overrun"]["victim"] in oracle("verify", core)["problems"]


def test_referrers_beyond_a_batch_are_counted(keep):
    target = keep(start("heap", LATEST, 5000))
    shared = target.ask("shared")
    core = keep(core_of(target))
    Core(core).write(int(shared, 16), struct.pack("<Q", 0x10008))
    problem = problem_of(clrpeek_json("verify", core, status=4), shared)
    # Two of every three elements of an array of 50,000, and a few other objects.
    assert 33_333 < problem["referrer_count"] < 33_340 and len(problem["referrers"]) == 8


def test_random_damage_to_objects_and_types_gets_an_answer(keep):
    target = keep(start("heap", LATEST, 5000))
    core = keep(core_of(target))
    objects = [int(line.split()[0], 16) for line in driver("heap_list", core).stdout.splitlines()]
    # Without the runtime's best-known types, a core cannot be opened at all.
    types = [int(entry["id"], 16) for entry in clrpeek_json("heap", core)["types"]
             if "Heap." in entry["name"] and "id" in entry]
    chance = random.Random(4)
    for _ in range(8):
        for _ in range(20):
            # A type's size and flags are at its start, and its references just below.
            place = chance.choice([chance.choice(objects) + chance.choice([0, 8]),
                                   chance.choice(types) + chance.choice([-24, -16, -8, 0])])
            value = chance.choice([0, 2**64 - 1, chance.getrandbits(64), chance.getrandbits(8),
                                   2**64 - chance.randrange(1, 40), chance.getrandbits(8) << 35,
                                   chance.choice(types), chance.choice(objects)])
            Core(core).write(place, struct.pack("<Q", value))
        assert clrpeek_json("verify", core, status=4)["problems"]
        assert clrpeek_json("heap", core, "--strings", status=(0, 3))["objects"]


@pytest.mark.parametrize("mode", ["workstation", "server-segments"])
def test_busy_heap_is_never_called_damaged(mode, keep):
    target = keep(start("heap", LATEST, 5000, env=GC_MODES[mode]))
    target.ask("churn")
    for _ in range(5):
        assert verify_busy(target, status=(0, 3))["problems"] == []


def test_core_taken_in_a_collection_says_so(keep):
    target = keep(start("heap", LATEST, 200_000))
    target.ask("collect-for-ever")

    def check_if_moving():
        with target.stopped():
            if clrpeek_json("verify", target, status=(0, 3))["complete"]:
                return False
            with core_of(target) as core:
                verdict = clrpeek_json("verify", core, status=3)
                assert "collection was in progress" in clrpeek("heap", core, status=3).stderr
        assert verdict["problems"] == [] and "not corruption" in verdict["warnings"][-1]
        return True

    wait_until(check_if_moving, "the process is stopped while objects move")
