"""Starts the test programs."""

import contextlib
import itertools
import os
import time
from pathlib import Path
from typing import Callable, Iterator, Mapping

import csharp
from dotnet import Runtime
from targets import DEFAULT_ENVIRONMENT, TIMEOUT, Target, wait_until

__all__ = ["DEFAULT_ENVIRONMENT", "THOROUGH", "TIMEOUT", "Target", "program", "samples", "start",
           "wait_until"]

# Whether a sweep is run whole, and not as a seeded sample.
THOROUGH = bool(os.environ.get("CLRPEEK_THOROUGH"))


def samples(least: int, covered: Callable[[], object]) -> Iterator[int]:
    """Counts to `least`, and on until chance has shown a test all that it means to check."""
    yield from range(least)
    deadline = time.monotonic() + TIMEOUT
    for number in itertools.count(least):
        if covered():
            return
        assert time.monotonic() < deadline, f"{number} samples did not cover the case"
        yield number


def program(name: str, runtime_async: bool | None = None) -> Path:
    """The main assembly of tests/programs/NAME, built if need be; see `csharp.build`."""
    return csharp.build(csharp.PROGRAMS / name, runtime_async)


@contextlib.contextmanager
def start(name: str | Path, runtime: Runtime, *arguments: object,
          env: Mapping[str, str | None] | None = None, parked: bool = True) -> Iterator[Target]:
    """Runs a test program, or any assembly, until it prints READY and, if `parked`, sleeps."""
    assembly = name if isinstance(name, Path) else program(name)
    with Target([runtime.host, assembly, *arguments], env, runtime) as target:
        target.wait_ready()
        if parked:
            target.wait_parked()
        yield target
