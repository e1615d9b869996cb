"""A core's files: which are missing or differ, and what identifies each."""

import http.server
import os
import re
import shutil
import struct
import threading
from pathlib import Path

import pytest

import mono
from harness import (LATEST, Target, clrpeek, clrpeek_json, core_of, mono_program, program, start,
                     start_mono)
from harness.commands import run
from harness.cores import (allow_kernel_core, await_kernel_core, kernel_core, mappings_of,
                           needs_mount_namespace)
from harness.frames import by_tid, frame_of, methods

SOURCE = """
static class Program {
    static void Main() { System.Console.WriteLine("READY"); Wait(%d); }
    static void Wait(int number) { %s System.Console.ReadLine(); }
}"""
ORIGINAL, LONGER, SAME_SIZES = (10, ""), (10, "System.Console.ReadLine();"), (11, "")


def build(folder, variant):
    """The assembly runs on both runtimes."""
    (folder / "app.cs").write_text(SOURCE % variant)
    run("mcs", "-debug", "app.cs", cwd=folder)
    (folder / "app.exe").chmod(0o644)
    shutil.copy(program("idle").with_suffix(".runtimeconfig.json"),
                folder / "app.runtimeconfig.json")
    return folder / "app.exe"


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    return {variant: build(tmp_path_factory.mktemp("build"), variant)
            for variant in (ORIGINAL, LONGER, SAME_SIZES)}


@pytest.fixture
def app(builds, tmp_path):
    return shutil.copytree(builds[ORIGINAL].parent, tmp_path / "app") / "app.exe"


def files_of(*arguments, **options):
    return {file["path"]: file for file in clrpeek_json("files", *arguments, **options)["files"]}


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def mvid_of(path):
    text = run("monodis", "--module", path).stdout
    return re.search(r"\{([-\w]+)\}", text)[1].replace("-", "").lower()


def pe_key_of(path):
    image = Path(path).read_bytes()
    (header,) = struct.unpack_from("<I", image, 0x3c)
    stamp, size = struct.unpack_from("<8xI68xI", image, header)
    return f"{stamp:08x}", size


def modules_of(process):
    def is_module(path):
        with open(path, "rb") as file:
            return file.read(4).startswith((b"MZ", b"\x7fELF"))

    return {path for path in {mapping.path for mapping in mappings_of(process)} if is_module(path)}


def supply(sysroot, paths):
    for path in paths:
        copy = sysroot / str(path).lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)


@pytest.mark.parametrize("runtime, runtime_file", [(LATEST, "libcoreclr.so"),
                                                   (mono.DEBIAN, "mono-sgen")], ids=str)
def test_a_core_from_another_machine(runtime, runtime_file, app, tmp_path, keep):
    is_mono = isinstance(runtime, mono.Mono)
    target = keep((start_mono if is_mono else start)(app, runtime))
    modules, live = modules_of(target), by_tid(clrpeek_json("stack", target))[target.pid]
    native = {path: build_id_of(path) for path in modules if not path.endswith((".dll", ".exe"))
              and "Build ID" in run("readelf", "-n", path).stdout}
    listed = files_of(target)
    assert {path: file["state"] for path, file in listed.items()} == dict.fromkeys(modules, "same")
    assert listed[str(app)]["mvid"] == mvid_of(app)
    target.wait_parked()
    core, sysroot = kernel_core(target), tmp_path / "sysroot"
    sysroot.mkdir()

    # With nothing, not even the runtime.
    (needed,) = (path for path in modules if path.endswith(runtime_file))
    message = clrpeek("stack", core, "--sysroot", sysroot, status=1).stderr
    assert f"{needed} (build id {native[needed]}) is missing" in message
    files = files_of(core, "--sysroot", sysroot, status=3)
    assert set(files) == modules and {file["state"] for file in files.values()} == {"missing"}
    assert {path: file["build_id"] for path, file in files.items() if "build_id" in file} == native
    text = clrpeek("files", core, "--sysroot", sysroot, status=3).stdout
    assert f"missing      {needed}  build id {native[needed]}\n" in text

    # With another build of the runtime.
    supply(sysroot, modules - {str(app)})
    copy = sysroot / needed.lstrip("/")
    copy.write_bytes(copy.read_bytes().replace(bytes.fromhex(native[needed]), bytes(20)))
    message = clrpeek("stack", core, "--sysroot", sysroot, status=1).stderr
    assert f"{needed} is not the build that ran (build id {native[needed]})" in message
    assert files_of(core, "--sysroot", sysroot, status=3)[needed]["state"] == "different"

    # With all but the program.
    supply(sysroot, [needed])
    files = files_of(core, "--sysroot", sysroot, status=3)
    assert [path for path, file in files.items() if "problem" in file] == [str(app)]
    assert files[str(app)]["size"] == app.stat().st_size
    identity = f"MVID {mvid_of(app)}" if is_mono else f"{app.stat().st_size} bytes"
    warnings = clrpeek_json("stack", core, "--sysroot", sysroot, status=3)["warnings"]
    assert any(f"{app} ({identity}) is missing" in warning for warning in warnings)

    supply(sysroot, app.parent.iterdir())
    shutil.rmtree(app.parent)
    # Only Mono knows the MVID.
    answer = clrpeek_json("stack", core, "--sysroot", sysroot, status=0 if is_mono else 3)
    dead = by_tid(answer)[target.pid]
    for frame in dead["frames"]:
        if "line" in frame and frame["kind"] == "managed" and not is_mono:
            assert frame.pop("line_uncertain") and frame.pop("line_problem")
    assert dead["frames"][1:] == live["frames"][1:]
    shutil.rmtree(sysroot)


def test_assemblies_are_identified_as_far_as_the_core_holds_them(tmp_path, keep):
    target = keep(start("idle", LATEST))
    clrpeek("dump", target, "-o", target.scratch / "core")
    files = files_of(target.scratch / "core", "--sysroot", tmp_path, status=3)
    for path in (program("idle"), LATEST.framework / "System.Console.dll"):
        file = files[str(path)]
        assert (file["pe_stamp"], file["pe_image_size"]) == pe_key_of(path)
    assert files[str(program("idle"))]["mvid"] == mvid_of(program("idle"))


def assert_refused(core, app):
    result = clrpeek("stack", core, status=3)
    assert f"{app} is not the build that ran" in result.stderr
    assert "Program.Wait" not in result.stdout
    assert files_of(core, status=3)[str(app)]["state"] == "different"


def test_a_rebuild_of_the_same_file_size_is_refused(runtime, builds, app, keep):
    core = kernel_core(keep(start(app, runtime)))
    assert "Program.Wait" in clrpeek("stack", core, status=3).stdout
    assert builds[LONGER].stat().st_size == app.stat().st_size
    shutil.copyfile(builds[LONGER], app)
    assert_refused(core, app)


def test_the_kernel_keeps_the_stamp_of_an_executable_assembly(tmp_path, keep):
    app = shutil.copytree(program("idle").parent, tmp_path / "app") / "idle.dll"
    app.chmod(0o755)
    core = kernel_core(keep(start(app, LATEST)))
    assert files_of(core)[str(app)]["state"] == "same"
    stamp = bytes.fromhex(pe_key_of(app)[0])[::-1]
    app.write_bytes(app.read_bytes().replace(stamp, b"else"))
    assert_refused(core, app)


def test_mono_knows_the_mvid(builds, app, keep):
    core = kernel_core(keep(start_mono(app, mono.DEBIAN)))
    assert files_of(core)[str(app)]["state"] == "same"
    shutil.copyfile(builds[SAME_SIZES], app)
    assert_refused(core, app)


@pytest.mark.parametrize("runtime", [LATEST, mono.DEBIAN], ids=str)
def test_gcore_on_the_host_of_a_container(runtime, tmp_path, keep):
    """The program's folder exists only in the container, whose thread ids the core lacks."""
    needs_mount_namespace()
    is_mono = isinstance(runtime, mono.Mono)
    assembly = mono_program("idle") if is_mono else program("idle")
    script = 'mount -t tmpfs none "$1" && cp "$2"/* "$1" && shift 2 && exec "$@"'
    outer = keep(Target(["prlimit", f"--stack={1 << 20}", "unshare", "--pid", "--fork",
                         "--kill-child", "--mount-proc", "sh", "-c", script, "sh", tmp_path,
                         assembly.parent, runtime.program if is_mono else runtime.host,
                         tmp_path / assembly.name]))
    outer.wait_ready()
    outer.pid = int(run("pgrep", "--parent", outer).stdout)
    outer.wait_parked()
    core = keep(core_of(outer, "gcore"))

    assert files_of(core, status=3)[str(tmp_path / assembly.name)]["state"] == "missing"
    outer.wait_parked()
    live = clrpeek_json("stack", outer)["threads"]
    dead = clrpeek_json("stack", core, "--sysroot", f"/proc/{outer}/root")["threads"]

    def managed(threads):
        return {thread["tid"]: (thread["managed_id"], thread["frames"][1:])
                for thread in threads if any("line" in frame for frame in thread["frames"])}

    assert len(managed(live)) > 1 and managed(dead) == managed(live)


@pytest.fixture
def server():
    """A debuginfod server on the loopback interface."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            content = self.server.files.get(self.path)
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content or b"")))
            self.end_headers()
            self.wfile.write(content or b"")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.files = [], {}
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def test_debuginfod_is_asked_only_on_request(server, tmp_path, keep):
    folder = shutil.copytree(mono_program("crashing").parent, tmp_path / "app")
    library = folder / "libfaults.so"
    server.files[f"/buildid/{build_id_of(library)}/debuginfo"] = library.read_bytes()
    run("strip", library)
    target = keep(start_mono(folder / "crashing.exe", mono.DEBIAN))
    allow_kernel_core(target)
    target.send("wild")
    core = await_kernel_core(target)
    environment = {name: value for name, value in os.environ.items()
                   if "proxy" not in name.lower() and not name.startswith("DEBUGINFOD")}
    assert "DEBUGINFOD_URLS" in clrpeek("files", core, "--debuginfod", status=2,
                                        env=environment).stderr
    environment.update(DEBUGINFOD_URLS=f"http://127.0.0.1:{server.server_port}",
                       DEBUGINFOD_CACHE_PATH=str(tmp_path / "cache"))

    def crashed_thread(*options):
        return clrpeek_json("stack", core, *options, env=environment)["threads"][0]

    assert "line" not in frame_of(crashed_thread("--native-lines"), "read_at")
    clrpeek("files", core, env=environment)
    assert server.requests == []

    text = clrpeek("files", core, "--debuginfod", env=environment).stdout
    assert text.endswith(f"1 debug file, give other commands --symbols {tmp_path}/cache\n")
    thread = crashed_thread("--symbols", tmp_path / "cache")
    assert "load" in methods(thread) and frame_of(thread, "read_at")["line"] > 0

    environment["PATH"] = str(tmp_path)
    assert "cannot run debuginfod-find" in clrpeek("files", core, "--debuginfod", status=1,
                                                   env=environment).stderr
