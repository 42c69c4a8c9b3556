//! Determines which project or scope a log record belongs to.

use std::path::Path;

use memchr::{memchr, memmem, memrchr};
use serde_json::json;

use super::LogLine;
use crate::base::location::ProjectLocation;
use crate::base::paths::{resolve_symlinks, to_slash_path};
use crate::protocol::Scope;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LogOwner {
    /// The global hooks, in every repository.
    Global,
    /// The project and local hooks of one project, in all of its worktrees.
    Project {
        repository: String,
        subdirectory: Option<String>,
    },
}

impl LogOwner {
    /// Returns the owner for the project or the global scope at `root`. `log_directory` is also the root of
    /// the global scope.
    pub fn from_root(root: &Path, log_directory: &Path) -> Self {
        if resolve_symlinks(log_directory) == root {
            return Self::Global;
        }
        Self::from_project(&ProjectLocation::new(root))
    }

    pub(super) fn from_project(location: &ProjectLocation) -> Self {
        let subdirectory = to_slash_path(location.get_subdirectory());
        Self::Project {
            repository: location.get_repository().to_string_lossy().into_owned(),
            subdirectory: Some(subdirectory).filter(|path| !path.is_empty()),
        }
    }

    /// Sets the keys that assign `record` to this owner.
    pub fn label_record(&self, record: &mut LogLine) {
        match self {
            Self::Global => record.scope = Some(Scope::Global),
            Self::Project {
                repository,
                subdirectory,
            } => {
                record.repository = Some(repository.clone());
                record.subdirectory.clone_from(subdirectory);
            }
        }
    }

    pub fn owns_record(&self, record: &LogLine) -> bool {
        let is_global = record.scope == Some(Scope::Global);
        match self {
            Self::Global => is_global,
            Self::Project {
                repository,
                subdirectory,
            } => {
                !is_global
                    && record.repository.as_ref() == Some(repository)
                    && record.subdirectory == *subdirectory
            }
        }
    }

    /// Returns the lines of `bytes` that may be this owner's records, without parsing any.
    pub fn find_candidate_lines<'b>(&self, bytes: &'b [u8]) -> Vec<&'b [u8]> {
        let member = self.format_identifying_member();
        let finder = memmem::Finder::new(&member);
        let (mut lines, mut remainder) = (Vec::new(), bytes);
        while let Some(index) = finder.find(remainder) {
            let start = memrchr(b'\n', &remainder[..index]).map_or(0, |newline| newline + 1);
            let end =
                memchr(b'\n', &remainder[index..]).map_or(remainder.len(), |length| index + length);
            lines.push(&remainder[start..end]);
            remainder = &remainder[end..];
        }
        lines
    }

    /// Returns a JSON member that each of this owner's records contains.
    pub(super) fn format_identifying_member(&self) -> String {
        match self {
            Self::Global => format!(r#""scope":{}"#, json!(Scope::Global)),
            Self::Project { repository, .. } => format!(r#""repository":{}"#, json!(repository)),
        }
    }

    /// Returns the JSON members that [`Self::label_record`] sets, each followed by a comma.
    pub(super) fn format_label(&self) -> String {
        let member = self.format_identifying_member();
        match self {
            Self::Project {
                subdirectory: Some(path),
                ..
            } => {
                format!(r#"{member},"subdirectory":{},"#, json!(path))
            }
            _ => format!("{member},"),
        }
    }
}
