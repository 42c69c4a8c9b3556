//! The presets that start no language tool: the audit log, notifications, secrets and git.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::fixture::{HookFixture, assert_contains, assert_failure};

#[test]
fn audit_log_is_private_masked_and_outside_the_repository() {
    let fixture = HookFixture::with_hooks(
        "a: {use: audit-log}, b: {use: audit-log, event: user_prompt_submit}",
    );
    let tree = fixture.project.read_tree();
    let command = "cat >a <<EOF\nprivate text\nEOF\nAPI_KEY=example make";
    assert_eq!(
        fixture.send_shell_command("pre_tool_use", command),
        Value::Null
    );
    assert_eq!(fixture.send_write("a.txt", "private text"), Value::Null);
    let prompt = json!({"prompt": "Use password=example"});
    assert_eq!(
        fixture.send_payload("codex", "user_prompt_submit", prompt),
        Value::Null
    );

    let records = fixture.read_audit_log();
    assert_eq!(records[0]["subject"], "cat >a <<EOF\nEOF\nAPI_KEY=*** make");
    assert_eq!(records[0]["repository"], json!(fixture.project.root));
    assert_eq!(
        [
            &records[0]["agent"],
            &records[0]["session"],
            &records[0]["tool"]
        ],
        ["claude", "session", "Bash"]
    );
    assert_eq!(
        records[1]["files"],
        json!([fixture.project.root.join("a.txt")])
    );
    assert_eq!(records[2]["subject"], "Use password=***");
    assert!(!json!(records).to_string().contains("private text"));
    let metadata = fs::metadata(fixture.project.home.join(".hookboard/audit/log.jsonl")).unwrap();
    assert_eq!(metadata.permissions().mode() & 0o777, 0o600);
    assert_eq!(fixture.project.read_tree(), tree);
}

#[test]
fn audit_log_omits_trials() {
    let fixture = HookFixture::with_hooks("a: {use: audit-log}");
    fixture
        .project
        .run("try pre_tool_use --shell ls")
        .assert_exit_code(0);
    assert_eq!(fixture.read_audit_log(), [] as [Value; 0]);
}

#[test]
fn purge_deletes_only_the_scopes_audit_records() {
    for is_global in [false, true] {
        let fixture = HookFixture::from_declarations("hooks: {a: {use: audit-log}}\n", is_global);
        let other_record = json!({"repository": "/other", "time": "2027-01-01T00:00:00Z"});
        fixture.project.write_file(
            "../home/.hookboard/audit/log.jsonl",
            format!("{other_record}\n"),
        );
        fixture.send_shell_command("pre_tool_use", "ls");
        assert_eq!(fixture.read_audit_log().len(), 2);
        let flag = if is_global { "--global" } else { "" };
        fixture
            .project
            .run(&format!("teardown --purge --apply {flag}"))
            .assert_exit_code(0);
        assert_eq!(fixture.read_audit_log(), [other_record]);
    }
}

#[test]
fn unwritable_audit_log_is_a_failure() {
    let fixture = HookFixture::with_hooks("a: {use: audit-log}");
    fixture.project.write_file("../home/.hookboard/audit", "");
    let payload = json!({"tool_name": "Bash", "tool_input": {"command": "ls"}});
    assert_failure(
        &fixture.send_payload("claude", "pre_tool_use", payload),
        "cannot write the audit log",
    );
}

#[test]
fn notify_reports_a_missing_or_failing_program() {
    let fixture = HookFixture::with_hooks("a: {use: notify, event: stop}");
    let program = if cfg!(target_os = "macos") {
        "osascript"
    } else {
        "notify-send"
    };
    fixture.install_stub(&format!("bin/{program}"), "");
    assert_failure(&fixture.run_turn(&[]), "is not installed");
    assert_failure(
        &fixture.install_stub(program, "exit 1").run_turn(&[]),
        "failed",
    );
    assert!(fixture.take_command_lines()[0].ends_with("-- Codex CLI in my shop Finished"));
}

#[test]
fn secrets_denies_tokens_and_allows_ordinary_text() {
    let fixture = HookFixture::with_hooks("a: {use: secrets}");
    let tokens = [
        ("-----BEGIN RSA ", "PRIVATE KEY-----".to_owned()),
        ("-----BEGIN PGP ", "PRIVATE KEY BLOCK-----".to_owned()),
        ("AKIA", "A1".repeat(8)),
        ("ghp_", "a1".repeat(18)),
        ("github_pat_", "a_1".repeat(20)),
        ("glpat-", "a1".repeat(10)),
        ("sk-ant-", "a-1".repeat(30)),
        ("sk_live_", "a1".repeat(12)),
        ("xoxb-", "1".repeat(12)),
        ("AIza", "a".repeat(35)),
    ];
    for (prefix, suffix) in tokens {
        let response =
            fixture.send_write("config.py", &format!("a = 1\nkey = '{prefix}{suffix}'\n"));
        assert_eq!(response["permissionDecision"], "deny", "{prefix}");
        assert!(!response.to_string().contains(&suffix), "{response}");
    }
    let command = format!("echo AKIA{} > .env", "A1".repeat(8));
    assert_eq!(
        fixture.send_shell_command("pre_tool_use", &command)["permissionDecision"],
        "deny"
    );
    for text in [
        "key = os.environ['API_KEY']",
        "-----BEGIN PUBLIC KEY-----",
        "Tokens start with ghp_ or sk-ant-",
        "npm_config_manage_package_manager_versions",
        "task-0123456789012345678901234567890123456789",
    ] {
        assert_eq!(fixture.send_write("config.py", text), Value::Null, "{text}");
    }
}

#[test]
fn git_context_is_bounded_and_works_before_the_first_commit() {
    let fixture = HookFixture::with_hooks("a: {use: git-context}");
    let read_context = || {
        fixture.send_payload("codex", "session_start", json!({}))["hookSpecificOutput"]["additionalContext"].take()
    };
    assert_contains(&read_context(), "## No commits yet on main");
    fixture.project.commit_all();
    for index in 0..100 {
        fixture.project.write_file(&format!("{index}.txt"), "");
    }
    let context = read_context();
    let lines = Vec::from_iter(context.as_str().unwrap().lines());
    assert!(
        lines.len() == 51 && lines[0] == "## main" && lines[50].ends_with(" change"),
        "{context}"
    );
}
