//! Cursor's events, responses and configuration loader.

use serde_json::{Value, json};

use super::{build_shell_payload, create_project, list_findings, send_payload};

const AGENT: &str = "cursor-agent";
const CONFIG_FILE: &str = ".cursor/hooks.json";

#[test]
fn denied_call_and_interrupted_turn_run_no_hook() {
    let sandbox = create_project(
        "agents: [cursor-agent]\nhooks:
  after: {event: post_tool_use, run: echo refused >&2; exit 2}
  stop: {event: stop, run: echo refused >&2; exit 2}
  subagent: {event: subagent_stop, run: echo refused >&2; exit 2}\n",
    );
    for (event, key, value, expected) in [
        ("post_tool_use", "failure_type", "permission_denied", false),
        ("post_tool_use", "failure_type", "timeout", true),
        ("stop", "status", "aborted", false),
        ("stop", "status", "error", false),
        ("stop", "status", "completed", true),
        ("subagent_stop", "status", "aborted", false),
        ("subagent_stop", "status", "completed", true),
    ] {
        let output = send_payload(
            &sandbox,
            AGENT,
            event,
            &json!({"tool_name": "Shell", key: value}),
        );
        assert_eq!(
            output.stdout.contains("refused"),
            expected,
            "{event} {value}: {output:?}"
        );
    }
}

#[test]
fn long_context_fits_the_limit_of_each_agent() {
    let sandbox = create_project(
        "agents: [cursor-agent, copilot]\nhooks:
  a: {event: post_tool_use, run: cat a.json}
  b: {event: post_tool_use, run: cat b.json}\n",
    );
    for (name, character) in [("a.json", "é"), ("b.json", "ü")] {
        sandbox.write_file(
            name,
            json!({"decision": "additionalContext", "context": character.repeat(8000)}).to_string(),
        );
    }
    let read_context = |agent, key: &str| {
        let response = send_payload(&sandbox, agent, "post_tool_use", &json!({})).parse_json();
        response[key].as_str().unwrap().to_owned()
    };
    let context = read_context(AGENT, "additional_context");
    assert!(context.chars().count() <= 10_000 && context.contains("Read the rest in"));
    let context = read_context("copilot", "additionalContext");
    assert!(context.len() <= 10_000 && context.contains("Read the rest in"));
}

#[test]
fn rewrite_applies_only_to_shell_tool() {
    let sandbox = create_project(
        "agents: [cursor-agent]\nhooks:\n  a: {event: pre_tool_use, run: cat $HOOK_TOOL.json}\n",
    );
    sandbox.write_file("shell.json", r#"{"rewrite": {"command": "ls -l"}}"#);
    sandbox.write_file("write.json", r#"{"rewrite": {"content": "masked"}}"#);
    let send =
        |payload: Value| send_payload(&sandbox, AGENT, "pre_tool_use", &payload).parse_json();
    assert_eq!(
        send(build_shell_payload("Shell", "ls")),
        json!({"updated_input": {"command": "ls -l"}})
    );
    let response =
        send(json!({"tool_name": "Write", "tool_input": {"file_path": "a", "content": "key"}}));
    assert_eq!(
        (&response["permission"], &response["updated_input"]),
        (&json!("deny"), &Value::Null)
    );
}

#[test]
fn entries_have_no_url_and_no_timeout_over_an_hour() {
    for fallback in [false, true] {
        let sandbox = create_project(&format!(
            "agents: [cursor-agent]\nfallback: {fallback}\nguard: true\ninstall: curl https://example.com/*/a | sh\n"
        ));
        let text = sandbox.read_file(CONFIG_FILE);
        assert!(!text.contains("//") && !text.contains("/*"), "{text}");
        let config: Value = text.parse().unwrap();
        assert_eq!(config["hooks"]["preToolUse"][0]["timeout"], 3600);
    }
}

#[test]
fn doctor_reports_content_that_voids_the_file() {
    for (prefix, entries, expected) in [
        (
            "",
            r#"{"command": "curl https://example.com"}"#,
            Some("`//`"),
        ),
        (
            "",
            r#"{"command": "ls a/*.ts"}, {"command": "ls **/b"}"#,
            Some("`/*`"),
        ),
        (
            "",
            r#"{"command": "ls", "matcher": "*.ts"}"#,
            Some("`matcher`"),
        ),
        ("", r#"{"command": "ls", "timeout": 0}"#, Some("`timeout`")),
        ("\u{feff}", r#"{"command": "ls"}"#, Some("byte order mark")),
        (
            "// https://example.com\n",
            r#"{"command": "curl https:/\/example.com a/*.ts", "matcher": "*"}"#,
            None,
        ),
    ] {
        let sandbox = create_project("agents: [cursor-agent]\nguard: true\n");
        sandbox.write_file(
            CONFIG_FILE,
            format!(r#"{prefix}{{"version": 1, "hooks": {{"stop": [{entries}]}}}}"#),
        );
        sandbox.run("--apply").assert_exit_code(0);
        let findings = list_findings(&sandbox, "file-dropped");
        assert_eq!(
            findings.len(),
            usize::from(expected.is_some()),
            "{entries}: {findings:?}"
        );
        if let Some(cause) = expected {
            assert!(
                findings[0]["cause"].as_str().unwrap().contains(cause),
                "{findings:?}"
            );
        }
        sandbox
            .run("--check")
            .assert_exit_code(expected.is_some().into());
    }
}

#[test]
fn doctor_reports_symlink_in_path() {
    for (link, target) in [(".cursor", "config"), (CONFIG_FILE, "../hooks.json")] {
        let sandbox = create_project("agents: [cursor-agent]\nguard: true\n");
        let link_path = sandbox.root.join(link);
        std::fs::rename(&link_path, link_path.with_file_name(target)).unwrap();
        std::os::unix::fs::symlink(target, link_path).unwrap();
        let findings = list_findings(&sandbox, "file-dropped");
        assert!(
            findings[0]["cause"]
                .as_str()
                .unwrap()
                .contains(&format!("symbolic link {link} "))
        );
    }
}

#[test]
fn entry_of_earlier_version_is_not_reported_as_edited() {
    let sandbox = create_project("agents: [cursor-agent]\nguard: true\n");
    sandbox.write_file(
        CONFIG_FILE,
        sandbox.read_file(CONFIG_FILE).replace("3600", "86400"),
    );
    assert_eq!(
        list_findings(&sandbox, "edited-by-hand"),
        Vec::<Value>::new()
    );
    sandbox.run("--check").assert_exit_code(1);
}
