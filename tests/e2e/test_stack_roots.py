"""Stack roots where the stress run cannot reach: at any instruction, and in a damaged core."""

import os
from collections import Counter

from harness import clrpeek_json, core_of, start
from harness.elfcore import Core
from harness.frames import frame_of, parked
from harness.target import samples

STOPS = int(os.environ.get("CLRPEEK_STOPS", 100)) // 2
CODE_HEADER_GC_INFO = 16


def stack_roots(answer):
    return [root for root in answer["roots"] if root["kind"] == "stack"]


def test_exact_roots_of_running_threads_are_objects(runtime, keep):
    target = keep(start("busy", runtime, parked=False))
    target.lower_priority()
    seen = Counter()
    for _ in samples(STOPS, lambda: seen["conservative"] and seen["exact"]):
        answer = clrpeek_json("roots", target)
        for root in stack_roots(answer):
            seen["conservative" if root["conservative"] else "exact"] += 1
            assert "type" in root or root["interior"], root


def test_damaged_gc_information_costs_only_its_frame(latest_stacks, keep):
    path = keep(core_of(latest_stacks, "full"))
    before = stack_roots(clrpeek_json("roots", path))
    threads = parked(clrpeek_json("stack", path), latest_stacks)
    frame = frame_of(threads["parameters"], "Stacks.Names.Inner.Inner(")
    assert any(root.get("pc") == frame["pc"] for root in before)

    core = Core(path)
    code = int(frame["pc"], 16) - frame["native_offset"]
    header = int.from_bytes(core.read(code - 8, 8), "little")
    gc_info = int.from_bytes(core.read(header + CODE_HEADER_GC_INFO, 8), "little")
    core.write(gc_info, b"\xff" * 12)

    answer = clrpeek_json("roots", path, status=3)
    assert any(str(threads["parameters"]["tid"]) in warning for warning in answer["warnings"])
    exact = [root for root in stack_roots(answer) if not root["conservative"]]
    assert exact == [root for root in before if root.get("pc") != frame["pc"]]
    guessed = {root.get("object") for root in stack_roots(answer) if root["conservative"]}
    assert guessed >= {root["object"] for root in before if root.get("pc") == frame["pc"]}
