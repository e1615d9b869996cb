"""A core without NT_FILE gives the answers of the intact one, or says what it lacks."""

import contextlib
import os
import re
import shutil
import signal
import struct

import pytest

import mono
import publish
from harness import LATEST, Target, clrpeek, clrpeek_json, core_of, mono_program, start, start_mono
from harness.commands import run
from harness.cores import allow_kernel_core, kernel_core, mappings_of
from harness.deployments import DEADLOCK, PAGES, assert_own_stacks, install, serve
from harness.elfcore import PT_NOTE, Core
from harness.target import TIMEOUT

PAGE = 4096
NT_FILE, NT_AUXV, NT_UNKNOWN = 0x46494C45, 6, 0x7F7F
FOUND_ANYWAY = "the core has no list of mapped files (NT_FILE), so"
QUESTIONS = [["stack", "--args"], ["threads"], ["roots"], ["heap"], ["verify"], ["files"]]

# Maps one file with a long name until the note would pass the kernel's limit.
CROWDER = r"""
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
__attribute__((constructor)) static void crowd(void)
{
    int fd = open(getenv("CROWD_FILE"), O_RDONLY | O_CLOEXEC);
    for (int left = atoi(getenv("CROWD_COUNT")); left; left--)
        mmap(0, 1, PROT_READ, MAP_PRIVATE, fd, 0);
}
"""


def notes_of(core):
    """The type of each note, by where that is stored."""
    found = {}
    with open(core, "rb") as file:
        for start_offset, _, size in Core(core)._segments(PT_NOTE):
            at = start_offset
            while at < start_offset + size:
                name, body, found[at + 8] = struct.unpack("<III", os.pread(file.fileno(), 12, at))
                at += 12 + (name + 3 & ~3) + (body + 3 & ~3)
    return found


def hide_note(core, kind):
    (place,) = (at for at, each in notes_of(core).items() if each == kind)
    Core(core)._patch(place, struct.pack("<I", NT_UNKNOWN))


def answers(core):
    found = [clrpeek_json(command, core, *options, status=(0, 4))
             for command, *options in QUESTIONS]
    for answer in found:
        assert answer["complete"]
        answer["warnings"] = {each for each in answer["warnings"] if FOUND_ANYWAY not in each}
        del answer["diagnostics"]
        # Nothing tells of other files, nor the runtime's shared memory from native memory.
        for part in "total", "code", "files", "native":
            answer.get("memory", {}).pop(part, None)
    return found


def assert_same_without_the_list(core):
    intact = answers(core)
    assert FOUND_ANYWAY not in clrpeek("stack", core).stderr
    hide_note(core, NT_FILE)
    for ours, theirs in zip(answers(core), intact):
        assert ours == theirs
    assert FOUND_ANYWAY in clrpeek("stack", core).stderr


@contextlib.contextmanager
def written_by(writer, target):
    if writer == "kernel":
        yield kernel_core(target)
    elif writer == "dump":
        clrpeek("dump", target, "-o", target.scratch / "dumped")
        yield target.scratch / "dumped"
    else:
        with core_of(target, writer) as core:
            yield core


def test_a_kernel_core_of_each_runtime(runtime, keep):
    assert_same_without_the_list(kernel_core(keep(start("stacks", runtime))))


@pytest.mark.parametrize("writer", ["dump", "withheap", "gcore"])
def test_other_writers(writer, keep):
    assert_same_without_the_list(keep(written_by(writer, keep(start("idle", LATEST, 2)))))


@pytest.mark.parametrize("writer", ["kernel", "dump"])
@pytest.mark.parametrize("version", mono.SGEN, ids=str)
def test_mono(version, writer, keep):
    target = keep(start_mono(mono_program("deployed"), version))
    assert_same_without_the_list(keep(written_by(writer, target)))


def test_a_stripped_monos_lost_list_of_ephemerons_is_not_taken_for_empty(keep):
    core = keep(written_by("dump", keep(start_mono("specimen", mono.DEBIAN))))
    arrays = clrpeek_json("show", core, "System.Runtime.CompilerServices.Ephemeron[]")["objects"]
    words = {struct.pack("<Q", int(each["object"], 16)) for each in arrays}
    stored = core.read_bytes()
    pages = {(start + found.start()) // PAGE * PAGE for offset, start, size in Core(core).loaded()
             for word in words
             for found in re.finditer(re.escape(word), stored[offset:offset + size])}
    hide_note(core, NT_FILE)
    assert "dependent" in clrpeek("roots", core, "--json").stdout
    lost = 0
    for page in pages:
        with Core(core).without(page, PAGE):
            result = clrpeek("roots", core, "--json", status=(0, 3))
        lost += "dependent" not in result.stdout
        assert "dependent" in result.stdout or result.returncode == 3
    assert lost


@pytest.mark.parametrize("compressed", [False, True], ids=["plain", "compressed"])
def test_a_single_file_program_started_by_a_relative_path(runtime, compressed, tmp_path, keep):
    publish.bundle(runtime, publish.self_contained(runtime), tmp_path / "deployed", compressed)
    target = keep(serve(["env", "-C", tmp_path, f"PWD={tmp_path}", "./deployed"]))
    allow_kernel_core(target)
    target.process.send_signal(signal.SIGXFSZ)
    target.process.wait(TIMEOUT)
    (core,) = tmp_path.glob("core*")
    assert_same_without_the_list(core)
    core.unlink()
    (tmp_path / "deployed").unlink()


def test_without_the_first_pages_of_libraries(keep):
    assert_same_without_the_list(kernel_core(keep(start("idle", LATEST, 2)), kinds=0x23))


@pytest.mark.parametrize("kind", ["coreclr", "mono"])
def test_a_core_that_the_kernel_wrote_without_the_list(kind, tmp_path, keep):
    long_name = tmp_path.joinpath(*["n" * 250] * 14)
    long_name.parent.mkdir(parents=True)
    long_name.write_text("mapped")
    limit = 16 << 20  # the most that kernel.core_file_note_size_limit can be
    run("gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "crowd.so", input=CROWDER)
    command = install(kind, tmp_path / "service")
    target = keep(serve(command, {
        "LD_PRELOAD": str(tmp_path / "crowd.so"), "CROWD_FILE": str(long_name),
        "CROWD_COUNT": str(limit // len(str(long_name)) + 1)}))
    core = kernel_core(target)
    assert NT_FILE not in notes_of(core).values()
    assert_own_stacks(clrpeek_json("stack", core), target)
    types = clrpeek_json("heap", core)["types"]
    assert [each["count"] for each in types if each["name"] == "Store.Page"] == [PAGES]
    report = clrpeek_json("report", core, status=DEADLOCK)
    assert report["complete"] and "deadlock" in [each["kind"] for each in report["verdicts"]]
    shutil.rmtree(tmp_path / "service")


def test_files_are_checked_and_asked_for_as_ever(tmp_path, keep):
    target = keep(start("idle", LATEST, 2))
    paths = {mapping.path for mapping in mappings_of(target)}
    core = kernel_core(target)
    hide_note(core, NT_FILE)
    assert "libcoreclr.so" in clrpeek("stack", core, "--sysroot", tmp_path, status=1).stderr

    for path in paths:
        (tmp_path / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / path[1:])
    (own,) = (path for path in paths if path.endswith("/idle.dll"))
    (console,) = (path for path in paths if path.endswith("/System.Console.dll"))
    shutil.copy(console, tmp_path / own[1:])
    (tmp_path / console[1:]).unlink()
    listed = clrpeek_json("files", core, "--sysroot", tmp_path, status=3)["files"]
    assert {each["path"]: each["state"] for each in listed
            if each["path"].endswith(".dll") and each["state"] not in ("same", "unconfirmed")} == {
        own: "different", console: "missing"}
    shutil.rmtree(tmp_path)


def test_with_no_evidence_the_cause_and_the_next_step_are_named(keep):
    core = kernel_core(keep(start("idle", LATEST, 2)))
    hide_note(core, NT_FILE)
    hide_note(core, NT_AUXV)
    message = clrpeek("stack", core, status=1).stderr
    assert "NT_FILE" in message and "kernel.core_file_note_size_limit" in message
    assert "not the core of a .NET process" not in message


def test_a_native_program_is_still_called_one(keep):
    target = keep(Target(["sh", "-c", "echo READY; read line"]))
    target.wait_ready()
    core = kernel_core(target)
    hide_note(core, NT_FILE)
    assert "not the core of a .NET process" in clrpeek("stack", core, status=1).stderr
