"""`record` and `top` when descriptors, locked memory or their own CPU time are short."""

import contextlib
import os
import resource
import shutil

import mono
import pytest
from harness import LATEST, clrpeek_json, mono_program, start
from harness.deployments import as_user, public_folder, serve
from harness.profiles import count, read_folded, recording, suspended
from harness.target import samples

CROWD = 1100
RATE = 499


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile.folded"


@pytest.fixture(scope="module")
def crowded():
    with start(mono_program("sampled", "pdb"), LATEST) as target:
        target.ask(f"crowd {CROWD}")
        target.wait_parked()
        yield target


def limit_descriptors(most):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def assert_burn_is_whole(recorder, milliseconds):
    stacks = recorder.stacks()
    assert count(stacks, "Program.Burn(int) (Program.cs:") > 0, "its files could be read"
    found = count(stacks, "Program.Burn") + recorder.lost
    assert 0.8 < found / (milliseconds / 1000 * RATE) < 1.2


@pytest.mark.parametrize("options", [[], ["--stop-threads"]], ids=str)
def test_more_threads_than_descriptors(crowded, path, options):
    # A recorder that stops threads sees a burst only if it comes round to that thread meanwhile.
    first = last = 0
    for _ in samples(1, lambda: first and last or not options):
        with recording(crowded, path, "--rate", RATE, *options,
                       preexec_fn=limit_descriptors(1024)) as recorder:
            crowded.ask("burn 300")
            crowded.ask("late-burn 300")
        assert "so each sample stops" not in recorder.messages
        stacks = recorder.stacks()
        first += count(stacks, "Program.Main", "Program.Burn(int) (Program.cs:")
        last += count(stacks, "Program.Crowd", "Program.Burn(int) (Program.cs:")
    assert first and last
    if not options:
        assert count(stacks, "Program.Burn") + recorder.lost == pytest.approx(0.6 * RATE, rel=0.2)


def test_top_counts_every_thread_with_few_descriptors(crowded):
    answer = clrpeek_json("top", crowded, "--wall", "--duration", 0.3, "--top", 0, status=(0, 3),
                          preexec_fn=limit_descriptors(1024))
    totals = {each["method"]: each["total"] for each in answer["methods"]}
    assert totals["Sampled.Program.Late()"] + answer["lost"] >= CROWD // 2 * 0.25 * 99


def test_no_limit_on_descriptors_costs_the_profile(keep, path):
    target = keep(start(mono_program("sampled", "pdb"), LATEST))
    target.ask("crowd 20")
    target.ask("spin 1")
    needed = len(target.thread_status()) * os.sysconf("SC_NPROCESSORS_CONF")
    for most in range(needed + 3, needed + 9):
        with recording(target, path, "--rate", RATE,
                       preexec_fn=limit_descriptors(most)) as recorder:
            target.ask("burn 30")
        assert "so each sample stops" not in recorder.messages
        assert count(recorder.stacks(), "Program.Burn(int) (Program.cs:") > 0


def test_wall_time_is_fair_to_the_last_threads(crowded, path):
    """A round takes longer than the whole recording is meant to."""
    answer = clrpeek_json("record", crowded, "--wall", "--rate", 5000, "--duration", 0.01,
                          "-o", path, status=(0, 3))
    stacks = read_folded(path.read_text())
    early, late = count(stacks, "Program.Early"), count(stacks, "Program.Late")
    # Threads are taken by id, and ids start again from the bottom, so either may come last.
    assert max(early, late) >= CROWD // 2 * 0.01 * 5000 - answer["lost"]
    assert abs(early - late) <= answer["lost"]


@pytest.mark.parametrize("most", [None, 1024])
def test_samples_lost_at_the_end_of_a_burst_are_counted(crowded, path, most):
    with recording(crowded, path, "--rate", 2000,
                   preexec_fn=most and limit_descriptors(most)) as recorder:
        with suspended(recorder.process):
            crowded.ask("burn 400")
            crowded.wait_parked()
    assert recorder.samples + recorder.lost == pytest.approx(800, rel=0.2)
    assert recorder.lost > recorder.samples and "samples were lost" in recorder.messages


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to be another user")
class TestLockedMemory:
    # The allowance is the user's, so no other test may have this one.
    USER = 54400 + os.getpid() % 1000

    @pytest.fixture(scope="class")
    def public(self):
        with public_folder() as folder:
            shutil.copytree(mono_program("sampled", "pdb").parent, folder / "app")
            os.chmod(folder / "app", 0o755)
            command = mono.DEBIAN.command(folder / "app/sampled.exe", options=["--debug"])
            with serve([*as_user(self.USER), *command]) as target:
                yield folder, target

    @contextlib.contextmanager
    def recording(self, public, name, kilobytes):
        folder, target = public
        program = ["prlimit", f"--memlock={kilobytes << 10}", *as_user(self.USER),
                   folder / "clrpeek"]
        with recording(target, folder / name, "--rate", RATE, program=program) as recorder:
            yield recorder

    @pytest.mark.parametrize("kilobytes", [0, 1024, 4096])
    def test_rings_fit_the_allowance(self, public, kilobytes):
        with self.recording(public, "one.folded", kilobytes) as recorder:
            public[1].ask("burn 200")
        assert "so each sample stops" not in recorder.messages
        assert_burn_is_whole(recorder, 200)

    def test_another_profiler_has_taken_the_users_share(self, public):
        least = 132 * os.sysconf("SC_NPROCESSORS_CONF")
        with self.recording(public, "first.folded", 0):
            with self.recording(public, "small.folded", least) as small:
                public[1].ask("burn 200")
            with self.recording(public, "none.folded", 0) as none:
                pass
        assert "so each sample stops" not in small.messages
        assert_burn_is_whole(small, 200)
        assert "(see `ulimit -l`): Operation not permitted; so each sample stops" in none.messages
