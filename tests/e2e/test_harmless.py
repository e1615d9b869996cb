"""A real runtime is left as it was found, even by an inspector that is killed or suspended."""

import os
import random
import signal
import subprocess
import time

import pytest

import harness


@pytest.fixture(scope="module")
def target():
    with harness.start("stacks", harness.LATEST) as started:
        yield started


def inspector(target):
    return harness.Target([harness.BUILD / "tests/drivers/source_check", "pause", target])


def kill_inspectors(target, count):
    moments = random.Random(1)
    for _ in range(count):
        with inspector(target) as running:
            running.wait_ready()
            time.sleep(moments.uniform(0, 0.002))


def tracers(target):
    return {status["TracerPid"] for status in target.thread_status().values()}


def test_killed_inspectors_leave_every_thread_running(target):
    kill_inspectors(target, 40)
    assert tracers(target) == {"0"}
    target.wait_parked()


def test_a_stopped_target_stays_stopped(target):
    with target.stopped():
        kill_inspectors(target, 20)
        assert tracers(target) == {"0"}
        harness.wait_until(lambda: target.states() == {"T"}, "every thread is stopped again")
    target.wait_parked()


def test_ctrl_z_does_not_hold_the_target(target):
    # The kernel drops SIGTSTP in an orphaned process group; a group of its own is not one.
    command = [harness.BUILD / "tests/drivers/source_check", "pause", str(target)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, preexec_fn=os.setpgrp) as running:
        try:
            assert running.stdout.readline() == b"READY\n"
            for _ in range(20):
                running.send_signal(signal.SIGTSTP)
                assert os.WIFSTOPPED(os.waitpid(running.pid, os.WUNTRACED)[1])
                assert tracers(target) == {"0"}
                running.send_signal(signal.SIGCONT)
                time.sleep(0.002)
        finally:
            running.kill()
