//! Protects `hookboard.local.yml` from `git clean`, with a copy in the state directory.

use super::{FileContent, Snapshot, paths};
use crate::agents;
use crate::protocol::Scope;
use crate::runtime::routing::entry_search;

/// Returns the copy of the missing local hook file, unless the user deleted that file on purpose. `git clean`
/// also deletes the agents' personal files, so a remaining local entry shows that it was not the cause.
pub(super) fn read_copy_if_cleaned(snapshot: &Snapshot) -> Option<FileContent> {
    let layout = snapshot.layout();
    layout.location.worktree.as_ref()?;
    let copy = snapshot
        .read_from_disk(&layout.get_local_hook_file_copy())
        .ok()??;
    let hook_file = snapshot.root_path().join(&layout.local_hook_file);
    let root = hook_file.parent()?;
    let mut agents = agents::list_all().iter();
    (!agents.any(|agent| entry_search::has_matching_entry(agent.key, Scope::Local, root, |_| true)))
        .then_some(copy)
}

impl Snapshot {
    /// Stages the local hook file if `git clean` deleted it. Stages its copy if `is_applied`, and otherwise the
    /// deletion of that copy.
    pub(crate) fn stage_local_hook_file_copy(&mut self, is_applied: bool) {
        let copy_path = self.layout().get_local_hook_file_copy();
        // A bare repository has the file itself in the state directory.
        if copy_path == self.layout().local_hook_file {
            return;
        }
        let Ok(content) = self.read_file(paths::LOCAL_HOOK_FILE) else {
            return;
        };
        if let Some(content) = &content
            && self.read_from_disk(paths::LOCAL_HOOK_FILE) == Ok(None)
        {
            self.stage_content(paths::LOCAL_HOOK_FILE, content.clone());
        }
        match content.filter(|_| is_applied) {
            Some(content) => self.stage_content(&copy_path, content),
            None => self.stage_deletion(&copy_path),
        }
    }
}
