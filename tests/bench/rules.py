"""Measures a hook call with 100 rules against one with project-guard."""

import json
from pathlib import Path

from hook_sources import build_repository_environment, create_repository
from projects import Benchmark, get_hook_commands
from report import print_row, print_table
from timing import Job, measure_interleaved

CALLS = {
    "`git status --short`": ("Bash", {"command": "git status --short"}),
    "`npm test 2>&1 \\| tee test.log`": ("Bash", {"command": "npm test 2>&1 | tee test.log"}),
    "`git reset --hard`, which both deny": ("Bash", {"command": "git reset --hard"}),
    "A write of 2 KB to `src/app.ts`": ("Write", {"file_path": "src/app.ts", "content": "const a = 1;\n" * 160}),
}


def build_rules(count: int) -> dict[str, object]:
    """Returns `count` rules, with equally many of each usual combination of conditions."""
    rules: dict[str, object] = {"reset": {"commands": ["git reset --hard"], "deny": "Use git stash."}}
    for index in range(1, count):
        variants = (
            {"commands": [f"tool{index} run|drop"], "deny": "Use the task runner."},
            {"commands": [f"git command{index}"], "branches": ["main"], "deny": "Create a branch first."},
            {"paths": [f"/generated{index}/", f"*.lock{index}"], "ask": "This file is generated."},
            {"paths": ["*.ts"], "text": rf"\bdebug{index}\(", "context": "Remove debug output."},
        )
        rules[f"rule{index}"] = variants[index % len(variants)]
    return rules


def create_project(benchmark: Benchmark, name: str, keys: dict[str, object]) -> Path:
    root = create_repository(benchmark, name)
    (root / "hookboard.yml").write_text(json.dumps({"agents": ["claude"], **keys}))
    benchmark.run_command(root, [benchmark.hookboard, "--apply"], build_repository_environment(benchmark, root))
    return root


def measure_rules(benchmark: Benchmark) -> None:
    print_table("Call", "100 rules, ms", "project-guard, ms", "Ratio")
    roots = [
        create_project(benchmark, "rules", {"hooks": build_rules(100)}),
        create_project(benchmark, "rules-baseline", {"guard": True}),
    ]
    for label, (tool, arguments) in CALLS.items():
        jobs = []
        for root in roots:
            call = {"hook_event_name": "PreToolUse", "tool_name": tool, "tool_input": arguments}
            payload = root / "payload.json"
            payload.write_text(json.dumps({"session_id": "bench", "cwd": str(root), **call}))
            env = {**build_repository_environment(benchmark, root), "CLAUDE_PROJECT_DIR": str(root)}
            jobs.append(Job(get_hook_commands(root, tool), root, env, payload))
        rules_ms, guard_ms = measure_interleaved(jobs, 1000)
        print_row(label, rules_ms, guard_ms, f"{rules_ms / guard_ms:.2f}×")
