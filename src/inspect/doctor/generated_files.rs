//! Checks that the entries and the locks match what an apply would write.

use super::finding::{Finding, FindingKind, Severity};
use crate::agents::{AgentSpec, FileRole};
use crate::base::last_good;
use crate::base::paths::is_absolute_on_any_platform;
use crate::base::text::format_count;
use crate::plan::entries::read_effective_routes;
use crate::plan::{self, Drift, FileCategory, FileChange, Plan};
use crate::protocol::lock::Lock;
use crate::protocol::route_table::RouteTable;
use crate::protocol::{Event, Scope};
use crate::routes;
use crate::sources::Project;
use crate::store::{self, Snapshot, paths};

fn get_apply_hint(project: &Project) -> &'static str {
    match project.scope {
        Scope::Global => "run `hookboard --apply --global`",
        _ => "run `hookboard --apply`",
    }
}

fn is_personal_path(path: &str) -> bool {
    path.starts_with(paths::LOCAL_DIRECTORY)
        || path.starts_with(".git/")
        || is_absolute_on_any_platform(path)
        || path.contains(".local.")
}

pub(super) fn check_pending_changes(plan: &Plan) -> Option<Finding> {
    let fix = get_apply_hint(&plan.project);
    if store::has_interrupted_write(plan.project.snapshot.root_path()) {
        let cause = "a write was interrupted";
        return Some(Finding::new(
            Severity::Warning,
            FindingKind::Interrupted,
            cause,
            fix,
        ));
    }
    if plan.changes.is_empty() {
        return None;
    }
    let cause = format!(
        "changes to {} are not applied yet",
        format_count(plan.changes.len(), "file")
    );
    let is_personal = plan.project.scope == Scope::Global
        || plan
            .changes
            .iter()
            .all(|change| is_personal_path(&change.path));
    Some(
        Finding::new(Severity::Warning, FindingKind::Pending, cause, fix)
            .mark_personal_if(is_personal),
    )
}

/// Reports entries and locks that were modified after they were written.
pub(super) fn check_drift(plan: &Plan) -> Vec<Finding> {
    let project = &plan.project;
    let mut findings = Vec::new();
    for change in &plan.changes {
        let (severity, kind, cause) = match change.drift {
            None => continue,
            Some(Drift::EditedByHand) => (
                Severity::Warning,
                FindingKind::EditedByHand,
                "a hookboard entry was edited manually; the next apply restores it",
            ),
            Some(Drift::WrittenBySpecify) if !project.snapshot.exists(paths::DISPATCHER) => (
                Severity::Error,
                FindingKind::SpecifyEntries,
                "these entries call specify's dispatcher, which is missing; this can block the agent",
            ),
            Some(Drift::WrittenBySpecify) => (
                Severity::Warning,
                FindingKind::SpecifyEntries,
                "the file has entries written by specify; the next apply replaces them with hookboard's",
            ),
        };
        let mut finding =
            Finding::new(severity, kind, cause, get_apply_hint(project)).with_file(&change.path);
        finding.agent = change.agent.map(|agent| agent.key);
        findings.push(finding.mark_personal_if(is_personal_path(&change.path)));
    }
    for scope in project.list_scopes() {
        findings.extend(check_lock(plan, scope));
    }
    findings
}

/// Returns whether the file of `file_spec` has managed entries, or is a generated plugin.
pub(super) fn has_entries(snapshot: &Snapshot, file_spec: &AgentSpec) -> bool {
    match file_spec.file_format() {
        Some(_) => plan::entries::has_managed_entries(snapshot, file_spec),
        None => snapshot.exists(file_spec.config_file),
    }
}

/// Reports a lock that is broken, or missing although entries need it.
fn check_lock(plan: &Plan, scope: Scope) -> Option<Finding> {
    let path = plan.project.snapshot.layout().get_lock_path(scope);
    plan.changes.iter().find(|change| change.path == path)?;
    let snapshot = plan.project.snapshot.without_staged_files();
    let error = snapshot.parse_lock(&path).err()?;
    let agents = plan.project.agents.iter();
    let mut file_specs = agents.flat_map(|installed| installed.agent.list_config_files(scope));
    let is_used =
        snapshot.exists(&path) || file_specs.any(|file_spec| has_entries(&snapshot, file_spec));
    if !is_used || snapshot.has_legacy_manifest(scope) {
        return None;
    }
    let absolute_path = snapshot.root_path().join(&path);
    let copy: Option<Lock> =
        last_good::read_last_good(snapshot.location(), &absolute_path, |bytes| {
            Lock::parse(&path, bytes)
        });
    let consequence = match copy {
        Some(_) => "only this machine's last good copy runs",
        None => "none of its hooks can run",
    };
    let cause = format!("the lock {}, so {consequence}", error.cause);
    let mut finding = Finding::new(
        Severity::Error,
        FindingKind::BrokenTable,
        cause,
        get_apply_hint(&plan.project),
    );
    finding.line = error.line;
    Some(
        finding
            .with_file(path)
            .mark_personal_if(scope != Scope::Project),
    )
}

/// Reports applied local hooks that no entry starts: a pull removed the project's entry at their event, or
/// this worktree lacks the agent's personal file.
pub fn check_local_entries(plan: &Plan) -> Vec<Finding> {
    let (project, mut findings) = (&plan.project, Vec::new());
    if plan.changes.is_empty() || project.scope == Scope::Global {
        return findings;
    }
    let snapshot = project.snapshot.without_staged_files();
    let applied = routes::AppliedScope::read_from_disk(&snapshot, Scope::Local);
    // A pull may have removed the agent from the project too.
    for agent in applied
        .lock
        .agents
        .iter()
        .filter_map(|key| crate::agents::find_by_key(key))
    {
        let is_agent_file = |change: &FileChange| {
            change.category == FileCategory::AgentConfig && change.agent == Some(agent)
        };
        let fix = if agent.with_config_file(FileRole::Personal).is_none() {
            "it has no local hook file, so add a project hook at that event, or make your hook global"
        } else if plan.changes.iter().any(is_agent_file) {
            get_apply_hint(project)
        } else if project.find_installed_agent(agent).is_none() {
            "list it under `agents` in hookboard.local.yml, and run `hookboard --apply`"
        } else {
            continue;
        };
        let Some(table) = applied.build_table(agent) else {
            continue;
        };
        let started_routes = read_effective_routes(&snapshot, agent, Scope::Local)
            .map_or_default(|table| table.routes);
        let mut events = Vec::from_iter(table.routes.into_keys());
        events.retain(|event| !started_routes.contains_key(event));
        if !events.is_empty() {
            let main_events = list_main_personal_events(&snapshot, agent);
            events.retain(|event| !main_events.contains(event));
        }
        if !events.is_empty() {
            let event_names = Vec::from_iter(events.iter().map(|event| event.as_str())).join(", ");
            let cause = format!(
                "no entry of {} starts your local hooks at {event_names} in this worktree",
                agent.name
            );
            let finding = Finding::new(Severity::Warning, FindingKind::MissingEntry, cause, fix);
            findings.push(finding.with_agent(agent).with_events(events));
        }
    }
    findings
}

/// Returns the events of the local entries that `agent` loads from the main worktree.
fn list_main_personal_events(snapshot: &Snapshot, agent: &AgentSpec) -> Vec<Event> {
    if (agent.reads_main_checkout || agent.reads_main_personal_file)
        && let Some(main_root) = snapshot.location().find_main_root()
        && let Some(file_spec) = agent.with_config_file(FileRole::Personal)
    {
        return plan::entries::list_managed_events(&Snapshot::new(&main_root), file_spec)
            .unwrap_or_default();
    }
    Vec::new()
}

/// Reports extensions added by specify or by a merge. They do not run until reviewed in an apply.
pub(super) fn check_unreviewed_extensions(plan: &Plan) -> Vec<Finding> {
    let project = &plan.project;
    let applied = routes::AppliedScope::read_from_disk(&project.snapshot, project.scope);
    if applied.lock.agents.is_empty() || applied.legacy_format == Some(1) {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for extension in project.get_extensions() {
        let id = extension.id.to_string();
        let has_hooks = extension.enabled && !extension.hooks().is_empty();
        if has_hooks && extension.scope == project.scope && !applied.lock.packages.contains_key(&id)
        {
            let cause = format!("{id} has not been reviewed, so none of its hooks runs yet");
            let fix = format!(
                "review it with `hookboard show {id}`, then {}",
                get_apply_hint(project)
            );
            let finding = Finding::new(Severity::Warning, FindingKind::Unreviewed, cause, fix);
            findings.push(finding.with_file(&*extension.file));
        }
    }
    findings
}

/// Warns if the hooks of `agent` at `event` differ from those that were last applied.
pub(super) fn check_unapplied_route(
    project: &Project,
    agent: &'static AgentSpec,
    event: Event,
) -> Option<Finding> {
    let installed = project.find_installed_agent(agent)?;
    let extract_hooks = |table: Option<RouteTable>| Some(table?.routes.remove(&event)?.hooks);
    for scope in project.list_scopes() {
        let planned = routes::compile_route_table(project, installed, scope, &mut Vec::new());
        let applied = read_effective_routes(&project.snapshot, agent, scope);
        if extract_hooks(Some(planned)) != extract_hooks(applied) {
            let cause = "these hooks are not applied yet";
            return Some(Finding::new(
                Severity::Warning,
                FindingKind::Pending,
                cause,
                get_apply_hint(project),
            ));
        }
    }
    None
}
