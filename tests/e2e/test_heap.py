"""`heap` against ClrMD and against what the program knows of itself."""

import os
import re
import struct
from pathlib import Path

import pytest

from harness import LATEST, OLDEST, clrpeek, clrpeek_json, core_of, driver, oracle, start
from harness.heaps import GC_MODES, assert_heap_same_as_clrmd


def by_name(answer):
    return {entry["name"]: entry for entry in answer["types"]}


def contents(answer):
    return {name: answer[name]
            for name in ("objects", "bytes", "free_bytes", "generations", "types")}


def assert_known_counts(answer, target):
    counts = target.info["facts"]["counts"]
    assert {name: by_name(answer)[name]["count"] for name in counts} == counts


@pytest.fixture(scope="module")
def heap():
    with start("heap", LATEST, 5000) as target:
        yield target


@pytest.mark.parametrize("mode", GC_MODES)
def test_every_object_and_reference_is_as_clrmd_has_it(runtime, mode, keep):
    target = keep(start("heap", runtime, 5000, env=GC_MODES[mode]))
    with target.stopped():
        answer = assert_heap_same_as_clrmd(target)
        verdict = clrpeek_json("verify", target)
        # Cores are slow to write: each mode gets one, and each runtime.
        if runtime == LATEST or mode == "server-segments":
            with core_of(target) as core:
                assert contents(clrpeek_json("heap", core)) == contents(answer)
    assert (verdict["objects"], verdict["problems"]) == (answer["objects"], [])

    facts, types = target.info["facts"], by_name(answer)
    assert facts["server"] is ("DOTNET_gcServer" in GC_MODES[mode])
    assert answer["collector"] == "{}, {}".format("server" if facts["server"] else "workstation",
                                                  "segments" if "segments" in mode else "regions")
    assert_known_counts(answer, target)
    assert types["Heap.Collectible"]["loads"] == 2
    assert answer["bytes"] <= answer["memory"]["gc_heap"] + 1_000_000  # one array is untouched
    homes = {"Heap.Young0": "gen0", "Heap.Young1": "gen1", "Heap.Order": "gen2",
             "Heap.Large[]": "large", "Heap.Pinned[]": "pinned", "Heap.Collectible": "gen2"}
    assert {name: list(types[name]["generations"]) for name in homes} == {
        name: [home] for name, home in homes.items()}
    assert "frozen" in types["string"]["generations"]


@pytest.mark.parametrize("oldest", OLDEST, ids=str)
def test_oldest_patches_with_no_limit_and_no_background_collections(oldest, keep):
    target = keep(start("heap", oldest, 5000,
                        env={"DOTNET_gcConcurrent": "0", "DOTNET_GCHeapHardLimit": None}))
    assert_known_counts(clrpeek_json("heap", target), target)
    assert clrpeek_json("verify", target)["warnings"] == []


def test_core_by_gdb(heap):
    with heap.stopped(), core_of(heap, "gcore") as core:
        assert contents(clrpeek_json("heap", core)) == contents(clrpeek_json("heap", heap))


def test_one_core_counts_as_many_do(heap):
    alone = clrpeek_json("heap", heap, preexec_fn=lambda: os.sched_setaffinity(
        0, [min(os.sched_getaffinity(0))]))
    assert contents(alone) == contents(clrpeek_json("heap", heap))


def test_reads_grow_with_bytes_and_not_with_objects(heap, keep):
    large = keep(start("heap", LATEST, 505_000))
    few, many = (int(driver("heap_list", target, "--reads").stdout) for target in (heap, large))
    assert 0 < many - few < 500


def test_duplicate_strings(heap):
    with heap.stopped():
        answer = clrpeek_json("heap", heap, "--strings")
        assert answer["strings"] == oracle("duplicates", heap)
        assert contents(answer) == contents(clrpeek_json("heap", heap))
    longest, repeated, hostile = answer["duplicates"][:3]
    # A fourth string differs from these three in its last character alone.
    assert (longest["text"], longest["cut"], longest["length"], longest["count"]) == (
        "é" * 200, True, 200_000, 3)
    assert (repeated["text"], repeated["count"]) == ("repeated a thousand times", 1000)
    assert repeated["wasted_bytes"] == 999 * (22 + 2 * len(repeated["text"]))
    assert hostile["text"] == "\x1b[31m\n<b>\ufffd\ufffd"
    assert r'"\x1b[31m\n<b>' in clrpeek("heap", heap, "--strings").stdout


def test_text_leads_with_memory_and_is_cut_to_the_top(heap):
    text = clrpeek("heap", heap, "--top", 3).stdout
    assert re.match(r"Process \d+: .* paused for [\d.]+ ms\n\nMemory: [\d.]+ MB in use", text)
    rows = text.partition("TYPE\n")[2].splitlines()
    names = [entry["name"] for entry in clrpeek_json("heap", heap, "--top", 3)["types"]]
    assert [row.split(None, 5)[5] for row in rows[:3]] == names
    assert "more types; --top 0 lists all" in rows[3] and len(rows) == 4


def test_native_leak_is_told_from_the_heap(keep):
    leaked = 160 << 20
    target = keep(start("heap", LATEST, 5000))
    before = clrpeek_json("heap", target)["memory"]
    target.ask(f"leak-native {leaked}")
    with target.stopped():
        after = clrpeek_json("heap", target)["memory"]
        rollup = Path(f"/proc/{target}/smaps_rollup").read_text()
    assert after["native"] - before["native"] == pytest.approx(leaked, abs=4 << 20)
    assert after["gc_heap"] - before["gc_heap"] < 4 << 20
    parts = [after[name] for name in ("gc_heap", "code", "stacks", "native", "files")]
    assert all(parts[:4]) and after["total"] == sum(parts)
    kilobytes = sum(map(int, re.findall(r"^(?:Rss|Swap): +(\d+)", rollup, re.M)))
    assert after["total"] == pytest.approx(kilobytes << 10, abs=1 << 20)
    assert "Most of this memory is native" in clrpeek("heap", target).stdout


def test_core_without_the_heap_is_partial_and_not_corrupt(heap):
    with core_of(heap, "normal") as core:
        for command in "heap", "verify":
            warnings = clrpeek_json(command, core, status=3)["warnings"]
            assert any("are not in the core" in warning for warning in warnings)
            assert not any("no sound objects" in warning for warning in warnings)


def test_damaged_list_of_regions_is_partial_and_not_corrupt(heap):
    with core_of(heap) as core:
        whole = clrpeek_json("heap", core)
        first_large = next(int(line.split()[0], 16) for line in
                           driver("heap_list", core).stdout.splitlines() if " large" in line)
        # The region's record holds its reserved end, its used end and then its first object, which
        # is a small free one.
        data = core.read_bytes()
        (record,) = [match.start() - 32 for start_at in range(first_large - 64, first_large + 8, 8)
                     for match in re.finditer(re.escape(struct.pack("<Q", start_at)), data)
                     if start_at < struct.unpack_from("<Q", data, match.start() - 32)[0]
                     <= struct.unpack_from("<Q", data, match.start() - 24)[0]
                     <= struct.unpack_from("<Q", data, match.start() - 16)[0] < start_at + (1 << 30)
                     and struct.unpack_from("<Q", data, match.start() - 16)[0] % (1 << 20) == 0]
        with open(core, "r+b") as file:
            file.seek(record)
            file.write(struct.pack("<Q", 1 << 62))
        answer = clrpeek_json("heap", core, status=3)
        assert "list of the heap's regions" in answer["warnings"][0]
        assert "Heap.Large[]" not in by_name(answer)
        assert by_name(answer)["Heap.Order"] == by_name(whole)["Heap.Order"]
        assert clrpeek_json("verify", core, status=3)["problems"] == []
