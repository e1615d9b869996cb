"""`clrpeek report`: its verdicts, its parts, and what it leaves out."""

import json

import pytest

import mono
from harness import (LATEST, NEWEST, clrpeek, clrpeek_json, core_of, crash_core, mono_program,
                     start, start_mono, wait_until)
from harness.browser import chromium
from harness.schemas import parse_answer
from harness.steps import events, stepped, tracers, words_of
from harness.waits import settle

PARTS = ["stack", "threads", "async", "heap", "exceptions"]
SECRET = "4111-secret"
HOSTILE_NAME = "</pre><img src=x>"


def troubled(runtime, *faults):
    starter = start_mono if isinstance(runtime, mono.Mono) else start
    return starter(mono_program("troubled", "pdb"), runtime, *faults)


def line_of(text):
    lines = (mono.PROGRAMS / "troubled/Program.cs").read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return number


def kinds(answer):
    return [verdict["kind"] for verdict in answer["verdicts"]]


def parts(answer):
    return [part for part in PARTS if part in answer]


@pytest.fixture(scope="module")
def latest():
    with troubled(LATEST, "deadlock", "leak") as target:
        yield target


@pytest.fixture(scope="module")
def healthy():
    with troubled(LATEST) as target:
        yield target


@pytest.mark.parametrize("each", [*NEWEST, *mono.VERSIONS], ids=str)
def test_a_deadlock_and_a_leak(each, keep):
    target = keep(troubled(each, "deadlock", "leak"))
    core = keep(core_of(target, "withheap" if target.runtime else "gcore"))
    for subject in target, core:
        answer = clrpeek_json("report", subject, status=4)
        assert answer["complete"] and parts(answer) == PARTS
        assert kinds(answer) == ["deadlock"]
        (deadlock,), (heap,) = answer["verdicts"], answer["notes"]
        story = "\n".join(deadlock["details"])
        assert '"checkout" waits' in story and '"restock" waits' in story
        assert story.count(f"Program.cs:{line_of('lock (second)')}") == 2
        assert heap["kind"] == "heap" and "Shop.Cache" in heap["text"]

        assert [chain["count"] for chain in answer["async"]["chains"]] == [3]
        thrown = [group for group in answer["exceptions"]["groups"]
                  if group["type"] == "System.InvalidOperationException"]
        assert [group["count"] for group in thrown] == [8]
        assert thrown[0]["frames"][0]["line"] == line_of("void Charge()")
        assert not any("Timeout" in group["type"] for group in answer["exceptions"]["groups"])
        assert SECRET not in json.dumps(answer)


def test_the_parts_are_the_other_commands_answers(latest, keep):
    core = keep(core_of(latest))
    report = clrpeek_json("report", core, status=4)
    report["stack"] = clrpeek_json("report", core, "--strings", status=4)["stack"]
    for command, *options in ["stack", "--group"], ["threads"], ["async"], ["heap", "--retained"]:
        alone = clrpeek_json(command, core, *options, status=4 if command == "threads" else 0)
        for common in "schema", "complete", "warnings", "diagnostics", "target":
            del alone[common]
        if command == "heap":
            assert alone.pop("holders"), "they are saved for `diff`"
        assert report[command] == alone


def test_strings_only_when_asked(latest, tmp_path):
    page = tmp_path / "report.html"
    for options, expected in ([], False), (["--strings"], True):
        text = clrpeek("report", latest, *options, status=4).stdout
        clrpeek("report", latest, "--html", page, *options, status=4)
        assert (SECRET in text, SECRET in page.read_text()) == (expected, expected)
        assert "Exception: System.InvalidOperationException" in text and "\x1b" not in text
        assert text.splitlines()[2].startswith("Deadlocked: 2 threads wait for each other, ")


def test_nothing_found(healthy):
    (verdict,) = clrpeek_json("report", healthy)["verdicts"]
    assert verdict["text"].startswith("Nothing found: ")
    assert "3 async chains wait for a SemaphoreSlim" in verdict["details"][0]


def test_a_lock_that_is_never_released_is_pointed_out(keep):
    target = keep(troubled(LATEST, "convoy"))
    tids = [each["tid"] for each in target.info["threads"] if each["name"] == "request"]
    settle(target, dict(zip(tids, tids)), tids)
    (verdict,) = clrpeek_json("report", target, "--wait", 0)["verdicts"]
    queue, waiting, holder, holding = verdict["details"][:4]
    assert queue.startswith("If it seems stuck: 5 threads wait for the lock on Shop.Program.orders")
    assert waiting.endswith(f"Program.cs:{line_of('Park.Record(); lock (orders)')}")
    assert holder.endswith('"exporter" is sleeping') and "in Park.Here()" in holding


def test_starvation(keep):
    answer = clrpeek_json("report", keep(troubled(LATEST, "starve")), status=4)
    assert kinds(answer) == ["starvation"]
    assert answer["threads"]["thread_pool"]["queued"] == 50


def test_an_async_deadlock(keep):
    target = keep(start("awaits", LATEST, "cycle"))
    (verdict,) = clrpeek_json("report", target, status=4)["verdicts"]
    assert verdict["text"].startswith("Deadlocked: async methods await one another in ")


def test_without_retained_sizes_the_largest_type_is_named(latest):
    answer = clrpeek_json("report", latest, "--no-retained", status=4)
    assert answer["notes"][0]["text"] == "byte[] holds most of the heap."
    assert "suspects" not in answer["heap"]


@pytest.mark.parametrize("how, expected", [
    ("segv", ["in faults_store at ", "called from Crashes.Program.Crash(string) at "]),
    ("unhandled", ["Exception: System.InvalidOperationException",
                   "    thrown in Crashes.Program.Crash(string) at ", "Caused by: System.Format"]),
    ("overflow", ["Its stack of ", "The cycle: Crashes.Program.Recurse() at "]),
])
def test_crashes(how, expected, keep):
    target, core = keep(crash_core("crashes", LATEST, how))
    answer = clrpeek_json("report", core, status=4)
    (verdict,) = answer["verdicts"]
    assert (verdict["kind"], verdict["tid"]) == ("crash", target.info["facts"]["tid"])
    assert [line[:len(start)] for line, start in zip(verdict["details"], expected)] == expected
    assert "nobody catches" not in json.dumps(answer)


def test_a_core_without_a_heap(healthy, keep):
    answer = clrpeek_json("report", keep(core_of(healthy, "normal")), status=3)
    assert "stack" in answer
    assert answer["verdicts"][0]["text"].startswith("Inconclusive: not all")


@pytest.mark.parametrize("runtime", [mono.BOEHM], ids=str)
def test_boehm_costs_only_the_heap(runtime, keep):
    answer = clrpeek_json("report", keep(troubled(runtime, "deadlock")), status=4)
    assert (kinds(answer), parts(answer)) == (["deadlock"], ["stack", "threads"])
    assert not answer["complete"] and "Boehm" in answer["warnings"][0]


def test_limits_cost_only_some_parts(keep, tmp_path):
    target = keep(start("awaits", LATEST, "many", 100_000))
    answer = clrpeek_json("report", target, "--memory-limit", 1, status=3)
    assert parts(answer) == PARTS and answer["async"]["chains"][0]["count"] == 100_000
    assert answer["warnings"][0].startswith("the report lacks retained sizes: ")

    # It stalls at a read soon after the stacks are copied, until the limit lets the target go.
    words = words_of("report PID --exact --json --max-pause 2000", target)
    with stepped(words, tmp_path, at=("read", 500), do="stall") as command:
        wait_until(lambda: events(tmp_path)["acted"] and not tracers(target), "the pause ends")
        answer = parse_answer("report", command.communicate()[0])
    assert command.returncode == 3
    assert parts(answer)[0] == "stack" and "exceptions" not in answer
    assert "the report lacks " in answer["warnings"][0] and "pause" in answer["warnings"][0]
    assert target.ask("alive") == "alive"


def test_a_page_that_cannot_be_written(healthy, tmp_path):
    result = clrpeek("report", healthy, "--html", tmp_path / "absent/report.html", status=1)
    assert "absent/report.html" in result.stderr and not result.stdout


def test_the_page(latest, tmp_path, keep):
    page = tmp_path / "report.html"
    printed = clrpeek("report", latest, "--html", page, status=4).stdout
    assert "Deadlocked" in printed and "====" not in printed
    browser = keep(chromium())
    browser.get(page.as_uri())

    def texts(selector):
        return [element.text for element in browser.find_elements("css selector", selector)]

    (heading,) = texts(".verdict h3")
    assert heading.startswith("Deadlocked: 2 threads wait for each other, ")
    assert "Shop.Cache" in texts(".note")[0]
    assert len(texts("#waits .deadlocked")) == 2 and len(texts("#waits .back")) == 1
    assert HOSTILE_NAME in texts("#stack")[0] and not texts("img")
    assert "Shop.Program.Query()" in texts("#async .emphasis")
    assert any(box.startswith("Cache ") for box in texts("#treemap div"))
    assert browser.get_log("browser") == []
