//! The input of a shared hook: its payload, environment variables and transcript.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{
    RECORD_PAYLOAD, build_command_entry, build_shell_payload, create_shared_project, fire_event,
    take_payloads,
};
use crate::support::{CommandOutput, Sandbox};

/// Returns `[tool_name, tool_input]` for each payload that was recorded since the previous call.
fn take_tool_calls(sandbox: &Sandbox) -> Vec<Value> {
    let extract_call = |payload: &Value| json!([payload["tool_name"], payload["tool_input"]]);
    take_payloads(sandbox).iter().map(extract_call).collect()
}

fn build_write_call(name: &str, content: &str) -> Value {
    json!(["Write", {"file_path": format!("ROOT/{name}"), "content": content}])
}

fn build_edit_call(name: &str, old: &str, new: &str) -> Value {
    json!(["Edit", {"file_path": format!("ROOT/{name}"), "old_string": old, "new_string": new, "replace_all": false}])
}

fn build_patch_payload(body: &str) -> Value {
    let text = format!("*** Begin Patch\n{body}\n*** End Patch\n");
    json!({"tool_name": "apply_patch", "tool_input": {"command": text}})
}

#[test]
fn payload_translates_agent_tools_to_claude_tools() {
    let hooks = [("PreToolUse", "*", build_command_entry(RECORD_PAYLOAD))];
    let sandbox = create_shared_project("copilot, gemini, droid, vibe, opencode, pi", &hooks);
    let build_payload = |tool: &str, input| json!({"tool_name": tool, "tool_input": input});
    let build_copilot_payload =
        |tool: &str, input: Value| json!({"toolName": tool, "toolArgs": input.to_string()});
    let build_read_call = |name: &str| json!(["Read", {"file_path": format!("ROOT/{name}")}]);
    let edits = json!({"path": "a", "edits": [{"oldText": "1", "newText": "2"}, {"oldText": "3", "newText": "4"}]});
    let cases = [
        (
            "copilot",
            build_copilot_payload("create", json!({"path": "src/../.env", "file_text": "x"})),
            vec![build_write_call(".env", "x")],
        ),
        (
            "copilot",
            build_copilot_payload("edit", json!({"path": "a", "old_str": "1", "new_str": "2"})),
            vec![build_edit_call("a", "1", "2")],
        ),
        (
            "copilot",
            build_copilot_payload(
                "str_replace_editor",
                json!({"command": "view", "path": "a"}),
            ),
            vec![build_read_call("a")],
        ),
        (
            "gemini",
            build_payload(
                "replace",
                json!({"file_path": "a", "old_string": "1", "new_string": "2"}),
            ),
            vec![build_edit_call("a", "1", "2")],
        ),
        (
            "gemini",
            build_payload("read_many_files", json!({"include": ["a", "b"]})),
            vec![build_read_call("a"), build_read_call("b")],
        ),
        (
            "gemini",
            build_payload(
                "web_fetch",
                json!({"prompt": "Read https://example.com/a."}),
            ),
            vec![
                json!(["WebFetch", {"url": "https://example.com/a", "prompt": "Read https://example.com/a."}]),
            ],
        ),
        (
            "gemini",
            build_payload("google_web_search", json!({"query": "q"})),
            vec![json!(["WebSearch", {"query": "q"}])],
        ),
        (
            "droid",
            build_payload("Execute", json!({"command": "ls", "riskLevel": "low"})),
            vec![json!(["Bash", {"command": "ls"}])],
        ),
        (
            "droid",
            build_payload("db___run_query", json!({"max_rows": 1})),
            vec![json!(["mcp__db__run_query", {"max_rows": 1}])],
        ),
        (
            "vibe",
            build_payload(
                "file_system.write_file",
                json!({"path": "a", "content": ""}),
            ),
            vec![build_write_call("a", "")],
        ),
        (
            "opencode",
            json!({"input": {"tool": "read"}, "output": {"args": {"filePath": "a"}}}),
            vec![build_read_call("a")],
        ),
        (
            "pi",
            json!({"toolName": "edit", "input": edits}),
            vec![
                build_edit_call("a", "1", "2"),
                build_edit_call("a", "3", "4"),
            ],
        ),
    ];
    for (agent, payload, expected) in cases {
        fire_event(&sandbox, agent, "pre_tool_use", payload.clone()).assert_exit_code(0);
        assert_eq!(take_tool_calls(&sandbox), expected, "{agent}: {payload}");
    }
}

#[test]
fn payload_splits_mcp_tool_name_by_matcher() {
    let sandbox = create_shared_project(
        "opencode",
        &[(
            "PreToolUse",
            "mcp__my_db__.*",
            build_command_entry(RECORD_PAYLOAD),
        )],
    );
    for tool in ["my_db_run_query", "other_run_query"] {
        fire_event(
            &sandbox,
            "opencode",
            "pre_tool_use",
            json!({"input": {"tool": tool}, "output": {"args": {}}}),
        );
    }
    assert_eq!(
        take_tool_calls(&sandbox),
        [json!(["mcp__my_db__run_query", {}])]
    );
}

#[test]
fn patch_produces_one_call_per_file() {
    let hooks = ["PreToolUse", "PostToolUse"]
        .map(|event| (event, "Edit|Write", build_command_entry(RECORD_PAYLOAD)));
    let sandbox = create_shared_project("codex", &hooks);
    sandbox
        .write_file("b", "one\ntwo\nthree\nfour\nfive\n")
        .write_file("c", "gone\n")
        .write_file("d", "kept\nold\n");
    let body = "*** Add File: a\n+new\n+\n*** Update File: b\n@@\n one\n-two\n+2\n@@\n-four\n+4\n  *** Delete File: c\n\
                *** Update File: d\n*** Move to: e\n@@\n-old\n+moved";
    fire_event(&sandbox, "codex", "pre_tool_use", build_patch_payload(body));
    let changed = build_edit_call("b", "one\ntwo\nthree\nfour", "one\n2\nthree\n4");
    let (added, moved) = (
        build_write_call("a", "new\n\n"),
        build_write_call("e", "kept\nmoved\n"),
    );
    assert_eq!(
        take_tool_calls(&sandbox),
        [
            added.clone(),
            changed.clone(),
            build_write_call("c", ""),
            build_write_call("d", ""),
            moved.clone()
        ]
    );

    sandbox
        .write_file("b", "one\n2\nthree\n4\nfive\n")
        .write_file("e", "kept\nmoved\n");
    fire_event(
        &sandbox,
        "codex",
        "post_tool_use",
        build_patch_payload(body),
    );
    assert_eq!(take_tool_calls(&sandbox), [added, changed, moved]);
}

#[test]
fn write_guard_denies_every_patch_form() {
    let guard = r#"if grep -q '"file_path":"[^"]*/\.env"'; then echo protected >&2; exit 2; fi"#;
    let many_files: String = (0..100)
        .map(|number| format!("*** Add File: f{number}\n+x\n"))
        .collect();
    for matcher in ["Edit|Write", "Edit"] {
        let sandbox = create_shared_project(
            "codex",
            &[("PreToolUse", matcher, build_command_entry(guard))],
        );
        let shell_patch = "cd sub && apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: ../.env\n*** End Patch\nEOF";
        let payloads = [
            build_patch_payload(&format!(
                "{many_files}*** Update File: .env\r\n@@\r\n-a\r\n+b"
            )),
            build_patch_payload("*** Delete File: ./.env"),
            build_patch_payload("*** Update File: a\n*** Move to: .env\n@@\n-a\n+b"),
            build_patch_payload("*** Update File: .env\n*** Move to: a\n@@\n-a\n+b"),
            build_shell_payload(shell_patch),
        ];
        for payload in payloads {
            fire_event(&sandbox, "codex", "pre_tool_use", payload)
                .assert_stdout_contains(r#""deny","permissionDecisionReason":"protected""#);
        }
        assert!(
            !fire_event(
                &sandbox,
                "codex",
                "pre_tool_use",
                build_patch_payload(&many_files)
            )
            .stdout
            .contains("deny")
        );
    }
}

#[test]
fn failed_tool_fires_post_tool_use_failure() {
    let hooks = ["PostToolUse", "PostToolUseFailure"]
        .map(|event| (event, "Bash", build_command_entry(RECORD_PAYLOAD)));
    let sandbox = create_shared_project("copilot, gemini, vibe, opencode", &hooks);
    for exit_code in [0, 3] {
        let input = json!({"command": "make"});
        let exit_code_line = if exit_code == 0 {
            String::new()
        } else {
            format!("Exit Code: {exit_code}\n")
        };
        let payloads = [
            (
                "copilot",
                json!({"toolName": "bash", "toolArgs": input, "toolResult": {"textResultForLlm": format!("out\n<shellId: 0 completed with exit code {exit_code}>")}}),
            ),
            (
                "gemini",
                json!({"tool_name": "run_shell_command", "tool_input": input, "tool_response": {"llmContent": format!("Output: out\n{exit_code_line}Process Group PGID: 7"), "returnDisplay": "out"}}),
            ),
            (
                "vibe",
                json!({"tool_name": "file_system.bash", "tool_input": input, "tool_output": {"returncode": exit_code, "stdout": "out\n"}}),
            ),
            (
                "opencode",
                json!({"input": {"tool": "bash", "args": input}, "output": {"output": "out\n", "metadata": {"exit": exit_code}}}),
            ),
        ];
        for (agent, payload) in payloads {
            fire_event(&sandbox, agent, "post_tool_use", payload);
            let actual: Vec<Value> = take_payloads(&sandbox)
                .iter()
                .map(|recorded| {
                    json!([
                        recorded["hook_event_name"],
                        recorded["tool_response"]["stdout"],
                        recorded["error"]
                    ])
                })
                .collect();
            let expected = match exit_code {
                0 => json!(["PostToolUse", "out", null]),
                _ => json!(["PostToolUseFailure", null, "Exit code 3\nout"]),
            };
            assert_eq!(actual, [expected], "{agent}");
        }
    }
}

#[test]
fn if_rule_is_matched_against_each_simple_command() {
    let rules = ["Bash(git push *)", "Bash(rm:*)", "Edit(src/**/*.rs)"];
    let hooks = rules.map(|rule| {
        let command_line = format!("echo '\"{rule}\"' > payloads/$$");
        (
            "PreToolUse",
            "",
            json!({"type": "command", "command": command_line, "if": rule}),
        )
    });
    let sandbox = create_shared_project("codex", &hooks);
    let [push_rule, remove_rule, edit_rule] = rules;
    let cases = [
        (build_shell_payload("git push"), vec![push_rule]),
        (
            build_shell_payload("make 2>&1 && A=1 timeout 5 git push origin"),
            vec![push_rule],
        ),
        (
            build_shell_payload("if true; then rm a; fi"),
            vec![remove_rule],
        ),
        (build_shell_payload("git pushed; rmdir a"), vec![]),
        (build_shell_payload("echo 'a; git push' \"rm b\""), vec![]),
        (build_shell_payload("cat <<EOF\nrm a\nEOF\nls"), vec![]),
        (
            build_shell_payload("cat <<EOF\ntext\nEOF\nrm a"),
            vec![remove_rule],
        ),
        (build_shell_payload("echo $(date)"), vec![push_rule]),
        (
            build_shell_payload("echo $(rm a)"),
            vec![push_rule, remove_rule],
        ),
        (build_shell_payload("$TOOL a"), vec![push_rule, remove_rule]),
        (
            build_shell_payload("echo 'unclosed"),
            vec![push_rule, remove_rule],
        ),
        (
            build_patch_payload(
                "*** Update File: src/a/B.RS\n+a\n*** Update File: lib/src/a.rs\n+a",
            ),
            vec![edit_rule],
        ),
    ];
    for (payload, expected) in cases {
        fire_event(&sandbox, "codex", "pre_tool_use", payload.clone());
        let mut actual = take_payloads(&sandbox);
        actual.sort_by_key(Value::to_string);
        assert_eq!(actual, expected, "{payload}");
    }
}

#[test]
fn non_tool_events_use_claude_fields_and_matchers() {
    let hooks = [
        ("SessionStart", "startup"),
        ("SessionStart", "resume"),
        ("PreCompact", "auto"),
        ("Notification", "permission_prompt"),
        ("SessionEnd", "other"),
    ];
    let sandbox = create_shared_project(
        "copilot",
        &hooks.map(|(event, matcher)| {
            (
                event,
                matcher,
                build_command_entry(&format!("{RECORD_PAYLOAD} # {matcher}")),
            )
        }),
    );
    let cases = [
        (
            "session_start",
            json!({"source": "new"}),
            "source",
            "startup",
        ),
        (
            "pre_compact",
            json!({"trigger": "auto", "customInstructions": "brief"}),
            "custom_instructions",
            "brief",
        ),
        (
            "notification",
            json!({"message": "Run?", "notification_type": "permission_prompt"}),
            "message",
            "Run?",
        ),
        (
            "session_end",
            json!({"reason": "complete"}),
            "reason",
            "other",
        ),
    ];
    for (event, payload, key, value) in cases {
        fire_event(&sandbox, "copilot", event, payload);
        let actual: Vec<Value> = take_payloads(&sandbox)
            .iter()
            .map(|recorded| json!([recorded["session_id"], recorded[key]]))
            .collect();
        assert_eq!(actual, [json!(["one", value])], "{event}");
    }
}

#[test]
fn hook_gets_claude_variables_and_resolves_script_from_subdirectory() {
    let script = r#"echo "$CLAUDE_PROJECT_DIR|$CLAUDECODE|$CLAUDE_SESSION_ID|${GEMINI_PROJECT_DIR-none}|$1"; echo 'export A=1' >> "$CLAUDE_ENV_FILE""#;
    let exec_form = json!({"type": "command", "command": "sh", "args": ["${CLAUDE_PROJECT_DIR}/show.sh", "$HOME 'a'"]});
    let hooks = [
        ("SessionStart", "", build_command_entry("sh show.sh line")),
        ("SessionStart", "", exec_form),
    ];
    let sandbox = create_shared_project("gemini", &hooks);
    sandbox
        .write_file("show.sh", script)
        .write_file("sub/file", "");
    let payload = json!({"session_id": "one", "cwd": sandbox.root.join("sub")});
    let mut entry = sandbox.build_entry_command("gemini", "session_start");
    let output = CommandOutput::capture(entry.env("GEMINI_PROJECT_DIR", "/x"), payload.to_string());
    let variables = format!("{}|1|one|none", sandbox.root.display());
    output
        .assert_stdout_contains(&format!("{variables}|line"))
        .assert_stdout_contains(&format!("{variables}|$HOME 'a'"))
        .assert_stdout_contains(
            "variables written to CLAUDE_ENV_FILE take effect only in Claude Code",
        );
}

fn parse_messages(transcript: &str) -> Vec<Value> {
    let lines = transcript
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    lines
        .map(|line| json!([line["type"], line["message"]["content"]]))
        .collect()
}

#[test]
fn transcript_records_messages_and_is_deleted_at_session_end() {
    let without_transcript = create_shared_project(
        "codex",
        &[(
            "PreToolUse",
            "",
            build_command_entry("jq .tool_name >&2; exit 0"),
        )],
    );
    assert!(
        !without_transcript
            .read_file(".codex/config.toml")
            .contains("UserPromptSubmit")
    );

    let sandbox = create_shared_project(
        "codex",
        &[("PreToolUse", "", build_command_entry("sh record"))],
    );
    sandbox.write_file("record", RECORD_PAYLOAD);
    fire_event(
        &sandbox,
        "codex",
        "user_prompt_submit",
        json!({"prompt": "first"}),
    );
    fire_event(
        &sandbox,
        "codex",
        "stop",
        json!({"last_assistant_message": "done"}),
    );
    fire_event(
        &sandbox,
        "codex",
        "user_prompt_submit",
        json!({"prompt": "second"}),
    );
    fire_event(
        &sandbox,
        "codex",
        "user_prompt_submit",
        json!({"prompt": "elsewhere", "session_id": "two"}),
    );
    fire_event(&sandbox, "codex", "pre_tool_use", build_shell_payload("ls"));
    let path = take_payloads(&sandbox)[0]["transcript_path"]
        .as_str()
        .unwrap()
        .replace("ROOT/", "");
    let assistant_message = json!(["assistant", [{"type": "text", "text": "done"}]]);
    assert_eq!(
        parse_messages(&sandbox.read_file(&path)),
        [
            json!(["user", "first"]),
            assistant_message,
            json!(["user", "second"])
        ]
    );
    let file = sandbox.root.join(&path);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert!(path.starts_with(".git/hookboard/"), "{path}");
    fire_event(&sandbox, "codex", "session_end", json!({}));
    assert!(!file.exists());
}

#[test]
fn transcript_imports_missing_messages_from_agent_transcript() {
    let sandbox = create_shared_project(
        "copilot",
        &[("Stop", "", build_command_entry(RECORD_PAYLOAD))],
    );
    let format_line =
        |kind: &str, text: &str| format!("{}\n", json!({"type": kind, "data": {"content": text}}));
    let tool_lines = format_line("tool.execution_complete", &"x".repeat(1000)).repeat(1000);
    let agent_transcript = [
        format_line("user.message", "asked"),
        tool_lines,
        format_line("assistant.message", "answered"),
    ];
    sandbox.write_file("events.jsonl", agent_transcript.concat());
    fire_event(
        &sandbox,
        "copilot",
        "stop",
        json!({"transcriptPath": sandbox.root.join("events.jsonl")}),
    );
    let payload = take_payloads(&sandbox).remove(0);
    assert_eq!(payload["last_assistant_message"], "answered");
    let path = payload["transcript_path"]
        .as_str()
        .unwrap()
        .replace("ROOT/", "");
    let assistant_message = json!(["assistant", [{"type": "text", "text": "answered"}]]);
    assert_eq!(
        parse_messages(&sandbox.read_file(&path)),
        [json!(["user", "asked"]), assistant_message]
    );
}

#[test]
fn read_matcher_fires_for_files_read_by_codex_shell_command() {
    let sandbox = create_shared_project(
        "codex",
        &[(
            "PreToolUse",
            "Read|Edit",
            build_command_entry(RECORD_PAYLOAD),
        )],
    );
    sandbox.write_file("sub/.env", "").write_file("a b", "");
    let command_line = "sed -n 1,20p 'a b' && ls sub/.env && cd sub && cat .env missing | wc";
    fire_event(
        &sandbox,
        "codex",
        "pre_tool_use",
        build_shell_payload(command_line),
    );
    let expected = ["ROOT/a b", "ROOT/sub/.env"].map(|path| json!(["Read", {"file_path": path}]));
    assert_eq!(take_tool_calls(&sandbox), expected);
}

#[test]
fn codex_command_failure_is_detected_from_transcript() {
    let hooks = ["PostToolUse", "PostToolUseFailure"]
        .map(|event| (event, "", build_command_entry(RECORD_PAYLOAD)));
    let sandbox = create_shared_project("codex", &hooks);
    let format_line = |id: &str, exit_code: i32| {
        format!(
            "{}\n",
            json!({"payload": {"item": {"id": id, "exit_code": exit_code}}})
        )
    };
    sandbox.write_file(
        "rollout.jsonl",
        format_line("call_a", 2) + &format_line("call_b", 0),
    );
    for (id, event) in [
        ("call_a", "PostToolUseFailure"),
        ("call_b", "PostToolUse"),
        ("call_c", "PostToolUse"),
    ] {
        let mut payload = build_shell_payload("make");
        payload["tool_use_id"] = id.into();
        payload["transcript_path"] = json!(sandbox.root.join("rollout.jsonl"));
        fire_event(&sandbox, "codex", "post_tool_use", payload);
        let events: Vec<Value> = take_payloads(&sandbox)
            .iter()
            .map(|recorded| recorded["hook_event_name"].clone())
            .collect();
        assert_eq!(events, [event], "{id}");
    }
}
