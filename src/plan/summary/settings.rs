//! Describes changes to the top-level keys `guard`, `install`, `required` and `fallback`, and what a missing
//! program does after them.

use serde_json::{Map, Value, json};

use super::differences::describe_differences;
use crate::agents;
use crate::plan::{Plan, PlanGoal};
use crate::protocol::lock::Lock;
use crate::protocol::{Event, Scope};
use crate::routes::AppliedScope;
use crate::store::paths;

/// The keys of a lock that other summary lines describe, or that do not affect what runs.
const DESCRIBED_KEYS: [&str; 9] = [
    "agents",
    "files",
    "guard",
    "install",
    "muted",
    "packages",
    "presets",
    "required",
    "without_entry",
];

pub(super) fn describe_setting_changes(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::new();
    let changes_launcher = plan
        .changes
        .iter()
        .any(|change| change.path == paths::LAUNCHER);
    if !matches!(plan.goal, PlanGoal::Apply | PlanGoal::Undo)
        || !plan.changes_lock() && !changes_launcher
    {
        return lines;
    }
    let planned_snapshot = plan.build_resulting_snapshot();
    for scope in plan.project.list_scopes() {
        let before = AppliedScope::read_from_disk(&plan.project.snapshot, scope);
        let after = AppliedScope::read_from(&planned_snapshot, scope).unwrap_or_default();
        lines.extend(describe_policy_change(&before, &after));
        if !before.lock.agents.is_empty() && !after.lock.agents.is_empty() {
            lines.extend(describe_other_keys(&before, &after));
            lines.extend(describe_fallback_change(&before, &after).map(str::to_owned));
            lines.extend(describe_install_change(&before, &after));
            lines.extend(describe_required_change(&before, &after).map(str::to_owned));
        }
        if denies_without_program(&after) && !denies_without_program(&before) {
            lines.push(format_missing_program_notice(&after));
        }
    }
    // The local scope inherits `install`, so both scopes can have the same line.
    lines.dedup();
    lines
}

/// Describes the policy of the `guard` key. That of a new guard is compared with the default policy.
fn describe_policy_change(before: &AppliedScope, after: &AppliedScope) -> Option<String> {
    let old_policy = before.lock.guard.clone().unwrap_or_default();
    let differences = describe_differences(&old_policy, after.lock.guard.as_ref()?)?;
    let subject = match after.scope {
        Scope::Project => "The guard".to_owned(),
        scope => format!("The {scope} guard"),
    };
    Some(format!("{subject}'s policy {differences}."))
}

/// Describes each key of the lock that has no summary line of its own.
fn describe_other_keys(before: &AppliedScope, after: &AppliedScope) -> Option<String> {
    let [old, new] = [before, after].map(|applied| {
        let mut lock = Lock::clone(&applied.lock);
        lock.hooks.clear();
        let mut members: Map<String, Value> =
            serde_json::from_value(json!(lock)).unwrap_or_default();
        members.retain(|key, value| !value.is_null() && !DESCRIBED_KEYS.contains(&key.as_str()));
        members
    });
    let differences =
        describe_differences(&old, &new).filter(|_| before.legacy_format.is_none())?;
    Some(format!("The {} scope's lock {differences}.", after.scope))
}

fn describe_fallback_change(before: &AppliedScope, after: &AppliedScope) -> Option<&'static str> {
    match (before.uses_launcher, after.uses_launcher) {
        (false, true) => Some(
            "The fallback is added, so entries call a committed launcher that also works without hookboard.",
        ),
        (true, false) => Some("The fallback is removed, so everyone needs hookboard on PATH."),
        _ => None,
    }
}

fn describe_install_change(before: &AppliedScope, after: &AppliedScope) -> Option<String> {
    if before.lock.install == after.lock.install || after.uses_launcher {
        return None;
    }
    Some(match &after.lock.install {
        Some(command) => format!("A user without hookboard is told to run `{command}`."),
        None => "A user without hookboard is told the default install command.".to_owned(),
    })
}

/// Returns `None` if [`format_missing_program_notice`] describes the change.
fn describe_required_change(before: &AppliedScope, after: &AppliedScope) -> Option<&'static str> {
    if is_required(before) == is_required(after)
        || after.uses_launcher
        || denies_without_program(after)
    {
        return None;
    }
    Some(if is_required(after) {
        "Once a guard or a fail-closed hook is added, its calls are denied without hookboard."
    } else {
        "Without hookboard, calls proceed with a notice, even those of a guard or a fail-closed hook."
    })
}

fn is_required(applied: &AppliedScope) -> bool {
    applied.lock.required.unwrap_or(true)
}

/// Returns whether an entry of `applied` denies its call if hookboard is not installed.
fn denies_without_program(applied: &AppliedScope) -> bool {
    let has_fail_closed_hook = |agent: &agents::AgentSpec, event: Event| {
        let event_dialect = agent.get_event_dialect(event);
        event_dialect.is_some_and(|event_dialect| event_dialect.deny.is_some())
            && (applied.lock.list_hooks(agent.key, event).iter()).any(|hook| hook.fails_closed)
    };
    let mut applied_agents = applied
        .lock
        .agents
        .iter()
        .filter_map(|key| agents::find_by_key(key));
    is_required(applied)
        && !applied.uses_launcher
        && applied_agents.any(|agent| {
            Event::ALL
                .into_iter()
                .any(|event| has_fail_closed_hook(agent, event))
        })
}

fn format_missing_program_notice(applied: &AppliedScope) -> String {
    let (subject, file) = match applied.scope {
        Scope::Project => ("Teammates without hookboard", paths::HOOK_FILE),
        Scope::Local => (
            "An agent without hookboard on its PATH",
            paths::LOCAL_HOOK_FILE,
        ),
        Scope::Global => (
            "An agent without hookboard on its PATH",
            "~/.hookboard/hookboard.yml",
        ),
    };
    let install_clause = match applied.lock.install {
        Some(_) => "`install` has the command that the message suggests, and",
        None => "set `install` to the install command for that message;",
    };
    format!(
        "{subject} will have every call denied that a guard or a fail-closed hook would check, \
         with a message. In {file}, {install_clause} `required: false` lets those calls proceed."
    )
}
