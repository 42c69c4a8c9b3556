//! The files that a runner of format 1 or 2 uses. They stay for as long as an old launcher can start it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::transfer::{move_path, remove_path};
use super::{IGNORE_FILE, LegacyDirectory, WRITE_LOCK_FILE, list_names};
use crate::base::location::{self, ProjectLocation};
use crate::protocol::Scope;
use crate::runtime::log::storage::LOG_FILES;
use crate::runtime::state::plugin_data::PLUGIN_DATA_DIRECTORY;
use crate::runtime::state::session_state::SESSIONS_DIRECTORY;
use crate::runtime::state::state_directory;
use crate::store::transaction::STAGING_DIRECTORY;
use crate::store::{Snapshot, journal, paths, run_log};

const RUNNER_COPY: &str = if cfg!(windows) {
    "hookboard.exe"
} else {
    "hookboard"
};
/// Follows the number of a journal in the name of the runner that an undo of the upgrade restores.
const SAVED_RUNNER_SUFFIX: &str = ".runner";
/// The directories whose content is of use only during one call or one write.
const TEMPORARY_DIRECTORIES: [&str; 3] = ["claims", "parts", STAGING_DIRECTORY];

/// Returns whether any scope under `root` still has the launcher of format 1 or 2.
fn has_legacy_launcher(root: &Path) -> bool {
    let exists = |path: &str| root.join(path).exists();
    Snapshot::new(root).has_legacy_manifest(Scope::Project)
        || exists(&Scope::Local.launcher_path())
        || exists(paths::LAUNCHER) && !exists(paths::LOCK_FILE)
}

/// Returns whether [`migrate_runner_state`] has anything to do. The fallback's `events.py` keeps its log and
/// its sessions in the same directory, so with the fallback those two do not count.
pub(super) fn has_obsolete_state(root: &Path) -> bool {
    let Some(directory) = LegacyDirectory::open(root).filter(|_| !has_legacy_launcher(root)) else {
        return false;
    };
    let has_any = |names: &[&str]| {
        names
            .iter()
            .any(|name| directory.find_entry(name).is_some())
    };
    has_any(&[WRITE_LOCK_FILE, RUNNER_COPY, PLUGIN_DATA_DIRECTORY])
        || has_any(&TEMPORARY_DIRECTORIES)
        || (has_any(&[SESSIONS_DIRECTORY]) || has_any(&LOG_FILES))
            && !root.join(paths::LAUNCHER).exists()
        || has_only_ignore_file(&directory)
}

fn has_only_ignore_file(directory: &LegacyDirectory) -> bool {
    fs::read_dir(&directory.path).is_ok_and(|entries| {
        entries
            .flatten()
            .all(|entry| entry.file_name() == IGNORE_FILE)
    })
}

/// Moves or removes the old runner's state once no launcher starts that runner, and then removes the directory
/// unless it contains other files. If a step fails, the others still
/// run, and the next write repeats it.
pub(crate) fn migrate_runner_state(location: &ProjectLocation) -> io::Result<()> {
    let root = &location.root;
    remove_expired_runners(root);
    let Some(directory) = LegacyDirectory::open(root) else {
        return Ok(());
    };
    if has_obsolete_state(root) {
        let write_lock = directory.acquire_write_lock()?;
        let results = [
            save_runner(root, &directory),
            move_plugin_data(location, &directory),
            move_sessions(location, &directory),
            move_log(root),
            remove_entries(&directory, &TEMPORARY_DIRECTORIES),
        ];
        results.into_iter().collect::<io::Result<()>>()?;
        drop(write_lock);
        remove_entries(&directory, &[WRITE_LOCK_FILE])?;
    }
    if has_only_ignore_file(&directory) {
        remove_entries(&directory, &[IGNORE_FILE])?;
        fs::remove_dir(&directory.path)?;
        for parent in paths::parent_directories(paths::LOCAL_DIRECTORY) {
            // `remove_dir` removes only empty directories, so its errors are expected.
            let _ = fs::remove_dir(root.join(parent));
        }
    }
    Ok(())
}

fn remove_entries(directory: &LegacyDirectory, names: &[&str]) -> io::Result<()> {
    let mut paths = names.iter().filter_map(|name| directory.find_entry(name));
    paths.try_for_each(|path| remove_path(&path))
}

/// Keeps the runner's copy beside the newest journal. An old launcher cannot use the current program.
fn save_runner(root: &Path, directory: &LegacyDirectory) -> io::Result<()> {
    let Some(path) = directory.find_entry(RUNNER_COPY) else {
        return Ok(());
    };
    match journal::list_stored_numbers(root).last() {
        Some(number) => {
            let name = format!("{number:06}{SAVED_RUNNER_SUFFIX}");
            move_path(&path, &journal::get_path(root, &name))
        }
        None => remove_path(&path),
    }
}

/// Returns the number and the path of each saved runner.
fn list_saved_runners(root: &Path) -> Vec<(u64, PathBuf)> {
    let directory = journal::get_path(root, "");
    let parse_name = |name: String| {
        let number = name.strip_suffix(SAVED_RUNNER_SUFFIX)?.parse().ok()?;
        Some((number, directory.join(name)))
    };
    list_names(&directory)
        .into_iter()
        .filter_map(parse_name)
        .collect()
}

/// Removes the saved runners whose upgrade has left the undo history.
fn remove_expired_runners(root: &Path) {
    for (number, path) in list_saved_runners(root) {
        if journal::list_stored_numbers(root)
            .iter()
            .all(|other| *other > number)
        {
            let _ = fs::remove_file(path);
        }
    }
}

fn move_plugin_data(location: &ProjectLocation, directory: &LegacyDirectory) -> io::Result<()> {
    let Some(source_directory) = directory.find_entry(PLUGIN_DATA_DIRECTORY) else {
        return Ok(());
    };
    for id in list_names(&source_directory) {
        let target_directory =
            state_directory::ensure_private_directory(location, PLUGIN_DATA_DIRECTORY)?;
        let mut target = target_directory.join(&id);
        // If another worktree has already moved its data for this plugin, both are kept.
        let mut copy_count = 0;
        while target.symlink_metadata().is_ok() {
            copy_count += 1;
            target = target_directory.join(format!("{id}.{copy_count}"));
        }
        move_path(&source_directory.join(id), &target)?;
    }
    fs::remove_dir(source_directory)
}

fn move_sessions(location: &ProjectLocation, directory: &LegacyDirectory) -> io::Result<()> {
    let Some(source_directory) = directory.find_entry(SESSIONS_DIRECTORY) else {
        return Ok(());
    };
    for name in list_names(&source_directory) {
        let target =
            state_directory::ensure_private_directory(location, SESSIONS_DIRECTORY)?.join(&name);
        if !target.exists() {
            move_path(&source_directory.join(name), &target)?;
        }
    }
    remove_path(&source_directory)
}

fn move_log(root: &Path) -> io::Result<()> {
    let log_directory = location::get_user_directory().ok_or(io::ErrorKind::NotFound)?;
    run_log::merge_checkout_log(root, &log_directory).map_err(io::Error::other)
}

/// Returns the runner's copy and the plugin data to the old directory, before an undo restores an old launcher.
pub(crate) fn restore_runner_state(location: &ProjectLocation) -> io::Result<()> {
    let root = &location.root;
    super::ensure_ignored_directory(root)?;
    let directory = root.join(paths::LOCAL_DIRECTORY);
    let saved_runner = list_saved_runners(root).into_iter().max();
    let plugin_data = location.shared_directory.join(PLUGIN_DATA_DIRECTORY);
    let sources = [
        (RUNNER_COPY, saved_runner.map(|(_, path)| path)),
        // The other worktrees still use the plugin data.
        (
            PLUGIN_DATA_DIRECTORY,
            (plugin_data.is_dir() && !location.has_linked_worktrees()).then_some(plugin_data),
        ),
    ];
    for (name, source) in sources {
        if let Some(source) = source
            && directory.join(name).symlink_metadata().is_err()
        {
            move_path(&source, &directory.join(name))?;
        }
    }
    Ok(())
}
