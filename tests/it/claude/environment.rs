//! The `env` key of Claude Code's settings.

use serde_json::{Value, json};

use super::{SETTINGS, build_command_entry, build_shell_payload, fire_event};
use crate::support::Sandbox;

const PERSONAL_SETTINGS: &str = ".claude/settings.local.json";
const PRINT_VARIABLES: &str = r#"echo "[$A $B $C $CLAUDECODE]" >&2; exit 2"#;

fn format_settings_with_env(env: Value) -> String {
    let hooks = json!({"PreToolUse": [{"hooks": [build_command_entry(PRINT_VARIABLES)]}]});
    json!({"env": env, "hooks": hooks}).to_string()
}

fn create_project(env: Value) -> Sandbox {
    let sandbox = Sandbox::repository();
    sandbox.write_file(SETTINGS, format_settings_with_env(env));
    sandbox.apply_and_check("share --agent codex");
    sandbox
}

fn run_hook(sandbox: &Sandbox) -> String {
    let output = fire_event(sandbox, "codex", "pre_tool_use", build_shell_payload("ls"));
    output.stdout + &output.stderr
}

#[test]
fn hook_receives_env_of_all_settings_and_lock_has_only_project_values() {
    let sandbox = Sandbox::repository();
    let user_settings =
        json!({"env": {"A": "user-secret", "B": "user-secret", "C": "user-secret"}});
    sandbox
        .write_file(&format!("../home/{SETTINGS}"), user_settings.to_string())
        .write_file(
            SETTINGS,
            format_settings_with_env(json!({"B": 5, "C": "project", "CLAUDECODE": "7"})),
        )
        .write_file(
            PERSONAL_SETTINGS,
            json!({"env": {"C": "$personal-secret"}}).to_string(),
        )
        .apply_and_check("share --agent codex");
    let response = run_hook(&sandbox);
    assert!(
        response.contains("[user-secret 5 $personal-secret 1]"),
        "{response}"
    );
    assert!(!sandbox.read_file("hookboard.lock").contains("secret"));
}

#[test]
fn pulled_env_change_awaits_approval() {
    let sandbox = create_project(json!({"A": "old"}));
    sandbox.write_file(SETTINGS, format_settings_with_env(json!({"A": "new"})));
    assert!(run_hook(&sandbox).contains("[old "));
    sandbox.run("--check").assert_exit_code(1);
    sandbox.replace_in_file("hookboard.lock", r#""old""#, r#""new""#);
    let response = run_hook(&sandbox);
    assert!(
        response.contains("approval") && !response.contains("[new "),
        "{response}"
    );
    sandbox
        .run("approve --apply")
        .assert_stdout_contains(r#"env: {"A": "new"}"#);
    assert!(run_hook(&sandbox).contains("[new "));
}

#[test]
fn personal_env_cannot_load_code_or_come_from_a_commit() {
    let sandbox = create_project(json!({}));
    let personal_settings = json!({"env": {"A": "personal", "PATH": "."}});
    sandbox.write_file(PERSONAL_SETTINGS, personal_settings.to_string());
    let response = run_hook(&sandbox);
    assert!(
        response.contains("[personal ") && response.contains("PATH from"),
        "{response}"
    );
    sandbox.run_git(&format!("add --force {PERSONAL_SETTINGS}"));
    let response = run_hook(&sandbox);
    assert!(
        response.contains("[   1]") && response.contains("git tracks"),
        "{response}"
    );
}

#[test]
fn global_hook_receives_no_env_of_a_project() {
    let sandbox = Sandbox::repository();
    sandbox
        .write_file(
            &format!("../home/{SETTINGS}"),
            format_settings_with_env(json!({"A": "user"})),
        )
        .write_file(SETTINGS, json!({"env": {"B": "project"}}).to_string())
        .write_file(
            PERSONAL_SETTINGS,
            json!({"env": {"C": "personal"}}).to_string(),
        );
    sandbox
        .run("share --global --agent codex --apply")
        .assert_exit_code(0);
    sandbox
        .run("try pre_tool_use --agent codex --global")
        .assert_stdout_contains("[user   1]");
}

#[test]
fn env_of_ignored_settings_stays_out_of_lock() {
    let sandbox = Sandbox::repository();
    let hooks = json!({"Stop": [{"hooks": [build_command_entry("true")]}]});
    sandbox
        .write_file(".gitignore", ".claude/\n")
        .write_file(SETTINGS, json!({"env": {"A": "secret"}}).to_string())
        .write_file(
            "../kit/hooks/hooks.json",
            json!({"hooks": hooks}).to_string(),
        )
        .apply_and_check("add ../kit --agent codex");
    assert!(!sandbox.read_file("hookboard.lock").contains("secret"));
}
