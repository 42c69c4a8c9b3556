//! The states of the project and the global scope, with a shared undo history for staged changes.

use std::cell::OnceCell;
use std::path::Path;

use hookboard::agents::{self, AgentSpec};
use hookboard::base::{Error, Result};
use hookboard::protocol::Scope;
use hookboard::sources::presets::{self, Preset, Relevance};
use hookboard::staging::Change;

use super::scope_state::ScopeState;

/// The index of the scope that the UI was opened on.
pub const PRIMARY_SCOPE_INDEX: usize = 0;

/// The staged changes of each scope, by scope index.
type StagedChanges = Vec<Vec<Change>>;

pub struct Workspace {
    pub scope_states: Vec<ScopeState>,
    /// The agents that have a column in any scope.
    pub columns: Vec<&'static AgentSpec>,
    /// The keys of the agents that have a routed hook, for each scope. Only these need trust and approval.
    pub agents_with_hooks: Vec<&'static str>,
    preset_ranking: OnceCell<Vec<(&'static Preset, Relevance)>>,
    undo_stack: Vec<StagedChanges>,
    redo_stack: Vec<StagedChanges>,
}

impl Workspace {
    pub fn load(root: &Path, global_root: Option<&Path>) -> Self {
        let mut scope_states = vec![ScopeState::load(root)];
        if let Some(global_root) = global_root
            && global_root != root
        {
            scope_states.push(ScopeState::load(global_root));
        }
        let mut workspace = Self {
            scope_states,
            columns: Vec::new(),
            agents_with_hooks: Vec::new(),
            preset_ranking: OnceCell::new(),
            undo_stack: Vec::new(),
            redo_stack: Vec::new(),
        };
        workspace.update_agent_lists();
        workspace
    }

    pub fn primary_scope(&self) -> &ScopeState {
        &self.scope_states[PRIMARY_SCOPE_INDEX]
    }

    /// Returns the scopes that hooks and packages can be added to.
    pub fn list_scopes(&self) -> Vec<Scope> {
        let scope_states = self.scope_states.iter();
        scope_states
            .flat_map(|scope_state| scope_state.project().list_scopes())
            .collect()
    }

    /// Returns all presets, ordered by their relevance to the primary scope's directory.
    pub fn get_preset_ranking(&self) -> &[(&'static Preset, Relevance)] {
        let root = self.primary_scope().project().snapshot.root_path();
        self.preset_ranking
            .get_or_init(|| presets::rank_presets(root))
    }

    /// Returns the presets to offer together: those that fit, while the primary scope has no hook.
    pub fn list_starter_presets(&self) -> Vec<&'static Preset> {
        if self.primary_scope().project().iter_hooks().next().is_some() {
            return Vec::new();
        }
        let ranking = self.get_preset_ranking().iter();
        ranking
            .filter_map(|(preset, relevance)| (*relevance == Relevance::Fits).then_some(*preset))
            .collect()
    }

    /// Returns the index of the `ScopeState` that contains the files of `scope`.
    pub fn get_scope_index(&self, scope: Scope) -> usize {
        if scope == Scope::Global {
            self.scope_states.len() - 1
        } else {
            PRIMARY_SCOPE_INDEX
        }
    }

    pub fn unwritten_count(&self) -> usize {
        self.scope_states
            .iter()
            .map(ScopeState::unwritten_count)
            .sum()
    }

    pub fn has_staged(&self) -> bool {
        self.scope_states
            .iter()
            .any(|scope_state| !scope_state.draft.staged.is_empty())
    }

    fn update_agent_lists(&mut self) {
        let has_column = |agent: &&AgentSpec| {
            let mut grids = self
                .scope_states
                .iter()
                .map(|scope_state| &scope_state.draft.grid);
            grids.any(|grid| grid.columns.contains(agent))
        };
        self.columns = agents::list_all().iter().filter(has_column).collect();
        self.agents_with_hooks.clear();
        for scope_state in &self.scope_states {
            let grid = &scope_state.draft.grid;
            for (column, agent) in grid.columns.iter().enumerate() {
                let mut cells = grid.rows.iter().flat_map(|row| &row.cells[column]);
                if cells.any(|cell| cell.state.is_routed()) {
                    self.agents_with_hooks.push(agent.key);
                }
            }
        }
    }

    /// Stages `changes` as one undo step.
    pub fn stage_changes(&mut self, scope_index: usize, changes: Vec<Change>) -> Result<()> {
        let staged = self.scope_states[scope_index].merge_with_staged(changes);
        self.replace_staged(scope_index, staged)
    }

    /// Unstages the changes that match `predicate`, as one undo step.
    pub fn unstage_matching(
        &mut self,
        scope_index: usize,
        predicate: impl Fn(&Change) -> bool,
    ) -> Result<()> {
        let mut staged = self.scope_states[scope_index].draft.staged.clone();
        staged.retain(|change| !predicate(change));
        self.replace_staged(scope_index, staged)
    }

    fn replace_staged(&mut self, scope_index: usize, staged: Vec<Change>) -> Result<()> {
        let mut staged_by_scope = self.clone_staged();
        staged_by_scope[scope_index] = staged;
        let previous = self.set_all_staged(staged_by_scope)?;
        self.undo_stack.push(previous);
        self.redo_stack.clear();
        Ok(())
    }

    pub fn undo_staging(&mut self) -> Result<()> {
        let empty_state = vec![Vec::new(); self.scope_states.len()];
        let previous_state = self.undo_stack.pop().unwrap_or(empty_state);
        let undone = self.set_all_staged(previous_state)?;
        self.redo_stack.push(undone);
        Ok(())
    }

    pub fn can_redo(&self) -> bool {
        !self.redo_stack.is_empty()
    }

    pub fn redo_staging(&mut self) -> Result<()> {
        let Some(next_state) = self.redo_stack.pop() else {
            return Err(Error::new("there is nothing to redo"));
        };
        let previous = self.set_all_staged(next_state)?;
        self.undo_stack.push(previous);
        Ok(())
    }

    pub fn clear_history(&mut self) {
        self.undo_stack.clear();
        self.redo_stack.clear();
    }

    fn clone_staged(&self) -> StagedChanges {
        self.scope_states
            .iter()
            .map(|scope_state| scope_state.draft.staged.clone())
            .collect()
    }

    /// Replaces the staged changes of all scopes, and returns the previous ones.
    fn set_all_staged(&mut self, staged_by_scope: StagedChanges) -> Result<StagedChanges> {
        let previous = self.clone_staged();
        for (scope_state, staged) in self.scope_states.iter_mut().zip(staged_by_scope) {
            scope_state.set_staged(staged)?;
        }
        self.update_agent_lists();
        Ok(previous)
    }

    /// Reloads all scopes. Returns an error that names the first staged change that no longer applies.
    pub fn reload_from_disk(&mut self) -> Result<()> {
        let mut dropped = Vec::new();
        for scope_state in &mut self.scope_states {
            dropped.extend(scope_state.reload_from_disk());
        }
        self.update_agent_lists();
        match dropped.first() {
            Some(change) => Err(Error::new(format!(
                "files changed on disk, so this change was unstaged: {change}"
            ))),
            None => Ok(()),
        }
    }
}
