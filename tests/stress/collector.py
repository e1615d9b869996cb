"""Runs a program under the GC shim, which stops it at each collection and lists the roots."""

import contextlib
import functools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator, Sequence

import cache
import cpus
import csharp
import dotnet
from compare import Root

WORKLOADS = Path(__file__).resolve().parent / "workloads"
SHIM = "libgcshim.so"
# Like the built-in collector, libclrgcexp keeps its heap in regions. .NET 8 ships only the
# standalone build that uses segments.
REAL_GC = {8: "libclrgc.so", 9: "libclrgcexp.so", 10: "libclrgcexp.so", 11: "libclrgcexp.so"}
# In the runtime's Thread, by major version: the OS id and the stack's base.
THREAD_FIELDS = {
    cpus.X86_64: {8: (424, 248), 9: (296, 120), 10: (296, 120), 11: (224, 120)},
    cpus.ARM64: {8: (464, 288), 9: (336, 160), 10: (336, 160), 11: (272, 160)},
}
SECONDS_BETWEEN_COLLECTIONS_MAX = 120

INTERIOR, PINNED = 1, 2
HANDLE_PINNED, HANDLE_WEAK = 1, 2


class TargetError(Exception):
    """The program under test failed or hung."""


def workloads_for(runtime: dotnet.Runtime) -> Path:
    """Their async methods are left to a runtime that can run them."""
    if runtime.major >= csharp.RUNTIME_ASYNC.major:
        return csharp.build(WORKLOADS, runtime_async=True)
    return csharp.build(WORKLOADS)


def _copy_root(runtime: dotnet.Runtime, shim: Path, root: Path) -> None:
    shutil.copytree(runtime.root, root, copy_function=os.link, dirs_exist_ok=True)
    shutil.copy(shim, root / runtime.framework.relative_to(runtime.root))


def _root_with_shim(runtime: dotnet.Runtime) -> Path:
    """.NET 8 loads a standalone GC only from its own folder, so the shim goes into a copy."""
    program = workloads_for(runtime).parent
    return cache.entry(f"{runtime.cpu}/stress/{runtime}-{program.name}",
                       functools.partial(_copy_root, runtime, program / SHIM))


def _parse(line: str) -> Root:
    kind, *numbers = line.split()
    tid, slot, value, flags = (int(number, 16) for number in numbers)
    if kind == "thread":
        return Root("thread", tid, slot, value, bool(flags & INTERIOR), bool(flags & PINNED))
    if kind == "finalizer":
        return Root("finalizer", 0, 0, value)
    if kind == "dependent":
        return Root("dependent-handle", 0, slot, 0)
    kind = "weak-handle" if flags & HANDLE_WEAK else "handle"
    return Root(kind, 0, slot, value, pinned=bool(flags & HANDLE_PINNED))


class Target:
    def __init__(self, process: subprocess.Popen[bytes], lines: Iterator[str], log: Path):
        self.process = process
        self._lines = lines
        self._log = log

    def _read(self) -> str | None:
        try:
            line = next(self._lines, None)
        except TimeoutError:
            raise TargetError(f"no collection came:\n{self._log.read_text()}") from None
        if line is None and self.process.wait() != 0:
            raise TargetError(f"exit status {self.process.returncode}:\n{self._log.read_text()}")
        return line

    def _without_freed_handles(self, roots: list[Root]) -> list[Root]:
        """A thread in native code can free a handle between the listing and the stop."""
        with open(f"/proc/{self.process.pid}/mem", "rb", buffering=0) as memory:
            return [root for root in roots if not root.kind.endswith("handle")
                    or any(os.pread(memory.fileno(), 8, root.slot))]

    def next_collection(self) -> list[Root] | None:
        """Waits until the program has stopped in a collection. None if it finished instead."""
        roots: list[Root] = []
        while (line := self._read()) is not None:
            if line == "stopped\n":
                state = os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
                if state and state.si_code == os.CLD_STOPPED:
                    return self._without_freed_handles(roots)
            else:
                roots.append(_parse(line))
        return None

    def resume(self) -> bool:
        """Returns whether the collection went on to meet the roots that were listed."""
        os.kill(self.process.pid, signal.SIGCONT)
        return self._read() != "changed\n"


@contextlib.contextmanager
def start(runtime: dotnet.Runtime, arguments: Sequence[str | Path],
          settings: dict[str, str]) -> Iterator[Target]:
    """`arguments` starts with the program's assembly."""
    thread_id, stack_base = THREAD_FIELDS[runtime.cpu][runtime.major]
    program = workloads_for(runtime)
    config = program.with_suffix(".runtimeconfig.json")
    host = _root_with_shim(runtime) / "dotnet"
    command: list[str | Path] = [host, "exec", "--runtimeconfig", config, *arguments]
    ours, theirs = socket.socketpair()
    ours.settimeout(SECONDS_BETWEEN_COLLECTIONS_MAX)
    with tempfile.TemporaryDirectory(prefix="clrpeek-stress-") as folder, ours, \
            ours.makefile() as lines:
        environment = settings | {
            "HOME": folder, "TMPDIR": folder, "PATH": os.defpath,
            "POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off",
            "DOTNET_EnableDiagnostics": "0", "DOTNET_GCName": SHIM, "DOTNET_gcConcurrent": "0",
            "DOTNET_GCgen0size": "0x40000", "DOTNET_GCHeapHardLimit": "0x40000000",
            "DOTNET_STARTUP_HOOKS": str(program),
            "GCSHIM_REAL_GC": str(runtime.framework / REAL_GC[runtime.major]),
            "GCSHIM_FD": str(theirs.fileno()),
            "GCSHIM_THREAD_ID_OFFSET": str(thread_id), "GCSHIM_STACK_BASE_OFFSET": str(stack_base)}
        log = Path(folder, "output.txt")
        with theirs, log.open("w") as output:
            process = subprocess.Popen(command, cwd=folder, env=environment,
                                       pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL,
                                       stdout=output, stderr=output)
        try:
            yield Target(process, lines, log)
        finally:
            process.kill()
            process.wait()
