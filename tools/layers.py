"""Checks that each folder includes only its own headers and those of lower levels, that no file
depends on itself through others, and that a CPU is named only in its own files."""

import graphlib
import re
from pathlib import Path
from typing import Iterator

LEVELS = [
    ["include/clrpeek"],
    ["src/base"],
    ["src/format", "src/arch", "src/print"],
    ["src/target", "src/layout", "src/classlib", "src/symbols", "src/diagnosis", "src/export"],
    ["src/unwind", "src/ilverify"],
    ["src/runtime"],
    ["src/coreclr", "src/mono", "src/nativeaot"],
    ["src/analysis"],
    ["src/api"],
]
ALLOWED = {folder: {lower for below in LEVELS[:level] for lower in below}
           for level, folders in enumerate(LEVELS) for folder in folders}
# Analysis sees a runtime only through the back-end interface, and the command only the public API.
ALLOWED["src/analysis"] -= {"src/coreclr", "src/mono", "src/nativeaot"}
# Beside that it has src/print, which knows nothing of targets. Its folders form no circle.
COMMAND = {"include/clrpeek", "src/print"}
ALLOWED["cli/common"] = COMMAND
ALLOWED["cli/records"] = COMMAND | {"cli/common"}
ALLOWED["cli/heap"] = ALLOWED["cli/stacks"] = COMMAND | {"cli/common", "cli/records"}
ALLOWED["cli"] = COMMAND
# What runs inside Mono takes only decoders, and the part of the Mono unwinder that never allocates.
IN_PROCESS = {"include/clrpeek", "src/base", "src/format", "src/arch", "src/layout", "src/symbols"}
ALLOWED["embed/shared"] = IN_PROCESS
ALLOWED["embed/profiler"] = IN_PROCESS | {"embed/shared"}
ALLOWED["embed/library"] = IN_PROCESS | {"embed/shared", "src/mono/unwind"}

# Each of these includes closes a circle. The list may shrink, and must not grow.
KNOWN_CIRCLES = {
    ("src/analysis/values/reader", "views"),
    ("src/coreclr/code", "ready_to_run"),
    ("src/coreclr/stack_roots/thread", "stacks"),
    ("src/coreclr/step", "hijacks"),
    ("src/mono/roots/roots", "statics"),
    ("src/mono/roots/statics", "handles"),
    ("src/unwind/native", "module"),
    ("src/unwind/native", "rules"),
}

# By the word that marks a CPU's own files: its names, and those of its registers and extensions.
# Left out are r8, which is also a type of IL, and x1 and x2, which are also coordinates.
CPUS = {
    "x86_64": [r"x86(?:[-_]64)?|x64|amd64", r"r(?:[abcd]x|[sd]i|[sbi]p|9|1[0-5])|e[abcd]x",
               r"[xyz]mm\d*|[fg]s_base", r"sse\d*|avx\d*|cp_sysv"],
    "arm64": [r"arm64|aarch64", r"x(?:[03-9]|[12]\d|30)|tpidr", r"neon|aapcs(?:64)?"],
}
# These describe every CPU, and the public headers say which there are.
FOR_ALL_CPUS = ["src/arch", "src/layout", "include/clrpeek"]
ALL_CPUS = re.compile("x86-64 (?:and|or) arm64")

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]')


def _layer(path: Path, root: Path) -> str | None:
    return next((layer for layer in ALLOWED if path.is_relative_to(root / layer)), None)


def _circles(needs: dict[Path, set[Path]], root: Path) -> Iterator[str]:
    """A source and its header count as one module. A header that has no source is a part of each
    module that includes it."""
    def has_source(module: Path) -> bool:
        return module.with_suffix(".c").is_file()

    def modules_needed(module: Path) -> set[Path]:
        found: set[Path] = set()
        waiting = [module]
        while waiting:
            new = needs.get(waiting.pop(), set()) - found
            found |= new
            waiting += [each for each in new if not has_source(each)]
        return {each for each in found - {module} if has_source(each)
                and (str(module.relative_to(root)), each.name) not in KNOWN_CIRCLES}

    graph = {module: sorted(modules_needed(module)) for module in needs if has_source(module)}
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as circle:
        names = (str(module.relative_to(root)) for module in reversed(circle.args[1]))
        yield f"these includes form a circle: {', '.join(names)}"


def _words(pattern: str) -> re.Pattern[str]:
    """Whole words, or the parts of identifiers, but not the digits of an escape."""
    return re.compile(rf"(?<![a-z0-9\\%])(?:{pattern})(?![a-z0-9])", re.IGNORECASE)


def _named_cpus(source: Path, root: Path) -> Iterator[str]:
    """A file that serves every CPU may do no more than choose among their tables. So it may have
    their names in identifiers and includes, if it has them all."""
    name = source.relative_to(root)
    own = [cpu for cpu in CPUS if cpu in source.name]
    if not own and any(name.is_relative_to(folder) for folder in FOR_ALL_CPUS):
        return
    text = ALL_CPUS.sub("", source.read_text())
    tables = {cpu: re.compile(rf'\bcp_\w*{cpu}\w*|#include "[^"]*{cpu}[^"]*"', re.IGNORECASE)
              for cpu in CPUS}
    chooses = not own and all(table.search(text) for table in tables.values())
    for cpu in sorted(CPUS.keys() - own):
        rest = tables[cpu].sub("", text) if chooses else text
        for match in _words("|".join(CPUS[cpu])).finditer(rest):
            number = rest.count("\n", 0, match.start()) + 1
            yield f"{name}:{number}: {match[0]} belongs in a file that is named for {cpu}"


def violations(root: Path) -> Iterator[str]:
    needs: dict[Path, set[Path]] = {}
    for source in sorted(path for top in ("include", "src", "cli", "embed")
                         for path in (root / top).rglob("*") if path.suffix in (".c", ".h")):
        name = source.relative_to(root)
        layer = _layer(source, root)
        if layer is None:
            yield f"{name}: its folder has no level in tools/layers.py"
            continue
        yield from _named_cpus(source, root)
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            bases = (source.parent, *(root / top for top in ("src", "include", "embed", "cli")))
            places = (base / match[1] for base in bases)
            header = next((place.resolve() for place in places if place.is_file()), None)
            if header:
                needs.setdefault(source.with_suffix(""), set()).add(header.with_suffix(""))
            if header and not any(header.is_relative_to(root / folder)
                                  for folder in (layer, *ALLOWED[layer])):
                yield f"{name}:{number}: {layer} may not include {match[1]}"
    yield from _circles(needs, root)
