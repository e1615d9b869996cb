"""Runs `stats` and `watch`, which go on until they are told to end, and a program for them."""

import contextlib
import signal
from pathlib import Path
from typing import Any, ContextManager, Iterator, Mapping

import mono
from dotnet import Runtime

from .commands import CLRPEEK
from .monos import mono_program, start_mono
from .schemas import parse_answer
from .target import TIMEOUT, Target, start, wait_until


def start_counted(runtime: Runtime | mono.Mono, env: Mapping[str, str | None] | None = None,
                  program: Path | None = None) -> ContextManager[Target]:
    """tests/programs/mono/counted, on any runtime."""
    program = program or mono_program("counted", "pdb")
    if isinstance(runtime, mono.Mono):
        return start_mono(program, runtime, env=env)
    return start(program, runtime, env=env)


def sleeps_of(process: Target) -> int:
    """How often its main thread has gone to sleep. A stop adds to that."""
    return int(process.thread_status()[process.pid]["voluntary_ctxt_switches"])


def has_ended(pid: int) -> bool:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return ") Z" in Path(f"/proc/{pid}/stat").read_text()
    return True


class Series(Target):
    """One of the two commands. Each line is checked against its schema."""

    def __init__(self, command: str, *arguments: object):
        super().__init__([CLRPEEK, command, *arguments])
        self.command = command

    def next(self) -> Any:
        return parse_answer(self.command, self.read_line())

    def await_message(self, words: str) -> None:
        def is_said() -> bool:
            is_running = self.process.poll() is None
            assert words in self.stderr() or is_running, self.stderr()
            return words in self.stderr()

        wait_until(is_said, f"clrpeek says '{words}'")

    def await_looks(self, count: int) -> None:
        """It sleeps once for each look."""
        goal = sleeps_of(self) + count
        wait_until(lambda: sleeps_of(self) >= goal, f"it has made {count} more looks")

    def children(self) -> list[int]:
        """A check and a capture each run in one."""
        return [*map(int, Path(f"/proc/{self}/task/{self}/children").read_text().split())]

    @contextlib.contextmanager
    def between_checks(self) -> Iterator[None]:
        """It sees nothing of the block until that is over."""
        with self.stopped():
            wait_until(lambda: all(map(has_ended, self.children())), "its check has ended")
            yield

    def finish(self, status: int | tuple[int, ...] = 0,
               by: int | None = signal.SIGTERM) -> list[Any]:
        """Gives the lines that had not been read."""
        if by:
            self.process.send_signal(by)
        rest, _ = self.process.communicate(timeout=TIMEOUT)
        accepted = status if isinstance(status, tuple) else (status,)
        assert self.process.returncode in accepted, self.stderr()
        lines = (self._unread + rest).decode().splitlines()
        return [parse_answer(self.command, line) for line in lines]


@contextlib.contextmanager
def watching(target: object, folder: Path, *options: object) -> Iterator[Series]:
    """With looks and holds that are far shorter than the defaults."""
    series = Series("watch", target, "-o", folder, "--interval", 0.02, "--for", 0.1, *options)
    with series:
        series.await_message("Watching" if isinstance(target, Target) else "Waiting")
        yield series
