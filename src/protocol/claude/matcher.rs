//! Implements Claude Code's matcher syntax.

use crate::base::limits;
use crate::protocol::event::Event;
use crate::protocol::matcher::search_pattern;

/// Returns the names in `matcher`, or `None` if it is a regular expression rather than a list of names.
pub fn parse_name_list(matcher: &str) -> Option<Vec<&str>> {
    let is_list_character = |c: char| c.is_ascii_alphanumeric() || "_-|, ".contains(c);
    if !matcher.chars().all(is_list_character) {
        return None;
    }
    let names = matcher.split(['|', ',']).map(str::trim);
    Some(names.filter(|name| !name.is_empty()).collect())
}

/// Returns whether `name` matches. Listed names are case-sensitive, and a regular expression is unanchored.
pub fn matches(matcher: &str, name: &str) -> bool {
    match parse_name_list(matcher) {
        Some(names) => names.contains(&name),
        None => search_pattern(matcher, name).unwrap_or(false),
    }
}

/// Returns whether Claude Code evaluates matchers at `event`.
pub(crate) fn supports_matcher(event: Event) -> bool {
    !matches!(event, Event::UserPromptSubmit | Event::Stop)
}

/// Returns why `matcher` can never match, as a phrase without a subject, such as "is too long".
pub fn find_matcher_error(matcher: &str, event: Event) -> Option<String> {
    if !supports_matcher(event) || parse_name_list(matcher).is_some() {
        return None;
    }
    if matcher.len() > limits::MAX_MATCHER_BYTES
        || matcher.matches('(').count() > limits::MAX_NESTING_DEPTH
    {
        return Some("is too long or has too many groups".to_owned());
    }
    let error = regress::Regex::new(matcher).err()?;
    Some(format!("is not a valid regular expression: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_name_list_splits_names_and_rejects_regex() {
        assert_eq!(
            parse_name_list("Edit|Write, my-tool|"),
            Some(vec!["Edit", "Write", "my-tool"])
        );
        assert_eq!(parse_name_list("mcp__.*"), None);
    }

    #[test]
    fn matches_compares_names_exactly_and_searches_regex() {
        for (matcher, name, expected) in [
            ("Edit|Write", "Write", true),
            ("Edit", "NotebookEdit", false),
            ("edit", "Edit", false),
            ("Edit.*", "NotebookEdit", true),
            ("^Edit", "NotebookEdit", false),
            ("Edit(", "Edit(", false),
        ] {
            assert_eq!(matches(matcher, name), expected, "{matcher}: {name}");
        }
    }

    #[test]
    fn find_matcher_error_reports_only_evaluated_matchers() {
        let too_long = ".".repeat(limits::MAX_MATCHER_BYTES + 1);
        for (matcher, event, expected) in [
            ("Edit|Write", Event::PreToolUse, None),
            ("mcp__.*", Event::PreToolUse, None),
            ("(", Event::Stop, None),
            (
                "(",
                Event::PreToolUse,
                Some("is not a valid regular expression"),
            ),
            (
                &too_long,
                Event::PreToolUse,
                Some("is too long or has too many groups"),
            ),
        ] {
            let error = find_matcher_error(matcher, event);
            let summary = error.as_deref().and_then(|error| error.split(':').next());
            assert_eq!(summary, expected, "{event}: {matcher}");
        }
    }
}
