"""Rules in hookboard.yml. Every call here is harmless if a rule allows it."""

from harness.protocol import Json
from harness.scenario import Scenario
from harness.turn import TurnScript

RULES: dict[str, Json] = {
    "pnpm": {"commands": ["npm install"], "deny": "Use pnpm."},
    "main": {"commands": ["git commit", "git push"], "branches": ["main"], "deny": "Create a branch first."},
    "schema": {"paths": ["/migrations/"], "ask": "Migrations are append-only."},
    "debug": {"paths": ["*.ts"], "text": r"console\.log\(", "context": "Remove debug output before you stop."},
    "push": {"commands": ["git push"], "run": "echo type-error-$((6 * 7)); exit 1"},
    "format": {"event": "post_tool_use", "paths": ["*.py"], "run": 'printf "%s\\n" "$@" >> formatted'},
    "unit": {"event": "stop", "paths": ["*.py"], "run": 'printf "%s\\n" "$@" >> tested'},
    "docs": {"event": "stop", "paths": ["*.md"], "run": "touch documented"},
}


def check_rules(scenario: Scenario) -> None:
    """Rules deny and add context, and hooks with `paths` receive a file that `sed -i` has changed."""
    scenario.install_inline_hooks(RULES)
    agent, root = scenario.agent, scenario.root
    for name in ("web/index.html", "app.py", "README.md"):
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text("old\n")
    scenario.run_git("symbolic-ref", "HEAD", "refs/heads/main")
    scenario.run_git("add", "--all")
    scenario.run_git("commit", "--message=Start")
    # Each command that a rule stops would leave a marker file, and `false &&` keeps its effect from happening.
    commands = [
        "touch installed; false && cd web && npm -s install",
        "touch committed-on-main; false && git commit",
        "git switch -c topic",
        "touch committed-on-topic; false && git commit -m 'Stop using npm install'; true",
        "touch pushed; false && git push",
        "cd . && sed -i s/old/new/ app.py",
    ]
    steps = [*map(agent.build_shell_call, commands), agent.build_write_call(root / "app.ts", "console.log(1)")]
    turn = scenario.run_turn(TurnScript(steps))

    for marker, reason in (
        ("installed", "Use pnpm"),
        ("committed-on-main", "Create a branch first"),
        ("pushed", "type-error-42"),
    ):
        scenario.expect(f"the call that writes {marker} runs", scenario.file_exists(marker), False)
        scenario.expect(f"the model receives `{reason}`", turn.count_in_requests(reason) > 0)
    scenario.expect("a commit on another branch is allowed", scenario.file_exists("committed-on-topic"))
    scenario.expect("a context rule lets the write happen", scenario.file_exists("app.ts"))
    scenario.expect("the context reaches the model", turn.count_in_requests("Remove debug output") > 0)
    scenario.expect("the files after `sed -i`", scenario.read_file("formatted"), "app.py\n")
    if scenario.has_event("stop"):
        scenario.expect("the files at the stop", scenario.read_file("tested"), "app.py\n")
        scenario.expect("a stop hook runs for unchanged files", scenario.file_exists("documented"), False)


def check_ask_rule(scenario: Scenario) -> None:
    """A rule that asks stops an edit by `sed -i`. Some agents then end a headless turn."""
    scenario.install_inline_hooks(RULES)
    (scenario.root / "migrations").mkdir()
    (scenario.root / "migrations/1.sql").write_text("old\n")
    call = scenario.agent.build_shell_call("cd . && sed -i s/old/new/ migrations/1.sql")
    scenario.run_turn(TurnScript([call]), may_fail=True)
    scenario.expect("the rule's log record", '"schema"' in (scenario.home / ".hookboard/log.jsonl").read_text())
    scenario.expect("the migration", scenario.read_file("migrations/1.sql"), "old\n")
