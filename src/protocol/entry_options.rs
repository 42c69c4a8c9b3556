//! The settings that determine the form of a scope's entries.

/// How the entries of one scope start hookboard, and what they do if it is missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryOptions {
    /// Whether the entries call the fallback's launcher instead of the installed program.
    pub uses_launcher: bool,
    /// The `install` key: the command that a user without hookboard is told to run.
    pub install: Option<String>,
    /// The `required` key: whether a missing program denies a call that has a fail-closed hook.
    pub is_required: bool,
}

impl Default for EntryOptions {
    fn default() -> Self {
        Self {
            uses_launcher: false,
            install: None,
            is_required: true,
        }
    }
}
