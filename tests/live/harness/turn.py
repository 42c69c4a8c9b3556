"""One headless turn: empty home, clean environment, dummy key, loopback only."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .agent import Agent, LaunchOptions
from .model import MockModel, Request, RequestSource, Step

TIMEOUT_SECONDS = 300


def is_isolated() -> bool:
    return [name for _, name in socket.if_nameindex()] == ["lo"]


def restart_isolated() -> None:
    """Re-executes this process in a new network namespace."""
    user_flags = [] if os.geteuid() == 0 else ["--map-root-user"]
    loopback_up = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    command = [sys.executable, *sys.argv]
    os.execvp("unshare", ["unshare", "--net", *user_flags, *loopback_up, *command])


@dataclass(frozen=True)
class Turn:
    """`exit_code` is None if the agent timed out."""

    exit_code: int | None
    output: str
    requests: list[Request]

    def get_requests(self, source: RequestSource = "main") -> list[Request]:
        return [request for request in self.requests if request.source == source]

    def count_in_requests(self, text: str, source: RequestSource = "main") -> int:
        """Returns the highest number of occurrences of `text` in any one request from `source`."""
        return max(
            (request.text.count(text) for request in self.get_requests(source)),
            default=0,
        )

    def count_stop_attempts(self, source: RequestSource = "main") -> int:
        """Returns the number of responses to `source` that were text instead of a tool call."""
        return sum(isinstance(request.completion, str) for request in self.get_requests(source))


@dataclass(frozen=True)
class TurnScript:
    """The model's steps and the agent's start options. `LaunchOptions` documents the flags."""

    steps: Sequence[Step]
    subagent_steps: Sequence[Step] = ()
    conditional_replies: Mapping[str, str] = field(default_factory=dict)
    final_token_count: int = 0
    working_directory: str = "."
    tools_approved: bool = True
    use_server: bool = False
    trust_enabled: bool = True


def run_turn(agent: Agent, install_directory: Path, project: Path, directory: Path, script: TurnScript) -> Turn:
    """Runs `agent` once, and saves its home, its output and the model requests in `directory`."""
    if not is_isolated():
        raise RuntimeError("cannot start an agent: the network namespace has interfaces other than loopback")
    home, bin_directory, output_path = directory / "home", directory / "bin", directory / "output.txt"
    home.mkdir(parents=True, exist_ok=True)
    bin_directory.mkdir(exist_ok=True)
    # Link each executable instead of adding its directory to PATH, which might also contain hookboard.
    (bin_directory / "python3").symlink_to(sys.executable)
    if node := shutil.which("node"):
        (bin_directory / "node").symlink_to(node)
    model = MockModel(
        agent.protocol,
        script.steps,
        [*script.subagent_steps, *agent.build_subagent_exit_steps()],
        script.conditional_replies,
        script.final_token_count,
    )
    with model.serve() as url, output_path.open("w") as output_file:
        launch = LaunchOptions(
            install_directory / agent.name,
            home,
            project,
            url,
            script.tools_approved,
            script.use_server,
            script.trust_enabled,
        )
        arguments, agent_environment = agent.prepare_command(launch)
        base_environment = {
            "HOME": str(home),
            "PATH": f"{bin_directory}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
        }
        process = subprocess.Popen(
            arguments,
            cwd=project / script.working_directory,
            env=base_environment | {"LANG": "C.UTF-8", "TERM": "dumb"} | agent_environment,
            stdin=subprocess.DEVNULL,
            stdout=output_file,
            stderr=output_file,
            start_new_session=True,
        )
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(TIMEOUT_SECONDS)
        finally:
            exit_code = process.poll()
            if exit_code is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    requests = [vars(request) for request in model.requests]
    (directory / "requests.json").write_text(json.dumps(requests, indent=1, default=vars))
    return Turn(exit_code, output_path.read_text(errors="replace"), model.requests)
