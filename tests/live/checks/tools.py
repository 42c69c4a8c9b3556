"""Every tool that an agent offers is classified."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from harness.agent import NEW_TEXT, OLD_TEXT
from harness.project import Handler
from harness.scenario import Scenario
from harness.turn import Turn, TurnScript

PAYLOAD_DIRECTORY = Path(__file__).resolve().parents[3] / "assets/payloads"
# Codex starts no hook when the model types into a command that is already running.
TOOLS_WITHOUT_HOOKS = {"write_stdin"}


def check_tools(scenario: Scenario) -> None:
    """Each offered tool has a kind or is listed as unclassified; arguments get their normalized names."""
    agent = scenario.agent
    scenario.install_handlers([Handler("recorder", "pre_tool_use", manifest_fields={"payload": "normalized"})])
    file = scenario.root / "notes.txt"
    file.write_text(OLD_TEXT)
    uses = [("shell", agent.build_shell_call("true")), *agent.build_tool_uses(file)]
    turn = scenario.run_turn(TurnScript([call for _, call in uses]))

    calls = [run.payload for run in scenario.get_runs("recorder") if run.tool != "other"]
    scenario.expect("the kinds of the calls", [call["tool"] for call in calls], [kind for kind, _ in uses if kind])
    for call in calls:
        name, arguments = call["toolName"], call["toolInput"]
        if call["tool"] == "shell":
            scenario.expect(f"the command of {name}", arguments.get("command"), "true")
        elif call["tool"] != "fetch":
            scenario.expect(f"the files of {name}", [scenario.root / path for path in call["filePaths"]], [file])
        if call["tool"] == "write":
            scenario.expect(f"the content of {name}", arguments.get("content"), OLD_TEXT)
        elif call["tool"] == "edit" and "patch" not in arguments:
            edit = arguments.get("edits", [arguments])[0]
            scenario.expect(f"the edit of {name}", (edit.get("oldString"), edit.get("newString")), (OLD_TEXT, NEW_TEXT))

    known = {call.name for _, call in uses} | set(agent.unclassified_tools.split()) | TOOLS_WITHOUT_HOOKS
    unknown = [
        name for name in sorted(_get_offered_tools(scenario, turn) - known) if _get_tool_kind(scenario, name) == "other"
    ]
    scenario.expect("tools without a kind", unknown, [])


def _get_offered_tools(scenario: Scenario, turn: Turn) -> set[str]:
    body = turn.get_requests()[0].body
    names = set(scenario.agent.protocol.parse_request(body).tools)
    if scenario.agent.deferred_tools_pattern:
        listing = "\n".join(re.findall(scenario.agent.deferred_tools_pattern, "\n".join(_iter_strings(body))))
        scenario.expect("the deferred tools are listed", bool(listing))
        names.update(re.findall(r"(?m)^\w+", listing))
    return names


def _iter_strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(child)


def _get_tool_kind(scenario: Scenario, name: str) -> str:
    """Returns the tool kind that a handler receives when the agent calls the tool `name`."""
    sample = json.loads((PAYLOAD_DIRECTORY / scenario.agent.key / "pre_tool_use.json").read_text())
    tool_fields = sample["input"] if "tool" in sample.get("input", {}) else sample
    tool_fields[next(key for key in ("tool_name", "toolName", "tool") if key in tool_fields)] = name
    scenario.call_runner("pre_tool_use", sample)
    return scenario.get_runs("recorder")[-1].tool
