"""A few seconds of the stress run, and checks of the comparison itself."""

from collections import Counter

import pytest

import harness
import stress
from compare import KINDS, Root, compare


@pytest.mark.parametrize("runtime", harness.NEWEST, ids=str)
def test_roots_equal_the_collectors(runtime):
    count = 5 * len(stress.OWN_WORKLOADS)
    options = stress.parse(["--clrpeek", str(harness.CLRPEEK), "--count", str(count),
                            "--every", "8", "--modes", "default",
                            "--workloads", *stress.OWN_WORKLOADS])
    tally = stress.stress(runtime, options)
    assert tally.collections == count and not tally.differences, tally.report()
    assert all(tally.matched[kind] for kind in KINDS), tally.report()


ROOT = Root("thread", 7, 0x100, 0x900)
RECORD = {"kind": "stack", "tid": 7, "slot": "0x100", "object": "0x900", "frame_kinds": ["filter"]}


@pytest.mark.parametrize("truth, records, expected", [
    ([ROOT], [RECORD], []),
    ([ROOT._replace(value=0x908, interior=True)],
     [RECORD | {"value": "0x908", "interior": True}], []),
    ([ROOT._replace(slot=0, pinned=True)], [RECORD], []),
    ([ROOT, ROOT], [RECORD], ["missing thread"]),
    ([ROOT._replace(slot=0)], [], ["missing thread copy"]),
    ([ROOT], [RECORD, RECORD], ["extra: filter"]),
    ([ROOT], [RECORD | {"tid": 8}], ["missing thread", "extra: filter"]),
    ([ROOT], [RECORD | {"pinned": True}], ["wrong flags: filter"]),
    ([ROOT], [RECORD | {"slot": "0x108"}], ["wrong slot: filter"]),
    ([ROOT], [RECORD | {"object": "0x800"}], ["wrong value: filter"]),
    ([ROOT], [RECORD | {"conservative": True}], ["conservative: filter"]),
    ([Root("handle", 0, 0x100, 0x900)],
     [{"kind": "handle", "handle_kind": "weak", "slot": "0x100", "object": "0x900"}],
     ["wrong flags: weak"]),
])
def test_each_kind_of_difference_is_told(truth, records, expected):
    assert [each.kind for each in compare(truth, records, KINDS, Counter())] == expected
