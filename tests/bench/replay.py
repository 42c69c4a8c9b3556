"""Times `hookboard replay` on generated transcripts, and prints a Markdown table. Linux only."""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from projects import build_static_release
from report import print_row, print_table
from timing import Job, measure_interleaved

HOOK_FILE_TEXT = r"""agents: [claude, codex]
guard: true
hooks:
  pnpm: {commands: [npm install], deny: Use pnpm.}
  main: {commands: [git commit, git push], branches: [main], deny: Create a branch first.}
  schema: {paths: [/migrations/], ask: Migrations are append-only.}
  debug: {paths: ["*.ts"], text: 'console\.log\(', context: Remove debug output.}
"""
COMMANDS = ["git status --short src/{}.ts", "cd web && npm test -- case{} 2>&1 | tail -20", "grep -rn name{} src"]
SOURCE_LINE = 'export const value = compute("text", 42);\n'
# The tool's result makes up most of a transcript.
RESULT_TEXT = SOURCE_LINE * 100
MATCH_INTERVAL = 500


def generate_records(root: Path, index: int) -> Iterator[object]:
    """Yields Claude Code's records for the call `index`. The calls alternate between a command, a read and an edit."""
    file_path = f"{root}/src/module{index % 200}.ts"
    command = "npm install" if index % MATCH_INTERVAL == 0 else COMMANDS[index // 3 % len(COMMANDS)].format(index)
    tool, arguments = [
        ("Bash", {"command": command}),
        ("Read", {"file_path": file_path}),
        ("Edit", {"file_path": file_path, "old_string": f"// {index}\n", "new_string": SOURCE_LINE * 4}),
    ][index % 3]
    common = {"cwd": str(root), "gitBranch": "topic", "timestamp": datetime.now(UTC).isoformat()}
    call = {"type": "tool_use", "id": f"toolu_{index}", "name": tool, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": f"toolu_{index}", "content": RESULT_TEXT}
    yield {"type": "assistant", "message": {"role": "assistant", "content": [call]}, **common}
    yield {"type": "user", "message": {"role": "user", "content": [result]}, **common}


def write_transcripts(home: Path, root: Path, megabytes: int, file_count: int) -> None:
    directory = home / ".claude/projects/shop"
    directory.mkdir(parents=True)
    index = 0
    for file_index in range(file_count):
        with (directory / f"{file_index}.jsonl").open("wb") as file:
            while file.tell() < megabytes * 1_000_000 // file_count:
                file.writelines(f"{json.dumps(record)}\n".encode() for record in generate_records(root, index))
                index += 1


def measure_replay(directory: Path, hookboard: Path, megabytes: int, round_count: int) -> None:
    root = directory / "shop"
    (root / "src").mkdir(parents=True)
    (root / "hookboard.yml").write_text(HOOK_FILE_TEXT)
    subprocess.run(["git", "init", "--quiet"], cwd=root, check=True)
    print_table("Transcripts", "Calls", "Matches", "ms", "Peak memory, MB")
    cases = [
        (f"{megabytes // 10} MB in 10 files", root, megabytes // 10, 10),
        (f"{megabytes} MB in 100 files", root, megabytes, 100),
        (f"{megabytes} MB in one file", root, megabytes, 1),
        (f"{megabytes} MB of another repository", directory / "other", megabytes, 100),
    ]
    for label, session_root, size, file_count in cases:
        with tempfile.TemporaryDirectory(dir=directory) as home:
            write_transcripts(Path(home), session_root, size, file_count)
            argv, env = [str(hookboard), "replay", "--json"], {"HOME": home, "PATH": "/usr/bin:/bin"}
            report = json.loads(subprocess.check_output(argv, cwd=root, env=env))
            job = Job([argv], root, env)
            (milliseconds,) = measure_interleaved([job], round_count)
            print_row(label, report["calls"], len(report["matches"]), milliseconds, job.measure_peak_megabytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hookboard", type=Path, help="default: a new static release build")
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    hookboard = (options.hookboard or build_static_release()).resolve()
    with tempfile.TemporaryDirectory() as directory:
        measure_replay(Path(directory).resolve(), hookboard, options.megabytes, options.rounds)


if __name__ == "__main__":
    main()
