"""Each tool operates on projects and extensions that the other tool created."""

import json
import shutil

import yaml
from support import REGISTRY, SPECIFY_HOOK_FILES, ProjectTestCase, build_manifest, write_file

WORKFLOW_HOOKS = ".specify/extensions.yml"
ALIASES = ("review", "guard.go")


class HookboardProjectTests(ProjectTestCase):
    def test_specify_commands_work_after_hookboard_init(self):
        self.run_hookboard("init --apply --agent", ",".join(SPECIFY_HOOK_FILES))
        self.assert_no_specify_findings()
        self.run_hookboard("add project-guard --apply")
        self.run_hookboard("add pipeline-guard --apply")
        self.run_hookboard("new mine --apply")
        ids = ("mine", "pipeline-guard", "project-guard")
        self.assertEqual(self.list_specify_extensions(), dict.fromkeys(ids, True))
        self.assert_no_specify_findings()
        self.run_specify("extension disable project-guard")
        self.assert_written_by("hookboard", SPECIFY_HOOK_FILES)
        self.run_specify("extension remove pipeline-guard --force")
        self.run_hookboard("remove project-guard --apply")
        self.assertEqual(self.list_specify_extensions(), {"mine": True})
        self.run_specify("integration upgrade claude")
        self.assertTrue(self.exists(".claude/skills/speckit-plan/SKILL.md"))
        self.run_specify("integration uninstall codex")
        self.run_specify("integration use gemini")
        self.run_hookboard("--apply")
        self.assert_no_specify_findings()

    def test_specify_init_succeeds_after_hookboard_init(self):
        self.run_hookboard("init --agent claude --agent codex --apply")
        self.run_hookboard("new mine --apply")
        self.run_specify("init --here --force --integration claude --script sh --ignore-agent-tools")
        self.run_hookboard("init --agent codex --apply")
        self.assert_written_by("hookboard", ["claude", "codex"])
        self.assert_no_specify_findings()
        self.assertIn("Spec Kit is in use", self.run_hookboard("deinit --apply", exit_code=2).stderr)

    def test_specify_init_leaves_hook_files_of_standalone_project_unchanged(self):
        self.run_command("git", "init", "--quiet")
        self.run_hookboard("add project-guard --agent claude --apply")
        before = self.read_hook_files()
        self.run_specify("init --here --force --integration claude --script sh --ignore-agent-tools")
        self.assertEqual(self.read_hook_files(), before)

    def test_init_adds_agent_to_specify_project(self):
        self.init_with_specify("claude")
        before, options = self.snapshot_files(), self.read_file(".specify/init-options.json")
        self.run_hookboard("init --agent gemini --apply")
        self.assertEqual(self.snapshot_files(), before)
        self.assertEqual(self.read_file(".specify/init-options.json"), options)
        self.assertEqual(self.get_specify_findings(), [])
        self.run_specify("integration upgrade gemini")
        self.assertTrue(self.exists(".gemini/commands/speckit.plan.toml"))

    def test_specify_installs_and_runs_scaffolded_extension(self):
        self.run_hookboard("init --agent claude --apply")
        self.run_hookboard("new mine --apply")
        shutil.copytree(self.root / ".specify/extensions/mine", self.temporary_directory / "mine")
        self.init_with_specify("claude")
        self.run_specify("extension add --dev", self.temporary_directory / "mine")
        payload = json.dumps({"tool_input": {"command": "git commit --no-verify"}})
        self.run_specify("event run speckit.mine.check pre_tool_use", exit_code=2, payload=payload.encode())
        self.run_specify("event run speckit.mine.check pre_tool_use", payload=b"{}")

    def test_remove_and_deinit_delete_slash_commands_added_by_specify(self):
        self.write_file(".gemini/commands/mine.toml", "")
        before = self.snapshot_files()
        self.run_hookboard("init --agent gemini --apply")
        self.run_specify("extension add --dev", self.create_extension("guard", aliases=ALIASES))
        self.assertTrue(self.exists(".gemini/commands/review.toml"))
        self.run_hookboard("deinit --apply", exit_code=2)
        self.run_hookboard("remove guard --apply")
        self.assertIn(".backup/guard.1", self.run_hookboard("deinit --apply", exit_code=2).stderr)
        shutil.rmtree(self.root / ".specify/extensions/.backup")
        self.run_hookboard("deinit --apply")
        self.assertEqual(self.snapshot_files(), before)
        self.assertFalse(self.exists(".specify"))


class RegistrationTests(ProjectTestCase):
    def snapshot_registration(self):
        entry = self.read_json(REGISTRY)["extensions"].get("guard", {})
        for key in ("installed_at", "registered_commands", "registered_skills"):
            entry.pop(key, None)
        directory = self.root / ".specify/extensions"
        ignored_names = {".specify-dev", ".gitignore", ".gitattributes", ".registry", ".hookboard-inventory.json"}
        # hookboard keeps a copy of files that it did not install.
        ignored_names.add("guard.1")
        paths = [path for path in directory.rglob("*") if path.is_file() and not ignored_names & {*path.parts}]
        files = {str(path.relative_to(directory)): path.read_text() for path in paths}
        return entry, yaml.safe_load(self.read_file(WORKFLOW_HOOKS)), files

    def test_add_disable_and_remove_produce_same_files_as_specify(self):
        directory = self.create_extension(
            "guard",
            provides={
                "commands": [{"name": "speckit.run", "file": "commands/run.md"}],
                "config": [{"name": "guard-config.yml", "template": "template.yml"}],
            },
            hooks={
                "after_plan": {"command": "guard.run", "optional": False},
                "before_tasks": [{"command": "speckit.run", "priority": 3, "prompt": "Go?"}],
            },
        )
        write_file(directory / "template.yml", "level: 1\n")
        write_file(directory / "notes/draft.md", "")
        write_file(directory / ".extensionignore", "notes/\n")
        self.init_with_specify("claude")
        specify_snapshots = []
        for arguments in (("add", "--dev", directory), ("disable", "guard"), ("remove", "guard", "--force")):
            self.run_specify("extension", *arguments)
            specify_snapshots.append(self.snapshot_registration())
        self.init_with_specify("claude")
        self.run_hookboard("--apply", "add", directory)
        entry, workflow, files = specify_snapshots[0]
        # Workflow hooks call slash commands, which only specify registers.
        self.assertEqual(self.snapshot_registration(), (entry, {**workflow, "hooks": {}}, files))
        self.init_with_specify("claude")
        self.run_specify("extension add --dev", directory)
        for arguments, expected in zip((("disable", "guard"), ("remove", "guard")), specify_snapshots[1:]):
            self.run_hookboard("--apply", *arguments)
            self.assertEqual(self.snapshot_registration(), expected, arguments[0])

    def test_add_rejects_manifests_that_specify_rejects(self):
        self.init_with_specify("claude")
        stop_events = {"stop": {"command": "speckit.bad.run"}}
        command = {"name": "speckit.bad.run", "file": "run.md"}
        metadata = build_manifest("bad")["extension"]
        invalid_sections = (
            {"schema_version": 1.0},
            {"extension": {**metadata, "version": "one"}},
            {"extension": {**metadata, "id": "plan"}},
            {"requires": {}},
            {"events": {}},
            {"events": {"subagent_stop": stop_events["stop"]}},
            {"events": {"stop": [stop_events["stop"]]}},
            {"events": None, "provides": {"commands": [command]}},
            {"hooks": None},
            {"hooks": {"after_plan": []}},
            {"hooks": {"after_plan": {"command": "x", "priority": "high"}}},
            {"provides": {"commands": None}},
            {"provides": {"commands": [{**command, "name": "speckit.other.run"}]}},
            {"provides": {"commands": [{**command, "aliases": "short"}]}},
            {"provides": {"commands": [{**command, "aliases": ["../up"]}]}},
            {"provides": {"commands": [{**command, "aliases": ["speckit.plan"]}]}},
            {"provides": {"templates": [{"name": "no file"}]}},
            {"provides": {"scripts": "run.sh"}},
        )
        for section in invalid_sections:
            with self.subTest(section):
                self.init_with_specify("claude")
                write_file(
                    self.temporary_directory / "bad/extension.yml",
                    {**build_manifest("bad", events=stop_events), **section},
                )
                self.run_hookboard("add --diff", self.temporary_directory / "bad", exit_code=2)
                self.run_specify("extension add --dev", self.temporary_directory / "bad", exit_code=1)


class SlashCommandTests(ProjectTestCase):
    def test_remove_deletes_slash_commands_and_symlinks(self):
        for agent in (*SPECIFY_HOOK_FILES, "droid", "goose", "forge"):
            with self.subTest(agent):
                self.init_with_specify(agent)
                before = self.snapshot_files()
                self.run_specify("extension add --dev", self.create_extension("guard", aliases=ALIASES))
                installed = self.snapshot_files()
                self.assertTrue([path for path in installed if "guard" in path])
                self.run_hookboard("remove guard --apply")
                self.assertEqual(self.snapshot_files(), before)
                self.run_hookboard("undo --apply")
                self.assertEqual(self.snapshot_files(), installed)

    def test_upgrade_prints_how_to_regenerate_slash_commands(self):
        self.init_with_specify("claude")
        directory = self.create_extension("guard", aliases=ALIASES)
        self.run_specify("extension add --dev", directory)
        command = next(directory.glob("commands/*.md"))
        write_file(command, command.read_text() + "Do it well.\n")
        self.assertIn("`specify integration upgrade`", self.run_hookboard("add --apply", directory).stdout)
        self.run_specify("integration upgrade")
        self.assertIn("Do it well.", self.read_file(".claude/skills/speckit-guard-run/SKILL.md"))

    def test_upgrade_deletes_only_removed_slash_commands(self):
        self.init_with_specify("claude")
        self.write_file(".claude/commands/review.md", "The user's own.\n")
        self.run_specify("extension add --dev", self.create_extension("guard", aliases=ALIASES))
        self.run_hookboard("add --apply", self.create_extension("guard", aliases=["guard.go"]))
        self.assertFalse(self.exists(".claude/skills/speckit-review"))
        self.assertEqual(self.read_file(".claude/commands/review.md"), "The user's own.\n")
        for name in ("guard-go", "guard-run"):
            self.assertIn("Do it.", self.read_file(f".claude/skills/speckit-{name}/SKILL.md"))
        self.run_specify("extension remove guard --force")
        self.assertEqual([path for path in self.snapshot_files() if "guard" in path], [])
