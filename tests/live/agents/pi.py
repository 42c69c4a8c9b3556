"""Pi."""

from pathlib import Path

from harness import protocol
from harness.agent import DUMMY_KEY, MODEL, NEW_TEXT, OLD_TEXT, Agent, Command, LaunchOptions, ToolUse
from harness.model import PROMPT, Step
from harness.protocol import ToolCall


class Pi(Agent):
    key = "pi"
    package = "@earendil-works/pi-coding-agent"
    runtime = "nodejs=22"
    protocol = protocol.CHAT
    subagent_type = ""
    unclassified_tools = ""
    asks_permission = False

    def prepare_command(self, launch: LaunchOptions) -> Command:
        provider = {
            "api": "openai-completions",
            "apiKey": DUMMY_KEY,
            "baseUrl": f"{launch.url}/v1",
            "models": [{"id": MODEL}],
        }
        launch.write_config(".pi/agent/models.json", {"providers": {MODEL: provider}})
        launch.write_config(".pi/agent/trust.json", {str(launch.project): True})
        arguments = [launch.node, launch.get_npm_executable("pi"), "--provider", MODEL, "--model", MODEL]
        return [*arguments, "--print", PROMPT], {"PI_OFFLINE": "1"}

    def build_shell_call(self, command: str) -> ToolCall:
        return ToolCall("bash", {"command": command})

    def build_write_call(self, path: Path, text: str) -> ToolCall:
        return ToolCall("write", {"path": str(path), "content": text})

    def build_failing_call(self, missing_path: Path) -> ToolCall:
        return ToolCall("read", {"path": str(missing_path)})

    def build_subagent_steps(self) -> list[Step]:
        return []

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        return [
            ("read", ToolCall("read", {"path": str(file)})),
            ("write", self.build_write_call(file, OLD_TEXT)),
            ("edit", ToolCall("edit", {"path": str(file), "edits": [{"oldText": OLD_TEXT, "newText": NEW_TEXT}]})),
        ]
