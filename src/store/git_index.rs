//! Reads which of the project's hook-related files git tracks, and whether it ignores their state on disk.

use std::collections::BTreeMap;
use std::path::Path;

use super::paths;
use crate::agents;
use crate::base::git;
use crate::protocol::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(crate) enum IndexFlag {
    Normal,
    /// Set by a sparse checkout on each file that it omits, or by `git update-index`.
    SkipWorktree,
    AssumeUnchanged,
}

/// The flag of each tracked file, by its path relative to the project's root.
pub(crate) type GitIndex = BTreeMap<String, IndexFlag>;

/// Reads the index entries of the files that hookboard may read or write in the project at `root`.
pub(super) fn read_index(root: &Path) -> GitIndex {
    let mut pathspecs = vec![
        paths::HOOK_FILE,
        paths::LOCK_FILE,
        paths::DATA_DIRECTORY,
        ".specify",
    ];
    for agent in agents::list_all() {
        let file_specs = agent.list_config_files(Scope::Project);
        pathspecs.extend(file_specs.iter().map(|file_spec| file_spec.config_file));
    }
    let parse_entry = |entry: String| {
        let (tag, path) = entry.split_once(' ')?;
        let flag = match tag {
            "S" | "s" => IndexFlag::SkipWorktree,
            "h" => IndexFlag::AssumeUnchanged,
            _ => IndexFlag::Normal,
        };
        Some((path.to_owned(), flag))
    };
    let entries = git::list_paths(root, &["ls-files", "-v", "-z"], &pathspecs);
    entries.into_iter().filter_map(parse_entry).collect()
}
