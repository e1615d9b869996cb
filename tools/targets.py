"""A process that a test, a benchmark or the demo starts, inspects and ends."""

import contextlib
import ctypes
import json
import os
import resource
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping, Sequence

from cpus import HOST
from dotnet import Runtime

TIMEOUT = 120
# More CPU time than a program needs from giving an answer to reading the next request.
RETURN_NS = 50_000_000
TIERING_THREAD = ".NET Tiered"
SYS_FUTEX = str(HOST.futex_call)
PR_SET_PDEATHSIG = 1
PR_SET_PTRACER = 0x59616D61
PR_SET_PTRACER_ANY = ctypes.c_ulong(-1)
_libc = ctypes.CDLL(None)

DEFAULT_ENVIRONMENT = {
    # These keep cores small: heaps and stacks reserve far more than they use.
    "DOTNET_GCHeapHardLimit": "0x8000000",
    "DOTNET_DefaultStackSize": "100000",
    "DOTNET_Thread_DefaultStackSize": "100000",
    "MALLOC_ARENA_MAX": "1",
    # The tiering thread would otherwise leave, seconds later, in the middle of a comparison. With
    # this it waits without a timeout when it has nothing left to do.
    "DOTNET_TC_BackgroundWorkerTimeoutMs": "0xffffffff",
}


def wait_until(condition: Callable[[], object], what: str, nap: float = 0.002) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(nap)


def _prepare_child() -> None:
    _libc.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    # Lets a sibling attach under Yama. It fails harmlessly where there is no Yama.
    _libc.prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))


class Target:
    """A context manager. As a string it is the pid, so it can be passed to clrpeek as it is.

    In `env`, None removes a variable. `info` is the JSON that followed READY, if any did.
    """

    def __init__(self, command: Sequence[object], env: Mapping[str, str | None] | None = None,
                 runtime: Runtime | None = None):
        self.runtime = runtime
        self.info: Any = None
        # The runtime's sockets and pipes land here, since a killed process leaves them behind.
        self._scratch = tempfile.TemporaryDirectory(prefix="clrpeek-")
        self.scratch = Path(self._scratch.name)
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(("DOTNET_", "COMPlus_"))}
        merged: dict[str, str | None] = {**inherited, **DEFAULT_ENVIRONMENT}
        merged.update(TMPDIR=str(self.scratch))
        merged.update(env or {})
        with open(self.scratch / "stderr", "wb") as stderr:
            self.process = subprocess.Popen(
                [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=stderr, bufsize=0, cwd=self.scratch, preexec_fn=_prepare_child,
                env={name: value for name, value in merged.items() if value is not None})
        self.pid = self.process.pid
        self._unread = b""

    def __str__(self) -> str:
        return str(self.pid)

    def __enter__(self) -> "Target":
        return self

    def __exit__(self, *_: object) -> None:
        with self.process:
            self.process.kill()
        self._scratch.cleanup()

    def stderr(self) -> str:
        return (self.scratch / "stderr").read_text(errors="replace")

    def read_line(self) -> str:
        assert self.process.stdout
        while b"\n" not in self._unread:
            readable, _, _ = select.select([self.process.stdout], [], [], TIMEOUT)
            chunk = self.process.stdout.read(1 << 16) if readable else None
            assert chunk, f"the target {'ended' if readable else 'is silent'}:\n{self.stderr()}"
            self._unread += chunk
        line, self._unread = self._unread.split(b"\n", 1)
        return line.decode()

    def send(self, line: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(line.encode() + b"\n")

    def ask(self, line: str) -> str:
        """Returns once the main thread sleeps again, or is seen to have gone on to other work.
        We may have taken its CPU as it wrote the answer."""
        self.send(line)
        answer = self.read_line()
        task = Path(f"/proc/{self.pid}/task/{self.pid}")

        def used_ns() -> int:
            return int((task / "schedstat").read_text().split()[0])

        def runs() -> bool:
            return (task / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R")

        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            most = used_ns() + RETURN_NS
            wait_until(lambda: not runs() or used_ns() > most, "it has done answering")
        return answer

    def wait_ready(self) -> None:
        while not (line := self.read_line()).startswith("READY"):
            pass
        self.info = json.loads(line.removeprefix("READY") or "null")

    def thread_status(self) -> dict[int, dict[str, str]]:
        """The fields of /proc/PID/task/TID/status for each thread."""
        threads = {}
        for task in Path(f"/proc/{self.pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                lines = (task / "status").read_text(errors="replace").split("\n")
                threads[int(task.name)] = dict(line.partition(":\t")[::2] for line in lines)
        return threads

    def states(self) -> set[str]:
        return {status["State"][0] for status in self.thread_status().values()}

    def _sleeps_for_good(self, tid: int) -> bool:
        try:
            call = Path(f"/proc/{self.pid}/task/{tid}/syscall").read_text().split()
        except (FileNotFoundError, ProcessLookupError):
            return False
        except PermissionError:
            return True
        return call[0] == SYS_FUTEX and call[4] == "0x0"

    def wait_parked(self) -> None:
        """Waits for a moment at which every thread sleeps, so none waits for another's work.

        .NET puts off recompiling for a tenth of a second. It then suspends every thread and changes
        code and roots, so that is waited for too.
        """
        def sleeps(tid: int, status: dict[str, str]) -> bool:
            return status["State"][0] == "S" and (
                not status["Name"].startswith(TIERING_THREAD) or self._sleeps_for_good(tid))

        def sample() -> dict[int, tuple[bool, str]]:
            return {tid: (sleeps(tid, status), status["voluntary_ctxt_switches"])
                    for tid, status in self.thread_status().items()}

        def parked() -> bool:
            assert self.process.poll() is None, f"the target ended:\n{self.stderr()}"
            first = sample()
            return all(is_asleep for is_asleep, _ in first.values()) and first == sample()

        wait_until(parked, "every thread sleeps", nap=0.01)

    def lower_priority(self) -> None:
        """Keeps threads that never rest from slowing clrpeek, and the tests that run beside it.
        A thread needs a CPU within a second to be stopped, so they must not be much lower."""
        for tid in self.thread_status():
            with contextlib.suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, tid, 5)

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """Holds the process with SIGSTOP, so that several tools see the same state."""
        os.kill(self.pid, signal.SIGSTOP)
        try:
            wait_until(lambda: self.states() == {"T"}, "every thread has stopped")
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)
