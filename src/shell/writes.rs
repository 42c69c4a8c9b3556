//! Determines the files that a known command or a file tool would change.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::command::{ExecutionHost, ShellCommand};
use super::patches::{self, PatchedFile};
use super::path_context::PathContext;
use super::tool_call::NormalizedToolCall;
use super::wildcard::is_in_word_list;
use super::{AnalysisError, MAX_PATH_LENGTH, UNKNOWN_PLACEHOLDER, find};

/// Programs that change every operand: the names, their options that take a value, and the write kind.
const MODIFYING_PROGRAMS: [(&str, &str, WriteKind); 6] = [
    (
        "rm unlink rimraf trash trash-put srm remove-item del del-cli rd",
        "",
        WriteKind::Remove,
    ),
    ("shred", "-n -s", WriteKind::Remove),
    ("rmdir", "", WriteKind::Touch),
    ("touch", "-r -d -t", WriteKind::Touch),
    ("mkdir", "-m", WriteKind::Touch),
    ("truncate", "-s -r", WriteKind::Edit),
];
const OUTPUT_OPTIONS: [(&str, &str); 4] = [
    ("curl sort", "-o --output"),
    ("wget", "-O --output-document"),
    ("dd", "of"),
    ("openssl", "-out -keyout"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteKind {
    /// Loses no data: creates a directory, removes an empty one, or updates a timestamp.
    Touch,
    Append,
    /// Overwrites the file, which may not exist yet.
    Replace,
    /// Modifies a file that is assumed to exist.
    Edit,
    /// Changes the mode or the owner.
    Permissions,
    MoveAway,
    Remove,
}

impl WriteKind {
    /// Returns whether the write removes the path. That affects all contents of a directory, and a
    /// symlink instead of its target.
    pub fn removes_path(self) -> bool {
        matches!(self, Self::MoveAway | Self::Remove)
    }
}

#[derive(Clone)]
pub struct FileWrite {
    /// The absolute path. It may contain wildcards, `..` and symlinks.
    pub path: PathBuf,
    /// The path as written in the command or the tool's arguments.
    pub raw_path: String,
    pub kind: WriteKind,
    /// Whether the write empties the file, or replaces it with its version from git.
    pub discards_content: bool,
    /// The text that a command or a patch adds, if known. The text of a write tool can be very large, so
    /// it is not copied here.
    pub text: Rc<str>,
    /// An index into `CallEffects::commands`, or `None` for a redirection or a file tool.
    pub command_index: Option<usize>,
    pub host: ExecutionHost,
}

impl FileWrite {
    pub fn new(cwd: &Path, file: &str, kind: WriteKind) -> Self {
        Self {
            path: cwd.join(file),
            raw_path: file.to_owned(),
            kind,
            discards_content: false,
            text: Rc::default(),
            command_index: None,
            host: ExecutionHost::Local,
        }
    }

    pub fn with_text(self, text: Rc<str>) -> Self {
        Self { text, ..self }
    }

    pub(super) fn check_path_length(&self) -> Result<(), AnalysisError> {
        if self.path.as_os_str().len() > MAX_PATH_LENGTH {
            return Err(AnalysisError::PathTooLong);
        }
        Ok(())
    }
}

fn convert_patched_files(files: Vec<PatchedFile<'_>>, cwd: &Path) -> Vec<FileWrite> {
    let to_write = |file: PatchedFile<'_>| {
        FileWrite::new(cwd, file.file, file.kind).with_text(file.added_text.into())
    };
    files.into_iter().map(to_write).collect()
}

pub fn list_file_tool_writes(
    call: &NormalizedToolCall<'_>,
    path_context: &PathContext,
) -> Result<Vec<FileWrite>, AnalysisError> {
    let mut writes = convert_patched_files(
        patches::parse_apply_patch(&call.get_patch_text()),
        &path_context.cwd,
    );
    if writes.is_empty() {
        let kind = match call.tool_kind.as_str() {
            _ if call.tool_name.to_lowercase().starts_with("delete") => WriteKind::Remove,
            "edit" => WriteKind::Edit,
            _ => WriteKind::Replace,
        };
        for file in call.get_file_paths() {
            writes.push(FileWrite::new(&path_context.cwd, &file, kind));
        }
    }
    for write in &mut writes {
        write.path = path_context.resolve_tool_path(&write.raw_path);
        write.check_path_length()?;
    }
    Ok(writes)
}

pub fn list_command_writes(command: &ShellCommand) -> Vec<FileWrite> {
    if command.is_program("apply_patch applypatch") {
        let patch = format!("{}\n{}", command.args.join("\n"), command.stdin);
        return convert_patched_files(patches::parse_apply_patch(&patch), &command.cwd);
    }
    if command.is_program("patch") || command.is_git_subcommand("apply") {
        return list_diff_writes(command);
    }
    if command.is_git_subcommand("rm mv") && !command.has_option("--cached") {
        return list_command_writes(
            &command.create_child(command.args.clone(), command.cwd.clone()),
        );
    }
    let mut writes = Vec::new();
    let mut add_write = |file: &str, kind| {
        writes.push(FileWrite {
            discards_content: command.is_program("truncate")
                || (command.is_program("cp") && command.first_argument() == "/dev/null"),
            ..FileWrite::new(&command.cwd, file, kind).with_text(command.stdin.clone())
        });
    };
    if command.is_program("cp mv ln install rsync ditto") {
        let empties_target = command.is_program("rsync") && command.has_option("--delete*");
        for (source, target) in list_copy_pairs(command) {
            if command.is_program("mv") {
                add_write(source, WriteKind::MoveAway);
            }
            if command.is_program("rsync")
                && target
                    .split('/')
                    .next()
                    .is_some_and(|host| host.contains(':'))
            {
                continue;
            }
            add_write(
                &target,
                if empties_target {
                    WriteKind::Remove
                } else {
                    WriteKind::Replace
                },
            );
        }
    } else if command.is_program("find") && command.has_argument("-delete") {
        for file in find::approximate_selected_paths(command) {
            add_write(&file, WriteKind::Remove);
        }
    } else if let Some(directories) = find_extraction_directories(command) {
        let directory = directories
            .iter()
            .fold(String::new(), |path, name| path + name + "/");
        add_write(&(directory + UNKNOWN_PLACEHOLDER), WriteKind::Replace);
    } else {
        let (files, kind) = list_changed_files(command);
        for file in files {
            add_write(file, kind);
        }
    }
    writes
}

fn list_changed_files(command: &ShellCommand) -> (Vec<&str>, WriteKind) {
    for (programs, value_options, kind) in MODIFYING_PROGRAMS {
        if command.is_program(programs) {
            let mut files = command.get_operands(value_options);
            // These are Windows options. `rmdir /s` also removes the contents of the directory.
            let is_switch = |file: &str| {
                command.is_program("rmdir rd del") && is_in_word_list(file, "/s /q /f /S /Q /F")
            };
            let has_switch = files.iter().any(|file| is_switch(file));
            files.retain(|file| !is_switch(file));
            return (files, if has_switch { WriteKind::Remove } else { kind });
        }
    }
    for (programs, options) in OUTPUT_OPTIONS {
        if command.is_program(programs) {
            let mut files = command.get_option_values(options);
            files.retain(|file| *file != "-");
            return (files, WriteKind::Replace);
        }
    }
    let operands_after = |value_options, count: usize| {
        command
            .get_operands(value_options)
            .into_iter()
            .skip(count)
            .collect()
    };
    let script_options = "-e -f --expression --file";
    match command.program.as_str() {
        "tee" if command.has_option("-a --append") => (operands_after("", 0), WriteKind::Append),
        "tee" => (operands_after("", 0), WriteKind::Replace),
        "chmod" | "chown" | "chgrp" => {
            let mode_has_dash = command.has_argument("-x -w -r -rwx");
            (
                operands_after("", usize::from(!mode_has_dash)),
                WriteKind::Permissions,
            )
        }
        "tar" if has_tar_option(command, 'c', "--create") => {
            (list_tar_archives(command), WriteKind::Replace)
        }
        "sed" | "perl" if is_in_place_edit(command) => {
            let has_script = command.has_option(script_options);
            (
                operands_after(script_options, usize::from(!has_script)),
                WriteKind::Edit,
            )
        }
        _ if command.is_git_subcommand("restore")
            && (!command.has_option("--staged -S") || command.has_option("--worktree -W")) =>
        {
            (operands_after("-s --source", 1), WriteKind::Edit)
        }
        _ if command.is_git_subcommand("checkout") => {
            let files = command.args.iter().skip_while(|arg| *arg != "--").skip(1);
            (files.map(String::as_str).collect(), WriteKind::Edit)
        }
        _ => (Vec::new(), WriteKind::Touch),
    }
}

pub fn is_in_place_edit(command: &ShellCommand) -> bool {
    let is_in_place = |arg: &str| {
        let letters =
            arg[1..].trim_start_matches(|c: char| c.is_ascii_digit() || "Elnprsuz".contains(c));
        letters.starts_with('i') || arg.starts_with("--in-place")
    };
    command.is_program("sed perl") && command.iter_options().any(is_in_place)
}

/// Returns whether `tar` has the option `letter` or `long_option`. `tar xf` is equivalent to `tar -xf`.
fn has_tar_option(tar: &ShellCommand, letter: char, long_option: &str) -> bool {
    let first = tar.first_argument();
    let is_old_style = first.bytes().all(|byte| byte.is_ascii_alphabetic());
    (is_old_style && first.contains(letter)) || tar.has_option(&format!("-{letter} {long_option}"))
}

fn list_tar_archives(tar: &ShellCommand) -> Vec<&str> {
    let mut archives = tar.get_option_values("-f --file");
    if !tar.first_argument().starts_with('-') && tar.first_argument().ends_with('f') {
        archives.extend(tar.args.get(1).map(String::as_str));
    }
    archives.retain(|archive| *archive != "-");
    archives
}

/// Returns the directories that an archive is extracted into, each relative to the previous one.
fn find_extraction_directories(command: &ShellCommand) -> Option<Vec<&str>> {
    match command.program.as_str() {
        "tar"
            if has_tar_option(command, 'x', "--extract")
                && !has_tar_option(command, 'O', "--to-stdout") =>
        {
            Some(command.get_option_values("-C --directory"))
        }
        "unzip"
            if !command.get_operands("").is_empty() && !command.has_option("-l -t -p -c -v -Z") =>
        {
            Some(command.get_option_values("-d"))
        }
        _ => None,
    }
}

/// Returns the writes of `git apply` or `patch` for a diff on stdin or in a file.
fn list_diff_writes(command: &ShellCommand) -> Vec<FileWrite> {
    let is_read_only = command.has_option("--check --stat --numstat --summary --cached");
    if is_read_only && !command.has_option("--apply") {
        return Vec::new();
    }
    let mut directory = command.cwd.clone();
    directory.extend(command.get_option_values("-d --directory"));
    let mut strip_values = command.get_option_values("-p --strip");
    strip_values.extend(
        command
            .iter_options()
            .filter_map(|option| Some(option.rsplit_once('p')?.1)),
    );
    let strip_count = strip_values.iter().find_map(|count| count.parse().ok());
    let default_strip_count = if command.is_program("git") {
        1
    } else {
        usize::MAX
    };
    let operands = command.get_operands("-p -d -i -o -F --strip --directory --input");
    let file_text = read_diff_file(command, &operands);
    let diff = file_text.as_deref().unwrap_or(&command.stdin);
    let files = patches::parse_unified_diff(diff, strip_count.unwrap_or(default_strip_count));
    // `patch FILE` ignores the names in the diff.
    if let (true, Some(file)) = (command.is_program("patch"), operands.first()) {
        let added_text: String = files.into_iter().map(|file| file.added_text).collect();
        return vec![
            FileWrite::new(&directory, file, WriteKind::Edit).with_text(added_text.into()),
        ];
    }
    convert_patched_files(files, &directory)
}

/// Returns the text of the diff file that `git apply` or `patch` with `operands` reads, if it exists.
fn read_diff_file(command: &ShellCommand, operands: &[&str]) -> Option<String> {
    let mut files = command.get_option_values("-i --input");
    files.extend(operands.iter().skip(1));
    files.extend(command.input_file.as_deref());
    let path = command.cwd.join(
        files
            .first()
            .filter(|_| command.host == ExecutionHost::Local)?,
    );
    let bytes = crate::base::files::read_optional_file(&path, "").ok()??;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// Returns each source of `cp` or a similar command, with its destination path.
pub fn list_copy_pairs(command: &ShellCommand) -> Vec<(&str, String)> {
    let (target_options, value_options) = if command.is_program("rsync") {
        ("", "-e --exclude --include --filter --exclude-from")
    } else {
        ("-t --target-directory", "-m -t --target-directory")
    };
    let (directories, mut sources) = (
        command.get_option_values(target_options),
        command.get_operands(value_options),
    );
    let Some(target) = directories.first().copied().or_else(|| sources.pop()) else {
        return Vec::new();
    };
    let is_directory =
        !directories.is_empty() || target.ends_with('/') || command.cwd.join(target).is_dir();
    let get_destination = |source: &str| {
        // For rsync, `a/` means the contents of `a`.
        let source = if command.is_program("rsync") {
            source
        } else {
            source.trim_end_matches('/')
        };
        let name = source.rsplit('/').next().unwrap_or(source);
        if is_directory {
            format!("{}/{name}", target.trim_end_matches('/'))
        } else {
            target.to_owned()
        }
    };
    sources
        .into_iter()
        .map(|source| (source, get_destination(source)))
        .collect()
}
