"""fuzz.py BUILD SECONDS [NAME...]: runs each fuzz target, or those named, from a fixed seed.

A target starts from the files in BUILD/fuzz/corpus/NAME, and adds its finds there.
"""

import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import csharp
import traces
from cache import CHECKOUT

DESCRIPTOR = b"""{"types": {"Thread": {"Id": [16, "uint32"], "!": 8}}, "contracts": {"Thread": 1},
                  "globals": {"ThreadStore": [[1], "pointer"], "GCInfoVersion": "0x4"}}"""
PERF_SEEDS = {
    # A header, and a mapping of /app/a.dll by process 1.
    "perf_data": struct.pack("8s6Q IHH I60x16s", b"PERFILE2", 56, 0, 0, 0, 56, 88, 10, 0, 88, 1,
                             b"/app/a.dll"),
    # From the second word, a sample with 17 registers and 16 bytes of stack.
    "perf_ring": struct.pack("Q IHH 4Q 136x Q16xQ", 1, 9, 0, 208, 1, 1, 1, 2, 16, 16),
}


def seed(name: str) -> bytes:
    """A valid input, for the formats that mutation would never find its way into."""
    if name == "descriptor":
        return DESCRIPTOR
    if name in PERF_SEEDS:
        return PERF_SEEDS[name]
    if name not in ("assembly", "methods", "pdb", "verify_il"):
        return b""
    assembly = csharp.build(csharp.PROGRAMS / "naming")
    if name == "pdb":
        return assembly.with_suffix(".pdb").read_bytes()
    return (b"\0" if name == "methods" else b"") + assembly.read_bytes()


def fuzz(folder: Path, seconds: str, name: str) -> bool:
    corpus = folder / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    (corpus / "seed").write_bytes(seed(name))
    environment = {**os.environ, **traces.prepare_fuzzing(name, corpus)}
    result = subprocess.run(
        [folder / f"fuzz_{name}", "-seed=1", f"-max_total_time={seconds}", "-timeout=10",
         f"-artifact_prefix={folder}/{name}-", corpus],
        text=True, errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        env=environment)
    lines = result.stdout.splitlines()
    print(f"{name}:", "\n".join(lines[-80:] if result.returncode else lines[-1:]), flush=True)
    return result.returncode == 0


def main(build: str, seconds: str, *chosen: str) -> int:
    names = chosen or sorted(source.stem.removeprefix("fuzz_")
                             for source in CHECKOUT.glob("fuzz/fuzz_*.c"))
    folder = Path(build, "fuzz").resolve()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda name: fuzz(folder, seconds, name), names))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
