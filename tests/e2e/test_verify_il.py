"""verify-il on assemblies from ilasm: each rule, references, output and the pedump layout."""

import json
import random
import re
import shutil
import struct
from pathlib import Path

import cache
import pytest
from harness import CLRPEEK, clrpeek, mono_program
from harness.commands import run
from il_cases import PRELUDE, TYPES

HEAD = ".assembly extern mscorlib {}\n"
CLASS = ".class public C extends [mscorlib]System.Object"


def assemble(folder, name, source, *options):
    (folder / f"{name}.il").write_text(source)
    run("ilasm", "/dll", "/quiet", *options, f"{name}.il", cwd=folder)
    return folder / f"{name}.dll"


def verify(*arguments, status=(0, 1, 2, 3)):
    return json.loads(clrpeek("verify-il", "--json", *arguments, status=status).stdout)


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    source = PRELUDE + "\n".join(
        re.sub(r"«(.*?)\|(.*?)»", side, text).replace("NAME", f"{name}{index}")
        for index, (_, text) in enumerate(TYPES)
        for name, side in (("Good", r"\1"), ("Bad", r"\2")))
    return assemble(tmp_path_factory.mktemp("il"), "cases", source)


def test_each_rule_flags_its_bad_case_and_not_the_good_one(cases):
    found = {}
    for finding in verify(cases, status=3)["findings"]:
        place = re.search(r"(Good|Bad)\d+|$", finding.get("method") or finding["subject"])[0]
        found.setdefault(place, set()).add(finding["rule"])
    assert found == {f"Bad{index}": {rule} for index, (rule, _) in enumerate(TYPES)}


SMALL = HEAD + f""".assembly small {{}}
{CLASS} {{
  .method public static void First() {{ .entrypoint call void [mscorlib]System.GC::Collect() ret }}
  .method public static void Other() {{ ret }}
  .class nested public Inner extends [mscorlib]System.Object {{}}
}}"""


class Image:
    """Where things are in SMALL, whose indexes all take two bytes."""

    def __init__(self, path):
        self.bytes = bytearray(path.read_bytes())
        root = self.bytes.index(b"BSJB")
        self.header = self.bytes.index(struct.pack("<IHH", 72, 2, 0))
        self.strings, tables = (root + self.word(self.bytes.index(name, root) - 8)
                                for name in (b"#Strings\0", b"#~\0"))
        self.counts = tables + 24
        present = bin(struct.unpack_from("<Q", self.bytes, tables + 8)[0]).count("1")
        self.types = self.counts + 4 * present + 10 + 6 * self.word(self.counts + 4)
        self.methods = self.types + 14 * self.word(self.counts + 8)
        self.references = self.methods + 14 * 2

    def word(self, offset):
        return struct.unpack_from("<I", self.bytes, offset)[0]


DAMAGE = {
    "header": lambda image: (image.header, b"\x40"),
    "entry-point": lambda image: (image.header + 20, b"\x09"),
    "heap": lambda image: (image.strings, b"x"),
    "heap-index": lambda image: (image.types + 14 + 6, b"\xff\x7f"),
    "table-index": lambda image: (image.types + 14 + 8, b"\xfd\x7f"),
    "table-order": lambda image: (image.types + 12, b"\3"),
    "name": lambda image: (image.methods + 8, b"\0\0"),
    "duplicate": lambda image: (image.methods + 14 + 8,
                                image.bytes[image.methods + 8:image.methods + 10]),
    "nesting": lambda image: (image.types + 28, b"\1"),
    "method-body": lambda image: (image.methods, b"\0\0\0\x7f"),
    "missing-member": lambda image: (image.references, b"\x10\0"),
}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = assemble(tmp_path_factory.mktemp("il"), "small", SMALL)
    assert verify(path, status=0)["findings"] == []
    return path


@pytest.mark.parametrize("rule", DAMAGE)
def test_damaged_metadata(small, tmp_path, rule):
    image = Image(small)
    offset, patch = DAMAGE[rule](image)
    image.bytes[offset:offset + len(patch)] = patch
    (tmp_path / "small.dll").write_bytes(image.bytes)
    assert rule in {each["rule"] for each in verify(tmp_path / "small.dll", status=3)["findings"]}


def test_a_second_assembly_row_is_invalid(tmp_path):
    """The rows of AssemblyRef make way, so that the tables still fit their stream."""
    source = ".assembly extern a {} .assembly extern c {} .assembly b {}"
    image = Image(assemble(tmp_path, "a", source))
    present = bin(struct.unpack_from("<Q", image.bytes, image.counts - 16)[0]).count("1")
    struct.pack_into("<II", image.bytes, image.counts + 4 * (present - 2), 2, 0)
    (tmp_path / "a.dll").write_bytes(image.bytes)
    assert "row-count" in {each["rule"] for each in verify(tmp_path / "a.dll")["findings"]}


def test_every_rule_has_a_case_and_is_documented():
    source = (cache.CHECKOUT / "src/ilverify/rules.def").read_text()
    rules = set(re.findall(r'^RULE\(\w+, "([a-z-]+)"', source, re.MULTILINE))
    assert rules - {rule for rule, _ in TYPES} - set(DAMAGE) == {
        "missing-reference", "row-count", "async-method", "async-instruction"}
    manual = (cache.CHECKOUT / "docs/verify-il.md").read_text()
    assert [rule for rule in rules if f"`{rule}`" not in manual] == []


def test_random_damage_ends_in_a_verdict(cases, tmp_path):
    chance, original = random.Random(1), cases.read_bytes()
    for index in range(100):
        damaged = bytearray(original)
        for _ in range(40):
            damaged[chance.randrange(512, len(damaged))] = chance.randrange(256)
        (tmp_path / f"{index}.dll").write_bytes(damaged)
    assert len(verify(*tmp_path.iterdir(), status=3)["assemblies"]) == 100


def test_a_missing_reference_is_reported_once_and_found_through_a_forwarder(tmp_path):
    (libraries := tmp_path / "libraries").mkdir()
    assemble(libraries, "home", f"{HEAD}.assembly home {{}} {CLASS} {{ .field public int32 f }}")
    assemble(libraries, "facade", ".assembly extern home {} .assembly facade {}"
             " .class extern forwarder C { .assembly extern home }")
    use = "(class [facade]C) { ldarg.0 ldfld int32 [facade]C::f ret }"
    user = assemble(tmp_path, "user", f"""{HEAD}.assembly extern facade {{}} .assembly user {{}}
        .class U extends [mscorlib]System.Object {{
          .method static int32 A{use} .method static int32 B{use}
          .method static void Alone() {{ ret }} }}""")
    answer = verify(user, status=1)
    assert answer["warnings"] == ["the assembly facade was not found"] and not answer["complete"]
    assert [(each["method"], each["severity"]) for each in answer["findings"]] == [
        ("U:A (C)", "not-checked"), ("U:B (C)", "not-checked")]
    assert verify(user, "-r", libraries, status=0)["findings"] == []


def test_a_finding_says_where_and_what(tmp_path):
    (tmp_path / "a.cs").write_text("class C {\n static unsafe int M(int* p) {\n return *p;\n }\n"
                                   " static void Safe() {} }")
    run("mcs", "-unsafe", "-debug", "-t:library", "a.cs", cwd=tmp_path)
    path = tmp_path / "a.dll"
    last = verify(path, status=2)["findings"][-1]
    assert {key: last[key] for key in ("method", "instruction", "expected", "found", "line")} == {
        "method": "C:M (int*)", "instruction": "ldind.i4", "expected": "a managed address",
        "found": "int32*", "line": 3}
    assert f"IL_{last['il_offset']:04x} ldind.i4: not verifiable" in clrpeek(
        "verify-il", path, status=2).stdout
    assert "1 method, no findings" in clrpeek("verify-il", path, "-m", "C:Safe").stdout
    assert "no method" in clrpeek("verify-il", path, "-m", "C:Nothing", status=1).stderr
    clrpeek("verify-il", path, "--invalid-only")


def test_lines_come_from_a_portable_pdb(tmp_path):
    original = mono_program("troubled", "pdb")
    path = Path(shutil.copy(original, tmp_path))
    assert Path(shutil.copy(original.with_suffix(".pdb"), tmp_path)).read_bytes()[:4] == b"BSJB"
    # Charge makes two exceptions and throws. It now returns instead, with one on the stack.
    damaged, count = re.subn(rb"(\x73...\x0a\x73...\x0a)\x7a", b"\\1\x2a", path.read_bytes(),
                             flags=re.DOTALL)
    assert count == 1
    path.write_bytes(damaged)
    (finding,) = verify(path, status=3)["findings"]
    source = (cache.CHECKOUT / "tests/programs/mono/troubled/Program.cs").read_text().splitlines()
    assert finding["file"].endswith("troubled/Program.cs")
    assert "void Charge()" in source[finding["line"] - 1]


def nested_tries(depth):
    return (f"{CLASS} {{ .method static void M() {{ first: "
            + "".join(f"leave e{i} h{i}: endfinally e{i}: " for i in range(depth)) + "ret\n"
            + "".join(f".try first to h{i} finally handler h{i} to e{i}\n" for i in range(depth))
            + "} }")


def lineage(depth, argument="!0"):
    """Nothing is known of the bases of a new instance yet, so they are all followed at once."""
    return "".join(f".class T{i}`1<T> extends class T{i + 1}`1<{argument}> {{}}\n"
                   for i in range(depth)) \
        + f".class T{depth}`1<T> extends [mscorlib]System.Object {{}}" \
        + ".class U extends class T0`1<int32> {}"


def nested_arrays(depth):
    return f"{CLASS} {{ .field int32{'[]' * depth} f }}"


def growing_instances(depth):
    return lineage(depth, "!0[]")


def crowded_blocks(count):
    """Each block starts with 1,000 values on the stack."""
    return (f"{CLASS} {{ .method static void M() {{ .maxstack 1000 {'ldnull ' * 1000}\n"
            + "".join(f"br b{i} b{i}:\n" for i in range(count)) + "throw } }")


@pytest.mark.parametrize("make, within, past, words", [
    (nested_tries, 1000, 1100, "1,024 deep"),
    (lineage, 1000, 1100, "1,024 deep"),
    (nested_arrays, 60, 70, "64 deep"),
    (growing_instances, 120, 140, "128 deep"),
    (crowded_blocks, 4000, 4400, "four million"),
])
def test_limits(tmp_path, make, within, past, words):
    head = HEAD + ".assembly a {}\n"
    assert verify(assemble(tmp_path, "a", head + make(within)), status=0)["findings"] == []
    result = clrpeek("verify-il", assemble(tmp_path, "a", head + make(past)), status=1)
    assert words in result.stderr and "a.dll" in result.stderr


def with_body(small, folder, code):
    """SMALL, with its last section grown to hold a new body for its first method."""
    image = Image(small)
    coff = image.word(0x3c) + 4
    count, optional_size = struct.unpack_from("<2xH12xH", image.bytes, coff)
    last = coff + 20 + optional_size + 40 * (count - 1)
    address, size, start = struct.unpack_from("<III", image.bytes, last + 12)
    body = struct.pack("<HHII", 0x3013, 8, len(code), 0) + code
    image.bytes[start + size:] = body
    struct.pack_into("<III", image.bytes, last + 8, size + len(body), address, size + len(body))
    struct.pack_into("<I", image.bytes, image.methods, address + size)
    (folder / "small.dll").write_bytes(image.bytes)
    return folder / "small.dll"


def test_limits_of_size(small, tmp_path):
    nop, ret, allocate = b"\0", b"\x2a", b"\x17\xfe\x0f\x26"  # ldc.i4.1 localloc pop
    clrpeek("verify-il", with_body(small, tmp_path, nop * (1 << 20) + ret))
    for code, words in (nop * (16 << 20), "16 MB"), (allocate * 2_200_000, "two million"):
        path = with_body(small, tmp_path, code + ret)
        assert words in clrpeek("verify-il", path, status=1).stderr


def test_wrong_usage_and_unreadable_files_exit_with_1(small):
    for words in [], ["--what", small], [small, "-r", small], [small.with_suffix(".il")]:
        assert clrpeek("verify-il", *words, status=1).stderr


@pytest.mark.parametrize("body, status", [("ldarg.0 ret", 0), ("ldarg.1 ret", 2), ("pop ret", 3)])
def test_a_link_named_pedump_prints_its_layout(tmp_path, body, status):
    path = assemble(tmp_path, "a", f"{HEAD}.assembly a {{}} {CLASS} {{"
                    f" .method public static int32 M(int32, string) {{ {body} }} }}")
    (tmp_path / "pedump").symlink_to(CLRPEEK)
    for mode in "all", "code", "metadata":
        ours, theirs = (
            re.sub(r"^(Error|Not Verifiable): .* at ", r"\1 at ", flags=re.MULTILINE,
                   string=run(tool, "--verify", mode, path,
                              status=0 if mode == "metadata" else status).stdout)
            for tool in (tmp_path / "pedump", shutil.which("pedump")))
        assert ours == theirs
