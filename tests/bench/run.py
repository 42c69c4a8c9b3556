"""Benchmarks hookboard against specify 1.2.3, and prints the tables of docs/performance.md. Linux only."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import changed_files
import hook_sources
import rules
import terminal_ui
from projects import FIRST_EXTENSION, REPOSITORY, Benchmark, build_static_release, fill_log, get_hook_commands
from report import format_speedup, print_row, print_table
from timing import Job, measure_interleaved

MIB = 1 << 20
READ_ONLY_COMMANDS = {"status": (0,), "--diff": (0,), "--check": (0,), "doctor": (0, 1)}


def build_hook_jobs(benchmark: Benchmark, extension_count: int, tool: str, size: int) -> list[Job]:
    """Returns four jobs: the hooks alone, hookboard's entry, and specify's standalone and installed dispatcher."""
    hookboard_root = benchmark.get_project("hookboard", extension_count)
    specify_root = benchmark.get_project("specify", extension_count)
    matching_count = len(get_hook_commands(specify_root, tool))
    scripts = sorted(hookboard_root.glob(".specify/extensions/*/check.sh"))[:matching_count]
    payload = benchmark.write_payload(tool, size)
    jobs = [Job([[str(script)] for script in scripts], hookboard_root, benchmark.build_environment(), payload)]
    for root, with_specify in ((hookboard_root, False), (specify_root, False), (specify_root, True)):
        env = {**benchmark.build_environment(with_specify=with_specify), "CLAUDE_PROJECT_DIR": str(root)}
        jobs.append(Job(get_hook_commands(root, tool), root, env, payload))
    return jobs


def measure_hooks(benchmark: Benchmark) -> None:
    print_table(
        "Extensions",
        "Matching",
        "Payload",
        "hookboard adds, ms",
        "Standalone adds",
        "Ratio",
        "Installed adds",
        "Ratio",
        "MB",
    )
    cases = [
        (3, "Bash", 200),
        (100, "Bash", 200),
        (3, "Edit", 200),
        (100, "Edit", 200),
        (3, "Bash", 100_000),
        (3, "Bash", MIB),
    ]
    for extension_count, tool, size in cases:
        jobs = build_hook_jobs(benchmark, extension_count, tool, size)
        matching_count = len(jobs[0].commands)
        # Measure the slow dispatchers separately, because the job after them starts with cold caches.
        baseline_ms, overhead_ms = measure_interleaved(jobs[:2], 600 // min(matching_count, 20))
        standalone_ms, installed_ms = (
            time - baseline_ms for time in measure_interleaved(jobs[2:], max(2, 20 // matching_count))
        )
        overhead_ms -= baseline_ms
        ratios = format_speedup(standalone_ms / overhead_ms), format_speedup(installed_ms / overhead_ms)
        print_row(
            extension_count,
            matching_count,
            f"{size:,} B",
            overhead_ms,
            standalone_ms,
            ratios[0],
            installed_ms,
            ratios[1],
            jobs[1].measure_peak_megabytes(),
        )
    print_table("Extensions", "One hook matches: hookboard adds, ms", "None matches: whole call, ms", "MB")
    for extension_count in (3, 100, 1000):
        root = benchmark.get_project("hookboard", extension_count)
        matching_job = Job(
            get_hook_commands(root, "Bash"),
            root,
            {**benchmark.build_environment(), "CLAUDE_PROJECT_DIR": str(root)},
            benchmark.write_payload("Bash", 200),
        )
        baseline_job = replace(matching_job, commands=[[str(root / f".specify/extensions/{FIRST_EXTENSION}/check.sh")]])
        baseline_ms, matched_ms, unmatched_ms = measure_interleaved(
            [baseline_job, matching_job, replace(matching_job, stdin=benchmark.write_payload("Read", 200))], 300
        )
        print_row(extension_count, matched_ms - baseline_ms, unmatched_ms, matching_job.measure_peak_megabytes())


def measure_fallback(benchmark: Benchmark) -> None:
    print_table("Extensions", "Through the launcher, adds ms", "Ratio", "`events.py` adds", "Standalone adds")
    for extension_count in (3, 100):
        baseline_job, direct_job, specify_job, _ = build_hook_jobs(benchmark, extension_count, "Bash", 200)
        root = benchmark.get_project("launcher", extension_count)
        variables = {"CLAUDE_PROJECT_DIR": str(root)}
        launcher_job = replace(
            direct_job, commands=get_hook_commands(root, "Bash"), directory=root, env={**direct_job.env, **variables}
        )
        python_job = replace(launcher_job, env=benchmark.build_environment(with_hookboard=False) | variables)
        baseline_ms, launcher_ms = measure_interleaved([baseline_job, launcher_job], 600)
        python_ms, standalone_ms = (time - baseline_ms for time in measure_interleaved([python_job, specify_job], 40))
        launcher_ms -= baseline_ms
        print_row(extension_count, launcher_ms, format_speedup(standalone_ms / launcher_ms), python_ms, standalone_ms)


def measure_guard(benchmark: Benchmark) -> None:
    """Measures a whole call of Claude Code's entry with `guard: true`, against a shell that starts a no-op."""
    print_table("Command", "Whole call, ms", "`sh -c /bin/true`, ms", "Ratio", "MB")
    root = hook_sources.create_repository(benchmark, "guard", ["add", "project-guard", "--agent", "claude"])
    env = {**hook_sources.build_repository_environment(benchmark, root), "CLAUDE_PROJECT_DIR": str(root)}
    for command in ("git status --short", "npm test 2>&1 | tee test.log", "git reset --hard"):
        call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": command}}
        payload = root / "payload.json"
        payload.write_text(json.dumps({"session_id": "bench", "cwd": str(root), **call}))
        job = Job(get_hook_commands(root, "Bash"), root, env, payload)
        guard_ms, shell_ms = measure_interleaved([job, replace(job, commands=[["/bin/sh", "-c", "/bin/true"]])], 2000)
        label = "`" + command.replace("|", "\\|") + "`"
        print_row(label, guard_ms, shell_ms, f"{guard_ms / shell_ms:.2f}×", job.measure_peak_megabytes())


def measure_commands(benchmark: Benchmark) -> None:
    print_table("Command", "Extensions", "hookboard, ms", "specify, ms", "Ratio")
    for extension_count in (3, 100):
        hookboard_root = benchmark.get_project("hookboard", extension_count)
        specify_root = benchmark.get_project("specify", extension_count)
        verbs = ("disable", "enable")
        hookboard_medians = measure_interleaved(
            [
                benchmark.build_job(hookboard_root, benchmark.hookboard, f"{verb} {FIRST_EXTENSION} --apply")
                for verb in verbs
            ],
            40,
        )
        specify_medians = measure_interleaved(
            [
                benchmark.build_job(specify_root, benchmark.specify, f"extension {verb} {FIRST_EXTENSION}")
                for verb in verbs
            ],
            5,
        )
        for verb, hookboard_ms, specify_ms in zip(verbs, hookboard_medians, specify_medians):
            print_row(
                f"`{verb} --apply`",
                extension_count,
                hookboard_ms,
                specify_ms,
                format_speedup(specify_ms / hookboard_ms),
            )
        (specify_list_ms,) = measure_interleaved(
            [benchmark.build_job(specify_root, benchmark.specify, "extension list")], 7
        )
        hookboard_medians = measure_interleaved(
            [
                benchmark.build_job(hookboard_root, benchmark.hookboard, name, allowed_exit_codes)
                for name, allowed_exit_codes in READ_ONLY_COMMANDS.items()
            ],
            40,
        )
        for name, hookboard_ms in zip(READ_ONLY_COMMANDS, hookboard_medians):
            print_row(
                f"`{name}`",
                extension_count,
                hookboard_ms,
                specify_list_ms,
                format_speedup(specify_list_ms / hookboard_ms),
            )


def measure_ui(benchmark: Benchmark) -> None:
    print_table(
        "Project",
        "First frame, ms",
        "Toggle to redrawn grid, ms",
        "Slowest toggle",
        "Toggle to its diff",
        "Idle, % of a core",
    )
    for name, root in (
        ("3 extensions", benchmark.get_project("hookboard", 3)),
        ("100 extensions", benchmark.get_project("hookboard", 100)),
        ("100 extensions, 100 shared hooks, a 4 MiB log", hook_sources.get_large_project(benchmark)),
        ("1,000 extensions", benchmark.get_project("hookboard", 1000)),
        ("3 extensions, 5 MB of settings", benchmark.get_project("hookboard", 3, 5_000_000)),
    ):
        result = terminal_ui.measure_timings(benchmark.hookboard, root, benchmark.build_environment())
        print_row(
            name, result.first_frame_ms, result.toggle_ms, result.slowest_toggle_ms, result.diff_ms, result.idle_percent
        )


def measure_growth(benchmark: Benchmark) -> None:
    toggle = [f"disable {FIRST_EXTENSION} --apply", f"enable {FIRST_EXTENSION} --apply"]
    extension_projects = [benchmark.get_project("hookboard", extension_count) for extension_count in (100, 1000)]
    settings_projects = [benchmark.get_project("hookboard", 3, size) for size in (500_000, 5_000_000)]
    print_table("Input", "Command", "ms", "ms at ten times", "Growth", "MB", "MB at ten times")
    for name, roots, command_lines in (
        ("100 extensions", extension_projects, ["status"]),
        ("100 extensions", extension_projects, ["doctor"]),
        ("100 extensions", extension_projects, toggle),
        ("500 kB of settings", settings_projects, ["status"]),
        ("500 kB of settings", settings_projects, toggle),
        ("2,000 log lines", [benchmark.get_project("hookboard", 3)] * 2, ["log --lines 0"]),
    ):
        jobs = [
            [benchmark.build_job(root, benchmark.hookboard, line, (0, 1)) for line in command_lines] for root in roots
        ]
        if command_lines[0].startswith("log"):
            for project_jobs, line_count in zip(jobs, (2000, 20_000)):
                home = benchmark.directory / f"log-home-{line_count}"
                fill_log(home, roots[0], line_count)
                project_jobs[0] = replace(project_jobs[0], env={**project_jobs[0].env, "HOME": str(home)})
        small_ms, large_ms = (measure_interleaved(project_jobs, 9)[0] for project_jobs in jobs)
        memory = [max(job.measure_peak_megabytes() for job in project_jobs) for project_jobs in jobs]
        growth_label = f"{large_ms / small_ms:.1f}×"
        print_row(
            name, f"`{command_lines[0].replace(' ' + FIRST_EXTENSION, '')}`", small_ms, large_ms, growth_label, *memory
        )


BENCHMARKS: dict[str, Callable[[Benchmark], None]] = {
    "hooks": measure_hooks,
    "guard": measure_guard,
    "rules": rules.measure_rules,
    "changes": changed_files.measure_changed_files,
    "sources": hook_sources.measure_sources,
    "conversion": hook_sources.measure_conversion,
    "fallback": measure_fallback,
    "commands": measure_commands,
    "edits": hook_sources.measure_edits,
    "ui": measure_ui,
    "growth": measure_growth,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS, help="run only this benchmark (repeatable)")
    parser.add_argument("--hookboard", type=Path, help="the program to measure [default: a static release build]")
    parser.add_argument("--specify", type=Path, help="specify in a virtual environment [default: a new one]")
    args = parser.parse_args()
    # Use target/ because /tmp may be a tmpfs, on which fsync costs nothing.
    (REPOSITORY / "target").mkdir(exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix="bench-", dir=REPOSITORY / "target"))
    try:
        if not args.specify:
            subprocess.run([sys.executable, "-m", "venv", directory / "venv"], check=True)
            subprocess.run([directory / "venv/bin/pip", "install", "--quiet", "specify-cli==1.2.3"], check=True)
        # Measure a copy, as an installation makes. A file that a tool wrote in small pieces maps more slowly.
        (directory / "installed").mkdir()
        hookboard = shutil.copy(args.hookboard or build_static_release(), directory / "installed/hookboard")
        benchmark = Benchmark(
            directory, str(hookboard), str((args.specify or directory / "venv/bin/specify").absolute())
        )
        for name in args.only or BENCHMARKS:
            BENCHMARKS[name](benchmark)
    finally:
        shutil.rmtree(directory)


if __name__ == "__main__":
    main()
