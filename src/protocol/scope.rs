//! Hook scopes, and the paths of the launcher and route tables in each.

use serde::{Deserialize, Serialize};

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Scope {
    /// Committed to the repository and shared by everyone who uses it.
    #[default]
    Project,
    /// Applies only to this clone, in all of its worktrees.
    Local,
    /// Applies to the current user in every directory.
    Global,
}

impl Scope {
    /// Returns the directory of the launcher, relative to the scope's root. Only the project scope has one, for
    /// the fallback; formats 1 and 2 had one in every scope.
    pub const fn generated_directory(self) -> &'static str {
        match self {
            Self::Project | Self::Global => ".specify/hookboard",
            Self::Local => ".specify/hookboard/local",
        }
    }

    pub fn launcher_path(self) -> String {
        format!("{}/run", self.generated_directory())
    }

    pub fn route_table_path(self, agent: &str) -> String {
        format!("{}/routes/{agent}.json", self.generated_directory())
    }
}
