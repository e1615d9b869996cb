"""`clrpeek dump`: its cores, as clrpeek, gdb and dotnet-dump read them, and what it costs."""

import os
import re
import resource
import signal
import stat
import struct
import subprocess

import pytest

import dotnet
import mono
from harness import CLRPEEK, LATEST, NEWEST, Target, clrpeek, clrpeek_json, program, start
from harness.commands import run
from harness.cores import needs_mount_namespace
from harness.elfcore import Core
from harness.monos import start_mono

MEGABYTE = 1 << 20
VDSO_KILOBYTES = 16
MARK = struct.pack("<Q", 0x1122334455667788)
SECRET = ("q" * 5000).encode("utf-16-le")
# Like any user but root, we then have to find the shared memory among the target's open files.
WITHOUT_MAP_FILES = ["setpriv", "--bounding-set=-all,+sys_ptrace"] * (os.geteuid() == 0)


def memory_use(target):
    status = target.thread_status()[target.pid]
    held = {name: int(status[name].split()[0])
            for name in ("RssAnon", "RssFile", "RssShmem", "VmPTE")}
    folder = f"/proc/{target.pid}/fd"
    for fd in os.listdir(folder):
        if "memfd:" in os.readlink(f"{folder}/{fd}"):
            held[fd] = os.stat(f"{folder}/{fd}").st_blocks
    return held


@pytest.fixture(scope="module", params=NEWEST, ids=str)
def dumped(request, tmp_path_factory):
    """A stopped target, its cores with and without the heap, and its memory use around them."""
    folder = tmp_path_factory.mktemp("dump")
    whole, small = folder / "whole", folder / "small"
    with start("mappings", request.param) as target, target.stopped():
        before = memory_use(target)
        run(*WITHOUT_MAP_FILES, CLRPEEK, "dump", target, "-o", whole, umask=0)
        clrpeek("dump", target, "-o", small, "--no-heap")
        yield target, whole, small, (before, memory_use(target))
    whole.unlink()
    small.unlink()


@pytest.fixture(scope="module")
def idle():
    with start("idle", LATEST, 1) as target:
        yield target


def stacks_of(source):
    threads = clrpeek_json("stack", source)["threads"]
    # Only a live process has the kernel's names for its threads.
    return [(thread["tid"], thread["frames"], thread.get("exception"),
             thread.get("name") == "handling") for thread in threads]


def test_target_does_not_grow(dumped):
    before, after = dumped[3]
    # The kernel's own code, which all processes share, is read whether it was touched or not.
    assert after == {**before, "RssFile": pytest.approx(before["RssFile"], abs=VDSO_KILOBYTES)}


def test_file_is_private_and_sparse(dumped):
    _, whole, small, _ = dumped
    assert sorted(whole.parent.iterdir()) == [small, whole]
    assert stat.S_IMODE(whole.stat().st_mode) == 0o600
    # The program has 1.4 GB mapped that it never touched.
    assert whole.stat().st_size < 200 * MEGABYTE
    assert whole.stat().st_blocks * 512 < whole.stat().st_size - 32 * MEGABYTE
    assert small.stat().st_blocks * 512 < 30 * MEGABYTE


def test_each_kind_of_mapping(dumped):
    target, whole, _, _ = dumped
    core = Core(whole)
    starts = {name: int(address, 16) for name, address in target.info["facts"].items()}
    for name, address in starts.items():
        assert core.read(address + 5 * MEGABYTE, 16) == MARK + bytes(8), name
    assert core.read(starts["anonymous"] + 1000 * MEGABYTE, 4096) == bytes(4096)
    assert core.read(starts["shared"] + 60 * MEGABYTE, 4096) == bytes(4096)
    assert core.read(starts["file"] + 60 * MEGABYTE, 4096) is None


def test_bytes_are_the_processes(dumped):
    target, whole, _, _ = dumped
    compared = 0
    with open(whole, "rb") as core, open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
        for offset, address, size in Core(whole).loaded():
            # Leave the great untouched mappings alone.
            size = min(size, 64 * 1024) if size >= 32 * MEGABYTE else size
            same = not size or (os.pread(core.fileno(), size, offset)
                                == os.pread(memory.fileno(), size, address))
            assert same, hex(address)
            compared += size
    assert compared > 30 * MEGABYTE


def test_clrpeek_reads_it_as_the_process(dumped, tmp_path):
    target, whole, small, _ = dumped
    live = stacks_of(target)
    assert any(exception and named for _, _, exception, named in live)
    assert stacks_of(whole) == live
    assert stacks_of(small) == live
    assert clrpeek_json("stack", small)["warnings"] == clrpeek_json("stack", target)["warnings"]
    assert clrpeek_json("roots", whole)["roots"] == clrpeek_json("roots", target)["roots"]
    assert clrpeek_json("heap", whole)["types"] == clrpeek_json("heap", target)["types"]

    # On another machine, which has none of the files.
    elsewhere = clrpeek_json("roots", whole, "--sysroot", tmp_path)["roots"]
    assert "Mappings.Program.secret" in [root.get("name") for root in elsewhere]


def test_small_core_has_no_heap(dumped):
    _, whole, small, _ = dumped
    assert SECRET in whole.read_bytes()
    assert SECRET not in small.read_bytes()
    assert clrpeek_json("heap", small, status=3)["warnings"]


def test_gdb_opens_it(dumped):
    target, whole, small, _ = dumped
    innermost = {tid: int(frames[0]["pc"], 16) for tid, frames, _, _ in stacks_of(target)}
    for core in (whole, small):
        result = run("gdb", "--nx", "--batch", "--readnever", "-iex", "set debuginfod enabled off",
                     target.runtime.host, core, "-ex", "thread apply all backtrace")
        found = re.findall(r"LWP (\d+)\)+:\n#0 +(0x\w+)", result.stdout)
        assert {int(tid): int(pc, 16) for tid, pc in found} == innermost
        assert re.search(r"^#\d+ .* from .*/libcoreclr.so$", result.stdout, re.MULTILINE)
        assert "Unexpected size" not in result.stderr


def test_dotnet_dump_opens_it(dumped, tmp_path):
    target, whole, small, _ = dumped

    def analyze(core, *commands):
        words = [word for command in ("setsymbolserver -disable", *commands, "exit")
                 for word in ("-c", command)]
        return run(LATEST.host, "--roll-forward", "Major", dotnet.dotnet_dump(), "analyze", core,
                   *words, stdin=subprocess.DEVNULL, env={"HOME": str(tmp_path)}).stdout

    text = analyze(whole, "clrstack -all", "dumpheap -stat -type FormatException", "verifyheap")
    assert "Mappings.Program.Main()" in text
    assert re.search(r" 1 +\d+ System.FormatException", text)
    assert re.search(r"objects verified, 0 errors", text)
    assert "Mappings.Program.Main()" in analyze(small, "clrstack -all")


@pytest.mark.parametrize("runtime", mono.ALL, ids=str)
def test_mono(runtime, tmp_path):
    core = tmp_path / "core"
    with start_mono("idle", runtime) as target, target.stopped():
        live = stacks_of(target)
        clrpeek("dump", target, "-o", core)
        assert stacks_of(core) == live
        if "boehm" in str(runtime):
            assert "whole core" in clrpeek("dump", target, "-o", core, "--no-heap", status=1).stderr
        else:
            assert clrpeek_json("heap", core)["types"] == clrpeek_json("heap", target)["types"]
            clrpeek("dump", target, "-o", core, "--no-heap")
            assert stacks_of(core) == live
    core.unlink()


def test_container(tmp_path, keep):
    """The core has the ids that the process itself uses, so its threads match the runtime's."""
    unshare = ["unshare", "--pid", "--fork", "--kill-child"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("this machine does not let us make namespaces")
    outer = keep(Target([*unshare, "--mount-proc", LATEST.host, program("idle"), 1]))
    outer.wait_ready()
    core = tmp_path / "core"
    clrpeek("dump", run("pgrep", "--parent", outer).stdout.strip(), "--no-heap", "-o", core)
    answer = clrpeek_json("stack", core, status=(0, 3))
    core.unlink()
    assert answer["target"]["pid"] == 1
    assert "sleeper 0" in [thread.get("name") for thread in answer["threads"]]


def test_unused_parts_of_stacks_are_not_taken_for_native_memory(keep, tmp_path):
    threads, core = 30, tmp_path / "core"
    clrpeek("dump", keep(start("idle", LATEST, threads)), "--no-heap", "-o", core)
    memory = clrpeek_json("heap", core, status=3)["memory"]
    core.unlink()
    assert memory["stacks"] > threads * MEGABYTE > memory["native"]


def test_answer_and_replacement(idle, tmp_path):
    core = tmp_path / "core"
    core.write_text("old")
    core.chmod(0o644)
    answer = clrpeek_json("dump", idle, "--no-heap", "-o", "core", cwd=tmp_path)
    assert (answer["file"], answer["heap"]) == ("core", False)
    assert answer["bytes_written"] <= answer["file_size"] == core.stat().st_size
    assert answer["target"]["pause_us"] > 0
    assert stat.S_IMODE(core.stat().st_mode) == 0o600
    assert "core already" in clrpeek("dump", core, "-o", tmp_path / "again", status=1).stderr
    core.unlink()


def test_failure_leaves_things_as_they_were(idle, tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (MEGABYTE, MEGABYTE))

    core, pipe = tmp_path / "core", tmp_path / "pipe"
    core.write_text("old")
    os.mkfifo(pipe)
    for arguments, options, message in [
        ([core], {"preexec_fn": limit_files}, "File too large"),
        ([core, "--max-pause", "0.01"], {}, "pause"),
        ([pipe], {}, "name a plain file"),
        ([tmp_path], {}, "name a plain file"),
        ([tmp_path / "missing/core"], {}, "No such file"),
    ]:
        assert message in clrpeek("dump", idle, "-o", *arguments, status=1, **options).stderr
        assert sorted(tmp_path.iterdir()) == [core, pipe]
        assert core.read_text() == "old"
        assert idle.ask("alive") == "alive"
    clrpeek("dump", idle, status=2)
    assert "standard output" in clrpeek("dump", idle, "-o", "-", status=2, cwd=tmp_path).stderr


@pytest.mark.parametrize("open_files", [1024, 32])
def test_process_that_ends_as_it_resumes(keep, tmp_path, open_files):
    """As when a supervisor has given up on it during the pause."""
    target, core = keep(start("idle", LATEST, 1)), tmp_path / "core"
    command = ["prlimit", f"--nofile={open_files}", CLRPEEK, "dump", "--now", target, "-o", core]
    with subprocess.Popen([str(word) for word in command], stderr=subprocess.PIPE) as dump:
        while dump.poll() is None and target.states() != {"t"}:
            pass
        target.process.send_signal(signal.SIGUSR2)
        assert (dump.communicate()[1], dump.returncode) == (b"", 0)
    assert target.process.wait() == -signal.SIGUSR2
    assert "The heap is sound." in clrpeek("verify", core).stdout
    core.unlink()


def test_full_disk(idle, tmp_path):
    needs_mount_namespace()
    script = 'mount -t tmpfs -o size=1m none "$1" && ! "$2" dump "$3" -o "$1/core" && ls -A "$1"'
    result = run("unshare", "--mount", "sh", "-c", script, "sh", tmp_path, CLRPEEK, idle)
    assert "its disk has 1 MB free" in result.stderr
    assert result.stdout == ""


def test_disk_that_fills_in_mid_write(idle, tmp_path):
    """gdb holds clrpeek just after it has found room, while another writer takes that room."""
    needs_mount_namespace()
    (tmp_path / "disk").mkdir()
    script = """
        mount -t tmpfs -o size=200m none disk && echo old > disk/core || exit 9
        gdb --nx --batch --readnever -iex 'set debuginfod enabled off' -ex 'handle all nostop' \\
            -ex 'tcatch syscall ftruncate' -ex run -ex 'shell fallocate -l 197m disk/other' \\
            -ex continue -ex 'quit $_exitcode' --args "$@" -o disk/core >&2
        echo $? $(ls -A disk) $(cat disk/core)"""
    # LeakSanitizer cannot work under a debugger.
    environment = {**os.environ, "ASAN_OPTIONS": "exitcode=99:detect_leaks=0"}
    result = run("unshare", "--mount", "sh", "-c", script, "sh", CLRPEEK, "dump", idle,
                 cwd=tmp_path, env=environment)
    assert "cannot write disk/core: No space left on device" in result.stderr
    assert result.stdout == "1 core other old\n"
    assert idle.ask("alive") == "alive"
