"""Nothing that a target or a bystander does can hang a command, or lead it out of the root."""

import os
import re
import shutil
from pathlib import Path

import pytest

import mono
from harness import (BUILD, CLRPEEK, LATEST, Target, clrpeek, clrpeek_json, mono_program, program,
                     start, start_mono, wait_until)
from harness.commands import run
from harness.deployments import STRANGER, as_user, public_folder
from harness.steps import tracers

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make these namespaces")

# Covers the folder $1 with a file system whose server never answers.
STALL = """exec 9<>/dev/fuse &&
    mount -inc -t fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 dead "$1" && shift && exec "$@"
"""
# The search for leaks stops every thread, and would itself wait for one that is stuck.
WITH_A_STUCK_THREAD = {**os.environ, "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":detect_leaks=0"}


def started(keep, *command):
    target = keep(Target(command))
    target.wait_ready()
    return target


def listed(answer):
    return [each["pid"] for each in answer["processes"]]


def named_as_stalled(answer):
    """Other tests' processes may be among them."""
    found = re.search(r"process(?:es)? ([\d, ]+) could not be examined: ", str(answer["warnings"]))
    return [int(pid) for pid in found[1].split(",")] if found else []


def test_ps_touches_no_file_of_data(latest_stacks, keep):
    bystander = started(keep, BUILD / "tests/drivers/bystander")
    answer = clrpeek_json("ps", status=(0, 3))
    assert latest_stacks.pid in listed(answer)
    assert bystander.pid not in listed(answer) + named_as_stalled(answer)


def test_ps_goes_past_a_stalled_process_and_names_it(keep):
    stalled = keep(Target(["cat"]))
    later = keep(start("idle", LATEST))
    ps = ["unshare", "--mount", "sh", "-c", STALL, "sh", f"/proc/{stalled}", CLRPEEK]
    answer = clrpeek_json("ps", program=ps, status=3, env=WITH_A_STUCK_THREAD)
    assert later.pid in listed(answer)
    assert stalled.pid in named_as_stalled(answer)


@pytest.mark.parametrize("options, is_hidden", [("hidepid=2", True), ("hidepid=0", False)])
def test_ps_says_when_proc_hides_processes(options, is_hidden, keep):
    public = keep(public_folder())
    alone = ["unshare", "--pid", "--mount", "--fork", "sh", "-c",
             f'mount -t proc -o {options} proc /proc && exec "$@"', "sh"]
    warnings = clrpeek_json("ps", program=[*alone, *as_user(STRANGER), public / "clrpeek"])[
        "warnings"]
    assert ["hidepid" in warning for warning in warnings] == [True] * is_hidden
    assert clrpeek_json("ps", program=[*alone, CLRPEEK])["warnings"] == []


@pytest.mark.parametrize("runtime", [LATEST, mono.DEBIAN], ids=str)
def test_a_page_that_never_comes_does_not_hold_the_target(runtime, keep):
    starter = start if runtime is LATEST else start_mono
    target = keep(starter(mono_program("sleepers"), runtime))
    clrpeek("heap", target, "--retained")
    assert target.ask("withhold") == "0"
    result = clrpeek("heap", target, "--retained", status=1)
    assert result.stdout == "" and "a page of its memory does not come" in result.stderr
    assert not tracers(target) and target.ask("timeouts") == "0"


def test_a_link_to_a_dead_file_server_does_not_hold_the_target(keep, tmp_path):
    folder = shutil.copytree(program("idle").parent, tmp_path / "app")
    remote = tmp_path / "remote"
    remote.mkdir()
    (folder / "idle.pdb").rename(remote / "idle.pdb")
    (folder / "idle.pdb").symlink_to(remote / "idle.pdb")
    target = started(keep, "unshare", "--mount", LATEST.host, folder / "idle.dll")
    target.wait_parked()
    clrpeek("threads", target)
    started(keep, "nsenter", f"--target={target}", "--mount", "sh", "-c", STALL, "sh", remote,
            "sh", "-c", "echo READY && exec cat")
    result = clrpeek("threads", target, status=1)
    assert result.stdout == "" and "one of its files does not answer" in result.stderr
    assert not tracers(target) and target.ask("alive") == "alive"


def test_a_server_that_takes_a_request_and_never_answers(keep, tmp_path):
    """Not even SIGKILL ends that wait. The outer server here waits for the inner one."""
    inner, outer = tmp_path / "inner", tmp_path / "outer"
    inside = ["unshare", "--mount"]
    servers = []
    for source, folder in (program("idle").parent, inner), (inner, outer):
        folder.mkdir()
        servers.append(keep(Target([*inside, "bindfs", "-f", "--multithreaded", source, folder])))
        mounts = Path(f"/proc/{servers[-1]}/mounts")
        wait_until(lambda: f" {folder} " in mounts.read_text(), "it is mounted")
        inside = ["nsenter", f"--target={servers[0]}", "--mount"]
    target = started(keep, *inside, LATEST.host, outer / "idle.dll")
    target.wait_parked()
    healthy = clrpeek_json("stack", target)
    assert healthy["warnings"] == []

    def methods(answer):
        return [frame.get("method") for frame in answer["threads"][0]["frames"]]

    with servers[0].stopped():
        answer = clrpeek_json("stack", target, status=(0, 3))
        assert methods(answer) == methods(healthy)
        assert any("does not answer" in warning for warning in answer["warnings"])
        assert target.pid in listed(clrpeek_json("ps", status=(0, 3)))
        clrpeek("dump", target, "--no-heap", "-o", tmp_path / "core", status=3)
    (tmp_path / "core").unlink()


@pytest.mark.parametrize("plant, limit", [
    ("echo 777000000 > memory.max", 777000000),
    ("mkfifo memory.max", None),
    ("ln -s $0/limit memory.max && mount -t tmpfs tmp $0", None),
    ("truncate -s 1T memory.max", None),
], ids=["file", "fifo", "link", "endless"])
def test_cgroup_files_are_opened_within_the_root(plant, limit, keep, tmp_path):
    host = tmp_path / "host"
    host.mkdir()
    (host / "limit").write_text("123456789\n")
    target = started(keep, "unshare", "--mount", "sh", "-c",
                     f'mount -t tmpfs tmp /sys/fs/cgroup && cd /sys/fs/cgroup && {plant} && '
                     'exec "$@"', host, LATEST.host, program("idle"))
    target.wait_parked()
    # This is what a sidecar reads of its neighbour.
    (tmp_path / "cgroup").write_text("0::/../app\n")
    sidecar = ["unshare", "--mount", "sh", "-c",
               f'mount --bind $0 /proc/{target}/cgroup && exec "$@"', tmp_path / "cgroup", CLRPEEK]
    assert clrpeek_json("heap", target, program=sidecar)["memory"].get("cgroup_limit") == limit
    run(*sidecar, "report", target)
