"""verify-il beside pedump."""

from harness import CLRPEEK
from measure import benchmark, median_seconds, report

MSCORLIB = "/usr/lib/mono/4.5/mscorlib.dll"
# Both exit with 2, since mscorlib has unsafe code.
EXPECTING_2 = ["sh", "-c", '"$@" 2>/dev/null; test $? = 2', "sh"]


@benchmark
def verify_il() -> None:
    """Metadata and code of Mono's mscorlib, with every finding printed."""
    ours, theirs = median_seconds([*EXPECTING_2, CLRPEEK, "verify-il", MSCORLIB],
                                  [*EXPECTING_2, "pedump", "--verify", "all", MSCORLIB])
    report("mscorlib, times faster", theirs / ours, "x", at_least=3,
           detail=f"{ours * 1e3:.1f} ms against {theirs * 1e3:.0f} ms")
