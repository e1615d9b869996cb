"""What Mono's weak tables keep alive in a large heap, against what then survives a collection."""

import json

import pytest

import mono
from harness import clrpeek_json, start_mono


@pytest.mark.parametrize("garbage", ["array", "cycle"])
@pytest.mark.parametrize("sgen", mono.VERSIONS, ids=str)
def test_far_tables_hold_and_dead_ones_do_not(sgen, garbage, keep):
    target = keep(start_mono("tables", sgen, garbage))
    types = clrpeek_json("heap", target, "--retained", "--exact")["types"]
    values = {each["name"]: each["live_count"] for each in types if each["name"].startswith("In")}
    alive = {name for name, count in values.items() if count}
    assert alive == {"InFarTable", "InTableInFarTable", "InGrownTable"}
    assert set(values) - alive == {"InOldArray", *["InDeadTable"] * (garbage == "cycle")}
    assert set(json.loads(target.ask("collect"))) == alive
