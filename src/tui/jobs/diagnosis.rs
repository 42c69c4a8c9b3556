//! Doctor findings for one scope. The checks run git and read the home directory, so they run as a job.

use hookboard::inspect::cell_status::FindingIndex;
use hookboard::inspect::doctor::{self, Finding};
use hookboard::sources::Project;

use crate::tui::state::draft::Draft;

#[derive(Default, PartialEq)]
pub struct Diagnosis {
    /// Sorted by descending severity.
    pub findings: Vec<Finding>,
    pub index: FindingIndex,
}

impl Diagnosis {
    pub fn from_drafts(on_disk: &Draft, draft: &Draft) -> Self {
        watch_scripts(&on_disk.project);
        let findings = doctor::run_all_checks(on_disk.plan());
        // The agents are checked in `draft`, so that a staged hook also shows missing trust.
        let agents = draft.grid.columns.iter();
        let agent_findings: Vec<Finding> = agents
            .flat_map(|agent| doctor::check_agent(&draft.project, agent))
            .collect();
        Self {
            index: FindingIndex::new(&on_disk.project, &findings, &agent_findings),
            findings,
        }
    }
}

/// Adds hook scripts to the snapshot. The UI detects changes only in files that the snapshot has read, and
/// plans do not read scripts.
fn watch_scripts(project: &Project) {
    for action in project.iter_hooks().flat_map(|hook| &hook.action) {
        for script in action.scripts() {
            if let Ok(path) = hookboard::store::symlinks::resolve_write_path(
                project.snapshot.root_path(),
                &script.path,
            ) {
                project.snapshot.exists(&path);
            }
        }
    }
}
