"""Gemini CLI and its fork Qwen Code."""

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
from harness.model import PROMPT, SUBAGENT_TASK, Step
from harness.protocol import Json, ToolCall


class GeminiFamily(Agent):
    """Shared base class: Qwen Code is a fork of Gemini CLI with the same settings and most of its tools."""

    def prepare_arguments(self, launch: LaunchOptions, auth_type: str, extra_settings: Json) -> list[str]:
        settings = {
            "general": {
                "enableAutoUpdate": False,
                "enableAutoUpdateNotification": False,
            },
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": auth_type}, "folderTrust": {"enabled": launch.trust_enabled}},
            "telemetry": {"enabled": False},
        }
        launch.write_config(f".{self.key}/settings.json", settings | extra_settings)
        launch.write_config(f".{self.key}/trustedFolders.json", {str(launch.project): "TRUST_FOLDER"})
        mode = "yolo" if launch.tools_approved else "default"
        return [
            launch.get_npm_executable(self.key),
            "--approval-mode",
            mode,
            "--prompt",
            PROMPT,
        ]

    def build_shell_call(self, command: str) -> ToolCall:
        return ToolCall("run_shell_command", DESCRIPTION_ARGUMENT | {"command": command})

    def build_write_call(self, path: Path, text: str) -> ToolCall:
        return ToolCall("write_file", {"file_path": str(path), "content": text})

    def build_failing_call(self, missing_path: Path) -> ToolCall:
        return ToolCall("read_file", {"file_path": str(missing_path)})


class Gemini(GeminiFamily):
    key = "gemini"
    package = "@google/gemini-cli"
    protocol = protocol.GEMINI
    subagent_type = "generalist"
    unobservable_events = ("notification",)
    unclassified_tools = """
        activate_skill enter_plan_mode google_web_search list_background_processes read_background_output
        update_topic write_todos
    """
    accepts_context_after_failure = False

    def prepare_command(self, launch: LaunchOptions) -> Command:
        return [
            *self.prepare_arguments(launch, "gemini-api-key", {}),
            "--model=gemini-2.5-pro",
        ], {
            "GEMINI_API_KEY": DUMMY_KEY,
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GOOGLE_GEMINI_BASE_URL": launch.url,
        }

    def build_subagent_steps(self) -> list[Step]:
        return [
            ToolCall(
                "invoke_agent",
                {"agent_name": self.subagent_type, "prompt": SUBAGENT_TASK},
            )
        ]

    def build_subagent_exit_steps(self) -> list[Step]:
        return [ToolCall("complete_task", {"result": {"response": "finished"}})]

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        return [
            ("read", ToolCall("read_file", {"file_path": str(file)})),
            ("write", self.build_write_call(file, OLD_TEXT)),
            (
                "edit",
                ToolCall(
                    "replace",
                    {"file_path": str(file), "old_string": OLD_TEXT, "new_string": NEW_TEXT}
                    | {"instruction": "Change it"},
                ),
            ),
        ]


class Qwen(GeminiFamily):
    key = "qwen"
    package = "@qwen-code/qwen-code"
    runtime = "nodejs=22"
    protocol = protocol.CHAT
    subagent_type = "general-purpose"
    unclassified_tools = """
        skill task_stop tool_call tool_search
    """
    unobservable_events = ("session_end", "notification")
    restarts_after_compaction = False

    def prepare_command(self, launch: LaunchOptions) -> Command:
        arguments = self.prepare_arguments(launch, "openai", {"memory": {"enableManagedAutoMemory": False}})
        return [launch.node, *arguments], {
            "OPENAI_API_KEY": DUMMY_KEY,
            "OPENAI_BASE_URL": f"{launch.url}/v1",
            "OPENAI_MODEL": MODEL,
            "QWEN_CODE_SUPPRESS_YOLO_WARNING": "1",
        }

    def build_subagent_steps(self) -> list[Step]:
        subagent_arguments = {"subagent_type": self.subagent_type, "run_in_background": False}
        return [ToolCall("agent", TASK_ARGUMENTS | subagent_arguments)]

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        return [
            ("read", ToolCall("read_file", {"file_path": str(file)})),
            ("write", self.build_write_call(file, OLD_TEXT)),
            ("edit", ToolCall("edit", {"file_path": str(file), "old_string": OLD_TEXT, "new_string": NEW_TEXT})),
        ]

    def build_approval_call(self, path: Path) -> ToolCall:
        """Uses a write, because headless Qwen removes the shell tool instead of requesting approval."""
        return self.build_write_call(path, "asked")
