"""Tests the shipped guards behind the entries that specify writes after a teardown."""

import json
import os
import sys

from support import ProjectTestCase, find_executable


class GuardAfterTeardownTest(ProjectTestCase):
    def setUp(self):
        super().setUp()
        self.init_with_specify("claude")
        self.run_hookboard("add project-guard --apply")
        self.run_hookboard("teardown --apply")
        self.run_specify("extension disable project-guard")
        self.run_specify("extension enable project-guard")
        self.assertIn(("pre_tool_use", "speckit.project-guard.check", 10), self.read_specify_handlers("claude"))

    def call_dispatcher(self, command_line, search_path, exit_code):
        self.environment["PATH"] = search_path
        payload = json.dumps({"tool_name": "Bash", "tool_input": {"command": command_line}}).encode()
        arguments = (".specify/events.py", "speckit.project-guard.check", "pre_tool_use")
        return self.run_command(sys.executable, *arguments, payload=payload, exit_code=exit_code)

    def test_dispatcher_runs_guard_through_hookboard(self):
        search_path = os.path.dirname(find_executable("HOOKBOARD"))
        self.call_dispatcher("ls", search_path, 0)
        self.assertIn("git reset --hard", self.call_dispatcher("git reset --hard", search_path, 2).stderr)

    def test_dispatcher_denies_without_hookboard(self):
        (self.temporary_directory / "home/.hookboard/bin/hookboard").unlink(missing_ok=True)
        self.assertIn("hookboard is not installed", self.call_dispatcher("ls", str(self.root), 2).stderr)
