"""Runs a full-screen program in tmux, presses its keys and reads its screen."""

import contextlib
import os
import re
import shlex
import subprocess
import tempfile
from pathlib import Path

from support.run import check, run, wait_until
from support.tools import JITLENS, program

# The shell outlives the program, so that what the program leaves behind can be seen.
SESSION = """
trap : INT QUIT
ulimit -c 0
stty -g >"$0/modes"
sh -c 'echo $$ >"$0/pid"; exec "$@"' "$0" "$@" 2>"$0/stderr"
status=$?
stty -g >>"$0/modes"
echo $status >"$0/status"
read -r _
"""


class Terminal:
    def __init__(self, folder):
        self.folder = folder

    def tmux(self, *arguments, **options):
        return run(program("tmux"), "-u", "-S", self.folder / "socket", "-f", "/dev/null",
                   *arguments, **options).stdout

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def styled(self):
        """The screen with the escape sequences of its colours."""
        return self.screen("-e")

    def selected(self):
        """The inverted line below the title, or "" where there is none."""
        lines = zip(self.styled().splitlines()[2:], self.screen().splitlines()[2:])
        return next((text for styled, text in lines if re.search(r"\x1b\[(\d+;)*7m", styled)), "")

    def wait(self, condition, what):
        try:
            return wait_until(condition, what)
        except AssertionError:
            print(self.screen(), self.read("stderr"))
            raise

    def shows(self, pattern):
        """Waits until the screen matches, and gives the match."""
        return self.wait(lambda: re.search(pattern, self.screen(), re.M), pattern)

    def lacks(self, pattern):
        self.wait(lambda: not re.search(pattern, self.screen(), re.M), f"the end of {pattern}")

    def selects(self, pattern):
        return self.wait(lambda: re.search(pattern, self.selected()), f"{pattern} to be selected")

    def press(self, *keys):
        """Takes tmux's names for keys; other words are typed."""
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def read(self, name):
        path = self.folder / name
        return path.read_text(errors="surrogateescape") if path.exists() else ""

    def signal(self, number):
        os.kill(int(self.read("pid")), number)

    def ends(self, status=0):
        """Waits for the exit, and checks that the terminal is as it was. Gives standard error."""
        code = int(self.wait(lambda: self.read("status"), "the exit"))
        before, after = self.read("modes").split()
        flags = "#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}"
        self.wait(lambda: self.tmux("display", "-p", flags) == "010\n", "the ordinary screen")
        assert after == before
        return check(subprocess.CompletedProcess([], code, "", self.read("stderr")), status).stderr


@contextlib.contextmanager
def terminal(*command, size=(80, 24), **environment):
    settings = [f"{name}={value}" for name, value in {"LC_ALL": "C.UTF-8", **environment}.items()]
    with tempfile.TemporaryDirectory(prefix="jl-tmux-") as folder:
        screen = Terminal(Path(folder))
        words = ["sh", "-c", SESSION, folder, "env", "-u", "NO_COLOR", *settings, *command]
        screen.tmux("new-session", "-d", "-x", size[0], "-y", size[1],
                    "exec " + shlex.join(map(str, words)))
        try:
            yield screen
        finally:
            screen.tmux("kill-server")


def browsing(*arguments, **options):
    return terminal(JITLENS, *arguments, **options)
