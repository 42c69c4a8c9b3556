//! Wildcard matching, wildcard expansion on the file system, and brace expansion.

use std::cell::Cell;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use glob::Pattern;

use super::{AnalysisError, MAX_BRACE_EXPANSIONS, MAX_PATH_LENGTH};

const WILDCARD_CHARS: [char; 3] = ['*', '?', '['];
/// A path with wildcards in more components than this is not expanded, because that could scan a whole disk.
const MAX_WILDCARD_COMPONENTS: usize = 3;
/// The budget for wildcard expansion in one call. A match costs 1, and a lookup costs `LOOKUP_COST`.
pub const GLOB_BUDGET: usize = 20_000;
const LOOKUP_COST: usize = 100;

pub fn has_wildcard(text: &str) -> bool {
    text.contains(WILDCARD_CHARS)
}

/// Returns whether `word` is in the space-separated `list`.
pub fn is_in_word_list(word: &str, list: &str) -> bool {
    list.split_ascii_whitespace()
        .any(|candidate| candidate == word)
}

/// Returns whether `word` matches one of the patterns in the space-separated `list`.
pub fn matches_any_wildcard(list: &str, word: &str) -> bool {
    let mut patterns = list.split_ascii_whitespace();
    patterns.any(|pattern| matches_wildcard(pattern, word))
}

/// Matches like a shell's `case`: `*` matches any text, including slashes.
pub fn matches_wildcard(pattern: &str, text: &str) -> bool {
    let Some(first_wildcard) = memchr::memchr3(b'*', b'?', b'[', pattern.as_bytes()) else {
        return pattern == text;
    };
    // This rejects most texts without compiling the pattern.
    if !text.starts_with(&pattern[..first_wildcard])
        || !(pattern.contains('[') || may_match(pattern, text))
    {
        return false;
    }
    match Pattern::new(&collapse_stars(pattern)) {
        Ok(compiled) => compiled.matches(text),
        Err(_) => pattern == text,
    }
}

/// Returns whether `text` contains every literal substring of `pattern`, which is necessary for a match.
pub fn may_match(pattern: &str, text: &str) -> bool {
    let mut literals = pattern
        .as_bytes()
        .split(|byte| matches!(byte, b'*' | b'?' | b'/'));
    // For such short texts, a naive search is faster than setting up a substring searcher.
    literals.all(|literal| {
        literal.is_empty()
            || text
                .as_bytes()
                .windows(literal.len())
                .any(|window| window[0] == literal[0] && window == literal)
    })
}

fn collapse_stars(pattern: &str) -> String {
    let mut characters: Vec<char> = pattern.chars().collect();
    characters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    characters.into_iter().collect()
}

/// Expands the wildcards in `path` as a shell would. Returns `path` itself if nothing matches.
/// Each lookup and each match reduces `budget`. When it is exhausted, paths are returned unexpanded.
pub fn expand_wildcards(path: &Path, budget: &Cell<usize>) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    if budget.get() > 0 && has_wildcard(&path.to_string_lossy()) {
        paths = find_matching_paths(path, budget.get());
        budget.set(budget.get().saturating_sub(LOOKUP_COST + paths.len()));
    }
    if paths.is_empty() {
        paths.push(path.to_owned());
    }
    paths
}

/// Returns up to `limit` existing paths that match `path`. The glob crate's traversal is not used, because it
/// panics on a non-UTF-8 name and would treat a `[` in the project's path as a wildcard.
fn find_matching_paths(path: &Path, limit: usize) -> Vec<PathBuf> {
    let mut paths = vec![PathBuf::new()];
    let mut wildcard_count = 0;
    for name in path {
        let pattern = name.to_string_lossy();
        let is_pattern =
            has_wildcard(&pattern) && !paths.iter().any(|directory| directory.join(name).exists());
        if !is_pattern {
            for directory in &mut paths {
                directory.push(name);
            }
            continue;
        }
        wildcard_count += 1;
        if wildcard_count > MAX_WILDCARD_COMPONENTS {
            return Vec::new();
        }
        let is_match = |entry: &DirEntry| {
            let name = entry.file_name();
            let name = name.to_string_lossy();
            (pattern.starts_with('.') || !name.starts_with('.'))
                && matches_wildcard(&pattern, &name)
        };
        let entries = paths.iter().flat_map(fs::read_dir).flatten().flatten();
        paths = entries
            .filter(is_match)
            .take(limit)
            .map(|entry| entry.path())
            .collect();
    }
    paths.retain(|path| path.symlink_metadata().is_ok());
    paths.sort();
    paths
}

/// Returns the expansions of each `{a,b}` in `word`, in order.
pub fn expand_braces(word: &str) -> Result<Vec<String>, AnalysisError> {
    if !word.contains('{') {
        return Ok(vec![word.to_owned()]);
    }
    let mut expansions = Vec::new();
    let mut pending = vec![word.to_owned()];
    while let Some(word) = pending.pop() {
        let Some((start, end)) = find_innermost_braces(&word) else {
            expansions.push(word);
            continue;
        };
        if word.len() > MAX_PATH_LENGTH {
            return Err(AnalysisError::PathTooLong);
        }
        for alternative in word[start + 1..end].rsplit(',') {
            pending.push([&word[..start], alternative, &word[end + 1..]].concat());
        }
        if expansions.len() + pending.len() > MAX_BRACE_EXPANSIONS {
            return Err(AnalysisError::TooManyExpansions);
        }
    }
    Ok(expansions)
}

/// Returns the indices of the first `{` and `}` that have a comma and no other brace between them.
fn find_innermost_braces(word: &str) -> Option<(usize, usize)> {
    let (mut start, mut has_comma) = (None, false);
    for (index, byte) in word.bytes().enumerate() {
        match (byte, start) {
            (b'{', _) => (start, has_comma) = (Some(index), false),
            (b',', _) => has_comma = true,
            (b'}', Some(start)) if has_comma => return Some((start, index)),
            (b'}' | b' ', _) => start = None,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_wildcard_follows_case_patterns() {
        for (pattern, text, expected) in [
            ("a", "ab", false),
            ("a*z", "a/b/z", true),
            ("a**z", "abz", true),
            ("a?", "a", false),
            ("[a-c]x", "bx", true),
            ("[*].py", "a.py", false),
            ("a[", "a[", true),
        ] {
            assert_eq!(
                matches_wildcard(pattern, text),
                expected,
                "{pattern} {text}"
            );
        }
    }

    #[test]
    fn expand_braces_expands_only_lists() {
        for (word, expected) in [
            ("a{,.bak}", &["a", "a.bak"][..]),
            ("{a,b}{1,2}", &["a1", "a2", "b1", "b2"]),
            ("{a{1,2}}", &["{a1}", "{a2}"]),
            ("{}", &["{}"]),
            ("{a, b}", &["{a, b}"]),
        ] {
            assert_eq!(expand_braces(word).unwrap(), expected);
        }
    }

    #[test]
    fn expand_braces_enforces_limits() {
        assert_eq!(
            expand_braces(&"{a,b}".repeat(10)),
            Err(AnalysisError::TooManyExpansions)
        );
        let long_word = "a".repeat(MAX_PATH_LENGTH) + "{a,b}";
        assert_eq!(expand_braces(&long_word), Err(AnalysisError::PathTooLong));
    }

    #[test]
    fn expand_wildcards_lists_matches_within_the_budget() {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().join("[project]");
        fs::create_dir(&root).unwrap();
        for name in ["b.py", "a.py", ".hidden.py"] {
            fs::write(root.join(name), "").unwrap();
        }
        for (pattern, budget, expected) in [
            ("*.py", GLOB_BUDGET, &["a.py", "b.py"][..]),
            (".*", GLOB_BUDGET, &[".hidden.py"]),
            ("*.rs", GLOB_BUDGET, &["*.rs"]),
            ("*.py", 0, &["*.py"]),
        ] {
            let expected = Vec::from_iter(expected.iter().map(|name| root.join(name)));
            assert_eq!(
                expand_wildcards(&root.join(pattern), &Cell::new(budget)),
                expected
            );
        }
    }
}
