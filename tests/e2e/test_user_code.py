"""The program's own projects are told from its packages and from the framework."""

import json
import shutil
import struct

import pytest

import mono
import publish
from harness import LATEST, clrpeek, clrpeek_json
from harness.commands import run
from harness.deployments import serve, threads_by_name
from harness.frames import frame_of

# From the outermost call to the innermost. All but the first have strong names.
LIBRARIES = ["Plain", "Shop.Data", "Billing", "Vendor", "Logging"]
LIBRARY = """namespace %s { public static class Calls {
    public static object Kept = new object();
    [System.Runtime.CompilerServices.MethodImpl(8)]
    public static int Call(System.Func<int> next) { return Kept.GetHashCode() + next(); } } }"""
PROGRAM = """static class Program { static void Main() {
    Park.Start("caller", () => %s);
    Park.Ready();
    Park.Serve(); } }"""
# Neither runtime checks a signature, so a public key will do: RSA, with 1024 bits.
PUBLIC_KEY = struct.pack("<III BBHI 4sII", 0x2400, 0x8004, 148, 6, 2, 0, 0x2400, b"RSA1", 1024,
                         65537) + b"\xc5" * 128
NOTE = "packages that ship no PDB have no lines"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Of the libraries, only Billing has symbols."""
    out = tmp_path_factory.mktemp("shop")
    (out / "key").write_bytes(PUBLIC_KEY)
    call = "Park.Here()"
    for name in reversed(LIBRARIES):
        (out / f"{name}.cs").write_text(LIBRARY % name)
        signing = [] if name == "Plain" else ["-delaysign+", "-keyfile:key"]
        run("mcs", "-target:library", *signing, *["-debug"] * (name == "Billing"), f"{name}.cs",
            cwd=out)
        call = f"{name}.Calls.Call(() => {call})"
    (out / "Shop.cs").write_text(PROGRAM % call)
    run("mcs", "-debug", "-unsafe", *(f"-r:{name}.dll" for name in LIBRARIES), "Shop.cs",
        *mono.COMMON.glob("*.cs"), cwd=out)
    shutil.copy(mono.build(publish.PROGRAM, "pdb").with_suffix(".runtimeconfig.json"),
                out / "Shop.runtimeconfig.json")
    return out


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "shop")


def deps(types):
    """`types` is by file name."""
    return json.dumps({
        "runtimeTarget": {"name": "net"},
        "targets": {"net": {f"{file}/1.0": {"runtime": {f"lib/net8.0/{file}": {}}}
                            for file in types}},
        "libraries": {f"{file}/1.0": {"type": kind, "serviceable": False, "sha512": ""}
                      for file, kind in types.items()}})


# It contradicts all that the libraries say of themselves, but for the last.
DEPS = deps({"Shop.exe": "project", "Plain.dll": "package", "Shop.Data.dll": "package",
             "Billing.dll": "package", "Vendor.dll": "project", "Logging.dll": "package"})
LISTED = ["package", "package", "package", "user", "package"]
UNLISTED = ["user", "user", "user", "package", "package"]


def origins(answer, target):
    thread = threads_by_name(answer, target)["caller"]
    assert frame_of(thread, "Park.Here")["origin"] == "user"
    for frame in thread["frames"]:
        if frame["kind"] == "native":
            assert "origin" not in frame
        elif frame.get("module", "").startswith(("System.", "mscorlib")):
            assert frame["origin"] == "framework"
    return [frame_of(thread, f"{name}.Calls.Call")["origin"] for name in LIBRARIES]


def missing(*names):
    return [f"no lines for {name}.dll: its PDB was not found; see --symbols" for name in names]


@pytest.mark.parametrize("host", [mono.DEBIAN.program, LATEST.host], ids=["mono", "coreclr"])
def test_without_deps_json_assemblies_speak_for_themselves(host, folder, keep):
    target = keep(serve([host, folder / "Shop.exe"]))
    answer = clrpeek_json("stack", target)
    assert origins(answer, target) == UNLISTED
    assert sorted(answer["warnings"]) == [*missing("Plain", "Shop.Data"), NOTE]

    statics = {root.get("name"): root.get("origin")
               for root in clrpeek_json("roots", target)["roots"]}
    assert [statics[f"{name}.Calls.Kept"] for name in LIBRARIES] == UNLISTED
    text = clrpeek("roots", target).stdout
    assert "Billing.Calls.Kept" in text and "Vendor.Calls.Kept" not in text
    methods = clrpeek_json("methods", target, "*.Calls:Call")["methods"]
    assert {each["module"]: each["origin"] for each in methods} == {
        f"{name}.dll": origin for name, origin in zip(LIBRARIES, UNLISTED)}

    widened = clrpeek_json("stack", target, "--user-code", "vend*", "--user-code", "Logging.dll")
    assert origins(widened, target) == ["user"] * len(LIBRARIES)
    assert sorted(widened["warnings"]) == missing("Logging", "Plain", "Shop.Data", "Vendor")


def test_deps_json_decides_live_and_in_a_core(folder, tmp_path, keep):
    (folder / "Shop.deps.json").write_text("\ufeff" + DEPS)
    target = keep(serve(["env", "-C", folder, LATEST.host, "Shop.exe"]))
    core = tmp_path / "core"
    clrpeek("dump", target, "-o", core)
    for source in target, core:
        assert origins(clrpeek_json("stack", source), target) == LISTED
    assert sorted(clrpeek("stack", target).stderr.splitlines()) == [
        f"clrpeek: note: {NOTE}", f"clrpeek: warning: {missing('Vendor')[0]}"]
    (folder / "Shop.deps.json").unlink()
    assert origins(clrpeek_json("stack", core), target) == UNLISTED
    core.unlink()


def test_a_thread_is_placed_in_the_users_frame_not_in_a_packages(folder, keep):
    (folder / "Shop.deps.json").write_text(DEPS.replace('"project"', '"package"', 1))
    target = keep(serve([LATEST.host, folder / "Shop.exe"]))
    thread = threads_by_name(clrpeek_json("threads", target), target)["caller"]
    assert thread["frame"]["method"].startswith("Vendor.Calls.Call")


def test_an_unusable_deps_json_is_named_and_passed_over(folder, keep):
    target = keep(serve([LATEST.host, folder / "Shop.exe"]))
    for content, reason in [(DEPS[:-9], "not JSON"), ("", "not JSON"), ("[" * 99999, "not JSON"),
                            ('{"targets": 1}', "no runtime target"), (" " * (17 << 20), "16 MB")]:
        (folder / "Shop.deps.json").write_text(content)
        answer = clrpeek_json("stack", target)
        assert origins(answer, target) == UNLISTED
        assert any("Shop.deps.json" in each and reason in each for each in answer["warnings"])


def test_a_single_file_program_carries_its_deps_json(tmp_path, keep):
    program = tmp_path / "deployed"
    publish.bundle(LATEST, publish.self_contained(LATEST), program, False)
    image = bytearray(program.read_bytes())
    (header,) = struct.unpack_from("<q", image, image.index(publish.MANIFEST_MARK) - 8)
    listing = deps({"deployed.dll": "project", "Store.dll": "package"}).replace("lib/net8.0/", "")
    struct.pack_into("<qq", image, image.index(b"test", header) + 4, len(image), len(listing))
    program.write_bytes(image + listing.encode())
    target = keep(serve([program]))
    carrier = threads_by_name(clrpeek_json("stack", target), target)["carrier"]
    found = [frame_of(carrier, name)["origin"] for name in ("Shelf.Visit", "Carry", "System.")]
    assert found == ["package", "user", "framework"]
    program.unlink()
