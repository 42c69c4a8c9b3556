//! Parses TOML into a tree.

use std::ops::Range;

use toml_edit::{Item as Entry, Table, TableLike, Value};
use toml_parser::lexer::TokenKind;

use super::tree::{Node, NodeItem, NodeKind, Notation, SyntaxError, ValueCounter};
use crate::base::limits;

/// The synthetic key of a table's `# hookboard: …` comment, which is edited like any other member.
pub const ANNOTATION_KEY: &str = "#";
pub(super) const ANNOTATION_PREFIX: &str = "# hookboard: ";

pub(super) fn parse(text: &str) -> Result<Node, SyntaxError> {
    check_size_limits(text)?;
    let document = toml_edit::Document::parse(text).map_err(|error| {
        SyntaxError::new(
            error.span().map_or(0, |span| span.start),
            error.message().trim(),
        )
    })?;
    let mut builder = TomlTreeBuilder {
        text,
        counter: ValueCounter::default(),
    };
    let members = builder.convert_members(document.as_table(), 0)?;
    Ok(Node {
        span: 0..0,
        kind: NodeKind::Map(members),
        notation: Notation::Implicit,
    })
}

/// Checks the limits before parsing, because the parser keeps every token and hundreds of bytes per value.
fn check_size_limits(text: &str) -> Result<(), SyntaxError> {
    let mut counter = ValueCounter::default();
    let (mut bracket_depth, mut dot_count) = (0_usize, 0);
    for (token_index, token) in toml_parser::Source::new(text).lex().enumerate() {
        let offset = token.span().start();
        if token_index > limits::MAX_TOML_TOKEN_COUNT {
            return Err(SyntaxError::new(
                offset,
                format!(
                    "token count exceeds the limit of {}",
                    limits::MAX_TOML_TOKEN_COUNT
                ),
            ));
        }
        match token.kind() {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => bracket_depth += 1,
            TokenKind::Dot => dot_count += 1,
            TokenKind::Comma | TokenKind::Equals => dot_count = 0,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                (bracket_depth, dot_count) = (bracket_depth.saturating_sub(1), 0);
                continue;
            }
            _ => continue,
        }
        counter.count_value(offset, bracket_depth + dot_count)?;
    }
    Ok(())
}

struct TomlTreeBuilder<'t> {
    text: &'t str,
    counter: ValueCounter,
}

impl TomlTreeBuilder<'_> {
    fn convert_members(
        &mut self,
        table: &dyn TableLike,
        depth: usize,
    ) -> Result<Vec<NodeItem>, SyntaxError> {
        let mut items = Vec::new();
        for (name, entry) in table.iter() {
            let key = table.key(name);
            let key_span = key.and_then(|key| key.span()).unwrap_or_default();
            let prefix_span = key.and_then(|key| key.leaf_decor().prefix()?.span());
            if entry.is_value()
                && let Some(prefix_span) = prefix_span
            {
                items.extend(self.parse_annotation(prefix_span));
            }
            self.counter.count_value(key_span.start, depth)?;
            let value = match entry {
                Entry::None => continue,
                Entry::Value(value) => self.convert_value(value, depth + 1)?,
                Entry::Table(table) => self.convert_table(table, key_span.start, depth + 1)?,
                Entry::ArrayOfTables(tables) => {
                    let tables = tables.iter().map(|table| {
                        self.convert_table(table, key_span.start, depth + 1)
                            .map(NodeItem::from_element)
                    });
                    let kind = NodeKind::List(tables.collect::<Result<_, _>>()?);
                    Node {
                        span: key_span.start..key_span.start,
                        kind,
                        notation: Notation::Implicit,
                    }
                }
            };
            items.push(NodeItem {
                key: name.to_owned(),
                key_span,
                value,
            });
        }
        Ok(items)
    }

    fn parse_annotation(&self, prefix_span: Range<usize>) -> Option<NodeItem> {
        let start = prefix_span.start + self.text[prefix_span.clone()].find(ANNOTATION_PREFIX)?;
        let line = self.text[start..prefix_span.end].lines().next()?;
        let value_span = start + ANNOTATION_PREFIX.len()..start + line.len();
        let value = Node::new_inline(
            value_span.clone(),
            NodeKind::String(self.text[value_span].to_owned()),
        );
        Some(NodeItem {
            key: ANNOTATION_KEY.to_owned(),
            key_span: start..start,
            value,
        })
    }

    /// Converts `table`. The node spans only the header, because members may appear anywhere after it.
    fn convert_table(
        &mut self,
        table: &Table,
        key_offset: usize,
        depth: usize,
    ) -> Result<Node, SyntaxError> {
        let kind = NodeKind::Map(self.convert_members(table, depth)?);
        Ok(match table.span() {
            Some(span) if !table.is_implicit() && !table.is_dotted() => Node {
                span,
                kind,
                notation: Notation::Block,
            },
            _ => Node {
                span: key_offset..key_offset,
                kind,
                notation: Notation::Implicit,
            },
        })
    }

    fn convert_value(&mut self, value: &Value, depth: usize) -> Result<Node, SyntaxError> {
        let span = value.span().unwrap_or_default();
        self.counter.count_value(span.start, depth)?;
        let kind = match value {
            Value::String(text) => NodeKind::String(text.value().clone()),
            Value::Integer(number) => NodeKind::Number((*number.value()).into()),
            Value::Float(number) => serde_json::Number::from_f64(*number.value())
                .map_or(NodeKind::Null, NodeKind::Number),
            Value::Boolean(flag) => NodeKind::Bool(*flag.value()),
            Value::Datetime(time) => NodeKind::String(time.value().to_string()),
            Value::Array(array) => {
                let items = array.iter().map(|element| {
                    self.convert_value(element, depth + 1)
                        .map(NodeItem::from_element)
                });
                NodeKind::List(items.collect::<Result<_, _>>()?)
            }
            Value::InlineTable(table) => {
                let mut members = self.convert_members(table, depth)?;
                members.retain(|item| item.key != ANNOTATION_KEY || !item.key_span.is_empty());
                members.sort_by_key(|item| item.value.span.end);
                if table.is_dotted() {
                    let end = members.last().map_or(span.end, |item| item.value.span.end);
                    return Ok(Node {
                        span: end..end,
                        kind: NodeKind::Map(members),
                        notation: Notation::Implicit,
                    });
                }
                NodeKind::Map(members)
            }
        };
        Ok(Node::new_inline(span, kind))
    }
}
