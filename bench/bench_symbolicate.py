"""symbolicate beside mono-symbolicate."""

import itertools
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import cache
import traces
from harness import CLRPEEK
from measure import benchmark, median_seconds, peak_megabytes, report

STOCK = "mono-symbolicate"
FRAMES = 100_000


def _store(folder: str, run: traces.Run) -> Path:
    store = Path(folder, "store")
    shutil.copytree(run.msyms, store)
    cache.run(CLRPEEK, "store-symbols", store, run.build)
    return store


def _frames(run: traces.Run) -> list[str]:
    return [line for line in run.log.read_text().splitlines(True) if line.startswith("  at Shop.")]


@benchmark
def symbolicate_log() -> None:
    """One Mono trace, and the same repeated to 100,000 frames."""
    run = traces.on_mono("Short")
    with tempfile.TemporaryDirectory() as folder:
        store, log = _store(folder, run), Path(folder, "log")
        for output in (cache.run(CLRPEEK, "symbolicate", store, run.log),
                       cache.run(STOCK, store, run.log)):
            assert len(traces.PLACE.findall(output)) == len(_frames(run))
        ours, theirs = median_seconds([CLRPEEK, "symbolicate", store, run.log],
                                      [STOCK, "-q", store, run.log], runs=7)
        report("one trace, times faster", theirs / ours, "x", at_least=20,
               detail=f"{ours * 1e3:.1f} ms against {theirs * 1e3:.0f} ms")

        log.write_text("".join(itertools.islice(itertools.cycle(_frames(run)), FRAMES)))
        (ours,) = median_seconds([CLRPEEK, "symbolicate", store, log])
        # It is so slow that one run will do.
        started = time.perf_counter()
        subprocess.run([STOCK, "-q", store, log], stdout=subprocess.DEVNULL, check=True)
        theirs = time.perf_counter() - started
        report("100,000 frames, times faster", theirs / ours, "x", at_least=500,
               detail=f"{ours * 1e3:.1f} ms against {theirs:.1f} s")


@benchmark
def symbolicate_memory() -> None:
    """A log ten times as long, of AOT frames from the whole corpus, none of which repeats."""
    aot = traces.on_mono(mode="aot")
    frames = [re.split(r"(?<=<0x)\w+", line) for line in _frames(aot)]
    with tempfile.TemporaryDirectory() as folder:
        store, log = _store(folder, aot), Path(folder, "log")
        command = [CLRPEEK, "symbolicate", store, log]
        peaks = []
        for count in 10 * FRAMES, FRAMES:
            with log.open("w") as file:
                file.writelines(f"{address:x}".join(frame) for address, frame
                                in zip(range(count), itertools.cycle(frames)))
            peaks.append(peak_megabytes(command))
        report("peak memory, growth", peaks[0] / peaks[1], "x", at_most=1.1,
               detail=f"{peaks[0]:.1f} MB against {peaks[1]:.1f} MB")
        report("100,000 such frames", median_seconds(command, runs=5)[0] * 1e3, "ms")
