"""Times whole processes."""

import os
import statistics
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Job:
    """Commands that start concurrently in one directory. The job ends when the last one exits."""

    commands: Sequence[Sequence[str]]
    directory: Path
    env: Mapping[str, str]
    stdin: Path = Path(os.devnull)
    allowed_exit_codes: tuple[int, ...] = (0,)

    def measure_milliseconds(self) -> float:
        os.chdir(self.directory)
        file_actions = [
            (os.POSIX_SPAWN_OPEN, 0, str(self.stdin), os.O_RDONLY, 0),
            (os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0),
            (os.POSIX_SPAWN_DUP2, 1, 2),
        ]
        start = time.perf_counter()
        child_pids = [
            os.posix_spawn(argv[0], list(argv), self.env, file_actions=file_actions) for argv in self.commands
        ]
        exit_codes = [os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in child_pids]
        elapsed = time.perf_counter() - start
        if set(exit_codes) - set(self.allowed_exit_codes):
            raise SystemExit(f"{self.commands[0]} exited with {exit_codes} in {self.directory}")
        return elapsed * 1000

    def measure_peak_megabytes(self) -> float:
        """Returns the peak resident memory of the largest process. Uses GNU time, because a direct child would
        inherit this process's peak."""
        with self.stdin.open("rb") as stdin:
            argv = ["/usr/bin/time", "--quiet", "--format=%M", *self.commands[0]]
            process = subprocess.run(
                argv, cwd=self.directory, env=self.env, stdin=stdin, capture_output=True, check=False
            )
        return int(process.stderr.split()[-1]) * 1024 / 1e6


def measure_interleaved(jobs: Sequence[Job], round_count: int) -> list[float]:
    """Returns each job's median in ms. After a warm-up round the jobs alternate, so system load affects all equally."""
    durations = [[job.measure_milliseconds() for job in jobs] for _ in range(round_count + 1)]
    return [statistics.median(column) for column in zip(*durations[1:])]
