"""Codex CLI."""

import json
import re
from pathlib import Path

from harness import codex_approval, protocol
from harness.agent import DUMMY_KEY, MODEL, OLD_TEXT, Agent, Command, LaunchOptions, ToolUse, format_toml
from harness.model import PROMPT, SUBAGENT_TASK, Step
from harness.protocol import ToolCall


class Codex(Agent):
    """Runs with hook approval enabled, so Codex executes only the approved entries."""

    key = "codex"
    package = "@openai/codex"
    protocol = protocol.RESPONSES
    subagent_type = "default"
    unclassified_tools = """
        close_agent create_goal get_goal list_agent_models request_user_input resume_agent send_input tool_search
        update_goal update_plan wait_agent web_search
    """
    delegates_by_name = False

    def prepare_command(self, launch: LaunchOptions) -> Command:
        settings = {
            # Only a model that Codex knows is offered apply_patch.
            "model": "gpt-5.5",
            "model_provider": MODEL,
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "feedback.enabled": False,
            "features.plugins": False,
            f"model_providers.{MODEL}.name": MODEL,
            f"model_providers.{MODEL}.base_url": f"{launch.url}/v1",
            f"model_providers.{MODEL}.env_key": "MODEL_KEY",
            f"model_providers.{MODEL}.wire_api": "responses",
            f"projects.{json.dumps(str(launch.project))}.trust_level": "trusted",
        }
        launch.write_config(".codex/config.toml", format_toml(settings | codex_approval.get_approvals(launch.project)))
        if not launch.tools_approved:
            rule = 'prefix_rule(pattern=["touch"], decision="prompt")\n'
            launch.write_config(".codex/rules/ask.rules", rule)
        arguments = [
            launch.get_npm_executable("codex"),
            "exec",
            "--sandbox=danger-full-access",
            PROMPT,
        ]
        return arguments, {"MODEL_KEY": DUMMY_KEY}

    def build_shell_call(self, command: str) -> ToolCall:
        return ToolCall("exec_command", {"cmd": command, "login": False})

    def build_write_call(self, path: Path, text: str) -> ToolCall:
        return ToolCall(
            "apply_patch",
            f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch",
        )

    def build_failing_call(self, missing_path: Path) -> ToolCall:
        return self.build_shell_call(f"cat '{missing_path}'")

    def build_subagent_steps(self) -> list[Step]:
        def build_wait_call(request: str) -> ToolCall:
            agent_ids = re.findall(r"agent_id\W+([0-9a-f-]{36})", request)
            return ToolCall("wait_agent", {"targets": agent_ids[-1:]}, "multi_agent_v1")

        return [ToolCall("spawn_agent", {"message": SUBAGENT_TASK}, "multi_agent_v1"), build_wait_call]

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        return [("edit", self.build_write_call(file, OLD_TEXT)), ("read", ToolCall("view_image", {"path": str(file)}))]
