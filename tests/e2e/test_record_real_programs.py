"""Samples at any instruction of code that we did not write, or wrote to be hard, reach the start of
their thread. `make bench` takes enough samples to hold the share of broken ones to 0.1%."""

import mono
import pytest
from harness import Target, clrpeek, start, start_mono, wait_until
from harness.profiles import count, read_folded, recording
from harness.workloads import loaded_server, mcs_command, roslyn_command, write_many_classes

RATE = 999
THREAD_STARTS = ("[libc.so.6]", "_start", "[dotnet]", "[mono-sgen]", "clone", "__clone", "[kernel]",
                 "[broken stack]", "[truncated stack]")


def check(stacks, *expected):
    assert count(stacks, "[broken stack]") <= 2 + stacks.total() / 1000
    assert count(stacks, "[unknown code]") <= 2 + stacks.total() / 1000
    assert [stack for stack in stacks if not stack[0].startswith(THREAD_STARTS)] == []
    assert count(stacks, *expected) > 0


def cpu_ticks(target):
    fields = open(f"/proc/{target}/stat").read().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])


def record_cpu_second(target, path):
    with recording(target, path, "--rate", RATE) as recorder:
        began = cpu_ticks(target)
        wait_until(lambda: cpu_ticks(target) - began >= 100, "it has used a second of CPU")
    return recorder.stacks()


def record_command(command, path):
    clrpeek("record", "--rate", RATE, "-o", path, "--", *command, status=(0, 3))
    return read_folded(path.read_text())


def test_web_server_under_load(runtime, tmp_path):
    with loaded_server(runtime) as server:
        stacks = record_cpu_second(server, tmp_path / "profile.folded")
    check(stacks, "ThreadPoolWorkQueue.Dispatch", "System.Text.Json")


def test_roslyn(tmp_path):
    stacks = record_command(roslyn_command(tmp_path), tmp_path / "profile.folded")
    check(stacks, "CommonCompiler.Run", "[JIT]")


@pytest.mark.parametrize("host", mono.VERSIONS, ids=str)
def test_mcs(host, tmp_path, keep):
    """In the middle of a long job, since Mono frees its code as it exits."""
    source = write_many_classes(tmp_path, 60000)
    target = keep(Target([*mcs_command(host, tmp_path), source]))
    wait_until(lambda: cpu_ticks(target) >= 50, "it is compiling")
    stacks = record_cpu_second(target, tmp_path / "profile.folded")
    check(stacks, "mono_main", "Mono.CSharp.Driver.Main", "Mono.CSharp.Driver.Compile")


def test_hard_places(runtime, tmp_path, keep):
    target = keep(start("busy", runtime, parked=False))
    stacks = record_cpu_second(target, tmp_path / "profile.folded")
    check(stacks, "Forever", "qsort", "Compare")
    # It collects without pause, and a hijacked return address is lost if its sample is read late.
    assert count(stacks, "[unknown caller]") <= stacks.total() / 20


@pytest.mark.parametrize("host", mono.VERSIONS, ids=str)
def test_hard_places_on_mono(host, tmp_path, keep):
    target = keep(start_mono("busy", host, parked=False))
    check(record_cpu_second(target, tmp_path / "profile.folded"), "Program.Work")
