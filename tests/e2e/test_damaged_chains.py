"""Damage that makes the runtime-async chains of .NET 11 look sound, or endless."""

import re
import struct

from harness import clrpeek_json, core_of, elfcore
from harness.runtime_async import UNOPTIMISED
from test_runtime_async import NEXT, UNKNOWN, awaiting, named, objects_of
from test_unknown_runtimes import overwrite, places


def test_chains_that_share_a_continuation_are_marked(keep):
    core = keep(core_of(keep(UNOPTIMISED.start("resumed"))))
    order, refund = (objects_of(core, name)[0] for name in ("Order", "Refund"))
    with elfcore.Core(core).overwritten(order + NEXT, struct.pack("<Q", refund)):
        answer = clrpeek_json("async", core, status=3)
    assert "a continuation is in a chain already" in str(answer["warnings"])
    assert sum(chain["count"] for chain in answer["chains"]
               if chain["frames"][-1]["method"] == "[unknown async methods]") == 1


def test_a_dispatchers_record_that_is_too_large_is_not_sought(keep):
    """The search of each stack, which is made in the pause, would never advance."""
    target = keep(UNOPTIMISED.start("resumed"))
    unused = b'"StressLogModuleDesc":{"!":16,"BaseAddress":0,"Size":8}'
    overwrite(target, places(target, b"(%s)" % re.escape(unused)),
              b'"AsyncDispatcherInfo":{"!":4096}'.ljust(len(unused)))
    _, callers = awaiting(named(clrpeek_json("stack", target, status=3), "resumed"))
    assert callers == [(UNKNOWN, None)]
