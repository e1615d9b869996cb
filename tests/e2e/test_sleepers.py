"""A thread that sleeps in the kernel is read without being woken, and its stack is the same."""

import re
from pathlib import Path

import pytest

import cpus
import mono
from harness import (LATEST, NEWEST, clrpeek, clrpeek_json, core_of, mono_program, start,
                     start_mono, wait_until)
from harness.commands import run
from harness.schemas import parse_answer
from harness.steps import events, stepped, words_of
from harness.target import TIMEOUT

RUNTIMES = [*NEWEST, *mono.SGEN]
BOTH = [LATEST, mono.DEBIAN]
SPARED = ["receive", "write", "stackalloc", "pushed", "endless", "plain"]
# Only their registers tell where the next frame is.
NEEDED = ["alloca", "switch", "handler"]


def start_sleepers(runtime, *names, parked=True):
    starter = start_mono if isinstance(runtime, mono.Mono) else start
    # The tiering thread wakes by itself, and a few such wakings cost other sleepers their peace.
    return starter(mono_program("sleepers"), runtime, *names, parked=parked,
                   env={"DOTNET_TieredCompilation": "0"})


def tids(target):
    return {thread["name"]: thread["tid"] for thread in target.info["threads"]}


def wakings(target):
    """For each of the program's own threads, how often it has gone to sleep."""
    status = target.thread_status()
    own = {"main": target.pid, **tids(target)}
    return {name: int(status[tid]["voluntary_ctxt_switches"]) for name, tid in own.items()}


def woken_by(target, *command):
    before = wakings(target)
    clrpeek(*command, cwd=target.scratch)
    target.wait_parked()
    return {name for name, count in wakings(target).items() if count != before[name]}


def own_threads(answer, target):
    """Less the registers, which only a stop tells."""
    own = {target.pid, *tids(target).values()}
    return [{**thread, "frames": [{**frame, "registers": None} for frame in thread["frames"]]}
            for thread in answer["threads"] if thread["tid"] in own]


def step_back(frame):
    """On arm64 a stop puts pc back on the instruction of a call that will be made again."""
    moved = {name: hex(int(frame[name], 16) - 4) for name in ("pc", "module_offset")}
    if "native_offset" in frame:
        moved["native_offset"] = frame["native_offset"] - 4
    return frame | moved


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
def test_stacks_are_those_that_a_stop_gives(runtime, keep):
    target = keep(start_sleepers(runtime, *SPARED, *NEEDED))
    asleep = own_threads(clrpeek_json("stack", target), target)
    target.wait_parked()
    # A stop makes the write return, so that thread is compared before it can.
    stopped = own_threads(clrpeek_json("stack", target, "--registers"), target)
    for ours, theirs in zip(asleep, stopped):
        if cpus.HOST == cpus.ARM64 and ours["frames"][0] != theirs["frames"][0]:
            ours["frames"][0] = step_back(ours["frames"][0])
    assert asleep == stopped
    assert len(asleep) == 1 + len(SPARED) + len(NEEDED)
    assert all(any("Program.Run(" in (frame.get("method") or "") for frame in thread["frames"])
               for thread in asleep[1:])


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
def test_only_those_whose_registers_are_needed_are_woken(runtime, keep):
    target = keep(start_sleepers(runtime, *SPARED, *NEEDED))
    assert woken_by(target, "stack", target) == set(NEEDED)
    assert woken_by(target, "stack", target, "--registers") == {"main", *SPARED, *NEEDED}


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_a_thread_in_code_without_unwind_information_has_its_callers(runtime, keep):
    target = keep(start_sleepers(runtime, "bare"))
    _, bare = own_threads(clrpeek_json("stack", target, "--registers"), target)
    names = [frame.get("method") or "" for frame in bare["frames"]]
    assert names[0] == "sleeps_without_rules" and any("Program.Run(" in name for name in names)


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_a_blocking_write_is_not_cut_short(runtime, keep):
    target = keep(start_sleepers(runtime, *SPARED))
    for command in ["stack", target], ["methods", target, "Program:*"], ["perf-map", target,
                                                                         "-o", "map"]:
        assert woken_by(target, *command) == set()
    assert int(target.ask("drain")) == 1 << 20


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_polling_does_not_put_off_a_timeout(runtime, keep):
    target = keep(start_sleepers(runtime, "impatient", "spinning", parked=False))
    target.lower_priority()
    wait_until(lambda: clrpeek("stack", target) and int(target.ask("timeouts")),
               "the receive times out")


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_restless_neighbours_spoil_no_stack_and_wake_no_socket(runtime, keep):
    target = keep(start_sleepers(runtime, "receive", *["restless"] * 100, parked=False))
    receiver = tids(target)["receive"]

    def is_receiving():
        (thread,) = (each for each in clrpeek_json("stack", target)["threads"]
                     if each["tid"] == receiver)
        return "recv" in (thread["frames"][0].get("method") or "")

    wait_until(is_receiving, "it waits for the socket")
    wait_until(lambda: target.thread_status()[receiver]["State"][0] == "S", "it sleeps")
    before = wakings(target)["receive"]
    for _ in range(15):
        answer = clrpeek_json("stack", target)
        assert sum(any("Program.Run(" in (frame.get("method") or "") for frame in thread["frames"])
                   for thread in answer["threads"]) == 101
    assert wakings(target)["receive"] == before


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_a_thread_that_wakes_while_it_is_read_is_read_again(runtime, keep, tmp_path):
    target = keep(start_sleepers(runtime, "plain"))
    with stepped(words_of("stack PID --json", target), tmp_path, ("paused", 1), "stall",
                 spare=True) as process:
        wait_until(lambda: events(tmp_path)["acted"], "clrpeek knows where the threads sleep")
        assert target.ask("move") == "moving"
        wait_until(lambda: "R" not in target.states(), "it sleeps elsewhere")
        answer = parse_answer("stack", process.communicate(timeout=TIMEOUT)[0])
    assert answer["complete"]
    stopped = clrpeek_json("stack", target, "--registers")
    assert own_threads(answer, target) == own_threads(stopped, target)


@pytest.mark.parametrize("runtime", BOTH, ids=str)
@pytest.mark.parametrize("step", [("list", 1), ("list", 2), ("paused", 1), ("resume", 1)], ids=str)
def test_a_target_that_exits_in_its_sleep_is_said_to_have(runtime, step, keep, tmp_path):
    target = keep(start_sleepers(runtime, *SPARED))
    with stepped(words_of("stack PID", target), tmp_path, step, f"end:{target}",
                 spare=True) as process:
        assert process.communicate(timeout=TIMEOUT) == (
            "", f"clrpeek: process {target} has exited\n")


def test_the_heading_says_whether_anything_was_stopped(keep):
    target = keep(start_sleepers(LATEST, "plain"))
    # The runtime's own threads wake now and then.
    wait_until(lambda: "not paused\n" in clrpeek("stack", target).stdout, "no thread is stopped")
    assert "paused for" in clrpeek("stack", target, "--registers").stdout


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_a_thread_of_io_uring_is_left_alone_and_out(runtime, keep, tmp_path):
    target = keep(start_sleepers(runtime, "ring"))
    (worker,) = (tid for tid, status in target.thread_status().items()
                 if status["Name"].startswith("iou-"))
    before = target.thread_status()[worker]["voluntary_ctxt_switches"]
    clrpeek("dump", target, "-o", tmp_path / "dump")

    def ask_all(source):
        for command in ["stack"], ["stack", "--args"], ["threads"]:
            answer = clrpeek_json(*command, source)
            listed = {thread["tid"] for thread in answer["threads"]}
            assert worker not in listed and {target.pid, tids(target)["ring"]} <= listed
        for command in ["report"], ["verify"], ["heap", "--retained"]:
            clrpeek_json(*command, source)
        assert clrpeek_json("why", source, "Sleepers.Kept")["paths"]

    ask_all(target)
    ask_all(tmp_path / "dump")
    assert target.thread_status()[worker]["voluntary_ctxt_switches"] == before
    ask_all(keep(core_of(target, "gcore")))


def test_native_frames_in_cores_are_the_processes_and_gdbs(keep, tmp_path):
    """On an arm64 CPU with pointer authentication, the library signs its return addresses."""
    def native_tops(source):
        threads = clrpeek_json("stack", source, "--registers")["threads"]
        return {thread["tid"]: [int(frame["pc"], 16) for frame in thread["frames"][:3]]
                for thread in threads if thread["tid"] in tids(target).values()}

    target = keep(start_sleepers(LATEST, "endless", "alloca"))
    keep(target.stopped())
    live = native_tops(target)
    clrpeek("dump", target, "-o", tmp_path / "core", "--no-heap")
    assert native_tops(tmp_path / "core") == live
    assert native_tops(keep(core_of(target, "normal"))) == live

    text = run("gdb", "--nx", "--batch", "-iex", "set debuginfod enabled off",
               "-iex", "set debug-file-directory", "-iex", "set auto-solib-add off",
               LATEST.host, tmp_path / "core", "-ex", r"sharedlibrary /libc\.so\|sleeps",
               "-ex", "thread apply all backtrace 3").stdout
    traces = {int(tid): [int(pc, 16) for pc in re.findall(r"^#\d +(0x\w+)", trace, re.MULTILINE)]
              for tid, trace in re.findall(r"LWP (\d+)\)+:\n((?:#.*\n)+)", text)}
    assert len(live) == 2 and {tid: traces[tid] for tid in live} == live


def test_the_result_of_a_call_that_was_cut_short_is_not_taken_for_its_descriptor(keep):
    target = keep(start_sleepers(LATEST, "write"))
    call = Path(f"/proc/{target.pid}/task/{tids(target)['write']}/syscall").read_text().split()
    keep(target.stopped())
    thread, = (each for each in clrpeek_json("threads", target)["threads"]
               if each.get("name") == "write")
    assert thread["io"]["kind"] == "write"
    # On arm64 the result has taken the descriptor's register.
    assert thread["io"].get("descriptor") == (None if cpus.HOST == cpus.ARM64 else int(call[1], 16))
