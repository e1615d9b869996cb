"""A self-contained single-file program, whose one file is the host, the runtime and its code."""

import json
import struct
import zlib

import pytest

import dotnet
from harness import Target, clrpeek, clrpeek_json, program
from harness.frames import frame_of

# In the host: where the main assembly's name goes, and what follows the manifest's offset.
NAME_MARK = b"c3ab8ff13720e8ad9047dd39466b3c8974e592c2fa383d4a3960714caef0c4f2"
MANIFEST_MARK = bytes.fromhex("8b1202b96a612038727b930214d7a03213f5b9e6efae3318ee3b2dce24b36aae")
ASSEMBLY, SETTINGS = 1, 4
ALIGNMENT = 64


def counted(text):
    return bytes([len(text)]) + text.encode()


def bundle(runtime, assembly, path, compressed):
    """What `dotnet publish -p:PublishSingleFile=true` writes, without the wait for MSBuild."""
    hosts = dotnet.package("Microsoft.NETCore.App.Host.linux-x64", runtime.version)
    image = bytearray((hosts / "runtimes/linux-x64/native/singlefilehost").read_bytes().replace(
        NAME_MARK, assembly.name.encode().ljust(len(NAME_MARK), b"\0")))
    offset_at = image.index(MANIFEST_MARK) - 8
    entries = []

    def append(name, kind, content, packed=b""):
        image.extend(bytes(-len(image) % ALIGNMENT))
        place = struct.pack("<qq", len(image), len(content))
        entries.append(place + struct.pack("<qB", len(packed), kind) + counted(name))
        image.extend(packed or content)
        return place

    code = assembly.read_bytes()
    append(assembly.name, ASSEMBLY, code, zlib.compress(code, wbits=-15) if compressed else b"")
    for file in runtime.framework.glob("*.dll"):
        append(file.name, ASSEMBLY, file.read_bytes())
    settings = append(f"{assembly.stem}.runtimeconfig.json", SETTINGS, json.dumps({
        "runtimeOptions": {"configProperties": {"System.Globalization.Invariant": True}},
    }).encode())

    struct.pack_into("<q", image, offset_at, len(image))
    image += struct.pack("<III", 6, 0, len(entries)) + counted("test")
    image += bytes(16) + settings + bytes(8) + b"".join(entries)
    path.write_bytes(image)
    path.chmod(0o755)


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "compressed"])
def single(request, runtime, tmp_path_factory):
    path, assembly = tmp_path_factory.mktemp("single") / "idle", program("idle")
    bundle(runtime, assembly, path, request.param)
    path.with_suffix(".pdb").write_bytes(assembly.with_suffix(".pdb").read_bytes())
    with Target([path], runtime=runtime) as target:
        target.wait_ready()
        target.wait_parked()
        yield target
    path.unlink()


def assert_whole_answers(source, runtime):
    answer = clrpeek_json("stack", source)
    assert answer["warnings"] == [] and answer["target"]["version"] == runtime.version
    (sleeper,) = (thread for thread in answer["threads"] if thread.get("name") == "sleeper 0")
    frame = frame_of(sleeper, "Idle.Program.Descend")
    assert (frame["module"], frame["line"]) == ("idle.dll", 37)
    assert "The heap is sound." in clrpeek("verify", source).stdout


def test_live(single, runtime):
    assert_whole_answers(single, runtime)


def test_core(single, runtime):
    clrpeek("dump", single, "-o", single.scratch / "core")
    assert_whole_answers(single.scratch / "core", runtime)
