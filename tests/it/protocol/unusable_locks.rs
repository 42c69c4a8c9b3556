//! Tests calls while a lock is broken, missing or from a newer version.

use std::fs;

use serde_json::{Value, json};

use super::agent_formats::assert_no_response;
use super::loaded_entries::{
    GLOBAL_SETTINGS, LOCAL_SETTINGS, LoadedEntries, PROJECT_SETTINGS, get_deny_reason,
};
use crate::support::{CommandOutput, Sandbox};

/// Where one scope keeps its files, relative to the project's root.
struct ScopeFiles {
    flag: &'static str,
    hook_file: &'static str,
    settings: &'static str,
    lock: &'static str,
    /// The lock's name in messages.
    lock_name: &'static str,
    last_good: &'static str,
}

const PROJECT: ScopeFiles = ScopeFiles {
    flag: "",
    hook_file: "hookboard.yml",
    settings: PROJECT_SETTINGS,
    lock: "hookboard.lock",
    lock_name: "hookboard.lock",
    last_good: ".git/hookboard/last-good/hookboard.lock",
};
const LOCAL: ScopeFiles = ScopeFiles {
    flag: "--local",
    hook_file: "hookboard.local.yml",
    settings: LOCAL_SETTINGS,
    lock: ".git/hookboard/local.lock",
    lock_name: ".git/hookboard/local.lock",
    last_good: ".git/hookboard/last-good/local.lock",
};
const GLOBAL: ScopeFiles = ScopeFiles {
    flag: "--global",
    hook_file: "../home/.hookboard/hookboard.yml",
    settings: GLOBAL_SETTINGS,
    lock: "../home/.hookboard/hookboard.lock",
    lock_name: "~/.hookboard/hookboard.lock",
    last_good: "../home/.hookboard/state/last-good/hookboard.lock",
};

struct Corruption {
    /// Returns the new text of the lock, or `None` to delete it.
    edit: fn(&str) -> Option<String>,
    /// The expected text after the lock's name. `LINE` stands for the line of the hook.
    error: &'static str,
    allows_last_good: bool,
}

const CORRUPTIONS: [Corruption; 8] = [
    Corruption {
        edit: |text| Some(text.replace(r#""id":"#, r#""id""#)),
        error: ":LINE: is invalid",
        allows_last_good: true,
    },
    Corruption {
        edit: |text| Some(text[..text.find(r#""run""#).unwrap()].to_owned()),
        error: ":LINE: is invalid",
        allows_last_good: true,
    },
    Corruption {
        edit: |_| Some(String::new()),
        error: ":1: is invalid",
        allows_last_good: true,
    },
    Corruption {
        edit: |_| None,
        error: ": is missing",
        allows_last_good: true,
    },
    Corruption {
        edit: |text| Some(text.replace("      {\"id\"", "<<<<<<< HEAD\n=======\n      {\"id\"")),
        error: ":LINE: has a merge conflict",
        allows_last_good: true,
    },
    Corruption {
        edit: |text| Some(text.replace(r#""format": 3"#, r#""format": 4"#)),
        error: ": was written by a newer hookboard",
        allows_last_good: false,
    },
    Corruption {
        edit: |text| Some(text.replace(r#""run":"#, r#""weekdays": [], "run":"#)),
        error: ":LINE: was written by a newer hookboard, and has a hook with the unknown key `weekdays`",
        allows_last_good: false,
    },
    Corruption {
        edit: |text| Some(text.replace(r#""run":"#, r#""timeout": "long", "run":"#)),
        error: ":LINE: is invalid",
        allows_last_good: false,
    },
];

/// Applies one hook in `scope`, which appends its flag to the file `runs`.
fn apply_hook(project: &Sandbox, scope: &ScopeFiles, fails_closed: bool) {
    let (id, keys) = (
        format!("check{}", scope.flag.replace("--", "-")),
        if fails_closed {
            ", on_failure: deny"
        } else {
            ""
        },
    );
    let hook = format!("{id}: {{event: pre_tool_use, run: echo {id} >>runs{keys}}}");
    project.write_file(
        scope.hook_file,
        format!("agents: [claude]\nhooks:\n  {hook}\n"),
    );
    project
        .run(&format!("--apply {}", scope.flag))
        .assert_exit_code(0);
}

fn take_runs(project: &Sandbox) -> String {
    let path = project.root.join("runs");
    let runs = fs::read_to_string(&path).unwrap_or_default();
    let _ = fs::remove_file(path);
    runs
}

fn replace_file(project: &Sandbox, path: &str, text: Option<&str>) {
    match text {
        Some(text) => drop(project.write_file(path, text)),
        None => drop(fs::remove_file(project.root.join(path))),
    }
}

/// Sends a call in a new session, because a notice is shown once in each.
fn send_in_session(entries: &LoadedEntries<'_>, session_id: &str) -> CommandOutput {
    entries.send_payload(
        &json!({"session_id": session_id, "tool_name": "Bash", "tool_input": {"command": "ls"}}),
    )
}

/// Corrupts the lock of `scope` in each way, and calls the entry in the file `settings`.
fn check_corruptions(project: &Sandbox, scope: &ScopeFiles, settings: &str, fails_closed: bool) {
    let entries = LoadedEntries::load(project, settings, "PreToolUse");
    let text = project.read_file(scope.lock);
    let hook_line = text
        .lines()
        .position(|line| line.contains(r#""run""#))
        .unwrap()
        + 1;
    let hook_id = format!("check{}\n", scope.flag.replace("--", "-"));
    for (index, corruption) in CORRUPTIONS.iter().enumerate() {
        for has_last_good in [true, false] {
            let new_text = (corruption.edit)(&text);
            // Nothing shows that a local lock ever existed.
            if new_text.is_none() && !has_last_good && settings != scope.settings {
                continue;
            }
            replace_file(project, scope.lock, new_text.as_deref());
            replace_file(project, scope.last_good, has_last_good.then_some(&text));
            let output = send_in_session(&entries, &format!("{index}{has_last_good}"));

            let context = format!(
                "case {index}, last good {has_last_good}, fails closed {fails_closed}: {output:?}"
            );
            let error = scope.lock_name.to_owned()
                + &corruption.error.replace("LINE", &hook_line.to_string());
            let notice = output.parse_json()["systemMessage"].take();
            assert!(
                notice.as_str().unwrap().contains(&error),
                "{error}; {context}"
            );
            let should_run = has_last_good && corruption.allows_last_good;
            assert_eq!(
                take_runs(project).contains(&hook_id),
                should_run,
                "{context}"
            );
            let reason = get_deny_reason(&output);
            assert_eq!(reason.is_some(), fails_closed && !should_run, "{context}");
            assert!(
                reason.is_none_or(|reason| reason.contains(&error)),
                "{context}"
            );
        }
    }
}

#[test]
fn unusable_lock_runs_last_good_copy_or_denies_only_if_hook_fails_closed() {
    for scope in [PROJECT, LOCAL, GLOBAL] {
        for fails_closed in [true, false] {
            let project = Sandbox::repository();
            apply_hook(&project, &scope, fails_closed);
            check_corruptions(&project, &scope, scope.settings, fails_closed);
        }
    }
}

#[test]
fn project_entry_handles_unusable_local_lock() {
    for fails_closed in [true, false] {
        let project = Sandbox::repository();
        apply_hook(&project, &PROJECT, false);
        apply_hook(&project, &LOCAL, fails_closed);
        check_corruptions(&project, &LOCAL, PROJECT_SETTINGS, fails_closed);
    }
}

#[test]
fn local_hook_runs_while_project_lock_is_unusable() {
    let project = Sandbox::repository();
    apply_hook(&project, &PROJECT, false);
    apply_hook(&project, &LOCAL, true);
    replace_file(&project, PROJECT.lock, Some(r#"{"format": 4}"#));
    send_in_session(&LoadedEntries::load_project(&project, ""), "s")
        .assert_stdout_contains("project hooks cannot be loaded: hookboard.lock");
    assert_eq!(take_runs(&project), "check-local\n");
}

#[test]
fn committed_lock_serves_as_last_good_copy() {
    let project = Sandbox::repository();
    apply_hook(&project, &PROJECT, true);
    project.commit_all();
    replace_file(&project, PROJECT.last_good, None);
    replace_file(&project, PROJECT.lock, Some(""));
    let entries = LoadedEntries::load_project(&project, "");
    send_in_session(&entries, "s").assert_stdout_contains("Its last good version runs");
    assert_no_response("claude", &send_in_session(&entries, "s"));
    assert_eq!(take_runs(&project), "check\ncheck\n");
}

#[test]
fn fail_closed_entry_denies_if_last_good_copy_lacks_its_hook() {
    let project = Sandbox::repository();
    apply_hook(&project, &PROJECT, false);
    let old_text = project.read_file(PROJECT.lock);
    apply_hook(&project, &PROJECT, true);
    replace_file(&project, PROJECT.last_good, Some(&old_text));
    replace_file(&project, PROJECT.lock, Some(""));
    let output = send_in_session(&LoadedEntries::load_project(&project, ""), "s");
    assert!(get_deny_reason(&output).is_some(), "{output:?}");
}

#[test]
fn reformatted_lock_runs_without_notice() {
    let reformatters: [fn(&str) -> String; 4] = [
        |text| format!("\u{feff}{text}"),
        |text| text.replace('\n', "\r\n"),
        |text| text.parse::<Value>().unwrap().to_string(),
        |text| {
            let mut lock: Value = text.parse().unwrap();
            lock.sort_all_objects();
            format!("{lock:#}").replace("  ", "\t")
        },
    ];
    for scope in [PROJECT, LOCAL, GLOBAL] {
        let project = Sandbox::repository();
        apply_hook(&project, &scope, true);
        let entries = LoadedEntries::load(&project, scope.settings, "PreToolUse");
        let text = project.read_file(scope.lock);
        for reformat in reformatters {
            replace_file(&project, scope.last_good, None);
            project.write_file(scope.lock, reformat(&text));
            assert_no_response("claude", &send_in_session(&entries, "s"));
            assert_eq!(take_runs(&project).lines().count(), 1);
        }
    }
}

#[test]
fn loaded_entry_is_silent_after_teardown() {
    for scope in [PROJECT, LOCAL, GLOBAL] {
        let project = Sandbox::repository();
        apply_hook(&project, &scope, true);
        project.commit_all();
        let entries = LoadedEntries::load(&project, scope.settings, "PreToolUse");
        project
            .run(&format!("teardown --apply {}", scope.flag))
            .assert_exit_code(0);
        assert_no_response("claude", &send_in_session(&entries, "s"));
        assert_eq!(take_runs(&project), "");
    }
}
