//! Describes the upgrade of scopes that an older hookboard wrote.

use crate::plan::{Plan, PlanGoal};
use crate::protocol::Scope;
use crate::routes::AppliedScope;
use crate::sources::claude::TRANSCRIPT_HOOK_ID;
use crate::store::legacy::manifest::is_legacy_manifest;
use crate::store::paths;

/// Returns a sentence if `plan` upgrades any scope from format 1 or 2.
pub(super) fn describe_upgrade(plan: &Plan) -> Option<String> {
    let mut scopes = plan.project.list_scopes();
    scopes.retain(|scope| {
        let manifest_path = paths::get_legacy_manifest_path(*scope);
        let mut changes = plan.changes.iter();
        changes.any(|change| {
            change.path == manifest_path
                && is_legacy_manifest(change.before.as_ref())
                && !is_legacy_manifest(change.after.as_ref())
        })
    });
    let subject = match scopes.as_slice() {
        _ if plan.goal != PlanGoal::Apply => return None,
        [] => return None,
        [scope] => format!("the {scope} scope"),
        _ => "the project and your local scope".to_owned(),
    };
    let requirement = match scopes[0] {
        Scope::Project => "Everyone who changes its hooks needs this version, and so does CI.",
        _ => "Its entries need hookboard on PATH.",
    };
    Some(format!(
        "Upgrades {subject} from an older hookboard. {requirement}"
    ))
}

/// Returns whether a scope in format 2 already runs the transcript hook, which its first lock then does not add.
pub(super) fn has_legacy_transcript_hook(plan: &Plan) -> bool {
    plan.project.list_scopes().into_iter().any(|scope| {
        let applied = AppliedScope::read_from_disk(&plan.project.snapshot, scope);
        let mut hooks = applied.lock.hooks.values().flatten();
        applied.legacy_format.is_some() && hooks.any(|hook| hook.id == TRANSCRIPT_HOOK_ID)
    })
}
