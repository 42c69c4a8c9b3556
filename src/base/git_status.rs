//! Runs `git status` without starting a program that the repository configures, and without writing the index.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use super::location::{Worktree, get_home_directory};
use super::{Error, Result, git};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: u64 = 256 << 20;
/// Variables that would redirect git to another repository, or change the meaning of a pathspec.
const REMOVED_VARIABLES: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Untracked {
    No,
    /// A directory without tracked files is one entry.
    Normal,
    All,
}

#[derive(Clone, Copy, Debug)]
pub struct StatusOptions {
    pub untracked: Untracked,
    /// Whether to list the ignored paths too. An ignored directory is one entry.
    pub ignored: bool,
}

#[derive(Clone, Debug, Default)]
pub struct GitStatus {
    /// The object id of `HEAD`. `None` before the first commit.
    pub head: Option<String>,
    pub entries: Vec<StatusEntry>,
}

/// A changed path. Its status letters are those of `git status --short`, so a space means unchanged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StatusEntry {
    /// The status letter of the index: `?` for an untracked path, and `!` for an ignored one.
    pub index: u8,
    /// The status letter of the working tree.
    pub worktree: u8,
    /// The path relative to the root of the worktree.
    pub path: PathBuf,
}

/// Builds a git command for a read-only query in `root`. It runs no monitor and no hook, takes no lock, and
/// fetches no missing object. A query that compares file contents must use [`read_git_status`].
pub fn build_git_command(root: &Path) -> Command {
    let mut command = git::build_command(root);
    command
        .args(["--no-optional-locks", "-c", "core.hooksPath=/dev/null"])
        .env("GIT_NO_LAZY_FETCH", "1")
        .env("GIT_ALLOW_PROTOCOL", "");
    for name in REMOVED_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// Runs the git `command`, and returns its exit code and its standard output. Kills it after `TIMEOUT`.
pub fn run_git_query(command: &mut Command) -> Result<(i32, Vec<u8>)> {
    let to_error = |error: std::io::Error| Error::new(format!("cannot run git: {error}"));
    let mut child = command.stdout(Stdio::piped()).spawn().map_err(to_error)?;
    let stdout = child.stdout.take().expect("stdout is piped");
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut output = Vec::new();
        let result = stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut output);
        let _ = sender.send(result.map(|_| output));
    });
    let Ok(output) = receiver.recv_timeout(TIMEOUT) else {
        let _ = child.kill();
        let _ = child.wait();
        let seconds = TIMEOUT.as_secs();
        return Err(Error::new(format!("git timed out after {seconds} s")));
    };
    let exit_code = child.wait().map_err(to_error)?.code().unwrap_or(-1);
    Ok((exit_code, output.map_err(to_error)?))
}

/// Returns the changed paths at or below `paths`, or in the whole worktree if `paths` is empty. `paths` are
/// literal, and relative to `worktree_root`. Changes inside a submodule are not listed. Filters are disabled,
/// so a filtered file whose timestamp has changed is reported as modified.
pub fn read_git_status(
    worktree_root: &Path,
    paths: &[PathBuf],
    options: StatusOptions,
) -> Result<GitStatus> {
    let mut command = build_git_command(worktree_root);
    for driver in list_filter_drivers(worktree_root)? {
        for setting in ["clean=", "process=", "required=false"] {
            command.arg("-c").arg(format!("filter.{driver}.{setting}"));
        }
    }
    command
        // Without these, git would use an enclosing repository if this one is damaged.
        .args(["--git-dir=.git", "--work-tree=.", "--literal-pathspecs"])
        .args(["status", "--porcelain=v2", "-z", "--no-renames"])
        .args(["--branch", "--no-ahead-behind", "--ignore-submodules=dirty"])
        .arg(match options.untracked {
            Untracked::No => "--untracked-files=no",
            Untracked::Normal => "--untracked-files=normal",
            Untracked::All => "--untracked-files=all",
        })
        .args(options.ignored.then_some("--ignored=matching"))
        .arg("--")
        .args(paths);
    match run_git_query(&mut command)? {
        (0, output) => Ok(parse_status(&output)),
        (code, _) => Err(Error::new(format!("`git status` exited with code {code}"))),
    }
}

fn parse_status(output: &[u8]) -> GitStatus {
    let records = || output.split(|&byte| byte == 0);
    let head = records().find_map(|record| record.strip_prefix(b"# branch.oid "));
    GitStatus {
        head: head
            .filter(|head| *head != b"(initial)")
            .map(|head| String::from_utf8_lossy(head).into_owned()),
        entries: records().filter_map(parse_status_record).collect(),
    }
}

fn parse_status_record(record: &[u8]) -> Option<StatusEntry> {
    let (letters, field_count) = match *record {
        [b'1', b' ', index, worktree, ..] => ([index, worktree], 9),
        [b'u', b' ', index, worktree, ..] => ([index, worktree], 11),
        [letter @ (b'?' | b'!'), ..] => ([letter; 2], 2),
        _ => return None,
    };
    let [index, worktree] = letters.map(|letter| if letter == b'.' { b' ' } else { letter });
    let path = record.splitn(field_count, |&byte| byte == b' ').last()?;
    let path = cfg_select! {
        unix => <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path).into(),
        _ => String::from_utf8_lossy(path).into_owned().into(),
    };
    Some(StatusEntry {
        index,
        worktree,
        path,
    })
}

/// Returns the names of the filter drivers that `git status` could start in `worktree_root`.
fn list_filter_drivers(worktree_root: &Path) -> Result<Vec<String>> {
    // Installers define this driver in the system's configuration, and it reads commands from the repository's.
    let mut drivers = vec!["lfs".to_owned()];
    if !may_define_filter(worktree_root) {
        return Ok(drivers);
    }
    let arguments = ["config", "-z", "--name-only", "--get-regexp", r"^filter\."];
    let mut command = build_git_command(worktree_root);
    let (code, output) = run_git_query(command.arg("--git-dir=.git").args(arguments))?;
    // `git config` exits with code 1 if no key matches. `-c` cannot express a key that contains `=`.
    let keys = String::from_utf8(output).ok();
    let Some(keys) = keys.filter(|keys| matches!(code, 0 | 1) && !keys.contains('=')) else {
        return Err(Error::new("cannot disable git's filter drivers"));
    };
    for key in keys.split_terminator('\0') {
        let driver = key.trim_prefix("filter.").rsplit_once('.');
        drivers.extend(driver.map(|(driver, _)| driver.to_owned()));
    }
    drivers.dedup();
    Ok(drivers)
}

/// Returns whether the repository's or the user's configuration may define a filter driver. Most define none,
/// and reading them is much faster than starting `git config`.
fn may_define_filter(worktree_root: &Path) -> bool {
    let Some(worktree) = Worktree::open_at(worktree_root) else {
        return true;
    };
    let home = get_home_directory().unwrap_or_default();
    let config_home = env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from);
    let files = [
        worktree.common_directory.join("config"),
        worktree.git_directory.join("config.worktree"),
        env::var_os("GIT_CONFIG_GLOBAL").map_or(home.join(".gitconfig"), PathBuf::from),
        config_home.join("git/config"),
    ];
    files.iter().filter(|file| file.is_file()).any(|file| {
        let bytes = fs::read(file).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes).to_lowercase();
        let text = text.replace("[filter \"lfs\"]", "");
        text.contains("[filter") || text.contains("[include")
    })
}
