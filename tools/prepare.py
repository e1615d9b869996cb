"""Fetches the runtimes and builds the test programs ahead of the tests, two or more at a time."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import cache
import csharp
import dotnet
import mono
import publish


def main() -> None:
    dotnet.sdk()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        published = [pool.map(publish.native_aot, publish.NATIVE_AOT),
                     pool.map(publish.trimmed, dotnet.RECENT),
                     pool.map(publish.composite, dotnet.RECENT),
                     pool.map(publish.for_musl, dotnet.RECENT)]
        roots = pool.map(attrgetter("root"), [*dotnet.NEWEST, *dotnet.OLDEST, dotnet.UNSUPPORTED])
        programs = pool.map(csharp.build, [csharp.ORACLE, *csharp.test_programs()])
        monos = pool.map(attrgetter("program"), mono.ALL)
        mono_programs = pool.map(mono.build, mono.test_programs())
        dotnet.powershell()
        dotnet.dotnet_dump()
        for each in published:
            list(each)
        list(roots)
        list(programs)
        list(monos)
        list(mono_programs)


if __name__ == "__main__":
    try:
        main()
    except cache.SetupError as error:
        sys.exit(str(error))
