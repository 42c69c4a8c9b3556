//! Inspects the selection: views its sources, opens a trial, or opens its file in the editor.

use hookboard::base::{Error, Result};
use hookboard::inspect::review::HookReview;
use hookboard::model::Hook;
use hookboard::protocol::{Event, Scope};
use hookboard::store::paths;

use crate::tui::input::action::Focus;
use crate::tui::state::app::{App, Dialog, PageContent, Tab, TerminalEffect};
use crate::tui::state::grid_position::{GridItem, GridPosition};
use crate::tui::state::preview::Preview;
use crate::tui::state::scenario::{InputKind, Scenario};
use crate::tui::state::scope_state::ScopeState;
use crate::tui::state::trial::TrialDialog;

/// A file path as its scope stores it, and an optional line number.
type EditorLocation = (String, Option<usize>);

impl App {
    /// Returns the selected position. In the Activity tab, returns the row of the selected run's hook.
    fn get_inspected_position(&self) -> Result<(GridPosition, &ScopeState)> {
        if self.tab != Tab::Activity {
            return self.require_selection();
        }
        let run = self
            .activity
            .selected_run()
            .ok_or_else(|| Error::new("no run is selected"))?;
        for (scope_index, scope_state) in self.workspace.scope_states.iter().enumerate() {
            let mut rows = scope_state.draft.grid.rows.iter();
            if let Some(index) = rows.position(|row| row.hook.id == run.hook_id) {
                return Ok((
                    GridPosition::whole_row(scope_index, GridItem::Hook(index)),
                    scope_state,
                ));
            }
        }
        Err(Error::new(format!("hook {} no longer exists", run.hook_id)))
    }

    pub fn view_sources(&mut self) -> Result<()> {
        let (position, scope_state) = self.get_inspected_position()?;
        if position.item == GridItem::Agents || position.get_rows(scope_state).is_empty() {
            return Err(Error::new("select a hook or a group to see what it runs"));
        }
        self.show_page(PageContent::Sources(Preview::from_position(
            scope_state,
            position,
            usize::MAX,
        )));
        Ok(())
    }

    pub fn open_trial(&mut self) -> Result<()> {
        let trial = if self.tab == Tab::Activity {
            self.build_replay_trial()?
        } else {
            self.build_trial_for_selection()?
        };
        let lacks_subject = trial.current_scenario().input_kind != InputKind::NoInput
            && trial.input.value().is_empty();
        if self.tab == Tab::Activity && lacks_subject {
            self.show_message(
                "The log does not store the input of allowed calls. Type it to try it.",
            );
        }
        self.dialog = Some(Dialog::Trial(Box::new(trial)));
        Ok(())
    }

    /// Builds a trial for the selection. Prefers an active hook, and then a `pre_tool_use` hook.
    fn build_trial_for_selection(&self) -> Result<TrialDialog> {
        let (position, scope_state) = self.require_selection()?;
        let supported_cells = position
            .iter_cells(scope_state)
            .filter(|cell| cell.hook.event != Event::Other);
        let preferred_cell = supported_cells.min_by_key(|cell| {
            (
                !cell.state.is_active(),
                cell.hook.event != Event::PreToolUse,
            )
        });
        let cell = preferred_cell
            .ok_or_else(|| Error::new("the selection has no hook that can be tried"))?;
        TrialDialog::new(
            &self.workspace,
            Scenario::for_hook(&cell.hook),
            Some(cell.agent.key),
        )
    }

    fn build_replay_trial(&self) -> Result<TrialDialog> {
        let run = self
            .activity
            .selected_run()
            .ok_or_else(|| Error::new("no run is selected"))?;
        let scenario = Scenario::from_logged_run(run)?;
        let mut trial = TrialDialog::new(&self.workspace, scenario, Some(&run.agent))?;
        if let Some(subject) = &run.subject {
            trial.input = subject.as_str().into();
        }
        // Without the logged subject the call would differ. Hooks with side effects run only on Enter.
        if run.subject.is_some() && scenario.is_for_all_agents() {
            trial.start_run();
        }
        Ok(trial)
    }

    pub fn open_selected_file(&self) -> Result<TerminalEffect> {
        let no_file_error = || Error::new("the selection has no file to open");
        let (project, (file, line)) = match self.current_focus() {
            Focus::Pane if self.is_diff_shown() => {
                let file = self.changeset.current_file().ok_or_else(no_file_error)?;
                (
                    &file.cached_plan.plan.project,
                    (file.file_change().path.clone(), None),
                )
            }
            Focus::Doctor => {
                let (scope_index, finding) = self.selected_finding().ok_or_else(no_file_error)?;
                let file = finding.file.clone().ok_or_else(no_file_error)?;
                (
                    self.workspace.scope_states[scope_index].project(),
                    (file, finding.line),
                )
            }
            _ => {
                let (position, scope_state) = self.get_inspected_position()?;
                (
                    scope_state.project(),
                    self.find_editor_location(scope_state, position)
                        .ok_or_else(no_file_error)?,
                )
            }
        };
        let root = project.snapshot.root_path();
        let path = match (
            file.strip_prefix("~/"),
            hookboard::store::paths::get_home_directory(),
        ) {
            (Some(rest), Some(home)) => home.join(rest),
            _ if project.scope == Scope::Global => root.join(&file),
            _ => root.join(hookboard::store::symlinks::resolve_write_path(root, &file)?),
        };
        if !path.is_file() {
            return Err(Error::new(format!("{file} does not exist yet")));
        }
        Ok(TerminalEffect::OpenEditor { path, line })
    }

    fn find_editor_location(
        &self,
        scope_state: &ScopeState,
        position: GridPosition,
    ) -> Option<EditorLocation> {
        let locate_hook = |hook: &Hook| {
            let review = HookReview::from_hook(scope_state.project(), hook).ok()?;
            let (file, line) = review.get_edit_location();
            Some((file.to_owned(), line))
        };
        if let GridItem::Error(index) = position.item {
            let error = &scope_state.displayed_plan.plan.errors[index];
            return Some((error.file.clone()?, error.line));
        }
        if let Some((group, hook)) = position.get_unmanaged(scope_state) {
            return Some((group.file.clone(), hook.map(|hook| hook.line)));
        }
        if self.tab == Tab::Overrides
            && position
                .get_hook(scope_state)
                .is_none_or(|hook| hook.location.is_none())
        {
            return Some((paths::OVERRIDES.to_owned(), None));
        }
        if position.item == GridItem::Agents {
            let entry_file = scope_state
                .project()
                .find_entry_file(position.agent?, scope_state.project().scope)?;
            return Some((entry_file.config_file.to_owned(), None));
        }
        if let Some(hook) = position.get_hook(scope_state) {
            return locate_hook(hook);
        }
        let group = position.get_group(scope_state)?;
        // For a guard, open the policy: the manifest has no user-editable settings.
        let mut hooks = group.hooks().iter();
        match hooks.find(|hook| matches!(hook.action, Ok(hookboard::protocol::Action::Guard(_)))) {
            Some(guard) => locate_hook(guard),
            None => Some((group.file.to_string(), None)),
        }
    }
}
