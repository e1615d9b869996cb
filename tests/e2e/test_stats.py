"""`stats`, against what the program reads of its own counters just before and just after."""

import json
import os
import pty
import re
import subprocess

import mono
import pytest
from harness import CLRPEEK, LATEST, NEWEST, OLDEST, clrpeek, clrpeek_json, core_of
from harness.series import Series, sleeps_of, start_counted
from harness.target import TIMEOUT, samples

MB = 1 << 20
QUEUED = 5
# The most that a thread has been handed and has not used.
TAKEN_BACK = 8192
COLLECTORS = {
    "workstation": {},
    "server": {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "0"},
    "adaptive": {"DOTNET_gcServer": "1", "DOTNET_GCDynamicAdaptationMode": "1"},
    "segments": {"DOTNET_GCName": "libclrgc.so", "DOTNET_GCHeapHardLimit": "0x20000000"},
}
# By default its size follows that of the CPU's cache.
ROOMY_NURSERY = {"DOTNET_GCgen0size": "0x400000"}
SETUPS = [*((runtime, "workstation") for runtime in sorted({*OLDEST, *NEWEST}, key=str)),
          *((runtime, "server") for runtime in NEWEST), (LATEST, "adaptive"),
          (LATEST, "segments"), (NEWEST[-1], "segments")]


def own(target):
    return json.loads(target.ask("counters"))


def at(answer, path):
    for step in path.split("."):
        answer = answer[int(step)] if step.isdigit() else answer[step]
    return answer


def worked(target):
    """Every counter has moved, every worker is blocked, and more items wait."""
    for command in ["work", f"block {QUEUED}", "counters"]:
        target.ask(command)
    return target


def between(target, read):
    """Gives what `read` gives, and the program's own counters from before and after."""
    before = own(target)
    target.wait_parked()
    return read(), before, own(target)


def assert_between(answer, before, after, lacking=()):
    """The program's other figures have no dot in their names, and no member to compare with."""
    for name in before.keys() - lacking:
        if "." in name or name in ("exceptions", "contentions"):
            low, high = sorted([before[name], after[name]])
            assert 0 < low <= at(answer, name) <= high, name


def once(target, **options):
    return clrpeek_json("stats", target, "--count", 1, **options)


@pytest.mark.parametrize("version, collector", SETUPS, ids=str)
def test_counters_are_the_programs_own(version, collector, keep):
    target = worked(keep(start_counted(version, COLLECTORS[collector] | ROOMY_NURSERY)))
    first = own(target)
    target.ask("collect")
    # A collection takes back what threads have not used, but the runtime's figure never falls.
    target.ask("allocate 1")
    answer, before, after = between(target, lambda: once(target))
    assert_between(answer, before, after)
    assert answer["thread_pool"]["queued"] == QUEUED and answer["contentions"] >= 6
    since = after["gc.allocated_bytes"] - first["gc.allocated_bytes"]
    since += answer["threads"] * TAKEN_BACK
    assert 0 <= answer["gc"]["heap_bytes"] - after["heap_after_collection"] <= since
    assert MB // 2 < answer["gc"]["young_bytes"] < answer["gc"]["heap_bytes"] - MB


@pytest.mark.parametrize("version", mono.SGEN, ids=str)
def test_counters_on_mono(version, keep):
    target = keep(start_counted(version, {"MONO_GC_PARAMS": "max-heap-size=200m"}))
    start = once(target)
    worked(target).ask("keep 30")
    target.ask("collect")
    answer, before, after = between(target, lambda: once(target))
    assert_between(answer, before, after)
    assert answer["thread_pool"] == {"queued": QUEUED} and start["thread_pool"] == {"queued": 0}
    assert answer["contentions"] - start["contentions"] >= 6
    assert answer["gc"]["heap_limit"] == 200 * MB
    # The heap also has the nursery, and the free parts of its blocks.
    assert 30 * MB < before["heap_in_use"] <= answer["gc"]["heap_bytes"] < 42 * MB
    assert "allocated_bytes" not in answer["gc"] and "time_us" not in answer["jit"]


def test_boehm_has_no_collector_to_show(keep):
    answer = once(worked(keep(start_counted(mono.BOEHM))))
    assert "gc" not in answer and answer["exceptions"] >= 7


@pytest.mark.parametrize("version", [*NEWEST, *mono.VERSIONS], ids=str)
def test_totals_from_a_dump(version, keep, tmp_path):
    target = worked(keep(start_counted(version)))
    core = tmp_path / "core"
    _, before, after = between(target, lambda: clrpeek("dump", target, "-o", core))
    answer = clrpeek_json("stats", core)
    core.unlink()
    assert_between(answer, before, after)
    assert answer["thread_pool"]["queued"] == QUEUED and answer["descriptors"]["open"] >= 3
    assert not {"interval", "cpu_us"} & answer.keys()


def test_totals_from_the_runtimes_own_dumps(keep):
    target = worked(keep(start_counted(LATEST)))
    core, before, after = between(target, lambda: keep(core_of(target, "withheap")))
    answer = clrpeek_json("stats", core)
    assert_between(answer, before, after)
    assert "descriptors" not in answer

    core, before, after = between(target, lambda: keep(core_of(target, "triage")))
    answer = clrpeek_json("stats", core, status=3)
    pool = {name for name in before if name.startswith("thread_pool.")}
    assert "thread_pool" not in answer
    # The collector's interface is on the C heap, of which such a dump has some pages by chance.
    collector = {name for name in before
                 if name.startswith("gc.") and name.split(".")[1] not in answer.get("gc", {})}
    assert "core_incomplete" in [each["code"] for each in answer["diagnostics"]]
    assert_between(answer, before, after, lacking=pool | collector | {"contentions"})


def test_the_process_is_as_proc_has_it_and_is_never_stopped(keep):
    target = keep(start_counted(LATEST))
    target.ask("keep 40")
    target.wait_parked()
    sleeps = sleeps_of(target)
    once(target)
    assert sleeps_of(target) == sleeps
    with target.stopped():
        answer = once(target)
        status = target.thread_status()
        assert answer["threads"] == len(status)
        assert answer["descriptors"]["open"] == len(os.listdir(f"/proc/{target}/fd"))
    memory = answer["memory"]
    assert memory["anonymous_bytes"] + memory["swapped_bytes"] > 40 * MB
    assert memory["anonymous_bytes"] < memory["resident_bytes"] < memory["machine_bytes"]
    assert answer["thread_pool"] == {"threads": 0, "busy": 0, "queued": 0, "completed": 0}


@pytest.mark.parametrize("version", [LATEST, mono.DEBIAN], ids=str)
def test_a_series_finds_a_pool_that_starts_later_and_its_rates_add_up(version, keep):
    target = keep(start_counted(version))
    series = keep(Series("stats", target, "--interval", 0.02))
    lines = [series.next()]
    worked(target)
    goal = own(target)["exceptions"]
    for _ in samples(0, lambda: lines[-1].get("thread_pool", {}).get("queued") == QUEUED
                     and lines[-1]["exceptions"] == goal):
        lines.append(series.next())
    series.finish(status=(0, 3))
    assert "interval" not in lines[0]
    for last, line in zip(lines, lines[1:]):
        interval = line["interval"]
        seconds = interval["duration_us"] / 1e6
        assert interval["per_second"]["exceptions"] \
            == pytest.approx((line["exceptions"] - last["exceptions"]) / seconds, abs=0.06)
        assert interval["cpu_percent"] \
            == pytest.approx((line["cpu_us"] - last["cpu_us"]) / seconds / 1e4, abs=0.06)
        assert interval["collections"] == [
            now - then for now, then in zip(line["gc"]["collections"], last["gc"]["collections"])]


@pytest.mark.parametrize("version", mono.VERSIONS, ids=str)
def test_monos_rate_of_allocation(version, keep):
    target = keep(start_counted(version))
    before = own(target)["allocated_by_main"]
    target.wait_parked()
    series = keep(Series("stats", target, "--interval", 0.02))
    series.next()
    with series.stopped():
        target.ask("allocate 20")
        allocated = own(target)["allocated_by_main"] - before
        target.wait_parked()
    seen = 0
    for _ in samples(1, lambda: seen > allocated - MB):
        interval = series.next()["interval"]
        seen += interval["per_second"]["allocated_bytes"] * interval["duration_us"] / 1e6
    assert seen < allocated + MB


@pytest.mark.parametrize("version", [LATEST, *mono.VERSIONS], ids=str)
def test_a_queue_is_found_though_no_reading_had_a_gap(version, keep):
    """A gap makes clrpeek search anew. Without one, it must still not take the pool for unused."""
    target = keep(start_counted(version))
    series = keep(Series("stats", target, "--interval", 0.02))
    line = series.next()
    assert line["thread_pool"]["queued"] == 0
    target.ask(f"block {QUEUED}")
    for _ in samples(1, lambda: line.get("thread_pool", {}).get("queued") == QUEUED):
        line = series.next()


def test_a_collection_that_is_under_way_is_said_to_be(keep):
    target = keep(start_counted(LATEST))
    target.ask("collecting 1")
    lines = []
    for _ in samples(1, lambda: lines[0]["gc"].get("collecting")):
        with target.stopped():
            lines = keep(Series("stats", target, "--count", 2, "--interval", 0.01)).finish(
                status=(0, 3), by=None)
    for line in lines:
        assert [each["code"] for each in line["diagnostics"]] == ["heap_busy"]
        assert "heap_bytes" not in line["gc"] and "thread_pool" not in line
        assert not line["complete"] and len(line["gc"]["collections"]) == 3
    assert lines[1]["interval"]["paused_percent"] == 100


@pytest.mark.parametrize("is_killed", [True, False], ids=["killed", "exec"])
def test_a_series_ends_with_its_program(is_killed, keep):
    target = keep(start_counted(LATEST))
    series = keep(Series("stats", target, "--interval", 0.01))
    series.next()
    if is_killed:
        target.process.kill()
    else:
        target.send("exec")
    series.finish(status=(0, 3), by=None)
    assert re.search(f"process {target} has (exited|become)", series.stderr())


def test_a_terminal_gets_a_table_and_a_pipe_json(keep):
    target = worked(keep(start_counted(LATEST)))
    target.wait_parked()
    options = [str(target), "--count", "2", "--interval", "0.01"]
    assert len([json.loads(line) for line in clrpeek("stats", *options).stdout.splitlines()]) == 2
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as terminal, open(theirs, "wb") as output:
        subprocess.run([CLRPEEK, "stats", *options], stdout=output, check=True, timeout=TIMEOUT,
                       env=os.environ | {"NO_COLOR": "1"})
        output.write(b"END")
        output.flush()
        text = ""
        while not text.endswith("END"):
            text += terminal.read(4096).decode()
    assert "not paused" in text and f" busy, {QUEUED} queued, " in text
    titles, _, row = text.splitlines()[-4:-1]
    assert row[:titles.index("Queue") + len("Queue")].endswith(f" {QUEUED}")


@pytest.mark.parametrize("option", ["--interval=0", "--interval=soon", "--count=-1"])
def test_wrong_usage(option):
    assert option.split("=")[0] in clrpeek("stats", 1, option, status=2).stderr


def collector_verdicts(answer):
    return [each for each in answer["verdicts"] + answer["notes"] if each["kind"] == "gc"]


@pytest.mark.parametrize("version", [LATEST, mono.CONDA], ids=str)
def test_report_names_the_share_of_time_in_collections(version, keep):
    """The twin is the same program once it has stopped: its totals are as large as ever."""
    target = keep(start_counted(version))
    target.ask("collecting 1")
    answer = {}
    for _ in samples(1, lambda: answer["verdicts"][0]["kind"] == "gc"):
        before = own(target)
        answer = clrpeek_json("report", target, "--wait", 0.2, "--no-retained", status=(0, 3, 4))
        after = own(target)
    seen = answer["collections"]
    full = "gc.collections.1" if isinstance(version, mono.Mono) else "gc.collections.2"
    assert 3 <= seen["full"] <= after[full] - before[full]
    assert seen["paused_percent"] >= 35
    assert answer["verdicts"][0]["text"].startswith(
        f"{seen['paused_percent']}% of the time goes to collections: {seen['count']:,} collections")

    target.ask("collecting 0")
    target.wait_parked()
    answer = clrpeek_json("report", target, "--wait", 0.2, "--no-retained")
    assert answer["collections"]["paused_percent"] == 0 and not collector_verdicts(answer)
