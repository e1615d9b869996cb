"""Threads that are stopped wherever they happen to be must still unwind to their start."""

import os

from harness import clrpeek_json, start
from harness.frames import assert_reaches_thread_start, managed, methods, parked

STOPS = int(os.environ.get("CLRPEEK_STOPS", 100))
# Every path through the program's own methods, outermost first. A stack is a prefix of one,
# so a frame that is skipped or invented shows.
PATHS = {
    "Calls": ["Saves Framed Leaf"],
    "Dispatch": ["Sides", "Sides Sides", "Leaf", "Framed Leaf"],
    "Allocate": [".ctor"],
    "Faults": ["Store Faults"],
    "Interop": ["Compare", "qsort Compare", "strlen"],
    "Compile": [""],
}


def own_methods(thread):
    names = [frame["method"].split("(")[0] for frame in reversed(managed(thread))
             if frame.get("method", "").startswith("Busy.") and "+lambda" not in frame["method"]]
    parts = [name.split(".") for name in names]
    return [".ctor" if name == type_name else name for *_, type_name, name in parts]


def test_random_stops(runtime, keep):
    target = keep(start("busy", runtime, parked=False))
    target.lower_priority()
    places = set()
    for _ in range(STOPS):
        answer = clrpeek_json("stack", target, status=(0, 3))
        for thread in answer["threads"]:
            assert_reaches_thread_start(thread)
        assert all("a collection may be moving it" in each for each in answer["warnings"])
        for job, thread in parked(answer, target).items():
            own = own_methods(thread)
            paths = [["Forever", job, *path.split()] for path in PATHS.get(job, [])]
            assert own[:1] == ["Forever"], methods(thread)
            assert own[1:2] in ([], [job]), methods(thread)
            assert not paths or any(own == path[:len(own)] for path in paths), methods(thread)
            places.add(thread["frames"][0]["pc"])
    assert len(places) > STOPS / 2, "the stops were not spread over the code"
    assert target.ask("alive") == "alive"
