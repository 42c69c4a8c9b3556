//! Counts consecutive denied stops. A denied stop makes the agent continue, so a limit prevents endless
//! loops.

use super::session_state::StateFile;
use crate::base::hash::sha256_hex;
use crate::protocol::Event;
use crate::runtime::request::call::HookCall;

/// Returns the state file that holds the number of consecutive denied stops, followed by the hash of the
/// last reason.
fn get_stop_state_file<'c>(call: &HookCall<'c>) -> StateFile<'c> {
    let subagent_id = match call.event {
        Event::SubagentStop => call.get_string("subagentId"),
        _ => None,
    };
    call.get_state_file("stop", &subagent_id.unwrap_or_default())
}

/// Returns whether the prompt is the reason of the last denied stop, which several agents submit as a prompt.
/// Any other prompt resets the count.
pub(crate) fn is_reason_sent_as_prompt(call: &HookCall<'_>) -> bool {
    if call.event != Event::UserPromptSubmit || call.is_trial {
        return false;
    }
    let state_file = get_stop_state_file(call);
    let Some(text) = state_file.read_text() else {
        return false;
    };
    let reason_hash = text.split_once('\n').map(|(_, hash)| hash);
    let is_reason = call
        .get_string("prompt")
        .is_some_and(|prompt| Some(&*hash_reason(&prompt)) == reason_hash);
    if !is_reason {
        state_file.remove_file();
    }
    is_reason
}

fn hash_reason(reason: &str) -> String {
    sha256_hex(reason.trim().as_bytes())
}

/// Returns whether the agent may only plan, so that it cannot fix what a stop hook reports.
pub(crate) fn is_plan_mode(call: &HookCall<'_>) -> bool {
    let mode = call.payload.find_first_string(&["permission_mode"]);
    matches!(mode.as_deref(), Some("plan" | "spec"))
}

pub(crate) fn is_repeated_stop(call: &HookCall<'_>) -> bool {
    match call.get_field("stopHookActive") {
        Some(flag) => flag.get() == "true",
        None => !call.is_trial && get_stop_state_file(call).read_text().is_some(),
    }
}

pub(crate) fn reset_denied_stops(call: &HookCall<'_>) {
    get_stop_state_file(call).remove_file();
}

/// Increments the count of denied stops, and returns whether the deny may be enforced.
pub(crate) fn record_denied_stop(call: &HookCall<'_>, reason: &str, max_denied_stops: u32) -> bool {
    let state_file = get_stop_state_file(call);
    let is_repeat = call
        .get_field("stopHookActive")
        .map(|flag| flag.get() == "true");
    let mut count = 0;
    if is_repeat != Some(false)
        && let Some(text) = state_file.read_text()
        && let Some(Ok(stored_count)) = text.lines().next().map(str::parse)
    {
        count = stored_count;
    }
    if count >= max_denied_stops {
        state_file.remove_file();
        return false;
    }
    // If the count cannot be saved, only the first deny is enforced, so that the agent cannot loop.
    state_file
        .write_text(&format!("{}\n{}", count + 1, hash_reason(reason)))
        .is_ok()
        || is_repeat != Some(true)
}
