"""Roots that are on no stack, against ClrMD and what the program knows of itself."""

import contextlib
import json
import mmap
import re
import struct
from collections import Counter

import pytest

from harness import LATEST, NEWEST, OLDEST, clrpeek, clrpeek_json, core_of, driver, oracle, start
from harness.elfcore import Core

# More than one segment of a handle table holds.
FILLERS = 9000
CLRMD_HANDLE_KINDS = {
    "WeakShort": "weak-short", "WeakLong": "weak-long", "Strong": "strong", "Pinned": "pinned",
    "Dependent": "dependent", "10": "weak-interior-pointer",
}
BOXED = ("air", "<Shop.Pair>.Value")


@contextlib.contextmanager
def holding(runtime, mode="workstation", fillers=0):
    """The target, whose `info` says where its objects are."""
    env = {"DOTNET_gcServer": str(int(mode != "workstation")), "DOTNET_gcConcurrent": "0",
           "DOTNET_GCDynamicAdaptationMode": str(int(mode == "datas"))}
    with start("roots", runtime, fillers, env=env) as target:
        target.info = json.loads(target.ask("where"))
        target.wait_parked()
        yield target


@pytest.fixture(scope="module", ids=lambda case: f"{case[0]}-{case[1]}",
                params=[(each, mode) for each in NEWEST for mode in ("workstation", "server")])
def held(request):
    runtime, mode = request.param
    with holding(runtime, mode, FILLERS) as target:
        yield target, clrpeek_json("roots", target)["roots"]


@pytest.fixture(scope="module")
def latest():
    with holding(LATEST) as target:
        yield target


def of_kind(roots, kind):
    return [root for root in roots if root["kind"] == kind]


def word_at(target, address):
    with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
        memory.seek(address)
        return hex(struct.unpack("<Q", memory.read(8))[0])


def assert_statics_are_named(target, roots):
    statics = {(root["name"], root.get("tid")): root for root in roots
               if root["kind"] in ("static", "thread-static")
               and root["name"].startswith(("Shop.", "Plugin.", "Emitted."))}
    made = [each for each in target.info["made"] if each["name"] != "dependent"]
    assert len(made) >= 25
    for each in made:
        per_thread = "perthread" in each["name"].lower()
        root = statics[each["name"], each["tid"] if per_thread else None]
        assert root["kind"] == ("thread-static" if per_thread else "static")
        assert root.get("collectible", False) == each["name"].startswith("Plugin.")
        assert word_at(target, int(root["slot"], 16)) == root["object"]
        if each["name"].endswith(BOXED):
            assert root["type"] in ("Shop.Pair", "Plugin.Entry.Pair")
            assert word_at(target, int(root["object"], 16) + 8) == each["object"]
        else:
            assert (root["object"], root["type"]) == (each["object"], "Shop.Token")
    per_thread = {key for key, root in statics.items() if root["type"] == "Shop.Token" and key[1]}
    assert per_thread <= {(each["name"], each["tid"]) for each in made}


def test_statics_and_thread_statics_by_name(held):
    assert_statics_are_named(*held)


@pytest.mark.parametrize("runtime", OLDEST, ids=str)
def test_oldest_patches(runtime):
    with holding(runtime) as target:
        assert_statics_are_named(target, clrpeek_json("roots", target)["roots"])


def assert_handles_are_listed(target, roots):
    handles = {root["slot"]: root for root in of_kind(roots, "handle")}
    for expected in target.info["handles"]:
        root = handles[expected["slot"]]
        assert (root["handle_kind"], root["object"]) == (expected["kind"], expected["object"])
        assert root["pinned"] == (expected["kind"] == "pinned")
        assert root.get("weak", False) == expected["kind"].startswith("weak")

    types = Counter(root["type"] for root in handles.values())
    assert (types["Shop.Filler"], types["Shop.Freed"]) == (FILLERS, 0)
    made = {each["name"]: each["object"] for each in target.info["made"]}
    assert [(root["handle_kind"], root["dependent"], root["dependent_type"])
            for root in handles.values()
            if "dependent" in root and root["object"] == made["Shop.Cache.entries"]
            ] == [("dependent", made["dependent"], "Shop.Token")]


def test_handles_that_the_program_made(held):
    assert_handles_are_listed(*held)


def test_more_handle_tables_than_heaps():
    """ClrMD is no judge here: it reads only the tables of the heaps that are active."""
    with holding(LATEST, "datas", FILLERS) as target:
        assert_handles_are_listed(target, clrpeek_json("roots", target)["roots"])


def test_collectible_context_is_named(held):
    named = [root for root in of_kind(held[1], "handle") if "name" in root]
    assert {(root["name"], root["type"]) for root in named} == {
        ("load context of Plugin.dll", "System.Reflection.LoaderAllocator")}
    assert "strong" in {root["handle_kind"] for root in named}


def test_statics_of_a_dead_context_are_gone(held):
    names = Counter(root["name"] for root in held[1] if root.get("collectible"))
    assert len(names) == 5 and set(names.values()) == {1}


def test_finalizer_queue_holds_only_what_waits(held):
    waiting = Counter(root["type"] for root in of_kind(held[1], "finalizer"))
    assert (waiting["Shop.Waiting"], waiting["Shop.CriticalWaiting"]) == (5, 3)


def test_same_as_clrmd(held):
    target, roots = held
    theirs = oracle("global-roots", target)
    handles = {(root["handle_kind"], root["slot"], root["object"], root.get("dependent"))
               for root in of_kind(roots, "handle")}
    assert handles == {
        (CLRMD_HANDLE_KINDS[each["label"]], each["slot"], each["object"], each.get("dependent"))
        for each in theirs["handles"]}
    assert ({root["object"] for root in of_kind(roots, "finalizer")}
            == {each["object"] for each in theirs["finalizer"]})

    statics = {root["slot"]: root for root in of_kind(roots, "static")}
    assert len(theirs["statics"]) > 100
    for each in theirs["statics"]:
        assert statics[each["slot"]]["object"] == each["object"]
        # We respell the names that the compiler made up.
        assert statics[each["slot"]]["name"].endswith(f".{each['label']}") or "<" in each["label"]


def test_core_gives_the_same(held):
    target, roots = held
    with core_of(target) as core:
        from_core = clrpeek_json("roots", core)["roots"]
    assert [root for root in from_core if root["kind"] != "stack"] == [
        root for root in roots if root["kind"] != "stack"]


def test_finds_a_static_by_name(held):
    target, _ = held
    made = {(each["name"], each["tid"]): int(each["object"], 16) for each in target.info["made"]}

    def words(*query):
        return [int(word, 16) for word in driver("find_static", target, *query).stdout.split()]

    def number(*query):
        return words(*query)[0] & 0xffffffff

    assert words("Shop.Cache", "entries")[0] == made["Shop.Cache.entries", target.pid]
    assert words("Shop.Cache", "pair") == [made["Shop.Cache.pair", target.pid], 41]
    assert number("Shop.Cache", "count") == 42
    assert number("Shop.Typed<long>", "Value") == 43
    assert number("Plugin.Entry", "number") == 77
    assert number("Plugin.Entry", "perThreadNumber", target.pid) == 78
    for tid in {tid for _, tid in made}:
        assert words("Shop.Cache", "perThread", tid)[0] == made["Shop.Cache.perThread", tid]
        assert number("Shop.Cache", "perThreadNumber", tid) == tid
        assert number("Shop.Counter", "value", tid) == tid
    assert "not in use" in driver("find_static", target, "Shop.Cache", "absent", status=1).stderr


def test_text_puts_the_program_first(latest):
    text = clrpeek("roots", latest).stdout
    assert re.search(r'^Thread \d+ "worker 0"\n(    .*\n)*    Thread statics\n'
                     r" +0x\w+  Shop.Cache.perThread: Shop.Token\n", text, re.MULTILINE)
    assert re.search(r"^    0x\w+  Shop.Cache.entries: Shop.Token$", text, re.MULTILINE)
    assert re.search(r"\nWaiting to be finalized: \d+\n( .*\n)* +5  Shop.Waiting\n", text)
    assert re.search(r"\nHandles, weak-short: \d+  \(these keep nothing alive\)\n", text)
    assert "System.Console.s_" not in text

    everything = clrpeek("roots", "--all", latest).stdout
    listed = re.findall(r"^ +(?:\S+ +)?0x[0-9a-f]{12}  ", everything, re.MULTILINE)
    assert len(listed) == len(clrpeek_json("roots", latest)["roots"])


def test_small_core_is_partial(latest):
    with core_of(latest, "normal") as core:
        assert clrpeek_json("roots", core, status=3)["warnings"]


def test_damaged_tables_cost_only_themselves(latest):
    whole = clrpeek_json("roots", latest)["roots"]
    segment = int(of_kind(whole, "handle")[0]["slot"], 16) & ~0xffff
    next_segment, block_count = 1998, 2016
    with core_of(latest) as core:
        Core(core).write(segment + next_segment, struct.pack("<Q", segment))
        cyclic = clrpeek_json("roots", core, status=3)
        assert of_kind(cyclic["roots"], "handle") == of_kind(whole, "handle")

        Core(core).write(segment + block_count, b"\xff")
        damaged = clrpeek_json("roots", core, status=3)
    assert any("handles" in warning for warning in damaged["warnings"])
    assert not of_kind(damaged["roots"], "handle")
    for kind in ("static", "finalizer"):
        assert of_kind(damaged["roots"], kind) == of_kind(whole, kind)


def test_finalizer_queue_in_the_middle_of_a_change(latest, keep):
    path = keep(core_of(latest))
    waiting = of_kind(clrpeek_json("roots", path)["roots"], "finalizer")
    first, end = int(waiting[0]["slot"], 16), int(waiting[-1]["slot"], 16) + 8
    # The queue's record: the start, middle and end of those that wait, three words, and its lock.
    record = re.compile(b"%s.{8}%s.{24}\xff{4}" % tuple(
        re.escape(struct.pack("<Q", each)) for each in (first, end)), re.DOTALL)
    core = Core(path)
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
        (place,) = (address + found.start() - offset for offset, address, size in core.loaded()
                    for found in record.finditer(mapped, offset, offset + size))
    core.write(place + 16, struct.pack("<Q", end + 8))
    core.write(end, struct.pack("<Q", 0x1000))
    clrpeek("verify", path, status=4)

    core.write(place + 48, bytes(4))
    clrpeek("verify", path)
    assert of_kind(clrpeek_json("roots", path)["roots"], "finalizer") == [
        root | {"conservative": True} for root in waiting]
