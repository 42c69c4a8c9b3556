//! Checks for test mode, in which deny decisions are not enforced. It is set in hookboard's settings or in
//! an `env` map that an agent passes to its hooks.

use super::finding::{Finding, FindingKind, Severity};
use crate::agents::{AgentSpec, FileRole};
use crate::base::Error;
use crate::edit::Format;
use crate::protocol::Scope;
use crate::runtime::settings::PROJECT_SETTINGS_FILES;
use crate::sources::Project;
use crate::sources::entries::{self, EntryOwner};
use crate::store::Snapshot;

const MODE_VARIABLE: &str = "HOOKBOARD_MODE";

pub(super) fn check_settings(project: &Project) -> Option<Finding> {
    let (source, is_personal) = match read_project_mode(&project.snapshot) {
        Some((file, mode)) if is_test_mode(&mode) => (file, false),
        _ if project.settings.is_test_mode() => {
            (project.settings.values["mode"].source.as_str(), true)
        }
        _ => return None,
    };
    let cause = "test mode is enabled, so deny decisions are not enforced";
    let fix = format!("set `mode` to `production`; the current value comes from {source}");
    Some(
        Finding::new(Severity::Warning, FindingKind::TestMode, cause, fix)
            .mark_personal_if(is_personal),
    )
}

/// Checks the project-scope files of `agent`, ignoring personal files.
pub(super) fn check_project_files(snapshot: &Snapshot, agent: &AgentSpec) -> Vec<Finding> {
    let project_files = agent.list_config_files(Scope::Project).into_iter();
    project_files
        .filter_map(|file| check_agent_file(snapshot, file))
        .collect()
}

/// Checks the effective mode on this machine, which the highest-precedence file that sets it determines.
pub(super) fn check_local_machine(snapshot: &Snapshot, agent: &AgentSpec) -> Option<Finding> {
    for role in [FileRole::Personal, FileRole::Project, FileRole::User] {
        let is_loaded = agent.scope() != Scope::Global || role == FileRole::User;
        if is_loaded
            && let Some(file) = agent.with_config_file(role)
            && !collect_mode_values(snapshot, file).is_empty()
        {
            return Some(check_agent_file(snapshot, file)?.mark_personal_if(true));
        }
    }
    None
}

/// Reports test mode if it is set in the file of `agent`.
pub(super) fn check_agent_file(snapshot: &Snapshot, agent: &AgentSpec) -> Option<Finding> {
    let mut modes = collect_mode_values(snapshot, agent).into_iter();
    let (_, error) = modes.find(|(mode, _)| is_test_mode(mode))?;
    if read_project_mode(snapshot).is_some() {
        return None;
    }
    Some(Finding::from_error(Severity::Warning, FindingKind::TestMode, &error).with_agent(agent))
}

/// Returns each value of `HOOKBOARD_MODE` in the file of `agent`, set for all hooks or for one managed
/// entry. Each is paired with the error to report if it selects test mode.
fn collect_mode_values(snapshot: &Snapshot, agent: &AgentSpec) -> Vec<(String, Error)> {
    let Some(Ok(document)) = agent
        .file_format()
        .map(|format| snapshot.parse_document(agent.config_file, format))
    else {
        return Vec::new();
    };
    let mut env_parents = vec![&document.root];
    for found in entries::find_entries(agent, &document.root, agent.hooks_key) {
        if found.owner == EntryOwner::Hookboard {
            env_parents.push(found.entry);
        }
    }
    let mut modes = Vec::new();
    for variables in env_parents.iter().filter_map(|parent| parent.get("env")) {
        for member in variables.effective_members() {
            if member.key.eq_ignore_ascii_case(MODE_VARIABLE)
                && let Some(mode) = variables.get_str(&member.key)
            {
                let cause = format!(
                    "`env` sets {MODE_VARIABLE} to test, so deny decisions are not enforced on {}",
                    agent.name
                );
                let fix = format!(
                    "remove that variable, or set `mode` to `production` in {}",
                    find_settings_file(snapshot).unwrap_or(PROJECT_SETTINGS_FILES[0])
                );
                let error =
                    document.locate_error(Error::new(cause).with_hint(fix), member.start_offset());
                modes.push((mode.to_owned(), error));
            }
        }
    }
    modes
}

fn find_settings_file(snapshot: &Snapshot) -> Option<&'static str> {
    PROJECT_SETTINGS_FILES
        .into_iter()
        .find(|name| snapshot.exists(name))
}

/// Returns the project's settings file and its `mode`, which overrides all environment variables. Reads the
/// file directly, because the merged settings lose the mode's source if a personal setting is invalid.
fn read_project_mode(snapshot: &Snapshot) -> Option<(&'static str, String)> {
    let name = find_settings_file(snapshot)?;
    let document = snapshot.parse_document(name, Format::Json).ok()?;
    Some((name, document.root.get_str("mode")?.to_owned()))
}

fn is_test_mode(mode: &str) -> bool {
    mode.trim().eq_ignore_ascii_case("test")
}
