//! Path patterns in the style of `.gitignore`. Matching ignores case, and the last matching pattern wins.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use glob::MatchOptions;

use crate::base::paths::{
    is_path_cache_enabled, normalize_path, parent_directories, resolve_symlinks, to_slash_path,
};
use crate::shell::path_context::{PathContext, ResolvedPath};
use crate::shell::wildcard::{expand_braces, may_match};
use crate::shell::write_target::WriteTarget;

const GLOB_OPTIONS: MatchOptions = MatchOptions {
    case_sensitive: true,
    require_literal_separator: true,
    require_literal_leading_dot: false,
};

/// The directory that a pattern is relative to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PatternAnchor {
    ProjectRoot,
    Home,
    /// The pattern is a single file name that matches at any depth.
    AnyDepth,
}

pub struct PathPattern {
    pub is_exception: bool,
    pub anchor: PatternAnchor,
    /// The pattern in lower case, without leading or trailing slashes.
    pub text: String,
    /// The pattern in its original case, if that differs from `text`.
    original_text: Option<String>,
    compiled: OnceCell<Option<glob::Pattern>>,
}

impl PathPattern {
    /// Parses `patterns`, producing one pattern for each brace expansion.
    pub fn parse_all(
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
        root: &Path,
    ) -> Vec<Self> {
        let mut parsed_patterns = Vec::new();
        for pattern_text in patterns {
            Self::parse_into(pattern_text.as_ref(), root, &mut parsed_patterns);
        }
        parsed_patterns
    }

    /// Like [`Self::parse_all`]. A thread with a path cache parses each list once for each `root`. The lists come
    /// from policies and packs, so their number does not depend on the calls.
    fn parse_or_reuse(
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
        root: &Path,
    ) -> Rc<Vec<Self>> {
        thread_local! {
            static PARSED_LISTS: RefCell<BTreeMap<Vec<u8>, Rc<Vec<PathPattern>>>> = RefCell::default();
        }
        if !is_path_cache_enabled() {
            return Self::parse_all(patterns, root).into();
        }
        let patterns = Vec::from_iter(patterns);
        let mut key = root.as_os_str().as_encoded_bytes().to_vec();
        for pattern in &patterns {
            key.push(0);
            key.extend_from_slice(pattern.as_ref().as_bytes());
        }
        PARSED_LISTS.with_borrow_mut(|lists| {
            let parse = || Self::parse_all(patterns, root).into();
            lists.entry(key).or_insert_with(parse).clone()
        })
    }

    fn parse_into(pattern_text: &str, root: &Path, patterns: &mut Vec<Self>) {
        let is_exception = pattern_text.starts_with('!');
        let pattern_text = &pattern_text[usize::from(is_exception)..];
        // A call that writes a file parses about 200 patterns, and few of them need an expansion.
        if memchr::memchr2(b'{', b'\\', pattern_text.as_bytes()).is_none() {
            return Self::parse_alternative(pattern_text, is_exception, root, patterns);
        }
        let pattern_text = pattern_text.replace('\\', "/");
        for alternative in expand_braces(&pattern_text).unwrap_or_else(|_| vec![pattern_text]) {
            Self::parse_alternative(&alternative, is_exception, root, patterns);
        }
    }

    /// Parses `alternative`, which has no braces and no leading `!`.
    fn parse_alternative(
        alternative: &str,
        is_exception: bool,
        root: &Path,
        patterns: &mut Vec<Self>,
    ) {
        let anchored_text = strip_project_root(alternative, root);
        let alternative = anchored_text.as_deref().unwrap_or(alternative);
        let (anchor, rest) = match alternative.strip_prefix("~/") {
            Some("") => (PatternAnchor::Home, "*"),
            Some(rest) => (PatternAnchor::Home, rest),
            None if alternative.trim_end_matches('/').contains('/') => {
                (PatternAnchor::ProjectRoot, alternative)
            }
            None => (PatternAnchor::AnyDepth, alternative),
        };
        let rest = rest.trim_prefix("./").trim_matches('/');
        let lowercase_text = rest.to_lowercase();
        let original_text = (lowercase_text != rest).then_some(rest);
        let build_pattern = |text| Self {
            is_exception,
            anchor,
            text,
            original_text: original_text.map(str::to_owned),
            compiled: OnceCell::new(),
        };
        if has_wildcard(rest) && rest.contains("**") {
            patterns.extend(
                expand_double_stars(&lowercase_text)
                    .into_iter()
                    .map(build_pattern),
            );
        } else {
            patterns.push(build_pattern(lowercase_text));
        }
    }

    /// Returns the path that the pattern names, in its original case, if it has no wildcard.
    fn get_literal(&self) -> Option<&str> {
        let text = self.original_text.as_ref().unwrap_or(&self.text);
        Some(text.trim_suffix("/**")).filter(|text| !has_wildcard(text))
    }

    /// Returns whether the pattern matches the lowercase `path` or one of its parent directories.
    fn matches(&self, path: &str) -> bool {
        if !may_match(&self.text, path) {
            return false;
        }
        if self.anchor == PatternAnchor::AnyDepth && !self.text.contains('/') {
            return path
                .split('/')
                .any(|component| self.matches_exactly(component));
        }
        self.matches_exactly(path)
            || parent_directories(path).any(|directory| self.matches_exactly(directory))
    }

    fn matches_exactly(&self, path: &str) -> bool {
        if !has_wildcard(&self.text) {
            return self.text == path;
        }
        let compile = || glob::Pattern::new(&self.text.replace('[', "[[]")).ok();
        let compiled = self.compiled.get_or_init(compile).as_ref();
        compiled.is_some_and(|compiled| compiled.matches_with(path, GLOB_OPTIONS))
    }
}

fn has_wildcard(text: &str) -> bool {
    memchr::memchr2(b'*', b'?', text.as_bytes()).is_some()
}

/// Converts an absolute path inside the project to a pattern that is anchored at `root`.
fn strip_project_root(pattern: &str, root: &Path) -> Option<String> {
    let path = Path::new(pattern);
    if !path.is_absolute() {
        return None;
    }
    // A single name after the slash is an anchored pattern, unless it is the root itself.
    if path.iter().nth(2).is_none() && (path != root || root.parent().is_none()) {
        return None;
    }
    for candidate in [normalize_path(path), resolve_symlinks(path)] {
        let Ok(rest) = candidate.strip_prefix(root) else {
            continue;
        };
        // In a project at /app that has a directory `app`, `/app/` means that directory.
        if root
            .join(root.strip_prefix("/").unwrap_or(Path::new("\0")))
            .is_dir()
        {
            return None;
        }
        return Some(match to_slash_path(rest).as_str() {
            "" => "*".to_owned(),
            rest => format!("/{rest}"),
        });
    }
    None
}

/// Expands `**` inside a component, which the glob crate rejects. `src/**.sql` becomes two patterns.
fn expand_double_stars(pattern: &str) -> Vec<String> {
    let components = pattern.split('/').map(|component| match component {
        "**" => component.to_owned(),
        _ => component.replace("***", "**").replace("**", "{*,*/**/*}"),
    });
    expand_braces(&components.collect::<Vec<_>>().join("/")).unwrap_or_default()
}

/// The existing paths named by patterns without wildcards, each with its symlink-resolved path.
type LiteralPaths = Rc<[(PathBuf, PathBuf)]>;

/// Returns `base/literal` and its real path, or `None` if it does not exist. `base` has no symlinks.
/// `missing_path` keeps the last path that was not found, because adjacent patterns often share a directory.
fn resolve_existing_path(
    base: &Path,
    literal: &str,
    missing_path: &mut Option<PathBuf>,
) -> Option<(PathBuf, PathBuf)> {
    let mut path = PathBuf::with_capacity(base.as_os_str().len() + 1 + literal.len());
    path.push(base);
    let mut needs_resolution = false;
    for name in literal.split('/') {
        path.push(name);
        if missing_path.as_deref().map(Path::as_os_str) == Some(path.as_os_str()) {
            return None;
        }
        let Ok(metadata) = path.symlink_metadata() else {
            *missing_path = Some(path);
            return None;
        };
        needs_resolution |= metadata.is_symlink() || name == "..";
    }
    let real_path = if needs_resolution {
        resolve_symlinks(&path)
    } else {
        path.clone()
    };
    Some((path, real_path))
}

pub struct PathSet<'s> {
    patterns: Rc<Vec<PathPattern>>,
    path_context: &'s PathContext,
    /// If true, paths outside the project are matched too, relative to the file system root.
    matches_outside_project: bool,
    /// If true, paths relative to a nested checkout are matched too.
    matches_nested_checkouts: bool,
    literal_paths_by_root: RefCell<BTreeMap<PathBuf, LiteralPaths>>,
}

impl<'s> PathSet<'s> {
    pub fn new(
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
        path_context: &'s PathContext,
    ) -> Self {
        Self {
            patterns: PathPattern::parse_or_reuse(patterns, &path_context.root),
            path_context,
            matches_outside_project: false,
            matches_nested_checkouts: false,
            literal_paths_by_root: RefCell::default(),
        }
    }

    pub fn with_outside_paths(self) -> Self {
        Self {
            matches_outside_project: true,
            ..self
        }
    }

    /// Extends the set to nested checkouts. A set that permits writes must not be extended.
    pub fn with_nested_checkouts(self) -> Self {
        Self {
            matches_nested_checkouts: true,
            ..self
        }
    }

    fn find_last_match(&self, resolved_path: &ResolvedPath) -> Option<&PathPattern> {
        self.find_last_match_in_project(resolved_path).or_else(|| {
            let relative_path = resolved_path
                .nested_relative
                .as_ref()
                .filter(|_| self.matches_nested_checkouts)?
                .to_lowercase();
            let mut patterns = self.patterns.iter().rev();
            patterns.find(|pattern| {
                pattern.anchor != PatternAnchor::Home && pattern.matches(&relative_path)
            })
        })
    }

    fn find_last_match_in_project(&self, resolved_path: &ResolvedPath) -> Option<&PathPattern> {
        if self.patterns.is_empty() {
            return None;
        }
        let home_relative = resolved_path
            .home_relative
            .as_deref()
            .map(str::to_lowercase);
        let mut project_relative = resolved_path
            .project_relative
            .as_deref()
            .map(str::to_lowercase);
        if project_relative.is_none() && self.matches_outside_project {
            let format_outside_path = || {
                to_slash_path(&resolved_path.path)
                    .trim_start_matches('/')
                    .to_lowercase()
            };
            project_relative = Some(
                home_relative
                    .as_ref()
                    .map_or_else(format_outside_path, |relative_path| {
                        format!("~/{relative_path}")
                    }),
            );
        }
        self.patterns.iter().rev().find(|pattern| {
            let relative_path = if pattern.anchor == PatternAnchor::Home {
                &home_relative
            } else {
                &project_relative
            };
            relative_path
                .as_deref()
                .is_some_and(|relative_path| pattern.matches(relative_path))
        })
    }

    pub fn contains(&self, resolved_path: &ResolvedPath) -> bool {
        self.find_last_match(resolved_path)
            .is_some_and(|pattern| !pattern.is_exception)
    }

    /// Returns whether the last pattern that matches `resolved_path` is an exception. An exception does not
    /// reach into a nested checkout, where it would lift the rules about files outside the project.
    pub fn has_exception_for(&self, resolved_path: &ResolvedPath) -> bool {
        self.find_last_match_in_project(resolved_path)
            .is_some_and(|pattern| pattern.is_exception)
    }

    pub fn has_exception_in_any_checkout(&self, resolved_path: &ResolvedPath) -> bool {
        self.find_last_match(resolved_path)
            .is_some_and(|pattern| pattern.is_exception)
    }

    /// Returns a path in this set that the write to `target` would change.
    pub fn find_affected_path(&self, target: &WriteTarget<'_>) -> Option<ResolvedPath> {
        let mut target_paths = target.unresolved_path.iter().chain([&target.resolved_path]);
        if let Some(resolved_path) = target_paths.find(|resolved_path| self.contains(resolved_path))
        {
            return Some(resolved_path.clone());
        }
        let path = &target.resolved_path.path;
        let session_root = self.path_context.root.as_path();
        let other_root = target
            .resolved_path
            .get_project_root()
            .filter(|root| *root != session_root);
        let literal_paths =
            [Some(session_root), other_root].map(|root| Some(self.get_literal_paths(root?)));
        for (literal_path, real_path) in literal_paths
            .iter()
            .flatten()
            .flat_map(|paths| paths.iter())
        {
            let affected_path = match path.strip_prefix(real_path) {
                // A protected path may be a symlink, and the write may name the symlink's target.
                Ok(rest) if literal_path != real_path => normalize_path(&literal_path.join(rest)),
                _ if target.write.kind.removes_path() && literal_path.starts_with(path) => {
                    literal_path.clone()
                }
                _ => continue,
            };
            let affected_path = self.path_context.classify_path(affected_path);
            if self.contains(&affected_path) {
                return Some(affected_path);
            }
        }
        // Listing a directory such as node_modules is slow, and unnecessary if all patterns are literal.
        let is_anchored_literal = |pattern: &PathPattern| {
            pattern.anchor != PatternAnchor::AnyDepth && pattern.get_literal().is_some()
        };
        // The directory itself is not in the set, so a pattern must end with the name of an entry.
        let may_match_entry = |pattern: &PathPattern| {
            let names = target.get_removed_names().as_bytes();
            let mut literals = pattern
                .text
                .rsplit('/')
                .take(1)
                .flat_map(|name| name.split(['*', '?']));
            !pattern.is_exception
                && !names.is_empty()
                && literals.all(|literal| memchr::memmem::find(names, literal.as_bytes()).is_some())
        };
        if self.patterns.iter().all(is_anchored_literal)
            || !self.patterns.iter().any(may_match_entry)
        {
            return None;
        }
        target
            .list_removed_entries()
            .iter()
            .find(|resolved_path| self.contains(resolved_path))
            .cloned()
    }

    /// Returns the literal paths for the project at `root`.
    fn get_literal_paths(&self, root: &Path) -> LiteralPaths {
        let mut missing_path = None;
        let resolve_literal = |pattern: &PathPattern| {
            let literal = pattern.get_literal().filter(|_| !pattern.is_exception)?;
            let base = match pattern.anchor {
                PatternAnchor::Home => &self.path_context.home,
                PatternAnchor::ProjectRoot | PatternAnchor::AnyDepth => root,
            };
            resolve_existing_path(base, literal, &mut missing_path)
        };
        let mut literal_paths_by_root = self.literal_paths_by_root.borrow_mut();
        let entry = literal_paths_by_root.entry(root.to_owned());
        entry
            .or_insert_with(|| self.patterns.iter().filter_map(resolve_literal).collect())
            .clone()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn resolve_path(context: &PathContext, path: &str) -> ResolvedPath {
        context.classify_path(context.resolve_tool_path(path))
    }

    #[test]
    fn contains_follows_gitignore_rules() {
        let context = PathContext::new_for_test();
        for (pattern, matching_path, other_path) in [
            (".env", "a/.ENV/b", "a.env"),
            ("/docs/", "docs/a", "a/docs/b"),
            ("src/*.sql", "src/a.sql", "src/a/b.sql"),
            ("src/**/*.sql", "src/a/b.sql", "a.sql"),
            ("src/**.sql", "src/a/b.sql", "a/b.sql"),
            ("*.{pem,key}", "a/b.key", "a.pub"),
            ("[id]*", "[id].js", "i.js"),
            (r"a\b", "a/b", "b"),
            ("~/.ssh/", "~/.ssh/config", ".ssh/config"),
            ("/missing/my project/a", "a", "b/a"),
        ] {
            let set = PathSet::new([pattern], &context);
            assert!(
                set.contains(&resolve_path(&context, matching_path)),
                "{pattern}"
            );
            assert!(
                !set.contains(&resolve_path(&context, other_path)),
                "{pattern}"
            );
        }
    }

    #[test]
    fn find_last_match_prefers_later_patterns() {
        let context = PathContext::new_for_test();
        let set = PathSet::new([".env*", "!.env.example", "/private/"], &context);
        for (path, expected) in [
            (".env", (true, false)),
            (".env.example", (false, true)),
            ("private/.env.example", (true, false)),
        ] {
            let path = resolve_path(&context, path);
            assert_eq!(
                (set.contains(&path), set.has_exception_for(&path)),
                expected
            );
        }
    }

    #[test]
    fn with_outside_paths_matches_outside_the_project() {
        let context = PathContext::new_for_test();
        let (set, path) = (
            PathSet::new([".env"], &context),
            resolve_path(&context, "/missing/other/.env"),
        );
        assert!(!set.contains(&path));
        assert!(set.with_outside_paths().contains(&path));
    }
}
