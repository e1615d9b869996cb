"""capture.py RUNTIME FOLDER: makes each kind of core of a parked program, on this machine's CPU.

KIND.json has the answers of this CPU's build: from that core, or for `dump` from the process.
"""

import json
import shutil
import sys
from pathlib import Path

import dotnet
import mono
from harness import CLRPEEK, clrpeek, core_of
from harness.answers import QUESTIONS, words_of
from harness.commands import run
from harness.cores import kernel_core
from harness.faults import start_specimen

Runtime = dotnet.Runtime | mono.Mono
RUNTIMES: list[Runtime] = [*dotnet.NEWEST, mono.DEBIAN]
# The signal that made the kernel write its core is a finding.
COMPLETE = (0, 4)


def kinds_of(runtime: Runtime) -> list[str]:
    return ["dump", "kernel", *([] if isinstance(runtime, mono.Mono) else ["createdump"])]


def _record(source: object, file: Path) -> None:
    """The answers stay text, since the guest is slow to parse and check them."""
    file.write_text(json.dumps({
        question: run(CLRPEEK, *words_of(question, source), "--json", status=COMPLETE).stdout
        for question in QUESTIONS}))


def capture(runtime: Runtime, folder: Path) -> None:
    with start_specimen(runtime) as target:
        with target.stopped():
            clrpeek("dump", target, "-o", folder / "dump")
            _record(target, folder / "dump.json")
            if "createdump" in kinds_of(runtime):
                with core_of(target) as core:
                    _record(core, folder / "createdump.json")
                    shutil.move(core, folder / "createdump")
        target.wait_parked()
        core = kernel_core(target)
        _record(core, folder / "kernel.json")
        shutil.move(core, folder / "kernel")


if __name__ == "__main__":
    capture({str(each): each for each in RUNTIMES}[sys.argv[1]], Path(sys.argv[2]))
