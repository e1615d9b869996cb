"""`ps` lists the .NET processes, and only those."""

import re

from harness import LATEST, Target, start
from harness.commands import ps, ps_text


def test_lists_a_process_with_its_version_and_command(stacks, runtime, keep):
    other = keep(Target(["cat"]))
    listed = ps()
    assert other.pid not in listed
    found = listed[stacks.pid]
    assert (found["runtime"], found["version"]) == ("coreclr", runtime.version)
    assert found["command"] == " ".join(stacks.process.args)
    assert re.search(rf"^ *{stacks} .*{runtime}.*stacks\.dll", ps_text(), re.MULTILINE)


def test_command_line_cannot_drive_the_terminal(keep):
    target = keep(start("idle", LATEST, 1, "\x1b[2J\nforged"))
    (line,) = re.findall(rf"^ *{target} .*", ps_text("--command-line"), re.MULTILINE)
    assert "forged" in line and "\x1b" not in line
