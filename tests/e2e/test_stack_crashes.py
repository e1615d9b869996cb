"""`stack` on the cores of crashes, and on cores that are damaged themselves."""

import os
import random
import shutil
import signal

import pytest

from harness import clrpeek, clrpeek_json, core_of, crash_core
from harness.elfcore import Core
from harness.frames import (assert_reaches_thread_start, by_tid, frame_of, in_order, methods,
                            parked, positions)

CRASH = "Crashes.Program.Crash(string)"


def crashed(keep, runtime, how, **options):
    """Checks what all crashes have in common. Gives the crash and its thread."""
    target, core = keep(crash_core("crashes", runtime, how, **options))
    answer = clrpeek_json("stack", core, status=(0, 3) if options else 0)
    crash, first = answer["crash"], answer["threads"][0]
    assert crash["tid"] == first["tid"] == target.info["facts"]["tid"]
    assert crash["signal_name"] == signal.Signals(crash["signal"]).name
    assert_reaches_thread_start(first)
    assert CRASH in methods(first)
    assert "Park.Here()" in methods(parked(answer, target)["bystander"])

    text = clrpeek("stack", core, status=(0, 3)).stdout
    assert text.index(crash["signal_name"]) < text.index(CRASH) < text.index("Program.Main")
    return crash, first


@pytest.mark.parametrize("options", [{}, {"kind": "normal"}], ids=["withheap", "normal"])
def test_segmentation_fault_in_native_code(keep, runtime, options):
    crash, thread = crashed(keep, runtime, "segv", **options)
    assert (crash["signal"], crash["address"]) == (signal.SIGSEGV, "0xbad000")
    assert in_order(["faults_store", CRASH], methods(thread))
    assert frame_of(thread, "faults_store")["line"] == 12


def test_abort(keep, runtime):
    crash, thread = crashed(keep, runtime, "abort")
    assert crash["signal"] == signal.SIGABRT and "address" not in crash
    assert in_order(["abort", "faults_abort", CRASH], methods(thread))


def test_unhandled_exception(keep, runtime):
    crash, thread = crashed(keep, runtime, "unhandled")
    assert crash["signal"] == signal.SIGABRT
    exception = thread["exception"]
    assert (exception["type"], exception["message"], exception["inner"]["message"]) == (
        "System.InvalidOperationException", "nobody catches this", "cause")


def test_stack_overflow(keep, runtime):
    _, thread = crashed(keep, runtime, "overflow")
    assert methods(thread).count("Crashes.Program.Recurse()") > 1000


@pytest.mark.parametrize("options", [{}, {"kind": "normal"}], ids=["withheap", "normal"])
def test_stack_overflow_in_a_frame_of_fixed_size(keep, runtime, options):
    _, thread = crashed(keep, runtime, "plain-overflow", **options)
    assert methods(thread).count("Crashes.Program.Descend(int)") > 1000


@pytest.fixture(scope="module")
def sound(latest_stacks):
    with core_of(latest_stacks) as core:
        yield core, clrpeek_json("stack", core)


@pytest.fixture
def copy(sound, tmp_path):
    yield Core(shutil.copy(sound[0], tmp_path / "core"))
    os.unlink(tmp_path / "core")


@pytest.mark.parametrize("damage", ["sp", "stack"])
def test_a_damaged_thread_does_not_cost_the_others(sound, copy, latest_stacks, damage):
    victim = parked(sound[1], latest_stacks)["callback"]
    if damage == "sp":
        copy.set_register(victim["tid"], "sp", 0x10)
    else:
        low, high = (int(frame_of(victim, name)["sp"], 16) for name in ("FromNative", "CallsBack"))
        copy.write(low, random.Random(1).randbytes(high - low))

    answer = clrpeek_json("stack", copy.path, status=3)
    threads, expected = by_tid(answer), by_tid(sound[1])
    broken = threads.pop(victim["tid"])
    assert not broken["complete"] and broken["problem"]
    assert any(str(victim["tid"]) in warning for warning in answer["warnings"])
    assert in_order(positions(broken), positions(victim)), "frames were invented"
    if damage == "stack":
        assert "Stacks.Interop.FromNative(int)" in methods(broken)
    del expected[victim["tid"]]
    assert threads == expected


@pytest.mark.parametrize("fraction", [0.001, 0.1, 0.5, 0.9])
def test_core_cut_short_says_so(copy, fraction):
    os.truncate(copy.path, int(os.path.getsize(copy.path) * fraction))
    result = clrpeek("stack", copy.path, status=(1, 3))
    assert "cut short" in result.stderr or "truncated" in result.stderr


def test_core_of_another_cpu_is_refused_by_name(copy):
    em_riscv = 243
    copy.set_machine(em_riscv)
    assert "RISC-V" in clrpeek("stack", copy.path, status=1).stderr
