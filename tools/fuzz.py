"""fuzz.py BUILD SECONDS [NAME...]: runs each fuzz target, or those named.

With 0 seconds it is a check, which tries the same inputs every time. Otherwise it is a search,
which goes on from the files in BUILD/fuzz/corpus/NAME and adds its finds there. An input that once
found a bug belongs in fuzz/regressions/NAME.
"""

import contextlib
import json
import os
import random
import shutil
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import csharp
import mono
import traces
from cache import CHECKOUT
from harness import faults

DESCRIPTOR_PARTS = [
    b"""{"version": 2, "types": {"Thread": {"Id": [16, "uint32"], "!": 8}},
         "globals": {"ThreadStore": [[0], "pointer"], "GCInfoVersion": "0x4"},
         "contracts": {"Thread": "c1", "Loader": 1}, "subDescriptors": {"GC": [[0], "pointer"]}}""",
    b"""{"version": 2, "types": {"HeapSegment": {"Mem": 32}}, "contracts": {"GC": "c1"},
         "globals": {"NumHeaps": [[0], "pointer"]}, "subDescriptors": {}}"""]
DEPS = b"""{"runtimeTarget": {"name": "t"}, "libraries": {"A/1": {"type": "package"}},
            "targets": {"t": {"A/1": {"runtime": {"lib/A.dll": {}}}}}}"""
PERF_SEEDS = {
    # A header, and a mapping of /app/a.dll by process 1.
    "perf_data": struct.pack("8s6Q IHH I60x16s", b"PERFILE2", 56, 0, 0, 0, 56, 88, 10, 0, 88, 1,
                             b"/app/a.dll"),
    # From the second word, a sample with 17 registers and 16 bytes of stack.
    "perf_ring": struct.pack("Q IHH 4Q 136x Q16xQ", 1, 9, 0, 208, 1, 1, 1, 2, 16, 16),
}
PROCFS = b"""1000-2000 r-xp 00001000 fe:00 12   /lib/a\\012b.so (deleted)\nRss: 4 kB\nSwap: 0 kB
3000-4000 rw-s 00000000 00:00 0\nState:\tS\nUid:\t1\t2\t3\nNSpid:\t9\t1\n4:memory:/a/b\n0::/c\n"""
# A loop that follows a field and counts, within one that waits for another field.
LOOPS = bytes.fromhex("2b0c 0617580a 027b01000004 1000 022df1 7e02000004 2ce8 2a 03")
SQL = b"""SELECT o.type, count(*) AS "n", sum(size) /* all */ FROM objects o -- of them
          WHERE type IN ('a''b', 0x7f3a10c02238) GROUP BY [type] ORDER BY 2 DESC LIMIT 5;"""
QUESTIONS = 9

CHECK_RUNS = 4000
# Each input is a whole assembly.
SLOW = {"assembly", "methods", "pdb", "verify_il"}
SLOW_CHECK_RUNS = 150
# Their samples differ from one machine to the next, and so would the mutations. A check tries only
# the samples.
UNSTEADY = {"mdb", "msym", "native_file", "target", "trace"}
SYSTEM_NOTE = json.dumps({
    "host": "h", "threads": {"count": 1, "list": [{"tid": 1, "cpu_us": 2, "cpu_percent": 3}]},
    "descriptors": {"open": 2, "limit": 9, "list": [
        {"number": 1, "kind": "pipe", "name": "pipe:[1]", "peer_pid": 2},
        {"number": 4, "kind": "tcp", "peer": "a:1", "since_sent_ms": 5, "unanswered": True}]},
    "children": [{"pid": 2, "name": "c", "filled_pipe": 1}],
    "cgroup_memory": {"limit": 2, "usage": 1}}).encode()


def descriptor() -> bytes:
    """Each part is a header, a table of one address, the variable at that address, and JSON."""
    layout = struct.Struct("<8sIIQIIQQQ")
    space = b""
    for text in DESCRIPTOR_PARTS:
        json_address = len(space) + layout.size
        table, variable = json_address - 16, json_address - 8
        space += layout.pack(b"DNCCDAC", 1, len(text), json_address, 1, 0, table, variable,
                             json_address + len(text)) + text
    return space


def malloc_space() -> bytes:
    """The library, the main heap, another arena with two heaps, and a chunk that is mapped."""
    page, size = 4096, 8192
    library, main_heap, first, second = (number << 26 for number in range(1, 5))
    main_arena, other_arena = library + page, first + 48

    def arena(address: int, top: int, following: int, memory: int) -> bytes:
        empty_bins = (address + 96 + 16 * (index // 2) for index in range(254))
        return struct.pack("<96xQ8x254Q16x5Q8x", top, *empty_bins, following, 0, 1, memory, memory)

    def chunks(room: int, *sizes: int) -> bytes:
        """The second is free, and the top takes what is left."""
        return b"".join(struct.pack(f"<8xQ{each - 16}x", each | (index % 3 != 2))
                        for index, each in enumerate([*sizes, room - sum(sizes)]))

    elf = struct.pack("<4s3B9x2HI3QI3H6x", b"\x7fELF", 2, 1, 1, 3, 62, 1, 0, 64, 0, 0, 64, 56, 2)
    for flags, offset in (5, 0), (6, page):
        elf += struct.pack("<2I6Q", 1, flags, offset, offset, offset, page, page, page)
    other = struct.pack("<4Q16x", other_arena, 0, size, size)
    other += arena(other_arena, second + 48 + 96, main_arena, 2 * size)
    return b"".join(mapping.ljust(size, b"\0") for mapping in [
        elf.ljust(page, b"\0") + arena(main_arena, main_heap + 0x290 + 2080, other_arena, size),
        chunks(size, 0x290, 32, 2048),
        other + chunks(size - len(other), 64, 4112),
        struct.pack("<4Q16x", other_arena, first, size, size) + chunks(size - 48, 48, 48),
        struct.pack("<8xQ", size | 2)])


def saved_heap(count: int) -> bytes:
    tally = {"count": count, "bytes": 2400 * count}
    return json.dumps({
        "schema": 1, "complete": False, "warnings": ["cut"], "objects": count, "bytes": 24 * count,
        "target": {"pid": 1, "runtime": "mono"}, "memory": {"total": count, "gc_heap": 1},
        "live": tally, "types": [{"name": "A", **tally, "live_count": count}],
        "holders_uncertain": True, "holders": [
            {"path": "B.a", "owner": "B", "within": "C.b", "types": [{"name": "A", **tally}]},
            {"path": "A.b", "owner": "A",
             "types": [{"name": "B", **tally, "shared_count": 1, "user": True}]}]}).encode()


def seed(name: str) -> bytes:
    """A valid input, for the formats that mutation would never find its way into."""
    if name == "native_file":
        return (mono.build(mono.PROGRAMS / "stacks").parent / "libfixture.so").read_bytes()
    if name not in SLOW:
        return {"descriptor": descriptor(), "deps": DEPS, "procfs": PROCFS, **PERF_SEEDS,
                "system_note": SYSTEM_NOTE, "malloc": malloc_space(), "method_code": LOOPS,
                "condition": b"1.5GB/10min", "field_path": b"items[3].<a.b>k.Length",
                "sql": SQL, "diff": saved_heap(1) + b"\f" + saved_heap(70)}.get(name, b"")
    assembly = csharp.build(csharp.PROGRAMS / "naming")
    if name == "pdb":
        return assembly.with_suffix(".pdb").read_bytes()
    return (b"\0" if name == "methods" else b"") + assembly.read_bytes()


def prepare_cores(corpus: Path, is_search: bool) -> dict[str, str]:
    """A search keeps its cores, since what it finds applies only to them."""
    cores = [corpus.with_name(f"{runtime}.core") for runtime in faults.RUNTIMES]
    generator = random.Random(1)
    for index, (runtime, core) in enumerate(zip(faults.RUNTIMES, cores)):
        if not core.exists():
            with faults.specimen_core(runtime) as made:
                shutil.move(made, core)
        for question in range(QUESTIONS):
            patches = generator.randbytes(8 * 11) if is_search else b""
            (corpus / f"{index}-{question}").write_bytes(bytes([index, question]) + patches)
    return {"CLRPEEK_FUZZ_CORES": ":".join(map(str, cores))}


def fuzz(folder: Path, seconds: int, name: str) -> bool:
    corpus = folder / ("corpus" if seconds else "check") / name
    corpus.mkdir(parents=True, exist_ok=True)
    (corpus / "seed").write_bytes(seed(name))
    with contextlib.suppress(FileNotFoundError):
        shutil.copytree(CHECKOUT / "fuzz/regressions" / name, corpus, dirs_exist_ok=True)
    environment = {**os.environ, **traces.prepare_fuzzing(name, corpus)}
    command: list[str | Path] = [folder / f"fuzz_{name}", "-close_fd_mask=3",
                                 f"-artifact_prefix={folder}/{name}-", corpus]
    if name == "target":
        environment.update(prepare_cores(corpus, seconds > 0))
        # Its record of reads is for one thread.
        command[:0] = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    if seconds:
        command += [f"-max_total_time={seconds}", "-timeout=20"]
    else:
        # Comparisons would bring addresses into the mutations, and reloading the time of day.
        runs = 0 if name in UNSTEADY else SLOW_CHECK_RUNS if name in SLOW else CHECK_RUNS
        command += ["-seed=1", f"-runs={runs}", "-use_cmp=0", "-reload=0", "-timeout=120"]
    result = subprocess.run(command, text=True, errors="replace", stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, env=environment)
    lines = result.stdout.splitlines()
    print(f"{name}:", "\n".join(lines[-80:] if result.returncode else
                                [line for line in lines if "DONE" in line]), flush=True)
    return result.returncode == 0


def main(build: str, seconds: str, *chosen: str) -> int:
    names = chosen or sorted(source.stem.removeprefix("fuzz_")
                             for source in CHECKOUT.glob("fuzz/fuzz_*.c"))
    folder = Path(build, "fuzz").resolve()
    shutil.rmtree(folder / "check", ignore_errors=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda name: fuzz(folder, int(seconds), name), names))
    for core in folder.glob("check/*.core"):
        core.unlink()
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
