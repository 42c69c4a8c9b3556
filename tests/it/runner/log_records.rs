//! Tests that each log record states what happened to the call.

use serde_json::{Value, json};

use super::session::*;

/// Runs hooks named `a`, `b` and so on that print `outputs`, and returns their records.
fn log_outputs(event: &str, outputs: &[&str]) -> Vec<Value> {
    let hooks = ["a", "b"].iter().zip(outputs);
    let hooks = hooks.map(|(id, output)| format_hook(id, event, "", &format!("echo '{output}'")));
    let session = Session::new(&Vec::from_iter(hooks));
    session.send_event(PROJECT, event, &build_shell_fields("ls"));
    session.take_log_records()
}

#[test]
fn grant_or_rewrite_is_logged_only_if_applied() {
    let (grant, rewrite) = (
        r#"{"decision":"grant"}"#,
        r#"{"rewrite":{"command":"pwd"}}"#,
    );
    let (ask, deny) = (r#"{"decision":"ask"}"#, r#"{"decision":"deny"}"#);
    let malformed = r#"{"decision":"perhaps"}"#;
    for (event, outputs, expected) in [
        (PERMISSION_REQUEST, [grant, ""], json!(["grant", null])),
        (PERMISSION_REQUEST, ["", ""], json!(["abstain", null])),
        (
            PERMISSION_REQUEST,
            [grant, ask],
            json!(["overridden", "grant not applied: b returned ask"]),
        ),
        (
            PERMISSION_REQUEST,
            [grant, malformed],
            json!(["overridden", "grant not applied: b failed"]),
        ),
        (PRE_TOOL_USE, [rewrite, ""], json!(["rewrite", null])),
        (
            PRE_TOOL_USE,
            [rewrite, deny],
            json!(["overridden", "rewrite not applied: b returned deny"]),
        ),
        (
            POST_TOOL_USE,
            [ask, ""],
            json!(["ask", "denied: claude cannot ask at post_tool_use"]),
        ),
    ] {
        let record = &log_outputs(event, &outputs)[0];
        assert_eq!(json!([record["decision"], record["note"]]), expected);
    }
}

#[test]
fn record_has_scope_and_command_that_hook_checked() {
    let check = "case $HOOK_COMMAND in deploy) exit 1; esac";
    let rewrite = r#"echo '{"rewrite":{"command":"deploy"}}'"#;
    let session = Session::new(&[format_hook("check", PRE_TOOL_USE, "", check)])
        .with_global_hooks(&[format_hook("alias", PRE_TOOL_USE, "", rewrite)]);
    for flags in [PROJECT, GLOBAL] {
        session.send_event(flags, PRE_TOOL_USE, &build_shell_fields("go"));
    }
    let summarize = |record: &Value| {
        assert_eq!(record["repository"], json!(session.project.root));
        json!([record["scope"], record["decision"], record["subject"]])
    };
    assert_eq!(
        Value::from_iter(session.take_log_records().iter().map(summarize)),
        json!([
            ["project", "allow", null],
            ["global", "overridden", "go"],
            ["project", "deny", "deploy"]
        ])
    );
}

#[test]
fn failure_shows_error_line_above_long_stack_trace() {
    let error_line = "Error: Cannot find module 'left-pad'";
    let frames = "    at Module._load (node:internal/modules/cjs/loader:1:1)\n".repeat(50);
    let session = Session::new(&[format_hook("a", "stop", "", "cat trace >&2; exit 127")]);
    let trace = format!("  throw err;\n\n{error_line}\n{frames}\nNode.js v26.0.0\n");
    session.project.write_file("trace", trace);
    let response = session.send_event(PROJECT, "stop", &json!({}));
    assert_eq!(
        response["systemMessage"],
        format!("hookboard: a exited with code 127: {error_line}")
    );
    session
        .project
        .run("log")
        .assert_stdout_contains(error_line);
}
