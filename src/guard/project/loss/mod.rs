//! Determines the uncommitted work that a deletion or a discard would lose.
//!
//! - `scopes` derives from a command the paths and the kinds of change that it destroys.
//! - `status` asks git which files in those scopes have such changes.
//! - `preservation` finds the work that an earlier command of the call saves, and `transcript` the files that the
//!   agent can write again.
//! - `git_queries` has the other questions for git: about branches and ignored directories.

mod git_queries;
mod preservation;
mod scopes;
mod status;
mod transcript;

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::base::paths::to_slash_path;
use crate::shell::path_context::PathContext;

pub use git_queries::{
    cleans_below_ignored_directory, find_branch_loss, is_branch_deletion, overwrites_branch,
};
pub use scopes::{LossScope, list_discard_scopes, list_removal_scopes};
pub use status::find_losses;

/// The number of files that a reason names.
const MAX_LISTED_FILE_COUNT: usize = 8;

/// What one deletion or discard would destroy.
#[derive(Default)]
pub struct Loss {
    /// The modified files, and the untracked files that git does not ignore.
    pub files: Vec<PathBuf>,
    /// The paths that git ignores. They are not work, but a rule may protect them.
    pub ignored_paths: Vec<PathBuf>,
    /// A sentence about work that is, or may be, lost in addition to `files`.
    pub note: Option<String>,
}

impl Loss {
    fn from_note(note: String) -> Self {
        Self {
            note: Some(note),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.note.is_none()
    }

    /// Returns the sentences that name the lost work.
    pub fn describe(&self, path_context: &PathContext) -> String {
        let format_name = |path: &PathBuf| {
            to_slash_path(path.trim_prefix(&path_context.root)).replace(char::is_control, "?")
        };
        let files = BTreeSet::from_iter(&self.files);
        let names = files
            .iter()
            .copied()
            .take(MAX_LISTED_FILE_COUNT)
            .map(format_name);
        let names = Vec::from_iter(names).join(", ");
        let file_sentence = match files.len().saturating_sub(MAX_LISTED_FILE_COUNT) {
            _ if files.is_empty() => None,
            0 => Some(format!("Not committed: {names}.")),
            count => Some(format!("Not committed: {names} and {count} more.")),
        };
        Vec::from_iter(file_sentence.into_iter().chain(self.note.clone())).join(" ")
    }
}
