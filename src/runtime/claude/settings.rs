//! Reads Claude Code's settings files during a call, for the values that a lock must not contain.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::agents;
use crate::base::location::get_process_home_directory;
use crate::base::text::BOM;

/// The locations of Claude Code's settings for one project.
pub(super) struct SettingsPaths {
    pub user_directory: PathBuf,
    project_directory: PathBuf,
}

impl SettingsPaths {
    /// Returns `None` if the home directory is unknown.
    pub fn locate(project_root: &Path) -> Option<Self> {
        let mut agents = agents::list_properties().iter();
        let (variable, directory_name) = agents
            .find(|agent| agent.has_native_claude_format)?
            .home_override?;
        let user_directory = match std::env::var_os(variable) {
            Some(directory) if !directory.is_empty() => directory.into(),
            _ => get_process_home_directory()?.join(directory_name),
        };
        Some(Self {
            user_directory,
            project_directory: project_root.join(directory_name),
        })
    }

    /// Returns the user-level, the project's and the personal file. A later one overrides an earlier one.
    pub fn list_files(&self) -> [PathBuf; 3] {
        [
            self.user_directory.join("settings.json"),
            self.project_directory.join("settings.json"),
            self.project_directory.join("settings.local.json"),
        ]
    }
}

/// Parses the JSON file at `path` if it contains `keyword`. Most settings files lack the key that a caller needs.
pub(super) fn parse_file_containing<T: DeserializeOwned>(path: &Path, keyword: &str) -> Option<T> {
    let text = path.is_file().then(|| fs::read_to_string(path).ok())??;
    text.contains(keyword)
        .then(|| serde_json::from_str(text.trim_prefix(BOM)).ok())?
}
