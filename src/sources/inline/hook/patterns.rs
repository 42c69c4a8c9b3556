//! Normalizes one item of a condition, without its `!`, to one or more patterns. A pattern that could never
//! match is an error.

use std::path::Path;

use crate::base::paths::{is_inside, to_slash_path};
use crate::base::text::truncate_chars;
use crate::base::{Error, Result};
use crate::guard::normalize_command_pattern;
use crate::protocol::path_patterns::compile_pattern;
use crate::runtime::rules::compile_regex;

const TYPOGRAPHIC_QUOTES: [char; 5] = ['“', '”', '„', '‘', '`'];
/// A pattern that starts in one of these directories is an absolute path, unless the project has the directory.
const SYSTEM_DIRECTORIES: [&str; 9] = [
    "Users", "etc", "home", "mnt", "opt", "private", "root", "tmp", "usr",
];
/// No file has one of these as its whole name.
const SOURCE_EXTENSIONS: [&str; 12] = [
    ".go", ".java", ".js", ".json", ".jsx", ".md", ".py", ".rs", ".sh", ".sql", ".ts", ".tsx",
];

fn build_never_matches_error(item: &str, hint: &str) -> Error {
    let item = truncate_chars(item, 200);
    Error::new(format!("the pattern `{item}` would never match")).with_hint(hint)
}

pub(super) fn normalize_command(item: &str) -> Result<Vec<String>> {
    let patterns = normalize_command_pattern(item).map_err(|cause| {
        Error::new(cause).with_hint("write the words of one command in each item")
    })?;
    for pattern in &patterns {
        let program = pattern.split(' ').next().unwrap_or_default();
        let is_regex = program.contains(['^', '\\', '$'])
            || program.contains(".*")
            || pattern.ends_with('$')
            || program == "git"
                && pattern
                    .split(' ')
                    .nth(1)
                    .is_some_and(|word| word.contains(".*"));
        let hint = if program.contains('(') {
            "write only the command's words, such as `npm install`"
        } else if is_regex {
            "write words with the wildcards `*` and `a|b`, and not a regular expression"
        } else if program.contains('=') || program.starts_with('-') {
            "start with the program's name, or with `*` for any program"
        } else if matches!(program, "cd" | "pushd" | "popd") {
            "a change of directory is no command; use `paths` or `branches`"
        } else {
            continue;
        };
        return Err(build_never_matches_error(item, hint));
    }
    // A final `:*` is a wildcard in `rails db:*`, and Claude Code's notation for any arguments in `git push:*`.
    let add_bare_word = |pattern: String| match pattern.strip_suffix(":*") {
        Some(prefix) => format!(
            "{pattern}|{}",
            prefix.rsplit([' ', '|']).next().unwrap_or(prefix)
        ),
        None => pattern,
    };
    Ok(patterns.into_iter().map(add_bare_word).collect())
}

pub(super) fn normalize_regex(item: &str) -> Result<Vec<String>> {
    let label = truncate_chars(item, 200);
    if let Err(error) = compile_regex(item) {
        let message = error.to_string();
        let cause = message.rsplit("error: ").next().unwrap_or_default();
        let error = Error::new(format!(
            "`{label}` is not a valid regular expression: {cause}"
        ));
        return Err(error.with_hint(
            "escape a literal character with `\\`, and use a `!` item for an exception",
        ));
    }
    let flags = item
        .strip_prefix('/')
        .and_then(|rest| Some(rest.rsplit_once('/')?.1));
    if matches!(flags, Some("g" | "i" | "gi" | "m" | "gm"))
        || flags == Some("") && item.contains('\\')
    {
        let error = Error::new(format!(
            "the slashes around `{label}` would be matched as text"
        ));
        return Err(error.with_hint(
            "remove them, and start with `(?i)` to ignore case; write `[/]` for a slash",
        ));
    }
    Ok(vec![item.to_owned()])
}

pub(super) fn normalize_branch(item: &str) -> Result<Vec<String>> {
    let is_invalid =
        |c: char| c.is_whitespace() || "~^:\\$({".contains(c) || TYPOGRAPHIC_QUOTES.contains(&c);
    let mut patterns = Vec::new();
    for name in split_at_commas(item)
        .into_iter()
        .flat_map(|part| part.split('|'))
    {
        let name = name.trim().trim_prefix("refs/heads/");
        let has_invalid_component = name
            .split('/')
            .any(|part| part.is_empty() || part.starts_with('.'));
        let hint = if name.starts_with("origin/") || name.starts_with("refs/") || name == "HEAD" {
            "name a local branch, such as `main`"
        } else if has_invalid_component || name.contains(is_invalid) {
            "write one branch name in each item, with `*` for any text, such as `release/*`"
        } else {
            patterns.push(name.to_owned());
            continue;
        };
        return Err(build_never_matches_error(item, hint));
    }
    Ok(patterns)
}

/// `root` is the directory of the hook's scope.
pub(super) fn normalize_path(item: &str, root: &Path) -> Result<Vec<String>> {
    let mut patterns = Vec::new();
    for part in split_at_commas(item) {
        if let Some(hint) = find_path_mistake(part, root) {
            return Err(build_never_matches_error(part, hint));
        }
        // In gitignore syntax a leading `./` matches nothing, so treat it as a leading `/`.
        let pattern = if part.starts_with("./") {
            &part[1..]
        } else {
            part
        };
        compile_pattern(pattern)
            .map_err(|error| Error::new(error).with_hint("write patterns as in .gitignore"))?;
        patterns.push(pattern.to_owned());
    }
    Ok(patterns)
}

/// Returns how to correct the path `pattern` if it cannot match what its author intends.
fn find_path_mistake(pattern: &str, root: &Path) -> Option<&'static str> {
    let mut escapes = pattern.split('\\').skip(1);
    let mut components = pattern
        .trim_prefix("./")
        .trim_prefix('/')
        .trim_suffix('/')
        .split('/');
    let mut later_words = pattern.split([' ', ';']).skip(1);
    let is_regex = pattern.contains('|') || pattern.starts_with('^') || pattern.ends_with('$');
    if is_outside_project(pattern, root) {
        Some("write a path relative to the project root, such as `./src/*.py`")
    } else if SOURCE_EXTENSIONS.contains(&pattern) {
        Some("start a file extension with `*`, as in \"*.py\"")
    } else if is_regex || pattern.contains(TYPOGRAPHIC_QUOTES) {
        Some("write a list of patterns as in .gitignore, such as [\"*.py\", \"*.js\"]")
    } else if escapes
        .any(|rest| !rest.starts_with(['#', '!', ' ', '[', ']', '{', '}', '(', ')', ',', '?']))
    {
        Some("separate directories with `/`, also on Windows")
    } else if pattern.contains("/ ") || later_words.any(|word| word.starts_with(['*', '!', '/'])) {
        Some("write each pattern as its own item of a list")
    } else if pattern.starts_with(['#', '!'])
        || components.any(|name| matches!(name, "" | "." | ".."))
    {
        Some("write patterns as in .gitignore, without `.` and `..`; \"*\" matches every file")
    } else {
        None
    }
}

fn is_outside_project(pattern: &str, root: &Path) -> bool {
    let is_system_path = |(name, rest): (&str, &str)| {
        SYSTEM_DIRECTORIES.contains(&name) && !rest.is_empty() && !root.join(name).exists()
    };
    // A root such as `/app` may contain a directory of the same name.
    let is_below_root = || {
        let root_text = to_slash_path(root);
        (pattern == root_text || is_inside(pattern, &root_text))
            && root_text.matches('/').count() > 1
    };
    matches!(
        pattern.as_bytes(),
        [_, b':', b'/' | b'\\', ..] | [b'$', b'{' | b'A'..=b'Z', ..] | [b'~', b'/', ..]
    ) || pattern
        .strip_prefix('/')
        .is_some_and(|rest| is_below_root() || rest.split_once('/').is_some_and(is_system_path))
}

/// Splits `item` at each comma that is neither escaped nor in brackets, and omits empty parts.
fn split_at_commas(item: &str) -> Vec<&str> {
    let (mut depth, mut is_escaped) = (0, false);
    let is_separator = |character| {
        let was_escaped = std::mem::replace(&mut is_escaped, character == '\\');
        match character {
            _ if was_escaped => {}
            '{' | '[' => depth += 1,
            '}' | ']' => depth -= 1,
            _ => return character == ',' && depth <= 0,
        }
        false
    };
    let parts = item.split(is_separator).map(str::trim);
    parts.filter(|part| !part.is_empty()).collect()
}
