"""Runtime-async on .NET 11, against what the programs' source says of their awaits."""

import json
import socket
import struct

import pytest
from harness import clrpeek, clrpeek_json, core_of, elfcore, program, start, wait_until
from harness.faults import TARGET
from harness.heaps import assert_heap_same_as_clrmd
from harness.profiles import count, read_folded
from harness.runtime_async import OPTIMISED, READY_TO_RUN, RUNTIME, STATE_MACHINES, UNOPTIMISED
from harness.waits import by_name, settle
from harness.workloads import loaded_server
from test_async import assert_as_recorded, counted, short_name
from test_missing_pages import leave_out_pages

FORMS = [UNOPTIMISED, OPTIMISED, READY_TO_RUN]
ORDER, REFUND = (f"continuation of Program.{name}(string, long)" for name in ("Order", "Refund"))
UNKNOWN = "unknown async callers"
# In a continuation, and in the record of an await that it points to.
NEXT, RESUME_INFO = 8, 16


@pytest.fixture(scope="module")
def resumed():
    with UNOPTIMISED.start("resumed") as target:
        yield target


@pytest.fixture(scope="module")
def core(resumed):
    with core_of(resumed) as path:
        yield path


def objects_of(source, method):
    (chain,) = clrpeek_json("async", source, "--match", method)["chains"]
    return [int(frame["object"], 16) for frame in chain["frames"]]


def awaiting(thread):
    """The frame before the logical callers, and each of those with its line."""
    frames = thread["frames"]
    places = [i for i, frame in enumerate(frames) if frame.get("awaiting")]
    assert places == list(range(places[0], places[-1] + 1))
    return short_name(frames[places[0] - 1]), [(short_name(frames[i]), frames[i].get("line"))
                                               for i in places]


def named(answer, name):
    return next(thread for thread in answer["threads"] if thread.get("name") == name)


# ---- Chains ----

@pytest.mark.parametrize("form", [STATE_MACHINES, *FORMS], ids=str)
def test_chains_are_those_of_the_source(form, keep):
    """Its async iterators and async void methods are state machines in every form."""
    target = keep(form.start("awaits"))
    assert_as_recorded(clrpeek_json("async", target), target, form.runtime_async)
    assert_as_recorded(clrpeek_json("async", keep(core_of(target))), target, form.runtime_async)
    types = [entry["name"] for entry in clrpeek_json("heap", target)["types"]]
    assert ("continuation of Optimised.Cases.Leaf(Optimised.Trail)" in types) == form.runtime_async


@pytest.mark.parametrize("form", FORMS, ids=str)
def test_chains_whose_head_is_a_method(form, keep):
    target = keep(form.start("resumed", "odd"))
    line = target.info["facts"]
    answer = clrpeek_json("async", target, status=0 if form is not OPTIMISED else 3)
    leaf = ("Leaf", line["Leaf"])
    assert set(counted(answer)) == {
        ("completion-source", (leaf, ("Wrapped", line["Wrapped"]))),
        ("completion-source", (leaf, ("Quiet", line["Quiet"]))),
        ("thread", (("Posted", line["Posted"]),)),
        ("completion-source", (("Task.WaitAsync", None),
                               ("Twice", None if form is OPTIMISED else line["Twice"])))}
    problems = {short_name(frame) for chain in answer["chains"] for frame in chain["frames"]
                if "line_problem" in frame}
    assert problems == ({"Twice"} if form is OPTIMISED else set())


@pytest.mark.parametrize("shape, verdict, status", [
    ("plain", "certain", 4), ("second-branch", "certain", 4), ("token", "possible", 3),
    ("any", None, 0)])
def test_cycles(shape, verdict, status, keep):
    target = keep(UNOPTIMISED.start("awaits", "cycle", shape))
    chain = clrpeek_json("async", target, status=status)["chains"][0]
    assert chain.get("deadlock") == verdict
    assert not verdict or {"Ping", "Pong"} <= set(map(short_name, chain["frames"]))


def block(keep, kind, *waiters):
    target = keep(UNOPTIMISED.start("resumed", "block", kind, parked=False))
    tids = {thread["name"]: thread["tid"] for thread in target.info["threads"]}
    settle(target, tids, waiters)
    return target, tids


@pytest.mark.parametrize("kind", ["inner-context", "outer-context"])
def test_sync_over_async(kind, keep):
    target, tids = block(keep, kind, "waiter")
    answer = clrpeek_json("threads", target)
    (problem,) = answer["problems"]
    assert (problem["kind"], problem["tid"]) == ("sync-over-async", tids["waiter"])
    assert ("Blocked.Load(" if kind == "inner-context" else "Blocked.Handle(") in str(problem)


def test_a_thread_waits_for_the_one_that_runs_its_chain(keep):
    target, tids = block(keep, "no-context", "waiter")
    answer = clrpeek_json("threads", target)
    wait = by_name(answer, tids)["waiter"]["waits_for"]
    assert (wait["owners"], answer["problems"]) == ([tids["runner"]], [])
    assert wait["method"] == "Blocked.Handle(bool, bool)"


def test_a_deadlock_through_both_kinds_of_method(keep):
    target, tids = block(keep, "join", "waiter", "runner")
    assert len(objects_of(target, "Blocked.Begin")) == 4, "three methods, and the thread that waits"
    assert "<Machine>" in clrpeek("heap", target, "--top", 0).stdout
    for source in target, keep(core_of(target)):
        deadlocks = clrpeek_json("threads", source, status=4)["deadlocks"]
        assert [*map(sorted, deadlocks)] == [sorted(tids.values())]


# ---- The heap ----

def test_continuations_are_counted_by_method(resumed, core):
    answer = assert_heap_same_as_clrmd(core)
    counts = {entry["name"]: entry["count"] for entry in answer["types"] if "loads" not in entry}
    assert (counts[ORDER], counts[REFUND]) == (5, 3)
    tables = {elfcore.Core(core).read(objects_of(core, name)[0], 8) for name in ("Order", "Refund")}
    assert len(tables) == 1, "the two methods no longer share a type"
    assert f"{REFUND}\n" in clrpeek("heap", resumed, "--top", 0).stdout


def test_why_names_the_method_and_its_variable(resumed):
    text = clrpeek("why", resumed, "Program.Basket").stdout
    assert [line.split(None, 2)[1:] for line in text.splitlines()[-2:]] == [
        [".Next", ORDER], [".basket", "Program.Basket"]]
    assert f"3 instances of {REFUND}" in clrpeek("why", resumed, REFUND).stdout


def test_diff(keep, tmp_path):
    target = keep(UNOPTIMISED.start("resumed"))
    saved = tmp_path / "before.json"
    saved.write_text(json.dumps(clrpeek_json("heap", target)))
    target.ask("10")
    target.wait_parked()
    deltas = {entry["name"]: entry["count_delta"]
              for entry in clrpeek_json("diff", saved, target)["types"]}
    assert deltas[ORDER] == 10 and REFUND not in deltas


def fields_of(source, method, status=0):
    address = hex(objects_of(source, method)[0])
    (shown,) = clrpeek_json("show", source, address, status=status)["objects"]
    assert shown["type"] == f"continuation of Program.{method}(string, long)"
    return shown["fields"]


@pytest.mark.parametrize("form", [UNOPTIMISED, OPTIMISED], ids=str)
def test_show_names_the_saved_variables(form, keep):
    target = keep(form.start("resumed"))
    for source in target, keep(core_of(target)):
        order, refund = fields_of(source, "Order"), fields_of(source, "Refund")
        assert (order["customer"], order["number"]) == ("Ada", 42)
        assert (refund["payer"], refund["amount"]) == ("Grace", 7)
        (basket,) = (name for name, value in order.items() if "Program.Basket" in str(value))
        assert order[basket]["fields"] == {"Items": 3}
        # The optimiser keeps a new object in a temporary of its own.
        assert basket == "basket" if form is UNOPTIMISED else basket.startswith("offset")


def test_show_says_that_precompiled_code_names_no_variables(keep):
    fields = fields_of(keep(READY_TO_RUN.start("resumed")), "Order", status=3)
    assert "Ada" in fields.values() and "precompiled" in str(fields["saved variables"])


def test_verify(resumed, core):
    assert clrpeek_json("verify", resumed)["problems"] == []
    order = objects_of(core, "Order")[0]
    basket = int(fields_of(core, "Order")["basket"]["object"], 16)
    memory = elfcore.Core(core)
    slot = order + memory.read(order, 72).index(struct.pack("<Q", basket))
    for address, value, words in [(slot, basket + 8, "basket refers to"),
                                  (order + RESUME_INFO, 0x1000, "leads to no method"),
                                  (order + RESUME_INFO, basket, "leads to no method"),
                                  (order, basket, "is no type")]:
        with memory.overwritten(address, struct.pack("<Q", value)):
            (problem,) = clrpeek_json("verify", core, status=4)["problems"]
            assert words in problem["problem"] and f"{order:#x}" in str(problem)
    assert clrpeek_json("verify", core)["problems"] == []


def test_a_core_that_leaves_precompiled_awaits_to_their_file(keep):
    """createdump often does, and the file's addresses are not relocated."""
    core = keep(core_of(keep(READY_TO_RUN.start("resumed"))))
    chains, memory = clrpeek_json("async", core)["chains"], elfcore.Core(core)
    record = memory.read_number(objects_of(core, "Order")[0] + RESUME_INFO, 8)
    with memory.without(record & ~0xfff, 0x1000):
        assert memory.read(record, 16) is None
        assert clrpeek_json("async", core)["chains"] == chains
        assert clrpeek_json("verify", core)["problems"] == []


# ---- Logical callers ----

@pytest.mark.parametrize("form", FORMS, ids=str)
def test_the_stack_of_a_resumed_method(form, keep):
    target = keep(form.start("resumed"))
    line = target.info["facts"]
    callers = ("Inner", [("Middle", line["Middle"]), ("Outer", line["Outer"])])
    for arguments in [target], [target, "--args"], [keep(core_of(target))]:
        assert awaiting(named(clrpeek_json("stack", *arguments), "resumed")) == callers
    assert awaiting(named(clrpeek_json("report", target)["stack"], "resumed")) == callers
    assert f"  [awaiting]  at /src/clrpeek/tests/programs/resumed/Program.cs:{line['Outer']}\n" \
        in clrpeek("stack", target).stdout


@pytest.mark.parametrize("damage", ["cycle", "wild"])
def test_a_damaged_chain_is_marked(damage, core):
    _, middle, outer = objects_of(core, "Program.Outer")
    value = middle if damage == "cycle" else 0x1000
    with elfcore.Core(core).overwritten(outer + NEXT, struct.pack("<Q", value)):
        callers = awaiting(named(clrpeek_json("stack", core, status=3), "resumed"))[1]
        assert [name for name, _ in callers[:2] + callers[-1:]] == ["Middle", "Outer", UNKNOWN]
        assert f"[{UNKNOWN}]" in clrpeek("stack", core, status=3).stdout
        (chain,) = clrpeek_json("async", core, "--match", "Program.Outer", status=3)["chains"]
        assert chain["frames"][-1]["method"] == "[unknown async methods]"


def test_a_missing_page_gives_the_same_answer_or_a_partial_one(core, tmp_path):
    commands = [[name, TARGET] for name in ("async", "stack", "heap", "verify")]
    leave_out_pages(core, [*commands, ["show", TARGET, ORDER]], 40, tmp_path)


def test_what_is_guessed_among_frozen_objects_is_no_damage(core):
    """Each RuntimeType holds the address of a type, and so can pass for the start of an object."""
    types = {entry["name"]: entry.get("id") for entry in clrpeek_json("heap", core)["types"]}
    with elfcore.Core(core).without(int(types["System.RuntimeType"], 16), 64):
        assert clrpeek_json("verify", core, status=3)["problems"] == []


def test_the_stack_of_a_method_that_runs_on(keep):
    """By the time that the stack is walked, Loop is often at its other await."""
    target = keep(UNOPTIMISED.start("resumed", "busy", parked=False))
    line = target.info["facts"]
    seen = []

    def has_seen_enough():
        for thread in clrpeek_json("stack", target, status=(0, 3))["threads"]:
            if "Program.Work()" in str(thread) and UNKNOWN not in str(thread):
                side, callers = awaiting(thread)
                assert callers == [(f"Calls{side}", line[f"Calls{side}"]),
                                   ("Loop", line[f"Loop {side.lower()}"])]
                seen.append(side)
        return len(seen) >= 20 and len(set(seen)) == 2

    wait_until(has_seen_enough, "both methods have been caught at work")


def callers_of_work(target, path, *options):
    """Counts the samples at work that have their callers, and those that say they have not."""
    clrpeek("record", target, "-o", path, "--duration", 0.7, "--rate", 499, *options, status=(0, 3))
    known = unknown = 0
    for stack, samples in read_folded(path.read_text()).items():
        names = [name.partition("(")[0] for name in stack]
        if "Program.Work" not in names or {"[broken stack]", "[unknown caller]"} & set(names):
            continue
        work = names.index("Program.Work")
        side = names[work - 1].removeprefix("Program.")
        # The stub that resumes is a dynamic method, which the profiler may be unable to name.
        if names[work - 2] == "[unloadable code]":
            unknown += samples
            continue
        callers = stack[names.index("IL_STUB_AsyncResume") + 1:work - 1]
        if callers == (f"[{UNKNOWN}]",):
            unknown += samples
            continue
        # Loop has two awaits, and may have gone on to the other.
        line = target.info["facts"][f"Calls{side}"]
        assert callers == ("Program.Loop(bool, System.Threading.ManualResetEventSlim) [awaiting]",
                           f"Program.Calls{side}(int) [awaiting] (Program.cs:{line})")
        known += samples
    return known, unknown


@pytest.mark.parametrize("options", [[], ["--stop-threads"]], ids=["kernel", "stops"])
def test_the_profile_of_resumed_methods(options, keep, tmp_path):
    target = keep(UNOPTIMISED.start("resumed", "busy", parked=False))

    def is_mostly_known():
        known, unknown = callers_of_work(target, tmp_path / "out.folded", *options)
        return known > 20 and known > 4 * unknown

    wait_until(is_mostly_known, "a profile has the callers")


def test_callers_that_a_collection_may_have_moved_are_unknown(keep, tmp_path):
    target = keep(UNOPTIMISED.start("resumed", "busy", "collect", parked=False))
    wait_until(lambda: callers_of_work(target, tmp_path / "out.folded")[1],
               "a sample is read after a collection")


def test_top(resumed):
    methods = {}

    def has_sample():
        answer = clrpeek_json("top", resumed, "--duration", 0.3, "--wall", status=(0, 3))
        methods.clear()
        methods.update((method["method"], method) for method in answer["methods"])
        return "Park.Here()" in methods and f"[{UNKNOWN}]" not in methods

    wait_until(has_sample, "the thread is sampled while the runtime suspends nothing")
    tasks = "System.Threading.Tasks.Task"
    outer = methods[f"Program.Outer({tasks}, {tasks}) [awaiting]"]
    assert outer["own"] == 0 < outer["total"] == methods[f"Program.Inner({tasks})"]["total"]


# ---- ASP.NET Core ----

@pytest.mark.parametrize("form", [STATE_MACHINES, UNOPTIMISED], ids=str)
def test_hung_requests(form, keep):
    target = keep(form.start("hung_web", parked=False))
    port = int(target.info["facts"]["url"].rsplit(":", 1)[1])
    for order in range(12):
        client = keep(socket.create_connection(("127.0.0.1", port)))
        client.sendall(b"GET /orders/%d HTTP/1.1\r\nHost: shop\r\n\r\n" % order)
    line = int(target.ask("12"))
    target.wait_parked()
    with target.stopped():
        chains = clrpeek_json("async", target)["chains"]
    hung = [chain for chain in chains if chain["awaits"]["kind"] == "semaphore"]
    assert sum(chain["count"] for chain in hung) == 12 and chains[0] in hung
    for chain in hung:
        assert [short_name(frame) for frame in chain["frames"][:2]] == ["Query", "GetOrder"]
        assert chain["frames"][0]["line"] == line
        assert "KestrelConnection" in chain["frames"][-1]["method"]
    # The channel is that of the watcher of the settings' files.
    kinds = {chain["awaits"]["kind"] for chain in chains}
    assert kinds - {"channel"} == {"semaphore", "socket", "pipe"}


def test_a_server_under_load(keep, tmp_path):
    """A thread that is caught in the allocator, or between two methods, makes an answer partial."""
    server = keep(loaded_server(RUNTIME, runtime_async=True))
    partial = (0, 3)

    def has(command, *parts):
        text = clrpeek(command, server, *(["--top", 0] if command != "stack" else []),
                       status=partial).stdout
        return any(all(part in line for part in parts) for line in text.splitlines())

    def has_profile():
        path = tmp_path / "out.folded"
        clrpeek("record", server, "-o", path, "--duration", 0.5, "--rate", 499, status=partial)
        return count(read_folded(path.read_text()), "IL_STUB_AsyncResume", "[awaiting]")

    wait_until(lambda: has("async", "HttpProtocol.ProcessRequests<"), "a connection is pending")
    wait_until(lambda: has("heap", "continuation of Web.Program.ListAsync(int)"), "one is counted")
    wait_until(has_profile, "a sample has logical callers")
    wait_until(lambda: has("stack", "[awaiting]"), "a stack has logical callers")
    assert clrpeek_json("verify", server, status=partial)["problems"] == []
    report = clrpeek_json("report", server, status=(0, 3, 4))  # a busy machine may starve its pool
    assert not any(verdict["kind"] == "deadlock" for verdict in report["verdicts"])


def test_an_await_is_one_place_in_every_tier_of_its_method(keep):
    eager = {"DOTNET_TC_BackgroundWorkerTimeoutMs": "0", "DOTNET_TC_CallCountingDelayMs": "0"}
    target = keep(start(program("awaits", True), RUNTIME, "steps", 200_000, env=eager))
    assert [chain["count"] for chain in clrpeek_json("async", target)["chains"]] == [200_000]
