"""Creates the benchmark projects, each in two versions: with hooks written by specify and by hookboard."""

import json
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from timing import Job

REPOSITORY = Path(__file__).resolve().parents[2]
AGENTS = ["claude", "codex", "copilot", "cursor-agent", "gemini", "qwen", "devin", "tabnine", "opencode", "vibe"]
MANIFEST_TEMPLATE = """\
schema_version: "1.0"
extension:
  id: {id}
  name: Extension {id}
  version: "1.0.0"
  description: A guard for the benchmark
requires:
  speckit_version: ">=1.0"
provides:
  commands:
    - name: speckit.{id}.check
      file: commands/check.md
      description: Checks a call
events:
  pre_tool_use:
    command: speckit.{id}.check
    matcher: "{matcher}"
    timeout: 30
  session_start:
    command: speckit.{id}.check
"""
# Only the first extension matches Bash. All match Edit, and none matches Read.
FIRST_MATCHER, OTHER_MATCHER = "Bash|Edit", "Edit"
FIRST_EXTENSION = "ext-0000"


@dataclass
class Benchmark:
    directory: Path
    hookboard: str
    specify: str
    project_cache: dict[tuple[str, int, int], Path] = field(default_factory=dict)

    def build_environment(self, *, with_specify: bool = False, with_hookboard: bool = True) -> dict[str, str]:
        """`python3` on PATH is never a version manager's shim. It can import specify only if `with_specify`."""
        python_directory = Path(self.specify).parent if with_specify else Path(sys.base_prefix, "bin")
        hookboard_prefix = f"{Path(self.hookboard).parent}:" if with_hookboard else ""
        return {
            "PATH": f"{hookboard_prefix}{python_directory}:/usr/bin:/bin",
            "HOME": str(self.directory / ("home" if with_hookboard else "empty-home")),
            "TERM": "xterm-256color",
        }

    def run_command(self, root: Path, argv: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        subprocess.run(
            argv,
            cwd=root,
            env=env or self.build_environment(),
            check=True,
            capture_output=True,
            stdin=subprocess.DEVNULL,
        )

    def build_job(self, root: Path, program: str, arguments: str, allowed_exit_codes: tuple[int, ...] = (0,)) -> Job:
        return Job(
            [[program, *arguments.split()]], root, self.build_environment(), allowed_exit_codes=allowed_exit_codes
        )

    def get_base_project(self) -> Path:
        root = self.directory / "base"
        if not root.exists():
            (self.directory / "home").mkdir(parents=True, exist_ok=True)
            options = ["--integration", AGENTS[0], "--script", "sh", "--ignore-agent-tools"]
            self.run_command(self.directory, [self.specify, "init", "base", *options])
            for agent in AGENTS[1:]:
                self.run_command(root, [self.specify, "integration", "install", agent, "--force"])
            self.run_command(root, ["git", "init", "--quiet"])
        return root

    def get_project(self, tool: str, extension_count: int, settings_bytes: int = 1000) -> Path:
        """Returns a cached project with ten agents whose hooks `tool` has written: `specify`, `hookboard`, or
        `launcher` for hookboard with the fallback."""
        key = (tool, extension_count, settings_bytes)
        if key not in self.project_cache:
            root = self.project_cache[key] = self.directory / "-".join(map(str, key))
            shutil.copytree(self.get_base_project(), root, symlinks=True)
            install_extensions(root, extension_count)
            rules = [f"Bash(npm run task-{index:07}:*)" for index in range(settings_bytes // 38)]
            (root / ".claude/settings.json").write_text(json.dumps({"permissions": {"allow": rules}}, indent=2))
            if tool == "specify":
                for verb in ("disable", "enable"):
                    self.run_command(root, [self.specify, "extension", verb, FIRST_EXTENSION])
            else:
                if tool == "hookboard":
                    (root / "hookboard.yml").write_text("fallback: false\n")
                self.run_command(root, [self.hookboard, "--apply"])
        return self.project_cache[key]

    def write_payload(self, tool: str, size: int) -> Path:
        common_fields = {"session_id": "bench", "cwd": "/project", "hook_event_name": "PreToolUse", "tool_name": tool}
        # A hook denies a command that does not fit in `HOOK_COMMAND`, so another key holds the padding.
        padding = size - len(json.dumps({**common_fields, "tool_input": {"command": "ls", "description": ""}}))
        path = self.directory / f"payload-{tool}-{size}.json"
        path.write_text(json.dumps({**common_fields, "tool_input": {"command": "ls", "description": "x" * padding}}))
        return path


def build_static_release() -> Path:
    subprocess.run(
        ["cargo", "build", "--release", "--locked", "--config", ".cargo/static.toml"], cwd=REPOSITORY, check=True
    )
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    return REPOSITORY / "target" / host / "release/hookboard"


def install_extensions(root: Path, count: int) -> None:
    """Writes the files of `specify extension add` directly, because that command takes minutes for 100 extensions."""
    registry = {}
    for index in range(count):
        name = f"ext-{index:04}"
        directory = root / ".specify/extensions" / name
        (directory / "commands").mkdir(parents=True)
        matcher = FIRST_MATCHER if name == FIRST_EXTENSION else OTHER_MATCHER
        (directory / "extension.yml").write_text(MANIFEST_TEMPLATE.format(id=name, matcher=matcher))
        (directory / "commands/check.md").write_text("---\ndescription: Checks a call\nscripts:\n  sh: check.sh\n---\n")
        (directory / "check.sh").write_text("#!/bin/sh\nexec cat >/dev/null\n")
        (directory / "check.sh").chmod(0o755)
        registry[name] = {
            "version": "1.0.0",
            "source": "local",
            "manifest_hash": "sha256:" + "0" * 64,
            "enabled": True,
            "priority": 10,
            "registered_commands": {},
            "registered_skills": [],
            "installed_at": "2027-01-01T00:00:00+00:00",
        }
    text = json.dumps({"schema_version": "1.0", "extensions": registry}, indent=2)
    (root / ".specify/extensions/.registry").write_text(text)
    installed_yaml = "".join(f"- {name}\n" for name in registry)
    (root / ".specify/extensions.yml").write_text(
        f"installed:\n{installed_yaml}settings:\n  auto_execute_hooks: true\nhooks: {{}}\n"
    )


def get_hook_commands(root: Path, tool: str) -> list[list[str]]:
    """Returns the PreToolUse commands that Claude Code would run for `tool`."""
    groups = json.loads((root / ".claude/settings.json").read_text())["hooks"]["PreToolUse"]
    matching = [group for group in groups if tool in group.get("matcher", tool).split("|")]
    return [["/bin/sh", "-c", hook["command"]] for group in matching for hook in group["hooks"]]


def fill_log(home: Path, root: Path, line_count: int) -> None:
    """Replaces the log in `home` with `line_count` records of the project at `root`."""
    record = {
        "repository": str(root),
        "time": "2027-01-01T00:00:00.000Z",
        "agent": "claude",
        "event": "pre_tool_use",
        "handler": FIRST_EXTENSION,
    }
    line = json.dumps({**record, "tool": "shell", "decision": "allow", "exit": 0, "ms": 1.0}) + "\n"
    (home / ".hookboard").mkdir(parents=True, exist_ok=True)
    (home / ".hookboard/log.jsonl").write_text(line * line_count)
