//! Agent-independent matchers.

use regress::BudgetedMatch;
use serde::{Deserialize, Serialize};

/// The number of backtracks after which a search is abandoned. A usual matcher needs fewer than a hundred.
const MAX_BACKTRACK_COUNT: u64 = 20_000;

/// Returns whether the JavaScript regular expression `pattern` occurs in `name`, or `None` if it is invalid.
///
/// A search that exceeds [`MAX_BACKTRACK_COUNT`] is repeated in linear time. That is impossible with a
/// lookaround or a backreference, and such a search counts as a match, so that the hook is not skipped.
pub(super) fn search_pattern(pattern: &str, name: &str) -> Option<bool> {
    let regex = regress::Regex::new(pattern).ok()?;
    Some(
        match regex.find_from_budgeted(name, 0, MAX_BACKTRACK_COUNT) {
            BudgetedMatch::Match(_) => true,
            BudgetedMatch::NoMatch => false,
            BudgetedMatch::BudgetExhausted => {
                regex::Regex::new(pattern).map_or(true, |regex| regex.is_match(name))
            }
        },
    )
}

/// A parsed matcher, as stored in a route table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Matcher {
    /// Tool kinds and exact names, in lower case.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    /// The remaining alternatives, as one unanchored regular expression for the native name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
}

impl Matcher {
    /// Returns whether `name` or one of `kinds` matches. `name` is a native tool name, a session source or a
    /// subagent type. `kinds` is empty except for tools.
    pub fn matches(&self, name: &str, kinds: &[String]) -> bool {
        self.names.iter().any(|listed_name| {
            listed_name.eq_ignore_ascii_case(name) || kinds.contains(listed_name)
        }) || self
            .pattern
            .as_deref()
            .is_some_and(|pattern| search_pattern(pattern, name).unwrap_or(true))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn search_pattern_terminates_for_exponential_patterns() {
        let name = "mcp__repository_server__create_pull_request_review_comment";
        for (pattern, expected) in [
            ("^(.*)*(.*)*x$", false),
            (r"^(\w+)+-$", false),
            ("^(.|.)*x$|comment$", true),
            ("^(?=(.*)*(.*)*x$)", true),
        ] {
            assert_eq!(search_pattern(pattern, name), Some(expected), "{pattern}");
        }
        assert_eq!(search_pattern(".*x", &"a".repeat(1 << 18)), Some(false));
    }

    #[test]
    fn matches_tests_names_kinds_and_pattern() {
        for (names, pattern, expected) in [
            (&[][..], None, false),
            (&["bash"], None, true),
            (&["shell"], None, true),
            (&["edit", "bas"], None, false),
            (&["edit"], Some("as"), true),
            (&[], Some("^bash"), false),
            (&[], Some("shell"), false),
            // An invalid pattern matches, so that the hook is not skipped.
            (&[], Some("("), true),
        ] {
            let matcher = Matcher {
                names: names.iter().map(|name: &&str| name.to_string()).collect(),
                pattern: pattern.map(str::to_owned),
            };
            let actual = matcher.matches("Bash", &["shell".to_owned()]);
            assert_eq!(actual, expected, "{matcher:?}");
        }
    }
}
