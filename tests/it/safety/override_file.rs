//! Tests that unmuting and teardown restore the override file byte for byte.

use hookboard::store::paths::OVERRIDES;

use super::*;

const UNPINNED_SAMPLES: &[&str] = &[
    "",
    "\n",
    "# only a comment",
    "# only\n\n# comments\n",
    "---\n",
    "other: 1",
    "other: |\n  text\n\n# last\n",
    "other: |+\n  text\n\n",
    "integrations:\n",
    "integrations:   # none yet\nother: 1\n",
    "integrations: {}\n",
    "integrations: { }  # none yet\n",
    "{integrations: {gemini: {events: {}}}}",
    "integrations:\n    gemini:   # quiet\n        events: {}\n\n# last\n",
    "integrations:\n  gemini:\n    events:\n      stop:\n      - command: 'speckit.guard.run'\n        timeout: 010\n",
    "quiet: &quiet {events: {}}\nintegrations:\n  gemini: *quiet\n",
    "base: &base\n  gemini: {events: {}}\nintegrations:\n  <<: *base\n",
    "integrations:\n  gemini: &quiet\n    events: {}\n  qwen:\n    <<: *quiet\n",
];

/// Each file pins claude to an event map that has `speckit.guard.run` at `stop`.
const PINNED_SAMPLES: &[&str] = &[
    "integrations:\n  claude:\n    events:\n      stop:\n        - command: speckit.guard.run\n",
    "integrations:\n  claude:\n    events:\n      stop:\n      - command: speckit.guard.run\n",
    "integrations:\n  claude:\n    events:\n      stop: [{command: speckit.guard.run}]\n",
    "integrations:\n  claude:\n    events:\n      stop:\n        - {command: speckit.guard.run, timeout: 5}\n",
    "integrations: {claude: {events: {stop: [{command: speckit.guard.run}]}}}\n",
    "integrations:\n  claude:  # mine\n    events:\n      stop:\n        - command: a.b\n        # second\n        - command: speckit.guard.run\n        - command: c.d\n",
    "integrations:\n  'claude': {events: {stop: {command: speckit.guard.run}}}\n  codex:\n",
    "base: &base\n  claude: {events: {stop: {command: speckit.guard.run}}}\nintegrations:\n  <<: *base\n",
    "integrations:\n  claude:\n    events:\n      stop:\n        command: speckit.guard.run\n        timeout: 5\n",
    "integrations:\n  claude:\n    events:\n      stop: {command: speckit.guard.run}\n",
    "integrations:\n  claude:\n    events:\n      stop:\n        - timeout: 5  # short\n          command: \"speckit.guard.run\"\n      pre_tool_use:\n        - command: a.b\n",
    "integrations:\n  claude:\n    events:\n      stop:\n        - command: a.b\n        - command: speckit.guard.run  # mine\n",
    "one: &one {command: speckit.guard.run}\nintegrations:\n  claude:\n    events:\n      stop:\n        - *one\n",
];

/// Applies, mutes, unmutes and tears down with `text` as the override file, and returns its final content.
fn run_mute_round_trip(text: &str) -> String {
    let project = create_project_with_extension(&["claude", "gemini", "qwen"]);
    project.write_file(OVERRIDES, text);
    apply_changes(&project, &[]).unwrap();
    let applied = project.read_file(OVERRIDES);
    for is_enabled in [false, true] {
        apply_changes(
            &project,
            &[build_toggle_change(
                "claude",
                "guard",
                Event::Stop,
                is_enabled,
            )],
        )
        .unwrap_or_else(|error| panic!("{error}: {text:?}"));
        let written = project.read_file(OVERRIDES);
        let file: serde_yaml::Value =
            serde_yaml::from_str(written.trim_start_matches('\u{feff}')).unwrap();
        for agent in ["claude", "gemini", "codex"] {
            let events = file["integrations"][agent]["events"].as_mapping();
            assert!(events.unwrap().is_empty(), "{written}");
        }
        let routes = std::fs::read_to_string(
            project
                .root
                .join(hookboard::protocol::Scope::Project.route_table_path("claude")),
        );
        let table: serde_json::Value =
            serde_json::from_str(&routes.unwrap_or("{}".to_owned())).unwrap();
        assert_eq!(
            table["routes"]["stop"]
                .to_string()
                .contains("speckit.guard.run"),
            is_enabled,
            "{written}"
        );
        assert!(
            apply_changes(&project, &[]).unwrap().is_empty(),
            "{written}"
        );
    }
    assert_eq!(project.read_file(OVERRIDES), applied);
    apply_goal(&project, PlanGoal::Teardown).unwrap();
    project.read_file(OVERRIDES)
}

#[test]
fn mute_round_trip_restores_file_without_pin() {
    check_all_cases(with_windows_variants(UNPINNED_SAMPLES), |text| {
        assert_eq!(&run_mute_round_trip(text), text)
    });
}

#[test]
fn mute_round_trip_restores_file_with_pin() {
    check_all_cases(with_windows_variants(PINNED_SAMPLES), |text| {
        assert_eq!(&run_mute_round_trip(text), text)
    });
}

#[test]
fn unmute_restores_all_project_files() {
    let agent_keys = ["claude", "codex", "copilot", "devin", "vibe"];
    let project = create_project_with_extension(&agent_keys);
    apply_changes(&project, &[]).unwrap();
    let before = project.read_tree();
    for event in EVENTS {
        for is_enabled in [false, true] {
            apply_changes(
                &project,
                &agent_keys.map(|key| build_toggle_change(key, "guard", event, is_enabled)),
            )
            .unwrap();
            assert_eq!(project.read_file(OVERRIDES).contains("muted"), !is_enabled);
        }
        assert_eq!(project.read_tree(), before, "{event}");
    }
}

#[test]
fn mute_does_not_affect_agent_that_shares_yaml_anchor() {
    let text = "integrations:\n  claude: &both\n    events:\n      stop: [{command: speckit.guard.run}]\n  gemini: *both\n";
    for (muted_agent, other_agent) in [("claude", "gemini"), ("gemini", "claude")] {
        let project = create_project_with_extension(&["claude", "gemini"]);
        project.write_file(OVERRIDES, text);
        apply_changes(&project, &[]).unwrap();
        apply_changes(
            &project,
            &[build_toggle_change(
                muted_agent,
                "guard",
                Event::Stop,
                false,
            )],
        )
        .unwrap();
        assert!(!project.has_path(get_config_file(muted_agent)));
        assert!(project.has_path(get_config_file(other_agent)));
        assert_eq!(project.format_routes(other_agent), "stop: guard");
    }
}
