"""What `report` and `diff` say when they cannot know, and their records from the library."""

import json

import pytest

import mono
from harness import (BUILD, LATEST, clrpeek, clrpeek_json, core_of, mono_program, start,
                     start_mono)
from harness.commands import run
from harness.waits import settle


def troubled(runtime, *faults):
    starter = start_mono if isinstance(runtime, mono.Mono) else start
    return starter(mono_program("troubled", "pdb"), runtime, *faults)


def unchecked(answer):
    return {(rule["subject"], rule["judged"]) for rule in answer["unchecked"]}


@pytest.fixture(scope="module")
def healthy():
    with troubled(LATEST) as target:
        yield target


def test_a_rule_without_its_facts_is_never_nothing_found(keep, tmp_path):
    target = keep(troubled(mono.BOEHM))
    text = clrpeek("report", target, "--html", tmp_path / "page.html", status=3).stdout
    for shown in text, (tmp_path / "page.html").read_text():
        assert "Nothing found" not in shown
        assert "Not checked: async deadlocks, long waits, the finalizer, leaks, " in shown
    answer = clrpeek_json("report", target, status=3)
    assert [verdict["kind"] for verdict in answer["verdicts"]] == ["inconclusive"]
    assert unchecked(answer) >= {("async deadlocks", False), ("leaks", False)}
    assert "deadlocks" not in dict(unchecked(answer))


def test_a_part_that_was_not_asked_for_is_no_gap(healthy):
    for options in [], ["--no-retained"]:
        answer = clrpeek_json("report", healthy, *options)
        assert [verdict["kind"] for verdict in answer["verdicts"]] == ["nothing"]
        assert answer["unchecked"] == []


@pytest.mark.parametrize("how, kind", [("token", "possible-deadlock"), ("no-token", "deadlock")])
def test_a_possible_deadlock_is_a_verdict(how, kind, keep):
    target = keep(start(mono_program("hangs", "pdb"), LATEST, "doubts", how, 0, parked=False))
    settle(target, target.info["tids"], "ab")
    verdict = clrpeek_json("report", target, status=4)["verdicts"][0]
    assert (verdict["kind"], verdict.get("uncertain", False)) == (kind, how == "token")
    assert all(f"thread {tid} " in "".join(verdict["details"])
               for tid in target.info["tids"].values())


def test_verdicts_and_evidence_from_the_library(healthy, keep):
    example = BUILD / "examples/report"
    assert run(example, healthy).stdout.startswith("nothing: ")
    target = keep(troubled(LATEST, "deadlock"))
    (cycle,) = clrpeek_json("threads", target, status=4)["deadlocks"]
    verdict, *evidence = run(example, target).stdout.splitlines()
    assert verdict.startswith("deadlock: Deadlocked: 2 threads wait for each other, thread ")
    assert evidence == [f"    thread {tid}" for tid in cycle]


def test_mapped_sizes_are_not_passed_off_as_memory(keep, tmp_path):
    target = keep(start("heap", LATEST, 5000))
    saved = tmp_path / "old.json"
    saved.write_text(clrpeek("heap", target, "--json").stdout)
    old = keep(core_of(target))
    target.ask("leak 30000")
    target.wait_parked()
    new = keep(core_of(target))

    assert "\nMemory: unknown (a core does not say" in clrpeek("diff", old, new).stdout
    answer = clrpeek_json("diff", old, new)
    before, after = (clrpeek_json("heap", core)["memory"]["total"] for core in (old, new))
    assert "memory_delta" not in answer and answer["mapped_delta"]["total"] == after - before

    assert "\nMemory: +" in clrpeek("diff", saved, target).stdout
    assert "mapped_delta" not in clrpeek_json("diff", saved, target)


def test_types_that_a_side_left_out_are_uncertain(healthy, tmp_path):
    whole, short = tmp_path / "whole.json", tmp_path / "short.json"
    answer = clrpeek_json("heap", healthy)
    whole.write_text(json.dumps(answer))
    first = answer["types"][0]
    short.write_text(json.dumps({**answer, "types": [{**first, "count": first["count"] - 1}]}))
    changes = clrpeek_json("diff", short, whole, status=3)["types"]
    assert [each["name"] for each in changes if not each.get("uncertain")] == [first["name"]]
    assert "[uncertain: one side does not list it]" in clrpeek("diff", short, whole,
                                                               status=3).stdout
