//! Tests the response that each runner gives each agent for a combination of hook results.

use serde_json::{Value, json};

use super::agent_formats::{self, assert_response};
use super::fixture::{
    EXIT_CODE_DENY, JSON_DENY, POST_TOOL_USE, PRE_TOOL_USE, Runner, create_all_fixtures,
    join_event_names, list_agent_keys,
};
use ExpectedResponse::*;

#[derive(Clone, Copy)]
enum ExpectedResponse {
    Empty,
    Context(&'static str),
    Deny(&'static str),
    Block(&'static str),
    Ask(&'static str),
    ContextAndDeny(&'static str, &'static str),
}

impl ExpectedResponse {
    fn to_json(self, agent: &str, event: &str) -> Option<Value> {
        match self {
            Empty => None,
            Context(text) => agent_formats::build_context_response(agent, event, text),
            Deny(text) => agent_formats::build_deny_response(agent, event, text),
            Block(text) => agent_formats::build_block_response(agent, event, text),
            Ask(text) => agent_formats::build_ask_response(agent, event, text),
            ContextAndDeny(context, reason) => Some(agent_formats::merge_responses([
                Context(context).to_json(agent, event),
                Deny(reason).to_json(agent, event),
            ])),
        }
    }
}

/// Asserts the response of both runners to every agent at `event`. Each item of `hooks` holds the
/// declaration keys and the script of one extension. The extensions are named `a`, `b` and `c`.
fn assert_response_on_all_agents(
    event: &str,
    hooks: &[(&str, &str)],
    expected: ExpectedResponse,
    expected_notice: &str,
) {
    let ids = ["a", "b", "c"].into_iter();
    let hooks: Vec<_> = ids
        .zip(hooks)
        .map(|(id, (keys, script))| (id, event, *keys, *script))
        .collect();
    for fixture in create_all_fixtures(&list_agent_keys(), &hooks) {
        run_for_all_agents(|agent| {
            assert_response(
                agent,
                &fixture.send_sample(agent, event),
                expected.to_json(agent, event),
                expected_notice,
            )
        });
    }
}

/// Calls `action` for all agents in parallel, so that their hook timeouts overlap.
fn run_for_all_agents(action: impl Fn(&str) + Sync) {
    std::thread::scope(|scope| {
        for agent in list_agent_keys() {
            let action = &action;
            scope.spawn(move || action(agent));
        }
    });
}

/// Defines one test per `name: event, hooks => expected_response, expected_notice;` item.
macro_rules! response_tests {
    ($($name:ident: $event:expr, $hooks:expr => $expected:expr, $expected_notice:expr;)*) => {
        $(#[test] fn $name() { assert_response_on_all_agents($event, &$hooks, $expected, $expected_notice) })*
    };
}

const JSON_ALLOW: &str = r#"echo '{"decision":"allow"}'"#;
const JSON_BLOCK: &str = r#"echo '{"decision":"block","message":"halt"}'"#;
const CLAUDE_ASK: &str = r#"echo '{"hookSpecificOutput":{"permissionDecision":"ask","permissionDecisionReason":"sure?"}}'"#;
const CLAUDE_ALLOW: &str = r#"echo '{"hookSpecificOutput":{"permissionDecision":"allow"}}'"#;
const CLAUDE_DENY: &str = r#"echo '{"hookSpecificOutput":{"permissionDecision":"deny","permissionDecisionReason":"two"}}'"#;
const MALFORMED_DECISION_NOTICE: &str = "speckit.a.run printed a decision that is not valid JSON";
const FAIL_CLOSED: &str = "on_failure: deny";

response_tests! {
    decision_is_parsed_after_unterminated_line: PRE_TOOL_USE, [("", r#"printf 'checking... '; echo '{"decision":"deny","message":"no"}'"#)] => Deny("no"), "";
    decision_is_parsed_with_capitalized_keys: PRE_TOOL_USE, [("", r#"echo '{"Decision":"deny","Message":"no"}'"#)] => Deny("no"), "";
    decision_quoted_in_sentence_is_context: POST_TOOL_USE, [("", r#"echo 'Say {"decision":"deny"} to refuse'"#)] => Context(r#"Say {"decision":"deny"} to refuse"#), "";
    allow_in_any_format_grants_no_permission: PRE_TOOL_USE, [("", JSON_ALLOW), ("", CLAUDE_ALLOW), ("", r#"echo '{"decision":"approve"}'"#)] => Empty, "";
    empty_stdout_and_empty_object_produce_no_response: POST_TOOL_USE, [("", ":"), ("", "echo {}"), ("", "echo hi >&2")] => Empty, "";
    contexts_in_all_formats_are_joined_in_route_order: POST_TOOL_USE, [
        ("", "sleep 0.1; echo '[one] é'"),
        ("", r#"echo '{"decision":"additionalContext","context":"two"}'"#),
        ("", r#"echo '{"hookSpecificOutput":{"hookEventName":"Other","additionalContext":"three"}}'"#),
    ] => Context("[one] é\n\ntwo\n\nthree"), "";
    json_without_result_keys_is_context: POST_TOOL_USE, [("", r#"echo '{"tests":3}'"#)] => Context(r#"{"tests":3}"#), "";
    deny_reasons_in_all_formats_are_joined: PRE_TOOL_USE, [
        ("", "echo one >&2; exit 2"), ("", CLAUDE_DENY), ("", r#"echo '{"decision":"block","reason":"three"}'"#),
    ] => Deny("one\ntwo\nthree"), "";
    deny_without_reason_gets_default_reason: PRE_TOOL_USE, [("", "exit 2"), ("", "echo reason; exit 2"), ("", r#"echo '{"decision":"DENY"}'"#)]
        => Deny("The hook speckit.a.run did not allow this action\nreason\n\
                 The hook speckit.c.run did not allow this action"), "";
    decision_is_parsed_among_other_lines: PRE_TOOL_USE, [
        ("", r#"printf 'checking\n{"files":2}\n  {\n "decision": "deny",\n "message": "one"\n}\ndone\n'"#),
        ("", r#"printf '\357\273\277{"decision":"deny","message":"two"}\r\n{"decision":"allow"}\r\n'"#),
    ] => Deny("one\ntwo"), "";
    deny_overrides_ask_and_allow: PRE_TOOL_USE, [("", JSON_ALLOW), ("", EXIT_CODE_DENY), ("", CLAUDE_ASK)] => Deny("no"), "";
    ask_overrides_allow: PRE_TOOL_USE, [("", CLAUDE_ALLOW), ("", CLAUDE_ASK)] => Ask("sure?"), "";
    block_overrides_deny: PRE_TOOL_USE, [("", EXIT_CODE_DENY), ("", JSON_BLOCK), ("", r#"echo '{"continue":false,"stopReason":"now"}'"#)]
        => Block("halt\nnow"), "";
    context_is_sent_with_deny: PRE_TOOL_USE, [("", "echo hint"), ("", EXIT_CODE_DENY)] => ContextAndDeny("hint", "no"), "";
    system_message_becomes_notice: POST_TOOL_USE, [("", r#"echo '{"systemMessage":"notice text"}'"#)] => Empty, "speckit.a.run: notice text";
    hook_failure_is_reported_and_does_not_deny: PRE_TOOL_USE, [("", "echo text; printf 'oops\\033[2J' >&2; exit 1")]
        => Empty, "speckit.a.run exited with code 1: oops\\u{1b}[2J";
    deny_is_enforced_when_hook_fails: PRE_TOOL_USE, [("", r#"echo '{"decision":"deny","message":"no"}'; exit 1"#)] => Deny("no"), "speckit.a.run exited with code 1";
    fail_closed_hook_denies_on_failure: PRE_TOOL_USE, [(FAIL_CLOSED, "exit 7"), (FAIL_CLOSED, JSON_ALLOW)]
        => Deny("The hook speckit.a.run exited with code 7"), "speckit.a.run exited with code 7";
    malformed_decision_denies_tool_call: PRE_TOOL_USE, [
        ("", r#"echo '{"decision":"deny","message":"a "b""}'"#),
        ("", r#"echo '{"message":"a "b"","decision":"deny"}'"#),
        ("", r#"echo '{"decision":"nope"}'"#),
    ] => Deny("The hook speckit.a.run printed a decision that is not valid JSON\n\
               The hook speckit.b.run printed a decision that is not valid JSON\n\
               The hook speckit.c.run returned the unknown decision `nope`"), MALFORMED_DECISION_NOTICE;
    fail_closed_reason_includes_output_tail: "stop", [(FAIL_CLOSED, "echo 2 tests failed; exit 1")]
        => Deny("The hook speckit.a.run exited with code 1:\n2 tests failed"), "speckit.a.run exited with code 1";
    deny_is_parsed_after_unbalanced_braces: PRE_TOOL_USE, [("", r#"printf 'checking ${HOME} {"a" '; echo '{"decision":"deny","message":"no"} done'"#)] => Deny("no"), "";
    deny_is_parsed_with_ansi_escapes: PRE_TOOL_USE, [("", r#"printf '\033[1;31m{"decision"\033[0m:"deny","message":"no"}\033[m'"#)] => Deny("no"), "";
    deny_is_parsed_with_lone_surrogate: PRE_TOOL_USE, [("", r#"printf %s '{"decision":"deny","message":"no \ud83d"}'"#)] => Deny("no \u{fffd}"), "";
    deny_is_parsed_after_echoed_payload: PRE_TOOL_USE, [("", r#"tr -d '\n'; echo '{"decision":"deny","message":"no"}'"#)] => Deny("no"), "";
    deny_is_parsed_inside_nested_json: PRE_TOOL_USE, [("", r#"echo '[{"result":{"decision":"deny","message":"no"}}]'"#)] => Deny("no"), "";
    malformed_decision_denies_when_hook_fails: PRE_TOOL_USE, [("", r#"echo "{decision:deny}"; exit 1"#)]
        => Deny("The hook speckit.a.run exited with code 1:\n{decision:deny}"), "speckit.a.run exited with code 1";
    raw_newline_single_quotes_and_plain_text_decisions_are_malformed: PRE_TOOL_USE, [("", r#"printf '{"decision":"deny","message":"a\nb"}'"#), ("", r#"echo "so {'decision': 'deny'}""#), ("", "echo 'Decision : deny'")]
        => Deny("The hook speckit.a.run printed a decision that is not valid JSON\n\
                 The hook speckit.b.run printed a decision that is not valid JSON\n\
                 The hook speckit.c.run printed a decision that is not valid JSON"), MALFORMED_DECISION_NOTICE;
    unquoted_and_duplicate_key_decisions_are_malformed: PRE_TOOL_USE, [("", "echo message:no decision:deny"), ("", r#"echo '{"decision":"deny","decision":"allow"}'"#)]
        => Deny("The hook speckit.a.run printed a decision that is not valid JSON\n\
                 The hook speckit.b.run printed a decision that is not valid JSON"), MALFORMED_DECISION_NOTICE;
    prose_about_decision_is_context: POST_TOOL_USE, [("", "echo 'Decision: block ads; continue: false'")] => Context("Decision: block ads; continue: false"), "";
    deny_is_parsed_in_middle_of_large_output: PRE_TOOL_USE, [("", r#"yes | head -c 700000; echo '{"decision":"deny","message":"no"}'; yes | head -c 700000"#)] => Deny("no"), "";
    timeout_denies_tool_call: PRE_TOOL_USE, [("timeout: 1", "sleep 600")] => Deny("The hook speckit.a.run timed out after 1 s"), "speckit.a.run timed out after 1 s";
    timeout_at_stop_is_reported_and_does_not_deny: "stop", [("timeout: 1", "sleep 600")] => Empty, "timed out after 1 s";
    deny_is_parsed_after_large_output: PRE_TOOL_USE, [("", r#"yes | head -c 3000000; yes | head -c 3000000 >&2; echo '{"decision":"deny","message":"no"}'"#)]
        => Deny("no"), "";
    shell_matchers_apply_on_every_agent: PRE_TOOL_USE, [
        ("matcher: Bash", "echo one >&2; exit 2"),
        ("matcher: 'read, shell'", "echo two >&2; exit 2"),
        ("matcher: 'Edit|Write|^mcp__.*'", EXIT_CODE_DENY),
    ] => Deny("one\ntwo"), "";
    subagent_hook_does_not_run_for_main_agent: PRE_TOOL_USE, [("subagent: reviewer", EXIT_CODE_DENY), ("", JSON_ALLOW)] => Empty, "";
}

#[test]
fn response_uses_native_format_for_every_decision_and_event() {
    let cases = [
        ("echo no", Context("no")),
        (EXIT_CODE_DENY, Deny("no")),
        (JSON_BLOCK, Block("halt")),
        (CLAUDE_ASK, Ask("sure?")),
    ];
    for fixture in create_all_fixtures(
        &list_agent_keys(),
        &[("a", &join_event_names(), "timeout: 60", ". ./script")],
    ) {
        for (script, expected) in cases {
            fixture.project.write_file("script", script);
            run_for_all_agents(|agent| {
                // Codex and Vibe do not wait for their hooks at the end of a session.
                let has_response = |event: &&str| {
                    agent_formats::has_event(agent, event)
                        && !matches!((agent, *event), ("codex" | "vibe", "session_end"))
                };
                for event in join_event_names().split(' ').filter(has_response) {
                    let (response, expected_notice) =
                        match (expected.to_json(agent, event), expected) {
                            (_, Ask(_)) if event == "permission_request" => (None, ""),
                            (None, Block(text)) if event.ends_with("stop") => (None, text),
                            (None, Deny(text) | Block(text) | Ask(text)) => (
                                agent_formats::build_context_response(agent, event, text),
                                "does not support deny at",
                            ),
                            (response, _) => (response, ""),
                        };
                    assert_response(
                        agent,
                        &fixture.send_sample(agent, event),
                        response,
                        expected_notice,
                    );
                }
            });
        }
    }
}

#[test]
fn response_after_failed_tool_call_uses_only_supported_fields() {
    for fixture in create_all_fixtures(
        &["claude", "copilot", "qwen", "gemini"],
        &[("a", POST_TOOL_USE, "", ". ./script")],
    ) {
        let failure_payload =
            json!({"hook_event_name": "PostToolUseFailure", "error": "gone"}).to_string();
        let context = json!({"hookSpecificOutput": {"hookEventName": "PostToolUseFailure", "additionalContext": "no"}});
        let gemini_failure_payload =
            json!({"tool_response": {"error": {"message": "gone"}}}).to_string();

        fixture.project.write_file("script", "echo no");
        assert_response(
            "gemini",
            &fixture.send_payload("gemini", POST_TOOL_USE, &gemini_failure_payload),
            None,
            "",
        );
        assert_eq!(
            fixture.take_log_records()[0]["note"],
            "context dropped: gemini does not accept context at this post_tool_use"
        );
        assert_response(
            "claude",
            &fixture.send_payload("claude", POST_TOOL_USE, &failure_payload),
            Some(context.clone()),
            "",
        );

        fixture.project.write_file("script", EXIT_CODE_DENY);
        assert_response(
            "gemini",
            &fixture.send_payload("gemini", POST_TOOL_USE, &gemini_failure_payload),
            agent_formats::build_deny_response("gemini", POST_TOOL_USE, "no"),
            "",
        );
        assert_response(
            "qwen",
            &fixture.send_payload("qwen", POST_TOOL_USE, &failure_payload),
            Some(context),
            "does not support deny at",
        );
        let output = fixture.send_payload("copilot", POST_TOOL_USE, r#"{"error":"gone"}"#);
        assert_response(
            "copilot",
            &output,
            agent_formats::build_context_response("copilot", POST_TOOL_USE, "no"),
            "does not support deny at",
        );
    }
}

#[test]
fn hooks_run_in_parallel() {
    let build_barrier_script = |created_file: &str, awaited_file: &str| {
        format!("touch {created_file}; until [ -e {awaited_file} ]; do sleep 0.02; done")
    };
    for fixture in create_all_fixtures(
        &["claude"],
        &[
            ("a", PRE_TOOL_USE, "", &build_barrier_script("a", "b")),
            ("b", PRE_TOOL_USE, "", &build_barrier_script("b", "a")),
        ],
    ) {
        agent_formats::assert_no_response("claude", &fixture.send_sample("claude", PRE_TOOL_USE));
    }
}

#[test]
fn decision_in_truncated_output_is_treated_as_malformed() {
    let script = format!("yes 123456789 | head -c 9000000; {JSON_DENY}; yes | head -c 500000");
    for fixture in create_all_fixtures(&["claude"], &[("a", PRE_TOOL_USE, "", &script)]) {
        let reason = "The hook speckit.a.run printed a decision that is not valid JSON";
        let output = fixture.send_sample("claude", PRE_TOOL_USE);
        assert_response(
            "claude",
            &output,
            agent_formats::build_deny_response("claude", PRE_TOOL_USE, reason),
            MALFORMED_DECISION_NOTICE,
        );
    }
}

/// Asserts that the context of `script` starts with `expected`. The fallback drops the rest, and the native
/// runner saves it to a file.
fn assert_long_context(script: &str, expected: &str) {
    for fixture in create_all_fixtures(&["claude"], &[("a", POST_TOOL_USE, "", script)]) {
        let response = fixture.send_sample("claude", POST_TOOL_USE).parse_json();
        let context = response["hookSpecificOutput"]["additionalContext"].as_str();
        let context = context.unwrap();
        if fixture.runner == Runner::Python {
            assert!(context == format!("{expected:.64000}…"));
            continue;
        }
        let (head, message) = context.rsplit_once("\n\n").unwrap();
        let (_, path) = message.split_once("Read the rest in ").unwrap();
        let whole_context = head.to_owned() + &std::fs::read_to_string(path).unwrap();
        assert!(context.len() <= 10_000 && whole_context.starts_with(expected));
    }
}

#[test]
fn oversized_context_is_limited() {
    let script = "head -c 9000000 /dev/zero | tr '\\0' x";
    assert_long_context(script, &"x".repeat(8 << 20));
}

#[test]
fn context_from_many_results_is_limited_after_joining() {
    let script = r#"yes '{"additionalContext":"12345678"}' | head -n 9000"#;
    assert_long_context(script, &["12345678"; 9000].join("\n\n"));
}

#[test]
fn forty_hooks_share_one_entry_and_only_matching_hook_starts() {
    let ids: Vec<String> = (0..40).map(|number| format!("h{number}")).collect();
    let get_matcher = |id: &str| {
        if id == "h7" {
            "matcher: Bash"
        } else {
            "matcher: Read"
        }
    };
    let hooks: Vec<_> = ids
        .iter()
        .map(|id| (id.as_str(), PRE_TOOL_USE, get_matcher(id), "echo x >>runs"))
        .collect();
    for fixture in create_all_fixtures(&["copilot"], &hooks) {
        let file: Value = fixture
            .project
            .read_file(".github/hooks/hookboard.json")
            .parse()
            .unwrap();
        assert_eq!(file["hooks"]["preToolUse"].as_array().unwrap().len(), 1);
        fixture.send_sample("copilot", PRE_TOOL_USE);
        assert_eq!(fixture.take_file("runs"), "x\n");
    }
}
