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
from capture import COMPLETE, RUNTIMES, capture, kinds_of
from cpus import ARM64
from harness import LATEST, clrpeek_json
from harness.answers import answers, comparable
from harness.frames import assert_reaches_thread_start, assert_same_as_clrmd, by_tid, managed
from harness.schemas import parse_answer

MACHINES = {"4k": [], "16k-pauth": ["--pages", "16k", "--pauth"]}
USUAL = [LATEST, mono.DEBIAN]
GUESTS = [*(pytest.param(each, "4k", marks=[pytest.mark.slice] * (each in USUAL))
            for each in RUNTIMES), *((each, "16k-pauth") for each in USUAL)]
# Only against a hang: a slow and busy host needs a small part of it.
TIMEOUT = 1500


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory(prefix="clrpeek-core-") as name:
        yield Path(name)


def assert_answers_as_recorded(core, **how):
    found = answers(core, status=COMPLETE, **how)
    for question, text in json.loads(core.with_suffix(".json").read_text()).items():
        recorded = parse_answer(question.split()[0], text)
        is_same = found[question] == comparable(recorded)  # a difference takes minutes to explain
        assert is_same and recorded["complete"], (core.name, question)
    assert any(each["name"] == "Parcel" for each in found["heap TARGET"]["types"])


@pytest.mark.parametrize("runtime, machine", GUESTS, ids=str)
def test_x86_64_build_reads_arm64_cores(runtime, machine, folder):
    subprocess.run([sys.executable, guest.__file__, *MACHINES[machine], "--share", folder,
                    "--timeout", str(TIMEOUT), "python3", "tests/arm64/capture.py", str(runtime),
                    folder],
                   cwd=CHECKOUT, env=os.environ | {"PYTHONPATH": "tools:tests/e2e"}, check=True)
    for kind in kinds_of(runtime):
        assert_answers_as_recorded(folder / kind)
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


@pytest.mark.parametrize("runtime", RUNTIMES, ids=str)
def test_arm64_build_reads_x86_64_cores(runtime, folder):
    program = [*sysroot.emulator_on_host_files(ARM64), guest.BUILD / "clrpeek"]
    capture(runtime, folder)
    for kind in kinds_of(runtime):
        assert_answers_as_recorded(folder / kind, program=program)
