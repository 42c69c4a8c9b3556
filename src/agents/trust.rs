//! The trust and approval that a user must give before an agent runs a project's hooks.

use std::path::Path;

use serde_json::Value;

/// The inputs to a trust or approval check.
pub struct TrustContext<'a> {
    pub project_root: &'a Path,
    /// Reads a file in the project, or with `~/` in the home directory. Returns null if it cannot be read.
    pub read_config: &'a dyn Fn(&str) -> Value,
}

/// Describes an agent that runs a project's hooks only in directories that the user has trusted.
#[derive(Clone)]
pub struct TrustRequirement {
    /// The user-level file that lists the trusted directories.
    pub file: &'static str,
    pub is_trusted: fn(config: &Value, trust_context: &TrustContext<'_>) -> bool,
    /// Whether trust is also required when the agent runs non-interactively.
    pub is_required_when_headless: bool,
}

/// The location of an entry in an agent's configuration file.
pub struct EntryLocation<'a> {
    pub file: &'a Path,
    /// The parsed content of `file`.
    pub document: &'a Value,
    pub native_event: &'a str,
    pub group_index: usize,
    pub entry_index: usize,
}

/// Describes an agent that skips an entry until the user approves its exact text.
#[derive(Clone)]
pub struct ApprovalRequirement {
    /// The user-level file that stores the approvals.
    pub file: &'static str,
    pub is_approved:
        fn(config: &Value, location: &EntryLocation<'_>, trust_context: &TrustContext<'_>) -> bool,
    /// If true, one approval covers all of a project's entries, adding or removing an entry invalidates it,
    /// and user-level hooks need none. If false, each entry has an approval that is tied to its index.
    pub covers_all_entries: bool,
    /// The approval step to take after starting the agent, as the end of a sentence.
    pub instructions: &'static str,
}

/// Returns whether the JSON array `list` contains `project_root` or one of its ancestors.
pub(super) fn contains_ancestor(list: &Value, project_root: &Path) -> bool {
    let mut directories = list
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    directories.any(|directory| project_root.starts_with(directory))
}

/// Returns the SHA-256 of `value` as compact JSON with sorted keys. Agents identify approved hooks by it.
pub(super) fn hash_canonical_json(mut value: Value) -> String {
    value.sort_all_objects();
    crate::base::hash::sha256_hex(value.to_string().as_bytes())
}
