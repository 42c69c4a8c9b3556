//! The `guard` key of a hook file, which declares project-guard without an extension.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::read::reject_duplicate_keys;
use super::write::edit_hook_file;
use super::{HookFileSettings, get_hook_file_path};
use crate::base::{Error, Result};
use crate::edit::Document;
use crate::guard;
use crate::model::{Group, GroupContents, Hook, HookSource, Mute, SourceLocation};
use crate::protocol::{Action, BuiltinHook, Event, PROJECT_GUARD, Scope};
use crate::sources::Project;
use crate::sources::package_index::LOCAL_ID_SUFFIX;
use crate::store::Snapshot;

pub(super) const GUARD_KEY: &str = "guard";
const LOCAL_GUARD_ID: &str = "project-guard.local";
/// The id of the group of a project's or a global guard while an extension has the id `project-guard`.
const ALTERNATIVE_GUARD_ID: &str = "project-guard.key";

/// The value of the `guard` key.
#[derive(Debug)]
pub struct GuardDeclaration {
    /// The policy as declared. It is empty for `true` and `false`.
    policy: Arc<Map<String, Value>>,
    /// The value, if it is a boolean.
    pub flag: Option<bool>,
    /// Warnings about items of the policy that are valid but probably unintended.
    pub warnings: Vec<Error>,
    line: usize,
}

/// Returns the id of the guard of `scope`, which is also the prefix of the ids of its hooks.
pub fn get_guard_id(scope: Scope) -> &'static str {
    match scope {
        Scope::Local => LOCAL_GUARD_ID,
        Scope::Project | Scope::Global => PROJECT_GUARD,
    }
}

pub(super) fn read_guard(document: &Document) -> Result<Option<GuardDeclaration>> {
    let members = document.root.effective_members();
    let Some(member) = members.iter().find(|member| member.key == GUARD_KEY) else {
        return Ok(None);
    };
    let node = &member.value;
    let mut declaration = GuardDeclaration {
        policy: Arc::default(),
        flag: node.as_bool(),
        warnings: Vec::new(),
        line: document.line_counter().line_at(member.start_offset()),
    };
    match node.to_value() {
        Value::Object(policy) => {
            reject_duplicate_keys(document, node)?;
            declaration.warnings = guard::validate_inline_policy(document, node)?;
            declaration.policy = Arc::new(policy);
        }
        // A policy whose keys are all commented out is null, and must not disable the guard.
        Value::Null | Value::Bool(_) => {}
        _ => return Err(document.type_error(node, "`guard`", "true, false or a mapping")),
    }
    Ok(Some(declaration))
}

/// Returns a group for each of `hook_files` that has a `guard` key. `file_groups` hold the files' hooks.
pub(super) fn build_guard_groups(
    hook_files: &[HookFileSettings],
    extensions: &[Group],
    file_groups: &[Group],
) -> Vec<Group> {
    let is_local_package = |id: &str| {
        let mut packages = hook_files.iter().flat_map(|file| &file.packages);
        packages.any(|package| package == id)
    };
    let extension_scope = match extensions.iter().find(|group| *group.id == *PROJECT_GUARD) {
        Some(_) if is_local_package(PROJECT_GUARD) => Some(Scope::Local),
        extension => extension.map(|group| group.scope),
    };
    let build_group = |hook_file: &HookFileSettings| {
        let (scope, declaration) = (hook_file.scope, hook_file.guard.as_ref()?);
        let id: Arc<str> = match get_guard_id(scope) {
            PROJECT_GUARD if extension_scope.is_some() => ALTERNATIVE_GUARD_ID.into(),
            id => id.into(),
        };
        let location = SourceLocation {
            file: get_hook_file_path(scope).into(),
            line: declaration.line,
        };
        let contents = match find_conflict(scope, extension_scope, file_groups) {
            Some(error) => Err(Error {
                file: Some(location.file.to_string()),
                line: Some(location.line),
                ..error
            }),
            None => Ok(GroupContents {
                name: PROJECT_GUARD.to_owned(),
                hooks: build_hooks(hook_file, declaration, &id, &location),
                ..GroupContents::default()
            }),
        };
        let is_enabled = declaration.flag != Some(false)
            && !hook_file.muted.contains(&Mute::for_id(get_guard_id(scope)));
        Some(Group {
            id,
            source: HookSource::Inline,
            scope,
            file: location.file,
            enabled: is_enabled || contents.is_err(),
            contents: Arc::new(contents),
        })
    };
    hook_files.iter().filter_map(build_group).collect()
}

/// Returns an error if the guard of `scope` conflicts with the extension or with the id of a hook.
fn find_conflict(
    scope: Scope,
    extension_scope: Option<Scope>,
    file_groups: &[Group],
) -> Option<Error> {
    if extension_scope == Some(scope) {
        let scope_flag = match scope {
            Scope::Project => String::new(),
            _ => format!(" --{scope}"),
        };
        let cause = format!("`guard` conflicts with the installed extension {PROJECT_GUARD}");
        return Some(Error::new(cause).with_hint(format!(
            "delete this key, or remove the extension with `hookboard remove {PROJECT_GUARD}{scope_flag}`"
        )));
    }
    let id = get_guard_id(scope);
    let has_id = |group: &&Group| group.hooks().iter().any(|hook| hook.id == id);
    let file = &file_groups.iter().find(has_id)?.file;
    let cause = format!("the guard's id `{id}` is already used by a hook in {file}");
    Some(Error::new(cause).with_hint("give that hook another id"))
}

fn build_hooks(
    hook_file: &HookFileSettings,
    declaration: &GuardDeclaration,
    group_id: &Arc<str>,
    location: &SourceLocation,
) -> Vec<Arc<Hook>> {
    let build_hook = |(name, event): (&str, Event)| {
        let id = format!("{}.{name}", get_guard_id(hook_file.scope));
        let action = Action::Guard(BuiltinHook {
            name: format!("{PROJECT_GUARD}/{name}"),
            directory: String::new(),
            policy: Some(declaration.policy.clone()),
        });
        Arc::new(Hook {
            scope: hook_file.scope,
            group: Some(group_id.clone()),
            normalized: true,
            fails_closed: event == Event::PreToolUse,
            enabled: !hook_file.muted.contains(&Mute::for_id(&id)),
            location: Some(location.clone()),
            ..Hook::new(HookSource::Inline, event, &id, Ok(action))
        })
    };
    [
        ("context", Event::SessionStart),
        ("check", Event::PreToolUse),
    ]
    .map(build_hook)
    .into()
}

/// Sets the `guard` key of `scope` to `flag`, or removes the key if `flag` is `None`.
pub(crate) fn set_guard(snapshot: &mut Snapshot, scope: Scope, flag: Option<bool>) -> Result<()> {
    edit_hook_file(snapshot, scope, |document, patch| {
        match flag {
            Some(flag) => patch.set_path(&document.root, &[GUARD_KEY], flag.into()),
            None => patch.remove_key(&document.root, GUARD_KEY),
        }
        Ok(())
    })
}

impl Project {
    pub fn find_guard_declaration(&self, scope: Scope) -> Option<&GuardDeclaration> {
        self.find_hook_file(scope)?.guard.as_ref()
    }

    /// Returns the id of the group that `project-guard` refers to, or `id` itself if it is another id. The
    /// local guard is chosen if `is_local` is set or no other exists. So is a local package that has the id of a
    /// project package.
    pub fn resolve_guard_id<'i>(&'i self, id: &'i str, is_local: bool) -> &'i str {
        if is_local
            && let Some(group) = self.find_group(&format!("{id}{LOCAL_ID_SUFFIX}"))
            && group.is_package()
        {
            return &group.id;
        }
        if id != PROJECT_GUARD {
            return id;
        }
        let is_local_extension = |group: &Group| group.scope == Scope::Local;
        let has_local_extension = self.find_extension(id).is_some_and(is_local_extension);
        let candidates = match (is_local, has_local_extension) {
            (true, false) => [LOCAL_GUARD_ID, id],
            (false, true) => [ALTERNATIVE_GUARD_ID, id],
            _ => [id, LOCAL_GUARD_ID],
        };
        let mut ids = candidates.into_iter();
        ids.find(|id| self.find_group(id).is_some()).unwrap_or(id)
    }
}
