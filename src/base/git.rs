//! Read-only queries about a git checkout.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{SystemTime, UNIX_EPOCH};

use super::files::read_modification_time;
use super::paths::{resolve_symlinks, to_slash_path};

const EXCLUDE_FILE: &str = "info/exclude";
/// This one hook covers pulls, checkouts, resets and new worktrees. Git LFS and hook managers use the others.
const CHECKOUT_HOOK: &str = "hooks/post-index-change";

/// Builds a git command that runs in `directory`. It disables `core.fsmonitor`, so that the repository's
/// configuration cannot start a program.
pub fn build_command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .args(["-c", "core.fsmonitor=false"])
        .current_dir(directory)
        .stdin(Stdio::null())
        .stderr(Stdio::null());
    command
}

/// Returns `root` or its nearest ancestor that contains `.git`.
pub fn find_checkout_root(root: &Path) -> Option<PathBuf> {
    root.ancestors()
        .find(|directory| directory.join(".git").exists())
        .map(Path::to_owned)
}

/// Returns the git directory that contains this worktree's `HEAD` and index.
pub fn find_git_directory(root: &Path) -> Option<PathBuf> {
    let checkout_root = find_checkout_root(root)?;
    let directory = checkout_root.join(".git");
    if directory.is_dir() {
        return Some(directory);
    }
    let gitdir_file = fs::read_to_string(&directory).ok()?;
    Some(checkout_root.join(gitdir_file.strip_prefix("gitdir:")?.trim()))
}

/// Returns the full name of the current branch, or the commit hash if `HEAD` is detached.
pub fn read_current_branch(root: &Path) -> Option<String> {
    let head = fs::read_to_string(find_git_directory(root)?.join("HEAD")).ok()?;
    let head = head.trim().trim_start_matches("ref: ");
    // In a repository that uses reftable, `HEAD` contains only this placeholder.
    if head != "refs/heads/.invalid" {
        return Some(head.to_owned());
    }
    let name = capture_stdout(build_command(root).args(["symbolic-ref", "HEAD"]))
        .or_else(|| capture_stdout(build_command(root).args(["rev-parse", "HEAD"])))?;
    Some(String::from_utf8_lossy(&name).trim().to_owned())
}

/// Returns whether the reflog shows that `HEAD` has had another version of `path` at or after `time`. `path` is
/// relative to `root`.
pub fn has_changed_in_head_since(root: &Path, path: &str, time: SystemTime) -> bool {
    // The reflog's timestamps are whole seconds, but its file's modification time is more precise.
    let move_time = find_git_directory(root)
        .and_then(|directory| read_modification_time(&directory.join("logs/HEAD")));
    if move_time.is_some_and(|move_time| move_time < time) {
        return false;
    }
    let arguments = [
        "log",
        "--walk-reflogs",
        "--no-show-signature",
        "--max-count=200",
        "--date=unix",
        "--format=%H %gd",
    ];
    let reflog = capture_stdout(build_command(root).args(arguments)).unwrap_or_default();
    let seconds = time
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_secs();
    let mut objects = Vec::new();
    for line in String::from_utf8_lossy(&reflog).lines() {
        let Some((commit, selector)) = line.split_once(" HEAD@{") else {
            continue;
        };
        objects.push(format!("{commit}:./{path}"));
        let is_earlier = selector
            .trim_end_matches('}')
            .parse()
            .is_ok_and(|entry_seconds: u64| entry_seconds < seconds);
        // A modified reflog has at least one later entry, whatever its timestamp is.
        if is_earlier && (objects.len() > 1 || move_time.is_none()) {
            // The command fails if a commit lacks `path`.
            let hashes = capture_stdout(build_command(root).arg("rev-parse").args(&objects));
            return hashes.is_none_or(|hashes| {
                let hashes = String::from_utf8_lossy(&hashes);
                hashes.lines().any(|hash| !hashes.starts_with(hash))
            });
        }
    }
    !objects.is_empty()
}

/// Runs `command`, and returns its standard output if it succeeds.
pub fn capture_stdout(command: &mut Command) -> Option<Vec<u8>> {
    let output = command.output().ok()?;
    output.status.success().then_some(output.stdout)
}

/// Runs git with `arguments` such as `ls-files -z`, and returns the listed paths. Empty `paths` select the
/// whole directory.
pub fn list_paths(root: &Path, arguments: &[&str], paths: &[&str]) -> Vec<String> {
    let mut git_command = build_command(root);
    git_command
        .arg("--literal-pathspecs")
        .args(arguments)
        .arg("--")
        .args(paths);
    String::from_utf8_lossy(&capture_stdout(&mut git_command).unwrap_or_default())
        .split_terminator('\0')
        .map(str::to_owned)
        .collect()
}

/// Returns the git directory that all worktrees share, which contains the history and configuration.
pub fn find_common_directory(root: &Path) -> Option<PathBuf> {
    let mut directory = find_git_directory(root)?;
    if let Ok(common_path) = fs::read_to_string(directory.join("commondir")) {
        directory.push(common_path.trim());
    }
    dunce::canonicalize(directory).ok()
}

/// Returns whether the repository at `common_directory` has no main worktree, although it may be named `.git`.
pub fn is_bare(common_directory: &Path) -> bool {
    let config = fs::read_to_string(common_directory.join("config")).unwrap_or_default();
    config.lines().any(|line| line.trim() == "bare = true")
}

/// If `path` is the absolute path of any repository's exclude file or checkout hook, returns the path of that
/// file in the repository of `root`.
pub fn find_corresponding_file(root: &Path, path: &str) -> Option<String> {
    let has_name = |name: &&str| Path::new(path).is_absolute() && Path::new(path).ends_with(name);
    find_common_file(
        root,
        [EXCLUDE_FILE, CHECKOUT_HOOK].into_iter().find(has_name)?,
    )
}

/// Returns the absolute path of `info/exclude`, which holds ignore rules that are never committed.
pub fn find_exclude_file(root: &Path) -> Option<String> {
    find_common_file(root, EXCLUDE_FILE)
}

/// Returns the default absolute path of the hook that git runs after it has updated the work tree.
pub fn find_checkout_hook(root: &Path) -> Option<String> {
    find_common_file(root, CHECKOUT_HOOK)
}

/// Like [`find_checkout_hook`], but honours `core.hooksPath`.
pub fn find_active_checkout_hook(root: &Path) -> Option<String> {
    let output =
        capture_stdout(build_command(root).args(["rev-parse", "--git-path", CHECKOUT_HOOK]))?;
    let path = root.join(String::from_utf8_lossy(&output).trim_end());
    Some(to_slash_path(&resolve_symlinks(&path)))
}

fn find_common_file(root: &Path, name: &str) -> Option<String> {
    let path = find_common_directory(root)?.join(name);
    path.to_str().is_some().then(|| to_slash_path(&path))
}

/// Appends `rule` to `info/exclude` of the repository that contains `root`, unless a line ends with it.
pub fn append_exclude_rule(root: &Path, rule: &str) -> io::Result<()> {
    let Some(path) = find_exclude_file(root).map(PathBuf::from) else {
        return Ok(());
    };
    if !fs::read_to_string(&path).is_ok_and(|text| text.lines().any(|line| line.ends_with(rule))) {
        fs::create_dir_all(path.with_file_name(""))?;
        let mut file = fs::File::options().create(true).append(true).open(path)?;
        file.write_all(format!("\n{rule}\n").as_bytes())?;
    }
    Ok(())
}

/// Returns the files at or below `paths` that are in git's index.
pub fn list_tracked_files(root: &Path, paths: &[&str]) -> Vec<String> {
    if paths.is_empty() || find_checkout_root(root).is_none() {
        return Vec::new();
    }
    list_paths(root, &["ls-files", "-z"], paths)
}

/// Returns `root` relative to the checkout root. The result is empty at the checkout root and outside git.
pub fn get_subdirectory(root: &Path) -> String {
    let relative_path = find_checkout_root(root)
        .and_then(|checkout_root| Some(to_slash_path(root.strip_prefix(checkout_root).ok()?)));
    relative_path.unwrap_or_default()
}

/// Returns the root of the git repository that contains `directory`, or `directory` itself if there is none.
pub fn find_repository_root(directory: &Path) -> PathBuf {
    let directory = resolve_symlinks(directory);
    find_checkout_root(&directory).unwrap_or(directory)
}
