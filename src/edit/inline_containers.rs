//! Edits bracketed containers: JSON objects and arrays, inline TOML and flow-style YAML.

use serde_json::Value;

use super::document::Format;
use super::patch::{ContainerChanges, ItemAddition};
use super::splice::{INLINE_WHITESPACE, Splicer, is_line_end};
use super::toml::ANNOTATION_KEY;
use super::tree::{Node, Notation};

impl Splicer<'_> {
    /// Applies the patch to `node` and its descendants. If `may_expand` is set, an empty container may be
    /// expanded to multiple lines.
    pub(super) fn edit_brackets(&mut self, node: &Node, may_expand: bool) {
        let changes = self.patch.get_changes(node);
        for (index, item) in node.items().iter().enumerate() {
            if changes.is_some_and(|changes| changes.removed.contains(&index)) {
                continue;
            }
            let indent = self.get_indent_before(item.start_offset());
            if let Some(value) = self.get_replacement(node, index) {
                let separator = if item.value.span.is_empty() { " " } else { "" };
                self.replace_range(
                    item.value.span.clone(),
                    format!("{separator}{}", self.format_inline_value(&value, indent)),
                );
            } else if item.value.is_bracketed() {
                self.edit_brackets(&item.value, indent.is_some());
            }
        }
        match changes {
            Some(changes) if node.items().is_empty() => {
                self.fill_empty_container(node, &changes.added, may_expand)
            }
            Some(changes) => self.edit_nonempty_container(node, changes),
            None => {}
        }
    }

    /// Returns the value that replaces item `index` of `container`: the requested replacement, or the patched
    /// copy of an alias whose content was edited.
    pub(super) fn get_replacement(&self, container: &Node, index: usize) -> Option<Value> {
        let requested = self
            .patch
            .get_changes(container)
            .and_then(|changes| changes.replaced.get(&index));
        let node = &container.items()[index].value;
        if requested.is_some() || node.notation != Notation::Alias {
            return requested.cloned();
        }
        Some(self.patch.compute_patched_value(node))
            .filter(|patched_value| *patched_value != node.to_value())
    }

    fn fill_empty_container(&mut self, node: &Node, added: &[ItemAddition], may_expand: bool) {
        let inner_range = node.span.start + 1..node.span.end - 1;
        let is_multiline = self.text[inner_range.clone()].contains('\n');
        // A lone CR would form a CRLF with the inserted line break, and later be removed with it.
        let should_expand = may_expand
            && self.format == Format::Json
            && !self.text[inner_range.clone()].ends_with('\r');
        if !is_multiline && !should_expand {
            let items: Vec<String> = added
                .iter()
                .map(|addition| self.format_inline_item(node, addition, None))
                .collect();
            return self.insert_text(inner_range.start, items.join(self.comma_separator()));
        }
        let outer_indent = self.get_line_indent(node.span.start);
        let indent = format!("{outer_indent}{}", self.indent_unit);
        let format_line = |addition| {
            format!(
                "{}{indent}{}",
                self.eol,
                self.format_inline_item(node, addition, Some(&indent))
            )
        };
        let lines = added.iter().map(format_line).collect::<Vec<_>>().join(",");
        if is_multiline {
            self.insert_text(self.find_line_end(inner_range.start), lines);
        } else {
            self.insert_text(
                inner_range.end,
                format!("{lines}{}{outer_indent}", self.eol),
            );
        }
    }

    fn edit_nonempty_container(&mut self, node: &Node, changes: &ContainerChanges) {
        let items = node.items();
        let last_index = items.len() - 1;
        let has_trailing_comma = self.find_comma_after(node, last_index).is_some();
        let last_kept = (0..=last_index).rfind(|index| !changes.removed.contains(index));
        let mut appended = Vec::new();
        for (before_index, addition) in changes.resolve_additions(node) {
            let Some(before_index) = before_index else {
                appended.push(addition);
                continue;
            };
            let indent = self.get_indent_before(items[before_index].start_offset());
            let separator = indent.map_or(self.comma_separator().to_owned(), |indent| {
                format!(",{}{indent}", self.eol)
            });
            self.insert_text(
                items[before_index].start_offset(),
                self.format_inline_item(node, addition, indent) + &separator,
            );
        }
        let first_kept = (0..=last_index).find(|index| !changes.removed.contains(index));
        for &index in &changes.removed {
            self.remove_from_brackets(node, index, first_kept.is_some_and(|first| index < first));
        }
        if let Some(index) = last_kept {
            match (
                self.find_comma_after(node, index),
                has_trailing_comma || !appended.is_empty(),
            ) {
                (None, true) => self.insert_text(items[index].value.span.end, ","),
                (Some(comma), false) => self.replace_range(comma..comma + 1, ""),
                _ => {}
            }
        }
        let end = self
            .find_comma_after(node, last_index)
            .map_or(items[last_index].value.span.end, |comma| comma + 1);
        let indent = self.get_indent_before(items[last_index].start_offset());
        let offset = if indent.is_some() {
            self.find_line_end(end)
        } else {
            end
        };
        for (position, addition) in appended.iter().enumerate() {
            let separator = match indent {
                Some(indent) => format!("{}{indent}", self.eol),
                None if position == 0 && last_kept.is_none() => String::new(),
                None => self.comma_separator()[1..].to_owned(),
            };
            let comma = if has_trailing_comma || position + 1 < appended.len() {
                ","
            } else {
                ""
            };
            self.insert_text(
                offset,
                format!(
                    "{separator}{}{comma}",
                    self.format_inline_item(node, addition, indent)
                ),
            );
        }
        let closing_bracket = node.span.end - 1;
        if changes.collapse_if_empty
            && self.collect_node_comments(node).iter().all(|comment| {
                self.is_before(comment, items[0].start_offset()) && comment.starts_with("/*")
            })
        {
            let line_start = self
                .get_indent_before(closing_bracket)
                .and_then(|indent| self.find_line_break_before(closing_bracket - indent.len()));
            self.replace_range(line_start.unwrap_or(closing_bracket)..closing_bracket, "");
        }
    }

    fn is_before(&self, substring: &str, offset: usize) -> bool {
        self.text.as_bytes()[..offset]
            .as_ptr_range()
            .contains(&substring.as_ptr())
    }

    pub(super) fn find_comma_after(&self, node: &Node, index: usize) -> Option<usize> {
        let next = self.skip_trivia(node.items()[index].value.span.end);
        self.text[next..].starts_with(',').then_some(next)
    }

    /// Removes item `index` of `node`, its comma and the whitespace that inserting it would have added.
    fn remove_from_brackets(&mut self, node: &Node, index: usize, precedes_kept_items: bool) {
        let item = &node.items()[index];
        let mut span = item.span();
        match self.find_comma_after(node, index) {
            Some(comma)
                if self.text[span.end..comma]
                    .trim_matches(INLINE_WHITESPACE)
                    .is_empty() =>
            {
                span.end = comma + 1
            }
            Some(comma) => self.replace_range(comma..comma + 1, ""),
            None => {}
        }
        let comments = self.collect_item_comments(item);
        let rest = self.text[span.end..].trim_start_matches(INLINE_WHITESPACE);
        let previous_end = index
            .checked_sub(1)
            .map_or(node.span.start + 1, |previous| {
                node.items()[previous].value.span.end
            });
        let follows_line_comment = self
            .collect_comments_in_range(previous_end..span.start)
            .last()
            .is_some_and(|comment| !comment.starts_with("/*"));
        let can_join_lines =
            is_line_end(rest) || (rest.starts_with([']', '}']) && !follows_line_comment);
        match self.get_indent_before(span.start) {
            _ if !comments.is_empty() => self.replace_with_comments(span, &comments),
            Some(indent) if can_join_lines => {
                self.replace_range(
                    self.find_line_break_before(span.start - indent.len())
                        .unwrap_or(span.start)..span.end,
                    "",
                );
            }
            None if index == 0 && !precedes_kept_items => self.replace_range(span, ""),
            None if !precedes_kept_items => self.replace_range(
                self.text[..span.start]
                    .trim_end_matches(INLINE_WHITESPACE)
                    .len()..span.end,
                "",
            ),
            _ => self.replace_with_comments(span, &[]),
        }
    }

    /// Returns whether the document is JSON without whitespace, judging by its first member.
    fn is_minified(&self) -> bool {
        let first = self.patch.document.root.items().first();
        self.format == Format::Json
            && first.is_some_and(|item| &self.text[item.key_span.end..item.value.span.start] == ":")
    }

    fn comma_separator(&self) -> &'static str {
        if self.is_minified() { "," } else { ", " }
    }

    fn format_inline_item(
        &self,
        container: &Node,
        addition: &ItemAddition,
        indent: Option<&str>,
    ) -> String {
        let value = self.format_inline_value(&addition.value, indent);
        if container.is_map() {
            self.format_member(&addition.key, &value)
        } else {
            value
        }
    }

    pub(super) fn format_member(&self, key: &str, value: &str) -> String {
        match self.format {
            Format::Toml => format!("{} = {value}", toml_edit::Key::new(key)),
            _ => format!(
                "{}:{}{value}",
                self.format_string(key),
                &self.comma_separator()[1..]
            ),
        }
    }

    /// Formats `value` in the document's inline syntax. JSON is pretty-printed if `indent` is given.
    pub(super) fn format_inline_value(&self, value: &Value, indent: Option<&str>) -> String {
        let join = |items: Vec<String>| items.join(self.comma_separator());
        match (value, indent) {
            (_, Some(indent)) if self.format == Format::Json => super::json::format_pretty(
                value,
                &self.indent_unit,
                &format!("{}{indent}", self.eol),
            ),
            (Value::String(text), _) => self.format_string(text),
            (Value::Array(elements), _) => {
                format!(
                    "[{}]",
                    join(
                        elements
                            .iter()
                            .map(|element| self.format_inline_value(element, None))
                            .collect()
                    )
                )
            }
            (Value::Object(members), _) => {
                let is_toml = self.format == Format::Toml;
                let members = members
                    .iter()
                    .filter(|(key, _)| !(is_toml && *key == ANNOTATION_KEY));
                let members = join(
                    members
                        .map(|(key, value)| {
                            self.format_member(key, &self.format_inline_value(value, None))
                        })
                        .collect(),
                );
                if is_toml {
                    format!("{{ {members} }}")
                } else {
                    format!("{{{members}}}")
                }
            }
            _ => value.to_string(),
        }
    }

    pub(super) fn format_string(&self, text: &str) -> String {
        if self.format == Format::Yaml && super::yaml_scalars::is_flow_safe(text) {
            return text.to_owned();
        }
        if self.format != Format::Json
            && text.contains('"')
            && !text.contains(|c: char| c == '\'' || super::yaml_scalars::needs_escape(c))
        {
            return format!("'{text}'");
        }
        // A JSON string is valid TOML and YAML once the additional characters that they forbid are escaped.
        let mut escaped = String::new();
        for c in Value::from(text).to_string().chars() {
            if super::yaml_scalars::needs_escape(c) {
                escaped.push_str(&format!("\\u{:04x}", u32::from(c)));
            } else {
                escaped.push(c);
            }
        }
        escaped
    }
}
