"""Comparing retained sizes and root paths with what follows from ClrMD's graph."""

import tempfile
from typing import Any, Iterable, Sequence

from .commands import clrpeek_json, oracle


def _assert_path_is_real_and_shortest(path: Any, objects: Any) -> None:
    steps = path["steps"]
    assert steps[0]["object"] == path["root"]["object"]
    assert path["length"] == objects[steps[-1]["object"]]["depth"], path
    rounds_end = 0
    for index, (holder, step) in enumerate(zip(steps, steps[1:]), 1):
        if "repeat" in holder:
            rounds_end = index - 1 + holder["period"]
        if index == rounds_end or "through" in step:
            continue
        fields = [reference.split(" ")[1] for reference in objects[holder["object"]]["references"]
                  if reference.startswith(step["object"] + " ")]
        assert fields, (holder, step)
        # ClrMD names no elements, and gives the outermost field of a struct.
        if "field" in step and not holder["type"].endswith("]"):
            name = step["field"].split(".")[0].split("[")[0]
            assert any(name in field for field in fields), (step, fields)


def clrmd_graph(target: object, objects: Iterable[str]) -> Any:
    """The oracle's `graph`, which describes `objects` one by one."""
    # ClrMD reaches a static only through an array of the runtime's. It misses thread statics from
    # .NET 9 on, and some stack roots, which other tests compare with the collector's own.
    roots = [root for root in clrpeek_json("roots", target)["roots"] if "object" in root
             and root["kind"] not in ("handle", "finalizer") and not root.get("collectible")]
    with tempfile.NamedTemporaryFile("w") as file:
        for conservative in False, True:
            print(*(root["object"] for root in roots if root["conservative"] == conservative),
                  file=file)
        print(*objects, file=file)
        print(*(root["object"] for root in roots if root["kind"].endswith("static")), file=file,
              flush=True)
        theirs = oracle("graph", target, file.name)
    assert {root["object"] for root in roots if root["kind"] == "static"}.isdisjoint(
        theirs["unreached_roots"])
    return theirs


def assert_graph_same_as_clrmd(target: object, types: Sequence[str]) -> Any:
    """Liveness, references, each type's retained size, and the paths to the suspects and to the
    instances of `types`. A live target must be stopped. Gives the answer of `heap --retained`."""
    answer = clrpeek_json("heap", target, "--retained")
    paths = [suspect["path"] for suspect in answer["suspects"]]
    for name in types:
        paths += clrpeek_json("why", target, name, "--top", 200)["paths"]
    theirs = clrmd_graph(target, {step["object"] for path in paths for step in path["steps"]})

    assert answer["live"]["count"] == theirs["live_count"]
    assert answer["live"]["count"] + answer["garbage"]["count"] == answer["objects"]
    assert answer["live"]["bytes"] + answer["garbage"]["bytes"] == answer["bytes"]
    assert answer["references"] == theirs["references"]
    dead = {"live_count": 0, "live_bytes": 0, "retained": 0}
    # Types that share a name have one entry, and no id.
    for entry in (entry for entry in answer["types"] if "id" in entry):
        assert {key: entry[key] for key in dead} == theirs["types"].get(entry["id"], dead), entry
    for path in paths:
        _assert_path_is_real_and_shortest(path, theirs["objects"])
    return answer
