//! Matches files against a hook's `paths`, which use `.gitignore` syntax.

use std::cell::RefCell;
use std::collections::BTreeMap;

use globset::GlobBuilder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::split_exception;

/// The compiled patterns by their text. An invalid one is `None`.
#[derive(Default)]
pub(crate) struct PathMatcher(RefCell<BTreeMap<String, Option<Gitignore>>>);

impl PathMatcher {
    /// Returns whether the last of `patterns` that matches `path` or one of its directories is no exception.
    /// `path` is relative to the project root, and has slashes. Unlike in git, an exception also applies inside a
    /// directory that matches.
    pub fn matches_path(&self, patterns: &[String], path: &str, is_directory: bool) -> bool {
        let mut patterns = patterns.iter().map(|pattern| split_exception(pattern));
        // An invalid pattern can only come from an edited lock, and must not disable the hook.
        let last_match = patterns.rfind(|&(is_exception, pattern)| {
            self.matches_pattern(pattern, path, is_directory)
                .unwrap_or(!is_exception)
        });
        last_match.is_some_and(|(is_exception, _)| !is_exception)
    }

    fn matches_pattern(&self, pattern: &str, path: &str, is_directory: bool) -> Option<bool> {
        // This rejects most paths without compiling the pattern.
        let simple_prefix = pattern.split(['{', '[', '\\']).next().unwrap_or_default();
        let mut literals = simple_prefix.trim_end().split(['*', '?', '/']);
        if path.is_empty() || !literals.all(|literal| path.contains(literal)) {
            return Some(false);
        }
        let mut globs = self.0.borrow_mut();
        if !globs.contains_key(pattern) {
            globs.insert(pattern.to_owned(), compile_pattern(pattern).ok());
        }
        let result = globs[pattern]
            .as_ref()?
            .matched_path_or_any_parents(path, is_directory);
        Some(!result.is_none())
    }
}

/// Compiles one `pattern` in `.gitignore` syntax.
pub(crate) fn compile_pattern(pattern: &str) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new(".");
    builder
        .allow_unclosed_class(false)
        .add_line(None, pattern)?
        .build()
}

/// Converts `patterns` to regular expressions for the Python fallback, which tests a file and then each of its
/// directories until the last matching expression is no exception.
pub(super) fn convert_to_regexes(patterns: &[String]) -> Vec<String> {
    // An exception must decide alone, so then the expressions match only whole files.
    let matches_contents = patterns.iter().any(|pattern| pattern.starts_with('!'));
    let convert = |pattern: &String| convert_to_regex(pattern, matches_contents);
    patterns.iter().filter_map(convert).collect()
}

/// Converts `pattern` to a regular expression for the bytes of a path, in which a directory ends with `/`. If
/// `matches_contents` is set, it matches the files in a directory instead of the directory. The result starts
/// with `!` if `pattern` is an exception.
fn convert_to_regex(pattern: &str, matches_contents: bool) -> Option<String> {
    if pattern.starts_with('#') {
        return None;
    }
    let trimmed = if pattern.ends_with("\\ ") {
        pattern
    } else {
        pattern.trim_end_matches(' ')
    };
    let (negation, glob) = match trimmed.strip_prefix('!') {
        Some(rest) => ("!", rest),
        None => ("", trimmed),
    };
    let (glob, suffix) = match (glob.strip_suffix('/'), matches_contents) {
        (Some(directory), false) => (directory, "/"),
        (Some(directory), true) => (directory, "/.+(?<!/)"),
        (None, false) => (glob, "/?"),
        (None, true) => (glob, "(?:/.+)?(?<!/)"),
    };
    let mut glob = match glob.strip_prefix('/') {
        Some(anchored) => anchored.to_owned(),
        None if glob.contains('/') || glob.is_empty() => glob.to_owned(),
        None => format!("**/{glob}"),
    };
    if glob.ends_with("/**") {
        glob.push_str("/*");
    }
    let compiled_glob = GlobBuilder::new(&glob)
        .literal_separator(true)
        .backslash_escape(true)
        .allow_unclosed_class(true)
        .build()
        .ok()?;
    let body = compiled_glob
        .regex()
        .strip_prefix("(?-u)^")?
        .strip_suffix('$')?;
    // The lookbehind stops a final `*` from matching the empty string after a directory's trailing slash.
    Some(format!("{negation}{body}(?<!/){suffix}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A pattern, a file, and whether they match.
    const CASES: [(&str, &str, bool); 11] = [
        ("*.rs", "src/a.rs", true),
        ("*.rs", "src/a.rsx", false),
        ("/a.rs", "a.rs", true),
        ("/a.rs", "src/a.rs", false),
        ("src/*.rs", "src/bin/a.rs", false),
        ("src/**", "src/bin/a.rs", true),
        ("src/**", "src", false),
        ("build/", "app/build/a.o", true),
        ("build/", "app/build", false),
        ("*.{ts,js}", "a.js", true),
        ("a.rs  ", "a.rs", true),
    ];

    fn matches_file(patterns: &[&str], file: &str) -> bool {
        let patterns: Vec<String> = patterns.iter().map(ToString::to_string).collect();
        PathMatcher::default().matches_path(&patterns, file, false)
    }

    #[test]
    fn matches_file_follows_gitignore_syntax() {
        for (pattern, file, expected) in CASES {
            assert_eq!(
                matches_file(&[pattern], file),
                expected,
                "{pattern}: {file}"
            );
        }
    }

    #[test]
    fn matches_path_applies_exception_inside_matching_directory() {
        assert!(!matches_file(&["*.rs", "!a.rs"], "src/a.rs"));
        assert!(!matches_file(&["src/", "!a.rs"], "src/a.rs"));
        assert!(!matches_file(&["*.rs", "!src/"], "src/a.rs"));
        assert!(matches_file(&["src/", "!a.rs"], "src/b.rs"));
    }

    #[test]
    fn convert_to_regex_agrees_with_matches_file() {
        for (pattern, file, expected) in CASES {
            let regex = format!("^(?:{})$", convert_to_regex(pattern, false).unwrap());
            let regex = regress::Regex::new(&regex).unwrap();
            let directories = file.match_indices('/').map(|(offset, _)| &file[..=offset]);
            let actual = directories
                .chain([file])
                .any(|path| regex.find(path).is_some());
            assert_eq!(actual, expected, "{pattern}: {file}");
        }
    }

    #[test]
    fn convert_to_regex_keeps_negation_and_drops_comments() {
        let negated = convert_to_regex("a.rs", true).map(|regex| format!("!{regex}"));
        assert_eq!(convert_to_regex("!a.rs", true), negated);
        assert_eq!(convert_to_regex("# a.rs", true), None);
    }
}
