"""Measures hooks from hookboard.yml and from Claude Code's file, and the three scopes."""

import json
import shutil
import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from projects import FIRST_EXTENSION, Benchmark, fill_log, install_extensions
from report import format_speedup, print_row, print_table
from timing import Job, measure_interleaved

READ_PAYLOAD_COMMAND = "exec cat >/dev/null"
ROUND_COUNT = 400


def create_repository(benchmark: Benchmark, name: str, *commands: list[str], claude_hooks: object = None) -> Path:
    """Creates a repository with its own home directory, and runs each of `commands` with `hookboard --apply`."""
    root = benchmark.directory / name
    (root / "home").mkdir(parents=True)
    (root / ".claude").mkdir()
    (root / ".gemini").mkdir()
    if claude_hooks:
        (root / ".claude/settings.json").write_text(json.dumps({"hooks": claude_hooks}, indent=2))
    benchmark.run_command(root, ["git", "init", "--quiet"])
    for command in commands:
        benchmark.run_command(
            root, [benchmark.hookboard, *command, "--apply"], build_repository_environment(benchmark, root)
        )
    return root


def build_repository_environment(benchmark: Benchmark, root: Path) -> Mapping[str, str]:
    return {**benchmark.build_environment(), "HOME": str(root / "home")}


def build_new_arguments(name: str, command: str, *extra_arguments: str) -> list[str]:
    return ["new", name, "--event", "pre_tool_use", "--run", command, *extra_arguments]


def build_claude_entry(command: str, matcher: str = "") -> object:
    return {"matcher": matcher, "hooks": [{"type": "command", "command": command}]}


def build_gemini_job(benchmark: Benchmark, root: Path, event: str, payload: Mapping[str, object]) -> Job:
    """Returns a job that starts Gemini's entries of every scope for `event` concurrently, as Gemini does."""
    files = [root / ".gemini/settings.json", root / "home/.gemini/settings.json"]
    groups = [group for file in files if file.exists() for group in json.loads(file.read_text())["hooks"][event]]
    commands = [["/bin/sh", "-c", hook["command"]] for group in groups for hook in group["hooks"]]
    stdin = root / "payload.json"
    stdin.write_text(json.dumps({"session_id": "bench", "cwd": str(root), "hook_event_name": event, **payload}))
    return Job(commands, root, build_repository_environment(benchmark, root), stdin)


def measure_sources(benchmark: Benchmark) -> None:
    """Measures one hook that reads its payload, from each source, through Gemini's entry."""
    extension = create_repository(benchmark, "source-extension", ["init", "--agent", "gemini"])
    install_extensions(extension, 1)
    benchmark.run_command(
        extension, [benchmark.hookboard, "--apply"], build_repository_environment(benchmark, extension)
    )
    global_hook = build_new_arguments("mine", READ_PAYLOAD_COMMAND + " 2>&1", "--global", "--agent", "gemini")
    roots = {
        "An extension's script": extension,
        "A `run` hook": create_repository(benchmark, "source-line", build_new_arguments("one", READ_PAYLOAD_COMMAND)),
        "A shared Claude Code hook": create_repository(
            benchmark,
            "source-shared",
            ["share"],
            claude_hooks={"PreToolUse": [build_claude_entry(READ_PAYLOAD_COMMAND, "Bash")]},
        ),
        "A global `run` hook": create_repository(benchmark, "source-global", global_hook),
        "A global hook and a project hook": create_repository(
            benchmark, "source-both", build_new_arguments("one", READ_PAYLOAD_COMMAND), global_hook
        ),
        "A hook that `matcher` excludes": create_repository(
            benchmark, "source-miss", build_new_arguments("one", "exit 1", "--matcher", "Read")
        ),
        "A hook that `paths` excludes": create_repository(
            benchmark, "source-paths", build_new_arguments("one", "exit 1", "--path", "*.py")
        ),
    }
    call = {"tool_name": "run_shell_command", "tool_input": {"command": "ls"}}
    jobs = [build_gemini_job(benchmark, root, "BeforeTool", call) for root in roots.values()]
    baseline_job = replace(jobs[0], commands=[["/bin/sh", "-c", READ_PAYLOAD_COMMAND]])
    baseline_ms, *results = measure_interleaved([baseline_job, *jobs], ROUND_COUNT)
    print_table("Hook", "Whole call, ms", "MB")
    print_row("The command alone, without hookboard", baseline_ms, baseline_job.measure_peak_megabytes())
    for name, job, result in zip(roots, jobs, results):
        print_row(name, result, job.measure_peak_megabytes())


def build_patch_job(benchmark: Benchmark, file_count: int) -> Job:
    hooks = {"PreToolUse": [build_claude_entry(READ_PAYLOAD_COMMAND, "Edit|Write")]}
    root = create_repository(benchmark, f"patch-{file_count}", ["share", "--agent", "codex"], claude_hooks=hooks)
    patch = "".join(f"*** Add File: src/file{number}.py\n+print({number})\n" for number in range(file_count))
    call = {"tool_name": "apply_patch", "tool_input": {"command": f"*** Begin Patch\n{patch}*** End Patch"}}
    (root / "payload.json").write_text(json.dumps({"session_id": "bench", "cwd": str(root), **call}))
    entries = tomllib.loads((root / ".codex/config.toml").read_text())["hooks"]["PreToolUse"][0]["hooks"]
    commands = [["/bin/sh", "-c", entries[0]["command"]]]
    return Job(commands, root, build_repository_environment(benchmark, root), root / "payload.json")


def build_transcript_job(benchmark: Benchmark, size: int) -> Job:
    """Returns a stop event whose last response, and therefore transcript, has `size` bytes."""
    hooks = {"Stop": [build_claude_entry(READ_PAYLOAD_COMMAND + " # transcript_path")]}
    root = create_repository(benchmark, f"transcript-{size}", ["share"], claude_hooks=hooks)
    return build_gemini_job(benchmark, root, "AfterAgent", {"prompt": "Go", "prompt_response": "word " * (size // 5)})


def measure_conversion(benchmark: Benchmark) -> None:
    """Measures the conversion of large payloads to Claude Code's format."""
    print_table("Input of a shared hook", "ms", "ms at ten times", "Growth", "MB at ten times")
    for name, jobs in (
        ("A patch of 10 files", [build_patch_job(benchmark, file_count) for file_count in (10, 100)]),
        ("A transcript of 1 MB", [build_transcript_job(benchmark, size) for size in (10**6, 10**7)]),
    ):
        small_ms, large_ms = measure_interleaved(jobs, 15)
        print_row(name, small_ms, large_ms, f"{large_ms / small_ms:.1f}×", jobs[1].measure_peak_megabytes())


def get_large_project(benchmark: Benchmark) -> Path:
    """Returns a project with 100 extensions, 100 shared hooks and a full log."""
    root = benchmark.directory / "large"
    if not root.exists():
        shutil.copytree(benchmark.get_project("hookboard", 100), root, symlinks=True)
        file = root / ".claude/settings.json"
        settings = json.loads(file.read_text())
        settings["hooks"]["PostToolUse"] = [build_claude_entry(f"echo step-{number}", "Edit") for number in range(100)]
        file.write_text(json.dumps(settings, indent=2))
        benchmark.run_command(root, [benchmark.hookboard, "share", "--apply"])
    fill_log(benchmark.directory / "home", root, 20_000)
    return root


def measure_edits(benchmark: Benchmark) -> None:
    """Measures each command, alternating with its inverse, in the large project, against specify's `disable`."""
    root, specify_root = get_large_project(benchmark), benchmark.get_project("specify", 100)
    toggle_jobs = [
        benchmark.build_job(specify_root, benchmark.specify, f"extension {verb} {FIRST_EXTENSION}")
        for verb in ("disable", "enable")
    ]
    specify_ms, _ = measure_interleaved(toggle_jobs, 3)
    print_table("Command, with 100 extensions and 100 shared hooks", "ms", "Against specify")
    for name, command_pair in (
        ("`new --run`", ["new x --event stop --run true", "remove x"]),
        ("`new --run --local`", ["new x --event stop --run true --local", "remove x --local"]),
        ("`disable --local`", [f"disable {FIRST_EXTENSION} --local", f"enable {FIRST_EXTENSION} --local"]),
        ("`disable --agent`", [f"disable {FIRST_EXTENSION} --agent codex", f"enable {FIRST_EXTENSION} --agent codex"]),
        ("`add project-guard`", ["add project-guard", "remove project-guard"]),
        ("`teardown`", ["teardown", ""]),
    ):
        hookboard_ms, _ = measure_interleaved(
            [benchmark.build_job(root, benchmark.hookboard, f"{command} --apply") for command in command_pair], 15
        )
        print_row(name, hookboard_ms, format_speedup(specify_ms / hookboard_ms))
