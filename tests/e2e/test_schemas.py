"""The JSON Schemas themselves. The harness checks every answer against them."""

import json
import re

import fastjsonschema
import pytest

from harness import clrpeek
from harness.schemas import FOLDER, parse_answer


def published(command):
    """As a user's validator reads it, from the files as they are."""
    return fastjsonschema.compile({"$ref": (FOLDER / f"{command}.json").as_uri()})


def test_every_command_has_one():
    commands = re.findall(r"^  ([a-z-]+) ", clrpeek("--help").stdout, re.MULTILINE)
    assert {path.stem for path in FOLDER.iterdir()} == {"common", *commands}


@pytest.mark.parametrize("command", ["stack", "report"])
def test_a_user_may_meet_new_members_but_the_tests_may_not(command, latest_stacks):
    answer = json.loads(clrpeek(command, latest_stacks, "--json", status=(0, 4)).stdout)
    answer["target"]["novelty"] = 1
    published(command)(answer)
    with pytest.raises(AssertionError, match="novelty"):
        parse_answer(command, json.dumps(answer))

    del answer["target"]["novelty"]
    answer.get("stack", answer)["threads"][0]["frames"][0]["pc"] = 7
    with pytest.raises(fastjsonschema.JsonSchemaValueException):
        published(command)(answer)
    with pytest.raises(AssertionError, match=r"frames\[0\]\.pc"):
        parse_answer(command, json.dumps(answer))
