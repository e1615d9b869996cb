"""What a liveness probe would see of a pause, on a target with a heartbeat."""

import re
import time

import pytest

from harness import clrpeek, wait_until
from harness.schemas import parse_answer
from harness.steps import (KINDS, SAMPLERS, WHOLE_PAUSES, start_harried, stepped, events,
                           tracers, words_of)
from harness.target import TIMEOUT


@pytest.fixture(scope="module", params=KINDS)
def target(request):
    with start_harried(request.param) as started:
        started.ask("start heart")
        yield started


def wait_for_a_beat(target):
    beats = target.ask("beats")
    wait_until(lambda: target.ask("beats") != beats, "the heart beats")


def wait_stalled(folder):
    wait_until(lambda: events(folder)["acted"], "clrpeek has come to the step")


def test_the_pause_is_reported_as_the_target_felt_it(target, tmp_path):
    target.ask("longest gap")
    began = time.monotonic()
    with stepped(words_of("heap PID --json", target), tmp_path, ("paused", 1), "stall") as process:
        wait_stalled(tmp_path)
        stalled = time.monotonic()
        time.sleep(0.05)
        assert target.states() == {"t"}
        at_least_us = (time.monotonic() - stalled) * 1e6
        answer = parse_answer("heap", process.communicate(timeout=TIMEOUT)[0])
    wait_for_a_beat(target)
    felt_us = int(target.ask("longest gap"))
    assert at_least_us <= answer["target"]["pause_us"] <= (time.monotonic() - began) * 1e6
    assert at_least_us <= felt_us


@pytest.mark.parametrize("target", KINDS[:1], indirect=True)
@pytest.mark.parametrize("command", WHOLE_PAUSES)
def test_the_heart_beats_on_at_the_budget_though_clrpeek_is_stuck(target, command, tmp_path):
    words = words_of(f"{command} --max-pause 20", target)
    with stepped(words, tmp_path, ("paused", 1), "stall") as process:
        wait_stalled(tmp_path)
        wait_for_a_beat(target)
        wait_until(lambda: not tracers(target), "every thread is let go")
        output, errors = process.communicate(timeout=TIMEOUT)
    if command.startswith("report") and process.returncode == 3:
        assert "pause" in errors
    else:
        assert (process.returncode, output) == (1, "")
        assert re.fullmatch("clrpeek: gave up.* allow a longer pause.*\n", errors)
    assert [path.name for path in tmp_path.iterdir()] == ["steps"]


@pytest.mark.parametrize("command", SAMPLERS)
def test_a_profiler_stops_only_one_thread_at_a_time(target, command, tmp_path):
    words = [word.replace("0.05", "1000") for word in words_of(command, target)]
    with stepped(words, tmp_path, ("registers", 3), "stall"):
        wait_stalled(tmp_path)
        assert [status["State"][0] for status in target.thread_status().values()].count("t") == 1


def test_every_command_that_pauses_a_process_takes_a_budget():
    commands = re.findall(r"^  ([a-z-]+) .*(?:TARGET|PID|OLD)", clrpeek("--help").stdout,
                          re.MULTILINE)
    budgeted = {command for command in commands
                if "--max-pause" in clrpeek(command, "--help").stdout}
    assert budgeted == {"watch", *(command.split()[0] for command in WHOLE_PAUSES)}
    assert set(commands) - budgeted \
        == {"files", "stats", *(command.split()[0] for command in SAMPLERS)}
