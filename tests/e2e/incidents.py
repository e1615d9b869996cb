"""Starts a program that is in trouble, and checks the first verdict on it."""

import json
import re

import pytest

import csharp
import mono
from harness import LATEST, NEWEST, THOROUGH, clrpeek, clrpeek_json, mono_program, start, start_mono
from harness.cores import allow_kernel_core, await_kernel_core
from harness.target import TIMEOUT

FOR_DOTNET = csharp.PROGRAMS / "samples"
SOURCES = [*(mono.PROGRAMS / "incidents").glob("*.cs"), *FOR_DOTNET.glob("*.cs")]
DOTNETS = NEWEST if THOROUGH else [LATEST]
MONOS = mono.VERSIONS if THOROUGH else mono.VERSIONS[:1]
QUICKLY = ["--wait", 0.15]


def on(cases, only_dotnet, mono_if_thorough=()):
    def monos(case):
        return [] if case in only_dotnet or (case in mono_if_thorough and not THOROUGH) else MONOS

    return [pytest.param(runtime, case, id=f"{runtime}-{case}") for case in cases
            for runtime in [*DOTNETS, *monos(case)]]


def cause_of(case):
    """Where the program marks it, as a verdict spells that; or nothing."""
    places = [f"{source.name}:{number}" for source in SOURCES
              for number, line in enumerate(source.read_text().splitlines(), 1)
              if case in line.partition("// cause: ")[2].split(", ")]
    return places[0] if places else ""


def launch(runtime, case, **options):
    if (FOR_DOTNET / case).with_suffix(".cs").exists():
        return start("samples", runtime, case, **options)
    starter = start_mono if isinstance(runtime, mono.Mono) else start
    return starter(mono_program("incidents", "pdb"), runtime, case, parked=False, **options)


def check(answer, case, kind, words):
    verdict = answer["verdicts"][0]
    assert verdict["kind"] == kind, answer["verdicts"]
    for expected in words:
        assert expected in verdict["text"], verdict["text"]
    assert re.search(rf"{cause_of(case)}\b", verdict["text"]), verdict["text"]
    assert verdict["advice"] and verdict["evidence"]
    if kind == "starvation":
        # In each of these programs, at most one worker is elsewhere.
        blocked, there = re.search(r"(\d+) of its .* (\d+) of them", verdict["text"]).groups()
        assert int(there) >= int(blocked) - 1


def check_live_and_dumped(target, case, kind, *words, needs_time=False):
    check(clrpeek_json("report", target, *QUICKLY, status=4), case, kind, words)
    if needs_time or not (THOROUGH or target.runtime):
        return
    core = target.scratch / "core"
    clrpeek("dump", target, "-o", core)
    check(clrpeek_json("report", core, status=4), case, kind, words)


def check_health(target):
    answer = clrpeek_json("report", target, "--wait", 0.3, status=(0, 3))
    (verdict,) = answer["verdicts"]
    assert verdict["kind"] == ("inconclusive" if answer["unchecked"] else "nothing")
    return answer


def check_crash(runtime, case, keep, cause, *words):
    """Gives the report and the core."""
    # With no descriptor left, the runtime cannot start createdump.
    by_kernel = isinstance(runtime, mono.Mono) or cause == "no-thread"
    settings = {"DOTNET_EnableWriteXorExecute": "0", "DOTNET_DbgMiniDumpName": "crash.core",
                "DOTNET_DbgEnableMiniDump": str(int(not by_kernel))}
    target = keep(launch(runtime, case, env=settings))
    if by_kernel:
        allow_kernel_core(target, max_bytes=1 << 30)
    target.send("go")
    assert target.process.wait(TIMEOUT) < 0, target.stderr()
    core = await_kernel_core(target) if by_kernel else target.scratch / "crash.core"
    answer = clrpeek_json("report", core, status=4)
    check(answer, case, "crash", words)
    assert answer["death"]["cause"] == cause
    assert "memory-limit" not in [verdict["kind"] for verdict in answer["verdicts"]]
    assert "4111-secret" not in json.dumps(answer)
    return answer, core
