//! Parses matchers. A tool name of any agent matches all tools of the same kind.

use crate::base::{Error, Result, limits};
use crate::protocol::{Event, Matcher};

/// Parses the matcher `text` for `event`. Returns `None` if it matches every call.
pub fn parse_matcher(text: &str, event: Event) -> Result<Option<Matcher>> {
    if !event.supports_matcher() {
        return Ok(None);
    }
    let is_plain = |word: &str| {
        word.chars()
            .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-'))
    };
    let is_list = text.split([',', '|']).all(|word| is_plain(word.trim()));
    let alternatives = if is_list {
        text.split([',', '|']).collect()
    } else {
        split_alternatives(text)?
    };
    let alternatives: Vec<&str> = alternatives
        .into_iter()
        .map(str::trim)
        .filter(|alternative| !alternative.is_empty())
        .collect();
    if alternatives.is_empty() || alternatives.contains(&"*") {
        return Ok(None);
    }
    let (plain_names, patterns): (Vec<&str>, Vec<&str>) = alternatives
        .into_iter()
        .partition(|alternative| is_plain(alternative));
    let mut names = Vec::new();
    for name in plain_names {
        let name = match super::find_tool_kind(name) {
            Some(kind) if event.is_tool_event() => kind.to_owned(),
            _ => name.to_lowercase(),
        };
        if !names.contains(&name) {
            names.push(name);
        }
    }
    let mut pattern = None;
    if !patterns.is_empty() {
        let joined = patterns.join("|");
        regress::Regex::new(&joined).map_err(|error| build_invalid_matcher_error(text, &error))?;
        pattern = Some(joined);
    }
    Ok(Some(Matcher { names, pattern }))
}

fn build_invalid_matcher_error(text: &str, cause: &dyn std::fmt::Display) -> Error {
    Error::new(format!(
        "the matcher `{}` is not a valid regular expression: {cause}",
        crate::base::text::truncate_chars(text, 80)
    ))
    .with_hint(
        "use names such as `Edit|Write`, or a JavaScript regular expression such as `mcp__.*`",
    )
}

/// Splits `text` at each `|` that is outside groups and character classes.
fn split_alternatives(text: &str) -> Result<Vec<&str>> {
    let (mut alternatives, mut start, mut depth, mut in_class, mut escaped) =
        (Vec::new(), 0, 0_usize, false, false);
    for (index, c) in text.char_indices() {
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '[' | ']' => in_class = c == '[',
            _ if in_class => {}
            '(' if depth == limits::MAX_NESTING_DEPTH => {
                return Err(build_invalid_matcher_error(
                    text,
                    &"it is nested too deeply",
                ));
            }
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            '|' if depth == 0 => {
                alternatives.push(&text[std::mem::replace(&mut start, index + 1)..index])
            }
            _ => {}
        }
    }
    alternatives.push(&text[start..]);
    Ok(alternatives)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_tool_matcher(text: &str) -> Option<Matcher> {
        parse_matcher(text, Event::PreToolUse).unwrap()
    }

    #[test]
    fn maps_plain_names_to_kinds_and_joins_patterns() {
        let matcher =
            parse_tool_matcher("Edit | MultiEdit|run_shell_command|TodoWrite|mcp__(a|b)__.*|[|]")
                .unwrap();
        assert_eq!(matcher.names, ["edit", "shell", "todowrite"]);
        assert_eq!(matcher.pattern.as_deref(), Some("mcp__(a|b)__.*|[|]"));
    }

    #[test]
    fn returns_none_for_match_all_matchers() {
        assert_eq!(
            [
                parse_tool_matcher(""),
                parse_tool_matcher("*"),
                parse_tool_matcher("Bash|*")
            ],
            [None, None, None]
        );
        assert_eq!(parse_matcher("Bash", Event::Stop), Ok(None));
    }

    #[test]
    fn error_quotes_invalid_pattern() {
        assert!(
            parse_matcher("Edit(", Event::PreToolUse)
                .unwrap_err()
                .cause
                .contains("`Edit(`")
        );
    }
}
