"""GitHub Copilot CLI."""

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


class Copilot(Agent):
    key = "copilot"
    package = "@github/copilot"
    protocol = protocol.CHAT
    subagent_type = "task"
    restarts_after_compaction = False
    unclassified_tools = """
        fetch_copilot_cli_documentation list_agents list_bash read_agent read_bash session_store_sql skill sql
        stop_bash write_agent
    """

    def prepare_command(self, launch: LaunchOptions) -> Command:
        launch.write_config(".copilot/config.json", {"trustedFolders": [str(launch.project)]})
        arguments = [launch.get_npm_executable("copilot"), f"--prompt={PROMPT}", "--no-color"]
        arguments += launch.if_approved("--allow-all-tools", "--add-dir", str(launch.project))
        return arguments, {
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_MODEL": MODEL,
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_API_KEY": DUMMY_KEY,
            "COPILOT_PROVIDER_BASE_URL": f"{launch.url}/v1",
        }

    def build_shell_call(self, command: str) -> ToolCall:
        return ToolCall("bash", DESCRIPTION_ARGUMENT | {"command": command})

    def build_write_call(self, path: Path, text: str) -> ToolCall:
        return ToolCall("create", {"path": str(path), "file_text": text})

    def build_failing_call(self, missing_path: Path) -> ToolCall:
        return ToolCall("view", {"path": str(missing_path)})

    def build_subagent_steps(self) -> list[Step]:
        subagent_arguments = {"agent_type": self.subagent_type, "name": "worker", "mode": "sync"}
        return [ToolCall("task", TASK_ARGUMENTS | subagent_arguments)]

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        return [
            ("read", ToolCall("view", {"path": str(file)})),
            ("write", self.build_write_call(file, OLD_TEXT)),
            ("edit", ToolCall("edit", {"path": str(file), "old_str": OLD_TEXT, "new_str": NEW_TEXT})),
        ]
