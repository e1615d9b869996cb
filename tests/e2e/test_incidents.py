"""The first verdict on each incident of tests/programs/mono/incidents, and on its healthy twin."""

import json
import re
import resource
from pathlib import Path

import pytest

import mono
from harness import (LATEST, NEWEST, THOROUGH, clrpeek, clrpeek_json, core_of, mono_program, start,
                     start_mono)
from harness.cores import allow_kernel_core, await_kernel_core
from harness.target import TIMEOUT

SOURCES = mono.PROGRAMS / "incidents"
DOTNETS = NEWEST if THOROUGH else [LATEST]
MONOS = mono.VERSIONS if THOROUGH else mono.VERSIONS[:1]
QUICKLY = ["--wait", 0.15]


def cause_of(case):
    """Where the program marks it, as a verdict spells that; or nothing."""
    places = [f"{source.name}:{number}" for source in SOURCES.glob("*.cs")
              for number, line in enumerate(source.read_text().splitlines(), 1)
              if re.search(rf"// cause: (\w+, )*{case}\b", line)]
    return places[0] if places else ""


def launch(runtime, case, **options):
    starter = start_mono if isinstance(runtime, mono.Mono) else start
    return starter(mono_program("incidents", "pdb"), runtime, case, parked=False, **options)


def check(answer, case, kind, words, may_be_in_details=False):
    verdict = answer["verdicts"][0]
    assert verdict["kind"] == kind, answer["verdicts"]
    for expected in words:
        assert expected in verdict["text"]
    story = [verdict["text"], *(verdict["details"] if may_be_in_details else [])]
    assert any(re.search(rf"{cause_of(case)}\b", line) for line in story), story
    assert verdict["advice"] and verdict["evidence"]


def on(cases, only_dotnet):
    return [pytest.param(runtime, case, id=f"{runtime}-{case}") for case in cases
            for runtime in [*DOTNETS, *([] if case in only_dotnet else MONOS)]]


# The kind of the first verdict, and words of its sentence.
LIVE = {
    "DisposesARegistrationUnderALock": ("deadlock", "2 threads wait for each other"),
    "CrossesSemaphores": ("possible-deadlock", "Case.debit", "Case.credit"),
    "HoldsASemaphore": ("stuck", "8 calls", "Case.tokenGate", "probably held by 1 call"),
    "LosesARelease": ("stuck", "5 calls", "Case.debit", "no call is seen to hold it"),
    "HoldsALock": ("stuck", "4 threads", "Case.ledger", '"exporter"'),
    "FillsItsOutput": ("blocked", "3 threads", "a write to standard output", "a full pipe"),
    "AsksASilentPeer": ("blocked", "a socket to 127.0.0.1:"),
    "WantsALockedFile": ("blocked", "a file lock", "index.lock"),
    "AwaitsAChild": ("blocked", "the child process", "(cat)"),
    "AwaitsAChildThatWrites": ("blocked", "(yes), which has filled the pipe"),
    "BlocksOnAsync": ("starvation", "Case.Handle"),
    "LeavesAForegroundThread": ("shutdown", "Main has returned", '"poller"'),
    "WaitsInAnExitHandler": ("shutdown", "a handler"),
    "Backtracks": ("spin", '"validator"', "a regular expression"),
    "WaitsBusily": ("spin", '"poller"', "Case.AwaitFlag"),
    "RetriesAtOnce": ("spin", '"retrier"', "a storm of System.TimeoutException"),
    "FinalizerWantsALock": ("finalizer", "Lease.Finalize"),
    "FinalizerIsSlow": ("finalizer", "Spool.Finalize"),
    "KeepsHandlers": ("leak", "Case.settingsChanged has 3,000 handlers", "Parcel"),
    "KeepsTimers": ("leak", "3,000 timers", "Parcel"),
    "KeepsRegistrations": ("leak", "Case.lifetime has 3,000 registrations", "Parcel"),
    "LosesAConsumer": ("leak", "Case.outbox", "2,999 Parcel", "System.IO.IOException"),
    "NearsItsLimit": ("memory-limit", "hard limit is 128.0 MB", "Case.journal", "Parcel"),
    "FragmentsLargeObjects": ("fragmentation", "the large object heap", "Case.previews"),
    "FragmentsByPins": ("fragmentation", "pinned byte[]", "Case.previews"),
    "LeaksBlocks": ("native-memory", "A native leak", "blocks of 48.8 KB"),
    "LeaksMappedBlocks": ("native-memory", "A native leak", "blocks of 260.0 KB"),
    "KeepsFreedBlocks": ("native-memory", "kept, not leaked"),
    "EmitsAssemblies": ("native-memory", "300 of them are named Proxy*"),
    "KeepsFilesOpen": ("descriptors", "of 400 are open", "files in /", "Case.attachments"),
    "KeepsClosedSockets": ("descriptors", "250 sockets to 127.0.0.1:", "closed by their peers"),
    "PilesUpThreads": ("threads", "520 of them"),
}
# Mono's heap has no limit that we read, and gives each large object a mapping of its own.
ONLY_DOTNET = {"NearsItsLimit", "FragmentsLargeObjects", "FragmentsByPins"}
# One look cannot tell these from work that is only slow.
NEED_TIME = {"HoldsASemaphore", "LosesARelease", "AsksASilentPeer", "WantsALockedFile",
             "AwaitsAChild", "WaitsBusily", "RetriesAtOnce"}


@pytest.mark.parametrize("runtime, case", on(LIVE, ONLY_DOTNET))
def test_an_incident(runtime, case, keep):
    target = keep(launch(runtime, case))
    kind, *words = LIVE[case]
    check(clrpeek_json("report", target, *QUICKLY, status=4), case, kind, words,
          kind in ("deadlock", "possible-deadlock"))
    if case in NEED_TIME or not (THOROUGH or target.runtime):
        return
    core = target.scratch / "core"
    clrpeek("dump", target, "-o", core)
    check(clrpeek_json("report", core, status=4), case, kind, words,
          kind in ("deadlock", "possible-deadlock"))


HEALTHY = ["IdlesAtSignals", "Throttles", "Contends", "ServesIdleClients", "HasAForegroundThread",
           "ComputesInParallel", "Finalizes", "DisposesRegistrations", "WorksOffABacklog", "Caches",
           "FreesBlocks", "HasFilesOpen"]


@pytest.mark.parametrize("runtime, case", on(HEALTHY, ()))
def test_a_healthy_twin(runtime, case, keep):
    answer = clrpeek_json("report", keep(launch(runtime, case)), "--wait", 0.3, status=(0, 3))
    (verdict,) = answer["verdicts"]
    assert verdict["kind"] == ("inconclusive" if answer["unchecked"] else "nothing")
    if case == "Caches":
        assert verdict["kind"] == "nothing"
        (note,) = answer["notes"]
        assert note["kind"] == "heap" and "Case.journal holds" in note["text"]


def test_a_pattern_is_quoted_only_if_asked(keep):
    target = keep(launch(LATEST, "Backtracks"))
    for options, is_quoted in ([], False), (["--strings"], True):
        text = clrpeek("report", target, *QUICKLY, *options, status=4).stdout
        assert ("^([a-z]+)*@$" in text) == is_quoted


@pytest.mark.parametrize("case", ["FillsItsOutput", "KeepsHandlers", "LeaksBlocks"])
def test_another_tools_core_has_no_system_but_still_a_cause(case, keep):
    answer = clrpeek_json("report", keep(core_of(keep(launch(LATEST, case)))), status=4)
    assert "system" not in answer
    check(answer, case, LIVE[case][0], [])


def test_the_system_is_as_proc_has_it(keep):
    target = keep(launch(LATEST, "AwaitsAChildThatWrites"))
    system = clrpeek_json("report", target, "--wait", 0, status=4)["system"]
    links = {int(path.name): str(path.readlink()) for path in Path(f"/proc/{target}/fd").iterdir()}
    assert {each["number"]: each["name"] for each in system["descriptors"]["list"]} == links
    assert system["descriptors"]["limit"] == resource.prlimit(target.pid, resource.RLIMIT_NOFILE)[0]
    (child,) = system["children"]
    assert Path(f"/proc/{child['pid']}/fd/1").readlink().name == links[child["filled_pipe"]]


CRASHES = {
    "FailsFast": ("fail-fast", "Environment.FailFast was called"),
    "FreesTwice": ("abort", "double free"),
    "CallsCollectedDelegate": ("abort", "garbage collected delegate", "Visitor::Invoke'.\"."),
    "WritesWild": ("fault", "SIGSEGV at address 0x2340 in libc"),
    "ReadsWildOnAThread": ("fault", '"parser" got SIGSEGV'),
    "ThrowsFromAsyncVoid": ("exception", "KeyNotFoundException was thrown", "an async void method"),
    "ThrowsFromTimer": ("exception", "System.FormatException", "a timer's callback"),
    "ThrowsDeepDown": ("exception", "System.FormatException"),
    "RecursesInAProperty": ("stack-overflow", '"reader"', "Case.get_Depth"),
    "RecursesInThree": ("stack-overflow", "Case.Term", "Case.Factor", "began in Case.Compile"),
    "FillsTheHeap": ("out-of-memory", "hard limit of 128.0 MB", "Case.journal", "Parcel"),
    "AsksForTooMuch": ("out-of-memory", "an allocation failed"),
    "StartsAThreadTooMany": ("no-thread", "descriptors", "Case.attachments"),
}
# After the others, Mono exits with no core.
MONO_CRASHES = {"FailsFast", "FreesTwice", "WritesWild", "ReadsWildOnAThread"}


@pytest.mark.parametrize("runtime, case", on(CRASHES, set(CRASHES) - MONO_CRASHES))
def test_a_crash(runtime, case, keep):
    # With no descriptor left, the runtime cannot start createdump.
    by_kernel = isinstance(runtime, mono.Mono) or case == "StartsAThreadTooMany"
    settings = {"DOTNET_EnableWriteXorExecute": "0", "DOTNET_DbgMiniDumpName": "crash.core",
                "DOTNET_DbgEnableMiniDump": str(int(not by_kernel))}
    target = keep(launch(runtime, case, env=settings))
    if by_kernel:
        allow_kernel_core(target, max_bytes=1 << 30)
    target.send("go")
    assert target.process.wait(TIMEOUT) < 0, target.stderr()
    core = await_kernel_core(target) if by_kernel else target.scratch / "crash.core"
    answer = clrpeek_json("report", core, status=4)
    cause, *words = CRASHES[case]
    check(answer, case, "crash", words)
    assert answer["death"]["cause"] == cause
    if case == "ReadsWildOnAThread":
        # Mono faults again as it reports this one, and then the first address is lost.
        assert answer["death"].get("address", target.runtime or "0x5670") == "0x5670"
    assert "4111-secret" not in json.dumps(answer)
    if case == "FailsFast" and target.runtime:
        assert "balance 4111-secret" in clrpeek("report", core, "--strings", status=4).stdout
