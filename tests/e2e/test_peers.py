"""Two clrpeeks take turns with one target."""

import contextlib
import signal
import subprocess
from pathlib import Path

import pytest

from harness import clrpeek, wait_until
from harness.schemas import parse_answer
from harness.steps import events, start_harried, stepped, tracers, words_of
from harness.target import TIMEOUT


@pytest.fixture(scope="module")
def target():
    with start_harried("dotnet") as started:
        yield started


@pytest.fixture
def holder(target, tmp_path):
    """A clrpeek that holds the target until its input ends."""
    with stepped(words_of("heap PID", target), tmp_path, ("paused", 1), "stall") as process:
        wait_until(lambda: events(tmp_path)["acted"], "the first one holds the target")
        yield process


def naps_of(process):
    assert process.poll() is None, process.stderr.read()
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])


@contextlib.contextmanager
def waiting(command, target, folder):
    with subprocess.Popen([*words_of(command, target), "--json"], cwd=folder, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: naps_of(process) > 30, "the second one has waited a while")
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("command", ["stack PID", "threads PID", "dump PID --no-heap -o core"])
def test_the_second_waits_for_the_first(target, holder, command, tmp_path):
    with waiting(command, target, tmp_path) as second:
        holder.communicate(timeout=TIMEOUT)
        output, errors = second.communicate(timeout=TIMEOUT)
    assert (holder.returncode, second.returncode) == (0, 0), errors
    assert parse_answer(command.split()[0], output)["complete"]
    assert not tracers(target) and target.ask("alive") == "alive"


def test_ctrl_c_ends_the_wait(target, holder, tmp_path):
    with waiting("threads PID", target, tmp_path) as second:
        second.send_signal(signal.SIGINT)
        assert second.wait(TIMEOUT) == -signal.SIGINT
    assert holder.poll() is None


def test_a_suspended_one_is_named_and_not_waited_for(target, holder):
    holder.send_signal(signal.SIGSTOP)
    message = clrpeek("stack", target, status=1).stderr
    assert f"another clrpeek, process {holder.pid}, which is suspended" in message
