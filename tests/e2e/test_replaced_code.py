"""`record` and `perf-map` on programs that put other code where code was, and on steady twins."""

import re
from pathlib import Path

import mono
import pytest
from harness import LATEST, clrpeek_json
from harness.commands import run
from harness.profiles import (DOUBT, catch_up, count, profiled_command, record_with_perf, recording,
                              start_profiled, suspended)
from harness.target import Target, samples


@pytest.fixture(params=[LATEST, mono.DEBIAN], ids=str)
def target(request):
    with start_profiled(request.param) as started:
        yield started


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.folded"


def perf_report(target, data, status):
    """The answer of `perf-map`, and the samples that perf then gives each name."""
    try:
        answer = clrpeek_json("perf-map", target, "--perf-data", data, status=status)
        report = run("perf", "report", "-i", data, "--stdio", "-q", "-F", "sample,symbol").stdout
    finally:
        Path(f"/tmp/perf-{target}.map").unlink(missing_ok=True)
    return answer, [(name, int(samples))
                    for samples, name in re.findall(r"(\d+) +\[.\] (.*\S)", report)]


@pytest.mark.parametrize("kind", ["dynamic", "plugin"])
def test_perf_map_marks_code_that_may_have_replaced_other_code(target, tmp_path, kind):
    data = tmp_path / "perf.data"
    target.ask("keep 1 dynamic")  # so that .NET keeps the heap, and uses its holes again
    record_with_perf(target, data, f"once 60 {kind} Apples", f"once 60 {kind} Onions")
    answer, rows = perf_report(target, data, 3)
    onions = [name for name, _ in rows if re.search(r"(?<!Run)Onions", name)]
    assert onions and all(DOUBT in name for name in onions)
    assert answer["uncertain_samples"] == sum(samples for name, samples in rows if DOUBT in name)
    assert not answer["complete"] and DOUBT in answer["warnings"][-1]


def test_perf_map_is_whole_if_such_code_has_no_samples(target, tmp_path):
    data = tmp_path / "perf.data"
    target.ask("keep 1 dynamic")
    record_with_perf(target, data, "split 100")
    answer, rows = perf_report(target, data, 0)
    assert answer["uncertain_entries"] > 0 == answer["uncertain_samples"]
    assert any("Program.Seventy()" in name for name, _ in rows)
    assert not any(DOUBT in name for name, _ in rows)


def names_in_map(target, tmp_path):
    clrpeek_json("perf-map", target, "-o", tmp_path / "map")
    return [line for line in (tmp_path / "map").read_text().splitlines() if "Churn.Keep" in line]


def test_perf_map_doubts_ordinary_code_once_a_domain_was_unloaded(keep, tmp_path):
    target = keep(start_profiled(mono.DEBIAN))
    target.ask("keep 1 plugin")
    target.ask("once 1 plugin Apples")
    assert {DOUBT in name for name in names_in_map(target, tmp_path)} == {False}
    target.ask("once 1 dynamic Onions")
    assert {DOUBT in name for name in names_in_map(target, tmp_path)} == {True}


def names_after_unloading(target, tmp_path):
    for request in "keep 1 dynamic", "once 1 plugin Apples", "once 1 dynamic Onions":
        target.ask(request)
    return names_in_map(target, tmp_path)


def test_dotnet_gives_ordinary_code_fresh_addresses(runtime, keep, tmp_path):
    target = keep(start_profiled(runtime))
    assert {DOUBT in name for name in names_after_unloading(target, tmp_path)} == {False}


def test_perf_map_doubts_ordinary_code_once_dotnet_is_short_of_them(keep, tmp_path):
    """Under a limit on its address space, the runtime reserves a percentage of it for code."""
    target = keep(Target(["prlimit", f"--as={8 << 30}", *profiled_command(LATEST)],
                         {"DOTNET_InitialExecMemoryPercent": "1"}, LATEST))
    target.wait_ready()
    assert {DOUBT in name for name in names_after_unloading(target, tmp_path)} == {True}


def test_method_that_comes_back_does_not_name_what_ran_between(keep, path):
    target = keep(start_profiled(LATEST))
    target.ask("keep 1 dynamic")
    target.ask("once 1 dynamic Onions")
    with recording(target, path, "--rate", 199, "--no-lines") as recorder:
        target.ask("once 100 dynamic Apples")
        catch_up(recorder.process)
        target.ask("doze 1100")
        with suspended(recorder.process):
            target.ask("once 60 dynamic Onions")
            target.ask("once 1 dynamic Apples")
    stacks = recorder.stacks()
    assert count(stacks, "RunOnions") > 0 == count(stacks, "RunOnions", "Apples")


def test_libraries_that_take_turns_keep_their_own_names_when_threads_are_stopped(target, path):
    with recording(target, path, "--rate", 499, "--no-lines", "--stop-threads",
                   in_step=True) as recorder:
        for name in ["Apples", "Onions"] * 2:
            target.ask(f"once 100 library {name}")
    stacks = recorder.stacks()
    assert count(stacks, "RunApples", "onions") == count(stacks, "RunOnions", "apples") == 0
    assert count(stacks, "RunApples", "apples") > 0 and count(stacks, "RunOnions", "onions") > 0


def run_steadily(target, recorder, kind):
    """A dynamic method counts as steady a second after the recorder has first read it."""
    target.ask(f"once 100 {kind} Onions")
    if kind == "dynamic":
        catch_up(recorder.process)
        target.ask("doze 1100")


@pytest.mark.parametrize("options", [[], ["--stop-threads"]], ids=str)
@pytest.mark.parametrize("kind, name", [("dynamic", "Onions"), ("library", "onions")])
def test_steady_code_keeps_its_name_while_finalizers_run(target, path, kind, name, options):
    # Only a sample that is read promptly may keep its name, so it takes a recording in which the
    # recorder got a CPU. A doubt arises only if the finalizer got one too, between a sample and its
    # reading. One that stops its thread is read so soon that the finalizer has often slept.
    doubts, is_mostly_named = 0, False
    for _ in samples(1, lambda: is_mostly_named and (doubts or options or kind != "dynamic")):
        with recording(target, path, "--rate", 199, "--no-lines", *options) as recorder:
            run_steadily(target, recorder, kind)
            target.ask("litter 300")
        stacks = recorder.stacks()
        assert DOUBT in recorder.messages or not count(stacks, DOUBT)
        doubts += count(stacks, "Litter", name + "()" + DOUBT)
        named, nameless = (count(stacks, "Litter", each) for each in (name, "[unloadable code]"))
        print(f"{named} samples have the name, and {nameless} have none")
        is_mostly_named |= named > nameless
    assert kind == "dynamic" or not doubts


def test_steady_code_has_no_name_in_samples_that_are_read_late(target, path):
    with recording(target, path, "--rate", 199, "--no-lines") as recorder:
        run_steadily(target, recorder, "dynamic")
        with suspended(recorder.process):
            target.ask("litter 100")
            target.ask("doze 60")
    stacks = recorder.stacks()
    assert count(stacks, "Litter", "[unloadable code]") > 0 == count(stacks, "Litter", "Onions")
