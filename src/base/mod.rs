//! The types and functions that every other layer may import.
//!
//! `error`, `limits`, `text`, `const_text`, `json` and `hash` do not access the file system. `paths` normalizes paths and
//! resolves symlinks, `files` reads files within the size limit, `git` and `git_status` query a checkout, and `location`
//! finds a project's worktrees and state directories, in which `last_good` keeps copies of valid files.

pub(crate) mod const_text;
mod error;
pub mod files;
pub mod git;
pub mod git_status;
pub mod hash;
pub(crate) mod home_state;
pub(crate) mod json;
pub mod last_good;
pub mod limits;
pub mod location;
pub mod paths;
pub mod text;

pub use error::{Error, ErrorKind, Result};
