//! Parses the conditions of a hook. A condition that could never hold is an error.

use std::collections::HashSet;
use std::path::Path;

use super::{locate_at_key, patterns};
use crate::agents::{self, find_tool_kind, parse_matcher};
use crate::base::{Error, Result};
use crate::edit::{Document, Node};
use crate::protocol::{Conditions, Event, MessageKind, split_exception};
use crate::sources::inline::literal::{LiteralKind, read_literal};
use crate::sources::presets::PRESET_KEY;

/// Returns the `paths` of `hook` and its other conditions. `root` is the directory of its scope.
pub(super) fn read_conditions(
    document: &Document,
    hook: &Node,
    event: Event,
    root: &Path,
) -> Result<(Vec<String>, Conditions)> {
    let read = |key, normalize: &dyn Fn(&str) -> Result<Vec<String>>| {
        let patterns = read_patterns(document, hook, key, normalize)?;
        if !patterns.is_empty() {
            validate_event(key, event)
                .and_then(|()| validate_matcher(key, hook, event))
                .and_then(|()| validate_exceptions(key, &patterns))
                .map_err(|error| locate_at_key(document, hook, key, error))?;
        }
        Ok::<_, Error>(patterns)
    };
    let conditions = Conditions {
        commands: read("commands", &patterns::normalize_command)?,
        text: read("text", &patterns::normalize_regex)?,
        branches: read("branches", &patterns::normalize_branch)?,
    };
    let paths = read("paths", &|item| patterns::normalize_path(item, root))?;
    Ok((paths, conditions))
}

/// Reads `key`, which is a pattern or a list of them. Leading exceptions move to the end, because the last
/// matching pattern decides.
fn read_patterns(
    document: &Document,
    hook: &Node,
    key: &str,
    normalize: &dyn Fn(&str) -> Result<Vec<String>>,
) -> Result<Vec<String>> {
    let Some(value) = hook.get(key) else {
        return Ok(Vec::new());
    };
    // An explicit null removes the key of a preset or of a YAML merge. Elsewhere, `~` may be meant as a pattern.
    match document.get_source(value) {
        _ if !value.is_null() => {}
        "" => {}
        source if source == "null" || hook.get(PRESET_KEY).is_some() => return Ok(Vec::new()),
        source => {
            let error = document.error_at_node(value, format!("YAML reads `{source}` as null"));
            return Err(error.with_hint("put the pattern in quotes, or remove the key"));
        }
    }
    let nodes = match value.is_list() {
        true => value.elements().collect(),
        false => vec![value],
    };
    let kind = match key {
        "text" => LiteralKind::Regex,
        _ => LiteralKind::Pattern,
    };
    if kind == LiteralKind::Regex && is_character_class(document.get_source(value)) {
        let error = document.error_at_node(value, "YAML reads the brackets of `text` as a list");
        return Err(error.with_hint("put the whole text in single quotes"));
    }
    let mut patterns = Vec::new();
    for node in nodes {
        let text = read_literal(document, node, key, kind)?;
        // Spaces are significant in a regular expression, but the last line break of a block is not.
        let text = match kind {
            LiteralKind::Regex => text.trim_end_matches('\n'),
            _ => text.trim(),
        };
        let (is_exception, body) = split_exception(text);
        let is_block = document.get_source(node).starts_with(['|', '>']);
        let result = match body {
            "" => Err(Error::new(format!("`{key}` has an empty pattern")).with_hint("remove it")),
            _ if body.contains('\n') && (is_block || kind != LiteralKind::Regex) => {
                let error = Error::new(format!("a pattern in `{key}` has several lines"));
                Err(error.with_hint("write each item on one line that starts with `- `"))
            }
            _ => normalize(body),
        };
        let items = result.map_err(|error| document.locate_error(error, node.start_offset()))?;
        let prefix = if is_exception { "!" } else { "" };
        patterns.extend(items.into_iter().map(|item| format!("{prefix}{item}")));
    }
    if patterns.is_empty() {
        let error = document.error_at_node(
            value,
            format!("`{key}` is empty, so this hook would never run"),
        );
        return Err(error.with_hint("add a pattern, or remove the key"));
    }
    let leading_count = patterns
        .iter()
        .take_while(|item| item.starts_with('!'))
        .count();
    patterns.rotate_left(leading_count);
    Ok(patterns)
}

/// Returns whether `source` is an unquoted character class, such as `[0-9]`.
fn is_character_class(source: &str) -> bool {
    let has_range = ["0-9", "a-z", "A-Z", "a-f", "A-F"]
        .iter()
        .any(|range| source.contains(range));
    source.starts_with('[') && !source.contains(['"', '\'']) && has_range
}

/// Returns whether a hook at `event` may have the key `key`.
pub fn is_key_supported_at(key: &str, event: Event) -> bool {
    match key {
        "matcher" => event.supports_matcher(),
        "commands" => event.is_tool_event(),
        "paths" => event.is_tool_event() || event.is_stop(),
        "text" => event.is_tool_event() || event == Event::UserPromptSubmit,
        _ => MessageKind::from_key(key).is_none_or(|kind| {
            let agents = agents::list_all().iter();
            let mut dialects = agents.filter_map(|agent| agent.dialect.events.get(&event));
            dialects.any(|dialect| kind.is_supported_by(dialect))
        }),
    }
}

/// Fails if the condition or the message `key` has no effect at `event`.
pub(super) fn validate_event(key: &str, event: Event) -> Result<()> {
    let supports_key = |event: &Event| is_key_supported_at(key, *event);
    if supports_key(&event) {
        return Ok(());
    }
    let cause = match key {
        "paths" => format!("`paths` would never match, since {event} has no file paths"),
        "commands" | "text" => format!("`{key}` would never match, since {event} has no {key}"),
        _ => format!("`{key}` has no effect at {event}"),
    };
    let events = Vec::from_iter(
        Event::ALL
            .into_iter()
            .filter(supports_key)
            .map(Event::as_str),
    );
    let hint = format!(
        "remove it, or use one of these events: {}",
        events.join(", ")
    );
    Err(Error::new(cause).with_hint(hint))
}

/// Fails if the matcher of `hook` selects only tools for which the condition `key` never holds.
fn validate_matcher(key: &str, hook: &Node, event: Event) -> Result<()> {
    let text = hook.get_str("matcher").filter(|_| event.is_tool_event());
    let Some(Ok(Some(matcher))) = text.map(|text| parse_matcher(text, event)) else {
        return Ok(());
    };
    let is_excluded = |name: &String| match (key, find_tool_kind(name)) {
        ("commands", Some(kind)) => kind != "shell",
        ("text", Some(kind)) => !matches!(kind, "shell" | "write" | "edit"),
        ("paths", Some(kind)) => kind == "fetch" || kind == "task" && event != Event::PostToolUse,
        _ => false,
    };
    if matcher.pattern.is_some() || !matcher.names.iter().all(is_excluded) {
        return Ok(());
    }
    let tools = text.unwrap_or_default();
    let error = Error::new(format!("`{key}` would never match a call of `{tools}`"));
    Err(error.with_hint("remove the matcher, or the condition"))
}

/// Fails if the exceptions in `patterns` leave nothing to match.
fn validate_exceptions(key: &str, patterns: &[String]) -> Result<()> {
    let universal_patterns: &[&str] = match key {
        "text" => &[".", ".*", ".+"],
        _ => &["*", "**", "**/*"],
    };
    let mut exceptions = HashSet::new();
    let (mut excepts_everything, mut has_effective_pattern) = (false, false);
    for (is_exception, pattern) in patterns.iter().rev().map(|item| split_exception(item)) {
        if is_exception {
            excepts_everything |= universal_patterns.contains(&pattern);
            exceptions.insert(pattern);
        } else {
            has_effective_pattern |= !excepts_everything && !exceptions.contains(pattern);
        }
    }
    let has_only_exceptions = patterns.iter().all(|pattern| pattern.starts_with('!'));
    if has_effective_pattern || key == "branches" && has_only_exceptions && !excepts_everything {
        return Ok(());
    }
    let hint = match key {
        "text" => "add another pattern; write `\\!` for a literal `!`",
        _ => "add another pattern, such as \"*\", or remove the key",
    };
    let cause =
        format!("the exceptions in `{key}` leave nothing to match, so this hook would never run");
    Err(Error::new(cause).with_hint(hint))
}
