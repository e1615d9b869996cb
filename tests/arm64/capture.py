"""capture.py RUNTIME FOLDER: makes each kind of core of a parked program, on this machine's CPU.

KIND.json has the answers of this CPU's build from each core, and live.json those from the process.
"""

import json
import shutil
import sys
from pathlib import Path

import dotnet
import mono
from harness import clrpeek, core_of
from harness.answers import answers
from harness.cores import kernel_core
from harness.faults import start_specimen

Runtime = dotnet.Runtime | mono.Mono
RUNTIMES: list[Runtime] = [*dotnet.NEWEST, mono.DEBIAN]


def kinds_of(runtime: Runtime) -> list[str]:
    return ["dump", "kernel", *([] if isinstance(runtime, mono.Mono) else ["createdump"])]


def capture(runtime: Runtime, folder: Path) -> None:
    with start_specimen(runtime) as target:
        with target.stopped():
            clrpeek("dump", target, "-o", folder / "dump")
            (folder / "live.json").write_text(json.dumps(answers(target)))
            if "createdump" in kinds_of(runtime):
                with core_of(target) as core:
                    shutil.move(core, folder / "createdump")
        target.wait_parked()
        shutil.move(kernel_core(target), folder / "kernel")
    for kind in kinds_of(runtime):
        (folder / f"{kind}.json").write_text(json.dumps(answers(folder / kind)))


if __name__ == "__main__":
    capture({str(each): each for each in RUNTIMES}[sys.argv[1]], Path(sys.argv[2]))
