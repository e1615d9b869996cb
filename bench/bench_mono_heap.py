"""The count by type on Mono. There is no peer, so the baseline is the same program on .NET."""

import statistics

import mono
from harness import CLRPEEK, LATEST, clrpeek, clrpeek_json, mono_program, start, start_mono
from measure import benchmark, median_seconds, report

OBJECTS = 10_000_000
RUNS = 15


def beside_dotnet(label: str, on_mono: object, on_dotnet: object) -> None:
    ours, baseline = median_seconds([CLRPEEK, "heap", on_mono], [CLRPEEK, "heap", on_dotnet])
    report(f"{label}: time on Mono / on .NET", ours / baseline, "x", at_most=2,
           detail=f"{ours * 1e3:.1f} ms / {baseline * 1e3:.1f} ms")


@benchmark
def mono_count_by_type() -> None:
    """clrpeek heap on 10 million objects, the whole command"""
    with (start_mono("many", mono.DEBIAN, OBJECTS) as on_mono,
          start(mono_program("many"), LATEST, OBJECTS,
                env={"DOTNET_GCHeapHardLimit": "0x40000000"}) as on_dotnet):
        targets = on_mono, on_dotnet
        beside_dotnet("live", *targets)

        pauses = [[clrpeek_json("heap", target)["target"]["pause_us"] for target in targets]
                  for _ in range(RUNS)]
        ours, baseline = (statistics.median(each) for each in zip(*pauses))
        report("pause on Mono / on .NET", ours / baseline, "x", at_most=1.1,
               detail=f"{ours / 1e3:.1f} ms / {baseline / 1e3:.1f} ms")

        for target in targets:
            clrpeek("dump", target, "-o", target.scratch / "core")
        beside_dotnet("core", *(target.scratch / "core" for target in targets))
