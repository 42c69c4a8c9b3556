//! Reads the files of a package from a directory.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::address::Transport;
use super::fetch::FetchedSource;
use super::inventory;
use crate::base::git;
use crate::base::{Error, Result, limits};
use crate::store::content::{DEFAULT_MODE, EXECUTABLE_MODE};
use crate::store::{FileContent, paths};

pub(super) const IGNORE_FILE: &str = ".extensionignore";
/// Video files, which are skipped if they exceed the size limit. READMEs often have them; hooks need none.
const VIDEO_EXTENSIONS: [&str; 4] = [".gif", ".mov", ".mp4", ".webm"];

/// Tracks a package's file count and total size against the limits.
#[derive(Default)]
pub(super) struct PackageQuota {
    file_count: usize,
    byte_count: usize,
}

impl PackageQuota {
    pub fn remaining_bytes(&self) -> usize {
        limits::MAX_PACKAGE_BYTES.saturating_sub(self.byte_count)
    }

    /// Counts the file at `path`, and returns whether the package is still within the limits.
    pub fn count_file(&mut self, path: &str, size: usize) -> bool {
        self.file_count += 1;
        self.byte_count += size;
        self.file_count <= limits::MAX_PACKAGE_FILE_COUNT
            && self.byte_count <= limits::MAX_PACKAGE_BYTES
            && paths::parent_directories(path).count() <= limits::MAX_NESTING_DEPTH / 2
    }
}

pub(super) fn limit_exceeded_error(name: &str) -> Error {
    let (max_files, mebibytes) = (
        limits::MAX_PACKAGE_FILE_COUNT,
        limits::MAX_PACKAGE_BYTES >> 20,
    );
    let cause = format!(
        "exceeds the package limit of {max_files} files, {mebibytes} MiB or {} directory levels",
        limits::MAX_NESTING_DEPTH / 2
    );
    Error::in_file(name, cause).with_hint("add a directory that contains only the package")
}

pub(super) struct PackageContents {
    /// The files, keyed by path relative to the directory.
    pub files: BTreeMap<String, FileContent>,
    /// Messages for the user about skipped files.
    pub notices: Vec<String>,
}

pub(super) fn read_package_files(fetched: &FetchedSource, root: &Path) -> Result<PackageContents> {
    let mut walker = PackageWalker {
        fetched,
        root,
        ignore_rules: load_ignore_rules(root, &fetched.format_path(&root.join(IGNORE_FILE)))?,
        git_ignored: BTreeSet::new(),
        skipped_paths: Vec::new(),
        files: BTreeMap::new(),
        quota: PackageQuota::default(),
    };
    if fetched.address.transport == Transport::Directory {
        walker.git_ignored = list_git_ignored(root);
    }
    walker.visit_directory(root)?;
    let mut notices = Vec::new();
    if !walker.skipped_paths.is_empty() {
        walker.skipped_paths.sort();
        let names = crate::base::text::truncate_chars(&walker.skipped_paths.join(", "), 200);
        notices.push(format!(
            "Skipped because git ignores them in the source directory: {names}."
        ));
    }
    Ok(PackageContents {
        files: walker.files,
        notices,
    })
}

struct PackageWalker<'w> {
    fetched: &'w FetchedSource,
    root: &'w Path,
    ignore_rules: Gitignore,
    git_ignored: BTreeSet<String>,
    skipped_paths: Vec<String>,
    files: BTreeMap<String, FileContent>,
    quota: PackageQuota,
}

impl PackageWalker<'_> {
    fn visit_directory(&mut self, directory: &Path) -> Result<()> {
        let to_read_error = |error| {
            Error::in_file(
                self.fetched.format_path(directory),
                format!("cannot be read: {error}"),
            )
        };
        let entries: std::io::Result<Vec<_>> = fs::read_dir(directory).and_then(Iterator::collect);
        for entry in entries.map_err(to_read_error)? {
            self.visit_entry(&entry.path())?;
        }
        Ok(())
    }

    fn visit_entry(&mut self, path: &Path) -> Result<()> {
        let relative = path.strip_prefix(self.root).unwrap_or(path);
        let slash_path = crate::base::paths::to_slash_path(relative);
        let is_directory = path.is_dir();
        let is_metadata_file = [".git", ".DS_Store", IGNORE_FILE]
            .iter()
            .any(|name| path.ends_with(name));
        if is_metadata_file
            || inventory::is_generated(&slash_path)
            || self
                .ignore_rules
                .matched(relative, is_directory)
                .is_ignore()
        {
            return Ok(());
        }
        if self.git_ignored.contains(&slash_path) {
            self.skipped_paths.push(slash_path);
            return Ok(());
        }
        let name = self.fetched.format_path(path);
        let entry_error = |cause| {
            Error::in_file(&name, cause)
                .with_hint(format!("remove it, or list it in {IGNORE_FILE}"))
        };
        if relative.to_str().is_none() || !paths::is_safe_relative(&slash_path) {
            return Err(entry_error(
                "has a name that is not UTF-8 or not valid on all platforms",
            ));
        }
        if path.is_symlink()
            && !dunce::canonicalize(path)
                .is_ok_and(|canonical_path| self.fetched.contains_path(&canonical_path))
        {
            return Err(entry_error(
                "is a symlink that points outside the extension or plugin",
            ));
        }
        let size = if is_directory {
            0
        } else {
            fs::metadata(path).map_or(0, |metadata| metadata.len())
        };
        if size > limits::MAX_FILE_BYTES as u64
            && VIDEO_EXTENSIONS
                .iter()
                .any(|extension| slash_path.ends_with(extension))
        {
            return Ok(());
        }
        if !self.quota.count_file(
            &slash_path,
            size.min(limits::MAX_FILE_BYTES as u64) as usize,
        ) {
            return Err(limit_exceeded_error(&name));
        }
        if is_directory {
            return self.visit_directory(path);
        }
        if let Some(content) = FileContent::read_file(path, &name)? {
            // Files that were zipped or committed on Windows have no executable bit.
            let is_executable = content.is_executable()
                || slash_path.ends_with(".sh")
                || content.bytes.starts_with(b"#!");
            let mut mode = if is_executable {
                EXECUTABLE_MODE
            } else {
                DEFAULT_MODE
            };
            // Keep a file private if only its owner can read it.
            if content.mode & 0o044 == 0 {
                mode &= 0o700;
            }
            self.files
                .insert(slash_path, FileContent { mode, ..content });
        }
        Ok(())
    }
}

/// Loads the `.gitignore`-style patterns of `.extensionignore`. Like specify, treats a backslash as a slash.
fn load_ignore_rules(root: &Path, name: &str) -> Result<Gitignore> {
    let mut builder = GitignoreBuilder::new("");
    if let Some(content) = FileContent::read_file(&root.join(IGNORE_FILE), name)? {
        let text = content
            .to_text(name)?
            .trim_start_matches(crate::base::text::BOM);
        for (index, line) in text.lines().enumerate() {
            if let Err(error) = builder.add_line(None, &line.trim().replace('\\', "/")) {
                let pattern_error = Error::in_file(name, error).with_hint("correct the pattern");
                return Err(Error {
                    line: Some(index + 1),
                    ..pattern_error
                });
            }
        }
    }
    builder.build().map_err(|error| Error::in_file(name, error))
}

/// Returns the paths in `directory` that git ignores, such as `.env`, so that they are not installed.
fn list_git_ignored(directory: &Path) -> BTreeSet<String> {
    if git::find_checkout_root(directory).is_none() {
        return BTreeSet::new();
    }
    let command = [
        "ls-files",
        "-z",
        "--others",
        "--ignored",
        "--exclude-standard",
        "--directory",
    ];
    let listed = git::list_paths(directory, &command, &[]);
    let names: BTreeSet<String> = listed
        .iter()
        .map(|name| name.trim_end_matches('/').to_owned())
        .collect();
    // If the whole package is ignored, the rules say nothing about individual files.
    let is_package_ignored = [
        ".",
        super::extension::EXTENSION_MANIFEST_FILE,
        ".claude-plugin",
    ]
    .iter()
    .any(|name| names.contains(*name));
    if is_package_ignored {
        BTreeSet::new()
    } else {
        names
    }
}
