"""Damaged cores of Mono give partial answers or a clear refusal, and never a crash."""

import os
import random

import mono
import pytest
from harness import clrpeek, clrpeek_json, core_of, start_mono
from harness.elfcore import Core
from harness.frames import by_tid, frame_of, methods, parked
from harness.target import samples

ROUNDS = int(os.environ.get("CLRPEEK_STOPS", 100)) // 4
PAGE = 4096


@pytest.fixture(scope="module", params=[(mono.DEBIAN, "--debug=mdb-optimizations"),
                                        (mono.CONDA, "--interpreter")],
                ids=lambda each: str(each[0]))
def dumped(request):
    runtime, option = request.param
    with start_mono("stacks", runtime, options=[option]) as target:
        with core_of(target, "gcore") as path:
            yield path, parked(clrpeek_json("stack", path), target)


def test_a_smashed_stack_spares_the_other_threads(dumped):
    path, threads = dumped
    core, victim = Core(path), threads["recursion"]
    address = int(frame_of(victim, "Park.Here")["sp"], 16)
    intact = core.read(address, 2048)
    core.write(address, b"\x41" * len(intact))
    try:
        damaged = by_tid(clrpeek_json("stack", path, status=3))
    finally:
        core.write(address, intact)
    assert not damaged[victim["tid"]]["complete"]
    assert "System.Threading.Thread.Sleep(int)" in methods(damaged[victim["tid"]])
    assert all(damaged[thread["tid"]] == thread for thread in threads.values()
               if thread is not victim)


def test_random_damage(dumped):
    path, _ = dumped
    generator = random.Random(5)
    statuses = set()
    with open(path, "r+b", buffering=0) as file:
        empty = bytes(PAGE)
        pages = [page for offset, _, size in Core(path).loaded()
                 for page in range(offset, offset + size, PAGE)
                 if os.pread(file.fileno(), PAGE, page) != empty]
        for _ in samples(ROUNDS, lambda: 3 in statuses):
            intact = {page: os.pread(file.fileno(), PAGE, page)
                      for page in generator.sample(pages, len(pages) // 20)}
            for page, data in intact.items():
                # Pointers to the wrong thing get further than noise does.
                words = [data[i:i + 8] for i in range(0, PAGE, 8)]
                for _ in range(32):
                    words[generator.randrange(len(words))] = generator.choice(
                        [generator.choice(words), generator.randbytes(8)])
                os.pwrite(file.fileno(), b"".join(words), page)
            try:
                statuses.add(clrpeek("stack", "--args", "--actual-methods", path,
                                     status=(0, 1, 3), errors="replace").returncode)
            finally:
                for page, data in intact.items():
                    os.pwrite(file.fileno(), data, page)


def test_core_without_the_runtimes_file_names_it(dumped, tmp_path):
    message = clrpeek("stack", "--sysroot", tmp_path, dumped[0], status=1).stderr
    assert "mono-sgen" in message and "--sysroot" in message
