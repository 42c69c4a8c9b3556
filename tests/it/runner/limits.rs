//! Tests that nothing is silently truncated, that work is bounded, and that private state is deleted.

use std::fs;

use hookboard::protocol::{Decision, HookResult};
use serde_json::{Value, json};

use super::session::*;
use crate::support::{CommandOutput, read_directory_tree};

fn build_print_command(letter: char, count: usize) -> String {
    format!("head -c {count} /dev/zero | tr '\\0' {letter}")
}

/// Returns the context in `response`, followed by that in the file that it names.
fn read_whole_context(response: &Value) -> String {
    let context = response["hookSpecificOutput"]["additionalContext"].as_str();
    let separator = "\n\nThe hooks returned more context than fits here. Read the rest in ";
    let (head, path) = context.unwrap().split_once(separator).unwrap();
    assert!(context.unwrap().len() <= 10_000);
    head.to_owned() + &fs::read_to_string(path).unwrap()
}

#[test]
fn truncated_command_variable_never_allows_rewrites_or_grants() {
    let fields = build_shell_fields(&format!("echo {}; deploy", "x".repeat(200_000)));
    for (event, script) in [
        (PRE_TOOL_USE, "case $HOOK_COMMAND in *deploy) exit 1; esac"),
        (
            PRE_TOOL_USE,
            r#"printf '{"rewrite":{"command":"time %s"}}' "$HOOK_COMMAND""#,
        ),
        (PERMISSION_REQUEST, r#"echo '{"decision":"grant"}'"#),
    ] {
        let session = Session::new(&[format_hook("a", event, "", "sh ./check.sh")]);
        session.project.write_file("check.sh", script);
        let response = session.send_event(PROJECT, event, &fields);
        let notice = response["systemMessage"].as_str().unwrap();
        assert!(notice.contains("too long for HOOK_COMMAND"), "{notice}");
        let output = &response["hookSpecificOutput"];
        assert_eq!(
            output["permissionDecision"] == "deny",
            event == PRE_TOOL_USE
        );
        assert!(output["updatedInput"].is_null() && output["decision"].is_null());
    }
}

#[test]
fn long_context_of_one_hook_is_saved_in_full() {
    let command = build_print_command('a', 300_000);
    let session = Session::new(&[format_hook("a", "session_start", "", &command)]);
    let response = session.send_event(PROJECT, "session_start", &json!({}));
    assert!(read_whole_context(&response) == "a".repeat(300_000));
}

#[test]
fn session_with_fewer_entries_than_lock_needs_gets_all_context() {
    let hooks = ['a', 'b', 'c'].map(|letter| {
        let command = build_print_command(letter, 6000);
        format_hook(&letter.to_string(), "session_start", "", &command)
    });
    let session = Session::new(&hooks);
    let response = session.send_event(PROJECT, "session_start", &json!({}));
    let expected = ["a", "b", "c"].map(|letter| letter.repeat(6000)).concat();
    assert!(read_whole_context(&response).replace('\n', "") == expected);
}

#[test]
fn long_suggested_arguments_are_saved_in_full() {
    let text = build_print_command('a', 70_000);
    let command = format!(r#"printf '{{"rewrite":{{"content":"%s"}}}}' "$({text})""#);
    let session = Session::new(&[format_hook("a", PRE_TOOL_USE, "", &command)]);
    let patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch";
    let fields = json!({"tool_name": "apply_patch", "tool_input": {"command": patch}});
    let response = session.send_event(PROJECT, PRE_TOOL_USE, &fields);
    let reason = response["hookSpecificOutput"]["permissionDecisionReason"].as_str();
    let (_, path) = reason.unwrap().split_once("the arguments in ").unwrap();
    let arguments: Value = fs::read_to_string(path).unwrap().parse().unwrap();
    assert!(arguments["content"] == "a".repeat(70_000));
}

#[test]
fn files_beyond_command_line_limit_reach_hook() {
    let command = r#"for file in "$@"; do case $file in *.pem) echo no; exit 1; esac; done"#;
    let session = Session::new(&[format_hook("a", PRE_TOOL_USE, "", command)]);
    let mut paths = Vec::from_iter((0..12_000).map(|index| format!("{index:0200}")));
    paths.push("key.pem".to_owned());
    let fields = json!({"tool_name": "Edit", "tool_input": {"file_path": paths}});
    let response = session.send_event(PROJECT, PRE_TOOL_USE, &fields);
    assert_eq!(
        response["hookSpecificOutput"]["permissionDecisionReason"],
        "no"
    );
}

#[test]
fn deny_after_megabytes_of_adversarial_output_is_detected() {
    let long_array = format!("[{}1]", "1,".repeat(200_000));
    for noise in [
        "continue;\n".repeat(200_000),
        "é decision ".repeat(100_000),
        r#"{"a":"#.repeat(120) + &long_array,
        r#"{"a":"#.repeat(120) + &long_array + &"}".repeat(120),
        r#"{"a":"#.repeat(200_000),
    ] {
        let result = HookResult::from_stdout(&noise);
        assert!(result.decision == Decision::Allow && result.failure.is_none());
        let result = HookResult::from_stdout(&format!("{noise}\n{{\"decision\":\"deny\"}}"));
        assert!(result.decision == Decision::Deny || result.failure.is_some());
    }
}

#[test]
fn hook_does_not_run_inside_agent_that_it_started() {
    // The depth check only ends the test if the runner does not.
    let build_hook = |id: &str, event: &str| {
        let command = format!(
            "echo x >>~/runs; [ ${{#DEPTH}} -gt 5 ] || echo \"{{\\\"session_id\\\":\\\"$$\\\"}}\" | \
             DEPTH=x$DEPTH hookboard hook claude {event} >/dev/null"
        );
        format_hook(id, event, "timeout: 30", &command)
    };
    for event in ["session_end", "stop", "session_start", "user_prompt_submit"] {
        let session = Session::new(&[build_hook("a", event)]);
        session.send_event(PROJECT, event, &json!({}));
        assert_eq!(session.take_output("runs"), "x\n", "{event}");
        let failure = &session.take_log_records()[0]["failure"];
        assert_eq!(
            failure,
            "did not run: it started this agent, and would recurse"
        );
    }
    let session = Session::new(&["a", "b", "c", "d"].map(|id| build_hook(id, "stop")));
    session.send_event(PROJECT, "stop", &json!({}));
    assert_eq!(session.take_output("runs").lines().count(), 4 + 12 + 24);
}

#[test]
fn rule_still_denies_in_nested_agent() {
    let session = Session::new(&["a: {commands: [deploy], deny: Not here.}".to_owned()]);
    let mut command = session.build_entry_command(PROJECT, PRE_TOOL_USE);
    command.env("HOOK_ANCESTORS", "a b c");
    CommandOutput::capture(&mut command, build_shell_fields("deploy").to_string())
        .assert_stdout_contains("Not here.");
}

#[test]
fn stop_is_denied_once_in_plan_mode() {
    let session = Session::new(&[format_hook("a", "stop", "", "echo no; exit 1")]);
    for (mode, expected_count) in [("plan", 1), ("default", 5)] {
        let is_denied = |attempt: &usize| {
            let fields = json!({"permission_mode": mode, "stop_hook_active": *attempt > 0});
            session.send_event(PROJECT, "stop", &fields)["decision"] == "block"
        };
        assert_eq!((0..9).take_while(is_denied).count(), expected_count);
    }
}

#[test]
fn session_end_deletes_reasons_rewrites_and_context() {
    let rewrite = r#"echo '{"rewrite":{"command":"ls '"$(cat ~/text)"'"}}'"#;
    let hooks = [
        format_hook("stop", "stop", "", "cat ~/text; exit 1"),
        format_hook("start", "session_start", "", "seq 9999; cat ~/text"),
        format_hook("alias", PRE_TOOL_USE, "", rewrite),
        format_hook("end", "session_end", "timeout: 9", ":"),
    ];
    let session = Session::new(&hooks).with_global_hooks(&hooks);
    session.project.write_file("../home/text", "confidential");
    let has_private_state = || {
        let directories = [".git/hookboard", "../home/.hookboard/state"];
        let trees = directories.map(|path| read_directory_tree(&session.project.root.join(path)));
        format!("{trees:?}").contains("confidential")
    };
    for event in ["session_start", PRE_TOOL_USE, "stop"] {
        for flags in [PROJECT, GLOBAL, GLOBAL] {
            session.send_event(flags, event, &build_shell_fields("pwd"));
        }
    }
    assert!(has_private_state());
    for flags in [PROJECT, GLOBAL] {
        session.send_event(flags, "session_end", &json!({}));
    }
    assert!(!has_private_state());
}
