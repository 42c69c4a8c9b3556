//! The exit status and the captured output of a hook process.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitStatus {
    Exit(i32),
    Killed,
    /// Holds the timeout in seconds.
    TimedOut(u64),
    Cancelled,
    NotStarted(String),
}

/// Formats the status as a phrase without a subject, such as "exited with code 1".
impl fmt::Display for ExitStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(code) => write!(f, "exited with code {code}"),
            Self::Killed => f.write_str("was terminated by a signal"),
            Self::TimedOut(0) => f.write_str("timed out after less than 1 s"),
            Self::TimedOut(seconds) => write!(f, "timed out after {seconds} s"),
            Self::Cancelled => f.write_str("was cancelled"),
            Self::NotStarted(cause) => write!(f, "could not start: {cause}"),
        }
    }
}

#[derive(Clone, Debug)]
pub struct ProcessOutput {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
    pub duration: Duration,
}

impl ProcessOutput {
    pub(crate) fn from_status(status: ExitStatus) -> Self {
        Self {
            status,
            stdout: String::new(),
            stderr: String::new(),
            duration: Duration::ZERO,
        }
    }

    pub fn exit_code(&self) -> Option<i32> {
        match self.status {
            ExitStatus::Exit(code) => Some(code),
            _ => None,
        }
    }
}
