"""What `record` counts, on every runtime and by both ways of sampling."""

import os
import signal

import mono
import pytest
from harness import CLRPEEK, LATEST, Target, clrpeek, clrpeek_json, wait_until
from harness.profiles import (HOSTS, Recorder, catch_up, count, counts_that_fit,
                              deny_perf_events, profiled_command, read_folded, recording,
                              share_of_seventy, start_profiled, suspended, watch_for)

RATE = 499
FAMILIES = [LATEST, mono.DEBIAN]


@pytest.fixture(scope="module", params=HOSTS, ids=str)
def target(request):
    with start_profiled(request.param) as started:
        yield started


@pytest.fixture(scope="module", params=FAMILIES, ids=str)
def either(request):
    """One of each family, for what does not depend on the version."""
    with start_profiled(request.param) as started:
        yield started


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.folded"


def line_of(file, text):
    source = (mono.PROGRAMS / "profiled" / file).read_text().split("\n")
    (number,) = [number for number, line in enumerate(source, 1) if text in line]
    return f"({file}:{number})"


def check_split(target, path, **popen):
    with recording(target, path, "--rate", RATE, **popen) as recorder:
        measured = float(target.ask("split 800"))
    stacks = recorder.stacks()
    assert share_of_seventy(lambda name: count(stacks, "Program.Main", name)) == (
        recorder.split_near(measured))
    assert count(stacks, "Program.Split") + recorder.lost == pytest.approx(0.8 * RATE, rel=0.2)
    assert count(stacks, "Park.Here") == 0, "sleeping threads use no CPU"
    hot_line = "Program.Seventy() " + line_of("Program.cs", "the hot line")
    # On a crowded machine, a thread is often stopped where the scheduler took its CPU away.
    least = 0 if "stops its thread" in recorder.messages else 0.8
    assert count(stacks, hot_line) > least * count(stacks, "Program.Seventy")
    return recorder


def test_split_of_cpu_time(target, path):
    check_split(target, path)


def test_split_where_perf_events_are_denied(either, path):
    recorder = check_split(either, path, in_step=True, preexec_fn=deny_perf_events)
    assert "perf_event_open: Operation not permitted; so each sample stops" in recorder.messages


def test_cpu_mode_stops_nothing(either, path):
    def sleepers_wakings():
        status = either.thread_status()
        return [status[each["tid"]]["voluntary_ctxt_switches"] for each in either.info["threads"]]

    before = sleepers_wakings()
    answer = clrpeek_json("record", either, "--duration", 0.2, "-o", path)
    assert sleepers_wakings() == before
    assert (answer["mode"], answer["format"], answer["file"]) == ("cpu", "folded", str(path))
    assert answer["period_ns"] == 10**9 // 99 and answer["duration_ns"] >= 0.2e9


def test_mixed_stack_with_lines(target, path):
    """The library is loaded during the recording, and is named from its first sample."""
    assert "librelay" not in open(f"/proc/{target}/maps").read()
    with recording(target, path, "--rate", 199) as recorder:
        target.ask("mixed 200")
    stacks = recorder.stacks()
    assert count(stacks, "Program.Spin") > 20
    assert count(stacks, "Program.Spin") == count(
        stacks, "__libc_start_main", "Program.Do(string) " + line_of("Program.cs", '"mixed"'),
        "relay " + line_of("relay.c", "the call back"), "Program.CalledBack(int)", "Program.Spin")


def test_wall_time_counts_sleepers_and_stops_them_once(target, path):
    sleeper = target.info["threads"][0]["tid"]
    with recording(target, path, "--wall", "--threads") as recorder:
        wakings = int(target.thread_status()[sleeper]["voluntary_ctxt_switches"])
        for line, seconds in ("listen 0", 0.1), ("", 0.3):
            target.send(line)
            target.wait_parked()
            watch_for(recorder.process, seconds)
        target.ask("")
    stacks = recorder.stacks()
    assert recorder.broken == recorder.truncated == 0
    # The two sleep at one depth and one instruction, and only the stack tells them apart.
    assert count(stacks, "Program.ListenFirst") >= 0.1 * 99 - 1
    assert count(stacks, "Program.ListenAgain") >= 0.3 * 99 - 1
    assert count(stacks, "thread sleeper", "Park.Here", "Thread.Sleep") == pytest.approx(
        3 * count(stacks, "__libc_start_main"), rel=0.3)
    assert int(target.thread_status()[sleeper]["voluntary_ctxt_switches"]) - wakings <= 8


@pytest.mark.parametrize("options", [[], ["--stop-threads"]], ids=str)
def test_deep_stack(either, path, options):
    frames = 200  # a kilobyte each, and the kernel copies 64
    with recording(either, path, "--rate", RATE, *options, in_step=bool(options)) as recorder:
        either.ask(f"deep 100 {frames}")
    stacks = recorder.stacks()
    in_spin = count(stacks, "Program.Spin")
    assert in_spin > 0 and recorder.broken == 0
    if options or "stops its thread" in recorder.messages:
        assert count(stacks, "Program.Main", *["Descend"] * (frames + 1), "Spin") == in_spin
    else:
        assert count(stacks, "[truncated stack]", *["Descend"] * 40, "Spin") == in_spin
        assert count(stacks, *["Descend"] * 65) == 0


def check_churn(target, path, kind, *options):
    with recording(target, path, "--rate", 199, "--no-lines", *options,
                   in_step=bool(options)) as recorder:
        target.ask(f"{kind} 300")
        if not options:
            # These samples are read when their code is long gone, and other code is in its place.
            with suspended(recorder.process):
                target.ask(f"{kind} 100")
                target.ask(f"keep 1 {kind}")
        # Code has a certain name only once the finalizer has been seen asleep.
        target.wait_parked()
        catch_up(recorder.process)
        target.ask(f"keep 200 {kind}")
    spell = str.lower if kind == "library" else str
    stacks = recorder.stacks()
    assert count(stacks, "RunApples", spell("Onions")) == 0
    assert count(stacks, "RunOnions", spell("Apples")) == 0
    assert count(stacks, "Churn.Keep", "RunOnions", spell("Onions")) > 0


@pytest.mark.parametrize("kind", ["dynamic", "plugin", "library"])
def test_freed_code_lends_its_name_to_no_other(target, path, kind):
    check_churn(target, path, kind)


def test_freed_code_when_threads_are_stopped(either, path):
    check_churn(either, path, "dynamic", "--stop-threads")


@pytest.mark.parametrize("options", [[], ["--stop-threads"]], ids=str)
def test_threads_that_come_and_go(either, path, options):
    with recording(either, path, "--rate", RATE, *options, in_step=bool(options)) as recorder:
        either.ask("threads 400")
    found = count(recorder.stacks(), "Program.ShortLived") + recorder.lost
    # A thread's last moments are seen only by the kernel.
    assert (0.3 if options else 0.8) < found / (0.4 * RATE) < 1.2
    assert either.ask("doze 0") == "done"


def test_interpreted_methods(path):
    command = profiled_command(mono.DEBIAN)
    with Target([command[0], "--interpreter", *command[1:]]) as target:
        target.wait_ready()
        with recording(target, path, "--rate", 199) as recorder:
            target.ask("mixed 300")
    stacks = recorder.stacks()
    assert count(stacks, "Program.Spin") > 0.8 * recorder.samples
    assert count(stacks, "Program.Spin") == count(
        stacks, "Program.Main", "Program.Do(string) " + line_of("Program.cs", '"mixed"'), "relay",
        "Program.CalledBack(int)", "Program.Repeat", "Program.Spin")


def assert_ending_fits(stacks, status, messages):
    # A sample of a runtime that is starting or ending may be broken, and is over 1% of so few.
    assert counts_that_fit(messages, status)[1] == count(stacks, "[broken stack]") <= 2


def check_command(path, host, *before):
    command = [*before, CLRPEEK, "record", "-o", path, "--", *profiled_command(host)]
    with Target(command) as recorder:
        recorder.wait_ready()
        wait_until(lambda: "Recording" in recorder.stderr(), "it records")
        assert recorder.ask("mixed 300") == "done"
        catch_up(recorder.process)
        recorder.process.stdin.close()
        status, messages = recorder.process.wait(), recorder.stderr()
    stacks = read_folded(path.read_text())
    assert count(stacks, "Program.Main", "Program.Spin") > 15
    assert_ending_fits(stacks, status, messages)


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_command_is_recorded_until_it_exits(host, path):
    check_command(path, host)


def test_without_privileges(path):
    """Root without its capabilities has the rights of any user."""
    drop = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.getuid() == 0 else []
    check_command(path, LATEST, *drop)


@pytest.mark.parametrize("options", [[], ["--wall"]], ids=str)
def test_killed_target_still_gives_its_profile(path, options):
    with start_profiled(LATEST) as target:
        recorder = Recorder(target, path, *options)
        target.ask("mixed 200")
        catch_up(recorder.process)
        target.process.kill()
        recorder.finish()
    assert count(recorder.stacks(), "Program.Main", "Program.Spin") > 0


def test_stopped_target_stays_stopped(either, path):
    with either.stopped():
        clrpeek("record", either, "--wall", "--duration", 0.3, "-o", path)
        wait_until(lambda: either.states() == {"T"}, "every thread is stopped again")
    assert count(read_folded(path.read_text()), "Park.Here") > 0


def test_killed_profiler_leaves_the_target_running(either, path):
    recorder = Recorder(either, path, "--wall", "--rate", 5000)
    either.ask("mixed 20")
    either.send("mixed 100")
    recorder.process.kill()
    recorder.process.communicate()
    assert either.read_line() == "done"
    assert {status["TracerPid"] for status in either.thread_status().values()} == {"0"}


def test_signal_is_passed_on_to_the_command(path):
    with Target([CLRPEEK, "record", "-o", path, "--", *profiled_command(LATEST)]) as recorder:
        recorder.wait_ready()
        wait_until(lambda: "Recording" in recorder.stderr(), "it records")
        recorder.ask("mixed 200")
        catch_up(recorder.process)
        recorder.process.send_signal(signal.SIGTERM)
        status, messages = recorder.process.wait(), recorder.stderr()
        assert recorder.process.stdout.read() == b"", "the command has ended too"
    stacks = read_folded(path.read_text())
    assert count(stacks, "Program.Spin") > 0
    assert_ending_fits(stacks, status, messages)


@pytest.mark.parametrize("arguments, status, message", [
    (["core"], 2, "record [OPTIONS] -- COMMAND"),
    (["1", "--rate", "0"], 2, "--rate takes a number from 1"),
    (["1", "--duration", "soon"], 2, "--duration takes a number of seconds"),
    (["1", "--format", "png"], 2, "--format takes svg"),
    (["1", "--json", "-o", "-"], 2, "cannot both"),
    (["1", "-o", "missing/profile.svg"], 1, "cannot write missing/profile.svg"),
    (["--", "./missing"], 1, "cannot start ./missing"),
    (["--", "true"], 1, "ran no .NET or Mono program"),
])
def test_refusals(tmp_path, arguments, status, message):
    assert message in clrpeek("record", *arguments, status=status, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())
