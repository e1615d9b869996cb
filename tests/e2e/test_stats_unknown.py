"""`stats` leaves out what a core's note does not know."""

import mmap
import re

from harness import LATEST, clrpeek, clrpeek_json
from harness.series import start_counted


def test_descriptors_that_were_not_listed_are_not_zero(keep, tmp_path):
    core = tmp_path / "core"
    clrpeek("dump", keep(start_counted(LATEST)), "-o", core)
    assert clrpeek_json("stats", core)["descriptors"]["open"] > 0
    with core.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        start, end = re.search(rb'"descriptors": ?\{"open": ?(\d+)', memory).span(1)
        memory[start:end] = b"0".ljust(end - start)
    assert "open" not in clrpeek_json("stats", core).get("descriptors", {})
    core.unlink()
