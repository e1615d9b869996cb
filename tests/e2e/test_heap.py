"""`heap` against ClrMD and against what the program knows of itself."""

import pytest

from harness import core_of, start
from harness.heaps import GC_MODES, assert_heap_same_as_clrmd


def by_name(answer):
    return {entry["name"]: entry for entry in answer["types"]}


@pytest.mark.parametrize("mode", GC_MODES)
def test_every_object_and_reference_is_as_clrmd_has_it(runtime, mode, keep):
    target = keep(start("heap", runtime, 5000, env=GC_MODES[mode]))
    with target.stopped():
        answer = assert_heap_same_as_clrmd(target)

    facts, types = target.info["facts"], by_name(answer)
    assert facts["server"] is ("DOTNET_gcServer" in GC_MODES[mode])
    assert answer["collector"] == "{}, {}".format("server" if facts["server"] else "workstation",
                                                  "segments" if "segments" in mode else "regions")
    assert {name: types[name]["count"] for name in facts["counts"]} == facts["counts"]
    homes = {"Heap.Young0": "gen0", "Heap.Young1": "gen1", "Heap.Order": "gen2",
             "Heap.Large[]": "large", "Heap.Pinned[]": "pinned", "Heap.Collectible": "gen2"}
    assert {name: list(types[name]["generations"]) for name in homes} == {
        name: [home] for name, home in homes.items()}
    assert "frozen" in types["string"]["generations"]
