//! Fetches packages and updates in the background, and stages the results.

use hookboard::base::Result;
use hookboard::packages::{self, Package, PackageUpdates, SourceSelection};
use hookboard::protocol::Scope;
use hookboard::staging::Change;

use super::BackgroundJob;
use crate::tui::state::app::{App, Dialog, PageContent, TerminalEffect};
use crate::tui::state::picker::Picker;

/// A fetch operation, which may be slow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FetchRequest {
    Package(String),
    /// Fetches the latest version of the package `id`, or of all packages in the scope if `id` is `None`.
    Updates {
        scope_index: usize,
        id: Option<String>,
    },
}

pub enum FetchResult {
    Package(Box<Package>),
    Updates(usize, PackageUpdates),
}

/// Opens the package source `input`. `SOURCE --plugin NAME` selects a marketplace plugin, as in the CLI.
fn open_package(input: &str) -> Result<Package> {
    let Some((source, plugin)) = input.split_once(" --plugin ") else {
        return Package::open(input);
    };
    let selection = SourceSelection {
        plugin: Some(plugin.trim().to_owned()),
        ..SourceSelection::default()
    };
    Package::open_with(source.trim(), &selection)
}

/// Returns whether `source` is fetched over ssh. ssh may prompt for a passphrase, which the UI must not
/// read as key presses.
fn uses_ssh(source: &str) -> bool {
    Package::is_remote(source)
        && source
            .split_once("://")
            .is_none_or(|(scheme, _)| scheme.contains("ssh"))
}

impl App {
    pub fn fetch_package(&mut self, source: String, picker: Picker) -> Option<TerminalEffect> {
        let scope_state =
            &self.workspace.scope_states[self.workspace.get_scope_index(picker.scope)];
        if let Some(change) = scope_state
            .project()
            .build_guard_change(picker.scope, &source)
        {
            let result = self.stage_addition(picker.scope, &source, change);
            self.report_error(result);
            return None;
        }
        let needs_terminal = uses_ssh(&source);
        self.start_fetch(FetchRequest::Package(source), Some(picker), needs_terminal)
    }

    /// Fetches updates for the selected package, or for all packages if none is selected.
    pub fn update_packages(&mut self) -> Result<Option<TerminalEffect>> {
        let (position, scope_state) = self.require_selection()?;
        let selected = position
            .get_group(scope_state)
            .filter(|group| group.is_package());
        let project = scope_state.project();
        let mut target_groups = project
            .groups
            .iter()
            .filter(|group| selected.is_none_or(|selected_group| selected_group.id == group.id));
        let needs_terminal = target_groups.any(|group| {
            let source = packages::find_origin(project, group).and_then(|origin| origin.source);
            source.is_some_and(|source| uses_ssh(&source))
        });
        let id = selected.map(|group| group.id.to_string());
        Ok(self.start_fetch(
            FetchRequest::Updates {
                scope_index: position.scope_index,
                id,
            },
            None,
            needs_terminal,
        ))
    }

    fn start_fetch(
        &mut self,
        request: FetchRequest,
        picker: Option<Picker>,
        needs_terminal: bool,
    ) -> Option<TerminalEffect> {
        if needs_terminal {
            self.dialog = Some(Dialog::Fetching(picker, BackgroundJob::idle()));
            return Some(TerminalEffect::FetchOverSsh(request));
        }
        self.dialog = Some(Dialog::Fetching(
            picker,
            BackgroundJob::spawn(self.build_fetch_task(request)),
        ));
        None
    }

    pub fn build_fetch_task(
        &self,
        request: FetchRequest,
    ) -> Box<dyn FnOnce() -> Result<FetchResult> + Send> {
        match request {
            FetchRequest::Package(source) => {
                Box::new(move || Ok(FetchResult::Package(open_package(&source)?.into())))
            }
            FetchRequest::Updates { scope_index, id } => {
                let project = self.workspace.scope_states[scope_index].project().clone();
                Box::new(move || {
                    Ok(FetchResult::Updates(
                        scope_index,
                        packages::fetch_updates(&project, id.as_deref())?,
                    ))
                })
            }
        }
    }

    /// Stages `fetched`. On error, reopens the picker with its previous input.
    pub fn finish_fetch(&mut self, fetched: Result<FetchResult>) {
        let Some(Dialog::Fetching(picker, _)) = self.dialog.take() else {
            return;
        };
        let scope = picker.as_ref().map_or_default(|picker| picker.scope);
        let result = fetched.and_then(|fetched| match fetched {
            FetchResult::Package(package) => self.add_package(scope, *package),
            FetchResult::Updates(scope_index, updates) => self.stage_updates(scope_index, updates),
        });
        match (result, picker) {
            (Err(error), Some(mut picker)) => {
                picker.error = Some(error);
                self.dialog = Some(Dialog::Picker(picker));
            }
            (result, _) => self.report_error(result),
        }
    }

    fn add_package(&mut self, scope: Scope, package: Package) -> Result<()> {
        let id = package.id.clone();
        self.stage_addition(scope, &id, Change::add_package_to_scope(scope, package))
    }

    /// Stages `change`, which adds the package or guard `id`. Asks for agents first if there are none.
    fn stage_addition(&mut self, scope: Scope, id: &str, change: Change) -> Result<()> {
        let scope_index = self.workspace.get_scope_index(scope);
        let previous_draft = self.workspace.scope_states[scope_index].draft.clone();
        if previous_draft.project.agents.is_empty() {
            self.open_agents_form(format!("Add {id} to"), scope, Some(change));
            return Ok(());
        }
        self.stage_and_select(scope_index, vec![change])?;
        if self.workspace.scope_states[scope_index]
            .draft
            .plan()
            .changes
            == previous_draft.plan().changes
        {
            self.workspace.undo_staging()?;
            self.refresh_view();
            self.show_message(format!("{id} is already installed, and is up to date."));
        }
        Ok(())
    }

    fn stage_updates(&mut self, scope_index: usize, updates: PackageUpdates) -> Result<()> {
        let PackageUpdates {
            packages,
            notices,
            errors,
        } = updates;
        let mut changes = Change::add_packages(packages);
        let project = self.workspace.scope_states[scope_index].project();
        changes.extend(Change::update_presets(project, None));
        let summary = if changes.is_empty() {
            "No updates were found."
        } else {
            self.stage_changes(scope_index, changes)?;
            "Staged the update. The diff shows what changed in its scripts."
        };
        if notices.is_empty() && errors.is_empty() {
            self.show_message(summary);
        } else {
            self.show_page(PageContent::Updates {
                summary,
                notices,
                errors,
            });
        }
        Ok(())
    }
}
