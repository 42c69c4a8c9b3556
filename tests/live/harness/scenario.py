"""One check on one agent: its temporary directory, projects, turns and results."""

import json
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from . import codex_approval
from .agent import Agent
from .project import Handler, HandlerRun, read_runs, write_project
from .protocol import Json, ToolCall
from .turn import Turn, TurnScript, run_turn


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    text: str


@dataclass
class Scenario:
    agent: Agent
    capabilities: Json  # the agent's record in `hookboard agents --json`
    hookboard: Path
    install_directory: Path
    directory: Path
    results: list[CheckResult] = field(default_factory=list)
    measured_capabilities: dict[tuple[str, str], bool] = field(default_factory=dict)
    root: Path = field(init=False)
    _run_directory: Path = field(init=False)

    def has_event(self, event: str) -> bool:
        return event in self.capabilities["events"] and event not in self.agent.unobservable_events

    def supports(self, capability: str, event: str) -> bool:
        return self.has_event(event) and bool(self.capabilities["events"][event].get(capability))

    def expect(self, description: str, actual: object, expected: object = True) -> None:
        passed = actual == expected
        detail = "" if passed else f": got {actual!r}, expected {expected!r}"
        self.results.append(CheckResult(passed, description + detail))

    def record_capability(self, event: str, capability: str, is_supported: bool) -> None:
        """Records a cell of the support matrix, and expects it to match `capabilities`."""
        if self.has_event(event):
            self.measured_capabilities[event, capability] = is_supported
            self.expect(
                f"{capability} at {event} matches `hookboard agents`",
                is_supported,
                self.supports(capability, event),
            )

    def install_handlers(self, handlers: Sequence[Handler], agents: Sequence[str] = (), fallback: bool = False) -> None:
        """Creates a Spec Kit project with `handlers` and applies it. Its path always contains a space."""
        self.create_repository()
        write_project(self.root, agents or [self.agent.key], handlers, self._run_directory / "runs")
        if not fallback:
            (self.root / "hookboard.yml").write_text("fallback: false\n")
        self.run_hookboard("--apply")
        self.approve_hooks()

    def install_inline_hooks(self, hooks: Mapping[str, Json]) -> None:
        """Like `install_handlers`, for a project that contains only a hookboard.yml."""
        self.create_repository()
        entries = "".join(f"  {name}: {json.dumps(hook)}\n" for name, hook in hooks.items())
        (self.root / "hookboard.yml").write_text(f"agents: [{self.agent.key}]\nhooks:\n{entries}")
        self.run_hookboard("--apply")
        self.approve_hooks()

    def create_repository(self) -> None:
        self._run_directory = self.directory / str(len(list(self.directory.glob("[0-9]"))) + 1)
        self.root = self._run_directory / "my project"
        self.root.mkdir(parents=True)
        self.home.mkdir(parents=True)
        self._program_link.parent.mkdir()
        self._program_link.symlink_to(self.hookboard)
        self.run_git("init", "--quiet")

    @property
    def _program_link(self) -> Path:
        """hookboard's path in the first directory of the agent's PATH."""
        return self._run_directory / "turn/bin/hookboard"

    def remove_program_from_path(self) -> None:
        self._program_link.unlink()

    def uninstall_program(self) -> None:
        """Leaves the agent with no hookboard on PATH and no state in the home directory."""
        self.remove_program_from_path()
        shutil.rmtree(self.home / ".hookboard", ignore_errors=True)

    @property
    def home(self) -> Path:
        """The home directory of both hookboard and the agent."""
        return self._run_directory / "turn/home"

    def approve_hooks(self, main_checkout: Path | None = None) -> None:
        codex_approval.approve_hooks(self.root, self.home, main_checkout)

    def read_file(self, name: str) -> str:
        """Returns the content of the project file `name`, or an empty string if it does not exist."""
        return (self.root / name).read_text() if self.file_exists(name) else ""

    def run_hookboard(self, *arguments: str, may_fail: bool = False) -> str:
        return self._run_command(str(self.hookboard), *arguments, may_fail=may_fail)

    def call_runner(self, event: str, payload: Json) -> None:
        self._run_command(str(self.hookboard), "hook", self.agent.key, event, stdin=json.dumps(payload))

    def run_git(self, *arguments: str) -> str:
        return self._run_command("git", "-c", "user.name=live", "-c", "user.email=live@localhost", *arguments)

    def _run_command(self, *command: str, stdin: str = "", may_fail: bool = False) -> str:
        environment = {"HOME": str(self.home), "PATH": f"{self._program_link.parent}:{os.environ['PATH']}"}
        process = subprocess.run(
            command,
            cwd=self.root,
            env=environment,
            input=stdin,
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        if process.returncode and not may_fail:
            output = process.stdout + process.stderr
            raise RuntimeError(f"{shlex.join(command)} exited {process.returncode}: {output}")
        return process.stdout

    def run_turn(self, script: TurnScript, may_fail: bool = False) -> Turn:
        """Set `may_fail` if a handler ends the turn, which some agents report as an error."""
        turn = run_turn(self.agent, self.install_directory, self.root, self._run_directory / "turn", script)
        if may_fail:
            self.expect("the agent exits before the timeout", turn.exit_code is not None)
        else:
            self.expect("the agent's exit status", turn.exit_code, 0)
            self.expect("the model sends its final text", turn.count_stop_attempts() > 0)
        return turn

    def get_runs(self, handler: str) -> list[HandlerRun]:
        return read_runs(self._run_directory / "runs", handler)

    def read_log(self, handler: str) -> list[Json]:
        lines = (self.home / ".hookboard/log.jsonl").read_text().splitlines()
        records = map(json.loads, lines)
        return [record for record in records if record["handler"] == f"speckit.{handler}.run"]

    def build_touch_call(self, name: str) -> ToolCall:
        """Returns a shell call that creates the project file `name`."""
        return self.agent.build_shell_call(f"touch {shlex.quote(str(self.root / name))}")

    def file_exists(self, name: str) -> bool:
        return (self.root / name).exists()


def wait_until(condition: Callable[[], object], timeout_seconds: float = 30) -> bool:
    """Polls `condition`, for handlers that may outlive the agent. Returns false on timeout."""
    deadline = time.monotonic() + timeout_seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return bool(condition())
