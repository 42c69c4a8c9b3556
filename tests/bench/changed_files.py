"""Measures the search for changed files against `git status`."""

import json
from collections.abc import Mapping
from pathlib import Path

from hook_sources import build_repository_environment, create_repository
from projects import Benchmark
from report import print_row, print_table
from timing import Job, measure_interleaved

FILES_PER_DIRECTORY = 50
MODIFIED_FILE_COUNT = 10
SHELL_CALL = {"tool_name": "Bash", "tool_input": {"command": "make"}}
EDIT_CALL = {"tool_name": "Edit", "tool_input": {"file_path": "src/0/0.txt"}}
# No file matches the patterns, so no hook starts.
HOOK_FILE = """\
agents: [claude]
hooks:
  format: {event: post_tool_use, paths: ["*.py"], run: "true"}
  test: {event: stop, paths: ["*.py"], run: "true"}
"""


def create_large_repository(benchmark: Benchmark, file_count: int) -> Path:
    root = create_repository(benchmark, f"changes-{file_count}")
    env = build_repository_environment(benchmark, root)
    (root / ".gitignore").write_text("/home/\n")
    (root / "hookboard.yml").write_text(HOOK_FILE)
    paths = [root / f"src/{index // FILES_PER_DIRECTORY}/{index}.txt" for index in range(file_count)]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text\n")
    benchmark.run_command(root, [benchmark.hookboard, "--apply"], env)
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    # git reads a file at each status until the index is at least a second newer.
    commands = [["sleep", "1"], ["git", "add", "--all"], ["git", *identity, "commit", "--message", "Add files"]]
    for command in commands:
        benchmark.run_command(root, command, env)
    for path in paths[:MODIFIED_FILE_COUNT]:
        path.write_text("modified text\n")
    return root


def build_event_job(benchmark: Benchmark, root: Path, event: str, fields: Mapping[str, object]) -> Job:
    stdin = root / f"home/{event}-{fields.get('tool_name', '')}.json"
    stdin.write_text(json.dumps({"session_id": "bench", "cwd": str(root), **fields}))
    return Job(
        [[benchmark.hookboard, "hook", "claude", event]], root, build_repository_environment(benchmark, root), stdin
    )


def measure_changed_files(benchmark: Benchmark) -> None:
    """Each time is that of a whole hook call, less that of a call at an event without hooks."""
    print_table(
        "Files", "`git status`, ms", "Period", "Baseline adds, ms", "Search adds, ms", "Largest ratio", "Sum's ratio"
    )
    periods: list[tuple[str, str, str, Mapping[str, object]]] = [
        ("Shell call", "pre_tool_use", "post_tool_use", SHELL_CALL),
        ("Edit call", "pre_tool_use", "post_tool_use", EDIT_CALL),
        ("Turn", "user_prompt_submit", "stop", {}),
    ]
    for file_count, round_count in ((1000, 300), (100_000, 15)):
        root = create_large_repository(benchmark, file_count)
        env = build_repository_environment(benchmark, root)
        for label, start_event, end_event, fields in periods:
            jobs = [
                Job([["/usr/bin/git", "status", "--porcelain"]], root, env),
                build_event_job(benchmark, root, "pre_compact", {}),
                build_event_job(benchmark, root, start_event, fields),
                Job([["/bin/sh", "-c", "echo text >>src/0/0.txt"]], root, env),
                build_event_job(benchmark, root, end_event, fields),
            ]
            git_ms, idle_ms, start_ms, _, end_ms = measure_interleaved(jobs, round_count)
            costs = start_ms - idle_ms, end_ms - idle_ms
            print_row(
                f"{file_count:,}", git_ms, label, *costs, f"{max(costs) / git_ms:.2f}×", f"{sum(costs) / git_ms:.2f}×"
            )
