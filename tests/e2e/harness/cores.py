"""Cores that are capped in size and deleted after use."""

import contextlib
import os
import resource
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Iterator, Mapping, NamedTuple

import pytest

from dotnet import Runtime

from .commands import run
from .target import TIMEOUT, Target, program

# createdump's options, in the order of DOTNET_DbgMiniDumpType's values from 1.
CREATEDUMP_KINDS = ["normal", "withheap", "triage", "full"]
CORE_KINDS = [*CREATEDUMP_KINDS, "gcore"]
MAX_CORE_BYTES = 4 << 30
# The kernel does not count the holes.
MAX_KERNEL_CORE_BYTES = 256 << 20
# Anonymous memory, private and shared, and the first page of each ELF file.
DEFAULT_COREDUMP_FILTER = 0x33


@contextlib.contextmanager
def core_of(target: Target, kind: str = "withheap",
            max_bytes: int = MAX_CORE_BYTES) -> Iterator[Path]:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))

    with tempfile.TemporaryDirectory(prefix="clrpeek-core-") as folder:
        core = Path(folder, "core")
        if kind == "gcore":
            # What the gcore script runs, less the time spent on symbols.
            run("gdb", "--nx", "--batch", "--readnever", "-iex", "set debuginfod enabled off",
                "-iex", "set auto-solib-add off", "-p", target, "-ex", f"gcore {core}",
                preexec_fn=cap)
        else:
            assert target.runtime, "createdump needs a .NET target"
            run(target.runtime.framework / "createdump", f"--{kind}", "--name", core, target,
                preexec_fn=cap)
        yield core


@contextlib.contextmanager
def crash_core(name: str, runtime: Runtime, *arguments: object, kind: str = "withheap",
               env: Mapping[str, str | None] | None = None) -> Iterator[tuple[Target, Path]]:
    """Runs a test program that prints READY and crashes. Gives it and the core of its crash."""
    settings: dict[str, str | None] = {
        "DOTNET_DbgEnableMiniDump": "1",
        "DOTNET_DbgMiniDumpName": "crash.core",
        "DOTNET_DbgMiniDumpType": str(CREATEDUMP_KINDS.index(kind) + 1),
        # With this on, the runtime sizes a memory file far above any cap on a core.
        "DOTNET_EnableWriteXorExecute": "0",
    }
    settings.update(env or {})
    command = ["prlimit", f"--fsize={MAX_CORE_BYTES}", runtime.host, program(name), *arguments]
    with Target(command, settings, runtime) as target:
        target.wait_ready()
        assert target.process.wait(TIMEOUT) < 0, f"no crash:\n{target.stderr()}"
        core = target.scratch / "crash.core"
        assert core.exists(), f"createdump wrote no core:\n{target.stderr()}"
        yield target, core


def needs_kernel_cores() -> None:
    if Path("/proc/sys/kernel/core_pattern").read_text() != "core\n":
        pytest.skip("this machine's kernel does not write cores to the working folder")


def allow_kernel_core(target: Target, max_bytes: int = MAX_KERNEL_CORE_BYTES,
                      kinds: int = DEFAULT_COREDUMP_FILTER) -> None:
    """Lets the kernel write a core if the target crashes."""
    needs_kernel_cores()
    resource.prlimit(target.pid, resource.RLIMIT_CORE, (max_bytes, max_bytes))
    Path(f"/proc/{target}/coredump_filter").write_text(hex(kinds))


def await_kernel_core(target: Target) -> Path:
    """The core is deleted with the target's scratch folder."""
    assert target.process.wait(TIMEOUT) < 0, f"no crash:\n{target.stderr()}"
    (core,) = target.scratch.glob("core*")
    return core


def kernel_core(target: Target, **limits: int) -> Path:
    """Ends the target with a signal that no runtime handles, so its stacks stay as they are."""
    allow_kernel_core(target, **limits)
    target.process.send_signal(signal.SIGXFSZ)
    return await_kernel_core(target)


def needs_mount_namespace() -> None:
    # In a new user namespace we could not trace the target.
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        pytest.skip("this machine does not let us make namespaces")


class FileMapping(NamedTuple):
    start: int
    end: int
    access: str
    path: str


def mappings_of(process: object) -> list[FileMapping]:
    """Those that have a file which still exists."""
    found = []
    for line in Path(f"/proc/{process}/maps").read_text().splitlines():
        addresses, access, *_, path = line.split(maxsplit=5)
        if path.startswith("/") and not path.endswith(" (deleted)"):
            start, end = (int(address, 16) for address in addresses.split("-"))
            found.append(FileMapping(start, end, access, path))
    return found
