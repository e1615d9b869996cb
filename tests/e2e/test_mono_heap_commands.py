"""The heap commands on Mono, also when its heap is damaged or in motion."""

import contextlib
import itertools
import mmap
import os
import random
import shutil
import struct

import pytest

import mono
from harness import clrpeek, clrpeek_json, sgen, start_mono
from harness.elfcore import Core
from harness.heaps import verify_busy
from harness.target import samples

# What a MonoVTable starts with, and where an array's length is.
CLASS, DESCRIPTOR, DOMAIN, TYPE_OBJECT, ARRAY_LENGTH = 0, 8, 16, 24, 24
BLOCK_SIZE = 16384
STOPS = int(os.environ.get("CLRPEEK_STOPS", 100))


def word(value):
    return struct.pack("<Q", value)


@pytest.fixture(scope="module", params=mono.VERSIONS, ids=str)
def target(request):
    with start_mono("objects", request.param) as started:
        yield started


@pytest.fixture(scope="module")
def walked(target):
    return sgen.walked_by_clrpeek(target)


@pytest.fixture
def overwrite(target):
    """Has the target overwrite its own memory, and put it back when the test ends."""
    saved = []

    def write(address, data):
        saved.append((address, sgen.peek(target, address, len(data)).to_bytes(len(data), "little")))
        sgen.poke(target, address, data)

    yield write
    for address, data in reversed(saved):
        sgen.poke(target, address, data)


def show(target, subject):
    return clrpeek_json("show", target, subject, "--no-subclasses")["objects"][0]


def instances(target, walked, type_name):
    vtable = sgen.peek(target, int(show(target, type_name)["object"], 16))
    return sorted(address for address, each in walked[1].items() if each.vtable == vtable)


def path_to(target, type_name):
    path = clrpeek_json("why", target, type_name)["paths"][0]
    return path["root"], [(step.get("field"), step["type"]) for step in path["steps"]]


def test_why(target):
    root, steps = path_to(target, "Shop.InStatic")
    assert root["name"] == "Shop.Cache.entries"
    assert steps == [(None, "object[]"), ("[0]", "Shop.InStatic")]
    root, steps = path_to(target, "Shop.EphemeronValue")
    assert [name for _, name in steps[-2:]] == ["Shop.EphemeronKey", "Shop.EphemeronValue"]
    root, _ = path_to(target, "Shop.OnStack")
    assert (root["method"], root["conservative"]) == ("Program.HoldOnStack()", True)
    assert path_to(target, "Shop.Watched")[0]["kind"] == "static", "a weak handle holds nothing"
    assert path_to(target, "Shop.Doomed")[0]["kind"] == "finalizer"


def test_why_names_the_fields_of_structs_in_arrays(target):
    wide = show(target, "Shop.Wide[]")
    held = wide["items"][2]["fields"]["far"]["object"]
    assert clrpeek_json("why", target, held)["paths"][0]["steps"][-1]["field"] == "[2].far"


def test_show(target):
    order = show(target, "Shop.Order")["fields"]
    plain = {"id": 42, "customer": "Zoë", "paid": True, "grade": "A", "total": 12.5, "debt": -7,
             "status": "Shipped", "discount": 15, "placed": "2020-02-29T12:00:00Z",
             "key": "00112233-4455-6677-8899-aabbccddeeff"}
    assert {name: order[name] for name in plain} == plain
    assert order["line"]["fields"] == {"count": 3, "item": "tea"}
    assert order["tags"]["items"] == ["red", "green"]
    assert order["stock"]["items"] == [{"key": "cups", "value": 6}]
    assert order["sizes"]["items"] == [1, 2, 3]
    assert order["grid"]["items"][4] == {"index": "[1,1]", "value": 5}
    assert order["grid"]["size"] == 32 + 6 * 4 + 2 * 8
    assert order["shipped"]["items"][0]["method"] == "Shop.Order.Ship()"
    assert [call["method"] for call in order["closed"]["items"]] == [
        "Shop.Order.Cancel()", "Shop.Order.System.IDisposable.Dispose()", "Shop.Order.Log<int>()"]
    assert order["failure"]["message"] == "out of tea"
    assert [frame["method"] for frame in order["failure"]["trace"]] == [
        "Program.Fail()", "Program.NewOrder()"]
    assert show(target, "object[*]")["items"][0]["index"] == "[5]"


def test_show_lays_out_structs_that_mono_has_not(target):
    invoice = show(target, "Shop.Invoice")["fields"]
    assert invoice["amount"] == "-12.34"
    assert invoice["due"] == "2020-02-29T12:00:00+01:00"


def test_memory_is_split(target):
    answer = clrpeek_json("heap", target, "--strings")
    large = next(each for each in answer["generations"] if each["name"] == "large")
    assert large["bytes"] > 1500 * 2000
    assert 1 << 20 < answer["memory"]["gc_heap"] < 16 << 20
    assert answer["memory"]["code"] > 1 << 20


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_what_a_collection_keeps_is_live_and_diff_shows_growth(runtime, keep):
    target = keep(start_mono("objects", runtime))
    sgen.collect(target)
    before = clrpeek("heap", target, "--retained", "--json").stdout
    (target.scratch / "before.json").write_text(before)
    answer = clrpeek_json("heap", target, "--retained")
    assert answer["garbage"]["count"] == 0

    assert target.ask("grow") == "done"
    changes = clrpeek_json("diff", target.scratch / "before.json", target)["types"]
    grown = next(row for row in changes if row["name"] == "Shop.Grown")
    assert (grown["count_delta"], grown["bytes_delta"]) == (1000, 16000)
    assert not any(row["name"] == "Shop.Node" for row in changes)


def problems(target):
    return clrpeek_json("verify", target, status=4)["problems"]


def adjacent(target, walked, type_name):
    """Two instances, of which one follows the other."""
    found = instances(target, walked, type_name)
    first, second = min(zip(found, found[1:]), key=lambda pair: pair[1] - pair[0])
    assert not any(first < address < second for address in walked[0])
    return first, second


def test_a_sound_heap_verifies(target, walked):
    answer = clrpeek_json("verify", target)
    assert answer["problems"] == [] and answer["objects"] == len(walked[0])


@pytest.mark.parametrize("type_name, byte", [
    ("Shop.YoungNeighbour", b"A"), ("Shop.YoungNeighbour", b"\xff"),
    ("Shop.Neighbour", b"A"), ("Shop.Neighbour", b"\0")])
def test_verify_names_the_neighbour_that_overran(target, walked, overwrite, type_name, byte):
    first, second = adjacent(target, walked, type_name)
    overwrite(first + 16, byte * (second - first))
    answer = clrpeek_json("verify", target, status=4)
    [problem] = answer["problems"]
    assert (problem["object"], problem["previous"]) == (hex(second), hex(first))
    assert problem["previous_type"] == type_name
    assert [referrer["type"] for referrer in problem["referrers"]] == [f"{type_name}[]"]
    assert answer["objects"] == len(walked[0]) - 1, "the walk goes on at the next object"
    assert clrpeek_json("heap", target, status=3)["objects"] == len(walked[0]) - 1


def test_verify_finds_impossible_sizes(target, walked, overwrite):
    arrays = instances(target, walked, "Shop.TwoReferences[]")
    assert {walked[1][array].generation for array in arrays} == {"nursery", "major", "large"}
    for array in arrays:
        overwrite(array + ARRAY_LENGTH, struct.pack("<I", 0x7fffffff))
    assert {problem["object"] for problem in problems(target)} == {hex(array) for array in arrays}


def test_verify_finds_a_damaged_block(target, walked, overwrite):
    node = instances(target, walked, "Shop.Node")[5000]
    block = node - node % BLOCK_SIZE
    overwrite(block, b"A" * 8)
    assert [problem["object"] for problem in problems(target)] == [hex(block)]


@pytest.mark.parametrize("offsets, said", [
    ([DESCRIPTOR], "GC descriptor"), ([CLASS], "class pointer"),
    ([CLASS, DESCRIPTOR, DOMAIN, TYPE_OBJECT], "class pointer")])
def test_verify_names_a_damaged_vtable_with_its_instances(target, walked, overwrite, offsets, said):
    scattered = instances(target, walked, "Shop.Scattered")
    vtable = walked[1][scattered[0]].vtable
    for offset in offsets:
        overwrite(vtable + offset, b"A" * 8)
    [problem] = problems(target)
    assert problem["type"] == "Shop.Scattered"
    assert problem["object"] == hex(vtable) and said in problem["problem"]
    assert [each["object"] for each in problem["instances"]] == [hex(each) for each in scattered]
    assert sgen.walked_by_clrpeek(target) == walked, "its instances are still read whole"


def test_verify_finds_a_vtable_that_points_to_another_class(target, walked, overwrite):
    ours, other = (walked[1][instances(target, walked, name)[0]].vtable
                   for name in ("Shop.InStatic", "Shop.Watched"))
    overwrite(ours + CLASS, word(sgen.peek(target, other + CLASS)))
    assert [problem["type"] for problem in problems(target)] == ["Shop.InStatic"]


def test_verify_checks_a_vtable_without_instances(target, overwrite):
    overwrite(target.info["facts"]["unused_vtable"] + DESCRIPTOR, word(0))
    [problem] = problems(target)
    assert (problem["type"], problem["instance_count"]) == ("Shop.Extinct", 0)


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_a_collection_in_progress_is_not_corruption(runtime, keep):
    target = keep(start_mono("objects", runtime))
    assert target.ask("stall") == "stalled"
    core = target.scratch / "core"
    with target.stopped():
        clrpeek("dump", target, "-o", core, status=(0, 3))
    verdict = clrpeek("verify", core, status=(1, 3))
    assert "collection" in verdict.stderr
    answer = clrpeek_json("heap", core, status=3)
    assert any("collection was in progress" in warning for warning in answer["warnings"])
    counts = {row["name"]: row["count"] for row in answer["types"]}
    assert counts["Shop.Young"] == target.info["facts"]["young"], "each is counted once"


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_a_busy_heap_always_verifies(runtime, keep):
    target = keep(start_mono("objects", runtime, "churn", parked=False))
    for _ in range(STOPS // 20):
        assert verify_busy(target, (0, 3))["problems"] == []
        assert clrpeek_json("verify", target, "--exact")["problems"] == []


COMMANDS = [["heap", "--retained", "--strings"], ["roots"], ["verify"], ["why", "Shop.InStatic"],
            ["show", "Shop.Order"]]


@pytest.fixture(scope="module")
def core(target):
    path = target.scratch / "core"
    clrpeek("dump", target, "-o", path)
    return path


@pytest.mark.parametrize("lost", ["nursery", "major", "large", "vtable"])
def test_what_a_core_lacks_is_not_corruption(core, walked, tmp_path, lost):
    cut = shutil.copy(core, tmp_path / "cut")
    places = [each.vtable if lost == "vtable" else address for address, each in walked[1].items()
              if lost in ("vtable", each.generation)]
    Core(cut).drop(max(places))
    # A vtable's class can stand in for it, if that lies before the cut.
    answer = clrpeek_json("heap", cut, status=(0, 3) if lost == "vtable" else 3)
    assert answer["objects"] and (answer["objects"] == len(walked[0]) or not answer["complete"])
    assert clrpeek_json("verify", cut, status=3)["problems"] == []


def test_an_object_in_a_missing_block_is_not_taken_for_free_space(core, walked):
    in_blocks = {address // BLOCK_SIZE: address for address, each in walked[1].items()
                 if each.generation == "major"}
    for block, address in sorted(in_blocks.items())[:20]:
        with Core(core).without(block * BLOCK_SIZE, mmap.PAGESIZE):
            assert "cannot be read" in clrpeek("show", core, hex(address), status=(1, 3)).stderr


def test_a_collector_of_another_shape_is_refused_by_name(target, core, tmp_path):
    changed = Core(shutil.copy(core, tmp_path / "changed"))
    with open(f"/proc/{target}/maps") as maps:
        data = next(line for line in maps if " rw" in line and line.endswith("mono-sgen\n"))
    start = int(data.split("-")[0], 16)
    # The major collector's record, in the runtime's zeroed data, starts with the size of a block.
    while (page := changed.read(start, mmap.PAGESIZE)) is not None:
        for offset in range(0, len(page), 8):
            if page[offset:offset + 8] == word(BLOCK_SIZE):
                changed.write(start + offset, word(2 * BLOCK_SIZE))
        start += len(page)
    version = clrpeek_json("stack", tmp_path / "changed")["target"]["version"]
    for command in "heap", "roots", "verify":
        (message,) = clrpeek(command, tmp_path / "changed", status=1).stderr.splitlines()
        assert f"this build of Mono {version} (" in message and "major collector" in message


@contextlib.contextmanager
def scrambled(words, places, chance):
    """Overwrites some of a core's words that are in use with likely and unlikely values."""
    saved = [(place, words[place]) for place in chance.sample(places, chance.choice([300, 3000]))]
    for place, old in saved:
        words[place] = chance.choice([0, (1 << 64) - 1, old ^ 1 << chance.randrange(64),
                                      chance.choice(saved)[1], chance.getrandbits(31)])
    yield
    for place, old in saved:
        words[place] = old


def test_damaged_cores_never_crash(core, tmp_path):
    damaged = shutil.copy(core, tmp_path / "damaged")
    chance = random.Random(5)
    statuses = set()
    with (open(damaged, "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped,
          memoryview(mapped)[:len(mapped) // 8 * 8].cast("Q") as words):
        places = [place for offset, _, size in Core(damaged).loaded()
                  for place in chance.sample(range(offset // 8, (offset + size) // 8),
                                             min(size // 8, 10000)) if words[place]]
        # The damage should show, and leave an answer.
        rounds = samples(STOPS // 10, lambda: statuses & {3, 4})
        for _, (command, *arguments) in zip(rounds, itertools.cycle(COMMANDS)):
            with scrambled(words, places, chance):
                statuses.add(clrpeek(command, damaged, *arguments, status=(0, 1, 3, 4)).returncode)
