//! Parses a handler: the mapping that binds a command to an event, in a manifest or in the override file.

use crate::agents::parse_matcher;
use crate::base::{Error, Result};
use crate::edit::{Document, Node};
use crate::model::{HookFields, OVERRIDABLE_FIELDS, validate_field};
use crate::protocol::Event;

/// Returns the known key that `key` is a typo or a synonym of. Other unknown keys are allowed as notes.
fn find_intended_key(key: &str) -> Option<&'static str> {
    let is_similar = |known: &&str| {
        let is_synonym = matches!(
            (key, *known),
            ("match" | "matches", "matcher") | ("on_error" | "on_fail", "on_failure")
        );
        key != *known && (is_synonym || (key.len() < 20 && strsim::osa_distance(key, known) < 2))
    };
    if key == "command" || OVERRIDABLE_FIELDS.contains(&key) {
        None
    } else {
        OVERRIDABLE_FIELDS.into_iter().find(is_similar)
    }
}

/// Validates the handler `node`, and returns its command and all its other fields.
pub(crate) fn read_handler(
    document: &Document,
    node: &Node,
    event: Event,
) -> Result<(String, HookFields)> {
    let command = document.require_string_field(document.expect_map(node, "a hook")?, "command")?;
    for key in OVERRIDABLE_FIELDS {
        if let Some(value) = document.get_field(node, key)? {
            validate_field(key, &value.to_value())
                .map_err(|error| document.locate_error(error, value.start_offset()))?;
        }
    }
    if let Some(matcher) = node.get("matcher") {
        parse_matcher(matcher.as_str().unwrap_or_default(), event)
            .map_err(|error| document.locate_error(error, matcher.start_offset()))?;
    }
    for item in node.items() {
        if let Some(intended_key) = find_intended_key(&item.key)
            && node.get(intended_key).is_none()
        {
            let error = Error::new(format!("the key `{}` would be ignored", item.key));
            return Err(document.locate_error(
                error.with_hint(format!("write it as `{intended_key}`")),
                item.start_offset(),
            ));
        }
    }
    let other_fields = node
        .effective_members()
        .into_iter()
        .filter(|item| item.key != "command");
    Ok((
        command.to_owned(),
        other_fields
            .map(|item| (item.key.clone(), item.value.to_value()))
            .collect(),
    ))
}

/// Parses an event `name` under an `events:` key that specify also reads. If specify rejects the event, the
/// error's hint suggests `alternative_location`.
pub(crate) fn parse_specify_event(name: &str, alternative_location: &str) -> Result<Event> {
    let event: Event = name.parse()?;
    if !event.get_properties().is_known_to_specify {
        return Err(
            Error::new(format!("specify rejects `{event}` under `events:`"))
                .with_hint(format!("move it to {alternative_location}")),
        );
    }
    Ok(event)
}
