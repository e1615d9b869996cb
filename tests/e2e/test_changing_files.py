"""A file that is cut or overwritten under a command neither kills it nor mixes two versions."""

import contextlib
import os
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest

import mono
from harness import (BUILD, LATEST, clrpeek, clrpeek_json, core_of, driver, mono_program, program,
                     start, start_mono)
from harness.commands import run
from harness.cores import kernel_core, mappings_of
from harness.embedding import environment, host_command, mono_command
from harness.meddling import CHANGES, HARMLESS, Meddler, meddler_environment
from harness.target import TIMEOUT

CAUSE = "(cut short|written to|changed) while it was being read"
# Smaller files are read in one piece.
LAZY_SIZE = 1 << 20


@pytest.fixture
def meddler(tmp_path, keep):
    return lambda file, *words, **options: keep(contextlib.closing(
        Meddler(file, tmp_path, words, **options)))


def names_it(outcome, file):
    return re.search(f"{re.escape(file.name)}.* {CAUSE}", outcome.result.stderr)


def facts(answer):
    """What the answer of `stack` says of each frame, by its thread and its place."""
    return {(thread["tid"], frame.get("sp"), frame.get("pc"), key, frame[key])
            for thread in answer["threads"] for frame in thread["frames"]
            for key in ("file", "line") if key in frame}


def assert_stacks_are_of_one_build(meddling, count=8):
    """Each answer is the intact one, or says which file it lost and has no line of its own."""
    intact = facts(meddling.intact.answer)
    assert meddling.intact.result.returncode == 0 and intact
    noticed = 0
    for outcome in meddling.sweep(CHANGES, count):
        noticed += bool(names_it(outcome, meddling.file))
        if outcome.result.returncode == 1:
            assert names_it(outcome, meddling.file)
        elif facts(outcome.answer) != intact or not outcome.answer["complete"]:
            assert names_it(outcome, meddling.file), outcome.result.stderr
            assert outcome.result.returncode == 3 and not outcome.answer["complete"]
            assert facts(outcome.answer) <= intact
    assert noticed
    for outcome in meddling.sweep(HARMLESS, len(HARMLESS)):
        assert outcome.result.returncode == 0 and facts(outcome.answer) == intact


def pad(file):
    os.truncate(file, max(file.stat().st_size, LAZY_SIZE))


@pytest.fixture(scope="module", params=["coreclr", "mono"])
def small_core(request, tmp_path_factory):
    """With a sysroot that holds copies of its files."""
    app = shutil.copytree(program("idle").parent, tmp_path_factory.mktemp("small") / "app")
    # The kernel then keeps its first page, which confirms the copy.
    (app / "idle.dll").chmod(0o755)
    with (start(app / "idle.dll", LATEST, 2) if request.param == "coreclr"
          else start_mono("idle", mono.DEBIAN)) as target:
        root = target.scratch / "root"
        for path in {Path(mapping.path) for mapping in mappings_of(target)}:
            copy = root / path.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            for file in path, *path.parent.glob(f"{path.stem}.*db"):
                shutil.copy2(file, copy.parent)
        yield kernel_core(target), root


@pytest.mark.parametrize("command", ["stack", "heap", "heap --retained", "verify", "report"])
def test_a_core_that_changes_gives_no_answer_from_its_new_bytes(small_core, command, meddler):
    core, _ = small_core
    meddling = meddler(core, *command.split(), core, "--json")
    assert meddling.intact.result.returncode == (4 if command == "report" else 0)
    for outcome in meddling.sweep(CHANGES, 8):
        assert names_it(outcome, core), outcome.result.stderr
        if outcome.result.returncode != 1:
            # The parts that were finished before the change stand.
            assert command == "report" and not outcome.answer["complete"]
            assert all(each in meddling.intact.answer["verdicts"]
                       for each in outcome.answer["verdicts"]
                       if each["kind"] in ("deadlock", "hang", "crash"))


def test_a_core_that_is_only_touched_gives_the_same_answer(small_core, meddler):
    core, _ = small_core
    meddling = meddler(core, "verify", core, "--json")
    for outcome in meddling.sweep(HARMLESS, len(HARMLESS)):
        assert outcome.result.returncode == 0 and outcome.answer == meddling.intact.answer


@pytest.mark.parametrize("packer", ["zstd", "gzip"])
def test_a_compressed_core(packer, tmp_path, meddler, keep):
    core, packed = keep(core_of(keep(start("idle", LATEST, 2)), "normal")), tmp_path / "core.packed"
    with open(packed, "wb") as file:
        subprocess.run([packer, "-1", "-c", core], stdout=file, check=True)
    meddling = meddler(packed, "stack", packed, "--json")
    for outcome in meddling.sweep(CHANGES, 4):
        assert outcome.result.returncode == 1 and names_it(outcome, packed)
    for outcome in meddling.sweep(HARMLESS, 2):
        assert outcome.answer == meddling.intact.answer


def test_a_vast_core_is_neither_read_nor_mapped_whole(small_core, tmp_path):
    core, _ = small_core
    run("cp", core, tmp_path / "core")
    os.truncate(tmp_path / "core", 1 << 40)
    log = tmp_path / "log"
    env = os.environ | meddler_environment(tmp_path / "core", log, 0, "")
    assert clrpeek_json("heap", tmp_path / "core", env=env) == clrpeek_json("heap", core)
    assert max(map(int, log.read_text().split())) < 16 << 20
    (tmp_path / "core").unlink()


@pytest.mark.parametrize("pattern", ["System.Private.CoreLib.dll|mscorlib.dll", "libc.so.6",
                                     "libcoreclr.so|mono-sgen", r"idle.(pdb|exe.mdb)"])
def test_the_files_of_a_core(small_core, pattern, meddler):
    core, root = small_core
    (file,) = (path for path in root.rglob("*") if re.fullmatch(pattern, path.name))
    if file.suffix.endswith("db"):
        pad(file)
    assert_stacks_are_of_one_build(meddler(file, "stack", core, "--sysroot", root, "--json"))


def test_few_descriptors_cost_no_names(small_core):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (12, 12))

    core, _ = small_core
    assert clrpeek_json("roots", core, preexec_fn=limit) == clrpeek_json("roots", core)


@pytest.fixture
def own_stacks(tmp_path, keep):
    """tests/programs/stacks, running from a copy."""
    folder = shutil.copytree(program("stacks").parent, tmp_path / "app")
    return keep(start(folder / "stacks.dll", LATEST)), folder


def test_the_pdb_of_a_live_process(own_stacks, meddler):
    target, folder = own_stacks
    pad(folder / "stacks.pdb")
    assert_stacks_are_of_one_build(meddler(folder / "stacks.pdb", "stack", target, "--json",
                                           other=program("idle").with_suffix(".pdb")))


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_a_debug_file(own_stacks, compression, tmp_path, meddler, keep):
    folder = shutil.copytree(program("stacks").parent, tmp_path / "stripped")
    debug = folder / "libfixture.debug"
    run("objcopy", "--only-keep-debug", f"--compress-debug-sections={compression}",
        folder / "libfixture.so", debug)
    pad(debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", folder / "libfixture.so")
    meddling = meddler(debug, "stack", keep(start(folder / "stacks.dll", LATEST)), "--json")

    def native_lines(answer):
        return {(frame["method"], frame["line"]) for thread in answer["threads"]
                for frame in thread["frames"] if frame.get("file", "").endswith(".cpp")}

    assert native_lines(meddling.intact.answer) == native_lines(
        clrpeek_json("stack", own_stacks[0])) != set()
    assert_stacks_are_of_one_build(meddling)


@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-4", "-gdwarf-5 -gdwarf64",
                                   "-gdwarf-4 -fno-merge-debug-strings"])
def test_an_elf_file_says_the_same_in_parts_as_whole(flags, tmp_path):
    units = [tmp_path / f"unit{unit}.c" for unit in range(8)]
    for unit in units:
        unit.write_text("".join(f"int {unit.stem}_{i}(int (*f)(int))\n{{ return f({i}) + 1; }}\n"
                                for i in range(200)))
    run("gcc", "-shared", "-fPIC", "-ffunction-sections", *flags.split(), "-o", "many.so",
        *(unit.name for unit in units), cwd=tmp_path)
    result = driver("lazy_elf", tmp_path / "many.so")
    assert result.stderr == "" and min(map(int, result.stdout.split())) > 90


def test_a_live_stack_reads_little_of_large_files(latest_stacks, tmp_path):
    for name in "System.Private.CoreLib.dll", "libcoreclr.so":
        file, log = LATEST.framework / name, tmp_path / "log"
        clrpeek("stack", latest_stacks, env=os.environ | meddler_environment(file, log, 0, ""))
        assert 0 < sum(map(int, log.read_text().split())) < file.stat().st_size // 8


@pytest.mark.parametrize("size", ["small", "large"])
@pytest.mark.parametrize("change", ["emptied", "overwritten"])
def test_a_pdb_under_record(own_stacks, size, change, tmp_path, meddler):
    target, folder = own_stacks
    pdb = folder / "stacks.pdb"
    if size == "large":
        pad(pdb)
    meddling = meddler(pdb, "record", target, "--wall", "--duration", 0.3, "-o",
                       tmp_path / "profile", "--format", "folded")
    outcome = meddling.run(1, CHANGES[change])
    assert outcome.result.returncode == 3 and names_it(outcome, pdb)
    assert "Park.Here" in (tmp_path / "profile").read_text()


def test_an_assembly_that_is_overwritten_between_two_snapshots(tmp_path, keep):
    folder = shutil.copytree(program("idle").parent, tmp_path / "app")
    target = keep(start(folder / "idle.dll", LATEST, 2))
    with subprocess.Popen([BUILD / "tests/drivers/snapshots", str(target)], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as driver:
        def ask():
            driver.stdin.write("\n")
            driver.stdin.flush()
            return driver.stdout.readline()

        assert ask() == "complete\n"
        (folder / "idle.dll").chmod(0o700)
        assert ask() == "complete\n"
        with open(folder / "idle.dll", "r+b") as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"!")
        assert re.match("partial .*idle.dll was overwritten", ask())
        driver.stdin.close()
        assert driver.wait(TIMEOUT) == 0


@pytest.mark.parametrize("change", ["cut", "overwritten"])
def test_dump_takes_no_part_of_another_build(change, tmp_path, meddler, keep):
    # Nothing runs from this library, so the target survives whatever happens to it.
    library = tmp_path / "libunused.so"
    run("gcc", "-shared", "-nostdlib", "-xc", "-", "-o", library,
        input=f"const char filler[{LAZY_SIZE}] = {{1}};")
    target = keep(start("idle", LATEST, 2, env={"LD_PRELOAD": str(library)}))
    meddling = meddler(library, "dump", target, "-o", tmp_path / "core")
    assert meddling.intact.result.returncode == 0
    outcome = meddling.run(len(meddling.intact.reads) - 1, CHANGES[change])
    assert outcome.result.returncode == 3 and names_it(outcome, library)
    (tmp_path / "core").unlink()


@pytest.fixture
def libraries(tmp_path):
    """Copies of a large assembly, and of the one that it refers to."""
    for name in "System.Xml.Linq.dll", "mscorlib.dll":
        shutil.copy(mono.FRAMEWORK / name, tmp_path)
    return tmp_path / "System.Xml.Linq.dll", tmp_path / "mscorlib.dll"


@pytest.mark.parametrize("which", [0, 1], ids=["subject", "reference"])
def test_verify_il_invents_no_errors(libraries, which, meddler):
    meddling = meddler(libraries[which], "verify-il", libraries[0], "--json")
    for outcome in meddling.sweep(CHANGES, 4):
        assert outcome.result.returncode == 1 and names_it(outcome, libraries[which])
    for outcome in meddling.sweep(HARMLESS, 2):
        assert outcome.answer == meddling.intact.answer


def test_methods(libraries, meddler):
    meddling = meddler(libraries[1], "methods", libraries[1], "System.String:*", "--json")
    for outcome in meddling.sweep(CHANGES, 8):
        assert outcome.result.returncode in (1, 3) and names_it(outcome, libraries[1])


@pytest.mark.parametrize("name", ["idle.dll", "idle.pdb"])
def test_store_symbols_stores_nothing_mixed(name, tmp_path, meddler):
    folder = shutil.copytree(program("idle").parent, tmp_path / "app")
    pad(folder / name)
    store = tmp_path / "store"
    meddling = meddler(folder / name, "store-symbols", store, folder / "idle.dll")
    shutil.rmtree(store)
    for outcome in meddling.sweep(CHANGES, 4):
        assert outcome.result.returncode in (1, 3) and names_it(outcome, folder / name)
        assert not list(store.rglob("idle.*"))


def test_symbolicate(tmp_path, meddler):
    store = shutil.copytree(program("idle").parent, tmp_path / "store")
    pad(store / "idle.pdb")
    token = clrpeek_json("methods", store / "idle.dll", "Park:Here")["methods"][0]["token"]
    log = f"   at Park.Here() in idle.dll:token {token:#x}+0x1\n"
    meddling = meddler(store / "idle.pdb", "symbolicate", store, input=log)
    assert ".cs:line" in meddling.intact.result.stdout
    for outcome in meddling.sweep(CHANGES, 4):
        assert outcome.result.stdout == log
        assert outcome.result.returncode == 3 and names_it(outcome, store / "idle.pdb")


def run_inside_mono(command, library, file, folder):
    """Empties the file once our library, and not Mono, has first read or mapped it."""
    env = meddler_environment(file, folder / "log", 1, CHANGES["emptied"])
    env |= environment(mono.DEBIAN, MEDDLE_FROM=library)
    env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    result = run(*command, cwd=folder, env=env, input="")
    assert file.stat().st_size == 0
    return result


@pytest.mark.parametrize("symbols", ["covered.pdb", "covered.exe.mdb"])
def test_the_profiler_module_does_not_kill_its_program(symbols, tmp_path):
    built = mono_program("covered", Path(symbols).suffix[1:])
    folder = shutil.copytree(built.parent, tmp_path / "app")
    run_inside_mono([mono_command(mono.DEBIAN), f"--profile=clrpeek:jitdump={tmp_path}",
                     folder / built.name], "profiler-clrpeek", folder / symbols, tmp_path)


def test_the_embedding_library_does_not_kill_its_program(tmp_path):
    host, built, case = host_command("walks", "callback")
    folder = shutil.copytree(Path(built).parent, tmp_path / "app")
    (symbols,) = folder.glob("hosted.*db")
    output = run_inside_mono([host, folder / Path(built).name, case], "clrpeek-embed", symbols,
                             tmp_path).stdout
    assert "Hosted.Calls:Back" in output and "Program.cs" not in output and output.endswith("ok\n")
