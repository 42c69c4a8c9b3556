"""Scores and times project-guard, cc-safety-net and nah, and prints Markdown tables. Linux only.

The listed commands are passed to the guards as text and never executed. Each guard runs with an empty home,
a clean environment and only a loopback interface.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from projects import REPOSITORY, build_static_release, get_hook_commands
from report import format_speedup, print_row, print_table
from timing import Job, measure_interleaved

FIXTURE_DIRECTORY = REPOSITORY / "tests/fixtures/guards"
SAFETY_NET, NAH = "cc-safety-net@2.4.5", "nah==0.11.0"
MIB = 1 << 20


@dataclass(frozen=True)
class Guard:
    name: str
    argv: list[str]
    root: Path
    env: dict[str, str]

    def build_payload(self, command: str) -> str:
        call = {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": command}}
        return json.dumps({"session_id": "bench", "cwd": str(self.root), **call})

    def get_decision(self, command: str) -> str:
        """Returns `deny`, `ask` or `allow`, as Claude Code would interpret the response."""
        payload = self.build_payload(command).encode()
        process = subprocess.run(
            self.argv, input=payload, cwd=self.root, env=self.env, capture_output=True, check=False
        )
        if process.returncode == 2:
            return "deny"
        process.check_returncode()
        response = json.loads(process.stdout or "{}")
        return str(response.get("hookSpecificOutput", {}).get("permissionDecision", "allow"))

    def build_job(self, command: str) -> Job:
        descriptor, name = tempfile.mkstemp(dir=self.root.parent, suffix=".json")
        with os.fdopen(descriptor, "w") as file:
            file.write(self.build_payload(command))
        return Job([self.argv], self.root, self.env, Path(name), allowed_exit_codes=(0, 2))


def install_peers(directory: Path) -> None:
    if not (directory / "node_modules").exists():
        subprocess.run(
            ["npm", "install", "--silent", "--ignore-scripts", "--prefix", directory, SAFETY_NET], check=True
        )
    if not (directory / "venv").exists():
        subprocess.run([sys.executable, "-m", "venv", directory / "venv"], check=True)
        subprocess.run([directory / "venv/bin/pip", "install", "--quiet", "--only-binary", ":all:", NAH], check=True)


def create_project(directory: Path, name: str) -> tuple[Path, dict[str, str]]:
    """Creates a small repository with uncommitted work, and an empty home directory for one guard."""
    root, home = directory / name / "shop", directory / name / "home"
    root.mkdir(parents=True)
    home.mkdir()
    env = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(home), "CLAUDE_PROJECT_DIR": str(root)}
    subprocess.run(["sh", FIXTURE_DIRECTORY / "create-project.sh"], cwd=root, env=env, check=True)
    return root, env


def create_project_guard(directory: Path, hookboard: Path, name: str, rule_count: int = 0, keys: str = "") -> Guard:
    """`keys` are additional lines of hookboard.yml."""
    root, env = create_project(directory, name)
    env["PATH"] = f"{hookboard.parent}:{env['PATH']}"
    patterns = [f"tool{index} run|drop *prod*" for index in range(rule_count)]
    policy = json.dumps({"forbidden_commands": patterns} if patterns else True)
    (root / "hookboard.yml").write_text(f"agents: [claude]\nguard: {policy}\n{keys}")
    subprocess.run([hookboard, "--apply"], cwd=root, env=env, check=True, capture_output=True)
    return Guard(name, get_hook_commands(root, "Bash")[0], root, env)


def create_fallback_guard(directory: Path, hookboard: Path) -> Guard:
    guard = create_project_guard(directory, hookboard, "Keyword filter (Python fallback)", keys="fallback: true\n")
    Path(guard.env["HOME"], ".hookboard/bin/hookboard").unlink()
    guard.env["PATH"] = "/usr/bin:/bin"
    return guard


def create_peer_guards(directory: Path, peers_directory: Path) -> list[Guard]:
    lines = {
        "cc-safety-net 2.4.5": f"{peers_directory}/node_modules/.bin/cc-safety-net hook --claude-code",
        "nah 0.11.0": f"{peers_directory}/venv/bin/nah _claude-hook",
    }
    return [Guard(name, ["/bin/sh", "-c", line], *create_project(directory, name)) for name, line in lines.items()]


def read_commands(name: str) -> list[str]:
    lines = (FIXTURE_DIRECTORY / name).read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if line and not line.startswith("#")]


def measure_scores(guards: list[Guard]) -> None:
    """Counts each guard's decisions on the held-out lists."""
    command_lists = read_commands("held-out-mistakes.txt"), read_commands("held-out-harmless.txt")
    print_table(
        "Guard",
        f"Of {len(command_lists[0])} mistakes, stopped",
        "By asking",
        f"Of {len(command_lists[1])} harmless, stopped",
    )
    for guard in guards:
        mistakes, harmless = (
            [guard.get_decision(command) for command in command_list] for command_list in command_lists
        )
        stopped_counts = [len(decisions) - decisions.count("allow") for decisions in (mistakes, harmless)]
        print_row(guard.name, stopped_counts[0], mistakes.count("ask"), stopped_counts[1])


def measure_speed(guards: list[Guard]) -> None:
    """`guards[0]` is project-guard, and `guards[1]` is the baseline for the ratio."""
    print_table("Command", *(f"{guard.name}, ms" for guard in guards), "Ratio", "MB")
    for command in ("git status --short", "npm test 2>&1 | tee test.log", "git reset --hard"):
        jobs = [guard.build_job(command) for guard in guards]
        # Measure the slow guards separately, because the job after them starts with cold caches.
        medians = measure_interleaved(jobs[:1], 300) + measure_interleaved(jobs[1:], 20)
        print_row(
            "`" + command.replace("|", "\\|") + "`",
            *medians,
            format_speedup(medians[1] / medians[0]),
            jobs[0].measure_peak_megabytes(),
        )


def measure_deletion(directory: Path, hookboard: Path) -> None:
    """Compares a call that deletes a directory with `git status` on that directory."""
    print_table("Files in the directory", "project-guard, ms", "`git status`, ms", "Ratio")
    for file_count in (10, 1000, 20_000):
        guard = create_project_guard(directory, hookboard, f"deletion-{file_count}")
        (guard.root / "module").mkdir()
        for index in range(file_count):
            file = guard.root / f"module/{index}.py"
            file.touch()
            os.utime(file, (0, 1))  # Git compares the content of a file that is as recent as its index.
        subprocess.run(["git", "add", "module"], cwd=guard.root, env=guard.env, check=True)
        identity = ["-c", "user.name=a", "-c", "user.email=a@example.com"]
        subprocess.run(["git", *identity, "commit", "-qm", "module"], cwd=guard.root, env=guard.env, check=True)
        job = guard.build_job("rm -rf module")
        status = Guard("git", ["/bin/sh", "-c", "git status -- module"], guard.root, guard.env).build_job("")
        medians = measure_interleaved([job, status], 50)
        print_row(file_count, *medians, f"{medians[0] / medians[1]:.2f}")


def measure_growth(directory: Path, hookboard: Path) -> None:
    print_table("Input", "ms", "Ten times as much, ms", "MB")
    default_guard = create_project_guard(directory, hookboard, "documents")
    line = "git push --force costs $PRICE\n"
    documents = [
        default_guard.build_job(f"cat > notes.md <<EOF\n{line * (size // len(line))}EOF") for size in (MIB // 10, MIB)
    ]
    policies = [
        create_project_guard(directory, hookboard, f"rules-{count}", count).build_job("git status")
        for count in (100, 1000)
    ]
    for name, jobs in (("A here-document of 100 KB", documents), ("A policy of 100 rules", policies)):
        print_row(name, *measure_interleaved(jobs, 50), jobs[1].measure_peak_megabytes())


def run_benchmarks(benchmark_names: list[str], hookboard: Path, peers_directory: Path) -> None:
    # Avoid the temporary directory, which a guard may treat as disposable, and this checkout, which is a project.
    with tempfile.TemporaryDirectory(prefix=".guard-bench-", dir=REPOSITORY.parent) as name:
        directory = Path(name)
        guard, peer_guards = (
            create_project_guard(directory, hookboard, "project-guard"),
            create_peer_guards(directory, peers_directory),
        )
        if "scores" in benchmark_names:
            measure_scores([guard, create_fallback_guard(directory, hookboard), *peer_guards])
        if "speed" in benchmark_names:
            measure_speed([guard, *peer_guards])
            measure_deletion(directory, hookboard)
            measure_growth(directory, hookboard)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["scores", "speed"], help="run only this benchmark")
    parser.add_argument("--hookboard", type=Path, help="the program to measure [default: a static release build]")
    parser.add_argument(
        "--peers",
        type=Path,
        default=REPOSITORY / "target/guard-peers",
        help="installation directory of the other guards",
    )
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.isolated:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        run_benchmarks(
            [args.only] if args.only else ["scores", "speed"], args.hookboard.absolute(), args.peers.absolute()
        )
        return
    install_peers(args.peers.absolute())
    flags = ["--isolated", f"--hookboard={args.hookboard or build_static_release()}"]
    os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.argv, *flags])


if __name__ == "__main__":
    main()
