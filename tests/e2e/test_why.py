"""`why` on objects whose holders the program knows."""

import shutil
import struct

import pytest

from harness import LATEST, clrpeek, clrpeek_json, core_of, start
from harness.elfcore import Core
from harness.heaps import IDLE_COMPILER

LINKS = 60_000


@pytest.fixture(scope="module")
def leaks(runtime):
    with start("leaks", runtime, LINKS, env=IDLE_COMPILER) as target:
        yield target


@pytest.fixture(scope="module")
def latest():
    with start("leaks", LATEST, LINKS, env=IDLE_COMPILER) as target:
        yield target


def why(target, mark, *options, source=None, **settings):
    return clrpeek_json("why", source or target, target.info["facts"][mark], *options, **settings)


def only_path(target, mark):
    answer = why(target, mark)
    (path,) = answer["paths"]
    assert answer["status"] == "rooted"
    assert path["steps"][-1]["object"] == answer["object"] == target.info["facts"][mark]
    return path


def outline(path):
    return [(step.get("field") or step.get("through"), step["type"], step.get("repeat", 1))
            for step in path["steps"]]


def test_fields_elements_and_statics_are_named(leaks):
    path = only_path(leaks, "nested")
    assert (path["root"]["kind"], path["root"]["name"]) == ("static", "Leaks.Program.nested")
    assert outline(path) == [(None, "Leaks.Slot[]", 1), ("[700].Second", "Leaks.Derived", 1),
                             ("Inherited", "Leaks.Marker", 1)]


def test_each_root_has_a_path_and_the_shortest_is_first(latest):
    assert [(path["root"]["name"], path["length"]) for path in why(latest, "twice")["paths"]] == [
        ("Leaks.Program.near", 1), ("Leaks.Program.far", 3)]
    answer = why(latest, "twice", "--top", 1)
    assert (len(answer["paths"]), answer["omitted_paths"]) == (1, 1)


def test_dependent_handles_are_edges_and_weak_handles_are_not(leaks):
    assert outline(only_path(leaks, "dependent")) == [
        (None, "Leaks.Wrapper", 1), ("dependent-handle", "Leaks.Marker", 1)]
    for mark in "weak", "dead key":
        answer = why(leaks, mark)
        assert (answer["status"], answer["paths"]) == ("unrooted", [])


def test_an_instance_keeps_the_statics_of_its_collectible_type(leaks):
    steps = outline(only_path(leaks, "collectible"))
    assert steps[:2] == [(None, "Leaks.Plugin", 1),
                         ("collectible-type", "System.Reflection.LoaderAllocator", 1)]
    assert steps[-1] == ("static Leaks.Plugin.Shared", "Leaks.Marker", 1)


def test_an_interior_pointer_holds_its_object(leaks):
    root = only_path(leaks, "interior")["root"]
    assert (root["kind"], root["method"]) == ("stack", "Leaks.Program.HoldInterior()")
    assert root["interior"] and int(root["value"], 16) == int(root["object"], 16) + 8


def test_linked_runs_fold(latest):
    path = only_path(latest, "chain")
    assert path["length"] == LINKS + 1
    assert outline(path) == [(None, "Leaks.Link", 1), ("Next", "Leaks.Link", LINKS - 1),
                             ("Next", "Leaks.Marker", 1)]
    assert outline(only_path(latest, "alternating"))[1:3] == [
        ("Next", "Leaks.Wrapper", 99), ("Inner", "Leaks.Link", 1)]
    assert outline(only_path(latest, "zigzag"))[1] == (None, "Leaks.Branch", 99)

    text = clrpeek("why", latest, latest.info["facts"]["chain"]).stdout
    assert [line.split(None, 1)[1] for line in text.splitlines()[-4:]] == [
        "Leaks.Program.chain", "Leaks.Link", ".Next  Leaks.Link  (59,999 times in a row)",
        ".Next  Leaks.Marker"]


def test_a_long_path_that_does_not_fold_loses_its_middle(latest):
    path = only_path(latest, "irregular")
    assert len(path["steps"]) < 250 and sum("omitted" in step for step in path["steps"]) == 1
    assert path["length"] == 2001 == len(path["steps"]) + sum(
        (step["repeat"] - 1) * step["period"] for step in path["steps"] if "repeat" in step)


def test_instances_are_grouped_by_path(leaks):
    answer = clrpeek_json("why", leaks, "Ticket")
    assert (answer["type"], answer["count"], answer["garbage"]["count"]) == ("Leaks.Ticket", 105, 5)
    assert [(path["count"], path["root"]["name"]) for path in answer["paths"]] == [
        (70, "Leaks.Program.issued"), (30, "Leaks.Program.queued")]


def test_the_links_of_a_list_are_one_group(latest):
    path = clrpeek_json("why", latest, "Leaks.Link")["paths"][0]
    assert (path["count"], path["length"], len(path["steps"])) == (LINKS, LINKS, 3)


def test_an_address_inside_an_object_stands_for_it(latest):
    address = latest.info["facts"]["nested"]
    assert clrpeek_json("why", latest, hex(int(address, 16) + 11))["object"] == address


@pytest.mark.parametrize("words, status, message", [
    (["0x1000"], 1, "no object at 0x1000: that is outside the heap"),
    (["0"], 1, "no object at 0x0"),
    (["Leaks.Nothing"], 1, "no instance of Leaks.Nothing"),
    (["ticke"], 1, "did you mean Leaks.Ticket?"),
    (["0x12g"], 2, "neither an address"),
    (["Ticket", "--memory-limit", "lots"], 2, "whole number of megabytes"),
    (["Ticket", "--memory-limit", "33"], 1, "MB, and the limit that was given is 33 MB"),
])
def test_refusals(latest, words, status, message):
    result = clrpeek("why", latest, *words, status=status)
    assert message in result.stderr and not result.stdout


def test_a_tight_memory_limit_is_checked_against_real_counts(latest):
    assert why(latest, "nested", "--memory-limit", 36)["status"] == "rooted"


def test_with_damage_the_answer_is_unknown(latest, keep, tmp_path):
    core = keep(core_of(latest))
    steps = only_path(latest, "nested")["steps"]
    assert why(latest, "nested", source=core)["paths"][0]["steps"] == steps
    holder = int(steps[-2]["object"], 16)

    # The type word of its holder, and then the reference to it.
    for address, value in (holder, 0x4141414141414141), (holder + 8, holder + 4):
        damaged = shutil.copy(core, tmp_path / "core")
        Core(damaged).write(address, struct.pack("<Q", value))
        assert why(latest, "nested", source=damaged, status=3)["status"] == "unknown"
        assert why(latest, "chain", source=damaged, status=3)["status"] == "rooted"
        text = clrpeek("why", damaged, steps[-1]["object"], status=3).stdout
        assert "unknown" in text and "unrooted" not in text
        assert "nothing retains" not in clrpeek("heap", damaged, "--retained", status=3).stdout
        for answer in (clrpeek_json("why", damaged, "Ticket", status=3),
                       clrpeek_json("heap", damaged, "--retained", status=3)):
            assert "garbage" not in answer and answer["unknown"]["count"] >= 5
        damaged.unlink()
