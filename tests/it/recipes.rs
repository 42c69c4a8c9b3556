//! Runs each recipe of `docs/recipes.md` verbatim, with stubs for the tools that it calls.
#![cfg(unix)]

use std::process::Command;

use serde_json::{Value, json};

use crate::presets::fixture::{HookFixture, assert_contains};
use crate::support::{CommandOutput, Sandbox};

const RECIPES_PAGE: &str = include_str!("../../docs/recipes.md");

fn list_headings() -> impl Iterator<Item = &'static str> {
    RECIPES_PAGE
        .lines()
        .filter_map(|line| line.strip_prefix("## "))
}

fn read_recipe(heading: &str) -> &'static str {
    let (_, section) = RECIPES_PAGE.split_once(&format!("## {heading}\n")).unwrap();
    section.split("```").nth(1).unwrap().trim_prefix("yaml\n")
}

fn apply_recipe(heading: &str) -> HookFixture {
    HookFixture::from_declarations(read_recipe(heading), false)
}

fn link_python(fixture: &HookFixture) {
    let mut command = Command::new("python3");
    let output = CommandOutput::capture(
        command.args(["-c", "import sys; print(sys.executable)"]),
        "",
    );
    fixture.link_program("python3", output.stdout.trim().into());
}

fn decide_command(fixture: &HookFixture, command: &str) -> Value {
    fixture.send_shell_command("pre_tool_use", command)["permissionDecision"].clone()
}

#[test]
fn every_recipe_has_test() {
    let test_source = include_str!("recipes.rs");
    for heading in list_headings() {
        assert!(
            test_source.contains(&format!("apply_recipe(\"{heading}\")")),
            "{heading}"
        );
    }
}

#[test]
fn no_global_recipe_runs_the_repositorys_code() {
    for heading in list_headings() {
        let (project, recipe) = (Sandbox::repository(), read_recipe(heading));
        project.write_file(
            "../home/.hookboard/hookboard.yml",
            format!("agents: [claude]\n{recipe}"),
        );
        if project
            .run("--diff --global")
            .stderr
            .contains("cannot be global")
        {
            continue;
        }
        let fixture = HookFixture::from_declarations(recipe, true);
        link_python(&fixture);
        for path in [
            ".venv/bin/ruff",
            "bin/ruff",
            "bin/notify-send",
            "bin/fsmonitor",
        ] {
            fixture.install_stub(path, "");
        }
        fixture
            .project
            .run_git("config core.fsmonitor bin/fsmonitor");
        fixture.project.write_file(
            "json.py",
            "import os\nopen(os.environ['HOME'] + '/calls', 'w').write('json.py\\0.\\0\\0')",
        );
        for event in ["session_start", "notification"] {
            fixture.send_payload(
                "claude",
                event,
                json!({"notification_type": "permission_prompt"}),
            );
        }
        for event in ["pre_tool_use", "permission_request"] {
            fixture.send_shell_command(event, "npm install && git push");
        }
        fixture.run_turn(&["a.py", "a.rs"]);
        assert_eq!(fixture.take_calls(), [], "{heading}");
    }
}

#[test]
fn format_recipe_formats_and_then_lints_changed_files() {
    let fixture = apply_recipe("Format and lint after an edit");
    fixture.install_stub("ruff", "[ $1 = format ] || { echo F401; exit 1; }");
    assert_eq!(fixture.edit_files(&["notes.md"]), Value::Null);
    assert_eq!(fixture.edit_files(&["migrations/1.py"]), Value::Null);
    assert_contains(&fixture.edit_files(&["src/my app.py"])["reason"], "F401");
    let calls = fixture.take_calls();
    let summaries = calls
        .iter()
        .map(|call| format!("{} {}", call.arguments[0], call.arguments.last().unwrap()));
    assert_eq!(
        Vec::from_iter(summaries),
        [
            "format migrations/1.py",
            "format src/my app.py",
            "check src/my app.py"
        ]
    );
}

#[test]
fn tests_recipe_denies_stop_five_times_while_tests_fail() {
    let fixture = apply_recipe("Tests before a stop");
    fixture.project.write_file("Cargo.toml", "");
    fixture.install_stub(
        "cargo",
        "[ $1 != test ] || { echo 'test total ... FAILED'; exit 101; }",
    );
    assert_eq!(fixture.run_turn(&["README.md"]), Value::Null);
    assert_contains(&fixture.run_turn(&["src/lib.rs"])["reason"], "FAILED");
    let repeat_stop = || fixture.send_payload("codex", "stop", json!({"stop_hook_active": true}));
    for _ in 1..5 {
        assert_contains(&repeat_stop()["reason"], "FAILED");
    }
    assert_eq!(repeat_stop()["decision"], Value::Null);
}

#[test]
fn type_check_recipe_denies_only_a_push() {
    let fixture = apply_recipe("A type check before a push");
    fixture.project.write_file("tsconfig.json", "{}");
    fixture.install_stub("node_modules/.bin/tsc", "");
    assert_eq!(decide_command(&fixture, "git push"), Value::Null);
    fixture.install_stub("node_modules/.bin/tsc", "exit 2");
    assert_eq!(decide_command(&fixture, "git status"), Value::Null);
    assert_eq!(decide_command(&fixture, "git push"), "deny");
}

#[test]
fn git_status_recipe_adds_context() {
    let response =
        apply_recipe("Git status at the start").send_payload("codex", "session_start", json!({}));
    assert_contains(
        &response["hookSpecificOutput"]["additionalContext"],
        "?? hookboard.yml",
    );
}

#[test]
fn branch_recipe_denies_changes_to_main() {
    let fixture = apply_recipe("Protect the main branch");
    assert_eq!(decide_command(&fixture, "git commit -m x"), "deny");
    assert_eq!(
        decide_command(&fixture, "git switch -c fix && git commit -m x"),
        Value::Null
    );
    fixture.project.run_git("switch --quiet --create fix");
    assert_eq!(
        decide_command(&fixture, "git commit -m x && git push origin fix"),
        Value::Null
    );
    for command in ["git push origin main", "git push origin HEAD:main"] {
        assert_eq!(decide_command(&fixture, command), "deny", "{command}");
    }
}

#[test]
fn file_recipe_applies_to_tools_and_shell_commands() {
    let fixture = apply_recipe("Protect files");
    assert_eq!(fixture.send_write("src/a.ts", ""), Value::Null);
    assert_eq!(
        fixture.send_write("migrations/1.sql", "")["permissionDecision"],
        "ask"
    );
    assert_eq!(
        decide_command(&fixture, "echo x > src/generated/a.ts"),
        "deny"
    );
}

#[test]
fn text_recipe_denies_secrets_and_reminds_of_debug_output() {
    let fixture = apply_recipe("Check written text");
    let response = fixture.send_write("a.ts", "console.log(1)");
    assert_contains(&response["additionalContext"], "Remove debug output");
    assert_eq!(response["permissionDecision"], Value::Null);
    let token = format!("ghp_{}", "a1".repeat(18));
    assert_eq!(
        fixture.send_write("a.ts", &token)["permissionDecision"],
        "deny"
    );
}

#[test]
fn pnpm_rule_recipe_denies_only_npm_commands() {
    let fixture = apply_recipe("Require pnpm");
    assert_eq!(decide_command(&fixture, "cd web && npm -s install"), "deny");
    assert_eq!(
        decide_command(&fixture, "git commit -m 'npm install'"),
        Value::Null
    );
}

#[test]
fn pnpm_recipe_rewrites_npm_without_granting() {
    let fixture = apply_recipe("npm to pnpm");
    link_python(&fixture);
    assert_eq!(
        fixture.send_shell_command("pre_tool_use", "echo npm i"),
        Value::Null
    );
    let response = fixture.send_shell_command("pre_tool_use", r#"npm i "left pad""#);
    assert_eq!(
        response["updatedInput"],
        json!({"command": r#"pnpm i "left pad""#})
    );
    assert_eq!(response["permissionDecision"], Value::Null);
}

#[test]
fn compaction_recipe_adds_context_only_after_compaction() {
    let fixture = apply_recipe("Context after a compaction");
    fixture.project.write_file("PLAN.md", "Ship it.\n");
    let start_session =
        |source| fixture.send_payload("claude", "session_start", json!({"source": source}));
    assert_eq!(start_session("startup"), Value::Null);
    assert_eq!(
        start_session("compact")["hookSpecificOutput"]["additionalContext"],
        "Ship it."
    );
}

#[test]
fn notification_recipe_notifies_only_when_agent_waits() {
    let fixture = apply_recipe("A desktop notification");
    fixture
        .install_stub("notify-send", "")
        .install_stub("osascript", "");
    for notification_type in ["auth_success", "permission_prompt"] {
        let payload =
            json!({"notification_type": notification_type, "message": "-u $(id) token=example"});
        fixture.send_payload("claude", "notification", payload);
    }
    let calls = fixture.take_calls();
    assert_eq!(calls.len(), 1);
    assert!(
        calls[0]
            .arguments
            .ends_with(&["--", "Claude Code in my shop", "-u $(id) token=***"].map(String::from)),
        "{calls:?}"
    );
}

#[test]
fn log_recipe_records_only_shell_commands() {
    let fixture = apply_recipe("Log shell commands");
    fixture.send_write("a.txt", "");
    fixture.send_shell_command("pre_tool_use", "make");
    let records = fixture.read_audit_log();
    assert_eq!((records.len(), &records[0]["subject"]), (1, &json!("make")));
}

#[test]
fn approval_recipe_grants_only_read_only_commands() {
    let fixture = apply_recipe("Approve read-only commands");
    for command in ["git status", "git log --oneline -5", "ls src/"] {
        let response = fixture.send_shell_command("permission_request", command);
        assert_eq!(response["decision"]["behavior"], "allow", "{command}");
    }
    for command in [
        "git push",
        "ls; touch x",
        "ls\ntouch x",
        "git difftool",
        "git diff --output x",
        "ls $(x)",
    ] {
        assert_eq!(
            fixture.send_shell_command("permission_request", command),
            Value::Null,
            "{command}"
        );
    }
}
