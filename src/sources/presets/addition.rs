//! Adds hooks that use presets to a `hookboard.yml`.

use super::{PRESET_KEY, find_preset};
use crate::base::Result;
use crate::model::HookFields;
use crate::protocol::Scope;
use crate::sources::{Project, inline};
use crate::store::Snapshot;

/// Returns whether a hook of `scope` uses the preset `name`. A project hook also counts for the local scope.
pub fn is_preset_used(project: &Project, scope: Scope, name: &str) -> bool {
    project.iter_hooks().any(|hook| {
        hook.preset.as_deref() == Some(name) && (hook.scope == scope || scope == Scope::Local)
    })
}

/// Adds a hook for each preset in `names` that is not in use. The hook's id is the preset's name.
pub(crate) fn add_presets(
    snapshot: &mut Snapshot,
    project: &Project,
    scope: Scope,
    names: &[String],
) -> Result<()> {
    for name in names {
        find_preset(name)?.validate_scope(scope)?;
        if !is_preset_used(project, scope, name) {
            let fields = HookFields::from_iter([(PRESET_KEY.to_owned(), name.as_str().into())]);
            inline::add_hook(snapshot, project, scope, name, &fields).map_err(|error| {
                error.with_hint(format!(
                    "rename that hook, or add one with another id and `{PRESET_KEY}: {name}`"
                ))
            })?;
        }
    }
    Ok(())
}
