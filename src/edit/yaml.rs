//! Parses YAML into a tree. Resolves plain scalars like PyYAML, which specify uses to read the same files.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, Parser, ScalarStyle, StrInput, StructureStyle};

use super::tree::{MERGE_KEY, Node, NodeItem, NodeKind, Notation, SyntaxError, ValueCounter};
use crate::base::limits;

pub(super) fn parse(text: &str) -> Result<Node, SyntaxError> {
    let mut builder = YamlTreeBuilder {
        text,
        events: Parser::new_from_str(text),
        cursor: 0,
        anchors: HashMap::new(),
        copied_bytes: 0,
        counter: ValueCounter::default(),
    };
    let mut root: Option<Node> = None;
    loop {
        match builder.next_event()? {
            (Event::StreamEnd { .. }, _) => break,
            (event, span) if event.is_node() && root.is_some() => {
                return Err(SyntaxError::new(
                    span.start,
                    "multiple documents are not supported; remove the `---` above this line",
                ));
            }
            (event, span) if event.is_node() => root = Some(builder.parse_node(event, span, 0)?),
            _ => {}
        }
    }
    Ok(root
        .filter(|root| !(root.is_null() && root.span.is_empty()))
        .unwrap_or_else(|| Node::new_empty_root(text.len())))
}

/// Resolves the unquoted `scalar` to a null, boolean, number or string.
pub(super) fn resolve_plain_scalar(scalar: &str) -> NodeKind {
    match scalar {
        "" | "~" | "null" | "Null" | "NULL" => NodeKind::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => {
            NodeKind::Bool(true)
        }
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => {
            NodeKind::Bool(false)
        }
        _ => parse_number(scalar)
            .map_or_else(|| NodeKind::String(scalar.to_owned()), NodeKind::Number),
    }
}

fn parse_number(scalar: &str) -> Option<serde_json::Number> {
    if !scalar
        .trim_start_matches(['+', '-'])
        .starts_with(|c: char| c.is_ascii_digit())
    {
        return None;
    }
    let digits = scalar.replace('_', "");
    if digits.contains('.') {
        return serde_json::Number::from_f64(digits.parse().ok()?);
    }
    let (digits, radix) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (rest, 16),
        Some((start, _)) if start.starts_with('0') => (digits.as_str(), 8),
        _ => (digits.as_str(), 10),
    };
    i64::from_str_radix(digits, radix).ok().map(Into::into)
}

struct YamlTreeBuilder<'t> {
    text: &'t str,
    events: Parser<'t, StrInput<'t>>,
    /// The end offset of the last consumed token.
    cursor: usize,
    anchors: HashMap<usize, Node>,
    copied_bytes: usize,
    counter: ValueCounter,
}

impl<'t> YamlTreeBuilder<'t> {
    fn next_event(&mut self) -> Result<(Event<'t>, Range<usize>), SyntaxError> {
        match self.events.next() {
            Some(Ok((event, span))) => {
                Ok((event, span.byte_range().unwrap_or(self.cursor..self.cursor)))
            }
            Some(Err(error)) => Err(SyntaxError::new(
                error.marker().byte_offset().unwrap_or(self.cursor),
                error.info(),
            )),
            None => Err(SyntaxError::new(self.cursor, "unexpected end of file")),
        }
    }

    fn parse_node(
        &mut self,
        event: Event<'t>,
        span: Range<usize>,
        depth: usize,
    ) -> Result<Node, SyntaxError> {
        self.counter.count_value(span.start, depth)?;
        let anchor = event.anchor_id();
        let node = match event {
            Event::Scalar {
                value, style, tag, ..
            } => {
                let is_plain = matches!(style, ScalarStyle::Plain { .. })
                    && tag.is_none_or(|tag| tag.suffix() != "str");
                // An omitted value has no source text, and the parser reports the offset of the next token.
                let is_absent = matches!(style, ScalarStyle::Plain { implicit: true, .. });
                let source_text = self.text.get(span.clone()).unwrap_or_default();
                // After `|+`, blank lines are part of the value.
                let keeps_blank_lines =
                    value.ends_with("\n\n") && !source_text.ends_with(['"', '\'']);
                let scalar_text = match source_text.rfind('\n') {
                    Some(end) if keeps_blank_lines => source_text[..end].trim_end_matches('\r'),
                    _ => source_text.trim_end(),
                };
                let end = span.start + scalar_text.len();
                let span = if is_absent {
                    self.cursor..self.cursor
                } else if matches!(
                    style,
                    ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. }
                ) {
                    self.find_block_scalar_header(span.start)..end
                } else {
                    span.start..end
                };
                Node::new_inline(
                    span,
                    if is_plain {
                        resolve_plain_scalar(&value)
                    } else {
                        NodeKind::String(value.into_owned())
                    },
                )
            }
            Event::Alias { anchor_id, .. } => {
                let original = self
                    .anchors
                    .get(&anchor_id)
                    .ok_or_else(|| SyntaxError::new(span.start, "recursive alias"))?;
                let cloned =
                    clone_within_limits(original, &mut self.copied_bytes, span.start, depth)?;
                Node {
                    span,
                    notation: Notation::Alias,
                    ..cloned
                }
            }
            Event::SequenceStart { style, .. } => {
                self.parse_container(span, style, false, depth)?
            }
            Event::MappingStart { style, .. } => self.parse_container(span, style, true, depth)?,
            _ => return Err(SyntaxError::new(span.start, "expected a value")),
        };
        self.cursor = self.cursor.max(node.span.end);
        if let Some(anchor) = anchor {
            self.anchors.insert(
                anchor,
                clone_within_limits(&node, &mut self.copied_bytes, node.span.start, depth)?,
            );
        }
        Ok(node)
    }

    fn parse_container(
        &mut self,
        start: Range<usize>,
        style: StructureStyle,
        is_map: bool,
        depth: usize,
    ) -> Result<Node, SyntaxError> {
        let is_block = style == StructureStyle::Block;
        let has_brackets = !is_block
            && self
                .text
                .get(start.clone())
                .is_some_and(|text| text.starts_with(['[', '{']));
        if has_brackets {
            self.cursor = start.start + 1;
        }
        let mut items = Vec::new();
        let end = loop {
            let (event, span) = self.next_event()?;
            if !event.is_node() {
                break span;
            }
            items.push(if is_map {
                self.parse_member(event, span, depth)?
            } else {
                self.parse_element(event, span, is_block, depth)?
            });
        };
        let (span, notation) = if has_brackets {
            (start.start..end.start + 1, Notation::Inline)
        } else {
            let first = items.first().map_or(self.cursor, NodeItem::start_offset);
            // The map in `[a: 1]` has no brackets. Like an alias, it can only be replaced as a whole.
            (
                first..self.cursor.max(first),
                if is_block {
                    Notation::Block
                } else {
                    Notation::Alias
                },
            )
        };
        Ok(Node {
            span,
            notation,
            kind: if is_map {
                NodeKind::Map(items)
            } else {
                NodeKind::List(items)
            },
        })
    }

    fn parse_member(
        &mut self,
        event: Event<'t>,
        span: Range<usize>,
        depth: usize,
    ) -> Result<NodeItem, SyntaxError> {
        let key = match event.scalar() {
            Some(("<<", ScalarStyle::Plain { .. })) => MERGE_KEY.to_owned(),
            Some((name, _)) => name.to_owned(),
            None => {
                return Err(SyntaxError::new(
                    span.start,
                    "a key must be a string; quote it if it starts with a bracket",
                ));
            }
        };
        let key_span = self.parse_node(event, span, depth + 1)?.span;
        let rest = self.text[self.cursor..].trim_start_matches([' ', '\t']);
        if rest.starts_with(':') {
            self.cursor = self.text.len() - rest.len() + 1;
        }
        let (event, span) = self.next_event()?;
        Ok(NodeItem {
            key,
            key_span,
            value: self.parse_node(event, span, depth + 1)?,
        })
    }

    fn parse_element(
        &mut self,
        event: Event<'t>,
        span: Range<usize>,
        has_dash: bool,
        depth: usize,
    ) -> Result<NodeItem, SyntaxError> {
        let dash_offset = if has_dash { self.consume_dash() } else { None };
        let value = self.parse_node(event, span, depth + 1)?;
        Ok(NodeItem {
            key_span: dash_offset.map_or(value.span.start..value.span.start, |dash_offset| {
                dash_offset..dash_offset
            }),
            ..NodeItem::from_element(value)
        })
    }

    /// Returns the offset of a block scalar's `|` or `>`. The parser's span starts after it, at `first_line`.
    fn find_block_scalar_header(&self, first_line: usize) -> usize {
        let mut start = self.cursor;
        let gap = self.text.get(start..first_line).unwrap_or_default();
        let mut is_comment = false;
        for word in gap.split_inclusive([' ', '\t', '\n', '\r']) {
            if !is_comment && word.starts_with(['|', '>']) {
                return start;
            }
            is_comment = (is_comment || word.starts_with('#')) && !word.ends_with(['\n', '\r']);
            start += word.len();
        }
        first_line
    }

    /// Advances past the next list element's dash and returns its offset, which the parser does not report.
    fn consume_dash(&mut self) -> Option<usize> {
        let mut start = self.cursor;
        for line in self.text[self.cursor..].split_inclusive(['\n', '\r']) {
            let trimmed_line = line.trim_start();
            if trimmed_line
                .strip_prefix('-')
                .is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace))
            {
                self.cursor = start + line.len() - trimmed_line.len() + 1;
                return Some(self.cursor - 1);
            }
            start += line.len();
        }
        None
    }
}

/// Clones `node` and adds its size to `copied_bytes`. Fails if alias expansion exceeds the limits.
fn clone_within_limits(
    node: &Node,
    copied_bytes: &mut usize,
    offset: usize,
    depth: usize,
) -> Result<Node, SyntaxError> {
    fn add_node_size(
        node: &Node,
        total_bytes: &mut usize,
        offset: usize,
        depth: usize,
    ) -> Result<(), SyntaxError> {
        ValueCounter::default().count_value(offset, depth)?;
        *total_bytes += size_of::<NodeItem>() + node.as_str().map_or(0, str::len);
        for item in node.items() {
            *total_bytes += item.key.len();
            add_node_size(&item.value, total_bytes, offset, depth + 1)?;
        }
        Ok(())
    }
    add_node_size(node, copied_bytes, offset, depth)?;
    if *copied_bytes > limits::MAX_ALIAS_BYTES {
        return Err(SyntaxError::new(
            offset,
            format!(
                "alias expansion exceeds the limit of {} MiB",
                limits::MAX_ALIAS_BYTES >> 20
            ),
        ));
    }
    Ok(node.clone())
}
