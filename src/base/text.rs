//! Helpers for formatting, truncating and comparing text.

use std::borrow::Cow;

pub const BOM: char = '\u{feff}';

/// Returns the one-based number of the line that contains byte `offset` of `text`.
pub fn get_line_number(text: &[u8], offset: usize) -> usize {
    1 + text[..offset.min(text.len())]
        .iter()
        .filter(|&&byte| byte == b'\n')
        .count()
}

/// Returns `text` as one line that is safe to print. Escapes control and bidirectional formatting characters,
/// and expands tabs.
pub fn escape_for_terminal(text: &str) -> Cow<'_, str> {
    let needs_escape = |c: char| {
        c.is_control()
            || matches!(c, BOM | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            '\t' => escaped.push_str("    "),
            c if needs_escape(c) => escaped.extend(c.escape_default()),
            c => escaped.push(c),
        }
    }
    escaped.into()
}

/// Truncates `text` to `limit` characters, and appends an ellipsis if it was longer.
pub fn truncate_chars(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Formats `number` with the singular or plural of `noun`: `1 file`, `2 files`.
pub fn format_count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Returns the element of `known_names` that is most similar to `name`, if any is similar enough.
pub fn find_closest_match<'a>(name: &str, known_names: &[&'a str]) -> Option<&'a str> {
    // Every command starts with `speckit.`, so the prefix is excluded from the comparison.
    let normalize = |word: &str| {
        truncate_chars(word.trim_start_matches("speckit."), 100)
            .to_lowercase()
            .replace(['_', '-'], "")
    };
    let name = normalize(name);
    let get_distance = |candidate: &str| {
        let edit_distance = strsim::damerau_levenshtein(&name, candidate);
        let is_abbreviation = name.len() > 2 && candidate.contains(&name);
        (edit_distance <= (name.len() / 4).clamp(1, 3) || is_abbreviation).then_some(edit_distance)
    };
    known_names
        .iter()
        .filter_map(|candidate| Some((get_distance(&normalize(candidate))?, *candidate)))
        .min()
        .map(|(_, found)| found)
}

/// Like [`String::from_utf8_lossy`], but several times faster for valid text.
pub fn decode_lossy(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Into::into)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_control_characters() {
        assert_eq!(
            escape_for_terminal("a\u{1b}[2J\r\u{202e}é"),
            "a\\u{1b}[2J\\r\\u{202e}é"
        );
    }

    #[test]
    fn suggestions_ignore_case_and_separators() {
        assert_eq!(
            find_closest_match("PreToolUse", &["post_tool_use", "pre_tool_use"]),
            Some("pre_tool_use")
        );
        assert_eq!(
            find_closest_match("speckit.context.update", &["speckit.tdd.gate"]),
            None
        );
        assert_eq!(find_closest_match("emacs", &["claude", "codex"]), None);
    }
}
