//! A guard's reason for stopping a call.

use std::path::Path;

use super::keyword_filter::{KeywordFilter, relativize_paths};
use crate::base::text::truncate_chars;
use crate::protocol::Decision;
use crate::shell::{AnalysisError, CallEffects};

const NO_WORKAROUND_ADVICE: &str =
    "Do not work around this; if it is needed, ask the user to do it.";
const MAX_REASON_CHARS: usize = 2000;
/// Unparsable shell text up to this size is checked with the keyword filter. Longer text is denied.
pub const MAX_UNPARSED_BYTES: usize = 64 << 10;

pub struct Violation {
    pub decision: Decision,
    /// The rule's name. It may be logged, unlike `reason`, which can contain a path or a pattern.
    pub rule: String,
    pub reason: String,
    pub needs_advice: bool,
}

impl Violation {
    /// Creates a deny whose message ends with `NO_WORKAROUND_ADVICE`.
    pub fn new(rule: &str, reason: String) -> Self {
        Self {
            needs_advice: true,
            ..Self::without_advice(rule, reason)
        }
    }

    /// Creates a deny whose message is only `reason`.
    pub fn without_advice(rule: &str, reason: String) -> Self {
        Self {
            decision: Decision::Deny,
            rule: rule.to_owned(),
            reason,
            needs_advice: false,
        }
    }

    pub fn from_analysis_error(error: AnalysisError) -> Self {
        let reason = format!("{error}, so it cannot be checked. Split it into smaller commands.");
        Self::without_advice("limits", reason)
    }

    /// Checks the unparsable shell text in `effects` with the keyword filter.
    pub fn check_unparsed_text(
        effects: &CallEffects,
        subagent: &str,
        root: &Path,
        build_filter: impl FnOnce() -> KeywordFilter,
    ) -> Option<Self> {
        if effects.unparsed.is_empty() {
            return None;
        }
        let text = effects.unparsed.join("\n");
        if text.len() > MAX_UNPARSED_BYTES {
            return Some(Self::from_analysis_error(AnalysisError::Syntax));
        }
        let filter = build_filter();
        let rule = filter.check_command(&relativize_paths(&text, root), subagent)?;
        let reason = format!(
            "{}, and might violate rule {rule}. Correct its syntax.",
            AnalysisError::Syntax
        );
        Some(Self::without_advice(rule, reason))
    }

    pub fn format_message(&self) -> String {
        let reason = truncate_chars(&self.reason, MAX_REASON_CHARS);
        if self.needs_advice && self.decision == Decision::Deny {
            format!("{reason} {NO_WORKAROUND_ADVICE}")
        } else {
            reason
        }
    }
}
