"""The tables of src/layout, against what each runtime says of itself."""

import mono
import pytest
from cache import CHECKOUT
from harness import NEWEST, OLDEST, Runtime, driver, start

DESCRIBED = sorted({each for each in [*OLDEST, *NEWEST, Runtime("11.0.0")] if each.major >= 9},
                   key=str)


def changes(target, major):
    """Those that contradict a cell. A row without one is simply taken from the descriptor."""
    lines = driver("layout_changes", target, major).stdout.splitlines()
    return [line for line in lines if not line.endswith("/* had no cell */")]


@pytest.mark.parametrize("runtime", DESCRIBED, ids=str)
def test_every_cell_agrees_with_the_descriptor(runtime, keep):
    assert changes(keep(start("idle", runtime)), runtime.major) == []


def test_the_descriptor_drafts_the_file_of_a_new_version(keep):
    draft = changes(keep(start("idle", Runtime("11.0.0"))), 10)
    written = (CHECKOUT / "src/layout/coreclr/versions/11.def").read_text()
    assert [line for line in draft if not line.startswith("/*") and line not in written] == []
    assert {'CONTRACT(GC, "c1")', "FIELD(Thread, OSId, 224)", "VALUE(Config, SLOT(34))",
            "/* Check Thread.TailCallArgBuffer by hand. */"} <= set(draft)


def mono_changes(version):
    lines = driver("mono_layout_changes", mono.WITH_SYMBOLS.program, version).stdout.splitlines()
    return [line for line in lines if not line.startswith("/*")]


def test_every_cell_agrees_with_monos_dwarf():
    assert mono_changes("6.12") == []


def test_dwarf_drafts_the_file_of_another_mono():
    assert {"FIELD(InternalThread, Tid, 80)", "FIELD(LargeObject, Next, NONE)",
            "SIZE(InterpFrame, 112)"} <= set(mono_changes("6.8"))
