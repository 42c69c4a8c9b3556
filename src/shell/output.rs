//! Predicts the output of a command without running it.

use std::rc::Rc;

use super::command::ShellCommand;
use super::path_context::PathContext;
use super::{ALL_ITEMS_PLACEHOLDER, UNKNOWN_PLACEHOLDER, find, reads};
use crate::base::paths::to_slash_path;

/// Programs that forward their stdin, in addition to the programs that print files.
const FORWARDING_PROGRAMS: &str =
    "tr tee xargs nc ncat curl wget http mail pbcopy xclip openssl sudo";

/// Returns the output of `command`, or an empty string if it is unknown. A filter is assumed to forward its
/// input.
pub fn predict_output(command: &ShellCommand, path_context: &PathContext) -> Rc<str> {
    let operands = command.get_operands("");
    let text = match (command.program.as_str(), operands.as_slice()) {
        ("echo" | "printf", _) => {
            let args = command.args.iter().map(String::as_str);
            let is_format_argument = |arg: &&str| matches!(*arg, "-n" | "-e" | "%s" | "%s\\n");
            let printed_words: Vec<&str> = args.skip_while(is_format_argument).collect();
            printed_words.join(" ").replace("\\n", "\n")
        }
        ("which" | "command" | "type" | "where", ["hookboard"]) => to_slash_path(
            &std::env::current_exe()
                .unwrap_or_default()
                .with_file_name("hookboard"),
        ),
        ("readlink", [path]) if command.has_option("-f -e") => {
            to_slash_path(&command.cwd.join(path))
        }
        ("pwd", _) => to_slash_path(&command.cwd),
        ("realpath", [path]) => to_slash_path(&command.cwd.join(path)),
        ("dirname", [path]) if path.starts_with('/') => format!("{path}/.."),
        ("mktemp", _) => to_slash_path(&path_context.get_placeholder_temporary_file()),
        ("git", ["rev-parse"]) if command.has_option("--show-toplevel") => {
            to_slash_path(&path_context.root)
        }
        ("find", _) => find::approximate_selected_paths(command).join("\0") + "\0",
        ("ls", []) => ALL_ITEMS_PLACEHOLDER.to_owned(),
        ("git", ["ls-files"]) if !command.has_option("-d -i --deleted --ignored") => {
            ALL_ITEMS_PLACEHOLDER.to_owned()
        }
        ("docker" | "podman", ["ps" | "images"] | [_, "ls"])
            if !command.has_option("-f --filter") =>
        {
            ALL_ITEMS_PLACEHOLDER.to_owned()
        }
        ("cat" | "tee" | "sort" | "uniq" | "sudo" | "envsubst", _) => return command.stdin.clone(),
        // Any other command may output only part of a listing.
        _ if command.stdin.contains(ALL_ITEMS_PLACEHOLDER) => String::new(),
        _ if command.stdin.contains('\0') => {
            let paths = command.stdin.split_terminator('\0');
            paths
                .map(|path| narrow_filtered_path(path, command) + "\0")
                .collect()
        }
        ("grep" | "egrep" | "rg" | "head" | "tail" | "tr" | "sed", _) => {
            return command.stdin.clone();
        }
        _ => String::new(),
    };
    text.into()
}

/// Returns what remains of `path` from `find` after `filter`. A directory becomes an unknown file inside it.
fn narrow_filtered_path(path: &str, filter: &ShellCommand) -> String {
    if filter.cwd.join(path).is_dir() {
        return format!("{path}/{UNKNOWN_PLACEHOLDER}");
    }
    path.to_owned()
}

/// Returns whether `command` prints only names or counts, and none of the values in its input.
pub fn is_redacting_filter(command: &ShellCommand) -> bool {
    let has_argument_containing = |text: &str| command.args.iter().any(|arg| arg.contains(text));
    let splits_at_equals =
        command.has_argument("-d= -F=") || command.get_option_values("-d -F").contains(&"=");
    match command.program.as_str() {
        "grep" | "egrep" | "fgrep" | "rg" => {
            let prints_names = command.has_option("-o")
                && has_argument_containing("^[")
                && !has_argument_containing("=.");
            prints_names
                || command.has_option("-q -c -l -L --quiet --count --files --files-with-matches")
        }
        "cut" => {
            splits_at_equals
                && (command.has_argument("-f1") || command.get_option_values("-f") == ["1"])
        }
        "awk" => {
            splits_at_equals
                && has_argument_containing("$1")
                && !has_argument_containing("$2")
                && !has_argument_containing("$0")
        }
        "sed" => {
            (has_argument_containing("=.*") || has_argument_containing("=.+"))
                && !has_argument_containing("=.*/&")
                && !has_argument_containing("/p")
        }
        "jq" | "yq" => command.has_argument("keys length empty"),
        _ => false,
    }
}

/// Returns whether the stdin of `command` never reaches visible output.
pub fn is_input_hidden(command: &ShellCommand) -> bool {
    let is_filter = command.is_program(FORWARDING_PROGRAMS) || reads::is_file_printer(command);
    !command.is_output_visible || !is_filter || is_redacting_filter(command)
}
