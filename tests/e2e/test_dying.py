"""A program that is writing its core or its crash dump is left to finish."""

import os
import signal
from pathlib import Path

import pytest

from harness import LATEST, Target, clrpeek, clrpeek_json, program, wait_until
from harness.cores import allow_kernel_core
from harness.steps import events, start_harried, stepped, words_of
from harness.target import TIMEOUT

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can mount")


def test_no_thread_is_stopped_while_the_kernel_writes_a_core(keep, tmp_path):
    """The core goes to a file system whose server we hold, so the test need not hurry."""
    disk, remote = tmp_path / "disk", tmp_path / "remote"
    for folder in disk, remote:
        folder.mkdir()
    server = keep(Target(["unshare", "--mount", "bindfs", "-f", disk, remote]))
    wait_until(lambda: str(remote) in Path(f"/proc/{server}/mounts").read_text(), "it is mounted")
    target = keep(Target(["nsenter", f"--target={server}", "--mount", "env", f"--chdir={remote}",
                          LATEST.host, program("idle")]))
    target.wait_ready()
    target.wait_parked()
    threads = set(target.thread_status())
    allow_kernel_core(target)

    with server.stopped():
        target.process.send_signal(signal.SIGXFSZ)
        wait_until(lambda: "CoreDumping:\t1" in Path(f"/proc/{target}/status").read_text(),
                   "the core is being written")
        for command in "stack", "report":
            assert "is writing its core" in clrpeek(command, target, status=1).stderr
    assert target.process.wait(TIMEOUT) == -signal.SIGXFSZ
    (core,) = disk.iterdir()
    assert {thread["tid"] for thread in clrpeek_json("stack", core)["threads"]} == threads
    core.unlink()


@pytest.mark.parametrize("forks", [True, False])
def test_a_pause_gives_way_to_a_child_that_may_be_a_dumper(forks, keep, tmp_path):
    """A crashing runtime forks, and the child takes its threads a few milliseconds later."""
    target = keep(start_harried("dotnet"))
    target.wait_parked()
    words = words_of("threads PID --exact", target)
    with stepped(words, tmp_path, ("seize", 1), "stall") as process:
        wait_until(lambda: events(tmp_path)["acted"], "clrpeek has looked for dumpers")
        if forks:
            target.ask("enter vfork")
        before = sleeps_of(target, target.info["receiver"])
        process.communicate(timeout=TIMEOUT)
    # A thread sleeps once in each stop, and once more when it is let go.
    assert sleeps_of(target, target.info["receiver"]) - before == (4 if forks else 2)


def sleeps_of(target, tid):
    wait_until(lambda: target.thread_status()[tid]["State"][0] == "S", "the thread sleeps")
    return int(target.thread_status()[tid]["voluntary_ctxt_switches"])
