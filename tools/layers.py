"""Checks that each folder includes only its own headers and those of lower levels."""

import re
from pathlib import Path
from typing import Iterator

LEVELS = [
    ["include/clrpeek"],
    ["src/base"],
    ["src/format", "src/arch"],
    ["src/target", "src/layout", "src/symbols"],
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
ALLOWED["cli"] = {"include/clrpeek"}
# What runs inside Mono takes only decoders, and the part of the Mono unwinder that never allocates.
IN_PROCESS = {"include/clrpeek", "src/base", "src/format", "src/arch", "src/layout", "src/symbols"}
ALLOWED["embed/shared"] = IN_PROCESS
ALLOWED["embed/profiler"] = IN_PROCESS | {"embed/shared"}
ALLOWED["embed/library"] = IN_PROCESS | {"embed/shared", "src/mono/unwind"}

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]')


def _layer(path: Path, root: Path) -> str | None:
    return next((layer for layer in ALLOWED if path.is_relative_to(root / layer)), None)


def violations(root: Path) -> Iterator[str]:
    for source in sorted(path for top in ("include", "src", "cli", "embed")
                         for path in (root / top).rglob("*") if path.suffix in (".c", ".h")):
        name = source.relative_to(root)
        layer = _layer(source, root)
        if layer is None:
            yield f"{name}: its folder has no level in tools/layers.py"
            continue
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if not (match := INCLUDE.match(line)):
                continue
            bases = (source.parent, *(root / top for top in ("src", "include", "embed", "cli")))
            places = (base / match[1] for base in bases)
            header = next((place.resolve() for place in places if place.is_file()), None)
            if header and not any(header.is_relative_to(root / folder)
                                  for folder in (layer, *ALLOWED[layer])):
                yield f"{name}:{number}: {layer} may not include {match[1]}"
