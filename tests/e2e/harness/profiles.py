"""Records tests/programs/mono/profiled, which runs on .NET and on Mono, and reads the profiles."""

import contextlib
import ctypes
import errno
import os
import re
import signal
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path
from typing import Any, Callable, ContextManager, Iterator, Sequence

import cpus
import mono
import pytest
from dotnet import NEWEST, Runtime

from .commands import CLRPEEK, clrpeek_json, run
from .monos import mono_program, start_mono
from .target import TIMEOUT, Target, start, wait_until

Host = Runtime | mono.Mono
HOSTS: list[Host] = [*NEWEST, *mono.VERSIONS]
# Frames are outermost first.
Stacks = Counter[tuple[str, ...]]
DOUBT = " [or earlier code]"
LINES_LOST_ON_MONO = "are left out: without --debug, Mono has one offset"
PERF_EVENT_OPEN = {cpus.X86_64: 298, cpus.ARM64: 241}[cpus.HOST]
EPOLL_CALLS = {cpus.X86_64: ("232", "281"), cpus.ARM64: ("22",)}[cpus.HOST]
HOSTILE = "</text><script>alert(1)</script>]]>"


def profiled_command(host: Host) -> list[object]:
    assembly = mono_program("profiled", "pdb")
    if isinstance(host, Runtime):
        return [host.host, assembly]
    return list(host.command(assembly, options=["--debug"]))


def start_profiled(host: Host, name: str = "profiled") -> ContextManager[Target]:
    assembly = mono_program(name, "pdb")
    if isinstance(host, Runtime):
        return start(assembly, host)
    return start_mono(assembly, host, options=["--debug"])


def start_sampled(host: Host) -> ContextManager[Target]:
    """tests/programs/mono/sampled, which does what is hard on a sampler."""
    return start_profiled(host, "sampled")


def begin_wait(sampled: Target) -> None:
    """Returns once its main thread is in a call that each stop would cut short."""
    sampled.send("wait -1")
    wait_until(lambda: Path(f"/proc/{sampled}/syscall").read_text().split()[0] in EPOLL_CALLS,
               "it waits")


def end_wait(sampled: Target) -> int:
    """Gives how often the call was cut short."""
    interruptions = int(sampled.ask("burn 0"))
    assert sampled.read_line() == "done"
    return interruptions


def deny_perf_events() -> None:
    """Gives this process the seccomp rule that Docker has by default. For `preexec_fn`."""
    load_number, jump_if_equal, give = 0x20, 0x15, 0x06
    fail, allow = 0x50000 | errno.EPERM, 0x7fff0000
    rules = [(load_number, 0, 0, 0), (jump_if_equal, 0, 1, PERF_EVENT_OPEN), (give, 0, 0, fail),
             (give, 0, 0, allow)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    program = struct.pack("HP", len(rules), ctypes.addressof(code))
    no_new_privileges, set_seccomp, filter_mode = 38, 22, 2
    prctl = ctypes.CDLL(None).prctl
    assert prctl(no_new_privileges, 1, 0, 0, 0) == 0
    assert prctl(set_seccomp, filter_mode, program, 0, 0) == 0


def catch_up(recorder: "subprocess.Popen[bytes]") -> None:
    """Waits until it has read the samples so far. It sleeps once between two batches."""
    def sleeps() -> int:
        status = Path(f"/proc/{recorder.pid}/status").read_text()
        return int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])

    goal = sleeps() + 3
    wait_until(lambda: sleeps() >= goal, "the recorder has caught up")


def watch_for(recorder: "subprocess.Popen[bytes]", seconds: float) -> None:
    """Whatever lasts through this call gets that much of a profile of wall time, less a period."""
    catch_up(recorder)
    time.sleep(seconds)
    catch_up(recorder)


@contextlib.contextmanager
def suspended(recorder: "subprocess.Popen[bytes]") -> Iterator[None]:
    """The samples of this block are read after it."""
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: "\tT (" in Path(f"/proc/{recorder.pid}/status").read_text(),
               "the recorder has stopped")
    yield
    recorder.send_signal(signal.SIGCONT)
    catch_up(recorder)


@contextlib.contextmanager
def _in_step(recorder: "subprocess.Popen[bytes]", target: object) -> Iterator[None]:
    """A recorder that stops threads can see only what they do while it gets a CPU. So the two
    share one, on which the recorder goes first if we may have a real-time priority."""
    def schedule(processors: set[int], policy: int, priority: int) -> None:
        for tid in [recorder.pid, *map(int, os.listdir(f"/proc/{target}/task"))]:
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(tid, processors)
        with contextlib.suppress(PermissionError):
            os.sched_setscheduler(recorder.pid, policy, os.sched_param(priority))

    processors = os.sched_getaffinity(0)
    schedule({min(processors)}, os.SCHED_FIFO, 1)
    try:
        catch_up(recorder)  # each batch has a new thread, which inherits this
        yield
    finally:
        schedule(processors, os.SCHED_OTHER, 0)


def counts_that_fit(messages: str, status: int) -> list[int]:
    """The samples, and the broken, truncated and lost ones, that `record` has told of. Its exit
    code must say whether the profile is partial."""
    found = re.search(r": (\S+) samples? of .*; (\S+) broken, (\S+) truncated, (\S+) lost",
                      messages)
    assert found, messages
    samples, broken, _, lost = counts = [int(count.replace(",", "")) for count in found.groups()]
    partial = (broken + lost) * 100 > samples or DOUBT in messages or LINES_LOST_ON_MONO in messages
    assert status == (3 if partial else 0), messages
    return counts


class Recorder:
    """`clrpeek record`, once it has begun to sample. The counts are known after finish()."""

    def __init__(self, target: object, path: Path, *options: object,
                 program: Sequence[object] = (CLRPEEK,), **popen: Any):
        self.path = path
        self.process = subprocess.Popen(
            [str(word) for word in (*program, "record", target, "-o", path, *options)],
            stderr=subprocess.PIPE, bufsize=0, **popen)
        assert self.process.stderr
        self.messages = self.process.stderr.readline().decode()
        assert self.messages.startswith("Recording"), self.messages
        self.samples = self.broken = self.truncated = self.lost = 0

    def split_near(self, measured: float) -> object:
        """Within 3 points, and whatever a crowded machine made it lose."""
        return pytest.approx(measured, abs=3 + 100 * self.lost / (self.samples + self.lost))

    def finish(self) -> None:
        """Waits for it to end."""
        self.messages += self.process.communicate(timeout=TIMEOUT)[1].decode()
        self.samples, self.broken, self.truncated, self.lost = counts_that_fit(
            self.messages, self.process.returncode)

    def stacks(self) -> Stacks:
        stacks = read_folded(self.path.read_text())
        assert stacks.total() == self.samples
        assert count(stacks, "[broken stack]") == self.broken
        assert count(stacks, "[truncated stack]") == self.truncated
        return stacks


@contextlib.contextmanager
def recording(target: object, path: Path, *options: object, in_step: bool = False,
              **popen: Any) -> Iterator[Recorder]:
    """Records while the block runs, and then presses Ctrl-C. A target that is `in_step` does not
    run while the recorder has work to do."""
    recorder = Recorder(target, path, *options, **popen)
    try:
        with _in_step(recorder.process, target) if in_step else contextlib.nullcontext():
            yield recorder
        recorder.process.send_signal(signal.SIGINT)
        recorder.finish()
    finally:
        recorder.process.kill()
        recorder.process.wait()


def read_folded(text: str) -> Stacks:
    stacks: Stacks = Counter()
    for line in text.split("\n")[:-1]:
        frames, _, samples = line.rpartition(" ")
        stacks[tuple(frames.split(";"))] += int(samples)
    return stacks


def has_in_order(stack: tuple[str, ...], *parts: str) -> bool:
    frames = iter(stack)
    return all(any(part in frame for frame in frames) for part in parts)


def count(stacks: Stacks, *parts: str) -> int:
    """The samples whose stacks have a frame that holds each part, outermost first."""
    return sum(samples for stack, samples in stacks.items() if has_in_order(stack, *parts))


def share_of_seventy(samples_in: Callable[[str], float]) -> float:
    seventy, thirty = samples_in("Program.Seventy"), samples_in("Program.Thirty")
    return 100 * seventy / (seventy + thirty)


def record_with_perf(target: Target, data: Path, *requests: str) -> None:
    # perf records while its command runs, which is until we close its input.
    with subprocess.Popen(["perf", "record", "-qNB", "--no-bpf-event", "-e", "cpu-clock:u", "-F499",
                           "-o", str(data), "-p", str(target), "--", "sh", "-c", "echo; exec cat"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as perf:
        assert perf.stdout and perf.stdout.readline(), "perf did not start"
        for request in requests:
            target.ask(request)


def check_perf(target: Target, folder: Path) -> None:
    """The real perf names the code of the split, by the map of `perf-map`."""
    data = folder / "perf.data"
    record_with_perf(target, data, "split 300")
    answer = clrpeek_json("perf-map", target, "--perf-data", data)
    written = Path(answer["file"])
    try:
        assert written == Path(f"/tmp/perf-{target}.map")
        assert len(written.read_text().split("\n")) == answer["entries"] + 1
        report = run("perf", "report", "-i", data, "--stdio", "-q", "--sort", "symbol").stdout
    finally:
        written.unlink()
    # Each compilation of a method has a row.
    rows = re.findall(r"(\S+)% +\[.\] (.*\))", report)
    shares = {name: sum(float(share) for share, each in rows if each == name) for _, name in rows}
    assert shares["Profiled.Program.Seventy()"] > 50 and "Profiled.Program.Spin(int)" in shares
