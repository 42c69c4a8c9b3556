//! Determines which of doctor's findings affect a hook, a cell or an agent.

use std::collections::HashMap;

use super::CellStatus;
use crate::agents::AgentSpec;
use crate::inspect::doctor::{Finding, FindingKind, Severity};
use crate::model::Hook;
use crate::protocol::{Action, Scope};
use crate::routes::{Cell, CellState};
use crate::sources::Project;

/// Findings indexed by what they affect, so that computing a cell's status does not scan all of them.
#[derive(Default, PartialEq)]
pub struct FindingIndex {
    /// The errors and warnings of each hook id, most severe first.
    by_hook: HashMap<String, Vec<Finding>>,
    /// The findings about the matcher of each hook id, including notes.
    matcher_findings: HashMap<String, Vec<Finding>>,
    /// The errors that affect all managed hooks of a scope: an unusable lock, or a missing program.
    scope_errors: Vec<(Scope, Finding)>,
    /// The findings that make each agent skip hooks, with the resulting status.
    by_agent: HashMap<&'static str, Vec<(CellStatus, Finding)>>,
}

impl FindingIndex {
    /// Indexes the `findings` about the hooks and locks of `project`, and the `agent_findings` about
    /// its agents' settings. Each list must be sorted by descending severity.
    pub fn new(project: &Project, findings: &[Finding], agent_findings: &[Finding]) -> Self {
        let mut index = Self::default();
        for finding in findings
            .iter()
            .filter(|finding| finding.is_error_or_warning())
        {
            for id in list_affected_hook_ids(project, finding) {
                index
                    .by_hook
                    .entry(id.to_owned())
                    .or_default()
                    .push(finding.clone());
            }
            for scope in project.list_scopes() {
                let affects_scope = match finding.kind() {
                    FindingKind::BrokenTable => {
                        finding.file == Some(project.snapshot.layout().get_lock_path(scope))
                    }
                    // The launcher also runs the local hooks at its events.
                    FindingKind::MissingProgram => {
                        !project.get_entry_options(project.scope).uses_launcher
                    }
                    _ => false,
                };
                if affects_scope {
                    index.scope_errors.push((scope, finding.clone()));
                }
            }
        }
        for finding in findings {
            if let (FindingKind::Matcher, Some(id)) = (finding.kind(), &finding.hook_id) {
                let hook_findings = index.matcher_findings.entry(id.clone()).or_default();
                hook_findings.push(finding.clone());
            }
        }
        for finding in agent_findings {
            if let (Some(key), Some(status)) = (finding.agent, get_blocking_status(finding)) {
                index
                    .by_agent
                    .entry(key)
                    .or_default()
                    .push((status, finding.clone()));
            }
        }
        index
    }

    /// Returns the most severe error or warning about `hook`.
    pub fn find_hook_finding(&self, hook: &Hook) -> Option<&Finding> {
        self.by_hook.get(&hook.id)?.first()
    }

    /// Returns the error that prevents the hook of `cell` from running on its agent.
    pub(super) fn find_cell_error(&self, cell: &Cell) -> Option<&Finding> {
        let mut hook_findings = self.by_hook.get(&cell.hook.id).into_iter().flatten();
        let hook_error = hook_findings.find(|finding| {
            finding.severity == Severity::Error
                && finding.agent.is_none_or(|key| key == cell.agent.key)
        });
        hook_error.or_else(|| {
            let scope_error = self.find_scope_error(cell.hook.scope);
            scope_error.filter(|_| cell.state != CellState::Native)
        })
    }

    pub(super) fn find_scope_error(&self, scope: Scope) -> Option<&Finding> {
        let mut errors = self.scope_errors.iter();
        errors.find_map(|(error_scope, finding)| (*error_scope == scope).then_some(finding))
    }

    /// Returns the finding that the matcher of the active `cell` selects no call on its agent.
    pub fn find_unmatched_matcher(&self, cell: &Cell) -> Option<&Finding> {
        let mut findings = self.matcher_findings.get(&cell.hook.id)?.iter();
        findings.find(|finding| cell.state.is_active() && finding.prevents_any_match(cell))
    }

    /// Returns the finding that the applied command of `cell` awaits the user's approval.
    pub fn find_pending_approval(&self, cell: &Cell) -> Option<&Finding> {
        let needs_approval = cell.state.is_active() && cell.state != CellState::Native;
        let mut hook_findings = self.by_hook.get(&cell.hook.id)?.iter();
        hook_findings.find(|finding| needs_approval && finding.approval.is_some())
    }

    /// Returns the finding that makes the agent of `cell` skip its hook.
    pub(super) fn find_cell_blocker(&self, cell: &Cell) -> Option<&(CellStatus, Finding)> {
        self.by_agent
            .get(cell.agent.key)?
            .iter()
            .find(|(status, finding)| {
                // A note applies only to some sessions, and approval applies only to managed entries.
                finding.is_error_or_warning()
                    && (*status != CellStatus::Unapproved || cell.state != CellState::Native)
                    && (finding.events.is_empty() || finding.events.contains(&cell.hook.event))
            })
    }

    /// Returns the most severe finding that makes `agent` skip any hook in any session.
    pub(super) fn find_agent_blocker(&self, agent: &AgentSpec) -> Option<&(CellStatus, Finding)> {
        self.by_agent.get(agent.key)?.first()
    }
}

fn get_blocking_status(finding: &Finding) -> Option<CellStatus> {
    match finding.kind() {
        FindingKind::Untrusted => Some(CellStatus::Untrusted),
        FindingKind::Unapproved => Some(CellStatus::Unapproved),
        FindingKind::AgentSwitch | FindingKind::FileDropped | FindingKind::ReplacedPath => {
            Some(CellStatus::Blocked)
        }
        // As a note, it concerns only sessions that are started outside the project.
        FindingKind::Nested if finding.is_error_or_warning() => Some(CellStatus::Blocked),
        _ => None,
    }
}

/// Returns the ids of the hooks that `finding` affects. A broken policy is reported for one hook, but
/// affects every hook of its guard.
fn list_affected_hook_ids<'f>(project: &'f Project, finding: &'f Finding) -> Vec<&'f str> {
    fn get_guard_directory(hook: &Hook) -> Option<&str> {
        match &hook.action {
            Ok(Action::Guard(builtin)) => Some(&builtin.directory),
            _ => None,
        }
    }
    let Some(id) = finding.hook_id.as_deref() else {
        return Vec::new();
    };
    if finding.kind() == FindingKind::BrokenPolicy
        && let Some(directory) = project
            .find_hook(id)
            .and_then(|hook| get_guard_directory(hook))
    {
        let hooks = project.iter_hooks();
        let guard_hooks = hooks.filter(|hook| get_guard_directory(hook) == Some(directory));
        return guard_hooks.map(|hook| hook.id.as_str()).collect();
    }
    vec![id]
}
