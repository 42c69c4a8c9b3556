//! Adds and edits hooks: opens and submits forms, toggles sharing, and handles the `+` picker.

use hookboard::agents::AgentSpec;
use hookboard::base::{Error, Result};
use hookboard::model::{Group, HookSource};
use hookboard::protocol::Scope;
use hookboard::sources::{inline, presets};
use hookboard::staging::Change;

use crate::tui::form::Form;
use crate::tui::state::app::{App, Dialog, Tab, TerminalEffect};
use crate::tui::state::grid_position::GridItem;
use crate::tui::state::picker::{Picker, PickerAction};
use crate::tui::state::scope_state::{is_shareable, is_shared};
use crate::tui::state::workspace::PRIMARY_SCOPE_INDEX;

impl App {
    /// Returns the agents to preselect in a form: the enabled agents of `scope`, or the detected agents if
    /// it has none installed.
    fn get_default_agents(&self, scope: Scope) -> Vec<&'static AgentSpec> {
        let scope_state = &self.workspace.scope_states[self.workspace.get_scope_index(scope)];
        let installed = &scope_state.project().agents;
        if installed.is_empty() {
            return scope_state.detect_agents();
        }
        let enabled_agents = installed
            .iter()
            .filter(|installed| installed.events_enabled);
        enabled_agents.map(|installed| installed.agent).collect()
    }

    pub fn open_agents_form(&mut self, title: String, scope: Scope, follow_up: Option<Change>) {
        let form =
            Form::for_agent_selection(title, scope, self.get_default_agents(scope), follow_up);
        self.dialog = Some(Dialog::Form(form));
    }

    fn open_new_hook_form(&mut self, scope: Scope) {
        let form = Form::for_new_hook(
            &self.workspace.list_scopes(),
            scope,
            self.get_default_agents(scope),
        );
        self.dialog = Some(Dialog::Form(form));
    }

    /// Returns the agent that `n` adds an extension command to, or `None` if `n` creates a new hook.
    pub fn find_command_target_agent(&self) -> Option<&'static AgentSpec> {
        let position = self
            .selected_position()
            .filter(|position| position.scope_index == PRIMARY_SCOPE_INDEX)?;
        let scope_state = self.workspace.primary_scope();
        let is_on_extension = position
            .get_group(scope_state)
            .is_none_or(|group| group.source == HookSource::Extension);
        let has_commands = !scope_state.project().get_extensions().is_empty();
        if has_commands && (is_on_extension || self.tab == Tab::Overrides) {
            position.agent
        } else {
            None
        }
    }

    pub fn open_creation_form(&mut self) {
        let project = self.workspace.primary_scope().project();
        match self.find_command_target_agent() {
            Some(agent) => {
                self.dialog = Some(Dialog::Form(Form::for_extension_command(project, agent)))
            }
            None => self.open_new_hook_form(project.scope),
        }
    }

    pub fn edit_selected_hook(&mut self) -> Result<Option<TerminalEffect>> {
        let (position, scope_state) = self.require_selection()?;
        if position
            .get_group(scope_state)
            .is_some_and(Group::is_inline_guard)
        {
            return self.open_selected_file().map(Some);
        }
        let (GridItem::Hook(_), Some(hook)) = (position.item, position.get_hook(scope_state))
        else {
            return Err(Error::new("select a hook to edit it"));
        };
        let form = match (
            hook.source,
            position.agent,
            scope_state.project().agents.as_slice(),
        ) {
            (HookSource::Inline, ..) => Form::for_hook_edit(hook),
            (HookSource::Claude | HookSource::Native, ..) => {
                return self.open_selected_file().map(Some);
            }
            (HookSource::Extension, Some(agent), _) => Form::for_override(agent, hook),
            (HookSource::Extension, None, [only_agent]) => {
                let agent_hook = position
                    .with_agent(Some(only_agent.agent))
                    .get_hook(scope_state);
                Form::for_override(only_agent.agent, agent_hook.unwrap_or(hook))
            }
            (HookSource::Extension, None, _) => {
                return Err(Error::new("extension hooks are edited per agent")
                    .with_hint("select an agent's column with →"));
            }
        };
        self.dialog = Some(Dialog::Form(form));
        Ok(None)
    }

    pub fn submit_form(&mut self, mut form: Form) {
        if let Some(empty_index) = form.find_empty_required_field() {
            form.active_index = empty_index;
            form.error = Some(Error::new(format!(
                "`{}` cannot be empty",
                form.fields[empty_index].key
            )));
            self.dialog = Some(Dialog::Form(form));
            return;
        }
        let scope_index = form
            .target_scope()
            .map_or(self.selected_scope_index(), |scope| {
                self.workspace.get_scope_index(scope)
            });
        let changes = form.build_changes(self.workspace.scope_states[scope_index].project());
        if let Err(error) = changes.and_then(|changes| self.stage_and_select(scope_index, changes))
        {
            form.error = Some(error);
            self.dialog = Some(Dialog::Form(form));
        }
    }

    /// Stages `changes`, and moves the cursor to the hook or package that the last one adds.
    pub fn stage_and_select(&mut self, scope_index: usize, changes: Vec<Change>) -> Result<()> {
        let added_id = match changes.last() {
            None => return Ok(()),
            Some(Change::CreateHook { id, .. }) => Some(id.clone()),
            Some(Change::AddPresets { names, .. }) => names.first().cloned(),
            Some(Change::AddPackage { package, .. }) => Some(package.id.clone()),
            Some(Change::AddGuard { scope }) => Some(inline::get_guard_id(*scope).to_owned()),
            Some(_) => None,
        };
        let preset_count = match changes.last() {
            Some(Change::AddPresets { names, .. }) if names.len() > 1 => Some(names.len()),
            _ => None,
        };
        self.stage_changes(scope_index, changes)?;
        let Some(id) = added_id else {
            return Ok(());
        };
        self.events_tree.filter.reset();
        (self.tab, self.selected_agent) = (Tab::Events, None);
        self.rebuild_rows();
        let scope_state = &self.workspace.scope_states[scope_index];
        self.events_tree
            .select_first(|position| match position.item {
                _ if position.scope_index != scope_index => false,
                GridItem::Group(_) => position
                    .get_group(scope_state)
                    .is_some_and(|group| *group.id == id),
                _ => position
                    .get_hook(scope_state)
                    .is_some_and(|hook| hook.id == id),
            });
        self.sync_pane_to_selection();
        self.show_message(match preset_count {
            Some(count) => format!("Staged {count} presets. Press - to drop one, and a to apply."),
            None => format!("Staged {id}. Press v to read what it runs, and a to apply."),
        });
        Ok(())
    }

    /// Returns the scope of the Claude Code settings file that `S` acts on, and whether it is shared. This
    /// is the selected file, or otherwise the first unshared file.
    pub fn find_share_target(&self) -> Option<(Scope, bool)> {
        if let Ok((position, scope_state)) = self.require_selection()
            && let Some(group) = position
                .get_group(scope_state)
                .filter(|group| is_shareable(group))
        {
            return Some((group.scope, is_shared(scope_state.project(), group)));
        }
        let project = self.workspace.primary_scope().project();
        let mut groups = project.get_non_extension_groups().iter();
        let unshared = groups.find(|group| is_shareable(group) && !is_shared(project, group))?;
        Some((unshared.scope, false))
    }

    pub fn toggle_sharing(&mut self) -> Result<()> {
        let Some((scope, is_shared)) = self.find_share_target() else {
            return Err(Error::new(
                "Claude Code's settings have no hooks left to share",
            ));
        };
        self.stage_sharing(scope, !is_shared)
    }

    fn stage_sharing(&mut self, scope: Scope, enabled: bool) -> Result<()> {
        let (scope_index, change) = (
            self.workspace.get_scope_index(scope),
            Change::SetSharing { scope, enabled },
        );
        // Sharing needs at least one agent other than Claude Code.
        let agents = &self.workspace.scope_states[scope_index].project().agents;
        if enabled
            && agents
                .iter()
                .all(|installed| installed.agent.properties.has_native_claude_format)
        {
            self.open_agents_form(
                "Share Claude Code's hooks with".to_owned(),
                scope,
                Some(change),
            );
            return Ok(());
        }
        self.stage_changes(scope_index, vec![change])
    }

    pub fn open_picker(&mut self) {
        let picker = Picker::new(self.workspace.list_scopes()).with_presets(&self.workspace);
        self.dialog = Some(Dialog::Picker(picker));
    }

    /// Stages a hook for each preset in `names`. Asks for agents first if there are none.
    fn stage_presets(&mut self, scope: Scope, names: Vec<String>) -> Result<()> {
        let scope_index = self.workspace.get_scope_index(scope);
        let project = self.workspace.scope_states[scope_index].project();
        for name in &names {
            presets::find_preset(name)?.validate_scope(scope)?;
            if presets::is_preset_used(project, scope, name) {
                return Err(Error::new(format!(
                    "a hook already uses the preset `{name}`"
                )));
            }
        }
        let title = match names.as_slice() {
            [name] => format!("Add {name} to"),
            _ => format!("Add {} presets to", names.len()),
        };
        let change = Change::AddPresets { scope, names };
        if project.agents.is_empty() {
            self.open_agents_form(title, scope, Some(change));
            return Ok(());
        }
        self.stage_and_select(scope_index, vec![change])
    }

    pub fn accept_picker_item(&mut self, mut picker: Picker) -> Result<Option<TerminalEffect>> {
        let scope = picker.scope;
        match picker.list_items().swap_remove(picker.cursor.index).action {
            PickerAction::NewHook => self.open_new_hook_form(scope),
            PickerAction::AddPresets(names) => {
                if let Err(error) = self.stage_presets(scope, names) {
                    picker.error = Some(error);
                    self.dialog = Some(Dialog::Picker(picker));
                }
            }
            PickerAction::ShareHooks => {
                let project =
                    self.workspace.scope_states[self.workspace.get_scope_index(scope)].project();
                if project
                    .find_hook_file(scope)
                    .is_some_and(|file| !file.shared_files.is_empty())
                {
                    return Err(Error::new("Claude Code's hooks are already shared"));
                }
                self.stage_sharing(scope, true)?;
            }
            PickerAction::SelectAgents => self.open_agents_form("Agents".to_owned(), scope, None),
            PickerAction::AddPackage(source) if source.is_empty() => {
                let hint = "for example ./my-plugin or https://example.com/hooks.git#v1";
                picker.error = Some(Error::new("type the source first").with_hint(hint));
                self.dialog = Some(Dialog::Picker(picker));
            }
            PickerAction::AddPackage(mut source) => {
                // The input does not pass through a shell, so `~` must be expanded here.
                if let (Some(rest), Some(home)) = (
                    source.strip_prefix("~/"),
                    hookboard::store::paths::get_home_directory(),
                ) {
                    source = home.join(rest).to_string_lossy().into_owned();
                }
                return Ok(self.fetch_package(source, picker));
            }
        }
        Ok(None)
    }
}
