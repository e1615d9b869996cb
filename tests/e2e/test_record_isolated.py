"""`record`, `top` and `perf-map` on a target in a container, and by an ordinary user."""

import os
import shutil
import subprocess
from pathlib import Path

import mono
import pytest
from harness import CLRPEEK, LATEST, Target, clrpeek, wait_until
from harness.commands import run
from harness.deployments import OWNER, as_user, public_folder, serve
from harness.monos import mono_program
from harness.profiles import check_perf, count, read_folded

pytestmark = [pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to set these up"),
              pytest.mark.parametrize("host", [LATEST, mono.DEBIAN], ids=str)]


def install(host, folder, seen_as):
    """Copies the program, and a runtime that is not the system's. Gives the command."""
    shutil.copytree(mono_program("profiled", "pdb").parent, folder / "app")
    if host is mono.DEBIAN:
        command = host.command(seen_as / "app/profiled.exe", options=["--debug"])
    else:
        shutil.copytree(host.root, folder / "dotnet",
                        ignore=shutil.ignore_patterns("Microsoft.AspNetCore.App"))
        command = [seen_as / "dotnet/dotnet", seen_as / "app/profiled.exe"]
    run("chmod", "-R", "a+rX", folder)
    return command


def check_commands(target, folder, *program):
    target.send("mixed 1000000")
    for options in [], ["--stop-threads"], ["--wall"]:
        # It takes a while to get there, and a crowded machine gives few samples.
        def spins():
            result = run(*program, "record", target, "--duration", 0.2, "--threads", "--format",
                         "folded", "-o", "-", *options)
            assert "so each sample stops" not in result.stderr
            stacks = read_folded(result.stdout)
            assert count(stacks, "thread [exited]") == 0
            return count(stacks, "Program.Main(string[]) (Program.cs:", "relay (relay.c:", "Spin")

        wait_until(spins, "a sample is in the loop")

    table = run(*program, "top", target, "--duration", 0.2, "--wall", "--total", "--top", 0).stdout
    assert "Program.CalledBack" in table
    run(*program, "perf-map", target, "-o", folder / "map")
    assert " Profiled.Program.Spin(int)\n" in (folder / "map").read_text()


def test_container(host, tmp_path):
    """The target has pids and a /tmp of its own, and its files have paths that only it sees."""
    unshare = ["unshare", "--pid", "--mount", "--mount-proc", "--fork", "--kill-child"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("this machine does not let us make namespaces")
    command = install(host, tmp_path, Path("/tmp"))
    script = 'mount --bind "$0" /tmp && cd /tmp && exec "$@"'
    with serve([*unshare, "sh", "-c", script, tmp_path, *command], {"TMPDIR": "/tmp"},
               forks=True) as target:
        # It names process 1, which is the target only inside.
        dumper = [shutil.copy(shutil.which("sleep"), tmp_path / "createdump"), "infinity", 1]
        with Target(dumper):
            check_perf(target, tmp_path)
            check_commands(target, tmp_path, CLRPEEK)
        with Target(["nsenter", f"--target={target}", "--pid", *dumper]):
            wait_until(lambda: "was tracing or dumping" in clrpeek(
                "record", target, "--wall", "--duration", 0.2, "-o", "-", status=(0, 3)).stderr,
                "the recorder gives way")


def test_ordinary_user(host):
    with public_folder() as folder:
        with serve([*as_user(OWNER), *install(host, folder, folder)]) as target:
            check_commands(target, folder, *as_user(OWNER), folder / "clrpeek")
