"""The first verdict on each incident of tests/programs/mono/incidents, and on its healthy twin."""

import os
import resource
from pathlib import Path

import pytest

import mono
from harness import LATEST, Target, clrpeek, clrpeek_json, core_of, wait_until
from harness.heaps import IDLE_COMPILER
from harness.schemas import parse_answer
from harness.steps import events, stepped, words_of
from harness.target import TIMEOUT
from incidents import (QUICKLY, check, check_crash, check_health, check_live_and_dumped, launch,
                       on)

# The kind of the first verdict, and words of its sentence.
LIVE = {
    "DisposesARegistrationUnderALock": ("deadlock", "2 threads wait for each other", '"closer"'),
    "CrossesSemaphores": ("possible-deadlock", "Case.debit", "Case.credit"),
    "CrossesAsyncSemaphores": ("possible-deadlock", "Case.debit", "Case.credit", "Case.Refund"),
    "ReentersASemaphore": ("stuck", "1 thread", "Case.tokenGate"),
    "HoldsASemaphore": ("stuck", "8 calls", "Case.tokenGate", "probably held by 1 call"),
    "LosesARelease": ("stuck", "5 calls", "Case.debit", "no call is seen to hold it"),
    "HoldsALock": ("stuck", "4 threads", "Case.ledger", '"exporter"'),
    "FillsItsOutput": ("blocked", "3 threads", "a write to standard output", "a full pipe"),
    "AsksASilentPeer": ("blocked", "a socket to 127.0.0.1:"),
    "FloodsADeafPeer": ("blocked", "a write to descriptor", "a socket to 127.0.0.1:"),
    "WantsALockedFile": ("blocked", "a file lock", "index.lock"),
    "AwaitsAChild": ("blocked", "the child process", "(cat)"),
    "AwaitsAChildThatWrites": ("blocked", "(yes), which has filled the pipe"),
    "ReadsTheWrongPipe": ("blocked", "(sh), which has filled the pipe"),
    "BlocksOnAsync": ("starvation", "Case.Handle"),
    "WaitsForQueuedWork": ("starvation", "Case.Split"),
    "ConsumesOnEveryWorker": ("starvation", "Case.Consume"),
    "LeavesAForegroundThread": ("shutdown", "Main has returned", '"poller"'),
    "WaitsInAnExitHandler": ("shutdown", "a handler"),
    "ExitsUnderALock": ("shutdown", "a handler"),
    "Backtracks": ("spin", '"validator"', "a regular expression"),
    "WaitsBusily": ("spin", '"poller"', "Case.AwaitFlag", "computes nothing"),
    "SkipsItsStep": ("spin", '"parser"', "can turn and change nothing"),
    "FollowsACycle": ("spin", '"walker"', "computes nothing"),
    "SearchesADamagedSet": ("spin", '"finder"', "a dictionary or a set"),
    "RetriesAtOnce": ("spin", '"retrier"', "a storm of System.TimeoutException"),
    "FinalizerWantsALock": ("finalizer", "Lease.Finalize"),
    "FinalizerIsSlow": ("finalizer", "Spool.Finalize"),
    "AwaitsFinalizersUnderALock": ("finalizer", "Lease.Finalize", "which waits for finalizers"),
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
             "AwaitsAChild", "WaitsBusily", "RetriesAtOnce", "CrossesAsyncSemaphores",
             "ReentersASemaphore", "SkipsItsStep", "FollowsACycle", "SearchesADamagedSet",
             "FloodsADeafPeer"}
# These differ from another case only in the rule that they meet, so one runtime will do as a rule.
MONO_IF_THOROUGH = {"ReentersASemaphore", "ReadsTheWrongPipe", "WaitsForQueuedWork",
                    "ConsumesOnEveryWorker", "ExitsUnderALock", "SkipsItsStep",
                    "SearchesADamagedSet", "AwaitsFinalizersUnderALock", "CrossesAsyncSemaphores",
                    "AwaitsTwoSignals", "SharesSpinLocks", "AwaitsOnEveryWorker",
                    "FeedsAForegroundThread", "WalksAListOften", "Computes", "RetriesAfterAPause",
                    "StaysWithinBounds", "FollowsACycle"}


@pytest.mark.parametrize("runtime, case", on(LIVE, ONLY_DOTNET, MONO_IF_THOROUGH))
def test_an_incident(runtime, case, keep):
    check_live_and_dumped(keep(launch(runtime, case)), case, *LIVE[case],
                          needs_time=case in NEED_TIME)


# The kind of a note that it has to get, and words of that.
HEALTHY = {
    **dict.fromkeys(["IdlesAtSignals", "AwaitsTwoSignals", "Throttles", "Contends",
                     "SharesSpinLocks", "ServesIdleClients", "AwaitsOnEveryWorker",
                     "HasAForegroundThread", "ComputesInParallel", "RetriesAfterAPause",
                     "Finalizes", "DisposesRegistrations", "WorksOffABacklog", "FreesBlocks",
                     "HasFilesOpen", "StaysWithinBounds"], ()),
    "PollsInTheForeground": ("shutdown", '"poller"'),
    "FeedsAForegroundThread": ("shutdown", '"consumer"'),
    "Computes": ("busy", '"solver"', "has not left that method"),
    "WalksAListOften": ("busy", '"walker"'),
    "FillsADictionary": ("busy", '"counter"'),
    "Caches": ("heap", "Case.journal holds"),
}


@pytest.mark.parametrize("runtime, case", on(HEALTHY, (), MONO_IF_THOROUGH))
def test_a_healthy_twin(runtime, case, keep):
    answer = check_health(keep(launch(runtime, case)))
    if HEALTHY[case]:
        kind, *words = HEALTHY[case]
        (note,) = [each for each in answer["notes"] if each["kind"] == kind]
        assert all(each in note["text"] for each in words), note
    if case == "Caches":
        assert not answer["unchecked"]


def test_a_spin_is_seen_in_a_thread_that_mostly_waits_for_a_cpu(keep, tmp_path):
    # A stop that meets the compiler is made again, and would then have to wait for that thread.
    target = keep(launch(LATEST, "WaitsBusily", env=IDLE_COMPILER))
    (tid,) = (tid for tid, each in target.thread_status().items() if each["Name"] == "poller")
    words = words_of("report PID --wait 0.05 --json", target)
    with stepped(words, tmp_path, ("read-after", 1), "stall") as process:
        wait_until(lambda: events(tmp_path)["acted"], "the stop is over")
        with Target(["sh", "-c", "while :; do :; done"]) as rival:
            for each in tid, rival.pid:
                os.sched_setaffinity(each, [max(os.sched_getaffinity(0))])
            os.setpriority(os.PRIO_PROCESS, tid, 19)
            answer = parse_answer("report", process.communicate(timeout=TIMEOUT)[0])
    kind, *words = LIVE["WaitsBusily"]
    check(answer, "WaitsBusily", kind, words)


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
    "WritesWild": ("fault", "SIGSEGV at address 0x2340 in libc", "a call to Case.memset"),
    "ReadsWildOnAThread": ("fault", '"parser" got SIGSEGV'),
    "WritesWildByItself": ("exception", "used a bad pointer"),
    "ThrowsFromAsyncVoid": ("exception", "KeyNotFoundException was thrown", "an async void method"),
    "ThrowsFromTimer": ("exception", "System.FormatException", "a timer's callback"),
    "ThrowsDeepDown": ("exception", "System.FormatException"),
    "RecursesInAProperty": ("stack-overflow", '"reader"', "Case.get_Depth"),
    "RecursesInThree": ("stack-overflow", "Case.Term", "Case.Factor", "began in Case.Compile"),
    "RecursesAtRandom": ("stack-overflow", "Case.Enter", "began in Case.Crawl"),
    "FillsTheHeap": ("out-of-memory", "hard limit of 128.0 MB", "Case.journal", "Parcel"),
    "AsksForTooMuch": ("out-of-memory", "an allocation failed"),
    "StartsAThreadTooMany": ("no-thread", "descriptors", "Case.attachments"),
}
# After the others, Mono exits with no core.
MONO_CRASHES = {"FailsFast", "FreesTwice", "WritesWild", "ReadsWildOnAThread"}


@pytest.mark.parametrize("runtime, case", on(CRASHES, set(CRASHES) - MONO_CRASHES))
def test_a_crash(runtime, case, keep):
    answer, core = check_crash(runtime, case, keep, *CRASHES[case])
    is_mono = isinstance(runtime, mono.Mono)
    if case == "ReadsWildOnAThread":
        # Mono faults again as it reports this one, and then the first address is lost.
        assert answer["death"].get("address", "0x5670" if is_mono else None) == "0x5670"
    if case == "FailsFast" and not is_mono:
        assert "balance 4111-secret" in clrpeek("report", core, "--strings", status=4).stdout
