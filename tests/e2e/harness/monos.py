"""Starts programs on Mono. For a core of one, use core_of(target, "gcore")."""

import contextlib
from pathlib import Path
from typing import Iterator, Mapping, Sequence

import mono

from .target import Target

# A thread's stack is dumped whole, so small stacks keep cores small.
STACK_BYTES = 1 << 20
# Without this a crash starts a debugger, and writes a report in the current folder.
ENVIRONMENT = {"MONO_DEBUG": "no-gdb-backtrace"}


def mono_program(name: str, symbols: str = "mdb") -> Path:
    """The main assembly of tests/programs/mono/NAME, built if need be."""
    return mono.build(mono.PROGRAMS / name, symbols)


@contextlib.contextmanager
def start_mono(name: str | Path, runtime: mono.Mono, *arguments: object,
               options: Sequence[str] = (), env: Mapping[str, str | None] | None = None,
               parked: bool = True) -> Iterator[Target]:
    """Runs a test program, or any assembly, until it prints READY and, if `parked`, sleeps."""
    assembly = name if isinstance(name, Path) else mono_program(name)
    command = runtime.command(assembly, *arguments, options=options)
    with Target(["prlimit", f"--stack={STACK_BYTES}", *command],
                {**ENVIRONMENT, **(env or {})}) as target:
        target.wait_ready()
        if parked:
            target.wait_parked()
        yield target
