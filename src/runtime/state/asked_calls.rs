//! Records the tool calls for which a hook returned `ask`. The agent then fires `permission_request`, where a
//! grant would answer that question in place of the user.

use super::session_state::StateFile;
use crate::base::hash::sha256_hex;
use crate::base::location::{self, ProjectLocation};
use crate::base::paths::resolve_symlinks;
use crate::protocol::Event;
use crate::protocol::lock::LOCK_FILE;
use crate::runtime::request::call::HookCall;

/// Returns the location whose state the runners of all scopes read.
fn find_common_location(call: &HookCall<'_>) -> ProjectLocation {
    match location::get_user_directory().filter(|root| root.join(LOCK_FILE).exists()) {
        Some(root) => ProjectLocation::for_global_root(&resolve_symlinks(&root)),
        None => call.location.clone(),
    }
}

fn get_state_file<'l>(location: &'l ProjectLocation, call: &HookCall<'_>) -> StateFile<'l> {
    let digest = sha256_hex(call.describe_tool_call().as_bytes());
    StateFile::in_session(
        location,
        &call.get_session_id(),
        &format!("asked-{digest:.32}"),
    )
}

/// Records that the agent asks the user about `call`, which is at `pre_tool_use`.
pub(crate) fn record_ask(call: &HookCall<'_>) {
    if call.event_dialect.ask.is_some()
        && call.dialect.events.contains_key(&Event::PermissionRequest)
    {
        let _ = get_state_file(&find_common_location(call), call).write_text("");
    }
}

/// Returns whether [`record_ask`] was called for the tool call in the permission request `call`.
pub(crate) fn follows_ask(call: &HookCall<'_>) -> bool {
    let location = find_common_location(call);
    get_state_file(&location, call).read_text().is_some()
}
