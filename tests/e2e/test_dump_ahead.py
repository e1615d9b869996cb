"""What `dump` does before it stops its target: the core is the same, and the pause has less to do.

clrpeek is stalled just before its last stop. The program then changes its memory and is stopped by
a signal, so that `dump --exact` afterwards sees the very same instant."""

import contextlib
import os
import re
import struct
import subprocess
from pathlib import Path

import pytest

import mono
from harness import CLRPEEK, LATEST, clrpeek, clrpeek_json, start, wait_until
from harness.commands import BUILD, TIMEOUT
from harness.elfcore import Core
from harness.monos import mono_program, start_mono

PAGE, MEGABYTE = 1 << 12, 1 << 20
SIZE = 160 * PAGE  # more than is read at a time
VAST = 64 << 30
KERNELS = [pytest.param({}, id="new"), pytest.param({"OLD_KERNEL": "1"}, id="old")]


@pytest.fixture
def folder(tmp_path):
    yield tmp_path
    for name in "core", "exact":
        (tmp_path / name).unlink(missing_ok=True)


def start_restless(runtime, **options):
    starter = start_mono if runtime in mono.ALL else start
    return starter(mono_program("restless"), runtime, **options)


def change(target, how, address, size, number=0):
    result = int(target.ask(f"{how} {address} {size} {number}"))
    assert result != -1, how
    return result


def text(number):
    """A page as "fill" leaves it."""
    return bytes((i * i + 7 * i + number) % 256 for i in range(PAGE))


@contextlib.contextmanager
def dumping(target, folder, *options, env):
    """Writes `core`. If it is to stall, the block runs meanwhile."""
    env = {**os.environ, **env, "LD_PRELOAD": str(BUILD / "tests/drivers/libpause_reads.so"),
           "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
    with subprocess.Popen([CLRPEEK, "dump", str(target), "-o", "core", *options], cwd=folder,
                          env=env, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.PIPE) as process:
        try:
            if "STALL_AT" in env:
                wait_until((folder / "stalled").exists, "clrpeek is about to stop the program")
            yield process
            assert (process.communicate(timeout=TIMEOUT)[1], process.returncode) == (b"", 0)
        finally:
            process.kill()


def drafts(process, folder):
    """All the bytes of the nameless files that it has in the folder."""
    name = re.compile(rf"{re.escape(str(folder))}/(#\d+ \(deleted\)|\.clrpeek-.*)")
    found = b""
    for link in Path(f"/proc/{process.pid}/fd").iterdir():
        # The watchdog opens and closes files of /proc meanwhile.
        with contextlib.suppress(FileNotFoundError):
            found += link.read_bytes() if name.fullmatch(os.readlink(link)) else b""
    return found


def without_system(core):
    """Its bytes, less the note at their end, which has times in it."""
    data = bytearray(core.read_bytes())
    table, count = struct.unpack_from("<32xQ16xH", data)
    note = max(at for at in range(table, table + 56 * count, 56) if data[at:at + 4] == b"\4\0\0\0")
    (start,) = struct.unpack_from("<8xQ", data, note)
    assert data[start + 12:start + 20] == b"CLRPEEK\0"
    data[note:note + 56] = bytes(56)
    del data[start:]
    return data


def assert_same_as_exact(target, folder, *options):
    clrpeek("dump", target, "-o", folder / "exact", "--exact", *options)
    is_same = without_system(folder / "core") == without_system(folder / "exact")
    assert is_same  # pytest would take minutes to explain a difference


def read_in_pause(folder):
    return sum(map(int, (folder / "pagemap").read_text().split()))


def mappings_in(listing):
    return [range(int(low, 16), int(high, 16))
            for low, high in re.findall(r"^(\w+)-(\w+) ", listing, re.MULTILINE)]


@pytest.mark.parametrize("runtime, kernel", [
    (LATEST, {}), (LATEST, {"OLD_KERNEL": "1"}), (mono.DEBIAN, {})], ids=["new", "old", "mono"])
def test_changes_after_the_early_copy(runtime, kernel, keep, folder):
    target = keep(start_restless(runtime))
    kinds = ["same", "fill", "poke", "shared", "zero", "discard", "map", "shrink", "unmap",
             "forbid", "mark", "unmark", "grow"]
    number = {kind: i + 1 for i, kind in enumerate(kinds)}
    at = {kind: change(target, "share" if kind == "shared" else "map", 0, SIZE) for kind in kinds}
    for kind in kinds:
        change(target, "fill", at[kind], PAGE if kind == "grow" else SIZE, number[kind])
    change(target, "mark", at["unmark"], SIZE)
    last = SIZE - PAGE

    with dumping(target, folder, "--now", env={**kernel, "STALL_AT": "1"}) as process:
        copied = drafts(process, folder)
        assert [kind for kind in kinds if text(number[kind]) not in copied] == ["unmark"]
        at["new"] = change(target, "map", 0, SIZE)
        for kind in "fill", "shared", "grow", "new":
            change(target, "fill", at[kind], SIZE, 100)
        change(target, "zero", at["poke"] + SIZE - 1, 1)
        for how in "zero", "discard", "map", "forbid", "mark", "unmark", "unmap":
            change(target, how, at[how], SIZE)
        change(target, "unmap", at["shrink"] + PAGE, last)
        keep(target.stopped())

    assert_same_as_exact(target, folder)
    core = Core(folder / "core")
    assert {kind: core.read(address + last, PAGE) for kind, address in at.items()} == {
        **{kind: text(number[kind]) for kind in ("same", "unmark")},
        **dict.fromkeys(["fill", "shared", "grow", "new"], text(100)),
        **dict.fromkeys(["zero", "discard", "map"], bytes(PAGE)),
        **dict.fromkeys(["shrink", "unmap", "forbid", "mark"]),
        "poke": text(number["poke"])[:-1] + b"\0"}
    written = core.path.read_bytes()
    assert [kind for kind in kinds if text(number[kind])[:64] in written] == [
        "same", "poke", "shrink", "unmark"]
    assert sorted(path.name for path in folder.iterdir()) == [
        "core", "exact", "pagemap", "smaps", "stalled"]


@pytest.mark.parametrize("kernel", KERNELS)
def test_empty_address_space_is_not_searched_in_the_pause(kernel, keep, folder):
    target = keep(start_restless(mono.DEBIAN))
    sparse, shared = change(target, "map", 0, VAST), change(target, "share", 0, VAST)
    change(target, "forbid", sparse, PAGE)  # so that the next one is a mapping of its own
    change(target, "map", 0, VAST)
    pages = [sparse + VAST // 4, sparse + VAST // 2, shared + VAST // 2]
    for page in pages:
        change(target, "fill", page, PAGE, 1)
    # These get the page of zeros, which the kernel does not count.
    change(target, "peek", sparse + PAGE, 8 * PAGE)
    keep(target.stopped())
    with dumping(target, folder, env=kernel):
        pass
    assert read_in_pause(folder) < VAST // PAGE * 8 // 20
    assert [Core(folder / "core").read(page, PAGE) for page in pages] == [text(1)] * 3


@pytest.mark.parametrize("kernel", KERNELS)
def test_page_that_appears_far_out_at_the_last_moment(kernel, keep, folder):
    target = keep(start_restless(mono.DEBIAN))
    size = VAST // 16
    sparse = change(target, "map", 0, size)
    early, late = sparse + size // 4, sparse + size // 2
    change(target, "fill", early, PAGE, 1)
    change(target, "peek", early + PAGE, 8 * PAGE)
    with dumping(target, folder, "--now", env={**kernel, "STALL_AT": "1"}):
        change(target, "discard", early, PAGE)
        change(target, "fill", late, PAGE, 2)
        keep(target.stopped())
    assert [Core(folder / "core").read(page, PAGE) for page in (early, late)] == [
        bytes(PAGE), text(2)]


@pytest.fixture
def large(keep):
    """A program with a large heap, and an address within that."""
    target = keep(start_restless(LATEST, env={"DOTNET_GCHeapHardLimit": "0x10000000"}))
    return target, int(target.ask("ballast 160"))


def test_small_core_learns_the_marks_without_a_walk_of_the_heap(large, keep, folder):
    target, in_heap = large
    taken = mappings_in(Path(f"/proc/{target}/maps").read_text())
    gaps = [range(low.stop, high.start) for low, high in zip(taken, taken[1:])
            if high.start < 1 << 47]
    below = max((gap for gap in gaps if gap.start < in_heap), key=len)
    above = max((gap for gap in gaps if gap.start > in_heap), key=len)
    secrets = [gap[len(gap) // 2] // PAGE * PAGE for gap in (below, above)]
    for address in secrets:
        change(target, "map", address, SIZE)
        change(target, "fill", address, SIZE, 1)
        # The mark will then not even change its bounds.
        change(target, "forbid", address + SIZE - PAGE, PAGE)
        change(target, "forbid", address, PAGE)
    with dumping(target, folder, "--no-heap", env={"STALL_AT": "1"}) as process:
        copied = drafts(process, folder)
        assert text(1) in copied and len(copied) < 60 * MEGABYTE
        for address in secrets:
            change(target, "mark", address + PAGE, SIZE - 2 * PAGE)
        keep(target.stopped())

    walked = mappings_in((folder / "smaps").read_text())
    assert [any(address + PAGE in each for each in walked) for address in (*secrets, in_heap)] == [
        True, True, False]
    assert text(1)[:64] not in (folder / "core").read_bytes()
    assert_same_as_exact(target, folder, "--no-heap")


def test_small_core_obeys_a_late_mark_on_a_page_that_it_keeps_of_the_heap(large, keep, folder):
    target, _ = large
    name = int(target.ask("name 3000"))
    target.wait_parked()
    clrpeek("dump", target, "-o", folder / "core", "--no-heap")
    assert Core(folder / "core").read(name, 2) == b"n\0"
    with dumping(target, folder, "--no-heap", env={"STALL_AT": "1"}):
        change(target, "mark", name // PAGE * PAGE, PAGE)
        keep(target.stopped())
    assert Core(folder / "core").read(name, 2) is None
    assert_same_as_exact(target, folder, "--no-heap")


@pytest.fixture
def aged(keep):
    """A program with a large gen2, and a page there that is all of one pinned object."""
    target = keep(start_restless(LATEST, env={"DOTNET_GCHeapHardLimit": "0x10000000"}))
    page = -(-int(target.ask("elders 160")) // PAGE) * PAGE
    change(target, "fill", page, PAGE, 1)
    target.wait_parked()
    return target, page


def was_walked(folder, address):
    return any(address in each for each in mappings_in((folder / "smaps").read_text()))


def test_whole_core_learns_the_marks_without_a_walk_of_gen2(aged, keep, folder):
    target, page = aged
    secret = change(target, "map", 0, SIZE)
    change(target, "fill", secret, SIZE, 2)
    home, = (each for each in mappings_in(Path(f"/proc/{target}/maps").read_text()) if page in each)
    with dumping(target, folder, env={"STALL_AT": "1"}):
        change(target, "mark", secret, SIZE)
        change(target, "mark", home.start, len(home))  # as the collector might
        change(target, "fill", page, PAGE, 3)
        keep(target.stopped())
    assert [was_walked(folder, address) for address in (secret, page)] == [True, False]
    assert [Core(folder / "core").read(address, PAGE) for address in (secret, page)] == [
        None, text(3)]
    assert_same_as_exact(target, folder)


def test_whole_core_obeys_a_late_mark_on_a_pinned_object_in_gen2(aged, keep, folder):
    target, page = aged
    with dumping(target, folder, env={"STALL_AT": "1"}):
        change(target, "mark", page, PAGE)
        keep(target.stopped())
    assert was_walked(folder, page)
    assert Core(folder / "core").read(page, PAGE) is None
    assert text(1)[:64] not in (folder / "core").read_bytes()
    assert_same_as_exact(target, folder)


def test_whole_core_has_what_was_only_reserved_a_moment_before(aged, keep, folder):
    target, page = aged
    size = 5 * MEGABYTE  # more than a region
    for how in "forbid", "mark":
        change(target, how, page, size)
    with dumping(target, folder, env={"STALL_AT": "1"}):
        change(target, "allow", page, size)
        keep(target.stopped())
    assert Core(folder / "core").read(page, PAGE) == text(1)


def test_busy_heap_is_of_one_instant(keep, folder):
    target = keep(start("heap", LATEST, 200_000))
    target.ask("churn")
    for _ in range(3):
        clrpeek("dump", target, "-o", folder / "core", status=(0, 3))
        with target.stopped():
            # Either is partial if a background collection was under way.
            assert clrpeek_json("verify", folder / "core", status=(0, 3))["problems"] == []
            types = clrpeek_json("heap", folder / "core", status=(0, 3))["types"]
        assert [each["count"] for each in types if each["name"] == "Heap.Order"] == [
            target.info["facts"]["counts"]["Heap.Order"]]
