"""`clrpeek report` beside the same questions to dotnet-dump, which first has to write a core."""

import shlex
import time

import dotnet
from harness import CLRPEEK, LATEST
from harness.depot import backends, start_depot
from measure import benchmark, median_seconds, report


@benchmark
def report_command() -> None:
    """a service with a cache and 16 hung requests, the whole command but for its wait"""
    with backends() as ports, start_depot(LATEST, ports) as depot:
        depot.leave("GET", "/quote/1", 12)
        depot.leave("POST", "/reserve/1", 4)
        time.sleep(1)
        core = depot.target.scratch / "core"
        tool = shlex.join(map(str, ["env", f"TMPDIR={depot.target.scratch}", LATEST.host,
                                    "--roll-forward", "Major", dotnet.dotnet_dump()]))
        theirs = (f"{tool} collect --type Heap -p {depot} -o {core} && {tool} analyze {core} "
                  f"-c clrthreads -c dumpasync -c 'dumpheap -stat' -c exit && rm {core}")
        # Once the requests are five seconds old, they are a finding.
        ours = f"{CLRPEEK} report {depot} --wait 0 2>/dev/null || test $? = 4"
        our_time, their_time = median_seconds(["sh", "-c", ours], ["sh", "-c", theirs], runs=11)
        report("dotnet-dump's time / ours", their_time / our_time, "x", at_least=10,
               detail=f"{their_time:.2f} s / {our_time * 1e3:.0f} ms")
