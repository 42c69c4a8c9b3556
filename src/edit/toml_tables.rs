//! Edits TOML tables that have headers. A new table is inserted before a sibling or at the end of the file.

use serde_json::Value;

use super::splice::Splicer;
use super::toml::{ANNOTATION_KEY, ANNOTATION_PREFIX};
use super::tree::{Node, NodeItem, Notation};

impl Splicer<'_> {
    /// Applies the patch to `node`, a table or an array of tables whose key path from the root is `keys`.
    pub(super) fn edit_table(&mut self, node: &Node, keys: &[&str]) {
        let changes = self.patch.get_changes(node);
        for (index, item) in node.items().iter().enumerate() {
            if changes.is_some_and(|changes| changes.removed.contains(&index)) {
                self.remove_from_table(item);
            } else if let Some(value) = self.get_replacement(node, index) {
                let text = match value.as_str() {
                    Some(annotation) if item.key == ANNOTATION_KEY => annotation.to_owned(),
                    _ => self.format_inline_value(&value, None),
                };
                self.replace_range(item.value.span.clone(), text);
            } else if item.value.notation == Notation::Inline {
                self.edit_brackets(&item.value, false);
            } else {
                self.edit_table(&item.value, &extend_key_path(keys, node, &item.key));
            }
        }
        for (before_index, addition) in changes
            .iter()
            .flat_map(|changes| changes.resolve_additions(node))
        {
            if node.is_list() || is_table(&addition.value) {
                let next_header = before_index
                    .and_then(|before_index| find_first_header(&node.items()[before_index].value));
                let offset = next_header.map(|header| self.find_header_comments_start(header));
                for table in self.format_tables(
                    &extend_key_path(keys, node, &addition.key),
                    &addition.value,
                    node.is_list(),
                ) {
                    match offset {
                        Some(offset) => self.insert_text(offset, table + &self.eol.repeat(2)),
                        None => self.append_to_file(&table, 2),
                    }
                }
                continue;
            }
            let pairs = &node.items()[..before_index.unwrap_or(node.items().len())];
            let previous = pairs
                .iter()
                .rfind(|item| item.value.notation == Notation::Inline)
                .map_or(&node.span, |item| &item.value.span);
            let line = format!(
                "{}{}{}",
                self.eol,
                self.get_line_indent(previous.start),
                self.format_key_value(&addition.key, &addition.value)
            );
            self.insert_text(self.find_line_end(previous.end), line);
        }
    }

    fn remove_from_table(&mut self, item: &NodeItem) {
        match item.value.notation {
            Notation::Inline => {
                // The item's offset is that of the last segment of a dotted key, so start at the indentation.
                let start = self.find_line_start(item.start_offset())
                    + self.get_line_indent(item.start_offset()).len();
                return self.remove_lines(
                    start..item.value.span.end,
                    self.collect_item_comments(item),
                    0,
                );
            }
            Notation::Block => self.remove_lines(item.value.span.clone(), Vec::new(), 1),
            _ => {}
        }
        for child in item.value.items() {
            self.remove_from_table(child);
        }
    }

    /// Returns the start of the comment lines directly above the table header at `header_offset`.
    fn find_header_comments_start(&self, header_offset: usize) -> usize {
        let start = self.find_line_start(header_offset);
        let lines = self.text[..start].split_inclusive('\n').rev();
        start
            - lines
                .take_while(|line| line.trim_start().starts_with('#'))
                .map(str::len)
                .sum::<usize>()
    }

    /// Formats `value` as TOML tables, and returns one string per table.
    fn format_tables(&self, keys: &[&str], value: &Value, is_element: bool) -> Vec<String> {
        let Value::Object(members) = value else {
            return value
                .as_array()
                .into_iter()
                .flatten()
                .flat_map(|table| self.format_tables(keys, table, true))
                .collect();
        };
        let pairs = members.iter().filter(|(_, value)| !is_table(value));
        let pairs: String = pairs
            .map(|(key, value)| format!("{}{}", self.eol, self.format_key_value(key, value)))
            .collect();
        let name = keys
            .iter()
            .map(|key| toml_edit::Key::new(*key).to_string())
            .collect::<Vec<_>>()
            .join(".");
        let header = if is_element {
            format!("[[{name}]]")
        } else {
            format!("[{name}]")
        };
        let mut tables = Vec::new();
        for (key, value) in members.iter().filter(|(_, value)| is_table(value)) {
            tables.extend(self.format_tables(&[keys, &[key]].concat(), value, false));
        }
        match tables.first_mut() {
            // A header without members needs no blank line before its first subtable.
            Some(first) if is_element && pairs.is_empty() => {
                first.insert_str(0, &(header + self.eol))
            }
            _ if is_element || !pairs.is_empty() => tables.insert(0, header + &pairs),
            _ => {}
        }
        tables
    }

    fn format_key_value(&self, key: &str, value: &Value) -> String {
        match value.as_str() {
            Some(annotation) if key == ANNOTATION_KEY => format!("{ANNOTATION_PREFIX}{annotation}"),
            _ => self.format_member(key, &self.format_inline_value(value, None)),
        }
    }
}

fn find_first_header(node: &Node) -> Option<usize> {
    let table = node.elements().next().unwrap_or(node);
    (table.notation == Notation::Block).then_some(table.span.start)
}

fn extend_key_path<'k>(keys: &[&'k str], container: &Node, key: &'k str) -> Vec<&'k str> {
    keys.iter()
        .copied()
        .chain(container.is_map().then_some(key))
        .collect()
}

/// Returns whether `value` is written as a table or an array of tables instead of inline.
fn is_table(value: &Value) -> bool {
    match value {
        Value::Object(members) => !members.is_empty(),
        Value::Array(elements) => !elements.is_empty() && elements.iter().all(Value::is_object),
        _ => false,
    }
}
