"""What `stack` prints for people."""

import os
import pty
import re
import signal
import subprocess

import pytest

from harness import CLRPEEK, clrpeek, clrpeek_json
from harness.frames import frame_of, parked

CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f]")


@pytest.fixture(scope="module")
def text(latest_stacks):
    return clrpeek("stack", latest_stacks).stdout


@pytest.fixture(scope="module")
def threads(latest_stacks):
    return parked(clrpeek_json("stack", latest_stacks), latest_stacks)


def test_shows_threads_methods_lines_and_exceptions(text, threads):
    line = frame_of(threads["tier0"], "Cold")["line"]
    assert re.search(rf"Stacks\.Tiers\.Cold\(\).*Tiers\.cs:{line}$", text, re.MULTILINE)
    assert re.search(rf"{threads['tier0']['tid']}.*tier0", text)
    assert "Überweisung 送金 🙂" in text
    assert re.search(r"Stacks\.OrderException.*order 17 failed", text)
    assert re.search(r"System\.TimeoutException.*no answer", text)


def test_text_from_the_target_cannot_drive_the_terminal(text):
    assert "forged line" in text
    assert not re.search("^forged line", text, re.MULTILINE)
    assert not CONTROL_CHARACTERS.search(text)


def test_unnamed_runtime_frames_are_folded(text, threads, latest_stacks):
    unfolded = clrpeek("stack", latest_stacks, "--all-frames").stdout
    unnamed = sum(frame.get("module") == "libcoreclr.so" and "method" not in frame
                  for thread in threads.values() for frame in thread["frames"])
    assert unfolded.count("libcoreclr.so") >= unnamed > 2 * text.count("libcoreclr.so")
    assert "fixture::Gate::wait(int)" in text


def test_group_merges_equal_stacks(latest_stacks, threads):
    answer = clrpeek_json("stack", latest_stacks, "--group")
    groups = answer["groups"]
    assert all(group["count"] == len(group["tids"]) for group in groups)
    assert sorted(tid for group in groups for tid in group["tids"]) == sorted(
        latest_stacks.thread_status())
    members = [set(group["tids"]) for group in groups]
    assert {threads[f"waiter {number}"]["tid"] for number in range(4)} in members
    assert {threads["tier0"]["tid"]} in members
    assert clrpeek("stack", latest_stacks, "--group").stdout.count("WaitForGate") == 1


def on_terminal(target, **environment):
    ours, theirs = pty.openpty()
    chunks = []
    with subprocess.Popen([CLRPEEK, "stack", str(target)], stdout=theirs,
                          env={"TERM": "xterm", **environment}):
        os.close(theirs)
        with pytest.raises(OSError):  # EIO is how a terminal ends
            while True:
                chunks.append(os.read(ours, 1 << 16))
    os.close(ours)
    return b"".join(chunks)


def test_colour_only_on_a_terminal_without_no_color(latest_stacks):
    assert b"\x1b[" in on_terminal(latest_stacks)
    plain = on_terminal(latest_stacks, NO_COLOR="1")
    assert b"Cold()" in plain and b"\x1b" not in plain


def test_closed_pipe_ends_quietly_and_leaves_the_target_running(latest_stacks):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([CLRPEEK, "stack", str(latest_stacks)], stdout=writer,
                            stderr=subprocess.PIPE)
    os.close(writer)
    assert result.returncode in (0, -signal.SIGPIPE)
    assert result.stderr == b""
    assert latest_stacks.ask("alive") == "alive"


def test_full_disk_is_an_error(latest_stacks):
    with open("/dev/full", "w") as full:
        result = subprocess.run([CLRPEEK, "stack", str(latest_stacks)], stdout=full,
                                stderr=subprocess.PIPE, text=True)
    assert result.returncode == 1
    assert "No space left" in result.stderr
