"""Temporary projects that both specify and hookboard work in.

SPECIFY and HOOKBOARD name the two executables. The tests import PyYAML and jsonschema, which specify's own
environment has.
"""

import atexit
import functools
import http.server
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path

SPECIFY_HOOK_FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/config.toml",
    "copilot": ".github/hooks/speckit.json",
    "cursor-agent": ".cursor/hooks.json",
    "gemini": ".gemini/settings.json",
    "qwen": ".qwen/settings.json",
    "devin": ".devin/hooks.v1.json",
    "tabnine": ".tabnine/agent/settings.json",
    "opencode": ".opencode/plugin/speckit-events.ts",
    "vibe": ".vibe/hooks.toml",
}
HOOKBOARD_HOOK_FILES = {
    **SPECIFY_HOOK_FILES,
    "copilot": ".github/hooks/hookboard.json",
    "opencode": ".opencode/plugin/hookboard.ts",
}
EVENTS = ("session_start", "user_prompt_submit", "pre_tool_use", "post_tool_use", "stop", "session_end")
DISPATCHER = ".specify/events.py"
OVERRIDES = ".specify/integration-events.yml"
REGISTRY = ".specify/extensions/.registry"
INTEGRATION_STATE = ".specify/integration.json"

_EVENT_PATTERN = "|".join(EVENTS)
# These match a handler in one of specify's hook entries, and in its OpenCode plugin.
ENTRY_HANDLER_PATTERN = re.compile(rf"events\.py\\?\"? (\S+) ({_EVENT_PATTERN}) (\d+)")
PLUGIN_HANDLER_PATTERN = re.compile(rf'runEvent\("([^"]+)", "({_EVENT_PATTERN})", [^)]*?(\d+)\)')

_project_cache = {}
_cache_directory = tempfile.TemporaryDirectory()
atexit.register(_cache_directory.cleanup)


def find_executable(variable):
    path = shutil.which(os.environ.get(variable, ""))
    if not path:
        raise RuntimeError(f"set {variable} to the {variable.lower()} executable")
    return os.path.abspath(path)


def build_manifest(name, **sections):
    metadata = {"id": name, "name": name, "version": "1.0.0", "description": "A test"}
    return {
        "schema_version": "1.0",
        "extension": metadata,
        "requires": {"speckit_version": ">=1"},
        "provides": {},
        **sections,
    }


def write_file(path, content, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, indent=2)
    path.write_text(text, encoding="utf-8")
    path.chmod(mode)


def render_command_file(**scripts):
    lines = "".join(f"  {variant}: {line}\n" for variant, line in scripts.items())
    return f"---\ndescription: A test\nscripts:\n{lines}---\n\nDo it.\n"


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class ProjectTestCase(unittest.TestCase):
    """Gives each test an empty project directory, with a space in its name, and a home directory."""

    maxDiff = None

    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.temporary_directory = Path(directory.name).resolve()
        self.root = self.temporary_directory / "my shop"
        self.environment = {}
        self.root.mkdir()
        (self.temporary_directory / "home").mkdir()

    def run_command(self, program, *arguments, exit_code=0, payload=b""):
        excluded_prefixes = ("HOOK", "SPECIFY_", "CLAUDE", "COPILOT", "CODEX", "GIT_", "VIBE")
        env = {name: value for name, value in os.environ.items() if not name.startswith(excluded_prefixes)}
        env.update(HOME=str(self.temporary_directory / "home"), NO_COLOR="1", COLUMNS="200", **self.environment)
        process = subprocess.run(
            [program, *map(str, arguments)], cwd=self.root, env=env, input=payload, capture_output=True, check=False
        )
        process.stdout, process.stderr = process.stdout.decode(), process.stderr.decode()
        if exit_code is not None:
            self.assertEqual(process.returncode, exit_code, process.stdout[-999:] + process.stderr)
        return process

    def run_specify(self, command_line, *extra_arguments, **options):
        process = self.run_command(find_executable("SPECIFY"), *command_line.split(), *extra_arguments, **options)
        # specify exits with code 0 even when it prints these errors.
        for error_text in ("ignoring", "Failed to refresh", "refresh failed"):
            self.assertNotIn(error_text, process.stdout + process.stderr)
        return process

    def run_hookboard(self, command_line, *extra_arguments, **options):
        return self.run_command(find_executable("HOOKBOARD"), *command_line.split(), *extra_arguments, **options)

    def init_with_specify(self, *agents):
        """Creates the project with `specify init`. The result is cached for each tuple of `agents`."""
        shutil.rmtree(self.root)
        if agents in _project_cache:
            shutil.copytree(_project_cache[agents], self.root, symlinks=True)
            return
        self.root.mkdir()
        options = "--here --force --script sh --ignore-agent-tools"
        self.run_specify(f"init {options} --integration {agents[0]}")
        for agent in agents[1:]:
            self.run_specify(f"integration install {agent} --force")
        _project_cache[agents] = Path(tempfile.mkdtemp(dir=_cache_directory.name)) / "project"
        shutil.copytree(self.root, _project_cache[agents], symlinks=True)

    def create_extension(self, name, events=("pre_tool_use", "stop"), aliases=(), **sections):
        """Creates an extension outside the project. Its command prints `name` and appends it to the file `ran`."""
        directory, command = self.temporary_directory / name, f"speckit.{name}.run"
        declaration = {"name": command, "file": "commands/run.md", "aliases": [*aliases]}
        sections.setdefault("provides", {"commands": [declaration]})
        handlers = {event: {"command": command} for event in events}
        write_file(directory / "extension.yml", build_manifest(name, events=handlers, **sections))
        write_file(directory / "commands/run.md", render_command_file(sh="run.sh"))
        write_file(directory / "run.sh", f"#!/bin/sh\necho {name} | tee -a ran\n", 0o755)
        return directory

    def publish_extension(self, directory):
        """Serves version 2 of the extension in `directory` from a loopback catalog, the only one specify queries."""
        handler = functools.partial(QuietHandler, directory=self.temporary_directory)
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        base_url = f"http://127.0.0.1:{server.server_port}"
        write_file(directory / "extension.yml", (directory / "extension.yml").read_text().replace("1.0.0", "2.0.0"))
        shutil.make_archive(directory, "zip", directory)
        entry = {"name": directory.name, "version": "2.0.0", "download_url": f"{base_url}/{directory.name}.zip"}
        write_file(
            self.temporary_directory / "catalog.json", {"schema_version": "1.0", "extensions": {directory.name: entry}}
        )
        self.environment["SPECKIT_CATALOG_URL"] = f"{base_url}/catalog.json"

    def write_file(self, path, content, mode=0o644):
        write_file(self.root / path, content, mode)

    def read_file(self, path):
        return (self.root / path).read_text() if self.exists(path) else ""

    def read_json(self, path):
        return json.loads(self.read_file(path))

    def exists(self, path):
        return os.path.lexists(self.root / path)

    def read_integration_manifest(self, agent):
        return self.read_json(f".specify/integrations/{agent}.manifest.json")

    def snapshot_files(self):
        """Returns a hash for each file outside .specify/, and False for each dangling link and skill directory."""
        paths = (path for path in self.root.rglob("*") if ".specify" not in path.parts)
        paths = (path for path in paths if not path.is_dir() or path.parent.name == "skills")
        return {str(path.relative_to(self.root)): path.is_file() and hash(path.read_bytes()) for path in paths}

    def regenerate_specify_hooks(self):
        """Makes specify rewrite every agent's hooks, by adding an extension without events."""
        empty_extension = self.create_extension("idle", (), hooks={"after_plan": {"command": "x"}})
        self.run_specify("extension add --force --dev", empty_extension)

    def read_hook_files(self):
        """Returns the content of every hook file that either tool writes, keyed by path."""
        paths = {*SPECIFY_HOOK_FILES.values(), *HOOKBOARD_HOOK_FILES.values(), DISPATCHER, OVERRIDES, "opencode.json"}
        hookboard_paths = (self.root / ".specify/hookboard").rglob("*")
        paths |= {
            str(path.relative_to(self.root)) for path in hookboard_paths if path.is_file() and "local" not in path.parts
        }
        return {path: self.read_file(path) for path in paths if self.exists(path)}

    def call_launcher(self, agent, event="pre_tool_use"):
        """Calls the launcher as a hook entry does; returns the names of the extensions that ran, and its stdout."""
        response = self.run_command(self.root / ".specify/hookboard/run", agent, event, payload=b"{}")
        executed = self.read_file("ran").split()
        (self.root / "ran").unlink(missing_ok=True)
        return executed, response.stdout

    def read_specify_handlers(self, agent):
        """Returns the event, command and timeout of each handler that specify wrote for `agent`."""
        pattern = PLUGIN_HANDLER_PATTERN if agent == "opencode" else ENTRY_HANDLER_PATTERN
        matches = pattern.findall(self.read_file(SPECIFY_HOOK_FILES[agent]))
        return [(event, command, int(timeout)) for command, event, timeout in matches]

    def assert_written_by(self, tool, agents):
        for agent in agents:
            has_hookboard_entry = "hookboard" in self.read_file(HOOKBOARD_HOOK_FILES[agent])
            actual = (has_hookboard_entry, bool(self.read_specify_handlers(agent)))
            self.assertEqual(actual, (tool == "hookboard", tool == "specify"), agent)

    def get_specify_findings(self):
        report = self.run_specify("integration status --json", exit_code=None)
        return json.loads(report.stdout)["findings"]

    def assert_no_specify_findings(self):
        # specify also reports these two findings for projects that only it has modified.
        ignored = (("unsafe-multi-install", None), ("managed-file-collision", DISPATCHER))
        findings = self.get_specify_findings()
        findings = [finding for finding in findings if (finding["code"], finding.get("path")) not in ignored]
        self.assertEqual(findings, [])

    def list_specify_extensions(self):
        extensions = json.loads(self.run_specify("extension list --json").stdout)
        return {extension["id"]: extension["enabled"] for extension in extensions}
