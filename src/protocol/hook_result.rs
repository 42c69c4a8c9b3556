//! The result of a hook, and the meaning of its exit code in each protocol.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::protocol::output_parser::{
    self, ExtraOutputPolicy, MAX_REASON_CHARS, OutputParseMode, trim_and_truncate,
};
use crate::protocol::{ExitStatus, ProcessOutput};

/// A hook's decision. Variants are ordered from least to most restrictive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// Lets the action proceed. This does not grant permission: the agent's prompt still applies.
    #[default]
    Allow,
    Ask,
    Deny,
    Block,
}

impl Decision {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Ask => "ask",
            Self::Deny => "deny",
            Self::Block => "block",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct HookResult {
    pub decision: Decision,
    pub reason: Option<String>,
    pub context: Option<String>,
    /// The ID of the violated rule, if the hook is a built-in guard.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// New values for the tool's arguments, keyed by normalized name. A null value removes the argument.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewrite: Option<Map<String, Value>>,
    /// Whether the hook asks to skip the permission prompt.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub grants: bool,
    /// A message that is shown to the user but not to the model.
    pub notice: Option<String>,
    /// Describes how the hook failed, if it did.
    pub failure: Option<String>,
    /// Whether `failure` leaves the hook's decision unknown, as after a timeout.
    #[serde(skip)]
    pub(crate) is_inconclusive: bool,
}

/// Determines how a protocol interprets nonzero exit codes.
pub(crate) struct ExitCodeRules {
    /// Returns whether a nonzero exit code means deny. Any other nonzero code is a failure.
    is_deny_code: fn(i32) -> bool,
    /// Returns the reason for a deny by exit code. Used if the JSON output has no reason.
    extract_reason: fn(&ProcessOutput) -> Option<String>,
}

/// The rules for an extension's script.
pub(crate) const SCRIPT_RULES: ExitCodeRules = ExitCodeRules {
    is_deny_code: |code| code == 2,
    extract_reason: |process_output| {
        trim_and_truncate(
            &output_parser::strip_color_and_nul(&process_output.stderr),
            MAX_REASON_CHARS,
        )
    },
};

/// The rules for a `run` command. The shell exits with 126 or 127 if it cannot start a program.
pub(crate) const RUN_COMMAND_RULES: ExitCodeRules = ExitCodeRules {
    is_deny_code: |code| !matches!(code, 126 | 127),
    extract_reason: ProcessOutput::format_output_tail,
};

impl HookResult {
    pub(crate) fn from_failure(failure: impl Into<String>) -> Self {
        Self {
            failure: Some(failure.into()),
            ..Self::default()
        }
    }

    pub(crate) fn from_inconclusive_failure(failure: impl Into<String>) -> Self {
        Self {
            is_inconclusive: true,
            ..Self::from_failure(failure)
        }
    }

    /// Interprets the output and exit status of an extension's script.
    pub fn from_script_output(process_output: &ProcessOutput) -> Self {
        Self::from_process_output(&SCRIPT_RULES, OutputParseMode::Anywhere, process_output)
    }

    /// Interprets `stdout` of an extension's script that exited with 0 at `pre_tool_use`.
    pub fn from_stdout(stdout: &str) -> Self {
        output_parser::parse_output(stdout, OutputParseMode::Anywhere)
    }

    pub(crate) fn from_process_output(
        rules: &ExitCodeRules,
        parse_mode: OutputParseMode,
        process_output: &ProcessOutput,
    ) -> Self {
        // If a `run` command denies by exit code, its output is the reason, even if it contains JSON.
        let parse_mode = match (parse_mode, process_output.exit_code()) {
            (OutputParseMode::WholeOutput(_), Some(code @ 1..)) if (rules.is_deny_code)(code) => {
                OutputParseMode::WholeOutput(ExtraOutputPolicy::Discard)
            }
            _ => parse_mode,
        };
        let parsed_result = output_parser::parse_output(&process_output.stdout, parse_mode);
        let failure_result = match &process_output.status {
            ExitStatus::Exit(0) => return parsed_result,
            ExitStatus::Exit(code) if (rules.is_deny_code)(*code) => {
                let printed_text = parsed_result.context.as_deref().unwrap_or_default();
                return Self {
                    decision: parsed_result.decision.max(Decision::Deny),
                    reason: parsed_result
                        .reason
                        .or_else(|| (rules.extract_reason)(process_output))
                        .or_else(|| trim_and_truncate(printed_text, MAX_REASON_CHARS)),
                    ..Self::default()
                };
            }
            status @ (ExitStatus::TimedOut(_) | ExitStatus::Cancelled) => {
                Self::from_inconclusive_failure(status.to_string())
            }
            status => Self::from_failure(status.to_string()),
        };
        // A blocking decision that was printed before the failure still applies. A printed rewrite makes the
        // result inconclusive, so that the unmodified call does not proceed.
        Self {
            decision: parsed_result.decision,
            reason: parsed_result.reason,
            is_inconclusive: failure_result.is_inconclusive
                || parsed_result.is_inconclusive
                || parsed_result.rewrite.is_some(),
            ..failure_result
        }
    }

    pub(crate) fn is_blocking(&self) -> bool {
        self.decision > Decision::Allow
    }

    pub(crate) fn add_context(&mut self, context: &str) {
        match &mut self.context {
            Some(existing) => existing.extend(["\n\n", context]),
            None => self.context = Some(context.to_owned()),
        }
    }
}

impl ProcessOutput {
    /// Returns the end of stdout and stderr, where test failures and tracebacks usually appear.
    pub(crate) fn format_output_tail(&self) -> Option<String> {
        let [stdout, stderr] =
            [&self.stdout, &self.stderr].map(|text| output_parser::strip_color_and_nul(text));
        let (stdout, stderr) = (stdout.trim(), stderr.trim());
        // Each stream gets half of the limit, plus whatever the other stream does not use.
        let stderr = output_parser::take_last_chars(
            stderr,
            MAX_REASON_CHARS - stdout.len().min(MAX_REASON_CHARS / 2),
        );
        let stdout =
            output_parser::take_last_chars(stdout, MAX_REASON_CHARS - stderr.chars().count());
        let combined = format!("{stdout}\n{stderr}");
        (!combined.trim().is_empty()).then(|| combined.trim().to_owned())
    }
}
