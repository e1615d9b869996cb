"""Without any one page that it reads from a core, a command gives the same answer or a partial one,
and never a new finding."""

import pytest

import dotnet
import mono
from harness import clrpeek, clrpeek_json, core_of, start, start_mono
from harness.elfcore import Core
from harness.faults import COMMANDS, RUNTIMES, TARGET, Sweep, attempt, sample, specimen_core
from harness.monos import mono_program

PAGE = 4096
FINDINGS = ["problems", "deadlocks"]


def pages_read(command, path, folder):
    """The undisturbed outcome, and those of the core's own pages that it took."""
    whole = attempt(command, path, folder, env={"FAULTY_PAGES": str(folder / "pages")})
    assert not whole.broken_promise() and whole.answer["complete"], (command, whole.stderr)
    stored = {page for _, start, size in Core(path).loaded()
              for page in range(start, start + size, PAGE)}
    return whole, sorted(stored & set(map(int, (folder / "pages").read_text().split())))


def first_difference(ours, theirs, place=""):
    if isinstance(ours, dict) and isinstance(theirs, dict):
        parts = [(ours.get(key), theirs.get(key), f"{place}.{key}") for key in ours | theirs
                 if key not in ("warnings", "diagnostics")]
    elif isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        parts = [(*pair, f"{place}[{index}]") for index, pair in enumerate(zip(ours, theirs))]
    else:
        return f"{place} is {ours!r:.150} for {theirs!r:.150}"
    return next((found for part in parts if part[0] != part[1]
                 and (found := first_difference(*part))), None)


def judge(outcome, whole):
    if outcome.status == 1 or outcome.broken_promise():
        return None
    answer, right = outcome.answer, whole.answer
    if answer["complete"]:
        difference = first_difference(answer, right)
        return difference and f"complete, but {difference}"
    for key in FINDINGS:
        if len(answer.get(key, [])) > len(right.get(key, [])):
            return f"a new finding among {answer[key]!r:.600}"
    return outcome.false_alarm(whole)


def leave_out_pages(path, commands, count, folder):
    trials = []
    for command in commands:
        whole, pages = pages_read(command, path, folder)
        trials += [(command, whole, page) for page in pages]
    core, sweep = Core(path), Sweep()
    for command, whole, page in sample(trials, count):
        with core.without(page, PAGE):
            outcome = attempt(command, path, folder)
        sweep.add(outcome, judge(outcome, whole), lambda: f"{command} without {page:#x}")
    sweep.check()


@pytest.mark.parametrize("kind", RUNTIMES, ids=str)
def test_every_command(kind, keep, tmp_path):
    leave_out_pages(keep(specimen_core(kind)), COMMANDS, 40, tmp_path)


@pytest.mark.parametrize("kind", [dotnet.LATEST, mono.DEBIAN], ids=str)
def test_deadlock_is_never_hidden(kind, keep, tmp_path):
    target = keep(start_mono("deadlocked", kind) if isinstance(kind, mono.Mono)
                  else start(mono_program("deadlocked", "pdb"), kind))
    path = target.scratch / "core"
    clrpeek("dump", target, "-o", path)
    clrpeek("threads", path, status=4)
    leave_out_pages(path, [["threads", TARGET]], 60, tmp_path)


def test_a_wait_for_a_lock_whose_type_is_lost(keep):
    path = keep(specimen_core(dotnet.LATEST))
    lock = clrpeek_json("show", path, "System.Threading.ReaderWriterLockSlim")["objects"][0]
    with Core(path).overwritten(int(lock["object"], 16), bytes(8)):
        assert clrpeek_json("threads", path, status=3)["threads"]


@pytest.mark.parametrize("kind", ["normal", "triage"])
def test_small_core_gives_the_same_answer_or_a_partial_one(kind, keep, tmp_path):
    target = keep(start(mono_program("specimen", "pdb"), dotnet.LATEST))
    with target.stopped():
        whole, small = (keep(core_of(target, each)) for each in ("withheap", kind))
    for command in COMMANDS:
        right, outcome = (attempt(command, core, tmp_path) for core in (whole, small))
        assert right.is_complete, (command, right.stderr)
        assert not outcome.broken_promise() and not judge(outcome, right), command
    # Here no reader's own check says that the core is to blame.
    methods = clrpeek_json("methods", small, "Program:*", status=3)
    assert "core_incomplete" in {each["code"] for each in methods["diagnostics"]}


def test_small_core_says_that_it_lacks_names(keep):
    """createdump keeps no record of the memory that it leaves out."""
    target = keep(start(mono_program("deadlocked", "pdb"), dotnet.LATEST))
    whole = clrpeek_json("stack", keep(core_of(target, "withheap")))
    assert {"ab", "ba"} <= {thread.get("name") for thread in whole["threads"]}
    small = clrpeek_json("stack", keep(core_of(target, "normal")), status=3)
    assert any("threads' names" in warning for warning in small["warnings"])
