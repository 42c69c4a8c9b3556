//! Stages changes to the `guard` key of a hook file.

use super::change::Change;
use crate::base::Result;
use crate::model::Mute;
use crate::protocol::{PROJECT_GUARD, Scope};
use crate::sources::{Project, inline, speckit};

impl Project {
    /// Returns the change that adding `source` to `scope` makes, if it writes the `guard` key instead of
    /// installing a package.
    pub fn build_guard_change(&self, scope: Scope, source: &str) -> Option<Change> {
        let is_installed = self
            .find_extension(PROJECT_GUARD)
            .is_some_and(|extension| extension.scope == scope);
        let prefers_extension = scope == Scope::Project
            && speckit::is_in_use(&self.snapshot)
            && self.find_guard_declaration(scope).is_none();
        (source == PROJECT_GUARD && !is_installed && !prefers_extension)
            .then_some(Change::AddGuard { scope })
    }

    /// Enables or disables the guard of `scope`, and declares it if necessary. A guard with a policy is
    /// disabled by a mute, because `false` would replace the policy.
    pub(super) fn set_guard_enabled(&mut self, scope: Scope, enabled: bool) -> Result<()> {
        let has_policy = self
            .find_guard_declaration(scope)
            .is_some_and(|declaration| declaration.flag.is_none());
        if !has_policy {
            self.edit_and_reload_hooks(|snapshot, _| {
                inline::set_guard(snapshot, scope, Some(enabled))
            })?;
        }
        let mute = Mute::for_id(inline::get_guard_id(scope));
        let needs_mute = has_policy && !enabled;
        if self.get_mutes(scope).contains(&mute) != needs_mute {
            self.set_muted(scope, &mute, needs_mute)?;
        }
        Ok(())
    }

    pub(super) fn remove_guard(&mut self, scope: Scope) -> Result<()> {
        self.edit_and_reload(|snapshot, project| {
            super::mutes::remove_mutes_for_id(snapshot, project, inline::get_guard_id(scope))?;
            inline::set_guard(snapshot, scope, None)
        })
    }
}
