//! The state directory of a project that cannot keep its state in a git directory.
//!
//! It is in the home directory and named after the project's path, so it outlives the project. It records the
//! identity of the project's directory, so that a later project at that path does not inherit it, and a renamed
//! project keeps it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::location::{GLOBAL_ROOT, LOCAL_HOOK_FILE, get_user_directory, to_directory_name};
use super::paths::resolve_symlinks;

/// The file that contains the identity of the project's directory.
pub const IDENTITY_FILE: &str = "project-id";
/// A project contains at least one of these.
const PROJECT_MARKERS: [&str; 3] = ["hookboard.yml", LOCAL_HOOK_FILE, ".specify"];

/// Returns the state directory of the project at `root`: the one that it had before it was renamed, or else the
/// one for its path. Each earlier project at that path has its own.
pub fn get_home_state_directory(root: &Path) -> PathBuf {
    let (projects_directory, name) = (get_projects_directory(root), to_directory_name(root));
    let (mut directory, mut generation) = (projects_directory.join(&name), 1);
    while let Some(recorded_identity) = read_recorded_identity(&directory) {
        if belongs_to_project(&directory, &recorded_identity, root) {
            return directory;
        }
        generation += 1;
        directory = projects_directory.join(format!("{name}-{generation}"));
    }
    find_directory_by_identity(&projects_directory, root).unwrap_or(directory)
}

/// Returns the directory in `projects_directory` that was recorded for the creation time and inode of `root`.
/// Neither suffices alone: directories that are created together share the first, and the second is reused.
fn find_directory_by_identity(projects_directory: &Path, root: &Path) -> Option<PathBuf> {
    let entries = fs::read_dir(projects_directory).ok()?;
    // A global hook runs in many directories that are no project, and need no search.
    let mut marker_paths = PROJECT_MARKERS.iter().map(|name| root.join(name));
    marker_paths.find(|path| path.exists())?;
    let identity = read_identity(root).filter(|identity| identity.lines().count() > 1)?;
    let mut directories = entries.flatten().map(|entry| entry.path());
    directories.find(|directory| read_recorded_identity(directory).as_ref() == Some(&identity))
}

fn read_recorded_identity(directory: &Path) -> Option<String> {
    fs::read_to_string(directory.join(IDENTITY_FILE)).ok()
}

/// Returns the state directories that the project at `root` may have had under other paths, sorted. They record no
/// inode, so they are not used automatically.
pub fn list_former_state_directories(root: &Path) -> Vec<PathBuf> {
    let (Some(identity), Ok(entries)) = (
        read_identity(root),
        fs::read_dir(get_projects_directory(root)),
    ) else {
        return Vec::new();
    };
    let current_directory = get_home_state_directory(root);
    let mut directories = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    directories.retain(|directory| {
        *directory != current_directory
            && read_recorded_identity(directory)
                .is_some_and(|recorded| identity.starts_with(&recorded))
    });
    directories.sort();
    directories
}

fn get_projects_directory(root: &Path) -> PathBuf {
    let user_directory = get_user_directory().unwrap_or_else(|| root.join(GLOBAL_ROOT));
    resolve_symlinks(&user_directory).join("projects")
}

/// Returns whether `directory`, which is named after `root`, was recorded for the project that is there. A project
/// with the same local hook file counts as the same one, because a backup or a container image also changes the
/// identity. Only the first line of an identity is compared, because some mounts renumber inodes.
fn belongs_to_project(directory: &Path, recorded_identity: &str, root: &Path) -> bool {
    let has_same_local_hooks = || {
        let [copy, original] =
            [directory, root].map(|parent| fs::read(parent.join(LOCAL_HOOK_FILE)).ok());
        copy.is_some() && copy == original
    };
    read_identity(root)
        .is_none_or(|identity| identity.lines().next() == recorded_identity.lines().next())
        || has_same_local_hooks()
}

/// Returns one line with the creation time of `root` and one with its inode number, each if it is available.
fn read_identity(root: &Path) -> Option<String> {
    let creation_time = super::files::read_creation_time(root);
    let mut identity =
        creation_time.map_or_default(|time| format!("created {}\n", time.as_nanos()));
    let inode_line = cfg_select! {
        unix => format!("inode {}\n", std::os::unix::fs::MetadataExt::ino(&fs::metadata(root).ok()?)),
        _ => String::new(),
    };
    identity += &inode_line;
    (!identity.is_empty()).then_some(identity)
}

/// Records that the state `directory` belongs to the project at `root`, if it is in the home directory.
pub fn record_identity(directory: &Path, root: &Path) -> io::Result<()> {
    if directory.parent() != Some(&get_projects_directory(root)) {
        return Ok(());
    }
    // An overlay file system creates a directory again at its first change, which must precede the read.
    let _ = File::open(root).and_then(|file| file.set_modified(file.metadata()?.modified()?));
    let path = directory.join(IDENTITY_FILE);
    if let Some(identity) = read_identity(root)
        && read_recorded_identity(directory).as_ref() != Some(&identity)
    {
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(identity.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
    }
    Ok(())
}
