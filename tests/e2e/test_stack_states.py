"""`stack` on processes in the states that defeat tools which need the runtime's help."""

import os
import subprocess

import pytest

from harness import LATEST, Target, clrpeek_json, program, start, wait_until
from harness.commands import ps, run
from harness.frames import assert_reaches_thread_start, by_tid, frame_of, methods

SLEEPER = "Idle.Program.Descend(int, System.Threading.CountdownEvent)"


def named(answer, name):
    (thread,) = [each for each in answer["threads"] if each.get("name") == name]
    assert_reaches_thread_start(thread)
    return thread


def test_diagnostics_disabled(runtime, keep):
    target = keep(start("idle", runtime, env={"DOTNET_EnableDiagnostics": "0"}))
    assert not list(target.scratch.glob("dotnet-diagnostic-*"))
    thread = named(clrpeek_json("stack", target), "sleeper 0")
    assert methods(thread).count(SLEEPER) == 6
    assert frame_of(thread, SLEEPER)["file"].endswith("idle/Program.cs")


def test_stopped_process_stays_stopped(runtime, keep):
    target = keep(start("idle", runtime))
    with target.stopped():
        target.send("unanswered")
        assert SLEEPER in methods(named(clrpeek_json("stack", target), "sleeper 0"))
        # A detached thread runs in the kernel for a moment, on its way back to the stop.
        wait_until(lambda: "R" not in target.states(), "the threads have settled")
        assert target.states() == {"T"}
    assert target.read_line() == "unanswered"


def test_running_process_goes_on_untraced(stacks):
    clrpeek_json("stack", stacks)
    assert {status["TracerPid"] for status in stacks.thread_status().values()} == {"0"}
    assert stacks.ask("alive") == "alive"
    stacks.wait_parked()


def test_stuck_in_a_collection(runtime, keep):
    target = keep(start("stuck", runtime, parked=False))
    answer = clrpeek_json("stack", target)
    holdout = named(answer, "holdout")
    assert methods(holdout).index("holdout_block") < methods(holdout).index(
        "Stuck.Program.HoldOut(int*)")
    collector = by_tid(answer)[target.pid]
    assert_reaches_thread_start(collector)
    assert "Stuck.Program.Main()" in methods(collector)


def test_many_threads(keep):
    target = keep(start("idle", LATEST, 1000))
    sleepers = {thread["name"] for thread in clrpeek_json("stack", target)["threads"]
                if methods(thread).count(SLEEPER) == 6}
    assert sleepers == {f"sleeper {number}" for number in range(1000)}


def test_container(runtime, tmp_path, keep):
    """The target has pids of its own, and its files have paths that exist only for it."""
    unshare = ["unshare", "--pid", "--mount", "--mount-proc", "--fork", "--kill-child"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("this machine does not let us make namespaces")
    script = ('mount -t tmpfs none "$1" && cd "$1" && mkdir dotnet && mount --bind "$2" dotnet && '
              'cp -r "$3" app && exec "$1/dotnet/dotnet" "$1/app/idle.dll"')
    outer = keep(Target([*unshare, "sh", "-c", script, "sh", tmp_path, runtime.root,
                         program("idle").parent]))
    outer.wait_ready()
    assert not list(tmp_path.iterdir())
    pid = outer.pid = int(run("pgrep", "--parent", outer).stdout)
    outer.wait_parked()

    answer = clrpeek_json("stack", pid)
    assert answer["target"]["version"] == runtime.version
    assert set(by_tid(answer)) == {int(task) for task in os.listdir(f"/proc/{pid}/task")}
    assert frame_of(named(answer, "sleeper 0"), SLEEPER)["file"].endswith("idle/Program.cs")
    assert ps()[pid]["version"] == runtime.version
