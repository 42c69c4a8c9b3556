"""CodeBuddy Code."""

from pathlib import Path

from harness import protocol
from harness.agent import DUMMY_KEY, MODEL, NEW_TEXT, OLD_TEXT, TASK_ARGUMENTS, Agent, Command, LaunchOptions, ToolUse
from harness.model import PROMPT, Step
from harness.protocol import ToolCall


class CodeBuddy(Agent):
    key = "codebuddy"
    package = "@tencent-ai/codebuddy-code"
    protocol = protocol.CHAT
    subagent_type = "general-purpose"
    unclassified_tools = """
        CronCreate CronDelete CronList DeferExecuteTool EnterPlanMode EnterWorktree ExitPlanMode LSP LeaveWorktree
        PushNotification ReportFindings SendMessage Skill TaskCreate TaskGet TaskList TaskOutput TaskStop TaskUpdate
        TeamCreate TeamDelete ToolSearch VideoGen WaitForMcpServers WebSearch Workflow
    """
    deferred_tools_pattern = r"(?s)<available_deferred_tools>\n(.*?)</available"
    unobservable_events = ("session_end", "notification")

    def prepare_command(self, launch: LaunchOptions) -> Command:
        model = {"id": MODEL, "name": MODEL, "apiKey": DUMMY_KEY, "supportsToolCall": True}
        launch.write_config(
            ".codebuddy/models.json", {"models": [model | {"url": f"{launch.url}/v1/chat/completions"}]}
        )
        arguments = [launch.get_npm_executable("codebuddy"), "--model", MODEL, "--print", PROMPT]
        arguments += launch.if_approved("--permission-mode=bypassPermissions")
        return arguments, {"DISABLE_AUTOUPDATER": "1", "DISABLE_TELEMETRY": "1"}

    def build_shell_call(self, command: str) -> ToolCall:
        return ToolCall("Bash", {"command": command})

    def build_write_call(self, path: Path, text: str) -> ToolCall:
        return ToolCall("Write", {"file_path": str(path), "content": text})

    def build_failing_call(self, missing_path: Path) -> ToolCall:
        return ToolCall("Read", {"file_path": str(missing_path)})

    def build_subagent_steps(self) -> list[Step]:
        return [ToolCall("Agent", TASK_ARGUMENTS | {"subagent_type": self.subagent_type, "run_in_background": False})]

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        return [
            ("read", ToolCall("Read", {"file_path": str(file)})),
            ("write", self.build_write_call(file, OLD_TEXT)),
            ("edit", ToolCall("Edit", {"file_path": str(file), "old_string": OLD_TEXT, "new_string": NEW_TEXT})),
            ("read", ToolCall("ViewImage", {"image_path": str(file)})),
            (None, ToolCall("ToolSearch", {"tool_names": ["Monitor"]})),
            ("shell", ToolCall("DeferExecuteTool", {"toolName": "Monitor", "params": {"command": "true"}})),
        ]
