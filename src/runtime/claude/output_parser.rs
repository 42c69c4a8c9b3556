//! Interprets a hook's output and exit code as Claude Code does.

use std::path::PathBuf;
use std::rc::Rc;

use super::output_schema::{
    ClaudeHookOutput, HookSpecificOutput, PermissionBehavior, PermissionDecision, TopLevelDecision,
    parse_json_output,
};
use super::tools::ClaudeToolCall;
use super::updated_input::apply_updated_input;
use crate::base::text::{BOM, truncate_chars};
use crate::protocol::claude::WaitMode;
use crate::protocol::output_parser::{self, MAX_REASON_CHARS};
use crate::protocol::{Decision, Event, ExitStatus, HookResult, ProcessOutput};

/// Converts the output of one process into a hook result.
pub(crate) struct ClaudeOutputParser {
    pub(super) event: Event,
    pub(super) event_name: &'static str,
    pub(super) wait_mode: WaitMode,
    pub(super) tool_call: Option<Rc<ClaudeToolCall>>,
    /// The hook's `CLAUDE_ENV_FILE`, if the agent will not read it.
    pub(super) env_file: Option<PathBuf>,
    /// A message for the user about how the hook was started.
    pub(super) notice: Option<String>,
}

fn to_optional_text(text: Option<&str>, limit: usize) -> Option<String> {
    output_parser::trim_and_truncate(text?, limit)
}

pub(super) fn to_reason(text: Option<&str>) -> Option<String> {
    to_optional_text(text, MAX_REASON_CHARS)
}

impl ClaudeOutputParser {
    /// Interprets `process_output`. A failure never denies, because Claude Code lets the action proceed.
    pub fn parse_result(&self, process_output: &ProcessOutput) -> HookResult {
        let Some(code) = process_output.exit_code() else {
            return HookResult::from_failure(process_output.status.to_string());
        };
        let stdout = process_output.stdout.trim_start_matches(BOM).trim();
        let stderr = to_reason(Some(&process_output.stderr));
        match self.wait_mode {
            WaitMode::Sync => {}
            WaitMode::Rewake if code == 2 => {
                return self.build_rewake_result(stderr.or(to_reason(Some(stdout))));
            }
            _ => return HookResult::default(),
        }
        let mut result = match parse_json_output(stdout, self.event_name) {
            Ok(Some(hook_output)) => self.interpret_json_output(hook_output),
            Ok(None) if code == 0 => self.interpret_plain_text(stdout),
            Ok(None) if code != 2 => {
                HookResult::from_failure(format_exit_failure(code, stderr.as_deref()))
            }
            Err(cause) if code != 2 => HookResult::from_failure(cause),
            _ => HookResult::default(),
        };
        if code == 2 && self.can_block() {
            result.decision = result.decision.max(Decision::Deny);
            result.rewrite = None;
            result.reason = result.reason.or(stderr);
        } else if code == 2 && self.event != Event::Notification {
            result.failure = Some(format_exit_failure(code, stderr.as_deref()));
        }
        if let Some(notice) = &self.notice {
            add_notice(&mut result, notice);
        }
        let has_exports = |file: &PathBuf| file.metadata().is_ok_and(|metadata| metadata.len() > 0);
        if self.env_file.as_ref().is_some_and(has_exports) {
            add_notice(
                &mut result,
                "variables written to CLAUDE_ENV_FILE take effect only in Claude Code",
            );
        }
        result
    }

    /// Returns whether exit code 2 or `"decision": "block"` has any effect at this event.
    fn can_block(&self) -> bool {
        use Event::*;
        matches!(
            self.event,
            UserPromptSubmit | PreToolUse | PostToolUse | Stop | SubagentStop | PreCompact
        )
    }

    /// Passes the `message` of an `asyncRewake` hook to the model. Such a hook never blocks an action.
    fn build_rewake_result(&self, message: Option<String>) -> HookResult {
        if self.event.is_stop() {
            return HookResult {
                decision: Decision::Deny,
                reason: message,
                ..HookResult::default()
            };
        }
        HookResult {
            context: message,
            ..HookResult::default()
        }
    }

    fn interpret_plain_text(&self, stdout: &str) -> HookResult {
        if matches!(
            self.event,
            Event::SessionStart | Event::UserPromptSubmit | Event::PreCompact
        ) {
            return HookResult {
                context: to_optional_text(Some(stdout), usize::MAX),
                ..HookResult::default()
            };
        }
        if stdout.contains("\"permissionDecision\"") || stdout.contains("\"decision\"") {
            return HookResult::from_failure(
                "printed other text along with its decision, so Claude Code's protocol ignores it",
            );
        }
        HookResult::default()
    }

    fn interpret_json_output(&self, hook_output: ClaudeHookOutput) -> HookResult {
        let specific_output = hook_output.hook_specific_output.unwrap_or_default();
        let mut result = HookResult {
            notice: to_reason(hook_output.system_message.as_deref()),
            ..HookResult::default()
        };
        if hook_output.decision == Some(TopLevelDecision::Block) && self.can_block() {
            (result.decision, result.reason) =
                (Decision::Deny, to_reason(hook_output.reason.as_deref()));
        }
        let context = to_optional_text(specific_output.additional_context.as_deref(), usize::MAX);
        match self.event {
            // At a stop, additional context makes Claude Code continue, which is equivalent to a deny.
            Event::Stop | Event::SubagentStop if context.is_some() => {
                let reasons: Vec<String> =
                    result.reason.take().into_iter().chain(context).collect();
                (result.decision, result.reason) = (Decision::Deny, Some(reasons.join("\n\n")));
            }
            Event::PreCompact
            | Event::SessionEnd
            | Event::Notification
            | Event::PermissionRequest => {}
            _ => result.context = context,
        }
        match self.event {
            Event::PreToolUse => self.apply_permission_decision(
                &specific_output,
                hook_output.reason.as_deref(),
                &mut result,
            ),
            Event::PermissionRequest => {
                apply_permission_behavior(specific_output.decision, &mut result)
            }
            Event::PostToolUse if specific_output.updated_tool_output.is_some() => {
                add_notice(
                    &mut result,
                    "replacing a tool's output is not supported, so the output is unchanged",
                );
            }
            _ => {}
        }
        if hook_output.should_continue == Some(false)
            && self.can_block()
            && self.event != Event::PreCompact
        {
            result.decision = Decision::Block;
            result.reason = to_reason(hook_output.stop_reason.as_deref()).or(result.reason);
        }
        result
    }

    fn apply_permission_decision(
        &self,
        specific_output: &HookSpecificOutput,
        top_level_reason: Option<&str>,
        result: &mut HookResult,
    ) {
        if let Some(permission) = &specific_output.permission_decision {
            let decision = match permission {
                PermissionDecision::Allow => Decision::Allow,
                // A deferred call waits for someone to approve it.
                PermissionDecision::Ask | PermissionDecision::Defer => Decision::Ask,
                PermissionDecision::Deny => Decision::Deny,
            };
            if decision > Decision::Allow && decision >= result.decision {
                result.decision = decision;
                result.reason = to_reason(
                    specific_output
                        .permission_decision_reason
                        .as_deref()
                        .or(top_level_reason),
                );
            }
        }
        if let (Some(input), Some(tool_call)) = (&specific_output.updated_input, &self.tool_call)
            && result.decision < Decision::Deny
        {
            apply_updated_input(tool_call, input, result);
        }
    }
}

fn format_exit_failure(code: i32, stderr: Option<&str>) -> String {
    let status = ExitStatus::Exit(code);
    match stderr.and_then(|stderr| stderr.lines().next()) {
        Some(line) => format!("{status}: {}", truncate_chars(line, 300)),
        None => status.to_string(),
    }
}

fn add_notice(result: &mut HookResult, notice: &str) {
    result.notice = Some(match result.notice.take() {
        Some(existing) => format!("{existing}\n{notice}"),
        None => notice.to_owned(),
    });
}

fn apply_permission_behavior(behavior: Option<PermissionBehavior>, result: &mut HookResult) {
    match behavior {
        Some(PermissionBehavior::Deny { message, interrupt }) => {
            result.decision = if interrupt == Some(true) {
                Decision::Block
            } else {
                Decision::Deny
            };
            result.reason = to_reason(message.as_deref());
        }
        Some(PermissionBehavior::Allow {}) => {
            add_notice(
                result,
                "hookboard ignores grants from hooks in Claude Code's format, so the prompt still appears",
            );
        }
        None => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::protocol::Event::*;
    use crate::protocol::claude::ClaudeHookOptions;

    fn build_parser(event: Event) -> ClaudeOutputParser {
        ClaudeOutputParser {
            event,
            event_name: ClaudeHookOptions::default().event_name(event),
            wait_mode: WaitMode::Sync,
            tool_call: None,
            env_file: None,
            notice: None,
        }
    }

    fn build_output(exit_code: i32, stdout: impl ToString) -> ProcessOutput {
        ProcessOutput {
            stdout: stdout.to_string(),
            stderr: "from stderr\n".to_owned(),
            ..ProcessOutput::from_status(ExitStatus::Exit(exit_code))
        }
    }

    fn build_result(decision: Decision, reason: &str) -> HookResult {
        HookResult {
            decision,
            reason: Some(reason.to_owned()),
            ..HookResult::default()
        }
    }

    fn build_context_result(context: &str) -> HookResult {
        HookResult {
            context: Some(context.to_owned()),
            ..HookResult::default()
        }
    }

    #[test]
    fn parse_result_interprets_exit_code_and_plain_text_by_event() {
        let build_failure =
            |code| HookResult::from_failure(format!("exited with code {code}: from stderr"));
        for (event, exit_code, expected) in [
            (SessionStart, 0, build_context_result("text")),
            (PreToolUse, 0, HookResult::default()),
            (PreToolUse, 1, build_failure(1)),
            (PreToolUse, 2, build_result(Decision::Deny, "from stderr")),
            (SessionStart, 2, build_failure(2)),
            (Notification, 2, HookResult::default()),
        ] {
            let actual = build_parser(event).parse_result(&build_output(exit_code, "text"));
            assert_eq!(actual, expected, "{event}: {exit_code}");
        }
    }

    #[test]
    fn parse_result_reads_top_level_fields() {
        let block = json!({"decision": "block", "reason": "no"});
        let halt = json!({"continue": false, "stopReason": "no"});
        for (event, stdout, expected) in [
            (Stop, &block, build_result(Decision::Deny, "no")),
            (SessionStart, &block, HookResult::default()),
            (PostToolUse, &halt, build_result(Decision::Block, "no")),
            (PreCompact, &halt, HookResult::default()),
        ] {
            let actual = build_parser(event).parse_result(&build_output(0, stdout));
            assert_eq!(actual, expected, "{event}: {stdout}");
        }
    }

    #[test]
    fn parse_result_reads_hook_specific_output() {
        let permission =
            |decision| json!({"permissionDecision": decision, "permissionDecisionReason": "no"});
        let context = json!({"additionalContext": "more"});
        let behavior = json!({"behavior": "deny", "message": "no", "interrupt": true});
        for (event, mut fields, expected) in [
            (PreToolUse, permission("allow"), HookResult::default()),
            (
                PreToolUse,
                permission("defer"),
                build_result(Decision::Ask, "no"),
            ),
            (
                PreToolUse,
                permission("deny"),
                build_result(Decision::Deny, "no"),
            ),
            (PostToolUse, context.clone(), build_context_result("more")),
            (Stop, context, build_result(Decision::Deny, "more")),
            (
                PermissionRequest,
                json!({"decision": behavior}),
                build_result(Decision::Block, "no"),
            ),
        ] {
            let parser = build_parser(event);
            fields["hookEventName"] = parser.event_name.into();
            let output = build_output(0, json!({"hookSpecificOutput": fields}));
            assert_eq!(parser.parse_result(&output), expected, "{fields}");
        }
    }

    #[test]
    fn parse_result_reports_invalid_output_without_denying() {
        for (stdout, expected_prefix) in [
            ("{invalid}", "printed invalid JSON"),
            (
                r#"{"decision": "deny"}"#,
                "printed JSON that Claude Code rejects",
            ),
            (
                r#"{"hookSpecificOutput": {"hookEventName": "Stop"}}"#,
                "returned `hookEventName` `Stop`",
            ),
            (r#"text {"decision": "block"}"#, "printed other text"),
        ] {
            let result = build_parser(PreToolUse).parse_result(&build_output(0, stdout));
            assert!(!result.is_blocking() && !result.is_inconclusive, "{stdout}");
            let failure = result.failure.unwrap();
            assert!(failure.starts_with(expected_prefix), "{failure}");
        }
    }

    #[test]
    fn parse_result_treats_timeout_as_conclusive_failure() {
        let output = ProcessOutput::from_status(ExitStatus::TimedOut(5));
        let expected = HookResult::from_failure("timed out after 5 s");
        assert_eq!(build_parser(PreToolUse).parse_result(&output), expected);
    }

    #[test]
    fn parse_result_lets_background_hook_deny_only_a_stop() {
        for (wait_mode, event, expected) in [
            (WaitMode::Async, Stop, HookResult::default()),
            (
                WaitMode::Rewake,
                PreToolUse,
                build_context_result("from stderr"),
            ),
            (
                WaitMode::Rewake,
                Stop,
                build_result(Decision::Deny, "from stderr"),
            ),
        ] {
            let parser = ClaudeOutputParser {
                wait_mode,
                ..build_parser(event)
            };
            assert_eq!(
                parser.parse_result(&build_output(2, "")),
                expected,
                "{event}"
            );
        }
    }
}
