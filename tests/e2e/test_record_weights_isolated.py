"""`record --alloc` and `--locks` in a container, by an ordinary user, and through the library."""

import os
import shutil
import subprocess

import mono
import pytest
from harness import CLRPEEK, LATEST, driver, mono_program, wait_until
from harness.commands import run
from harness.deployments import as_user, public_folder, serve
from harness.profiles import count, read_folded
from harness.weights import has_watchpoints, start_weighed

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to set this up")
# The allowance of locked memory is the user's, so no other test may have this one.
USER = 55400 + os.getpid() % 1000


def check_both(target, has_stacks, *clrpeek):
    def has(option, *parts):
        result = run(*clrpeek, "record", target, option, "--duration", 0.2, "--format", "folded",
                     "-o", "-", status=(0, 3))
        return count(read_folded(result.stdout), *parts)

    target.ask("grow 2")
    wait_until(lambda: has("--alloc", "Orchard.Onions" if has_stacks else "thread grower",
                           "Weighed.Onion"), "an onion is sampled")
    target.ask("hold asleep monitor")
    wait_until(lambda: has("--locks", "Locks.Waiter", "Locks.gate", "held by Weighed.Locks.Inside"),
               "the holder is found")


@needs_root
@pytest.mark.parametrize("host", [LATEST, mono.DEBIAN], ids=str)
def test_threads_have_other_ids_in_a_container(host):
    unshare = ["unshare", "--pid", "--mount", "--mount-proc", "--fork", "--kill-child"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        pytest.skip("this machine does not let us make namespaces")
    assembly = mono_program("weighed", "pdb")
    command = host.command(assembly) if host is mono.DEBIAN else [host.host, assembly]
    with serve([*unshare, *command], forks=True) as target:
        check_both(target, has_watchpoints(), CLRPEEK)


@needs_root
def test_ordinary_user_with_little_locked_memory():
    with public_folder() as folder:
        shutil.copytree(mono_program("weighed", "pdb").parent, folder / "app")
        os.chmod(folder / "app", 0o755)
        paranoia = int(run("cat", "/proc/sys/kernel/perf_event_paranoid").stdout)
        with serve([*as_user(USER), *mono.DEBIAN.command(folder / "app/weighed.exe")]) as target:
            check_both(target, has_watchpoints() and paranoia <= 2, "prlimit", "--memlock=65536",
                       *as_user(USER), folder / "clrpeek")


@pytest.mark.parametrize(("kind", "request_", "subject"), [
    ("alloc", "grow 1", "Weighed.Onion"),
    ("locks", "hold asleep monitor", "the lock on Weighed.Locks.gate")])
def test_library_clears_and_goes_on(kind, request_, subject, keep):
    target = keep(start_weighed(LATEST))
    target.ask(request_)
    assert driver("weigh_twice", target, kind, subject).stdout == "found\ncleared\nfound\n"
