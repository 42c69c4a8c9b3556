//! The ownership manifest. It lists what hookboard added to users' files besides the entries, so that teardown
//! restores them exactly in any clone.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::generated_files::stage_if_changed;
use crate::agents::{AgentSpec, FileRole};
use crate::base::paths::{resolve_symlinks, to_slash_path};
use crate::base::{Error, Result, location};
use crate::edit::Format;
use crate::protocol::Scope;
use crate::protocol::lock::LOCK_FORMAT_VERSION;
use crate::routes::AppliedScope;
use crate::sources::relocated_files::find_relocated_file;
use crate::store::{Snapshot, paths};

const HOME_PREFIX: &str = "~/";

#[derive(Debug, Default, Deserialize)]
pub(crate) struct OwnershipManifest {
    /// The items created for each configuration file that contains managed entries, by path.
    pub files: BTreeMap<String, CreatedItems>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CreatedItems {
    /// Whether hookboard created the file itself.
    #[serde(rename = "file", skip_serializing_if = "std::ops::Not::not")]
    pub created_file: bool,
    #[serde(alias = "folders", skip_serializing_if = "Vec::is_empty")]
    pub directories: Vec<String>,
    /// Pointers to the added keys, such as `/hooks/Stop`. The empty pointer is the root object.
    #[serde(rename = "added", skip_serializing_if = "BTreeSet::is_empty")]
    pub added_keys: BTreeSet<String>,
    /// Pointers to the containers that were empty and on one line before hookboard inserted items.
    #[serde(
        rename = "expanded",
        alias = "opened",
        skip_serializing_if = "BTreeSet::is_empty"
    )]
    pub expanded_containers: BTreeSet<String>,
}

impl CreatedItems {
    /// Records which of `path` and its parents do not exist, for a file that has no managed entries yet.
    pub fn from_missing_paths(snapshot: &Snapshot, path: &str) -> Self {
        let missing_directories = paths::parent_directories(path)
            .filter(|directory| !snapshot.root_path().join(directory).exists());
        Self {
            created_file: !snapshot.exists(path),
            directories: missing_directories.map(str::to_owned).collect(),
            ..Self::default()
        }
    }

    /// Adds those of `directories` that contain `path`.
    pub fn inherit_directories(&mut self, directories: &[String], path: &str) {
        for directory in directories {
            if paths::is_inside(path, directory) && !self.directories.contains(directory) {
                self.directories.push(directory.clone());
            }
        }
        self.directories.sort_by(|left, right| right.cmp(left));
    }

    /// Records `path` and all its parents as created, for a file that is entirely generated.
    pub fn from_generated_file(path: &str) -> Self {
        Self {
            created_file: true,
            directories: paths::parent_directories(path).map(str::to_owned).collect(),
            ..Self::default()
        }
    }
}

impl OwnershipManifest {
    /// Reads the manifest of `scope`. An unusable one counts as empty.
    pub fn read_or_default(snapshot: &Snapshot, scope: Scope) -> Self {
        let applied = AppliedScope::read_from(snapshot, scope);
        applied
            .and_then(|applied| Self::read_from(snapshot, &applied))
            .unwrap_or_default()
    }

    /// Reads the manifest of the `applied` scope: from its lock, or from a file of its own in the local scope and
    /// in formats 1 and 2.
    pub fn read_from(snapshot: &Snapshot, applied: &AppliedScope) -> Result<Self> {
        let hint = "restore it from version control, or delete it: teardown may then leave an empty `hooks`";
        let mut path = paths::get_legacy_manifest_path(applied.scope);
        if !snapshot.has_legacy_manifest(applied.scope) {
            path = snapshot.layout().get_manifest_path(applied.scope);
        }
        if path == paths::LOCK_FILE {
            return Self::from_lock_files(&applied.lock.files, applied.scope).map_err(|error| {
                Error::in_file(path, format!("has an invalid `files`: {error}")).with_hint(hint)
            });
        }
        let document = snapshot
            .parse_document(&path, Format::Json)
            .map_err(|error| error.with_hint(hint))?;
        if document.is_blank() {
            return Ok(Self::default());
        }
        let value = document.root.to_value();
        if value["format"]
            .as_u64()
            .is_some_and(|format| format > LOCK_FORMAT_VERSION)
        {
            let error = Error::in_file(&path, "was written by a newer hookboard");
            return Err(error.with_hint("upgrade hookboard"));
        }
        serde_json::from_value(value).map_err(|json_error| {
            document
                .error_at_node(&document.root, json_error)
                .with_hint(hint)
        })
    }

    /// Returns the `files` of a lock. A path in the home directory starts with `~/`, so that the global scope's
    /// files can be copied to another home directory.
    pub fn to_lock_files(&self) -> BTreeMap<String, Value> {
        let home_prefix = get_home_prefix();
        let abbreviate = |path: &String| replace_prefix(path, &home_prefix, HOME_PREFIX);
        let is_home_or_ancestor = |path: &String| home_prefix.starts_with(&format!("{path}/"));
        let to_member = |(path, created): (&String, &CreatedItems)| {
            let directories = created
                .directories
                .iter()
                .filter(|path| !is_home_or_ancestor(path));
            let directories = directories.map(abbreviate).collect();
            (
                abbreviate(path),
                json!(CreatedItems {
                    directories,
                    ..created.clone()
                }),
            )
        };
        self.files.iter().map(to_member).collect()
    }

    /// Reverses [`Self::to_lock_files`]. A project's lock comes with a clone, so it cannot name files in the home
    /// directory.
    fn from_lock_files(
        members: &BTreeMap<String, Value>,
        scope: Scope,
    ) -> serde_json::Result<Self> {
        let home_prefix = if scope == Scope::Global {
            get_home_prefix()
        } else {
            HOME_PREFIX.to_owned()
        };
        let expand = |path: &String| replace_prefix(path, HOME_PREFIX, &home_prefix);
        let mut files = BTreeMap::new();
        for (path, value) in members {
            let mut created = CreatedItems::deserialize(value)?;
            created.directories = created.directories.iter().map(expand).collect();
            files.insert(expand(path), created);
        }
        Ok(Self { files })
    }

    /// Returns the recorded user-level files of `agent` that another value of its location variable selected.
    pub fn list_relocated_files(
        &self,
        snapshot: &Snapshot,
        agent: &AgentSpec,
    ) -> Vec<&'static AgentSpec> {
        let to_resolved_path =
            |file_spec: &AgentSpec| resolve_symlinks(Path::new(file_spec.config_file));
        let current_file = agent.with_config_file(FileRole::User);
        let mut seen_paths = BTreeSet::from_iter(current_file.map(to_resolved_path));
        // An entry and a plugin both name their agent.
        let markers = [
            format!("hookboard hook {} ", agent.key),
            format!("agent: \"{}\"", agent.key),
        ];
        let paths = self.files.keys();
        paths
            .filter_map(|path| find_relocated_file(agent, path))
            .filter(|file_spec| {
                let mut markers = markers.iter();
                markers.any(|marker| contains_text(snapshot, file_spec.config_file, marker))
                    && seen_paths.insert(to_resolved_path(file_spec))
            })
            .collect()
    }

    /// Removes the record of each file that has no managed entry, as after the user deleted its directory.
    pub fn remove_stale_files(&mut self, snapshot: &Snapshot) {
        self.files.retain(|path, _| {
            snapshot.read_file(path).is_err()
                || [
                    "hookboard hook ",
                    "hookboard-global",
                    paths::MANAGED_DIRECTORY,
                ]
                .iter()
                .any(|marker| contains_text(snapshot, path, marker))
        });
    }

    pub fn list_directories(&self) -> Vec<String> {
        self.files
            .values()
            .flat_map(|created| created.directories.clone())
            .collect()
    }

    /// Stages this as the local scope's manifest, or the deletion of that file if this is empty.
    pub fn stage_local_file(&self, snapshot: &mut Snapshot) {
        let path = snapshot.layout().get_manifest_path(Scope::Local);
        let text = (!self.files.is_empty()).then(|| self.to_text());
        stage_if_changed(snapshot, &path, text.as_deref());
    }

    /// Formats the manifest as JSON with one line per file, so that a change to one agent is a one-line diff.
    fn to_text(&self) -> String {
        let mut lines = Vec::new();
        for (path, created) in &self.files {
            lines.push(format!("    {}: {}", json!(path), json!(created)));
        }
        let lines = lines.join(",\n");
        format!("{{\n  \"format\": {LOCK_FORMAT_VERSION},\n  \"files\": {{\n{lines}\n  }}\n}}\n")
    }
}

fn contains_text(snapshot: &Snapshot, path: &str, text: &str) -> bool {
    let content = snapshot.read_file(path).ok().flatten();
    content.is_some_and(|content| memchr::memmem::find(&content.bytes, text.as_bytes()).is_some())
}

/// Returns the home directory as it appears in the global scope's paths, with a trailing slash.
fn get_home_prefix() -> String {
    match location::get_home_directory() {
        Some(home) => format!(
            "{}/",
            to_slash_path(&resolve_symlinks(&home)).trim_end_matches('/')
        ),
        None => HOME_PREFIX.to_owned(),
    }
}

fn replace_prefix(path: &str, old_prefix: &str, new_prefix: &str) -> String {
    path.strip_prefix(old_prefix)
        .map_or_else(|| path.to_owned(), |rest| format!("{new_prefix}{rest}"))
}
