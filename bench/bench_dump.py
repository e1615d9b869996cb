"""How long `clrpeek dump` stops a process, beside createdump."""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import CLRPEEK, LATEST, Target, start
from measure import Command, benchmark, report

OBJECTS = 10_000_000
RUNS = 3


def pause_seconds(target: Target, command: Command, core: Path) -> float:
    """The same gauge for both tools: for how long in all the main thread is seen to be traced."""
    status = os.open(f"/proc/{target.pid}/status", os.O_RDONLY)
    total, last_look = 0.0, time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL) as tool:
        while tool.poll() is None:
            time.sleep(0.0005)
            is_traced = b"TracerPid:\t0" not in os.pread(status, 512, 0)
            now = time.perf_counter()
            total += (now - last_look) * is_traced
            last_look = now
    os.close(status)
    assert tool.returncode == 0, f"{command[0]} failed"
    core.unlink()
    return total


@benchmark
def dump_pause() -> None:
    """10 million objects; a core with the heap, and one without"""
    with start("heap", LATEST, OBJECTS, env={"DOTNET_GCHeapHardLimit": "0x40000000"}) as target, \
            tempfile.TemporaryDirectory() as folder:
        core = Path(folder, "core")
        for label, ours, theirs in [("with the heap", "", "--withheap"),
                                    ("without", "--no-heap", "--normal")]:
            commands: list[Command] = [
                [CLRPEEK, "dump", target, "-o", core, *ours.split()],
                [LATEST.framework / "createdump", theirs, "--name", core, target]]
            rounds = [[pause_seconds(target, command, core) for command in commands]
                      for _ in range(RUNS)]
            our_pause = statistics.median(first for first, _ in rounds)
            their_pause = statistics.median(second for _, second in rounds)
            report(f"{label}: our pause / createdump's", our_pause / their_pause, "x", at_most=0.5,
                   detail=f"{our_pause * 1e3:.0f} ms / {their_pause * 1e3:.0f} ms")
