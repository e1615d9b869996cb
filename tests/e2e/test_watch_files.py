"""What `watch` leaves in its folder says all that is known of it, and nothing is left uncounted."""

import fcntl

from harness import LATEST, clrpeek
from harness.series import start_counted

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
