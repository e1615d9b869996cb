"""A real runtime is left as it was found, whatever happens to clrpeek or to it, at any step."""

import contextlib
import itertools
import json
import os
import random
import signal

import pytest

from harness import LATEST, THOROUGH, clrpeek, start, wait_until
from harness.schemas import parse_answer
from harness.steps import (KINDS, PAUSES, SAMPLERS, start_harried, stepped, events, tracers,
                           words_of)
from harness.target import TIMEOUT

# At least this many.
KILLS = {"dotnet": 700, "mono": 300}
# More than the program has threads.
ROUNDS = 20

OF_A_THREAD = ["seize", "interrupt", "poll", "registers", "detach"]
OF_A_PAUSE = ["list", *OF_A_THREAD, "detach-with-signal", "paused", "read", "resume"]
LONG_RECORDING = "record PID --wall --rate 1000 -o profile.folded"
KILLED = {
    "stack PID": [*OF_A_PAUSE, "read-after"],
    "heap PID": OF_A_PAUSE,
    "dump PID --no-heap -o core": [*OF_A_PAUSE, "write"],
    LONG_RECORDING: [*OF_A_THREAD, "detach-with-signal", "read"],
}


@pytest.fixture(scope="module", params=KINDS)
def target(request):
    with start_harried(request.param) as started:
        yield started


def assert_running(target):
    assert not tracers(target)
    assert not target.states() & {"t", "T"}
    assert target.ask("alive") == "alive"


def positions(command, step):
    """Which steps of that name to try, for as long as a run has that many."""
    if command == LONG_RECORDING:
        return range(1, 2 if step == "detach-with-signal" else ROUNDS)
    if step.startswith(("read", "write")):
        return itertools.count(1) if THOROUGH else (4 ** power for power in itertools.count())
    return itertools.count(1) if THOROUGH else range(1, ROUNDS)


def kill_at_every(step, command, target, folder):
    """Gives how many runs were killed, and how many signals the target was sent meanwhile."""
    kills = signals = 0
    for position in positions(command, step):
        with stepped(words_of(command, target), folder, (step, position), signal.SIGKILL.value,
                     signalled=target) as process:
            _, errors = process.communicate(timeout=TIMEOUT)
        taken = events(folder)
        signals += taken["signalled"]
        assert_running(target)
        if not taken["acted"]:
            assert process.returncode in (0, 3), errors
            (folder / "core").unlink(missing_ok=True)
            break
        assert process.returncode == -signal.SIGKILL
        assert [path.name for path in folder.iterdir()] == ["steps"]
        kills += 1
    return kills, signals


def assert_finishes_right(target, signals_from_outside):
    rounds, total = map(int, target.ask("finish").split())
    assert rounds > 0 and total == sum(n * n for n in range(1, rounds + 1))

    def counts():
        return tuple(map(int, target.ask("signals").split()))

    sent = counts()[0]
    expected = sent + signals_from_outside
    wait_until(lambda: counts()[1] >= expected, "every signal has arrived")
    assert sent > 0 and counts() == (sent, expected, 0)
    target.process.stdin.close()
    assert target.process.wait(TIMEOUT) == 0 and target.stderr() == ""


@pytest.mark.parametrize("kind", KINDS)
def test_killed_at_every_step_under_churn_and_signals(kind, keep, tmp_path):
    target = keep(start_harried(kind))
    target.ask("work")
    sweep = [(command, step) for command, steps in KILLED.items() for step in steps]
    again = itertools.cycle(("stack PID", step) for step in OF_A_THREAD)
    kills = signals = 0
    while sweep or kills < KILLS[kind]:
        command, step = sweep.pop() if sweep else next(again)
        killed, signalled = kill_at_every(step, command, target, tmp_path)
        assert killed, f"`{command}` never came to the step {step}"
        kills, signals = kills + killed, signals + signalled
    print(f"{kills} kills, {signals} signals caught on their way")
    assert signals > 0
    assert_finishes_right(target, signals)


def settles_as_stopped(target):
    # A thread that is let go runs in the kernel for a moment, on its way back to the stop.
    wait_until(lambda: "R" not in target.states(), "the threads have settled")
    return target.states() == {"T"} and not tracers(target)


def test_a_stopped_target_answers_every_command_and_stays_stopped(target, tmp_path):
    with target.stopped():
        target.send("unanswered")
        for command in PAUSES:
            clrpeek(*words_of(command, target)[1:], cwd=tmp_path)
            assert settles_as_stopped(target), command
        for step in [*OF_A_THREAD, "paused"]:
            with stepped(words_of("stack PID", target), tmp_path, (step, 1 + (step != "paused")),
                         signal.SIGKILL.value) as process:
                assert process.wait(TIMEOUT) == -signal.SIGKILL
            assert settles_as_stopped(target), step
    assert target.read_line() == "unanswered"
    (tmp_path / "core").unlink()


def test_a_stuck_collection_costs_no_command_its_answer(keep, tmp_path):
    target = keep(start("stuck", LATEST, parked=False))
    for command in PAUSES:
        words = words_of(command.replace("Harried.Keepsake", "System.Threading.Thread"), target)
        result = clrpeek(*words[1:], "--json", cwd=tmp_path, status=(0, 3, 4))
        assert json.loads(result.stdout)["schema"] == 1
        assert not tracers(target) and not target.states() & {"t", "T"}
    (tmp_path / "core").unlink()


def while_it_holds_a_thread(command):
    return ("registers", 1) if command in SAMPLERS else ("paused", 1)


@pytest.mark.parametrize("target", KINDS[:1], indirect=True)
@pytest.mark.parametrize("command", PAUSES)
def test_ctrl_c_in_the_pause_ends_the_command(target, command, tmp_path):
    words = [word.replace("0.05", "1000") for word in words_of(command, target)]
    with stepped(words, tmp_path, while_it_holds_a_thread(command), signal.SIGINT.value) as process:
        output, _ = process.communicate(timeout=TIMEOUT)
    if command in SAMPLERS:
        assert process.returncode == 0
    else:
        assert (process.returncode, output) == (-signal.SIGINT, "")
        assert [path.name for path in tmp_path.iterdir()] == ["steps"]
    assert_running(target)


@pytest.mark.parametrize("target", KINDS[:1], indirect=True)
@pytest.mark.parametrize("command", KILLED)
def test_ctrl_z_does_not_hold_the_target(target, command, tmp_path):
    for step in ["seize", "interrupt", "registers", "read", "detach"]:
        # The kernel drops SIGTSTP in an orphaned process group; a group of its own is not one.
        with stepped(words_of(command, target), tmp_path, (step, 2), signal.SIGTSTP.value,
                     process_group=0) as process:
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            assert_running(target)


@contextlib.contextmanager
def unstoppable_thread(target):
    tid = int(target.ask("enter vfork"))
    wait_until(lambda: target.thread_status()[tid]["State"][0] == "D", "it waits for its child")
    try:
        yield tid
    finally:
        target.ask("leave vfork")
    wait_until(lambda: tid not in target.thread_status(), "the thread has run to its end")


def test_a_thread_that_cannot_be_stopped_costs_no_command_its_answer(target, tmp_path):
    with unstoppable_thread(target) as tid:
        for command in PAUSES:
            result = clrpeek(*words_of(command, target)[1:], "--json", cwd=tmp_path, status=(0, 3))
            answer = json.loads(result.stdout)
            if command.startswith("stack"):
                assert not answer["complete"] and "uninterruptible" in result.stderr
                assert tid in [thread["tid"] for thread in answer["threads"]]
            assert_running(target)
    (tmp_path / "core").unlink()


def test_killed_while_it_waits_for_a_thread_that_cannot_be_stopped(target, tmp_path):
    with unstoppable_thread(target):
        for command in KILLED:
            with stepped(words_of(command, target), tmp_path, ("wait", 1),
                         signal.SIGKILL.value) as process:
                assert process.wait(TIMEOUT) == -signal.SIGKILL
            assert_running(target)


def exits():
    """Each command meets one step, and each step some commands. Or else all meet all."""
    moments = random.Random(1)
    early = ["read-before", "list", "seize", "interrupt", "poll", "registers", "detach"]
    for kind in KINDS:
        steps = itertools.cycle(moments.sample(early, len(early)))
        for command in PAUSES:
            # The first read is of the stacks, and the next ones of the runtime's own data.
            first_few = (1, 2) if command in SAMPLERS else (1, 2, 5)
            reads = [("read", position) for position in first_few]
            if THOROUGH:
                chosen = [*itertools.product(early, (1, 2)), *reads]
                chosen += [("read-after", 1), ("read-after", 30)]
                chosen += [] if command in SAMPLERS else [("read", 40), ("read", 300)]
            elif kind == KINDS[0]:
                chosen = [(next(steps), moments.choice((1, 2)))]
            else:
                chosen = [moments.choice(reads)]
            yield from ((kind, command, *each) for each in chosen)


@pytest.mark.parametrize("kind, command, step, position", list(exits()))
def test_a_target_that_exits_is_said_to_have(kind, command, step, position, keep, tmp_path):
    target = keep(start_harried(kind))
    words = [word.replace("0.05", "1000") for word in words_of(command, target)]
    with stepped([*words, "--json"], tmp_path, (step, position), f"end:{target}") as process:
        output, errors = process.communicate(timeout=TIMEOUT)
    (tmp_path / "core").unlink(missing_ok=True)
    if not events(tmp_path)["acted"]:
        assert THOROUGH and process.returncode == 0
        return
    assert target.process.wait(TIMEOUT) == -signal.SIGKILL

    if process.returncode == 1:
        assert (output, errors) == ("", f"clrpeek: process {target} has exited\n")
    elif command in SAMPLERS:
        assert process.returncode in (0, 3), errors
        assert parse_answer(words[1], output)["target_ended"]
    elif process.returncode == 0:
        assert step == "detach", "only a command that had read all it needs can be complete"
    else:
        assert process.returncode == 3, errors
        assert "exited" in parse_answer(words[1], output)["warnings"][0]
