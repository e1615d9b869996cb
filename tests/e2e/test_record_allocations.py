"""`record --alloc`. On a machine with no hardware watchpoints, each test checks the fallback.

Shares are left to the benchmark. Here every sample must be right, and every byte counted once."""

import os
import re
from collections import Counter

import pytest
from harness import LATEST, clrpeek, clrpeek_json, mono_program, start
from harness.profiles import HOSTS, count, deny_perf_events, read_folded
from harness.target import samples
from harness.weights import NO_STACKS, debug_registers, has_watchpoints, start_weighed, weighing

TYPES = {"Apples": "Weighed.Apple", "Crates": "Weighed.Crate<Weighed.Apple>", "Labels": "string",
         "Baskets": "Weighed.Apple[]", "Packets": "Weighed.Seed[]", "Grids": "int[,]",
         "Boxes": "Weighed.Seed", "Barrels": "long[]", "Banners": "string"}
UNKNOWN = "[unknown type]"
# A counter is off by up to a buffer at each end, and the runtime's own threads allocate a little.
SLACK = 1 << 18


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.folded"


def record_request(target, path, request, *options, **popen):
    """The stacks, which must add up to what the program itself counted."""
    before = int(target.ask("counted 0"))
    with weighing(target, path, "--alloc", *options, **popen) as recorder:
        least = int(target.ask(request))
    most = int(target.ask("counted 0")) - before
    stacks = recorder.stacks()
    assert least - SLACK <= stacks.total() <= most + SLACK
    return recorder, stacks


def check_fallback(target, path, **popen):
    seen = Counter()
    for _ in samples(1, lambda: seen["Weighed.Apple"]):
        recorder, stacks = record_request(target, path, "apples 100", **popen)
        assert NO_STACKS in recorder.messages and recorder.process.returncode == 3
        assert "By thread:" in recorder.messages
        for (thread, label, name), size in stacks.items():
            assert thread.startswith("thread ") and label == "[unknown stack]"
            assert not name.startswith("Weighed.") or name == "Weighed.Apple"
            seen[name] += size


def check_stacks_and_types(target, path):
    if not has_watchpoints():
        return check_fallback(target, path)
    # Compiling a method allocates too.
    target.ask("everything 3")
    seen = set()
    for _ in samples(1, lambda: seen == set(TYPES)):
        recorder, stacks = record_request(target, path, "everything 300")
        assert NO_STACKS not in recorder.messages
        for stack in stacks:
            method = re.search(rf"Orchard\.({'|'.join(TYPES)})\(int\) \(Orchard.cs:\d+\)",
                               ";".join(stack))
            if method and stack[-1] != UNKNOWN:
                assert stack[-1] == TYPES[method[1]], stack
                assert not any("libcoreclr" in frame or "mono" in frame for frame in stack), stack
                seen.add(method[1])


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_each_stack_has_its_type_and_all_add_up(host, path, keep):
    check_stacks_and_types(keep(start_weighed(host)), path)


@pytest.mark.parametrize("env", [{"DOTNET_gcServer": "1"}, {"DOTNET_GCName": "libclrgc.so"}],
                         ids=["server", "standalone"])
def test_other_collectors(env, path, keep):
    check_stacks_and_types(keep(start(mono_program("weighed", "pdb"), LATEST, env=env)), path)


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_without_perf_events_there_are_threads_and_types(host, path, keep):
    check_fallback(keep(start_weighed(host)), path, preexec_fn=deny_perf_events)


@pytest.mark.parametrize("host", [LATEST, HOSTS[0], HOSTS[-1]], ids=str)
def test_threads_that_start_and_end_meanwhile(host, path, keep):
    target = keep(start_weighed(host))
    wanted = ["Orchard.Grow", "Orchard.Onions"] if has_watchpoints() else ["[unknown stack]"]
    found = 0
    for _ in samples(1, lambda: found):
        with weighing(target, path, "--alloc", "--threads") as recorder:
            target.ask("grow 3")
            target.ask("think 100000000")
            grown = int(target.ask("harvest 0"))
            target.ask("think 10000000")
        assert recorder.stacks().total() <= grown + SLACK
        found = count(recorder.stacks(), "thread grower", *wanted, "Weighed.Onion")


def test_threads_too_brief_to_watch_make_it_partial(path, keep):
    target = keep(start_weighed(LATEST))
    messages = ""
    for _ in samples(1, lambda: "threads lived too briefly" in messages):
        with weighing(target, path, "--alloc") as recorder:
            target.ask("flash 200")
        messages = recorder.messages
    assert recorder.process.returncode == 3


def test_work_that_allocates_nothing_gets_nothing(path, keep):
    recorder, stacks = record_request(keep(start_weighed(LATEST)), path, "think 100000000")
    assert stacks.total() < 2 * SLACK and "too briefly" not in recorder.messages
    assert (NO_STACKS in recorder.messages) != has_watchpoints()


def test_nothing_is_left_behind_when_killed(path, keep):
    target = keep(start_weighed(LATEST))
    with debug_registers(target.pid) as free:
        assert free or not has_watchpoints()
    with pytest.raises(InterruptedError), weighing(target, path, "--alloc"):
        assert {status["TracerPid"] for status in target.thread_status().values()} == {"0"}
        raise InterruptedError
    with debug_registers(target.pid) as left:
        assert left == free
    assert int(target.ask("apples 10")) >= 10 << 20


def test_debug_registers_that_are_taken(path, keep):
    target = keep(start_weighed(LATEST))
    for tid in target.thread_status():
        keep(debug_registers(tid))
    check_fallback(target, path)


def test_summary(keep):
    target = keep(start_weighed(LATEST))
    target.ask("grow 1")
    answer = {"types": []}
    for _ in samples(1, lambda: answer["types"] and answer["types"][0].get("type")):
        answer = clrpeek_json("record", target, "--alloc", "--duration", 0.3, "-o", os.devnull,
                              status=(0, 3))
    assert (answer["mode"], answer["has_stacks"]) == ("alloc", has_watchpoints())
    assert answer["types"][0]["type"] == "Weighed.Onion" and "period_ns" not in answer
    for rows in answer["types"], answer["allocators"]:
        assert sum(row["bytes"] for row in rows) == answer["allocated_bytes"]
    leader = answer["allocators"][0]
    if has_watchpoints():
        assert leader["frame"]["method"] == "Weighed.Orchard.Onions(int)"
        assert leader["frame"]["file"].endswith("weighed/Orchard.cs")
    else:
        assert leader["thread"] == "grower" and not answer["complete"]


def test_command_from_its_start(path):
    command = [LATEST.host, mono_program("weighed", "pdb")]
    total = 0
    # The program may be done before a starved recorder has begun.
    for _ in samples(1, lambda: total > 1 << 20):
        result = clrpeek("record", "--alloc", "-o", path, "--", *command, input="apples 500\n",
                         status=(0, 1, 3))
        total = read_folded(path.read_text()).total() if result.returncode != 1 else 0
    assert total < 510 << 20


@pytest.mark.parametrize("options", [["--alloc", "--locks"], ["--alloc", "--wall"],
                                     ["--locks", "--stop-threads"]], ids=" ".join)
def test_one_kind_of_profile_at_a_time(options):
    assert "neither" in clrpeek("record", os.getpid(), *options, status=2).stderr
