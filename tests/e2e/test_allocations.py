"""When an allocation fails, a command gives the same answer, a partial one or a clear error."""

import pytest
import traces
from harness import mono_program
from harness.faults import (COMMANDS, RUNTIMES, THOROUGH, Sweep, attempt, list_calls, sample,
                            specimen_core, start_specimen)


def site_of(call):
    """jansson's allocations all end the command alike, whoever asked for them."""
    inside = [index for index, caller in enumerate(call.callers) if "jansson" in caller]
    return call.callers[:inside[0] + 1] if inside else call.callers


def harm_to(process):
    threads = process.thread_status().values()
    is_held = any(each["TracerPid"] != "0" or each["State"][0] in "tT" for each in threads)
    return "the target was left stopped" if is_held else None


def fail_each(commands, target, folder, count, process=None):
    """Fails the first allocation of each call site, alone or with all that follow it."""
    trials = {}
    for command in commands:
        for is_json in [True, False] if THOROUGH else [True]:
            whole, calls = list_calls("ALLOCATIONS", command, target, folder, is_json)
            for call in calls:
                trials.setdefault(site_of(call), (command, whole, call))

    sweep = Sweep()
    for index, (command, whole, call) in enumerate(sample(list(trials.values()), count)):
        for failure in [f"{call.value}", *[f"{call.value}+"] * (index % 4 == 0)]:
            outcome = attempt(command, target, folder, whole.is_json, {"FAULTY_FAIL": failure})
            # A process never quite stands still, so only a core's answers can be compared.
            problem = harm_to(process) if process else outcome.differs_from(whole)
            if outcome.status == 1 and "memory" not in outcome.stderr:
                problem = f"blames something else: {outcome.stderr}"
            sweep.add(outcome, problem, lambda: f"{command} failing {failure} in {call.where()}")
    sweep.check()


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
def test_core(runtime, keep, tmp_path):
    fail_each(COMMANDS, keep(specimen_core(runtime)), tmp_path, 30)


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
def test_process_goes_on(runtime, keep, tmp_path):
    target = keep(start_specimen(runtime))
    fail_each([["stack", target], ["dump", target, "--no-heap", "-o", "core"]], None, tmp_path,
              12, target)
    assert target.ask("alive") == "alive"


def test_files(tmp_path):
    on_mono, on_dotnet = traces.on_mono(symbols="pdb"), traces.on_dotnet()
    fail_each([["symbolicate", on_mono.build, on_mono.log],
               ["symbolicate", on_dotnet.build, on_dotnet.log],
               ["verify-il", mono_program("awaits")],
               ["methods", mono_program("specimen"), "--layout"]], None, tmp_path, 20)
