//! Approximates a rule by keywords. The filter matches more calls than the rule does: it tests only the most
//! specific condition, and never the branch.

use std::path::Path;

use super::text::RequiredLiterals;
use crate::agents::parse_matcher;
use crate::guard::KeywordFilter;
use crate::guard::keyword_filter::KeywordFilterBuilder;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Event};

/// Builds the filter for `hook`, which belongs to the project at `root`.
pub(crate) fn build_keyword_filter(hook: &CompiledHook, root: &Path) -> KeywordFilter {
    // The fallback has its own reason for a deny, in which the rule's name is the only variable text.
    let name = match &hook.action {
        Some(Action::Message(message)) => format!("{} ({})", hook.id, message.text),
        _ => hook.id.clone(),
    };
    let mut builder = KeywordFilterBuilder::new_empty(root);
    if !hook.conditions.commands.is_empty() {
        builder.add_policy_commands(&name, &hook.conditions.commands);
    } else if let Some(keywords) = list_keywords(&hook.conditions.text) {
        builder.add_written_keywords(&name, &keywords);
    } else {
        // The builder would let an exception for one file of a command exempt the others.
        let mut patterns = Vec::from_iter(hook.paths.iter().map(String::as_str));
        patterns.retain(|pattern| !pattern.starts_with('!'));
        if patterns.is_empty() {
            patterns.push("*");
        }
        let matcher = hook.matcher.as_deref().unwrap_or_default();
        let matcher = parse_matcher(matcher, Event::PreToolUse).ok().flatten();
        let names = matcher.as_ref().map_or(&[][..], |matcher| &matcher.names);
        if names.iter().any(|name| name == "read") {
            builder.add_read_patterns(&name, &patterns);
        }
        if names != ["read"] {
            builder.add_write_patterns(&name, &patterns);
        }
    }
    builder.build(false)
}

/// Returns words of which each match of `patterns` contains one, or `None` if there are none.
fn list_keywords(patterns: &[String]) -> Option<Vec<String>> {
    let mut keywords = Vec::new();
    for pattern in patterns.iter().filter(|pattern| !pattern.starts_with('!')) {
        for literal in RequiredLiterals::from_pattern(pattern).literals {
            let words = literal.split(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c));
            let longest = words.max_by_key(|word| word.len())?.trim_start_matches('-');
            keywords.push(Some(longest.to_owned()).filter(|word| !word.is_empty())?);
        }
    }
    (!keywords.is_empty()).then_some(keywords)
}
