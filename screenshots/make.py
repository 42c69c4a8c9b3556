"""Generates every image in this directory from `hookboard demo`, running in tmux.

    python3 screenshots/make.py

Needs cargo, tmux, Pillow and the font DejaVu Sans Mono.
"""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from PIL import Image
from render import DARK, LIGHT, Palette, render_terminal

OUTPUT_DIRECTORY = Path(__file__).resolve().parent
HOOKBOARD = OUTPUT_DIRECTORY.parent / "target" / "debug" / "hookboard"
TIMEOUT_SECONDS = 20
# The Try dialog shows its results one at a time, so the frame may be incomplete when the first appears.
REDRAW_DELAY_SECONDS = 1
SCREENSHOT_FONT_SIZE, ANIMATION_FONT_SIZE = 20, 15
# Each step has the keys to send, the text to wait for, and the frame's duration in seconds.
ANIMATION_STEPS = [
    ("", "hookboard.yml", 2.0),
    ("Down Down Down Down Down Down Down Down Down Down Right", "git.reset-hard", 2.5),
    ("t", "Try a command", 0.8),
    ("'git push --force' Enter", "force-with-lease", 3.0),
    ("Escape Home Down Down Down", "pnpm install", 1.8),
    ("Space", "stops running", 3.0),
    ("a", "Apply these changes?", 2.5),
    ("Enter", "Applied", 2.0),
    ("3 Down", "newest first", 2.5),
]


@dataclass(frozen=True)
class DemoTerminal:
    socket: Path
    column_count: int
    row_count: int

    def run_tmux(self, *arguments: str) -> str:
        command = ["tmux", "-u", "-f", os.devnull, "-S", str(self.socket), *arguments]
        return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout

    def send_keys(self, keys: str, expected: str) -> None:
        """Sends `keys` and waits for `expected`. A shell-quoted word that is not a tmux key name is typed as text."""
        for key in shlex.split(keys):
            self.run_tmux("send-keys", "--", key)
            time.sleep(0.1)
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while expected not in (captured := self.run_tmux("capture-pane", "-p")):
            if time.monotonic() > deadline:
                raise SystemExit(f"`{expected}` did not appear within {TIMEOUT_SECONDS} s:\n{captured}")
            time.sleep(0.05)
        time.sleep(REDRAW_DELAY_SECONDS)

    def capture_image(self, palette: Palette, font_size: int) -> Image.Image:
        return render_terminal(
            self.run_tmux("capture-pane", "-p", "-e", "-N"), self.column_count, self.row_count, palette, font_size
        )

    def save_screenshot(self, name: str, palette: Palette = DARK) -> None:
        self.capture_image(palette, SCREENSHOT_FONT_SIZE).save(OUTPUT_DIRECTORY / f"{name}.png", optimize=True)


@contextmanager
def start_demo(column_count: int, row_count: int) -> Iterator[DemoTerminal]:
    """Runs `hookboard demo` with an empty home directory, so that no local configuration appears."""
    with tempfile.TemporaryDirectory() as home:
        terminal = DemoTerminal(Path(home) / "tmux", column_count, row_count)
        env_command = ["env", "-i", f"HOME={home}", f"PATH={os.defpath}:{os.environ['PATH']}", "TERM=xterm-256color"]
        terminal.run_tmux(
            "new-session", "-d", "-x", str(column_count), "-y", str(row_count), *env_command, str(HOOKBOARD), "demo"
        )
        try:
            terminal.send_keys("", "Doctor (")
            yield terminal
        finally:
            terminal.run_tmux("kill-server")


def save_screenshots() -> None:
    with start_demo(132, 30) as terminal:
        terminal.send_keys("Down Down Right Space", "stops running")
        terminal.save_screenshot("events")
        terminal.save_screenshot("events-light", LIGHT)
        terminal.send_keys("u End Up Up Up", "git.reset-hard")
        terminal.save_screenshot("preview")
        terminal.send_keys("Left +", "pick one")
        terminal.save_screenshot("add")
        terminal.send_keys("Escape n 'prettier --write \"$@\"' Down Down Down '*.js *.css'", "*.css")
        terminal.save_screenshot("new")
        terminal.send_keys("Enter d", "Applied hooks")
        terminal.save_screenshot("changes")
        terminal.send_keys("a", "newly run")
        terminal.save_screenshot("apply")
        terminal.send_keys("Escape u 3 Down", "git.force-push")
        terminal.save_screenshot("activity")
        terminal.send_keys("4", "might not run")
        terminal.save_screenshot("doctor")
    with start_demo(132, 20) as terminal:
        terminal.send_keys("t 'git push --force' Enter", "force-with-lease")
        terminal.save_screenshot("try")
    with start_demo(80, 24) as terminal:
        terminal.send_keys("Down Down Right Space", "stops running")
        terminal.save_screenshot("small")


def save_animation() -> None:
    frames = []
    with start_demo(132, 30) as terminal:
        for keys, expected, _ in ANIMATION_STEPS:
            terminal.send_keys(keys, expected)
            frames.append(terminal.capture_image(DARK, ANIMATION_FONT_SIZE))
    durations = [round(seconds * 1000) for _, _, seconds in ANIMATION_STEPS]
    frames[0].save(OUTPUT_DIRECTORY / "demo.gif", save_all=True, append_images=frames[1:], duration=durations, loop=0)


if __name__ == "__main__":
    subprocess.run(["cargo", "build", "--target-dir", "target"], cwd=OUTPUT_DIRECTORY.parent, check=True)
    save_screenshots()
    save_animation()
