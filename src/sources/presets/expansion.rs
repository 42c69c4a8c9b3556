//! Expands a hook's `use` key to the keys of its preset.

use serde_json::Value;

use super::{PRESET_KEY, find_preset, pins};
use crate::base::{Error, Result};
use crate::edit::{Document, Node};
use crate::model::HookFields;
use crate::protocol::{Event, Scope};
use crate::runtime::preset_commands::FILES_SEPARATOR;
use crate::sources::inline::ACTION_KEYS;
use crate::store::Snapshot;

const EXEC_COMMAND: &str = "hookboard exec";
/// The commands that behave differently in a global hook.
const SCOPED_COMMANDS: [&str; 2] = [EXEC_COMMAND, "hookboard record"];

/// Returns the name of the preset that `hook` uses, and `hook` with each of the preset's keys that it does not
/// override. Those keys are located at the value of `use`, so that an error in one has that line.
pub(crate) fn expand_hook(
    snapshot: &Snapshot,
    document: &Document,
    hook: &Node,
    scope: Scope,
) -> Result<Option<(String, Node)>> {
    if scope == Scope::Global {
        reject_project_tools(document, hook)?;
    }
    let (Some(name), Some(name_node)) = (
        document.get_string_field(hook, PRESET_KEY)?,
        hook.get(PRESET_KEY),
    ) else {
        return Ok(None);
    };
    let (name, offset) = (name.trim().to_lowercase(), name_node.start_offset());
    let defaults = select_defaults(snapshot, &name, hook, scope)
        .map_err(|error| document.locate_error(error, offset))?;
    Ok(Some((name, hook.with_default_members(defaults, offset))))
}

/// Fails if the `run` command of the global `hook` would look for a tool in the repository.
fn reject_project_tools(document: &Document, hook: &Node) -> Result<()> {
    let Some(node) = hook.get("run") else {
        return Ok(());
    };
    let mut arguments = node
        .as_str()
        .unwrap_or_default()
        .split(EXEC_COMMAND)
        .skip(1);
    if arguments.all(|rest| rest.trim_start().starts_with("--global")) {
        return Ok(());
    }
    let cause = format!(
        "`{EXEC_COMMAND}` cannot be global: in any repository, it would run its .venv or node_modules"
    );
    let hint = format!("use `{EXEC_COMMAND} --global`, which runs only a tool on PATH");
    Err(document.error_at_node(node, cause).with_hint(hint))
}

/// Returns the keys of the preset `name` that apply to `hook`.
fn select_defaults(
    snapshot: &Snapshot,
    name: &str,
    hook: &Node,
    scope: Scope,
) -> Result<HookFields> {
    let has_value = |key: &str| hook.get(key).is_some_and(|node| !node.is_null());
    let mut defaults = pins::resolve_pin(snapshot, name, scope)?.hook;
    defaults.retain(|key, _| hook.get(key).is_none());
    if ACTION_KEYS.into_iter().any(has_value) {
        defaults.retain(|key, _| !ACTION_KEYS.contains(&key.as_str()));
    }
    // A preset's `paths` select changed files. Before a command such as `git push` they would never match.
    let event = hook.get_str("event").and_then(|name| name.parse().ok());
    if has_value("commands") && matches!(event, Some(Event::PreToolUse | Event::PermissionRequest))
    {
        defaults.shift_remove("paths");
    }
    let has_paths = has_value("paths") || defaults.contains_key("paths");
    if let Some(Value::String(command_line)) = defaults.get_mut("run") {
        if command_line.contains(FILES_SEPARATOR) && !has_paths {
            let cause = format!("the preset `{name}` runs on files, but this hook has no `paths`");
            return Err(Error::new(cause).with_hint("add `paths`, or write your own `run` command"));
        }
        if scope == Scope::Global {
            find_preset(name)?.validate_scope(scope)?;
            for command in SCOPED_COMMANDS {
                *command_line = command_line.replace(command, &format!("{command} --global"));
            }
        }
    }
    Ok(defaults)
}
