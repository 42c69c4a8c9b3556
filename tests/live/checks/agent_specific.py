"""Checks of behaviour that only some agents have."""

import hashlib
import json
from functools import partial

from harness.project import Handler, format_decision_command
from harness.scenario import Scenario, wait_until
from harness.turn import TurnScript

from .events import build_context_handlers, expect_one_run_per_event
from .locations import GUARD_HANDLER, expect_guarded_turn


def _expect_single_dispatch(scenario: Scenario, agents: list[str]) -> None:
    scenario.install_handlers(build_context_handlers(), agents)
    expect_one_run_per_event(
        scenario, scenario.run_turn(TurnScript([scenario.build_touch_call("ran")])), tool_call_count=1
    )

    deny_once = "[ -e denied ] && exit 0; touch denied; " + format_decision_command("deny", "keep-going")
    scenario.install_handlers([GUARD_HANDLER, Handler("not-yet", "stop", deny_once), *build_context_handlers()], agents)
    expect_guarded_turn(scenario)
    scenario.expect("runs of the stop handler, which denies once", len(scenario.get_runs("not-yet")), 2)
    scenario.expect("runs of the prompt handler", len(scenario.get_runs("at-user-prompt-submit")), 1)


def check_with_claude(scenario: Scenario) -> None:
    """Copilot also reads Claude's file, yet each handler runs once."""
    _expect_single_dispatch(scenario, ["claude", scenario.agent.key])


def check_only_claude(scenario: Scenario) -> None:
    """With only Claude's file, Copilot receives responses in its own format."""
    _expect_single_dispatch(scenario, ["claude"])


def check_slow_session_end(scenario: Scenario) -> None:
    """A session_end handler runs for its own timeout, although the agent's timeout is shorter."""
    slow = Handler("slow", "session_end", "sleep 5; touch finished", manifest_fields={"timeout": 20})
    scenario.install_handlers([slow])
    turn = scenario.run_turn(TurnScript([]))
    scenario.expect("the handler finishes", wait_until(partial(scenario.file_exists, "finished")))
    scenario.expect("the agent warns of a timeout", "timeout" in turn.output.lower(), False)


def check_codex_approval(scenario: Scenario) -> None:
    """After the user's approval, disabling some handlers leaves the others running."""
    toggled = [
        # The first shares its event and has the longest timeout; the second is the only handler of its event.
        Handler("a-muted", "pre_tool_use", manifest_fields={"timeout": 120}),
        Handler("alone", "session_start"),
    ]
    other_handlers = [handler for handler in build_context_handlers() if handler.event != "session_start"]
    scenario.install_handlers([*toggled, *other_handlers])
    for handler in toggled:
        scenario.run_hookboard("disable", handler.name, "--agent", scenario.agent.key, "--apply")
    scenario.run_turn(TurnScript([scenario.build_touch_call("ran")]))
    for handler in other_handlers:
        wait_until(partial(scenario.get_runs, handler.name), timeout_seconds=5)
    for handler in [*toggled, *other_handlers]:
        scenario.expect(
            f"runs of {handler.name}",
            len(scenario.get_runs(handler.name)),
            int(handler in other_handlers),
        )


def check_doctor(scenario: Scenario) -> None:
    """Doctor reports no missing trust or approval for a home directory with which the hooks ran."""
    scenario.install_handlers([GUARD_HANDLER, *build_context_handlers()])
    expect_guarded_turn(scenario)
    scenario.expect("doctor's trust and approval codes", _get_consent_codes(scenario), [])


def check_qwen_approval(scenario: Scenario) -> None:
    """Doctor and Qwen agree on whether hooks are approved when `folderTrust` is disabled."""
    for is_approved in (False, True):
        scenario.install_handlers([GUARD_HANDLER])
        if is_approved:
            hooks = json.loads((scenario.root / ".qwen/settings.json").read_text())["hooks"]
            text = json.dumps(
                {"env": {"files": {}, "settings": None}, "hooks": hooks}, sort_keys=True, separators=(",", ":")
            )
            decision = {"hash": hashlib.sha256(text.encode()).hexdigest(), "status": "approved"}
            (scenario.home / ".qwen").mkdir()
            (scenario.home / ".qwen/hookApprovals.json").write_text(json.dumps({str(scenario.root): decision}))
        scenario.run_turn(TurnScript([scenario.build_touch_call("forbidden")], trust_enabled=False))
        scenario.expect("the guard denies the call", not scenario.file_exists("forbidden"), is_approved)
        scenario.expect(
            "doctor's trust and approval codes", _get_consent_codes(scenario), [] if is_approved else ["unapproved"]
        )


def _get_consent_codes(scenario: Scenario) -> list[str]:
    findings = json.loads(scenario.run_hookboard("doctor", "--json", may_fail=True))["findings"]
    codes = [finding["code"] for finding in findings if finding["severity"] != "note"]
    return [code for code in codes if code in ("untrusted", "unapproved")]


def check_slow_stop(scenario: Scenario) -> None:
    """A stop handler finishes, although a headless run does not wait for it."""
    scenario.install_handlers([Handler("slow", "stop", "sleep 2; touch finished")])
    scenario.run_turn(TurnScript([]))
    scenario.expect("the handler finishes", wait_until(partial(scenario.file_exists, "finished")))
