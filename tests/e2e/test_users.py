"""Who may inspect a service, and what is read when its files have changed under it."""

import os
import shutil

import pytest

from harness import clrpeek, clrpeek_json, mono_program
from harness.commands import ps
from harness.deployments import (OWNER, STRANGER, as_user, assert_known_answers, assert_own_stacks,
                                 install, own_frames, public_folder, serve)

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")


@pytest.fixture(params=["coreclr", "mono"])
def kind(request):
    return request.param


@pytest.fixture
def public(keep):
    return keep(public_folder())


@pytest.fixture
def service(kind, public, keep):
    return keep(serve([*as_user(OWNER), *install(kind, public / "service")]))


def test_owner_may_inspect_and_a_stranger_may_not(service, public):
    owner, stranger = ([*as_user(uid), public / "clrpeek"] for uid in (OWNER, STRANGER))
    assert service.pid in ps(program=owner)
    assert assert_known_answers(service, service, program=owner)["warnings"] == []
    clrpeek("dump", service, "-o", public / "core", program=owner)
    assert_own_stacks(clrpeek_json("stack", public / "core", program=owner), service)

    refusal = clrpeek("stack", service, program=stranger, status=1)
    assert f"another user (uid {OWNER}); run as that user" in refusal.stderr
    assert "CAP_SYS_PTRACE" in refusal.stderr and refusal.stdout == ""
    listing = clrpeek_json("ps", program=stranger, status=(0, 3))
    assert listing["processes"] == [] and "could not be examined; run" in listing["warnings"][-1]


def replace_all(folder):
    """As a package manager would, with files that are sound and of the same kinds."""
    other = mono_program("idle", "pdb")
    for file in list(folder.iterdir()):
        new = {".dll": other, ".exe": other, ".pdb": other.with_suffix(".pdb")}.get(file.suffix)
        file.unlink()
        shutil.copy(new or "/bin/true", file)


@pytest.mark.parametrize("change", [replace_all, shutil.rmtree], ids=["replaced", "deleted"])
def test_files_changed_while_it_runs(service, public, change):
    before = clrpeek_json("stack", service)
    change(public / "service")
    after = assert_known_answers(service, service)
    assert after["warnings"] == [] and own_frames(after, service) == own_frames(before, service)

    owner = [*as_user(OWNER), public / "clrpeek"]
    after = assert_known_answers(service, service, program=owner)
    assert after["target"]["version"] == before["target"]["version"]
    assert own_frames(after, service) == own_frames(before, service)

    # Where the files were not on a disk, only root can have the pages that are not mapped in.
    is_on_disk = os.major(public.stat().st_dev) != 0
    dump = clrpeek_json("dump", service, "-o", public / "core", program=owner,
                        status=0 if is_on_disk else (0, 3))
    assert all("run as root" in text for text in dump["warnings"])
    assert_known_answers(public / "core", service, lines=False)
