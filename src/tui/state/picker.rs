//! The `+` picker: a list of items to add, with an input that filters the list or names a package source.

use hookboard::base::Error;
use hookboard::protocol::Scope;
use hookboard::sources::presets::{self, Relevance};
use tui_input::Input;

use super::workspace::Workspace;
use crate::tui::widgets::scroll::ListCursor;
use crate::tui::widgets::tree::matches_filter;

pub struct Picker {
    pub input: Input,
    pub cursor: ListCursor,
    pub scope: Scope,
    pub error: Option<Error>,
    scopes: Vec<Scope>,
    items: Vec<PickerItem>,
}

#[derive(Clone)]
pub struct PickerItem {
    pub name: String,
    pub description: String,
    pub action: PickerAction,
}

#[derive(Clone)]
pub enum PickerAction {
    NewHook,
    ShareHooks,
    SelectAgents,
    AddPresets(Vec<String>),
    /// Adds the extension or plugin at this source. The source is empty until the user types one.
    AddPackage(String),
}

impl PickerItem {
    fn new(name: &str, description: &str, action: PickerAction) -> Self {
        Self {
            name: name.to_owned(),
            description: description.to_owned(),
            action,
        }
    }
}

impl Picker {
    pub fn new(scopes: Vec<Scope>) -> Self {
        let guard_item = |id: &str, description| {
            PickerItem::new(id, description, PickerAction::AddPackage(id.to_owned()))
        };
        let items = vec![
            guard_item(
                "project-guard",
                "Stops destructive commands and the reading of secrets",
            ),
            guard_item(
                "pipeline-guard",
                "Enforces subagent roles, layers and verdicts",
            ),
            PickerItem::new(
                "a new hook",
                "A shell command: a formatter, a linter or the tests",
                PickerAction::NewHook,
            ),
            PickerItem::new(
                "sharing",
                "Runs your Claude Code hooks on the other agents too",
                PickerAction::ShareHooks,
            ),
            PickerItem::new(
                "an agent",
                "Select the agents that run the hooks",
                PickerAction::SelectAgents,
            ),
            PickerItem::new(
                "by source",
                "A Claude Code plugin or a Spec Kit extension",
                PickerAction::AddPackage(String::new()),
            ),
        ];
        Self {
            input: Input::default(),
            cursor: ListCursor::default(),
            scope: scopes[0],
            error: None,
            scopes,
            items,
        }
    }

    /// Adds the presets: those that fit the repository and are not in use first, and the others last.
    pub fn with_presets(mut self, workspace: &Workspace) -> Self {
        let project = workspace.primary_scope().project();
        let mut leading_items = Vec::new();
        let names = Vec::from_iter(
            workspace
                .list_starter_presets()
                .iter()
                .map(|preset| preset.name.clone()),
        );
        if names.len() > 1 {
            let description = names.join(", ");
            leading_items.push(PickerItem::new(
                "all that fit",
                &description,
                PickerAction::AddPresets(names),
            ));
        }
        for (preset, relevance) in workspace.get_preset_ranking() {
            let action = PickerAction::AddPresets(vec![preset.name.clone()]);
            let item = PickerItem::new(&preset.name, &preset.description, action);
            if *relevance == Relevance::Fits
                && !presets::is_preset_used(project, Scope::Local, &preset.name)
            {
                leading_items.push(item);
            } else {
                self.items.push(item);
            }
        }
        self.items.splice(..0, leading_items);
        self
    }

    /// Returns the items whose name matches the input, followed by an item that uses the input as a source.
    pub fn list_items(&self) -> Vec<PickerItem> {
        let query = self.input.value().trim();
        let mut items = self.items.clone();
        if !query.is_empty() {
            items.retain(|item| matches_filter(query, &[&item.name]));
            items.sort_by_key(|item| item.name != query);
            let description = format!("Add the plugin or extension at {query}");
            items.push(PickerItem::new(
                "this source",
                &description,
                PickerAction::AddPackage(query.to_owned()),
            ));
        }
        items
    }

    pub fn cycle_scope(&mut self) {
        let index = self
            .scopes
            .iter()
            .position(|scope| *scope == self.scope)
            .unwrap_or(0);
        self.scope = self.scopes[(index + 1) % self.scopes.len()];
    }
}
