//! Describes changes to the policy files of the guard extensions.

use serde_json::{Map, Value};

use super::differences::describe_differences;
use crate::guard;
use crate::plan::{FileChange, Plan, PlanGoal};
use crate::protocol::{Action, BuiltinHook};
use crate::routes::guard::read_policy;
use crate::store::{Snapshot, paths};

/// Returns whether `change` edits the user's policy file of a guard extension.
pub(super) fn is_policy_edit(change: &FileChange) -> bool {
    let ids = crate::protocol::GUARD_IDS;
    change.is_update()
        && ids
            .iter()
            .any(|id| change.path.ends_with(&format!("/{id}-config.yml")))
}

pub(super) fn describe_policy_changes(plan: &Plan) -> Vec<String> {
    let mut builtins: Vec<(&BuiltinHook, bool)> = Vec::new();
    for table in &plan.tables {
        for hook in table.routes.values().flat_map(|route| &route.hooks) {
            if let Some(Action::Guard(builtin)) = &hook.action
                && builtin.policy.is_none()
                && builtins
                    .iter()
                    .all(|(known, _)| known.directory != builtin.directory)
            {
                builtins.push((builtin, table.entry_options.uses_launcher));
            }
        }
    }
    let describe = |(builtin, has_fallback)| describe_policy_change(plan, builtin, has_fallback);
    builtins.into_iter().filter_map(describe).collect()
}

/// The runner reads a policy file directly, so after a manual edit only the fallback's keyword filter has the
/// policy that was last applied.
fn describe_policy_change(
    plan: &Plan,
    builtin: &BuiltinHook,
    has_fallback: bool,
) -> Option<String> {
    let id = builtin.guard_id();
    let filter_path = format!("{}/screens/{id}.json", paths::MANAGED_DIRECTORY);
    let filter_change = (plan.changes.iter())
        .find(|change| has_fallback && plan.goal == PlanGoal::Apply && change.path == filter_path);
    let mut package_changes = (plan.changes.iter())
        .filter(|change| paths::is_inside(&change.path, &builtin.directory))
        .peekable();
    if filter_change.is_none() {
        package_changes.peek()?;
    }
    let [old_filter, new_filter] = [
        filter_change.and_then(|change| change.before.as_ref()),
        filter_change.and_then(|change| change.after.as_ref()),
    ]
    .map(|content| serde_json::from_slice::<Value>(&content?.bytes).ok());
    let applied_values =
        (old_filter.as_ref()).and_then(|filter| filter["policy"].as_object().cloned());
    let old_values = applied_values
        .or_else(|| read_values(&plan.project.snapshot.without_staged_files(), builtin));
    let new_values = read_values(&plan.build_resulting_snapshot(), builtin);
    if let Some((old, new)) = old_values.as_ref().zip(new_values.as_ref())
        && let Some(differences) = describe_differences(old, new)
    {
        return Some(format!("The policy of {id} {differences}."));
    }
    if let Some(change) = package_changes.find(|change| is_policy_edit(change)) {
        return Some(match old_values == new_values {
            true => format!("{} is rewritten, with the same rules.", change.path),
            false => format!("The policy of {id} changes."),
        });
    }
    // The policy is invalid on one side, or a version that stored only its lines wrote the filter.
    let (old_filter, new_filter) = old_filter.zip(new_filter)?;
    ((old_filter["policy"].is_null() || new_filter["policy"].is_null())
        && old_filter["policy_lines"] != new_filter["policy_lines"])
        .then(|| format!("The policy of {id} has changed since the last apply."))
}

fn read_values(snapshot: &Snapshot, builtin: &BuiltinHook) -> Option<Map<String, Value>> {
    guard::read_policy_values(builtin, &|file| read_policy(snapshot, file)).ok()
}
