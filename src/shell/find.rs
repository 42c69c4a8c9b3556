//! Approximates the paths that `find` and `fd` select, without reading any directory.

use super::command::ShellCommand;
use super::wildcard::is_in_word_list;
use super::wrappers::NestedInvocation;
use super::{AGED_ITEMS_PLACEHOLDER, UNKNOWN_PLACEHOLDER};

const NARROWING_TESTS: &str =
    "-name -iname -path -ipath -wholename -regex -iregex -empty -size -xtype -lname -perm -inum";
const AGE_TESTS: &str = "-mtime -atime -ctime -mmin -amin -cmin -newer -newermt";
const FD_EXEC_OPTIONS: &str = "-x -X --exec --exec-batch";
/// The maximum number of start paths, of name patterns and of `-exec` commands that are analyzed.
const MAX_ITEM_COUNT: usize = 30;

/// Returns one path for each combination of start path and name pattern, or the start paths if no test
/// narrows the search.
pub fn approximate_selected_paths(find: &ShellCommand) -> Vec<String> {
    if !find.is_program("find") {
        return approximate_fd_paths(find);
    }
    let args = find.args.iter().map(String::as_str);
    let args: Vec<&str> = args
        .skip_while(|arg| is_in_word_list(arg, "-L -H -P -E"))
        .collect();
    let is_test = |arg: &&str| arg.starts_with(['-', '(', '!']);
    let (start_paths, tests) = args.split_at(args.iter().position(is_test).unwrap_or(args.len()));
    let start_paths = if start_paths.is_empty() {
        &["."]
    } else {
        start_paths
    };
    let (mut names, mut is_narrowed, mut is_in_subdirectory) = (Vec::new(), false, false);
    let mut tests_age = false;
    for (index, test) in tests.iter().enumerate() {
        let is_negated = index > 0 && is_in_word_list(tests[index - 1], "! -not");
        let is_pruned = tests.get(index + 2..index + 4) == Some(&["-prune", "-o"]);
        if is_negated || is_pruned {
            continue;
        }
        let value = tests.get(index + 1).copied().unwrap_or_default();
        is_narrowed |= is_in_word_list(test, NARROWING_TESTS) || (*test, value) == ("-type", "l");
        tests_age |= is_in_word_list(test, AGE_TESTS);
        is_in_subdirectory |= is_in_word_list(test, "-path -ipath");
        if is_in_word_list(test, "-name -iname") {
            names.push(value);
        }
    }
    if !is_narrowed && tests_age {
        return combine_paths(start_paths, vec![AGED_ITEMS_PLACEHOLDER]);
    }
    if !is_narrowed {
        return start_paths
            .iter()
            .map(|&start_path| start_path.to_owned())
            .collect();
    }
    let subdirectories: Vec<String> = start_paths
        .iter()
        .map(|start_path| format!("{start_path}/{UNKNOWN_PLACEHOLDER}"))
        .collect();
    let subdirectories: Vec<&str> = subdirectories.iter().map(String::as_str).collect();
    combine_paths(
        if is_in_subdirectory {
            &subdirectories
        } else {
            start_paths
        },
        names,
    )
}

fn approximate_fd_paths(fd: &ShellCommand) -> Vec<String> {
    let fd_args = fd
        .args
        .iter()
        .take_while(|arg| !is_in_word_list(arg, FD_EXEC_OPTIONS));
    let fd_args: Vec<String> = fd_args.cloned().collect();
    let operands =
        super::command::extract_operands(&fd_args, "-e -t -E -d --extension --type --exclude");
    let extensions = fd.get_option_values("-e --extension");
    let extensions: Vec<String> = extensions
        .iter()
        .map(|extension| format!("*.{extension}"))
        .collect();
    let start_paths = operands
        .get(1..)
        .filter(|start_paths| !start_paths.is_empty());
    let start_paths = start_paths.unwrap_or(&["."]);
    match operands.first() {
        None | Some(&".") if extensions.is_empty() => combine_paths(start_paths, vec!["*"]),
        None | Some(&".") => {
            combine_paths(start_paths, extensions.iter().map(String::as_str).collect())
        }
        Some(name) => combine_paths(start_paths, vec![name]),
    }
}

fn combine_paths(start_paths: &[&str], mut names: Vec<&str>) -> Vec<String> {
    names.truncate(MAX_ITEM_COUNT);
    // `.env*` selects a `.env` at any depth, even if the start directory has none.
    for name in names.clone() {
        let name_prefix = name.trim_end_matches('*');
        if name_prefix != name && !name_prefix.trim_matches(['*', '.']).is_empty() {
            names.push(name_prefix);
        }
    }
    if names.is_empty() {
        names.push(UNKNOWN_PLACEHOLDER);
    }
    let mut paths = Vec::new();
    for start_path in start_paths.iter().take(MAX_ITEM_COUNT) {
        let start_path = start_path.trim_end_matches('/');
        paths.extend(names.iter().map(|name| format!("{start_path}/{name}")));
    }
    paths
}

/// Returns the commands that `-exec` and similar options would run.
pub fn extract_exec_commands(find: &ShellCommand) -> Vec<NestedInvocation> {
    let is_exec_option = |arg: &String| {
        if find.is_program("find") {
            is_in_word_list(arg, "-exec -execdir -ok -okdir")
        } else {
            is_in_word_list(arg, FD_EXEC_OPTIONS)
        }
    };
    let mut commands = Vec::new();
    for rest in find.args.split(is_exec_option).skip(1).take(MAX_ITEM_COUNT) {
        let mut selected = approximate_selected_paths(find);
        let first_path = selected.first().cloned().unwrap_or_default();
        let mut words = Vec::new();
        for arg in rest.iter().take_while(|arg| !is_in_word_list(arg, "; +")) {
            if arg == "{}" && !selected.is_empty() {
                words.append(&mut selected);
            } else {
                words.push(arg.replacen("{}", &first_path, 2));
            }
        }
        if !find.is_program("find") {
            words.append(&mut selected);
        }
        commands.push(NestedInvocation::Command(
            find.create_child(words, find.cwd.clone()),
        ));
    }
    commands
}
