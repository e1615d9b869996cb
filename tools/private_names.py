"""Checks that the private names of class libraries are only in the tables of src/classlib."""

import re
from pathlib import Path
from typing import Iterator

# The code that reads a target's objects, or prints what was read.
FOLDERS = ["src/runtime", "src/coreclr", "src/mono", "src/analysis", "src/diagnosis",
           "src/print", "cli"]
# A field in the style of those libraries, or a member of a namespace that only the tables need.
NAME = re.compile(r'"([mst]?_[a-z][A-Za-z]+["|]|System\.(Threading|Collections)\b)')


def violations(root: Path) -> Iterator[str]:
    for source in sorted(path for folder in FOLDERS for path in (root / folder).rglob("*.c")):
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if match := NAME.search(line):
                yield f"{source.relative_to(root)}:{number}: {match[0]} belongs in src/classlib"
