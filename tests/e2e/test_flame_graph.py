"""What makes a profile readable: [GC] and [JIT], folding, labels, idle threads, and the bottom-up
view. Each job runs until a stated amount of CPU time is used, so samples come on any machine."""

import re
from xml.etree import ElementTree

import pytest
from harness import LATEST, NEWEST, clrpeek, clrpeek_json, mono_program, start
from harness.browser import chromium
from harness.profiles import HOSTS, catch_up, count, recording, start_profiled

RATE = 299
RUNTIME_FRAMES = {"[libcoreclr.so]", "[mono-sgen]"}
WIPE = "Chores.Program.Wipe(int)"
SVG = "{http://www.w3.org/2000/svg}"


def record(target, path, *requests, options=()):
    # Where perf events are denied, a recorder that waits for a CPU would miss a whole job.
    probe = clrpeek_json("top", target, "--duration", 0.01, status=(0, 3))
    with recording(target, path, "--rate", RATE, "--no-lines", *options,
                   in_step=probe["stops_threads"]) as recorder:
        for request in requests:
            target.ask(request)
            catch_up(recorder.process)
    return recorder


def first_view(path):
    """The labels from the top of the picture down to each box, with that box's class."""
    boxes = [box for box in ElementTree.parse(path).iter(SVG + "svg") if box.get("data-samples")]

    def holds(outer, inner):
        start = int(outer.get("data-start"))
        return (int(outer.get("y")) <= int(inner.get("y")) and
                start <= int(inner.get("data-start")) < start + int(outer.get("data-samples")))

    return {tuple(each.findtext(SVG + "text") for each in boxes[1:] if holds(each, box)):
            box.get("class").split()[0] for box in boxes[1:]}


def stacks_with(stacks, part):
    return [stack for stack in stacks if any(part in frame for frame in stack)]


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_collector_and_compiler_are_named(host, keep, tmp_path):
    target = keep(start_profiled(host, "chores"))
    stacks = record(target, tmp_path / "profile.folded", "collect 200", "allocate 200",
                    "compile 300", "wipe 100").stacks()
    assert count(stacks, "Program.Collect", "[GC]") and count(stacks, "Program.Allocate", "[GC]")
    assert count(stacks, "Program.Compile", "[JIT]")

    # Other native work is neither.
    assert any(RUNTIME_FRAMES.intersection(stack[stack.index(WIPE):])
               and "[JIT]" not in stack and "[GC]" not in stack
               for stack in stacks if WIPE in stack)
    assert not stacks_with(stacks, "[libclrjit.so]")


@pytest.mark.parametrize("env", [
    {"DOTNET_gcServer": "1", "DOTNET_GCHeapCount": "2", "DOTNET_PROCESSOR_COUNT": "2"},
    {"DOTNET_GCName": "libclrgc.so"}], ids=["server", "standalone"])
@pytest.mark.parametrize("runtime", [NEWEST[0], NEWEST[-1]], ids=str)
def test_other_collectors(runtime, env, keep, tmp_path):
    target = keep(start(mono_program("chores", "pdb"), runtime, env=env))
    stacks = record(target, tmp_path / "profile.folded", "collect 200",
                    options=["--threads"]).stacks()
    caller = "thread .NET Server GC" if "DOTNET_gcServer" in env else "Program.Collect"
    assert count(stacks, caller, "[GC]") and not stacks_with(stacks, "[libclrgc.so]")


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_plumbing_is_folded(host, keep, tmp_path):
    target = keep(start_profiled(host, "chores"))
    view = first_view(record(target, tmp_path / "profile.svg", "await 150", "query 150").path)
    # It runs inside the frames of the method that it awaited, and of the one that ended that.
    assert view["Program.Rest", "Program.Spin"] == "yours"
    assert view["Program.Main", "Park.Serve", "Program.Do", "Program.Query", "Program.Weigh",
                "Program.Spin"] == "yours"


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_idle_threads_are_told_from_waiting_ones(host, keep):
    target = keep(start_profiled(host, "chores"))

    def table(*options):
        return clrpeek("top", target, "--wall", "--duration", 0.1, "--top", 0, *options).stdout

    timers_loop = re.compile(r"TimerQueue.TimerThread\n|Scheduler.SchedulerThread\n")
    working = table("--all-frames")
    assert "  Program.Blocked\n" in working and "  Console.ReadLine\n" in working
    assert "--idle adds" in working and not timers_loop.search(working)
    assert timers_loop.search(table("--all-frames", "--idle"))

    folded = table("--callers")
    assert "  Console.ReadLine\n" in folded and "StreamReader.ReadBuffer" in working
    assert "StreamReader.ReadBuffer" not in folded
    assert re.search(r"% +called by .*Program.Blocked\n", folded)

    answer = clrpeek_json("top", target, "--wall", "--duration", 0.1, "--callers")
    assert 0 < answer["idle"] < answer["samples"] == sum(row["own"] for row in answer["methods"])
    origins = {row["method"]: row.get("origin") for row in answer["methods"]}
    assert (origins["Chores.Program.Blocked()"], origins["System.Console.ReadLine()"]) == (
        "user", "framework")
    assert all(sum(caller["own"] for caller in row["callers"]) <= row["own"]
               for row in answer["methods"])


def test_views_in_a_browser(keep, tmp_path):
    target = keep(start_profiled(LATEST, "chores"))
    cpu = record(target, tmp_path / "cpu.svg", "query 200", "collect 200")
    target.wait_parked()
    wall = tmp_path / "wall.svg"
    clrpeek("record", target, "--wall", "--duration", 0.1, "-o", wall)
    with chromium() as browser:
        def boxes(part):
            return browser.execute_script("""
                return boxes.filter(box => box.name.includes(arguments[0])).map(box => ({
                    row: box.row / ROW, samples: box.end - box.start,
                    title: box.node.children[0].textContent,
                    fill: getComputedStyle(box.node.children[1]).fill,
                    text: box.node.children[2].textContent,
                    isDrawn: box.node.getBoundingClientRect().bottom > 0 &&
                        box.row < area.height.baseVal.value}))""", part)

        def samples(part):
            return sum(box["samples"] for box in boxes(part))

        def widest(part):
            return max(boxes(part), key=lambda box: box["samples"])

        def switch(name):
            browser.find_element("id", name).click()

        browser.get(cpu.path.as_uri())
        query, spun = widest("Program.Query"), samples("Program.Spin")
        assert query["title"].startswith("Chores.Program.Query(int)\n")
        assert widest("Program.Main")["text"] == "Program.Main"
        assert not browser.find_elements("id", "idle") and not boxes("coreclr_execute_assembly")
        assert widest("Program.Weigh")["row"] == query["row"] + 1

        switch("all-frames")
        assert boxes("coreclr_execute_assembly") and samples("Program.Spin") == spun
        assert re.fullmatch(r"Chores.Program.Query\(int\)\n\d+ samples, \d+\.\d\d%",
                            widest("Program.Query")["title"])
        assert all(box["isDrawn"] for box in boxes(""))
        fills = [boxes(part)[0]["fill"] for part in ("Program.Query", "System.Linq", "[GC]")]
        assert fills[0] == query["fill"] and len(set(fills)) == 3

        switch("all-frames")
        switch("bottom-up")
        assert boxes("all")[0]["samples"] == cpu.samples and samples("Program.Spin") == spun
        # Each is a caller too, if a sample has met it in the kernel or in the C library.
        for leaf in "Program.Spin", "[GC]":
            assert min(box["row"] for box in boxes(leaf)) == 1
        (own,) = (box["samples"] for box in boxes("Program.Spin") if box["row"] == 1)
        assert (2, own) in [(box["row"], box["samples"]) for box in boxes("Program.Weigh")]

        # Where the room is short, the class gives way to the method.
        shorten = "return shorten({isMethod: true, label: 'OrdersController.Get'}, arguments[0])"
        assert [browser.execute_script(shorten, room) for room in (20, 11, 5)] == [
            "OrdersController.Get", "Orders\u2026Get", "Get"]

        browser.get(wall.as_uri())
        assert boxes("Program.Blocked") and not boxes("TimerThread")
        working = boxes("all")[0]["samples"]
        switch("idle")
        switch("all-frames")
        assert boxes("TimerThread") and boxes("all")[0]["samples"] > working
        assert browser.get_log("browser") == []
