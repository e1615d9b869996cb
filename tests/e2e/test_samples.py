"""The first verdict on each of the incidents that are modelled on public bug reports."""

import pytest

import mono
from harness import THOROUGH, clrpeek_json
from incidents import QUICKLY, check, check_crash, check_health, check_live_and_dumped, launch, on

# The kind of the first verdict, and words of its sentence.
LIVE = {
    "BlockedFinalizer.Run": ("finalizer", "Session.Finalize", "4,00"),
    "ChannelBacklog.Run": ("leak", "ChannelBacklog.events", "9,990 Event",
                           "FormatException in ChannelBacklog.Consume"),
    "ConsolePipe.Run": ("blocked", "5 threads", "a write to standard output", "a full pipe"),
    "DiTransients.Run": ("leak", "a scope of the service container", "mostly UnitOfWork"),
    "ForegroundThread.Run": ("shutdown", "Main has returned", '"flusher"'),
    "HttpPool.Run": ("pool", "30 calls", "its limit is 2", "HttpPool.forgotten"),
    "LazyStarves.Run": ("starvation", "LazyStarves.Handle", "Connect", "blocks on a task"),
    "LinkedTokens.Run": ("leak", "20,000 linked token sources", "LinkedTokens.stopping"),
    "LohFragments.Run": ("fragmentation", "the large object heap", "LohFragments.thumbnails"),
    "MallocArenas.Run": ("native-memory", "kept, not leaked"),
    "RegexSpin.Run": ("spin", "RegexSpin.Validate", "a regular expression"),
    "RegistrationDeadlock.Run": ("deadlock", '"enter"', '"cancel"'),
    "SocketLeak.Run": ("descriptors", "of 400 are open", "300 HttpClient handlers"),
    "StaticCtorTask.Run": ("deadlock", "static Settings"),
    "UnseenDeadlocks.Semaphore": ("possible-deadlock", "UnseenDeadlocks.semaphores (0x"),
    "XmlAssemblies.Run": ("native-memory", "220 of them are named Microsoft.GeneratedCode"),
}
if THOROUGH:
    LIVE |= {
        "ConsolePipe.Direct": ("blocked", "4 threads", "a write to standard output"),
        "MallocArenas.Leak": ("native-memory", "A native leak", "blocks of 31."),
        "RegexSpin.Compiled": LIVE["RegexSpin.Run"],
    }
ONLY_DOTNET = {"ChannelBacklog.Run", "ConsolePipe.Run", "ConsolePipe.Direct", "DiTransients.Run",
               "HttpPool.Run", "LohFragments.Run", "SocketLeak.Run", "XmlAssemblies.Run"}
# test_incidents.py has the like of the others on Mono.
ALWAYS_ON_MONO = {"StaticCtorTask.Run"}


@pytest.mark.parametrize("runtime, case", on(LIVE, ONLY_DOTNET, set(LIVE) - ALWAYS_ON_MONO))
def test_a_sample(runtime, case, keep):
    arenas = {"MALLOC_ARENA_MAX": "8"} if case.startswith("MallocArenas") else {}
    check_live_and_dumped(keep(launch(runtime, case, env=arenas)), case, *LIVE[case])


@pytest.mark.parametrize("runtime, case", on(["UnseenDeadlocks.Spin"], ()))
def test_crossed_spin_locks(runtime, case, keep):
    answer = clrpeek_json("report", keep(launch(runtime, case)), *QUICKLY, status=4)
    # Only exact roots tell which lock a thread wants, and so who has it.
    if answer["threads"]["possible_deadlocks"]:
        assert not isinstance(runtime, mono.Mono)
        check(answer, case, "possible-deadlock", ["2 threads wait for each other"])
    else:
        check(answer, case, "stuck", ["and 1 more have waited", "a SpinLock"])


@pytest.mark.parametrize("runtime, case", on(["LockedParallelFor.Run"], (),
                                             ["LockedParallelFor.Run"]))
def test_a_healthy_sample(runtime, case, keep):
    check_health(keep(launch(runtime, case)))


CRASHES = {
    "CollectedDelegate.Run": ("abort", "garbage collected delegate", "CollectedDelegate+Compare"),
    "FailFast.Run": ("fail-fast", "Environment.FailFast was called in FailFast.Check"),
    "FinalizerThrows.Run": ("exception", "System.NullReferenceException", "it left a finalizer"),
    "NativeFault.Run": ("fault", "SIGSEGV at address 0x10 in libc", "to NativeFault.strlen"),
    "OomLimit.Run": ("out-of-memory", "hard limit of 128.0 MB", "OomLimit.history", "Upload"),
    "StackOverflow.Run": ("stack-overflow", "recursion StackOverflow.Resolve",
                          "-> StackOverflow.Expand", "began in StackOverflow.Load"),
    "StackOverflowWide.Run": ("stack-overflow", "StackOverflowWide.Walk", "KB a turn"),
    "ThreadStartOom.Run": ("no-thread", "descriptors", "ThreadStartOom.logs"),
}
if THOROUGH:
    CRASHES["StackOverflowWide.Deep"] = ("exception", "System.FormatException")
# After the others, Mono exits with no core.
MONO_CRASHES = {"FailFast.Run", "NativeFault.Run"}


@pytest.mark.parametrize("runtime, case", on(CRASHES, set(CRASHES) - MONO_CRASHES, MONO_CRASHES))
def test_a_sample_that_crashes(runtime, case, keep):
    check_crash(runtime, case, keep, *CRASHES[case])
