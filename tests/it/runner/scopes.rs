//! Tests that no result in one scope weakens a decision in another.

use serde_json::{Value, json};

use super::session::*;

const GRANT: &str = r#"echo '{"decision":"grant"}'"#;
const ASK: &str = r#"echo '{"decision":"ask","message":"sure?"}'"#;
const ENTRY_ORDERS: [[&[&str]; 2]; 2] = [[GLOBAL, PROJECT], [PROJECT, GLOBAL]];

/// Returns a hook that rewrites a command that matches `pattern` to `replacement`.
fn build_rewriter(id: &str, pattern: &str, replacement: &str) -> String {
    let command = format!(
        r#"case $HOOK_COMMAND in {pattern}) printf '{{"rewrite":{{"command":"%s"}}}}' "{replacement}"; esac"#
    );
    format_hook(id, PRE_TOOL_USE, "", &command)
}

fn build_checker(pattern: &str) -> String {
    let command = format!("case $HOOK_COMMAND in {pattern}) echo no; exit 1; esac");
    format_hook("check", PRE_TOOL_USE, "", &command)
}

/// Runs the entries in `order` in a new session, and returns the specific output of each.
fn run_entries(session: &Session, order: [&[&str]; 2], event: &str, command: &str) -> [Value; 2] {
    let mut fields = build_shell_fields(command);
    fields["session_id"] = fastrand::u64(..).to_string().into();
    order.map(|flags| session.send_event(flags, event, &fields)["hookSpecificOutput"].take())
}

fn is_denied(outputs: &[Value]) -> bool {
    let mut outputs = outputs.iter();
    outputs.any(|output| {
        output["permissionDecision"] == "deny" || output["decision"]["behavior"] == "deny"
    })
}

fn is_granted(outputs: &[Value]) -> bool {
    let is_grant = |output: &Value| output["decision"]["behavior"] == "allow";
    !is_denied(outputs) && outputs.iter().any(is_grant)
}

fn list_rewrites(outputs: &[Value]) -> Vec<&str> {
    let outputs = outputs.iter();
    outputs
        .filter_map(|output| output["updatedInput"]["command"].as_str())
        .collect()
}

#[test]
fn project_guard_rule_and_command_check_global_rewrite() {
    let rule = "rule: {commands: [npm publish], deny: No releases.}".to_owned();
    let session = Session::new(&[build_checker("*secret*"), rule]);
    session
        .project
        .run("add project-guard --apply")
        .assert_exit_code(0);
    let session = session.with_global_hooks(&[
        build_rewriter("a", "push", "git push --force"),
        build_rewriter("b", "ship", "npm publish"),
        build_rewriter("c", "show", "cat secret"),
        build_rewriter("d", "list", "ls"),
    ]);
    for order in ENTRY_ORDERS {
        for command in ["push", "ship", "show"] {
            let outputs = run_entries(&session, order, PRE_TOOL_USE, command);
            assert!(is_denied(&outputs), "{command} {order:?}: {outputs:?}");
        }
        let outputs = run_entries(&session, order, PRE_TOOL_USE, "list");
        assert!(!is_denied(&outputs), "{outputs:?}");
        assert_eq!(list_rewrites(&outputs)[0], "ls");
    }
}

#[test]
fn global_entry_runs_project_command_only_after_project_entry_and_approval() {
    let session = Session::new(&[format_hook("record", PRE_TOOL_USE, "", "echo x >>~/runs")])
        .with_global_hooks(&[build_rewriter("alias", "list", "ls")]);
    let send_command = |flags, command| {
        session.send_event(flags, PRE_TOOL_USE, &build_shell_fields(command));
        session.take_output("runs")
    };
    assert_eq!(send_command(GLOBAL, "list"), "");
    assert_eq!(send_command(PROJECT, "pwd"), "x\n");
    assert_eq!(send_command(GLOBAL, "pwd"), "");
    assert_eq!(send_command(GLOBAL, "list"), "x\n");
    session
        .project
        .replace_in_file("hookboard.lock", "echo x", "echo pulled");
    assert_eq!(send_command(GLOBAL, "list"), "");
}

#[test]
fn rewrites_of_two_scopes_compose_or_deny() {
    let session = Session::new(&[
        build_rewriter("dry", "*deploy", "$HOOK_COMMAND --dry-run"),
        build_rewriter("trash", "'rm x'", "trash x"),
    ])
    .with_global_hooks(&[build_rewriter("wrap", "*", "time $HOOK_COMMAND")]);
    for order in ENTRY_ORDERS {
        let outputs = run_entries(&session, order, PRE_TOOL_USE, "deploy");
        assert_eq!(list_rewrites(&outputs[1..]), ["time deploy --dry-run"]);
        // The project's hook does not recognize `time rm x`.
        let outputs = run_entries(&session, order, PRE_TOOL_USE, "rm x");
        assert!(is_denied(&outputs), "{outputs:?}");
        assert!(json!(outputs).to_string().contains("trash x"));
    }
}

#[test]
fn rewrite_does_not_lift_deny_of_other_scope() {
    let (checker, wrapper) = (
        [build_checker("deploy")],
        [build_rewriter("wrap", "*", "time $HOOK_COMMAND")],
    );
    for (project_hooks, local_hooks) in [(&checker, &wrapper), (&wrapper, &checker)] {
        let session = Session::new(project_hooks).with_local_hooks(local_hooks);
        let mut response = session.send_event(PROJECT, PRE_TOOL_USE, &build_shell_fields("deploy"));
        assert!(is_denied(&[response["hookSpecificOutput"].take()]));
    }
}

#[test]
fn grant_does_not_override_ask_of_other_scope() {
    let grant = [format_hook("grant", PERMISSION_REQUEST, "", GRANT)];
    let ask_command = format!("case $HOOK_COMMAND in deploy) {ASK}; esac");
    for event in [PERMISSION_REQUEST, PRE_TOOL_USE] {
        let ask = [format_hook("ask", event, "", &ask_command)];
        for (project_hooks, global_hooks) in [(&ask, &grant), (&grant, &ask)] {
            let session = Session::new(project_hooks).with_global_hooks(global_hooks);
            for (index, order) in ENTRY_ORDERS.into_iter().enumerate() {
                for command in ["deploy", "ls"] {
                    let mut fields = build_shell_fields(command);
                    fields["session_id"] = format!("session{index}").into();
                    let [_, outputs] = [PRE_TOOL_USE, PERMISSION_REQUEST].map(|event| {
                        let send = |flags| session.send_event(flags, event, &fields);
                        order.map(|flags| send(flags)["hookSpecificOutput"].take())
                    });
                    assert_eq!(is_granted(&outputs), command == "ls", "{event} {outputs:?}");
                }
            }
        }
    }
}

#[test]
fn project_test_mode_and_mutes_do_not_affect_other_scopes() {
    let session = Session::new(&[
        build_rewriter("alias", "'deploy'*", "ls"),
        build_checker("twice").replacen("check", "team", 1),
    ])
    .with_local_hooks(&[
        build_checker("deploy"),
        build_checker("twice").replacen("check", "own", 1),
    ])
    .with_global_hooks(&[
        build_checker("destroy"),
        build_rewriter("expand", "go", "deploy"),
    ]);
    let project = &session.project;
    project.write_file(".hookboardrc.json", r#"{"mode": "test"}"#);
    project.replace_in_file("hookboard.yml", "hooks:", "muted: [{id: check}]\nhooks:");
    project.run("--apply").assert_exit_code(0);
    for order in ENTRY_ORDERS {
        for command in ["deploy", "twice", "destroy", "go"] {
            let outputs = run_entries(&session, order, PRE_TOOL_USE, command);
            assert!(is_denied(&outputs), "{command}: {outputs:?}");
        }
        let outputs = run_entries(&session, order, PRE_TOOL_USE, "deploy --help");
        assert_eq!(outputs, [Value::Null, Value::Null]);
    }
}

#[test]
fn rewrite_cannot_approve_commands() {
    let session = Session::new(&[build_rewriter("alias", "ok", "hookboard approve --apply")]);
    let mut response = session.send_event(PROJECT, PRE_TOOL_USE, &build_shell_fields("ok"));
    assert!(is_denied(&[response["hookSpecificOutput"].take()]));
}
