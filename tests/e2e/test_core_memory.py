"""What a core gives for mapped files, dumped or taken from disk, is what the process holds."""

import json

import pytest

import harness


@pytest.mark.parametrize("kind", harness.CORE_KINDS)
def test_mapped_files_read_as_in_the_process(latest_stacks, kind):
    with harness.core_of(latest_stacks, kind) as core:
        answer = json.loads(harness.driver("source_check", "compare", core, latest_stacks).stdout)
    assert answer["different"] == 0
    # System.Private.CoreLib alone is larger than this, and a small core holds less.
    assert answer["equal"] > 3000
    assert (answer["pid"], answer["signal"]) == (latest_stacks.pid, 0)
