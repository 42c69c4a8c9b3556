//! What a hook executes, and the protocol of its input and output.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{BuiltinHook, Message};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// The variants of one script. The first one that can run on this machine is used.
    Scripts(Vec<Script>),
    /// A command line for `sh`.
    #[serde(rename = "line")]
    CommandLine(String),
    Guard(BuiltinHook),
    Message(Message),
}

impl Action {
    pub fn scripts(&self) -> &[Script] {
        match self {
            Self::Scripts(scripts) => scripts,
            _ => &[],
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scripts(scripts) => {
                let variants: Vec<String> = scripts.iter().map(Script::to_string).collect();
                f.write_str(&variants.join(" or "))
            }
            Self::CommandLine(command_line) => f.write_str(command_line),
            Self::Guard(builtin) => write!(f, "built-in {}", builtin.name),
            Self::Message(message) => write!(f, "{}: {}", message.kind.as_str(), message.text),
        }
    }
}

/// Determines a hook's input format and how its output and exit code are interpreted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    #[default]
    Extension,
    /// A `run` command in `hookboard.yml`.
    #[serde(rename = "line")]
    RunCommand,
    Claude(super::claude::ClaudeHookOptions),
}

impl Protocol {
    pub fn is_default(&self) -> bool {
        *self == Self::Extension
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ScriptVariant {
    Sh,
    Ps,
    Py,
}

impl ScriptVariant {
    pub const ALL: [Self; 3] = [Self::Py, Self::Sh, Self::Ps];
    pub const PLATFORM: Self = if cfg!(windows) { Self::Ps } else { Self::Sh };

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sh => "sh",
            Self::Ps => "ps",
            Self::Py => "py",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|variant| variant.as_str().eq_ignore_ascii_case(name.trim()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Script {
    pub variant: ScriptVariant,
    /// Relative to the project root. Each run checks that it stays inside the project, because symlinks can
    /// change.
    pub path: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
}

/// Formats the path followed by the shell-quoted arguments.
impl std::fmt::Display for Script {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.path)?;
        for arg in &self.args {
            write!(f, " {}", shlex::try_quote(arg).unwrap_or(arg.into()))?;
        }
        Ok(())
    }
}
