"""Inline hooks in hookboard.yml, and the events that only some turns emit."""

from harness.project import format_print_command
from harness.scenario import Scenario
from harness.turn import TurnScript

# Turns `touch NAME-old` into `touch NAME-new`.
REWRITE_SCRIPT = """case $HOOK_COMMAND in *-old*)
printf '{"rewrite": {"command": "%s"}}' "$(echo "$HOOK_COMMAND" | sed s/-old/-new/)"; esac"""

# A token count at which every agent compacts.
COMPACTION_TOKEN_COUNT = 990_000
# OpenCode 2 accepts a summary only if it has the requested headings.
SUMMARY_REPLIES = {"<template>": "## Objective\n- Run the commands."}


def check_inline_hooks(scenario: Scenario) -> None:
    """A formatter gets the edited files, a linter's output reaches the model, and a call is rewritten."""
    edit_trigger = {"event": "post_tool_use", "matcher": "Edit|Write"}
    scenario.install_inline_hooks(
        {
            "format": edit_trigger | {"paths": ["*.py"], "run": 'printf "%s\\n" "$@" >> formatted'},
            "lint": edit_trigger | {"paths": ["*.sh"], "run": "echo lint-$((6 * 7)); exit 1"},
            "rename": {"event": "pre_tool_use", "matcher": "shell", "run": REWRITE_SCRIPT},
        }
    )
    names = ("a $(b) c.py", "skipped.txt", "broken.sh")
    steps = [scenario.agent.build_write_call(scenario.root / name, "text") for name in names]
    turn = scenario.run_turn(TurnScript([*steps, scenario.build_touch_call("file-old")]))

    formatted = [scenario.root / line for line in scenario.read_file("formatted").splitlines()]
    scenario.expect("the files that the formatter gets", formatted, [scenario.root / names[0]])
    scenario.expect("the linter's output reaches the model", turn.count_in_requests("lint-42") > 0)
    scenario.expect("the original call runs", scenario.file_exists("file-old"), False)
    scenario.record_capability("pre_tool_use", "rewrite", scenario.file_exists("file-new"))
    if not scenario.file_exists("file-new"):
        scenario.expect("the model is given the new call", turn.count_in_requests("file-new") > 0)


def check_long_context(scenario: Scenario) -> None:
    """Two contexts that each fit the limit of a native hook both reach the model untruncated."""
    line = "for n in $(seq 300); do echo {}-$n-and-some-words; done"
    scenario.install_inline_hooks(
        {name: {"event": "session_start", "run": line.format(name)} for name in ("one", "two")}
    )
    turn = scenario.run_turn(TurnScript([]))
    missing_lines = [
        number
        for number in range(1, 301)
        if not (turn.count_in_requests(f"one-{number}-") and turn.count_in_requests(f"two-{number}-"))
    ]
    scenario.expect("missing context lines", len(missing_lines), 0)


def check_grant(scenario: Scenario) -> None:
    """A grant approves a call without a user; a rewrite does not approve it, and a deny overrides a grant."""
    if not scenario.agent.asks_permission:
        return
    hook_outputs = {
        "granted": {"decision": "grant"},
        "contested": {"decision": "grant"},
    }
    hooks = {
        name: {
            "event": "permission_request",
            "run": f"if grep -q file-{name}; then {format_print_command(hook_output)}; fi",
        }
        for name, hook_output in hook_outputs.items()
    }
    hooks["veto"] = {
        "event": "permission_request",
        "run": "! grep -q file-contested || { echo vetoed-$((6 * 7)); exit 1; }",
    }
    hooks["rename"] = {"event": "pre_tool_use", "matcher": "shell", "run": REWRITE_SCRIPT}
    hooks["waits"] = {"event": "notification", "run": "echo waits >> notified"}
    scenario.install_inline_hooks(hooks)
    names = ["file-granted", "file-contested"] if scenario.has_event("permission_request") else []
    steps = [scenario.agent.build_approval_call(scenario.root / name) for name in names]
    turn = scenario.run_turn(
        TurnScript([*steps, scenario.build_touch_call("file-old")], tools_approved=False), may_fail=True
    )

    scenario.expect("the model requests the calls", bool(turn.get_requests()))
    scenario.expect(
        "a rewritten call runs", scenario.file_exists("file-new") or scenario.file_exists("file-old"), False
    )
    scenario.record_capability("permission_request", "grant", scenario.file_exists("file-granted"))
    scenario.record_capability(
        "permission_request",
        "deny",
        not scenario.file_exists("file-contested") and turn.count_in_requests("vetoed-42") > 0,
    )
    scenario.expect("a notification fires", scenario.file_exists("notified"), scenario.has_event("notification"))
    scenario.record_capability(
        "notification", "context", turn.count_in_requests("waits") > turn.requests[0].text.count("waits")
    )


def check_compaction(scenario: Scenario) -> None:
    """pre_compact runs once and can add to the summary request; session_start then matches `compact`."""
    if not scenario.has_event("pre_compact"):
        return
    context = format_print_command({"decision": "additionalContext", "context": "keep-this-in-mind"})
    scenario.install_inline_hooks(
        {
            "before": {"event": "pre_compact", "run": f"echo ran >> compactions; {context}"},
            "after": {"event": "session_start", "matcher": "compact", "run": "echo after-the-summary"},
        }
    )
    steps = [scenario.agent.build_shell_call(f"seq -f 'line-{number}-%g' 900") for number in range(12)]
    turn = scenario.run_turn(
        TurnScript(steps, conditional_replies=SUMMARY_REPLIES, final_token_count=COMPACTION_TOKEN_COUNT), may_fail=True
    )

    scenario.expect("runs of the hook before a compaction", scenario.read_file("compactions").count("ran"), 1)
    scenario.record_capability(
        "pre_compact", "context", any("keep-this-in-mind" in request.text for request in turn.requests)
    )
    is_delivered = any("after-the-summary" in request.text for request in turn.requests)
    scenario.expect("context arrives after the compaction", is_delivered, scenario.agent.restarts_after_compaction)
