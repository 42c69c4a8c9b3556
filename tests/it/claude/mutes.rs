//! Mutes of hooks whose generated id changes.

use super::{SETTINGS, build_command_entry, create_shared_project, format_settings, list_hook_ids};
use crate::support::Sandbox;

/// Creates a project with a `Stop` hook for each of `command_lines`, and mutes the first on Codex.
fn create_project(command_lines: [&str; 2], flags: &str) -> Sandbox {
    let hooks = command_lines.map(|command_line| ("Stop", "", build_command_entry(command_line)));
    let sandbox = create_shared_project("claude, codex", &hooks);
    let id = &list_hook_ids(&sandbox, SETTINGS)[0];
    sandbox
        .run(&format!("disable {id} --agent codex --apply {flags}"))
        .assert_exit_code(0);
    sandbox
}

fn list_codex_states(sandbox: &Sandbox) -> Vec<String> {
    let ids = list_hook_ids(sandbox, SETTINGS).into_iter();
    ids.map(|id| {
        sandbox.get_hook_states(&id)["codex"]
            .as_str()
            .unwrap()
            .to_owned()
    })
    .collect()
}

#[test]
fn mute_follows_edits_of_its_hook() {
    for (flags, state) in [("", "muted"), ("--local", "muted_locally")] {
        let sandbox = create_project(["echo a", "echo b"], flags);
        for (old, new) in [
            ("echo a", "echo c"),
            ("echo c", "date"),
            (r#""matcher": """#, r#""matcher": "x""#),
        ] {
            sandbox
                .replace_in_file(SETTINGS, old, new)
                .apply_and_check("");
            assert_eq!(list_codex_states(&sandbox), [state, "on"], "{new} {flags}");
        }
    }
}

#[test]
fn mute_of_deleted_hook_does_not_move_to_another_hook() {
    let sandbox = create_project(["echo a", "echo b"], "");
    let hooks = [
        ("Stop", "", build_command_entry("echo b")),
        ("PreToolUse", "", build_command_entry("echo c")),
    ];
    sandbox
        .write_file(SETTINGS, format_settings(&hooks))
        .apply_and_check("");
    assert_eq!(list_codex_states(&sandbox), ["on", "on"]);
}

#[test]
fn mute_of_deleted_hook_does_not_apply_to_a_later_hook() {
    for flags in ["", "--local"] {
        let sandbox = create_project(["echo a", "date"], flags);
        let mut hooks = vec![("Stop", "", build_command_entry("date"))];
        sandbox
            .write_file(SETTINGS, format_settings(&hooks))
            .apply_and_check("");
        hooks.push(("Stop", "", build_command_entry("echo c")));
        sandbox
            .write_file(SETTINGS, format_settings(&hooks))
            .apply_and_check("");
        assert_eq!(list_codex_states(&sandbox), ["on", "on"], "{flags}");
    }
}

#[test]
fn ambiguous_edit_of_muted_hook_is_rejected() {
    let sandbox = create_project(["echo a", "echo b"], "");
    sandbox
        .replace_in_file(SETTINGS, "echo a", "echo c")
        .replace_in_file(SETTINGS, "echo b", "echo d");
    sandbox
        .assert_rejected("--apply")
        .assert_stderr_contains("was edited and has a new id");
}

#[test]
fn local_mute_follows_pulled_edit() {
    let sandbox = create_project(["echo a", "date"], "--local");
    let old_id = list_hook_ids(&sandbox, SETTINGS).remove(0);
    sandbox.replace_in_file(SETTINGS, "echo a", "echo c");
    let new_id = list_hook_ids(&sandbox, SETTINGS).remove(0);
    sandbox
        .replace_in_file("hookboard.lock", &old_id, &new_id)
        .replace_in_file("hookboard.lock", "echo a", "echo c");
    assert_eq!(list_codex_states(&sandbox), ["muted_locally", "on"]);
}
