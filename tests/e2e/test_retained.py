"""Leak suspects, and the files of `heap --html` and `heap --heapsnapshot`."""

import os
import resource
import signal
import subprocess

import pytest

from harness import CLRPEEK, LATEST, clrpeek, clrpeek_json, start
from harness.browser import chromium
from harness.heaps import IDLE_COMPILER
from harness.target import TIMEOUT

HOSTILE = "</script><img src=x onerror=\"document.title='run'\">\x1b'&amp;"

# Loads a snapshot with the parser and the analysis of the DevTools that are part of the browser.
LOAD_IN_DEVTOOLS = """
const [text, done] = arguments;
import("./entrypoints/heap_snapshot_worker/heap_snapshot_worker.js").then(async worker => {
    const problems = [];
    const loader = new worker.HeapSnapshotLoader.HeapSnapshotLoader({
        sendEvent: (name, data) => /broken/i.test(name) && problems.push(data)});
    loader.write(text);
    loader.close();
    const channel = new MessageChannel();
    new worker.HeapSnapshot.SecondaryInitManager(channel.port2);
    const snapshot = await loader.buildSnapshot(channel.port1);
    const types = Object.values(snapshot.aggregatesWithFilter({}));
    const node = snapshot.createNode(types.find(type => type.name === "Leaks.Slot[]").idxs[0]);
    const edges = [];
    for (const each = node.edges(); each.hasNext(); each.next())
        edges.push([each.item().name(), each.item().node().name()]);
    const sizes = types.map(type => [type.name, [type.count, type.self, type.maxRet]]);
    return {problems, edges, retainer: node.retainers().item().name(),
            types: Object.fromEntries(sizes)};
}).then(done, error => done({problems: [error.stack]}));
"""


@pytest.fixture(scope="module")
def leaks():
    with start("leaks", LATEST, env=IDLE_COMPILER) as target:
        yield target


@pytest.fixture(scope="module")
def browser():
    with chromium() as driver:
        yield driver


def test_suspects(leaks):
    store, sessions, chain, hostile = clrpeek_json("heap", leaks, "--retained")["suspects"]

    assert (store["type"], store["count"]) == ("Leaks.Store", 1)
    assert store["retained"] == 24 + 32 + (24 + 8 * 4096) + 4000 * (24 + 1024)
    assert store["accumulation_point"]["type"] == "Leaks.Order[]"
    assert store["content"] == {"type": "Leaks.Order", "count": 4000, "retained": 4000 * 1048}
    assert [step.get("field") for step in store["path"]["steps"]] == [None, "Orders", "_items"]
    assert store["path"]["steps"][-1]["object"] == store["accumulation_point"]["object"]
    assert store["description"].startswith(
        "One Leaks.Store, reached from the static Leaks.Program.store, retains 4.0 MB")

    # Two collections hold each of these, so neither retains them.
    assert (sessions["type"], sessions["count"]) == ("Leaks.Session", 2000)
    assert (sessions["retained"], sessions["path"]["count"]) == (2000 * 1048, 2000)

    assert chain["accumulation_point"]["object"] == chain["object"]
    assert chain["content"]["count"] == 59_999
    assert (hostile["type"], hostile["accumulation_point"]["type"]) == (HOSTILE, "byte[]")


def test_text(leaks):
    text = clrpeek("heap", leaks, "--retained").stdout
    assert "Suspect 2: 2,000 instances of Leaks.Session, all reached from the static" in text
    assert "garbage: " in text and "\x1b" not in text
    assert text.split("RETAINED")[1].splitlines()[2].split()[-4:] == ["B", "1", "1", "Leaks.Store"]


def test_a_small_heap_has_no_suspect(latest_stacks):
    assert "No leak suspect" in clrpeek("heap", latest_stacks, "--retained").stdout


def test_page(leaks, browser, tmp_path):
    answer = clrpeek_json("heap", leaks, "--html", tmp_path / "heap.html")
    browser.get((tmp_path / "heap.html").as_uri())

    def texts(selector):
        return browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(e => e.offsetParent).map(e => e.textContent)", selector)

    def box(label):
        return browser.find_element("xpath", f"//*[@id='treemap']/*[starts-with(., '{label}')]")

    def share(label):
        whole, part = browser.find_element("id", "treemap").size, box(label).size
        return part["width"] * part["height"] / whole["width"] / whole["height"]

    assert len(texts(".suspect")) == 4 and HOSTILE.replace("\x1b", "\ufffd") in texts("h3")[3]
    assert not browser.find_elements("css selector", "img, [src], [href]")

    expected = answer["suspects"][0]["retained"] / answer["live"]["bytes"]
    assert share("Store ") == pytest.approx(expected, rel=0.1)
    assert share("60,001 × Link ") > 0.1
    box("4,000 × byte[] ").click()
    assert texts("#trail button") == ["All roots", "Store", "List<Order>", "Order", "byte[]"]
    browser.find_elements("css selector", "#trail button")[1].click()
    assert share("Store ") == pytest.approx(1, rel=0.01)
    assert not any("Session" in label for label in texts("#treemap div"))

    names = "#types td.name"
    assert len(texts(names)) == len(answer["types"]) and texts(names)[0] == "byte[]"
    count = browser.find_element("xpath", "//button[.='Count']")
    count.click()
    assert texts(names)[0] == "Leaks.Link"
    count.click()
    assert texts(names)[-1] == "Leaks.Link"
    browser.find_element("xpath", "//button[.='Type']").click()
    browser.find_element("id", "filter").send_keys("leaks.order")
    assert texts(names) == ["Leaks.Order", "Leaks.Order[]",
                            "System.Collections.Generic.List<Leaks.Order>"]

    assert browser.title == f"Heap of process {leaks}"
    assert browser.get_log("browser") == []


def test_devtools_read_the_heapsnapshot(leaks, browser, tmp_path):
    file = tmp_path / "leaks.heapsnapshot"
    answer = clrpeek_json("heap", leaks, "--retained", "--heapsnapshot", file)
    browser.get("devtools://devtools/bundled/devtools_app.html")
    theirs = browser.execute_async_script(LOAD_IN_DEVTOOLS, file.read_text())
    browser.get("about:blank")
    browser.get_log("browser")

    assert theirs["problems"] == []
    assert theirs["retainer"] == "Leaks.Program.nested"
    assert theirs["edges"] == [["700", "string"], ["700", "Leaks.Derived"]]
    # DevTools work out the dominators for themselves.
    ours = {entry["name"]: [entry["live_count"], entry["live_bytes"], entry["retained"]]
            for entry in answer["types"] if entry["live_count"]
            and not entry["name"].startswith("<")}  # they shorten these, as HTML elements
    assert ours == {name: theirs["types"].get(name) for name in ours}


@pytest.mark.parametrize("option", ["--html", "--heapsnapshot"])
def test_a_file_that_cannot_be_finished_is_not_left(leaks, tmp_path, option):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    result = clrpeek("heap", leaks, option, tmp_path / "out", status=1, preexec_fn=limit)
    assert "File too large" in result.stderr and not list(tmp_path.iterdir())
    assert "No such file" in clrpeek("heap", leaks, option, tmp_path / "no/out", status=1).stderr


@pytest.mark.parametrize("option", ["--html", "--heapsnapshot"])
def test_a_core_is_never_written_over(leaks, tmp_path, option):
    core = tmp_path / "core"
    clrpeek("dump", leaks, "--no-heap", "-o", core)
    size = core.stat().st_size
    assert "is a core" in clrpeek("heap", core, option, core, status=1).stderr
    assert core.stat().st_size == size
    core.unlink()


def test_the_target_runs_during_the_work_and_ctrl_c_ends_it(keep, tmp_path):
    target = keep(start("graphs", LATEST, "list", 1_000_000))
    os.mkfifo(tmp_path / "pipe")
    command = [CLRPEEK, "heap", str(target), "--heapsnapshot", tmp_path / "pipe"]
    process = keep(subprocess.Popen(command, stdout=subprocess.PIPE))
    with open(tmp_path / "pipe", "rb") as pipe:
        assert pipe.read(12) == b'{"snapshot":'
        assert target.ask("still there") == "still there"
        process.send_signal(signal.SIGINT)
        assert b'"edges"' not in pipe.read()
    assert process.wait(TIMEOUT) == -signal.SIGINT and not process.stdout.read()
