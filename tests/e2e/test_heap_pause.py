"""What every heap command shares: the wait for a collection, --max-pause, progress and Ctrl-C."""

import contextlib
import os
import pty
import re
import select
import signal
import subprocess

import pytest

from harness import CLRPEEK, LATEST, clrpeek, clrpeek_json, start
from harness.target import TIMEOUT


@pytest.fixture(scope="module")
def heap():
    with start("heap", LATEST, 1_000_000) as target:
        yield target


def assert_unharmed(target):
    assert {status["TracerPid"] for status in target.thread_status().values()} == {"0"}
    assert target.ask("leak 0") == "done"


@contextlib.contextmanager
def waiting_verify(target):
    """`verify` on a terminal, once it shows that it waits for a collection that does not end."""
    target.ask("collecting on")
    ours, theirs = pty.openpty()
    try:
        with subprocess.Popen([CLRPEEK, "verify", str(target)], stdout=subprocess.PIPE,
                              stderr=theirs, text=True) as process:
            shown = b""
            while b"waiting for a collection to end" not in shown:
                assert select.select([ours], [], [], TIMEOUT)[0], shown
                shown += os.read(ours, 4096)
            yield process
    finally:
        os.close(ours)
        os.close(theirs)
        target.ask("collecting off")


def test_collection_is_waited_out_while_the_target_runs(heap):
    with waiting_verify(heap) as process:
        assert heap.ask("collecting off") == "done"
        assert "The heap is sound." in process.communicate(timeout=TIMEOUT)[0]
    assert process.returncode == 0


def test_ctrl_c_ends_the_work_and_frees_the_target(heap):
    with waiting_verify(heap) as process:
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=TIMEOUT)[0] == ""
    assert process.returncode == -signal.SIGINT
    assert_unharmed(heap)


@pytest.mark.parametrize("command", [["heap"], ["heap", "--strings"], ["verify"]], ids=" ".join)
@pytest.mark.parametrize("budget", [["0.001"], ["1", "--exact"]], ids=" ".join)
def test_max_pause_gives_up_without_an_answer(heap, command, budget):
    result = clrpeek(*command, heap, "--json", "--max-pause", *budget, status=1)
    assert result.stdout == "" and len(result.stderr.splitlines()) == len(budget)
    assert "gave up" in result.stderr and "allow a longer pause" in result.stderr
    assert_unharmed(heap)


@pytest.mark.parametrize("words", [
    ["stack", "--registers"], ["stack", "--args"], ["roots"], ["heap", "--retained"],
    ["why", "string"], ["show", "string"],
], ids=" ".join)
def test_every_command_obeys_max_pause(heap, words):
    command = [words[0], heap, *words[1:], "--max-pause"]
    result = clrpeek(*command, "0.001", status=1)
    assert result.stdout == "" and "gave up" in result.stderr
    assert "--max-pause" in clrpeek(*command, "soon", status=2).stderr
    assert_unharmed(heap)


def test_dump_now_does_not_wait_for_a_collection(heap, tmp_path):
    core = tmp_path / "core"
    heap.ask("collecting on")
    try:
        clrpeek("dump", heap, "--now", "-o", core)
    finally:
        heap.ask("collecting off")
    assert "collection was in progress" in clrpeek("verify", core, status=3).stderr
    core.unlink()


@pytest.mark.parametrize("command", ["heap", "verify", "async", "report", "why string"])
def test_exact_says_first_how_long_it_expects_to_pause(heap, command):
    name, *subject = command.split()
    assert clrpeek(name, heap, *subject).stderr == ""
    note = clrpeek(name, heap, *subject, "--exact").stderr
    assert re.fullmatch(rf"clrpeek: note: --exact will stop process {heap} for about \d+ ms\n",
                        note)


def test_ample_budget_changes_nothing(heap):
    answer = clrpeek_json("heap", heap, "--max-pause", 100_000)
    assert answer["objects"] > 1_000_000 and 0 < answer["target"]["pause_us"] < 100_000_000


@pytest.mark.parametrize("option", [
    ["--top", "-1"], *(["--max-pause", value] for value in ("0", "-1", "nan", "5ms", "")),
], ids=" ".join)
def test_bad_numbers_are_wrong_usage(heap, option):
    assert option[0] in clrpeek("heap", heap, *option, status=2).stderr
