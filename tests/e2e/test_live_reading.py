"""Reading a heap that changes: the program rewires and collects at chosen steps of clrpeek's work.

The same checks run at random moments in tests/stress/live_reads.py.
"""

import copy
import dataclasses
import json

import pytest

import dotnet
import mono
from harness import LATEST, clrpeek_json
from harness.commands import run
from harness.rewiring import QUESTIONS, Case, cohort, faults_of, interrupted, order, read

YOUNG_COHORTS = "bear age bear"
BEFORE_A_STOP, AFTER_A_STOP = ("seize", 1), ("read-after", 1)
# Each stop sees the survivors and the gates as they are at no other time.
THERE_AND_BACK = [(BEFORE_A_STOP, "leave flip locks"), (AFTER_A_STOP, "return flip locks")] * 4
# Few stretches of reading see the same graph, and the young cohorts move into gaps on the way.
RESTLESS = [(AFTER_A_STOP, "rewire"),
            *((("read-after", 24), "flip rewire large" + " promote" * (index % 4 == 3))
              for index in range(24))]

MAIN, ON_MONO = Case(LATEST, "compacting"), Case(mono.DEBIAN, "serial")
OTHERS = [*map(Case, dotnet.NEWEST, ["segments", "server", "background", "server-segments"]),
          *map(Case, [*mono.VERSIONS] * 2, ["concurrent", "parallel", "split"])]


@pytest.fixture(scope="module", params=[MAIN, ON_MONO], ids=str)
def target(request):
    with request.param.start(seed=1, tiers=False) as started:
        yield started


def assert_right(target, question, plan):
    result = read(target, question, YOUNG_COHORTS, runner=interrupted(target, plan))
    assert not faults_of(result)
    return result


@pytest.mark.parametrize("reads", [1, 50, 100, 200])
def test_cohorts_that_are_promoted_in_mid_read(target, reads):
    assert_right(target, "heap PID", [(("read-after", reads), "promote promote")])


@pytest.mark.parametrize("question", QUESTIONS)
def test_heap_that_keeps_changing(target, question):
    assert_right(target, question, RESTLESS)


@pytest.mark.parametrize("question", [
    "heap PID --retained", "why PID Rewire.Traveller", "why PID Rewire.Prize", "why PID BEACON",
    "report PID --wait 0 --top 0"])
def test_change_that_is_undone_after_each_stop(target, question):
    assert_right(target, question, THERE_AND_BACK)


def test_gates_that_differ_only_in_the_first_stop(keep):
    """One kind at a time, since a path that is rejected makes clrpeek read all of them again."""
    target = keep(MAIN.start(seed=1, tiers=False))
    for entry in reversed(range(target.info["facts"]["entries"])):
        plan = [(step, f"flip-entry={entry}") for step in (BEFORE_A_STOP, AFTER_A_STOP)]
        assert not faults_of(read(target, "why PID Rewire.Prize", runner=interrupted(target, plan)))


@pytest.mark.parametrize("question", ["heap PID", "why PID YOUNG", "verify PID"])
@pytest.mark.parametrize("case", [MAIN, ON_MONO], ids=str)
def test_full_collection_in_mid_read(keep, case, question):
    target = keep(case.start(seed=2))
    assert assert_right(target, question, [(("read-after", 50), "full")]).met_full_collection


@pytest.mark.parametrize("case", OTHERS, ids=str)
def test_other_collectors(keep, case):
    target = keep(case.start(seed=3))
    # A thread ends after each stop, and the runtime frees what led to its thread statics.
    plan = [(BEFORE_A_STOP, "leave courier"), (AFTER_A_STOP, "leave age")] * 3
    ended = assert_right(target, "verify PID", plan).answer
    assert not [text for text in ended["warnings"]
                if "a type's statics" in text and "nothing is mapped" in text]
    assert_right(target, "heap PID --retained", RESTLESS)
    assert_right(target, "why PID Rewire.Prize", THERE_AND_BACK)


@pytest.fixture(scope="module", params=[LATEST, mono.DEBIAN], ids=str)
def roomy(request):
    with Case(request.param, "roomy").start(seed=5) as started:
        yield started


@pytest.mark.parametrize("change", ["age", "rewire flip"])
@pytest.mark.parametrize("question", ["heap PID", "why PID YOUNG", "show PID YOUNG"])
def test_large_nursery_that_changes_just_after_the_stop(roomy, question, change):
    plan = [(AFTER_A_STOP, change)]
    assert not faults_of(read(roomy, question, "age bear litter", interrupted(roomy, plan)))


def without_circumstances(value):
    """The time, the pause and the resident memory differ from one run to the next. So may the
    native stack of the finalizer thread, which goes from one wait to another on a timer."""
    if not isinstance(value, dict):
        return value
    return {key: without_circumstances(member) for key, member in value.items()
            if key not in ("target", "memory", "memory_delta", "stack", "system", "native")}


@pytest.mark.parametrize("question", QUESTIONS)
def test_quiet_target_gives_the_exact_answer(target, question):
    order(target, YOUNG_COHORTS)
    answers = []

    def both_ways(words):
        target.wait_parked()
        live, exact = run(*words), run(*words, "--exact")
        answers.append(json.loads(exact.stdout))
        return live

    result = read(target, question, runner=both_ways)
    assert not faults_of(result) and result.is_consistent
    assert without_circumstances(result.answer) == without_circumstances(answers[0])


def test_cohorts_are_promoted_into_gaps(keep):
    """Otherwise the tests above would prove little."""
    target = keep(MAIN.start(seed=4))
    name = cohort(order(target, YOUNG_COHORTS)["born"] - 1)

    def look():
        answer = clrpeek_json("heap", target)
        free = {each["name"]: each["free_bytes"] for each in answer["generations"]}
        return set(entry_of(answer, name)["generations"]), free["gen2"]

    generations, gaps = look()
    order(target, "promote promote")
    later_generations, later_gaps = look()
    assert "gen2" not in generations and later_generations == {"gen2"}
    assert later_gaps < gaps


def entry_of(census, name):
    return next(entry for entry in census["types"] if entry["name"] == name)


def count_again(census, name, more):
    entry_of(census, name)["count"] += more
    census["objects"] += more


def lose(census, name, to):
    entry_of(census, name)["live_count"] -= 1
    census["live"]["count"] -= 1
    census[to] = {"count": census["objects"] - census["live"]["count"]}
    census.pop("garbage" if to == "unknown" else "unknown", None)


def end_path(answer, *ends):
    answer["paths"][0]["steps"] = [{"type": f"Rewire.{name}", "field": field}
                                   for field, name in ends]


# A question, what is done to its answer, and what the check must then say.
DOCTORED = [
    ("heap PID", lambda a, young: count_again(a, young, 1), "survived, and"),
    ("heap PID", lambda a, young: count_again(a, "Rewire.Elder", -1), "survived, and"),
    ("heap PID", lambda a, young: count_again(a, "Rewire.Tock[]", -1), "not one instant"),
    ("heap PID --retained", lambda a, young: lose(a, young, "garbage"), "called garbage"),
    ("heap PID --retained", lambda a, young: lose(a, young, "unknown"), "no instant"),
    ("heap PID --strings --top 0", lambda a, young: a["duplicates"].clear(), "copies of"),
    ("why PID Rewire.Prize", lambda a, young: a.update(garbage={"count": 1}), "called garbage"),
    ("why PID Rewire.Prize", lambda a, young: a["paths"].pop(), "have paths"),
    ("why PID Rewire.Prize", lambda a, young: end_path(
        a, ("[3]", "Upper"), ("Gate", "Lower"), ("Gate", "Prize")), "through both gates"),
    ("why PID Rewire.Prize", lambda a, young: end_path(
        a, ("[3]", "Shelf"), ("Item", "Prize")), "an edge that never existed"),
    ("why PID BEACON", lambda a, young: a.update(status="unrooted"), "called garbage"),
    ("why PID YOUNG", lambda a, young: a.update(count=1), "1 were counted"),
    ("show PID YOUNG", lambda a, young: a["objects"].append(a["objects"][0]), "once each"),
    ("show PID YOUNG", lambda a, young: a["objects"][0]["fields"].update(Serial=-1), "never was"),
    ("async PID", lambda a, young: a["chains"].pop(), "wait for a source"),
    ("verify PID", lambda a, young: a["problems"].append({}), "false alarm"),
    ("report PID --wait 0 --top 0",
     lambda a, young: a["verdicts"].append({"kind": "deadlock"}), "deadlock"),
]


def test_checks_catch_doctored_answers(target):
    honest = {question: read(target, question) for question in {each[0] for each in DOCTORED}}
    for question, doctor, complaint in DOCTORED:
        result = copy.deepcopy(honest[question])
        assert not faults_of(result)
        result.answer["target"]["consistent"] = True
        doctor(result.answer, cohort(result.living[-1]))
        assert complaint in "\n".join(faults_of(result))
    refusal = dataclasses.replace(honest["heap PID"], answer=None, error="full collection; --exact")
    assert "no full collection began" in faults_of(refusal)[0]
