//! Tests the `try` and `run` commands.

use super::agent_formats;
use super::fixture::{EXIT_CODE_DENY, PRE_TOOL_USE, join_event_names, list_agent_keys};
use crate::support::{CommandOutput, PROGRAM, Sandbox};

const DIFFERENCES_HEADING: &str = "A real session would differ";

#[test]
fn try_prints_exact_response_for_every_agent_and_event_without_writing() {
    let (project, events) = (Sandbox::with_all_agents(), join_event_names());
    project.add_extension(
        "a",
        &events
            .split(' ')
            .map(|event| (event, "payload: normalized"))
            .collect::<Vec<_>>(),
        EXIT_CODE_DENY,
    );
    for agent in list_agent_keys() {
        for event in events.split(' ') {
            let output = project.run(&format!("try {event} --agent {agent} --json"));
            if !agent_formats::has_event(agent, event) {
                output
                    .assert_exit_code(2)
                    .assert_stderr_contains(&format!("has no {event} event"));
                continue;
            }
            let trial = output.assert_exit_code(0).parse_json();
            assert_eq!(trial["handlers"][0]["stderr"], "no\n", "{trial}");
            let response = trial["reply"].as_str().unwrap();
            match agent_formats::build_deny_response(agent, event, "no") {
                Some(_) if agent == "droid" && response.is_empty() => {
                    assert_eq!(trial["decision"], "deny")
                }
                Some(expected) => assert_eq!(response, format!("{expected}\n")),
                None => assert!(
                    trial["notices"][0]
                        .as_str()
                        .unwrap()
                        .contains(&format!("{agent} does not support deny at {event}")),
                    "{trial}"
                ),
            }
        }
    }
    assert!(
        !project
            .root
            .join(hookboard::store::paths::MANAGED_DIRECTORY)
            .exists()
    );
}

#[test]
fn try_reads_payload_file_and_explains_skipped_and_failed_hooks() {
    let project = Sandbox::new(&["gemini"]);
    project.add_extension(
        "a",
        &[(PRE_TOOL_USE, "matcher: Write")],
        "echo oops >&2; exit 1",
    );
    project.add_extension("b", &[(PRE_TOOL_USE, "matcher: Bash")], "cat");
    let output = project
        .run("try pre_tool_use --shell 'ls -l'")
        .assert_exit_code(0);
    output
        .assert_stdout_contains("its matcher does not match")
        .assert_stdout_contains("ls -l")
        .assert_stdout_contains("The context is dropped: this agent accepts none at this event");
    project.write_file(
        "call.json",
        agent_formats::build_write_payload("gemini").to_string(),
    );
    project
        .run("try pre_tool_use --payload call.json")
        .assert_exit_code(1)
        .assert_stdout_contains("exited with code 1")
        .assert_stdout_contains("oops");
    project.write_file("call.json", "{\n  oops");
    project
        .run("try pre_tool_use --payload call.json")
        .assert_exit_code(2)
        .assert_stderr_contains("call.json:2");
}

#[test]
fn try_applies_sample_options_in_native_format() {
    let project = Sandbox::with_all_agents();
    project.add_extension(
        "a",
        &[(PRE_TOOL_USE, "matcher: Edit|Write, payload: normalized")],
        "cat",
    );
    for agent in list_agent_keys() {
        let arguments =
            format!("try {PRE_TOOL_USE} --agent {agent} --tool write --input '{{\"content\": 1}}'");
        let trial = project
            .run(&format!("{arguments} --json"))
            .assert_exit_code(0)
            .parse_json();
        let received: serde_json::Value = trial["handlers"][0]["stdout"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        assert_eq!(received["toolInput"]["content"], 1, "{agent}");
        project.write_file(
            "call.json",
            project
                .run(&format!("{arguments} --sample"))
                .assert_exit_code(0)
                .stdout,
        );
        let replayed_trial = project
            .run(&format!(
                "try {PRE_TOOL_USE} --agent {agent} --payload call.json --json"
            ))
            .parse_json();
        assert_eq!(
            replayed_trial["handlers"][0]["stdout"],
            trial["handlers"][0]["stdout"]
        );
    }
    project.add_extension("a", &[(PRE_TOOL_USE, "subagent: reviewer")], EXIT_CODE_DENY);
    assert_eq!(
        project
            .run("try pre_tool_use --subagent reviewer --json")
            .parse_json()["decision"],
        "deny"
    );
    project
        .run("try pre_tool_use --agent gemini --subagent reviewer")
        .assert_exit_code(2)
        .assert_stderr_contains("Gemini CLI does not report the calling subagent at pre_tool_use");
    project
        .run("try stop --shell ls")
        .assert_exit_code(2)
        .assert_stderr_contains("stop does not take a tool");
}

#[test]
fn try_reports_differences_from_real_session() {
    let project = Sandbox::new(&["claude"]);
    project
        .add_extension("a", &[(PRE_TOOL_USE, "matcher: Bash")], EXIT_CODE_DENY)
        .run("try pre_tool_use")
        .assert_exit_code(0)
        .assert_stdout_contains("not applied yet")
        .assert_stdout_contains(DIFFERENCES_HEADING);
    project
        .apply_and_check("")
        .add_extension("b", &[("stop", "")], EXIT_CODE_DENY);
    assert!(
        !project
            .run("try pre_tool_use")
            .stdout
            .contains(DIFFERENCES_HEADING)
    );
    project.write_file(
        ".claude/settings.local.json",
        r#"{"disableAllHooks": true}"#,
    );
    project
        .run("try pre_tool_use")
        .assert_exit_code(0)
        .assert_stdout_contains("disableAllHooks");
    for invalid_matcher in ["matcher: [Edit]", "matcher: 'Bash('"] {
        project
            .add_extension("a", &[(PRE_TOOL_USE, invalid_matcher)], EXIT_CODE_DENY)
            .run("try pre_tool_use")
            .assert_exit_code(2)
            .assert_stdout_contains("extension.yml:6");
        project
            .assert_rejected("--apply")
            .assert_stderr_contains("extension.yml:6");
    }
}

#[test]
fn run_forwards_payload_output_and_exit_code() {
    let project = Sandbox::new(&["claude"]);
    project
        .add_extension(
            "a",
            &[(PRE_TOOL_USE, "")],
            "cat; echo $HOOK_EVENT >&2; exit 7",
        )
        .add_extension("slow", &[(PRE_TOOL_USE, "")], "sleep 600");
    let run_command = |command, payload: &[u8]| {
        CommandOutput::capture(
            project
                .build_command(PROGRAM)
                .args(["run", command, "stop"]),
            payload,
        )
    };
    let output = run_command("speckit.a.run", "{\"a\": \"é\"}".as_bytes()).assert_exit_code(7);
    assert_eq!(
        (output.stdout.as_str(), output.stderr.as_str()),
        ("{\"a\": \"é\"}", "stop\n")
    );
    run_command("speckit.a.run", b"\xff")
        .assert_exit_code(1)
        .assert_stderr_contains("the payload is not UTF-8");
    run_command("speckit.a.rnu", b"{}")
        .assert_exit_code(0)
        .assert_stderr_contains("Nothing ran")
        .assert_stderr_contains("speckit.a.rnu");
    project
        .run("run speckit.slow.run stop 1")
        .assert_exit_code(2)
        .assert_stderr_contains("timed out after 1 s");
    project.write_file(
        ".specify/extensions/.registry",
        r#"{"extensions": {"a": {"enabled": false}}}"#,
    );
    run_command("speckit.a.run", b"{}")
        .assert_exit_code(0)
        .assert_stderr_contains("speckit.a.run cannot run: its extension is disabled");
    assert!(!project.home.join(".hookboard/log.jsonl").exists());
}
