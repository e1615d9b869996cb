"""Real traces get the lines that their sources mark."""

import re
import shutil
import signal
import subprocess

import pytest

import csharp
import mono
import traces
from cache import CHECKOUT
from harness import clrpeek, clrpeek_json, program
from harness.commands import run
from traces import PLACE, source

OURS = re.compile(r"^ +at (Shop|Parts|Global)\b")


def places(text):
    """For each of the program's frames, the lines that it was given."""
    return [PLACE.findall(line) for line in text.splitlines() if OURS.match(line)]


def symbolicate(store, text, **options):
    return clrpeek("symbolicate", store, input=text, **options)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def filled(store, *runs):
    for each in runs:
        shutil.copytree(each.msyms, store, dirs_exist_ok=True)
        clrpeek("store-symbols", store, each.build)
    return store


def assert_corpus(output):
    marked = {(f"{csharp.SOURCE_ROOT}/{path.relative_to(CHECKOUT)}", str(number))
              for path in (traces.PROGRAMS / "Corpus").rglob("*.cs")
              for number, line in enumerate(path.read_text().splitlines(), 1)
              if line.endswith(" //@")}
    frames = places(output)
    assert all(frames)
    assert {frame[0] for frame in frames if len(frame) == 1} <= marked
    assert {place for frame in frames for place in frame} >= marked

    # The frame that threw is at the line with the exception's message.
    thrown = re.findall(r"System\.Exception: (.*)\n(.*)", output)
    assert len(thrown) > 40
    for message, frame in thrown:
        assert any(f'"{message}"' in source(place) for place in PLACE.findall(frame)), frame
    # The cases run in the order in which they are written.
    cases = [(frame[0][0], int(frame[0][1])) for frame in frames if "Try" in source(frame[0])]
    assert cases == sorted(set(cases))
    for line in output.splitlines():
        assert " or " not in line or re.search(r"(Over|Twin) \(\S+List`1\[T\] \w+\)", line)


@pytest.mark.parametrize("version", mono.VERSIONS, ids=str)
@pytest.mark.parametrize("mode", ["jit", "aot"])
@pytest.mark.parametrize("symbols", ["mdb", "pdb"])
def test_mono_corpus(store, symbols, mode, version):
    each = traces.on_mono("Corpus", symbols, mode, version)
    assert ("#" in each.log.read_text()) == (mode == "aot")
    assert_corpus(clrpeek("symbolicate", filled(store, each), each.log).stdout)


def test_dotnet_corpus_reads_as_if_the_runtime_had_the_pdbs(store, runtime):
    each = traces.on_dotnet("Corpus", runtime)
    output = clrpeek("symbolicate", filled(store, each), each.log).stdout
    assert output == traces.on_dotnet("Corpus", runtime, with_lines=True).log.read_text()
    assert_corpus(output)


@pytest.mark.parametrize("mode", ["jit", "aot"])
def test_overloads_that_print_alike_are_told_apart_by_offset_or_both_listed(store, mode):
    each = traces.on_mono(mode=mode)
    output = clrpeek("symbolicate", filled(store, each), each.log).stdout
    long, short = ([source(place) for place in PLACE.findall(line)]
                   for line in output.splitlines() if "Twin (" in line)
    assert len(long) == 1 and "long twin" in long[0]
    assert len(short) == 2 and "items.Count" in short[0]


def test_stack_of_a_running_async_method(runtime):
    each = traces.on_dotnet("Live", runtime)
    theirs = traces.on_dotnet("Live", runtime, with_lines=True).log.read_text()
    assert [len(frame) for frame in places(theirs)] == [1, 1, 1, 1, 0, 1]
    assert clrpeek("symbolicate", each.build, each.log).stdout == theirs


def test_stack_that_mono_prints_without_offsets_is_not_given_as_certain():
    each = traces.on_mono("Live")
    frame = next(line for line in each.log.read_text().splitlines() if ".Main " in line)
    *stack, last = symbolicate(each.build, each.log.read_text() + frame).stdout.splitlines()
    assert [line.endswith(" or elsewhere") for line in stack if PLACE.search(line)] == [True] * 4
    assert PLACE.search(last) and " or " not in last


def test_a_stack_trace_that_the_program_took_is_not_given_as_certain():
    each = traces.on_mono("Taken")
    assert each.log.read_text().count("[0x00000]") == 5
    frames = [line for line in clrpeek("symbolicate", each.build, each.log).stdout.splitlines()
              if OURS.match(line)]
    assert [line.endswith(" or elsewhere") for line in frames] == [True] * 4 + [False] * 2
    assert '"thrown"' in source(PLACE.findall(frames[4])[0])


@pytest.mark.parametrize("version", mono.VERSIONS, ids=str)
def test_thread_dump_in_the_runtimes_own_spelling(version):
    live = traces.build("Live", "mdb")
    with subprocess.Popen(version.command(live, options=[traces.NO_INLINING]), text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        next(line for line in process.stdout if line.startswith("READY"))
        dump = []
        process.send_signal(signal.SIGQUIT)
        for line in process.stdout:
            dump.append(line)
            if "Shop.Live.Main" in line:
                break
        process.kill()
    assert "Outer`1/Inner`1<" in "".join(dump)
    frames = places(symbolicate(live.parent, "".join(dump)).stdout)
    # The async method's own code, which starts its state machine, has no line.
    assert [len(frame) for frame in frames] == [1, 1, 1, 1, 0, 1]
    # The signal may come before the thread has left the line that printed READY.
    expected = ["Console.", "Show<long>(", "Inner<string>.Show(", "new Outer", "Start().Wait"]
    for frame, statement in zip(filter(None, frames), expected):
        assert statement in source(frame[0])


def test_every_method_of_mscorlib_is_found(store):
    log = traces.on_mono("EveryMethod", runtime=mono.CONDA).log
    clrpeek("store-symbols", store, mono.CONDA.prefix / "lib/mono/4.5/mscorlib.dll")
    answer = clrpeek_json("symbolicate", store, log)
    # What the compiler generated has no line. A method that was not found has another warning.
    assert ["give no line" in warning for warning in answer["warnings"]] == [True]
    assert answer["frames"] == log.read_text().count(":0 ") > 20_000
    assert answer["resolved"] > 0.95 * answer["frames"]
    assert answer["uncertain"] < 0.01 * answer["frames"]


def in_mono_4_spelling(log):
    log = re.sub(r"in <[0-9a-f#]+>:0", "in <filename unknown>:0", log)
    log = re.sub(r"(\(|, )System\.(Int32|Int64|Boolean) ", r"\1\2 ", log)
    return log.replace("(Shop.Money ", "(Money ").replace("(Global+Nested ", "(Nested ")


@pytest.mark.parametrize("mode", ["jit", "aot"])
def test_frames_without_a_module_are_matched_by_name(tmp_path, store, mode):
    each = traces.on_mono(mode=mode)
    folder = shutil.copytree(each.build, tmp_path / "bin")
    for msym in each.msyms.glob("*/*.msym"):
        shutil.copy(msym, folder)
    log = in_mono_4_spelling(each.log.read_text())
    result = symbolicate(folder, log)
    assert_corpus(result.stdout)
    clrpeek("store-symbols", store, folder)
    assert symbolicate(store, log).stdout == result.stdout


def test_method_index_selects_the_entry_of_the_msym(store):
    each = traces.on_mono(mode="aot")
    frame = next(line for line in each.log.read_text().splitlines() if "P.Mid (" in line)
    # An assembly's own methods are compiled in the order of their rows.
    listing = run("monodis", "--method", each.build / "Corpus.exe").stdout
    index = int(re.search(r"^(\d+): .* Mid ", listing, re.MULTILINE)[1]) - 1
    for text in frame, re.sub("#[0-9a-f]+", "", frame):
        log = "".join(text.replace("> in", f"> {number} in") + "\n" for number in (index, 9999))
        right, wrong = places(symbolicate(filled(store, each), log).stdout)
        assert "a + Null (null)" in source(right[0]) and not wrong


def test_msym_of_the_entry_assembly_is_never_used_for_a_library(store):
    each = traces.on_mono(mode="aot")
    next(filled(store, each).glob("*/Parts.dll.msym")).unlink()
    result = clrpeek("symbolicate", store, each.log)
    assert [bool(PLACE.search(line)) for line in result.stdout.splitlines()
            if "at Parts." in line] == [False, False]
    assert "no msym file maps" in result.stderr


def test_msym_of_another_build_is_not_used(store):
    each, other = traces.on_mono(mode="aot"), traces.on_mono(symbols="pdb", mode="aot")
    next(filled(store, each).glob("*/Parts.dll.msym")).write_bytes(
        next(other.msyms.glob("*/Corpus.exe.msym")).read_bytes())
    assert not re.search(r"at Parts\..*Stock\.cs", clrpeek("symbolicate", store, each.log).stdout)


def test_interpreter_frames_stay_as_they_are():
    each = traces.on_mono(mode="interpreter")
    result = clrpeek("symbolicate", each.build, each.log)
    assert result.stdout == each.log.read_text()
    assert result.stderr.count("no msym file maps") == 2


def test_several_builds_that_fit_are_listed(tmp_path, store):
    for name, blank_lines in ("old", 0), ("same", 0), ("new", 5):
        folder = tmp_path / name
        folder.mkdir()
        code = f"class C {{ void M(int i) {{ M(i); }} }} class {name.title()} {{ }}"
        (folder / "a.cs").write_text("\n" * blank_lines + code)
        run("mcs", "-debug", "-target:library", f"-pathmap:{folder}=/src", "a.cs", cwd=folder)
        clrpeek("store-symbols", store, folder)
    assert len(list(store.iterdir())) == 3
    fitting = "   at C.M(Int32 i) in a.dll:token 0x6000002+0x1\n"
    others = [fitting.replace(*change) for change in
              [("C.M", "C.N"), ("Int32", "Int64"), ("002", "001"), ("+0x1", "+0x99")]]
    result = symbolicate(store, fitting * 2 + "".join(others))
    first, second, *rest = result.stdout.splitlines(keepends=True)
    assert first == second and rest == others
    assert sorted(first.strip().split(" in ")[1].split(" or ")) == ["/src/a.cs:line 1",
                                                                    "/src/a.cs:line 6"]
    assert result.stderr.count("stored builds of a.dll fit") == 1


def test_embedded_pdb(store):
    library = program("stacks").parent / "Embedded.dll"
    clrpeek("store-symbols", store, library)
    assert [path.name for path in store.glob("*/*")] == ["Embedded.dll"]
    mvid = next(store.iterdir()).name
    frame = f"  at Embedded.Entry.Run (System.Func`1[TResult] park) [0x00000] in <{mvid}>:0\n"
    assert "return park()" in source(PLACE.findall(symbolicate(store, frame).stdout)[0])


@pytest.mark.parametrize("at, within, token", [("bei", "in", "Token"), ("場所", "場所", "トークン"),
                                               ("à", "dans", "jeton")])
def test_any_language(at, within, token):
    each = traces.on_dotnet()
    log = re.sub(r"   at (.*) in (\S+):token", rf"   {at} \1 {within} \2:{token}",
                 each.log.read_text())
    output = symbolicate(each.build, log).stdout
    assert PLACE.findall(output) == PLACE.findall(clrpeek("symbolicate", each.build,
                                                          each.log).stdout)
    assert f"   {at} Shop.Money.Check() {within} /src/" in output


def test_unknown_module_warns_once(tmp_path):
    log = traces.on_mono().log.read_text() + traces.on_dotnet().log.read_text()
    result = symbolicate(tmp_path, log)
    assert result.stdout == log
    modules = set(re.findall(r"in <(\w+)>:0", log)) | set(re.findall(r"(\S+):token", log))
    warnings = result.stderr.splitlines()
    assert len(warnings) == len(modules)
    assert all(any(module in warning for warning in warnings) for module in modules)


@pytest.mark.parametrize("symbols, mode, name", [
    ("mdb", "jit", "Parts.dll.mdb"), ("pdb", "jit", "Parts.pdb"), ("mdb", "jit", "Parts.dll"),
    ("mdb", "aot", "Parts.dll.msym")])
def test_damaged_file_costs_only_its_own_frames(store, symbols, mode, name):
    each = traces.on_mono("Corpus", symbols, mode)
    sound = clrpeek("symbolicate", filled(store, each), each.log).stdout
    path = next(store.glob(f"*/{name}"))
    path.write_bytes(path.read_bytes()[:path.stat().st_size // 4])
    result = clrpeek("symbolicate", store, each.log, status=3)
    assert result.stdout.splitlines() == [
        before if "at Parts." in before else after
        for before, after in zip(each.log.read_text().splitlines(), sound.splitlines())]
    assert result.stderr.count(f"{name} was not used") == 1


def test_mdb_of_another_build_is_never_used(tmp_path):
    each = traces.on_mono()
    folder = shutil.copytree(each.build, tmp_path / "bin")
    shutil.copy(folder / "Parts.dll.mdb", folder / "Corpus.exe.mdb")
    result = clrpeek("symbolicate", folder, each.log, status=3)
    assert "another build" in result.stderr and "Corpus.cs" not in result.stdout
