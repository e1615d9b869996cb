"""patchelf, which conda-forge and Nix use, moves a program's build id to a writable segment."""

import re
import shutil
from pathlib import Path

from harness import LATEST, Target, clrpeek, clrpeek_json, program
from harness.commands import run


def test_program_is_known_by_its_moved_build_id(keep, tmp_path):
    host = Path(shutil.copy(LATEST.host, tmp_path))
    for name in ("host", "shared"):
        (tmp_path / name).symlink_to(LATEST.root / name)
    loader = run("patchelf", "--print-interpreter", host).stdout.strip()
    run("patchelf", "--set-interpreter", "/." * 100 + loader, host)
    layout = run("readelf", "--wide", "--notes", "--sections", host).stdout
    build_id = re.search(r"Build ID: (\w+)", layout)[1]
    assert int(re.search(r"build-id +NOTE +\w+ (\w+)", layout)[1], 16) > 4096

    target, core = keep(Target([host, program("idle")])), tmp_path / "core"
    target.wait_ready()
    target.wait_parked()
    clrpeek("dump", target, "--no-heap", "-o", core)
    assert clrpeek_json("stack", core)["warnings"] == []

    host.unlink()
    (file,) = (each for each in clrpeek_json("files", core, status=3)["files"]
               if each["path"] == str(host))
    assert (file["state"], file["build_id"]) == ("missing", build_id)
    core.unlink()
