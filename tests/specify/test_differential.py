"""On generated projects, both tools select the same handlers and run them identically."""

import json
import random
import shutil

from support import (
    EVENTS,
    INTEGRATION_STATE,
    OVERRIDES,
    REGISTRY,
    SPECIFY_HOOK_FILES,
    ProjectTestCase,
    build_manifest,
    render_command_file,
)

SEEDS = range(12)
EXTENSION_IDS = ("a", "a-b", "ab", "guard", "z9")
EVENTS_OPTIONS = (
    {"parsed_options": {"events": "false"}},
    {"parsed_options": {"events": False}},
    {"parsed_options": {"events": "OFF"}},
    {"parsed_options": {"events": 0}},
    {"parsed_options": {"events": "true"}},
    {"parsed_options": {}, "raw_options": "--events false"},
    {"raw_options": "--events no"},
    {"raw_options": "--events=off"},
)
# Agent and event pairs for which specify writes no entry although the agent supports the event.
HOOKBOARD_ONLY_EVENTS = {
    ("opencode", "stop"),
    ("vibe", "session_start"),
    ("vibe", "user_prompt_submit"),
    ("vibe", "session_end"),
}
SCRIPTS = {
    "echo": "cat",
    "where": 'pwd; printf "[%s]" "$@"',
    "deny": "echo out; echo why >&2; exit 2",
    "fail": "exit 7",
    "slow": "exec sleep 20",
}


def generate_handler(rng, command):
    fields = {"command": command}
    if rng.random() < 0.5:
        fields["timeout"] = rng.randint(1, 300)
    if rng.random() < 0.3:
        fields["matcher"] = rng.choice(("*", "Bash", "Edit|Write"))
    return fields


class HandlerSelectionTests(ProjectTestCase):
    def generate_project(self, rng):
        ids, entries = rng.sample(EXTENSION_IDS, rng.randint(1, len(EXTENSION_IDS))), {}
        for name in ids:
            full_name = f"speckit.{name}.run"
            declared_name = rng.choice((full_name, "speckit.run", f"{name}.run"))
            events = {
                event: generate_handler(rng, rng.choice((full_name, declared_name, f"{name}.run")))
                for event in rng.sample(EVENTS, rng.randint(1, 4))
            }
            provides = {"commands": [{"name": declared_name, "file": "commands/run.md"}]}
            directory = f".specify/extensions/{name}"
            self.write_file(f"{directory}/extension.yml", build_manifest(name, provides=provides, events=events))
            self.write_file(f"{directory}/commands/run.md", render_command_file(sh="run.sh"))
            self.write_file(f"{directory}/run.sh", "#!/bin/sh\n", 0o755)
            enabled = rng.choice((True, True, True, 1, "no", False, 0, None))
            entries[name] = {"version": "1.0.0", "priority": rng.randint(1, 20)}
            if rng.random() < 0.7:
                entries[name]["enabled"] = enabled
        self.write_file(REGISTRY, {"schema_version": "1.0", "extensions": entries})

        state, pins = self.read_json(INTEGRATION_STATE), {}
        commands = [f"speckit.{name}.run" for name in ids]
        for agent in SPECIFY_HOOK_FILES:
            if rng.random() < 0.2:
                state["integration_settings"][agent].update(rng.choice(EVENTS_OPTIONS))
            if rng.random() < 0.3:
                events = {}
                for event in rng.sample(EVENTS, rng.randint(0, 3)):
                    selected_commands = rng.sample(commands, rng.randint(1, len(ids)))
                    handlers = [generate_handler(rng, command) for command in selected_commands]
                    events[event] = rng.choice((handlers, handlers[0]))
                pins[agent] = {"events": events} if events else rng.choice(({}, {"events": {}}))
        self.write_file(INTEGRATION_STATE, state)
        self.write_file(OVERRIDES, {"integrations": pins})

    def test_both_tools_select_same_handlers(self):
        compared_count = 0
        for seed in SEEDS:
            with self.subTest(seed=seed):
                rng = random.Random(seed)
                self.init_with_specify(*SPECIFY_HOOK_FILES)
                self.generate_project(rng)
                self.run_hookboard("--apply")
                status = json.loads(self.run_hookboard("status --json").stdout)
                self.run_hookboard("teardown --apply")
                self.regenerate_specify_hooks()
                disabled_ids = {extension["id"] for extension in status["extensions"] if not extension["enabled"]}
                for agent in status["agents"]:
                    compared_count += self.compare_handlers(agent, disabled_ids)
        self.assertGreater(compared_count, 20 * len(SEEDS))

    def compare_handlers(self, agent, disabled_ids):
        key = agent["key"]
        hookboard_handlers = [
            (event, handler["command"], handler["timeout"] or 60)
            for event, route in agent["routes"].items()
            for handler in route
            if (key, event) not in HOOKBOARD_ONLY_EVENTS
        ]
        specify_handlers = self.read_specify_handlers(key)
        # specify writes a pinned handler of a disabled extension, and skips it at run time.
        specify_handlers = [handler for handler in specify_handlers if handler[1].split(".")[1] not in disabled_ids]
        self.assertCountEqual(hookboard_handlers, specify_handlers, key)
        # In most other files specify groups handlers by matcher, which hides their order.
        if key == "codex":
            self.assertEqual(
                *(
                    sorted(handlers, key=lambda handler: handler[0])
                    for handlers in (hookboard_handlers, specify_handlers)
                )
            )
        return len(hookboard_handlers)


class RunCommandTests(ProjectTestCase):
    def setUp(self):
        super().setUp()
        self.init_with_specify("claude")
        self.run_hookboard("add --apply", self.create_extension("x", aliases=["short"]))
        for name, script in SCRIPTS.items():
            self.write_command(name, sh=f"{name}.sh 'two words' $HOME")
            self.write_file(f".specify/extensions/x/{name}.sh", f"#!/bin/sh\n{script}\n", 0o755)

    def write_command(self, name, **scripts):
        path = f".specify/extensions/x/commands/speckit.x.{name}.md"
        self.write_file(path, render_command_file(**scripts))

    def assert_both_tools_return(self, command_line, exit_code, stdout, payload=b"{}"):
        specify_result = self.run_specify(f"event run {command_line}", exit_code=exit_code, payload=payload)
        hookboard_result = self.run_hookboard(f"run {command_line}", exit_code=exit_code, payload=payload)
        self.assertEqual((hookboard_result.stdout, specify_result.stdout), (stdout, stdout))
        return hookboard_result.stderr, specify_result.stderr

    def test_run_forwards_payload_output_and_exit_code(self):
        payload = '{"prompt": "größe 🙂"}\n'
        self.assert_both_tools_return("speckit.x.echo stop", 0, payload, payload.encode())
        self.assert_both_tools_return("speckit.x.echo any_name", 0, "not json", b"not json")
        self.assert_both_tools_return("speckit.x.where stop", 0, f"{self.root}\n[two words][$HOME]")
        self.assertEqual(self.assert_both_tools_return("speckit.x.deny stop", 2, "out\n"), ("why\n", "why\n"))
        self.assert_both_tools_return("speckit.x.fail stop", 7, "")
        self.assert_both_tools_return("speckit.x.slow stop 1", 2, "")

    def test_run_rejects_oversized_or_non_utf8_payload(self):
        max_payload_bytes = 1 << 20
        self.assert_both_tools_return("speckit.x.run stop", 0, "x\n", b"a" * max_payload_bytes)
        self.assert_both_tools_return("speckit.x.run stop", 1, "", b"a" * (max_payload_bytes + 1))
        self.assert_both_tools_return("speckit.x.run stop", 1, "", b"\xff")

    def test_run_exits_0_for_unresolvable_or_disabled_command(self):
        shutil.copy(self.root / ".specify/extensions/x/fail.sh", self.temporary_directory)
        self.write_command("outside", sh="../../../../fail.sh")
        self.write_command("missing", sh="missing.sh")
        for command in ("speckit.x.outside", "speckit.x.missing", "nobody", "short"):
            self.assert_both_tools_return(f"{command} stop", 0, "")
        self.run_hookboard("disable x --apply")
        self.assert_both_tools_return("speckit.x.fail stop", 0, "")

    def test_run_selects_script_variant_of_project(self):
        self.write_command("either", sh="run.sh", py="run.py")
        self.write_file(".specify/extensions/x/run.py", "print('py')")
        self.assert_both_tools_return("speckit.x.either stop", 0, "x\n")
        options = self.read_json(".specify/init-options.json")
        self.write_file(".specify/init-options.json", {**options, "script": "py"})
        self.assert_both_tools_return("speckit.x.either stop", 0, "py\n")
        self.assert_both_tools_return("speckit.x.run stop", 0, "x\n")
