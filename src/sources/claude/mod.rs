//! Hooks in Claude Code's format, and user-defined entries in every agent's configuration files.

mod compatibility;
mod config_file;
mod duplicates;
mod entry;
mod extraction;
mod id_generator;
mod mutes;
mod plugin;
mod project_settings;
mod stash;
mod user_defined_hooks;

use super::inline::HookFileSettings;
use crate::base::{Error, Result};
use crate::model::{Group, GroupContents, Hook, HookSource};
use crate::protocol::Scope;
use crate::store::Snapshot;

pub use compatibility::{
    TRANSCRIPT_HOOK_ID, build_transcript_hooks, describe_limitation, get_unsupported_reason,
};
pub use duplicates::find_native_duplicate;
pub(crate) use mutes::{is_orphaned, retarget_mutes};
pub(crate) use plugin::flatten_to_list;
pub use plugin::{list_unloaded_hooks, list_unsupported_components};
pub(crate) use stash::{move_legacy_stash, restore_all_stashed, set_stashed};
pub(crate) use user_defined_hooks::list_shared_entries;

/// Reads the installed plugins and the user-defined hooks in each agent's files, whether shared or not.
/// `scope` is the scope of the root directory. `hook_files` specify which files are shared.
pub(crate) fn read_groups(
    snapshot: &Snapshot,
    scope: Scope,
    hook_files: &[HookFileSettings],
) -> Vec<Group> {
    let environment = project_settings::read_environment(snapshot, scope);
    let mut groups = plugin::read_plugins(snapshot, scope, &environment);
    let mut stashed = Vec::new();
    for &scope in get_scopes_under_root(scope) {
        match stash::read_stash(snapshot, scope) {
            Ok(entries) => stashed.extend(entries),
            Err(error) => {
                let path = stash::find_stash_path(snapshot, scope);
                groups.push(build_broken_group(&path, scope, error));
            }
        }
    }
    for file in config_file::list_config_files(snapshot, scope, &stashed) {
        let is_shared = file.is_claude_file()
            && hook_files.iter().any(|hook_file| {
                hook_file.scope == file.scope && !hook_file.shared_files.is_empty()
            });
        let contents = match user_defined_hooks::read_hooks(
            snapshot,
            &file,
            &stashed,
            is_shared.then(|| &*environment),
        ) {
            Ok(hooks) if hooks.is_empty() && !is_shared => continue,
            Ok(hooks) => Ok(GroupContents {
                name: file.agent.name.to_owned(),
                hooks,
                ..GroupContents::default()
            }),
            Err(error) if is_shared => Err(error),
            // No generated file depends on this one, so its error must not block a plan.
            Err(error) => Ok(GroupContents {
                name: file.agent.name.to_owned(),
                description: format!("Its hooks cannot be listed: {error}"),
                ..GroupContents::default()
            }),
        };
        groups.push(build_file_group(
            &file.path,
            file.get_source(),
            file.scope,
            contents,
        ));
    }
    groups
}

fn get_scopes_under_root(root_scope: Scope) -> &'static [Scope] {
    match root_scope {
        Scope::Global => &[Scope::Global],
        _ => &[Scope::Project, Scope::Local],
    }
}

fn build_broken_group(path: &str, scope: Scope, error: Error) -> Group {
    build_file_group(path, HookSource::Native, scope, Err(error))
}

fn build_file_group(
    path: &str,
    source: HookSource,
    scope: Scope,
    contents: Result<GroupContents>,
) -> Group {
    Group {
        id: path.into(),
        source,
        scope,
        file: path.into(),
        enabled: true,
        contents: contents.into(),
    }
}

/// Returns whether `hook` is a user-defined entry in an agent's file, which is disabled by stashing it.
pub fn is_user_defined_entry(hook: &Hook) -> bool {
    hook.location
        .as_ref()
        .is_some_and(|location| Some(&location.file) == hook.group.as_ref())
        && !hook.native_agents.is_empty()
}

/// Returns whether `hook` stands for a source file that its agent loads as a plugin.
pub fn is_code_file(hook: &Hook) -> bool {
    hook.native_event.as_deref() == Some(entry::CODE_FILE_EVENT)
        && hook.source == HookSource::Native
}
