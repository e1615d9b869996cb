"""abi.py check|store BUILD: compares the libraries' ABI with the baseline, or stores it there.

abidw reads the ABI, which is kept as one fact on each line. A later release must keep every fact,
but for the size of a record that may grow. abidiff cannot do the comparing: told to let a record
grow at its end, it overlooks the record's other changes.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Iterator
from xml.etree.ElementTree import Element, fromstring

from cache import CHECKOUT

BASELINES = CHECKOUT / "packaging/abi"
LIBRARIES = {"libclrpeek.so": "clrpeek.h", "embed/libclrpeek-embed.so": "embed.h"}
# The caller allocates these, and they have no field that tells their size.
FIXED_RECORDS = {"struct clrpeek_error", "struct clrpeek_embed_value"}
KEYWORDS = {"class-decl": "struct", "union-decl": "union", "enum-decl": "enum"}

Facts = dict[str, str]


def output_of(*command: str | Path, source: str = "") -> str:
    return subprocess.run(command, input=source, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def size_of(node: Element, attribute: str = "size-in-bits") -> int:
    return int(node.get(attribute, 0)) // 8


class Corpus:
    def __init__(self, library: Path, option: str):
        self.root = fromstring(output_of("abidw", option, library))
        self.types = {node.get("id"): node for node in self.root.iter()}

    def type_of(self, node: Element) -> str:
        return self.spell(self.types[node.get("type-id")])

    def signature(self, function: Element) -> str:
        *parameters, result = (self.type_of(part).removesuffix(" const") for part in function)
        return f"{result} ({', '.join(parameters)})"

    def spell(self, node: Element) -> str:
        name = node.get("name", "")
        if node.get("is-anonymous") and node.tag != "enum-decl":
            members = "; ".join(f"{name}: {value}" for name, value in self.members(node))
            return f"{KEYWORDS[node.tag]} {{{members}}}"
        if node.tag in KEYWORDS:
            return f"{KEYWORDS[node.tag]} {name}"
        if node.tag == "function-type":
            return self.signature(node)
        if node.tag == "type-decl" or name.startswith("clrpeek_") or name.endswith("_t"):
            return name
        suffix = "".join(f"[{extent.get('length')}]" for extent in node.iter("subrange"))
        suffix += " *" * (node.tag == "pointer-type-def") + " const" * ("const" in node.attrib)
        return self.type_of(node) + suffix

    def members(self, record: Element) -> Iterator[tuple[str, str]]:
        for member in record.findall("data-member"):
            offset = size_of(member, "layout-offset-in-bits")
            yield member[0].attrib["name"], f"at {offset}, {self.type_of(member[0])}"

    def exports(self) -> Iterator[tuple[str, str]]:
        yield "soname", self.root.get("soname", "")
        functions = {node.get("name"): node for node in self.root.iter("function-decl")}
        for symbol in self.root.iter("elf-symbol"):
            name = symbol.attrib["name"]
            if name not in functions:
                sys.exit(f"abi.py: {name} has no debug information, or is no function")
            yield f"function {name}@{symbol.get('version')}", self.signature(functions[name])

    def declarations(self) -> Iterator[tuple[str, str]]:
        for constant in self.root.iter("enumerator"):
            yield f"constant {constant.get('name')}", constant.attrib["value"]
        for node in self.root.findall("abi-instr/*[@name]"):
            if not node.attrib["name"].startswith("clrpeek_") or node.get("is-declaration-only"):
                continue
            name = self.spell(node)
            if node.tag == "typedef-decl":
                yield f"typedef {name}", self.type_of(node)
            elif node.tag == "enum-decl":
                yield name, f"{size_of(self.types[node[0].get('type-id')])} bytes"
            else:
                yield name, f"{size_of(node)} bytes"
                yield from ((f"{name}.{member}", value) for member, value in self.members(node))


def facts_of(library: Path, header: Path) -> Facts:
    """A library's debug information lacks the constants and types that its code does not use."""
    compiler: list[str | Path] = ["gcc", "-I", header.parents[1], "-include", header, "-x", "c"]
    with tempfile.TemporaryDirectory(prefix="clrpeek-") as folder:
        probe = Path(folder, "probe.so")
        output_of(*compiler, "-", "-g", "-fno-eliminate-unused-debug-types", "-shared", "-o", probe,
                  source="int probe;")
        facts = dict(Corpus(probe, "--load-all-types").declarations())
    macros = re.findall(r"#define (CLRPEEK_\w+) ((?!__attribute__).+)",
                        output_of(*compiler, "-", "-E", "-dM"))
    facts.update((f"constant {name}", value) for name, value in macros)
    facts.update(Corpus(library, "--exported-interfaces-only").exports())
    return facts


def first_number(value: str) -> int:
    return int(re.findall(r"\d+", value)[0])


def breaks(old: Facts, new: Facts) -> Iterator[str]:
    for name, value in old.items():
        may_grow = re.fullmatch(r"struct \w+", name) and name not in FIXED_RECORDS
        if name not in new:
            yield f"{name} is gone"
        elif new[name] != value and not (may_grow and
                                         first_number(new[name]) > first_number(value)):
            yield f"{name} was `{value}` and is `{new[name]}`"
    for name in sorted(new.keys() - old.keys()):
        record = name.partition(".")[0]
        if record in old and first_number(new[name]) < first_number(old[record]):
            yield f"{name} is new, and not past the old end of its record"


def main(action: str, build: str) -> int:
    problems = []
    for library, header in LIBRARIES.items():
        facts = facts_of(Path(build, library), CHECKOUT / "include/clrpeek" / header)
        baseline = BASELINES / f"{Path(library).stem}.txt"
        if action == "store":
            baseline.write_text("".join(f"{name}: {facts[name]}\n" for name in sorted(facts)))
        old = dict(line.partition(": ")[::2] for line in baseline.read_text().splitlines())
        problems += [f"{baseline.stem}: {problem}" for problem in breaks(old, facts)]
        print(f"{baseline.stem}: {len(old)} facts in the baseline, "
              f"{len(facts.keys() - old.keys())} added since")
    if problems:
        print(*problems, "These break programs that use the libraries; see docs/library.md.",
              sep="\n", file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
