//! A package's files as they were installed, which tells them from the user's own work.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Origin, extension};
use crate::store::snapshot::{Content, Files, PLAIN};
use crate::text::sha256_of_lines;
use crate::{assets, paths};

/// Its name in the package's directory.
pub(crate) const FILE: &str = ".hookboard-inventory.json";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Inventory {
    format: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The hash of each file, by path inside the package.
    files: BTreeMap<String, String>,
}

impl Inventory {
    pub fn of(files: &BTreeMap<String, Content>, origin: Option<Origin>) -> Self {
        let hashes = files
            .iter()
            .map(|(name, content)| (name.clone(), sha256_of_lines(&content.bytes)));
        Self {
            format: FORMAT,
            origin,
            files: hashes.collect(),
        }
    }

    pub fn shipped(id: &str) -> Option<Self> {
        let package = extension::from_files(assets::shipped(id)?, id).ok()?;
        Some(Self::of(&package.files_with_configs().ok()?, None))
    }

    pub fn stored(files: &Files, folder: &str) -> Option<Self> {
        let content = files.read(&format!("{folder}/{FILE}")).ok()??;
        let text = content
            .text(FILE)
            .ok()?
            .trim_start_matches(crate::text::BOM);
        let stored: Self = serde_json::from_str(text).ok()?;
        (stored.format == FORMAT).then_some(stored)
    }

    /// `None` if nothing tells, as where specify installed the extension. Any of its files may then be the user's.
    pub fn installed(files: &Files, folder: &str) -> Option<Self> {
        if let Some(stored) = Self::stored(files, folder) {
            return Some(stored);
        }
        let id = folder
            .strip_prefix(paths::EXTENSIONS)?
            .trim_start_matches('/');
        let shipped = Self::shipped(id)?;
        // Another version of a guard has other files.
        let manifest = files.read(&paths::extension_manifest(id)).ok()??;
        shipped
            .vouches_for(extension::MANIFEST, &manifest)
            .then_some(shipped)
    }

    pub fn has_files_of(&self, other: &Self) -> bool {
        self.files == other.files
    }

    pub fn lists(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    /// Whether the file is as it was installed, but for the line endings that a checkout may give it.
    pub fn vouches_for(&self, name: &str, content: &Content) -> bool {
        self.files.get(name) == Some(&sha256_of_lines(&content.bytes))
    }

    pub fn to_content(&self) -> Content {
        Content::new(
            serde_json::to_string_pretty(self).expect("an inventory serializes") + "\n",
            PLAIN,
        )
    }
}

/// Whether a file in an extension's directory is a by-product of hookboard, specify or Python.
pub(crate) fn is_generated(name: &str) -> bool {
    name.split('/')
        .any(|part| [FILE, ".specify-dev", "__pycache__"].contains(&part))
}
