//! Downloads and extracts zip files.

use std::fs::{self, File};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use zip::ZipArchive;

use super::address::PackageAddress;
use super::directory::{PackageQuota, limit_exceeded_error};
use super::fetch::{FETCH_TIMEOUT_SECONDS, STALL_TIMEOUT_SECONDS};
use crate::base::{Error, Result, limits};
use crate::store::content::{DEFAULT_MODE, EXECUTABLE_MODE};
use crate::store::{FileContent, paths};

const MAX_REDIRECTS: u32 = 5;

pub(super) fn read_archive(address: &PackageAddress) -> Result<Vec<u8>> {
    let bytes = match address.local_path() {
        Some(path) => File::open(path).and_then(read_bounded).map_err(|error| {
            Error::in_file(
                address.redacted_location(),
                format!("cannot be read: {error}"),
            )
        })?,
        None => download_archive(address)?,
    };
    if bytes.len() > limits::MAX_PACKAGE_BYTES {
        return Err(limit_exceeded_error(&address.redacted_location()));
    }
    Ok(bytes)
}

/// Reads at most one byte more than the package size limit, so that the caller can detect an excess.
fn read_bounded(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader
        .take(limits::MAX_PACKAGE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn download_archive(address: &PackageAddress) -> Result<Vec<u8>> {
    let display_name = address.redacted_location();
    let is_loopback = ["localhost", "127.0.0.1", "[::1]"].iter().any(|host| {
        display_name
            .strip_prefix(&format!("http://{host}"))
            .is_some_and(|rest| rest.starts_with([':', '/']))
    });
    if !is_loopback && !display_name.to_lowercase().starts_with("https://") {
        let insecure_url_error = Error::in_file(
            display_name,
            "is not an https URL, so its code could be modified in transit",
        );
        return Err(
            insecure_url_error.with_hint("use https, or download the file and add the local copy")
        );
    }
    let protocols = if is_loopback { "=http,https" } else { "=https" };
    let to_fetch_error = |error: io::Error| address.fetch_error(&format!("curl: {error}"));
    let mut curl = Command::new("curl")
        // `--disable` skips `~/.curlrc`, whose options can change the output. It must be the first argument.
        .args([
            "--disable",
            "--netrc-optional",
            "--silent",
            "--show-error",
            "--fail",
            "--globoff",
            "--location",
        ])
        .args(
            is_loopback
                .then_some(["--noproxy", "*"])
                .into_iter()
                .flatten(),
        )
        .args(["--proto", protocols, "--proto-redir", protocols])
        .args(["--max-redirs", &MAX_REDIRECTS.to_string()])
        .args(["--max-time", &FETCH_TIMEOUT_SECONDS.to_string()])
        .args(["--connect-timeout", &STALL_TIMEOUT_SECONDS.to_string()])
        .args([
            "--speed-limit",
            "1024",
            "--speed-time",
            &STALL_TIMEOUT_SECONDS.to_string(),
        ])
        .args(["--max-filesize", &limits::MAX_PACKAGE_BYTES.to_string()])
        .args(["--url", &address.location])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(to_fetch_error)?;
    // The server may omit the content length. At the limit, the pipe is closed, which terminates curl.
    let bytes = read_bounded(curl.stdout.take().expect("stdout is piped"));
    let output = curl.wait_with_output().map_err(to_fetch_error)?;
    let bytes = bytes.map_err(to_fetch_error)?;
    if !output.status.success() && bytes.len() <= limits::MAX_PACKAGE_BYTES {
        return Err(address.fetch_error(&String::from_utf8_lossy(&output.stderr)));
    }
    Ok(bytes)
}

/// Extracts `bytes` into the empty `directory` and returns the package root. Code hosts wrap the content in
/// a single top-level directory, which is then the root.
pub(super) fn extract_archive(
    bytes: &[u8],
    directory: &Path,
    address: &PackageAddress,
) -> Result<PathBuf> {
    let display_name = address.redacted_location();
    let invalid_archive_error = |cause: &dyn std::fmt::Display| {
        Error::in_file(&display_name, format!("is not a valid zip file: {cause}"))
            .with_hint("pass a directory, a zip file or a git URL")
    };
    let mut archive =
        ZipArchive::new(Cursor::new(bytes)).map_err(|error| invalid_archive_error(&error))?;
    let mut quota = PackageQuota::default();
    for index in 0..archive.len() {
        let mut entry = archive
            .by_index(index)
            .map_err(|error| invalid_archive_error(&error))?;
        let entry_error = |name: &str, cause: &str| {
            Error::in_file(&display_name, format!("its entry `{name}` {cause}")).with_hint(
                "ask its author for a zip file of regular files, or add the git repository",
            )
        };
        let Ok(name) = str::from_utf8(entry.name_raw()) else {
            return Err(entry_error(
                &String::from_utf8_lossy(entry.name_raw()),
                "has a name that is not UTF-8",
            ));
        };
        // PowerShell writes backslashes as path separators.
        let name = name.replace('\\', "/");
        let path = name.trim_end_matches('/');
        if !paths::is_safe_relative(path) || (cfg!(windows) && path.contains(':')) {
            return Err(entry_error(&name, "is outside the archive root"));
        }
        if entry.is_symlink() {
            return Err(entry_error(&name, "is a symlink"));
        }
        if name.ends_with('/')
            || path
                .split('/')
                .any(|component| component == "__MACOSX" || component == ".git")
        {
            continue;
        }
        // Do not trust the entry's declared size.
        let mut bytes = Vec::new();
        let read_limit = quota.remaining_bytes() as u64 + 1;
        entry
            .by_ref()
            .take(read_limit)
            .read_to_end(&mut bytes)
            .map_err(|error| invalid_archive_error(&error))?;
        if !quota.count_file(path, bytes.len()) {
            return Err(limit_exceeded_error(&display_name));
        }
        let is_executable = entry.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
        let content = FileContent::new(
            bytes,
            if is_executable {
                EXECUTABLE_MODE
            } else {
                DEFAULT_MODE
            },
        );
        crate::store::create_file(&directory.join(path), &content)
            .map_err(|error| entry_error(&name, &format!("cannot be extracted: {error}")))?;
    }
    let entries: Vec<PathBuf> = fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
        .collect();
    let is_selected_from_root = address
        .selection
        .subdirectory
        .as_ref()
        .is_some_and(|name| directory.join(name).is_dir());
    let is_bare_plugin = ["hooks/hooks.json", ".claude-plugin"]
        .iter()
        .any(|name| directory.join(name).exists());
    match entries.as_slice() {
        [wrapper] if wrapper.is_dir() && !is_selected_from_root && !is_bare_plugin => {
            Ok(wrapper.clone())
        }
        _ => Ok(directory.to_owned()),
    }
}
