"""What `watch` leaves in its folder says all that is known of it, and nothing is left uncounted."""

import fcntl
import re
from pathlib import Path

import mono
from harness import LATEST, clrpeek, clrpeek_json
from harness.schemas import parse_answer
from harness.series import sleeps_of, start_counted

ONCE = ["--when", "descriptors>1", "--for", 0, "--interval", 0.01, "--count", 1]


def test_the_draft_of_a_writer_that_was_killed_goes(keep, tmp_path):
    """A writer has such a name where files cannot be unnamed, as on NFS."""
    target = keep(start_counted(LATEST))
    left, busy, strange = (tmp_path / f".clrpeek-{name}" for name in ("a" * 16, "b" * 16, "notes"))
    for path in left, busy, strange:
        path.write_text("bytes")
    fcntl.flock(keep(busy.open()), fcntl.LOCK_EX)
    clrpeek("watch", target, "-o", tmp_path, *ONCE, "--do", "profile", "--duration", 0.01)
    assert not left.exists() and busy.exists() and strange.exists()


def test_a_partial_report_with_a_finding_says_so_and_keeps_its_warnings(keep, tmp_path):
    """Boehm's heap cannot be read."""
    target = keep(start_counted(mono.BOEHM))
    target.ask("deadlock")
    result = clrpeek("watch", target, "-o", tmp_path, "--when", "deadlock", "--for", 0.1,
                     "--interval", 0.01, "--count", 1)
    capture = parse_answer("watch", result.stdout)
    (report,) = capture["files"]
    assert report["finding"] and not capture["complete"] and "Boehm" in capture["warnings"][0]
    assert re.search(r"^clrpeek: warning: .*Boehm", Path(report["path"]).read_text(), re.MULTILINE)


def test_no_capture_makes_way_for_a_dump_whose_libraries_cannot_fit(keep, tmp_path):
    """The libraries are some 50 MB, and the program's own memory some 10."""
    target = keep(start_counted(LATEST))
    clrpeek("watch", target, "-o", tmp_path, *ONCE, "--do", "profile", "--duration", 0.01)
    (earlier,) = tmp_path.glob("*.svg")
    memory = clrpeek_json("stats", target, "--count", 1)["memory"]
    room = memory["anonymous_bytes"] + memory["swapped_bytes"] + (16 << 20)
    sleeps = sleeps_of(target)
    result = clrpeek("watch", target, "-o", tmp_path, *ONCE, "--do", "dump",
                     "--max-size", f"{room}B", status=3)
    assert "may take only" in parse_answer("watch", result.stdout)["files"][0]["error"]
    assert earlier.exists() and sleeps_of(target) == sleeps
