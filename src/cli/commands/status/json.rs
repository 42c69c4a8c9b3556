//! The JSON output of `status --json`.

use std::collections::BTreeMap;

use hookboard::agents::AgentSpec;
use hookboard::model::{Group, InstalledAgent};
use hookboard::protocol::Action;
use hookboard::routes::{self, GridRow};
use serde_json::{Value, json};

use super::{StatusReport, redact_settings};
use crate::cli::commands::overrides;
use crate::cli::output::preview;
use crate::cli::output::unmanaged::unmanaged_hooks_to_json;

impl StatusReport<'_> {
    fn cell_states_to_json(&self, row: &GridRow) -> Value {
        let cells = row.cells.iter().flatten();
        let selected_cells = cells.filter(|cell| {
            self.selected_agents.is_empty() || self.selected_agents.contains(&cell.agent)
        });
        selected_cells
            .map(
                |cell| match self.finding_index.find_pending_approval(cell) {
                    Some(_) => (cell.agent.key, json!("unapproved")),
                    None if let Some(finding) = self.finding_index.find_unmatched_matcher(cell) => {
                        let state = if finding.is_error_or_warning() {
                            "broken"
                        } else {
                            "unsupported"
                        };
                        (cell.agent.key, json!(state))
                    }
                    None => (cell.agent.key, json!(cell.state)),
                },
            )
            .collect()
    }

    fn hooks_to_json(&self) -> Vec<Value> {
        let filter = self.get_grid_filter();
        let mut hooks = Vec::new();
        for row in self
            .grid
            .rows
            .iter()
            .filter(|row| filter.is_row_visible(row))
        {
            let hook = &row.hook;
            let mut value = json!({
                "id": hook.id,
                "source": hook.source,
                "scope": hook.scope,
                "group": hook.group,
                "event": hook.event_name(),
                "matcher": hook.matcher,
                "run": hook.action.as_ref().ok().map(ToString::to_string),
                "states": self.cell_states_to_json(row),
            });
            if let Ok(Action::Message(message)) = &hook.action {
                value["run"] = Value::Null;
                value[message.kind.as_str()] = json!(message.text);
            }
            for (key, patterns) in hook.iter_conditions() {
                value[key] = json!(patterns);
            }
            if let Some(preset) = &hook.preset {
                value["use"] = json!(preset);
            }
            hooks.push(value);
        }
        hooks.extend(unmanaged_hooks_to_json(&self.unmanaged_groups));
        hooks
    }

    fn extension_to_json(&self, extension: &Group) -> Value {
        let mut hooks_json = Vec::new();
        for row in self.grid.get_group_rows(Some(&extension.id)) {
            let mut hook_json = json!(row.hook);
            hook_json["states"] = self.cell_states_to_json(row);
            hooks_json.push(hook_json);
        }
        let contents = extension.contents.as_ref().as_ref().ok();
        json!({
            "id": extension.id,
            "name": contents.map(|contents| &contents.name),
            "version": contents.map(|contents| &contents.version),
            "enabled": extension.enabled,
            "handlers": hooks_json,
        })
    }

    fn agent_to_json(&self, installed: &InstalledAgent) -> Value {
        let project = self.get_project();
        let mut routes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for cell in routes::build_cells(project, installed) {
            if cell.state.is_active()
                && cell.state.is_routed()
                && self.finding_index.find_pending_approval(&cell).is_none()
            {
                routes.entry(cell.hook.event).or_default().push(cell.hook);
            }
        }
        let file = project
            .find_entry_file(installed.agent, project.scope)
            .unwrap_or(installed.agent)
            .config_file;
        json!({
            "key": installed.agent.key,
            "file": file,
            "events_on": installed.events_enabled,
            "override": overrides::overrides_to_json(project, installed),
            "routes": routes,
        })
    }

    pub(super) fn to_json(&self, global_status: Option<&Self>) -> Value {
        let project = self.get_project();
        let mut hooks = self.hooks_to_json();
        hooks.extend(
            global_status
                .iter()
                .flat_map(|global_status| global_status.hooks_to_json()),
        );
        let overlap_to_json = |(host, foreign_agent): (&AgentSpec, &str)| json!({"agent": foreign_agent, "file": host.config_file});
        json!({
            "root": project.snapshot.root_path().to_string_lossy(),
            "hooks": hooks,
            "extensions": project.get_extensions().iter().map(|group| self.extension_to_json(group)).collect::<Value>(),
            "agents": self.iter_selected_agents().map(|installed| self.agent_to_json(installed)).collect::<Value>(),
            "overlaps": self.find_overlaps().into_iter().map(overlap_to_json).collect::<Value>(),
            "settings": redact_settings(project),
            "pending": self.plan.changes.iter().map(preview::change_to_json).collect::<Value>(),
            "findings": self.findings,
            "problems": self.plan.errors,
        })
    }
}
