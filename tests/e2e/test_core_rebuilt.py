"""Lines from a core that holds no bytes of an assembly, when that was or was not rebuilt."""

import os
import shutil

import pytest

import dotnet
from harness import LATEST, NEWEST, clrpeek, clrpeek_json, core_of, program, start
from harness.commands import run
from harness.cores import kernel_core
from harness.frames import by_tid, frame_of

SOURCE = """static class Program {
    static void Main(string[] arguments) {
        if (arguments.Length > 0)
            new System.Diagnostics.StackTrace(true).ToString();
        System.Console.WriteLine("READY"); System.Console.ReadLine();
    }
}"""
LINE = 5
DOUBT = "the core cannot tell its assembly from a rebuild of the same size"


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """Two builds that differ only in their lines and ids."""
    folders = [tmp_path_factory.mktemp("built") for _ in range(2)]
    for blank_lines, folder in enumerate(folders):
        (folder / "app.cs").write_text("\n" * blank_lines + SOURCE)
        run(dotnet.sdk().host, dotnet.sdk().csc, "-shared", "-keepalive:5",
            "-nologo", "-debug:portable", "-deterministic", f"-pathmap:{folder}=/src",
            *(f"-r:{NEWEST[0].framework}/System.{name}.dll"
              for name in ("Private.CoreLib", "Runtime", "Console", "Diagnostics.StackTrace")),
            "-out:app.dll", "app.cs", cwd=folder)
        (folder / "app.dll").chmod(0o644)
        shutil.copy(program("idle").with_suffix(".runtimeconfig.json"),
                    folder / "app.runtimeconfig.json")
    assert len({(folder / "app.dll").stat().st_size for folder in folders}) == 1
    return folders


@pytest.fixture
def app(builds, tmp_path):
    return shutil.copytree(builds[0], tmp_path / "app") / "app.dll"


def dump(keep, app, runtime, kind, *arguments):
    target = keep(start(app, runtime, *arguments))
    core = kernel_core(target) if kind == "kernel" else keep(core_of(target, kind))
    return target, core


def main_frame(target, core, *options, status):
    answer = clrpeek_json("stack", core, *options, status=status)
    return frame_of(by_tid(answer)[target.pid], "Program.Main")


def assert_certain(target, core, *options):
    frame = main_frame(target, core, *options, status=0)
    assert frame["line"] == LINE and "line_uncertain" not in frame


def assert_uncertain(target, core, *options):
    frame = main_frame(target, core, *options, status=3)
    assert frame["line_uncertain"] and frame["line_problem"] == DOUBT


def overwrite(app, build):
    for name in ("app.dll", "app.pdb"):
        shutil.copy2(build / name, app.with_name(name))


@pytest.mark.parametrize("kind", ["kernel", "gcore"])
def test_lines_are_uncertain_without_evidence_whatever_the_times(runtime, kind, builds, app, keep):
    target, core = dump(keep, app, runtime, kind)
    assert_uncertain(target, core)

    overwrite(app, builds[1])
    os.utime(core)  # as a copy of it would be
    assert_uncertain(target, core)
    assert f"app.cs:{LINE + 1}  [uncertain line: {DOUBT}]\n" in clrpeek(
        "stack", core, status=3).stdout
    (method,) = clrpeek_json("methods", core, "Program:Main", status=3)["methods"]
    assert method["line_uncertain"]
    clrpeek_json("stack", "--no-lines", core)


@pytest.mark.parametrize("kind", ["kernel", "gcore"])
def test_an_id_in_the_core_vouches_for_its_own_build_only(kind, builds, app, keep):
    target, core = dump(keep, app, LATEST, kind, "trace")
    overwrite(app, builds[1])
    assert_uncertain(target, core)
    overwrite(app, builds[0])
    assert_certain(target, core)


def test_the_kernel_keeps_the_headers_of_an_executable_assembly(app, keep):
    app.chmod(0o755)
    assert_certain(*dump(keep, app, LATEST, "kernel"))


def test_a_missing_runtime_is_named_with_the_next_step(runtime, tmp_path, keep):
    core = keep(core_of(keep(start("idle", runtime)), "normal"))
    # Only from .NET 11 does a small core hold the runtime's version, which is enough to go on.
    status = 3 if runtime.major >= 11 else 1
    message = clrpeek("stack", core, "--sysroot", tmp_path, status=status).stderr
    assert "libcoreclr.so (build id " in message and "is missing; give it with --sysroot" in message
