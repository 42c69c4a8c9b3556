"""Times the terminal UI in a pseudo-terminal."""

import fcntl
import os
import select
import statistics
import struct
import subprocess
import termios
import time
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from projects import FIRST_EXTENSION

ROWS, COLUMNS = 50, 200
READ_TIMEOUT_SECONDS = 0.4
IDLE_SECONDS = 5
START_COUNT = 7


@dataclass
class UiTimings:
    first_frame_ms: float
    toggle_ms: float
    slowest_toggle_ms: float
    diff_ms: float
    idle_percent: float


def measure_redraws(terminal: int, start_time: float) -> tuple[float, float]:
    """Returns the milliseconds from `start_time` to the end of the first frame, and to the end of the last."""
    arrivals: list[float] = []
    while select.select([terminal], [], [], READ_TIMEOUT_SECONDS if arrivals else 30)[0]:
        os.read(terminal, 1 << 16)
        arrivals.append((time.perf_counter() - start_time) * 1000)
    # A frame arrives in several reads, less than 0.5 ms apart.
    first = next((arrival for arrival, following in pairwise(arrivals) if following - arrival > 0.5), arrivals[-1])
    return first, arrivals[-1]


def read_cpu_seconds(pid: int) -> float:
    return sum(int(task.read_text().split()[0]) for task in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def measure_timings(hookboard: str, root: Path, env: Mapping[str, str]) -> UiTimings:
    first_frames, toggle_timings, idle_percent = [], [], 0.0
    for start_index in range(START_COUNT):
        terminal, child_terminal = os.openpty()
        fcntl.ioctl(child_terminal, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        start_time = time.perf_counter()
        child = subprocess.Popen(
            [hookboard],
            cwd=root,
            env=env,
            stdin=child_terminal,
            stdout=child_terminal,
            stderr=child_terminal,
            start_new_session=True,
        )
        os.close(child_terminal)
        output = b""
        # The footer is the last thing that a frame draws.
        while FIRST_EXTENSION.encode() not in output or b"quit" not in output:
            output += os.read(terminal, 1 << 16)
        first_frames.append((time.perf_counter() - start_time) * 1000)
        time.sleep(1)
        while select.select([terminal], [], [], READ_TIMEOUT_SECONDS)[0]:
            os.read(terminal, 1 << 16)
        # Measure only the first toggle of each process, because the UI caches recent plans.
        press_time = time.perf_counter()
        os.write(terminal, b" ")
        toggle_timings.append(measure_redraws(terminal, press_time))
        if start_index == 0:
            initial_cpu_seconds = read_cpu_seconds(child.pid)
            time.sleep(IDLE_SECONDS)
            idle_percent = (read_cpu_seconds(child.pid) - initial_cpu_seconds) / IDLE_SECONDS * 100
        child.kill()
        child.wait()
        os.close(terminal)
    toggle_ms, diff_ms = (statistics.median(column) for column in zip(*toggle_timings))
    return UiTimings(
        statistics.median(first_frames), toggle_ms, max(first for first, _ in toggle_timings), diff_ms, idle_percent
    )
