"""Reading SGen's heap while a minor collection closes the holes in its lists."""

import json

import pytest

import mono
from harness import start_mono
from harness.rewiring import interrupted
from harness.steps import words_of


@pytest.mark.parametrize("sgen", mono.VERSIONS, ids=str)
def test_what_is_added_after_the_holes_close_is_counted(sgen, keep):
    target = keep(start_mono("holes", sgen))
    result = interrupted(target, [(("seize", 1), "add")])(words_of("heap PID --json", target))
    assert result.returncode == 0, result.stderr
    counts = {each["name"]: each["count"] for each in json.loads(result.stdout)["types"]}
    assert (counts["Link"], counts.get("Newcomer"), counts.get("Crate[]")) == (300_000, 20_000, 20)
