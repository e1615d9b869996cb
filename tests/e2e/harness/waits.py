"""Runs the programs that hang, on glibc, musl and Mono, and waits for their threads to block."""

import contextlib
import ctypes
import errno
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping

import publish
from cpus import ARM64, HOST, X86_64
from dotnet import NEWEST, RECENT, Runtime

from .commands import clrpeek_json
from .target import THOROUGH, Target, wait_until

_ptrace = ctypes.CDLL(None).ptrace
_ptrace.argtypes, _ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long


@dataclass(frozen=True)
class Musl:
    """A release of .NET as it is built for Alpine."""

    runtime: Runtime

    def __str__(self) -> str:
        return f"{self.runtime}-musl"

    @property
    def exists(self) -> bool:
        """Whether the tests have it for this CPU."""
        return self.runtime.cpu == X86_64

    @contextlib.contextmanager
    def start(self, assembly: Path, *arguments: object, env: Mapping[str, str] | None = None,
              parked: bool = True) -> Iterator[Target]:
        host = publish.on_musl(self.runtime, assembly)
        libraries = {"LD_LIBRARY_PATH": str(host.with_name("lib"))}
        with Target([host, *arguments], {**libraries, **(env or {})}) as target:
            target.wait_ready()
            assert "libc.so.6" not in Path(f"/proc/{target}/maps").read_text()
            if parked:
                target.wait_parked()
            yield target


MUSL = [Musl(each) for each in (NEWEST if THOROUGH else RECENT)]
# The C library has no symbol for the function that sleeps on a shared mutex.
SLEEPS = ("pthread_", "SystemNative_LowLevelCrossProcessMutex_Acquire")


def by_name(answer: Any, tids: Mapping[Any, int]) -> dict[Any, Any]:
    threads = {thread["tid"]: thread for thread in answer["threads"]}
    return {name: threads[tid] for name, tid in tids.items() if tid in threads}


def settle(target: Target, tids: Mapping[Any, int], waiters: Iterable[Any]) -> None:
    """Threads nap between their spins, so that all sleep does not prove that all have arrived."""
    def is_on_condition(thread: Any) -> bool:
        methods = [frame.get("method", "") for frame in thread["frames"]]
        naps = any(re.search(r"\.(Thread\.Sleep|SpinWait)", each) for each in methods)
        return not naps and any(each.startswith(SLEEPS) for each in methods)

    def has_settled() -> bool:
        target.wait_parked()
        threads = by_name(clrpeek_json("stack", target, "--no-lines", status=(0, 3)), tids)
        return all(is_on_condition(threads[name]) for name in waiters)

    wait_until(has_settled, "the threads have stopped spinning")


def _slept_on_x86_64(tid: int) -> bool:
    peek_user, rax, orig_rax = 3, 80, 120
    call, result = (_ptrace(peek_user, tid, offset, 0) for offset in (orig_rax, rax))
    return bool(call >= 0 and (result == -errno.EINTR or -516 <= result <= -512))


def _slept_on_arm64(tid: int) -> bool:
    """For a restart, the kernel has already moved the pc back to the call."""
    peek_text, get_register_set, general, svc = 1, 0x4204, 1, 0xd4000001
    registers = (ctypes.c_long * 34)()
    vector = (ctypes.c_long * 2)(ctypes.addressof(registers), ctypes.sizeof(registers))
    _ptrace(get_register_set, tid, general, ctypes.addressof(vector))
    result, pc = registers[0], registers[32]
    call = pc - 4 if result == -errno.EINTR else pc
    return bool(_ptrace(peek_text, tid, call, 0) & 0xffffffff == svc)


def _was_asleep(tid: int) -> bool:
    """Whether a signal stopped the thread in a sleep. /proc does not tell that from the end of a
    call that has had its result, so this reads the result: EINTR, or an order to restart."""
    seize, detach, wait_all = 0x4206, 17, 0x40000000
    if _ptrace(seize, tid, 0, 0) != 0:
        return False
    os.waitpid(tid, wait_all)
    slept = {X86_64: _slept_on_x86_64, ARM64: _slept_on_arm64}[HOST](tid)
    _ptrace(detach, tid, 0, 0)
    return slept


@contextlib.contextmanager
def at_rest(target: Target) -> Iterator[None]:
    """Holds the target at a moment when every thread sleeps in a system call. The runtime's
    own threads wake now and then, as the pool's gate does twice a second."""
    with contextlib.ExitStack() as stop:
        def has_stopped_at_rest() -> bool:
            stop.close()
            target.wait_parked()
            stop.enter_context(target.stopped())
            return all(map(_was_asleep, target.thread_status()))

        wait_until(has_stopped_at_rest, "no thread is at work")
        wait_until(lambda: target.states() == {"T"}, "every thread is stopped again")
        yield
