"""A real terminal, whose screen a test can read."""

import shlex
import subprocess

from project import Project
from servers import wait_until


class Terminal:
    def __init__(self, project: Project, *arguments: str, program: str = "") -> None:
        self.project = project
        words = [program or project.program, *arguments]
        command = f"{shlex.join(words)}; echo ended with $?; sleep 600"
        self.tmux("new-session", "-d", "-x", "80", "-y", "24", command)

    def tmux(self, *words: str) -> str:
        return subprocess.check_output(
            ["tmux", "-u", "-f", "/dev/null", "-S", self.project.top / "tmux", *words],
            cwd=self.project.tree,
            env=self.project.environment | {"SHELL": "/bin/sh"},
            text=True,
        )

    def screen(self, colors: bool = False) -> str:
        return self.tmux("capture-pane", "-p", *(["-e"] if colors else []))

    def expect(self, *keys: str, text: str) -> str:
        """Presses the keys, and returns the screen once that shows the text."""
        for key in keys:
            self.tmux("send-keys", key)
        try:
            wait_until(lambda: text in self.screen())
        except AssertionError:
            raise AssertionError(f"no {text!r} in\n{self.screen()}") from None
        return self.screen()

    def close(self) -> None:
        self.tmux("kill-server")
