//! Edits block-style YAML.

use serde_json::Value;

use super::patch::is_empty_container;
use super::splice::{INLINE_WHITESPACE, Splicer};
use super::tree::{Node, NodeItem, Notation};
use super::yaml_scalars;

/// The formatting of a list of maps. The default is `- {a: 1}`, indented under its key.
#[derive(Clone, Copy, Default)]
pub(super) struct ListStyle {
    /// The list is in flow style: `key: [{a: 1}]`.
    has_brackets: bool,
    /// The dashes are in the same column as the key.
    is_unindented: bool,
    /// Elements are written as `- a: 1`, with one line per member.
    uses_block_maps: bool,
}

impl Splicer<'_> {
    /// Returns the style of the first list of maps under `node`.
    pub(super) fn detect_list_style(&self, node: &Node) -> Option<ListStyle> {
        if node.notation != Notation::Block {
            return None;
        }
        node.items().iter().find_map(|item| {
            let list = &item.value;
            let Some(first) = list.elements().next().filter(|first| first.is_map()) else {
                return self.detect_list_style(list);
            };
            Some(ListStyle {
                has_brackets: list.is_bracketed(),
                is_unindented: self.get_column_indent(list.span.start)
                    == self.get_column_indent(item.start_offset()),
                uses_block_maps: first.notation == Notation::Block,
            })
        })
    }

    pub(super) fn edit_block(&mut self, node: &Node) {
        let changes = self.patch.get_changes(node);
        let items = node.items();
        for (index, item) in items.iter().enumerate() {
            let child_changes = self.patch.get_changes(&item.value);
            if changes.is_some_and(|changes| changes.removed.contains(&index)) {
                self.remove_from_block(item, items.get(index + 1));
            } else if let Some(value) = self.get_replacement(node, index) {
                self.replace_in_block(node, item, &value);
            } else if item.value.notation == Notation::Block
                && child_changes
                    .is_some_and(|child_changes| child_changes.removes_all_items(&item.value))
            {
                self.replace_in_block(node, item, &self.patch.compute_patched_value(&item.value));
            } else if item.value.notation == Notation::Block {
                self.edit_block(&item.value);
            } else if item.value.is_bracketed() {
                self.edit_brackets(&item.value, false);
            }
        }
        let Some(changes) = changes else { return };
        let indent = self.get_column_indent(node.span.start);
        let style = match node.elements().next() {
            Some(first) => ListStyle {
                uses_block_maps: first.notation == Notation::Block,
                ..self.default_list_style
            },
            None => self
                .detect_list_style(node)
                .unwrap_or(self.default_list_style),
        };
        for (before_index, addition) in changes.resolve_additions(node) {
            let key = node.is_map().then_some(addition.key.as_str());
            let line = self.format_block_item(key, &addition.value, &indent, style);
            match before_index {
                Some(before_index) => self.insert_text(
                    items[before_index].start_offset(),
                    format!("{line}{}{indent}", self.eol),
                ),
                None => self.insert_text(
                    self.find_line_end(node.span.end),
                    format!("{}{indent}{line}", self.eol),
                ),
            }
        }
    }

    fn get_column_indent(&self, offset: usize) -> String {
        " ".repeat(offset - self.find_line_start(offset))
    }

    fn remove_from_block(&mut self, item: &NodeItem, next: Option<&NodeItem>) {
        match next {
            // The first member of `- a: 1` shares the dash's line, so the next member moves to that line.
            Some(next)
                if self.get_indent_before(item.start_offset()).is_none()
                    && self.skip_blank_lines(item.span().end) == next.start_offset() =>
            {
                self.replace_range(item.start_offset()..next.start_offset(), "");
            }
            _ => self.remove_lines(item.span(), self.collect_item_comments(item), 0),
        }
    }

    fn skip_blank_lines(&self, offset: usize) -> usize {
        self.text.len() - self.text[offset..].trim_start().len()
    }

    fn replace_in_block(&mut self, container: &Node, item: &NodeItem, value: &Value) {
        let old_value = &item.value;
        let is_one_line = !is_block(value) || container.is_list();
        let (first_line_text, continuation_lines) =
            self.format_member_value(value, &self.get_column_indent(item.start_offset()));
        if !continuation_lines.is_empty() {
            self.insert_text(self.find_line_end(old_value.span.end), continuation_lines);
        }
        if is_one_line
            && old_value.notation != Notation::Block
            && !old_value.span.is_empty()
            && !value.is_null()
        {
            let mut first_line = vec![first_line_text.as_str()];
            if old_value.as_str().is_some() {
                first_line.extend(self.collect_node_comments(old_value));
            }
            return self.replace_range(old_value.span.clone(), first_line.join(" "));
        }
        let after_indicator = self.text[item.key_span.end..]
            .find([':', '-'])
            .map_or(item.key_span.end, |offset| item.key_span.end + offset + 1);
        if self.get_indent_before(old_value.span.start).is_some() {
            self.remove_lines(
                old_value.span.clone(),
                self.collect_node_comments(old_value),
                0,
            );
        } else {
            self.replace_range(
                self.text[..old_value.span.start]
                    .trim_end_matches(INLINE_WHITESPACE)
                    .len()..old_value.span.end,
                "",
            );
        }
        if !is_one_line {
            let indent = self.get_column_indent(item.start_offset())
                + self.get_child_indent(value, self.default_list_style);
            self.insert_text(
                self.find_line_end(old_value.span.end),
                self.format_block(value, &indent, self.default_list_style),
            );
        } else if !value.is_null() {
            self.insert_text(after_indicator, format!(" {first_line_text}"));
        }
    }

    /// Formats the non-block `value` of a key at `indent`. Returns the text for the key's line and any
    /// continuation lines.
    fn format_member_value(&self, value: &Value, indent: &str) -> (String, String) {
        let text = value.as_str().unwrap_or_default();
        if yaml_scalars::is_plain_scalar(text) {
            return (text.to_owned(), String::new());
        }
        let (Some((header, body)), true) =
            (yaml_scalars::to_block_scalar(text), self.uses_block_scalars)
        else {
            return (self.format_inline_value(value, None), String::new());
        };
        let mut continuation_lines = String::new();
        for line in body.split('\n') {
            continuation_lines += self.eol;
            if !line.is_empty() {
                continuation_lines += &format!("{indent}{}{line}", self.indent_unit);
            }
        }
        (header.to_owned(), continuation_lines)
    }

    fn get_child_indent(&self, value: &Value, style: ListStyle) -> &str {
        if value.is_array() && style.is_unindented {
            ""
        } else {
            &self.indent_unit
        }
    }

    /// Formats the map or list `value` in block style. Each line is preceded by a line break.
    pub(super) fn format_block(&self, value: &Value, indent: &str, style: ListStyle) -> String {
        let members = value
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, value)| (Some(key.as_str()), value));
        let elements = value
            .as_array()
            .into_iter()
            .flatten()
            .map(|value| (None, value));
        let format_line = |(key, value)| {
            format!(
                "{}{indent}{}",
                self.eol,
                self.format_block_item(key, value, indent, style)
            )
        };
        members.chain(elements).map(format_line).collect()
    }

    fn format_block_item(
        &self,
        key: Option<&str>,
        value: &Value,
        indent: &str,
        style: ListStyle,
    ) -> String {
        match key {
            Some(key) if is_block(value) && !(value.is_array() && style.has_brackets) => {
                format!(
                    "{}:{}",
                    self.format_string(key),
                    self.format_block(
                        value,
                        &format!("{indent}{}", self.get_child_indent(value, style)),
                        style
                    )
                )
            }
            Some(key) => {
                let (first_line_text, continuation_lines) = self.format_member_value(value, indent);
                self.format_member(key, &(first_line_text + &continuation_lines))
            }
            None if style.uses_block_maps && is_block(value) => {
                format!(
                    "- {}",
                    self.format_block(value, &format!("{indent}  "), style)
                        .trim_start()
                )
            }
            None => format!("- {}", self.format_inline_value(value, None)),
        }
    }
}

fn is_block(value: &Value) -> bool {
    (value.is_object() || value.is_array()) && !is_empty_container(value) && !is_short_list(value)
}

/// Returns whether `value` is a list of strings that is short enough for one line in flow style.
fn is_short_list(value: &Value) -> bool {
    const MAX_INLINE_WIDTH: usize = 100;
    let Some(elements) = value.as_array() else {
        return false;
    };
    let is_single_line_string =
        |element: &Value| element.as_str().is_some_and(|text| !text.contains('\n'));
    elements.iter().all(is_single_line_string) && value.to_string().len() <= MAX_INLINE_WIDTH
}
