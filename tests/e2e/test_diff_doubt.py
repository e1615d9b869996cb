"""`diff` doubts a side that missed references, and not one that only lacks source lines."""

import json

import pytest
from harness import LATEST, clrpeek, clrpeek_json
from harness.cores import kernel_core
from harness.series import start_counted


def save(path, count, is_uncertain):
    """Only ten orders were seen to be alive."""
    live = {"count": 10, "bytes": 10 * 1024}
    path.write_text(json.dumps({
        "schema": 1, "complete": True, "warnings": [], "objects": count, "bytes": count * 1024,
        "live": live, "holders_uncertain": is_uncertain,
        "types": [{"name": "Order", "count": count, "bytes": count * 1024, "live_count": 10,
                   "live_bytes": 10 * 1024}],
        "holders": [{"path": "Shop.orders", "types": [{"name": "Order", **live}]}]}))
    return path


@pytest.mark.parametrize("doubted", ["old", "new", None])
def test_a_side_that_missed_references_is_marked(doubted, tmp_path):
    sides = [save(tmp_path / name, 2058 if name == doubted else 10, name == doubted)
             for name in ("old", "new")]
    answer = clrpeek_json("diff", *sides)
    for name in "old", "new":
        assert answer[name].get("live_uncertain", False) == (name == doubted)
    text = clrpeek("diff", *sides).stdout
    assert "No holder grew" in text
    assert text.count("in what both sides show") == (2 if doubted else 0)
    assert text.count("[uncertain") == (1 if doubted else 0)
    assert not doubted or f"the {doubted} side missed some references, so up to 2.0 MB more" in text


def test_uncertain_lines_leave_a_diff_whole(keep):
    """The kernel's core cannot tell an assembly from a rebuild of the same size."""
    target = keep(start_counted(LATEST))
    target.ask("deadlock")
    target.wait_parked()
    core = kernel_core(target)
    retained = clrpeek_json("heap", core, "--retained", status=3)
    assert any("lines in counted.exe are uncertain" in each for each in retained["warnings"])
    answer = clrpeek_json("diff", core, core)
    assert answer["holders"] == [] and "live_uncertain" not in answer["new"]
