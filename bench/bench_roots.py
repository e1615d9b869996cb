"""`clrpeek roots` beside ClrMD, which is not asked to name statics or frames."""

from harness import CLRPEEK, RECENT, core_of, oracle_command, start
from measure import benchmark, median_seconds, report


def beside_clrmd(label: str, source: object) -> None:
    ours, theirs = median_seconds([CLRPEEK, "roots", "--json", source],
                                  oracle_command("roots", source), runs=9)
    report(f"{label}: ClrMD's time / ours", theirs / ours, "x", at_least=10,
           detail=f"{theirs * 1e3:.0f} ms / {ours * 1e3:.1f} ms")


@benchmark
def roots_command() -> None:
    """all roots as JSON, the whole command"""
    for runtime in RECENT:
        with start("roots", runtime) as target:
            beside_clrmd(f"{runtime}, live", target)
            with core_of(target) as core:
                beside_clrmd(f"{runtime}, core", core)
