"""The two subagent events, and handlers limited with `subagent:`."""

from harness.project import Handler, format_decision_command, format_print_command
from harness.scenario import Scenario
from harness.turn import TurnScript


def check_subagents(scenario: Scenario) -> None:
    """A subagent's start, tools and stop reach the right handlers, and only those."""
    if not scenario.agent.build_subagent_steps():
        return
    subagent_type = scenario.agent.subagent_type
    normalized = {"payload": "normalized"}
    deny_once = "[ -e denied ] && exit 0; touch denied; " + format_decision_command("deny", "give-a-verdict")
    scenario.install_handlers(
        [
            Handler(
                "starts",
                "subagent_start",
                format_print_command("start-briefing"),
                manifest_fields=normalized,
            ),
            Handler("stops", "subagent_stop", deny_once, manifest_fields=normalized),
            Handler("stop-note", "subagent_stop", format_print_command("stop-briefing")),
            Handler("other-start", "subagent_start", manifest_fields={"subagent": "someone-else"}),
            Handler(
                "inside",
                "pre_tool_use",
                manifest_fields={"subagent": subagent_type, "matcher": "shell"},
            ),
            Handler("other-tool", "pre_tool_use", manifest_fields={"subagent": "someone-else"}),
            Handler(
                "guard", "pre_tool_use", format_decision_command("deny", "reason-inside"), payload_filter="forbidden"
            ),
            Handler("spawn", "pre_tool_use", manifest_fields={"matcher": "task"}),
            Handler("main-stop", "stop"),
            Handler("prompt", "user_prompt_submit"),
        ]
    )
    steps = [*scenario.agent.build_subagent_steps(), scenario.build_touch_call("by-main")]
    turn = scenario.run_turn(
        TurnScript(steps, [scenario.build_touch_call("by-subagent"), scenario.build_touch_call("forbidden")])
    )

    scenario.expect(
        "the main agent and the subagent run their tools",
        scenario.file_exists("by-main") and scenario.file_exists("by-subagent"),
    )
    scenario.expect("a call denied inside the subagent runs", scenario.file_exists("forbidden"), False)
    scenario.expect("the subagent receives the reason", turn.count_in_requests("reason-inside", "subagent") > 0)
    scenario.expect("runs for matcher task", len(scenario.get_runs("spawn")), 1)
    scenario.expect("runs of the main stop handler", len(scenario.get_runs("main-stop")), turn.count_stop_attempts())
    if scenario.has_event("user_prompt_submit"):
        scenario.expect("runs of the prompt handler", len(scenario.get_runs("prompt")), 1)
    other_runs = scenario.get_runs("other-start") + scenario.get_runs("other-tool")
    scenario.expect("runs meant for another subagent", len(other_runs), 0)
    reports_subagent_type = bool(scenario.capabilities.get("names_subagent"))
    scenario.expect(
        f"runs with subagent: {subagent_type}", len(scenario.get_runs("inside")), 2 if reports_subagent_type else 0
    )

    scenario.record_capability("subagent_start", "context", turn.count_in_requests("start-briefing", "subagent") > 0)
    scenario.record_capability("subagent_stop", "deny", turn.count_in_requests("give-a-verdict", "subagent") > 0)
    stop_context_count = turn.count_in_requests("stop-briefing", "subagent") + turn.count_in_requests("stop-briefing")
    scenario.record_capability("subagent_stop", "context", stop_context_count > 0)
    stop_count = max(turn.count_stop_attempts("subagent"), 1)
    for event, name, count in (
        ("subagent_start", "starts", 1),
        ("subagent_stop", "stops", stop_count),
    ):
        if scenario.has_event(event):
            actual = [run.payload.get("subagent") for run in scenario.get_runs(name)]
            scenario.expect(f"the subagent named at each {event}", actual, [subagent_type] * count)
