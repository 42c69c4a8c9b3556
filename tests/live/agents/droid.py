"""Factory Droid."""

from pathlib import Path

from harness import protocol
from harness.agent import DUMMY_KEY, MODEL, NEW_TEXT, OLD_TEXT, Agent, Command, LaunchOptions, ToolUse
from harness.model import PROMPT, Step
from harness.protocol import ToolCall


class Droid(Agent):
    key = "droid"
    package = "droid"
    protocol = protocol.CHAT
    subagent_type = ""
    reports_failed_tools = False
    accepts_context_after_failure = False
    unclassified_tools = """
        GenerateDroid GenerateImage Loop Skill TaskOutput TaskStop ToolSearch WebSearch slack_post_file
    """
    deferred_tools_pattern = r"(?s)Deferred tools:\n(.*?)</system"
    unobservable_events = ("user_prompt_submit", "subagent_stop", "notification", "pre_compact")

    def prepare_command(self, launch: LaunchOptions) -> Command:
        model = {
            "provider": "generic-chat-completion-api",
            "model": MODEL,
            "displayName": MODEL,
            "baseUrl": f"{launch.url}/v1",
            "apiKey": DUMMY_KEY,
        }
        launch.write_config(".factory/settings.json", {"cloudSessionSync": False, "customModels": [model]})
        arguments = [launch.get_npm_executable("droid"), "exec", f"--model=custom:{MODEL}-0"]
        arguments += [*launch.if_approved("--auto=high"), PROMPT]
        return arguments, {"FACTORY_DROID_AUTO_UPDATE_ENABLED": "false"}

    def build_shell_call(self, command: str) -> ToolCall:
        risk = {"riskLevel": "medium", "riskLevelReason": "It changes a temporary directory"}
        return ToolCall("Execute", {"command": command, "summary": "Scripted step"} | risk)

    def build_write_call(self, path: Path, text: str) -> ToolCall:
        return ToolCall("Create", {"file_path": str(path), "content": text})

    def build_failing_call(self, missing_path: Path) -> ToolCall:
        return ToolCall("Read", {"file_path": str(missing_path)})

    def build_subagent_steps(self) -> list[Step]:
        """Returns no steps: Droid's subagents need a daemon that does not start offline."""
        return []

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        return [
            ("read", ToolCall("Read", {"file_path": str(file)})),
            ("write", self.build_write_call(file, OLD_TEXT)),
            ("edit", ToolCall("Edit", {"file_path": str(file), "old_str": OLD_TEXT, "new_str": NEW_TEXT})),
        ]
