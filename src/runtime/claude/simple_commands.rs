//! Lists the program invocations in a shell command line, as Claude Code's permission rules see them.

use std::path::{Path, PathBuf};

use super::tools::resolve_path;
use crate::shell::split::{ShellWord, SimpleCommand, split_command_line};

/// Programs that run the command that follows their options.
const WRAPPER_PROGRAMS: [&str; 17] = [
    "builtin", "command", "doas", "env", "exec", "flock", "ionice", "nice", "noglob", "nohup",
    "setsid", "stdbuf", "sudo", "time", "timeout", "watch", "xargs",
];
/// The number of words in one command that are tried as a program. It keeps the cost linear.
const MAX_INVOCATION_COUNT: usize = 32;
/// Programs that models use to print a file.
const FILE_READER_PROGRAMS: [&str; 7] = ["cat", "head", "tail", "sed", "nl", "less", "bat"];

/// Returns whether `predicate` accepts the words of any invocation in `commands` or in their substitutions.
/// The first word is always the program.
pub(super) fn has_invocation(
    commands: &[SimpleCommand],
    predicate: &impl Fn(&[ShellWord]) -> bool,
) -> bool {
    commands.iter().any(|command| {
        let mut substitutions = command.substitutions.iter();
        list_invocations(command).into_iter().any(predicate)
            || substitutions.any(|nested| has_invocation(nested, predicate))
    })
}

/// Returns the existing files that `command_line` passes to a program such as `cat`, starting in `directory`.
pub(super) fn find_printed_files(command_line: &str, directory: PathBuf) -> Vec<PathBuf> {
    let mut files = Vec::new();
    add_printed_files(
        &split_command_line(command_line).unwrap_or_default(),
        &directory,
        &mut files,
    );
    files
}

fn add_printed_files(commands: &[SimpleCommand], directory: &Path, files: &mut Vec<PathBuf>) {
    let mut directory = directory.to_owned();
    for command in commands {
        for nested in &command.substitutions {
            add_printed_files(nested, &directory, files);
        }
        for words in list_invocations(command) {
            match words {
                [program, target] if program.text == "cd" => {
                    directory = resolve_path(&directory, &target.text)
                }
                [program, arguments @ ..] if FILE_READER_PROGRAMS.contains(&&*program.text) => {
                    let paths = arguments
                        .iter()
                        .map(|word| resolve_path(&directory, &word.text));
                    files.extend(paths.filter(|path| path.is_file()));
                }
                _ => {}
            }
        }
    }
}

/// Returns the words of `command` from its program onward, and then those of each command inside a wrapper.
fn list_invocations(command: &SimpleCommand) -> Vec<&[ShellWord]> {
    let mut invocations = Vec::new();
    let mut previous_text = "";
    for (index, word) in command.words.iter().enumerate() {
        let is_wrapped = !invocations.is_empty();
        // Such a word is either the program or an argument of the wrapper, as in `sudo -u root`.
        let may_be_argument = previous_text.starts_with('-') || previous_text == "flock";
        previous_text = &word.text;
        let is_wrapper_argument = is_wrapped
            && word
                .text
                .starts_with(|c: char| c == '-' || c.is_ascii_digit());
        if !is_wrapper_argument && !word.is_command_prefix() {
            invocations.push(&command.words[index..]);
            let is_program = !may_be_argument && !WRAPPER_PROGRAMS.contains(&previous_text);
            if is_program || invocations.len() == MAX_INVOCATION_COUNT {
                break;
            }
        }
    }
    invocations
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_printed_files_confines_cd_to_its_substitution() {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path();
        std::fs::create_dir(root.join("sub")).unwrap();
        let expected = [root.join("sub/a"), root.join("it's")];
        for path in &expected {
            std::fs::write(path, "").unwrap();
        }
        let line = r#"echo $(cd sub && cat a); timeout 5 head -n 1 "it's" missing"#;
        assert_eq!(find_printed_files(line, root.to_owned()), expected);
    }
}
