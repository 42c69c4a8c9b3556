//! Stages the removal of a package, a guard, a hook or the sharing of a file.

use std::sync::Arc;

use crate::base::{Error, Result};
use crate::packages::install;
use crate::protocol::Scope;
use crate::sources::{Project, inline};
use crate::store::paths;

impl Project {
    pub(super) fn remove_by_id(&mut self, id: &str) -> Result<()> {
        if let Some(hook_file) = self
            .hook_files
            .iter()
            .find(|file| file.shared_files.iter().any(|path| path == id))
        {
            let scope = hook_file.scope;
            return self
                .edit_and_reload_hooks(|snapshot, _| inline::set_shared(snapshot, scope, false));
        }
        if let Some(group) = self.find_group(id).filter(|group| group.is_inline_guard()) {
            return self.remove_guard(group.scope);
        }
        if let Some(group) = self
            .find_group(id)
            .filter(|group| group.is_package())
            .cloned()
        {
            self.remove_extension_overrides(id);
            return self.edit_and_reload(|snapshot, project| {
                install::uninstall_package(snapshot, &group)?;
                super::mutes::remove_mutes_for_id(snapshot, project, id)?;
                if group.scope != Scope::Local {
                    return Ok(());
                }
                let name = paths::get_package_name(paths::get_group_directory(&group));
                inline::set_local_package(snapshot, name, false)
            });
        }
        let hook = self
            .find_hook(id)
            .ok_or_else(|| self.unknown_id_error(id))?;
        if !hook.is_inline_command() {
            let hint = format!("disable it with `hookboard disable {id}`");
            return Err(Error::new(format!("{id} cannot be removed individually")).with_hint(hint));
        }
        let scope = hook.scope;
        self.edit_and_reload(|snapshot, project| {
            inline::remove_hook(snapshot, scope, id)?;
            super::mutes::remove_mutes_for_id(snapshot, project, id)
        })
    }

    fn remove_extension_overrides(&mut self, extension: &str) {
        let prefix = format!("speckit.{extension}.");
        for index in 0..self.agents.len() {
            let Ok(mut overrides) = self.agents[index].overrides.as_ref().clone() else {
                continue;
            };
            let mut extension_bindings = self.resolve_bindings(&overrides);
            extension_bindings.retain(|binding| binding.hook.group.as_deref() == Some(extension));
            overrides.remove_matching(|options| {
                options.id.starts_with(&prefix)
                    || extension_bindings
                        .iter()
                        .any(|binding| options.has_key(binding.hook.event, &binding.hook.id))
            });
            self.agents[index].overrides = Arc::new(Ok(overrides));
        }
    }
}
