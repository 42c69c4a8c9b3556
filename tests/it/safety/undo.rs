//! Tests that undo reverts up to twenty writes, and never discards a later edit.

use hookboard::store::paths::OVERRIDES;

use super::*;

#[test]
fn undo_reverts_last_twenty_writes_in_reverse_order() {
    let project = create_project_with_extension(&["claude", "codex"]);
    let mut trees = Vec::new();
    for step in 0..23 {
        trees.push(project.read_tree());
        apply_changes(
            &project,
            &[build_toggle_change(
                "claude",
                "guard",
                EVENTS[step % 3],
                step / 3 % 2 == 1,
            )],
        )
        .unwrap();
    }
    for tree in trees.iter().rev().take(20) {
        apply_goal(&project, PlanGoal::Undo).unwrap();
        assert_eq!(&project.read_tree(), tree);
    }
    project
        .run("undo --apply")
        .assert_exit_code(2)
        .assert_stderr_contains("nothing to undo");
}

#[test]
fn undo_requires_confirmation_and_reverts_teardown_and_apply() {
    let project = create_project_with_extension(&["claude", "copilot", "opencode"]);
    let before = project.read_tree();
    project.run("--apply").assert_exit_code(0);
    let applied = project.read_tree();
    project
        .run("undo")
        .assert_exit_code(1)
        .assert_stderr_contains("Nothing was written");
    project.run("teardown --apply").assert_exit_code(0);
    for tree in [applied, before] {
        project.run("undo --apply").assert_exit_code(0);
        assert_eq!(project.read_tree(), tree);
    }
}

#[test]
fn undo_keeps_later_unrelated_edits() {
    let project = create_project_with_extension(&["claude"]);
    project
        .write_file(CLAUDE_SETTINGS, "{\n  \"model\": \"mine\"\n}\n")
        .write_file(OVERRIDES, "# mine\n\n\nintegrations:\n");
    apply_changes(&project, &[]).unwrap();
    apply_changes(
        &project,
        &[build_toggle_change("claude", "guard", Event::Stop, false)],
    )
    .unwrap();
    project.replace_in_file(OVERRIDES, "mine", "edited");
    let mut settings: serde_json::Value =
        serde_json::from_str(&project.read_file(CLAUDE_SETTINGS)).unwrap();
    settings["theme"] = "dark".into();
    project.write_file(CLAUDE_SETTINGS, settings.to_string());

    apply_goal(&project, PlanGoal::Undo).unwrap();
    assert!(!project.read_file(OVERRIDES).contains("muted"));
    assert!(apply_changes(&project, &[]).unwrap().is_empty());
    apply_goal(&project, PlanGoal::Undo).unwrap();
    assert_eq!(
        project.read_file(CLAUDE_SETTINGS),
        r#"{"model":"mine","theme":"dark"}"#
    );
    assert_eq!(
        project.read_file(OVERRIDES),
        "# edited\n\n\nintegrations:\n"
    );
}

#[test]
fn undo_continues_after_edit_changes_hash_in_specify_manifest() {
    let project = Sandbox::empty();
    project
        .write_file(CLAUDE_SETTINGS, "{\n  \"model\": \"old\"\n}\n")
        .apply_and_check("init --agent claude");
    project
        .apply_and_check("add project-guard")
        .apply_and_check("disable project-guard --event session_start");
    project.replace_in_file(CLAUDE_SETTINGS, "old", "new");
    project.apply_and_check("undo").apply_and_check("undo");
    assert_eq!(
        project.read_file(CLAUDE_SETTINGS),
        "{\n  \"model\": \"new\"\n}\n"
    );
}

#[test]
fn undo_keeps_created_file_that_has_user_content() {
    let project = create_project_with_extension(&["claude"]);
    apply_changes(&project, &[]).unwrap();
    project.replace_in_file(CLAUDE_SETTINGS, "{\n", "{\n  \"model\": \"mine\",\n");
    apply_goal(&project, PlanGoal::Undo).unwrap();
    assert_eq!(
        project.read_file(CLAUDE_SETTINGS),
        "{\n  \"model\": \"mine\"\n}\n"
    );
}

#[test]
fn undo_of_teardown_keeps_user_hook_added_later() {
    let project = create_project_with_extension(&["claude"]);
    project.write_file(
        CLAUDE_SETTINGS,
        "{\n  \"a\": 1,\n  \"b\": 2,\n  \"c\": 3\n}\n",
    );
    apply_changes(&project, &[]).unwrap();
    apply_goal(&project, PlanGoal::Teardown).unwrap();
    project.replace_in_file(
        CLAUDE_SETTINGS,
        "{\n",
        "{\n  \"hooks\": {\"Stop\": [{\"hooks\": [{\"command\": \"mine\"}]}]},\n",
    );
    apply_goal(&project, PlanGoal::Undo).unwrap();
    let settings: serde_json::Value =
        serde_json::from_str(&project.read_file(CLAUDE_SETTINGS)).unwrap();
    assert_eq!(settings["hooks"]["Stop"][0]["hooks"][0]["command"], "mine");
    assert!(apply_changes(&project, &[]).unwrap().is_empty());
}

#[test]
fn undo_fails_if_it_would_discard_later_edit() {
    let cases = [
        (CLAUDE_SETTINGS, "\"timeout\": ", "\"timeout\": 9"),
        (OVERRIDES, "event: stop", "event: session_end"),
    ];
    check_all_cases(cases, |(file, old, new)| {
        let project = create_project_with_extension(&["claude"]);
        apply_changes(
            &project,
            &[build_toggle_change("claude", "guard", Event::Stop, false)],
        )
        .unwrap();
        project.replace_in_file(file, old, new);
        let before = project.read_tree();
        project
            .run("undo --apply")
            .assert_exit_code(2)
            .assert_stderr_contains(file)
            .assert_stderr_contains("would lose that edit");
        assert_eq!(project.read_tree(), before);
    });
}

#[test]
fn undo_restores_removed_extension_with_user_files() {
    let project = create_project_with_extension(&["claude"]);
    project.write_file(".specify/extensions/guard/notes.bin", b"\xff\0\n");
    apply_changes(&project, &[]).unwrap();
    let before = project.read_tree();
    apply_changes(
        &project,
        &[Change::Remove {
            id: "guard".to_owned(),
        }],
    )
    .unwrap();
    assert!(!project.root.join(".specify/extensions/guard").exists());
    apply_goal(&project, PlanGoal::Undo).unwrap();
    assert_eq!(project.read_tree(), before);
}

#[test]
fn undo_of_first_hook_and_purge_keep_unrelated_local_files() {
    let project = Sandbox::repository();
    let user_settings =
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "echo mine"}]}]}}"#;
    let notes = ".git/hookboard/notes.md";
    project
        .write_file(CLAUDE_SETTINGS, user_settings)
        .write_file(".gitignore", ".claude/\n");
    let id = project.run("status --json").parse_json()["hooks"][0]["id"].to_string();
    for command in [
        &format!("disable {id}"),
        "new a --event stop --run true --agent codex",
        "undo",
        "undo",
    ] {
        project
            .run(&format!("{command} --apply"))
            .assert_exit_code(0);
    }
    assert_eq!(project.read_file(CLAUDE_SETTINGS), user_settings);
    project
        .apply_and_check("new a --event stop --run true --agent codex")
        .write_file(notes, "mine");
    project.run("teardown --purge --apply").assert_exit_code(0);
    assert!(project.has_path(notes) && !project.has_path(".git/hookboard/history"));
}
