//! The rules for the id of a Spec Kit extension.

use crate::base::{Error, Result};

/// The commands of Spec Kit itself, whose names no extension may use.
pub(crate) const CORE_COMMANDS: [&str; 10] = [
    "analyze",
    "checklist",
    "clarify",
    "constitution",
    "converge",
    "implement",
    "plan",
    "specify",
    "tasks",
    "taskstoissues",
];

pub(crate) fn is_slug(text: &str) -> bool {
    !text.is_empty()
        && text
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

pub(crate) fn validate_extension_id(id: &str) -> Result<()> {
    if !is_slug(id) {
        return Err(Error::new(format!("`{id}` is not a valid extension id"))
            .with_hint("use lower-case letters, digits and hyphens"));
    }
    if CORE_COMMANDS.contains(&id) {
        return Err(Error::new(format!(
            "the id `{id}` conflicts with a Spec Kit core command"
        ))
        .with_hint("choose another id"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validate_extension_id_requires_slug_that_is_not_core_command() {
        for id in ["audit", "audit-2", "planner"] {
            assert!(validate_extension_id(id).is_ok(), "{id:?}");
        }
        for id in ["", "Audit", "a_b", "a.b", "../a", "é", "plan"] {
            assert!(validate_extension_id(id).is_err(), "{id:?}");
        }
    }
}
