"""The prompt of `query` on a pseudo-terminal, as a terminal emulator shows it."""

import os
import termios

import pyte
import pytest

from harness import CLRPEEK, LATEST, wait_until
from harness.store import store_core
from harness.terminal import Terminal

UP, CTRL_C, CTRL_D, CTRL_U = "\x1b[A", "\x03", "\x04", "\x15"
PROMPT = "clrpeek>"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture(scope="module")
def core():
    with store_core(LATEST) as path:
        yield path


class Prompt(Terminal):
    def __init__(self, target, home):
        self.screen = pyte.Screen(160, 60)
        self.stream = pyte.ByteStream(self.screen)
        inherited = {name: value for name, value in os.environ.items()
                     if name not in ("LINES", "COLUMNS", "XDG_STATE_HOME")}
        super().__init__(CLRPEEK, "query", target, size=(60, 160),
                         env=inherited | {"TERM": "linux", "HOME": str(home), "LC_ALL": "C"})

    def lines(self):
        """Without the echo of Ctrl-C, which the kernel may write before or after the answer."""
        self.stream.feed(self.read(0.01))
        shown = (line.replace("^C", "").rstrip() for line in self.screen.display)
        return [line for line in shown if line]

    def wait_for_end(self, *last):
        wait_until(lambda: self.lines()[-len(last):] == list(last), f"the screen ends with {last}")

    def is_editing(self):
        return not termios.tcgetattr(self.slave)[3] & termios.ICANON

    def type(self, keys, *last):
        """Only while a line is edited, since the terminal would otherwise act on the keys."""
        wait_until(self.is_editing, "the prompt reads keys")
        self.press(keys)
        self.wait_for_end(*last)

    def leave(self, keys):
        wait_until(self.is_editing, "the prompt reads keys")
        self.press(keys)
        wait_until(lambda: self.lines() and self.process.poll() is not None, "the prompt ends")
        assert self.process.returncode == 0, self.lines()
        assert termios.tcgetattr(self.slave) == self.settings


def test_statements_commands_and_mistakes_follow_each_other(core, tmp_path):
    with Prompt(core, tmp_path) as prompt:
        prompt.type("SELECT count FROM types\r", "    ...>")
        prompt.type("\tWHERE name = 'Shop.Order';\r", " 1500", "(1 row)", PROMPT)
        prompt.type("SELECT nme FROM types;\r", "         ^", PROMPT)
        prompt.type("SELECT 'é日' AS a\r", "    ...>")
        prompt.type("\r", "é日", "(1 row)", PROMPT)
        prompt.press("why Receipt\r")
        wait_until(lambda: "  static Shop.Store.Latest" in prompt.lines(), "why answers")
        prompt.leave(CTRL_D)


def test_tab_completes(core, tmp_path):
    with Prompt(core, tmp_path) as prompt:
        for keys, line in [
                ("veri\t", "verify"),
                ("why Rece\t", "why Shop.Receipt"),
                ("sel\t handle_\t, group_c\t", "select handle_kind, group_concat"),
                ("select 1 from time\t", "select 1 from timers"),
                ("select 1 where type = 'Shop.Cus\t", "select 1 where type = 'Shop.Customer"),
                ("select field(a, 'Customer.Buff\t", "select field(a, 'Customer.Buffer"),
                ("select 'Shop.Order', field(a, 'St\t", "select 'Shop.Order', field(a, 'Status")]:
            prompt.type(CTRL_U + keys, f"{PROMPT} {line}")
        prompt.type(CTRL_U + "select 1 from t\t", "threads  timers   types",
                    f"{PROMPT} select 1 from t")
        prompt.leave(CTRL_U + "quit\r")


def test_ctrl_c_ends_a_query_or_a_line_and_not_the_prompt(core, tmp_path):
    with Prompt(core, tmp_path) as prompt:
        for sql in "SELECT count(*) FROM n; SELECT 1;", "SELECT i FROM n WHERE i % 1000 = 0;":
            prompt.type(ENDLESS + sql, f"{PROMPT} {ENDLESS}{sql}")
            prompt.press("\r")
            wait_until(lambda: not prompt.is_editing(), "the query runs")
            prompt.press(CTRL_C)
            prompt.wait_for_end("Interrupted.", PROMPT)
        prompt.type("SELECT 'dropped\r", "    ...>")
        prompt.type("too" + CTRL_C, "    ...> too", PROMPT)
        prompt.type("SELECT 6 * 7 n;\r", "42", "(1 row)", PROMPT)
        prompt.leave(CTRL_D)


def test_history_is_kept_privately(core, tmp_path):
    with Prompt(core, tmp_path) as prompt:
        prompt.type("SELECT -- why not\r", "    ...>")
        prompt.type("  'kept';\r", "(1 row)", PROMPT)
        prompt.leave(CTRL_D)
    history = tmp_path / ".local/state/clrpeek/history"
    assert (history.stat().st_mode & 0o777, history.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    with Prompt(core, tmp_path) as prompt:
        prompt.type(UP, f"{PROMPT} SELECT 'kept';")

    other = tmp_path / "other"
    other.write_text("not ours")
    history.unlink()
    history.symlink_to(other)
    with Prompt(core, tmp_path) as prompt:
        prompt.type("SELECT 2;\r", "(1 row)", PROMPT)
        prompt.type(UP, f"{PROMPT} SELECT 2;")
    assert other.read_text() == "not ours"
