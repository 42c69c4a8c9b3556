//! Tests that the lock survives merges and damage, and depends only on the declarations.
#![cfg(unix)]

use hookboard::store::paths::LOCK_FILE;
use serde_json::{Value, json};

use super::*;

const AGENT_FILES: [&str; 3] = [
    CLAUDE_SETTINGS,
    ".codex/config.toml",
    ".gemini/settings.json",
];
const TEAM_HOOKS: &str = "\
agents: [claude, codex, gemini]
guard: true
hooks:
  format:
    event: post_tool_use
    matcher: Edit|Write
    paths: [\"*.py\"]
    run: ruff format \"$@\"
";

fn create_team_project(extra_lines: &str) -> Sandbox {
    let project = create_repository();
    project
        .write_file(HOOK_FILE, format!("{extra_lines}{TEAM_HOOKS}"))
        .apply_and_check("");
    project
}

fn is_command_denied(project: &Sandbox, command: &str) -> bool {
    let payload =
        json!({"tool_name": "Bash", "tool_input": {"command": command}, "cwd": project.root});
    let output = CommandOutput::capture(
        &mut project.build_entry_command("claude", "pre_tool_use"),
        payload.to_string(),
    );
    output.exit_code == 2 || output.stdout.contains("\"deny\"")
}

#[track_caller]
fn assert_guard_is_active(project: &Sandbox) {
    assert!(is_command_denied(project, "echo > .claude/settings.json"));
    assert!(!is_command_denied(project, "git merge --abort"));
}

#[test]
fn formatter_and_guard_on_three_agents_take_5_files_and_150_lines() {
    let project = Sandbox::repository();
    project
        .write_file(HOOK_FILE, TEAM_HOOKS)
        .apply_and_check("")
        .commit_all();
    assert_guard_is_active(&project);
    let paths = project.run_git("ls-files");
    assert_eq!(
        Vec::from_iter(paths.lines()),
        [&AGENT_FILES[..], &[LOCK_FILE, HOOK_FILE]].concat()
    );
    let line_count: usize = paths
        .lines()
        .map(|path| project.read_file(path).lines().count())
        .sum();
    assert!(line_count <= 150, "{line_count} lines");
    assert_eq!(project.run_git("status --porcelain --ignored"), "");
}

#[test]
fn hooks_added_at_existing_event_keep_agent_files_and_guard_during_conflict() {
    for fallback_line in ["", "fallback: true\n"] {
        for operation in ["merge", "rebase", "cherry-pick"] {
            let project = create_team_project(fallback_line);
            let agent_texts = AGENT_FILES.map(|path| project.read_file(path));
            let add_hook = |id| {
                apply_commands(
                    &project,
                    &[&format!("new {id} --event post_tool_use --run 'echo {id}'")],
                )
            };
            create_conflict(
                &project,
                &format!("{operation} other"),
                || add_hook("one"),
                || add_hook("two"),
            );
            assert!(project.read_file(LOCK_FILE).contains("<<<<<<<"));
            assert_eq!(AGENT_FILES.map(|path| project.read_file(path)), agent_texts);
            assert_guard_is_active(&project);
            assert_apply_resolves_conflicts(&project);
            assert_guard_is_active(&project);
            let lock = project.read_file(LOCK_FILE);
            assert!(
                lock.contains("echo one") && lock.contains("echo two"),
                "{lock}"
            );
            assert_teardown_restores(&project, USER_SETTINGS);
        }
    }
}

#[test]
fn apply_merges_different_top_level_keys_and_rejects_different_values_of_one() {
    let base_text = "agents: [claude]\nhooks:\n  a: {event: stop, run: a, on_failure: deny}\n";
    let cases = [
        ("guard: true", "install: get it", None),
        ("required: false", "fallback: true", None),
        (
            "fallback: true\nguard: true",
            "guard: true\nrequired: false",
            None,
        ),
        ("install: one", "install: two", Some("install")),
        ("guard: true", "guard: false", Some("guard")),
        ("required: true", "required: false", Some("required")),
        ("fallback: true", "fallback: false", Some("fallback")),
    ];
    for (main_lines, other_lines, conflicting_key) in cases {
        let project = create_repository();
        project.write_file(HOOK_FILE, base_text).apply_and_check("");
        let prepend_lines = |lines| {
            _ = project
                .write_file(HOOK_FILE, format!("{lines}\n{base_text}"))
                .apply_and_check("")
        };
        create_conflict(
            &project,
            "merge other",
            || prepend_lines(main_lines),
            || prepend_lines(other_lines),
        );
        if let Some(key) = conflicting_key {
            let expected_error =
                format!("hookboard.yml:1: has a merge conflict: both sides changed `{key}`");
            project
                .assert_rejected("--apply")
                .assert_stderr_contains(&expected_error);
            prepend_lines(other_lines);
        } else {
            assert_apply_resolves_conflicts(&project);
            let text = project.read_file(HOOK_FILE);
            assert!(
                main_lines
                    .lines()
                    .chain(other_lines.lines())
                    .all(|line| text.contains(line)),
                "{text}"
            );
        }
        assert_teardown_restores(&project, USER_SETTINGS);
    }
}

#[test]
fn apply_repairs_damaged_lock_with_or_without_good_copy() {
    let replacements = [
        ("ruff format", "ruff check"),
        ("    ],\n", "    ]\n"),
        ("    \"post_tool_use\": [", "    \"pre_tool_use\": ["),
    ];
    for has_good_copy in [true, false] {
        for (old, new) in replacements {
            let project = create_team_project("");
            let applied_tree = project.read_tree();
            project.replace_in_file(LOCK_FILE, old, new);
            if !has_good_copy {
                std::fs::remove_dir_all(project.root.join(".git/hookboard")).unwrap();
            }
            assert!(
                is_command_denied(&project, "echo > .claude/settings.json"),
                "{new}"
            );
            project.run("--check").assert_exit_code(1);
            assert_eq!(
                project.apply_and_check("").read_tree(),
                applied_tree,
                "{new}"
            );
            assert_teardown_restores(&project, USER_SETTINGS);
        }
    }
}

#[test]
fn newer_lock_is_never_replaced() {
    let project = create_team_project("");
    let upgrade_lock = || _ = project.replace_in_file(LOCK_FILE, "\"format\": 3", "\"format\": 4");
    let assert_writes_are_rejected = || {
        for arguments in ["--apply", "teardown --apply", "disable format --apply"] {
            project
                .assert_rejected(arguments)
                .assert_stderr_contains("hookboard.lock: was written by a newer hookboard");
        }
        project.run("--apply --keep-going").assert_exit_code(2);
        assert!(project.read_file(LOCK_FILE).contains("\"format\": 4"));
        assert!(is_command_denied(&project, "echo > .claude/settings.json"));
    };
    let edit_lock = || _ = project.replace_in_file(LOCK_FILE, "Generated", "Written");
    create_conflict(&project, "merge other", edit_lock, upgrade_lock);
    assert_writes_are_rejected();
    project.run_git(&format!("checkout --theirs {LOCK_FILE}"));
    project.commit_all();
    assert_writes_are_rejected();
}

#[test]
fn partial_apply_keeps_hooks_of_other_agents_in_lock() {
    let project = create_team_project("");
    let list_hooks = || {
        let lock: Value = serde_json::from_str(&project.read_file(LOCK_FILE)).unwrap();
        let hooks = lock["hooks"]["post_tool_use"].as_array().unwrap().iter();
        json!(Vec::from_iter(hooks.map(|hook| json!([
            hook["run"],
            hook["agents"],
            hook["except"]
        ]))))
    };
    let (old_command, new_command) = ("ruff format \"$@\"", "black \"$@\"");
    project.replace_in_file(HOOK_FILE, "ruff format", "black");
    project.run("--apply --agent claude").assert_exit_code(0);
    assert_eq!(
        list_hooks(),
        json!([
            [old_command, null, ["claude"]],
            [new_command, ["claude"], null]
        ])
    );
    project.replace_in_file(AGENT_FILES[2], "{", "{{");
    project.run("--apply --keep-going").assert_exit_code(2);
    assert_eq!(
        list_hooks(),
        json!([
            [old_command, ["gemini"], null],
            [new_command, null, ["gemini"]]
        ])
    );
}

#[test]
fn lock_depends_only_on_declarations() {
    let create_lock = |commands: &[&str]| {
        let project = Sandbox::repository();
        project.write_file(HOOK_FILE, TEAM_HOOKS);
        apply_commands(&project, commands);
        project.run("--check").assert_exit_code(0);
        project.read_file(LOCK_FILE)
    };
    let expected_lock = create_lock(&[""]);
    assert!(!expected_lock.contains(env!("CARGO_PKG_VERSION")));
    for commands in [
        ["--agent claude", "--agent codex", "--agent gemini"],
        ["--agent gemini", "--agent codex", "--agent claude"],
        [
            "new mine --local --event stop --run true",
            "disable format --local",
            "",
        ],
    ] {
        assert_eq!(create_lock(&commands), expected_lock, "{commands:?}");
    }
}

#[test]
fn apply_keeps_lock_with_crlf_or_other_layout() {
    let project = create_team_project("");
    let text = project.read_file(LOCK_FILE);
    let value: Value = serde_json::from_str(&text).unwrap();
    for formatted_text in [
        text.replace('\n', "\r\n"),
        format!("{value:#}").replace("  ", "\t"),
        value.to_string(),
    ] {
        project
            .write_file(LOCK_FILE, &formatted_text)
            .apply_and_check("");
        assert_eq!(project.read_file(LOCK_FILE), formatted_text);
        assert_guard_is_active(&project);
    }
}

#[test]
fn switching_fallback_equals_fresh_apply_in_both_directions() {
    let values = ["fallback: false\n", "fallback: true\n"];
    let trees = values.map(|line| create_team_project(line).read_tree());
    for (old_index, new_index) in [(0, 1), (1, 0)] {
        let project = create_team_project(values[old_index]);
        project.replace_in_file(HOOK_FILE, values[old_index], values[new_index]);
        assert_eq!(project.apply_and_check("").read_tree(), trees[new_index]);
        assert_eq!(project.has_path(".specify"), new_index == 1);
        assert_guard_is_active(&project);
    }
}
