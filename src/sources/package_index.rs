//! Finds the directories of the installed packages.

use std::sync::Arc;

use crate::edit::{Format, Node};
use crate::model::HookSource;
use crate::protocol::Scope;
use crate::store::{Snapshot, paths};

/// The suffix of the id of a local package while a project package has its name. Both packages then run.
pub const LOCAL_ID_SUFFIX: &str = ".local";

pub(crate) struct LocalPackage {
    pub id: Arc<str>,
    pub source: HookSource,
    pub directory: String,
}

/// Returns the file that declares the hooks of the package in `directory`, or `None` if there is no package.
pub(crate) fn find_declaration_file(
    snapshot: &Snapshot,
    source: HookSource,
    directory: &str,
) -> Option<String> {
    let names: &[&str] = match source {
        HookSource::Extension => &[paths::EXTENSION_MANIFEST_FILE],
        _ => &[paths::PLUGIN_HOOKS_FILE, paths::PLUGIN_MANIFEST_FILE],
    };
    let mut candidates = names.iter().map(|name| format!("{directory}/{name}"));
    candidates.find(|path| snapshot.exists(path))
}

/// Returns the names under `packages` in the local hook file. That file's reader reports its errors.
pub(crate) fn list_local_names(snapshot: &Snapshot, root_scope: Scope) -> Vec<String> {
    let document = snapshot.parse_document(paths::LOCAL_HOOK_FILE, Format::Yaml);
    let Some(document) = document.ok().filter(|_| root_scope != Scope::Global) else {
        return Vec::new();
    };
    let items = document.get_list_field(&document.root, "packages");
    let names = items.into_iter().flatten().filter_map(Node::as_str);
    let mut names = Vec::from_iter(names.map(str::to_owned));
    names.sort();
    names.dedup();
    names
}

/// Returns the local package `name`: in the state directory, or else where format 2 stored it.
pub(crate) fn find_local_package(snapshot: &Snapshot, name: &str) -> Option<LocalPackage> {
    use HookSource::{Claude, Extension};
    if name.starts_with('.') || name.contains('/') || !paths::is_safe_relative(name) {
        return None;
    }
    let layout = snapshot.layout();
    let locate = |source, scope| (source, layout.get_package_directory(source, scope, name));
    let has_package = |(source, directory): &(HookSource, String)| {
        find_declaration_file(snapshot, *source, directory).is_some()
    };
    let legacy_plugin = (Claude, format!("{}/{name}", paths::LEGACY_PLUGINS));
    let project_extension = locate(Extension, Scope::Project);
    let candidates = [
        locate(Extension, Scope::Local),
        locate(Claude, Scope::Local),
        legacy_plugin.clone(),
        project_extension.clone(),
    ];
    let (source, directory) = candidates.into_iter().find(has_package)?;
    let has_project_package = [
        locate(Claude, Scope::Project),
        legacy_plugin,
        project_extension,
    ]
    .iter()
    .any(|candidate| candidate.1 != directory && has_package(candidate));
    let suffix = if has_project_package {
        LOCAL_ID_SUFFIX
    } else {
        ""
    };
    Some(LocalPackage {
        id: format!("{name}{suffix}").into(),
        source,
        directory,
    })
}

/// Returns the local packages of the kind `source`.
pub(crate) fn list_local_packages(
    snapshot: &Snapshot,
    source: HookSource,
    root_scope: Scope,
) -> Vec<LocalPackage> {
    list_local_names(snapshot, root_scope)
        .iter()
        .filter_map(|name| find_local_package(snapshot, name))
        .filter(|package| package.source == source)
        .collect()
}
