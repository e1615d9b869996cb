"""Cores that are capped in size and deleted after use."""

import contextlib
import resource
import tempfile
from pathlib import Path
from typing import Iterator, Mapping

from dotnet import Runtime

from .commands import run
from .target import TIMEOUT, Target, program

# createdump's options, in the order of DOTNET_DbgMiniDumpType's values from 1.
CREATEDUMP_KINDS = ["normal", "withheap", "triage", "full"]
CORE_KINDS = [*CREATEDUMP_KINDS, "gcore"]
MAX_CORE_BYTES = 4 << 30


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
        yield target, target.scratch / "crash.core"
