"""What each release stored opens whole. tests/stored/README.md says how the files were made."""

import json
import re
import shutil

import pytest

from cache import CHECKOUT
from harness import clrpeek, clrpeek_json
from harness.answers import answers
from harness.commands import run
from harness.stored import restore_dump

RELEASES = sorted(path.parent for path in CHECKOUT.glob("tests/stored/*/dump.sha256"))
# The fields that a release had wrong. 0.1.0 took frozen objects for garbage, and the sizes of a
# core's mappings for memory in use. Its verdict passed over the user's async methods without a PDB,
# and its paths began at a stack slot where a static held the object too.
CORRECTED = {"0.1.0": r"\.(live[._](count|bytes)|garbage\.(count|bytes)|retained|memory_delta"
                      r"|verdicts\[0\]\.(details|text)|paths):"}


@pytest.fixture(scope="module", params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture(scope="module")
def core(release, tmp_path_factory):
    path = restore_dump(release, tmp_path_factory.mktemp("stored"))
    yield path
    path.unlink()


def differences(old, new, path=""):
    """Fields may be added, but what was said must still be said."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old:
            yield from differences(old[name], new.get(name), f"{path}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new)):
            yield from differences(*pair, f"{path}[{index}]")
    elif old != new:
        yield f"{path}: {old!r:.100} became {new!r:.100}"


def test_dump_gives_the_same_answers(release, core, tmp_path):
    old = json.loads(run("zstdcat", release / "answers.json.zst").stdout)
    assert old["why TARGET Parcel"]["count"] > 0
    corrected = CORRECTED.get(release.name)
    assert [difference for difference in differences(old, answers(core, "--sysroot", tmp_path))
            if not (corrected and re.search(corrected, difference))][:10] == []


def test_saved_heap(release, core, tmp_path):
    saved = json.loads((release / "heap.json").read_text())
    assert clrpeek_json("diff", release / "heap.json", core, "--sysroot", tmp_path)["types"] == []

    # Against an empty heap, the difference is all that was saved.
    empty = tmp_path / "empty.json"
    empty.write_text(json.dumps({**saved, "objects": 0, "bytes": 0, "types": []}))
    grown = clrpeek_json("diff", empty, release / "heap.json")["types"]
    assert ({each["name"]: (each["count_delta"], each["bytes_delta"]) for each in grown}
            == {each["name"]: (each["count"], each["bytes"]) for each in saved["types"]})


def test_symbol_store(release, tmp_path):
    store = shutil.copytree(release / "store", tmp_path / "store")
    result = clrpeek("symbolicate", store, release / "traces.log")
    assert (result.stdout, result.stderr) == ((release / "symbolicated.log").read_text(), "")
    assert result.stdout.count("Short.cs:") == 9
