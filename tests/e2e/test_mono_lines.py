"""Mono's frames under an exception's handlers, and its lines in optimised code."""

import re

import pytest

import cpus
import mono
from harness import LATEST, clrpeek, clrpeek_json, core_of, mono_program, start, start_mono
from harness.frames import assert_reaches_thread_start, frame_of, methods, parked

SOURCE = (mono.PROGRAMS / "optimised/Program.cs").read_text().splitlines()
DOUBT = "without --debug, Mono has one offset for this and earlier lines"


def mark_at(frame):
    return SOURCE[frame["line"] - 1].partition("// ")[2]


def marked_frames(thread):
    return [(mark_at(frame), frame.get("funclet", False)) for frame in thread["frames"]
            if frame.get("file", "").endswith("Program.cs") and mark_at(frame)]


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
@pytest.mark.parametrize("symbols, options", [("mdb", []), ("pdb", ["--debug"])])
def test_the_frames_that_threw_lie_under_a_handler(runtime, symbols, options, keep):
    target = keep(start_mono(mono_program("optimised", symbols), runtime, options=options))
    for source in (target, keep(core_of(target, "gcore"))):
        threads = parked(clrpeek_json("stack", source), target)
        faulting = [("filter", True), ("faulter", False), ("filter's try", False)]
        assert marked_frames(threads["fault"]) == faulting
        assert marked_frames(threads["filter"]) == [
            ("filter", True), ("thrower", False), ("filter's try", False)]
        assert marked_frames(threads["cast"]) == [
            ("filter", True), ("cast", False), ("filter's try", False)]
        assert marked_frames(threads["nested"]) == [
            *faulting, ("finally", True), ("thrower", False), ("finally's try", False)]
        assert threads["nested"]["exception"]["type"] == "System.NullReferenceException"
        assert marked_frames(threads["no exception"]) == [("finally", False)]
        assert "exception" not in threads["no exception"]
        for thread in threads.values():
            assert_reaches_thread_start(thread)


@pytest.mark.parametrize("then", [[], ["fault"]] if cpus.HOST is cpus.ARM64 else [[]], ids=len)
def test_a_thread_that_was_aborted_while_it_ran(then, keep):
    """Only a signal can stop it, and Mono then makes up a call to its own code."""
    target = keep(start_mono("aborted", mono.DEBIAN, *then,
                             env={"MONO_THREADS_SUSPEND": "preemptive"}))
    thread = parked(clrpeek_json("stack", target, status=(3 if then else 0,)), target)["aborted"]
    own = [name for name in methods(thread) if name.startswith("Program.")]
    if then:
        assert own == ["Program.Work()"] and not thread["complete"]
        assert "no longer has the registers" in thread["problem"]
    else:
        assert own == ["Program.Work()", "Program.Spin()", "Program.CallSpin()", "Program.Work()"]
        assert_reaches_thread_start(thread)


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
@pytest.mark.parametrize("options", [[], ["--debug"]], ids=str)
def test_a_line_of_optimised_code_is_right_or_marked(runtime, options, keep):
    target = keep(start_mono(mono_program("optimised", "pdb"), runtime, options=options))
    status = 0 if options else 3
    threads = parked(clrpeek_json("stack", target, status=status), target)
    for name, method in [("plain", "Plain"), ("catch", "Catch"), ("catch thrown", "CatchThrown"),
                         ("handover", "Handover"), ("swap", "Swap")]:
        frame = frame_of(threads[name], f"Program.{method}(")
        assert mark_at(frame) == name and "line_uncertain" not in frame

    # Its first throw is in a trace that ExceptionDispatchInfo captured.
    shown = clrpeek("show", target, "System.FormatException").stdout
    assert mark_at({"line": int(re.search(r"BrokenHandover.*:(\d+)$", shown, re.M)[1])}) == "broken"

    # A cast that fails calls the runtime, and shares its point with the call on the next line.
    cast = frame_of(threads["cast"], "Program.Cast")
    if options:
        assert mark_at(cast) == "cast" and "line_uncertain" not in cast
    else:
        assert cast["line_uncertain"] and cast["line_problem"] == DOUBT
    text = clrpeek("stack", target, status=status).stdout
    assert text.count(f"  [uncertain line: {DOUBT}]\n") == (not options)


@pytest.mark.parametrize("launch, runtime", [(start_mono, mono.DEBIAN), (start, LATEST)],
                         ids=["mono", "dotnet"])
def test_an_exception_that_is_cut_says_so(launch, runtime, keep):
    target = keep(launch(mono_program("optimised"), runtime, "deep"))
    answer = clrpeek_json("stack", target, status=3)
    assert "only the first 64 of an exception and its causes are shown" in answer["warnings"]
    assert parked(answer, target)["deep"]["exception"]["message"] == "x" * 8192 + "…"
