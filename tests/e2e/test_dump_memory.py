"""Which memory `dump` leaves out, which it must not, and that it says when some cannot be had."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import dotnet
import mono
from harness import CLRPEEK, LATEST, NEWEST, Target, clrpeek, clrpeek_json, start, wait_until
from harness.answers import answers
from harness.commands import run
from harness.cores import kernel_core, needs_mount_namespace
from harness.elfcore import Core
from harness.faults import start_specimen
from harness.monos import mono_program, start_mono

PAGE = 4096
PATTERN = bytes((i * i + 7 * i + 1) % 256 for i in range(PAGE))
SEGMENTS_MAX = 10_000
RUNTIMES = [LATEST, mono.DEBIAN]
WITHOUT_MAP_FILES = ["setpriv", "--bounding-set=-all,+sys_ptrace", CLRPEEK]

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it needs root")


@pytest.fixture
def core(tmp_path):
    yield tmp_path / "core"
    (tmp_path / "core").unlink(missing_ok=True)


def start_memory(runtime):
    program = mono_program("memory")
    return start_mono(program, runtime) if runtime in mono.ALL else start(program, runtime)


def written_pages(target, *kinds):
    return {kind: int(target.ask(kind)) + PAGE for kind in kinds}


def marked_mappings(target):
    """Those that can be written, and so are not just reserved."""
    entries = re.findall(r"^(\w+)-(\w+) rw.*\n(?:[A-Z].*\n)*?VmFlags:(.*)",
                         Path(f"/proc/{target}/smaps").read_text(), re.MULTILINE)
    return [range(int(low, 16), int(high, 16)) for low, high, flags in entries if " dd" in flags]


def analyze(core, *commands):
    words = [word for command in ("setsymbolserver -disable", *commands, "exit")
             for word in ("-c", command)]
    return run(LATEST.host, "--roll-forward", "Major", dotnet.dotnet_dump(), "analyze", core,
               *words, stdin=subprocess.DEVNULL, env={"HOME": str(core.parent)}).stdout


def assert_same_answers(target, core):
    with target.stopped():
        assert "dontdump_bytes" not in clrpeek_json("dump", target, "-o", core)
        live = answers(target)
    for question, answer in answers(core).items():
        is_same = answer == live[question]  # pytest would take minutes to explain a difference
        assert is_same, question


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
def test_marked_memory_is_left_out_unless_asked_for(runtime, keep, core):
    target = keep(start_memory(runtime))
    pages = written_pages(target, "secret", "secret-shared", "secret-copy")
    for options in [], ["--no-heap"]:
        answer = clrpeek_json("dump", target, "-o", core, *options)
        assert PATTERN[:64] not in core.read_bytes()
        assert [Core(core).read(page, 1) for page in pages.values()] == [None] * 3
        assert answer["dontdump_bytes"] == 3 * 4 * PAGE
    assert "Left out 48.0 KB" in clrpeek("dump", target, "-o", core, "--no-heap").stdout

    assert "dontdump_bytes" not in clrpeek_json("dump", target, "-o", core, "--include-dontdump")
    assert [Core(core).read(page, PAGE) for page in pages.values()] == [PATTERN] * 3


def test_kernel_leaves_out_the_same(keep, core):
    target = keep(start_memory(mono.DEBIAN))
    pages = written_pages(target, "plain", "secret", "secret-shared", "secret-copy")
    clrpeek("dump", target, "-o", core)
    for each in core, kernel_core(target):
        assert [Core(each).read(page, PAGE) for page in pages.values()] == [PATTERN, *[None] * 3]


@pytest.mark.parametrize("runtime, server", [*((each, "0") for each in NEWEST), (LATEST, "1")],
                         ids=str)
def test_objects_in_gaps_that_the_collector_marked(runtime, server, keep, core):
    target = keep(start("marked_heap", runtime,
                        env={"DOTNET_GCHighMemPercent": "1", "DOTNET_gcServer": server}))
    assert_same_answers(target, core)
    marked = marked_mappings(target)
    parcels = clrpeek_json("show", core, "Parcel", "--top", 0, "--depth", 1)["objects"]
    assert any(int(each["object"], 16) in mapping for each in parcels for mapping in marked)

    keys = [int(word) for word in target.ask("hide").split()]
    answer = clrpeek_json("dump", target, "-o", core)
    assert PATTERN[:64] not in core.read_bytes()
    assert answer["dontdump_bytes"] == len(keys) * PAGE
    assert all(Core(core).read(mapping.start, 1) for mapping in marked)
    assert clrpeek_json("heap", core)["types"] == clrpeek_json("heap", target)["types"]
    if runtime == LATEST and server == "0":
        assert "objects verified, 0 errors" in analyze(core, "verifyheap")


@pytest.mark.parametrize("runtime, env", [
    *((each, {}) for each in NEWEST),
    *((each, {"DOTNET_EnableWriteXorExecute": "0", "DOTNET_GCName": "libclrgc.so"})
      for each in NEWEST),
    *((each, {}) for each in mono.VERSIONS)], ids=str)
def test_every_command_answers_as_from_the_process(runtime, env, keep, core):
    target = keep(start(mono_program("specimen", "pdb"), runtime, env=env) if env else
                  start_specimen(runtime))
    assert_same_answers(target, core)


@needs_root
@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
def test_shared_pages_outside_the_page_table(runtime, keep, core):
    target = keep(start_memory(runtime))
    reachable = written_pages(target, "shared-open", "private-open")
    clrpeek("dump", target, "-o", core, program=WITHOUT_MAP_FILES)
    assert [Core(core).read(page, PAGE) for page in reachable.values()] == [PATTERN] * 2

    hidden = written_pages(target, "shared-anonymous", "system-v", "shared-closed",
                           "private-closed")
    keep(target.stopped())
    before = target.thread_status()[target.pid]["RssShmem"]
    answer = clrpeek_json("dump", target, "-o", core, program=WITHOUT_MAP_FILES, status=3)
    for kind, page in hidden.items():
        assert Core(core).read(page, 1) is None, kind
        assert any(f"{page - PAGE:#x}" in text and "run as root" in text
                   for text in answer["warnings"]), kind

    clrpeek("dump", target, "-o", core)
    for kind, page in hidden.items():
        assert Core(core).read(page, 2 * PAGE) == PATTERN + bytes(PAGE), kind
    assert target.thread_status()[target.pid]["RssShmem"] == before


def start_in_own_mounts(set_up):
    needs_mount_namespace()
    command = mono.DEBIAN.command(mono_program("memory"))
    return Target(["unshare", "--mount", "sh", "-c", f'{set_up} && exec "$@"', "sh", *command])


def test_named_file_in_memory_is_shared_memory(keep, core):
    target = keep(start_in_own_mounts("mkdir run && mount -t tmpfs none run"))
    target.wait_ready()
    (page,) = written_pages(target, "shared-closed run/data").values()
    clrpeek("dump", target, "-o", core)
    assert Core(core).read(page, PAGE) == PATTERN


@needs_root
@pytest.mark.parametrize("kind", ["awaited", "awaited-shared", "awaited-protected"])
def test_pages_that_never_come(kind, keep, core):
    target = keep(start_memory(LATEST))
    (page,) = written_pages(target, kind).values()
    (warning,) = clrpeek_json("dump", target, "-o", core, status=3)["warnings"]
    assert f"{page - PAGE:#x}: its userfaultfd handler" in warning
    assert [Core(core).read(page + step, PAGE) for step in (-PAGE, 0, PAGE)] == [
        None, PATTERN, None]
    clrpeek("verify", core)


def test_file_systems_that_do_not_answer(keep, core):
    """There are two, so that the dump outlasts the watchdog's patience with the first."""
    target = keep(start_in_own_mounts("true"))
    target.wait_ready()
    servers = [keep(Target(["nsenter", f"--mount=/proc/{target}/ns/mnt", "sh", "-c",
                            'cd "$TMPDIR" && mkdir disk remote && exec bindfs -f disk remote']))
               for _ in range(2)]
    folders = [f"{server.scratch}/remote" for server in servers]
    wait_until(lambda: all(each in Path(f"/proc/{target}/mounts").read_text() for each in folders),
               "the file systems are mounted")
    pages = written_pages(target, *(f"shared-closed {each}/data" for each in folders)).values()
    clrpeek("dump", target, "-o", core)

    with servers[0].stopped(), servers[1].stopped():
        warnings = clrpeek_json("dump", target, "-o", core, status=3)["warnings"]
    assert set(warnings) == {
        f"the core lacks part of {folder}/data at {page - PAGE:#x}: its file system does not answer"
        for folder, page in zip(folders, pages)}
    assert not target.states() & {"t", "T"}
    clrpeek("verify", core)


def segment_count(core):
    return len(list(Core(core).loaded())) + 1


def assert_fits_without_made_up_zeros(target, core):
    assert clrpeek_json("dump", target, "-o", core)["warnings"] == []
    assert segment_count(core) <= SEGMENTS_MAX
    stored = [(start, start + size) for _, start, size in Core(core).loaded() if size]
    guards = re.findall(r"^(\w+)-(\w+) ---", Path(f"/proc/{target}/maps").read_text(), re.MULTILINE)
    ranges = sorted([*stored, *((int(low, 16), int(high, 16)) for low, high in guards)])
    assert all(before[1] <= after[0] for before, after in zip(ranges, ranges[1:]))

    def stacks(source):
        threads = clrpeek_json("stack", source, "--no-lines")["threads"]
        return {each["tid"]: [frame.get("pc") for frame in each["frames"]] for each in threads}

    is_same = stacks(core) == stacks(target)
    assert is_same


def test_dotnet_dump_opens_thousands_of_threads(keep, core):
    target = keep(start("idle", LATEST, 2600))
    keep(target.stopped())
    assert_fits_without_made_up_zeros(target, core)
    assert int(re.search(r"ThreadCount: +(\d+)", analyze(core, "clrthreads"))[1]) > 2600


def test_more_threads_than_half_the_limit(keep, core):
    """They are native, which start sooner, with the mappings that .NET gives a thread."""
    target = keep(start_memory(mono.DEBIAN))
    assert int(target.ask("threads")) < len(target.thread_status())
    target.wait_parked()
    keep(target.stopped())
    assert_fits_without_made_up_zeros(target, core)


def test_vast_untouched_mapping(keep, core):
    target = keep(start_memory(LATEST))
    start = int(target.ask("vast"))
    assert clrpeek_json("dump", target, "-o", core)["warnings"] == []
    assert segment_count(core) <= SEGMENTS_MAX
    assert Core(core).read(start + (399 << 30), PAGE) == bytes(PAGE)


def test_core_that_cannot_fit_the_limit_is_whole_and_says_so(keep, core):
    target = keep(start_memory(mono.DEBIAN))
    (page,) = written_pages(target, "islands").values()
    (warning,) = clrpeek_json("dump", target, "-o", core)["warnings"]
    assert "dotnet-dump cannot open" in warning
    assert [Core(core).read(page + step, PAGE) for step in (0, PAGE, 20_000 * PAGE)] == [
        PATTERN, None, PATTERN]
