//! The state of one scope: its files on disk, its staged changes, and the resulting plan.

use std::path::Path;
use std::sync::Arc;

use hookboard::agents::AgentSpec;
use hookboard::base::{Error, Result};
use hookboard::inspect::agent_detection;
use hookboard::inspect::cell_status::{AppliedHooks, StatusContext};
use hookboard::inspect::display_path::format_display_path;
use hookboard::model::{Group, HookSource};
use hookboard::protocol::Scope;
use hookboard::sources::Project;
use hookboard::sources::unmanaged::{self, UnmanagedGroup};
use hookboard::staging::Change;
use hookboard::store::Snapshot;

use super::draft::{CachedPlan, Draft};
use crate::tui::jobs::diagnosis::Diagnosis;

/// The number of recent drafts to cache. Returning to a cached draft reuses its plan.
const DRAFT_CACHE_SIZE: usize = 16;

pub struct ScopeState {
    /// The project without staged changes.
    pub on_disk: Draft,
    pub draft: Draft,
    /// The read-only hooks, as they are on disk.
    pub unmanaged_groups: Vec<UnmanagedGroup>,
    /// The plan of `draft`, or the previous plan until that one is ready.
    pub displayed_plan: Arc<CachedPlan>,
    recent_drafts: Vec<Draft>,
    /// Staged changes that a broken file blocks. They are staged again when the file is fixed.
    pub blocked_changes: Vec<Change>,
    applied_hooks: AppliedHooks,
    pub diagnosis: Diagnosis,
}

impl ScopeState {
    pub fn load(root: &Path) -> Self {
        let on_disk = Draft::new(Project::load(Snapshot::new(root)), Vec::new());
        Self {
            applied_hooks: AppliedHooks::read_from_disk(on_disk.plan(), &[]),
            displayed_plan: on_disk.get_or_compute_plan().clone(),
            draft: on_disk.clone(),
            unmanaged_groups: unmanaged::read_unmanaged_groups(&on_disk.project),
            on_disk,
            recent_drafts: Vec::new(),
            blocked_changes: Vec::new(),
            diagnosis: Diagnosis::default(),
        }
    }

    /// Sets `displayed_plan` to the draft's plan if it is ready. Returns whether `displayed_plan` changed.
    pub fn update_displayed_plan(&mut self) -> bool {
        match self.draft.get_plan_if_ready() {
            Some(cached_plan) if !Arc::ptr_eq(cached_plan, &self.displayed_plan) => {
                self.displayed_plan = cached_plan.clone();
                true
            }
            _ => false,
        }
    }

    /// Returns the project with the staged changes applied.
    pub fn project(&self) -> &Project {
        &self.draft.project
    }

    pub fn root(&self) -> &Path {
        self.project().snapshot.root_path()
    }

    pub fn is_global(&self) -> bool {
        self.project().scope == Scope::Global
    }

    /// Returns whether the scope has an installed agent or a disabled hook.
    pub fn is_in_use(&self) -> bool {
        let project = &self.on_disk.project;
        !project.agents.is_empty() || project.iter_hooks().any(|hook| !hook.enabled)
    }

    pub fn unwritten_count(&self) -> usize {
        self.draft.staged.len() + self.blocked_changes.len()
    }

    /// Returns the agents to suggest for a project that has none installed.
    pub fn detect_agents(&self) -> Vec<&'static AgentSpec> {
        let mut agents = self.draft.grid.columns.clone();
        for agent in agent_detection::detect_used_agents(self.root(), self.project().scope) {
            if !agents.contains(&agent) {
                agents.push(agent);
            }
        }
        agents
    }

    /// Reloads the project and stages the same changes again. Returns the changes that no longer apply.
    pub fn reload_from_disk(&mut self) -> Vec<Change> {
        let old = std::mem::replace(self, Self::load(self.root()));
        self.diagnosis = old.diagnosis;
        let (mut retained, mut dropped) = (Vec::new(), Vec::new());
        let mut project = self.project().clone();
        for change in old.blocked_changes.into_iter().chain(old.draft.staged) {
            match project.with_changes(std::slice::from_ref(&change)) {
                Ok(_) if retained.iter().all(is_toggle) && self.is_satisfied_on_disk(&change) => {}
                Ok(next) => {
                    project = next;
                    retained.push(change);
                }
                Err(_) if !self.on_disk.plan().errors.is_empty() => {
                    self.blocked_changes.push(change)
                }
                Err(_) => dropped.push(change),
            }
        }
        if !retained.is_empty() {
            self.draft = Draft::new(project, retained);
        }
        dropped
    }

    /// Clears the staged changes after a write. Toggles stay staged if `is_complete` is false, because the
    /// write may have skipped them.
    pub fn unstage_written(&mut self, is_complete: bool) {
        self.draft
            .staged
            .retain(|change| !is_complete && is_toggle(change));
    }

    /// Returns the staged changes followed by `changes`. A toggle whose inverse is staged removes the
    /// inverse instead of being appended.
    pub fn merge_with_staged(&self, changes: Vec<Change>) -> Vec<Change> {
        let mut staged = self.draft.staged.clone();
        for change in changes {
            let inverse = invert_toggle(&change);
            let mut trailing_toggles = staged.iter().rev().take_while(|staged| is_toggle(staged));
            match trailing_toggles.position(|staged| Some(staged) == inverse.as_ref()) {
                Some(from_end) => _ = staged.remove(staged.len() - 1 - from_end),
                None => staged.push(change),
            }
        }
        staged
    }

    /// Replaces the staged changes with `staged`. On error, the state is unchanged.
    pub fn set_staged(&mut self, staged: Vec<Change>) -> Result<()> {
        if staged == self.draft.staged {
            return Ok(());
        }
        // Staging a change can reload the project, so start from the cached draft that has the
        // longest prefix of `staged`.
        let mut base = &self.on_disk;
        for candidate in self.recent_drafts.iter().chain([&self.draft]) {
            if candidate.staged.len() > base.staged.len() && staged.starts_with(&candidate.staged) {
                base = candidate;
            }
        }
        let draft = match &staged[base.staged.len()..] {
            [] => base.clone(),
            rest => Draft::new(base.project.with_changes(rest)?, staged.clone()),
        };
        if self.recent_drafts.len() == DRAFT_CACHE_SIZE {
            self.recent_drafts.remove(0);
        }
        self.recent_drafts
            .push(std::mem::replace(&mut self.draft, draft));
        Ok(())
    }

    fn is_satisfied_on_disk(&self, change: &Change) -> bool {
        let project = &self.on_disk.project;
        if !project.fatal_errors.is_empty() {
            return false;
        }
        match change {
            Change::SetGroupEnabled { id, enabled } => project
                .find_group(id)
                .is_some_and(|group| group.enabled == *enabled),
            Change::SetHookEnabled { id, enabled } => project
                .find_hook(id)
                .is_some_and(|hook| hook.enabled == *enabled),
            Change::SetAgentEnabled { agent, enabled } => project
                .find_installed_agent(agent)
                .is_some_and(|installed| installed.events_enabled == *enabled),
            Change::SetCellEnabled {
                agent,
                event,
                id,
                enabled,
            } => {
                let mut rows = self.on_disk.grid.rows.iter();
                let row = rows.find(|row| row.hook.event == *event && row.hook.id == *id);
                let cell = row.and_then(|row| self.on_disk.grid.find_cell(row, agent));
                cell.is_some_and(|cell| cell.is_enabled_by_override() == *enabled)
            }
            _ => false,
        }
    }

    pub fn status_context(&self) -> StatusContext<'_> {
        let has_staged = !self.draft.staged.is_empty();
        StatusContext {
            project: self.project(),
            before_staging: has_staged.then(|| (&*self.on_disk.project, &*self.on_disk.grid)),
            applied_hooks: &self.applied_hooks,
            findings: &self.diagnosis.index,
        }
    }

    pub fn is_group_staged(&self, group: &Group) -> bool {
        let Some(old) = self.on_disk.project.find_group(&group.id) else {
            return true;
        };
        let replaces_group = |change: &Change| matches!(change, Change::AddPackage { package, .. } if *package.id == *group.id);
        old.enabled != group.enabled
            || is_shared(&self.on_disk.project, old) != is_shared(self.project(), group)
            || self.draft.staged.iter().any(replaces_group)
    }

    pub fn format_display_path(&self, path: &str) -> String {
        format_display_path(self.project(), path)
    }
}

/// Returns the error from loading the file of `group`, if any. An unshared user-defined file never blocks
/// a write, so its group stores the error message in `description` instead of an `Err`.
pub fn find_group_error(group: &Group) -> Option<Error> {
    match group.contents.as_ref() {
        Err(error) => Some(error.clone()),
        Ok(_) if group.is_package() || group.source == HookSource::Inline => None,
        Ok(contents) if contents.hooks.is_empty() && !contents.description.is_empty() => {
            Some(Error::new(&contents.description))
        }
        Ok(_) => None,
    }
}

/// Returns whether `group` is a Claude Code settings file, whose hooks can be shared.
pub fn is_shareable(group: &Group) -> bool {
    group.source == HookSource::Claude && !group.is_package()
}

pub fn is_shared(project: &Project, group: &Group) -> bool {
    let hook_file = project.find_hook_file(group.scope);
    is_shareable(group) && hook_file.is_some_and(|hook_file| !hook_file.shared_files.is_empty())
}

fn is_toggle(change: &Change) -> bool {
    invert_toggle(change).is_some()
}

fn invert_toggle(change: &Change) -> Option<Change> {
    let mut inverse = change.clone();
    match &mut inverse {
        Change::SetGroupEnabled { enabled, .. }
        | Change::SetAgentEnabled { enabled, .. }
        | Change::SetHookEnabled { enabled, .. }
        | Change::SetCellEnabled { enabled, .. }
        | Change::SetGroupEnabledForAgent { enabled, .. }
        | Change::SetEnabledLocally { enabled, .. }
        | Change::SetSharing { enabled, .. } => *enabled = !*enabled,
        _ => return None,
    }
    Some(inverse)
}
