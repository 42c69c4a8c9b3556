//! Lists the packages of a scope for its lock, and reports those whose location is unknown or ambiguous.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::base::{Error, home_state};
use crate::model::{Group, HookSource};
use crate::packages::PackageOrigin;
use crate::packages::inventory::Inventory;
use crate::protocol::Scope;
use crate::sources::{Project, package_index};
use crate::store::{Snapshot, paths};

/// Returns the origin and the content hash of each enabled package of `scope`, by ID. Both come from the
/// stored inventory alone, so they depend on neither the checkout nor the version of hookboard.
pub(super) fn list_packages(project: &Project, scope: Scope) -> BTreeMap<String, Value> {
    let describe_package = |group: &Group| {
        let mut entry = json!({});
        let directory = paths::get_group_directory(group);
        if let Some(inventory) = Inventory::read_stored(&project.snapshot, directory) {
            let origin = PackageOrigin {
                sha256: None,
                ..inventory.origin.clone().unwrap_or_default()
            };
            entry = json!(origin);
            entry["hash"] = inventory.compute_content_hash().into();
        }
        (group.id.to_string(), entry)
    };
    let groups = project.groups.iter();
    groups
        .filter(|group| group.is_package() && group.scope == scope && group.enabled)
        .map(describe_package)
        .collect()
}

fn suggest_local_package_fix(snapshot: &Snapshot) -> String {
    let fix = "add it with `hookboard add SOURCE --local`, or delete it from the list";
    match home_state::list_former_state_directories(snapshot.root_path()).first() {
        Some(directory) => format!(
            "the project was moved, so copy the contents of {} to {}; or {fix}",
            directory.display(),
            snapshot.location().shared_directory.display()
        ),
        None => fix.to_owned(),
    }
}

/// Returns an error for each package of `scope` that is missing, or is installed in two directories.
pub(super) fn check_package_locations(project: &Project, scope: Scope) -> Vec<Error> {
    let snapshot = &project.snapshot;
    if scope == Scope::Local {
        let mut names = package_index::list_local_names(snapshot, project.scope);
        names.retain(|name| package_index::find_local_package(snapshot, name).is_none());
        let build_error = |name: &String| {
            let cause = format!("lists `{name}` under `packages`, but it is not installed");
            Error::in_file(paths::LOCAL_HOOK_FILE, cause)
                .with_hint(suggest_local_package_fix(snapshot))
        };
        return names.iter().map(build_error).collect();
    }
    let groups = project.get_non_extension_groups();
    let mut errors = Vec::new();
    for group in groups.iter().filter(|group| group.is_package()) {
        let legacy_directory = format!("{}/{}", paths::LEGACY_PLUGINS, group.id);
        let is_read = |other: &Group| paths::is_inside(&other.file, &legacy_directory);
        if !groups.iter().any(is_read)
            && package_index::find_declaration_file(snapshot, HookSource::Claude, &legacy_directory)
                .is_some()
        {
            let directory = paths::get_group_directory(group);
            let cause = format!("is a second copy of the plugin in {directory}");
            errors.push(Error::in_file(legacy_directory, cause).with_hint("delete one of them"));
        }
    }
    errors
}
