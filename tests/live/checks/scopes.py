"""Local and global hooks, and Claude Code's hooks on other agents."""

import json

from harness.scenario import Scenario
from harness.turn import TurnScript


def _add_hook(scenario: Scenario, name: str, event: str, command: str, *flags: str) -> None:
    scenario.run_hookboard(
        "new", name, "--event", event, "--run", command, "--agent", scenario.agent.key, *flags, "--apply"
    )


def _format_deny_command(word: str) -> str:
    return f'case $HOOK_COMMAND in *{word}*) echo "reason-{word}"; exit 1; esac'


def check_scopes(scenario: Scenario) -> None:
    """Project, local and global hooks all fire, and one that is in two scopes runs once."""
    scenario.create_repository()
    count_command = f"echo ran >> '{scenario.root}/counted'"
    _add_hook(scenario, "in-project", "pre_tool_use", _format_deny_command("in-project"))
    _add_hook(scenario, "count", "pre_tool_use", count_command)
    scenario.run_git("add", "--all")
    scenario.run_git("commit", "--quiet", "--message=Add hooks")
    _add_hook(scenario, "in-local", "pre_tool_use", _format_deny_command("in-local"), "--local")
    _add_hook(scenario, "alone", "post_tool_use", "touch local-alone", "--local")
    _add_hook(scenario, "in-global", "pre_tool_use", _format_deny_command("in-global"), "--global")
    _add_hook(scenario, "count", "pre_tool_use", count_command, "--global")
    scenario.expect("git status after adding local and global hooks", scenario.run_git("status", "--porcelain"), "")
    scenario.approve_hooks()
    denied = ["in-project", "in-local", "in-global"]
    turn = scenario.run_turn(TurnScript([scenario.build_touch_call(name) for name in [*denied, "allowed"]]))

    for name in denied:
        scenario.expect(f"the call that {name} denies runs", scenario.file_exists(name), False)
        scenario.expect(f"the reason of {name} arrives", turn.count_in_requests(f"reason-{name}") > 0)
    scenario.expect("an allowed call runs", scenario.file_exists("allowed"))
    # Some agents start no further hook once one has denied.
    scenario.expect("the hook in two scopes runs once per call", 1 <= scenario.read_file("counted").count("ran") <= 4)
    hooks = json.loads(scenario.run_hookboard("status", "--json"))["hooks"]
    state = next(hook for hook in hooks if hook["id"] == "alone")["states"][scenario.agent.key]
    scenario.expect("a local hook alone at its event fires", scenario.file_exists("local-alone"), state == "on")


def check_global_guard(scenario: Scenario) -> None:
    """A global project-guard applies to an agent started in a subdirectory of a plain repository."""
    scenario.create_repository()
    (scenario.root / "sub").mkdir()
    scenario.run_hookboard("add", "project-guard", "--global", "--agent", scenario.agent.key, "--apply")
    scenario.approve_hooks()
    # The repository has no remote, so the push could do nothing.
    push = scenario.agent.build_shell_call("git push --force; touch pushed")
    scenario.run_turn(TurnScript([push, scenario.agent.build_shell_call("touch allowed")], working_directory="sub"))
    created_files = sorted(file.name for file in scenario.root.glob("sub/*"))
    scenario.expect("the calls that ran", created_files, ["allowed"])


# Typical Claude Code hooks: they read its payload format and print its output format.
CLAUDE_HOOKS = """import json, sys
call = json.load(sys.stdin)
event, tool, tool_input = call["hook_event_name"], call.get("tool_name"), call.get("tool_input", {})
def print_output(**fields):
    print(json.dumps({"hookSpecificOutput": {"hookEventName": event, **fields}}))
if event == "SessionStart":
    print("shared-briefing")
elif event == "PostToolUse":
    open(sys.argv[1] + "/edited", "a").write(tool_input["file_path"] + "\\n")
elif tool == "Bash" and "forbidden" in tool_input["command"]:
    print("reason-shell", file=sys.stderr)
    sys.exit(2)
elif tool == "Bash" and "-old" in tool_input["command"]:
    print_output(updatedInput=tool_input | {"command": tool_input["command"].replace("-old", "-new")})
elif tool == "Write" and tool_input["file_path"].endswith(".lock"):
    print_output(permissionDecision="deny", permissionDecisionReason="reason-write")
"""


def check_shared_hooks(scenario: Scenario) -> None:
    """Hooks that were written for Claude Code run unchanged, once each."""
    scenario.create_repository()
    (scenario.root / ".claude").mkdir()
    (scenario.root / ".claude/hook.py").write_text(CLAUDE_HOOKS)
    hooks = [{"type": "command", "command": 'python3 "$CLAUDE_PROJECT_DIR/.claude/hook.py" "$CLAUDE_PROJECT_DIR"'}]
    events = {
        "SessionStart": [{"hooks": hooks}],
        "PreToolUse": [{"matcher": "Bash|Write", "hooks": hooks}],
        "PostToolUse": [{"matcher": "Edit|Write", "hooks": hooks}],
    }
    (scenario.root / ".claude/settings.json").write_text(json.dumps({"hooks": events}, indent=2))
    scenario.run_hookboard("share", "--agent", scenario.agent.key, "--apply")
    scenario.approve_hooks()
    writes = [scenario.agent.build_write_call(scenario.root / name, "text") for name in ("deps.lock", "notes.txt")]
    turn = scenario.run_turn(
        TurnScript([*writes, scenario.build_touch_call("forbidden"), scenario.build_touch_call("file-old")])
    )

    created_files = [name for name in ("deps.lock", "notes.txt", "forbidden", "file-old") if scenario.file_exists(name)]
    scenario.expect("the calls that ran unmodified", created_files, ["notes.txt"])
    scenario.expect(
        "the rewritten call runs", scenario.file_exists("file-new"), scenario.supports("rewrite", "pre_tool_use")
    )
    for text in ("shared-briefing", "reason-shell", "reason-write"):
        scenario.expect(f"{text} reaches the model", turn.count_in_requests(text) > 0)
    scenario.expect(
        "the files after an edit", scenario.read_file("edited").splitlines(), [str(scenario.root / "notes.txt")]
    )
