//! The syntax tree of a parsed file: values with their byte ranges in the source text.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Map, Number, Value};

use crate::base::limits;

/// The internal key that represents YAML's merge key `<<`.
pub(super) const MERGE_KEY: &str = "\0<<";

#[derive(Clone, Debug)]
pub struct Node {
    pub(super) span: Range<usize>,
    pub(super) kind: NodeKind,
    pub(super) notation: Notation,
}

#[derive(Clone, Debug)]
pub(super) enum NodeKind {
    Null,
    Bool(bool),
    Number(Number),
    String(String),
    List(Vec<NodeItem>),
    Map(Vec<NodeItem>),
}

/// The syntax in which a value is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Notation {
    /// A scalar or a bracketed container.
    Inline,
    /// Block-style YAML, or a TOML table with a header.
    Block,
    /// A value without source text: a TOML array of tables or implicit parent table, or an empty file's root.
    Implicit,
    /// A YAML alias, which can only be replaced as a whole.
    Alias,
}

/// A member of a map or an element of a list.
#[derive(Clone, Debug)]
pub struct NodeItem {
    /// The member's key. Empty for a list element.
    pub key: String,
    pub value: Node,
    /// The byte range of the key. For a list element, an empty range at the start of the element.
    pub(super) key_span: Range<usize>,
}

impl NodeItem {
    pub(super) fn from_element(value: Node) -> Self {
        Self {
            key: String::new(),
            key_span: value.span.start..value.span.start,
            value,
        }
    }

    pub(super) fn span(&self) -> Range<usize> {
        self.key_span.start..self.value.span.end
    }

    /// Returns the byte offset at which the item starts.
    pub fn start_offset(&self) -> usize {
        self.key_span.start
    }
}

impl Node {
    pub(super) fn new_inline(span: Range<usize>, kind: NodeKind) -> Self {
        Self {
            span,
            kind,
            notation: Notation::Inline,
        }
    }

    pub(super) fn new_empty_root(end: usize) -> Self {
        Self {
            span: end..end,
            kind: NodeKind::Map(Vec::new()),
            notation: Notation::Implicit,
        }
    }

    /// Converts `value` to a node without source text, which is located at `offset`.
    fn from_value(value: Value, offset: usize) -> Self {
        let kind = match value {
            Value::Null => NodeKind::Null,
            Value::Bool(flag) => NodeKind::Bool(flag),
            Value::Number(number) => NodeKind::Number(number),
            Value::String(text) => NodeKind::String(text),
            Value::Array(elements) => {
                NodeKind::List(Vec::from_iter(elements.into_iter().map(|element| {
                    NodeItem::from_element(Self::from_value(element, offset))
                })))
            }
            Value::Object(members) => {
                NodeKind::Map(Vec::from_iter(members.into_iter().map(|(key, member)| {
                    NodeItem {
                        key,
                        ..NodeItem::from_element(Self::from_value(member, offset))
                    }
                })))
            }
        };
        Self {
            span: offset..offset,
            kind,
            notation: Notation::Implicit,
        }
    }

    /// Returns this map with `defaults` as additional members, which are located at `offset`. The result is for
    /// reading only: it does not correspond to the source text.
    pub fn with_default_members(&self, defaults: Map<String, Value>, offset: usize) -> Self {
        let defaults = Self::from_value(defaults.into(), offset);
        Self {
            kind: NodeKind::Map([defaults.items(), self.items()].concat()),
            ..self.clone()
        }
    }

    /// Returns the byte offset at which the value starts.
    pub fn start_offset(&self) -> usize {
        self.span.start
    }

    /// Returns the byte range of the value. For a TOML table, this is the range of its header.
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }

    /// Returns the items in source order, including duplicate keys.
    pub fn items(&self) -> &[NodeItem] {
        match &self.kind {
            NodeKind::List(items) | NodeKind::Map(items) => items,
            _ => &[],
        }
    }

    /// Returns the elements of a list. The iterator is empty for any other node.
    pub fn elements(&self) -> impl Iterator<Item = &Node> {
        let items = if self.is_list() { self.items() } else { &[] };
        items.iter().map(|item| &item.value)
    }

    /// Returns a map's members with YAML merge keys expanded. For duplicate keys, the last one wins.
    pub fn effective_members(&self) -> Vec<&NodeItem> {
        let NodeKind::Map(items) = &self.kind else {
            return Vec::new();
        };
        let mut members = self.collect_merged_members();
        members.extend(items.iter().filter(|item| item.key != MERGE_KEY));
        let mut seen = HashSet::with_capacity(members.len());
        members.reverse();
        members.retain(|item| seen.insert(item.key.as_str()));
        members.reverse();
        members
    }

    /// Returns the members merged into this map by YAML's `<<`, in order of increasing precedence.
    pub(super) fn collect_merged_members(&self) -> Vec<&NodeItem> {
        let mut members = Vec::new();
        for merged in self.items().iter().filter(|item| item.key == MERGE_KEY) {
            members.extend(merged.value.effective_members());
            let sources: Vec<&Node> = merged.value.elements().collect();
            members.extend(sources.into_iter().rev().flat_map(Node::effective_members));
        }
        members
    }

    /// Returns the index of the last item with `key`, which is the one that all parsers of these files use.
    pub fn find_key_index(&self, key: &str) -> Option<usize> {
        let NodeKind::Map(items) = &self.kind else {
            return None;
        };
        items.iter().rposition(|item| item.key == key)
    }

    /// Returns the indices of a map's items that are overridden by a later item with the same key.
    pub fn find_overridden_indices(&self) -> HashSet<usize> {
        let mut seen = HashSet::new();
        (0..self.items().len())
            .rev()
            .filter(|index| !seen.insert(&self.items()[*index].key))
            .collect()
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        match self.find_key_index(key) {
            Some(index) => Some(&self.items()[index].value),
            None if self.find_key_index(MERGE_KEY).is_none() => None,
            None => self
                .effective_members()
                .into_iter()
                .find(|item| item.key == key)
                .map(|item| &item.value),
        }
    }

    pub fn get_path(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    pub fn get_str(&self, key: &str) -> Option<&str> {
        self.get(key)?.as_str()
    }

    pub fn as_str(&self) -> Option<&str> {
        if let NodeKind::String(text) = &self.kind {
            Some(text)
        } else {
            None
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        if let NodeKind::Bool(value) = self.kind {
            Some(value)
        } else {
            None
        }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let NodeKind::Number(number) = &self.kind {
            Some(number)
        } else {
            None
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, NodeKind::Null)
    }

    pub fn is_list(&self) -> bool {
        matches!(self.kind, NodeKind::List(_))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.kind, NodeKind::Map(_))
    }

    /// Returns whether this node is a bracketed list or map.
    pub fn is_bracketed(&self) -> bool {
        self.notation == Notation::Inline && (self.is_list() || self.is_map())
    }

    /// Returns the name of this value's type for use in error messages.
    pub fn describe_type(&self) -> &'static str {
        match self.kind {
            NodeKind::Null => "null",
            NodeKind::Bool(_) => "a boolean",
            NodeKind::Number(_) => "a number",
            NodeKind::String(_) => "a string",
            NodeKind::List(_) => "a list",
            NodeKind::Map(_) => "a mapping",
        }
    }

    pub fn to_value(&self) -> Value {
        match &self.kind {
            NodeKind::Null => Value::Null,
            NodeKind::Bool(value) => Value::Bool(*value),
            NodeKind::Number(number) => Value::Number(number.clone()),
            NodeKind::String(text) => Value::String(text.clone()),
            NodeKind::List(items) => items.iter().map(|item| item.value.to_value()).collect(),
            NodeKind::Map(_) => self
                .effective_members()
                .into_iter()
                .map(|item| (item.key.clone(), item.value.to_value()))
                .collect(),
        }
    }
}

/// A parse error and its byte offset.
pub(super) struct SyntaxError {
    pub offset: usize,
    pub cause: String,
}

impl SyntaxError {
    pub fn new(offset: usize, cause: impl ToString) -> Self {
        Self {
            offset,
            cause: cause.to_string(),
        }
    }
}

/// Counts a file's values and enforces the limits on value count and nesting depth.
#[derive(Default)]
pub(super) struct ValueCounter(usize);

impl ValueCounter {
    pub fn count_value(&mut self, offset: usize, depth: usize) -> Result<(), SyntaxError> {
        self.0 += 1;
        if depth > limits::MAX_NESTING_DEPTH {
            Err(SyntaxError::new(
                offset,
                format!(
                    "nesting depth exceeds the limit of {}",
                    limits::MAX_NESTING_DEPTH
                ),
            ))
        } else if self.0 > limits::MAX_VALUE_COUNT {
            Err(SyntaxError::new(
                offset,
                format!(
                    "value count exceeds the limit of {}",
                    limits::MAX_VALUE_COUNT
                ),
            ))
        } else {
            Ok(())
        }
    }
}
