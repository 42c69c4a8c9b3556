//! Saves text that is too long for a response to a file that the model can read.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::base::hash::sha256_hex;
use crate::protocol::ContextLimit;
use crate::protocol::output_parser::MAX_CONTEXT_CHARS;
use crate::runtime::request::call::HookCall;
use crate::runtime::state::state_directory;

/// The space reserved for the message that gives the path of the overflow file.
pub(super) const OVERFLOW_MESSAGE_CHARS: usize = 500;

/// Saves `text` in the session's directory. Fails in a trial, which writes no state.
pub(crate) fn save_overflow(call: &HookCall<'_>, text: &str) -> io::Result<PathBuf> {
    if call.is_trial {
        return Err(io::Error::other("a trial saves no files"));
    }
    let name = format!("context-{}.md", &sha256_hex(text.as_bytes())[..12]);
    let path = call.ensure_session_directory()?.join(name);
    let mut file = state_directory::open_regular_file(
        &path,
        File::options().create(true).write(true).truncate(true),
    )?;
    file.write_all(text.as_bytes())?;
    Ok(path)
}

/// Saves `excess`, and returns the message that tells the model where it is.
pub(super) fn save_excess_context(call: &HookCall<'_>, excess: &str) -> io::Result<String> {
    Ok(format!(
        "The hooks returned more context than fits here. Read the rest in {}",
        save_overflow(call, excess)?.display()
    ))
}

/// Returns one hook's `context` if the agent accepts its length, and otherwise its start and a reference to
/// the rest.
pub(super) fn limit_context(call: &HookCall<'_>, mut context: String) -> String {
    let agent_limit = call.event_dialect.get_context_limit();
    let limit = agent_limit
        .filter(|_| !call.is_trial)
        .unwrap_or(ContextLimit::Utf16Units(MAX_CONTEXT_CHARS));
    if limit.measure_text(&context) <= limit.get_max_length() {
        return context;
    }
    let mut length = OVERFLOW_MESSAGE_CHARS;
    let end = context.find(|c: char| {
        length += limit.measure_text(c.encode_utf8(&mut [0; 4]));
        length > limit.get_max_length()
    });
    let excess = context.split_off(end.unwrap_or_default());
    let message = save_excess_context(call, &excess)
        .unwrap_or_else(|error| format!("{} more bytes were dropped: {error}", excess.len()));
    format!("{context}\n\n{message}")
}
