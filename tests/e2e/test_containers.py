"""A service with its own process ids, root and user, seen from the host and from a sidecar."""

import os
import re
from pathlib import Path

import pytest

from harness import Target, clrpeek, clrpeek_json, wait_until
from harness.commands import ps, ps_text
from harness.deployments import (DEADLOCK, OWNER, as_user, assert_known_answers, install,
                                 public_folder, serve, threads_by_name)

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make these namespaces")

HOME = Path("/clrpeek-service")
# $1 becomes the root. It holds the service, and of the host only what a base image would have.
ENTER = """
    mount --bind "$1" "$1" && cd "$1" && shift && mkdir usr etc dev proc tmp old &&
    for each in usr etc dev; do mount --rbind -o ro /$each $each || exit; done &&
    ln -s usr/bin usr/lib usr/lib64 . && mount -t proc proc proc && mount -t tmpfs tmp tmp &&
    pivot_root . old && umount --lazy /old && exec "$@"
"""


def root_with(capabilities):
    return ["setpriv", f"--bounding-set=-all,{capabilities}", "--inh-caps=-all"]


@pytest.fixture(scope="module")
def public():
    with public_folder() as folder:
        yield folder


@pytest.fixture(scope="module", params=["coreclr", "mono"])
def contained(request, public):
    root = public / request.param
    command = install(request.param, root / HOME.name, HOME)
    root.chmod(0o755)
    with serve(["unshare", "--pid", "--mount", "--fork", "--kill-child", "sh", "-c", ENTER, "sh",
                root, *as_user(OWNER), *command], {"TMPDIR": "/tmp"}, forks=True) as target:
        assert not HOME.exists()
        yield request.param, target


def in_sidecar(target, public, *powers):
    return ["nsenter", f"--target={target}", "--pid", "unshare", "--mount-proc", *powers,
            public / "clrpeek"]


def inner_ids(target):
    return {tid: int(status["NSpid"].split()[-1])
            for tid, status in target.thread_status().items()}


def test_from_the_host(contained, keep):
    _, target = contained
    stacks = assert_known_answers(target, target)
    assert stacks["warnings"] == []

    core = keep(public_folder()) / "core"
    clrpeek("dump", target, "-o", core)
    # A core has one id for each thread, and the runtime's structures hold the inner one.
    answer = assert_known_answers(core, target, lines=False)
    assert answer["target"]["pid"] == 1
    assert_known_answers(core, target, more=["--sysroot", f"/proc/{target}/root"])


def test_both_ids_are_shown(contained):
    kind, target = contained
    listed = ps()[target.pid]
    assert (listed["namespace_pid"], listed["runtime"]) == (1, kind)
    assert re.search(rf"^ *{target} .*\(pid 1 in its container\)$", ps_text(), re.M)

    for command, status in ("stack", 0), ("threads", DEADLOCK):
        answer = clrpeek_json(command, target, status=status)
        assert (answer["target"]["pid"], answer["target"]["namespace_pid"]) == (target.pid, 1)
        ids = {thread["tid"]: thread["namespace_tid"] for thread in answer["threads"]}
        assert ids == inner_ids(target)

        text = clrpeek(command, target, status=status).stdout
        assert text.startswith(f"Process {target} (1 in its container)")
        tid = threads_by_name(answer, target)["checkout"]["tid"]
        assert f'{tid} "checkout" ({ids[tid]} inside)' in text


@pytest.mark.parametrize("powers", [root_with("+sys_ptrace,+dac_read_search"), as_user(OWNER)],
                         ids=["root", "same-user"])
def test_from_a_sidecar(contained, public, powers, keep):
    kind, target = contained
    sidecar = in_sidecar(target, public, *powers)
    listed = clrpeek_json("ps", program=sidecar)["processes"]
    assert [(each["pid"], each["runtime"]) for each in listed] == [(1, kind)]

    stacks = assert_known_answers(1, target, program=sidecar)
    assert stacks["warnings"] == []
    assert {thread["tid"] for thread in stacks["threads"]} == set(inner_ids(target).values())

    core = keep(public_folder()) / "core"
    clrpeek("dump", 1, "-o", core, program=sidecar)
    assert_known_answers(core, target, program=sidecar, more=["--sysroot", "/proc/1/root"])


def test_sidecar_is_told_which_capability_it_lacks(contained, public):
    _, target = contained
    sidecar = in_sidecar(target, public, *root_with("+dac_read_search"))
    message = clrpeek("stack", 1, program=sidecar, status=1).stderr
    assert f"uid {OWNER}" in message and "add SYS_PTRACE to securityContext" in message

    sidecar = in_sidecar(target, public, *root_with("+sys_ptrace"))
    assert_known_answers(1, target, program=sidecar)
    message = clrpeek("dump", 1, "-o", public / "core", program=sidecar, status=1).stderr
    assert "CAP_DAC_READ_SEARCH" in message


def test_wrapper_leads_to_the_service(contained):
    _, target = contained
    assert f"try {target}\n" in clrpeek("stack", target.process.pid, status=1).stderr


def test_native_process_is_refused_unstopped(keep):
    target = keep(Target(["cat"]))
    assert target.ask("started") == "started"
    wait_until(lambda: target.states() == {"S"}, "it sleeps")
    before = target.thread_status()[target.pid]["voluntary_ctxt_switches"]
    assert "`clrpeek ps` lists" in clrpeek("stack", target, status=1).stderr
    assert target.thread_status()[target.pid]["voluntary_ctxt_switches"] == before
