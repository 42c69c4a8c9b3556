//! Reads a policy from YAML: a policy file or the `guard` key of a hook file. Also reads that key's copy in the
//! lock.

use serde_json::{Map, Value};

use super::{Policy, PolicyKeys, PolicyValueKind, find_key};
use crate::base::{Error, Result};
use crate::edit::{Document, Node, NodeItem};

const QUOTE_HINT: &str = "put the item in quotes";

impl Policy {
    /// Reads the map `node` of `document`. Errors and warnings have the file and the line.
    pub fn from_node(document: &Document, node: &Node, keys: PolicyKeys) -> Result<Self> {
        let mut policy = Self {
            file: Some(document.path.clone()),
            text: document.text().to_owned(),
            ..Self::default()
        };
        let mut line_counter = document.line_counter();
        for member in list_members(document, node)? {
            let line = Some(line_counter.line_at(member.start_offset()));
            let (key, kind) = policy.insert_key(&member.key, keys, line)?;
            let (value, subject) = (&member.value, format!("`{key}`"));
            // Each list, with its name if `key` is a map of lists.
            let mut lists = Vec::new();
            if kind == PolicyValueKind::Flag {
                let make_error = || document.type_error(value, &subject, "true or false");
                policy.values[key] = value.as_bool().ok_or_else(make_error)?.into();
            } else if !kind.is_map() {
                lists.push((None, value));
            } else if !value.is_null() {
                for item in list_members(document, document.expect_map(value, &subject)?)? {
                    let name = item.key.trim().to_lowercase();
                    policy.values[key][&name] = Value::Array(Vec::new());
                    lists.push((Some(name), &item.value));
                }
            }
            for (name, list) in lists {
                if !list.is_list() && !list.is_null() {
                    let subject = format!("`{}`", name.as_deref().unwrap_or(key));
                    return Err(document.type_error(list, &subject, "a list"));
                }
                for element in list.elements() {
                    let text = read_item(document, element, key, kind)?;
                    let line = Some(line_counter.line_at(element.start_offset()));
                    policy.add_item((key, kind), name.as_deref(), text, line)?;
                }
            }
        }
        Ok(policy)
    }

    /// Reads `map`, which [`Self::from_node`] has accepted, possibly in another version of hookboard. Every
    /// value must be a list.
    pub fn from_map(map: &Map<String, Value>, keys: PolicyKeys) -> Result<Self> {
        let mut policy = Self::default();
        for (name, list) in map {
            let key = policy.insert_key(name, keys, None)?;
            let items: Option<Vec<&str>> = serde::Deserialize::deserialize(list)
                .map_err(|error| Error::new(format!("`{name}`: {error}")))?;
            for text in items.unwrap_or_default() {
                policy.add_item(key, None, text, None)?;
            }
        }
        Ok(policy)
    }

    /// Adds the key `name` with an empty value. Returns its entry in `keys`.
    fn insert_key(
        &mut self,
        name: &str,
        keys: PolicyKeys,
        line: Option<usize>,
    ) -> Result<(&'static str, PolicyValueKind)> {
        let (key, kind) = find_key(keys, name).map_err(|cause| self.make_error(line, cause))?;
        let value = match kind.is_map() {
            true => Value::Object(Map::new()),
            false => Value::Array(Vec::new()),
        };
        self.values.insert(key.to_owned(), value);
        self.key_lines.push((key, line));
        Ok((key, kind))
    }
}

/// Returns the members of `map` in source order. Fails if two keys are equal when case is ignored.
fn list_members<'n>(document: &Document, map: &'n Node) -> Result<Vec<&'n NodeItem>> {
    let mut names = std::collections::HashSet::new();
    for item in map.items() {
        if !names.insert(item.key.trim().to_lowercase()) {
            let error = Error::new(format!("`{}` appears twice", item.key));
            return Err(document.locate_error(error, item.start_offset()));
        }
    }
    let mut members = map.effective_members();
    members.sort_by_key(|member| member.start_offset());
    Ok(members)
}

/// Returns the text of the list item `node`. Fails if YAML reads something other than what was typed.
fn read_item<'n>(
    document: &Document,
    node: &'n Node,
    key: &str,
    kind: PolicyValueKind,
) -> Result<&'n str> {
    let properties = document.list_properties(node);
    if properties.iter().any(|property| property.starts_with('!')) {
        let cause = format!("YAML reads the `!` of this item of `{key}` as a tag, and drops it");
        return Err(document.error_at_node(node, cause).with_hint(QUOTE_HINT));
    }
    let Some(text) = node.as_str() else {
        let error = document.type_error(node, &format!("an item of `{key}`"), "a string");
        return Err(error.with_hint(QUOTE_HINT));
    };
    // Without quotes, a missing dash would silently merge two patterns.
    let source = document.get_source(node);
    let is_plain = !source.starts_with(['"', '\'', '>', '|']);
    let has_several_lines = text.trim().contains('\n') || (is_plain && source.contains('\n'));
    if kind != PolicyValueKind::FreeText && has_several_lines {
        let error = document.error_at_node(node, format!("an item of `{key}` spans several lines"));
        return Err(error.with_hint("write each item on one line that starts with `- `"));
    }
    Ok(text)
}
