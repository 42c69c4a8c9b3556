"""OpenCode, in both major versions."""

import sys
from pathlib import Path

from harness import protocol
from harness.agent import (
    DESCRIPTION_ARGUMENT,
    DUMMY_KEY,
    MODEL,
    NEW_TEXT,
    OLD_TEXT,
    TASK_ARGUMENTS,
    Agent,
    Command,
    LaunchOptions,
    ToolUse,
)
from harness.model import PROMPT, Step
from harness.protocol import ToolCall


class OpenCode(Agent):
    key = "opencode"
    package = "opencode-ai"
    protocol = protocol.CHAT
    subagent_type = "general"
    server_flag = "--attach"
    run_flags: tuple[str, ...] = ()
    unclassified_tools = """
        skill todowrite
    """

    def prepare_command(self, launch: LaunchOptions) -> Command:
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "models": {MODEL: {"tool_call": True, "limit": {"context": 200_000, "output": 8_000}}},
            "options": {"apiKey": DUMMY_KEY, "baseURL": f"{launch.url}/v1"},
        }
        settings = {
            "enabled_providers": [MODEL],
            "model": f"{MODEL}/{MODEL}",
            "permission": {"bash": "allow" if launch.tools_approved else "ask"},
            "provider": {MODEL: provider},
            "snapshot": False,
        }
        launch.write_config(".config/opencode/opencode.json", settings)
        disabled_features = (
            "AUTOUPDATE",
            "DEFAULT_PLUGINS",
            "LSP_DOWNLOAD",
            "MODELS_FETCH",
            "SHARE",
        )
        environment = {f"OPENCODE_DISABLE_{feature}": "1" for feature in disabled_features}
        # With a project plugin, OpenCode waits for npm. Offline mode makes npm fail immediately.
        return self.build_arguments(launch), environment | {"npm_config_offline": "true"}

    def build_arguments(self, launch: LaunchOptions) -> list[str]:
        program = launch.get_npm_executable("opencode")
        if launch.use_server:
            driver = Path(__file__).with_name("opencode_server.py")
            return [sys.executable, str(driver), program, self.server_flag, PROMPT]
        return [program, "run", *self.run_flags, "--title=live", *launch.if_approved("--auto"), PROMPT]

    def build_shell_call(self, command: str) -> ToolCall:
        return ToolCall("bash", DESCRIPTION_ARGUMENT | {"command": command})

    def build_write_call(self, path: Path, text: str) -> ToolCall:
        return ToolCall("write", {"filePath": str(path), "content": text})

    def build_failing_call(self, missing_path: Path) -> ToolCall:
        return ToolCall("read", {"filePath": str(missing_path)})

    def build_subagent_steps(self) -> list[Step]:
        return [ToolCall("task", TASK_ARGUMENTS | {"subagent_type": self.subagent_type})]

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        return [
            ("read", ToolCall("read", {"filePath": str(file)})),
            ("write", self.build_write_call(file, OLD_TEXT)),
            ("edit", ToolCall("edit", {"filePath": str(file), "oldString": OLD_TEXT, "newString": NEW_TEXT})),
        ]


class OpenCode2(OpenCode):
    """OpenCode 2, a separate package that reads the same settings."""

    name = "opencode2"
    package = "@opencode/cli"
    server_flag = "--server"
    # Without this flag, a background service keeps running after the command exits.
    run_flags = ("--standalone",)
    unclassified_tools = """
        execute question skill websearch
    """

    def build_shell_call(self, command: str) -> ToolCall:
        return ToolCall("shell", {"command": command})

    def build_write_call(self, path: Path, text: str) -> ToolCall:
        return ToolCall("write", {"path": str(path), "content": text})

    def build_failing_call(self, missing_path: Path) -> ToolCall:
        return ToolCall("read", {"path": str(missing_path)})

    def build_subagent_steps(self) -> list[Step]:
        return [ToolCall("subagent", TASK_ARGUMENTS | {"agent": self.subagent_type})]

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        return [
            ("read", ToolCall("read", {"path": str(file)})),
            ("write", self.build_write_call(file, OLD_TEXT)),
            ("edit", ToolCall("edit", {"path": str(file), "oldString": OLD_TEXT, "newString": NEW_TEXT})),
        ]
