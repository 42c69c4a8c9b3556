//! Selects the response that an entry or the launcher gives by itself if the runner is missing or fails.

use serde_json::Value;

use super::EntryContext;
use crate::agents::responses::merge_objects;
use crate::protocol::{EntryOptions, EventDialect};

/// The start of the message. It also identifies a managed entry whose command was edited.
pub const FAILURE_MESSAGE_PREFIX: &str = "hookboard is missing, too old or crashed";
const DEFAULT_INSTALL_COMMAND: &str = "cargo install --path . (in a clone of hookboard)";

pub fn format_install_hint(options: &EntryOptions) -> String {
    let install = options.install.as_deref();
    format!("Install it: {}", install.unwrap_or(DEFAULT_INSTALL_COMMAND))
}

pub fn format_failure_message(options: &EntryOptions) -> String {
    let hint = format_install_hint(options);
    format!("{FAILURE_MESSAGE_PREFIX}, so no hooks ran. {hint}")
}

/// How an entry delivers the message to the agent.
#[derive(PartialEq)]
pub enum FailureResponse {
    /// Prints a line of JSON, in which `$text` is the placeholder for the message.
    Json(String),
    /// Prints the message to standard error, and exits with this code.
    Exit(u8),
}

/// The responses of one entry.
#[derive(PartialEq)]
pub struct FailureResponses {
    /// The deny for the first stop of a turn, and the payload's key and value that identify that stop.
    /// Denying later stops too would never let the turn end.
    pub first_stop: Option<(FailureResponse, (&'static str, &'static str))>,
    pub default: FailureResponse,
}

pub(super) const EXIT_CODE_NOTICE: u8 = 1;
pub(super) const EXIT_CODE_DENY: u8 = 2;

impl EntryContext<'_> {
    pub fn select_failure_responses(&self) -> FailureResponses {
        let dialect = self.agent.get_event_dialect(self.event);
        let notice = dialect
            .and_then(|dialect| self.build_notice_response(dialect))
            .unwrap_or(FailureResponse::Exit(EXIT_CODE_NOTICE));
        let deny = dialect.and_then(|dialect| self.build_deny_response(dialect));
        if self.event.is_stop() {
            return FailureResponses {
                first_stop: deny.zip(self.agent.first_stop_field),
                default: notice,
            };
        }
        FailureResponses {
            first_stop: None,
            default: deny.unwrap_or(notice),
        }
    }

    /// If the agent shows the user no notice, the message becomes context, so that the model can relay it.
    fn build_notice_response(&self, dialect: &EventDialect) -> Option<FailureResponse> {
        let mut template = dialect.notice.or(dialect.context)?.to_value();
        if self.agent.hides_headless_notices
            && let Some(context) = dialect.context
        {
            template = merge_objects(template, context.to_value());
        }
        if let Some(foreign_notice) = self.foreign_notice {
            template = merge_objects(template, foreign_notice.to_value());
        }
        Some(self.build_json_response(&template))
    }

    /// Returns whether a missing program denies the call, or at a stop event the first stop.
    pub fn denies_on_failure(&self) -> bool {
        let accepts_deny = |dialect: &EventDialect| {
            // With `context_only`, the additional native event is the one for a failed tool call.
            dialect.deny.is_some()
                && (dialect.context_only.is_empty()
                    || dialect.native_events[0] == self.native_event)
        };
        let dialect = self.agent.get_event_dialect(self.event);
        self.fails_closed && self.options.is_required && dialect.is_some_and(accepts_deny)
    }

    fn build_deny_response(&self, dialect: &EventDialect) -> Option<FailureResponse> {
        if !self.denies_on_failure() {
            return None;
        }
        let may_lose_json = self.agent.dialect.drops_unread_response
            && self.event.get_properties().requires_decision;
        if dialect.denies_by_exit || may_lose_json {
            return Some(FailureResponse::Exit(EXIT_CODE_DENY));
        }
        Some(self.build_json_response(&dialect.deny?.to_value()))
    }

    fn build_json_response(&self, template: &Value) -> FailureResponse {
        FailureResponse::Json(template.to_string().replace("$event", self.native_event))
    }
}
