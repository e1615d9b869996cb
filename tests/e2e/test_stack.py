"""`stack` on every kind of frame, on each runtime, live and from each kind of core."""

import re
from pathlib import Path

import pytest

import cpus
import csharp
from harness import CORE_KINDS, OLDEST, clrpeek_json, core_of, oracle, start
from harness.frames import (assert_reaches_thread_start, assert_same_as_clrmd, by_tid, frame_of,
                            in_order, managed, methods, parked)

SOURCES = csharp.PROGRAMS / "stacks"
# These cores lack the heap, and so thread names, messages and assemblies that were never files.
SMALL_CORES = ("normal", "triage")
NEEDS_MEMORY = {"from-bytes", "emit", "dynamic-method", "expression"}

# For each thread, methods that it must show, innermost first.
METHODS = {
    "tier0": ["Park.Here()", "Stacks.Tiers.Cold()"],
    "tier1": ["Stacks.Tiers.Hot()", "Stacks.Tiers.CallUntilHot()"],
    "osr": ["Stacks.Tiers.Loop()"],
    "ready-to-run": [
        "Stacks.Tiers.Compare(int, int)",
        "System.Collections.Generic.List<int>.Sort(System.Comparison<int>)"],
    "stackalloc": ["Stacks.Tiers.Allocate(int)"],
    "big-frame": ["Stacks.Tiers.Touch(ref Stacks.Tiers.Large)", "Stacks.Tiers.BigFrame()"],
    "deep": ["Stacks.Tiers.Recurse(int)"] * 301,
    "null": ["Stacks.Exceptions.AfterNull()",
             "Stacks.Exceptions.Dereference(Stacks.Exceptions.Cell)",
             "Stacks.Exceptions.AfterNull()"],
    "cctor": ["Stacks.Loading.SlowToStart.static SlowToStart()", "Stacks.Loading.ReadStatic()"],
    "prestub": ["Stacks.Loading.StuckContext.Load(System.Reflection.AssemblyName)",
                "Plugin.Entry.NeedsLazy(string, object)",
                "Plugin.Entry.CallLazily(System.Func<int>)"],
    "collectible": ["Plugin.Entry.Run(System.Func<int>)"],
    "from-bytes": ["Embedded.Entry.Run(System.Func<int>)"],
    "emit": ["Emitted.Proxy.Forward(int)"],
    "reflection": ["Stacks.Loading.Reflected(int)"],
    "generic-shared": ["Stacks.Box<T>.Run<int>(T, int)"],
    "generic-exact": ["Stacks.Box<long>.Run<double>(long, double)"],
    "parameters": ["Stacks.Names.Inner.Inner(byte[], System.Collections.Generic.List<string>, "
                   "int[,], ref long)"],
    "async": ["Stacks.Names.FetchAsync(System.Threading.Tasks.Task, string)"],
    "iterator": ["Stacks.Names.Numbers(int)"],
    "lambda": ["Stacks.Names.WithLambda(string)+lambda(int)", "Stacks.Names.WithLambda(string)"],
    "local-function": ["Stacks.Names.WithLocal(int)+Local(string)", "Stacks.Names.WithLocal(int)"],
    "Überweisung 送金 🙂": ["Stacks.Names.Größe()"],
}

# While a handler runs, StackTrace gives only the line that the exception left its method from. We
# also show the handler, and the frames that threw: they say where the exception came from.
ABOVE_PARENT = {
    "catch": ["// in the catch", "=> throw new InvalidOperationException"],
    "finally": ["// in the finally", "=> throw new InvalidOperationException"],
    "null": ["// after the null", "=> cell.Value"],
    "inner": ["// in the outer catch", "throw new OrderException"],
}


def above_parent(name, runtime):
    # .NET 8 really unwinds the stack of a handler that throws.
    return ABOVE_PARENT.get(name, [])[:1 if (name, runtime.major) == ("inner", 8) else None]


def line_of(file, text):
    lines = (SOURCES / file).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if re.search(text, line)]
    return number


@pytest.fixture(scope="session")
def clrmd(stacks):
    return oracle("stacks", stacks)


@pytest.fixture(scope="session")
def answers(stacks):
    """Each core is deleted as soon as it has been read."""
    found = {}

    def answer_from(source):
        if source == "live":
            return clrpeek_json("stack", stacks)
        with core_of(stacks, source) as core:
            return clrpeek_json("stack", core, status=(0, 3) if source in SMALL_CORES else 0)

    def remembered(source):
        if source not in found:
            found[source] = answer_from(source)
        return found[source]

    return remembered


@pytest.fixture(params=["live", *CORE_KINDS])
def source(request):
    return request.param


@pytest.fixture
def answer(answers, source):
    return answers(source)


@pytest.fixture
def threads(answer, stacks):
    return parked(answer, stacks)


def check_against_clrmd(answer, clrmd, target, without=()):
    ours = by_tid(answer)
    # ClrMD gives 0 as the IL offset of an OSR frame; the test of lines covers that one.
    no_offsets = {parked(answer, target)[name]["tid"] for name in ("osr", *without)}
    assert len(clrmd["threads"]) > len(target.info["threads"])
    frames = [frame for thread in clrmd["threads"] for frame in managed(thread)]
    assert sum("il_offset" in frame for frame in frames) > len(frames) / 2
    for theirs in clrmd["threads"]:
        assert ours[theirs["tid"]]["managed_id"] == theirs["managed_id"]
        assert_same_as_clrmd(ours[theirs["tid"]], theirs, theirs["tid"] not in no_offsets)


def check_lines(answer, target, without=()):
    threads = parked(answer, target)
    for own in target.info["threads"]:
        if own["name"] in without:
            continue
        # The method under the prestub is not compiled yet, so it has no place in its source.
        expected = [(frame["file"], frame["line"]) for frame in own["frames"]
                    if frame["file"] and frame["name"] != "NeedsLazy"]
        expected[:0] = [(expected[0][0], line_of("Exceptions.cs", re.escape(text)))
                        for text in above_parent(own["name"], target.runtime)]
        actual = [(frame["file"], frame["line"]) for frame in managed(threads[own["name"]])
                  if "file" in frame and not frame["method"].startswith("Park.")]
        assert expected and actual == expected, own["name"]


def test_target_and_order_of_threads(answer, stacks, source):
    target = dict(answer["target"])
    assert target.pop("longest_stop_us") <= target["pause_us"] and target.pop("consistent")
    assert target.pop("pause_us") == 0 or source == "live"
    assert bool(target.pop("captured_at", None)) == (source == "live")
    assert target.pop("live") == (source == "live") and "dotnet" in target.pop("command")
    assert target == {"runtime": "coreclr", "version": stacks.runtime.version,
                      "arch": cpus.HOST.name, "pid": stacks.pid}
    others = sorted(set(stacks.thread_status()) - {stacks.pid})
    assert [thread["tid"] for thread in answer["threads"]] == [stacks.pid, *others]
    assert "crash" not in answer


def test_every_thread_unwinds_to_its_start(answer):
    for thread in answer["threads"]:
        assert_reaches_thread_start(thread)


def test_frames_equal_clrmd(answer, clrmd, stacks, source):
    check_against_clrmd(answer, clrmd, stacks, NEEDS_MEMORY if source in SMALL_CORES else ())


def test_lines_equal_the_programs_own_stack_trace(answer, stacks, source):
    check_lines(answer, stacks, NEEDS_MEMORY if source in SMALL_CORES else ())


@pytest.mark.parametrize("oldest", OLDEST, ids=str)
def test_oldest_patch(oldest):
    with start("stacks", oldest) as target, target.stopped():
        answer = clrpeek_json("stack", target)
        assert answer["target"]["version"] == oldest.version
        check_against_clrmd(answer, oracle("stacks", target), target)
        check_lines(answer, target)
        assert all(thread["name"] == name for name, thread in parked(answer, target).items())


def test_method_names(threads, source):
    wrong = {name: methods(threads[name]) for name, expected in METHODS.items()
             if not (source in SMALL_CORES and name in NEEDS_MEMORY)
             and not in_order(expected, methods(threads[name]))}
    assert not wrong
    assert frame_of(threads["collectible"], "Entry.Run")["module"] == "Plugin.dll"
    assert frame_of(threads["ready-to-run"], ".Sort(")["module"] == "System.Private.CoreLib.dll"
    if source not in SMALL_CORES:
        assert frame_of(threads["dynamic-method"], "MadeAtRunTime(int)")["kind"] == "managed"
        assert frame_of(threads["expression"], "lambda_method")["kind"] == "managed"


def test_thread_names_and_ids(threads, stacks, source):
    for own in stacks.info["threads"]:
        thread = threads[own["name"]]
        assert thread["managed_id"] == own["managed_id"]
        if source not in SMALL_CORES or "name" in thread:
            assert thread["name"] == own["name"]


def test_funclets_are_marked(threads, runtime):
    marked = {name: [frame["method"] for frame in managed(thread) if frame.get("funclet")]
              for name, thread in threads.items()}
    assert {name: found for name, found in marked.items() if found} == {
        "catch": ["Stacks.Exceptions.InCatch()"],
        "finally": ["Stacks.Exceptions.InFinally()"],
        "filter": ["Stacks.Exceptions.InFilter()"],
        "null": ["Stacks.Exceptions.AfterNull()"],
        "inner": ["Stacks.Exceptions.Nested()"] * len(above_parent("inner", runtime)),
    }


def test_prestub_names_the_method_being_compiled(threads):
    frame = frame_of(threads["prestub"], "NeedsLazy")
    assert (frame["kind"], frame["transition"]) == ("runtime", "PrestubMethodFrame")


def test_pinvoke_has_a_stub_frame_only_when_not_inlined(runtime, threads):
    def stubs(name):
        return [frame for frame in threads[name]["frames"] if frame["kind"] == "managed-to-native"]

    assert stubs("pinvoke-inlined") == []
    frames, (stub,) = threads["pinvoke-stub"]["frames"], stubs("pinvoke-stub")
    call = frames[frames.index(stub) - 1]
    assert call["transition"] == "InlinedCallFrame"
    # Up to .NET 10 a stub may serve several imports. The runtime's record of the call tells which.
    imported = "Stacks.Interop.fixture_block_named(string, int)"
    assert (call.get("method"), stub["method"]) == (
        (None, imported) if runtime.major >= 11 else (imported, "IL_STUB_PInvoke(string, int)"))


@pytest.mark.parametrize("name, inner, native, outer", [
    ("pinvoke-inlined", [], ["wait", "fixture_block"], "Inlined()"),
    ("pinvoke-stub", [], ["wait", "fixture_block_named"], "ThroughStub()"),
    ("signal-handler", [], ["wait", "on_signal", "fixture_block_in_handler"], "InSignalHandler()"),
    ("callback", ["FromNative(int)"], ["relay", "fixture_call"], "CallsBack()"),
    ("delegate-callback", ["FromDelegate(int)"], ["relay", "fixture_call"], "CallsDelegateBack()"),
], ids=lambda value: value if isinstance(value, str) and "(" not in value else "")
def test_native_frames_lie_between_managed_ones(threads, name, inner, native, outer):
    demangled = {"wait": "fixture::Gate::wait(int)", "on_signal": "fixture::on_signal(int)",
                 "relay": "fixture::relay<int>(int (*)(int))"}
    frames = [frame for frame in threads[name]["frames"] if frame.get("module") == "libfixture.so"]
    assert [(frame["kind"], frame["method"].removeprefix("int "), Path(frame["file"]).name,
             frame["line"]) for frame in frames] == [
        ("native", demangled.get(function, function), "fixture.cpp",
         line_of("fixture.cpp", f"at: {function}$")) for function in native]
    assert in_order([*(f"Stacks.Interop.{method}" for method in inner),
                     *(frame["method"] for frame in frames), f"Stacks.Interop.{outer}"],
                    methods(threads[name]))


def chain(exception):
    if exception is None:
        return []
    return [(exception["type"], exception["message"]), *chain(exception.get("inner"))]


@pytest.mark.parametrize("source", ["live", "withheap", "full", "gcore"])
def test_exceptions_in_flight(threads):
    found = {name: chain(thread["exception"]) for name, thread in threads.items()
             if "exception" in thread}
    assert [kind for kind, _ in found.pop("null")] == ["System.NullReferenceException"]
    assert found == {
        **{name: [("System.InvalidOperationException", f"for the {name}")]
           for name in ("catch", "finally", "filter")},
        "inner": [("Stacks.OrderException", "order 17 failed"),
                  ("System.TimeoutException", "no answer"),
                  ("System.FormatException", "größe \x1b[31m 🙂")],
    }
