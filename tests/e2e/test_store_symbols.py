"""store-symbols, and the program under the name mono-symbolicate beside the real one."""

import resource
import shutil
import signal

import pytest

import traces
from harness import CLRPEEK, clrpeek, clrpeek_json
from harness.commands import run

STOCK = "/usr/bin/mono-symbolicate"


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes()
            for path in folder.rglob("*")}


@pytest.fixture
def link(tmp_path):
    (tmp_path / "mono-symbolicate").symlink_to(CLRPEEK)
    return tmp_path / "mono-symbolicate"


@pytest.fixture(params=["mdb", "pdb"])
def stored(request, tmp_path):
    """A store, and a copy of the build that it holds."""
    build = shutil.copytree(traces.build("Corpus", request.param).parent, tmp_path / "bin")
    clrpeek("store-symbols", tmp_path / "new/store", build)
    return tmp_path / "new/store", build


def test_store_is_the_same_as_the_stock_tools(stored, link, tmp_path):
    store, build = stored
    (build / "Native.dll").write_bytes(b"\x7fELF")
    shutil.copy("/usr/lib/mono/4.5/Mono.Posix.dll", build)
    theirs = run(STOCK, "store-symbols", tmp_path / "theirs", build)
    ours = run(link, "store-symbols", tmp_path / "ours", build)
    assert contents(tmp_path / "theirs") == contents(tmp_path / "ours") == contents(store)
    assert (ours.stdout, sorted(ours.stderr.splitlines())) == (
        theirs.stdout, sorted(theirs.stderr.splitlines()))


@pytest.mark.parametrize("symbols, mode", [("mdb", "jit"), ("pdb", "jit"), ("mdb", "aot")])
def test_output_is_the_stock_tools_where_that_is_right(link, tmp_path, symbols, mode):
    each = traces.on_mono("Corpus", symbols, mode)
    store = shutil.copytree(each.msyms, tmp_path / "store")
    run(link, "store-symbols", store, each.build)
    # The stock tool crashes on the AOT frames of a second assembly.
    log = [line for line in each.log.read_text().splitlines() if mode == "jit" or
           "#" not in line or " at Shop." in line]
    (tmp_path / "log").write_text("\n".join(log) + "\n")
    theirs, ours = (run(tool, store, tmp_path / "log") for tool in (STOCK, link))

    pairs = list(zip(log, theirs.stdout.splitlines(), ours.stdout.splitlines(), strict=True))
    assert sum(before != stock == new for before, stock, new in pairs) > 100
    for before, stock, new in pairs:
        if stock not in (before, new):
            assert "//@" not in traces.source(traces.PLACE.findall(stock)[0])
            assert "//@" in traces.source(traces.PLACE.findall(new)[0])
    assert set(ours.stderr.splitlines()) >= {line for line in theirs.stderr.splitlines()
                                             if "MVID directory" in line}


@pytest.mark.parametrize("words", [
    "", "-h", "--help store log", "/h store log", "store", "store log more", "store-symbols store",
    "-x store log", "-q store log", "store -v log --q", "-qv store log", "-q- /q -- store log",
    "none log", "store none", "store -", "store /dev/stdin", "store-symbols store none"])
def test_arguments_and_exit_codes_are_the_stock_tools(link, tmp_path, words):
    log = f"text\n  at A.B () [0x00000] in <{'1' * 32}>:0 \n"
    (tmp_path / "store").mkdir()
    (tmp_path / "log").write_text(log)
    theirs, ours = (run(tool, *words.split(), status=(0, 1), cwd=tmp_path, input=log)
                    for tool in (STOCK, link))
    assert (ours.returncode, ours.stdout) == (theirs.returncode, theirs.stdout)
    assert ours.stderr == theirs.stderr or ("Exception" in theirs.stderr and ours.stderr)


def symbols_of(build):
    return next(build.glob("Corpus.*db"))


def cut(path, size):
    path.write_bytes(path.read_bytes()[:size])


def spoil_lines(build):
    data = symbols_of(build).read_bytes()
    # An mdb's line tables follow its header. A PDB's are in the blobs, at its end.
    start = 200 if symbols_of(build).suffix == ".mdb" else len(data) - 1500
    symbols_of(build).write_bytes(data[:start] + b"\x07\xff" * 500 + data[start + 1000:])


@pytest.mark.parametrize("damage", [
    lambda build: cut(symbols_of(build), 0), lambda build: cut(symbols_of(build), -9),
    lambda build: cut(build / "Corpus.exe", -600), lambda build: cut(build / "Corpus.exe", 600),
    lambda build: shutil.copy(next(build.glob("Parts.*db")), symbols_of(build)), spoil_lines,
], ids=["empty", "cut symbols", "cut assembly", "no metadata", "other build", "spoilt lines"])
def test_damaged_build_replaces_nothing(stored, damage):
    store, build = stored
    before = contents(store)
    damage(build)
    answer = clrpeek_json("store-symbols", store, build, status=3)
    assert [item["path"] for item in answer["stored"]] == [str(build / "Parts.dll")]
    assert "Corpus.exe was not stored" in answer["warnings"][0]
    assert contents(store) == before


@pytest.mark.parametrize("reaction, status",
                         [(signal.SIG_IGN, 1), (signal.SIG_DFL, -signal.SIGXFSZ)],
                         ids=["fails", "killed"])
def test_interrupted_copy_replaces_nothing(stored, reaction, status):
    store, build = stored
    before = contents(store)

    def limit_files():
        signal.signal(signal.SIGXFSZ, reaction)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    clrpeek("store-symbols", store, build, status=status, preexec_fn=limit_files)
    assert contents(store) == before


def test_storing_again_repairs_and_leaves_one_assembly(stored):
    store, build = stored
    before = contents(store)
    folder = next(store.glob("*/Corpus.exe")).parent
    cut(symbols_of(folder), 10)
    (folder / "Corpus.exe").rename(folder / "Renamed.exe")
    output = clrpeek("store-symbols", store, build / "Corpus.exe").stdout
    assert output == f"{folder.name}  {build}/Corpus.exe\n"
    assert contents(store) == before
    clrpeek("store-symbols", store, folder)
    assert contents(store) == before
