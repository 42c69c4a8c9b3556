//! Checks a built-in guard's policy for errors and warnings.

use super::finding::{Finding, FindingKind, Severity};
use crate::guard::{self};
use crate::model::Hook;
use crate::protocol::BuiltinHook;
use crate::routes::guard::read_policy;
use crate::sources::Project;

pub(super) fn check_guard_policy(
    project: &Project,
    hook: &Hook,
    builtin: &BuiltinHook,
) -> Vec<Finding> {
    let to_finding =
        |severity, kind, error| Finding::from_error(severity, kind, &error).with_hook(hook);
    let validation_result = match project.find_guard_declaration(hook.scope) {
        Some(declaration) if hook.is_inline_guard() => Ok(declaration.warnings.clone()),
        _ => guard::validate_policy(builtin, &|file| read_policy(&project.snapshot, file)),
    };
    match validation_result {
        Ok(warnings) => {
            let to_warning = |policy_warning| {
                to_finding(
                    Severity::Warning,
                    FindingKind::DoubtfulPolicy,
                    policy_warning,
                )
            };
            warnings.into_iter().map(to_warning).collect()
        }
        Err(error) => {
            let fix = format!(
                "correct the file; until then {} uses its last valid policy, or denies every tool call if it has none",
                builtin.guard_id()
            );
            vec![to_finding(
                Severity::Error,
                FindingKind::BrokenPolicy,
                error.with_hint(fix),
            )]
        }
    }
}
