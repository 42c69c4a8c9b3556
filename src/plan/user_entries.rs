//! Edits user-defined entries as required by sharing and stashing.

use std::collections::HashSet;

use super::{PlanGoal, PlanRequest};
use crate::agents::{self, AgentSpec, ClaudeEntrySkip};
use crate::base::Result;
use crate::edit::Format;
use crate::model::HookSource;
use crate::protocol::Scope;
use crate::routes::{self, CellState};
use crate::sources::{Project, claude, inline};
use crate::store::Snapshot;

/// Stages the edits of user-defined entries in `scope`. Must run before the managed entries are planned.
pub(super) fn update_user_entries(
    snapshot: &mut Snapshot,
    project: &Project,
    request: &PlanRequest,
    scope: Scope,
) -> Result<()> {
    let is_apply = request.goal == PlanGoal::Apply;
    if is_apply {
        claude::move_legacy_stash(snapshot, scope)?;
        crate::staging::mutes::update_generated_ids(snapshot, project, scope)?;
    } else {
        claude::restore_all_stashed(snapshot, scope, |agent| request.includes_agent(agent))?;
    }
    // The agents that misread Claude Code's settings do not read the user-level file.
    if scope == Scope::Global {
        return Ok(());
    }
    let uses_launcher = project.get_entry_options(scope).uses_launcher;
    for agent in agents::list_all() {
        let Some(skip) = agent
            .claude_entry_skip
            .filter(|_| request.includes_agent(agent))
        else {
            continue;
        };
        if !is_apply {
            set_skip_keys(snapshot, scope, skip, &HashSet::new(), uses_launcher)?;
        } else if can_be_planned(snapshot, project, agent, scope) {
            let managed_ids = list_managed_shared_hooks(project, agent, scope);
            set_skip_keys(snapshot, scope, skip, &managed_ids, uses_launcher)?;
        }
    }
    Ok(())
}

/// Returns whether the managed entries of `agent` can be written. If not, the agent must keep running the
/// user-defined entries directly.
fn can_be_planned(
    snapshot: &Snapshot,
    project: &Project,
    agent: &'static AgentSpec,
    scope: Scope,
) -> bool {
    let Some(installed) = project.find_installed_agent(agent) else {
        return true;
    };
    let file_spec = project.find_entry_file(agent, scope);
    installed.overrides.is_ok()
        && file_spec.is_none_or(|file_spec| {
            snapshot
                .parse_document(file_spec.config_file, Format::Json)
                .is_ok()
        })
}

/// Returns the ids of the shared hooks whose execution on `agent` hookboard controls.
fn list_managed_shared_hooks(
    project: &Project,
    agent: &AgentSpec,
    scope: Scope,
) -> HashSet<String> {
    let mut ids = HashSet::new();
    let is_shared = project
        .find_hook_file(scope)
        .is_some_and(|hook_file| !hook_file.shared_files.is_empty());
    let Some(installed) = project.find_installed_agent(agent).filter(|_| is_shared) else {
        return ids;
    };
    for cell in routes::build_cells(project, installed) {
        if cell.hook.source == HookSource::Claude
            && !matches!(cell.state, CellState::Native | CellState::Unsupported)
        {
            ids.insert(cell.hook.id.clone());
        }
    }
    ids
}

/// Adds or updates the keys of `skip` in the entries in `managed_ids`, and removes them from all other entries.
fn set_skip_keys(
    snapshot: &mut Snapshot,
    scope: Scope,
    skip: ClaudeEntrySkip,
    managed_ids: &HashSet<String>,
    uses_launcher: bool,
) -> Result<()> {
    let path = inline::get_claude_settings_path(scope);
    let Ok(Some(old_content)) = snapshot.read_file(path) else {
        return Ok(());
    };
    if managed_ids.is_empty()
        && memchr::memmem::find(&old_content.bytes, skip.comment.as_bytes()).is_none()
    {
        return Ok(());
    }
    let mut edited = snapshot.clone();
    edited.stage_edit(path, Format::Json, |document, patch| {
        for (id, entry) in claude::list_shared_entries(snapshot, scope, document) {
            let command = entry.get_str("command").unwrap_or_default();
            for (key, value) in skip.build_values(command, uses_launcher) {
                let has_managed_value = entry
                    .get_str(key)
                    .is_some_and(|value| skip.is_managed_value(value));
                if !managed_ids.contains(&id) {
                    if has_managed_value {
                        patch.remove_key(entry, key);
                    }
                } else if entry.get(key).is_none() {
                    patch.append_item(entry, key, value.into());
                } else if has_managed_value && entry.get_str(key) != Some(&value) {
                    patch.set_path(entry, &[key], value.into());
                }
            }
        }
        if patch.is_empty() {
            Ok(())
        } else {
            old_content.check_writable(path)
        }
    })?;
    *snapshot = edited;
    Ok(())
}
