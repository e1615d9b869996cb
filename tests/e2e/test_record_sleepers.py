"""What the stopping sampler does to threads that sleep, and what it says of them."""

import os
import shutil

import mono
import pytest
from harness import CLRPEEK, LATEST, clrpeek_json, mono_program, wait_until
from harness.deployments import OWNER, as_user, public_folder, serve
from harness.profiles import (HOSTS, begin_wait, catch_up, count, end_wait, read_folded, recording,
                              start_sampled, watch_for)

RATE = 499
ONLY_PTRACE = ["setpriv", "--bounding-set=-all,+sys_ptrace", "--inh-caps=-all", CLRPEEK]
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be another user")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.folded"


@pytest.fixture(scope="module")
def strangers():
    """A process of another user."""
    with public_folder() as folder:
        shutil.copytree(mono_program("sampled", "pdb").parent, folder / "app")
        os.chmod(folder / "app", 0o755)
        command = mono.DEBIAN.command(folder / "app/sampled.exe", options=["--debug"])
        with serve([*as_user(OWNER), *command]) as target:
            target.ask("crowd 4")
            target.ask("wait 1")
            target.wait_parked()
            yield target


def cpu_nanoseconds(tid):
    return int(open(f"/proc/{tid}/schedstat").read().split()[0])


def wakings(target):
    return {tid: int(status["voluntary_ctxt_switches"])
            for tid, status in target.thread_status().items()}


@pytest.mark.parametrize("host", HOSTS, ids=str)
def test_wall_time_wakes_no_sleeper(host, keep, path):
    target = keep(start_sampled(host))
    older = set(target.thread_status())
    target.ask("crowd 4")
    target.wait_parked()
    before = wakings(target)
    clrpeek_json("record", target, "--wall", "--duration", 0.1, "-o", path)
    after = wakings(target)
    crowd = before.keys() - older
    assert len(crowd) == 5
    assert [after[tid] for tid in crowd] == [before[tid] for tid in crowd]
    asleep = read_folded(path.read_text())

    # Threads that are stopped already have to be traced, which gives all their registers.
    with target.stopped():
        clrpeek_json("record", target, "--wall", "--duration", 0.1, "-o", path)
    stopped = read_folded(path.read_text())

    def of_program(stacks):
        return {stack for stack in stacks if any("Sampled.Program" in frame for frame in stack)}

    assert len(of_program(asleep)) == 4 and of_program(asleep) == of_program(stopped)


@pytest.mark.parametrize("host", [LATEST, mono.DEBIAN], ids=str)
def test_wall_time_interrupts_no_wait(host, keep, path):
    target = keep(start_sampled(host))
    begin_wait(target)
    with recording(target, path, "--wall") as recorder:
        watch_for(recorder.process, 0.3)
        assert end_wait(target) == 0
    assert count(recorder.stacks(), "Program.Main", "Program.Wait", "epoll_") > 0


@needs_root
def test_sys_ptrace_alone_stops_a_sleeper_once(strangers, path):
    before = wakings(strangers)
    with recording(strangers, path, "--wall", "--rate", 50, program=ONLY_PTRACE) as recorder:
        catch_up(recorder.process)
        begin_wait(strangers)
        watch_for(recorder.process, 0.3)
        interruptions = end_wait(strangers)
    # One may come as it is on its way back to sleep, if it has to wait for a CPU.
    assert interruptions <= 4
    after = wakings(strangers)
    assert max(after[tid] - before[tid] for tid in before if tid != strangers.pid) <= 8
    stacks = recorder.stacks()
    assert count(stacks, "Program.Early") == count(stacks, "Program.Late") >= 2 * 0.3 * 50
    # It moved from one sleep to another, and was followed.
    assert count(stacks, "Program.Wait", "epoll_") > 0
    assert count(stacks, "Program.Wait") >= 0.3 * 50 - 1


@needs_root
@pytest.mark.parametrize("program", [[CLRPEEK], ONLY_PTRACE], ids=["root", "only-ptrace"])
def test_cpu_time_is_not_charged_to_sleep(strangers, path, program):
    with recording(strangers, path, "--stop-threads", "--rate", RATE, program=program,
                   in_step=True) as recorder:
        used = int(strangers.ask("duty 150"))
    stacks = recorder.stacks()
    assert count(stacks, "Program.Nap") < 0.1 * count(stacks, "Program.Burn")
    assert count(stacks, "Program.Duty") + recorder.lost == pytest.approx(used / 1000 * RATE,
                                                                          rel=0.3)


def test_cpu_time_in_a_system_call_is_charged_to_it(keep, path):
    """On one CPU, the thread is never running at the moment when it is looked at."""
    target = keep(start_sampled(LATEST))
    with recording(target, path, "--stop-threads", "--rate", RATE, in_step=True) as recorder:
        target.ask("zeros 300")
    stacks = recorder.stacks()
    assert count(stacks, "Program.Zeros") > 0.7 * 0.3 * RATE and recorder.lost == 0
    assert count(stacks, "Program.Zeros", "read_zeros") > 0


@pytest.mark.parametrize("options", [[], ["--stop-threads"], ["--wall"]], ids=str)
def test_io_uring_thread_is_the_kernels(keep, path, options):
    target = keep(start_sampled(LATEST))
    with recording(target, path, "--threads", "--rate", RATE, *options) as recorder:
        before = set(target.thread_status())
        if target.ask("uring 0") != "0":
            pytest.skip("this machine refuses io_uring")
        (tid,) = set(target.thread_status()) - before
        wait_until(lambda: target.ask("uring 0") and cpu_nanoseconds(tid) > 50e6, "it has polled")
        wait_until(lambda: target.thread_status()[tid]["State"][0] == "S", "it has done polling")
        woken = wakings(target)[tid]
        target.ask("wait 100")
    assert wakings(target)[tid] == woken
    of_worker = {stack[1:] for stack in recorder.stacks() if "iou-sqp" in stack[0]}
    assert of_worker == (set() if "kernel is left out" in recorder.messages else {("[kernel]",)})
