"""Questions in SQL beside the same ones through ClrMD, and what the prompt keeps between them."""

import json
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any, Sequence

from bench_graph import MILLION, large_heap
from harness import CLRPEEK, clrpeek_json, core_of, oracle, oracle_command
from measure import benchmark, median_seconds, peak_megabytes, report

LEAST = 4_990_000
LOOKUPS = 20


def rows(core: Path, sql: str) -> Any:
    return clrpeek_json("query", core, sql)["rows"]


def beside_clrmd(label: str, core: Path, sql: str, theirs: Sequence[object],
                 goal: int | None = 10) -> None:
    our_time, their_time = median_seconds(
        [CLRPEEK, "query", core, sql], oracle_command(str(theirs[0]), core, *theirs[1:]), runs=5)
    report(f"{label}: ClrMD's time / ours", their_time / our_time, "x", at_least=goal,
           detail=f"{their_time * 1e3:.0f} ms / {our_time * 1e3:.0f} ms")


def seconds_in_turn(core: Path, statements: Sequence[str]) -> list[float]:
    """In one session, from writing each statement to having read its answer."""
    command = [str(CLRPEEK), "query", str(core), "--json"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as ours:
        assert ours.stdin and ours.stdout
        times = []
        for statement in ["SELECT 1", *statements]:
            started = time.perf_counter()
            print(f"{statement};", file=ours.stdin, flush=True)
            lines = [ours.stdout.readline()]
            while lines[-1] and not lines[-1].startswith('"target":'):
                lines.append(ours.stdout.readline())
            times.append(time.perf_counter() - started)
            assert json.loads("".join(lines))["rows"]
        ours.stdin.close()
    return times[1:]


def report_later_lookups(label: str, core: Path, sql: str, addresses: Sequence[str]) -> None:
    first, *later = seconds_in_turn(core, [sql.format(address) for address in addresses])
    usual = statistics.median(later)
    report(f"{label}: the first / a later one", first / usual, "x", at_least=100,
           detail=f"{first * 1e3:.0f} ms / {usual * 1e3:.2f} ms; slowest {max(later) * 1e3:.2f} ms")


@benchmark
def query() -> None:
    """SQL on a core of 10 million objects, of which a sixth have the type that is filtered"""
    with large_heap("lists", 10 * MILLION) as target, core_of(target) as core:
        far = target.info["facts"]["far"]
        leaves = "FROM objects WHERE type = 'Graphs.Leaf'"
        above = f"SELECT count(*) AS count {leaves} AND field(address, 'Number') > {LEAST}"
        their_filter = ["field-above", "Graphs.Leaf", "Number", LEAST]
        referrers = f"SELECT source FROM refs WHERE target = {far}"
        assert rows(core, above) == [oracle("field-above", core, *their_filter[1:])]
        assert [row["source"] for row in rows(core, referrers)] == oracle(
            "referrers", core, far)["sources"]

        beside_clrmd("count by type", core, "SELECT type, count(*) FROM objects GROUP BY type",
                     ["census"])
        beside_clrmd("filter on a field", core, above, their_filter)
        beside_clrmd("referrers", core, referrers, ["referrers", far])
        # What neither the census nor the scan can answer takes a step of SQLite's for each row.
        beside_clrmd("count by type, row by row", core,
                     "SELECT type, count(*), max(size) FROM objects GROUP BY 1", ["census"], None)
        beside_clrmd("filter on a field, row by row", core, f"{above} + 0", their_filter, None)

        addresses = [row["address"] for row in rows(
            core, f"SELECT address {leaves} ORDER BY random() LIMIT {LOOKUPS}")]
        report_later_lookups("referrers", core, "SELECT * FROM refs WHERE target = {}", addresses)
        report_later_lookups("retained size", core,
                             "SELECT retained FROM objects WHERE address = {}", addresses)

        # In this order each index is there while the next, and at last the largest, is built.
        everything = (f"SELECT (SELECT max(size) FROM objects), (SELECT count(*) FROM objects JOIN "
                      f"refs ON target = address WHERE type = 'Graphs.Leaf' AND live), "
                      f"(SELECT max(retained) {leaves})")
        used = peak_megabytes([CLRPEEK, "query", core, everything])
        retained = peak_megabytes([CLRPEEK, "heap", core, "--retained"])
        report("every index: peak memory / heap --retained", used / retained, "x", at_most=1.5,
               detail=f"{used:.0f} MB / {retained:.0f} MB")
