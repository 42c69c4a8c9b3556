"""The measured support matrix, as a Markdown table."""

from collections.abc import Sequence

from .project import CONDITIONAL_EVENTS, EVENTS
from .scenario import Scenario

CAPABILITIES = ("context", "deny", "block", "rewrite", "grant")
COLUMNS = (*EVENTS, *CONDITIONAL_EVENTS)


def render_table(scenarios: Sequence[Scenario]) -> str:
    rows = [["Agent", *(f"`{event}`" for event in COLUMNS)], ["---"] * (len(COLUMNS) + 1)]
    for key in dict.fromkeys(scenario.agent.name for scenario in scenarios):
        agent_scenarios = [scenario for scenario in scenarios if scenario.agent.name == key]
        rows.append([key, *(_format_cell(agent_scenarios, event) for event in COLUMNS)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _format_cell(scenarios: Sequence[Scenario], event: str) -> str:
    if event not in scenarios[0].capabilities["events"]:
        return "no event"
    measured_capabilities = {
        cell: is_supported for scenario in scenarios for cell, is_supported in scenario.measured_capabilities.items()
    }
    tested = [capability for capability in CAPABILITIES if (event, capability) in measured_capabilities]
    if not tested:
        return "not measured"
    return ", ".join(capability for capability in tested if measured_capabilities[event, capability]) or "runs only"
