"""The built-in guards. Every call here is harmless if a guard allows it."""

import json

from harness.scenario import Scenario
from harness.turn import TurnScript


def _install_guards(scenario: Scenario, pipeline_policy: str | None = None) -> None:
    scenario.install_handlers([])
    for name in ("project-guard", "pipeline-guard"):
        scenario.run_hookboard("add", name, "--apply")
    if pipeline_policy:
        directory = scenario.root / ".specify/extensions/pipeline-guard"
        (directory / "pipeline-guard-config.yml").write_text(pipeline_policy)
    scenario.approve_hooks()


def check_guards(scenario: Scenario) -> None:
    """With default policies, both guards send context to the model, deny calls and write an audit log."""
    _install_guards(scenario)
    agent, root = scenario.agent, scenario.root
    (root / "domain").mkdir()
    denied = {
        ".devin/hooks.v1.json": (agent.build_write_call(root / ".devin/hooks.v1.json", "{}"), "v1.json is protected"),
        "committed": (
            agent.build_shell_call("git commit --no-verify --message=nothing-staged; touch committed"),
            "rule hooks.skip",
        ),
        "domain/cart.py": (
            agent.build_write_call(root / "domain/cart.py", "import infrastructure"),
            "may not import infrastructure: code",
        ),
    }
    steps = [call for call, _ in denied.values()]
    turn = scenario.run_turn(TurnScript([*steps, scenario.build_touch_call("allowed")]))

    first_request, last_request = turn.get_requests()[0].text, turn.get_requests()[-1].text
    for name, (_, reason) in denied.items():
        scenario.expect(f"{name} is written", scenario.file_exists(name), False)
        scenario.expect(f"the reason for {name} arrives", last_request.count(reason) > first_request.count(reason))
    scenario.expect("an allowed call runs", scenario.file_exists("allowed"))
    if scenario.has_event("session_start"):
        scenario.expect("the policy arrives", turn.count_in_requests("Keep secrets out of code") > 0)
    audit_lines = (root / ".specify/pipeline-guard/audit.jsonl").read_text().splitlines()
    scenario.expect("the agent in the audit", {json.loads(line)["agent"] for line in audit_lines}, {agent.key})
    scenario.expect("the audit has the allowed call", "touch" in audit_lines[-1])


def check_reviewer(scenario: Scenario) -> None:
    """A read-only subagent cannot write, and cannot stop before it gives a verdict."""
    if not scenario.capabilities["names_subagent"] or not scenario.supports("deny", "subagent_stop"):
        return
    subagent_type = scenario.agent.subagent_type
    _install_guards(scenario, f"read_only: [{subagent_type}]\nverdicts:\n  {subagent_type}: [approved]\n")
    steps = [*scenario.agent.build_subagent_steps(), scenario.build_touch_call("by-main")]
    conditional_replies = {"missing verdict": "VERDICT: approved; no changes"}
    turn = scenario.run_turn(TurnScript(steps, [scenario.build_touch_call("by-reviewer")], conditional_replies))

    scenario.expect("the reviewer writes", scenario.file_exists("by-reviewer"), False)
    scenario.expect(
        "the reviewer receives the reason", turn.count_in_requests("is read-only and may not", "subagent") > 0
    )
    scenario.expect("the reviewer's stop attempts (the second has a verdict)", turn.count_stop_attempts("subagent"), 2)
    scenario.expect("the main agent gets the verdict", turn.count_in_requests("VERDICT: approved; no changes") > 0)
    scenario.expect("the main agent writes", scenario.file_exists("by-main"))


def check_phases(scenario: Scenario) -> None:
    """A subagent does not start until the preceding phase has finished."""
    if not scenario.agent.delegates_by_name or not scenario.agent.build_subagent_steps():
        return
    _install_guards(scenario, f"phases: [planner, {scenario.agent.subagent_type}]\n")
    turn = scenario.run_turn(TurnScript(scenario.agent.build_subagent_steps()[:1]))
    scenario.expect("the subagent starts", bool(turn.get_requests("subagent")), False)
    scenario.expect("the model receives the reason", turn.count_in_requests("cannot start until planner") > 0)
