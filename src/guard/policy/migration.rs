//! Converts a policy file from the line format of earlier versions to YAML with the same meaning.
//!
//! That format looks like YAML, but has no tags, aliases, typed scalars or escape sequences other than `\"` and
//! `\\`, and allows any indentation. YAML rejects its `*.pem` and tabs, and misreads its `!git log` and
//! `"src\new"`. The conversion preserves comments and line numbers.

use super::{PolicyKeys, PolicyValueKind, find_key};
use crate::edit::is_plain_scalar;

const QUOTES: [char; 2] = ['"', '\''];

/// Returns `text` as YAML, or `None` if it is not in the line format. `text` must have LF line endings.
pub fn convert_to_yaml(text: &str, keys: PolicyKeys) -> Option<String> {
    let lines: Vec<&str> = text.split('\n').map(str::trim_end).collect();
    let mut converted_lines = Vec::with_capacity(lines.len());
    let mut kind: Option<PolicyValueKind> = None;
    let mut has_document_marker = false;
    let mut index = 0;
    while let Some(&line) = lines.get(index) {
        let content = line.trim_start();
        let is_in_map = kind.is_some_and(PolicyValueKind::is_map);
        let item_indent = if is_in_map { "    " } else { "  " };
        let mut line_count = 1;
        converted_lines.push(if is_blank_or_comment(content) {
            let indent = &item_indent[..measure_indent(line).min(item_indent.len())];
            [indent, content].concat()
        } else if line == "---" {
            let starts_document = kind.is_none() && !has_document_marker;
            has_document_marker = true;
            String::from(if starts_document { line } else { "" })
        } else if content.split_whitespace().next() == Some("-") {
            if kind? == PolicyValueKind::FreeText {
                line_count = count_free_text_lines(&lines[index..], keys);
            }
            let item = convert_item(&lines[index..index + line_count], kind?)?;
            format!("{item_indent}- {item}")
        } else if content == line {
            let (name, rest) = split_key(content)?;
            let key_kind = find_key(keys, &name).map_or(PolicyValueKind::Names, |(_, kind)| kind);
            kind = Some(key_kind);
            let value = convert_value(rest, key_kind)?;
            format!("{}:{value}", format_scalar(&name, true))
        } else {
            let (name, rest) = split_key(content).filter(|_| is_in_map)?;
            let value = convert_value(rest, PolicyValueKind::Names)?;
            format!("  {}:{value}", format_scalar(&name, true))
        });
        index += line_count;
    }
    Some(converted_lines.join("\n"))
}

fn measure_indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_blank_or_comment(text: &str) -> bool {
    let text = text.trim_start();
    text.is_empty() || text.starts_with('#')
}

/// Returns the text after the dash in the first line of a list item.
fn strip_dash(line: &str) -> &str {
    line.trim_start()[1..].trim_start()
}

fn is_block_scalar_header(text: &str) -> bool {
    matches!(text, ">" | ">-" | ">+" | "|" | "|-" | "|+")
}

/// Returns the number of lines of the free-text item that starts at `lines[0]`.
fn count_free_text_lines(lines: &[&str], keys: PolicyKeys) -> usize {
    let is_block_scalar = is_block_scalar_header(strip_dash(lines[0]));
    let is_continuation = |line: &&&str| {
        let content = line.trim_start();
        let name = content.split(':').next();
        let starts_element = content.starts_with("- ")
            || content.starts_with('#')
            || keys.iter().any(|(key, _)| Some(*key) == name);
        content.is_empty()
            || (measure_indent(line) > measure_indent(lines[0])
                && (is_block_scalar || !starts_element))
    };
    let count = 1 + lines[1..].iter().take_while(is_continuation).count();
    let trailing_lines = lines[..count].iter().rev();
    count - trailing_lines.take_while(|line| line.is_empty()).count()
}

/// Converts the list item in `lines`. The result has no dash, and as many lines as `lines`.
fn convert_item(lines: &[&str], kind: PolicyValueKind) -> Option<String> {
    let first_line = strip_dash(lines[0]);
    let mut text = first_line.to_owned();
    for line in &lines[1..] {
        text.extend(["\n", line.trim_start()]);
    }
    if kind != PolicyValueKind::FreeText || !is_block_scalar_header(first_line) {
        let content = text.trim_start();
        let (value, rest) = split_scalar(content)?;
        let leading_lines = &text[..text.len() - content.len()];
        let comment = format_comment(rest)?.replace('\n', "\n# ");
        text = [leading_lines, &format_scalar(&value, false), &comment].concat();
    }
    Some(text.replace('\n', "\n    ").replace("    \n", "\n"))
}

/// Converts the `text` after the colon of a key.
fn convert_value(text: &str, kind: PolicyValueKind) -> Option<String> {
    let (value, rest) = if is_blank_or_comment(text) {
        return format_comment(text);
    } else if kind == PolicyValueKind::Flag {
        let (value, rest) = split_scalar(text)?;
        let value = value.trim().to_lowercase();
        matches!(&*value, "true" | "yes" | "false" | "no").then_some((value, rest))?
    } else if kind.is_map() {
        // The line format allowed the members of a map below `{}`.
        return format_comment(text.strip_prefix("{}")?);
    } else {
        convert_flow_list(text)?
    };
    Some(format!(" {value}{}", format_comment(rest)?))
}

/// Converts the list `[a, b]` at the start of `text`. Also returns the text after it.
fn convert_flow_list(text: &str) -> Option<(String, &str)> {
    let mut rest = text.strip_prefix('[')?.trim_start();
    let mut items = Vec::new();
    while !rest.starts_with(']') {
        let (item, after_item) = if rest.starts_with(QUOTES) {
            split_quoted(rest)?
        } else {
            let (item, after_item) = rest.split_at(rest.find([',', '[', ']', '{'])?);
            (item.trim_end().to_owned(), after_item)
        };
        rest = after_item.trim_start();
        if !rest.starts_with([',', ']']) {
            return None;
        }
        items.push(format_scalar(&item, true));
        rest = rest.trim_prefix(',').trim_start();
    }
    Some((format!("[{}]", items.join(", ")), &rest[1..]))
}

/// Splits `text` into a key and the text after its colon.
fn split_key(text: &str) -> Option<(String, &str)> {
    let (name, rest) = if text.starts_with(QUOTES) {
        split_quoted(text)?
    } else {
        let (name, rest) = text.split_at(text.find(':')?);
        (name.to_owned(), rest)
    };
    let rest = rest.strip_prefix(':')?;
    let is_separated = rest.is_empty() || rest.starts_with(char::is_whitespace);
    // A brace opens a flow mapping, unless it is part of a pattern such as `{a,b}/`.
    let is_flow_mapping = text.starts_with('{') && !name.contains('}');
    (is_separated && !is_flow_mapping).then(|| (name.trim().to_owned(), rest.trim_start()))
}

/// Splits `text` into the value of a scalar and the text after it.
fn split_scalar(text: &str) -> Option<(String, &str)> {
    if is_blank_or_comment(text) || text.starts_with(['[', '{', '|', '>', '&']) {
        return None;
    }
    if text.starts_with(QUOTES) {
        return split_quoted(text);
    }
    let mut hash_indices = text.match_indices('#').map(|(index, _)| index);
    let end = hash_indices.find(|&index| text[..index].ends_with(char::is_whitespace));
    let value = text[..end.unwrap_or(text.len())].trim_end();
    Some((value.to_owned(), &text[value.len()..]))
}

/// Splits `text` into the content of a quoted string and the text after it.
fn split_quoted(text: &str) -> Option<(String, &str)> {
    let quote = text.chars().next()?;
    let escapes: &[&str] = match quote {
        '"' => &["\\\"", "\\\\"],
        _ => &["''"],
    };
    let (mut content, mut rest) = (String::new(), &text[1..]);
    loop {
        let (literal, from_delimiter) = rest.split_at(rest.find([quote, '\\'])?);
        content.push_str(literal);
        rest = &from_delimiter[1..];
        if escapes
            .iter()
            .any(|escape| from_delimiter.starts_with(escape))
        {
            content.push_str(&rest[..1]);
            rest = &rest[1..];
        } else if from_delimiter.starts_with(quote) {
            return Some((content, rest));
        } else if quote == '"' && is_unicode_escape(rest) {
            return None;
        } else {
            content.push('\\');
        }
    }
}

/// Returns whether `text` starts like the `u00e9` of `\u00e9`, which only a YAML writer produces.
fn is_unicode_escape(text: &str) -> bool {
    let digits = text.strip_prefix('u').and_then(|rest| rest.get(..4));
    digits.is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn format_scalar(value: &str, is_in_flow: bool) -> String {
    if is_plain_scalar(value) && !(is_in_flow && value.contains([',', '[', ']', '{', '}', '?'])) {
        value.to_owned()
    } else if value.contains(['"', '\\']) {
        format!("'{}'", value.replace('\'', "''"))
    } else {
        format!("\"{value}\"")
    }
}

/// Formats the `text` after a value. Returns `None` if it is not blank or a comment.
fn format_comment(text: &str) -> Option<String> {
    match text.trim_start() {
        "" => Some(String::new()),
        comment => comment.starts_with('#').then(|| format!(" {comment}")),
    }
}
