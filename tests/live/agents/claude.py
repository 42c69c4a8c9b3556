"""Claude Code."""

from pathlib import Path

from harness import protocol
from harness.agent import (
    DESCRIPTION_ARGUMENT,
    DUMMY_KEY,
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


class Claude(Agent):
    key = "claude"
    package = "@anthropic-ai/claude-code"
    protocol = protocol.MESSAGES
    subagent_type = "general-purpose"
    unobservable_events = ("notification",)
    unclassified_tools = """
        CronCreate CronDelete CronList DeferredToolPlaceholder EnterWorktree ExitWorktree ListAgents ReportFindings
        ScheduleWakeup SendMessage Skill TaskStop ToolSearch WebSearch Workflow
    """
    deferred_tools_pattern = r"(?s)deferred tools are now available[^\n]*\n(.*?)\n\n"

    def prepare_command(self, launch: LaunchOptions) -> Command:
        trust = {str(launch.project): {"hasTrustDialogAccepted": True}}
        launch.write_config(".claude.json", {"hasCompletedOnboarding": True, "projects": trust})
        arguments = [launch.get_npm_executable("claude"), "--print", PROMPT, "--verbose"]
        arguments += ["--output-format=stream-json", "--include-hook-events"]
        arguments += ["--permission-mode=default"]
        arguments += launch.if_approved("--allowedTools=Bash,Write,Edit")
        return arguments, {
            "ANTHROPIC_API_KEY": DUMMY_KEY,
            "ANTHROPIC_BASE_URL": launch.url,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def build_shell_call(self, command: str) -> ToolCall:
        return ToolCall("Bash", {"command": command})

    def build_write_call(self, path: Path, text: str) -> ToolCall:
        return ToolCall("Write", {"file_path": str(path), "content": text})

    def build_failing_call(self, missing_path: Path) -> ToolCall:
        return self.build_shell_call(f"cat '{missing_path}'")

    def build_subagent_steps(self) -> list[Step]:
        subagent_arguments = {"subagent_type": self.subagent_type, "run_in_background": False}
        return [ToolCall("Agent", TASK_ARGUMENTS | subagent_arguments)]

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        return [
            ("read", ToolCall("Read", {"file_path": str(file)})),
            ("write", self.build_write_call(file, OLD_TEXT)),
            ("edit", ToolCall("Edit", {"file_path": str(file), "old_string": OLD_TEXT, "new_string": NEW_TEXT})),
            (None, ToolCall("ToolSearch", {"query": "select:Monitor,NotebookEdit"})),
            ("shell", ToolCall("Monitor", DESCRIPTION_ARGUMENT | {"command": "true", "timeout_ms": 1000})),
        ]
