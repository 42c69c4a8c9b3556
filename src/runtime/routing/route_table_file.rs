//! Reads a route table's file. Formats 1 and 2 stored their applied hooks in these, and the fallback has them too.

use std::path::Path;

use super::stored_lock::StoredLock;
use crate::agents::AgentProperties;
use crate::base::{Error, Result, files};
use crate::protocol::Scope;
use crate::protocol::lock::LOCK_FILE;
use crate::protocol::table_file::TableFile;

/// Converts the route table of `agent` in `scope` to a lock. Returns `None` if the file cannot be read.
pub(crate) fn read_route_table(
    root: &Path,
    scope: Scope,
    agent: &AgentProperties,
) -> Option<Result<StoredLock>> {
    let path = scope.route_table_path(agent.key);
    let text = files::read_text(root, &path)?;
    let to_lock = |mut file: TableFile| {
        let reviewed = file.reviewed.take().into_iter().flatten();
        let mut stored =
            StoredLock::from_table(&file.into_table(agent.key, (agent.build_dialect)()));
        let packages = reviewed.map(|id| (id, serde::de::IgnoredAny));
        stored.lock.packages.extend(packages);
        stored
    };
    let to_error = |error: serde_json::Error| Error {
        line: Some(error.line().max(1)),
        ..Error::in_file(&path, "is invalid")
    };
    Some(serde_json::from_str(&text).map(to_lock).map_err(to_error))
}

/// Returns the project's route table if `root` has no lock, and its launcher of format 2 calls this program.
/// That launcher prefers its copy of the old runner.
pub(super) fn read_format_2_project(root: &Path, agent: &AgentProperties) -> Option<StoredLock> {
    let old_runner = format!(
        "{}/hookboard{}",
        Scope::Local.generated_directory(),
        std::env::consts::EXE_SUFFIX
    );
    if root.join(LOCK_FILE).exists() || root.join(old_runner).exists() {
        return None;
    }
    let text = files::read_text(root, &Scope::Project.route_table_path(agent.key))?;
    if serde_json::from_str::<TableFile>(&text).ok()?.format != 2 {
        return None;
    }
    read_route_table(root, Scope::Project, agent)?.ok()
}
