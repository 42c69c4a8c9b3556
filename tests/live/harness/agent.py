"""The interface that each tested agent implements."""

import json
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from .model import SUBAGENT_TASK, Step
from .protocol import Json, ModelProtocol, ToolCall

DUMMY_KEY = "not-a-key"
MODEL = "scripted"
DESCRIPTION_ARGUMENT = {"description": "Scripted step"}
TASK_ARGUMENTS = DESCRIPTION_ARGUMENT | {"prompt": SUBAGENT_TASK}


def format_toml(values: Json) -> str:
    """Formats dotted keys with string, boolean or list values, whose TOML syntax is the same as JSON's."""
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())


@dataclass(frozen=True)
class LaunchOptions:
    package_directory: Path
    home: Path
    project: Path
    url: str
    # If false, the agent's permission prompt applies, and no user answers it.
    tools_approved: bool
    # If true, an agent whose headless mode exits after the first response runs as a server instead.
    use_server: bool
    # If false, Qwen runs with `folderTrust` disabled, so that its hook approval applies.
    trust_enabled: bool

    def write_config(self, name: str, content: Json | str) -> None:
        """Writes `name` in the home directory. JSON is merged, to preserve the hooks that hookboard wrote."""
        path = self.home / name
        if path.exists() and not isinstance(content, str):
            content = json.loads(path.read_text()) | content
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))

    def get_npm_executable(self, name: str) -> str:
        return str(self.package_directory / "node_modules/.bin" / name)

    @property
    def node(self) -> str:
        """The Node executable of an agent that sets `runtime`."""
        return str(self.package_directory / "runtime/bin/node")

    def if_approved(self, *arguments: str) -> tuple[str, ...]:
        return arguments if self.tools_approved else ()


OLD_TEXT, NEW_TEXT = "old-text", "new-text"
# The expected tool kind and the call. The kind is None for a call that only prepares the next one.
ToolUse = tuple[str | None, ToolCall]
Command = tuple[list[str], dict[str, str]]


class Agent(ABC):
    key: str
    package: str  # its version is in src/agents/releases.txt
    protocol: ModelProtocol
    subagent_type: str
    # A conda-forge package, for agents that need a newer Node or Python than the system's.
    runtime: str | None = None
    max_stop_denials = 5
    asks_permission = True
    # Whether the model receives the session_start context again after a compaction.
    restarts_after_compaction = True
    reports_failed_tools = True
    accepts_context_after_failure = True
    delegates_by_name = True
    # Space-separated names of the tools that neither run commands nor access the project's files.
    unclassified_tools: str
    # A regular expression that captures the names of the tools that the model must load before calling them.
    deferred_tools_pattern = ""
    # Events that the agent supports but does not emit in a headless turn.
    unobservable_events: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """The key, unless the suite runs two releases of the agent."""
        return self.key

    @abstractmethod
    def prepare_command(self, launch: LaunchOptions) -> Command:
        """Writes the agent's configuration; returns the command line and the additional environment variables."""

    @abstractmethod
    def build_shell_call(self, command: str) -> ToolCall: ...

    @abstractmethod
    def build_write_call(self, path: Path, text: str) -> ToolCall: ...

    @abstractmethod
    def build_failing_call(self, missing_path: Path) -> ToolCall:
        """Returns a call that fails because `missing_path` does not exist."""

    @abstractmethod
    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        """Returns one call per classified tool. `file` initially contains OLD_TEXT, and the write call preserves it."""

    @abstractmethod
    def build_subagent_steps(self) -> list[Step]:
        """Returns the steps that start a subagent and wait for it, or none if the agent cannot start one."""

    def build_approval_call(self, path: Path) -> ToolCall:
        """Returns a call that creates `path` and requires the user's approval."""
        return self.build_shell_call(f"touch '{path}'")

    def build_subagent_exit_steps(self) -> list[Step]:
        return []
