"""Sends one prompt to `opencode serve` and waits until hooks stop running.

`opencode run` alone exits after the first model response, so it cannot continue after a denied stop.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

IDLE_SECONDS = 8
LOG_PATH = Path.home() / ".hookboard/log.jsonl"


def main(program: str, server_flag: str, prompt: str) -> None:
    os.environ["OPENCODE_SERVER_PASSWORD"] = "not-a-password"
    command = [program, "serve", "--hostname=127.0.0.1", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line.split()[-1] for line in server.stdout or () if "http://" in line)
            subprocess.run([program, "run", server_flag, url, "--title=live", "--auto", prompt], check=True)
            completion_time = time.time()
            while (
                time.time() - max(completion_time, LOG_PATH.stat().st_mtime if LOG_PATH.exists() else 0) < IDLE_SECONDS
            ):
                time.sleep(0.5)
        finally:
            server.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
