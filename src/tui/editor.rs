//! Opens a file in the user's editor.

use std::path::Path;
use std::process::Command;

use hookboard::base::{Error, Result};

/// Editors that accept `+NUMBER` as a line number. Others might treat it as a file name.
const EDITORS_WITH_LINE_ARGUMENT: [&str; 8] = [
    "vi",
    "vim",
    "nvim",
    "nano",
    "emacs",
    "emacsclient",
    "micro",
    "kak",
];

/// Opens `path` in the editor, at `line` if the editor supports it, and waits for the editor to exit.
pub fn open_in_editor(path: &Path, line: Option<usize>) -> Result<()> {
    let editor = get_editor_command();
    let editor_error = |cause: String| {
        Error::new(format!("`{editor}` {cause}")).with_hint("set EDITOR to your editor")
    };
    // The value is either a path, which may contain spaces, or a command with arguments.
    let words = if Path::new(&editor).is_file() {
        vec![editor.clone()]
    } else {
        shlex::split(&editor).unwrap_or_default()
    };
    let Some((program, arguments)) = words.split_first() else {
        return Err(editor_error("is not a command".to_owned()));
    };
    let mut command = Command::new(program);
    command.args(arguments);
    if let Some(line) = line
        && EDITORS_WITH_LINE_ARGUMENT
            .iter()
            .any(|name| Path::new(program).ends_with(name))
    {
        command.arg(format!("+{line}"));
    }
    match command.arg(path).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(editor_error(format!("failed ({status})"))),
        Err(error) => Err(editor_error(format!("cannot start: {error}"))),
    }
}

fn get_editor_command() -> String {
    for variable in ["VISUAL", "EDITOR"] {
        if let Ok(editor) = std::env::var(variable)
            && !editor.trim().is_empty()
        {
            return editor;
        }
    }
    if cfg!(windows) { "notepad" } else { "vi" }.to_owned()
}
