//! Path normalization, symlink resolution and formatting.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::io::ErrorKind;
use std::path::{self, Component, Path, PathBuf};

/// The number of symlinks that are followed in one path. No supported operating system follows more.
const MAX_SYMLINK_COUNT: usize = 64;

/// Returns whether `path` starts with a slash, a backslash or a drive letter.
pub fn is_absolute_on_any_platform(path: &str) -> bool {
    path.starts_with(['/', '\\']) || path.as_bytes().get(1) == Some(&b':')
}

/// Returns whether `path` is relative and cannot escape the directory that it is joined to.
pub fn is_safe_relative(path: &str) -> bool {
    !is_absolute_on_any_platform(path)
        && !path.contains(['\\', '\0'])
        && path
            .split('/')
            .all(|component| !component.is_empty() && component != "..")
}

/// Returns the parent directories of the slash-separated `path`, innermost first.
pub fn parent_directories(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(move |(end, _)| &path[..end])
}

/// Returns whether the slash-separated `path` is below `directory`.
pub fn is_inside(path: &str, directory: &str) -> bool {
    parent_directories(path).any(|parent| parent == directory)
}

/// Formats `path` with forward slashes on all platforms.
pub fn to_slash_path(path: &Path) -> String {
    path.to_string_lossy().replace(path::MAIN_SEPARATOR, "/")
}

/// Joins `path` to `directory`, or to `home` if `path` starts with `~/`.
pub(crate) fn join_user_path(directory: &Path, home: Option<&Path>, path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), home) {
        (Some(home_relative), Some(home)) => home.join(home_relative),
        _ => directory.join(path),
    }
}

/// Removes `.` and `..` from `path` without resolving symlinks. A relative path keeps its leading `..`.
pub(crate) fn normalize_path(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normalized.has_root() || normalized.file_name().is_some() => {
                normalized.pop();
            }
            component => normalized.push(component),
        }
    }
    normalized
}

const MAX_CACHED_PATH_COUNT: usize = 4096;

thread_local! {
    static RESOLVED_PATHS: RefCell<Option<HashMap<OsString, PathBuf>>> = const { RefCell::new(None) };
}

/// Makes the current thread assume that no symlink changes, for the rest of its life. This is for a thread that
/// evaluates many calls and writes nothing.
pub(crate) fn enable_path_cache() {
    RESOLVED_PATHS.set(Some(HashMap::new()));
}

pub(crate) fn is_path_cache_enabled() -> bool {
    RESOLVED_PATHS.with_borrow(Option::is_some)
}

/// Returns the absolute path of the file that a write to `path` would change or create. Unlike
/// `canonicalize`, accepts a path that does not exist and follows a dangling symlink.
pub(crate) fn resolve_symlinks(path: &Path) -> PathBuf {
    RESOLVED_PATHS.with_borrow_mut(|cache| {
        let Some(cache) = cache else {
            return resolve_symlinks_uncached(path);
        };
        if let Some(resolved) = cache.get(path.as_os_str()) {
            return resolved.clone();
        }
        if cache.len() == MAX_CACHED_PATH_COUNT {
            cache.clear();
        }
        let resolved = resolve_symlinks_uncached(path);
        cache.insert(path.into(), resolved.clone());
        resolved
    })
}

fn resolve_symlinks_uncached(path: &Path) -> PathBuf {
    let absolute_path = path.is_relative().then(|| path::absolute(path).ok());
    let path = absolute_path
        .as_ref()
        .and_then(Option::as_deref)
        .unwrap_or(path);
    let mut resolved = PathBuf::new();
    let mut pending: Vec<OsString> = path.iter().rev().map(OsString::from).collect();
    // `missing_depth` is the number of trailing components of `resolved` that do not exist.
    let (mut symlink_count, mut missing_depth) = (0, 0_usize);
    while let Some(name) = pending.pop() {
        if name == ".." {
            resolved.pop();
            missing_depth = missing_depth.saturating_sub(1);
            continue;
        }
        if name == "." {
            continue;
        }
        resolved.push(name);
        if missing_depth > 0 {
            missing_depth += 1;
            continue;
        }
        if is_device_or_process_path(&resolved) {
            continue;
        }
        match fs::read_link(&resolved) {
            Ok(target) if symlink_count < MAX_SYMLINK_COUNT => {
                symlink_count += 1;
                resolved.pop();
                pending.extend(dunce::simplified(&target).iter().rev().map(OsString::from));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => missing_depth = 1,
            _ => {}
        }
    }
    if cfg!(target_os = "linux") || is_device_or_process_path(&resolved) {
        return resolved;
    }
    restore_letter_case(&resolved, missing_depth).unwrap_or(resolved)
}

/// Returns whether `path` must not be followed even if it is a symlink. `/dev/stdout` would resolve to a
/// stream of this process, and rules match a device by the name that the command uses.
fn is_device_or_process_path(path: &Path) -> bool {
    if path.starts_with("/proc") {
        // These two symlinks of a process lead back to regular directories.
        return !path.ends_with("cwd") && !path.ends_with("root");
    }
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
}

/// Returns `path` in the letter case that a case-insensitive file system stores, so that it can be compared
/// with a canonical path. The last `missing_depth` components do not exist.
fn restore_letter_case(path: &Path, missing_depth: usize) -> Option<PathBuf> {
    path.ancestors().skip(missing_depth).find_map(|ancestor| {
        let mut canonical = dunce::canonicalize(ancestor).ok()?;
        canonical.extend(path.strip_prefix(ancestor).ok()?);
        Some(canonical)
    })
}

/// Joins `path` to `base`, and canonicalizes each symlink below `base`. The file need not exist. Returns
/// `None` if the operating system cannot resolve a symlink, for example a dangling one.
///
/// Use this before writing a file. [`resolve_symlinks`] only predicts a target, and never fails.
pub(crate) fn canonicalize_symlinks(base: &Path, path: &Path) -> Option<PathBuf> {
    let mut resolved = base.to_owned();
    for component in path.components() {
        resolved.push(component);
        if resolved.is_symlink() {
            resolved = dunce::canonicalize(&resolved).ok()?;
        }
    }
    Some(resolved)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_safe_relative_rejects_absolute_and_escaping_paths() {
        for path in ["a", "a/b.txt", ".specify/..a"] {
            assert!(is_safe_relative(path), "{path}");
        }
        for path in [
            "", "/a", "C:a", r"a\b", "a//b", "a/", "../a", "a/../b", "a\0",
        ] {
            assert!(!is_safe_relative(path), "{path}");
        }
    }

    #[test]
    fn is_inside_compares_whole_components() {
        assert!(is_inside("a/b/c", "a"));
        assert!(!is_inside("ab/c", "a"));
        assert!(!is_inside("a", "a"));
    }

    #[test]
    fn join_user_path_expands_only_a_leading_tilde_and_slash() {
        for (home, path, expected) in [
            (Some("/home/u"), "~/a", "/home/u/a"),
            (Some("/home/u"), "~a", "/project/~a"),
            (Some("/home/u"), "/a", "/a"),
            (None, "~/a", "/project/~/a"),
        ] {
            let actual = join_user_path(Path::new("/project"), home.map(Path::new), path);
            assert_eq!(to_slash_path(&actual), expected, "{path}");
        }
    }

    #[test]
    fn normalize_path_removes_dot_components() {
        for (path, expected) in [
            ("/a/./b//../c/", "/a/c"),
            ("/../a", "/a"),
            ("./a/..", ""),
            ("a/../../../b", "../../b"),
        ] {
            let actual = normalize_path(Path::new(path));
            assert_eq!(to_slash_path(&actual), expected, "{path}");
        }
    }

    #[test]
    fn resolve_symlinks_makes_a_relative_path_absolute() {
        let expected = dunce::canonicalize("..").unwrap().join("missing");
        assert_eq!(resolve_symlinks(Path::new("../missing")), expected);
    }

    /// Creates a directory with symlinks in `parent`. Returns its guard and its canonical path.
    #[cfg(unix)]
    fn create_symlinks(parent: &Path) -> (tempfile::TempDir, PathBuf) {
        let directory = tempfile::tempdir_in(parent).unwrap();
        let root = dunce::canonicalize(directory.path()).unwrap();
        fs::create_dir_all(root.join("a/b")).unwrap();
        for (name, target) in [("link", "a/b"), ("dangling", "a/new"), ("cycle", "cycle")] {
            std::os::unix::fs::symlink(target, root.join(name)).unwrap();
        }
        (directory, root)
    }

    #[cfg(unix)]
    #[test]
    fn resolve_symlinks_follows_existing_and_dangling_symlinks() {
        let mut parents = vec![std::env::temp_dir()];
        parents.extend(cfg!(target_os = "linux").then(|| PathBuf::from("/dev/shm")));
        for parent in parents {
            let (_directory, root) = create_symlinks(&parent);
            for (path, expected) in [
                ("link/new/file", "a/b/new/file"),
                ("link/../file", "a/file"),
                ("missing/../link", "a/b"),
                ("dangling", "a/new"),
                ("cycle", "cycle"),
            ] {
                assert_eq!(resolve_symlinks(&root.join(path)), root.join(expected));
            }
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn resolve_symlinks_keeps_streams_but_follows_process_directories() {
        for path in ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"].map(Path::new) {
            assert_eq!(resolve_symlinks(path), path);
        }
        let actual = resolve_symlinks(Path::new("/proc/self/root/missing"));
        assert_eq!(actual, Path::new("/missing"));
    }

    #[cfg(unix)]
    #[test]
    fn restore_letter_case_appends_missing_components() {
        let (_directory, root) = create_symlinks(&std::env::temp_dir());
        let path = root.join("a/New/File");
        assert_eq!(restore_letter_case(&path, 2), Some(path));
    }

    #[cfg(unix)]
    #[test]
    fn canonicalize_symlinks_rejects_unresolvable_symlinks() {
        let (_directory, root) = create_symlinks(&std::env::temp_dir());
        for (path, expected) in [
            ("link/new", Some(root.join("a/b/new"))),
            ("dangling", None),
            ("dangling/file", None),
            ("cycle", None),
        ] {
            assert_eq!(canonicalize_symlinks(&root, Path::new(path)), expected);
        }
    }
}
