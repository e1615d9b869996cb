"""Stacks of parked Mono programs, against what the runtime says of itself."""

import ctypes.util
import os
import re
import shutil

import cpus
import mono
import pytest
from harness import (BUILD, LATEST, Target, clrpeek, clrpeek_json, core_of, mono_program, start,
                     start_mono, wait_until)
from harness.commands import ps, run
from harness.elfcore import Core
from harness.frames import (assert_reaches_thread_start, by_tid, frame_of, in_order, managed,
                            methods, parked)
from harness.soft_debugger import SoftDebugger
from harness.thread_dump import assert_same_as_dump, thread_dump, without_throwers

EXTERN_METHODS = {"call_back", "InternalInvoke"}
SAVED_REGISTERS = {cpus.X86_64: {"rip", "rbp", "rbx"}, cpus.ARM64: {"pc", "fp", "x19"}}
NOT_KEPT = ("no values for some methods: Mono keeps the locations of variables only under "
            "--debug=mdb-optimizations")


@pytest.fixture(scope="module", params=mono.VERSIONS, ids=str)
def target(request):
    with start_mono("stacks", request.param) as started:
        yield started


@pytest.fixture(scope="module")
def threads(target):
    return parked(clrpeek_json("stack", target), target)


def own_frames(thread):
    return [frame for frame in without_throwers(thread["frames"])
            if frame["kind"] in ("managed", "interpreted") and "transition" not in frame]


@pytest.mark.parametrize("runtime", [*mono.ALL, mono.WITH_SYMBOLS], ids=str)
def test_frames_and_offsets_equal_the_runtimes_dump(runtime, keep):
    target = keep(start_mono("stacks", runtime))
    answer = clrpeek_json("stack", target)
    assert answer["target"]["runtime"] == "mono"
    assert answer["target"]["version"].startswith(runtime.version + ".")
    assert answer["warnings"] == []
    for thread in answer["threads"]:
        assert_reaches_thread_start(thread)

    ours = parked(answer, target)
    for said in target.info["threads"]:
        assert (ours[said["name"]]["name"], ours[said["name"]]["managed_id"]) == (
            said["name"], said["managed_id"])
    for name, frames in thread_dump(target, ours).items():
        assert_same_as_dump(ours[name], frames)

    listed = ps()[target.pid]
    assert (listed["runtime"], listed["version"]) == ("mono", answer["target"]["version"])


@pytest.mark.parametrize("runtime, symbols, options", [
    (mono.DEBIAN, "mdb", []), (mono.CONDA, "pdb", []),
    (mono.DEBIAN, "pdb", ["--interpreter"]), (mono.CONDA, "mdb", ["--interpreter"])], ids=str)
def test_lines_equal_the_programs_own_stack_trace(runtime, symbols, options, keep):
    program = mono_program("stacks", symbols)
    told = keep(start_mono(program, runtime, options=["--debug", *options]))
    # Without --debug the interpreter has no IL offsets, and those of csc's code are less exact.
    plain = [] if options or symbols == "pdb" else [keep(start_mono(program, runtime))]
    for target in [told, *plain]:
        ours = parked(clrpeek_json("stack", target), target)
        for said in told.info["threads"]:
            wanted = [(frame["file"], frame["line"]) for frame in said["frames"]
                      if "Program.cs" in (frame["file"] or "")]
            found = [(frame["file"], frame["line"]) for frame in own_frames(ours[said["name"]])
                     # The runtime finds no lines in another domain.
                     if "Program.cs" in frame.get("file", "") and frame["domain"] == "stacks.exe"]
            assert found == wanted, said["name"]
        assert frame_of(ours["values"], "Weigh")["line"]


def test_names(threads):
    assert in_order(["System.Threading.Thread.SleepInternal(int)", "Park.Here()",
                     "Shop.Shelf<T>.Slot.Hold<U>(T, U[][,], out int)", "Shop.Shelf<T>.OfClass(T)",
                     "Shop.Program.Main(string[])+lambda()"], methods(threads["generic"]))
    assert "Shop.Shelf<Shop.Point>.OfClass(Shop.Point)" in methods(threads["generic of a struct"])
    assert "Shop.Program.Later()" in methods(threads["pool"])
    assert "Conjured(string)" in methods(threads["dynamic"])

    shared = frame_of(threads["shared library code"], "List<T>.ForEach(System.Action<T>)")
    assert shared["precompiled"] and shared["module"] == "mscorlib.dll"


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_program_compiled_ahead_of_time(runtime, tmp_path, keep):
    shutil.copytree(mono_program("stacks").parent, tmp_path, dirs_exist_ok=True)
    # Only this mode compiles generic instances too.
    run(runtime.program, "--aot=hybrid", tmp_path / "stacks.exe", cwd=tmp_path)
    target = keep(start_mono(tmp_path / "stacks.exe", runtime))
    ours = parked(clrpeek_json("stack", "--actual-methods", target), target)
    for name, frames in thread_dump(target, ours).items():
        assert_same_as_dump(ours[name], frames)
    assert clrpeek_json("methods", target, "Shop.*:*")["complete"]
    for name, method in [
            ("generic of a struct", "Shop.Shelf<Shop.Point>.OfClass(Shop.Point)"),
            ("generic of a struct", "Shop.Shelf<Shop.Point>.OfInstance(Shop.Point)"),
            ("generic", "Shop.Shelf<T>.OfClass(T)"), ("finally", "Shop.Program.InFinally(")]:
        assert frame_of(ours[name], method)["precompiled"]
    assert frame_of(ours["generic"], "Hold")["actual_method"] == (
        "Shop.Shelf<Shop.Item>.Slot.Hold<string>(Shop.Item, string[][,], out int)")
    assert ours["null"]["exception"]["type"] == "System.NullReferenceException"


def test_kinds_and_domains(threads):
    seen = [(frame["kind"], frame.get("transition"), frame.get("method", "").split("(")[0])
            for frame in threads["callback"]["frames"]]
    assert in_order([("managed", None, "Shop.Program.Called"),
                     ("managed", "native-to-managed", "Shop.Program.Called"),
                     ("native", None, "call_back"),
                     ("managed-to-native", None, "Shop.Program.call_back")], seen)
    assert "foreign_main" in methods(threads["foreign"])
    assert frame_of(threads["initializer"], "generic_trampoline")["kind"] == "trampoline"
    assert frame_of(threads["domain"], "Shop.Lodger.Visit")["domain"] == "tenant"
    assert frame_of(threads["domain"], "Shop.Tenant.Stay")["domain"] == "stacks.exe"


def test_text_folds_wrappers(target):
    assert "runtime_invoke" not in clrpeek("stack", target).stdout
    assert "Shop.Program.Alone()  [synchronized]" in clrpeek("stack", "--all-frames", target).stdout


@pytest.mark.parametrize("runtime, symbols, options", [
    (mono.DEBIAN, "mdb", []), (mono.DEBIAN, "pdb", []), (mono.CONDA, "pdb", []),
    (mono.CONDA, "mdb", ["--debug"])], ids=str)
def test_exceptions_in_flight(runtime, symbols, options, keep):
    target = keep(start_mono(mono_program("stacks", symbols), runtime, options=options))
    threads = parked(clrpeek_json("stack", target), target)
    thrown = {name: thread["exception"]["type"] for name, thread in threads.items()
              if "exception" in thread}
    assert thrown == {"finally": "System.InvalidOperationException",
                      "filter": "System.InvalidOperationException",
                      "null": "System.NullReferenceException",
                      "division": "System.DivideByZeroException",
                      "catch": "System.NullReferenceException",
                      "inner catch": "System.InvalidOperationException",
                      "second catch": "System.IndexOutOfRangeException",
                      "bounds": "System.IndexOutOfRangeException"}
    exception = threads["finally"]["exception"]
    assert (exception["message"], exception["inner"]["message"]) == ("out of stock", "bad count")


def test_walk_options(target):
    threads = parked(clrpeek_json("stack", "--actual-methods", target), target)
    assert [frame["actual_method"] for frame in threads["generic"]["frames"]
            if "actual_method" in frame] == [
        "Shop.Shelf<Shop.Item>.Slot.Hold<string>(Shop.Item, string[][,], out int)",
        "Shop.Shelf<Shop.Item>.OfClass(Shop.Item)", "Shop.Shelf<Shop.Item>.OfInstance(Shop.Item)"]
    assert frame_of(threads["shared library code"], "ForEach")["actual_method"] == (
        "System.Collections.Generic.List<Shop.Item>.ForEach(System.Action<Shop.Item>)")

    bare = parked(clrpeek_json("stack", "--no-lines", target), target)["values"]
    assert methods(bare) == methods(threads["values"])
    assert not any("il_offset" in frame for frame in bare["frames"])

    frames = managed(parked(clrpeek_json("stack", "--registers", target), target)["finally"])
    saved = [(name, register) for frame in frames for name, register in frame["registers"].items()
             if "saved_at" in register]
    assert SAVED_REGISTERS[cpus.HOST] <= {name for name, _ in saved}
    with open(f"/proc/{target}/mem", "rb", buffering=0) as memory:
        for _, register in saved:
            memory.seek(int(register["saved_at"], 16))
            assert int.from_bytes(memory.read(8), "little") == int(register["value"], 16)


@pytest.mark.parametrize("runtime", [mono.DEBIAN, LATEST], ids=str)
def test_unwinding_after_the_target_has_moved_on(runtime, keep):
    launch = start if runtime is LATEST else start_mono
    target = keep(launch(mono_program("idle"), runtime))
    walker = keep(Target([BUILD / "tests/drivers/late_walk", target]))
    walker.wait_ready()
    target.send("descend")
    wait_until(lambda: "Program.Descend(int)" in methods(
        by_tid(clrpeek_json("stack", target, status=(0, 3)))[target.pid]), "it has moved on")
    captured = walker.ask("").split(";")
    assert in_order(["System.Console.ReadLine()", "Program.Main(string[])"], captured)
    assert "Program.Descend(int)" not in captured


def test_native_code_without_unwind_information_is_bridged(keep):
    target = keep(start_mono("stacks", mono.DEBIAN, "blind"))
    thread = parked(clrpeek_json("stack", target, status=3), target)["blind"]
    assert "no unwind information" in thread["problem"]
    assert frame_of(thread, "Shop.Program.call_back_blindly")["after_gap"]
    assert_same_as_dump(thread, thread_dump(target, ["blind"])["blind"])


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_interpreter(runtime, keep):
    target = keep(start_mono("stacks", runtime, options=["--interpreter"]))
    answer = clrpeek_json("stack", target)
    threads = parked(answer, target)
    for said in target.info["threads"]:
        ours = own_frames(threads[said["name"]])
        assert_reaches_thread_start(threads[said["name"]])
        assert {frame["kind"] for frame in ours} == {"interpreted"}
        # Above the program's own trace lie Park.Here and Thread.Sleep.
        externs = [frame for frame in said["frames"] if frame["name"] in EXTERN_METHODS]
        assert len(ours) == len(said["frames"]) - len(externs) + 2, said["name"]
    exits = {frame["transition"] for frame in threads["initializer"]["frames"]
             if frame["kind"] == "interpreter-to-managed"}
    assert exits == {"interpreter-exit", "interpreter-exit-with-context"}


@pytest.mark.parametrize("options", [[], ["--interpreter"]], ids=str)
@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_method_that_the_debugger_invoked(runtime, options, keep):
    debugger = keep(SoftDebugger())
    target = keep(Target(runtime.command(mono_program("debugged"),
                                         options=[debugger.option, *options])))
    debugger.invoke(debugger.run_to_break(), "Program", "Evaluated")
    target.wait_ready()
    target.wait_parked()
    thread = parked(clrpeek_json("stack", target), target)["stopped"]
    assert_reaches_thread_start(thread)
    assert in_order(["Program.Evaluated()", "debugger-invoke", "Program.Stopped(int)"],
                    [frame.get("method", frame["kind"]) for frame in thread["frames"]])


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_arguments_and_locals(runtime, keep):
    target = keep(start_mono("stacks", runtime, options=["--debug=mdb-optimizations"]))
    text = clrpeek("stack", "--args", target).stdout
    shown = text[text.index("Shop.Program.Weigh"):].split("+lambda")[0]
    for value in ["count = 21", 'label = "crate"', "item = Shop.Item 0x", "point = .*X = 3, Y = -4",
                  f"total = {1 << 40}", "doubled = 42", 'loud = "crate!"',
                  "span = .*1234", "day = .*Monday", "copy = .*Y = -4"]:
        assert re.search(value, shown), shown


def test_arguments_that_were_not_kept(target):
    answer = clrpeek_json("stack", "--args", target)
    assert sorted(answer["warnings"]) == [
        "no values for methods that were compiled ahead of time", NOT_KEPT]


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_plain_debug_keeps_no_locations(runtime, keep):
    target = keep(start_mono("idle", runtime, options=["--debug"]))
    assert NOT_KEPT in clrpeek_json("stack", "--args", target)["warnings"]


def test_missing_capstone_is_one_message(target, tmp_path):
    # The loader stops at the first file of that name, whether or not it is a library.
    (tmp_path / ctypes.util.find_library("capstone")).touch()
    without = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    assert "need the capstone library" in clrpeek("stack", target, status=3, env=without).stdout
    for command in "threads", "heap":
        result = clrpeek(command, target, status=1, env=without)
        (message,) = result.stderr.splitlines()
        assert "need the capstone library; install it" in message and not result.stdout
    assert ps(env=without)[target.pid]["runtime"] == "mono"


@pytest.mark.parametrize("runtime, options", [
    (mono.DEBIAN, []), (mono.Mono("6.12", "embedded"), []), (mono.BOEHM, []),
    (mono.VERSIONS[-1], ["--interpreter"])], ids=str)
def test_core_equals_live(runtime, options, keep):
    target = keep(start_mono("stacks", runtime, options=options))
    live = parked(clrpeek_json("stack", "--actual-methods", target), target)
    core = keep(core_of(target, "gcore"))
    assert parked(clrpeek_json("stack", "--actual-methods", core), target) == live


def test_unknown_version_is_refused_by_name(tmp_path, keep):
    program = tmp_path / "mono-sgen"
    shutil.copy(mono.DEBIAN.program, program)
    program.write_bytes(program.read_bytes().replace(b"6.8.0.105\0", b"6.4.0.198\0"))
    target = keep(Target([program, mono_program("idle")]))
    target.wait_ready()
    assert "Mono 6.4.0.198 is not supported" in clrpeek("threads", target, status=1).stderr


def test_unknown_layout_is_refused_by_name(keep):
    target = keep(start_mono("idle", mono.DEBIAN))
    path = keep(core_of(target, "gcore"))
    root_domain = int(target.info["facts"]["root_domain"])
    Core(path).write(root_domain, bytes(range(256)) * 2)
    message = clrpeek("threads", path, status=1).stderr
    assert f"this build of Mono 6.8.0.105 ({mono.DEBIAN.program}) is not one" in message


@pytest.mark.parametrize("options", [[], ["--debug", "--interpreter"]], ids=str)
@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_the_trace_that_an_exception_holds_has_lines(runtime, options, keep):
    # mcs gives no line to a body that is an expression.
    target = keep(start_mono(mono_program("stacks", "pdb"), runtime, options=options))
    thrown = clrpeek_json("show", target, "System.InvalidOperationException")["objects"]
    source = (mono.PROGRAMS / "stacks/Program.cs").read_text().splitlines()
    trace = next(each["trace"] for each in thrown
                 if "Shop.Program.AfterCatch()" in methods({"frames": each.get("trace", [])}))
    assert len(trace) == 2
    assert "throw new InvalidOperationException" in source[trace[0]["line"] - 1]
    assert "try { Fail(); }" in source[trace[1]["line"] - 1]


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_a_method_that_threads_translated_at_once_has_lines(runtime, tmp_path, keep):
    # The method is long, so that the threads overlap while they translate it.
    lines = ["using System.Threading; class Race { static int n; static void Long() {",
             *(f"if (n == {i}) n += {i};" for i in range(1, 3000)),
             "done.Signal(); Thread.Sleep(-1); }",
             "static Barrier start = new Barrier(8);",
             "static CountdownEvent done = new CountdownEvent(8);",
             "static void Main() { for (int i = 0; i < 8; i++)",
             "new Thread(() => { start.SignalAndWait(); Long(); }).Start();",
             'done.Wait(); System.Console.WriteLine("READY"); } }']
    (tmp_path / "Race.cs").write_text("\n".join(lines))
    run("mcs", "-debug", tmp_path / "Race.cs")
    target = keep(start_mono(tmp_path / "Race.exe", runtime,
                             options=["--debug", "--interp=-inline"]))
    assert [frame.get("line") for thread in clrpeek_json("stack", target)["threads"]
            for frame in thread["frames"] if frame.get("method") == "Race.Long()"] == [3001] * 8
