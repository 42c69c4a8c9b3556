//! Determines which entries of one of Claude Code's settings files another agent runs by itself.

use super::{EntryOwner, find_entries};
use crate::agents::{self, AgentSpec};
use crate::edit::Document;
use crate::store::Snapshot;

/// The properties of a settings file that decide whether another agent reads it.
pub struct ClaudeImports<'d> {
    /// The events that have a group with the key `matcher`, apart from the groups that an apply replaces.
    matcher_events: Vec<&'d str>,
    has_symlink: bool,
}

impl<'d> ClaudeImports<'d> {
    /// `document` is the content of the file of `file_spec`.
    pub fn new(snapshot: &Snapshot, file_spec: &AgentSpec, document: &'d Document) -> Self {
        let mut found_entries = find_entries(file_spec, &document.root, file_spec.hooks_key);
        found_entries.retain(|found| {
            let group = found.find_group(file_spec);
            found.owner == EntryOwner::User
                && found.is_effective
                && group.is_some_and(|(group, _)| group.get("matcher").is_some())
        });
        let mut matcher_events =
            Vec::from_iter(found_entries.iter().map(|found| found.native_event));
        matcher_events.dedup();
        Self {
            matcher_events,
            has_symlink: agents::find_symlink(snapshot.root_path(), file_spec.config_file)
                .is_some(),
        }
    }

    pub fn has_matcher_group(&self) -> bool {
        !self.matcher_events.is_empty()
    }

    /// Returns `false` if the import rules of `agent` omit the entry at `event_name` with `matcher`, or omit
    /// some of its calls.
    pub fn is_run_by(&self, agent: &AgentSpec, event_name: &str, matcher: Option<&str>) -> bool {
        let Some(import) = agent.properties.claude_import else {
            return true;
        };
        // A stashed entry is not in the file, but restores its matcher when it is enabled.
        let mut matcher_events = self
            .matcher_events
            .iter()
            .copied()
            .chain(matcher.map(|_| event_name));
        let is_activated = import.activating_events.is_empty()
            || matcher_events.any(|name| import.activating_events.contains(&name));
        is_activated
            && !(import.refuses_symlinks && self.has_symlink)
            && import.covers_entry(agent, event_name, matcher)
    }
}
