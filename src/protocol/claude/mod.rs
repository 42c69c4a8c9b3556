//! The parts of Claude Code's hook format that both the planner and the runner read.

mod environment;
pub(crate) mod matcher;
mod options;

pub(crate) use environment::parse_environment;
pub use matcher::{find_matcher_error, matches, parse_name_list};
pub use options::{ClaudeHookOptions, ClaudePlugin, FAILURE_EVENT, WaitMode, parse_event_name};
