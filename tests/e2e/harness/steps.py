"""Runs clrpeek with tests/drivers/steps.c, on tests/programs/mono/harried."""

import collections
import contextlib
import os
import subprocess
from pathlib import Path
from typing import Any, ContextManager, Iterator, Sequence

import mono
from dotnet import LATEST

from .commands import BUILD, CLRPEEK
from .monos import mono_program, start_mono
from .target import Target, start

KINDS = ("dotnet", "mono")

# Every command that stops its target. Run them in a folder that they may write to.
WHOLE_PAUSES = [
    "stack PID", "stack PID --args", "threads PID", "async PID", "requests PID", "roots PID",
    "heap PID", "heap PID --retained --strings", "why PID Harried.Keepsake",
    "show PID Harried.Keepsake", "diff PID PID", "verify PID", "report PID --wait 0",
    "dump PID -o core", "methods PID Program:*", "perf-map PID -o map",
    "query PID select(max(count))from(types,threads)",
]
SAMPLERS = ["record PID --wall --duration 0.05 -o profile.folded", "top PID --wall --duration 0.05"]
PAUSES = WHOLE_PAUSES + SAMPLERS

# A name of a step, and which of the steps of that name, from 1.
Step = tuple[str, int]


def start_harried(kind: str) -> ContextManager[Target]:
    program = mono_program("harried")
    if kind == "mono":
        return start_mono(program, mono.DEBIAN, parked=False)
    return start(program, LATEST, parked=False)


def words_of(command: str, target: object) -> list[str]:
    return [str(CLRPEEK), *command.replace("PID", str(target)).split()]


def tracers(target: Target) -> set[int]:
    """Who traces any of its threads."""
    return {int(status.get("TracerPid", 0)) for status in target.thread_status().values()} - {0}


def events(folder: Path) -> collections.Counter[str]:
    """How often the library "acted" and "signalled" in the last run in that folder."""
    return collections.Counter((folder / "steps").read_text().split())


@contextlib.contextmanager
def stepped(words: Sequence[str], folder: Path, at: Step | None = None, do: object = None,
            signalled: Target | None = None, spare: bool = False,
            **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Runs clrpeek in `folder`. The receiver thread of `signalled` gets a signal when seized.
    Unless clrpeek may `spare` sleeping threads, it has to stop them all."""
    (folder / "steps").write_text("")
    env = {**os.environ, "LD_PRELOAD": str(BUILD / "tests/drivers/libsteps.so"),
           "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
           "STEPS_LOG": "steps"}
    if at:
        env.update(STEPS_AT=f"{at[0]}:{at[1]}", STEPS_DO=str(do))
    if spare:
        env.update(STEPS_SPARE="1")
    if signalled:
        env.update(STEPS_SIGNAL="{}:{receiver}:{signal}".format(signalled, **signalled.info))
    with subprocess.Popen(words, cwd=folder, env=env, text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options) as process:
        try:
            yield process
        finally:
            process.kill()
