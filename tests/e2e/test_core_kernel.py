"""Cores that the kernel writes, which leave out the pages of files, against the live process."""

import signal
import struct

import pytest

import mono
from harness import LATEST, NEWEST, Target, clrpeek, clrpeek_json, program, start, start_mono
from harness.cores import (MAX_KERNEL_CORE_BYTES, allow_kernel_core, await_kernel_core, kernel_core,
                           mappings_of, needs_kernel_cores)
from harness.elfcore import Core
from harness.frames import assert_reaches_thread_start, by_tid, frame_of, in_order, methods, parked

COMMANDS = ["stack", "threads", "heap", "roots"]
WITHOUT_FIRST_PAGES = 0x23
WITHOUT_SHARED_MEMORY = 0x31


class Ended:
    """A process's last answers, and those of its core."""

    def __init__(self, target):
        self.mappings = mappings_of(target)
        self.live = {}
        for command in COMMANDS:
            self.live[command] = clrpeek_json(command, target)
            target.wait_parked()
        self.core = kernel_core(target)
        self.dead = {command: clrpeek_json(command, self.core) for command in COMMANDS}


def launch(runtime):
    if isinstance(runtime, mono.Mono):
        return start_mono("objects", runtime, options=["--debug"])
    # Tiering would go on changing the process.
    return start("roots", runtime, env={"DOTNET_TieredCompilation": "0"})


@pytest.fixture(scope="module", params=[*NEWEST, *mono.VERSIONS], ids=str)
def ended(request):
    with launch(request.param) as target:
        yield Ended(target)


def test_the_core_lacks_the_code_of_files(ended):
    def first_byte(name, access):
        return next(Core(ended.core).read(mapping.start + 4096, 1) for mapping in ended.mappings
                    if mapping.path.endswith(name) and mapping.access.startswith(access))

    assert first_byte("/libc.so.6", "r-x") is None
    assert first_byte(("/System.Private.CoreLib.dll", "/mscorlib.dll"), "r--") is None


def test_stacks(ended):
    def frames(answer):
        # The innermost pc may have been moved back, to repeat a system call.
        return {tid: thread["frames"][1:] for tid, thread in by_tid(answer).items()
                if any("line" in frame for frame in thread["frames"])}

    assert len(frames(ended.live["stack"])) > 1
    assert frames(ended.dead["stack"]) == frames(ended.live["stack"])
    assert ended.dead["stack"]["crash"]["signal_name"] == "SIGXFSZ"


def test_threads(ended):
    def waits(answer):
        return {thread["tid"]: (thread["state"], thread.get("call"), thread.get("waits_for"))
                for thread in answer["threads"] if "line" in thread.get("frame", {})}

    assert waits(ended.dead["threads"]) == waits(ended.live["threads"]) != {}


def test_heap(ended):
    assert ended.dead["heap"]["types"] == ended.live["heap"]["types"]


def test_roots(ended):
    assert ended.dead["roots"]["roots"] == ended.live["roots"]["roots"]


def test_report(ended):
    report = clrpeek_json("report", ended.core, status=4)
    assert report["verdicts"][0]["kind"] == "crash"
    assert report["heap"]["bytes"] == ended.live["heap"]["bytes"]


def test_a_line_of_a_library_without_its_build_id_is_uncertain(keep):
    target = keep(start("stacks", LATEST))
    answer = clrpeek_json("stack", kernel_core(target, kinds=WITHOUT_FIRST_PAGES), status=3)
    frame = frame_of(parked(answer, target)["callback"], "fixture::relay")
    assert frame["line"] and frame["line_uncertain"]
    assert "file_unverified" in {each["code"] for each in answer["diagnostics"]}


def test_a_fault_in_native_code_under_dotnet(runtime, keep):
    needs_kernel_cores()
    limits = ["prlimit", f"--core={MAX_KERNEL_CORE_BYTES}"]
    target = keep(Target([*limits, runtime.host, program("crashes"), "segv"], runtime=runtime))
    target.wait_ready()
    answer = clrpeek_json("stack", await_kernel_core(target))
    thread = answer["threads"][0]
    assert answer["crash"] == {"signal": signal.SIGSEGV, "signal_name": "SIGSEGV",
                               "tid": target.info["facts"]["tid"], "address": "0xbad000"}
    assert_reaches_thread_start(thread)
    assert in_order(["faults_store", "Crashes.Program.Crash(string)"], methods(thread))
    assert frame_of(thread, "faults_store")["line"] == 12
    assert "Park.Here()" in methods(parked(answer, target)["bystander"])


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_a_fault_in_native_code_under_mono(runtime, keep):
    target = keep(start_mono("crashing", runtime))
    allow_kernel_core(target)
    target.send("wild")
    thread = by_tid(clrpeek_json("stack", await_kernel_core(target)))[target.pid]
    assert_reaches_thread_start(thread)
    assert in_order(["abort", "read_at", "Program.Crash(string)"], methods(thread))


def test_compiled_code_is_shared_memory_under_write_xor_execute(keep):
    core = kernel_core(keep(start("idle", LATEST)), kinds=WITHOUT_SHARED_MEMORY)
    answer = clrpeek_json("stack", core, status=3)
    assert any("coredump_filter" in warning for warning in answer["warnings"])
    assert methods(answer["threads"][0])[0] == "read"

    target = keep(start("idle", LATEST, env={"DOTNET_EnableWriteXorExecute": "0"}))
    core = kernel_core(target, kinds=WITHOUT_SHARED_MEMORY)
    assert "Idle.Program.Descend" in clrpeek("stack", core).stdout


def test_a_mapping_that_is_listed_twice(keep):
    target = keep(start("idle", LATEST))
    live = by_tid(clrpeek_json("stack", target))[target.pid]["frames"]
    target.wait_parked()
    first, second = [mapping for mapping in mappings_of(target)
                     if mapping.path.endswith("/libm.so.6")][:2]
    core = kernel_core(target)
    with open(core, "r+b") as file:
        file.seek(file.read(1 << 20).index(struct.pack("<QQ", second.start, second.end)))
        file.write(struct.pack("<QQQ", first.start, first.end, 0))
    assert by_tid(clrpeek_json("stack", core))[target.pid]["frames"][1:] == live[1:]
