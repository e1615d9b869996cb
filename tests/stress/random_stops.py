"""Stops a busy program again and again on each runtime. Every stack must be whole and follow a
path through the program, and faults and hijacked threads must have been met."""

import argparse
import collections
import contextlib
import json
import os
import sys
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[2] / name) for name in ("tools", "tests/e2e")]

from harness import NEWEST, Runtime, driver, start  # noqa: E402
from harness.busy import assert_follows_a_path  # noqa: E402

WANTED = {"FaultingExceptionFrame", "HijackFrame", "RedirectedThreadFrame", "PrestubMethodFrame"}
OUTERMOST = ("libc.so.6", "dotnet")
BATCH = 50


def stop_often(runtime: Runtime, stops: int) -> collections.Counter[str]:
    """Counts the kinds of transition frame that were met, and the stacks that were broken."""
    met: collections.Counter[str] = collections.Counter()
    # Where the CPU can, .NET 11 then signs its return addresses.
    with start("busy", runtime, parked=False, env={"DOTNET_JitPacEnabled": "1"}) as target:
        # Nearly all the CPU time should go to the stops, which wait until the program has run.
        for tid in target.thread_status():
            with contextlib.suppress(ProcessLookupError):
                os.setpriority(os.PRIO_PROCESS, tid, 19)
        jobs = {thread["tid"]: thread["name"] for thread in target.info["threads"]}
        for done in range(0, stops, BATCH):
            lines = driver("random_stops", target, "", min(BATCH, stops - done)).stdout.splitlines()
            for line, count in collections.Counter(lines).items():
                thread = json.loads(line)
                frames = thread["frames"]
                met.update({each["transition"]: count for each in frames if "transition" in each})
                methods = [each.get("method", "") for each in frames if "transition" not in each]
                try:
                    assert "problem" not in thread and frames[-1].get("module") in OUTERMOST
                    if thread["tid"] in jobs:
                        assert_follows_a_path(jobs[thread["tid"]], methods)
                except AssertionError:
                    met["broken"] += count
                    print(line)
            print(f"{runtime}: {min(done + BATCH, stops)} stops, {dict(met)}", flush=True)
        assert target.ask("alive") == "alive"
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stops", type=int, default=250, help="on each runtime")
    parser.add_argument("majors", type=int, nargs="*", default=[each.major for each in NEWEST])
    options = parser.parse_args()
    runtimes = {each.major: each for each in NEWEST}
    met: collections.Counter[str] = collections.Counter()
    for major in options.majors:
        met += stop_often(runtimes[major], options.stops)
    if missing := WANTED - set(met):
        print("never met:", *sorted(missing))
    return 1 if missing or met["broken"] else 0


if __name__ == "__main__":
    sys.exit(main())
