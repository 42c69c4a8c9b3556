//! Converts a completed form into changes to stage.

use hookboard::agents::{self, AgentSpec};
use hookboard::base::{Error, Result};
use hookboard::model::{HookFields, HookOptions, OVERRIDABLE_FIELDS, parse_field};
use hookboard::protocol::Scope;
use hookboard::sources::Project;
use hookboard::sources::inline::ACTION_KEYS;
use hookboard::staging::Change;
use serde_json::Value as Json;

use super::constructors::get_scope_option;
use super::field::{FieldValue, FormField};
use super::patterns::{CONDITION_KEYS, parse_patterns};
use super::{Form, FormKind};

impl Form {
    /// Returns the scope that the changes are written to, or `None` for overrides, which have no scope.
    pub fn target_scope(&self) -> Option<Scope> {
        match &self.kind {
            FormKind::NewHook => [Scope::Project, Scope::Local, Scope::Global]
                .into_iter()
                .find(|scope| get_scope_option(*scope).label == self.get_field_text("for")),
            FormKind::EditHook { scope, .. } | FormKind::AddAgents { scope, .. } => Some(*scope),
            FormKind::EditOverride { .. } | FormKind::AddCommand(_) => None,
        }
    }

    /// Returns the changes to stage, or an empty list if nothing was edited.
    pub fn build_changes(&self, project: &Project) -> Result<Vec<Change>> {
        let mut fields = self.collect_edited_fields()?;
        let mut changes = Vec::new();
        match &self.kind {
            FormKind::NewHook => {
                let (scope, checked) = (
                    self.target_scope().unwrap_or_default(),
                    self.checked_agents(),
                );
                let installed_agents = project.agents.iter().map(|installed| installed.agent);
                let unchecked = installed_agents.filter(|agent| !checked.contains(agent));
                let muted_keys: Vec<&str> = unchecked.map(|agent| agent.key).collect();
                if !muted_keys.is_empty() {
                    fields.insert("except".to_owned(), muted_keys.into());
                }
                fields.insert("event".to_owned(), self.get_field_text("event").into());
                changes.extend(self.build_add_agents_change(project, scope));
                changes.push(Change::CreateHook {
                    scope,
                    id: self.generate_hook_id(project),
                    fields,
                });
            }
            FormKind::AddAgents { scope, follow_up } => {
                if matches!(follow_up, Some(Change::SetSharing { .. }))
                    && self
                        .checked_agents()
                        .iter()
                        .all(|agent| agent.properties.has_native_claude_format)
                {
                    return Err(Error::new("Claude Code already runs these hooks")
                        .with_hint("select another agent to share them with"));
                }
                changes.extend(self.build_add_agents_change(project, *scope));
                // An installed agent stays listed, so unchecking it disables it.
                for installed in &project.agents {
                    let (agent, enabled) = (
                        installed.agent,
                        self.checked_agents().contains(&installed.agent),
                    );
                    if enabled != installed.events_enabled {
                        changes.push(Change::SetAgentEnabled { agent, enabled });
                    }
                }
                changes.extend(follow_up.clone());
            }
            FormKind::AddCommand(agent) => {
                fields.retain(|key, _| OVERRIDABLE_FIELDS.contains(&key.as_str()));
                let (event, id) = (
                    self.get_field_text("event").parse()?,
                    self.get_field_text("command").to_owned(),
                );
                changes.push(Change::EditOverride {
                    agent,
                    hook: HookOptions { event, id, fields },
                });
            }
            _ if fields.is_empty() => {}
            FormKind::EditHook { id, .. } => changes.push(Change::EditHook {
                id: id.clone(),
                fields,
            }),
            FormKind::EditOverride { agent, event, id } => {
                let hook = HookOptions {
                    event: *event,
                    id: id.clone(),
                    fields,
                };
                changes.push(Change::EditOverride { agent, hook });
            }
        }
        Ok(changes)
    }

    fn checked_agents(&self) -> Vec<&'static AgentSpec> {
        let Some(FormField {
            value: FieldValue::Agents { checked, .. },
            ..
        }) = self.find_field("agents")
        else {
            return Vec::new();
        };
        agents::list_all()
            .iter()
            .filter(|agent| checked.contains(agent))
            .collect()
    }

    fn build_add_agents_change(&self, project: &Project, scope: Scope) -> Option<Change> {
        let mut agents = self.checked_agents();
        agents.retain(|agent| match project.find_installed_agent(agent) {
            Some(installed) => installed.scope == Scope::Local && scope != Scope::Local,
            None => true,
        });
        (!agents.is_empty()).then_some(Change::AddAgents { scope, agents })
    }

    /// Returns the entered name, or otherwise the suggested name, with a numeric suffix if it is in use.
    fn generate_hook_id(&self, project: &Project) -> String {
        let Some(FormField {
            value: FieldValue::Text(name),
            ..
        }) = self.find_field("name")
        else {
            return String::new();
        };
        if !self.get_field_text("name").is_empty() {
            return self.get_field_text("name").to_owned();
        }
        let (mut id, mut suffix) = (name.placeholder.clone(), 1);
        while project.find_hook(&id).is_some() || project.find_group(&id).is_some() {
            suffix += 1;
            id = format!("{}-{suffix}", name.placeholder);
        }
        id
    }

    /// Returns the edited hook keys. A key that does not apply to the selected event is set to null.
    fn collect_edited_fields(&self) -> Result<HookFields> {
        let mut fields = HookFields::new();
        for field in &self.fields {
            let value = match field.key {
                "name" | "for" | "agents" | "command" => continue,
                "action" => {
                    if field.is_edited() {
                        fields.extend(ACTION_KEYS.map(|key| (key.to_owned(), Json::Null)));
                    }
                    continue;
                }
                key if ACTION_KEYS.contains(&key) && self.is_field_edited("action") => {
                    field.current_text().into()
                }
                // The default event depends on these two keys.
                "event" if self.is_field_edited("action") || self.is_field_edited("commands") => {
                    field.current_text().into()
                }
                _ if !self.is_applicable(field)
                    && (field.is_edited() || !field.current_text().is_empty()) =>
                {
                    Json::Null
                }
                _ if !field.is_edited() => continue,
                key if CONDITION_KEYS.contains(&key) && !field.current_text().is_empty() => {
                    parse_patterns(key, field.current_text())?.into()
                }
                key => parse_field(key, field.current_text())?,
            };
            fields.insert(field.key.to_owned(), value);
        }
        Ok(fields)
    }
}
