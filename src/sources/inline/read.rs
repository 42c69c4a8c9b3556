//! Reads each scope's `hookboard.yml`. Any content that would be ignored is reported as an error.

use std::collections::HashSet;
use std::sync::Arc;

use super::{
    HookFileSettings, get_claude_settings_path, get_hook_file_path, guard, hook, test_cases,
};
use crate::agents::{self, AgentSpec};
use crate::base::limits;
use crate::base::{Error, Result};
use crate::edit::{Document, Format, Node};
use crate::model::{Group, GroupContents, Hook, HookSource, Mute};
use crate::protocol::Scope;
use crate::store::{Snapshot, paths};

const COMMON_TOP_LEVEL_KEYS: [&str; 8] = [
    "agents",
    guard::GUARD_KEY,
    "hooks",
    "share",
    "muted",
    "install",
    "required",
    test_cases::TESTS_KEY,
];
const MUTE_KEYS: [&str; 3] = ["id", "agent", "event"];

/// Reads the hook file of `scope` and, in a project, the local one, and returns them with their groups.
/// An invalid local file yields a broken group instead of a fatal error, so it cannot block project hooks.
pub(crate) fn read_hook_files(
    snapshot: &Snapshot,
    scope: Scope,
    extensions: &[Group],
    fatal_errors: &mut Vec<Error>,
) -> (Vec<HookFileSettings>, Vec<Group>) {
    let (mut hook_files, mut groups) = (Vec::new(), Vec::<Group>::new());
    let scopes: &[Scope] = match scope {
        Scope::Global => &[Scope::Global],
        _ => &[Scope::Project, Scope::Local],
    };
    for &scope in scopes {
        let extension_error = detect_wrong_extension(snapshot, scope);
        if extension_error.is_none() && !snapshot.exists(get_hook_file_path(scope)) {
            continue;
        }
        let project_hooks = groups.first().map_or(&[][..], Group::hooks);
        let result = match extension_error {
            Some(error) => Err(error),
            None => read_hook_file(snapshot, scope, extensions, project_hooks),
        };
        let contents = match result {
            Ok((hook_file, hooks)) => {
                hook_files.push(hook_file);
                Ok(GroupContents {
                    name: get_hook_file_path(scope).to_owned(),
                    hooks,
                    ..GroupContents::default()
                })
            }
            Err(error) if scope == Scope::Local => Err(error),
            Err(error) => {
                fatal_errors.push(error);
                continue;
            }
        };
        if contents
            .as_ref()
            .is_ok_and(|contents| contents.hooks.is_empty())
        {
            continue;
        }
        let file: Arc<str> = get_hook_file_path(scope).into();
        groups.push(Group {
            id: file.clone(),
            source: HookSource::Inline,
            scope,
            file,
            enabled: true,
            contents: Arc::new(contents),
        });
    }
    let guard_groups = guard::build_guard_groups(&hook_files, extensions, &groups);
    (hook_files, [guard_groups, groups].concat())
}

/// Returns an error if the file exists with the extension `.yaml`, whose hooks would silently never run.
fn detect_wrong_extension(snapshot: &Snapshot, scope: Scope) -> Option<Error> {
    let yaml_path = get_hook_file_path(scope).replace(".yml", ".yaml");
    let build_error = || {
        Error::in_file(&yaml_path, "is ignored because of its file extension")
            .with_hint(format!("rename it to {}", get_hook_file_path(scope)))
    };
    snapshot.exists(&yaml_path).then(build_error)
}

fn read_hook_file(
    snapshot: &Snapshot,
    scope: Scope,
    extensions: &[Group],
    project_hooks: &[Arc<Hook>],
) -> Result<(HookFileSettings, Vec<Arc<Hook>>)> {
    let document = snapshot.parse_document(get_hook_file_path(scope), Format::Yaml)?;
    let root = &document.root;
    validate_keys(&document, root, &list_top_level_keys(scope))?;
    let mut hook_file = HookFileSettings {
        scope,
        agents: read_agents(&document, root, "agents")?,
        guard: guard::read_guard(&document)?,
        install: read_install_command(&document)?,
        required: document.get_bool_field(root, "required")?,
        fallback: document.get_bool_field(root, "fallback")?,
        tests: test_cases::read_tests(&document)?,
        ..HookFileSettings::default()
    };
    for (node, file) in read_string_list(&document, root, "share")? {
        if file.trim_start_matches("./") != get_claude_settings_path(scope) {
            let error =
                document.error_at_node(node, format!("`{file}` cannot be shared from this file"));
            return Err(error.with_hint(format!(
                "only `{}` can be shared",
                get_claude_settings_path(scope)
            )));
        }
        hook_file.shared_files = vec![get_claude_settings_path(scope).to_owned()];
    }
    for (_, id) in read_string_list(&document, root, "packages")? {
        hook_file.packages.push(id.to_owned());
    }
    for node in document.get_list_field(root, "muted")? {
        hook_file.muted.push(read_mute(&document, node)?);
    }
    let hooks = read_hooks(snapshot, &document, scope, extensions, project_hooks)?;
    Ok((hook_file, hooks))
}

/// Returns the keys that the hook file of `scope` may have.
pub(crate) fn list_top_level_keys(scope: Scope) -> Vec<&'static str> {
    let scope_keys: &[&str] = match scope {
        Scope::Project => &["fallback"],
        Scope::Local => &["packages"],
        Scope::Global => &[],
    };
    [&COMMON_TOP_LEVEL_KEYS, scope_keys].concat()
}

/// Reads the `install` key. It is repeated in every entry, so it must be one short line.
fn read_install_command(document: &Document) -> Result<Option<String>> {
    let Some(node) = document.get_field(&document.root, "install")? else {
        return Ok(None);
    };
    let Some(command) = node.as_str().map(str::trim) else {
        return Err(document.type_error(node, "`install`", "a string"));
    };
    if !(1..=limits::MAX_INSTALL_COMMAND_BYTES).contains(&command.len())
        || command.contains(char::is_control)
    {
        let cause = format!(
            "`install` must be one line of 1 to {} bytes",
            limits::MAX_INSTALL_COMMAND_BYTES
        );
        let hint = "give the command that installs hookboard, or the path of a script that does";
        return Err(document.error_at_node(node, cause).with_hint(hint));
    }
    Ok(Some(command.to_owned()))
}

fn read_hooks(
    snapshot: &Snapshot,
    document: &Document,
    scope: Scope,
    extensions: &[Group],
    project_hooks: &[Arc<Hook>],
) -> Result<Vec<Arc<Hook>>> {
    let Some(hooks_map) = document.get_map_field(&document.root, "hooks")? else {
        return Ok(Vec::new());
    };
    reject_duplicate_keys(document, hooks_map)?;
    let mut line_counter = document.line_counter();
    let mut hooks = Vec::new();
    for item in hooks_map.effective_members() {
        let hook = hook::read_hook(
            snapshot,
            document,
            item,
            scope,
            line_counter.line_at(item.start_offset()),
        )?;
        let duplicate_id_error = |owner: &str| {
            let error = Error::new(format!("the id `{}` is already used by {owner}", hook.id));
            Err(document.locate_error(
                error.with_hint("give this hook another id"),
                item.start_offset(),
            ))
        };
        if extensions
            .binary_search_by(|group| (*group.id).cmp(&hook.id))
            .is_ok()
        {
            return duplicate_id_error("an extension");
        }
        match project_hooks
            .iter()
            .find(|project_hook| project_hook.id == hook.id)
        {
            // A local hook that has an equivalent project hook is dropped, so that it runs only once.
            Some(project_hook) if project_hook.enabled && project_hook.is_equivalent_to(&hook) => {}
            Some(_) => {
                return duplicate_id_error(&format!("a different hook in {}", paths::HOOK_FILE));
            }
            None => hooks.push(Arc::new(hook)),
        }
    }
    Ok(hooks)
}

/// Parses a mute: either an id, or a mapping that restricts the mute to an agent or an event.
pub(crate) fn read_mute(document: &Document, node: &Node) -> Result<Mute> {
    if let Some(id) = node.as_str() {
        return Ok(Mute::for_id(id));
    }
    validate_keys(document, document.expect_map(node, "a mute")?, &MUTE_KEYS)?;
    let locate_error = |error| document.locate_error(error, node.start_offset());
    let mut mute = Mute {
        id: document.get_string_field(node, "id")?.map(str::to_owned),
        ..Mute::default()
    };
    if let Some(key) = document.get_string_field(node, "agent")? {
        mute.agent = Some(agents::find_by_name(&key.to_lowercase()).map_err(locate_error)?);
    }
    if let Some(name) = document.get_string_field(node, "event")? {
        mute.event = Some(name.to_lowercase().parse().map_err(locate_error)?);
    }
    if mute == Mute::default() {
        return Err(locate_error(
            Error::new("this mute has no target")
                .with_hint("give it an `id`, an `agent` or an `event`"),
        ));
    }
    Ok(mute)
}

pub(super) fn read_agents(
    document: &Document,
    parent: &Node,
    key: &str,
) -> Result<Vec<&'static AgentSpec>> {
    let mut listed_agents = Vec::new();
    for (node, name) in read_string_list(document, parent, key)? {
        let agent = agents::find_by_name(&name.to_lowercase());
        listed_agents
            .push(agent.map_err(|error| document.locate_error(error, node.start_offset()))?);
    }
    Ok(listed_agents)
}

/// Reads `key` as a list of strings. A single string counts as a list with one element.
pub(super) fn read_string_list<'n>(
    document: &Document,
    parent: &'n Node,
    key: &str,
) -> Result<Vec<(&'n Node, &'n str)>> {
    let nodes = match document.get_field(parent, key)? {
        Some(list) if list.is_list() => list.elements().collect(),
        other => Vec::from_iter(other),
    };
    let mut strings = Vec::new();
    for node in nodes {
        let Some(text) = node.as_str() else {
            return Err(document.type_error(node, &format!("an item of `{key}`"), "a string"));
        };
        strings.push((node, text.trim()));
    }
    Ok(strings)
}

pub(super) fn validate_keys(document: &Document, map: &Node, known_keys: &[&str]) -> Result<()> {
    document.reject_unknown_keys(map, known_keys)?;
    reject_duplicate_keys(document, map)
}

/// Rejects a duplicate key in `map`. YAML keeps the last occurrence and silently drops the others.
pub(super) fn reject_duplicate_keys(document: &Document, map: &Node) -> Result<()> {
    let mut seen = HashSet::new();
    for item in map.items() {
        if !seen.insert(&item.key) {
            let error = Error::new(format!(
                "duplicate key `{}`: only the last one would take effect",
                item.key
            ));
            return Err(document.locate_error(
                error.with_hint("rename one, or merge the two"),
                item.start_offset(),
            ));
        }
    }
    Ok(())
}
