"""Cores of Mono programs that crashed in native code."""

import shutil

import mono
import pytest
from harness import clrpeek, clrpeek_json, mono_program, start_mono
from harness.commands import run
from harness.cores import MAX_CORE_BYTES
from harness.elfcore import Core
from harness.frames import assert_reaches_thread_start, by_tid, frame_of, in_order, methods


def crash(target, how):
    """gdb writes the core as the runtime's crash handler aborts, whatever core_pattern says."""
    core = target.scratch / "core"
    run("prlimit", f"--fsize={MAX_CORE_BYTES}", "gdb", "--nx", "--batch", "--readnever",
        "-iex", "set debuginfod enabled off", "-iex", "set auto-solib-add off",
        "-p", target, "-ex", "handle all nostop noprint pass",
        "-ex", "handle SIGABRT stop", "-ex", f"shell echo {how} > /proc/{target}/fd/0",
        "-ex", "continue", *(["-ex", "continue"] if how == "abort" else []),
        "-ex", f"gcore {core}", "-ex", "kill")
    return core


@pytest.mark.parametrize("how, culprits", [
    ("null", ["load", "read_at", "Program.read_at(long)"]),
    ("wild", ["load", "read_at", "Program.read_at(long)"]),
    ("call", ["call_at", "Program.call_at(long)"]),
    ("runtime", ["mono_image_get_name", "Program.mono_image_get_name(long)"]),
    ("abort", ["abort", "give_up", "Program.give_up()"])])
@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_the_stack_leads_through_the_crash_handler_to_the_fault(runtime, how, culprits, keep):
    target = keep(start_mono("crashing", runtime))
    core = crash(target, how)
    thread = by_tid(clrpeek_json("stack", core))[target.pid]
    assert_reaches_thread_start(thread)
    assert in_order(["abort", *culprits, "Program.Crash(string)", "Program.Main()"],
                    methods(thread))
    if how in ("null", "wild", "runtime"):
        assert frame_of(thread, culprits[0])["interrupted"]
    assert clrpeek_json("verify", core)["problems"] == []


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_an_assembly_of_another_build_is_never_used(runtime, tmp_path, keep):
    program = shutil.copytree(mono_program("crashing").parent, tmp_path / "bin") / "crashing.exe"
    target = keep(start_mono(program, runtime))
    with open(f"/proc/{target}/maps") as maps:
        start = next(int(line.split("-")[0], 16) for line in maps if line.endswith(f"{program}\n"))
    core = crash(target, "null")
    # The kernel's cores hold nothing of an assembly's file.
    if Core(core).read(start, 1):
        Core(core).drop(start)
    result = clrpeek("stack", core)
    assert "Program.Crash(string)" in result.stdout and "crashing.exe" not in result.stderr

    (mvid,) = clrpeek_json("store-symbols", tmp_path / "store", program)["stored"]
    # Only the last bytes of a GUID are stored in the order of its text.
    program.write_bytes(program.read_bytes().replace(bytes.fromhex(mvid["mvid"][16:]), bytes(8)))
    result = clrpeek("stack", core, status=3)
    assert f"is not the build that ran (MVID {mvid['mvid']})" in result.stderr
    assert "Program.cs" not in result.stdout
