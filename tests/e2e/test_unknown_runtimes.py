"""Runtimes that clrpeek knows only in part, or not at all. Each is a real one with a few bytes of
its own account of itself changed, and is compared with the same one unchanged."""

import contextlib
import os
import re
import signal

import mono
import pytest
from harness import LATEST, Runtime, clrpeek, clrpeek_json, core_of, start, start_mono, wait_until
from harness.cores import mappings_of
from harness.elfcore import Core
from harness.frames import frame_of, parked
from test_replaced_il import profiled
from test_threads import start_deadlocks

# The first to have a label for each contract, and a sub-descriptor.
DESCRIBED = Runtime("11.0.0")


def places(target, pattern, library="libcoreclr.so"):
    """The address of the pattern's group, wherever it occurs in the runtime's image."""
    found = []
    with open(f"/proc/{target}/mem", "rb", buffering=0) as memory:
        for mapping in mappings_of(target):
            if mapping.path.endswith(library) and mapping.access.startswith("r"):
                content = os.pread(memory.fileno(), mapping.end - mapping.start, mapping.start)
                found += [mapping.start + each.start(1) for each in re.finditer(pattern, content)]
    assert found, pattern
    return found


def overwrite(target, addresses, data):
    """Gives what was there. The pages are private, so no file changes."""
    with open(f"/proc/{target}/mem", "r+b", buffering=0) as memory:
        intact = os.pread(memory.fileno(), len(data), addresses[0])
        for address in addresses:
            os.pwrite(memory.fileno(), data, address)
    return intact


@contextlib.contextmanager
def patched(core, addresses, data):
    with contextlib.ExitStack() as stack:
        for address in addresses:
            stack.enter_context(Core(core).overwritten(address, data))
        yield


def label_of(target, contract, library="libcoreclr.so"):
    return places(target, rb'"%s":"c(1|2)"' % contract.encode(), library)


def texts(answer, code):
    return [each["text"] for each in answer["diagnostics"] if each["code"] == code]


def frames(answer):
    return [frame for thread in answer["threads"] for frame in thread["frames"]]


@pytest.fixture(scope="module")
def described(tmp_path_factory):
    """A process, its core, and the whole answers of that core."""
    core = tmp_path_factory.mktemp("described") / "core"
    with start("stacks", DESCRIBED) as target:
        clrpeek("dump", target, "-o", core)
        yield target, core, {each: clrpeek_json(each, core) for each in ["stack", "heap", "roots"]}
    core.unlink()


WHOLE, REFUSED = "whole", "refused"
# What becomes of `stack`, `heap` and `roots`: else, the code of the diagnostic that names it.
COSTS = {
    "CallingConvention": (WHOLE, WHOLE, "roots_missing"),
    "CodeVersions": ("lines_missing", WHOLE, "lines_missing"),
    "DebugInfo": ("lines_missing", WHOLE, "lines_missing"),
    "EcmaMetadata": ("names_missing", "names_missing", "names_missing"),
    "Exception": ("values_missing", WHOLE, "roots_missing"),
    "ExecutionManager": ("stack_partial", WHOLE, "roots_missing"),
    "GC": (WHOLE, REFUSED, REFUSED),
    "GCInfo": (WHOLE, WHOLE, "roots_missing"),
    "Loader": ("names_missing", "names_missing", "names_missing"),
    "Object": ("names_missing", REFUSED, REFUSED),
    "PrecodeStubs": (WHOLE, WHOLE, WHOLE),
    "RuntimeTypeSystem": ("stack_partial", REFUSED, REFUSED),
    "StackWalk": ("stack_partial", WHOLE, "roots_missing"),
    "StressLog": (WHOLE, WHOLE, WHOLE),
    "SyncBlock": (WHOLE, WHOLE, WHOLE),
    "Thread": ("threads_missing", "threads_missing", "threads_missing"),
}


@pytest.mark.parametrize("contract", COSTS)
def test_an_unknown_contract_costs_only_what_needs_it(described, contract):
    target, core, whole = described
    complaint = f"version c7 of the runtime's {contract} contract is not known"
    with patched(core, label_of(target, contract), b"7"):
        for command, cost in zip(whole, COSTS[contract], strict=True):
            if cost == WHOLE:
                assert clrpeek_json(command, core) == whole[command]
            elif cost == REFUSED:
                assert complaint in clrpeek(command, core, status=1).stderr
            else:
                answer = clrpeek_json(command, core, status=3)
                assert any(complaint in text for text in texts(answer, cost)), command


def test_without_debug_information_frames_keep_their_names_and_have_no_lines(described):
    target, core, whole = described
    with patched(core, label_of(target, "DebugInfo"), b"7"):
        partial = frames(clrpeek_json("stack", core, status=3))
    healthy = frames(whole["stack"])
    assert [each.get("method") for each in partial] == [each.get("method") for each in healthy]
    assert any("line" in each for each in healthy if each["kind"] == "managed")
    assert not any("line" in each for each in partial if each["kind"] == "managed")


def test_a_delegate_says_why_it_has_no_method(keep):
    target = keep(start("objects", DESCRIBED))
    ask = ["show", target, "System.Action<int>"]
    assert "Shout" in clrpeek(*ask).stdout
    overwrite(target, label_of(target, "PrecodeStubs"), b"7")
    result = clrpeek(*ask, status=3)
    assert "Shout" not in result.stdout and "PrecodeStubs contract" in result.stderr


def test_methods_says_why_code_has_no_tier(described):
    target, core, _ = described
    clrpeek("methods", core, "Park:*")
    with patched(core, label_of(target, "CodeVersions"), b"7"):
        assert "CodeVersions contract" in clrpeek("methods", core, "Park:*", status=3).stderr


@pytest.mark.parametrize("contract, how", [("ReJIT", "rejit-map"), ("SHash", "load-map")])
def test_a_rewritten_method_gets_no_line_by_an_unknown_contract(contract, how, keep):
    target = keep(profiled(DESCRIBED, how))
    healthy = parked(clrpeek_json("stack", target), target)
    assert "line" in frame_of(healthy["work"], "Patched.Work")
    overwrite(target, label_of(target, contract), b"7")
    answer = clrpeek_json("stack", target, status=3)
    assert any(f"{contract} contract" in text for text in texts(answer, "lines_missing"))
    assert "line" not in frame_of(parked(answer, target)["work"], "Patched.Work")


def test_without_sync_blocks_a_monitor_is_only_its_lock(keep):
    def awaited_by_one(answer):
        return next(each["waits_for"] for each in answer["threads"] if each.get("name") == "pair-a")

    target = start_deadlocks(keep, DESCRIBED)
    healthy = clrpeek_json("threads", target, status=4)
    assert awaited_by_one(healthy)["type"] == "Ledger"
    overwrite(target, label_of(target, "SyncBlock"), b"7")
    answer = clrpeek_json("threads", target, status=4)
    assert any("SyncBlock contract" in text for text in texts(answer, "waits_unknown"))
    assert awaited_by_one(answer)["type"] == "System.Threading.Lock"
    assert answer["deadlocks"] == healthy["deadlocks"]


def test_a_numbered_contract_of_an_older_runtime(keep):
    target = keep(start("idle", Runtime("10.0.15")))
    clrpeek("stack", target)
    overwrite(target, places(target, rb'"ExecutionManager":(2)'), b"7")
    assert "version 7 of the runtime's ExecutionManager" in clrpeek(
        "stack", target, status=3).stdout
    clrpeek("heap", target)


@pytest.mark.parametrize("library, server", [("libclrgc.so", "0"), ("libclrgcexp.so", "1")])
def test_a_standalone_collector_is_read_by_its_own_descriptor(library, server, keep):
    target = keep(start("idle", DESCRIBED, env={
        "DOTNET_GCName": library, "DOTNET_gcServer": server, "DOTNET_PROCESSOR_COUNT": "2"}))
    overwrite(target, label_of(target, "GC"), b"7")
    clrpeek("verify", target)
    overwrite(target, label_of(target, "GC", library), b"7")
    assert "version c7 of the runtime's GC contract" in clrpeek("heap", target, status=1).stderr
    clrpeek("stack", target)


def test_a_damaged_sub_descriptor_costs_only_the_heap(described):
    target, core, whole = described
    with patched(core, places(target, rb'"contracts":(\{)"GC"'), b"?"):
        assert clrpeek_json("stack", core) == whole["stack"]
        assert "GC contract is damaged" in clrpeek("heap", core, status=1).stderr


def test_the_collectors_descriptor_comes_before_its_older_list_of_variables(described):
    target, core, whole = described
    with patched(core, places(target, rb'"(s)ubDescriptors":\{"GC"'), b"X"):
        assert clrpeek_json("heap", core) == whole["heap"], "the list alone gives the same"
    with patched(core, places(target, rb'"StartSegment":(56)'), b"16"):
        assert clrpeek_json("heap", core, status=(0, 3))["types"] != whole["heap"]["types"]


UNREADABLE = {
    "version": (LATEST, rb"@\(#\)Version (\d\d)", b"99", ".NET 99 is not supported"),
    "format": (DESCRIBED, rb'\{"version":(2)', b"3", "format 3 of the runtime's contract"),
    "damage": (DESCRIBED, rb'"types":(\{)"Thread"', b"?", "contract descriptor is damaged"),
    "mono": (mono.DEBIAN, rb"(6\.8)\.0\.105\0", b"7.1", "Mono 7.1.0.105 is not supported"),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_an_unreadable_runtime_has_native_stacks_files_and_a_whole_dump(case, keep, tmp_path):
    runtime, pattern, data, reason = UNREADABLE[case]
    on_mono = runtime == mono.DEBIAN
    target = keep(start_mono("stacks", runtime) if on_mono else start("stacks", runtime))
    os.kill(target.pid, signal.SIGSTOP)
    wait_until(lambda: target.states() == {"T"}, "it has stopped")
    known, unknown = tmp_path / "known", tmp_path / "unknown"
    assert clrpeek_json("dump", target, "-o", known)["warnings"] == []
    healthy = clrpeek_json("stack", known)

    addresses = places(target, pattern, "mono-sgen" if on_mono else "libcoreclr.so")
    intact = overwrite(target, addresses, data)
    assert reason in texts(clrpeek_json("dump", target, "-o", unknown), "unsupported")[0]
    assert "whole core" in clrpeek("dump", target, "--no-heap", "-o", tmp_path / "small",
                                   status=1).stderr
    for subject in target, unknown:
        answer = clrpeek_json("stack", subject, status=3)
        for ours, theirs in zip(answer["threads"], healthy["threads"], strict=True):
            assert ours["tid"] == theirs["tid"] and reason in ours["problem"]
            pcs = [frame["pc"] for frame in theirs["frames"] if frame["kind"] != "runtime"]
            assert len(ours["frames"]) > 1
            assert [frame["pc"] for frame in ours["frames"]] == pcs[:len(ours["frames"])]
        assert {frame["kind"] for frame in frames(answer)} == {"native"}
        assert any(each["path"].endswith("/libc.so.6")
                   for each in clrpeek_json("files", subject)["files"])
        for command in "threads", "heap", "roots", "async":
            assert reason in clrpeek(command, subject, status=1).stderr
        assert reason in clrpeek("report", subject, status=3).stdout

    # With its own bytes back, the runtime is one that this clrpeek knows.
    with patched(unknown, addresses, intact):
        for command in "stack", "heap", "roots", "verify":
            assert clrpeek_json(command, unknown) == clrpeek_json(command, known), command
    known.unlink()
    unknown.unlink()


def test_a_core_by_another_writer_has_native_stacks(keep):
    target = keep(start("idle", LATEST))
    overwrite(target, places(target, UNREADABLE["version"][1]), b"99")
    answer = clrpeek_json("stack", keep(core_of(target, "gcore")), status=3)
    assert answer["target"]["version"].startswith("99.")
    assert any(frame.get("method") == "SystemNative_Read" for frame in frames(answer))


def test_marked_memory_that_may_be_heap_is_left_out_and_said_so(keep, tmp_path):
    target = keep(start("marked_heap", LATEST, env={"DOTNET_GCHighMemPercent": "1"}))
    core = tmp_path / "core"
    clrpeek_json("dump", target, "-o", core)
    healthy = clrpeek_json("show", core, "Parcel", "--top", 0, "--depth", 1)["objects"]
    stamp = places(target, UNREADABLE["version"][1])
    intact = overwrite(target, stamp, b"99")
    assert "--include-dontdump" in clrpeek("dump", target, "-o", core, status=3).stderr
    clrpeek("dump", target, "--include-dontdump", "-o", core)
    with patched(core, stamp, intact):
        assert clrpeek_json("show", core, "Parcel", "--top", 0, "--depth", 1)["objects"] == healthy
    core.unlink()
