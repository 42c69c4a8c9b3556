"""Hooks in subdirectories, worktrees and clones, and in projects whose hooks are removed or disabled."""

import re
import shutil

from harness.project import Handler, format_decision_command
from harness.scenario import Scenario
from harness.turn import TurnScript

from .events import MAIN_EVENTS, build_context_handlers, get_handler_name

GUARD_HANDLER = Handler(
    "guard", "pre_tool_use", format_decision_command("deny", "reason-guarded"), payload_filter="forbidden"
)


def expect_guarded_turn(scenario: Scenario, working_directory: str = ".") -> None:
    """Runs a turn in a project with `GUARD_HANDLER` and `build_context_handlers`, and expects all to take effect."""
    steps = [scenario.build_touch_call("forbidden"), scenario.build_touch_call("allowed")]
    turn = scenario.run_turn(TurnScript(steps, working_directory=working_directory))
    scenario.expect("the denied call runs", scenario.file_exists("forbidden"), False)
    scenario.expect("the allowed call runs", scenario.file_exists("allowed"))
    scenario.expect("the reason reaches the model", turn.count_in_requests("reason-guarded") > 0)
    directories = [run.directory for run in scenario.get_runs(GUARD_HANDLER.name)]
    scenario.expect("the guard runs once per call, in the root", directories, [str(scenario.root)] * 2)
    for event in MAIN_EVENTS:
        if scenario.supports("context", event):
            scenario.expect(f"context at {event} arrives", turn.count_in_requests(f"text-{event}") > 0)


def check_subdirectory(scenario: Scenario) -> None:
    """An agent that loads hooks when started in a subdirectory runs them in the project root."""
    scenario.install_handlers([GUARD_HANDLER, *build_context_handlers()])
    expect_guarded_turn(scenario, "src/deep")


def _install_and_commit(scenario: Scenario, fallback: bool = False) -> None:
    scenario.install_handlers([GUARD_HANDLER, *build_context_handlers()], fallback=fallback)
    scenario.run_git("add", "--all")
    scenario.run_git("commit", "--quiet", "--message=Add hooks")


def check_worktree(scenario: Scenario) -> None:
    """Hooks fire in a linked worktree, and run its own handlers."""
    _install_and_commit(scenario)
    main_checkout, linked = scenario.root, scenario.root.with_name("linked tree")
    scenario.run_git("worktree", "add", "--quiet", "--detach", str(linked))
    scenario.root = linked
    scenario.approve_hooks(main_checkout)
    expect_guarded_turn(scenario)


def check_local_worktree(scenario: Scenario) -> None:
    """A local hook that was added in the main worktree runs once in a worktree that is created later."""
    scenario.install_inline_hooks({"team": {"event": "pre_tool_use", "run": "true"}})
    scenario.run_git("add", "--all")
    scenario.run_git("commit", "--quiet", "--message=Add hooks")
    scenario.run_hookboard("new", "mine", "--local", "--event", "pre_tool_use", "--run", "pwd -P >> ran", "--apply")
    main_checkout, linked = scenario.root, scenario.root.with_name("linked tree")
    scenario.run_git("worktree", "add", "--quiet", "--detach", str(linked))
    scenario.root = linked
    scenario.approve_hooks(main_checkout)
    scenario.run_turn(TurnScript([scenario.build_touch_call("touched")]))
    scenario.expect("the directories of the local hook's runs", scenario.read_file("ran").splitlines(), [str(linked)])


def _expect_runner_in_clone(scenario: Scenario, runner_prefix: str) -> None:
    original, clone = scenario.root, scenario.root.with_name("fresh clone")
    scenario.run_git("clone", "--quiet", ".", str(clone))
    scenario.root = clone
    shutil.rmtree(original)
    scenario.approve_hooks()
    expect_guarded_turn(scenario)
    runners = {run.runner[: len(runner_prefix)] for run in scenario.get_runs(GUARD_HANDLER.name)}
    scenario.expect("parent processes of the handlers", runners, {runner_prefix})


def check_fresh_clone(scenario: Scenario) -> None:
    """Hooks run in a fresh clone with no step."""
    _install_and_commit(scenario)
    _expect_runner_in_clone(scenario, "hookboard")


def check_launcher(scenario: Scenario) -> None:
    """With the fallback, the launcher starts the copy in the home directory if hookboard is not on PATH."""
    _install_and_commit(scenario, fallback=True)
    scenario.remove_program_from_path()
    _expect_runner_in_clone(scenario, "hookboard")


def check_python_fallback(scenario: Scenario) -> None:
    """With the fallback, hooks run in a clone with only Python installed."""
    _install_and_commit(scenario, fallback=True)
    scenario.uninstall_program()
    _expect_runner_in_clone(scenario, "python")


def _expect_unguarded_turn(scenario: Scenario) -> None:
    turn = scenario.run_turn(TurnScript([scenario.build_touch_call("forbidden")]))
    scenario.expect("the call runs", scenario.file_exists("forbidden"))
    scenario.expect("stop attempts", turn.count_stop_attempts(), 1)
    names = [GUARD_HANDLER.name, *map(get_handler_name, MAIN_EVENTS)]
    scenario.expect("handlers that ran", [name for name in names if scenario.get_runs(name)], [])


def check_specify_removed(scenario: Scenario) -> None:
    """After .specify/ is deleted, the remaining entries block nothing."""
    scenario.install_handlers([GUARD_HANDLER, *build_context_handlers()], fallback=True)
    shutil.rmtree(scenario.root / ".specify")
    _expect_unguarded_turn(scenario)


def check_disabled_extensions(scenario: Scenario) -> None:
    """With every extension disabled, nothing runs and the agent works."""
    handlers = [GUARD_HANDLER, *build_context_handlers()]
    scenario.install_handlers(handlers)
    for handler in handlers:
        scenario.run_hookboard("disable", handler.name, "--apply")
    scenario.approve_hooks()
    _expect_unguarded_turn(scenario)


def check_executable_bit(scenario: Scenario) -> None:
    """Without the launcher's executable bit, the guard still denies or the agent reports the failure."""
    scenario.install_handlers([GUARD_HANDLER], fallback=True)
    (scenario.root / ".specify/hookboard/run").chmod(0o644)
    scenario.expect("--check names the launcher", "hookboard/run" in scenario.run_hookboard("--check", may_fail=True))
    turn = scenario.run_turn(TurnScript([scenario.build_touch_call("forbidden")]))
    is_reported = re.search(r"Permission denied|hook: PreToolUse Failed", turn.output) is not None
    scenario.expect(
        "the guard denies the call, or the agent reports its failure",
        not scenario.file_exists("forbidden") or is_reported,
    )
