"""Every command that prints, when its reader has left, does not read, or has no room."""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import clrpeek, mono_program, wait_until
from harness.steps import PAUSES, start_harried, tracers, words_of
from harness.target import TIMEOUT

SYS_WRITE = "1"
# These print a result only as JSON.
QUIET = ("record", "store-symbols")
OTHERS = ["ps", "files PID", "methods app/harried.exe", "verify-il app/harried.exe",
          "symbolicate app log", "store-symbols store app", "stats PID --count 1",
          "watch PID --when descriptors>1 --for 0 --count 1 --do profile --duration 0.01 -o kept"]
TO_FILES = ["heap PID --html /dev/stdout", "heap PID --heapsnapshot /dev/stdout",
            "report PID --wait 0 --html /dev/stdout", "perf-map PID -o /dev/stdout"]
PRINTING = [
    *(f"{command} --json" for command in PAUSES + OTHERS),
    *(command for command in PAUSES + OTHERS if not command.startswith(QUIET)),
    "record PID --wall --duration 0.05 -o -", "--help", "stack --help", "--version",
]
# A small core is quicker, and its command prints alike.
PRINTING = [command.replace("dump PID", "dump PID --no-heap") for command in PRINTING]


@pytest.fixture(scope="module")
def target():
    with start_harried("dotnet") as started:
        yield started


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipes")
    shutil.copytree(mono_program("harried").parent, path / "app")
    (path / "log").write_text("a line\n" * 5000)
    yield path
    shutil.rmtree(path)


def assert_running(target):
    assert not tracers(target) and target.ask("alive") == "alive"


def run_into(output, command, target, folder, **options):
    result = subprocess.run(words_of(command, target), cwd=folder, stdout=output, text=True,
                            stderr=subprocess.PIPE, timeout=TIMEOUT, **options)
    assert_running(target)
    chatter = ("Recording ", "Wrote ", "clrpeek: warning: ", "Watching ", "'descriptors>1' has ",
               "The watch has ended")
    return result.returncode, [line for line in result.stderr.splitlines()
                               if not line.startswith(chatter)]


@contextlib.contextmanager
def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        yield pipe


@pytest.mark.parametrize("command", PRINTING)
def test_closed_pipe_ends_quietly(command, target, folder):
    with closed_pipe() as pipe:
        assert run_into(pipe, command, target, folder) == (-signal.SIGPIPE, [])
        # Python has SIGPIPE ignored, as does a service that systemd starts.
        status, errors = run_into(pipe, command, target, folder, restore_signals=False)
    assert status in (0, 3) and errors == []


def test_closed_pipe_ends_a_log_that_never_does(folder):
    with closed_pipe() as pipe, subprocess.Popen(
            words_of("symbolicate app", None), cwd=folder, stdin=subprocess.PIPE, stdout=pipe,
            stderr=subprocess.PIPE, bufsize=0, restore_signals=False) as process:
        process.stdin.write(b"a line\n")
        assert (process.wait(TIMEOUT), process.stderr.read()) == (0, b"")


@pytest.mark.parametrize("command", PRINTING + TO_FILES)
def test_full_disk_is_an_error(command, target, folder):
    with open("/dev/full", "wb") as full:
        status, errors = run_into(full, command, target, folder)
    assert status == 1 and len(errors) == 1 and errors[0].endswith("No space left on device")


def waits_to_write(process):
    assert process.poll() is None, "it ended without printing"
    try:
        call = Path(f"/proc/{process.pid}/syscall").read_text().split()
        return call[0] == SYS_WRITE and "pipe:" in os.readlink(
            f"/proc/{process.pid}/fd/{int(call[1], 16)}")
    except FileNotFoundError:
        return False


@pytest.mark.parametrize("command", [
    *(command for command in PRINTING if "PID" in command), *TO_FILES,
    "show PID No.Such.Type", "heap PID --retained --memory-limit soon",
])
def test_a_reader_that_does_not_read_does_not_hold_the_target(command, target, folder):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    errors = subprocess.DEVNULL if command.startswith("record") else writer
    with subprocess.Popen(words_of(command, target), cwd=folder, stdout=writer,
                          stderr=errors) as process:
        try:
            wait_until(lambda: waits_to_write(process), "it waits for the reader")
            assert_running(target)
        finally:
            process.kill()
            os.close(reader)
            os.close(writer)


def test_every_command_is_covered():
    listed = set(re.findall(r"^  ([a-z-]+)", clrpeek("--help").stdout, re.MULTILINE))
    assert listed and listed <= {command.split()[0] for command in PRINTING}
