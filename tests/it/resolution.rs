//! Tests which hooks run, given disabled extensions and agents, mutes, overrides and pins.

use std::fs;

use hookboard::store::paths::{INTEGRATIONS, REGISTRY};
use serde_json::{Value, json};

use crate::projects::OVERRIDES;
use crate::support::Sandbox;

const ALL_ROUTES: &str = "pre_tool_use: audit guard; stop: audit guard";
const PIN: &str = "\
# Reviewed by the team.
integrations:
  claude:
    events:
      stop:
        - command: speckit.guard.run  # first
          timeout: 5
          note: keep
        - command: speckit.audit.run
";

fn get_pre_tool_use_guard_hook(project: &Sandbox, agent: &str) -> Value {
    let mut hooks = project
        .get_routes(agent)
        .remove("pre_tool_use")
        .unwrap()
        .into_iter();
    hooks
        .find(|hook| hook["command"] == "speckit.guard.run")
        .unwrap()
}

fn read_overrides(project: &Sandbox) -> Value {
    let format = hookboard::edit::Format::Yaml;
    hookboard::edit::Document::parse(OVERRIDES, &project.read_file(OVERRIDES), format)
        .unwrap()
        .root
        .to_value()
}

#[test]
fn disable_affects_only_selection_and_enable_reverts_it() {
    let (audit_only, pre_tool_use_only) = (
        "pre_tool_use: audit; stop: audit",
        "pre_tool_use: audit guard",
    );
    let no_guard_at_stop = "pre_tool_use: audit guard; stop: audit";
    let project = Sandbox::with_two_extensions();
    project
        .write_file(REGISTRY, r#"{"extensions": {"guard": {"enabled": true}}}"#)
        .apply_and_check("");
    let before = project.read_tree();
    for (selection, file, claude_routes, codex_routes) in [
        ("guard", REGISTRY, audit_only, audit_only),
        ("--agent claude", INTEGRATIONS, "", ALL_ROUTES),
        ("--agent claude --agent codex", INTEGRATIONS, "", ""),
        (
            "--event stop",
            OVERRIDES,
            pre_tool_use_only,
            pre_tool_use_only,
        ),
        ("--event stop --event pre_tool_use", OVERRIDES, "", ""),
        ("guard --agent claude", OVERRIDES, audit_only, ALL_ROUTES),
        (
            "guard --event stop",
            OVERRIDES,
            no_guard_at_stop,
            no_guard_at_stop,
        ),
        (
            "--agent claude --event stop",
            OVERRIDES,
            pre_tool_use_only,
            ALL_ROUTES,
        ),
        (
            "guard --agent claude --event stop",
            OVERRIDES,
            no_guard_at_stop,
            ALL_ROUTES,
        ),
    ] {
        project.apply_and_check(&format!("disable {selection}"));
        assert_eq!(
            [
                project.format_routes("claude"),
                project.format_routes("codex")
            ],
            [claude_routes, codex_routes],
            "{selection}"
        );
        let after = project.read_tree();
        let changed_files = [REGISTRY, INTEGRATIONS, OVERRIDES]
            .into_iter()
            .filter(|path| after.get(*path) != before.get(*path));
        let mut expected_files = vec![file];
        if file == INTEGRATIONS {
            // The override file stores a copy of the agent's disabled state.
            expected_files.push(OVERRIDES);
        }
        assert_eq!(changed_files.collect::<Vec<_>>(), expected_files);
        project
            .run(&format!("disable {selection} --check"))
            .assert_exit_code(0);
        project.apply_and_check(&format!("enable {selection}"));
        assert_eq!(project.read_tree(), before, "{selection}");
    }
}

#[test]
fn status_distinguishes_each_inactive_state() {
    let project = Sandbox::new(&["claude", "codex", "copilot", "qwen", "vibe"]);
    project.add_extension("guard", &[("subagent_start", "")], "true");
    project.write_file(OVERRIDES, "integrations:\n  copilot: {events: {}}\n");
    project
        .apply_and_check("disable guard --agent codex")
        .apply_and_check("disable --agent qwen");
    let get_states = || {
        project.run("status --json").parse_json()["extensions"][0]["handlers"][0]["states"].take()
    };
    let expected_states = json!({"claude": "on", "codex": "muted", "copilot": "hidden", "qwen": "agent_off", "vibe": "unsupported"});
    assert_eq!(get_states(), expected_states);
    project
        .assert_rejected("disable guard --agent vibe --event subagent_start --apply")
        .assert_stderr_contains("has no subagent_start event");
    project
        .assert_rejected("enable guard --agent qwen --apply")
        .assert_stderr_contains("hookboard enable --agent qwen");
    project
        .apply_and_check("disable guard")
        .assert_rejected("enable guard --agent claude --apply")
        .assert_stderr_contains("hookboard enable guard");
    assert_eq!(get_states()["claude"], "extension_off");
}

#[test]
fn doctor_reports_ignored_key_of_extension_hook() {
    let project = Sandbox::new(&["claude"]);
    let declarations = [
        ("pre_tool_use", "x-note: comment"),
        ("stop", "enabled: false"),
    ];
    project
        .add_extension("guard", &declarations, "true")
        .apply_and_check("");
    assert_eq!(
        project.format_routes("claude"),
        "pre_tool_use: guard; stop: guard"
    );
    let report = project
        .run("doctor --json")
        .assert_exit_code(1)
        .parse_json();
    let [finding] = report["findings"].as_array().unwrap().as_slice() else {
        panic!("expected one finding: {report:#}");
    };
    let manifest_path = ".specify/extensions/guard/extension.yml";
    let manifest = project.read_file(manifest_path);
    let line_index = manifest
        .lines()
        .position(|line| line.contains("enabled: false"))
        .unwrap();
    assert_eq!(finding["code"], "ignored-key");
    assert_eq!(finding["severity"], "warning");
    assert_eq!(finding["file"], manifest_path);
    assert_eq!(finding["line"], line_index + 1);
}

#[test]
fn agent_with_mute_receives_later_extension_changes() {
    let project = Sandbox::with_two_extensions();
    project.apply_and_check("disable guard --agent claude");
    project
        .add_extension("later", &[("stop", "timeout: 3")], "true")
        .apply_and_check("");
    assert_eq!(
        project.format_routes("claude"),
        "pre_tool_use: audit; stop: audit later"
    );
    project
        .replace_in_file(
            ".specify/extensions/later/extension.yml",
            "timeout: 3",
            "timeout: 4",
        )
        .apply_and_check("disable audit");
    assert_eq!(project.get_routes("claude")["stop"][0]["timeout"], 4);
    fs::remove_dir_all(project.root.join(".specify/extensions/later")).unwrap();
    project.apply_and_check("enable audit");
    assert_eq!(
        project.format_routes("claude"),
        "pre_tool_use: audit; stop: audit"
    );
    project.apply_and_check("enable guard --agent claude");
    assert_eq!(read_overrides(&project).get("hookboard"), None);
}

#[test]
fn override_set_affects_one_agent_and_inherits_other_fields() {
    let project = Sandbox::with_two_extensions();
    let set_command = "override set speckit.guard.run --agent claude --event pre_tool_use";
    project.apply_and_check(&format!("{set_command} --timeout 20 --on-failure deny"));
    project
        .replace_in_file(".specify/extensions/guard/extension.yml", "Bash", "Edit")
        .apply_and_check("");
    let get_settings = |agent| {
        ["matcher", "timeout", "fails_closed"]
            .map(|key| get_pre_tool_use_guard_hook(&project, agent)[key].take())
    };
    assert_eq!(
        get_settings("claude"),
        [json!("Edit"), json!(20), json!(true)]
    );
    assert_eq!(
        get_settings("codex"),
        [json!("Edit"), json!(10), json!(false)]
    );
    project
        .apply_and_check(&format!("{set_command} --matcher ''"))
        .apply_and_check("disable guard --agent claude")
        .apply_and_check("enable guard --agent claude");
    assert_eq!(
        get_settings("claude"),
        [Value::Null, json!(20), json!(true)]
    );
    project.apply_and_check(&format!(
        "{set_command} --matcher Edit --timeout 10 --on-failure allow"
    ));
    assert_eq!(read_overrides(&project).get("hookboard"), None);
}

#[test]
fn override_adds_hook_that_can_be_muted_and_reset() {
    let project = Sandbox::with_two_extensions();
    for event in ["session_end", "subagent_stop"] {
        project.apply_and_check(&format!(
            "override set speckit.audit.run --agent claude --event {event}"
        ));
    }
    assert_eq!(
        project.format_routes("claude"),
        "pre_tool_use: audit guard; session_end: audit; stop: audit guard; subagent_stop: audit"
    );
    project.apply_and_check("disable audit");
    assert_eq!(
        project.format_routes("claude"),
        "pre_tool_use: guard; stop: guard"
    );
    project
        .apply_and_check("enable audit")
        .apply_and_check("disable audit --event session_end");
    project
        .apply_and_check("override reset speckit.audit.run --agent claude --event subagent_stop");
    assert_eq!(project.format_routes("claude"), ALL_ROUTES);
    project.apply_and_check("override reset --agent claude");
    assert_eq!(read_overrides(&project).get("hookboard"), None);
}

#[test]
fn override_is_kept_while_extension_is_missing() {
    let project = Sandbox::with_two_extensions();
    project.apply_and_check(
        "override set speckit.guard.run --agent claude --event pre_tool_use --on-failure deny",
    );
    let (directory, moved_directory) = (
        project.root.join(".specify/extensions/guard"),
        project.root.join("aside"),
    );
    fs::rename(&directory, &moved_directory).unwrap();
    assert_eq!(
        project.apply_and_check("").format_routes("claude"),
        "pre_tool_use: audit; stop: audit"
    );
    fs::rename(&moved_directory, &directory).unwrap();
    assert_eq!(
        get_pre_tool_use_guard_hook(project.apply_and_check(""), "claude")["fails_closed"],
        true
    );
}

#[test]
fn pin_replaces_declared_hooks_and_teardown_restores_it() {
    let project = Sandbox::with_two_extensions();
    project.add_extension(
        "later",
        &[
            ("subagent_stop", ""),
            ("stop", "matcher: x, timeout: 3, on_failure: deny"),
        ],
        "true",
    );
    project.write_file(OVERRIDES, PIN).apply_and_check("");
    assert_eq!(project.format_routes("claude"), "stop: guard audit");
    project.apply_and_check("disable guard");
    assert_eq!(project.format_routes("claude"), "stop: audit");
    project.run("teardown --apply").assert_exit_code(0);
    assert_eq!(project.read_file(OVERRIDES), PIN);

    project.write_file(
        OVERRIDES,
        "integrations:\n  claude: {events: {stop: {command: speckit.later.run}}}\n  codex: {}\n",
    );
    let pinned_hook = &project.get_routes("claude")["stop"][0];
    assert_eq!(
        [&pinned_hook["timeout"], &pinned_hook["fails_closed"]],
        [&Value::Null, &json!(true)]
    );
    assert_eq!(project.format_routes("codex"), "");
}

#[test]
fn disable_of_pinned_hook_does_not_edit_pin() {
    let project = Sandbox::with_two_extensions();
    let before = project
        .write_file(OVERRIDES, PIN)
        .apply_and_check("")
        .read_file(OVERRIDES);
    project.apply_and_check("disable guard --agent claude");
    assert_eq!(project.format_routes("claude"), "stop: audit");
    assert!(project.read_file(OVERRIDES).starts_with(&before));
    project.apply_and_check("enable guard --agent claude");
    assert_eq!(project.read_file(OVERRIDES), before);
}

#[test]
fn pin_added_after_apply_takes_effect_and_teardown_restores_it() {
    let suppression_entry = "  claude: {events: {}, hookboard: silences specify}\n";
    let pin = "  claude:  # mine\n    events:\n      stop: {command: speckit.audit.run}\n";
    let pin_only_file = format!("integrations:\n{pin}");
    let edits: [&dyn Fn(&str) -> String; 6] = [
        &|text| text.replace(suppression_entry, pin),
        &|text| text.replace(suppression_entry, &format!("{pin}{suppression_entry}")),
        &|text| format!("{text}{pin}"),
        &|text| format!("{text}{pin_only_file}"),
        &|text| format!("{pin_only_file}{text}"),
        &|_| pin_only_file.clone(),
    ];
    for edit in edits {
        let project = Sandbox::with_two_extensions();
        let edited = edit(&project.apply_and_check("").read_file(OVERRIDES));
        assert_eq!(
            project
                .write_file(OVERRIDES, &edited)
                .format_routes("claude"),
            "stop: audit",
            "{edited}"
        );
        assert_eq!(
            project.apply_and_check("").format_routes("claude"),
            "stop: audit",
            "{edited}"
        );
        assert_eq!(
            read_overrides(&project)["integrations"]["claude"]["events"],
            json!({}),
            "{edited}"
        );
        assert_eq!(project.format_routes("codex"), ALL_ROUTES);
        project.run("teardown --apply").assert_exit_code(0);
        assert_eq!(project.read_file(OVERRIDES), pin_only_file, "{edited}");
    }
}

#[test]
fn suppression_entry_becomes_pin_when_events_are_added_or_marker_is_removed() {
    for (events, expected_routes) in [
        (
            "{stop: {command: speckit.audit.run}}, hookboard: silences specify",
            "stop: audit",
        ),
        ("{}", ""),
    ] {
        let project = Sandbox::with_two_extensions();
        project
            .apply_and_check("override set speckit.audit.run --agent claude --event subagent_stop");
        let suppression_entry = "claude: {events: {}, hookboard: silences specify}";
        project.replace_in_file(
            OVERRIDES,
            suppression_entry,
            &format!("claude: {{events: {events}}}"),
        );
        assert_eq!(
            project.apply_and_check("").format_routes("claude"),
            expected_routes
        );
        project.run("teardown --apply").assert_exit_code(0);
        assert!(!project.read_file(OVERRIDES).contains("silences"));
        assert_eq!(project.format_routes("claude"), expected_routes);
    }
}

#[test]
fn apply_rejects_second_pin_for_agent() {
    let project = Sandbox::with_two_extensions();
    let text = project
        .write_file(OVERRIDES, PIN)
        .apply_and_check("")
        .read_file(OVERRIDES);
    project.write_file(OVERRIDES, text + "  claude: {events: {}}\n");
    project
        .assert_rejected("--apply")
        .assert_stderr_contains("`claude` already has a pin");
}

#[test]
fn override_set_edits_pin_and_adds_event_unknown_to_specify() {
    let project = Sandbox::with_two_extensions();
    let set_command = "override set speckit.guard.run --agent claude --event";
    project
        .write_file(OVERRIDES, PIN)
        .apply_and_check(&format!("{set_command} stop --timeout 9"));
    project.apply_and_check(&format!("{set_command} subagent_stop"));
    assert_eq!(
        project.format_routes("claude"),
        "stop: guard audit; subagent_stop: guard"
    );
    project.run("teardown --apply").assert_exit_code(0);
    assert!(
        project
            .read_file(OVERRIDES)
            .starts_with(&PIN.replace("timeout: 5", "timeout: 9"))
    );
}

#[test]
fn teardown_of_one_agent_removes_only_its_suppression() {
    let project = Sandbox::with_two_extensions();
    let is_suppressed = |agent| {
        read_overrides(&project)["integrations"]
            .get(agent)
            .is_some()
    };
    project.run("--apply --agent claude").assert_exit_code(0);
    assert_eq!(
        ["claude", "codex", "gemini", "droid"].map(is_suppressed),
        [true, false, true, false]
    );
    project
        .apply_and_check("")
        .run("teardown --agent claude --apply")
        .assert_exit_code(0);
    assert_eq!(
        ["claude", "codex", "gemini"].map(is_suppressed),
        [false, true, true]
    );
    project
        .run("teardown --agent codex --apply")
        .assert_exit_code(0);
    assert!(!project.has_path(OVERRIDES));
}

#[test]
fn agent_stays_disabled_after_its_integration_options_are_removed() {
    let project = Sandbox::with_two_extensions();
    let original_integrations = project.read_file(INTEGRATIONS);
    project
        .apply_and_check("disable --agent claude")
        .write_file(INTEGRATIONS, &original_integrations);
    project.run("--check").assert_exit_code(0);
    assert_eq!(project.format_routes("claude"), "");
    assert_eq!(
        project
            .apply_and_check("enable --agent claude")
            .format_routes("claude"),
        ALL_ROUTES
    );
    project.apply_and_check("disable --agent claude");
    project.write_file(
        INTEGRATIONS,
        project.read_file(INTEGRATIONS).replace("false", "true"),
    );
    assert_eq!(
        project.apply_and_check("").format_routes("claude"),
        ALL_ROUTES
    );
}

#[test]
fn enable_adds_excluded_hook_to_pin_only_with_id_and_agent() {
    let project = Sandbox::with_two_extensions();
    project
        .write_file(OVERRIDES, PIN)
        .apply_and_check("enable --event pre_tool_use");
    assert_eq!(project.format_routes("claude"), "stop: guard audit");
    project.apply_and_check("enable guard --agent claude --event pre_tool_use");
    assert_eq!(
        get_pre_tool_use_guard_hook(&project, "claude")["matcher"],
        "Bash"
    );
    project.apply_and_check("override reset --agent claude");
    assert_eq!(project.format_routes("claude"), ALL_ROUTES);
    assert!(
        project
            .read_file(OVERRIDES)
            .contains("# Reviewed by the team.")
    );
}

#[test]
fn user_defined_mutes_and_order_take_effect_and_keep_formatting() {
    let project = Sandbox::with_two_extensions();
    let user_overrides = "hookboard:\n  claude:\n    muted: [{event: stop, command: speckit.audit.run}]  # too slow\n    \
                   order: [{event: pre_tool_use, command: speckit.guard.run}, {event: pre_tool_use, command: speckit.audit.run}]\n";
    project
        .write_file(OVERRIDES, user_overrides)
        .apply_and_check("");
    assert_eq!(
        project.format_routes("claude"),
        "pre_tool_use: guard audit; stop: guard"
    );
    project.run("teardown --apply").assert_exit_code(0);
    assert_eq!(project.read_file(OVERRIDES), user_overrides);
}
