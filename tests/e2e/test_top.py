"""`top` on a pseudo-terminal, as a terminal emulator shows it."""

import os
import re
import signal
import termios

import mono
import pyte
import pytest
from harness import CLRPEEK, LATEST, clrpeek, clrpeek_json, wait_until
from harness.profiles import HOSTILE, share_of_seventy, start_profiled
from harness.terminal import Terminal

UP, DOWN, RIGHT, LEFT = (f"\x1b[{letter}" for letter in "ABCD")


class Top(Terminal):
    def __init__(self, *arguments):
        self.screen = pyte.Screen(1, 1)
        self.stream = pyte.ByteStream(self.screen)
        inherited = {name: value for name, value in os.environ.items()
                     if name not in ("LINES", "COLUMNS")}
        super().__init__(CLRPEEK, "top", *arguments, size=(30, 120),
                         env=inherited | {"TERM": "linux", "LC_ALL": "C.UTF-8"})

    def resize(self, rows, columns):
        self.screen.resize(rows, columns)
        super().resize(rows, columns)

    def text(self):
        self.stream.feed(self.read(0.02))
        return "\n".join(self.screen.display)

    def rows(self):
        """The name, own share and total share of each method, from the top."""
        found = re.findall(r"^ *(\S+)% +(\S+)% +\S+% +\S+s +\S+s  (.*\S)", self.text(), re.M)
        return [(name, float(own), float(total)) for own, total, name in found]

    def wait_for(self, text):
        wait_until(lambda: text in self.text(), f"the screen shows {text}")

    def wait_for_rows(self, holds, what):
        """The screen may be read when it is half drawn."""
        rows = []

        def shown():
            rows[:] = self.rows()
            return rows and holds(rows)

        wait_until(shown, what)
        return rows

    def wait_for_exit(self):
        wait_until(lambda: self.text() and self.process.poll() is not None, "top ends")
        assert self.process.returncode == 0, self.text()
        self.text()
        assert termios.tcgetattr(self.slave) == self.settings and not self.screen.cursor.hidden


def descends(rows, column):
    return all(upper[column] >= lower[column] for upper, lower in zip(rows, rows[1:]))


def names_of(rows):
    return [name for name, _, _ in rows]


@pytest.mark.parametrize("host", [LATEST, mono.DEBIAN], ids=str)
def test_table_follows_the_program_and_the_keys(host, keep):
    target = keep(start_profiled(host))
    top = keep(Top(target, "--rate", 199, "--full-names"))
    top.wait_for("METHOD")
    measured = float(target.ask("split 2000"))
    # Samples show in order, so the split is all there once a later job is.
    target.ask("mixed 50")
    top.resize(60, 120)
    top.press("t")
    top.wait_for("CalledBack")
    top.wait_for("Sorted by total time")
    top.wait_for_rows(lambda rows: descends(rows, 2) and rows[0][2] > 80, "totals descend")

    top.press("o")
    top.wait_for("Sorted by own time")
    rows = top.wait_for_rows(
        lambda rows: descends(rows, 1) and rows[0][0] == "Profiled.Program.Seventy()" and
        names_of(rows).count("Profiled.Program.Thirty()") == 1, "own times descend")
    totals = {name: total for name, _, total in rows}
    found = share_of_seventy(lambda name: totals[f"Profiled.{name}()"])
    assert found == pytest.approx(measured, abs=3)

    top.resize(8, 60)
    top.press(DOWN)
    top.wait_for_rows(lambda now: names_of(now)[0] == rows[1][0][:13] and len(now) == 3 and
                      now[0][1] < 40, "the rows from the second show")
    top.press(UP + RIGHT)
    top.wait_for_rows(lambda now: now[0][0] == ".Seventy()", "the end of a name shows")
    top.press(LEFT)
    top.resize(60, 120)
    target.send("hostile 100000")
    top.wait_for(HOSTILE + ";'\"&\\n\\x1b[2J")
    top.wait_for("Seventy")
    top.press("r")
    wait_until(lambda: "Seventy" not in top.text(), "the table is reset")
    top.press("q")
    top.wait_for_exit()


@pytest.mark.parametrize("ending", ["ctrl-c", "sigterm", "exit"])
def test_terminal_is_restored(ending, keep):
    target = keep(start_profiled(LATEST))
    top = keep(Top(target, "--wall", "--total"))
    top.wait_for("Park.Here")
    if ending == "ctrl-c":
        top.press("\x03")
    elif ending == "sigterm":
        top.process.send_signal(signal.SIGTERM)
    else:
        target.process.kill()
        top.wait_for("has ended")
    top.wait_for_exit()


def test_methods_of_one_name_show_their_modules(keep):
    target = keep(start_profiled(LATEST))
    top = keep(Top(target))
    top.wait_for("METHOD")
    target.send("namesakes 100000")
    top.wait_for("  count_up in libapples.so")
    top.wait_for("  count_up in libonions.so")
    assert "Program.Main in" not in top.text()


def test_keys_change_the_view(keep):
    target = keep(start_profiled(LATEST, "chores"))
    top = keep(Top(target, "--wall", "--total"))
    top.resize(120, 160)

    def colour_of(name):
        found = []

        def is_drawn():
            lines = top.text().split("\n")
            found[:] = [top.screen.buffer[row][line.index(name)].fg
                        for row, line in enumerate(lines) if name in line]
            return found

        wait_until(is_drawn, f"the screen shows {name}")
        return found[0]

    assert (colour_of("Program.Blocked"), colour_of("Console.ReadLine")) == ("green", "default")
    for key, text in [("a", "StreamReader.ReadBuffer"), ("i", "TimerQueue.TimerThread"),
                      ("c", "called by"), ("n", "Chores.Program.Blocked()")]:
        assert text not in top.text()
        top.press(key)
        top.wait_for(text)


def test_without_a_terminal(keep):
    target = keep(start_profiled(LATEST))
    target.send("rounds 100000000")
    answer = clrpeek_json("top", target, "--duration", 1, "--wall")
    methods = {method["method"]: method for method in answer["methods"]}
    assert sum(method["own"] for method in methods.values()) == answer["samples"]
    nest = methods["Profiled.Program.Nest(int, int)"]
    assert 0 < nest["total"] <= methods["Profiled.Program.Main(string[])"]["total"], "once a stack"
    assert nest["module"] == "profiled.exe"

    text = clrpeek("top", target, "--duration", 0.3, "--wall", "--top", 2).stdout
    assert re.fullmatch(r"Process \d+: \S+ samples of wall .*\n\n +OWN .*\n(.*%.*\n){2}", text)
