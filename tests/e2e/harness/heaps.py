"""The collector's modes, and comparing a heap with ClrMD's view of it."""

import tempfile
from pathlib import Path
from typing import Any, Iterable

from .commands import clrpeek, clrpeek_json, driver, oracle
from .schemas import parse_answer

_SERVER = {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "0", "DOTNET_GCHeapCount": "2"}
_SEGMENTS = {"DOTNET_GCName": "libclrgc.so"}

# Nothing is called garbage in a large heap while its program is busy, even with recompiling.
IDLE_COMPILER = {"DOTNET_TC_CallCounting": "0"}

# The environment for each.
GC_MODES: dict[str, dict[str, str]] = {
    "workstation": {},
    "server": _SERVER,
    "datas": {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "1"},
    "segments": _SEGMENTS,
    "server-segments": {**_SERVER, **_SEGMENTS},
}


def _add_up(rows: Iterable[tuple[str, str, int, int]]) -> dict[tuple[str, str], dict[str, int]]:
    sums: dict[tuple[str, str], dict[str, int]] = {}
    for type_id, generation, count, size in rows:
        tally = sums.setdefault((type_id, generation), {"count": 0, "bytes": 0})
        tally["count"] += count
        tally["bytes"] += size
    return sums


def assert_heap_same_as_clrmd(target: object) -> Any:
    """Every object's address, type, size, generation and references, and the totals that `heap`
    makes of them. A live target must be stopped. Gives the answer of `heap`."""
    with tempfile.NamedTemporaryFile() as file:
        facts = oracle("heap-list", target, file.name)
        theirs = Path(file.name).read_text().splitlines()
    ours = driver("heap_list", target).stdout.splitlines()
    for our_line, their_line in zip(ours, theirs):
        assert our_line[:200] == their_line[:200]
    assert len(ours) == len(theirs)
    is_equal = ours == theirs  # pytest would take minutes to explain a difference
    assert is_equal

    answer = clrpeek_json("heap", target)
    # Types that share a name have one entry, and no id.
    ids = {entry.get("id") for entry in answer["types"]}
    rows = (line.split(" ", 4) for line in theirs)
    expected = _add_up((f"0x{type_id}" if f"0x{type_id}" in ids else "", generation, 1, int(size))
                       for _, type_id, size, generation, *_ in rows)
    assert expected == _add_up((entry.get("id", ""), generation, tally["count"], tally["bytes"])
                               for entry in answer["types"]
                               for generation, tally in entry["generations"].items())
    for measure, total in ("count", "objects"), ("bytes", "bytes"):
        assert answer[total] == sum(tally[measure] for tally in expected.values())
        assert answer[total] == sum(entry[measure] for entry in answer["types"])
        assert answer[total] == sum(entry[measure] for entry in answer["generations"])
    assert 0 <= answer["free_bytes"] - facts["free_bytes"] <= facts["unused_bytes"]
    return answer


def verify_busy(target: object, status: tuple[int, ...]) -> Any:
    """A heap that is collected in full all the time may be refused, and must then be held."""
    result = clrpeek("verify", target, "--json", status=(1, *status))
    if result.returncode != 1:
        return parse_answer("verify", result.stdout)
    assert "full collection" in result.stderr and "--exact" in result.stderr, result.stderr
    return clrpeek_json("verify", target, "--exact", status=status)
