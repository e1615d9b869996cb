"""Cores as systemd stores them, whole, cut short and damaged. The plain core is the oracle."""

import gzip
import os
import resource
import struct
import subprocess

import pytest

import mono
from harness import CLRPEEK, LATEST, clrpeek, clrpeek_json, start, start_mono
from harness.commands import run
from harness.cores import kernel_core, needs_mount_namespace
from harness.elfcore import Core

MEGABYTE = 1 << 20
PACKERS = {"zstd": ["zstd", "-1"], "gzip": ["gzip", "-1"]}


def pack(tool, data):
    return subprocess.run(PACKERS[tool], input=data, capture_output=True, check=True).stdout


def saved(folder, data):
    (folder / "core.packed").write_bytes(data)
    return folder / "core.packed"


class Sample:
    def __init__(self, target):
        self.path = kernel_core(target)
        self.bytes = self.path.read_bytes()
        self.packed = {tool: pack(tool, self.bytes) for tool in PACKERS}


@pytest.fixture(scope="module")
def of_dotnet():
    with start("idle", LATEST, 1) as target:
        yield Sample(target)


@pytest.fixture(scope="module")
def of_mono():
    with start_mono("idle", mono.VERSIONS[0]) as target:
        yield Sample(target)


@pytest.fixture(params=["of_dotnet", "of_mono"])
def sample(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("tool", PACKERS)
def test_answers_are_those_of_the_plain_core(sample, tool, tmp_path):
    core = saved(tmp_path, sample.packed[tool])
    for command in ("stack", "heap"):
        assert (clrpeek_json(command, core, env={**os.environ, "TMPDIR": str(tmp_path)})
                == clrpeek_json(command, sample.path))
    assert list(tmp_path.iterdir()) == [core]


@pytest.mark.parametrize("tool", PACKERS)
def test_several_frames_or_members(of_mono, tool, tmp_path):
    skipped = struct.pack("<III", 0x184D2A50, 4, 0) * (tool == "zstd")
    parts = [of_mono.bytes[:10], of_mono.bytes[10:MEGABYTE], of_mono.bytes[MEGABYTE:]]
    core = saved(tmp_path, skipped + b"".join(pack(tool, part) for part in parts) + bytes(512))
    assert clrpeek_json("stack", core) == clrpeek_json("stack", of_mono.path)


@pytest.mark.parametrize("tool", PACKERS)
@pytest.mark.parametrize("share", [0.5, 0.999])
def test_a_cut_file_gives_what_its_tool_recovers(sample, tool, share, tmp_path):
    cut = sample.packed[tool][:int(len(sample.packed[tool]) * share)]
    recovered = subprocess.run([tool, "-d"], input=cut, capture_output=True).stdout
    ours = clrpeek("stack", saved(tmp_path, cut), status=3)
    size = int(ours.stderr.partition("the core is cut short at ")[2].split()[0])
    # The tools drop what is still in their buffers.
    assert len(recovered) <= size < len(recovered) + MEGABYTE
    assert f"at {size} of {len(sample.bytes)} bytes" in ours.stderr
    theirs = clrpeek("stack", saved(tmp_path, sample.bytes[:size]), status=3)
    assert ours.stdout == theirs.stdout


def test_the_crash_and_the_registers_outlast_the_runtimes_data(sample, tmp_path):
    def innermost(answer):
        return [[thread["tid"], *(thread["frames"][0].get(key) for key in ("pc", "sp", "method"))]
                for thread in answer["threads"]]

    core = saved(tmp_path, pack("zstd", sample.bytes[:MEGABYTE // 4]))
    whole, left = clrpeek_json("stack", sample.path), clrpeek_json("stack", core, status=3)
    assert left["crash"] == whole["crash"] and innermost(left) == innermost(whole)
    assert left["target"]["runtime"] == whole["target"]["runtime"]
    assert "cut short at 262144 of" in clrpeek("heap", core, status=1).stderr
    assert "SIGXFSZ" in clrpeek("report", core, status=4).stdout


def test_a_core_that_was_cut_and_then_compressed(of_dotnet, tmp_path):
    """As systemd does at its size limit. Only the main thread's stack, which is last, is lost."""
    whole = clrpeek_json("stack", of_dotnet.path)["threads"]
    sp = int(whole[0]["frames"][0]["sp"], 16)
    (end,) = (offset for offset, address, size in Core(of_dotnet.path).loaded()
              if address <= sp < address + size)
    answer = clrpeek_json("stack", saved(tmp_path, pack("zstd", of_dotnet.bytes[:end])), status=3)
    assert f"the core is cut short at {end} of {len(of_dotnet.bytes)} bytes" in answer["warnings"]
    assert not answer["threads"][0]["complete"]
    assert answer["threads"][1:] == whole[1:]


@pytest.mark.parametrize("tool, checksum", [("zstd", -1), ("gzip", -5)])
def test_a_wrong_checksum_makes_the_answer_partial(of_mono, tool, checksum, tmp_path):
    damaged = bytearray(of_mono.packed[tool])
    damaged[checksum] ^= 1
    assert "may be wrong" in clrpeek("stack", saved(tmp_path, damaged), status=(1, 3)).stderr


def test_bombs_are_refused_before_they_are_unpacked(of_mono, tmp_path):
    """Each holds 64 GB of bytes that are not zeros, and may write no more than the real core."""
    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(of_mono.bytes) + 32 * MEGABYTE,) * 2)

    def answer(start, status):
        core = saved(tmp_path, pack("zstd", start) + filler)
        return clrpeek("stack", core, status=status, preexec_fn=cap).stderr

    filler = pack("zstd", b"x" * (16 * MEGABYTE)) * 4096
    assert "not an ELF file" in answer(b"x", 1)
    header = bytearray(of_mono.bytes[:MEGABYTE])
    (table,) = struct.unpack_from("<Q", header, 32)
    struct.pack_into("<Q", header, table + 32, 1 << 40)
    assert "more than 1 TiB" in answer(header, 1)
    assert "the rest was not read" in answer(of_mono.bytes + b"x" * (32 * MEGABYTE), 0)


def test_room_on_disk(of_dotnet, tmp_path):
    """Zeros take none, so half of the core's size is enough."""
    needs_mount_namespace()
    core = saved(tmp_path, of_dotnet.packed["zstd"])
    (tmp_path / "disk").mkdir()

    def unpack_on(size, status):
        script = 'mount -t tmpfs -o "size=$1" none "$2" && TMPDIR=$2 "$3" stack "$4"'
        return run("unshare", "--mount", "sh", "-c", script, "sh", size, tmp_path / "disk", CLRPEEK,
                   core, status=status)

    assert "sleeper 0" in unpack_on(len(of_dotnet.bytes) // 2, 0).stdout
    message = unpack_on(MEGABYTE, 1).stderr
    assert "No space left" in message and "TMPDIR" in message and str(tmp_path / "disk") in message


def test_what_cannot_be_unpacked_is_named(tmp_path):
    for data, words in [(b"\x04\x22\x4d\x18" + bytes(60), "lz4 -d"),
                        (b"\xfd7zXZ" + bytes(60), "xz -d"),
                        (gzip.compress(b"text" * 100), "the content of"),
                        (b"\x28\xb5\x2f\xfd" + b"\xff" * 60, "nothing of")]:
        assert words in clrpeek("stack", saved(tmp_path, data), status=1).stderr


def test_a_missing_folder_is_named(of_mono, tmp_path):
    result = clrpeek("stack", saved(tmp_path, of_mono.packed["zstd"]), status=1,
                     env={**os.environ, "TMPDIR": str(tmp_path / "absent")})
    assert "absent" in result.stderr and "TMPDIR" in result.stderr
