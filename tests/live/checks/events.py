"""An ordinary turn: which events occur, what handlers receive, and the effect of failing handlers."""

from pathlib import Path

from harness.model import PROMPT
from harness.project import EVENTS, SUBAGENT_EVENTS, Handler, format_print_command, get_script_path
from harness.scenario import Scenario, wait_until
from harness.turn import Turn, TurnScript

MAIN_EVENTS = [event for event in EVENTS if event not in SUBAGENT_EVENTS]


def get_handler_name(event: str) -> str:
    return f"at-{event.replace('_', '-')}"


def build_context_handlers() -> list[Handler]:
    return [Handler(get_handler_name(event), event, format_print_command(f"text-{event}")) for event in MAIN_EVENTS]


def expect_one_run_per_event(scenario: Scenario, turn: Turn, tool_call_count: int, unreported_calls: int = 0) -> None:
    """Expects each of `build_context_handlers` to run once per event, with the right agent, event and directory."""
    counts = {
        "pre_tool_use": tool_call_count,
        "post_tool_use": tool_call_count - unreported_calls,
        "stop": turn.count_stop_attempts(),
    }
    for event in filter(scenario.has_event, MAIN_EVENTS):
        if event == "session_end":
            wait_until(lambda: scenario.get_runs(get_handler_name("session_end")))
        runs = scenario.get_runs(get_handler_name(event))
        scenario.expect(f"runs at {event}", len(runs), counts.get(event, 1))
        scenario.expect(
            f"agent, event and working directory at {event}",
            {(run.agent, run.event, run.directory) for run in runs},
            {(scenario.agent.key, event, str(scenario.root))},
        )


def check_events(scenario: Scenario) -> None:
    """Each event fires once, also after cd; context, matchers, payloads and failed tools."""
    agent = scenario.agent
    handlers = build_context_handlers()
    for event in MAIN_EVENTS:
        extension_output = {"decision": "additionalContext", "context": f"json-{event}"}
        claude_output = {"hookSpecificOutput": {"additionalContext": f"claude-{event}"}}
        handlers.append(Handler(f"json-{get_handler_name(event)}", event, format_print_command(extension_output)))
        handlers.append(Handler(f"claude-format-{get_handler_name(event)}", event, format_print_command(claude_output)))
    matchers = {
        "bash": "Bash",
        "kind": "shell",
        "change": "Edit|Write",
        "none": "^no_such.*",
    }
    for name, matcher in matchers.items():
        handlers.append(Handler(f"match-{name}", "pre_tool_use", manifest_fields={"matcher": matcher}))
    handlers += [
        Handler("normalized-tool", "pre_tool_use", manifest_fields={"payload": "normalized"}),
        Handler("normalized-prompt", "user_prompt_submit", manifest_fields={"payload": "normalized"}),
        Handler("failed", "post_tool_use", format_print_command("after-failure"), payload_filter="absent.txt"),
    ]
    scenario.install_handlers(handlers)

    written_path, failing_call = (
        scenario.root / "written.txt",
        agent.build_failing_call(scenario.root / "absent.txt"),
    )
    steps = [
        agent.build_write_call(written_path, "hello"),
        failing_call,
        agent.build_shell_call("cd src"),
        scenario.build_touch_call("after-cd"),
    ]
    turn = scenario.run_turn(TurnScript(steps))

    scenario.expect("the tools run", written_path.exists() and scenario.file_exists("after-cd"))
    expect_one_run_per_event(scenario, turn, len(steps), unreported_calls=not agent.reports_failed_tools)
    runners = [run.runner for run in scenario.get_runs(get_handler_name("pre_tool_use"))]
    scenario.expect("the installed program runs, not Python", any("python" in runner for runner in runners), False)
    for event in filter(scenario.has_event, MAIN_EVENTS):
        delivered = [
            turn.count_in_requests(f"{output_format}-{event}") > 0 for output_format in ("text", "json", "claude")
        ]
        scenario.record_capability(event, "context", delivered[0])
        scenario.expect(f"text, JSON and Claude's format agree at {event}", delivered, [delivered[0]] * 3)
    is_delivered = turn.count_in_requests("after-failure") > 0
    scenario.expect("context after a failed tool arrives", is_delivered, agent.accepts_context_after_failure)
    has_note = ["note" in record for record in scenario.read_log("failed") if record["decision"] == "context"]
    scenario.expect(
        "the log notes that the context was dropped", has_note, [not is_delivered] * agent.reports_failed_tools
    )

    shell_call_count = sum(step.name == steps[-1].name for step in steps)
    for name, count in {
        "bash": shell_call_count,
        "kind": shell_call_count,
        "change": 1,
        "none": 0,
    }.items():
        scenario.expect(
            f"runs for matcher {matchers[name]}",
            len(scenario.get_runs(f"match-{name}")),
            count,
        )
    _expect_normalized(scenario, written_path)


def _expect_normalized(scenario: Scenario, written_path: Path) -> None:
    if scenario.has_event("user_prompt_submit"):
        prompts = [run.payload.get("prompt", "") for run in scenario.get_runs("normalized-prompt")]
        scenario.expect("normalized prompt", [PROMPT in prompt for prompt in prompts], [True])
    write_run, _, cd_run, _ = scenario.get_runs("normalized-tool")
    expected = {"event": "pre_tool_use", "agent": scenario.agent.key, "tool": "shell"}
    scenario.expect("normalized shell call", {key: cd_run.payload.get(key) for key in expected}, expected)
    scenario.expect("normalized command", cd_run.payload.get("toolInput", {}).get("command"), "cd src")
    empty_keys = [key for key in ("sessionId", "cwd", "toolName") if not cd_run.payload.get(key)]
    scenario.expect("normalized keys that are empty", empty_keys, [])
    scenario.expect("HOOK_TOOL of a shell call", cd_run.tool, "shell")
    scenario.expect("normalized kind of a write", write_run.payload.get("tool") in ("write", "edit"))
    paths = [scenario.root / path for path in write_run.payload.get("filePaths", [])]
    scenario.expect("normalized filePaths", paths, [written_path])


def check_handler_failures(scenario: Scenario) -> None:
    """Missing, crashing, hanging, forking and flooding handlers do not break the agent."""
    missing = [Handler(f"missing-{get_handler_name(event)}", event) for event in MAIN_EVENTS]
    crashing = [
        Handler(f"crash-{get_handler_name(event)}", event, "echo oops-$((6 * 7)) >&2; exit 1") for event in MAIN_EVENTS
    ]
    hang_script = "sleep 30 & echo $! >hung-child; wait"
    background_script = "(sleep 5; touch lingered) &"
    large_output_script = "head -c 20000000 /dev/zero | tr '\\0' x"
    other_handlers = [
        Handler("hangs", "pre_tool_use", hang_script, payload_filter="timed-out", manifest_fields={"timeout": 2}),
        Handler("strict", "pre_tool_use", "exit 1", "fail-closed", {"on_failure": "deny"}),
        Handler("forks", "pre_tool_use", background_script, payload_filter="forked"),
        Handler(
            "stalled",
            "post_tool_use",
            "[ ! -e lingered ] || touch stalled",
            payload_filter="forked",
        ),
        Handler("floods", "post_tool_use", large_output_script, payload_filter="flooded"),
    ]
    scenario.install_handlers([*missing, *crashing, *other_handlers])
    for handler in missing:
        get_script_path(scenario.root, handler.name).unlink()
    outcomes = {
        "forked": True,
        "timed-out": False,
        "fail-closed": False,
        "flooded": True,
    }
    turn = scenario.run_turn(TurnScript([scenario.build_touch_call(name) for name in outcomes]))

    scenario.expect("calls that ran", {name: scenario.file_exists(name) for name in outcomes}, outcomes)
    scenario.expect("a failure at stop does not continue the turn", turn.count_stop_attempts(), 1)
    scenario.expect("a background child delays the response", scenario.file_exists("stalled"), False)
    first_request = turn.get_requests()[0].text
    scenario.expect(
        "a message for the user reaches the model", "oops-42" in first_request or "about a hook" in first_request, False
    )
    scenario.expect("output is bounded", max(len(request.text) for request in turn.requests) < 2_000_000)
    child_pid = (scenario.root / "hung-child").read_text().strip()
    scenario.expect("a timeout ends the handler's children", _has_ended(child_pid))


def _has_ended(process_id: str) -> bool:
    try:
        return "(zombie)" in Path("/proc", process_id, "status").read_text()
    except FileNotFoundError:
        return True
