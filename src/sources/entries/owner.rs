//! Distinguishes managed entries and specify's entries from user-defined ones.
//!
//! An entry is known by its command. A command that also does something else is managed only if the entry
//! has a title, a message or a marker that hookboard wrote.

use super::launcher_call::{find_launcher_scope, is_format_1_command, only_calls_launcher};
use super::program_call::find_managed_program_scope;
use crate::agents::AgentSpec;
use crate::edit::Node;
use crate::protocol::{Event, Scope};
use crate::store::paths;

/// The key that marks a managed entry of format 2.
pub const FORMAT_2_MARKER_KEY: &str = "hookboard";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EntryOwner {
    User,
    Specify,
    Hookboard,
}

/// Returns the owner of `entry` and, for a managed entry, its scope.
pub(super) fn detect_owner(
    agent: &AgentSpec,
    native_event: &str,
    entry: &Node,
) -> (EntryOwner, Option<Scope>) {
    let keys = [agent.command_key, "command", "bash", "powershell"];
    let command = keys.into_iter().find_map(|key| entry.get_str(key));
    let command = command.unwrap_or_default();
    let has_marker = |marker| entry.get(marker).and_then(Node::as_bool) == Some(true);
    let has_specify_marker = has_marker(agent.specify_marker());
    let event = agent.resolve_native_event(native_event);
    if command.contains(paths::DISPATCHER)
        && (has_specify_marker
            || event.is_some_and(|event| is_specify_dispatcher_call(command, event)))
    {
        return (EntryOwner::Specify, None);
    }
    // Format 1 used specify's marker.
    let is_labeled =
        has_marker(FORMAT_2_MARKER_KEY) || has_specify_marker || has_managed_title(entry);
    // A command that mentions no launcher is user-defined, even if a label was copied to its entry.
    let is_managed_launcher_call = |scope: &Scope| {
        is_labeled
            || event.is_some_and(|event| {
                only_calls_launcher(command, *scope, agent, event)
                    || is_format_1_command(command, agent, event)
            })
    };
    let scope = find_managed_program_scope(command, agent, is_labeled)
        .or_else(|| find_launcher_scope(command).filter(is_managed_launcher_call));
    match scope {
        Some(_) => (EntryOwner::Hookboard, scope),
        None => (EntryOwner::User, None),
    }
}

/// Returns whether the title of `entry` is `hookboard-[SCOPE-]EVENT`.
fn has_managed_title(entry: &Node) -> bool {
    let titles = ["name", "statusMessage"].map(|key| entry.get_str(key));
    titles.into_iter().flatten().any(|title| {
        let suffix = title.strip_prefix("hookboard-").unwrap_or_default();
        let event_name = suffix.trim_prefix("local-").trim_prefix("global-");
        Event::ALL.iter().any(|event| event.as_str() == event_name)
    })
}

/// Returns whether `command` is `python3 .specify/events.py COMMAND EVENT SECONDS [ENVELOPE [NATIVE]]`.
fn is_specify_dispatcher_call(command: &str, event: Event) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let [
        python,
        dispatcher,
        _,
        event_argument,
        seconds,
        envelope @ ..,
    ] = words.as_slice()
    else {
        return false;
    };
    let program = python.rsplit(['/', '\\']).next().unwrap_or_default();
    let is_word = |word: &String| word.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
    program.starts_with("python")
        && dispatcher.trim_start_matches("${CLAUDE_PROJECT_DIR}/") == paths::DISPATCHER
        && event_argument == event.as_str()
        && seconds.parse::<u64>().is_ok()
        && envelope.len() <= 2
        && envelope.iter().all(is_word)
}
