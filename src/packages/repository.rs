//! Checks out one commit of a git repository.

use std::fs;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::address::PackageAddress;
use super::fetch::{FETCH_TIMEOUT_SECONDS, STALL_TIMEOUT_SECONDS};
use crate::base::{Error, Result};

/// Checks out `address` into the empty `directory`, and returns the commit hash.
pub(super) fn check_out_commit(address: &mut PackageAddress, directory: &Path) -> Result<String> {
    let mut url = address.location.clone();
    if let Ok(path) = dunce::canonicalize(&url) {
        url = path.to_string_lossy().into_owned();
    }
    let listing = run_git(address, directory, &["ls-remote", "--", &url])?;
    let refs: Vec<(&str, &str)> = listing
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .collect();
    let resolve_ref = |name: &str| {
        let candidates = ["", "refs/heads/", "refs/tags/"].map(|prefix| format!("{prefix}{name}"));
        candidates
            .into_iter()
            .find(|full_ref| refs.iter().any(|(_, remote_ref)| remote_ref == full_ref))
    };
    if let Some(tree) = address.tree_path.take() {
        let mut split_points: Vec<usize> = tree.match_indices('/').map(|(end, _)| end).collect();
        split_points.push(tree.len());
        let end = *split_points
            .iter()
            .find(|end| resolve_ref(&tree[..**end]).is_some())
            .unwrap_or(&split_points[0]);
        address
            .selection
            .reference
            .get_or_insert_with(|| tree[..end].to_owned());
        if end < tree.len() {
            address
                .selection
                .subdirectory
                .get_or_insert_with(|| tree[end + 1..].to_owned());
        }
    }
    let name = address.selection.reference.as_deref().unwrap_or("HEAD");
    let missing_ref_error = || {
        Error::in_file(
            address.redacted_location(),
            format!("has no branch, tag or commit `{name}`"),
        )
        .with_hint("`git ls-remote` lists its branches and tags; select one with `URL#NAME`")
    };
    let is_commit = name.len() >= 4 && name.chars().all(|c| c.is_ascii_hexdigit());
    let refspec = match resolve_ref(name) {
        Some(full_ref) => full_ref,
        None if is_commit => name.to_owned(),
        None => return Err(missing_ref_error()),
    };

    let run_in_checkout = |arguments: &[&str]| run_git(address, directory, arguments);
    let mut init_arguments = vec!["init", "--quiet", "--template="];
    if refs.iter().any(|(hash, _)| hash.len() == 64) {
        init_arguments.push("--object-format=sha256");
    }
    run_in_checkout(&init_arguments)?;
    let mut revision = "FETCH_HEAD";
    // Fall back to a full fetch: dumb HTTP servers do not support `--depth`, and no server accepts an
    // abbreviated hash.
    if run_in_checkout(&[
        "fetch",
        "--quiet",
        "--no-tags",
        "--depth=1",
        "--",
        &url,
        &refspec,
    ])
    .is_err()
    {
        if refspec == name && is_commit {
            run_in_checkout(&[
                "fetch",
                "--quiet",
                "--tags",
                "--",
                &url,
                "+refs/heads/*:refs/remotes/origin/*",
            ])?;
            revision = name;
        } else {
            run_in_checkout(&["fetch", "--quiet", "--no-tags", "--", &url, &refspec])?;
        }
    }
    let commit = run_in_checkout(&["rev-parse", "--verify", &format!("{revision}^{{commit}}")])
        .map_err(|_| missing_ref_error())?;
    run_in_checkout(&["checkout", "--quiet", "--detach", commit.trim()])?;
    let _ = fs::remove_dir_all(directory.join(".git"));
    Ok(commit.trim().to_owned())
}

/// Runs git with `arguments` in `directory`, with a timeout, and returns its stdout.
fn run_git(address: &PackageAddress, directory: &Path, arguments: &[&str]) -> Result<String> {
    let to_fetch_error = |error: std::io::Error| address.fetch_error(&format!("git: {error}"));
    let mut command = crate::base::git::build_command(directory);
    let stall_setting = format!("http.lowSpeedTime={STALL_TIMEOUT_SECONDS}");
    let settings = [
        "protocol.ext.allow=never",
        "core.autocrlf=false",
        "core.eol=lf",
        "core.hooksPath=/dev/null",
        "maintenance.auto=false",
        "http.lowSpeedLimit=1",
        &stall_setting,
    ];
    for setting in settings {
        command.args(["-c", setting]);
    }
    // Inside a git hook, these variables would redirect the commands to the user's repository.
    for variable in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
        "GIT_OBJECT_DIRECTORY",
    ] {
        command.env_remove(variable);
    }
    let mut streams = [
        tempfile::tempfile().map_err(to_fetch_error)?,
        tempfile::tempfile().map_err(to_fetch_error)?,
    ];
    let mut child = command
        .args(arguments)
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdout(Stdio::from(streams[0].try_clone().map_err(to_fetch_error)?))
        .stderr(Stdio::from(streams[1].try_clone().map_err(to_fetch_error)?))
        .spawn()
        .map_err(to_fetch_error)?;
    let start_time = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait().map_err(to_fetch_error)? {
            break status;
        }
        if start_time.elapsed().as_secs() >= FETCH_TIMEOUT_SECONDS {
            let _ = child.kill().and_then(|()| child.wait());
            return Err(address.fetch_error(&format!(
                "git timed out after {FETCH_TIMEOUT_SECONDS} seconds"
            )));
        }
        std::thread::sleep(
            (start_time.elapsed() / 8).clamp(Duration::from_micros(200), Duration::from_millis(50)),
        );
    };
    let stream = &mut streams[usize::from(!status.success())];
    let mut bytes = Vec::new();
    stream
        .rewind()
        .and_then(|()| stream.read_to_end(&mut bytes))
        .map_err(to_fetch_error)?;
    let text = String::from_utf8_lossy(&bytes);
    if status.success() {
        return Ok(text.into_owned());
    }
    let fatal_message = text.lines().find_map(|line| line.strip_prefix("fatal: "));
    Err(address.fetch_error(fatal_message.unwrap_or(&text)))
}
