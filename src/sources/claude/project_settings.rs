//! Determines what of the project's Claude Code settings may be copied into a committed lock.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::Path;

use crate::base::{Error, Result, git, paths::resolve_symlinks};
use crate::edit::Format;
use crate::protocol::Scope;
use crate::protocol::claude::parse_environment;
use crate::sources::inline::get_claude_settings_path;
use crate::store::{Snapshot, paths};

/// The project's `env`, which is read only if a shared hook or a plugin needs it.
pub(super) type LazyEnvironment<'s> =
    LazyCell<BTreeMap<String, String>, Box<dyn FnOnce() -> BTreeMap<String, String> + 's>>;

/// Returns the `env` of the project's settings. It is empty in the global scope, and if the file is private.
pub(super) fn read_environment(snapshot: &Snapshot, root_scope: Scope) -> LazyEnvironment<'_> {
    let read = move || {
        let path = get_claude_settings_path(Scope::Project);
        let document = snapshot.parse_document(path, Format::Json).ok()?;
        let variables = parse_environment(&document.root.get("env")?.to_value());
        (root_scope != Scope::Global && require_committable(snapshot, path).is_ok())
            .then_some(variables)
    };
    LazyCell::new(Box::new(move || read().unwrap_or_default()))
}

/// Fails if git would commit the project's lock, but not the content of the settings file at `path`.
pub(super) fn require_committable(snapshot: &Snapshot, path: &str) -> Result<()> {
    let root = snapshot.root_path();
    let Some(checkout_root) = git::find_checkout_root(root) else {
        return Ok(());
    };
    let target = resolve_symlinks(&root.join(path));
    let reason = if !target.exists() {
        None
    } else if !target.starts_with(checkout_root) {
        Some("it links to a file outside the repository")
    } else {
        find_exclusion_reason(&target)
    };
    let is_lock_ignored = || {
        let mut command = git::build_command(root);
        git::capture_stdout(command.args(["check-ignore", paths::LOCK_FILE])).is_some()
    };
    let Some(reason) = reason.filter(|_| !is_lock_ignored()) else {
        return Ok(());
    };
    let cause = format!(
        "cannot be shared with the project: {reason}, and its commands would be committed in {}",
        paths::LOCK_FILE
    );
    Err(Error::in_file(path, cause).with_hint(format!(
        "move its hooks to {} and run `hookboard share --local`, or commit the file",
        get_claude_settings_path(Scope::Local)
    )))
}

/// Returns why `git add` would not add the content of the existing file at `path`.
fn find_exclusion_reason(path: &Path) -> Option<&'static str> {
    // git runs in the file's directory, which may belong to a submodule.
    let mut command = git::build_command(path.parent()?);
    command.args([
        "--literal-pathspecs",
        "ls-files",
        "-v",
        "--cached",
        "--others",
        "--exclude-standard",
        "--",
    ]);
    // The output starts with a tag: `S` for skip-worktree, or a lower-case letter for assume-unchanged.
    match git::capture_stdout(command.arg(path.file_name()?))?.first() {
        None => Some("git ignores it"),
        Some(b'S' | b'a'..=b'z') => Some("git ignores changes to it"),
        Some(_) => None,
    }
}
