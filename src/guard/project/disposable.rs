//! Recognizes generated, cached and temporary files.

use crate::agents;
use crate::base::paths::{parent_directories, to_slash_path};
use crate::shell::path_context::{PathContext, ResolvedPath};
use crate::shell::wildcard::{is_in_word_list, matches_any_wildcard};

/// Names of directories and files that only tools write.
const TOOL_OUTPUT_NAMES: &str = "node_modules htmlcov venv .venv __pycache__ .next .nuxt .turbo .tox .nox .svelte-kit \
    .terraform deriveddata .cache _cacache _npx .ds_store";
const TOOL_OUTPUT_PATTERNS: &str = ".*_cache .*-cache *.pyc *.egg-info cmake-build-* *.tmp *.swp";
/// Names that are usually those of generated directories, but that people also use for their own files.
const BUILD_DIRECTORY_NAMES: &str =
    "target build dist out obj coverage _build pods tmp .tmp temp cache caches";
const LOCK_FILE_PATTERNS: &str = "*.lock *-lock.json *-lock.yaml *go.sum";
/// By-products of a run or a merge.
const BY_PRODUCT_PATTERNS: &str =
    "*.log *.pid *.orig *.rej *.o *.class *.tsbuildinfo *.coverage *nohup.out";
/// Caches and state of package managers and other tools, relative to the home directory.
const HOME_CACHE_PATTERNS: &str = ".npm .pnpm-store .yarn/berry .bun/install .cargo/registry .cargo/git .m2/repository \
    .gradle/daemon .gradle/wrapper .nuget/packages .ivy2 .pub-cache go/pkg .local/share/pnpm library/pnpm .node-gyp \
    .ssh/known_hosts tmp temp";
/// The directories in the home directory that applications own.
const APPLICATION_DIRECTORY_PATTERNS: &str = ".* library/* appdata/*";

fn is_tool_output_name(lowercase_name: &str) -> bool {
    is_in_word_list(lowercase_name, TOOL_OUTPUT_NAMES)
        || matches_any_wildcard(TOOL_OUTPUT_PATTERNS, lowercase_name)
}

/// Returns whether the relative `path` is a file or directory that only tools write, or is inside one.
pub fn is_tool_output(path: &str) -> bool {
    path.to_lowercase().split('/').any(is_tool_output_name)
}

/// Returns whether `path` has the name of a generated file or directory, or is inside one.
pub fn is_generated_path(path: &str) -> bool {
    let is_generated =
        |name| is_in_word_list(name, BUILD_DIRECTORY_NAMES) || is_tool_output_name(name);
    !path.contains("..") && path.to_lowercase().split('/').any(is_generated)
}

pub fn is_lock_file(path: &str) -> bool {
    matches_any_wildcard(LOCK_FILE_PATTERNS, path)
}

/// Returns whether the changes in the file at the relative `path` are not a person's work.
pub fn is_regenerable_file(path: &str, is_untracked: bool) -> bool {
    is_tool_output(path)
        || is_lock_file(path)
        || (is_untracked && matches_any_wildcard(BY_PRODUCT_PATTERNS, path))
}

/// Returns whether the location of `resolved_path` indicates generated, cached or temporary data. The name of a
/// build directory does so only in the project.
pub fn is_disposable(resolved_path: &ResolvedPath, path_context: &PathContext) -> bool {
    let (path, checkout_root) = (&resolved_path.path, path_context.get_checkout_root());
    if checkout_root.starts_with(path) || path_context.home.starts_with(path) {
        return false;
    }
    let relative_path = match path_context.has_project() {
        true => (resolved_path.project_relative.clone())
            .or_else(|| path.strip_prefix(checkout_root).ok().map(to_slash_path)),
        false => resolved_path.nested_relative.clone(),
    };
    // A virtual environment may have any name, even `.env`.
    let is_generated = |name: &String| is_generated_path(name) || path.join("pyvenv.cfg").exists();
    if relative_path.as_ref().is_some_and(is_generated) {
        return true;
    }
    if relative_path.is_some() && path_context.has_project() {
        return false;
    }
    if path_context.is_unrelated_temporary(path) {
        return true;
    }
    if let Some(relative_path) = &resolved_path.home_relative {
        let relative_path = relative_path.to_lowercase();
        let is_application_data =
            matches_any_wildcard(APPLICATION_DIRECTORY_PATTERNS, &relative_path);
        return (is_application_data && is_generated_path(&relative_path))
            || parent_directories(&relative_path)
                .chain([&*relative_path])
                .any(is_home_cache);
    }
    let path = to_slash_path(path);
    path.starts_with("/var/lib/apt/lists") || path.starts_with("/var/cache/")
}

/// Returns whether `resolved_path` is a temporary file that is not in the project.
pub fn is_unrelated_temporary_file(
    resolved_path: &ResolvedPath,
    path_context: &PathContext,
) -> bool {
    (resolved_path.project_relative.is_none() || !path_context.has_project())
        && path_context.is_unrelated_temporary(&resolved_path.path)
}

/// Returns whether `directory`, in lower case and relative to the home directory, is a tool's cache or an
/// agent's state directory.
fn is_home_cache(directory: &str) -> bool {
    let mut state_directories = agents::list_properties()
        .iter()
        .flat_map(|agent| agent.state_directories);
    matches_any_wildcard(HOME_CACHE_PATTERNS, directory)
        || state_directories.any(|pattern| matches_any_wildcard(pattern, directory))
}
