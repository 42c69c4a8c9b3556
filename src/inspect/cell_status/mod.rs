//! The status of a grid cell: its declared state, combined with doctor's findings and the applied files.
//! The CLI and the UI only choose a glyph, a style and a label for it.

mod applied_hooks;
mod finding_index;

use super::doctor::Finding;
use crate::agents::AgentSpec;
use crate::model::{BindingOrigin, Hook, HookSource, InstalledAgent};
use crate::protocol::Scope;
use crate::routes::{Cell, CellState, Grid};
use crate::sources::Project;

pub use applied_hooks::AppliedHooks;
use applied_hooks::AppliedState;
pub use finding_index::FindingIndex;

/// Variants are in order of precedence, failures first. The UI's filter matches their string forms.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter, strum::IntoStaticStr,
)]
pub enum CellStatus {
    Broken,
    Untrusted,
    Unapproved,
    /// The agent's settings or the repository's layout prevent the agent from loading hooks.
    Blocked,
    /// Declared, but not in the agent's file: never applied, or removed by a teardown.
    NotApplied,
    On,
    Muted,
    MutedLocally,
    Native,
    /// Runs with options that are overridden for this agent.
    Changed,
    /// A hook in the local scope.
    Local,
    Pinned,
    #[strum(serialize = "Excluded")]
    ExcludedByPin,
    #[strum(serialize = "Off")]
    Disabled,
    /// Only some of the summarized hooks run.
    #[strum(serialize = "Partly")]
    Mixed,
    Unsupported,
    /// The project writes no hooks for this agent.
    Unused,
}

impl CellStatus {
    pub fn is_active(self) -> bool {
        matches!(
            self,
            Self::On | Self::Native | Self::Changed | Self::Local | Self::Pinned
        )
    }

    /// Returns whether the hook is configured to run but does not.
    fn is_failing(self) -> bool {
        self <= Self::NotApplied
    }

    fn from_cell_state(cell: &Cell) -> Self {
        match cell.state {
            CellState::Unsupported => Self::Unsupported,
            CellState::AgentDisabled | CellState::GroupDisabled | CellState::HookDisabled => {
                Self::Disabled
            }
            CellState::Muted => Self::Muted,
            CellState::ExcludedByPin => Self::ExcludedByPin,
            CellState::MutedLocally => Self::MutedLocally,
            CellState::Native => Self::Native,
            CellState::Pinned => Self::Pinned,
            CellState::On
                if matches!(cell.origin, BindingOrigin::Changed | BindingOrigin::Added) =>
            {
                Self::Changed
            }
            CellState::On if cell.hook.scope == Scope::Local => Self::Local,
            CellState::On => Self::On,
        }
    }
}

/// The reason why the next apply changes a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PendingChange {
    Staged,
    /// The agent runs an earlier version of the hook's command line or guard policy.
    OutdatedCommand,
    /// The hook is disabled or muted, but the agent's files still run it.
    StillRunning,
    /// The hook no longer runs, but is still in the lock.
    StaleRoute,
}

#[derive(Clone, Copy)]
pub struct CellSummary<'s> {
    pub status: CellStatus,
    pub pending_change: Option<PendingChange>,
    /// The doctor finding that explains `status`.
    pub finding: Option<&'s Finding>,
}

impl<'s> CellSummary<'s> {
    fn new(status: CellStatus, pending_change: Option<PendingChange>) -> Self {
        Self {
            status,
            pending_change,
            finding: None,
        }
    }

    fn with_blocker(mut self, blocker: Option<&'s (CellStatus, Finding)>) -> Self {
        if let Some((status, finding)) = blocker {
            (self.status, self.finding) = (*status, Some(finding));
        }
        self
    }

    pub fn has_pending_change(self) -> bool {
        self.pending_change.is_some()
    }
}

/// The inputs from which the statuses of one scope are computed.
#[derive(Clone, Copy)]
pub struct StatusContext<'s> {
    /// The project with the staged changes applied.
    pub project: &'s Project,
    /// The project and its grid as they are on disk, or `None` if no change is staged.
    pub before_staging: Option<(&'s Project, &'s Grid)>,
    pub applied_hooks: &'s AppliedHooks,
    pub findings: &'s FindingIndex,
}

impl<'s> StatusContext<'s> {
    pub fn summarize_cell(self, cell: &Cell) -> CellSummary<'s> {
        let is_staged = self.is_cell_staged(cell);
        let applied_state = self.applied_hooks.get_state(cell);
        let pending_change = if is_staged {
            Some(PendingChange::Staged)
        } else {
            find_unapplied_change(cell, applied_state)
        };
        let mut summary = CellSummary::new(CellStatus::from_cell_state(cell), pending_change);
        if !cell.state.is_active() {
            return summary;
        }
        let is_managed = cell.state != CellState::Native;
        summary.finding = self.findings.find_cell_error(cell);
        if summary.finding.is_some() || (is_managed && cell.hook.action.is_err()) {
            summary.status = CellStatus::Broken;
        } else if let Some(finding) = self.findings.find_unmatched_matcher(cell) {
            // A note means that the matcher is correct, and the agent lacks such a tool.
            summary.status = match finding.is_error_or_warning() {
                true => CellStatus::Broken,
                false => CellStatus::Unsupported,
            };
            summary.finding = Some(finding);
        } else if is_managed && !is_staged && applied_state == AppliedState::Absent {
            summary.status = CellStatus::NotApplied;
        } else if let Some(finding) = self.findings.find_pending_approval(cell) {
            (summary.status, summary.finding) = (CellStatus::Unapproved, Some(finding));
        } else {
            summary = summary.with_blocker(self.findings.find_cell_blocker(cell));
        }
        summary
    }

    /// Combines `cells` into one summary, in which a failure takes precedence. Returns `None` if `cells` is
    /// empty.
    pub fn summarize_cells<'c>(
        self,
        cells: impl Iterator<Item = &'c Cell>,
    ) -> Option<CellSummary<'s>> {
        let summaries: Vec<CellSummary<'s>> = cells.map(|cell| self.summarize_cell(cell)).collect();
        let mut combined = *summaries.iter().min_by_key(|summary| summary.status)?;
        combined.pending_change = summaries.iter().find_map(|summary| summary.pending_change);
        let is_different = |summary: &CellSummary<'_>| {
            summary.status != CellStatus::Unsupported
                && summary.status.is_active() != combined.status.is_active()
        };
        if !combined.status.is_failing() && summaries.iter().any(is_different) {
            combined.status = CellStatus::Mixed;
        }
        Some(combined)
    }

    /// Returns whether `agent` runs the project's hooks at all.
    pub fn summarize_agent(self, agent: &AgentSpec) -> CellSummary<'s> {
        let Some(installed) = self.project.find_installed_agent(agent) else {
            return CellSummary::new(CellStatus::Unused, None);
        };
        let is_staged = self.is_agent_staged(installed);
        let mut summary =
            CellSummary::new(CellStatus::On, is_staged.then_some(PendingChange::Staged));
        if !installed.events_enabled {
            summary.status = CellStatus::Disabled;
        } else if let Some(finding) = self.findings.find_scope_error(installed.scope) {
            (summary.status, summary.finding) = (CellStatus::Broken, Some(finding));
        } else if !is_staged && self.applied_hooks.is_agent_unapplied(agent) {
            summary.status = CellStatus::NotApplied;
        } else {
            summary = summary.with_blocker(self.findings.find_agent_blocker(agent));
        }
        summary
    }

    /// Returns whether a staged change adds, enables or disables the agent `installed`.
    pub fn is_agent_staged(self, installed: &InstalledAgent) -> bool {
        self.before_staging.is_some_and(|(project, _)| {
            let old = project.find_installed_agent(installed.agent);
            old.is_none_or(|old| old.events_enabled != installed.events_enabled)
        })
    }

    fn is_cell_staged(self, cell: &Cell) -> bool {
        let Some((_, grid)) = self.before_staging else {
            return false;
        };
        let row = grid.find_row(&cell.hook);
        let Some(old) = row.and_then(|row| grid.find_cell(row, cell.agent)) else {
            // A newly added agent was already running its native hooks, so those cells have not changed.
            return row.is_none_or(|row| cell.state != CellState::Native || !row.hook.enabled);
        };
        let get_options = |hook: &Hook| (hook.timeout, hook.fails_closed, hook.normalized);
        (old.state, old.is_muted) != (cell.state, cell.is_muted)
            || !old.hook.is_equivalent_to(&cell.hook)
            || get_options(&old.hook) != get_options(&cell.hook)
    }
}

/// Returns the change to `cell` that is declared on disk but not applied yet.
fn find_unapplied_change(cell: &Cell, applied_state: AppliedState) -> Option<PendingChange> {
    // The runner reads specify's registry at each call, so disabling an extension there needs no apply.
    let is_disabled_in_registry = cell.state == CellState::GroupDisabled
        && cell.hook.source == HookSource::Extension
        && cell.hook.scope != Scope::Local;
    match applied_state {
        AppliedState::InSync | AppliedState::Absent => None,
        AppliedState::OutdatedCommand if cell.state.is_active() => {
            Some(PendingChange::OutdatedCommand)
        }
        _ if cell.state.is_active() || cell.state.is_routed() => None,
        _ if is_disabled_in_registry => Some(PendingChange::StaleRoute),
        _ => Some(PendingChange::StillRunning),
    }
}
