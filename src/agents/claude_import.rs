//! The rules by which another agent runs the hooks in Claude Code's settings by itself.

use std::path::Path;

use super::{AgentSpec, claude};
use crate::base::paths::parent_directories;
use crate::protocol::claude::matches;

const SETTINGS_FILES: [&str; 2] = [".claude/settings.json", ".claude/settings.local.json"];

/// Describes which entries of Claude Code's settings an agent runs. hookboard runs the other shared entries.
#[derive(Debug)]
pub struct ClaudeImport {
    /// Claude Code's names of the events that the agent runs.
    pub(super) events: &'static [&'static str],
    /// If not empty, the agent reads a file only if a group at one of these events has the key `matcher`.
    pub activating_events: &'static [&'static str],
    /// Whether the agent refuses a project file whose path has a symbolic link.
    pub refuses_symlinks: bool,
    /// Converts a tool matcher to the regular expression that the agent tests on its own tool names.
    pub(super) translate_matcher: fn(&str) -> String,
    /// The agent's name for the tool that Claude Code calls `mcp__server__tool`.
    pub(super) mcp_tool_example: &'static str,
    /// Whether a hook with a matcher at an event without a tool runs regardless. If `false`, it never runs.
    pub ignores_non_tool_matchers: bool,
    /// Whether the agent is known to ignore the keys `if` and `async`.
    pub ignores_entry_options: bool,
}

impl ClaudeImport {
    /// Returns whether `agent` runs an entry at `event_name` for every call that `matcher` selects in Claude Code.
    pub fn covers_entry(&self, agent: &AgentSpec, event_name: &str, matcher: Option<&str>) -> bool {
        if !self.events.contains(&event_name) {
            return false;
        }
        let Some(matcher) = matcher.filter(|matcher| !matches!(*matcher, "" | "*")) else {
            return true;
        };
        if !crate::protocol::claude::parse_event_name(event_name).is_tool_event() {
            return self.ignores_non_tool_matchers;
        }
        if matches(matcher, "mcp__server__tool")
            && !self.matches_tool(matcher, self.mcp_tool_example)
        {
            return false;
        }
        let mut selected_tools = claude::TOOLS
            .iter()
            .filter(|(name, _)| matches(matcher, name));
        selected_tools.all(|(_, kind)| {
            let mut tools = agent.dialect.iter_tools();
            let has_kind = |kinds: &[String]| kinds.iter().any(|candidate| candidate == kind);
            tools.any(|(name, kinds)| has_kind(kinds) && self.matches_tool(matcher, name))
        })
    }

    /// Returns whether the agent runs an entry with `matcher` for its tool `tool_name` in the project at `root`.
    /// hookboard then skips that call, because it runs such an entry only for the remaining tools.
    pub fn runs_for_tool(
        &self,
        root: &Path,
        event_name: &str,
        matcher: &str,
        tool_name: &str,
    ) -> bool {
        self.events.contains(&event_name)
            && self.matches_tool(matcher, tool_name)
            && !(self.refuses_symlinks
                && SETTINGS_FILES
                    .iter()
                    .any(|path| find_symlink(root, path).is_some()))
    }

    fn matches_tool(&self, matcher: &str, tool_name: &str) -> bool {
        let pattern = (self.translate_matcher)(matcher);
        // The group makes a list of names a regular expression, which is not anchored.
        !pattern.is_empty() && matches(&format!("(?:{pattern})"), tool_name)
    }
}

/// Returns `path` or the ancestor of it that is a symbolic link. Returns `None` for an absolute `path`, which
/// is outside the project at `root`.
pub fn find_symlink<'p>(root: &Path, path: &'p str) -> Option<&'p str> {
    let mut candidates = parent_directories(path).chain([path]);
    candidates.find(|name| Path::new(path).is_relative() && root.join(name).is_symlink())
}
