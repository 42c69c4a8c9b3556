//! Route entries and response templates for the generated plugins, which serve agents without command hooks.

use serde_json::{Value, json};

use super::entry::EntryContext;
use crate::protocol::EventDialect;

/// Builds the entry for one event in the plugin's `routes` object.
pub fn build_route_entry(context: &EntryContext<'_>) -> Value {
    let mut entry = json!({"timeout": context.timeout_seconds});
    if context.fails_closed {
        entry["failsClosed"] = true.into();
    }
    // Only the runner limits how often a stop is denied, so the plugin never denies a stop without it.
    if context.denies_on_failure() && !context.event.is_stop() {
        entry["deniesOnFailure"] = true.into();
    }
    entry
}

pub fn context_response() -> Value {
    json!({"context": "$text"})
}

pub fn deny_response() -> Value {
    json!({"deny": "$text"})
}

pub fn notice_response() -> Value {
    json!({"notice": "$text"})
}

pub fn build_after_tool_dialect(native_event: &str) -> EventDialect {
    let block = || json!({"deny": "$text", "halt": true});
    EventDialect::new(native_event)
        .with_context(context_response)
        .with_deny(deny_response)
        .with_block(block)
}

pub fn build_before_tool_dialect(native_event: &str) -> EventDialect {
    build_after_tool_dialect(native_event).with_rewrite(|| json!({"rewrite": "$input"}))
}
