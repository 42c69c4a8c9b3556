//! Tests that apply and teardown keep the edits that users, formatters and agents make between them.

use serde_json::{Value, json};

use super::*;

fn create_applied_project(agent: &str) -> Sandbox {
    let project = create_project_with_extension(&[agent]);
    apply_changes(&project, &[]).unwrap();
    project
}

fn edit_json_file(project: &Sandbox, file: &str, change: impl FnOnce(&mut Value)) {
    let mut value: Value = serde_json::from_str(&project.read_file(file)).unwrap();
    change(&mut value);
    project.write_file(file, value.to_string());
}

fn tear_down_and_read(project: &Sandbox, file: &str) -> String {
    apply_goal(project, PlanGoal::Teardown).unwrap();
    project.read_file(file)
}

#[test]
fn teardown_keeps_user_hook_and_matcher_in_managed_group() {
    let project = create_applied_project("claude");
    edit_json_file(&project, CLAUDE_SETTINGS, |value| {
        let group = &mut value["hooks"]["PreToolUse"][0];
        group["hooks"]
            .as_array_mut()
            .unwrap()
            .push(json!({"command": "mine"}));
        group["matcher"] = "Bash".into();
    });
    apply_changes(&project, &[]).unwrap();
    let remaining_settings: Value =
        serde_json::from_str(&tear_down_and_read(&project, CLAUDE_SETTINGS)).unwrap();
    assert_eq!(
        remaining_settings,
        json!({"hooks": {"PreToolUse": [{"hooks": [{"command": "mine"}], "matcher": "Bash"}]}})
    );
}

#[test]
fn teardown_and_undo_keep_toml_header_of_user_hook_in_managed_group() {
    for goal in [PlanGoal::Teardown, PlanGoal::Undo] {
        let project = create_applied_project("codex");
        let hook = "\n[[hooks.Stop.hooks]]\ncommand = \"mine\"\n";
        project.write_file(CODEX_CONFIG, project.read_file(CODEX_CONFIG) + hook);
        apply_goal(&project, goal).unwrap();
        assert_eq!(
            project.read_file(CODEX_CONFIG).trim_start(),
            format!("[[hooks.Stop]]\n{hook}")
        );
    }
}

#[test]
fn apply_and_teardown_reject_user_key_in_managed_toml_table() {
    let project = create_applied_project("codex");
    project.write_file(
        CODEX_CONFIG,
        project.read_file(CODEX_CONFIG) + "model = \"mine\"\n",
    );
    let before = project.read_tree();
    for command in ["--apply", "teardown --apply"] {
        project
            .run(command)
            .assert_exit_code(2)
            .assert_stderr_contains("config.toml:")
            .assert_stderr_contains("`model`");
        assert_eq!(project.read_tree(), before);
    }
}

#[test]
fn teardown_keeps_user_comments_around_and_inside_managed_entry() {
    let project = create_applied_project("gemini");
    let file = get_config_file("gemini");
    project.replace_in_file(file, "\"hooks\": [", "// above\n\"hooks\": [ /* beside */");
    project.replace_in_file(
        file,
        "\"type\": \"command\",",
        "\"type\": \"command\", // inside",
    );
    assert!(apply_changes(&project, &[]).unwrap().is_empty());
    assert_eq!(
        tear_down_and_read(&project, file)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
        "// above /* beside */ // inside"
    );

    let project = create_applied_project("codex");
    project.replace_in_file(
        CODEX_CONFIG,
        "[[hooks.Stop]]",
        "# above\n[[hooks.Stop]] # beside",
    );
    project.replace_in_file(
        CODEX_CONFIG,
        "type = \"command\"",
        "type = \"command\" # inside",
    );
    assert!(apply_changes(&project, &[]).unwrap().is_empty());
    assert_eq!(
        tear_down_and_read(&project, CODEX_CONFIG)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
        "# inside # above # beside"
    );
}

#[test]
fn apply_recognizes_entries_after_agent_removes_markers() {
    let project = create_applied_project("claude");
    edit_json_file(&project, CLAUDE_SETTINGS, |value| {
        for groups in value["hooks"].as_object_mut().unwrap().values_mut() {
            groups[0]["hooks"][0]
                .as_object_mut()
                .unwrap()
                .retain(|key, _| key != "hookboard");
        }
        value["model"] = "mine".into();
        value.sort_all_objects();
    });
    assert!(
        apply_changes(&project, &[])
            .unwrap()
            .changes
            .iter()
            .all(|change| change.drift.is_none())
    );
    assert_eq!(
        super::lossless::count_entries_calling(
            &project.read_file(CLAUDE_SETTINGS),
            "claude",
            "run claude stop"
        ),
        1
    );
    assert_eq!(
        tear_down_and_read(&project, CLAUDE_SETTINGS),
        r#"{"model":"mine"}"#
    );
}

#[test]
fn teardown_keeps_state_table_appended_by_codex() {
    let project = create_applied_project("codex");
    let state = "[hooks.state.\"config.toml:stop:0:0\"]\ntrusted_hash = \"x\"\n";
    project.write_file(
        CODEX_CONFIG,
        format!("{}\n{state}", project.read_file(CODEX_CONFIG)),
    );
    assert!(apply_changes(&project, &[]).unwrap().is_empty());
    assert_eq!(tear_down_and_read(&project, CODEX_CONFIG), state);
}

#[test]
fn status_diff_and_check_report_edited_managed_entry() {
    for (agent, old, new) in [
        ("claude", "\"timeout\": ", "\"timeout\": 9"),
        ("codex", "timeout = ", "timeout = 9"),
    ] {
        let project = create_applied_project(agent);
        project.replace_in_file(get_config_file(agent), old, new);
        project
            .run("status")
            .assert_stdout_contains("edited by hand");
        project
            .run("--diff")
            .assert_exit_code(0)
            .assert_stdout_contains("edited by hand")
            .assert_stdout_contains(new);
        project.run("--check").assert_exit_code(1);
    }
}

#[test]
fn remove_deletes_only_entries_of_that_extension() {
    let project = create_project_with_extension(&["claude", "codex"]);
    project.add_extension("other", &[("session_start", "")], "true");
    apply_changes(&project, &[]).unwrap();
    std::fs::create_dir_all(project.root.join(".specify/extensions/guard/cache/empty")).unwrap();
    apply_changes(
        &project,
        &[Change::Remove {
            id: "guard".to_owned(),
        }],
    )
    .unwrap();
    assert!(!project.root.join(".specify/extensions/guard").exists());
    for file in [CLAUDE_SETTINGS, CODEX_CONFIG] {
        let text = project.read_file(file);
        assert!(
            text.contains("SessionStart") && !text.contains("guard") && !text.contains("Stop"),
            "{text}"
        );
    }
}

#[test]
fn managed_entry_omits_matcher_and_uses_timeout_unit_of_agent() {
    let project = Sandbox::new(&["claude", "gemini"]);
    project.add_extension(
        "guard",
        &[("stop", "timeout: 30"), ("session_start", "matcher: '*'")],
        "true",
    );
    apply_changes(&project, &[]).unwrap();
    for (agent, timeout) in [
        ("claude", "\"timeout\": 86400"),
        ("gemini", "\"timeout\": 86400000"),
    ] {
        let text = project.read_file(get_config_file(agent));
        assert!(
            text.lines()
                .any(|line| line.trim_end_matches(',').ends_with(timeout))
                && !text.contains("matcher"),
            "{text}"
        );
    }
}

#[test]
fn invalid_user_matcher_is_kept_and_reported_by_doctor() {
    let project = create_project_with_extension(&["claude"]);
    let text = "{\"hooks\": {\"Stop\": [\n{\"matcher\": {}, \"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}]}}";
    project.write_file(CLAUDE_SETTINGS, text);
    apply_changes(&project, &[]).unwrap();
    project
        .run("doctor")
        .assert_exit_code(1)
        .assert_stdout_contains("settings.json:2")
        .assert_stdout_contains("`matcher`");
    assert_eq!(tear_down_and_read(&project, CLAUDE_SETTINGS), text);
}

#[test]
fn apply_escapes_special_characters_in_command_name_and_matcher() {
    let name = "a\"b'c $(d) `e` \\ # ]] */\n[f]\r\t\u{7f}\u{85}\u{2028}é: {g}";
    let matcher = "a\"b'c $(d) `e` # x: y\n\t\u{7f}\u{85}\u{2028}é";
    let project = create_project_with_extension(&["claude", "codex", "vibe"]);
    let escape_unicode = |text: &str| {
        text.chars()
            .map(|c| format!("\\u{:04x}", u32::from(c)))
            .collect::<String>()
    };
    let declaration = format!(
        "{{command: \"{}\", matcher: \"{}\"}}",
        escape_unicode(name),
        escape_unicode(matcher)
    );
    let manifest = ".specify/extensions/guard/extension.yml";
    project.replace_in_file(
        manifest,
        "  pre_tool_use: {command: speckit.guard.run, timeout: 10}",
        &format!("  pre_tool_use:\n    {declaration}"),
    );
    let fields = hookboard::model::HookFields::from_iter([(
        "matcher".to_owned(),
        json!(format!("{matcher}|x")),
    )]);
    let hook = hookboard::model::HookOptions::new(Event::PreToolUse, name, fields);
    let agent = agents::find_by_name("codex").unwrap();
    apply_changes(&project, &[Change::EditOverride { agent, hook }]).unwrap();
    let overrides: Value =
        serde_yaml::from_str(&project.read_file(hookboard::store::paths::OVERRIDES)).unwrap();
    let stored = &overrides["hookboard"]["codex"]["changed"][0];
    assert_eq!(
        (&stored["command"], &stored["matcher"]),
        (&json!(name), &json!(format!("{matcher}|x")))
    );
    for agent in ["claude", "codex", "vibe"] {
        assert!(!project.read_file(get_config_file(agent)).contains("$(d)"));
    }
    assert!(apply_changes(&project, &[]).unwrap().is_empty());
}

#[test]
fn apply_does_not_duplicate_entry_with_missing_marker_and_changed_whitespace() {
    let project = Sandbox::with_all_agents();
    project.add_extension("guard", &[("pre_tool_use", "")], "true");
    apply_changes(&project, &[]).unwrap();
    let before = project.read_tree();
    for agent in agents::list_all()
        .iter()
        .filter(|agent| agent.file_format().is_some())
    {
        let text = project.read_file(agent.config_file);
        let edited = text
            .replace("\"hookboard\": true", "\"other\": true")
            .replace("hookboard = true", "")
            .replace(" pre_tool_use", "  pre_tool_use");
        project.write_file(agent.config_file, edited);
    }
    apply_changes(&project, &[]).unwrap();
    for (path, text) in project.read_tree() {
        assert_eq!(
            text.replace("\\n", ""),
            before[&path].replace("\\n", ""),
            "{path}"
        );
    }
}

#[test]
fn teardown_keeps_user_command_that_wraps_launcher() {
    let call = ".specify/hookboard/run claude stop";
    let entries = [
        json!({"command": format!("make check && {call}")}),
        json!({"command": format!("{call} | tee log")}),
        json!({"command": format!("{call} >> log")}),
        json!({"command": format!("{call}; notify-send done")}),
        json!({"command": format!("echo {call}")}),
        json!({"command": format!("STRICT=1 {call}")}),
        json!({"command": format!("cd packages/app; {call}")}),
        json!({"command": format!("\"$CLAUDE_PROJECT_DIR\"/packages/app/{call}")}),
        json!({"command": "make check", "hookboard": true}),
    ];
    check_all_cases(entries, |entry| {
        let project = create_project_with_extension(&["claude"]);
        let text = json!({"hooks": {"Stop": [{"hooks": [entry]}]}}).to_string();
        apply_changes(project.write_file(CLAUDE_SETTINGS, &text), &[]).unwrap();
        assert!(has_only_insertions(
            &text,
            &project.read_file(CLAUDE_SETTINGS)
        ));
        assert_eq!(tear_down_and_read(&project, CLAUDE_SETTINGS), text);
    });
}

#[test]
fn teardown_without_ownership_manifest_deletes_only_managed_content() {
    let project = create_project_with_extension(&["claude", "copilot", "opencode", "devin"]);
    project
        .write_file(CLAUDE_SETTINGS, r#"{"hooks":{}}"#)
        .write_file(get_config_file("devin"), "{}");
    apply_changes(&project, &[]).unwrap();
    std::fs::remove_file(project.root.join(hookboard::store::paths::LOCK_FILE)).unwrap();
    assert_eq!(
        tear_down_and_read(&project, CLAUDE_SETTINGS),
        r#"{"hooks":{}}"#
    );
    assert_eq!(project.read_file(get_config_file("devin")), "{}");
    assert!(
        !project.has_path(get_config_file("copilot"))
            && !project.has_path(get_config_file("opencode"))
    );
}

#[test]
fn apply_writes_codex_entries_to_existing_hooks_json() {
    let (project, hooks_file) = (create_applied_project("codex"), ".codex/hooks.json");
    let text = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "mine"}]}]}}"#;
    apply_changes(project.write_file(hooks_file, text), &[]).unwrap();
    assert!(
        !project.has_path(CODEX_CONFIG) && project.read_file(hooks_file).contains("run codex stop")
    );
    assert_eq!(tear_down_and_read(&project, hooks_file), text);
}

#[test]
fn apply_rejects_only_events_that_would_shadow_droid_settings() {
    let project = create_project_with_extension(&["droid"]);
    let format_settings =
        |event: &str| json!({"hooks": {event: [{"hooks": [{"command": "mine"}]}]}}).to_string();
    apply_changes(
        project.write_file(".factory/settings.json", format_settings("SessionStart")),
        &[],
    )
    .unwrap();
    project.add_extension("later", &[("session_start", "")], "true");
    project
        .assert_rejected("--apply")
        .assert_stderr_contains("SessionStart")
        .assert_stderr_contains(".factory/settings.json:1");
}

#[test]
fn context_entry_count_follows_enabled_hooks() {
    let project = Sandbox::new(&["claude"]);
    for id in ["a", "b", "c"] {
        project.add_extension(id, &[("session_start", "")], "true");
    }
    let count_entries = || {
        super::lossless::count_entries_calling(
            &project.read_file(CLAUDE_SETTINGS),
            "claude",
            "run claude session_start",
        )
    };
    let before = project.apply_and_check("").read_file(CLAUDE_SETTINGS);
    assert_eq!(count_entries(), 4);
    assert_eq!(
        project
            .apply_and_check("disable a")
            .read_file(CLAUDE_SETTINGS),
        before
    );
    assert!(!project.run("disable b --diff").stdout.contains("by hand"));
    project.apply_and_check("disable b");
    assert_eq!(count_entries(), 1);
    assert_eq!(
        project
            .apply_and_check("enable b")
            .read_file(CLAUDE_SETTINGS),
        before
    );
    project.run("teardown --apply").assert_exit_code(0);
    assert!(!project.has_path(CLAUDE_SETTINGS));
}
