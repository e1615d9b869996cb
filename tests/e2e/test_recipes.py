"""Every statement of docs/recipes.md, against what tests/programs/store is known to hold."""

import re

import cache
import mono
import pytest

from harness import NEWEST, clrpeek_json
from harness.store import store_core

RECIPES = dict(re.findall(r"^### ([^\n]+)\n.*?^```sql\n(.*?)^```",
                          (cache.CHECKOUT / "docs/recipes.md").read_text(), re.M | re.S))
MEGABYTE = 1 << 20
CHECKS = {}


@pytest.fixture(scope="module", params=[*NEWEST, *mono.VERSIONS], ids=str)
def core(request):
    with store_core(request.param) as path:
        yield path


class Recipe:
    def __init__(self, core, title):
        self.core, self.sql = core, RECIPES[title]

    def address_of(self, type):
        """As `show` finds it."""
        (found,) = clrpeek_json("show", self.core, type, "--depth", 1)["objects"]
        return found["object"]

    def run(self, *columns, address=None):
        sql = self.sql.replace("0x7f3a10c02238", address) if address else self.sql
        answer = clrpeek_json("query", self.core, sql)
        assert {each["code"] for each in answer["diagnostics"]} <= {"file_unverified"}
        return [tuple(row.get(name) for name in columns) for row in answer["rows"]]


def checks(title):
    return lambda function: CHECKS.setdefault(title, function)


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(core, title):
    CHECKS[title](Recipe(core, title))


def test_no_check_has_lost_its_recipe():
    assert CHECKS.keys() == RECIPES.keys()


@checks("Objects by type")
def by_type(recipe):
    found = recipe.run("type", "objects", "bytes")
    assert found[0][0] == "byte[]" and ("Shop.Order", 1500, 1500 * 32) in found


@checks("The objects that keep the most alive")
def most_retained(recipe):
    found = recipe.run("type", "retained")
    sessions = [retained // MEGABYTE for type, retained in found if "Shop.Session" in type]
    assert sessions[:4] == [6, 6, 3, 2]


@checks("Your static fields, by what they keep alive")
def statics_by_size(recipe):
    first, second, third, *_ = recipe.run("name", "retained")
    assert (first[0], first[1] // MEGABYTE) == ("Shop.Store.Sessions", 6)
    assert second[0] == "Shop.Store.Notes" and 1_040_000 < second[1] < 1_070_000
    assert third[0] == "Shop.Store.Sparse" and 400_000 < third[1] < 400_100


@checks("What one object keeps alive")
def retained_set(recipe):
    found = dict(recipe.run("type", "objects", address=recipe.address_of("List<Session>")))
    assert found == {"byte[]": 3, "Shop.Session": 3, "Shop.Session[]": 1,
                     "System.Collections.Generic.List<Shop.Session>": 1}


@checks("The youngest live objects of your own types")
def youngest(recipe):
    found = recipe.run("type", "generation")
    generation = dict(found)["Shop.Receipt"]
    assert generation not in ("gen2", "major") and found[-1][1] in ("gen2", "major")


@checks("Who refers to this object")
def referrers(recipe):
    assert recipe.run("type", "field", address=recipe.address_of("Auditor")) in (
        [("System.Action", field)] * 4 for field in ("_target", "m_target"))


@checks("Who refers to the instances of a type")
def referrers_of_type(recipe):
    assert recipe.run("type", "field", "refs") == [("Shop.Order", "Customer", 1500)]


@checks("The subscribers of each event")
def subscribers(recipe):
    assert {row for row in recipe.run("event", "handler", "subscribers") if "<" not in row[0]} == {
        ("Shop.Prices.Changed", "Shop.Screen.OnPrice()", 120),
        ("Shop.Prices.Changed", "Shop.Auditor.OnPrice()", 1),
        ("Shop.Prices.Closed", "Shop.Auditor.OnClosed()", 2),
        ("Shop.Store.Opened", "Shop.Auditor.OnPrice()", 1)}


@checks("The largest strings")
def largest_strings(recipe):
    assert [(start, size // 1000) for start, size in recipe.run("start", "size")[:2]] == [
        ("x" * 60, 600), ("y" * 60, 400)]


@checks("Duplicate strings")
def duplicates(recipe):
    assert recipe.run("start", "copies")[0] == ("z" * 50, 400)


@checks("Sparse lists")
def sparse(recipe):
    assert recipe.run("type", "used", "capacity")[0] == (
        "System.Collections.Generic.List<Shop.Order>", 1, 50000)


@checks("Cache keys by prefix")
def prefixes(recipe):
    assert recipe.run("prefix", "entries") == [("user:", 900), ("cart:", 500), ("price:", 100)]


@checks("Instances by the value of a field")
def by_field(recipe):
    assert recipe.run("customer", "orders") == [("Bob", 14), ("Ada", 1)]


@checks("Live instances of a class and its subclasses")
def subclasses(recipe):
    found = recipe.run("type", "objects")
    assert ("Shop.Upload", 7) in found
    assert all(re.search("Stream|Upload", type) for type, _ in found)


@checks("Exceptions by message")
def exceptions(recipe):
    assert [row[1:] for row in recipe.run("type", "message", "objects")
            if row[0] == "System.TimeoutException"] == [
        ("the bank is slow", 5), ("the depot is slow", 2)]


@checks("The static fields of a class")
def statics(recipe):
    found = {name: (type, value) for name, type, value in recipe.run("name", "type", "value")}
    assert len(found) == 9 and found["Shop.Store.Hits"] == ("int", 42)
    assert found["Shop.Store.Latest"] == ("Shop.Receipt", recipe.address_of("Receipt"))


@checks("Where threads wait in your code")
def waits(recipe):
    assert recipe.run("state", "lock", "method", "threads")[0] == (
        "blocked", "Shop.Program.gate", "Shop.Program.Checkout()", 3)
