"""Waits whose frames the compiler has inlined, as it does in a hot server."""

import contextlib
import shutil

import pytest
from harness import clrpeek_json, mono_program
from harness.target import Target
from harness.waits import by_name, settle
from test_class_library import with_names
from test_deadlocks import DESIGNS, assert_possible
from test_threads import CYCLES, OPTIMISED, WAITS, hangs, start_deadlocks, start_waits

# The numbers are hexadecimal.
INLINED = {**OPTIMISED, "DOTNET_JitAggressiveInlining": "1", "DOTNET_JitInlineBudget": "1000",
           **{f"DOTNET_JitExtDefaultPolicyMax{limit}": "1000" for limit in ["IL", "ILRoot", "BB"]}}


@pytest.mark.parametrize("runtime", DESIGNS, ids=str)
def test_each_wait_is_known_by_its_objects(runtime, keep):
    target = start_waits(keep, runtime, env=INLINED)
    tids = target.info["tids"]
    threads = by_name(clrpeek_json("threads", target), tids)
    for name, (kind, field, owners) in WAITS.items():
        wait = threads[name]["waits_for"]
        assert (wait["kind"], wait["timed"]) == (kind, name in ("timed", "impatient")), name
        assert field is None or wait["field"] == field, name
        assert sorted(wait.get("owners", [])) == sorted(tids[owner] for owner in owners), name
    stack = by_name(clrpeek_json("stack", target, status=(0, 3)), tids)["result"]
    assert "SpinThenBlockingWait" not in str(stack)


@pytest.mark.parametrize("runtime", DESIGNS, ids=str)
def test_each_deadlock_is_found(runtime, keep):
    target = start_deadlocks(keep, runtime, env=INLINED)
    tids = target.info["tids"]
    assert sorted(map(sorted, clrpeek_json("threads", target, status=4)["deadlocks"])) \
        == sorted(sorted(tids[f"{prefix}-{letter}"] for letter in "abc"[:len(kinds)])
                  for prefix, kinds in CYCLES.items())


@pytest.mark.parametrize("runtime", DESIGNS, ids=str)
def test_a_token_is_found(runtime, keep):
    target = keep(hangs(runtime, "doubts", "token", 0, env=INLINED))
    settle(target, target.info["tids"], "ab")
    assert assert_possible(target, target, "unless its token is cancelled")["cancellable"]


@pytest.mark.parametrize("runtime", DESIGNS[1:], ids=str)
def test_a_managed_wait_needs_no_frame_of_its_own(runtime, keep, tmp_path):
    """Only a profile, which differs from run to run, makes the compiler inline a whole wait. Frames
    that have other names tell as little."""
    host = with_names({"WaitOneNoCheck": "WaitUntilIsSet", "WaitOnEvent": "WaitForTurn"},
                      tmp_path / "dotnet", runtime)
    keep(contextlib.ExitStack()).callback(shutil.rmtree, host.parent)
    target = keep(Target([host, mono_program("hangs", "pdb"), "waits"]))
    target.wait_ready()
    tids = target.info["tids"]
    settle(target, tids, WAITS)
    assert "WaitOne" not in str(by_name(clrpeek_json("stack", target), tids)["write"])
    threads = by_name(clrpeek_json("threads", target, status=3), tids)
    for name in ["read", "write", "upgrade", "mutex", "bell"]:
        wait = threads[name]["waits_for"]
        kind, field, owners = WAITS[name]
        assert (wait["kind"], wait["field"], wait["timed"]) == (kind, field, False), name
        assert sorted(wait.get("owners", [])) == sorted(tids[owner] for owner in owners), name
