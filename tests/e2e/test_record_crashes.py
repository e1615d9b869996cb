"""A program that crashes while its threads are being stopped for samples still gets its dump."""

import contextlib
import os
import shutil
import signal
import subprocess

import mono
import publish
import pytest
from harness import (LATEST, NEWEST, Target, clrpeek_json, mono_program, start, start_mono,
                     wait_until)
from harness.commands import run
from harness.cores import MAX_CORE_BYTES, allow_kernel_core, await_kernel_core
from harness.profiles import (Recorder, begin_wait, catch_up, count, read_folded, recording,
                              start_sampled)
from harness.steps import events, stepped, words_of
from harness.target import TIMEOUT

# At this rate some thread is held nearly all the time.
EAGER = ["--wall", "--rate", 10000]
DUMPING = {"DOTNET_DbgEnableMiniDump": "1", "DOTNET_DbgMiniDumpName": "crash.core",
           "DOTNET_DbgMiniDumpType": "3", "DOTNET_EnableWriteXorExecute": "0"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.folded"


@contextlib.contextmanager
def harassed(target, path):
    """The block ends the target."""
    target.ask("spin 1")
    recorder = Recorder(target, path, *EAGER)
    with recorder.process:
        try:
            target.ask("burn 20")
            catch_up(recorder.process)
            yield
            assert target.process.wait(TIMEOUT) < 0, target.stderr()
            recorder.finish()
        finally:
            recorder.process.kill()
    assert count(recorder.stacks(), "Program.Burn") > 0


def check_dump(command, crash, path, **env):
    with Target(["prlimit", f"--fsize={MAX_CORE_BYTES}", *command], DUMPING | env) as target:
        target.wait_ready()
        with harassed(target, path):
            target.send(f"{crash} 0")
        assert b"Dump successfully written" in target.process.stdout.read(), target.stderr()


@pytest.mark.parametrize("crash", ["throw", "fault", "fail"])
@pytest.mark.parametrize("version", NEWEST, ids=str)
def test_createdump_gets_every_thread(version, crash, path):
    check_dump([version.host, mono_program("sampled", "pdb")], crash, path)


def test_single_file_program_dumps_itself(tmp_path, path):
    """Its child starts no other program, and writes only full dumps."""
    parts, built = tmp_path / "parts", mono_program("sampled", "pdb")
    parts.mkdir()
    for file in publish.self_contained(LATEST).parent.glob("*.dll"):
        (parts / file.name).symlink_to(file)
    shutil.copy(built, parts / "sampled.dll")
    shutil.copy(built.with_name("libcalls.so"), tmp_path)
    publish.bundle(LATEST, parts / "sampled", tmp_path / "sampled", False)
    check_dump([tmp_path / "sampled"], "throw", path, DOTNET_DbgMiniDumpType="4",
               DOTNET_DbgMiniDumpName="/dev/null")
    (tmp_path / "sampled").unlink()


def test_monos_debugger_gets_every_thread(path):
    program = mono_program("sampled", "pdb")
    with start_mono(program, mono.DEBIAN, env={"MONO_DEBUG": None}) as target:
        with harassed(target, path):
            target.send("fault 0")
        report = target.process.stdout.read().decode(errors="replace") + target.stderr()
    assert "Thread 1 (" in report and "Cannot attach" not in report, report


def test_createdump_from_a_shell_ends_no_recording(keep, path, tmp_path):
    target = keep(start_sampled(LATEST))
    target.ask("spin 1")
    (createdump,) = LATEST.root.glob("shared/Microsoft.NETCore.App/*/createdump")
    with recording(target, path, *EAGER) as recorder:
        for _ in range(3):
            run(createdump, "--triage", "-f", tmp_path / "core", target)
        begin_wait(target)
        catch_up(recorder.process)
    (tmp_path / "core").unlink()
    assert count(recorder.stacks(), "Program.Wait") > 0 and "ended early" not in recorder.messages
    assert "was tracing or dumping the target" in recorder.messages


def test_a_thread_that_writes_the_kernels_core_is_not_interrupted(keep, tmp_path):
    """That cuts short a core that goes to a pipe, and on some kernels any core. This thread sleeps
    until it takes the signal, so the only CPU time that it owes is that of writing the core."""
    # The tiering thread would wake by itself, and owe some too.
    target = keep(start(mono_program("sampled", "pdb"), LATEST,
                        env={"DOTNET_TieredCompilation": "0"}))
    allow_kernel_core(target)
    words = words_of("record PID --stop-threads --rate 1000 -o profile.folded", target)
    with stepped(words, tmp_path, ("interrupt", 1), signal.SIGKILL.value) as recorder:
        assert recorder.stderr.readline().startswith("Recording")
        target.process.send_signal(signal.SIGXFSZ)
        assert recorder.wait(TIMEOUT) in (0, 3)
    assert clrpeek_json("stack", await_kernel_core(target), "--no-lines")["threads"]


@pytest.mark.parametrize("child, gives_way", [("fork", True), ("spawn", False)])
def test_only_a_child_that_may_dump_costs_samples(keep, path, child, gives_way):
    target = keep(start_sampled(LATEST))
    target.ask("spin 1")
    pid = target.ask(f"{child} 0")
    if not gives_way:
        wait_until(lambda: "sleep" in open(f"/proc/{pid}/cmdline").read(), "it runs its program")
    answer = clrpeek_json("record", target, "--wall", "--duration", 0.2, "-o", path,
                          status=3 if gives_way else 0)
    assert (f"process {pid} was tracing or dumping" in str(answer["warnings"])) is gives_way
    assert (count(read_folded(path.read_text()), "Program.Burn") == 0) is gives_way
    assert (answer["lost"] >= 0.15 * 99) is gives_way

    target.ask(f"reap {pid}")
    assert clrpeek_json("record", target, "--wall", "--duration", 0.1, "-o", path)["lost"] == 0


def test_a_debugger_of_another_process_costs_no_samples(keep, path):
    target, other = keep(start_sampled(LATEST)), keep(Target(["sleep", "1000"]))
    target.ask("spin 1")
    with recording(target, path, "--wall") as recorder:
        subprocess.run(["gdb", "--nx", "--batch", "--readnever", "-p", str(other)], check=True,
                       capture_output=True, env=os.environ | {"DEBUGINFOD_URLS": ""})
        catch_up(recorder.process)
    assert recorder.lost == 0 and count(recorder.stacks(), "Program.Burn") > 0


@pytest.mark.skipif(subprocess.run(["chrt", "--fifo", "1", "true"]).returncode != 0,
                    reason="we may not have a real-time priority")
@pytest.mark.parametrize("step, policies", [("registers", {os.SCHED_OTHER, os.SCHED_FIFO}),
                                            ("read-after", {os.SCHED_OTHER})])
def test_it_goes_first_only_while_it_holds_a_thread(keep, tmp_path, step, policies):
    target = keep(start_sampled(LATEST))
    with stepped(words_of("record PID --wall -o profile.folded", target), tmp_path, (step, 1),
                 "stall") as recorder:
        wait_until(lambda: events(tmp_path)["acted"], "it has come to that step")
        tids = os.listdir(f"/proc/{recorder.pid}/task")
        assert {os.sched_getscheduler(int(tid)) for tid in tids} == policies
