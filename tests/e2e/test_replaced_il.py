"""Lines and variables of methods whose IL a profiler rewrote, or hot reload replaced."""

import json
import re
import shutil

import pytest

import csharp
from harness import LATEST, NEWEST, OLDEST, clrpeek, clrpeek_json, core_of, program, start
from harness.commands import run
from harness.frames import frame_of, parked
from harness.target import samples

REWRITTEN = csharp.PROGRAMS / "rewritten/Rewritten.cs"
SUBJECT = csharp.PROGRAMS / "hot_reload/Subject.cs.in"
NO_MAP = "a profiler rewrote the method and gave no map of its IL"
EDITED = "hot reload changed the method"


def marked(source, mark):
    (number,) = (number for number, text in enumerate(source.read_text().splitlines(), 1)
                 if text.endswith(f"// {mark}"))
    return number


def place(frame):
    """A frame's line, or why it has none."""
    assert ("line" in frame) != ("line_problem" in frame), frame
    assert ("line" in frame) == ("il_offset" in frame), frame
    return frame.get("line") or frame["line_problem"]


def values(frame):
    return {each.get("name", each["role"]): each.get("value")
            for each in frame["variables"]}


def frames_in(value, method):
    """Every frame of a method, anywhere in an answer."""
    if isinstance(value, dict):
        if "kind" in value and method in value.get("method", ""):
            return [value]
        value = list(value.values())
    return [frame for item in value for frame in frames_in(item, method)] \
        if isinstance(value, list) else []


# ---- Profilers ----

def profiled(runtime, how, **env):
    return start("rewritten", runtime, env={
        "CORECLR_ENABLE_PROFILING": "1", "REWRITE": how,
        "CORECLR_PROFILER": "{11111111-1111-1111-1111-111111111111}",
        "CORECLR_PROFILER_PATH": str(program("rewritten").with_name("libprofiler.so")), **env})


def runtimes_line(target, thread):
    return next(each["frames"][0]["line"] for each in target.info["threads"]
                if each["name"] == thread)


def sampled_lines(target, folder):
    target.ask("spin")
    output = folder / "profile.speedscope.json"
    lines = set()
    for _ in samples(1, lambda: lines):
        result = clrpeek("record", target, "--duration", "0.3", "--stop-threads", "-o", output,
                         status=(0, 3))
        frames = json.loads(output.read_text())["shared"]["frames"]
        lines = {frame.get("line") for frame in frames if "Patched.Spin" in frame["name"]}
    return lines, result


@pytest.mark.parametrize("how", ["rejit-map", "load-map", "jit-map", "rejit-same"])
def test_lines_are_the_runtimes_own_where_it_has_a_map(runtime, keep, how, tmp_path):
    target = keep(profiled(runtime, how))
    threads = parked(clrpeek_json("stack", "--args", target), target)
    for name in ("work", "generic", "early"):
        line = place(frame_of(threads[name], "Patched."))
        assert line == runtimes_line(target, name) == marked(REWRITTEN, name.upper())
    assert values(frame_of(threads["work"], "Patched.Work")) == {
        "count": 41, "name": "kettle", "local": 42}

    (thrower,) = frames_in(clrpeek_json("show", target, "System.InvalidOperationException"), "Fail")
    assert place(thrower) == target.info["facts"]["thrown_at"] == marked(REWRITTEN, "FAIL")
    assert sampled_lines(target, tmp_path)[0] == {marked(REWRITTEN, "SPIN")}


@pytest.mark.parametrize("how", ["rejit", "load", "jit"])
def test_lines_are_left_out_without_a_map(runtime, keep, how, tmp_path):
    target = keep(profiled(runtime, how))
    assert runtimes_line(target, "work") != marked(REWRITTEN, "WORK")
    answer = clrpeek_json("stack", "--args", target, status=3)
    assert answer["warnings"] == [f"some frames in rewritten.dll have no line: {NO_MAP}"]
    threads = parked(answer, target)
    work = frame_of(threads["work"], "Patched.Work")
    assert place(work) == place(frame_of(threads["generic"], "Patched.")) == NO_MAP
    assert values(work).items() >= {"count": 41, "name": "kettle"}.items()
    assert place(frame_of(threads["work"], "Untouched")) == marked(REWRITTEN, "UNTOUCHED")
    # This call began before the request for ReJIT.
    assert place(frame_of(threads["early"], "Patched.")) == (
        marked(REWRITTEN, "EARLY") if how == "rejit" else NO_MAP)
    assert f"Patched.Work(int, string)  [no line: {NO_MAP}]\n" in clrpeek(
        "stack", target, status=3).stdout

    shown = clrpeek_json("show", target, "System.InvalidOperationException", status=3)
    assert [place(frame) for frame in frames_in(shown, "Fail")] == [NO_MAP]
    lines, result = sampled_lines(target, tmp_path)
    assert lines == {None} and result.returncode == 3
    assert re.search(rf"lines of \S*Patched\.Spin.* are left out: {NO_MAP}", result.stderr)


@pytest.mark.parametrize("how", ["rejit-map-locals", "jit-map-locals"])
@pytest.mark.parametrize("oldest", OLDEST, ids=str)
def test_locals_that_a_profiler_declared_are_left_out(oldest, keep, how):
    target = keep(profiled(oldest, how))
    clrpeek_json("stack", target)
    answer = clrpeek_json("stack", "--args", target, status=3)
    work = frame_of(parked(answer, target)["work"], "Patched.Work")
    assert place(work) == runtimes_line(target, "work") == marked(REWRITTEN, "WORK")
    assert values(work) == {"count": 41, "name": "kettle"}
    assert "a profiler gave the method other locals" in work["variables_problem"]


@pytest.mark.parametrize("how", ["rejit-map", "jit-map"])
def test_cores_of_a_profiled_program(runtime, keep, how):
    target = keep(profiled(runtime, how))
    for kind in ("withheap", "normal"):
        with core_of(target, kind) as core:
            answer = clrpeek_json("stack", core, status=0 if kind == "withheap" else (0, 3))
        thread = parked(answer, target)["work"]
        found = place(frame_of(thread, "Patched.Work"))
        # A small core may lack the profiler's records.
        assert found == marked(REWRITTEN, "WORK") or (
            not answer["complete"] and "cannot be read" in found)
        assert place(frame_of(thread, "Untouched")) == marked(REWRITTEN, "UNTOUCHED")


@pytest.mark.parametrize("how", ["nothing", "load", "rejit-map"])
def test_a_rewritten_method_that_asks_to_be_inlined(keep, how):
    target = keep(profiled(LATEST, how, DOTNET_RichDebugInfo="1"))
    answer = clrpeek_json("stack", target, status=3 if how == "load" else 0)
    frame = frame_of(parked(answer, target)["inlined"], "Patched.Small")
    assert frame.get("inlined", False) == (how != "rejit-map")
    assert place(frame) == (NO_MAP if how == "load" else marked(REWRITTEN, "SMALL"))


# ---- Hot reload ----

@pytest.fixture(scope="module")
def subject(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hot_reload")
    generator = program("hot_reload")
    run(NEWEST[0].host, generator, SUBJECT, folder)
    shutil.copy(generator.with_suffix(".runtimeconfig.json"), folder / "subject.runtimeconfig.json")
    return folder / "subject.dll"


def reloading(subject, runtime):
    return start(subject, runtime, env={"DOTNET_MODIFIABLE_ASSEMBLIES": "debug"})


def ask(target, *requests):
    for request in requests:
        target.ask(request)
    target.wait_parked()


def threads_of(source, status):
    answer = clrpeek_json("stack", "--args", source, status=status)
    return {thread.get("name"): thread for thread in answer["threads"]}


def assert_as_built(thread):
    work = frame_of(thread, "Subject.Work")
    assert place(work) == marked(SUBJECT, "WORK")
    assert values(work) == {"count": 41, "price": 42}


def assert_edited(thread):
    work, caller = frame_of(thread, "Subject.Work"), frame_of(thread, "Subject.Unedited")
    assert place(work) == EDITED
    assert values(work) == {"count": 41} and EDITED in work["variables_problem"]
    assert place(caller) == marked(SUBJECT, "UNEDITED") and values(caller) == {"size": 3}


@pytest.mark.parametrize("version", [*OLDEST, *NEWEST], ids=str)
def test_only_frames_of_the_files_il_keep_lines_and_locals(subject, version, keep):
    target = keep(reloading(subject, version))
    ask(target, "start old")
    assert_as_built(threads_of(target, 0)["old"])

    ask(target, "apply 1")
    assert_as_built(threads_of(target, 0)["old"])
    ask(target, "start first")
    for source in [target, *([keep(core_of(target))] if version in NEWEST else [])]:
        threads = threads_of(source, 3)
        assert_as_built(threads["old"])
        assert_edited(threads["first"])

    ask(target, "apply 2", "start second")
    threads = threads_of(target, 3)
    for name in ("first", "second"):
        assert_edited(threads[name])
    # Up to .NET 10, nothing tells the first edit's code from the file's any more.
    (assert_as_built if version.major >= 11 else assert_edited)(threads["old"])


def test_awaits_and_traces_after_hot_reload(subject, runtime, keep):
    def places(answer, method):
        return {frame.get("line") or frame["line_problem"] for frame in frames_in(answer, method)}

    target = keep(reloading(subject, runtime))
    ask(target, "start old")
    assert places(clrpeek_json("async", target), ".EditedAsync") == {
        marked(SUBJECT, "EDITED_AWAIT")}

    ask(target, "apply 1", "start first")
    chains = clrpeek_json("async", target, status=3)
    assert places(chains, ".EditedAsync") == {EDITED}
    assert places(chains, ".UneditedAsync") == {marked(SUBJECT, "UNEDITED_AWAIT")}
    shown = clrpeek_json("show", target, "System.InvalidOperationException", status=3)
    assert places(shown, "Subject.Fail") == {marked(SUBJECT, "FAIL"), EDITED}
