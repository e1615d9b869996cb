"""The files of `record` and `perf-map`, in the programs that read them."""

import contextlib
import json
import os
import re
from pathlib import Path
from xml.etree import ElementTree

import cache
import pytest
from harness import LATEST, clrpeek, clrpeek_json
from harness.browser import chromium
from harness.commands import run
from harness.profiles import (HOSTILE, HOSTS, check_perf, count, recording, share_of_seventy,
                              start_profiled)
from harness.target import samples
from harness.weights import start_weighed

NAMES = ["profile.svg", "profile.folded", "profile.pb.gz", "profile.json"]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """One run, recorded in each format: by file ending, its recorder and the split to expect."""
    folder = tmp_path_factory.mktemp("profiles")
    with start_profiled(LATEST) as target, contextlib.ExitStack() as stack:
        recorders = {Path(name).suffix: stack.enter_context(
            recording(target, folder / name, "--rate", 299)) for name in NAMES}
        measured = float(target.ask("split 1000"))
        target.ask("hostile 300")
    return {ending: (each, each.split_near(measured)) for ending, each in recorders.items()}


def test_folded_keeps_a_name_on_its_line_and_in_its_frame(recorded):
    stacks = recorded[".folded"][0].stacks()
    assert count(stacks, "Program.Repeat", HOSTILE + ":'\"&\\n\\x1b[2J\uffff\u4e16\u754c") > 0


def test_speedscope(recorded):
    recorder, split = recorded[".json"]
    document = json.loads(recorder.path.read_text())
    assert document["$schema"] == "https://www.speedscope.app/file-format-schema.json"
    frames = document["shared"]["frames"]
    for profile in document["profiles"]:
        assert (profile["type"], profile["unit"]) == ("sampled", "nanoseconds")
        assert sum(profile["weights"]) == profile["endValue"] - profile["startValue"]
    nanoseconds = sum(profile["endValue"] for profile in document["profiles"])
    assert nanoseconds == recorder.samples * (10**9 // 299)

    main = document["profiles"][0]
    stacks = {tuple(f"{frames[i]['name']} {frames[i].get('line')}" for i in stack): weight
              for stack, weight in zip(main["samples"], main["weights"], strict=True)}
    assert share_of_seventy(lambda name: count(stacks, "Program.Main", name)) == split
    assert count(stacks, HOSTILE + ";'\"&\n\x1b[2J") > 0
    files = {frame["file"] for frame in frames if "Seventy" in frame["name"] and "line" in frame}
    assert files == {"/src/clrpeek/tests/programs/mono/profiled/Program.cs"}


def pprof(*arguments):
    return run("go", "tool", "pprof", *arguments,
               env=os.environ | {"GOCACHE": str(cache.ROOT / "go")}).stdout


def test_pprof(recorded):
    recorder, split = recorded[".gz"]
    assert recorder.path.read_bytes().startswith(b"\x1f\x8b")
    table = pprof("-top", "-sample_index=samples", "-nodefraction=0", recorder.path)
    assert f"of {recorder.samples} total" in table
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+%  (.*)$", table, re.MULTILINE)
    totals = {name: int(total) for _, total, name in rows}
    assert share_of_seventy(lambda name: totals[f"Profiled.{name}()"]) == split
    assert rows[0][2] == "Profiled.Program.Seventy()", "the leaf comes first"

    by_line = pprof("-top", "-lines", recorder.path)
    assert "Type: cpu" in by_line
    assert re.search(r"Seventy\(\) /src/clrpeek/\S+/Program.cs:\d+", by_line)
    assert re.search(r"thread: Total.*\n.*: dotnet", pprof("-tags", recorder.path))


def test_flame_graph_in_a_browser(recorded):
    recorder, split = recorded[".svg"]
    ElementTree.parse(recorder.path)
    with chromium() as browser:
        from selenium.webdriver import ActionChains, Keys

        def box(name):
            return browser.execute_script(
                "return boxes.find(box => box.name.includes(arguments[0])).node.children[1]", name)

        def width(name):
            return box(name).rect["width"]

        def matches():
            return browser.find_element("id", "matched").get_property("textContent")

        browser.get(recorder.path.as_uri())
        assert share_of_seventy(width) == split
        assert box("Program.Split").rect["y"] < box("Seventy").rect["y"] == box("Thirty").rect["y"]
        assert box(HOSTILE).rect["width"] > 0
        assert len(browser.find_elements("css selector", "script")) == 1

        whole, thirty = width("all"), width("Thirty")
        ActionChains(browser).click(box("Thirty")).perform()
        assert width("Thirty") == pytest.approx(whole) and not box("Seventy").is_displayed()
        assert re.search(r"Thirty\(\) . \d+ samples, .* Program.cs:\d+",
                         browser.find_element("id", "detail").text)

        # Spin is under Thirty, and adds nothing.
        ActionChains(browser).send_keys("/thirty()|Spin(").perform()
        matched = float(matches().split("%")[0])
        assert matched == pytest.approx(100 * thirty / whole, abs=0.2)
        fill = box("Thirty").value_of_css_property("fill")
        assert fill != box("Program.Split").value_of_css_property("fill")

        ActionChains(browser).send_keys(Keys.ESCAPE).perform()
        assert width("Thirty") == pytest.approx(thirty, abs=0.1)
        assert matches() == ""
        assert browser.get_log("browser") == []

        page = recorder.path.with_name("saved as.html")
        page.write_bytes(recorder.path.read_bytes())
        browser.get(page.as_uri())
        assert share_of_seventy(width) == split and box(HOSTILE).rect["width"] > 0
        assert browser.get_log("browser") == []


@pytest.mark.parametrize(("option", "request_", "total", "leaf", "sample_type", "unit", "amount"), [
    ("--alloc", "grow 1", "allocated_bytes", "Weighed.Onion", "alloc_space", "bytes", r"[KMG]B"),
    ("--locks", "hold asleep monitor", "wait_ns", "held by System.Threading", "delay",
     "nanoseconds", r"m?s"),
], ids=["alloc", "locks"])
def test_weights_have_their_unit(option, request_, total, leaf, sample_type, unit, amount, tmp_path,
                                 keep):
    target = keep(start_weighed(LATEST))
    target.ask(request_)

    def record(name, read):
        """What the file holds, once that has the leaf, and the total that the summary gave."""
        text = ""
        for _ in samples(1, lambda: leaf in text):
            answer = clrpeek_json("record", target, option, "--duration", 0.2, "-o",
                                  tmp_path / name, status=(0, 3))
            text = read(tmp_path / name)
        return text, answer[total]

    text, weight = record("profile.pb.gz", lambda path: pprof("-raw", path))
    assert f"samples/count {sample_type}/{unit}" in text
    assert sum(map(int, re.findall(r"^ +\d+ +(\d+): \d", text, re.MULTILINE))) == weight

    text, weight = record("profile.json", Path.read_text)
    profiles = json.loads(text)["profiles"]
    assert {profile["unit"] for profile in profiles} == {unit}
    assert sum(sum(profile["weights"]) for profile in profiles) == weight

    text, weight = record("profile.svg", Path.read_text)
    ElementTree.fromstring(text)
    assert re.search(rf"data-samples='{weight}'[^>]*><title>all\n[\d.]+ {amount}, 100.00%", text)


def test_profile_without_samples(tmp_path):
    with start_profiled(LATEST) as target, target.stopped():
        result = clrpeek("record", target, "--duration", 0.01, cwd=tmp_path)
        for name in NAMES[1:]:
            clrpeek("record", target, "--duration", 0.01, "-o", tmp_path / name)
    assert "--wall shows where it waits" in result.stderr
    (graph,) = tmp_path.glob("clrpeek-*.svg")
    ElementTree.parse(graph)
    assert (tmp_path / "profile.folded").read_text() == ""
    assert json.loads((tmp_path / "profile.json").read_text())["profiles"] == []
    assert "cpu nanoseconds" in pprof("-raw", tmp_path / "profile.pb.gz")


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_perf_names_compiled_code(host, tmp_path, keep):
    check_perf(keep(start_profiled(host)), tmp_path)


def test_perf_map_follows_no_link_and_changes_no_other_file(tmp_path, keep):
    target = keep(start_profiled(LATEST))
    other = tmp_path / "other"
    other.write_text("not for perf" * 20)
    written = Path(f"/tmp/perf-{target}.map")
    written.symlink_to(other)
    try:
        result = clrpeek("perf-map", target, "--perf-data", other, status=1)
        assert "Park.Here()" in written.read_text()
    finally:
        written.unlink()
    assert "not a file that `perf record -o` wrote" in result.stderr
    assert other.read_text() == "not for perf" * 20
