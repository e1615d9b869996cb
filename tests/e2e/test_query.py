"""`query` itself: the tables that repeat other commands, output, guards, mistakes and scripts."""

import csv
import io
import json
import os
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import mono
import pytest

from harness import CLRPEEK, LATEST, clrpeek, clrpeek_json
from harness.commands import BUILD
from harness.elfcore import Core
from harness.schemas import parse_answer
from harness.steps import tracers
from harness.store import rows, start_store, store_core
from harness.target import TIMEOUT

BOTH = [LATEST, mono.DEBIAN]
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture(scope="module")
def cores():
    with store_core(LATEST) as first, store_core(mono.DEBIAN) as second:
        yield {"dotnet": first, "mono": second}


@pytest.fixture(params=["dotnet", "mono"])
def either(request, cores):
    return cores[request.param]


@pytest.fixture
def core(cores):
    return cores["dotnet"]


@pytest.fixture(scope="module", params=BOTH, ids=str)
def live(request):
    with start_store(request.param) as target:
        yield target


@pytest.fixture
def on_disk():
    """An environment for a private copy, since /tmp and /var/tmp may both be in memory."""
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        yield os.environ | {"TMPDIR": folder}


def script(target, text, *options, **settings):
    return clrpeek("query", target, *options, input=text, **settings)


def answers(target, text, **settings):
    """A script prints one object for each statement or command."""
    output = subprocess.run([CLRPEEK, "query", str(target), "--json"], input=text, text=True,
                            capture_output=True, timeout=TIMEOUT, **settings).stdout
    return [json.loads('{"schema"' + part) for part in output.split('{"schema"')[1:]]


# ---- The tables ----

def assert_same(table, records, extra=()):
    """A table has 0 for a flag that JSON leaves out, and text for a list or an object."""
    assert len(table) == len(records) > 0
    for row, record in zip(table, records):
        for name, value in record.items():
            is_nested = isinstance(value, (list, dict))
            assert (json.loads(row[name]) if is_nested else row[name]) == value
        assert not any(row[name] for name in row.keys() - record.keys() - set(extra))


def test_the_tables_are_the_other_commands_json(either):
    def table(name):
        return rows(either, f"SELECT * FROM {name}")

    assert_same(table("roots"), clrpeek_json("roots", either)["roots"])
    assert_same(table("threads"), clrpeek_json("threads", either)["threads"])
    assert_same(table("frames"), [
        {"tid": thread["tid"], "depth": depth, **frame}
        for thread in clrpeek_json("stack", either)["threads"]
        for depth, frame in enumerate(thread["frames"])])
    assert_same(table("types"), clrpeek_json("heap", either, "--retained")["types"], ["loads"])
    assert {"name": "Shop.Program.Tick(object)", "count": 7} in table("timers")

    files = {file["path"]: file.get("mvid") for file in clrpeek_json("files", either)["files"]}
    modules = table("modules")
    assert [Path(each["name"]).stem for each in modules if each["origin"] == "user"] == ["store"]
    assert len(modules) > 1 and all(files[each["path"]] == each["mvid"] for each in modules)


@pytest.mark.parametrize("sql", [
    "SELECT t.tid, f.depth FROM threads t JOIN frames f ON {}f.tid = {}t.tid ORDER BY 1, 2",
    "SELECT a.slot, b.slot FROM roots a JOIN roots b ON {}a.object = {}b.object"
    " WHERE a.name GLOB 'Shop.*' ORDER BY 1, 2",
    "SELECT name FROM types WHERE {}name = 'Shop.Order' OR {}count = 1500 ORDER BY 1",
    "SELECT name FROM types WHERE {}name = 'shop.order' COLLATE NOCASE AND {}count = 1500.0",
])
def test_an_index_changes_no_answer(core, sql):
    assert rows(core, sql.format("", "")) == rows(core, sql.format("+", "+")) != []


def test_an_address_may_be_pasted_in_any_way(core):
    (row,) = rows(core, "SELECT object FROM roots WHERE name = 'Shop.Store.Latest'")
    address = row["object"]
    assert address == clrpeek_json("show", core, "Receipt")["objects"][0]["object"]
    number = int(address, 16)
    for test in [f"object = {address}", f"object = '{address}'", f"object = {number}",
                 f"object = 0x{number:016X}", f"object = '0x{number:016X}'",
                 f"object IN (0x10, {address})", f"coalesce(object, 0) = {address}",
                 f"object BETWEEN {address} - 1 AND {address} + 1",
                 f"object = address(number('{address}') + 0)"]:
        assert rows(core, f"SELECT DISTINCT object FROM roots WHERE {test}") == [row], test
    assert rows(core, "SELECT 0xff AS a, 0x1000000000 | 1 AS b") == [{"a": 255, "b": 2**36 + 1}]
    offsets = [int(each["module_offset"], 16) for each in rows(
        core, "SELECT module_offset FROM frames WHERE module_offset NOT NULL ORDER BY 1")]
    assert offsets == sorted(offsets) and len({len(hex(each)) for each in offsets}) > 1


def test_a_pasted_address_compares_with_integers_and_with_texts(core):
    (row,) = rows(core, "SELECT address FROM objects WHERE type = 'Shop.Receipt'")
    address = row["address"]
    tests = [f"= {address}", f"IS {address}", f"IN (7, {address})",
             f"BETWEEN {address} AND {address}"]
    operands = ["number(address)", "address", "coalesce(address, 0)"]
    found = answers(core, "".join(f"SELECT address FROM objects WHERE {operand} {test};"
                                  for operand in operands for test in tests))
    assert [each["rows"] for each in found] == len(operands) * len(tests) * [[row]]
    assert rows(core, f"""SELECT value = {address} a, value < 0x100000000 b FROM statics
        WHERE name IN ('Shop.Store.Latest', 'Shop.Store.Hits') ORDER BY name""") == [
        {"a": 0, "b": 1}, {"a": 1, "b": 0}]
    assert rows(core, "SELECT -5 < 0x100000000 a, 0x100000000 < 5000000000 b") == [{"a": 1, "b": 1}]


def test_an_address_is_not_counted_as_0(core):
    refused = ["max(address) - min(address)", "(o.address) + 8", '"address" % 8', "sum(address)",
               "CAST(address AS INTEGER)", "address(number(address)) + 8", "-address"]
    allowed = ["number(max(address)) - number(address)", "count(address) * 2", "length(address)-2",
               "CAST(address AS TEXT)", "sum(address IS NULL)", "address(number(address) + 8)"]
    result = script(core, "".join(f"SELECT {each} AS it FROM objects o WHERE type = 'Shop.Receipt';"
                                  for each in refused + allowed), "--csv", status=2)
    assert result.stderr.count("put it in number()") == len(refused)
    assert result.stdout.splitlines().count("it") == len(allowed)


# ---- Output ----

def test_a_table_is_aligned_and_harmless(core):
    sql = "VALUES ('日本', 5, NULL), (char(27) || '[2J', 1234, 'a' || char(10, 8238))"
    assert clrpeek("query", core, sql).stdout.splitlines()[1:] == [
        "",
        "column1  column2  column3",
        "日本           5  NULL",
        r"\x1b[2J     1234  a\n\u202e",
        "(2 rows)"]


def test_json_has_every_value_once(core):
    answer = clrpeek_json("query", core, "SELECT 1 a, 2.5 a, NULL b, x'00ff' c, 1e999 d,"
                                         " CAST(x'41ff' AS TEXT) e, 9223372036854775807 f")
    assert answer["columns"] == ["a", "a:1", *"bcdef"]
    assert answer["rows"] == [
        {"a": 1, "a:1": 2.5, "c": "00ff", "d": "Inf", "e": "A\ufffd", "f": 2**63 - 1}]


def test_csv_runs_nothing_in_a_spreadsheet(core):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "\uff1d1"]
    plain = ['say "hi"', "a,b", "a;=1", "two\nlines", "a=b", "é", ""]
    values = ", ".join(f"('{text}', -1)" for text in [*formulas, *plain, "\x1b[2J\r"])
    output = clrpeek("query", core, "--csv",
                     f'SELECT column1 "=a", column2 b FROM (VALUES {values})').stdout
    assert list(csv.reader(io.StringIO(output))) == [
        ["'=a", "b"], *([f"'{text}", "-1"] for text in formulas),
        *([text, "-1"] for text in plain), [r"\x1b[2J\r", "-1"]]
    assert "--json" in clrpeek("query", core, "SELECT 1", "--csv", "--json", status=2).stderr


@pytest.mark.parametrize("form", [[], ["--csv"], ["--json"]], ids=str)
def test_rows_stream_and_stop_with_their_reader(core, form):
    with subprocess.Popen([CLRPEEK, "query", core, ENDLESS + "SELECT i FROM n", *form,
                           "--memory-limit", "2"], stdout=subprocess.PIPE,
                          restore_signals=False) as process:
        assert any(b"50000" in line for line in process.stdout)
        process.stdout.close()
        assert process.wait(TIMEOUT) == 0


def test_a_failure_is_no_answer_or_a_partial_one(core):
    def failing_at(row):
        return ENDLESS + f"SELECT iif(i < {row}, i, json('x')) AS i FROM n"

    result = clrpeek("query", core, failing_at(10), "--json", status=1)
    assert (result.stdout, result.stderr) == ("", "clrpeek: malformed JSON\n")
    answer = clrpeek_json("query", core, failing_at(2001), status=3)
    assert len(answer["rows"]) == 2000
    assert answer["diagnostics"] == [
        {"code": "part_missing", "text": "the rows end early: malformed JSON"}]
    assert clrpeek("query", core, failing_at(2001), status=3).stdout.endswith(
        "(2,000 rows; partial)\n")


# ---- Guards ----

def test_no_statement_reaches_a_file_or_a_setting(core, tmp_path):
    refused = ["ATTACH 'new.db' AS a", "ATTACH ':memory:' AS a", "VACUUM INTO 'new.db'",
               "PRAGMA temp_store = FILE", "PRAGMA hard_heap_limit = 0",
               "SELECT * FROM pragma_temp_store", "SELECT load_extension('./nothing')",
               "SELECT fts3_tokenizer('simple')", "CREATE VIRTUAL TABLE t USING fts5(a)",
               "DELETE FROM types"]
    result = script(core, ";\n".join(refused), "--csv", status=2, cwd=tmp_path)
    assert len(re.findall("^clrpeek: ", result.stderr, re.MULTILINE)) == len(refused)
    assert (result.stdout, os.listdir(tmp_path)) == ("", [])


def test_a_large_sort_writes_no_file_and_too_large_a_one_fails_cleanly(core):
    def forbid_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    text = (ENDLESS + "SELECT printf('%1000d', i) FROM n ORDER BY 1 DESC;" + ENDLESS +
            "SELECT count(*) n FROM (SELECT DISTINCT printf('%1000d', i) FROM n LIMIT 2000);")
    result = script(core, text, "--csv", "--memory-limit", 30, status=1, preexec_fn=forbid_files)
    assert "the query ran out of memory, of which it may have 30.0 MB" in result.stderr
    assert result.stdout == "n\n2000\n"


# ---- Mistakes ----

@pytest.mark.parametrize("sql, place, message", [
    ("SELECT * FROM thread", "thread", "no such table: thread; did you mean threads?"),
    ("SELECT 0x7f0000001000, 'é',\n\tt.naem FROM types t", "t.naem", "did you mean name?"),
    ("SELECT cuont(*) FROM types", "cuont", "no such function: cuont; did you mean count?"),
    ("SELECT Balance FROM types", "Balance", "field(address, 'Balance')"),
    ("SELECT * FORM types", "FORM", 'near "FORM": syntax error'),
    ("SELECT 8 + r.object FROM roots r", "object", "put it in number()"),
    ("SELECT 1; VALUES (2)", "VALUES", "give one statement"),
])
def test_a_mistake_is_shown_in_its_place(core, sql, place, message):
    result = clrpeek("query", core, sql, status=2)
    first, line, mark = result.stderr.splitlines()
    assert message in first and line[mark.index("^"):].startswith(place) and not result.stdout


@pytest.mark.parametrize("typed, meant", [
    ("Shop.Ordr", "Shop.Order"), ("customer", "Shop.Customer"),
    ("List<Session>", "System.Collections.Generic.List<Shop.Session>")])
def test_a_misspelt_type_gets_a_suggestion(core, typed, meant):
    for sql in f"SELECT * FROM types WHERE name IN ('{typed}')", \
            f"SELECT count(*) FROM objects WHERE type = \"{typed}\"":
        assert clrpeek_json("query", core, sql)["warnings"] == [
            f"no object has the type '{typed}'; did you mean '{meant}'?"]


def test_a_misspelt_static_gets_a_suggestion(core):
    def warnings(name):
        sql = f"SELECT * FROM statics WHERE name = '{name}' AND value = 0"
        return clrpeek_json("query", core, sql)["warnings"]

    assert warnings("Store.hit") == [
        "no static is named 'Store.hit'; did you mean 'Shop.Store.Hits'?"]
    assert warnings("Shop.Store.Hits") == []


# ---- Scripts ----

SCRIPT = """-- Who holds the receipt?
why Receipt --top 1
CREATE VIEW mine AS
  SELECT name, count FROM types WHERE name GLOB 'Shop.*';
/* one */ /* a comment;
show Receipt */
SELECT 'a;
b' AS text; SELECT count FROM mine WHERE name = 'Shop.Order';
show 'Shop.Receipt';
SELECT 'last'"""


def test_a_script_is_the_same_however_it_was_saved(core):
    plain = script(core, SCRIPT).stdout
    for expected in "static Shop.Store.Latest", r"a;\nb", " 1500\n", "\nlast\n":
        assert expected in plain
    assert plain.count("Shop.Receipt 0x") == 1
    assert script(core, "\ufeff" + SCRIPT.replace("\n", "\r\n")).stdout == plain
    assert script(core, SCRIPT.replace("\n", "\r")).stdout == plain
    wide = SCRIPT.encode("utf-16-le").decode()
    assert "UTF-16" in script(core, wide, status=1).stderr


def test_commands_answer_as_they_do_alone(either):
    commands = ["why Receipt", "show Prices", "heap --retained", "roots", "stack", "threads",
                "async", "requests", "report", "verify", "why Receipt"]
    found = answers(either, "SELECT max(retained) FROM types;\n" + "\n".join(commands))
    assert len(found) == 1 + len(commands)
    for command, answer in zip(commands, found[1:]):
        name, *words = command.split()
        assert answer == clrpeek_json(name, either, *words, status=(0, 4)), command


def test_a_script_goes_on_after_a_mistake(core):
    result = script(core, "SELECT nothing;\nwhy Nothing\nwhy 'open\nstack --sysroot /\nSELECT 7 n;",
                    "--csv", status=2)
    assert result.stdout == "n\n7\n"
    assert len(re.findall("^clrpeek: ", result.stderr, re.MULTILINE)) == 4


def test_each_answer_has_its_own_gaps(core, tmp_path):
    """What the snapshot has kept of a damaged heap stays partial, and the rest stays whole."""
    (order,) = rows(core, "SELECT address FROM objects WHERE type = 'Shop.Order' LIMIT 1 OFFSET 9")
    damaged = shutil.copy(core, tmp_path)
    Core(Path(damaged)).write(int(order["address"], 16), b"\x18" * 8)
    whole = ["SELECT count(*) FROM modules;", "stack"]
    partial = ["SELECT count(*) FROM types;", "SELECT count(*) FROM objects WHERE live;",
               "SELECT max(retained) FROM objects;", "why Receipt", "SELECT count(*) FROM Mine;"]
    found = answers(damaged, "CREATE TABLE mine AS SELECT name FROM types;\n" +
                    "\n".join(2 * (partial + whole)) +
                    "\nDROP TABLE MINE; CREATE TABLE mine AS SELECT 1; SELECT * FROM mine")[1:]
    os.unlink(damaged)
    assert [each["complete"] for each in found] == 2 * (5 * [False] + 2 * [True]) + 3 * [True]
    assert all(bool(answer["warnings"]) != answer["complete"] for answer in found)


# ---- Live targets ----

MIXED = ("SELECT (SELECT count FROM types WHERE name = 'Shop.Order') AS orders,"
         " (SELECT count(*) FROM threads WHERE name = 'clerk') AS clerks,"
         " (SELECT count(*) FROM roots WHERE name = 'Shop.Store.Cache') AS caches")


@pytest.mark.parametrize("options", [[], ["--exact"]], ids=str)
def test_a_live_target_answers_from_one_stop(live, options, on_disk):
    answer = clrpeek_json("query", live, MIXED, *options, env=on_disk)
    assert answer["rows"] == [{"orders": 1500, "clerks": 3, "caches": 1}]
    assert answer["target"]["live"] and answer["target"]["pause_us"] > 0
    result = clrpeek("query", live, MIXED, *options, "--max-pause", "0.001", status=1, env=on_disk)
    assert "allow a longer pause" in result.stderr and not result.stdout
    assert (f"note: copying process {live}" in result.stderr) == bool(options)


@pytest.mark.parametrize("table", ["roots", "threads", "types"])
def test_a_live_target_runs_while_a_query_does(live, table):
    sql = ENDLESS + f"SELECT i, (SELECT count(*) FROM {table}) FROM n"
    with subprocess.Popen([CLRPEEK, "query", str(live), sql], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"Process")
            assert tracers(live) <= {0} and live.ask("echo") == "echo"
        finally:
            process.kill()


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_a_full_collection_among_the_rows_makes_them_partial_or_changes_nothing(runtime, keep):
    """More rows than a pipe holds keep the query from the heap until the orders are freed."""
    target = keep(start_store(runtime))
    sql = (ENDLESS + "SELECT * FROM (SELECT i FROM n LIMIT 50000) UNION ALL"
           " SELECT sum(field(address, 'Id')) FROM objects WHERE type = 'Shop.Order'")
    process = keep(subprocess.Popen([CLRPEEK, "query", str(target), sql, "--csv"], text=True,
                                    stdout=subprocess.PIPE))
    assert process.stdout.readline() == "i\n" and target.ask("clear") == "clear"
    last = process.stdout.read().splitlines()[-1]
    status = process.wait(TIMEOUT)
    assert status == 3 or (status, last) == (0, str(sum(range(1500))))


def test_a_heap_that_cannot_be_read_is_refused_for_its_own_reason(keep):
    target = keep(start_store(mono.BOEHM))
    assert "Boehm" in clrpeek("query", target, "SELECT * FROM types", status=1).stderr
    assert len(rows(target, "SELECT tid FROM frames WHERE method LIKE '%Checkout%'")) == 3


@pytest.mark.parametrize("runtime", BOTH, ids=str)
def test_a_script_has_a_private_copy(runtime, keep, on_disk):
    target = keep(start_store(runtime))
    process = keep(subprocess.Popen([CLRPEEK, "query", str(target), "--json"], text=True,
                                    stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=on_disk))
    process.stdin.write("SELECT 1;\n")
    process.stdin.flush()
    assert any(line.startswith('"target"') for line in process.stdout)
    (copy,) = [fd for fd in Path(f"/proc/{process.pid}/fd").iterdir()
               if ".clrpeek-" in os.path.realpath(fd)]
    assert (copy.stat().st_nlink, copy.stat().st_mode & 0o777) == (0, 0o600)
    assert tracers(target) <= {0} and target.ask("clear") == "clear"
    target.process.kill()
    target.process.wait()

    output, _ = process.communicate(MIXED, timeout=TIMEOUT)
    assert parse_answer("query", output)["rows"] == [{"orders": 1500, "clerks": 3, "caches": 1}]
    assert os.listdir(on_disk["TMPDIR"]) == []


def test_a_copy_that_has_no_room_is_refused(live, on_disk):
    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    result = script(live, "SELECT 1;", status=1, preexec_fn=cap, env=on_disk)
    assert "cannot make a private copy" in result.stderr and "set TMPDIR" in result.stderr
    assert os.listdir(on_disk["TMPDIR"]) == [] and live.ask("echo") == "echo"
