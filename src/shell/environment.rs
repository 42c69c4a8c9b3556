//! The known state of one shell: its working directory and its variables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use super::command::ExecutionHost;

/// Each subshell copies the variables, so this limit bounds the cost of a subshell.
const MAX_VARIABLES: usize = 200;
const MAX_VALUE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct ShellScope {
    pub cwd: PathBuf,
    pub host: ExecutionHost,
    /// `NAME=value` for each variable that the command line exports.
    pub exported: Rc<Vec<Rc<str>>>,
    /// True inside an `if` or after `||`.
    pub is_conditional: bool,
    /// True after `set -e`.
    pub exits_on_error: bool,
    variables: Rc<BTreeMap<Rc<str>, Rc<str>>>,
}

impl ShellScope {
    pub fn new(cwd: PathBuf, host: ExecutionHost) -> Self {
        Self {
            cwd,
            host,
            exported: Rc::default(),
            is_conditional: false,
            exits_on_error: false,
            variables: Rc::default(),
        }
    }

    pub fn get_variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|value| &**value)
    }

    pub fn set_variable(&mut self, name: &str, value: &str) {
        let variables = Rc::make_mut(&mut self.variables);
        if value.len() > MAX_VALUE_BYTES {
            variables.remove(name);
        } else if variables.len() < MAX_VARIABLES || variables.contains_key(name) {
            variables.insert(name.into(), value.into());
        }
    }

    pub fn export_variable(&mut self, assignment: &str) {
        if self.exported.len() < MAX_VARIABLES {
            Rc::make_mut(&mut self.exported).push(assignment.into());
        }
    }
}

/// Splits a `word` such as `A=b` into its name and value.
pub fn parse_assignment(word: &str) -> Option<(&str, &str)> {
    let end = word.find(|c: char| !c.is_ascii_alphanumeric() && c != '_')?;
    let value = word[end..].strip_prefix('=')?;
    (end > 0).then_some((&word[..end], value))
}
