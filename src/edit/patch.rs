//! Changes to a document, expressed as operations on its tree.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::{Map, Value};

use super::document::{Document, Format};
use super::splice::Splicer;
use super::toml::ANNOTATION_KEY;
use super::tree::{MERGE_KEY, Node, NodeKind, Notation};
use crate::base::text::BOM;
use crate::base::{Error, Result};

pub(super) struct ItemAddition {
    /// The index of the original item before which this one is inserted.
    pub before_index: usize,
    pub key: String,
    pub value: Value,
}

/// The changes to one container. Indices refer to its original items.
#[derive(Default)]
pub(super) struct ContainerChanges {
    pub removed: BTreeSet<usize>,
    pub replaced: BTreeMap<usize, Value>,
    pub added: Vec<ItemAddition>,
    /// Whether to collapse the brackets onto one line once the container is empty.
    pub collapse_if_empty: bool,
}

impl ContainerChanges {
    pub fn removes_all_items(&self, node: &Node) -> bool {
        self.added.is_empty() && self.removed.len() == node.items().len()
    }

    /// Pairs each addition with the index of the remaining item that follows it, or `None` if appended.
    pub fn resolve_additions(
        &self,
        node: &Node,
    ) -> impl Iterator<Item = (Option<usize>, &ItemAddition)> {
        let item_count = node.items().len();
        self.added.iter().map(move |addition| {
            (
                (addition.before_index..item_count).find(|index| !self.removed.contains(index)),
                addition,
            )
        })
    }
}

/// A set of changes to one document. Every `Node` passed to its methods must belong to that document.
pub struct Patch<'d> {
    pub(super) document: &'d Document,
    changes: HashMap<*const Node, ContainerChanges>,
    pub(super) removes_root: bool,
}

impl<'d> Patch<'d> {
    pub fn new(document: &'d Document) -> Self {
        Self {
            document,
            changes: HashMap::new(),
            removes_root: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && !self.removes_root
    }

    pub(super) fn get_changes(&self, node: &Node) -> Option<&ContainerChanges> {
        self.changes.get(&std::ptr::from_ref(node))
    }

    fn get_changes_mut(&mut self, node: &Node) -> &mut ContainerChanges {
        self.changes.entry(std::ptr::from_ref(node)).or_default()
    }

    pub fn remove_item(&mut self, container: &Node, index: usize) {
        self.get_changes_mut(container).removed.insert(index);
    }

    /// Removes every item of `map` whose key is `key`.
    pub fn remove_key(&mut self, map: &Node, key: &str) {
        for (index, _) in map
            .items()
            .iter()
            .enumerate()
            .filter(|(_, item)| item.key == key)
        {
            self.remove_item(map, index);
        }
    }

    pub fn replace_item(&mut self, container: &Node, index: usize, value: Value) {
        self.get_changes_mut(container)
            .replaced
            .insert(index, value);
    }

    /// Inserts an item before the one at `before_index`. `key` is empty if `container` is a list.
    pub fn insert_item(&mut self, container: &Node, before_index: usize, key: &str, value: Value) {
        self.get_changes_mut(container).added.push(ItemAddition {
            before_index,
            key: key.to_owned(),
            value,
        });
    }

    pub fn append_item(&mut self, container: &Node, key: &str, value: Value) {
        self.insert_item(container, container.items().len(), key, value);
    }

    /// Returns whether `container` is empty after the patch.
    pub fn leaves_empty(&self, container: &Node) -> bool {
        self.get_changes(container)
            .map_or(container.items().is_empty(), |changes| {
                changes.removes_all_items(container)
            })
    }

    /// Returns whether adding an item would expand the empty `container` to multiple lines.
    pub fn would_expand(&self, container: &Node) -> bool {
        self.document.format == Format::Json
            && container.is_bracketed()
            && container.items().is_empty()
            && !self.document.text[container.span.clone()].contains('\n')
    }

    /// Collapses the brackets of `container` onto one line if the patch removes all its items.
    pub fn collapse_brackets(&mut self, container: &Node) {
        if !container.items().is_empty() && self.leaves_empty(container) {
            self.get_changes_mut(container).collapse_if_empty = true;
        }
    }

    /// Removes the root container including its brackets. Comments are preserved.
    pub fn remove_root(&mut self) {
        self.removes_root = true;
    }

    /// Sets the value at the key path `keys` under `map`, creating missing intermediate maps.
    pub fn set_path(&mut self, map: &Node, keys: &[&str], value: Value) {
        let Some((key, rest)) = keys.split_first() else {
            return self.sync_container(map, &value);
        };
        let wrap_in_maps = |value| {
            rest.iter().rfold(value, |inner, key| {
                Value::Object(Map::from_iter([((*key).to_owned(), inner)]))
            })
        };
        match map
            .find_key_index(key)
            .map(|index| (index, &map.items()[index].value))
        {
            Some((_, child)) if child.is_map() && !rest.is_empty() => {
                self.set_path(child, rest, value)
            }
            Some((index, _)) => self.sync_item(map, index, &wrap_in_maps(value)),
            None if rest.is_empty()
                && map
                    .get(key)
                    .is_some_and(|merged| merged.to_value() == value) => {}
            None => self.append_item(map, key, wrap_in_maps(value)),
        }
    }

    /// Makes `container` equal to `desired`, editing only the items that differ.
    pub fn sync_container(&mut self, container: &Node, desired: &Value) {
        match desired {
            Value::Object(members) => self.sync_map(container, members),
            Value::Array(elements) => self.sync_list(container, elements),
            _ => {}
        }
    }

    fn sync_item(&mut self, container: &Node, index: usize, desired: &Value) {
        let node = &container.items()[index].value;
        let is_same_type =
            (node.is_map() && desired.is_object()) || (node.is_list() && desired.is_array());
        // An empty YAML container is always bracketed, so its brackets do not indicate the file's style.
        let is_placeholder = node.items().is_empty() && self.document.format == Format::Yaml;
        if is_same_type && !is_placeholder {
            self.sync_container(node, desired);
        } else if !is_equivalent(&node.to_value(), desired) {
            self.replace_item(container, index, desired.clone());
        }
    }

    fn sync_map(&mut self, map: &Node, desired: &Map<String, Value>) {
        let index_by_key: HashMap<&str, usize> = map
            .items()
            .iter()
            .enumerate()
            .map(|(index, item)| (item.key.as_str(), index))
            .collect();
        for (index, item) in map.items().iter().enumerate() {
            if item.key != MERGE_KEY && !desired.contains_key(&item.key) {
                self.remove_item(map, index);
            }
        }
        let mut insertion_index = 0;
        for (key, value) in desired {
            if let Some(&index) = index_by_key.get(key.as_str()) {
                self.sync_item(map, index, value);
                insertion_index = insertion_index.max(index + 1);
            } else if !(key == ANNOTATION_KEY && map.is_bracketed())
                && map
                    .get(key)
                    .is_none_or(|merged| merged.to_value() != *value)
            {
                self.insert_item(map, insertion_index, key, value.clone());
            }
        }
    }

    fn sync_list(&mut self, list: &Node, desired: &[Value]) {
        // A map is identified by its first value, so a change to its other members is edited in place.
        let identity_key = |value: &Value| {
            value
                .as_object()
                .and_then(|map| map.values().next())
                .unwrap_or(value)
                .to_string()
        };
        let old: Vec<String> = list
            .elements()
            .map(|element| identity_key(&element.to_value()))
            .collect();
        let new: Vec<String> = desired.iter().map(identity_key).collect();
        for operation in similar::capture_diff_slices(similar::Algorithm::Myers, &old, &new) {
            let (tag, old, new) = operation.as_tag_tuple();
            if tag == similar::DiffTag::Equal {
                for (old, new) in old.zip(new) {
                    self.sync_item(list, old, &desired[new]);
                }
            } else {
                for index in old.clone() {
                    self.remove_item(list, index);
                }
                for index in new {
                    self.insert_item(list, old.end, "", desired[index].clone());
                }
            }
        }
    }

    /// Returns the value of `node` after the patch.
    pub(super) fn compute_patched_value(&self, node: &Node) -> Value {
        let changes = self.get_changes(node);
        let mut members: Vec<(&str, Value)> = Vec::new();
        let mut added: BTreeMap<usize, Vec<(&str, Value)>> = BTreeMap::new();
        for addition in changes.iter().flat_map(|changes| &changes.added) {
            added
                .entry(addition.before_index)
                .or_default()
                .push((&addition.key, addition.value.clone()));
        }
        for (index, item) in node.items().iter().enumerate() {
            members.extend(added.remove(&index).unwrap_or_default());
            if changes.is_some_and(|changes| changes.removed.contains(&index)) {
                continue;
            }
            let replaced = changes
                .and_then(|changes| changes.replaced.get(&index))
                .cloned();
            let value = replaced.unwrap_or_else(|| self.compute_patched_value(&item.value));
            if item.value.notation != Notation::Implicit || !is_empty_container(&value) {
                members.push((&item.key, value));
            }
        }
        members.extend(added.into_values().flatten());
        match node.kind {
            NodeKind::List(_) => members.into_iter().map(|(_, value)| value).collect(),
            NodeKind::Map(_) => {
                let inherited = node.collect_merged_members();
                let explicit_members = members.into_iter().filter(|(key, _)| *key != MERGE_KEY);
                inherited
                    .into_iter()
                    .map(|item| (item.key.as_str(), item.value.to_value()))
                    .chain(explicit_members)
                    .collect()
            }
            _ => node.to_value(),
        }
    }

    /// Returns the patched text, after verifying it by parsing it again.
    pub fn render_text(&self) -> Result<String> {
        let document = self.document;
        let body = if self.is_empty() {
            document.text.clone()
        } else {
            // Fall back to quoted strings, because a `|` block scalar absorbs an indented comment after it.
            let mut quoting_splicer = Splicer::new(self);
            quoting_splicer.uses_block_scalars = false;
            self.verify_output(Splicer::new(self).apply_patch())
                .or_else(|_| self.verify_output(quoting_splicer.apply_patch()))?
        };
        Ok(if document.has_bom {
            format!("{BOM}{body}")
        } else {
            body
        })
    }

    fn verify_output(&self, body: String) -> Result<String> {
        let Document {
            path, format, root, ..
        } = self.document;
        let matches_patch = Document::parse(path, &body, *format).is_ok_and(|reparsed| {
            is_equivalent(&reparsed.root.to_value(), &self.compute_patched_value(root))
        });
        // Also validate with libyaml, whose grammar matches that of PyYAML.
        let is_valid_yaml =
            |text: &str| serde_yaml::from_str::<serde::de::IgnoredAny>(text).is_ok();
        if matches_patch
            && (*format != Format::Yaml
                || is_valid_yaml(&body)
                || !is_valid_yaml(&self.document.text))
        {
            return Ok(body);
        }
        let hint = match format {
            _ if self.document.text.replace("\r\n", "").contains('\r') => {
                "a line ends in a lone carriage return; save the file with LF or CRLF line endings"
            }
            Format::Yaml => "if this section uses anchors or merge keys, expand them",
            _ => "rewrite this section in the format's basic syntax, then try again",
        };
        let edited = find_first_edited_node(self, root).unwrap_or(root);
        Err(self.document.locate_error(
            Error::new("cannot be edited without changing other content").with_hint(hint),
            edited.start_offset(),
        ))
    }
}

fn find_first_edited_node<'n>(patch: &Patch<'_>, node: &'n Node) -> Option<&'n Node> {
    patch.get_changes(node).map(|_| node).or_else(|| {
        node.items()
            .iter()
            .find_map(|item| find_first_edited_node(patch, &item.value))
    })
}

pub(super) fn is_empty_container(value: &Value) -> bool {
    value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
}

/// Returns whether `a` and `b` are semantically equal: `15.0` equals `15`, and TOML annotations are ignored.
fn is_equivalent(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_equivalent(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            b.keys()
                .all(|key| key == ANNOTATION_KEY || a.contains_key(key))
                && a.iter().all(|(key, a)| {
                    key == ANNOTATION_KEY || b.get(key).is_some_and(|b| is_equivalent(a, b))
                })
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::edit::Format::{self, Json, Toml, Yaml};
    use crate::edit::{Document, Patch};

    /// Texts in which `hooks` is a container, in each notation.
    const TEXTS: [(Format, &str); 12] = [
        (Json, "{\"hooks\":{\"a\":1}}"),
        (Json, "{\n  \"hooks\": {}\n}\n"),
        (Json, "// header\n{\n\t\"hooks\": [\n\t\t1 // one\n\t]\n}\n"),
        (
            Json,
            "{\n    \"hooks\": {\n        /* a */ \"a\": 1,\n    },\n}\n",
        ),
        (Toml, "# header\n[hooks]\na = 1 # one\n\n[other]\nb = 2\n"),
        (Toml, "hooks = [\n  1, # one\n]\n"),
        (Toml, "hooks = { a = 1 } # one\n"),
        (Toml, "[[hooks]]\na = 1\n\n# footer\n"),
        (Yaml, "# header\nhooks:\n  a: 1 # one\nother: 2\n"),
        (Yaml, "hooks:\n- a: 1\n\n# footer\n"),
        (Yaml, "hooks: [a, b] # two\n"),
        (Yaml, "hooks:\n    a: |\n        text\nother: 2\n"),
    ];

    /// Appends `value` to `hooks` in `text`, checks that removing it restores `text`, and returns the
    /// intermediate text.
    fn assert_round_trip(format: Format, text: &str, value: &Value) -> String {
        let original = Document::parse("file", text, format).unwrap();
        let container = original.root.get("hooks").unwrap();
        let mut addition = Patch::new(&original);
        let is_expanded = addition.would_expand(container);
        let key = if container.is_map() { "added" } else { "" };
        addition.append_item(container, key, value.clone());
        let edited_text = addition.render_text().unwrap();

        let edited = Document::parse("file", &edited_text, format).unwrap();
        let index = container.items().len();
        let container = edited.root.get("hooks").unwrap();
        assert_eq!(
            container.items()[index].value.to_value(),
            *value,
            "{edited_text:?}"
        );
        let mut removal = Patch::new(&edited);
        removal.remove_item(container, index);
        if is_expanded {
            removal.collapse_brackets(container);
        }
        assert_eq!(removal.render_text().unwrap(), text, "{edited_text:?}");
        edited_text
    }

    #[test]
    fn append_then_remove_restores_comments_and_layout() {
        for (format, text) in TEXTS {
            assert_round_trip(format, text, &json!({"command": "a \"b\" 'c' # d"}));
        }
    }

    #[test]
    fn append_then_remove_preserves_bom_and_crlf() {
        for (format, text) in TEXTS {
            let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
            let edited_text = assert_round_trip(format, &text, &json!({"command": "a"}));
            assert!(edited_text.starts_with('\u{feff}'), "{edited_text:?}");
            assert!(
                !edited_text.replace("\r\n", "").contains('\n'),
                "{edited_text:?}"
            );
        }
    }

    #[test]
    fn append_then_remove_preserves_missing_final_newline() {
        for (format, text) in TEXTS {
            assert_round_trip(format, text.trim_end(), &json!({"command": "a"}));
        }
    }

    #[test]
    fn append_item_preserves_strings_that_need_quotes() {
        for string in [
            "",
            "yes",
            "12",
            "a: b",
            "a\\b",
            "a\nb\n",
            "\u{1b}[0m",
            "é\u{2028}",
        ] {
            for (format, text) in TEXTS {
                assert_round_trip(format, text, &json!({"command": string}));
            }
        }
    }
}
