"""A damaged core gets a labelled partial answer or a clear error, in bounded time and memory."""

import os
import random
import shutil
from dataclasses import dataclass

import pytest
from harness import LATEST, clrpeek_json
from harness.elfcore import Core
from harness.faults import (COMMANDS, RUNTIMES, SEED, THOROUGH, Call, Outcome, Sweep, attempt,
                            list_calls, sample, specimen_core)

PAGE = 4096


@dataclass
class Reader:
    command: list[str]
    whole: Outcome
    reads: list[Call]


@pytest.fixture(scope="module", params=RUNTIMES, ids=str)
def dumped(request):
    with specimen_core(request.param) as path:
        pages = {page for _, start, size in Core(path).loaded()
                 for page in range(start // PAGE, (start + size) // PAGE)}
        readers = []
        for command in COMMANDS:
            whole, reads = list_calls("READS", command, path, path.parent)
            # The others come from mapped files, which the fuzz target for cores reaches.
            readers.append(Reader(command, whole, [
                read for read in reads
                if {read.value // PAGE, (read.value + read.size - 1) // PAGE} <= pages]))
        yield path, readers


def test_cut_short(dumped, tmp_path):
    path, readers = dumped
    copy, generator = shutil.copy(path, tmp_path), random.Random(SEED)
    size = path.stat().st_size
    edges = {edge for start, _, stored in Core(path).loaded() for edge in (start, start + stored)}
    cuts = {*edges, *generator.sample(range(size), 100), *generator.sample(range(min(edges)), 20)}
    sweep = Sweep()
    for index, cut in enumerate(sorted({size - 1, *sample(sorted(cuts - {size}), 12), 0})[::-1]):
        os.truncate(copy, cut)
        for turn in range(len(readers) if THOROUGH else 2):
            reader = readers[(2 * index + turn) % len(readers)]
            outcome = attempt(reader.command, copy, tmp_path)
            problem = "complete" if outcome.is_complete else outcome.differs_from(reader.whole)
            sweep.add(outcome, problem, lambda: f"{reader.command} cut at {cut} of {size}")
    sweep.check()


def test_unknown_allocation_contexts_are_no_corruption(keep, tmp_path, monkeypatch):
    monkeypatch.setenv("CLRPEEK_THOROUGH", "1")  # so that the list misses no call site
    path = keep(specimen_core(LATEST))
    # The runtime's record of a thread holds its id, and `stack` reads it.
    tid = clrpeek_json("stack", path)["threads"][0]["tid"]
    core = Core(path)
    _, reads = list_calls("READS", ["stack", path], None, tmp_path)
    pages = [read.value // PAGE * PAGE for read in reads
             if read.size <= 8 and core.read_number(read.value, read.size) == tid]
    with core.without(pages[0], PAGE):
        answer = clrpeek_json("verify", path, status=3)
    assert answer["objects"] > 1000 and answer["problems"] == []


# Each is given the word's address, its value, the next word's, and its sign bit.
NUMBERS = [lambda at, old, beside, sign: 0, lambda at, old, beside, sign: -1,
           lambda at, old, beside, sign: sign - 1, lambda at, old, beside, sign: old + 1,
           lambda at, old, beside, sign: beside]
POINTERS = [lambda at, old, beside, sign: at, lambda at, old, beside, sign: at - 8,
            lambda at, old, beside, sign: old + 8, lambda at, old, beside, sign: old + (1 << 30)]


def wrong_word(core, address, width, choose):
    sign = 1 << 8 * width - 1
    old, beside = (core.read_number(at, width) for at in (address, address + width))
    return (choose(address, old, beside, sign) % (2 * sign)).to_bytes(width, "little")


def test_word_overwritten(dumped, tmp_path):
    path, readers = dumped
    core, generator = Core(path), random.Random(SEED)
    sites = {}
    for reader in readers:
        for read in reader.reads:
            sites.setdefault(read.callers, []).append((reader, read))

    trials = []
    for uses in sites.values():
        reader, read = generator.choice(uses)
        width = min(read.size, 8)
        words = range(read.value, read.value + read.size - width + 1, width)
        # A large read is a stretch of heap or a table, and any of its words may matter.
        for address in generator.sample(words, min(len(words), 3)):
            trials += [(reader, read, address, width, choose)
                       for choose in NUMBERS + POINTERS * (width == 8)]

    sweep = Sweep()
    for index, (reader, read, address, width, choose) in enumerate(sample(trials, 50)):
        value = wrong_word(core, address, width, choose)
        with core.overwritten(address, value):
            outcome = attempt(reader.command, path, tmp_path, is_json=index % 3 != 0)
        sweep.add(outcome, None, lambda: f"{reader.command} with {value[::-1].hex()} at "
                                         f"{address:#x} in {read.where()}")
    sweep.check()
