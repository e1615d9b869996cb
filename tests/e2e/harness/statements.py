"""Random SQL about the program ledger, aimed at the short cuts of the tables objects and refs.

The rows of each statement are fully determined, and so is their order if it ends with ORDER BY.
It names its tables as `{objects}` and `{refs}`, so that plain copies can stand in for them."""

import random
from typing import Callable

# A plain table scans and compares by itself, with the same affinities and collations.
COPIES = [
    "CREATE TABLE plain_objects(address TEXT COLLATE address UNIQUE, type TEXT, size INTEGER,"
    " generation TEXT COLLATE generation, live INTEGER, retained INTEGER,"
    " dominator TEXT COLLATE address)",
    "INSERT INTO plain_objects SELECT * FROM objects",
    "CREATE TABLE plain_refs(source TEXT COLLATE address, target TEXT COLLATE address, field TEXT)",
    "INSERT INTO plain_refs SELECT * FROM refs",
    "CREATE INDEX by_source ON plain_refs(source)",
    "CREATE INDEX by_target ON plain_refs(target)",
]

OPERATORS = ["=", "=", "==", "<", "<=", ">", ">=", "!=", "IS", "IS NOT"]
COLLATIONS = [""] * 7 + [" COLLATE nocase", " COLLATE binary", " COLLATE rtrim"]
ODDITIES = ["NULL", "''", "0", "-1", "1.0", "x'30'", "'x'", "9223372036854775807", "1e30"]
TYPES = ["'Ledger.Row'", "'Ledger.Account'", "'Ledger.Side'", "'Ledger.Litter'", "'string'",
         "'object[]'", "'ledger.row'", "'Ledger.Top '", "'Absent'", "('string' || char(0) || 'x')"]
PATTERNS = ["LIKE 'ledger.%'", "LIKE '%[]'", "LIKE 'Ledger.S_de'", "LIKE 'Ledger!.R%' ESCAPE '!'",
            "LIKE 'Ledger\\.%'", "NOT LIKE 'System%'", "LIKE NULL", "LIKE x'25'", "LIKE 'STRING'",
            "GLOB 'Ledger.[A-S]*'", "GLOB '*[[]]'", "GLOB 'ledger*'", "GLOB '[^S]*'", "GLOB '*'"]
GENERATIONS = ["0", "1", "2", "3", "10", "'2'", "'gen2'", "'GEN2'", "'large'", "'major'", "'old'"]
FIELDS = {
    "Ledger.Row": ["Id", "Id", "Key", "Key.Length", "Again", "Absent"],
    "Ledger.Account": ["secret", "Hidden", "State", "Flag", "Letter", "Ratio", "Total", "Huge",
                       "Opened", "Never", "Maybe.X", "Boxed"],
    "string": ["Length", "_stringLength", ""],
}
NUMBERS = ["0", "1", "2", "12", "42", "1500", "2999", "-5000000000", "2.5", "'2'", "1 + 1", "0x10",
           "4294967296", "9223372036854775806", "9223372036854775807", "18446744073709551615"]

# <o> is a condition on the objects called o, <.> the same without the name, and <r> one on refs.
FORMS = [
    "SELECT address FROM {objects} WHERE <.>",
    "SELECT address, type FROM {objects} WHERE <.> ORDER BY address",
    "SELECT type, address FROM {objects} WHERE <.> ORDER BY type, address LIMIT 40 OFFSET 3",
    "SELECT type, address FROM {objects} WHERE <.> ORDER BY type COLLATE nocase, address DESC",
    "SELECT address, live, retained, dominator FROM {objects} WHERE <.> ORDER BY 1 LIMIT 50",
    "SELECT DISTINCT type FROM {objects} WHERE <.>",
    "SELECT DISTINCT generation, type FROM {objects} WHERE <.> ORDER BY 1, 2",
    "SELECT count(*), sum(size) FROM {objects} WHERE <.>",
    "SELECT type, count(1), sum(size) / 2 FROM {objects} WHERE <.> GROUP BY 1 HAVING count(*) > 1",
    "SELECT generation, count(address) FROM {objects} WHERE <.> GROUP BY 1 ORDER BY 1",
    "SELECT type, count(DISTINCT size), min(address) FROM {objects} WHERE <.> GROUP BY type",
    "SELECT count(*) FILTER (WHERE <.>) AS some, count(*) FROM {objects} WHERE <.>",
    "SELECT address, rank() OVER (PARTITION BY type ORDER BY address) FROM {objects} WHERE <.>",
    "SELECT address FROM (SELECT * FROM {objects} ORDER BY address LIMIT 2000) WHERE <.>",
    "WITH c AS (SELECT * FROM {objects} WHERE <.>) SELECT address FROM c WHERE <.>",
    "WITH census AS (SELECT 1) SELECT count(*) FROM {objects} WHERE <.>",
    "SELECT address FROM {objects} WHERE <.> EXCEPT SELECT address FROM {objects} WHERE <.>",
    "SELECT o.address FROM {objects} o JOIN {objects} p USING (address) WHERE <o> AND <p>",
    "SELECT o.address, p.type FROM {objects} o LEFT JOIN {objects} p"
    " ON p.address = o.dominator AND <p> WHERE <o>",
    "SELECT o.address, p.type FROM {objects} o LEFT JOIN {objects} p"
    " ON p.address = field(o.address, 'Key') AND <o> WHERE o.type LIKE 'Ledger%' AND <p>",
    "SELECT p.size, o.address FROM (SELECT 24 AS size) p RIGHT JOIN {objects} o"
    " ON o.size > p.size AND <o> WHERE <o>",
    "SELECT p.size, o.address FROM {objects} o FULL JOIN (SELECT 24 AS size) p"
    " ON o.size > p.size AND <o> WHERE <o>",
    "SELECT p.n, r.* FROM (SELECT 1 AS n) p RIGHT JOIN {refs} r ON <r> WHERE <r>",
    "SELECT * FROM {refs} r WHERE <r>",
    "SELECT source, count(*) FROM {refs} r WHERE <r> GROUP BY source ORDER BY source",
    "SELECT o.type, r.field FROM {refs} r JOIN {objects} o ON o.address = r.source"
    " WHERE <r> AND <o>",
    "SELECT address FROM {objects} o WHERE <o>"
    " AND NOT EXISTS (SELECT 1 FROM {refs} WHERE target = o.address)",
    "SELECT count(*) FROM {objects} WHERE address IN (SELECT target FROM {refs} r WHERE <r>)",
]


class Statements:
    def __init__(self, seed: int, addresses: list[str]) -> None:
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.addresses = addresses

    def address(self) -> str:
        text = self.addresses[int(self.random.random() * len(self.addresses))]
        number = int(text, 16)
        return self.pick([text, text, text, f"'{text}'", f"'{text.upper()}'", f"'{text} '",
                          str(number), f"{number}.0", hex(number + 8)])

    def comparison(self, column: str, usual: Callable[[], str]) -> str:
        first, second = (self.pick(ODDITIES) if self.random.random() < 0.15 else usual()
                         for _ in range(2))
        operator, collation = self.pick(OPERATORS), self.pick(COLLATIONS)
        return self.pick([
            f"{column} = {first}{collation}",
            f"{column} {operator} {first}{collation}",
            f"{first}{collation} {operator} {column}",
            f"{column}{collation} IN ({first}, {second})",
            f"{column} IN (SELECT {first} UNION ALL SELECT {second})",
            f"{column} BETWEEN {first} AND {second}",
        ])

    def on_field(self, table: str) -> str:
        name = self.pick(list(FIELDS))
        field = f"field({table}address, '{self.pick(FIELDS[name])}')"
        tests = [f"{field} {self.pick(OPERATORS)} {self.pick(NUMBERS)}"
                 for _ in range(self.pick([1, 1, 2]))]
        return f"({table}type = '{name}' AND {self.pick([' AND ', ' OR ']).join(tests)})"

    def on_object(self, table: str) -> str:
        return self.pick([
            self.comparison(f"{table}address", self.address),
            self.comparison(f"{table}type", lambda: self.pick(TYPES)),
            self.comparison(f"{table}generation", lambda: self.pick(GENERATIONS)),
            f"{table}type {self.pick(PATTERNS)}",
            f"({table}type, {table}generation) = ({self.pick(TYPES)}, {self.pick(GENERATIONS)})",
            self.on_field(table),
            self.on_field(table),
        ])

    def on_reference(self) -> str:
        return self.comparison(self.pick(["r.source", "r.target", "r.target"]), self.address)

    def condition(self, term: Callable[[], str]) -> str:
        return self.pick(["{}", "{}", "{}", "{} AND {}", "({} OR {})", "({} OR {} AND {})",
                          "{} AND NOT ({})"]).format(term(), term(), term())

    def make(self, form: str) -> str:
        terms: dict[str, Callable[[], str]] = {
            "<.>": lambda: self.on_object(""), "<o>": lambda: self.on_object("o."),
            "<p>": lambda: self.on_object("p."), "<r>": self.on_reference}
        for mark, term in terms.items():
            while mark in form:
                form = form.replace(mark, self.condition(term), 1)
        return form
