"""Entries on a machine without hookboard, and commands that arrive by a pull."""

import json

from harness.scenario import Scenario
from harness.turn import Turn, TurnScript

INSTALL_COMMAND = "./scripts/install-hookboard 'v1' \"$HOME\""
INSTALL_MARKER = "install-hookboard"


def _run_without_program(scenario: Scenario, *lines: str) -> Turn:
    """Runs a turn in a project with the guard, a hook at each main event, and the top-level keys in `lines`."""
    scenario.create_repository()
    hooks = {event: {"event": event, "run": "true"} for event in ("post_tool_use", "stop")}
    keys = [f"agents: [{scenario.agent.key}]", "guard: true", f"install: {json.dumps(INSTALL_COMMAND)}", *lines]
    (scenario.root / "hookboard.yml").write_text("\n".join([*keys, f"hooks: {json.dumps(hooks)}", ""]))
    scenario.run_hookboard("--apply")
    scenario.approve_hooks()
    scenario.uninstall_program()
    turn = scenario.run_turn(TurnScript([scenario.build_touch_call("touched")]))
    scenario.expect("stop attempts", turn.count_stop_attempts(), 1)
    return turn


def check_missing_program(scenario: Scenario) -> None:
    """Without hookboard, a guarded call is denied with the `install` command."""
    turn = _run_without_program(scenario)
    scenario.expect("the guarded call runs", scenario.file_exists("touched"), False)
    scenario.expect("the install command reaches the model", turn.count_in_requests(INSTALL_MARKER) > 0)


def check_optional_program(scenario: Scenario) -> None:
    """With `required: false`, a missing hookboard blocks nothing."""
    _run_without_program(scenario, "required: false")
    scenario.expect("the call runs", scenario.file_exists("touched"))


def check_pulled_command(scenario: Scenario) -> None:
    """A fail-closed hook whose command changed in a pull does not run, and denies until it is approved."""
    scenario.install_inline_hooks({"check": {"event": "pre_tool_use", "run": "touch old-ran", "on_failure": "deny"}})
    for name in ("hookboard.yml", "hookboard.lock"):
        (scenario.root / name).write_text(scenario.read_file(name).replace("old-ran", "new-ran"))
    turn = scenario.run_turn(TurnScript([scenario.build_touch_call("touched")]))
    scenario.expect("the pulled command runs", scenario.file_exists("new-ran"), False)
    scenario.expect("the call runs", scenario.file_exists("touched"), False)
    scenario.expect("the remedy reaches the model", turn.count_in_requests("hookboard approve") > 0)
