"""Records the allocations and the locks of tests/programs/mono/weighed."""

import contextlib
import ctypes
import functools
import os
import signal
import struct
from pathlib import Path
from typing import Any, ContextManager, Iterator

import cpus

from .profiles import PERF_EVENT_OPEN, Host, Recorder, Stacks, read_folded, start_profiled
from .target import TIMEOUT, Target

NO_STACKS = "there are no stacks, as hardware watchpoints cannot be had"


def start_weighed(host: Host) -> ContextManager[Target]:
    return start_profiled(host, "weighed")


def open_watchpoint(tid: int, address: int) -> int:
    """A descriptor that counts the thread's writes to a word, or -1. It owes nothing to clrpeek."""
    breakpoint_type, size, writes, users_alone = 5, 72, 2, 0b1100000
    attributes = struct.pack("IIQQQQQIIQQ", breakpoint_type, size, 0, 0, 0, 0, users_alone, 0,
                             writes, address, 8)
    arguments = map(ctypes.c_long, (tid, -1, -1, 0))
    return int(ctypes.CDLL(None).syscall(PERF_EVENT_OPEN, attributes, *arguments))


@functools.cache
def has_watchpoints() -> bool:
    """Whether this machine gives hardware watchpoints, and they fire. On arm64 they are unsafe."""
    if cpus.HOST == cpus.ARM64:
        return False
    word = ctypes.c_uint64()
    descriptor = open_watchpoint(0, ctypes.addressof(word))
    if descriptor < 0:
        return False
    with open(descriptor, "rb", buffering=0) as counter:
        word.value = 1
        return counter.read(8) != bytes(8)


@contextlib.contextmanager
def debug_registers(tid: int) -> Iterator[int]:
    """Takes all that the thread has free, and says how many those are."""
    taken = []
    while (descriptor := open_watchpoint(tid, 4096)) >= 0:
        taken.append(descriptor)
    try:
        yield len(taken)
    finally:
        for descriptor in taken:
            os.close(descriptor)


class Weighing(Recorder):
    """A recording whose folded stacks have bytes or nanoseconds."""

    def finish(self) -> None:
        self.messages += self.process.communicate(timeout=TIMEOUT)[1].decode()
        status = self.process.returncode
        assert status == 0 or (status == 3 and "warning" in self.messages), self.messages

    def stacks(self) -> Stacks:
        return read_folded(self.path.read_text())


@contextlib.contextmanager
def weighing(target: Target, path: Path, *options: object, **popen: Any) -> Iterator[Weighing]:
    """Records while the block runs, and then presses Ctrl-C."""
    recorder = Weighing(target, path, *options, **popen)
    try:
        yield recorder
        recorder.process.send_signal(signal.SIGINT)
        recorder.finish()
    finally:
        recorder.process.kill()
        recorder.process.wait()
