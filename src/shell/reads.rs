//! Determines the files whose contents a command prints, uploads or copies elsewhere.

use super::command::ShellCommand;
use super::output;
use super::wildcard::expand_braces;

/// Programs that print each operand.
const PRINT_PROGRAMS: &str = "cat bat batcat tac nl head tail less more most view vi vim nvim nano strings xxd od hexdump \
    base64 base32 cut sort uniq rev fold column paste pr diff sdiff comm zcat get-content gc read";
/// Programs whose first operand is a pattern or a script, unless an option provides it.
const SEARCH_PROGRAMS: &str = "grep egrep fgrep zgrep rg ag ack sed awk";
const SCRIPT_OPTIONS: &str = "-e -f --regexp --expression --file";
const SEARCH_VALUE_OPTIONS: &str = "-e -f --regexp --expression --file -A -B -C -m -g --glob --exclude --exclude-dir \
    --include --iglob -t -T --type --ignore --context --max-count --max-depth --color";
/// Programs that copy or archive their operands.
const COPY_PROGRAMS: &str = "scp rsync tar zip 7z cp ditto";

pub fn is_file_printer(command: &ShellCommand) -> bool {
    command.is_program(PRINT_PROGRAMS)
        || command.is_program(SEARCH_PROGRAMS)
        || command.is_program("jq yq")
}

pub fn list_read_files(command: &ShellCommand) -> Vec<&str> {
    if command.is_program("curl wget http") {
        let mut uploaded_files = command.get_option_values("-T --upload-file --post-file");
        let at_arguments = command.args.iter().filter_map(|arg| arg.split_once('@'));
        uploaded_files.extend(at_arguments.filter_map(|(before, file)| {
            (before.is_empty() || before.ends_with('=') || before == "-d").then_some(file)
        }));
        uploaded_files.extend(command.input_file.as_deref());
        return uploaded_files;
    }
    if command.is_program("gh") && command.args.starts_with(&["gist".into(), "create".into()]) {
        return command.get_operands("-d -f --desc --filename").split_off(2);
    }
    if command.is_program(COPY_PROGRAMS) {
        return list_exported_files(command);
    }
    if !command.is_output_visible || output::is_redacting_filter(command) {
        return Vec::new();
    }
    let mut files = Vec::new();
    if command.is_program(PRINT_PROGRAMS) {
        files = command.get_operands("");
    } else if command.is_program(SEARCH_PROGRAMS) && !super::writes::is_in_place_edit(command) {
        let operands = command.get_operands(SEARCH_VALUE_OPTIONS).into_iter();
        files.extend(operands.skip(usize::from(!command.has_option(SCRIPT_OPTIONS))));
        // A search of `*` does not target a specific file.
        files.retain(|file| *file != "*");
    } else if command.is_program("jq yq") {
        // A filter such as `.key` is not a file.
        files.extend(
            command
                .get_operands("")
                .pop()
                .filter(|last| !last.starts_with('.') || last.contains('/')),
        );
    } else if command.is_program("dd") {
        files = command.get_option_values("if");
    } else if command.is_git_subcommand("show cat-file") {
        let objects = command.get_operands("").into_iter();
        files.extend(objects.filter_map(|object| Some(object.split_once(':')?.1)));
    } else if command.is_git_subcommand("grep") && !command.has_option("-q -c -l -L --name-only") {
        let operands = command.get_operands(SEARCH_VALUE_OPTIONS).into_iter();
        files.extend(operands.skip(2 - usize::from(command.has_option(SCRIPT_OPTIONS))));
    } else if !command.is_program("nc ncat tee tr xargs pbcopy xclip mail") {
        return files;
    }
    files.extend(command.input_file.as_deref());
    files
}

/// Returns the file names that a search selects with an option such as `--include`, if it prints their lines.
pub fn list_searched_names(command: &ShellCommand) -> Vec<String> {
    let options = match command.program.as_str() {
        "grep" | "egrep" | "fgrep" | "zgrep" => "--include",
        "rg" => "-g --glob --iglob",
        "ag" => "-G --file-search-regex",
        _ => return Vec::new(),
    };
    if !command.is_output_visible || output::is_redacting_filter(command) {
        return Vec::new();
    }
    let mut globs = command.get_option_values(options);
    if command.is_program("rg") {
        globs.extend(command.args.iter().filter_map(|arg| arg.strip_prefix("-g")));
    }
    globs.into_iter().flat_map(list_glob_names).collect()
}

/// Returns the shortest names that the search filter `glob` selects, such as `.env` for `**/.env*`.
pub(super) fn list_glob_names(glob: &str) -> Vec<String> {
    let alternatives = expand_braces(glob).unwrap_or_default();
    let globs = alternatives.iter().flat_map(|glob| glob.split([',', ' ']));
    globs
        .filter(|glob| !glob.starts_with('!'))
        .map(|glob| glob.replace("**/", "").replace(['*', '\\'], ""))
        .map(|name| name.trim_start_matches('/').to_owned())
        .filter(|name| !name.is_empty())
        .collect()
}

fn list_exported_files(command: &ShellCommand) -> Vec<&str> {
    let mut files = command.get_operands("-i -e -x -o -F --exclude --exclude-from");
    if command.is_program("tar zip 7z") {
        // The operands after zip's `-x` are excluded, and extracting an archive prints no contents.
        let excluded = command.args.iter().skip_while(|arg| *arg != "-x");
        let excluded: Vec<&str> = excluded.map(String::as_str).take(100).collect();
        files.retain(|file| !excluded.contains(file));
        return files;
    }
    let target = files.pop().unwrap_or_default();
    // A copy within the project, such as a backup of `.env`, exposes nothing.
    if command.is_program("cp ditto") || !target.contains(':') {
        let is_target_absolute = std::path::Path::new(target).is_absolute();
        files.retain(|file| is_target_absolute || std::path::Path::new(file).is_absolute());
    }
    files
}
