//! Determines the actions available at the cursor. The footer shows some, and the help menu lists all.

use hookboard::model::HookSource;
use hookboard::routes::Cell;

use super::action::UiAction;
use super::keys;
use crate::tui::state::app::{App, Dialog, Tab};
use crate::tui::widgets::scroll::ListCursor;

pub struct HelpMenu {
    pub entries: Vec<HelpEntry>,
    pub cursor: ListCursor,
}

pub struct HelpEntry {
    pub keys: String,
    pub description: &'static str,
    pub action: UiAction,
}

impl App {
    pub fn build_help_menu(&self) -> HelpMenu {
        let mut entries: Vec<HelpEntry> = Vec::new();
        for binding in keys::iter_bindings(self.current_focus()) {
            let (keys, action) = (binding.keys.join(" "), binding.action);
            if !self.is_action_available(action) || action == UiAction::Help {
                continue;
            }
            if let Some(existing) = entries.iter_mut().find(|entry| entry.action == action) {
                if existing.keys != keys {
                    existing.keys += &format!(" {keys}");
                }
                continue;
            }
            let mut documented_binding = [binding].into_iter().chain(keys::iter_all_bindings());
            let documented_binding =
                documented_binding.find(|other| other.action == action && !other.help.is_empty());
            entries.push(HelpEntry {
                keys,
                description: documented_binding.map_or("", |binding| binding.help),
                action,
            });
        }
        HelpMenu {
            entries,
            cursor: ListCursor::default(),
        }
    }

    /// Returns whether `action` has an effect at the cursor. Its key stays bound either way, and shows an
    /// error if the action is unavailable.
    pub fn is_action_available(&self, action: UiAction) -> bool {
        let changeset = self.active_changeset();
        let has_diff = !changeset.files.is_empty();
        let (primary_scope, selection) = (
            self.workspace.primary_scope(),
            self.require_selection().ok(),
        );
        let selected_cells = || {
            selection
                .into_iter()
                .flat_map(|(position, scope_state)| position.iter_cells(scope_state))
        };
        let hook = selection.and_then(|(position, scope_state)| position.get_hook(scope_state));
        match action {
            UiAction::SaveTest => match &self.dialog {
                Some(Dialog::Trial(trial)) => trial.raw_payload.is_none(),
                _ => self.activity.selected_run().is_some(),
            },
            UiAction::ShowReplay => self
                .get_replay_report()
                .is_some_and(|report| !report.matches.is_empty()),
            UiAction::OpenTrial
            | UiAction::ViewSources
            | UiAction::OpenFile
            | UiAction::ToggleFold
                if self.tab == Tab::Activity =>
            {
                self.activity.selected_run().is_some()
            }
            UiAction::OpenFile if self.tab == Tab::Doctor => self.iter_findings().next().is_some(),
            UiAction::Toggle | UiAction::ToggleFold | UiAction::FoldAll | UiAction::OpenFile => {
                selection.is_some()
            }
            UiAction::OpenTrial => selected_cells().next().is_some(),
            UiAction::ViewSources => selection
                .is_some_and(|(position, scope_state)| position.get_group(scope_state).is_some()),
            UiAction::MuteLocally => selected_cells()
                .any(|cell| cell.is_routed_project_hook() && !cell.hook.fails_closed),
            UiAction::Reset => selected_cells().any(Cell::is_overridden),
            UiAction::ToggleSharing => self.find_share_target().is_some(),
            UiAction::Edit
                if selection
                    .and_then(|(position, scope_state)| position.get_group(scope_state))
                    .is_some_and(|group| group.is_inline_guard()) =>
            {
                true
            }
            UiAction::Edit => hook.is_some_and(|hook| {
                let has_agent = selection.is_some_and(|(position, _)| position.agent.is_some());
                hook.source != HookSource::Extension
                    || has_agent
                    || primary_scope.project().agents.len() == 1
            }),
            UiAction::Remove => self.find_removable_id().is_some(),
            UiAction::UpdatePackages => selection.is_some_and(|(_, scope_state)| {
                scope_state
                    .project()
                    .groups
                    .iter()
                    .any(|group| group.is_package())
            }),
            UiAction::Apply => {
                let mut findings = self.iter_findings();
                has_diff
                    || self.workspace.has_staged()
                    || findings.any(|finding| finding.kind().is_fixed_by_apply())
            }
            UiAction::Undo | UiAction::Teardown => {
                self.workspace.has_staged()
                    || !self.last_written_scopes.is_empty()
                    || self.workspace.scope_states[self.selected_scope_index()].is_in_use()
            }
            UiAction::Approve => self.has_pending_approvals(),
            UiAction::Redo => self.workspace.can_redo(),
            UiAction::NextMatch | UiAction::PreviousMatch => !changeset.search.value().is_empty(),
            UiAction::FullScreen
            | UiAction::NextFile
            | UiAction::PreviousFile
            | UiAction::Search
            | UiAction::FoldRuntime
            | UiAction::SideBySide
            | UiAction::WholeLines => has_diff,
            UiAction::ShowTab(tab) => tab != self.tab,
            _ => true,
        }
    }
}
