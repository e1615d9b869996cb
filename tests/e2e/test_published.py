"""Each form in which a .NET program is published gives the same answers."""

import re
import shutil
from pathlib import Path

import pytest

import publish
from harness import NEWEST, RECENT, THOROUGH, clrpeek, clrpeek_json, oracle
from harness.commands import ps, run
from harness.deployments import assert_known_answers, own_frames, serve, threads_by_name
from harness.frames import assert_same_as_clrmd, by_tid, frame_of, in_order, managed, methods
from harness.heaps import assert_heap_same_as_clrmd

# Trimming and compiling take seconds for each version.
COMPILED = NEWEST if THOROUGH else RECENT
MUSL = [NEWEST[0], *RECENT] if THOROUGH else RECENT


def assert_whole(target, runtime, folder):
    """Live, and from a core."""
    stacks = assert_known_answers(target, target)
    assert stacks["warnings"] == [] and stacks["target"]["version"] == runtime.version
    assert "The heap is sound." in clrpeek("verify", target).stdout
    clrpeek("dump", target, "-o", folder / "core")
    from_core = assert_known_answers(folder / "core", target)
    (folder / "core").unlink()
    assert own_frames(from_core, target) == own_frames(stacks, target)
    return stacks


def assert_as_clrmd(target, stacks):
    with target.stopped():
        theirs = by_tid(oracle("stacks", target))
        assert_heap_same_as_clrmd(target)
    for thread in threads_by_name(stacks, target).values():
        assert_same_as_clrmd(thread, theirs[thread["tid"]])


def file_at(target, address):
    for line in Path(f"/proc/{target}/maps").read_text().splitlines():
        start, end = (int(bound, 16) for bound in line.split()[0].split("-"))
        if start <= int(address, 16) < end:
            return Path(line.split()[-1]).name


def test_self_contained_without_the_debugging_libraries(runtime, tmp_path, keep):
    folder = shutil.copytree(publish.self_contained(runtime).parent, tmp_path / "service",
                             ignore=shutil.ignore_patterns("libmscord*", "createdump"))
    target = keep(serve([folder / "deployed"]))
    assert_whole(target, runtime, tmp_path)
    shutil.rmtree(folder)


@pytest.mark.parametrize("compressed", [False, True], ids=["plain", "compressed"])
def test_single_file(runtime, compressed, tmp_path, keep):
    program = tmp_path / "deployed"
    publish.bundle(runtime, publish.self_contained(runtime), program, compressed)
    target = keep(serve([program]))
    carrier = threads_by_name(assert_whole(target, runtime, tmp_path), target)["carrier"]
    assert frame_of(carrier, "Store.Shelf.Visit")["module"] == "Store.dll"
    program.unlink()


@pytest.mark.parametrize("version", COMPILED, ids=str)
def test_trimmed(version, tmp_path, keep):
    program = publish.trimmed(version)
    library = "System.Private.CoreLib.dll"
    cut, whole = ((each / library).stat().st_size for each in (program.parent, version.framework))
    assert cut < whole / 4
    target = keep(serve([program]))
    assert_as_clrmd(target, assert_whole(target, version, tmp_path))


@pytest.mark.parametrize("form", ["part", "bundled", *["whole"] * THOROUGH])
@pytest.mark.parametrize("version", COMPILED, ids=str)
def test_composite(version, form, tmp_path, keep):
    program, image = publish.composite(version, form == "whole"), publish.COMPOSITE_IMAGE
    if form == "bundled":
        publish.bundle(version, program, tmp_path / "deployed", False)
        program, image = tmp_path / "deployed", "deployed"
    target = keep(serve([program, "late"]))
    stacks = assert_whole(target, version, tmp_path)
    threads = threads_by_name(stacks, target)

    # One image holds the code of both assemblies.
    for method, module in ("Store.Shelf.Visit", "Store"), ("Program.Carry", "deployed"):
        frame = frame_of(threads["carrier"], method)
        assert (Path(frame["module"]).stem, file_at(target, frame["pc"])) == (module, image)

    # Its GC information holds the parcel, and the map of its import section the label.
    roots = {root.get("type"): root for root in clrpeek_json("roots", target)["roots"]}
    assert roots["Deployed.Parcel"]["method"] == "Deployed.Program.Carry()"
    # In the whole image the JIT gets that method, and is stopped before there is a label.
    if form != "whole":
        assert roots["Deployed.Label"]["tid"] == threads["late"]["tid"]
        assert roots["Deployed.Label"]["frame_kinds"] == ["ExternalMethodFrame"]
    assert not any(root["conservative"] for root in roots.values())
    if form != "bundled":
        assert_as_clrmd(target, stacks)
    (tmp_path / "deployed").unlink(missing_ok=True)


@pytest.mark.parametrize("version", MUSL, ids=str)
def test_musl(version, tmp_path, keep):
    program = publish.for_musl(version)
    target = keep(serve([program], {"LD_LIBRARY_PATH": str(program.with_name("lib"))}))
    assert "libc.so.6" not in Path(f"/proc/{target}/maps").read_text()
    ours = threads_by_name(assert_whole(target, version, tmp_path), target)
    assert "pause" in methods(ours["paused"])

    twin = keep(serve([publish.self_contained(version)]))
    for name, theirs in threads_by_name(clrpeek_json("stack", twin), twin).items():
        assert ([(frame["method"], frame.get("line")) for frame in managed(ours[name])]
                == [(frame["method"], frame.get("line")) for frame in managed(theirs)])


@pytest.fixture(scope="module")
def native_aot():
    with serve([publish.native_aot()]) as target:
        yield target


def gdb_stacks(target):
    """For each thread, the address of each frame but the first, and its line if that is known."""
    text = run("gdb", "--nx", "--batch", "-iex", "set debuginfod enabled off", "-iex",
               "set debug-file-directory /nonexistent", "-ex", "set backtrace past-main", "-ex",
               "set print frame-arguments none", "-ex", "set width 0", "-p", target, "-ex",
               "thread apply all backtrace").stdout
    return {int(tid): re.findall(r"^#[1-9]\d* +0x0*(\w+) in .*?(?: at \S+:(\d+))?$", frames, re.M)
            for tid, frames in re.findall(r"^Thread .*LWP (\d+).*\n((?:#.*\n)+)", text, re.M)}


@pytest.mark.parametrize("version", publish.NATIVE_AOT, ids=str)
def test_native_aot_stacks(version, tmp_path, keep):
    native_aot = keep(serve([publish.native_aot(version)]))
    assert ps()[native_aot.pid]["runtime"] == "nativeaot"
    answer = clrpeek_json("stack", native_aot)
    (warning,) = answer["warnings"]
    assert "Native AOT" in warning and "cannot read its heap" in warning

    theirs = gdb_stacks(native_aot)
    assert set(theirs) == set(by_tid(answer))
    for thread in answer["threads"]:
        assert [frame["pc"][2:] for frame in thread["frames"][1:]] == [
            address for address, _ in theirs[thread["tid"]]]
    carrier = threads_by_name(answer, native_aot)["carrier"]
    frame = frame_of(carrier, "Store_Shelf__Visit")
    assert frame["file"].endswith("Store/Shelf.cs")
    assert (frame["pc"][2:], str(frame["line"])) in theirs[carrier["tid"]]

    clrpeek("dump", native_aot, "-o", tmp_path / "core")
    from_core = clrpeek_json("stack", tmp_path / "core")
    assert own_frames(from_core, native_aot) == own_frames(answer, native_aot)


@pytest.mark.parametrize("version", publish.NATIVE_AOT, ids=str)
def test_native_aot_is_known_by_its_export(version, keep):
    """Like a library, a program that the loader was asked to run is not the first mapped file."""
    target = keep(serve(["/lib64/ld-linux-x86-64.so.2", publish.native_aot(version)]))
    assert "this is a Native AOT program" in clrpeek("heap", target, status=1).stderr


@pytest.mark.parametrize("command", [
    "threads", "heap", "heap --retained", "roots", "why Store.Page", "show Store.Page", "show 0x10",
    "verify", "async", "methods", "stack --args", "dump --no-heap -o core", "record --duration 1",
    "perf-map"])
def test_native_aot_limit_is_stated(native_aot, command, tmp_path):
    name, *more = command.split()
    result = clrpeek(name, native_aot, *more, status=1, cwd=tmp_path)
    assert result.stdout == "" and "this is a Native AOT program" in result.stderr


def test_native_aot_report_claims_nothing(native_aot):
    answer = clrpeek_json("report", native_aot, status=3)
    assert any("Native AOT" in warning for warning in answer["warnings"])


def test_native_aot_stripped_and_without_debugger_support(tmp_path, keep):
    program, symbols = tmp_path / "deployed", tmp_path / "symbols/deployed.dbg"
    symbols.parent.mkdir()
    run("objcopy", "--only-keep-debug", publish.native_aot(), symbols)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={symbols}", publish.native_aot(), program)
    program.write_bytes(program.read_bytes().replace(b"DotNetRuntimeDebug", b"SomethingElseAgain"))
    target = keep(serve([program]))

    answers = [clrpeek_json("stack", target, *more) for more in ([], ["--symbols", symbols.parent])]
    # The finalizer's thread is in code whose unwind information is in the symbol file.
    read, looked_up = ([(frame["pc"], frame["sp"]) for thread in answer["threads"]
                        for frame in thread["frames"]] for answer in answers)
    assert read == looked_up
    bare, named = (threads_by_name(answer, target)["carrier"] for answer in answers)
    assert not any("Shelf" in method for method in methods(bare))
    assert in_order(["Store_Store_Shelf__Visit", "deployed_Deployed_Program__Carry"],
                    methods(named))
    assert frame_of(named, "Shelf__Visit")["file"].endswith("Store/Shelf.cs")
