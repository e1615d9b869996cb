"""The audit of native threads in Mono. Whether a collection ends is the runtime's own verdict."""

import select
from pathlib import Path

import mono
import pytest
from harness import Target, clrpeek, clrpeek_json, core_of, mono_program, start_mono, wait_until
from harness.commands import run

HOSTS = [mono.Mono("6.8", "embedded"), mono.VERSIONS[-1]]


def start_foreign(keep, runtime, mistake, policy):
    return keep(start_mono("foreign", runtime, mistake, env={"MONO_THREADS_SUSPEND": policy}))


def findings(answer):
    return [(each["kind"], each.get("tid"), each["hang"]) for each in answer["problems"]]


@pytest.mark.parametrize("runtime", HOSTS, ids=str)
@pytest.mark.parametrize("mistake, policy, kind", [
    ("attached", "hybrid", "blocked-while-attached"),
    ("detached", "coop", "blocked-while-attached"),
    ("signals", "hybrid", "signals-blocked"),
    ("signals", "preemptive", "signals-blocked"),
    ("fiber", "preemptive", "foreign-stack"),
    ("safe-on-fiber", "hybrid", "foreign-stack"),
    ("safe-on-fiber", "coop", "foreign-stack"),
    ("gone", "hybrid", "thread-gone"),
])
def test_a_mistake_is_named_before_and_after_it_stalls(runtime, mistake, policy, kind, keep,
                                                       tmp_path):
    target = start_foreign(keep, runtime, mistake, policy)
    tid = None if mistake == "gone" else target.info["facts"]
    assert findings(clrpeek_json("threads", target, status=(0, 3))) == [(kind, tid, False)]

    target.send("collect")
    wait_until(lambda: clrpeek("threads", target, status=(0, 3, 4)).returncode == 4,
               "the collection has begun")
    core = tmp_path / "core"
    try:
        clrpeek("dump", target, "-o", core, status=(0, 3))
        assert findings(clrpeek_json("threads", core, status=4)) == [(kind, tid, True)]
    finally:
        core.unlink(missing_ok=True)
    text = clrpeek("threads", target, status=4).stdout
    assert (f"Hang: thread {tid}" if tid else "Hang: Mono still lists") in text and "Fix: " in text
    assert not select.select([target.process.stdout], [], [], 0)[0], "the collection ended"


@pytest.mark.parametrize("runtime", HOSTS, ids=str)
@pytest.mark.parametrize("mistake, policy", [
    ("none", "hybrid"), ("attached", "preemptive"), ("signals", "coop"),
    ("fiber-after-scope", "hybrid"), ("fiber-after-scope", "preemptive")])
def test_what_is_harmless_is_not_reported(runtime, mistake, policy, keep):
    target = start_foreign(keep, runtime, mistake, policy)
    assert findings(clrpeek_json("threads", target, status=(0, 3))) == []
    assert target.ask("collect") == "collected"


def test_a_core_without_signal_masks_still_names_the_thread(keep):
    target = start_foreign(keep, mono.DEBIAN, "signals", "hybrid")
    target.send("collect")
    wait_until(lambda: clrpeek("threads", target, status=(0, 4)).returncode == 4,
               "the collection has begun")
    target.wait_parked()
    answer = clrpeek_json("threads", keep(core_of(target, "gcore")), status=3)
    assert findings(answer) == [("signals-blocked", target.info["facts"], False)]


def doubts(answer, tid):
    return any(f"thread {tid} is attached to Mono" in each for each in answer["warnings"])


def test_a_thread_that_spins_while_a_collection_waits_is_named(keep):
    target = keep(start_mono("foreign", mono.VERSIONS[-1], "spinning", parked=False))
    target.send("collect")
    wait_until(lambda: doubts(clrpeek_json("threads", target, status=(0, 3)), target.info["facts"]),
               "the collection waits for the thread")


def test_a_host_that_links_mono_statically_is_not_called_healthy(keep, tmp_path):
    host, settings = tmp_path / "host", tmp_path / "config"
    run("gcc", "-D_GNU_SOURCE", "-rdynamic", "-isystem", "/usr/include/mono-2.0", mono.HOST,
        mono.PROGRAMS / "foreign/mistakes.c", "-Wl,--whole-archive", "-l:libmonosgen-2.0.a",
        "-Wl,--no-whole-archive", "-lm", "-l:libz.so.1", "-o", host)
    inside = '<configuration><dllmap dll="mistakes" target="__Internal"/>'
    settings.write_text(Path("/etc/mono/config").read_text().replace("<configuration>", inside))
    for mistake, status in [("attached", 3), ("none", 0)]:
        target = keep(Target([host, mono_program("foreign"), mistake],
                             {"MONO_CONFIG": str(settings)}))
        target.wait_ready()
        target.wait_parked()
        answer = clrpeek_json("threads", target, status=status)
        assert doubts(answer, target.info["facts"]) == bool(status)
