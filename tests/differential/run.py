#!/usr/bin/env python3
"""Runs the same probe hooks under real Claude Code and, through hookboard, under other agents, and compares.

It uses the harness of tests/live, and has the same requirements. Each agent runs two turns.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
sys.path.insert(0, str(SCRIPT_DIRECTORY.parent / "live"))

from harness.installation import ensure_installed
from harness.model import PROMPT
from harness.protocol import Json
from harness.scenario import Scenario, wait_until
from harness.turn import Turn, TurnScript, is_isolated, restart_isolated

from agents import AGENTS

# Each of these hooks responds to its own shell call. probe.py defines the outputs.
PRE_TOOL_OUTPUTS = [
    "exit2",
    "exit2stdout",
    "exit1",
    "deny",
    "denyexit1",
    "block",
    "bareblock",
    "topdeny",
    "unnamed",
    "prefixed",
    "malformed",
    "timeout",
    "text",
    "data",
    "echo",
    "context",
    "rewrite",
    "message",
]
POST_TOOL_OUTPUTS = ["exit2", "block", "text", "context"]
# These hooks only record which of the last calls they match.
FILTERS: dict[str, tuple[str, Json]] = {
    "all": ("*", {}),
    "lower": ("bash", {}),
    "substring": ("Bas", {}),
    "regex": ("^Wri.e$", {}),
    "commas": ("Bash, Write", {}),
    "notebook": ("NotebookEdit", {}),
    "ifbare": ("", {"if": "Write"}),
    "ifsecond": ("Bash", {"if": "Bash(echo second *)"}),
    "ifcolon": ("Bash", {"if": "Bash(cat:*)"}),
    "ifquoted": ("Bash", {"if": "Bash(git *)"}),
    "ifwrite": ("", {"if": "Write(*.txt)"}),
    "ifedit": ("", {"if": "Edit(*.txt)"}),
    "ifdirectory": ("", {"if": "Write(/src/**)"}),
    "ifother": ("", {"if": "Write(*.py)"}),
    "async": ("Bash", {"async": True}),
}
LAST_CALLS_MARKER = "last-calls"
# The hook with each of these rules records which of CONDITION_COMMANDS it runs for.
CONDITIONS = {"commit": "Bash(git commit*)", "git": "Bash(git *)", "push": "Bash(git push *)"}
CONDITION_COMMANDS = [
    'ls "$HOME/x"',
    'ls "$PWD/x"',
    "ls $UNKNOWN",
    "ls $(pwd)",
    "ls; ls $UNKNOWN",
    'ls; F=a; ls "$F"',
    'F=a; ls "$F"',
    "X=commit; git $X",
    'git status "$HOME"',
    'ls "$HOME/x" || git commit',
    "env -u A git commit",
    "timeout -s KILL 5 git push origin",
    "git commit -m \"$(cat <<'EOF'\nmessage\nEOF\n)\"",
    "cat <<'EOF'\ngit commit\nEOF",
]
# The `env` of the user-level, the project's and the personal settings.
USER_ENV = {"PROBE_USER": "user", "PROBE_PROJECT": "user", "PROBE_PERSONAL": "user"}
PROJECT_ENV = {"PROBE_PROJECT": "$HOME", "PROBE_PERSONAL": "project", "PROBE_NUMBER": 5, "CLAUDECODE": "7"}
PERSONAL_ENV = {"PROBE_PERSONAL": "personal"}
ENVIRONMENT_VARIABLES = ("CLAUDE_PROJECT_DIR", "CLAUDECODE", "PROBE_NUMBER", *USER_ENV)


def build_settings(records_directory: Path) -> Json:
    events: dict[str, list[Json]] = {}

    def add_hook(event: str, name: str, payload_filter: str = "", matcher: str = "", **fields: object) -> None:
        arguments = [str(SCRIPT_DIRECTORY / "probe.py"), str(records_directory), name, *payload_filter.split()]
        entry = {"type": "command", "command": shlex.join(["python3", "-S", *arguments])}
        if name.endswith("args"):
            entry = {"type": "command", "command": "python3"}
            fields["args"] = [*arguments, "${CLAUDE_PROJECT_DIR}"]
        events.setdefault(event, []).append({"matcher": matcher, "hooks": [entry | fields]})

    for kind in PRE_TOOL_OUTPUTS:
        name = f"before-{kind}"
        timeout = 5 if kind == "timeout" else 120
        add_hook("PreToolUse", name, matcher="Bash", timeout=timeout, **{"if": f"Bash(touch {name}.ran)"})
    for kind in POST_TOOL_OUTPUTS:
        name = f"after-{kind}"
        add_hook("PostToolUse", name, matcher="Bash", **{"if": f"Bash(touch {name}.ran)"})
    for name, (matcher, fields) in FILTERS.items():
        add_hook("PreToolUse", f"filter-{name}", LAST_CALLS_MARKER, matcher, **fields)
    add_hook("PreToolUse", "filter-args", LAST_CALLS_MARKER, "Write")
    for matcher in ("Write", "Write|Edit"):
        add_hook("PreToolUse", "filter-twice", LAST_CALLS_MARKER, matcher)
    add_hook("PostToolUse", "succeeded", LAST_CALLS_MARKER)
    add_hook("PostToolUseFailure", "failed", LAST_CALLS_MARKER)
    for kind in ("text", "context", "exit2", "data"):
        add_hook("SessionStart", f"start-{kind}")
    add_hook("SessionStart", "resumed-text", matcher="resume")
    for kind in ("text", "context"):
        add_hook("UserPromptSubmit", f"prompt-{kind}", matcher="ignored")
    add_hook("Stop", "stop-block")
    return {"env": PROJECT_ENV, "hooks": events}


def write_shared_settings(scenario: Scenario, settings: Json) -> None:
    (scenario.root / ".claude").mkdir()
    (scenario.root / ".claude/settings.json").write_text(json.dumps(settings, indent=2))
    if scenario.agent.key != "claude":
        scenario.run_hookboard("share", "--agent", scenario.agent.key, "--apply")
        scenario.approve_hooks()


def run_condition_probes(scenario: Scenario) -> dict[str, object]:
    """Runs one turn in which every call is denied; returns whether each `if` rule selected each command."""
    scenario.create_repository()
    entries = [
        {"type": "command", "command": f"{{ cat; echo; }} >> {name}.jsonl", "if": rule}
        for name, rule in CONDITIONS.items()
    ]
    entries.append({"type": "command", "command": "echo denied >&2; exit 2"})
    write_shared_settings(scenario, {"hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": entries}]}})
    scenario.run_turn(TurnScript(list(map(scenario.agent.build_shell_call, CONDITION_COMMANDS)), use_server=True))
    observations: dict[str, object] = {}
    for name, rule in CONDITIONS.items():
        lines = filter(None, scenario.read_file(f"{name}.jsonl").splitlines())
        commands = [json.loads(line)["tool_input"]["command"] for line in lines]
        observations |= {f"{rule}: {command!r}": command in commands for command in CONDITION_COMMANDS}
    return observations


def run_probes(scenario: Scenario) -> dict[str, object]:
    """Runs one turn; returns the hooks' inputs and effects, under keys that start with the hook's name."""
    scenario.create_repository()
    agent, root = scenario.agent, scenario.root
    records_directory = scenario.directory / "records"
    records_directory.mkdir()
    (root / "src").mkdir()
    write_shared_settings(scenario, build_settings(records_directory))
    (root / ".claude/settings.local.json").write_text(json.dumps({"env": PERSONAL_ENV}))
    (scenario.home / ".claude").mkdir()
    (scenario.home / ".claude/settings.json").write_text(json.dumps({"env": USER_ENV}))
    responding_hooks = [f"before-{kind}" for kind in PRE_TOOL_OUTPUTS] + [f"after-{kind}" for kind in POST_TOOL_OUTPUTS]
    steps = [agent.build_shell_call(f"touch {name}.ran") for name in responding_hooks]
    steps += [
        agent.build_shell_call(f"true && A=1 echo second '{LAST_CALLS_MARKER}; git x'"),
        agent.build_write_call(root / f"src/{LAST_CALLS_MARKER}.txt", "written"),
        agent.build_shell_call(f"cat missing-{LAST_CALLS_MARKER}"),
    ]
    turn = scenario.run_turn(TurnScript(steps, use_server=True))
    wait_until(lambda: len(list(records_directory.glob("filter-async.*"))) == 2, 10)
    observations: dict[str, object] = dict(collect_observations(scenario, turn, records_directory))
    for name in responding_hooks:
        observations[f"{name}: the tool ran"] = scenario.file_exists(f"{name}.ran")
    observations["before-rewrite: the new call ran"] = scenario.file_exists("new-before-rewrite.ran")
    return observations


def collect_observations(scenario: Scenario, turn: Turn, records_directory: Path) -> Iterator[tuple[str, object]]:
    runs: dict[str, list[Json]] = {}
    for file in sorted(records_directory.iterdir()):
        text = file.read_text().replace(str(scenario.root), "ROOT")
        runs.setdefault(file.name.split(".")[0], []).append(json.loads(text))
    for name, hook_runs in runs.items():
        payloads = [run["payload"] for run in hook_runs]
        yield f"{name}: runs", [payload.get("tool_name", payload["hook_event_name"]) for payload in payloads]
        yield f"{name}: the model received its output", turn.count_in_requests(f"output-{name}-end") > 0
    for run in runs.get("filter-all", []):
        payload = run["payload"]
        arguments = payload["tool_input"]
        label = f"filter-all: {arguments.get('command', 'Write')}"
        yield (
            label,
            [arguments.get("file_path"), arguments.get("content", "").strip(), payload["cwd"], run["directory"]],
        )
        for name in ENVIRONMENT_VARIABLES:
            yield f"{label}: {name}", run["environment"].get(name)
        yield f"{label}: session", run["environment"].get("CLAUDE_CODE_SESSION_ID") == payload["session_id"] != ""
    for payload in (run["payload"] for run in runs.get("succeeded", [])):
        response = payload["tool_response"]
        if "missing" not in json.dumps(payload["tool_input"]):
            yield f"succeeded: {payload['tool_name']}", [response.get(key) for key in ("stdout", "filePath")]
    for payload in (run["payload"] for run in runs.get("failed", [])):
        yield "failed: error", "No such file" in payload["error"]
    if stops := runs.get("stop-block"):
        yield "stop-block: flags", [run["payload"]["stop_hook_active"] for run in stops]
        yield "stop-block: message", "live-answer" in stops[0]["payload"]["last_assistant_message"]
        yield "stop-block: prompt in the transcript", PROMPT in stops[0]["prompt"]
        yield "stop-block: answer in the transcript", "live-answer" in stops[-1]["answer"]
        yield from collect_transcript_observations(stops[-1]["tool_calls"])


def collect_transcript_observations(tool_calls: list[Json]) -> Iterator[tuple[str, object]]:
    """Yields what the stop hook found in the transcript about the last calls."""
    last_calls = [call for call in tool_calls if LAST_CALLS_MARKER in json.dumps(call["input"])]
    failed_calls = [call for call in last_calls if "missing" in json.dumps(call["input"])]
    for index, call in enumerate(call for call in last_calls if call not in failed_calls):
        arguments = call["input"]
        yield f"transcript: call {index}", [call["name"], arguments.get("command"), arguments.get("file_path")]
        yield f"transcript: call {index} is an error", call["result"].get("is_error", False)
        if call["name"] == "Bash":
            yield f"transcript: call {index} has the result", call["result"].get("content")
    for call in failed_calls:
        result = call["result"]
        yield "failed: transcript", [call["input"]["command"], result["is_error"], "No such file" in result["content"]]


def is_unsupported(scenario: Scenario, observation: str) -> bool:
    """Returns whether hookboard reports that the agent lacks the capability behind `observation`."""
    requirements = {
        "before-context: the model": ("context", "pre_tool_use"),
        "before-rewrite": ("rewrite", "pre_tool_use"),
        "start-": ("context", "session_start"),
        "prompt-": ("context", "user_prompt_submit"),
    }
    if observation.startswith(("failed", "succeeded: runs")):
        hooks = json.loads(scenario.run_hookboard("status", "--json"))["hooks"]
        return any(" failed " in hook["run"] and hook["states"][scenario.agent.key] == "unsupported" for hook in hooks)
    return any(
        observation.startswith(prefix) and not scenario.supports(*requirement)
        for prefix, requirement in requirements.items()
    )


def main() -> int:
    other_agents = [name for name in AGENTS if name != "claude"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent", action="append", choices=other_agents, help="default: codex (repeatable)")
    parser.add_argument("--hookboard", type=Path, default=SCRIPT_DIRECTORY.parents[1] / "target/debug/hookboard")
    parser.add_argument(
        "--store", dest="install_directory", metavar="DIR", type=Path, default=Path.home() / ".cache/hookboard-live"
    )
    options = parser.parse_args()
    hookboard, install_directory = options.hookboard.resolve(), options.install_directory.resolve()
    agents = [AGENTS[name] for name in ["claude", *(options.agent or ["codex"])]]
    for agent in agents:
        ensure_installed(agent, install_directory)
    if not is_isolated():
        restart_isolated()

    report = json.loads(subprocess.check_output([hookboard, "agents", "--json"]))
    capabilities = {agent["key"]: agent for agent in report["agents"]}
    temporary_directory = Path(tempfile.mkdtemp(prefix="hookboard-differential-")).resolve()
    scenarios = [
        Scenario(agent, capabilities[agent.key], hookboard, install_directory, temporary_directory / agent.name)
        for agent in agents
    ]
    expected = run_probes(scenarios[0]) | run_condition_probes(scenarios[0])
    scenarios[0].expect("a deny stops the call in Claude Code", expected.get("before-deny: the tool ran"), False)
    for scenario in scenarios[1:]:
        actual = run_condition_probes(scenario) | run_probes(scenario)
        names = sorted(expected.keys() | actual.keys())
        unsupported = [
            observation
            for observation in names
            if actual.get(observation) != expected.get(observation) and is_unsupported(scenario, observation)
        ]
        for observation in names:
            if observation not in unsupported:
                scenario.expect(observation, actual.get(observation), expected.get(observation))
        match_count = sum(actual.get(observation) == expected.get(observation) for observation in names)
        print(
            f"{scenario.agent.name}: {match_count} of {len(names)} observations match; unsupported: {unsupported}",
            flush=True,
        )
    failures = [(scenario, result) for scenario in scenarios for result in scenario.results if not result.passed]
    for scenario, result in failures:
        print(f"- {scenario.agent.name}: {result.text}")
    if failures:
        print(f"kept in {temporary_directory}")
        return 1
    shutil.rmtree(temporary_directory, ignore_errors=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
