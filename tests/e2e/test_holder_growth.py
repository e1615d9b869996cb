"""`diff` names the holder of what leaks, and none in a healthy program."""

import json
import re
from pathlib import Path

import mono
import pytest
from harness import LATEST, clrpeek, clrpeek_json
from harness.profiles import HOSTS, start_profiled

RECENT = 2000
STORED = Path(__file__).parents[1] / "stored/0.1.0/heap.json"


def ask(target, *requests):
    for request in requests:
        target.ask(request)
    target.wait_parked()


def save(target, path):
    path.write_text(clrpeek("heap", target, "--retained", "--json", "--exact").stdout)
    return path


def holders(answer):
    return [(each["path"], each["type"], each["count_delta"]) for each in answer["holders"]]


@pytest.fixture(scope="module")
def shop():
    with start_profiled(LATEST, "hoarding") as target:
        yield target


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_small_leaks_show_through_garbage_and_bulk(host, keep, tmp_path):
    target = keep(start_profiled(host, "hoarding"))
    before = save(target, tmp_path / "before.json")
    # The catalog is reached by a shorter path from now on, and is replaced entry by entry.
    ask(target, "shortcut 1", "churn 20000")
    healthy = clrpeek_json("diff", before, target, "--exact")
    assert healthy["holders"] == []

    ask(target, "shortcut 0", "catalog 330", "event 400", "churn 20000")
    answer = clrpeek_json("diff", before, target, "--exact")
    assert sorted(holders(answer)) == [("Hoarding.Settings.Changed", "Hoarding.Policy", 400),
                                       ("Hoarding.Shop.catalog", "Hoarding.Product", 330)]
    sizes = [each["bytes_delta"] for each in answer["holders"]]
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[0] < 0.012 * answer["old"]["live"]["bytes"]
    assert sum(sizes) == pytest.approx(answer["live_bytes_delta"], rel=0.1)
    types = {each["name"]: each for each in answer["types"]}
    assert types["Hoarding.Product"]["live_count_delta"] == 330
    assert types["Hoarding.Policy"]["live_count"] == types["Hoarding.Policy"]["count_delta"] == 400


@pytest.mark.parametrize("leak, holder", [
    ("history 6000", ("Hoarding.Session.history", "Hoarding.Visit", 6000)),
    ("sessions 1500", ("Hoarding.Shop.sessions", "Hoarding.Session", 1500)),
    ("chain 2000", ("Hoarding.Shop.chain", "Hoarding.Link", 2000)),
    ("log 1000", ("Hoarding.Program.log", "string", 1000)),
    ("buffer 300000", ("Hoarding.Shop.buffer", "byte[]", 0)),
])
def test_each_shape_of_leak_has_one_holder(shop, tmp_path, leak, holder):
    before = save(shop, tmp_path / "before.json")
    ask(shop, leak)
    assert holders(clrpeek_json("diff", before, shop, "--exact")) == [holder]


@pytest.mark.parametrize("host", [LATEST, mono.DEBIAN], ids=str)
def test_cores_processes_and_saved_answers_agree(host, keep, tmp_path):
    target = keep(start_profiled(host, "hoarding"))
    old, new = tmp_path / "old.core", tmp_path / "new.core"
    clrpeek("dump", target, "-o", old)
    ask(target, "event 1000")
    clrpeek("dump", target, "-o", new)
    expected = [("Hoarding.Settings.Changed", "Hoarding.Policy", 1000)]
    for sides in (old, new), (old, target), (save(old, tmp_path / "old.json"), new):
        assert holders(clrpeek_json("diff", *sides)) == expected
    assert clrpeek_json("diff", new, old)["holders"] == []

    text = clrpeek("diff", old, new).stdout
    assert re.search(r"HOLDER\n +\+\S+ KB  Hoarding.Settings.Changed: \+1,000 Hoarding.Policy\n\n"
                     r".* TYPE \(LIVE OBJECTS ONLY\)\n", text)
    assert "\nNo holder grew" in clrpeek("diff", old, old).stdout


@pytest.mark.parametrize("host", [LATEST, mono.DEBIAN], ids=str)
def test_a_program_at_work(host, keep, tmp_path):
    target = keep(start_profiled(host, "hoarding"))
    before = save(target, tmp_path / "before.json")
    ask(target, "event 1000")
    target.ask("busy 1")

    # A read may miss some of the recent products, which are replaced all the time.
    def sure(answer):
        return [each["path"] for each in answer["holders"] if not each.get("uncertain")]

    assert sure(clrpeek_json("diff", target, target, "--wait", 0, status=(0, 3))) == []
    answer = clrpeek_json("diff", before, target, status=(0, 3))
    assert holders(answer) == [("Hoarding.Settings.Changed", "Hoarding.Policy", 1000)]


def test_saved_answers_without_holders_say_so(shop, tmp_path):
    plain = tmp_path / "plain.json"
    plain.write_text(clrpeek("heap", shop, "--json").stdout)
    for old in plain, STORED:
        answer = clrpeek_json("diff", old, shop)
        assert "holders" not in answer and str(old) in answer["holders_unknown"]
    assert "live_bytes_delta" not in clrpeek_json("diff", plain, shop)
    assert "\nHolders: unknown (" in clrpeek("diff", plain, shop).stdout

    # The first release saved what is live, but not who holds it.
    before = save(shop, tmp_path / "before.json")
    saved = json.loads(before.read_text())
    del saved["holders"]
    before.write_text(json.dumps(saved))
    ask(shop, "event 10")
    answer = clrpeek_json("diff", before, shop, "--exact")
    assert "holders_unknown" in answer
    assert [each["live_count_delta"] for each in answer["types"]
            if each["name"] == "Hoarding.Policy"] == [10]


def test_a_graph_that_does_not_fit_leaves_the_counts(shop):
    answer = clrpeek_json("diff", shop, shop, "--memory-limit", 1, status=3)
    assert "holders" not in answer and "could not be followed" in answer["holders_unknown"]
    assert "the limit that was given is 1 MB" in answer["warnings"][0]
    assert answer["new"]["objects"] > 90_000


def test_growth_behind_a_reference_that_was_missed_is_uncertain(shop, tmp_path):
    whole = save(shop, tmp_path / "whole.json")
    saved = json.loads(whole.read_text())
    saved["holders"] = [each for each in saved["holders"] if each["path"] != "Hoarding.Shop.recent"]
    (product,) = [each for each in saved["types"] if each["name"] == "Hoarding.Product"]
    product["live_count"] -= RECENT
    short = tmp_path / "short.json"
    for was_missed in False, True:
        short.write_text(json.dumps(saved | {"holders_uncertain": was_missed}))
        (holder,) = clrpeek_json("diff", short, whole)["holders"]
        assert (holder["count_delta"], holder.get("uncertain", False)) == (RECENT, was_missed)


@pytest.mark.parametrize("spoilt", [
    {}, [1], [{"path": "A"}], [{"types": []}],
    [{"path": "A", "types": [{"name": "B", "count": -1, "bytes": 1}]}],
    [{"path": "A", "types": [{"name": "B", "count": 1, "bytes": 1, "shared_count": 2}]}],
    [{"path": "A", "types": [{"name": "B", "count": 1, "bytes": 2**60}] * 2}],
])
def test_damaged_holders_are_refused(tmp_path, spoilt):
    saved = tmp_path / "saved.json"
    saved.write_text(json.dumps({
        "schema": 1, "complete": True, "warnings": [], "objects": 0, "bytes": 0, "types": [],
        "live": {"count": 0, "bytes": 0}, "holders": spoilt}))
    assert "not what this version" in clrpeek("diff", saved, saved, status=1).stderr
