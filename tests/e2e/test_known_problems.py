"""The cases of docs/known-problems.md that no test of a single command has."""

import json
import re

import pytest

import csharp
import lint
from harness import LATEST, clrpeek, clrpeek_json, core_of, program, start

SOURCE = (csharp.PROGRAMS / "reported/Program.cs").read_text().splitlines()


@pytest.fixture(scope="module")
def reported(runtime):
    with start("reported", runtime, env={"DOTNET_RichDebugInfo": "1"}) as target:
        yield target


def own_frames(answer, name):
    (thread,) = [each for each in answer["threads"] if each.get("name") == name]
    return [(re.match(r"Reported.Program.(\w+)", frame["method"])[1], frame.get("line"),
             frame.get("inlined", False))
            for frame in thread["frames"] if frame.get("method", "").startswith("Reported.")]


def at(method, inlined=False):
    (line,) = [number for number, text in enumerate(SOURCE, 1) if text.endswith(f"at: {method}")]
    return method, line, inlined


def test_inlined_calls_are_shown_where_the_jit_noted_them(reported, keep):
    outer = at("Outer", True) if reported.runtime.major < 10 else ("Outer", None, True)
    for source in [reported, keep(core_of(reported))] if reported.runtime == LATEST else [reported]:
        answer = clrpeek_json("stack", source)
        assert own_frames(answer, "nested") == [at("Inner", True), outer, at("Nested")]
        assert own_frames(answer, "afterwards") == [at("Wait"), at("Afterwards")]
    assert "Reported.Program.Inner()  [inlined]  at " in clrpeek("stack", reported).stdout


def test_without_that_note_an_inlined_call_has_its_callers_line(keep):
    target = keep(start("reported", LATEST))
    assert own_frames(clrpeek_json("stack", target), "nested") == [at("Nested")]


def test_what_keeps_a_load_context_from_unloading_is_named(reported):
    answer = clrpeek_json("why", reported, "System.Reflection.LoaderAllocator")
    paths = [([path["root"].get("name"), *(step.get("field") for step in path["steps"])],
              [step["type"] for step in path["steps"]]) for path in answer["paths"]]
    assert [types[-2:] for _, types in paths] == [
        ["Plugin.Widget", "System.Reflection.LoaderAllocator"]] * 2
    (by_static,) = [fields for fields, _ in paths if fields[0] == "Reported.Program.cache"]
    assert "_items" in by_static
    (by_async_local,) = [fields for fields, _ in paths if "m_localValues" in fields]
    assert "_executionContext" in by_async_local


def test_a_list_of_over_ten_million_is_counted_exactly_and_followed_to_its_end(keep):
    length = 10_000_001
    target = keep(start("graphs", LATEST, "list", length, env={
        "DOTNET_GCHeapHardLimit": hex(1 << 30), "DOTNET_GCgen0size": hex(256 << 20),
        "DOTNET_gcConcurrent": "0"}))
    largest = clrpeek_json("heap", target)["types"][0]
    assert (largest["name"], largest["count"], largest["bytes"]) == (
        "Graphs.Link", length - 1, 24 * (length - 1))
    paths = clrpeek_json("why", target, target.info["facts"]["far"])["paths"]
    assert {path["root"].get("name"): path["length"] for path in paths}[
        "Graphs.Program.everything"] == length


def test_types_by_count(latest_stacks, tmp_path):
    with latest_stacks.stopped():
        by_bytes = clrpeek_json("heap", latest_stacks)
        by_count = clrpeek_json("heap", latest_stacks, "--by-count")["types"]
        text = clrpeek("heap", latest_stacks, "--by-count", "--top", 5).stdout
    assert by_count != by_bytes["types"]
    assert by_count == sorted(by_bytes["types"], key=lambda each: (-each["count"], each["name"]))
    assert [line.split("  ")[-1] for line in text.splitlines()[-6:-1]] == [
        each["name"] for each in by_count[:5]]
    assert "--by-count" in clrpeek("heap", "core", "--by-count", "--retained", status=2).stderr

    (tmp_path / "old").write_text(json.dumps({**by_bytes, "types": [], "objects": 0, "bytes": 0}))
    (tmp_path / "new").write_text(json.dumps(by_bytes))
    grown = clrpeek_json("diff", "old", "new", "--by-count", cwd=tmp_path)["types"]
    assert grown[0]["name"] == by_count[0]["name"]
    assert [each["count_delta"] for each in grown] == sorted(
        (each["count_delta"] for each in grown), reverse=True)


def test_native_aot_frames_pass_through_a_log_unchanged():
    log = ("E AndroidRuntime: \tat Reported.Program.Main() + 0x2db(Unknown Source)\n"
           "   at Reported.Program.Wait(Int32) + 0x1c\n")
    assert clrpeek("symbolicate", program("reported").parent, input=log).stdout == log


def test_lint_finds_a_cited_test_that_does_not_exist(tmp_path):
    for name, text in [("tests/e2e/test_a.py", "def test_real():"), ("docs/page.md", (
            "`test_a.py::test_real` `test_a.py::test_re` `test_b.py::test_real`"))]:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    assert list(lint.missing_tests(tmp_path)) == [
        f"docs/page.md: there is no test {cited}"
        for cited in ("test_a.py::test_re", "test_b.py::test_real")]
