//! Fetches a package source into a local directory.

use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::address::{PackageAddress, Transport};
use super::origin::PackageOrigin;
use super::{archive, repository};
use crate::base::hash::sha256_hex;
use crate::base::{Error, Result};
use crate::store::paths;

/// The maximum time for which a server may send no data.
pub(super) const STALL_TIMEOUT_SECONDS: u64 = 15;
/// The timeout for one download or one git command.
pub(super) const FETCH_TIMEOUT_SECONDS: u64 = 120;

pub(super) struct FetchedSource {
    /// The address, with a `/tree/` path split into its ref and subdirectory.
    pub address: PackageAddress,
    /// The canonical path of the source's root directory.
    pub root: PathBuf,
    pub origin: PackageOrigin,
    _temp_directory: Option<TempDir>,
}

impl FetchedSource {
    pub fn new(mut address: PackageAddress) -> Result<Self> {
        let display_name = address.redacted_location();
        let mut origin = PackageOrigin::default();
        let mut temp_directory = None;
        let mut root = PathBuf::from(&address.location);
        if address.transport != Transport::Directory {
            let directory = tempfile::tempdir().map_err(|error| {
                Error::new(format!("cannot create a temporary directory: {error}"))
            })?;
            root = temp_directory.insert(directory).path().to_owned();
            if address.transport == Transport::Git {
                origin.commit = Some(repository::check_out_commit(&mut address, &root)?);
            } else {
                let bytes = archive::read_archive(&address)?;
                origin.sha256 = Some(sha256_hex(&bytes));
                root = archive::extract_archive(&bytes, &root, &address)?;
            }
        }
        let root =
            dunce::canonicalize(root).map_err(|error| Error::in_file(&display_name, error))?;
        if address.local_path().is_none() {
            origin.source = Some(display_name);
        }
        origin.selection = address.selection.clone();
        Ok(Self {
            address,
            root,
            origin,
            _temp_directory: temp_directory,
        })
    }

    /// Returns the directory that the address selects.
    pub fn resolve_selected_directory(&self) -> Result<PathBuf> {
        self.resolve_directory(
            &self.root,
            self.address
                .selection
                .subdirectory
                .as_deref()
                .unwrap_or_default(),
        )
    }

    /// Resolves the directory `name` under `base`. Fails if it does not exist or is outside the source.
    pub fn resolve_directory(&self, base: &Path, name: &str) -> Result<PathBuf> {
        let canonical_path = dunce::canonicalize(base.join(name.trim_start_matches('/'))).ok();
        match canonical_path {
            Some(canonical_path)
                if canonical_path.is_dir() && self.contains_path(&canonical_path) =>
            {
                Ok(canonical_path)
            }
            _ => Err(Error::in_file(
                self.address.redacted_location(),
                format!("has no directory `{name}`"),
            )
            .with_hint("pass a subdirectory relative to its root")),
        }
    }

    /// Returns whether `canonical_path` is in the source. Excludes `.git`, which may contain a URL token.
    pub fn contains_path(&self, canonical_path: &Path) -> bool {
        canonical_path
            .strip_prefix(&self.root)
            .is_ok_and(|relative_path| relative_path.iter().all(|component| component != ".git"))
    }

    /// Formats `path`, a file or directory in the source, for use in messages.
    pub fn format_path(&self, path: &Path) -> String {
        let relative_path =
            crate::base::paths::to_slash_path(path.strip_prefix(&self.root).unwrap_or(path));
        if paths::is_safe_relative(&relative_path) {
            format!("{}/{relative_path}", self.address.redacted_location())
        } else {
            self.address.redacted_location()
        }
    }
}
