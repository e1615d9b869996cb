"""Objects in memory that the target maps between the reading of its mappings and its pause."""

import json

import pytest

import mono
from harness import start_mono, wait_until
from harness.steps import events, stepped, words_of
from harness.target import TIMEOUT

BRICKS = 500_000


def answer_after_building(command, target, folder):
    with stepped(words_of(f"{command} --json", target), folder, ("seize", 1), "stall") as process:
        wait_until(lambda: events(folder)["acted"], "clrpeek is about to stop the first thread")
        assert target.ask(str(BRICKS)) == "built"
        output, errors = process.communicate(timeout=TIMEOUT)
    assert process.returncode == 0, errors
    return json.loads(output)


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_a_large_object_made_just_before_the_pause(runtime, keep, tmp_path):
    target = keep(start_mono("mapping", runtime))
    assert answer_after_building("verify PID", target, tmp_path)["problems"] == []
    (walls,) = [row for row in answer_after_building("heap PID", target, tmp_path)["types"]
                if row["name"] == "Brick[]"]
    assert walls["count"] == 2 and walls["bytes"] > 2 * 8 * BRICKS
