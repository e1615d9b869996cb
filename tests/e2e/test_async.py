"""`clrpeek async`, against the chains that programs record of themselves, and against SOS."""

import collections
import itertools
import re
import socket

import pytest

import dotnet
import mono
from harness import LATEST, clrpeek, clrpeek_json, core_of, mono_program, start, start_mono
from harness.commands import run
from harness.target import program
from harness.waits import MUSL


def short_name(frame):
    if frame["kind"] == "runtime":
        return frame["transition"]
    return re.match(r"[\w.<>]*?(\w+)(<[^.]*>)?\(", frame["method"])[1]


def counted(answer):
    found = collections.Counter()
    for chain in answer["chains"]:
        frames = tuple((short_name(frame), frame.get("line")) for frame in chain["frames"])
        found[chain["awaits"]["kind"], frames] += chain["count"]
    return found


def assert_as_recorded(answer, target, runtime_async=False):
    """With runtime-async AsTask adds no task, and shared code has its parameters' names."""
    elided, store = (["ValueTask.AsTask"], "Store<T>") if runtime_async else ([], "Store<string>")
    recorded = collections.Counter(
        (kind, tuple((name, line) for name, line in frames if name not in elided))
        for kind, frames in target.info["facts"])
    assert len(recorded) >= 20
    assert counted(answer) == recorded

    def chains_with(method):
        return [chain for chain in answer["chains"]
                if any(frame.get("method", "").startswith(method) for frame in chain["frames"])]

    for build in ("Optimised", "Debuggable"):
        assert [chain["count"] for chain in chains_with(f"{build}.Cases.All(")] == [5]
        assert [chain["count"] for chain in chains_with(f"{build}.Cases.Sharer(")] == [3]
        assert chains_with(f"{build}.{store}.Load<int>(int, {build}.Trail)")
        (working,) = chains_with(f"{build}.Cases.Working(")
        assert working["awaits"]["method"] == f"{build}.Cases.Sleep()"
        (custom,) = chains_with(f"{build}.Cases.Custom(")
        assert custom["awaits"]["type"] == f"{build}.Gate"


@pytest.fixture(scope="module")
def latest():
    with start("awaits", LATEST) as target:
        yield target


def test_chains_on_dotnet(runtime, keep):
    target = keep(start("awaits", runtime))
    assert_as_recorded(clrpeek_json("async", target), target)
    assert_as_recorded(clrpeek_json("async", keep(core_of(target))), target)


@pytest.mark.parametrize("musl", MUSL, ids=str)
def test_chains_on_musl(musl, keep):
    target = keep(musl.start(program("awaits")))
    assert_as_recorded(clrpeek_json("async", target), target)
    # Such a core need not show which builds of the libraries ran, so their lines may be uncertain.
    answer = clrpeek_json("async", keep(core_of(target, "gcore")), status=(0, 3))
    assert {each["code"] for each in answer["diagnostics"]} <= {"uncertain", "file_unverified"}
    assert_as_recorded(answer, target)


@pytest.mark.parametrize("symbols", ["mdb", "pdb"])
@pytest.mark.parametrize("version", mono.VERSIONS, ids=str)
def test_chains_on_mono(version, symbols, keep):
    target = keep(start_mono(mono_program("awaits", symbols), version))
    assert_as_recorded(clrpeek_json("async", target), target)
    if symbols == "mdb":
        assert_as_recorded(clrpeek_json("async", keep(core_of(target, "gcore"))), target)


def test_text_and_choice(latest):
    text = clrpeek("async", latest, "--match", "optimised.cases.all(").stdout
    assert re.fullmatch(
        r"Process .*\n\nFound \d+ pending async methods\n\n"
        r"5 chains wait for a TaskCompletionSource that has not been set \(.*\)\n"
        r"    Optimised.Cases.Leaf\(Optimised.Trail\)  at .*/Cases.cs:\d+\n"
        r"    Optimised.Cases.Plain\(.*\n    \[Task.WhenAll\]\n    Optimised.Cases.All\(.*\n", text)
    assert "that frame 20 more times" in clrpeek("async", latest, "--match", "Recursive").stdout
    assert "No chain has" in clrpeek("async", latest, "--match", "absent").stdout
    assert [chain["count"] for chain in clrpeek_json("async", latest, "--top", 3)["chains"]] == [
        5, 5, 3]


def test_a_frames_object_holds_its_variables(latest):
    (chain,) = clrpeek_json("async", latest, "--match", "Debuggable.Cases.Recursive")["chains"]
    shown = clrpeek_json("show", latest, chain["frames"][7]["object"], "--depth", 1)
    assert shown["objects"][0]["fields"]["depth"] == 7


def test_methods_that_await_one_another(keep):
    (chain,) = clrpeek_json("async", keep(start("awaits", LATEST, "cycle")), status=4)["chains"]
    assert (chain["awaits"]["kind"], chain["count"]) == ("cycle", 1)
    assert sorted(map(short_name, chain["frames"])) == ["Ping", "Pong"]


def test_every_path_through_shared_tasks_is_a_chain(keep):
    (chain,) = clrpeek_json("async", keep(start("awaits", LATEST, "diamonds", 8)))["chains"]
    assert (chain["count"], len(chain["frames"])) == (2 ** 8, 16) and "omits_branches" not in chain


def test_too_many_paths_are_cut_and_marked(keep):
    target = keep(start("awaits", LATEST, "diamonds"))
    answer = clrpeek_json("async", target, status=3)
    assert answer["pending_methods"] == 120
    assert [(chain["count"], len(chain["frames"]), "omits_branches" in chain)
            for chain in answer["chains"]] == [(59, 120, True), (2, 120, False)]
    assert clrpeek("async", target, status=3).stdout.count("[other branches are left out]") == 1


def test_a_chain_that_goes_on_through_a_callback_names_it(keep):
    target = keep(start("awaits", LATEST, "callback"))
    chains = clrpeek_json("async", target)["chains"]
    assert sorted([frame["method"].partition("(")[0] for frame in chain["frames"]]
                  for chain in chains) == [["Program.Step", "Program.Finish"], ["Program.Watcher"]]
    assert "Program.Finish()  [a callback, " in clrpeek("async", target).stdout


def test_the_state_machines_of_other_compilers_are_marked(keep):
    target = keep(start("awaits", LATEST, "foreign"))
    (chain,) = clrpeek_json("async", target, status=3)["chains"]
    assert chain["awaits"]["kind"] == "completion-source"
    assert [(frame["method"].partition("(")[0], "line" in frame, "line_problem" in frame)
            for frame in chain["frames"]] == [("Foreign.Value.MoveNext", False, True),
                                              ("Foreign.Reference.MoveNext", False, True),
                                              ("Program.Step", True, False)]


def test_a_core_without_a_heap_is_not_called_idle(latest, keep):
    result = clrpeek("async", keep(core_of(latest, "normal")), status=3)
    assert "written without the heap" in result.stderr


def test_hung_requests_of_a_server(runtime, keep):
    target = keep(start("hung_web", runtime, parked=False))
    port = int(target.info["facts"]["url"].rsplit(":", 1)[1])
    for order in range(12):
        client = keep(socket.create_connection(("127.0.0.1", port)))
        client.sendall(b"GET /orders/%d HTTP/1.1\r\nHost: shop\r\n\r\n" % order)
    line = int(target.ask("12"))
    target.wait_parked()
    with target.stopped():
        answer = clrpeek_json("async", target)
    # Requests that came while the routes were being built have one more frame, of the router's.
    hung = list(itertools.takewhile(lambda chain: chain["awaits"]["kind"] == "semaphore",
                                    answer["chains"]))
    assert sum(chain["count"] for chain in hung) == 12
    for chain in hung:
        assert [short_name(frame) for frame in chain["frames"][:2]] == ["Query", "GetOrder"]
        assert chain["frames"][0]["line"] == line
        assert "KestrelConnection" in chain["frames"][-1]["method"]
    kinds = {chain["awaits"]["kind"] for chain in answer["chains"]}
    # From .NET 11, the watcher of the settings' files reads a channel.
    assert kinds - {"channel"} == {"semaphore", "socket", "pipe"}


def test_every_link_that_dumpasync_finds(latest, keep):
    core = keep(core_of(latest))
    chains = clrpeek_json("async", core, "--match", "Optimised.")["chains"]
    text = run(LATEST.host, "--roll-forward", "Major", dotnet.dotnet_dump(), "analyze", core,
               "-c", "dumpasync", "-c", "exit").stdout
    # A method's waiter is on the next line, two columns further in.
    links = re.findall(r"^( *)\w.*Optimised\.\S*<(\w+)>d__.*\n(?=\1  \w.*Optimised\.\S*<(\w+)>d__)",
                       text, re.MULTILINE)
    theirs = {(inner, outer) for _, inner, outer in links}
    ours = {(short_name(inner), short_name(outer)) for chain in chains
            for inner, outer in zip(chain["frames"], chain["frames"][1:])}
    assert len(theirs) >= 8 and not theirs - ours
