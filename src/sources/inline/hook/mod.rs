//! Parses and validates one hook of a `hookboard.yml`.

mod action;
mod conditions;
mod patterns;

use std::sync::Arc;

use super::literal::reject_dropped_property;
use super::read::{read_agents, validate_keys};
use crate::agents::parse_matcher;
use crate::base::paths::is_absolute_on_any_platform;
use crate::base::{Error, Result};
use crate::edit::{Document, Node, NodeItem};
use crate::model::{
    Hook, HookFields, HookSource, OVERRIDABLE_FIELDS, SourceLocation, validate_field,
};
use crate::protocol::{Action, Event, Protocol, Scope};
use crate::sources::presets;
use crate::store::Snapshot;
pub use action::ACTION_KEYS;
pub use conditions::is_key_supported_at;

/// The keys of a hook, in the order in which they are written.
pub const HOOK_KEYS: [&str; 18] = [
    "use",
    "event",
    "matcher",
    "commands",
    "paths",
    "text",
    "branches",
    "cwd",
    "run",
    "deny",
    "ask",
    "context",
    "timeout",
    "subagent",
    "payload",
    "on_failure",
    "except",
    "enabled",
];
/// The keys that only a `run` command can have.
pub const PROCESS_KEYS: [&str; 3] = ["cwd", "timeout", "payload"];

const MAX_ID_LENGTH: usize = 64;

/// Validates a hook's `id`. Ids appear in the agents' entries, so they must have no shell metacharacters.
pub fn validate_hook_id(id: &str) -> Result<()> {
    let has_valid_characters = id
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    if has_valid_characters
        && id.len() <= MAX_ID_LENGTH
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
    {
        return Ok(());
    }
    let hint = format!("use up to {MAX_ID_LENGTH} letters, digits, hyphens and underscores");
    Err(Error::new(format!(
        "invalid hook id `{}`",
        crate::base::text::truncate_chars(id, 80)
    ))
    .with_hint(hint))
}

pub(super) fn read_hook(
    snapshot: &Snapshot,
    document: &Document,
    item: &NodeItem,
    scope: Scope,
    line: usize,
) -> Result<Hook> {
    let (id, node) = (&item.key, &item.value);
    validate_hook_id(id).map_err(|error| document.locate_error(error, item.start_offset()))?;
    if !node.is_map() {
        let error = Error::new(format!(
            "the hook `{id}` must be a mapping, but is {}",
            node.describe_type()
        ));
        let hint = "add the keys `event` and `run`, indented below its id";
        return Err(document.locate_error(error.with_hint(hint), item.start_offset()));
    }
    reject_split_text(document, node)?;
    validate_keys(document, node, &HOOK_KEYS)?;
    for member in node.effective_members() {
        reject_dropped_property(document, &member.value, &member.key)?;
    }
    let (preset, expanded_node) = presets::expand_hook(snapshot, document, node, scope)?.unzip();
    let node = expanded_node.as_ref().unwrap_or(node);
    let action = action::read_action(document, node)?;
    let event = read_event(document, node, &action)?;
    reject_process_keys(document, &item.value, &action)?;
    let options = read_options(document, node, event)?;
    let (paths, conditions) =
        conditions::read_conditions(document, node, event, snapshot.root_path())?;
    let file: Arc<str> = document.path.as_str().into();
    let mut hook = Hook {
        scope,
        group: Some(file.clone()),
        protocol: Protocol::RunCommand,
        normalized: matches!(action, Action::CommandLine(_)),
        paths,
        conditions,
        preset,
        cwd: read_cwd(document, node)?,
        enabled: document.get_bool_field(node, "enabled")?.unwrap_or(true),
        muted_agents: read_agents(document, node, "except")?,
        location: Some(SourceLocation { file, line }),
        ..Hook::new(HookSource::Inline, event, id, Ok(action))
    };
    hook.fails_closed = hook.fails_closed_by_default();
    Ok(hook.with_fields(&options))
}

/// Sets the location of `error` to the value of `key` in `hook`.
fn locate_at_key(document: &Document, hook: &Node, key: &str, error: Error) -> Error {
    document.locate_error(error, hook.get(key).unwrap_or(hook).start_offset())
}

/// Rejects a key without a value in a flow mapping, which is the rest of a text that has a comma.
fn reject_split_text(document: &Document, hook: &Node) -> Result<()> {
    let is_split = |item: &&NodeItem| {
        item.value.span().is_empty() && !document.text()[..item.value.start_offset()].ends_with(':')
    };
    let Some(item) = hook
        .items()
        .iter()
        .find(is_split)
        .filter(|_| hook.is_bracketed())
    else {
        return Ok(());
    };
    let cause = format!(
        "YAML ends a value at the comma before `{}`, and reads the rest as a key",
        item.key
    );
    let error = Error::new(cause).with_hint("put the whole text in quotes, or a list in brackets");
    Err(document.locate_error(error, item.start_offset()))
}

fn read_event(document: &Document, hook: &Node, action: &Action) -> Result<Event> {
    let has_default = matches!(action, Action::Message(_))
        || hook.get("commands").is_some_and(|node| !node.is_null());
    if has_default && document.get_field(hook, "event")?.is_none() {
        return Ok(Event::PreToolUse);
    }
    let name = document.require_string_field(hook, "event")?;
    let event = name
        .trim()
        .to_lowercase()
        .parse()
        .and_then(|event| match action {
            Action::Message(message) => {
                conditions::validate_event(message.kind.as_str(), event).map(|()| event)
            }
            _ => Ok(event),
        });
    event.map_err(|error| locate_at_key(document, hook, "event", error))
}

/// Rejects the keys of `hook` that only apply to a process, if `action` is a message.
fn reject_process_keys(document: &Document, hook: &Node, action: &Action) -> Result<()> {
    let is_set = |key: &&str| hook.get(key).is_some_and(|node| !node.is_null());
    if let (Action::Message(message), Some(key)) = (action, PROCESS_KEYS.into_iter().find(is_set)) {
        let cause = format!(
            "`{key}` has no effect, since `{}` starts no process",
            message.kind.as_str()
        );
        return Err(locate_at_key(
            document,
            hook,
            key,
            Error::new(cause).with_hint("remove it"),
        ));
    }
    Ok(())
}

fn read_options(document: &Document, hook: &Node, event: Event) -> Result<HookFields> {
    let mut fields = HookFields::new();
    for key in OVERRIDABLE_FIELDS {
        if let Some(value) = document.get_field(hook, key)? {
            let value = value.to_value();
            validate_field(key, &value)
                .map_err(|error| locate_at_key(document, hook, key, error))?;
            fields.insert(key.to_owned(), value);
        }
    }
    if let Some(matcher) = hook.get_str("matcher") {
        let locate_error = |error| locate_at_key(document, hook, "matcher", error);
        if !event.supports_matcher() && !matches!(matcher.trim(), "" | "*") {
            return Err(locate_error(
                Error::new(format!("the event {event} does not support a matcher"))
                    .with_hint("remove it"),
            ));
        }
        parse_matcher(matcher, event).map_err(locate_error)?;
    }
    Ok(fields)
}

fn read_cwd(document: &Document, hook: &Node) -> Result<Option<String>> {
    let Some(raw_path) = document.get_string_field(hook, "cwd")? else {
        return Ok(None);
    };
    let normalized = raw_path.trim().replace('\\', "/");
    let components: Vec<&str> = normalized
        .split('/')
        .filter(|component| !matches!(*component, "" | "."))
        .collect();
    if is_absolute_on_any_platform(&normalized)
        || normalized.starts_with('~')
        || components.contains(&"..")
    {
        let error = Error::new(format!("the directory `{raw_path}` is outside the project"));
        return Err(locate_at_key(
            document,
            hook,
            "cwd",
            error.with_hint("use a path relative to the project root, without `..`"),
        ));
    }
    Ok((!components.is_empty()).then(|| components.join("/")))
}
