"""Writes a small Spec Kit project whose handlers record each of their runs."""

import json
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .protocol import Json

SUBAGENT_EVENTS = ("subagent_start", "subagent_stop")
EVENTS = (
    "session_start",
    "user_prompt_submit",
    "pre_tool_use",
    "post_tool_use",
    "stop",
    "session_end",
    *SUBAGENT_EVENTS,
)
# Events that an ordinary turn does not emit.
CONDITIONAL_EVENTS = ("permission_request", "pre_compact", "notification")


@dataclass(frozen=True)
class Handler:
    """An extension with one handler, which runs the shell code `script` if its payload contains `payload_filter`."""

    name: str
    event: str
    script: str = ":"
    payload_filter: str = ""
    manifest_fields: Json = field(default_factory=dict)


@dataclass(frozen=True)
class HandlerRun:
    agent: str
    event: str
    tool: str
    directory: str
    runner: str
    stdin: str

    @property
    def payload(self) -> Json:
        payload: Json = json.loads(self.stdin)
        return payload


def format_print_command(output: Json | str) -> str:
    return f"printf '%s\\n' {shlex.quote(output if isinstance(output, str) else json.dumps(output))}"


def format_decision_command(decision: str, message: str) -> str:
    return format_print_command({"decision": decision, "message": message})


def get_script_path(root: Path, name: str) -> Path:
    return root / ".specify/extensions" / name / "scripts/run.sh"


def write_project(root: Path, agents: Sequence[str], handlers: Sequence[Handler], runs_directory: Path) -> None:
    state = {
        "integration_state_schema": 1,
        "default_integration": agents[0],
        "installed_integrations": agents,
        "integration_settings": {key: {"script": "sh"} for key in agents},
    }
    _write_file(root / ".specify/integration.json", json.dumps(state))
    _write_file(
        root / ".specify/init-options.json",
        json.dumps({"ai": agents[0], "script": "sh"}),
    )
    _write_file(root / "src/deep/notes.txt", "A subdirectory to start the agent in.\n")
    registry_entries = {handler.name: {"version": "1.0.0", "enabled": True} for handler in handlers}
    registry = {"schema_version": "1.0", "extensions": registry_entries}
    _write_file(root / ".specify/extensions/.registry", json.dumps(registry))
    runs_directory.mkdir(exist_ok=True)
    for handler in handlers:
        directory = root / ".specify/extensions" / handler.name
        _write_file(directory / "extension.yml", _render_manifest(handler))
        _write_file(
            directory / f"commands/speckit.{handler.name}.run.md",
            "---\nscripts:\n  sh: scripts/run.sh\n---\n",
        )
        _write_file(get_script_path(root, handler.name), _render_script(handler, runs_directory))
        get_script_path(root, handler.name).chmod(0o755)


def read_runs(runs_directory: Path, name: str) -> list[HandlerRun]:
    files = sorted(runs_directory.glob(f"{name}.*"), key=lambda file: file.stat().st_mtime_ns)
    return [HandlerRun(*file.read_text().split("\n", 5)) for file in files]


def _write_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def _render_manifest(handler: Handler) -> str:
    command = f"speckit.{handler.name}.run"
    events = {"events": {handler.event: {"command": command} | handler.manifest_fields}}
    metadata = {
        "id": handler.name,
        "name": handler.name,
        "version": "1.0.0",
        "description": "A check",
    }
    manifest = {
        "schema_version": "1.0",
        "extension": metadata,
        "requires": {"speckit_version": ">=1.0.0"},
        "provides": {"commands": [{"name": command, "file": f"commands/{command}.md"}]},
        **({"hookboard": events} if handler.event in SUBAGENT_EVENTS + CONDITIONAL_EVENTS else events),
    }
    return "".join(f"{key}: {json.dumps(value)}\n" for key, value in manifest.items())


def _render_script(handler: Handler, runs_directory: Path) -> str:
    return f"""#!/bin/sh
payload=$(cat)
read -r runner </proc/$PPID/comm
printf '%s\\n' "$HOOK_AGENT" "$HOOK_EVENT" "$HOOK_TOOL" "$(pwd -P)" "$runner" "$payload" \\
    >{shlex.quote(str(runs_directory / handler.name))}.$$
case $payload in *{shlex.quote(handler.payload_filter)}*) ;; *) exit 0 ;; esac
{handler.script}
"""
