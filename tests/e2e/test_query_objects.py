"""The tables objects, refs and census, and field(), against ClrMD and a program's known answers."""

import bisect
import collections
import json
import os
import re
import shutil

import mono
import pytest
from harness import CLRPEEK, LATEST, NEWEST, clrpeek, clrpeek_json, oracle, start, start_mono
from harness.commands import run
from harness.elfcore import Core
from harness.graphs import clrmd_graph
from harness.heaps import IDLE_COMPILER
from harness.statements import COPIES, FORMS, Statements
from harness.target import samples

ACCOUNT = "FROM objects WHERE type = 'Ledger.Account' AND field(address, 'Parent') IS NOT NULL"
BOTH = [LATEST, mono.DEBIAN]


def start_ledger(runtime, *arguments):
    if isinstance(runtime, mono.Mono):
        return start_mono("ledger", runtime, *arguments)
    return start("ledger", runtime, *arguments, env=IDLE_COMPILER)


@pytest.fixture(scope="module")
def ledgers(tmp_path_factory):
    """Gives the core of a runtime's ledger, which is made on first use."""
    folder = tmp_path_factory.mktemp("ledgers")

    def core_on(runtime):
        if not (core := folder / str(runtime)).exists():
            with start_ledger(runtime) as target:
                clrpeek("dump", target, "-o", core)
        return core

    yield core_on
    shutil.rmtree(folder)


@pytest.fixture(params=[*NEWEST, *mono.VERSIONS], ids=str)
def any_core(request, ledgers):
    return ledgers(request.param)


@pytest.fixture(params=BOTH, ids=str)
def either(request, ledgers):
    return ledgers(request.param)


@pytest.fixture
def core(ledgers):
    return ledgers(LATEST)


def rows(target, sql, **settings):
    return clrpeek_json("query", target, sql, **settings)["rows"]


def tuples(target, sql):
    return [tuple(row.values()) for row in rows(target, sql)]


def script(target, *statements):
    """The rows of each. They share a snapshot, and so all that it has built."""
    text = run(CLRPEEK, "query", target, "--json",
               input="".join(f"{each};\n" for each in statements)).stdout
    answers, decoder = [], json.JSONDecoder()
    while text := text.lstrip():
        answer, end = decoder.raw_decode(text)
        answers.append(answer["rows"])
        text = text[end:]
    assert len(answers) == len(statements)
    return answers


def address_of(target, name):
    return rows(target, f"SELECT address FROM objects WHERE type = 'Ledger.{name}'")[0]["address"]


# ---- The program's own answers ----

FIELDS = {
    "Key": "añb", "<Key>k__BackingField": "añb", "Key.Length": 3, "Key[1]": "ñ",
    "secret": -5000000000, "Hidden": 2, "Parent.Key": "parent", "Parent.Parent.Key": None,
    "Place.X": 7, "Place.Label.Length": 4, "Route.Length": 2, "Route[1].Label": "end",
    "Route[2].X": None, "State": "Paid", "State.value__": 1, "Flag": 1, "Letter": "é",
    "Ratio": 0.1, "Total": 12.5, "Huge": pytest.approx(2 ** 64), "Opened": "2020-02-03T04:05:06Z",
    "Maybe.X": 9, "Never": None, "Never.X": None, "Boxed": 42, "BoxedPoint.X": 11,
}
SHARERS = [("Ledger.Litter", "Shared", 40), ("Ledger.Row", "Again", 1),
           ("Ledger.Row", "Shared", 3000),
           *(("object[]", f"[{index}]", 1) for index in (253, 3, 503, 753))]


def assert_known_answers(target):
    columns = ", ".join(f"field(address, '{path}') AS \"{path}\"" for path in FIELDS)
    (account,) = rows(target, f"SELECT {columns} {ACCOUNT}")
    assert {path: account.get(path) for path in FIELDS} == FIELDS

    assert tuples(target, """
        SELECT count(*), sum(field(address, 'Id')), sum(field(address, 'Key.Length'))
        FROM objects WHERE type = 'Ledger.Row' AND field(address, 'Id') >= 1000""") == [
        (2000, sum(range(1000, 3000)), sum(id % 50 + 1 for id in range(1000, 3000)))]

    assert tuples(target, """
        SELECT s.type, r.field, count(*) FROM objects t, refs r, objects s
        WHERE t.type = 'Ledger.Shared' AND r.target = t.address AND s.address = r.source
        GROUP BY 1, 2 ORDER BY 1, 2""") == SHARERS

    by_type = collections.defaultdict(list)
    for each in rows(target, "SELECT * FROM objects WHERE type GLOB 'Ledger.[ALST]*'"
                             " OR size BETWEEN 100000 AND 100100"):
        by_type[each["type"]].append(each)
    (top,), (bottom,), (attached,) = (
        by_type[name] for name in ("Ledger.Top", "byte[]", "Ledger.Attachment"))
    below = [*by_type["Ledger.Side"], bottom, attached]
    assert [(each["live"], each["retained"], each["dominator"]) for each in below] == [
        (1, each["size"], top["address"]) for each in below]
    assert top["retained"] == top["size"] + sum(each["size"] for each in below)
    assert "dominator" not in top
    assert [(each["live"], "retained" in each) for each in by_type["Ledger.Litter"]] == [
        (0, False)] * 40


def test_known_answers_from_a_core(any_core):
    assert_known_answers(any_core)


@pytest.mark.parametrize("runtime", [*NEWEST, *mono.VERSIONS], ids=str)
def test_known_answers_from_a_process(runtime, keep):
    target = keep(start_ledger(runtime))
    assert_known_answers(target)


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_nothing_is_garbage_while_the_program_works(runtime, keep):
    target = keep(start_ledger(runtime, 32 << 20))
    target.ask("work")
    litter = "SELECT DISTINCT quote(live) AS live FROM objects WHERE type = 'Ledger.Litter'"
    partial = set()
    # A busy machine may leave the program no time to work in.
    for _ in samples(1, lambda: len(partial) == 3):
        answer = clrpeek_json("query", target, litter, status=(0, 3))
        assert answer["rows"] == [{"live": "0" if answer["complete"] else "NULL"}]
        references = clrpeek_json("query", target, "SELECT 1 FROM refs LIMIT 1", status=(0, 3))
        top = clrpeek_json("query", target, "SELECT retained FROM objects WHERE type = "
                           "'Ledger.Top'", status=(0, 3))
        for name, each in ("live", answer), ("refs", references), ("retained", top):
            if not each["complete"]:
                assert "heap_changed" in {note["code"] for note in each["diagnostics"]}
                partial.add(name)
    # These two take a scan each, and no graph. A page of rows may hold something that changes.
    for _ in samples(1, lambda: answer["complete"]):
        answer = clrpeek_json("query", target, """
            SELECT field(address, 'Shared'), count(*), sum(field(address, 'Id')) FROM objects
            WHERE type = 'Ledger.Row' AND field(address, 'Id') < 1000 GROUP BY 1""", status=(0, 3))
    ((shared, count, total),) = (row.values() for row in answer["rows"])
    assert (count, total) == (1000, sum(range(1000)))
    assert rows(target, f"SELECT count(*) AS count FROM refs WHERE target = {shared}",
                status=(0, 3)) == [{"count": sum(count for *_, count in SHARERS)}]
    assert clrpeek_json("query", target, litter, "--exact")["rows"] == [{"live": "0"}]


# ---- ClrMD ----

@pytest.mark.parametrize("runtime", NEWEST, ids=str)
def test_every_object_and_reference_is_as_in_clrmd(runtime, ledgers, tmp_path):
    core = ledgers(runtime)
    ours = rows(core, "SELECT * FROM objects")
    oracle("heap-list", core, tmp_path / "list")
    listed = [line.split() for line in (tmp_path / "list").read_text().splitlines()]
    assert [(each["address"], each["size"], each["generation"]) for each in ours] == [
        (f"0x{words[0]}", int(words[2]), words[3]) for words in listed]

    theirs = clrmd_graph(core, [each["address"] for each in ours])["objects"]
    for each in ours:
        other = theirs[each["address"]]
        assert (each["live"], each.get("retained")) == ("retained" in other, other.get("retained"))

    # What a static holds is a root, where ClrMD sees a reference from an array of the runtime's.
    starts = [int(each["address"], 16) for each in ours]
    statics = collections.defaultdict(list)
    for root in clrpeek_json("roots", core)["roots"]:
        if root["kind"].endswith("static") and "object" in root:
            slot = int(root["slot"], 16)
            holder = ours[bisect.bisect(starts, slot) - 1]
            if 0 <= slot - int(holder["address"], 16) < holder["size"]:
                statics[holder["address"]].append(root["object"])
    references = collections.defaultdict(list)
    for each in rows(core, "SELECT * FROM refs"):
        references[each["source"]].append(each)
    for each in ours:
        address, other = each["address"], theirs[each["address"]]
        assert each.get("dominator") == other.get("dominator"), each
        expected = [text.split(" ") for text in other["references"] if not text.startswith("0x0 ")]
        targets = [found["target"] for found in references[address]] + statics[address]
        assert sorted(targets) == sorted(target for target, _ in expected), each
        for found in references[address] if each["type"].startswith("Ledger.") else []:
            if not found["field"].startswith(("[", "(")):
                name = found["field"].split(".")[0]
                assert any(target == found["target"] and name in field
                           for target, field in expected), found


def test_fields_are_as_in_clrmd(core):
    """Every integer field of the first instance of each class, however deep in structs."""
    fields = {(each["object"], field["path"].replace("/", ".")): field
              for each in oracle("fields", core)["objects"] for field in each["fields"]}
    pairs = ", ".join(f"('{address}', '{path}')" for address, path in fields)
    ((*found,),) = script(core, f"""
        SELECT column1 AS address, column2 AS path, field(column1, column2) AS value
        FROM (VALUES {pairs}) WHERE typeof(value) = 'integer'""")
    assert len(found) > 200
    for each in found:
        field = fields[each["address"], each["path"]]
        if each["path"] != "Boxed":
            assert each["value"] % 256 ** field["size"] == int(field["bits"], 16), each


# ---- Plans ----

def test_conditions_that_are_pushed_down(either):
    everything = rows(either, "SELECT address, type, generation FROM objects")
    ranks = [each["name"] for each in clrpeek_json("heap", either)["generations"]]
    low, high = (everything[len(everything) * part // 3]["address"] for part in (1, 2))
    least, most = int(low, 16), int(high, 16)
    conditions = {
        "type = 'Ledger.Row'": lambda _, type, __: type == "Ledger.Row",
        "type = 'ledger.row' COLLATE nocase": lambda _, type, __: type == "Ledger.Row",
        "type IN ('string', 'Ledger.Top', NULL)": lambda _, type, __: type in (
            "string", "Ledger.Top"),
        "type LIKE 'ledger.s%'": lambda _, type, __: type.startswith("Ledger.S"),
        "type GLOB 'Ledger.*' AND type LIKE '%[]'": lambda _, type, __: re.fullmatch(
            r"Ledger\..*\[]", type),
        "type = 'string' AND type LIKE 'x%'": lambda *_: False,
        f"address = {low}": lambda address, *_: address == least,
        f"address = '{hex(least + 8)}'": lambda *_: False,
        f"address IN ('{low.upper()}', {most}, 'x', 0)": lambda address, *_: address in (
            least, most),
        f"address > {low} AND address <= {high}": lambda address, *_: least < address <= most,
        f"address >= {low} AND address < {high} AND type = 'string'": lambda address, type, _: (
            least <= address < most and type == "string"),
        f"generation = '{ranks[1]}'": lambda *row: row[2] == 1,
        "generation = 0": lambda *row: row[2] == 0,
        "generation >= 1 AND type = 'string'": lambda _, type, rank: rank and type == "string",
        "generation < 2 AND generation IS NOT NULL": lambda *row: row[2] < 2,
        f"type = 'Ledger.Row' OR address = {low} OR generation = 0": lambda address, type, rank: (
            type == "Ledger.Row" or address == least or rank == 0),
    }
    statements = [f"SELECT address FROM objects WHERE {each} ORDER BY 1" for each in conditions]
    shared = script(either, "SELECT max(live) FROM objects", *statements)[1:]
    for statement, holds, beside_graph in zip(statements, conditions.values(), shared):
        expected = [{"address": each["address"]} for each in everything if holds(
            int(each["address"], 16), each["type"], ranks.index(each["generation"]))]
        assert rows(either, statement) == expected, statement
        assert beside_graph == expected, statement

    by_type = sorted(everything, key=lambda each: (each["type"].encode(), int(each["address"], 16)))
    assert rows(either, "SELECT address, type, generation FROM objects ORDER BY 2, 1") == by_type
    assert [each["generation"] for each in rows(
        either, "SELECT DISTINCT generation FROM objects ORDER BY 1")] == [
        name for name in ranks if any(each["generation"] == name for each in everything)]


def test_short_cuts_change_no_answer(either):
    """A statement on its own takes other short cuts than one that follows others."""
    addresses = [address for address, in tuples(either, """
        SELECT min(address) FROM objects WHERE type GLOB 'Ledger.*' GROUP BY type""")]
    maker = Statements(19, addresses)
    forms = [maker.make(form) for form in FORMS * 4]
    plain = [each.format(objects="plain_objects", refs="plain_refs") for each in forms]
    ours = [each.format(objects="objects", refs="refs") for each in forms]
    expected = script(either, *COPIES, *plain)[len(COPIES):]
    assert sum(map(bool, expected)) > len(forms) / 3

    alone = [rows(either, each) for each in ours[:len(FORMS)]]
    for answers in alone, script(either, *ours):
        for sql, found, wanted in zip(ours, answers, expected):
            arrange = list if re.search("ORDER BY [^)]*$", sql) else sorted
            assert arrange(map(str, found)) == arrange(map(str, wanted)), sql


def test_correlated_subquery_does_not_scan_for_each_row(core):
    """It turns to the graph, which unlike a scan does not fit in this limit."""
    shared = address_of(core, "Shared")
    for count, status in (1, 0), (20, 1):
        sql = (f"SELECT (SELECT count(*) FROM refs WHERE target = column1) AS count"
               f" FROM (VALUES {', '.join([f'({shared})'] * count)})")
        assert rows(core, sql) == [{"count": sum(each for *_, each in SHARERS)}] * count
        clrpeek("query", core, sql, "--memory-limit", 16, status=status)


def test_dominator_tree_is_shared_in_either_order(core):
    statements = ["SELECT name, retained FROM types ORDER BY 1, 2",
                  "SELECT address, retained, dominator FROM objects"]
    alone = [rows(core, each) for each in statements]
    assert script(core, *statements * 2) == alone * 2
    assert script(core, *statements[::-1]) == alone[::-1]


def test_referrers_by_a_scan_and_by_the_graph(either):
    everything = rows(either, "SELECT * FROM refs")
    # Held by an array and by fields, by a dependent handle, and only by a static.
    targets = [address_of(either, name) for name in ("Shared", "Row", "Attachment", "Top")]
    statements = [f"SELECT * FROM refs WHERE target = {each}" for each in targets]
    for target, statement, by_graph in zip(targets, statements, script(either, *statements)):
        expected = [each for each in everything if each["target"] == target]
        assert rows(either, statement) == by_graph == expected
    assert [each["field"] for each in rows(either, statements[2])] == ["(dependent handle)"]

    shared, source = targets[0], next(
        each["source"] for each in everything if each["field"] == "Again")
    for condition, holds in [("AND", all), ("OR", any)]:
        assert rows(either, f"SELECT * FROM refs WHERE target = {shared} {condition} "
                            f"source = {source} ORDER BY source, field") == sorted(
            (each for each in everything
             if holds([each["target"] == shared, each["source"] == source])),
            key=lambda each: (int(each["source"], 16), each["field"]))


@pytest.mark.parametrize("sql, order", [
    ("refs r JOIN objects s ON s.address = r.source WHERE r.target = 0x7f0000000000", "rs"),
    ("objects s, refs r, objects t WHERE s.address = r.source AND r.target = t.address"
     " AND t.type = 'A'", "trs"),
    ("objects t, refs r, objects s WHERE s.address = r.source AND r.target = t.address"
     " AND s.type LIKE 'A%'", "srt"),
    ("objects d JOIN objects o ON d.address = o.dominator", "od"),
    ("objects k JOIN objects o ON k.address = field(o.address, 'Key') WHERE o.type = 'A'", "ok"),
])
def test_joins_start_from_the_narrowest_table(core, sql, order):
    plan = rows(core, f"EXPLAIN QUERY PLAN SELECT * FROM {sql}")
    assert "".join(each["detail"].split()[1] for each in plan) == order


TOTALS = [
    "SELECT type, count(*) FROM objects GROUP BY type",
    "SELECT count(*), sum(size) FROM objects WHERE type = 'absent'",
    "SELECT generation, count(address) AS count, sum(size) / 2 AS bytes FROM objects"
    " WHERE type LIKE 'Ledger%' AND generation >= 1 GROUP BY 1 HAVING count > 1 ORDER BY bytes",
    "SELECT type, sum(size) AS size FROM objects GROUP BY type ORDER BY 2 DESC, 1 LIMIT 5",
]
NOT_TOTALS = [
    "SELECT type FROM objects WHERE type = 'Ledger.Side'",
    "SELECT count(*), count(type), max(size) FROM objects",
    "SELECT count(*) AS size FROM objects WHERE size > 24",
    'SELECT count(*) FROM objects WHERE "size" > 24',
    "SELECT count(*) FROM objects WHERE objects.'size' > 24",
    "SELECT count(*) FROM objects WHERE main.objects.type = 'string'",
    "SELECT count(*) OVER () AS n FROM objects WHERE type = 'Ledger.Side'",
    "SELECT count(*), sum(length(type)) FROM objects",
    "SELECT count(*), * FROM objects WHERE type = 'Ledger.Top'",
    "SELECT count(*) FROM objects WHERE type = 'Ledger.Side' UNION ALL SELECT count(*)",
]


@pytest.mark.parametrize("sql", TOTALS + NOT_TOTALS)
def test_totals_from_the_census(core, sql):
    """An alias keeps a statement from being rewritten. The census takes next to no memory."""
    assert rows(core, sql) == rows(core, sql.replace("FROM objects", "FROM objects AS objects"))
    clrpeek("query", core, sql, "--memory-limit", 16, status=0 if sql in TOTALS else 1)


def test_own_table_is_not_taken_for_objects(core):
    assert script(core, "CREATE TABLE objects AS SELECT 1",
                  "SELECT count(*) AS n FROM objects")[-1] == [{"n": 1}]


def test_field_that_is_tested_in_the_scan(either):
    conditions = {
        "{} > 2990": lambda id: id > 2990, "{} >= 2990": lambda id: id >= 2990,
        "{} < 3": lambda id: id < 3, "{} <= 3": lambda id: id <= 3, "{} = 0": lambda id: id == 0,
        "{0} > 5 AND {0} < 8": lambda id: 5 < id < 8, "{} < 2 + 2": lambda id: id < 4,
        "{} < 2.5": lambda id: id < 2.5, "NOT {} > 1": lambda id: id <= 1,
        "(1 AND {0} = 7 OR {0} = 9)": lambda id: id in (7, 9),
        "(1 AND {} > 3) IS FALSE": lambda id: id <= 3,
        "0 BETWEEN 0 AND {} = 1": lambda id: True,
    }
    field = "field(o.address, 'Id')"
    for condition, holds in conditions.items():
        assert tuples(either, f"SELECT {field} FROM objects o WHERE type = 'Ledger.Row' AND "
                              f"{condition.format(field)} ORDER BY 1") == [
            (id,) for id in range(3000) if holds(id)], condition
    for condition in "'secret') < 0", "'Huge') > 5", "'Total') > 12":
        assert len(rows(either, "SELECT 1 FROM objects WHERE type = 'Ledger.Account' AND "
                                f"field(address, {condition}")) == 2


def test_pattern_in_a_right_join(core):
    assert tuples(core, "SELECT count(*), count(n) FROM (SELECT 1 AS n) RIGHT JOIN objects"
                        " ON type LIKE 'Ledger.S%' WHERE type = 'Ledger.Row'") == [(3000, 0)]


def test_data_is_not_taken_for_a_hint(core):
    assert tuples(core, "SELECT count(*) FROM objects WHERE type = 'Ledger.Row'"
                        " AND address IS NOT (SELECT '#1 2 Id')") == [(3000,)]


# ---- Mistakes and damage ----

@pytest.mark.parametrize("sql, warning", [
    (f"SELECT field(address, 'Totl') {ACCOUNT}",
     "Ledger.Account has no field 'Totl'; did you mean 'Total'?"),
    ("SELECT count(*) FROM objects WHERE field(address, 'Key.Lenght') > 1",
     "string has no field 'Lenght'; did you mean 'Length'?"),
    (f"SELECT field(address, 'Place.Elevation') {ACCOUNT}",
     "Ledger.Point has no field 'Elevation'; it has X, Label"),
    (f"SELECT field(address, 'Place') {ACCOUNT}", "such as 'Place.X'"),
    (f"SELECT field(type, 'Key') {ACCOUNT}", "'Ledger.Account', which is not the address"),
    ("SELECT count(*) FROM objects WHERE generation = 'old'", "there is no generation 'old'"),
    ("SELECT size FROM objects WHERE generation = 'old'", "there is no generation 'old'"),
    ("SELECT count(*) FROM objects WHERE type = 'Ledger.Acount'", "'Ledger.Account'?"),
])
def test_warning(either, sql, warning):
    assert warning in clrpeek("query", either, sql).stderr


def test_field_that_only_some_types_have(core):
    result = clrpeek("query", core, "SELECT count(field(address, 'Bottom')) FROM objects")
    assert (result.stdout.split("\n")[-3].strip(), result.stderr) == ("2", "")


@pytest.mark.parametrize("path", ["a..b", ".a", "a.", "a[", "a[]", "a[-1]", "a[1]b", "a.[1]"])
def test_malformed_path(core, path):
    result = clrpeek("query", core, f"SELECT field(address, '{path}') {ACCOUNT}", status=1)
    assert "is not a path of fields" in result.stderr


def test_core_that_lacks_a_page(core, tmp_path):
    row = "FROM objects WHERE type = 'Ledger.Row' AND field(address, 'Id') = 1500"
    ((address,),) = tuples(core, f"SELECT address {row}")
    ((array,),) = tuples(core, f"SELECT source FROM refs WHERE target = {address}")
    copy = shutil.copy(core, tmp_path / "core")
    with Core(copy).without(int(address, 16) & ~0xfff, 0x1000):
        def partial(sql):
            return rows(copy, sql, status=3)

        assert partial(f"SELECT field({array}, '[1500].Id') AS id") == [{}]
        assert partial(f"SELECT address {row}") == []
        assert partial(f"SELECT * FROM refs WHERE target = {address}") == []
        assert partial("SELECT DISTINCT live FROM objects WHERE type = 'Ledger.Litter'") == [{}]
    os.remove(copy)
