"""Each CPU's build reads the other's cores, and answers as the build that ran beside them does."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import csharp
import dotnet
import guest
import mono
import sysroot
from cache import CHECKOUT
from capture import RUNTIMES, capture, kinds_of
from cpus import ARM64
from harness import LATEST, clrpeek_json
from harness.answers import answers
from harness.frames import assert_reaches_thread_start, assert_same_as_clrmd, by_tid, managed

MACHINES = {"4k": [], "16k-pauth": ["--pages", "16k", "--pauth"]}
GUESTS = [(runtime, "4k") for runtime in RUNTIMES] + [
    (runtime, "16k-pauth") for runtime in (LATEST, mono.DEBIAN)]
# Only against a hang: a slow and busy host needs a small part of it.
TIMEOUT = 1500


def assert_answers(found, recorded):
    expected = json.loads(recorded.read_text())
    # pytest would take minutes to explain a difference.
    assert [question for question in expected if found[question] != expected[question]] == []
    assert any(each["name"] == "Parcel" for each in found["heap TARGET"]["types"])


def cases(runtimes, marked=()):
    return [pytest.param(each, id="-".join(map(str, each)),
                         marks=[pytest.mark.slice] * (each in marked)) for each in runtimes]


@pytest.fixture(scope="module", params=cases(GUESTS, [(LATEST, "4k"), (mono.DEBIAN, "4k")]))
def from_guest(request):
    runtime, machine = request.param
    with tempfile.TemporaryDirectory(prefix="clrpeek-core-") as folder:
        subprocess.run([sys.executable, guest.__file__, *MACHINES[machine], "--share", folder,
                        "--timeout", str(TIMEOUT), "python3", "tests/arm64/capture.py",
                        str(runtime), folder],
                       cwd=CHECKOUT, env=os.environ | {"PYTHONPATH": "tools:tests/e2e"}, check=True)
        yield runtime, Path(folder)


def test_x86_64_build_reads_arm64_cores(from_guest):
    runtime, folder = from_guest
    for kind in kinds_of(runtime):
        assert_answers(answers(folder / kind), folder / f"{kind}.json")
        stacks = clrpeek_json("stack", folder / kind)
        assert stacks["target"]["arch"] == ARM64.name
        for thread in stacks["threads"]:
            assert_reaches_thread_start(thread)
        if kind == "createdump":
            check_against_clrmd(stacks, folder / kind)


def check_against_clrmd(stacks, core):
    """ClrMD loads the target's own library for debuggers, so it runs on the target's CPU."""
    command = [*sysroot.emulator(ARM64), dotnet.Runtime(LATEST.version, ARM64).host,
               csharp.build(csharp.ORACLE), "stacks", core]
    settings = {"DOTNET_TieredPGO": "0", "DOTNET_EnableWriteXorExecute": "0",
                "DOTNET_EnableDiagnostics": "0", "DOTNET_GCHeapHardLimit": "0x20000000"}
    threads = json.loads(subprocess.check_output(command, env=settings, timeout=TIMEOUT))["threads"]
    assert any(managed(thread) for thread in threads)
    for theirs in threads:
        assert_same_as_clrmd(by_tid(stacks)[theirs["tid"]], theirs)


def test_arm64_dump_answers_as_the_process(from_guest):
    _, folder = from_guest
    assert_answers(json.loads((folder / "dump.json").read_text()), folder / "live.json")


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
def test_arm64_build_reads_x86_64_cores(runtime):
    program = [*sysroot.emulator(ARM64), guest.BUILD / "clrpeek"]
    with tempfile.TemporaryDirectory(prefix="clrpeek-core-") as name:
        folder = Path(name)
        capture(runtime, folder)
        for kind in kinds_of(runtime):
            assert_answers(answers(folder / kind, program=program), folder / f"{kind}.json")
