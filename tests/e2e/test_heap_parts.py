"""A part of `heap` that cannot be had makes the answer partial."""

import json

from harness import CLRPEEK, clrpeek_json
from harness.commands import run
from harness.cores import needs_mount_namespace


def test_without_the_memory_use_the_answer_is_partial(latest_stacks):
    """Some kernels have no smaps. Here a file that cannot be read from its start hides it."""
    needs_mount_namespace()
    assert "memory" in clrpeek_json("heap", latest_stacks)
    script = ("for each in /proc/$1 /proc/$1/task/$1; do mount --bind $each/mem $each/smaps"
              ' || exit; done; exec "$2" heap --json $1')
    answer = json.loads(run("unshare", "--mount", "sh", "-c", script, "sh", latest_stacks, CLRPEEK,
                            status=3).stdout)
    assert "memory" not in answer and answer["types"] and not answer["complete"]
    assert [each["code"] for each in answer["diagnostics"] if "smaps" in each["text"]] == [
        "part_missing"]
