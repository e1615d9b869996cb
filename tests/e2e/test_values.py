"""Statics, subclasses, garbage and the common types in `show`, `why` and `query`, against what
tests/programs/mono/assorted says of itself."""

import contextlib
import os

import mono
import pytest
from harness import LATEST, NEWEST, clrpeek, clrpeek_json, core_of, mono_program, start, start_mono

SETTINGS = {
    "Retries": 9, "Zero": 0, "Ratio": 0.25, "Enabled": True, "Mode": "Fast", "Price": "12.5",
    "Maybe": 3, "Spot": {"X": 1, "Label": "one"}, "Label": "north", "Nothing": None, "Property": -2}


@contextlib.contextmanager
def assorted(runtime):
    program = mono_program("assorted", "pdb")
    if isinstance(runtime, mono.Mono):
        starting = start_mono(program, runtime, parked=False)
    else:
        [aspnet] = (runtime.root / "shared/Microsoft.AspNetCore.App").iterdir()
        starting = start(program, runtime, aspnet, parked=False)
    with starting as started:
        started.ask("drop the litter")
        started.wait_parked()
        yield started


@pytest.fixture(scope="module", params=[*NEWEST, *mono.VERSIONS], ids=str)
def target(request):
    with assorted(request.param) as started:
        yield started


@pytest.fixture(scope="module")
def latest():
    with assorted(LATEST) as started:
        yield started


def show(target, *words, **how):
    return clrpeek_json("show", target, *words, "--exact", **how)


def why(target, *words):
    return clrpeek_json("why", target, *words, "--exact")


def rows(target, sql):
    return [tuple(row.values()) for row in clrpeek_json("query", target, sql)["rows"]]


def plain(value):
    if not isinstance(value, dict):
        return value
    return value["value"] if "value" in value else {
        name: plain(field) for name, field in value["fields"].items()}


def statics(target, name):
    return {(each["name"].removeprefix("Assorted."), each.get("tid")):
            plain(each["value"]) if "value" in each else each["state"]
            for each in show(target, name)["statics"]}


def held(target, name, *options):
    """The entries of one of the program's dictionaries."""
    [found] = show(target, name, *options)["statics"]
    return {item["key"]: item["value"] for item in found["value"]["items"]}


def types_of(answer):
    return sorted(each["type"].removeprefix("Assorted.") for each in answer["objects"])


def test_statics_of_every_type_and_thread(target):
    main = target.info["facts"]["main"]
    [worker] = [each["tid"] for each in target.info["threads"] if each["name"] == "worker"]
    assert statics(target, "Assorted.Settings") == {
        **{(f"Settings.{name}", None): value for name, value in SETTINGS.items()},
        ("Settings.PerThread", main): 4, ("Settings.PerThread", worker): 40,
        ("Settings.ThreadSpot", worker): {"X": 2, "Label": "two"},
        ("Settings.ThreadLabel", worker): "south", ("Settings.NeverSet", None): "unset"}
    assert statics(target, "Assorted.Pool") == {
        ("Pool<int>.Size", None): 10, ("Pool<int>.Spare", None): 11,
        ("Pool<int>.Taken", None): "unset", ("Pool<string>.Size", None): -1,
        ("Pool<string>.Spare", None): "spare", ("Pool<string>.Taken", main): 12}


def test_a_class_that_is_not_initialised_is_said_to_be_so(target):
    assert rows(target, """SELECT substr(name, 10), state, ifnull(value, '-') FROM statics
        WHERE origin = 'user' AND field IN ('Number', 'Before', 'After', 'Never')
        ORDER BY 1""") == [
        ("Broken.After", "failed", "-"), ("Broken.Before", "failed", 1),
        ("BrokenOf<int>.Never", "failed", "-"), ("Loaded.Number", "uninitialised", "-"),
        ("Ready.Number", "initialised", 5), ("Stuck.After", "uninitialised", "-"),
        ("Stuck.Before", "uninitialised", 1), ("Untouched.Number", "uninitialised", "-")]


def test_a_static_whose_bytes_are_in_the_assembly(target):
    found = show(target, "<PrivateImplementationDetails>")["statics"]
    assert list(range(201, 212)) in [each["value"]["items"] for each in found
                                     if each["origin"] == "user"]


def test_is_a_agrees_with_reflection(target):
    theirs = target.info["facts"]["supertypes"]
    names = ", ".join(f"('{name}')" for name in sorted(set().union(*theirs)))
    ours = rows(target, f"""WITH names(name) AS (VALUES {names})
        SELECT i.position, n.name FROM statics s, items(s.value) i, names n
        WHERE s.name = 'Assorted.Held.Kin' AND is_a(i.address, n.name)""")
    assert set(ours) == {(position, name) for position, each in enumerate(theirs) for name in each}
    assert rows(target, """SELECT i.position FROM statics s, items(s.value) i
        WHERE s.name = 'Assorted.Held.Kin' AND (is_a(i.address, 'IKeyed<string>')
            OR is_a(i.address, 'IEquatable<Money>') OR is_a(i.address, 'IList<Parcel>'))
        ORDER BY 1""") == [(3,), (4,), (5,), (8,)]


def test_items_are_those_of_the_programs_own_enumeration(target):
    theirs = target.info["facts"]["collections"]
    ours = {name: [] for name in theirs}
    for row in clrpeek_json("query", target, """SELECT c.key AS name, i.position, i.key, i.value
            FROM statics s, items(s.value) c, items(c.address) i
            WHERE s.name = 'Assorted.Held.Collections'""")["rows"]:
        assert row["position"] == len(ours[row["name"]])
        ours[row["name"]].append([row.get("key"), row.get("value")])
    assert ours == theirs
    shown = held(target, "Held.Collections")
    assert {name: (each["length"], len(each["items"])) for name, each in shown.items()} == {
        name: (len(each), len(each)) for name, each in theirs.items()}


def test_common_types_are_spelt_as_the_program_spells_them(target):
    theirs = target.info["facts"]["texts"]
    shown = held(target, "Held.Texts")
    assert {name: each["value"] for name, each in shown.items()} == theirs
    assert shown["done"]["fields"]["m_result"] == 4242
    assert shown["pending"]["fields"] == {}
    assert shown["faulted"]["fields"]["Exception"]["message"] == "too slow"
    assert dict(rows(target, """SELECT i.key, text(i.address) FROM statics s, items(s.value) i
        WHERE s.name = 'Assorted.Held.Texts'""")) == theirs


def test_subscribers_and_cache_entries_are_items(target):
    assert rows(target, """SELECT i.key, ifnull(i.type, '-') FROM statics s, items(s.value) i
        WHERE s.name = 'Assorted.Held.Changed'""") == [
        ("Assorted.Listener.Hear()", "Assorted.Listener"), ("Assorted.Listener.Shout()", "-")]
    entries = rows(target, """SELECT i.key, field(i.address, '_value') FROM statics s,
        items(s.value) i WHERE s.name = 'Assorted.Program.cache' ORDER BY 1""")
    expected = [(3, "for 3"), ("user:1", "for user:1"), ("user:2", "for user:2")]
    assert entries == (expected if target.runtime else [])


def test_show_and_why_find_subclasses_and_implementers(target):
    contexts = ["AuditedContext", "AuditedContext", "OrderContext"]
    assert types_of(show(target, "Assorted.Context")) == contexts
    assert types_of(show(target, "IStore")) == sorted([*contexts, "FileStore"])
    answer = why(target, "IKeyed<int>")
    assert (answer["count"], answer["status"]) == (3, "rooted")
    assert {path["root"]["name"] for path in answer["paths"]} == {"Assorted.Held.Kin"}


def test_garbage_is_marked(target):
    answer = show(target, "Litter")
    status = {each["fields"]["Number"]: each["status"] for each in answer["objects"]}
    # Mono's stacks are scanned conservatively, so any stale word may hold the other two.
    assert status[1] == "rooted" and answer["count"] == 3
    assert answer["garbage_count"] == why(target, "Litter")["garbage"]["count"]
    if target.runtime:
        assert status == {1: "rooted", 2: "unrooted", 3: "unrooted"}


def test_a_core_and_a_running_process_give_the_same(target, keep):
    core = keep(core_of(target, "withheap" if target.runtime else "gcore"))
    for name in "Assorted.Settings", "Held.Texts", "Assorted.*.Number":
        expected = show(target, name)["statics"]
        assert show(core, name)["statics"] == expected
        assert clrpeek_json("show", target, name)["statics"] == expected


def test_names_and_wildcards(latest):
    assert statics(latest, "Settings.Retries") == {("Settings.Retries", None): 9}
    assert statics(latest, "Pool<int>.S*") == {("Pool<int>.Size", None): 10,
                                               ("Pool<int>.Spare", None): 11}
    assert statics(latest, "*.Retries") == statics(latest, "*etrie*") == {
        ("Settings.Retries", None): 9}
    assert types_of(show(latest, "Audited*")) == ["AuditedContext"] * 2
    alone = show(latest, "OrderContext", "--no-subclasses", "--no-liveness")
    assert types_of(alone) == ["OrderContext"] and "status" not in alone["objects"][0]
    assert [each["value"] for each in alone["statics"]] == [3]
    assert set(types_of(show(latest, "object"))) == {"object"}
    assert set(statics(latest, "System.Globalization.HebrewCalendar").values()) >= {"uninitialised"}
    assert "no instance of Settings.Constant" in clrpeek("show", latest, "Settings.Constant",
                                                         status=1).stderr


def test_why_takes_a_static_and_merges_equal_paths(latest):
    answer = why(latest, "Held.Parcel")
    assert (answer["type"], answer["of_statics"]) == ("Assorted.Parcel", True)
    assert [(path["root"]["kind"], path.get("slots")) for path in answer["paths"]] == [
        ("static", None), ("handle", 7)]
    assert why(latest, "Settings.*Label")["count"] == 2


def test_without_room_for_the_graph_nothing_is_called_garbage(latest):
    answer = show(latest, "Litter", "--memory-limit", 1)
    assert [each["status"] for each in answer["objects"]] == ["unknown"] * 3
    assert "garbage_count" not in answer and "1 MB" in answer["liveness_problem"]


def test_text(latest):
    text = "".join(clrpeek("show", latest, name, "--exact", "--items", 30).stdout
                   for name in ("Assorted.Settings", "Untouched", "Litter", "Held.Texts"))
    for expected in [
        "\nstatic Assorted.Settings.Retries = 9\n",
        f"\nthread static Assorted.Settings.PerThread on thread {latest} = 4\n",
        "\nstatic Assorted.Untouched.Number (its class is not initialised yet)\n",
        " bytes  (garbage)\n  Number = 2\n", " bytes\n  Number = 1\n",
        "\nNo instance of Untouched was found.\n",
        "\nOf all 3: 1 alive, 2 garbage.\n", ": 1.2.3.4\n", ': "../up"\n', ": Faulted\n",
    ]:
        assert expected in text


def test_functions_on_what_is_no_collection_or_object(latest):
    assert rows(latest, """SELECT text(value), text(7), text('word'), ifnull(text(NULL), '-'),
        ifnull(is_a(7, 'object'), '-') FROM statics WHERE name = 'Assorted.Held.Kept'""") == [
        ("{ Number = 1 }", "7", "word", "-", "-")]
    assert rows(latest, "SELECT value FROM statics WHERE name LIKE '%.settings.spot'") == [
        ('{ X = 1, Label = "one" }',)]
    for name, sql, status, words in [
        ("Program.subset", "items(s.value)", 3, "is not a collection that clrpeek can read"),
        ("Held.Kept", "items(s.value)", 0, "Assorted.Litter is not a collection"),
        ("Held.Kept", "(SELECT 1) ON is_a(s.value, 'Littre')", 0, "did you mean Assorted.Litter?"),
    ]:
        whole = f"SELECT 1 FROM statics s JOIN {sql} WHERE s.name = 'Assorted.{name}'"
        answer = clrpeek_json("query", latest, whole, status=status)
        assert answer["rows"] == [] and any(words in each for each in answer["warnings"])
    assert "needs the address" in clrpeek("query", latest, "SELECT * FROM items",
                                          status=(1, 2)).stderr


def test_collections_that_lead_back_to_themselves_end_and_are_partial(keep):
    target = keep(assorted(LATEST))
    raw = {name: each["object"] for name, each in held(target, "Held.Collections").items()}

    def node_of(name, field):
        [found] = show(target, raw[name], "--raw", "--no-liveness")["objects"]
        return found["fields"][field]

    loops = [(node_of("concurrent stack", "_head"), "_next"), (node_of("linked", "head"), "next"),
             (node_of("sorted set", "root"), "Left")]
    with target.stopped(), open(f"/proc/{target}/mem", "r+b", buffering=0) as memory:
        for node, link in loops:
            address, onward = int(node["object"], 16), int(node["fields"][link]["object"], 16)
            offset = os.pread(memory.fileno(), node["size"], address).index(
                onward.to_bytes(8, "little"))
            os.pwrite(memory.fileno(), address.to_bytes(8, "little"), address + offset)
        for name, sound in ("concurrent stack", 0), ("linked", 1), ("sorted set", 0):
            sql = f"SELECT count(value) AS n FROM items('{raw[name]}')"
            answer = clrpeek_json("query", target, sql, status=3)
            assert answer["rows"] == [{"n": sound}], name
