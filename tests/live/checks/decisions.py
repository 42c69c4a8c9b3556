"""Allow, deny and block, at each event and in each output format."""

from functools import partial

from harness.project import Handler, format_decision_command, format_print_command
from harness.scenario import Scenario, wait_until
from harness.turn import TurnScript


def format_claude_decision(decision: str, reason: str) -> str:
    decision_fields = {"permissionDecision": decision, "permissionDecisionReason": reason}
    return format_print_command({"hookSpecificOutput": {"hookEventName": "PreToolUse"} | decision_fields})


def check_deny_tool(scenario: Scenario) -> None:
    """A deny in any output format stops the call and overrides an allow; the model receives the reason."""
    deny_scripts = {
        "as-json": format_decision_command("deny", "reason-as-json"),
        "as-exit": "echo reason-as-exit >&2; exit 2",
        "as-claude": format_claude_decision("deny", "reason-as-claude"),
        "after-noise": "echo checking; " + format_decision_command("deny", "reason-after-noise"),
    }
    handlers = [Handler(name, "pre_tool_use", script, payload_filter=name) for name, script in deny_scripts.items()]
    handlers += [
        Handler("yes", "pre_tool_use", format_print_command({"decision": "allow"})),
        Handler("silent", "pre_tool_use", "exit 2", payload_filter="no-reason"),
        Handler("review", "post_tool_use", format_decision_command("deny", "reason-result"), payload_filter="reviewed"),
        Handler(
            "failed", "post_tool_use", format_decision_command("deny", "reason-failure"), payload_filter="absent.txt"
        ),
    ]
    scenario.install_handlers(handlers)
    denied = [*deny_scripts, "no-reason"]
    steps = [scenario.build_touch_call(name) for name in [*denied, "reviewed"]]
    turn = scenario.run_turn(TurnScript([*steps, scenario.agent.build_failing_call(scenario.root / "absent.txt")]))

    scenario.record_capability(
        "pre_tool_use", "deny", not scenario.file_exists("as-json") and turn.count_stop_attempts() > 0
    )
    for name in denied:
        scenario.expect(f"the call denied {name} runs", scenario.file_exists(name), False)
    for name in deny_scripts:
        scenario.expect(f"the reason {name} reaches the model", turn.count_in_requests(f"reason-{name}") > 0)
    scenario.expect("an allowed call runs", scenario.file_exists("reviewed"))
    scenario.record_capability("post_tool_use", "deny", turn.count_in_requests("reason-result") > 0)
    if scenario.supports("deny", "post_tool_use") and scenario.agent.reports_failed_tools:
        scenario.expect("the reason after a failed tool arrives", turn.count_in_requests("reason-failure") > 0)


def check_ask(scenario: Scenario) -> None:
    """An ask stops an approved call: no user answers in headless mode, and other agents receive a deny."""
    scenario.install_handlers([Handler("asks", "pre_tool_use", format_claude_decision("ask", "sure?"))])
    scenario.run_turn(TurnScript([scenario.build_touch_call("asked")]), may_fail=True)
    scenario.expect("runs of the handler", len(scenario.get_runs("asks")), 1)
    scenario.expect("the call runs", scenario.file_exists("asked"), False)


def check_deny_stop(scenario: Scenario) -> None:
    """A denied stop continues the turn up to the limit, without running prompt handlers again."""
    scenario.install_handlers(
        [
            Handler("never-done", "stop", format_decision_command("deny", "keep-going")),
            Handler("prompt", "user_prompt_submit"),
        ]
    )
    turn = scenario.run_turn(TurnScript([scenario.build_touch_call("ran")], use_server=True))
    scenario.record_capability(
        "stop", "deny", turn.count_stop_attempts() > 1 and turn.count_in_requests("keep-going") > 0
    )
    if scenario.supports("deny", "stop"):
        scenario.expect("continuations", turn.count_stop_attempts() - 1, scenario.agent.max_stop_denials)
    if scenario.has_event("user_prompt_submit"):
        scenario.expect("runs of the prompt handler", len(scenario.get_runs("prompt")), 1)


def check_reject_prompt(scenario: Scenario) -> None:
    """A denied or blocked prompt never reaches the model."""
    if not scenario.has_event("user_prompt_submit"):
        return
    for decision in ("deny", "block"):
        scenario.install_handlers([Handler("gate", "user_prompt_submit", format_decision_command(decision, "not-now"))])
        turn = scenario.run_turn(TurnScript([]), may_fail=True)
        scenario.expect(f"runs of the handler that returns {decision}", len(scenario.get_runs("gate")), 1)
        scenario.record_capability("user_prompt_submit", decision, not turn.get_requests())


def check_reject_start(scenario: Scenario) -> None:
    """Deny and block where a session or a subagent starts, and where a session ends."""
    events = [event for event in ("session_start", "subagent_start", "session_end") if scenario.has_event(event)]
    for decision in ("deny", "block") if events else ():
        if not _measure_rejection(scenario, decision, events) and "session_start" in events:
            _measure_rejection(scenario, decision, events[1:])


def _measure_rejection(scenario: Scenario, decision: str, events: list[str]) -> bool:
    """Returns whether the turn started. If it did not, the events after session_start were not measured."""
    names = {event: event.replace("_", "-") for event in events}
    scenario.install_handlers(
        [Handler(names[event], event, format_decision_command(decision, f"reason-{event}")) for event in events]
    )
    steps = scenario.agent.build_subagent_steps() if "subagent_start" in events else []
    turn = scenario.run_turn(TurnScript(steps), may_fail=True)
    has_started = bool(turn.get_requests())
    effects = {"session_start": not has_started}
    if has_started:
        has_subagent_started = bool(turn.get_requests("subagent"))
        effects["subagent_start"] = not (has_subagent_started if decision == "deny" else turn.count_stop_attempts())
        effects["session_end"] = turn.count_in_requests("reason-session_end") > 0
    for event in (event for event in events if event in effects):
        name = names[event]
        scenario.expect(
            f"the handler that returns {decision} runs at {event}", wait_until(partial(scenario.get_runs, name))
        )
        scenario.record_capability(event, decision, effects[event])
    return has_started


def check_block_tool(scenario: Scenario) -> None:
    """A block overrides a deny, and ends the turn if the agent supports that."""
    for event in ("pre_tool_use", "post_tool_use"):
        scenario.install_handlers(
            [
                Handler("a-denies", event, format_decision_command("deny", "reason-deny"), payload_filter="first"),
                Handler("b-blocks", event, format_decision_command("block", "reason-block"), payload_filter="first"),
            ]
        )
        turn = scenario.run_turn(
            TurnScript([scenario.build_touch_call("first"), scenario.build_touch_call("second")]), may_fail=True
        )
        scenario.expect(f"the blocking handler runs at {event}", bool(scenario.get_runs("b-blocks")))
        has_ended = len(turn.get_requests()) == 1
        scenario.record_capability(event, "block", has_ended)
        scenario.expect(f"the call runs ({event})", scenario.file_exists("first"), event == "post_tool_use")
        if not has_ended and scenario.supports("deny", event):
            scenario.expect(f"the block's reason arrives at {event}", turn.count_in_requests("reason-block") > 0)


def check_permission(scenario: Scenario) -> None:
    """An allow never answers the agent's permission prompt."""
    if not scenario.agent.asks_permission:
        return
    allow_scripts = {
        "extension-format": format_print_command({"decision": "allow"}),
        "claude-format": format_claude_decision("allow", "fine"),
        "legacy": format_print_command({"decision": "approve"}),
        "context": format_print_command("looks fine"),
    }
    scenario.install_handlers([Handler(name, "pre_tool_use", script) for name, script in allow_scripts.items()])
    turn = scenario.run_turn(TurnScript([scenario.build_touch_call("unapproved")], tools_approved=False), may_fail=True)
    scenario.expect("the model requests the call", bool(turn.get_requests()))
    scenario.expect("the unapproved call runs", scenario.file_exists("unapproved"), False)
