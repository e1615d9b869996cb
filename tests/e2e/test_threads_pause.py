"""`threads` does its fixed work before it stops the target, and answers as `--exact` does."""

import json
import time

import mono
import pytest
from harness import LATEST, NEWEST, clrpeek_json, mono_program, start, start_mono, wait_until
from harness.schemas import parse_answer
from harness.steps import events, stepped, tracers, words_of
from harness.target import TIMEOUT
from harness.waits import at_rest, by_name, settle

RUNTIMES = [*NEWEST, mono.DEBIAN]
# Seconds for which a pause goes on stopping new threads. A delay before it must not count.
LONGEST_CHASE = 2


def hangs(runtime, *arguments):
    if isinstance(runtime, mono.Mono):
        return start_mono("hangs", runtime, *arguments)
    return start(mono_program("hangs", "pdb"), runtime, *arguments)


def waits_of(answer, tids):
    return {name: (each["state"], each["frame"], each["waits_for"]["kind"],
                   each["waits_for"].get("owners"))
            for name, each in by_name(answer, tids).items() if "waits_for" in each}


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
def test_a_quiet_target_gives_the_exact_answer(runtime, keep):
    target = keep(hangs(runtime, "waits"))
    with at_rest(target):
        ours, exact = (clrpeek_json("threads", target, *flags, status=(0, 3))
                       for flags in ([], ["--exact"]))
    assert any("field" in each.get("waits_for", {}) for each in exact["threads"])
    assert {**ours, "target": None} == {**exact, "target": None}


@pytest.mark.parametrize("runtime", [LATEST, mono.DEBIAN], ids=str)
def test_deadlocks_that_begin_after_the_rehearsal_are_found(runtime, keep, tmp_path):
    """Their threads, code, types and assemblies are all new, and objects have moved."""
    target = keep(hangs(runtime, "later"))
    words = words_of("threads PID --json", target)
    with stepped(words, tmp_path, ("seize", 1), "stall", spare=True) as process:
        wait_until(lambda: events(tmp_path)["acted"], "clrpeek is about to stop the target")
        assert not tracers(target)
        late = time.monotonic() + LONGEST_CHASE
        tids = json.loads(target.ask("start"))
        settle(target, tids, [name for name in tids if name != "leaver"])
        time.sleep(max(0, late - time.monotonic()))
        ours = parse_answer("threads", process.communicate(timeout=TIMEOUT)[0])
    exact = clrpeek_json("threads", target, "--exact", status=4)
    assert process.returncode == 4, ours["warnings"]
    assert ours["deadlocks"] == exact["deadlocks"]
    assert waits_of(ours, tids) == waits_of(exact, tids)


@pytest.mark.parametrize("owner", ["Defined", "Constructed<long>"])
@pytest.mark.parametrize("runtime", NEWEST, ids=str)
def test_a_report_names_a_static_of_a_type_loaded_after_the_rehearsal(runtime, owner, keep,
                                                                      tmp_path):
    target = keep(start("late_statics", runtime, env={"DOTNET_TieredCompilation": "0"}))
    target.ask("whatever it takes to answer")
    words = words_of("report PID --wait 0 --json", target)
    with stepped(words, tmp_path, ("seize", 1), "stall", spare=True) as process:
        wait_until(lambda: events(tmp_path)["acted"], "clrpeek is about to stop the target")
        target.ask(owner)
        target.wait_parked()
        answer = parse_answer("report", process.communicate(timeout=TIMEOUT)[0])
    assert answer["heap"]["suspects"][0]["holder"] == f"{owner}.bulk"


def test_little_of_a_service_is_read_in_the_pause(keep, tmp_path):
    target = keep(start("web", LATEST))

    def reads_in_pause(command, count):
        with stepped(words_of(command, target), tmp_path, ("read", count), 0, spare=True) as run:
            run.communicate(timeout=TIMEOUT)
        assert run.returncode == 0
        return bool(events(tmp_path)["acted"])

    with at_rest(target):
        assert reads_in_pause("threads PID --exact", 1000)
        assert not reads_in_pause("threads PID", 500)
