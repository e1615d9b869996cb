"""Bad input gets one message, on stderr, and its exit code."""

import ctypes
import os
import re
from pathlib import Path

import pytest

import dotnet
from harness import CLRPEEK, LATEST, Target, clrpeek, core_of, start, wait_until
from harness.commands import run

PTRACE_SEIZE = 0x4206


def assert_one_message(result, pattern):
    assert result.stdout == ""
    assert result.stderr.startswith("clrpeek: ") and result.stderr.count("clrpeek: ") == 1
    assert re.search(pattern, result.stderr, re.IGNORECASE), result.stderr


def assert_refused(target, pattern):
    assert_one_message(clrpeek("stack", target, status=1), pattern)


@pytest.mark.parametrize("arguments", [
    [], ["no-such-command"], ["stack"], ["stack", "a", "b"], ["stack", "a", "--no-such-option"],
    ["stack", "a", "--symbols"], ["ps", "extra"],
], ids=" ".join)
def test_wrong_usage(arguments):
    result = clrpeek(*arguments, status=2)
    assert result.stdout == "" and result.stderr != ""


@pytest.mark.parametrize("word, named", [("-xy", "-x"), ("--nope", "--nope"),
                                         ("--json=1", "--json=1"), ("--help=1", "--help=1")])
def test_unknown_option_is_named(word, named):
    assert_one_message(clrpeek("stack", "core", word, status=2), f"unknown option '{named}'")


def test_help_and_version():
    assert re.search(r"\bstack\b", clrpeek("--help").stdout)
    assert "--group" in clrpeek("stack", "--help").stdout
    assert re.fullmatch(r"clrpeek \d+\.\d+\.\d+\n", clrpeek("--version").stdout)


def test_no_such_process():
    pid = int(Path("/proc/sys/kernel/pid_max").read_text())
    assert_refused(pid, f"no (such )?process.*{pid}|{pid}.*no such process")


def test_process_that_has_exited(keep):
    target = keep(Target(["true"]))
    wait_until(lambda: target.states() == {"Z"}, "it has exited")
    assert_refused(target, "exited|zombie")


def test_not_a_dotnet_process_or_its_core(keep):
    target = keep(Target(["cat"]))
    assert target.ask("started") == "started"
    assert_refused(target, r"\.NET")
    assert_refused(keep(core_of(target, "gcore")), r"\.NET")
    assert target.ask("alive") == "alive"


def test_unsupported_runtime_is_named(keep):
    target = keep(start("unsupported", dotnet.UNSUPPORTED))
    assert_one_message(clrpeek("heap", target, status=1), r"\.NET 7\b.*\b8\b")
    assert ".NET 7 is not supported" in clrpeek("stack", target, status=3).stdout
    assert target.ask("alive") == "alive"


def test_ptrace_denied_names_the_fix(keep):
    target = keep(start("idle", LATEST))
    assert target.ask("forbid tracing") == "0"
    powerless = ["setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace"]
    result = run(*(powerless if os.geteuid() == 0 else []), CLRPEEK, "stack", target, status=1)
    assert_one_message(result, "SYS_PTRACE|sudo")


def test_process_under_a_debugger_names_the_debugger(keep):
    target = keep(start("idle", LATEST))
    assert ctypes.CDLL(None).ptrace(PTRACE_SEIZE, target.pid, None, None) == 0
    assert_one_message(clrpeek("threads", target, status=1), rf"\b{os.getpid()}; detach")
    # Threads that sleep need no tracer.
    wait_until(lambda: clrpeek("stack", target, status=(0, 1)).returncode == 0, "all sleep")


@pytest.mark.parametrize("content", [b"", b"some text\n" * 100, Path("/bin/true").read_bytes()],
                         ids=["empty", "text", "program"])
def test_not_a_core(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    assert_refused(tmp_path / "file", r"not an? (ELF )?core|empty")


def test_paths_that_are_no_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert_refused(tmp_path / "missing", "missing.*no such file")
    assert_refused(tmp_path, "directory|folder|not a regular file")
    assert_refused(tmp_path / "pipe", "pipe")
