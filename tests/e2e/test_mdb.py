"""The mdb reader beside Mono's own."""

import pytest

import mono
import traces
from harness import clrpeek, driver
from harness.commands import run


@pytest.mark.parametrize("name, expected", [("Corpus", "=i"), ("MdbOracle", "Elsewhere.cs:5001")])
def test_lines_and_locals_at_every_offset(tmp_path, name, expected):
    assembly = traces.build(name, "mdb")
    theirs = run(*mono.DEBIAN.command(traces.build("MdbOracle", "mdb"), assembly)).stdout
    assert expected in theirs
    clrpeek("store-symbols", tmp_path, assembly)
    for folder in assembly.parent, tmp_path:
        assert driver("mdb_dump", assembly, folder).stdout.splitlines() == theirs.splitlines()
