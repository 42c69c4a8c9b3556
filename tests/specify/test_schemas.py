"""The JSON Schemas accept what hookboard accepts, and reject what it rejects."""

import json

import yaml
from jsonschema import Draft7Validator
from support import OVERRIDES, ProjectTestCase, build_manifest

HANDLER = {"command": "speckit.guard.run"}
VALID_HANDLERS = (
    HANDLER,
    {**HANDLER, "matcher": "Edit|Write", "timeout": 86400, "description": "Free text"},
    {**HANDLER, "payload": "normalized", "subagent": "reviewer", "on_failure": "deny"},
)
INVALID_HANDLERS = (
    {},
    "speckit.guard.run",
    {"command": ""},
    {**HANDLER, "timeout": 0},
    {**HANDLER, "timeout": 86401},
    {**HANDLER, "timeout": "10"},
    {**HANDLER, "matcher": ["Bash"]},
    {**HANDLER, "payload": "raw"},
    {**HANDLER, "on_failure": "block"},
)


class SchemaTests(ProjectTestCase):
    def setUp(self):
        super().setUp()
        self.run_hookboard("init --agent claude --agent codex --apply")
        self.run_hookboard("add --apply", self.create_extension("guard"))

    def load_validator(self, name):
        schema = json.loads(self.run_hookboard(f"schema {name}").stdout)
        Draft7Validator.check_schema(schema)
        return Draft7Validator(schema)

    def assert_schema_matches_parser(self, name, path, valid, invalid):
        validator = self.load_validator(name)
        for sample in (*valid, *invalid):
            with self.subTest(sample):
                self.write_file(path, sample)
                is_accepted = self.run_hookboard("--diff", exit_code=None).returncode == 0
                self.assertEqual((validator.is_valid(sample), is_accepted), (sample in valid,) * 2)

    def test_extension_schema_matches_parser(self):
        def build_events_manifest(**events):
            return build_manifest("guard", events=events)

        def build_subagent_manifest(**events):
            return build_manifest("guard", hookboard={"events": events})

        valid = [build_events_manifest(pre_tool_use=handler) for handler in VALID_HANDLERS]
        invalid = [build_events_manifest(pre_tool_use=handler) for handler in INVALID_HANDLERS]
        valid += [build_subagent_manifest(subagent_stop=HANDLER)]
        invalid += [
            build_events_manifest(stop=[HANDLER]),
            build_events_manifest(subagent_stop=HANDLER),
            build_subagent_manifest(stop=HANDLER),
        ]
        self.assert_schema_matches_parser("extension", ".specify/extensions/guard/extension.yml", valid, invalid)

    def test_overrides_schema_matches_parser(self):
        def build_overrides(**fields):
            return {"integrations": {"claude": fields}}

        valid = [build_overrides(events={"stop": handler}) for handler in VALID_HANDLERS]
        invalid = [build_overrides(events={"stop": [handler]}) for handler in INVALID_HANDLERS]
        muted = [{"event": "subagent_stop", **HANDLER}]
        valid += [{}, build_overrides(), build_overrides(events={}), build_overrides(hookboard={"muted": muted})]
        valid += [
            {"hookboard": {"claude": {"muted": muted, "order": muted, "enabled": False}}},
            {"integrations": {"claude-pin": {"events": {"stop": HANDLER}}}},
        ]
        invalid += [
            {"hookboard": {"claude": {"mute": muted}}},
            build_overrides(events=None),
            build_overrides(events={"stop": []}),
            build_overrides(events={"subagent_stop": HANDLER}),
            {"hookboard": {"claude": {"muted": [HANDLER]}}},
            {"hookboard": {"claude": {"enabled": "no"}}},
            {"integrations": ["claude"]},
        ]
        self.assert_schema_matches_parser("overrides", OVERRIDES, valid, invalid)

    def test_settings_schema_matches_parser(self):
        valid = [{}, {"logLevel": "debug", "mode": "test", "timeout": 5, "ownKey": [1]}]
        invalid = [[], {"logLevel": "loud"}, {"mode": "dry"}, {"timeout": 0}, {"timeout": 1.5}]
        self.assert_schema_matches_parser("settings", ".hookboardrc.json", valid, invalid)

    def test_schemas_accept_generated_and_bundled_files(self):
        self.write_file(OVERRIDES, {"integrations": {"codex": {"events": {"stop": HANDLER}}}})
        self.run_hookboard("disable --event stop --apply")
        self.run_hookboard("override set speckit.guard.run --agent claude --event subagent_stop --timeout 5 --apply")
        self.load_validator("overrides").validate(yaml.safe_load(self.read_file(OVERRIDES)))
        for command_line in ("new mine", "add project-guard", "add pipeline-guard"):
            self.run_hookboard(command_line, "--apply")
            text = self.read_file(f".specify/extensions/{command_line.split()[1]}/extension.yml")
            self.load_validator("extension").validate(yaml.safe_load(text))

    def test_overrides_schema_lists_every_agent(self):
        schema = self.run_hookboard("schema overrides").stdout
        for agent in json.loads(self.run_hookboard("agents --json").stdout)["agents"]:
            self.assertIn(f'"{agent["key"]}"', schema)
