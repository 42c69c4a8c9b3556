"""Appends the time, agent, event and tool kind to trail.log."""

import os
import sys
import time

LOG_DIRECTORY = ".specify/audit-trail"


def log_event(event: str) -> None:
    sys.stdin.buffer.read()
    os.makedirs(LOG_DIRECTORY, exist_ok=True)
    if not os.path.exists(f"{LOG_DIRECTORY}/.gitignore"):
        with open(f"{LOG_DIRECTORY}/.gitignore", "w") as gitignore:
            gitignore.write("*\n")
    timestamp = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    agent, tool = (os.environ.get(name) or "-" for name in ("HOOK_AGENT", "HOOK_TOOL"))
    with open(f"{LOG_DIRECTORY}/trail.log", "a", encoding="utf-8") as log_file:
        log_file.write(f"{timestamp} {agent} {event} {tool}\n")
    if event == "session_start":
        print(f"audit-trail: this session's tool calls are logged in {LOG_DIRECTORY}/trail.log.")


if __name__ == "__main__":
    log_event(sys.argv[1])
