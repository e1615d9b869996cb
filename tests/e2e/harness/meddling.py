"""Changes a file at an exact point of its reading, with tests/drivers/meddler.c."""

import json
import os
import shutil
from pathlib import Path
from typing import Any, Iterator, Mapping, NamedTuple, Sequence

from .commands import BUILD, CLRPEEK, Result, run

# Shell commands. $F is the file, and $OTHER has its size and other bytes.
CHANGES = {
    "emptied": ': > "$F"',
    "cut": 'truncate -s 4096 "$F"',
    "overwritten": 'dd if="$OTHER" of="$F" bs=1M conv=notrunc status=none',
    "overwritten-same-time": ('touch -r "$F" "$OTHER" && '
                              'dd if="$OTHER" of="$F" bs=1M conv=notrunc status=none && '
                              'touch -r "$OTHER" "$F"'),
}
# None of these changes the bytes of the file that is open.
HARMLESS = {
    "chmod": 'chmod u+s "$F"',
    "linked": 'ln -f "$F" "$OTHER"',
    "replaced-by-a-copy": 'cp -p "$F" "$OTHER" && mv "$OTHER" "$F"',
    "moved": 'mv "$F" "$OTHER" && cp -p "$OTHER" "$F"',
    "read": 'cksum "$F" > "$OTHER"',
}
# Any exit code of clrpeek's own, so not a signal.
OWN_CODES = (0, 1, 3, 4)


def meddler_environment(file: Path, log: Path, at: int, do: str) -> dict[str, str]:
    return {"LD_PRELOAD": str(BUILD / "tests/drivers/libmeddler.so"),
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
            "MEDDLE_FILE": str(file), "MEDDLE_LOG": str(log), "MEDDLE_AT": str(at),
            "MEDDLE_DO": do, "F": str(file)}


class Outcome(NamedTuple):
    result: Result
    reads: list[int]  # the size of each

    @property
    def answer(self) -> Any:
        return json.loads(self.result.stdout)


class Meddler:
    """Runs one command many times. Each run starts with the file as it is now."""

    def __init__(self, file: Path, folder: Path, words: Sequence[object],
                 other: Path | None = None, **options: Any):
        """`other` is what overwrites the file; zeros by default."""
        self.file, self.words, self.other, self.options = file, words, other, options
        self.folder = folder / "meddling"
        self.folder.mkdir(exist_ok=True)
        self.original = self.folder / "original"
        run("cp", "-p", file, self.original)
        self.intact = self.run(0, "")
        assert self.intact.reads, f"{file} was not read"

    def run(self, at: int, do: str) -> Outcome:
        other, log = self.folder / "other", self.folder / "log"
        other.unlink(missing_ok=True)
        if self.other:
            shutil.copy(self.other, other)
        run("truncate", "--reference", self.file, other)
        env: Mapping[str, str] = {**os.environ, **meddler_environment(self.file, log, at, do),
                                  "OTHER": str(other)}
        try:
            result = run(CLRPEEK, *self.words, status=OWN_CODES, env=env, **self.options)
        finally:
            if at:
                self.file.unlink()
                run("cp", "-p", self.original, self.file)
        reads = [int(size) for size in log.read_text().split()]
        assert len(reads) >= at
        return Outcome(result, reads)

    def sweep(self, changes: Mapping[str, str], count: int) -> Iterator[Outcome]:
        """At `count` steps, spread evenly from the first, with each change in turn."""
        steps = len(self.intact.reads)
        commands = list(changes.values())
        for i in range(count):
            yield self.run(1 + i * steps // count, commands[i % len(commands)])

    def close(self) -> None:
        shutil.rmtree(self.folder)
