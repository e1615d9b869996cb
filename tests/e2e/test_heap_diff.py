"""`diff` between processes, cores and saved answers."""

import json

import pytest

from harness import LATEST, clrpeek, clrpeek_json, core_of, start

LEAKED = 3000


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    """A process that has leaked, with a core and a saved answer from before."""
    saved = tmp_path_factory.mktemp("diff") / "old.json"
    with start("heap", LATEST, 5000) as target:
        saved.write_text(clrpeek("heap", target, "--json").stdout)
        with core_of(target) as core:
            target.ask(f"leak {LEAKED}")
            target.wait_parked()
            yield target, core, saved


def deltas(answer):
    return {entry["name"]: (entry["count_delta"], entry["bytes_delta"])
            for entry in answer["types"]}


def test_growth_by_type(grown):
    target, core, saved = grown
    answer = clrpeek_json("diff", saved, target)
    assert deltas(answer)["Heap.Leak"] == (LEAKED, 24 * LEAKED)
    assert answer["types"][0]["name"] == "byte[]" and "Heap.Order" not in deltas(answer)
    assert answer["bytes_delta"] == sum(entry["bytes_delta"] for entry in answer["types"])
    assert answer["target"]["pid"] == target.pid and answer["memory_delta"]["gc_heap"] > 0

    from_core = clrpeek_json("diff", core, target)
    assert deltas(from_core) == deltas(answer) and "memory_delta" not in from_core
    assert deltas(clrpeek_json("diff", target, saved)) == {
        name: (-count, -size) for name, (count, size) in deltas(answer).items()}
    assert "+70.3 KB        +3,000    70.3 KB         3,000  Heap.Leak\n" in clrpeek(
        "diff", saved, target).stdout


def test_no_change(grown):
    target, core, saved = grown
    assert "No type changed." in clrpeek("diff", saved, core).stdout
    assert clrpeek("diff", target, target, "--wait", 0).stdout.count("paused for") == 2


def test_saved_files_as_editors_and_pipes_give_them(grown, tmp_path):
    _, _, saved = grown
    edited = tmp_path / "edited.json"
    edited.write_bytes(b"\xef\xbb\xbf" + saved.read_bytes().replace(b"\n", b"\r\n"))
    assert clrpeek_json("diff", saved, edited)["types"] == []
    assert clrpeek_json("diff", saved, "/dev/stdin", input=saved.read_text())["types"] == []


def test_partial_sides_make_a_partial_answer(grown, tmp_path):
    target, _, saved = grown
    partial = tmp_path / "partial.json"
    partial.write_text(clrpeek("heap", target, "--json", "--top", 2).stdout)
    assert "--top" in clrpeek_json("diff", partial, saved, status=3)["warnings"][0]
    partial.write_text(json.dumps({**json.loads(saved.read_text()), "complete": False,
                                   "warnings": ["cut short"]}))
    assert clrpeek_json("diff", saved, partial, status=3)["warnings"] == [f"{partial}: cut short"]
    assert "No type changed." not in clrpeek("diff", saved, partial, status=3).stdout


@pytest.mark.parametrize("spoil, cause", [
    (lambda text: b"", "neither a core nor the JSON"),
    (lambda text: text[:len(text) // 2].encode(), "neither a core nor the JSON"),
    (lambda text: b"12:00:01 " + text.encode(), "line 1"),
    (lambda text: b"[" * 100_000, "depth"),
    (lambda text: text.encode("utf-16"), "is UTF-16"),
    (lambda text: b'{"schema": 1, "threads": []}', "not what this version's `heap --json` prints"),
    (lambda text: text.replace('"schema":1', '"schema":2').encode(), "not what this version"),
    (lambda text: text.replace('"count":', '"count":-').encode(), "not what this version"),
])
def test_other_files_are_refused_with_the_cause(grown, tmp_path, spoil, cause):
    _, _, saved = grown
    spoilt = tmp_path / "spoilt.json"
    spoilt.write_bytes(spoil(saved.read_text()))
    result = clrpeek("diff", saved, spoilt, status=1)
    assert cause in result.stderr and str(spoilt) in result.stderr and result.stdout == ""
