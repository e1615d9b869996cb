"""`clrpeek async` beside SOS's dumpasync, which is asked to merge equal stacks too."""

import dotnet
from harness import CLRPEEK, LATEST, core_of, start
from measure import benchmark, median_seconds, report

REQUESTS = 50_000


@benchmark
def async_chains() -> None:
    """50,000 pending requests of two async methods each, the whole command"""
    with start("awaits", LATEST, "many", REQUESTS) as target, core_of(target) as core:
        dumpasync = [LATEST.host, "--roll-forward", "Major", dotnet.dotnet_dump(), "analyze", core,
                     "-c", "dumpasync --coalesce", "-c", "exit"]
        ours, live, theirs = median_seconds([CLRPEEK, "async", core], [CLRPEEK, "async", target],
                                            dumpasync, runs=3)
        report("core: dumpasync's time / ours", theirs / ours, "x",
               detail=f"{theirs:.2f} s / {ours:.2f} s")
        report("live: our time", live, "s")
