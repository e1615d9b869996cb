"""Each row of the table of permissions in docs/containers.md, with exactly those rights."""

import os
import re
from pathlib import Path

import pytest

from harness import clrpeek, clrpeek_json
from harness.commands import ps, run
from harness.deployments import (DEADLOCK, OWNER, as_user, assert_known_answers, install,
                                 own_frames, public_folder, serve, threads_by_name)

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

# From linux/capability.h.
NUMBERS = {"dac_override": 1, "dac_read_search": 2, "sys_ptrace": 19}
ROWS = {
    "owner": [],
    "ptrace": ["sys_ptrace"],
    "ptrace+read": ["sys_ptrace", "dac_read_search"],
    "ptrace+override": ["sys_ptrace", "dac_override"],
}
# What no two runs share.
PASSING = {"pause_us", "longest_stop_us", "memory", "captured_at"}


@pytest.fixture(scope="module")
def public():
    with public_folder() as folder:
        yield folder


@pytest.fixture(scope="module", params=["coreclr", "mono"])
def service(request, public):
    with serve([*as_user(OWNER), *install(request.param, public / request.param)]) as target:
        target.folder = public / request.param
        yield target


@pytest.fixture(params=ROWS)
def row(request):
    return request.param


@pytest.fixture
def program(row, public):
    granted = "".join(f",+{name}" for name in ROWS[row])
    rights = as_user(OWNER) if row == "owner" else [
        "setpriv", f"--bounding-set=-all{granted}", "--inh-caps=-all"]
    held = re.search(r"CapEff:\t(\w+)", run(*rights, "cat", "/proc/self/status").stdout)[1]
    assert int(held, 16) == sum(1 << NUMBERS[name] for name in ROWS[row])
    return [*rights, public / "clrpeek"]


def lasting(value):
    if isinstance(value, dict):
        return {key: lasting(each) for key, each in value.items() if key not in PASSING}
    return [lasting(each) for each in value] if isinstance(value, list) else value


def test_the_answers_are_the_programs_own_and_those_of_full_root(service, program):
    assert assert_known_answers(service, service, program=program)["warnings"] == []
    with service.stopped():
        for command, *more in (
                ["stack"], ["stack", "--args"], ["threads"], ["async"], ["roots"],
                ["heap", "--retained", "--strings"], ["why", "Store.Page"], ["show", "Store.Shelf"],
                ["verify"], ["methods", "Deployed.Program:*"], ["files"]):
            status = DEADLOCK if command == "threads" else 0
            ours = clrpeek_json(command, service, *more, program=program, status=status)
            assert lasting(ours) == lasting(clrpeek_json(command, service, *more, status=status))
    service.wait_parked()

    assert ps(program=program)[service.pid] == ps()[service.pid]


def test_the_memory_in_use_is_the_kernels_figure(service, program):
    with service.stopped():
        ours = clrpeek_json("heap", service, program=program)["memory"]
        rollup = Path(f"/proc/{service}/smaps_rollup").read_text()
    assert ours["total"] == int(re.search(r"Rss: +(\d+)", rollup)[1]) * 1024


def test_a_profile_of_wall_time_has_each_threads_stack(service, program, keep):
    profile = keep(public_folder()) / "profile.folded"
    clrpeek("record", service, "--wall", "--duration", 0.2, "-o", profile, program=program)
    assert re.search(r"Deployed\.Program\.Carry.*;Store\.Shelf\.Visit", profile.read_text())
    assert "Deployed.Program.Pause" in profile.read_text()


def test_sleepers_are_left_asleep_by_all_but_ptrace_alone(service, row, program):
    service.wait_parked()
    expected = clrpeek_json("stack", service)
    tid = threads_by_name(expected, service)["paused"]["tid"]

    def sleeps():
        service.wait_parked()
        return service.thread_status()[tid]["voluntary_ctxt_switches"]

    before = sleeps()
    answer = clrpeek_json("stack", service, program=program)
    assert own_frames(answer, service) == own_frames(expected, service)
    assert (sleeps() != before) == (row == "ptrace")


def test_a_dump_is_whole_or_refused(service, row, program, keep):
    core = keep(public_folder()) / "core"
    if row == "ptrace":
        refusal = clrpeek("dump", service, "-o", core, program=program, status=1)
        assert "CAP_DAC_READ_SEARCH" in refusal.stderr and not core.exists()
    else:
        clrpeek("dump", service, "-o", core, program=program)
        assert_known_answers(core, service, program=program)


def test_symbols_that_only_the_service_may_read(service, row, program):
    symbols = list(service.folder.glob("*.pdb"))
    try:
        for file in symbols:
            os.chown(file, OWNER, OWNER)
            file.chmod(0o600)
        answer = assert_known_answers(service, service, lines=row != "ptrace", program=program)
    finally:
        for file in symbols:
            file.chmod(0o755)
    assert any("CAP_DAC_READ_SEARCH" in warning for warning in answer["warnings"]) == (
        row == "ptrace")
