//! Parses JSON with comments into a tree, and formats JSON values.

use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, Scanner, ScannerOptions, ast};
use serde::Serialize;
use serde_json::Value;

use super::tree::{Node, NodeItem, NodeKind, SyntaxError, ValueCounter};
use crate::base::json::JSONC_OPTIONS;
use crate::base::limits;

pub(super) fn parse(text: &str) -> Result<Node, SyntaxError> {
    check_size_limits(text)?;
    let parsed = jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &JSONC_OPTIONS)
        .map_err(|error| SyntaxError::new(error.range().start, error.kind()))?;
    match parsed.value {
        Some(value) => convert_value(value, 0, &mut ValueCounter::default()),
        None => Ok(Node::new_empty_root(text.len())),
    }
}

/// Checks the value count of a large `text` before parsing, because the parser allocates its whole tree.
fn check_size_limits(text: &str) -> Result<(), SyntaxError> {
    let mut counter = ValueCounter::default();
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    while text.len() > limits::MAX_VALUE_COUNT
        && let Ok(Some(token)) = scanner.scan()
    {
        if matches!(token, Token::Comma | Token::OpenBrace | Token::OpenBracket) {
            counter.count_value(scanner.token_start(), 0)?;
        }
    }
    Ok(())
}

fn convert_value(
    value: ast::Value<'_>,
    depth: usize,
    counter: &mut ValueCounter,
) -> Result<Node, SyntaxError> {
    let span = value.start()..value.end();
    counter.count_value(span.start, depth)?;
    let kind = match value {
        ast::Value::NullKeyword(_) => NodeKind::Null,
        ast::Value::BooleanLit(literal) => NodeKind::Bool(literal.value),
        ast::Value::NumberLit(literal) => literal
            .value
            .parse()
            .map_or(NodeKind::Null, NodeKind::Number),
        ast::Value::StringLit(literal) => NodeKind::String(literal.value.into_owned()),
        ast::Value::Array(array) => {
            let items = array.elements.into_iter().map(|element| {
                convert_value(element, depth + 1, counter).map(NodeItem::from_element)
            });
            NodeKind::List(items.collect::<Result<_, _>>()?)
        }
        ast::Value::Object(object) => {
            let items = object.properties.into_iter().map(|property| {
                let key_span = property.name.start()..property.name.end();
                Ok(NodeItem {
                    key: property.name.into_string(),
                    key_span,
                    value: convert_value(property.value, depth + 1, counter)?,
                })
            });
            NodeKind::Map(items.collect::<Result<_, _>>()?)
        }
    };
    Ok(Node::new_inline(span, kind))
}

/// Pretty-prints `value` with `indent_unit` per nesting level and `line_separator` in place of each newline.
pub(super) fn format_pretty(value: &Value, indent_unit: &str, line_separator: &str) -> String {
    let mut bytes = Vec::new();
    let formatter = serde_json::ser::PrettyFormatter::with_indent(indent_unit.as_bytes());
    value
        .serialize(&mut serde_json::Serializer::with_formatter(
            &mut bytes, formatter,
        ))
        .expect("serializing a JSON value cannot fail");
    String::from_utf8_lossy(&bytes).replace('\n', line_separator)
}
