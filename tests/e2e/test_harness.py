"""The other tests mean nothing if a program does not run on the runtime that they name."""

from pathlib import Path


def test_program_runs_on_the_chosen_runtime(stacks, runtime):
    assert str(runtime.framework / "libcoreclr.so") in Path(f"/proc/{stacks}/maps").read_text()
