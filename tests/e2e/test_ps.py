"""`ps` lists the .NET processes, and only those."""

import re

from harness import LATEST, Target, clrpeek, clrpeek_json, start


def test_lists_a_process_with_its_version_and_command(stacks, runtime, keep):
    other = keep(Target(["cat"]))
    listed = {each["pid"]: each for each in clrpeek_json("ps")["processes"]}
    assert other.pid not in listed
    found = listed[stacks.pid]
    assert (found["runtime"], found["version"]) == ("coreclr", runtime.version)
    assert found["command"] == " ".join(stacks.process.args)
    assert re.search(rf"^ *{stacks} .*{runtime}.*stacks\.dll", clrpeek("ps").stdout, re.MULTILINE)


def test_command_line_cannot_drive_the_terminal(keep):
    target = keep(start("idle", LATEST, 1, "\x1b[2J\nforged"))
    (line,) = re.findall(rf"^ *{target} .*", clrpeek("ps", "--command-line").stdout, re.MULTILINE)
    assert "forged" in line and "\x1b" not in line
