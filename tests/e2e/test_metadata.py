"""The PE, metadata and PDB readers against System.Reflection.Metadata, and the C# names."""

import re
import shutil
import struct
import uuid

import pytest

import csharp
import dotnet
import harness
from harness.commands import run

CORELIB = "System.Private.CoreLib.dll"
ASSEMBLIES = {
    "corelib": lambda: harness.LATEST.framework / CORELIB,
    "oldest-linq": lambda: harness.OLDEST[0].framework / "System.Linq.Expressions.dll",
    "facade": lambda: harness.LATEST.framework / "netstandard.dll",
    "pdb-beside": lambda: harness.program("naming"),
    "pdb-with-locals": lambda: harness.program("metadata_oracle"),
    "pdb-embedded": lambda: harness.program("naming").with_name("NamingEmbedded.dll"),
}


def metadata(*arguments):
    return harness.driver("metadata", *arguments).stdout.splitlines()


def assert_same_lines(ours, theirs):
    for our_line, their_line in zip(ours, theirs):
        assert our_line == their_line
    assert len(ours) == len(theirs)


def as_loaded(image):
    """The image with each section moved to its relative address."""
    (header,) = struct.unpack_from("<I", image, 0x3c)
    count, optional_size = struct.unpack_from("<H12xH", image, header + 6)
    table = header + 24 + optional_size
    loaded = bytearray(image[:table + 40 * count])
    for size, address, stored, offset in struct.iter_unpack("<8x4I16x", bytes(loaded[table:])):
        loaded += bytes(address - len(loaded))
        loaded += image[offset:offset + min(size, stored)].ljust(size, b"\0")
    return loaded


@pytest.mark.parametrize("which", ASSEMBLIES)
def test_readers_agree_with_the_framework(which, tmp_path):
    path = ASSEMBLIES[which]()
    expected = run(harness.LATEST.host, harness.program("metadata_oracle"), path).stdout
    assert ("\npoint " in expected) == which.startswith("pdb")
    assert_same_lines(metadata("dump", path), expected.splitlines())

    (tmp_path / path.name).write_bytes(as_loaded(path.read_bytes()))
    for pdb in path.parent.glob(f"{path.stem}.pdb"):
        shutil.copy(pdb, tmp_path)
    assert_same_lines(metadata("dump-loaded", tmp_path / path.name), expected.splitlines())


def names(path, *arguments):
    """(token, kickoff token, name, lines) for each method."""
    return [line.split("\t") for line in metadata("names", path, *arguments)]


@pytest.mark.parametrize("arguments", [(), ("int", "string", "byte")], ids=["open", "closed"])
def test_corpus_names(arguments):
    spelt = arguments or ("TA", "TB", "TC")
    source = (csharp.PROGRAMS / "naming/Corpus.cs").read_text(encoding="utf-8")
    expected = {
        number: [re.sub(r"\$(\d)", lambda index: spelt[int(index[1]) - 1], marked[1])]
        for number, line in enumerate(source.splitlines(), 1)
        if (marked := re.search(r"Hit\(.*\); // (.*)", line))}
    assert len(expected) > 25
    methods = [method for method in names(harness.program("naming"), *arguments)
               if method[2].startswith(("Program.", "Shop."))]
    assert expected == {
        number: [name for _, _, name, lines in methods if str(number) in lines.split()]
        for number in expected}


def test_state_machines_are_named_as_the_pdb_pairs_them():
    methods = names(harness.program("naming"))
    by_token = {token: name for token, _, name, _ in methods}
    pairs = [(name, by_token[kickoff]) for _, kickoff, name, _ in methods if kickoff != "0"]
    assert len(pairs) == 10
    assert all(ours == theirs for ours, theirs in pairs), pairs


@pytest.mark.parametrize("path", [
    lambda: harness.LATEST.framework / CORELIB,
    lambda: dotnet.sdk().csc.with_name("Microsoft.CodeAnalysis.dll"),
], ids=["corelib", "roslyn"])
def test_every_method_of_a_real_assembly_has_a_name(path):
    all_names = [name for _, _, name, _ in names(path())]
    assert all(all_names)
    assert sum("+lambda(" in name for name in all_names) > 100
    assert [name for name in all_names if re.search(r">[bg]__|>d\b|>d__|`\d|!\d", name)] == []


class TestPdbSearch:
    @pytest.fixture
    def assembly(self, tmp_path):
        """Alone in its folder."""
        (tmp_path / "app").mkdir()
        (tmp_path / "symbols").mkdir()
        return tmp_path / shutil.copy(harness.program("naming"), tmp_path / "app")

    @pytest.fixture
    def pdb(self):
        return harness.program("naming").with_suffix(".pdb").read_bytes()

    @staticmethod
    def guid(assembly):
        return re.search(b"RSDS(.{16})", assembly.read_bytes(), re.DOTALL)[1]

    def test_absent(self, assembly, tmp_path):
        assert metadata("symbols", assembly, tmp_path / "symbols", tmp_path / "none") == ["absent"]

    @pytest.mark.parametrize("pdb_name", ["naming.pdb", "renamed.pdb"])
    def test_beside_a_renamed_assembly(self, assembly, pdb, pdb_name):
        assembly.with_name(pdb_name).write_bytes(pdb)
        renamed = assembly.rename(assembly.with_name("renamed.dll"))
        assert metadata("symbols", renamed) == ["loaded"]

    def test_symbol_store(self, assembly, pdb, tmp_path):
        key = uuid.UUID(bytes_le=self.guid(assembly)).hex + "FFFFFFFF"
        folder = tmp_path / "symbols/naming.pdb" / key
        folder.mkdir(parents=True)
        (folder / "naming.pdb").write_bytes(pdb)
        assert metadata("symbols", assembly, tmp_path / "symbols") == ["loaded"]

    @pytest.mark.parametrize("id_byte", [0, 19], ids=["guid", "stamp"])
    def test_another_build_is_named_and_passed_over(self, assembly, pdb, tmp_path, id_byte):
        other = bytearray(pdb)
        other[pdb.index(self.guid(assembly)) + id_byte] ^= 1
        beside = assembly.with_suffix(".pdb")
        beside.write_bytes(other)
        assert metadata("symbols", assembly) == [
            f"{beside} was not used: it belongs to another build of the assembly"]
        assert not any(lines for _, _, _, lines in names(assembly))

        (tmp_path / "symbols/naming.pdb").write_bytes(pdb)
        assert metadata("symbols", assembly, tmp_path / "symbols") == ["loaded"]

    @pytest.mark.parametrize("damage, reason", [
        (lambda pdb: b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0", "a Windows PDB"),
        (lambda pdb: pdb[:len(pdb) // 2], "cut short"),
        (lambda pdb: b"", "empty"),
    ], ids=["windows", "truncated", "empty"])
    def test_unusable(self, assembly, pdb, damage, reason):
        assembly.with_suffix(".pdb").write_bytes(damage(pdb))
        assert reason in metadata("symbols", assembly)[0]

    @pytest.mark.parametrize("size, reason", [(2**31, "more than 256 MiB"), (10, "damaged")])
    def test_embedded_with_a_false_size(self, tmp_path, size, reason):
        image = bytearray(ASSEMBLIES["pdb-embedded"]().read_bytes())
        struct.pack_into("<I", image, image.index(b"MPDB") + 4, size)
        (tmp_path / "a.dll").write_bytes(image)
        assert reason in metadata("symbols", tmp_path / "a.dll")[0]
