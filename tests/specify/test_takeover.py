"""specify's commands do not affect hookboard's hooks, and specify works as before after a teardown."""

import json
import os
import tomllib

from support import (
    DISPATCHER,
    HOOKBOARD_HOOK_FILES,
    INTEGRATION_STATE,
    OVERRIDES,
    REGISTRY,
    SPECIFY_HOOK_FILES,
    ProjectTestCase,
    render_command_file,
    write_file,
)

THREE_AGENTS = ("claude", "codex", "opencode")
USER_FILES = {
    ".claude/settings.json": '{\n\t"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "mine.sh"}]}]}\n}\n',
    ".codex/config.toml": 'model = "m"\n\n[[hooks.Stop]]\n\n'
    '[[hooks.Stop.hooks]]\ntype = "command"\ncommand = "mine.sh"\n',
}
PIN_OVERRIDES = (
    "# Reviewed.\nintegrations:\n  claude:\n    events:\n      stop: {command: speckit.guard.run, timeout: 7}\n"
)
REINIT_COMMAND = "init --here --force --script sh --ignore-agent-tools --integration claude"


class AllAgentsTests(ProjectTestCase):
    def setUp(self):
        super().setUp()
        self.init_with_specify(*SPECIFY_HOOK_FILES)
        self.run_specify("extension add --dev", self.create_extension("guard"))

    def test_apply_replaces_specify_entries_and_teardown_allows_regeneration(self):
        self.assert_written_by("specify", SPECIFY_HOOK_FILES)
        specify_files = self.read_hook_files()
        changes = json.loads(self.run_hookboard("--check --json", exit_code=1).stdout)["changes"]
        rewritten = {change["path"] for change in changes if change["drift"] == "written_by_specify"}
        self.assertEqual(rewritten, set(SPECIFY_HOOK_FILES.values()))

        self.run_hookboard("--apply")
        self.assert_written_by("hookboard", SPECIFY_HOOK_FILES)
        self.assertEqual(
            set(specify_files) - set(self.read_hook_files()),
            {*SPECIFY_HOOK_FILES.values(), DISPATCHER, "opencode.json"} - {*HOOKBOARD_HOOK_FILES.values()},
        )
        for agent in SPECIFY_HOOK_FILES:
            self.assertFalse(
                set(self.read_integration_manifest(agent)["files"]) & {*specify_files, HOOKBOARD_HOOK_FILES[agent]},
                agent,
            )
        self.assert_no_specify_findings()

        self.run_hookboard("teardown --apply")
        self.assertEqual(self.read_hook_files(), {})
        self.assert_no_specify_findings()
        self.regenerate_specify_hooks()
        self.assertEqual(self.read_hook_files(), specify_files)
        self.run_hookboard("teardown --apply")
        self.assertEqual(self.read_hook_files(), specify_files)

    def test_specify_commands_leave_hook_files_unchanged(self):
        self.run_hookboard("disable guard --agent codex --event stop --apply")
        self.run_hookboard("disable --agent qwen --apply")
        hookboard_files = self.read_hook_files()

        def run_and_assert_unchanged(command_line, *extra_arguments):
            self.run_specify(command_line, *extra_arguments, payload=b"y\n")
            self.assertEqual(self.read_hook_files(), hookboard_files, command_line)

        run_and_assert_unchanged("extension add --dev", self.create_extension("later"))
        self.publish_extension(self.temporary_directory / "later")
        run_and_assert_unchanged("extension update later")
        self.assertEqual(self.read_json(REGISTRY)["extensions"]["later"]["version"], "2.0.0")
        for command_line in (
            "disable later",
            "enable later",
            "set-priority later 3",
            "remove later --force",
            "add later",
        ):
            run_and_assert_unchanged(f"extension {command_line}")
        run_and_assert_unchanged("extension add --force --dev", self.temporary_directory / "guard")
        for agent in SPECIFY_HOOK_FILES:
            run_and_assert_unchanged(f"integration upgrade {agent}")
        run_and_assert_unchanged("integration upgrade claude --force")
        run_and_assert_unchanged("integration upgrade qwen --integration-options=--events=true")
        run_and_assert_unchanged("integration use gemini")
        run_and_assert_unchanged("integration switch copilot")
        for agent in reversed(tuple(SPECIFY_HOOK_FILES)[1:]):
            run_and_assert_unchanged(f"integration uninstall {agent}")
        run_and_assert_unchanged("integration switch gemini")
        run_and_assert_unchanged("integration install codex --force")
        run_and_assert_unchanged(REINIT_COMMAND)
        self.assertEqual(self.call_launcher("claude")[0], ["guard"])


class ThreeAgentsTests(ProjectTestCase):
    def setUp(self):
        super().setUp()
        self.init_with_specify(*THREE_AGENTS)
        for path, text in USER_FILES.items():
            self.write_file(path, text)
        self.run_hookboard("add --apply", self.create_extension("guard"))

    def restore_specify_hooks(self):
        self.run_hookboard("teardown --apply")
        self.regenerate_specify_hooks()
        self.assert_written_by("specify", THREE_AGENTS)

    def test_uninstall_and_teardown_restore_user_files_exactly(self):
        self.regenerate_specify_hooks()
        self.run_specify("integration upgrade claude --force")
        self.run_specify("integration uninstall codex")
        self.run_hookboard("--check", exit_code=1)
        self.run_hookboard("--apply")
        self.assertEqual(self.read_file(SPECIFY_HOOK_FILES["codex"]), USER_FILES[SPECIFY_HOOK_FILES["codex"]])
        self.run_hookboard("teardown --apply")
        self.assertEqual(self.read_file(SPECIFY_HOOK_FILES["claude"]), USER_FILES[SPECIFY_HOOK_FILES["claude"]])

    def test_extension_add_keeps_json_deny_and_defers_new_hooks_until_apply(self):
        self.write_file(
            ".specify/extensions/guard/run.sh", """#!/bin/sh\necho '{"decision": "deny", "message": "no"}'\n""", 0o755
        )
        self.run_specify("extension add --dev", self.create_extension("later"))
        executed, response = self.call_launcher("claude")
        response = json.loads(response)
        self.assertEqual((executed, response["hookSpecificOutput"]["permissionDecision"]), ([], "deny"))
        self.assertIn("later", response["systemMessage"])
        self.run_hookboard("--check", exit_code=1)
        self.run_hookboard("--apply")
        self.assertEqual(self.call_launcher("claude")[0], ["later"])

    def test_extension_disable_and_remove_take_effect_without_apply(self):
        self.run_hookboard(
            "override set speckit.guard.run --agent claude --event pre_tool_use --on-failure deny --apply"
        )
        for command_line, executed in (
            ("disable guard", []),
            ("enable guard", ["guard"]),
            ("remove guard --force", []),
        ):
            self.run_specify(f"extension {command_line}")
            self.assertEqual(
                [self.call_launcher(agent)[0] for agent in THREE_AGENTS], [executed] * len(THREE_AGENTS), command_line
            )
        self.assertEqual(self.call_launcher("claude")[1], "")
        self.run_hookboard("--apply")
        self.assert_written_by(None, THREE_AGENTS)
        self.assertIn("on_failure", self.read_file(OVERRIDES))
        self.assert_no_specify_findings()

    def test_integration_install_writes_no_hooks_until_apply(self):
        self.run_specify("integration install gemini --force")
        self.assert_written_by(None, ["gemini"])
        self.run_hookboard("--check", exit_code=1)
        self.run_hookboard("--apply")
        self.assert_written_by("hookboard", ["gemini"])

    def test_pin_is_hidden_from_specify_until_teardown(self):
        self.write_file(OVERRIDES, PIN_OVERRIDES)
        self.run_hookboard("--apply")
        self.regenerate_specify_hooks()
        self.assert_written_by("hookboard", THREE_AGENTS)
        self.assertEqual(
            [self.call_launcher("claude", event)[0] for event in ("pre_tool_use", "stop")], [[], ["guard"]]
        )
        self.restore_specify_hooks()
        self.assertEqual(self.read_file(OVERRIDES), PIN_OVERRIDES)
        self.assertEqual(self.read_specify_handlers("claude"), [("stop", "speckit.guard.run", 7)])

    def test_handler_that_can_deny_runs_twice_when_both_tools_have_entries(self):
        # specify's dispatcher finds a command by its file's name.
        self.write_file(".specify/extensions/guard/commands/speckit.guard.run.md", render_command_file(sh="run.sh"))
        (self.root / OVERRIDES).unlink()
        self.regenerate_specify_hooks()
        self.assertTrue(all(self.read_specify_handlers(agent) for agent in THREE_AGENTS))
        configs = (
            self.read_json(SPECIFY_HOOK_FILES["claude"]),
            tomllib.loads(self.read_file(SPECIFY_HOOK_FILES["codex"])),
        )
        for config in configs:
            entries = [entry for group in config["hooks"]["PreToolUse"] for entry in group["hooks"]]
            self.assertEqual(len(entries), 2)
            for entry in entries:
                line = f'export CLAUDE_PROJECT_DIR="$PWD"; {entry["command"]}'
                self.run_command("sh", "-c", line, payload=b'{"tool_name": "Bash"}')
            self.assertEqual(self.read_file("ran"), "guard\nguard\n")
            os.unlink(self.root / "ran")
        self.run_hookboard("--check", exit_code=1)
        self.run_hookboard("--apply")
        self.assert_written_by("hookboard", THREE_AGENTS)
        self.assertFalse(self.exists(DISPATCHER))
        self.assert_no_specify_findings()

    def test_teardown_of_one_agent_lets_specify_write_its_hooks(self):
        self.run_hookboard("teardown --agent codex --apply")
        self.regenerate_specify_hooks()
        self.assert_written_by("specify", ["codex"])
        self.run_hookboard("--apply --agent claude --agent opencode")
        self.assert_written_by("hookboard", ["claude", "opencode"])
        self.assertTrue(self.exists(DISPATCHER))
        self.run_hookboard("--apply")
        self.assertFalse(self.exists(DISPATCHER))
        self.assert_no_specify_findings()

    def test_apply_preserves_user_edits_in_specify_files(self):
        self.write_file("opencode.json", {"plugin": ["mine"], "model": "m"})
        self.restore_specify_hooks()
        self.write_file(DISPATCHER, self.read_file(DISPATCHER) + "# mine\n")
        self.run_hookboard("--apply")
        self.assertIn("# mine", self.read_file(DISPATCHER))
        self.assertEqual(self.read_json("opencode.json"), {"plugin": ["mine"], "model": "m"})
        self.assert_no_specify_findings()

    def test_apply_removes_entries_of_deleted_dispatcher(self):
        self.restore_specify_hooks()
        write_file(self.root / SPECIFY_HOOK_FILES["claude"], "// mine\n" + self.read_file(SPECIFY_HOOK_FILES["claude"]))
        self.run_specify("extension disable guard")
        self.assertFalse(self.exists(DISPATCHER))
        self.assertTrue(self.read_specify_handlers("claude"))
        self.run_hookboard("--apply")
        self.assert_written_by(None, THREE_AGENTS)
        self.assertIn("// mine", self.read_file(SPECIFY_HOOK_FILES["claude"]))
        self.assert_no_specify_findings()

    def test_events_option_is_shared_and_persists_when_other_options_change(self):
        self.run_hookboard("disable --agent codex --apply")
        self.run_specify("integration upgrade codex --integration-options=--skills")
        self.assertNotIn("events", self.read_file(INTEGRATION_STATE))
        self.run_hookboard("--check")
        self.run_specify("integration upgrade opencode --integration-options=--events=false")
        self.run_hookboard("--apply")
        self.assert_written_by(None, ["codex", "opencode"])
        self.run_specify("integration upgrade codex --integration-options=--events=true")
        self.run_hookboard("--apply")
        self.assert_written_by("hookboard", ["claude", "codex"])
        self.run_hookboard("disable --agent claude --apply")
        self.run_hookboard("teardown --apply")
        self.regenerate_specify_hooks()
        self.assert_written_by(None, ["claude", "opencode"])

    def test_extension_enabled_flag_is_shared(self):
        (self.root / REGISTRY).unlink()
        self.run_hookboard("disable guard --apply")
        self.assertEqual(self.list_specify_extensions(), {"guard": False})
        self.run_specify("extension enable guard")
        self.assert_written_by(None, THREE_AGENTS)
        self.run_hookboard("--apply")
        self.assert_written_by("hookboard", THREE_AGENTS)

    def test_undo_restores_specify_files(self):
        self.restore_specify_hooks()
        before = self.read_hook_files()
        self.run_hookboard("--apply")
        self.run_hookboard("undo --apply")
        self.assertEqual(self.read_hook_files(), before)
        self.assert_no_specify_findings()


class AgentsWithoutSpecifyHooksTests(ProjectTestCase):
    """specify installs commands for these agents, but writes no hooks for them."""

    AGENTS = ("droid", "codebuddy", "pi")

    def test_integration_commands_preserve_entries_and_disabled_state(self):
        self.init_with_specify("claude", *self.AGENTS)
        self.run_hookboard("add --apply", self.create_extension("guard"))
        self.run_hookboard("disable --agent droid --apply")
        for agent in self.AGENTS:
            self.run_specify(f"integration upgrade {agent}")
        self.run_specify("integration use droid")
        self.run_hookboard("--check")
        self.assert_no_specify_findings()
        self.run_hookboard("enable --agent droid --apply")
        self.assertEqual([self.call_launcher(agent)[0] for agent in self.AGENTS], [["guard"]] * 3)
        self.run_specify("integration uninstall droid")
        self.run_hookboard("--apply")
        self.assertFalse(self.exists(".factory/hooks.json"))
