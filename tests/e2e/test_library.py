"""What a program that links libclrpeek relies on."""

import re

import pytest

import layers
from cache import CHECKOUT
from harness import BUILD
from harness.commands import run

HEADER = CHECKOUT / "include/clrpeek/clrpeek.h"
INCLUDE = f"-I{CHECKOUT}/include"


def defined_symbols(*arguments):
    listing = run("nm", "--defined-only", "--extern-only", *arguments).stdout
    return set(re.findall(r"^\w+ [^A] (\w+)", listing, re.MULTILINE))


def test_exports_are_exactly_what_the_header_declares():
    code = run("gcc", "-E", "-P", INCLUDE, HEADER).stdout
    code = re.sub(r"typedef[^;]*;", "", code)
    declared = set(re.findall(r"\b(clrpeek_\w+)\s*\(", code))
    assert "clrpeek_version" in declared
    assert defined_symbols("--dynamic", BUILD / "libclrpeek.so") == declared


def test_static_library_keeps_to_its_prefixes():
    names = defined_symbols(BUILD / "libclrpeek.a")
    assert "clrpeek_version" in names
    # Names that start with two underscores are the sanitizers'.
    assert {name for name in names if not name.startswith(("cp_", "clrpeek_", "__"))} == set()


@pytest.mark.parametrize("language, standard", [("c", "c99"), ("c++", "c++11")])
def test_header_compiles_alone(language, standard):
    run("gcc", "-x", language, f"-std={standard}", "-fsyntax-only", "-pedantic", "-Wall", "-Wextra",
        "-Wpadded", "-Werror", INCLUDE, HEADER)


@pytest.mark.parametrize("source, header, allowed", [
    ("src/target/a.c", "base/b.h", True),
    ("src/base/a.c", "target/b.h", False),
    ("src/target/a.c", "symbols/b.h", False),
    ("src/target/a.c", "../symbols/b.h", False),
    ("src/analysis/a.c", "coreclr/b.h", False),
    ("cli/a.c", "base/b.h", False),
    ("cli/heap/a.c", "print/b.h", True),
    ("src/print/a.c", "target/b.h", False),
    ("embed/library/a.c", "mono/unwind/b.h", True),
    ("embed/library/a.c", "mono/b.h", False),
    ("embed/library/a.c", "target/b.h", False),
])
def test_layer_check(tmp_path, source, header, allowed):
    for path, text in [(tmp_path / source, f'#include "{header}"\n'),
                       (tmp_path / "src" / header.removeprefix("../"), "")]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    assert len(list(layers.violations(tmp_path))) == (0 if allowed else 1)


@pytest.mark.parametrize("includes, is_circle", [
    ({"a.c": "b.h", "b.c": "c.h"}, False),
    ({"a.c": "b.h", "b.h": "a.h"}, True),
    ({"a.c": "b.h", "b.c": "c.h", "c.c": "a.h"}, True),
    ({"a.c": "private.h", "private.h": "a.h"}, False),
    ({"a.c": "private.h", "private.h": "b.h", "b.c": "a.h"}, True),
])
def test_circle_check(tmp_path, includes, is_circle):
    (folder := tmp_path / "src/target").mkdir(parents=True)
    for name in "a.c", "a.h", "b.c", "b.h", "c.c", "c.h", "private.h":
        text = f'#include "target/{includes[name]}"\n' if name in includes else ""
        (folder / name).write_text(text)
    assert ["circle" in each for each in layers.violations(tmp_path)] == [True] * is_circle


@pytest.mark.parametrize("source, text, found", [
    ("src/mono/a.c", 'const char *name = "rax";', ["rax"]),
    ("src/mono/a.c", "return registers->value[CP_RSP] + value[CP_X19];", ["X19", "RSP"]),
    ("cli/a.h", "/* Only on x86-64. */", ["x86-64"]),
    ("cli/a.h", "/* On x86-64 or arm64. */", []),
    ("embed/library/a.c", "#ifdef __aarch64__", ["aarch64"]),
    ("src/mono/a.c", "if (cpu->id == CP_CPU_ARM64)", ["ARM64"]),
    ("src/mono/a.c", "{&cp_stubs_x86_64, &cp_stubs_arm64}", []),
    ("src/mono/a.c", "{&cp_stubs_x86_64, &cp_stubs_arm64} /* in x8 */", ["x8"]),
    ("src/mono/stubs_arm64.c", "/* On arm64, in x8. */", []),
    ("src/mono/stubs_arm64.c", "/* In x8, as in rdi. */", ["rdi"]),
    ("src/arch/x86_64.c", "/* aarch64 */", ["aarch64"]),
    ("src/arch/cpu.h", "/* aarch64 */", []),
    ("src/mono/a.c", r'printf("0x%" PRIx64 "\x10", 0x19); /* ldc.r8 */', []),
])
def test_cpu_check(tmp_path, source, text, found):
    (path := tmp_path / source).parent.mkdir(parents=True)
    path.write_text(text)
    assert [each.split()[1] for each in layers.violations(tmp_path)] == found
