"""Mistral Vibe."""

import json
from pathlib import Path

from harness import protocol
from harness.agent import DUMMY_KEY, MODEL, NEW_TEXT, OLD_TEXT, Agent, Command, LaunchOptions, ToolUse, format_toml
from harness.model import PROMPT, SUBAGENT_TASK, Step
from harness.protocol import ToolCall


class Vibe(Agent):
    key = "vibe"
    package = "mistral-vibe"
    runtime = "python=3.12"
    protocol = protocol.CHAT
    subagent_type = "worker"
    unclassified_tools = """
        run_typescript search_tool_functions todo unified_harness_scratchpad wait
    """
    max_stop_denials = 3

    def prepare_command(self, launch: LaunchOptions) -> Command:
        features = ("connectors", "telemetry", "update_checks")
        settings = {"active_model": MODEL} | {f"enable_{name}": False for name in features}
        provider = {
            "name": MODEL,
            "api_base": f"{launch.url}/v1",
            "api_key_env_var": "MODEL_KEY",
        }
        model = dict.fromkeys(("name", "alias", "provider"), MODEL)
        text = f"{format_toml(settings)}[[providers]]\n{format_toml(provider)}[[models]]\n{format_toml(model)}"
        launch.write_config(".vibe/config.toml", text)
        launch.write_config(".vibe/trusted_folders.toml", format_toml({"trusted": [str(launch.project)]}))
        worker = {"agent_type": "subagent", "description": "Runs a scripted step"}
        launch.write_config(f".vibe/agents/{self.subagent_type}.toml", format_toml(worker))
        arguments = [str(launch.package_directory / "runtime/bin/vibe"), "--prompt", PROMPT]
        arguments += ["--auto-approve" if launch.tools_approved else "--agent=ask"]
        keys = dict.fromkeys(("MODEL_KEY", "MISTRAL_API_KEY"), DUMMY_KEY)
        return arguments, keys | {"VIBE_TEST_DISABLE_KEYRING": "1"}

    def build_shell_call(self, command: str) -> ToolCall:
        return ToolCall("bash", {"command": command})

    def build_write_call(self, path: Path, text: str) -> ToolCall:
        return ToolCall("write_file", {"path": str(path), "content": text})

    def build_failing_call(self, missing_path: Path) -> ToolCall:
        return ToolCall("read_file", {"path": str(missing_path)})

    def build_subagent_steps(self) -> list[Step]:
        spawn = {
            "name": "child",
            "config_name": self.subagent_type,
            "message": SUBAGENT_TASK,
        }
        code = f"async function main() {{ await tools.agents.spawn({json.dumps(spawn)}); }}"
        return [
            ToolCall("run_typescript", {"code": code}),
            ToolCall("wait", {"timeout_ms": 20_000}),
        ]

    def build_tool_uses(self, file: Path) -> list[ToolUse]:
        start = 'async function main() { await tools.process.start({command: "true"}); }'
        return [
            ("read", ToolCall("read_file", {"path": str(file)})),
            ("write", self.build_write_call(file, OLD_TEXT)),
            ("edit", ToolCall("edit", {"file_path": str(file), "old_string": OLD_TEXT, "new_string": NEW_TEXT})),
            ("fetch", ToolCall("web_fetch", {"url": "about:blank"})),
            ("shell", ToolCall("run_typescript", {"code": start})),
        ]
