//! Tests the payload and variables that a hook receives, and which hooks match a payload.

use serde_json::{Value, json};

use super::agent_formats::{self, assert_no_response, assert_response};
use super::fixture::{
    EXIT_CODE_DENY, HookFixture, POST_TOOL_USE, PRE_TOOL_USE, USER_PROMPT_SUBMIT, create_fixtures,
    list_agent_keys,
};

const NORMALIZED: &str = "payload: normalized";

fn capture_hook_payload(fixture: &HookFixture, agent: &str, event: &str, payload: &Value) -> Value {
    assert_no_response(
        agent,
        &fixture.send_payload(agent, event, payload.to_string()),
    );
    fixture.take_file("received").parse().unwrap_or_default()
}

#[track_caller]
fn assert_has_fields(actual: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[key], value, "{key} in {actual}");
    }
}

#[test]
fn hook_receives_unchanged_native_payload_and_environment_variables() {
    let script = r#"{ cat; echo "|$HOOK_AGENT $HOOK_EVENT $HOOK_TOOL $HOOK_PROJECT"; } >received"#;
    for fixture in create_fixtures(&list_agent_keys(), &[("a", PRE_TOOL_USE, "", script)]) {
        for agent in list_agent_keys() {
            let arguments = json!({"command": "echo 'é $(x)' \\ \u{1f600}"});
            let payload = format!(
                "{:#}\r\n",
                agent_formats::build_tool_payload(
                    agent,
                    agent_formats::get_shell_tool_name(agent),
                    arguments
                )
            );
            fixture.send_payload(agent, PRE_TOOL_USE, format!("\u{feff}\u{feff}{payload}"));
            assert_eq!(
                fixture.take_file("received"),
                format!(
                    "{payload}|{agent} {PRE_TOOL_USE} shell {}\n",
                    fixture.project.root.display()
                )
            );
        }
    }
}

#[test]
fn runners_serialize_normalized_payload_and_settings_identically() {
    let capture_input = |fixture: HookFixture| {
        let payload = agent_formats::build_tool_payload(
            "claude",
            "Bash",
            json!({"timeout": 1, "command": "rm clés.txt"}),
        );
        fixture.project.write_file(
            ".hookboardrc.json",
            r#"{"équipe": [1, 2], "a": null, "b": "é"}"#,
        );
        fixture.send_payload("claude", PRE_TOOL_USE, payload.to_string());
        fixture.take_file("received")
    };
    let hooks = [(
        "a",
        PRE_TOOL_USE,
        NORMALIZED,
        r#"{ cat; echo "$HOOK_SETTINGS"; } >received"#,
    )];
    let inputs: Vec<String> = create_fixtures(&["claude"], &hooks)
        .map(capture_input)
        .collect();
    assert!(
        inputs[0].contains(r#""tool":"shell""#) && inputs[0].contains("clés"),
        "{}",
        inputs[0]
    );
    assert_eq!(inputs[0], inputs[1]);
}

#[test]
fn normalized_payload_has_same_fields_on_every_agent_and_runner() {
    let capture_payloads = |fixture: HookFixture| {
        let mut payloads = Vec::new();
        for agent in list_agent_keys() {
            let shell = capture_hook_payload(
                &fixture,
                agent,
                PRE_TOOL_USE,
                &agent_formats::load_sample_payload(agent, PRE_TOOL_USE),
            );
            let expected = json!({"event": PRE_TOOL_USE, "agent": agent, "tool": "shell", "toolName": agent_formats::get_shell_tool_name(agent), "filePaths": []});
            assert_has_fields(&shell, expected);
            assert_eq!(shell["toolInput"]["command"], "echo hello");
            assert!(
                shell["sessionId"].is_string()
                    && shell["cwd"].is_string()
                    && shell["subagent"].is_null(),
                "{shell}"
            );

            let write = capture_hook_payload(
                &fixture,
                agent,
                PRE_TOOL_USE,
                &agent_formats::build_write_payload(agent),
            );
            assert_has_fields(
                &write,
                json!({"tool": if agent == "codex" { "edit" } else { "write" }, "filePaths": ["a.txt"]}),
            );
            assert_eq!(write["toolInput"]["filePath"], "a.txt");
            assert!(
                agent == "codex" || write["toolInput"]["content"] == "hi",
                "{write}"
            );
            payloads.extend([shell, write]);

            if agent_formats::has_event(agent, USER_PROMPT_SUBMIT) {
                let prompt = capture_hook_payload(
                    &fixture,
                    agent,
                    USER_PROMPT_SUBMIT,
                    &agent_formats::load_sample_payload(agent, USER_PROMPT_SUBMIT),
                );
                assert!(
                    prompt["prompt"].is_string() && prompt["tool"].is_null(),
                    "{prompt}"
                );
                payloads.push(prompt);
            }
        }
        Value::from(payloads)
            .to_string()
            .replace(fixture.project.root.to_str().unwrap(), "/project")
            .parse::<Value>()
            .unwrap()
    };
    let hooks = [(
        "a",
        "pre_tool_use user_prompt_submit",
        NORMALIZED,
        "cat >received",
    )];
    let [native, python] = create_fixtures(&list_agent_keys(), &hooks)
        .map(capture_payloads)
        .collect::<Vec<_>>()
        .try_into()
        .unwrap();
    assert_eq!(native, python);
}

#[test]
fn normalization_lists_patch_files_and_keeps_nested_keys() {
    for fixture in create_fixtures(
        &["codex", "copilot"],
        &[("a", PRE_TOOL_USE, NORMALIZED, "cat >received")],
    ) {
        let patch = "*** Begin Patch\n*** Update File: a\n*** Move to: b c\n+*** Add File: no\n*** Delete File: d\n*** End Patch";
        let files = json!({"filePaths": ["a", "b c", "d"]});
        assert_has_fields(
            &capture_hook_payload(
                &fixture,
                "codex",
                PRE_TOOL_USE,
                &agent_formats::build_tool_payload(
                    "codex",
                    "apply_patch",
                    json!({"command": patch}),
                ),
            ),
            files.clone(),
        );
        assert_has_fields(
            &capture_hook_payload(
                &fixture,
                "copilot",
                PRE_TOOL_USE,
                &agent_formats::build_tool_payload("copilot", "apply_patch", patch.into()),
            ),
            files,
        );

        let arguments = json!({"max_rows": 1, "env_vars": {"my_key": 2}}).to_string();
        let expected =
            json!({"tool": "other", "toolInput": {"maxRows": 1, "envVars": {"my_key": 2}}});
        assert_has_fields(
            &capture_hook_payload(
                &fixture,
                "copilot",
                PRE_TOOL_USE,
                &agent_formats::build_tool_payload("copilot", "query", arguments.into()),
            ),
            expected,
        );
    }
}

#[test]
fn matcher_compares_name_with_tool_kind_and_regex_with_native_name() {
    let hooks = [
        ("a", PRE_TOOL_USE, "matcher: Write", "echo write >>runs"),
        (
            "b",
            PRE_TOOL_USE,
            "matcher: 'Bash|mcp__(?<s>db|git)__.*'",
            "echo mcp >>runs",
        ),
    ];
    for fixture in create_fixtures(&list_agent_keys(), &hooks) {
        for agent in list_agent_keys() {
            let build_payload = |name| agent_formats::build_tool_payload(agent, name, json!({}));
            for (payload, expected_runs) in [
                (agent_formats::build_write_payload(agent), "write\n"),
                (build_payload("todo_write"), ""),
                (build_payload("mcp__db__drop"), "mcp\n"),
            ] {
                fixture.send_payload(agent, PRE_TOOL_USE, payload.to_string());
                assert_eq!(
                    fixture.take_file("runs"),
                    expected_runs,
                    "{agent}: {payload}"
                );
            }
        }
    }
}

#[test]
fn matcher_applies_to_source_at_session_start() {
    let hooks = [
        (
            "a",
            "session_start",
            "matcher: startup|clear",
            "echo started",
        ),
        ("b", "session_start", "matcher: resume", "echo resumed"),
    ];
    for fixture in create_fixtures(&list_agent_keys(), &hooks) {
        for agent in list_agent_keys()
            .into_iter()
            .filter(|agent| agent_formats::has_event(agent, "session_start"))
        {
            assert_response(
                agent,
                &fixture.send_sample(agent, "session_start"),
                agent_formats::build_context_response(agent, "session_start", "started"),
                "",
            );
        }
        fixture
            .send_payload("claude", "session_start", r#"{"source":"resume"}"#)
            .assert_stdout_contains("resumed");
    }
}

#[test]
fn subagent_hook_runs_only_in_matching_subagent() {
    let agents = ["claude", "codex", "copilot", "opencode", "qwen"];
    for fixture in create_fixtures(
        &agents,
        &[("a", PRE_TOOL_USE, "subagent: Reviewer", EXIT_CODE_DENY)],
    ) {
        for (agent, (subagent_type, is_denied)) in agents
            .iter()
            .flat_map(|agent| [(*agent, ("reviewer", true)), (agent, ("planner", false))])
        {
            let mut payload = agent_formats::load_sample_payload(agent, PRE_TOOL_USE);
            match agent {
                "copilot" => payload["agentType"] = subagent_type.into(),
                "opencode" => payload["subagent"] = subagent_type.into(),
                // Qwen names the type only when the subagent starts.
                "qwen" => {
                    fixture.send_payload(
                        agent,
                        "subagent_start",
                        json!({"agent_id": format!("{subagent_type}-1"), "agent_type": subagent_type}).to_string(),
                    );
                    payload["agent_id"] = format!("{subagent_type}-1").into();
                }
                _ => payload["agent_type"] = subagent_type.into(),
            }
            assert_response(
                agent,
                &fixture.send_payload(agent, PRE_TOOL_USE, payload.to_string()),
                agent_formats::build_deny_response(agent, PRE_TOOL_USE, "no").filter(|_| is_denied),
                "",
            );
        }
    }
}

#[test]
fn invalid_payload_denies_at_pre_tool_use_and_fails_at_other_events() {
    let hooks = [(
        "a",
        "pre_tool_use post_tool_use",
        "matcher: Bash",
        "touch runs",
    )];
    let build_payload = |tool: &str, command: &[u8]| {
        let prefix = format!(r#"{{"tool_name":"{tool}","tool_input":{{"command":""#);
        [prefix.as_bytes(), command, br#""}}"#].concat()
    };
    let oversized = vec![b'x'; 32 << 20];
    for fixture in create_fixtures(&["claude"], &hooks) {
        for (command, error_text) in [
            (&oversized[..], "is larger than 32 MiB"),
            (b"\xe9", "is not UTF-8"),
        ] {
            let reason = format!("The hook speckit.a.run did not run: the payload {error_text}");
            let output =
                fixture.send_payload("claude", PRE_TOOL_USE, build_payload("Bash", command));
            assert_response(
                "claude",
                &output,
                agent_formats::build_deny_response("claude", PRE_TOOL_USE, &reason),
                error_text,
            );
            assert_response(
                "claude",
                &fixture.send_payload("claude", POST_TOOL_USE, build_payload("Bash", command)),
                None,
                error_text,
            );
            assert_no_response(
                "claude",
                &fixture.send_payload("claude", PRE_TOOL_USE, build_payload("Write", command)),
            );
        }
        assert!(!fixture.resolve_path("runs").exists());
    }
}

#[test]
fn hook_receives_large_payload_in_full() {
    let hooks = [
        ("a", PRE_TOOL_USE, NORMALIZED, "cat >received"),
        ("b", PRE_TOOL_USE, "", "wc -c >count"),
    ];
    let content = "é\n".repeat(600_000);
    for fixture in create_fixtures(&["claude"], &hooks) {
        let payload = agent_formats::build_tool_payload(
            "claude",
            "Write",
            json!({"file_path": "a", "content": content}),
        );
        assert!(
            capture_hook_payload(&fixture, "claude", PRE_TOOL_USE, &payload)["toolInput"]["content"]
                == content
        );
        assert_eq!(
            fixture.take_file("count").trim(),
            payload.to_string().len().to_string()
        );
    }
}

#[test]
fn normalization_converts_top_level_and_argument_keys_to_camel_case() {
    let arguments =
        json!({"File_Path": "a", "OldString": "b", "env": {"NODE_ENV": "c", "My_Key": 1}, "-A": 2});
    let payload = json!({"ToolName": "Edit", "Tool_Input": arguments, "Session_id": "s", "PermissionMode": "plan"});
    for fixture in create_fixtures(
        &["claude"],
        &[(
            "a",
            PRE_TOOL_USE,
            "payload: normalized, matcher: Edit",
            "cat >received",
        )],
    ) {
        let input = json!({"filePath": "a", "oldString": "b", "env": {"NODE_ENV": "c", "My_Key": 1}, "-A": 2});
        let expected = json!({"tool": "edit", "toolName": "Edit", "toolInput": input, "filePaths": ["a"], "sessionId": "s", "permissionMode": "plan"});
        assert_has_fields(
            &capture_hook_payload(&fixture, "claude", PRE_TOOL_USE, &payload),
            expected,
        );
    }
}

#[test]
fn normalization_collects_paths_from_file_and_edit_lists() {
    for fixture in create_fixtures(
        &["claude"],
        &[("a", PRE_TOOL_USE, NORMALIZED, "cat >received")],
    ) {
        let arguments =
            json!({"edits": [{"file_path": "a", "old_string": "x"}], "file_path": ["b", "c"]});
        let received = capture_hook_payload(
            &fixture,
            "claude",
            PRE_TOOL_USE,
            &agent_formats::build_tool_payload("claude", "MultiEdit", arguments),
        );
        assert_eq!(received["filePaths"], json!(["a", "b", "c"]));
        assert_eq!(
            received["toolInput"]["edits"],
            json!([{"filePath": "a", "oldString": "x"}])
        );
    }
}

#[test]
fn normalization_replaces_lone_surrogates() {
    let payload = r#"{"x\udc00":1,"tool_name":"Bash","tool_input":{"command":"rm \ud83d\ude00\\ud83d\ud83d","\ud800":1}}"#;
    for fixture in create_fixtures(
        &["claude"],
        &[(
            "a",
            PRE_TOOL_USE,
            "payload: normalized, matcher: Bash",
            "cat >received",
        )],
    ) {
        assert_no_response(
            "claude",
            &fixture.send_payload("claude", PRE_TOOL_USE, payload),
        );
        let received: Value = fixture.take_file("received").parse().unwrap();
        assert_eq!(
            received["toolInput"]["command"],
            "rm \u{1f600}\\ud83d\u{fffd}"
        );
    }
}

#[test]
fn matcher_uses_javascript_regex_syntax() {
    for fixture in create_fixtures(
        &["claude"],
        &[(
            "a",
            PRE_TOOL_USE,
            r"matcher: '\p{L}x|^a[^]\Z'",
            "echo x >runs",
        )],
    ) {
        for (tool, expected_runs) in [("ax", ""), ("p{L}x", "x\n"), ("ab", ""), ("abZ", "x\n")] {
            fixture.send_payload(
                "claude",
                PRE_TOOL_USE,
                json!({"tool_name": tool}).to_string(),
            );
            assert_eq!(fixture.take_file("runs"), expected_runs, "{tool}");
        }
    }
}

#[test]
fn non_object_payload_does_not_bypass_hooks() {
    for fixture in create_fixtures(
        &["claude"],
        &[
            ("a", PRE_TOOL_USE, "matcher: Bash", EXIT_CODE_DENY),
            ("b", PRE_TOOL_USE, NORMALIZED, ":"),
        ],
    ) {
        for payload in ["[1]", "{\"tool_name\": \"Read\", "] {
            let reason = "no\nThe hook speckit.b.run did not run: the payload cannot be normalized";
            assert_response(
                "claude",
                &fixture.send_payload("claude", PRE_TOOL_USE, payload),
                agent_formats::build_deny_response("claude", PRE_TOOL_USE, reason),
                "the payload cannot be normalized",
            );
        }
        agent_formats::assert_denied(
            "claude",
            &fixture.send_payload("claude", PRE_TOOL_USE, ""),
            "no",
        );
    }
}
