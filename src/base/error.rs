//! The crate's error type, with a location, a cause and a hint.

use std::fmt;

use serde::Serialize;

/// A result whose error can be shown directly to the user.
pub type Result<T> = std::result::Result<T, Error>;

/// An error with an optional file, line number and hint for fixing it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Error {
    pub file: Option<String>,
    pub line: Option<usize>,
    pub cause: String,
    pub hint: Option<String>,
    #[serde(skip)]
    pub kind: ErrorKind,
}

/// The category of an error. Code matches on this instead of the message, which can change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ErrorKind {
    /// Invalid input or a failed operation.
    #[default]
    Invalid,
    /// An unknown name that is similar to a known one, which the hint suggests.
    Misspelled,
    /// An unknown name that resembles no known one.
    Unknown,
    /// No extension has a file for a hook's command.
    NoCommand,
    /// A command's file specifies no script.
    NoScript,
    /// The directory is not in a project.
    NoProject,
    /// A file contains merge conflict markers.
    Conflict,
    /// A stored file has a format that only a newer hookboard reads.
    NewerFormat,
}

impl Error {
    pub fn new(cause: impl fmt::Display) -> Self {
        Self {
            file: None,
            line: None,
            cause: cause.to_string(),
            hint: None,
            kind: ErrorKind::default(),
        }
    }

    pub fn in_file(file: impl fmt::Display, cause: impl fmt::Display) -> Self {
        Self {
            file: Some(file.to_string()),
            ..Self::new(cause)
        }
    }

    /// Sets the line number to that of byte `offset` in `text`.
    pub fn with_line_at_offset(mut self, text: &[u8], offset: usize) -> Self {
        self.line = Some(super::text::get_line_number(text, offset));
        self
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Puts `outcome`, such as "no file was changed", before the hint.
    pub fn with_outcome(self, outcome: &str) -> Self {
        let hint = match &self.hint {
            Some(hint) => format!("{outcome}; {hint}"),
            None => outcome.to_owned(),
        };
        self.with_hint(hint)
    }

    /// Creates an error for a `name` that is not in `known_names`. The hint suggests the closest match.
    pub fn unknown_name<'a>(
        noun: &str,
        name: &str,
        known_names: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        const MAX_LISTED_NAMES: usize = 12;
        let known_names: Vec<&str> = known_names.into_iter().collect();
        let closest = super::text::find_closest_match(name, &known_names);
        let error_kind = match closest {
            Some(_) => ErrorKind::Misspelled,
            None => ErrorKind::Unknown,
        };
        let hint = match closest {
            Some(closest) => format!("did you mean `{closest}`?"),
            None if known_names.is_empty() => "none are defined yet".to_owned(),
            None if known_names.len() > MAX_LISTED_NAMES => {
                "run `hookboard status` to list them".to_owned()
            }
            None => format!("choose from: {}", known_names.join(", ")),
        };
        Self::new(format!("unknown {noun} `{name}`"))
            .with_kind(error_kind)
            .with_hint(hint)
    }
}

/// Formats the error as `file:line: cause`, without the hint.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: {}", self.cause),
            (Some(file), None) => write!(f, "{file}: {}", self.cause),
            (None, _) => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}
