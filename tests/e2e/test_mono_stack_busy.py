"""Mono threads that are stopped wherever they happen to be must still unwind to their start."""

import json
import os
from pathlib import Path

import mono
import pytest
from harness import BUILD, Target, clrpeek_json, start_mono, wait_until
from harness.frames import assert_reaches_thread_start, by_tid, managed, methods
from harness.workloads import write_many_classes

STOPS = int(os.environ.get("CLRPEEK_STOPS", 100))
# What each of the program's methods may call, so a frame that is skipped or invented shows.
# A handler counts as a call from the method that threw.
CALLS = {
    "Work": {"Compute", "Dispatch", "Allocate", "CallNative", "Throw", "Emit"},
    "Compute": {"Fibonacci"},
    "Fibonacci": {"Fibonacci"},
    "Dispatch": {"Area", "Circle"},
    "CallNative": {"qsort"},
    "Throw": {"Compute", "Fibonacci", "Throw"},
    "Emit": {"Made"},
    "Made": {"Fibonacci"},
}


def random_stops(target):
    """The worker's stack at each stop."""
    with Target([BUILD / "tests/drivers/random_stops", target, "worker", STOPS]) as stopper:
        for _ in range(STOPS):
            yield json.loads(stopper.read_line())
        assert stopper.process.wait() == 0, stopper.stderr()


def assert_plausible(thread):
    assert thread["frames"][-1]["module"] == "libc.so.6", methods(thread)
    names = [frame["method"].split("(")[0] for frame in reversed(thread["frames"])
             if frame.get("method", "").startswith(("Program.", "Made(")) and
             "+lambda" not in frame["method"] and "transition" not in frame]
    own = [name.rsplit(".")[-1] for name in names]
    assert own[:1] == ["Work"], methods(thread)
    for caller, callee in zip(own, own[1:]):
        assert callee in CALLS.get(caller, ()), methods(thread)


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_random_stops(runtime, keep):
    target = keep(start_mono("busy", runtime, parked=False))
    places, partial = set(), []
    for worker in random_stops(target):
        places.add(worker["frames"][0]["pc"])
        if worker["complete"]:
            assert_plausible(worker)
        else:
            partial.append((worker.get("problem"), methods(worker)))
    print(f"{len(partial)} of {STOPS} stops were partial, in {len(places)} places")
    assert len(partial) <= max(1, STOPS // 1000), partial
    assert len(places) > min(STOPS / 10, 500), "the stops were not spread over the code"
    assert target.ask("alive") == "alive"


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_thread_that_is_running_in_the_interpreter(runtime, keep):
    target = keep(start_mono("busy", runtime, "compute", options=["--interpreter"], parked=False))
    deepest = 0
    for worker in random_stops(target):
        assert worker["complete"], worker
        assert_plausible(worker)
        deepest = max(deepest, methods(worker).count("Program.Fibonacci(int)"))
    assert 8 <= deepest <= 16


def test_the_compiler_at_work(tmp_path, keep):
    source = write_many_classes(tmp_path, 20000)
    target = keep(Target(mono.DEBIAN.command(mono.FRAMEWORK / "mcs.exe", "-t:library", source)))
    wait_until(lambda: "mcs.exe.so" in Path(f"/proc/{target}/maps").read_text(), "mcs is loaded")
    seen = []

    def sample():
        with target.stopped():
            main = by_tid(clrpeek_json("stack", target))[target.pid]
        assert_reaches_thread_start(main)
        if "Mono.CSharp.Driver.Main(string[])" in methods(main):
            assert all("method" in frame for frame in managed(main))
            seen.append(main["frames"][0]["pc"])
        return len(set(seen)) == 15

    wait_until(sample, "mcs has been stopped in many places")


@pytest.mark.parametrize("runtime", mono.VERSIONS, ids=str)
def test_the_csharp_shell(runtime, keep):
    target = keep(Target(runtime.command(runtime.prefix / "lib/mono/4.5/csharp.exe")))
    # Mono's own thread dump crashes on this program's emitted methods.
    target.send('class Typed<T> { public static void Wait(T[] items) { Console.WriteLine("READY [" '
                '+ string.Join(",", new System.Diagnostics.StackTrace().GetFrames().Skip(1)'
                '.Select(f => f.GetNativeOffset())) + "]"); System.Threading.Thread.Sleep(-1); } }')
    target.send("Typed<int>.Wait(null);")
    target.wait_ready()
    target.wait_parked()
    main = by_tid(clrpeek_json("stack", target))[target.pid]
    assert_reaches_thread_start(main)
    callers = main["frames"][methods(main).index("Typed<int>.Wait(int[])") + 1:]
    assert [frame["native_offset"] - 1 for frame in callers
            if frame["kind"] == "managed" and "transition" not in frame] == target.info
    assert "Mono.CSharpShell.ReadEvalPrintLoop()" in methods(main)
