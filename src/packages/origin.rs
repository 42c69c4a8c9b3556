//! The recorded source of an installed package.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The ref, subdirectory and plugin that the user selected within a source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceSelection {
    /// A branch, tag or commit.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(rename = "subfolder", skip_serializing_if = "Option::is_none")]
    pub subdirectory: Option<String>,
    /// The name of a plugin in a marketplace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plugin: Option<String>,
}

impl SourceSelection {
    /// Returns `plugin` without the `@MARKETPLACE` suffix that Claude Code adds to a plugin's name.
    pub(super) fn get_plugin_name(&self) -> Option<&str> {
        self.plugin.as_deref()?.split('@').next()
    }
}

/// The source of a package. It is committed, so it must not contain credentials or machine-specific paths.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackageOrigin {
    /// A URL, a path relative to the project root, or the name of a shipped extension.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(flatten)]
    pub selection: SourceSelection,
    /// The name of the marketplace that lists the plugin.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub marketplace: Option<String>,
    /// The plugin's repository, if it is hosted outside the marketplace. `commit` then refers to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// The hash of the zip file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
}

impl fmt::Display for PackageOrigin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            self.source
                .as_deref()
                .unwrap_or("a path outside the project"),
        )?;
        if let Some(reference) = &self.selection.reference {
            write!(f, "#{reference}")?;
        }
        if let Some(subdirectory) = &self.selection.subdirectory {
            write!(f, " in {subdirectory}")?;
        }
        if let Some(commit) = &self.commit {
            write!(f, ", commit {commit:.12}")?;
        }
        if let Some(hash) = &self.sha256 {
            write!(f, ", SHA-256 {hash:.12}")?;
        }
        Ok(())
    }
}
