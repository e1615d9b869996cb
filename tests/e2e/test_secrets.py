"""Answers name the program, and hold none of its arguments unless they are asked to."""

import gzip
import json
import os
import re
import shutil
import stat
import subprocess
from pathlib import Path

import mono
import pytest
from harness import (CLRPEEK, LATEST, clrpeek, clrpeek_json, core_of, mono_program, start,
                     start_mono, wait_until)
from harness.cores import kernel_core
from harness.deployments import install, serve
from harness.steps import KINDS
from harness.target import TIMEOUT

SECRET = "hunter2-in-argv"
ENVIRONMENT = {"TOKEN": SECRET}
SAMPLE = "--wall --duration 0.05"
# Each names the program in its JSON.
ASKED = [
    "ps", "files PID", "stack PID", "threads PID", "async PID", "requests PID", "roots PID",
    "heap PID --retained", "why PID System.String", "show PID Secretive.Keepsake", "diff PID PID",
    "verify PID", "report PID --wait 0", "methods PID Program:*", "perf-map PID -o map",
    f"top PID {SAMPLE}", f"record PID {SAMPLE} -o p.folded", "dump PID --no-heap -o core",
    "stats PID --count 1", "query PID values(1) --exact",
    "watch PID --when descriptors>1 --for 0 --count 1 --do profile --duration 0.05 -o .",
]
# Each names the program in its file, or else in its text.
SHOWN = ["ps", "heap PID --html page", "report PID --wait 0 --html page",
         f"record PID {SAMPLE} -o p.svg"]
NAMELESS = ["heap PID --heapsnapshot graph", f"record PID {SAMPLE} -o p.pb.gz",
            f"record PID {SAMPLE} -o p.json"]
WITHOUT_TARGET = {"verify-il", "symbolicate", "store-symbols"}


def host_of(kind):
    return os.path.realpath(mono.DEBIAN.program if kind == "mono" else LATEST.host)


def start_secretive(kind, *arguments, assembly=None):
    assembly = assembly or mono_program("secretive")
    if kind == "mono":
        return start_mono(assembly, mono.DEBIAN, *arguments, options=["--debug"], env=ENVIRONMENT)
    return start(assembly, LATEST, *arguments, env=ENVIRONMENT)


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="module")
def target(kind):
    with start_secretive(kind, f"--password={SECRET}", f"{SECRET}.dll") as started:
        yield started


def everything_from(command, target, folder):
    """What it prints and writes, but for a core, which is the process's memory."""
    result = clrpeek(*command.replace("PID", str(target)).split(), cwd=folder,
                     status=(0, 3) if command.startswith("ps") else 0)  # see harness.commands.ps
    files = [path.read_bytes() for path in folder.iterdir() if path.name != "core"]
    files = [gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data for data in files]
    return "\n".join([result.stdout, result.stderr, *(data.decode("latin-1") for data in files)])


def name_of(source, status=0):
    return clrpeek_json("stack", source, "--no-lines", status=status)["target"].get("command")


@pytest.mark.parametrize("command", ASKED)
def test_json_and_text(command, kind, target, tmp_path):
    assert SECRET not in everything_from(command, target, tmp_path)
    answer = everything_from(f"{command} --json", target, tmp_path)
    assert SECRET not in answer and f'"{host_of(kind)} {mono_program("secretive")}"' in answer
    assert SECRET in everything_from(f"{command} --json --command-line", target, tmp_path)


@pytest.mark.parametrize("command", SHOWN)
def test_pages_and_tables(command, kind, target, tmp_path):
    shown = everything_from(command, target, tmp_path)
    assert SECRET not in shown and f"{host_of(kind)} {mono_program('secretive')}" in shown
    assert SECRET in everything_from(f"{command} --command-line", target, tmp_path)
    assert {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()} <= {0o600}


@pytest.mark.parametrize("command", NAMELESS)
def test_other_formats(command, target, tmp_path):
    written = everything_from(command, target, tmp_path)
    assert SECRET not in written and "Secretive." in written


def test_every_command_is_covered():
    listed = set(re.findall(r"^  ([a-z-]+)", clrpeek("--help").stdout, re.MULTILINE))
    assert listed - WITHOUT_TARGET == {command.split()[0] for command in ASKED}


def test_diff_does_not_repeat_saved_arguments(target, tmp_path):
    def command_of_saved(*options):
        return clrpeek_json("diff", saved, saved, *options)["old"]["target"].get("command")

    saved, answer = tmp_path / "saved.json", clrpeek_json("heap", target)
    saved.write_text(json.dumps(answer))
    assert command_of_saved() == answer["target"]["command"]
    for command in f"dotnet Shop.dll {SECRET}", f"/app/shop {SECRET}.dll", f"worker:{SECRET}":
        answer["target"]["command"] = command
        saved.write_text(json.dumps(answer))
        assert command_of_saved() is None
    assert command_of_saved("--command-line") == command


def test_launched_command(kind, tmp_path):
    program = mono_program("secretive")
    with subprocess.Popen([CLRPEEK, "record", *SAMPLE.split(), "--json", "-o", "p.svg", "--",
                           host_of(kind), program, SECRET], cwd=tmp_path, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        wait_until(lambda: (tmp_path / "p.svg").exists() or process.poll(), "it has written")
        printed = process.communicate(timeout=TIMEOUT)[0]
    for written in printed, (tmp_path / "p.svg").read_text():
        assert SECRET not in written and f"{host_of(kind)} {program}" in written


@pytest.fixture
def app(tmp_path):
    """A copy of the program in a folder with a space in its name, and a library to load."""
    folder = Path(shutil.copytree(mono_program("secretive").parent, tmp_path / "my app"))
    shutil.copy(mono_program("covered").with_name("Parts.dll"), folder / f"{SECRET}.dll")
    return folder / "secretive.exe"


def test_argument_that_is_a_loaded_assembly(kind, app, keep):
    target = keep(start_secretive(kind, app.with_name(f"{SECRET}.dll"), assembly=app))
    assert SECRET in Path(f"/proc/{target}/maps").read_text()
    assert name_of(target) == f"{host_of(kind)} {app}"


def test_relative_path_and_link(kind, app, keep):
    (app.parent.parent / "current").symlink_to(app.parent)
    for path in "./my app/secretive.exe", "current/secretive.exe":
        target = keep(serve(["env", "-C", app.parent.parent, host_of(kind), path,
                             app.with_name(f"{SECRET}.dll")]))
        assert name_of(target) == f"{host_of(kind)} {app}"


def test_values_of_the_hosts_options(kind, app, keep):
    library = app.with_name(f"{SECRET}.dll")
    value = shutil.copy("/etc/mono/config", app.parent.parent / library.name)
    settings = shutil.copy(app.with_suffix(".runtimeconfig.json"), app.parent.parent)
    options = (["--debug", "--config", value] if kind == "mono" else
               ["exec", "--runtimeconfig", settings, "--additionalprobingpath", value])
    target = keep(serve([host_of(kind), *options, app, library]))
    assert name_of(target) == f"{host_of(kind)} {app}"


@pytest.mark.parametrize("title", [SECRET, f"dotnet {SECRET}.dll", f"/{SECRET}/mono {SECRET}.exe"])
def test_rewritten_command_line(kind, title, keep):
    target = keep(start_secretive(kind))
    assert target.ask(title) == "done"
    assert clrpeek_json("stack", target, "--command-line")["target"]["command"] == title
    assert name_of(target) == f"{host_of(kind)} {mono_program('secretive')}"


def test_apphost(tmp_path, keep):
    (program,) = install("coreclr", tmp_path / "app")
    target = keep(serve([program, tmp_path / "app/deployed.dll", SECRET]))
    assert name_of(target) == str(program)


def test_cores(kind, tmp_path, keep):
    """Through short names, so that the secret is within the 80 bytes that a core keeps."""
    program = mono_program("secretive")
    (tmp_path / "app").symlink_to(program.parent)
    short = ["sh", "-c", 'cd "$1" && shift && exec "$@"', "sh", tmp_path]
    (tmp_path / "host").symlink_to(Path(host_of(kind)).parent)
    target = keep(serve([*short, f"host/{Path(host_of(kind)).name}", "app/secretive.exe", SECRET]))
    clrpeek("dump", target, "--no-heap", "-o", tmp_path / "core")
    asked = clrpeek_json("stack", tmp_path / "core", "--command-line")
    assert asked["target"]["command"].endswith(SECRET)
    assert name_of(tmp_path / "core") == f"{host_of(kind)} {program}"
    (tmp_path / "core").unlink()


def test_cores_of_other_writers(keep):
    """createdump records no command line, and the kernel only its start."""
    target = keep(start_secretive("dotnet", SECRET))
    expected = f"{host_of('dotnet')} {mono_program('secretive')}"
    # Which pages a small core has beside those that createdump wants is up to chance.
    assert name_of(keep(core_of(target, "normal")), status=(0, 3)) == expected
    assert name_of(kernel_core(target)) == expected
