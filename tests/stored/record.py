"""record.py FOLDER: keeps what the clrpeek in CLRPEEK_BUILD stores. See README.md."""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import cache
import traces
from harness import CLRPEEK, Target, clrpeek, mono_program
from harness.answers import answers
from harness.commands import run
from harness.stored import RUNTIME, digest, runtime_bytes
from targets import DEFAULT_ENVIRONMENT

# No stack passes through these, so clrpeek is kept from reading them into the dump.
UNREAD = ["libstdc++.so.6", "libm.so.6", "libgcc_s.so.1"]
UNPRIVILEGED = ["setpriv", "--bounding-set=-all,+sys_ptrace", CLRPEEK]


def record_dump(out, work):
    libraries = [Path(shutil.copy(run("gcc", f"-print-file-name={name}").stdout.strip(), work))
                 for name in UNREAD]
    settings = [f"{name}={value}" for name, value in DEFAULT_ENVIRONMENT.items()]
    core = work / "core"
    with Target(["env", "-i", *settings, "DOTNET_EnableDiagnostics=0", f"LD_LIBRARY_PATH={work}",
                 "setpriv", "--bounding-set=-all", RUNTIME.host,
                 mono_program("specimen", "pdb")]) as target:
        target.wait_ready()
        target.wait_parked()
        with target.stopped():
            (out / "heap.json").write_text(clrpeek("heap", target, "--json").stdout)
            for library in libraries:
                library.chmod(0)
            clrpeek("dump", target, "-o", core, program=UNPRIVILEGED)
    cache.run("zstd", "-15", "--long=28", f"--patch-from={runtime_bytes(work)}", core,
              "-o", out / "dump.patch.zst")
    (out / "dump.sha256").write_text(digest(core) + "\n")
    (work / "nowhere").mkdir()
    (work / "answers.json").write_text(json.dumps(answers(core, "--sysroot", work / "nowhere")))
    run("zstd", "-19", work / "answers.json", "-o", out / "answers.json.zst")


def record_store(out):
    runs = [traces.on_mono("Short"), traces.on_mono("Short", "pdb"), traces.on_dotnet("Short")]
    clrpeek("store-symbols", out / "store", *(each.build for each in runs))
    (out / "traces.log").write_bytes(b"".join(each.log.read_bytes() for each in runs))
    (out / "symbolicated.log").write_text(
        clrpeek("symbolicate", out / "store", out / "traces.log").stdout)


if __name__ == "__main__":
    os.mkdir(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        record_dump(Path(sys.argv[1]), Path(folder))
    record_store(Path(sys.argv[1]))
