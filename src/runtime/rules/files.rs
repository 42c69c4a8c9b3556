//! The files that a call writes, reads or has changed, in the form that `paths` and `text` are tested on.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::sed_script;
use crate::base::paths::{normalize_path, resolve_symlinks, to_slash_path};
use crate::protocol::path_patterns::PathMatcher;
use crate::shell::path_context::PathContext;
use crate::shell::tool_call::NormalizedToolCall;
use crate::shell::wildcard::matches_wildcard;
use crate::shell::{CallEffects, ExecutionHost, ShellCommand, list_read_files};

/// The number of entries of removed directories that are listed for one call.
const MAX_REMOVED_ENTRY_COUNT: usize = 10_000;

#[derive(Clone)]
pub(super) struct CallFile {
    /// The normalized absolute path.
    pub path: PathBuf,
    /// The path relative to the project root in its worktree. `None` outside the project.
    relative_path: Option<String>,
    is_directory: bool,
    /// The text that the call writes to the file, as far as it is known.
    pub text: Rc<str>,
    /// The index of the command that accesses the file, if known.
    pub command_index: Option<usize>,
}

impl CallFile {
    fn new(path: PathBuf, path_context: &PathContext) -> Self {
        // One call can name files in several worktrees.
        let worktree_root = path_context.find_root_containing(&path);
        let root = worktree_root.as_ref().unwrap_or(&path_context.root);
        Self {
            relative_path: path.strip_prefix(root).ok().map(to_slash_path),
            path,
            is_directory: false,
            text: Rc::default(),
            command_index: None,
        }
    }

    pub fn matches_patterns(&self, matcher: &PathMatcher, patterns: &[String]) -> bool {
        let relative_path = self.relative_path.as_deref();
        relative_path.is_some_and(|path| matcher.matches_path(patterns, path, self.is_directory))
    }
}

/// Returns `path`, and its target if a symlink leads elsewhere, because either may match a pattern.
fn list_path_variants(path: &Path, path_context: &PathContext) -> Vec<CallFile> {
    let mut paths = vec![normalize_path(path), resolve_symlinks(path)];
    paths.dedup();
    let to_file = |path| CallFile::new(path, path_context);
    paths.into_iter().map(to_file).collect()
}

/// Lists the local files that `effects` write or remove, including those in a removed directory.
pub(super) fn list_written_files(
    call: &NormalizedToolCall<'_>,
    effects: &CallEffects,
    path_context: &PathContext,
) -> Vec<CallFile> {
    let tool_text: Rc<str> = call.get_written_text().into();
    let (mut files, mut removed_directories) = (Vec::new(), VecDeque::new());
    let mut remaining_search_count = MAX_REMOVED_ENTRY_COUNT;
    for write in &effects.writes {
        if write.host != ExecutionHost::Local || is_stream(&write.path) {
            continue;
        }
        let command = write.command_index.map(|index| &effects.commands[index]);
        let text = match command {
            Some(command) if command.is_program("sed perl") => {
                sed_script::extract_added_text(command).into()
            }
            _ if write.text.is_empty() => tool_text.clone(),
            _ => write.text.clone(),
        };
        let mut paths = path_context.expand_wildcards(&write.path);
        let mut commands = command
            .into_iter()
            .flat_map(|command| effects.iter_wrappers(command).chain([command]));
        if commands.any(|command| command.is_program("find") && !command.has_argument("-maxdepth"))
        {
            paths.extend(list_found_files(&write.path, &mut remaining_search_count));
        }
        for path in paths {
            let mut variants = list_path_variants(&path, path_context);
            // `rm link` leaves the link's target unchanged.
            if write.kind.removes_path() && path.is_symlink() {
                variants.truncate(1);
            }
            for mut file in variants {
                (file.text, file.command_index) = (text.clone(), write.command_index);
                file.is_directory = write.kind.removes_path() && file.path.is_dir();
                if file.is_directory && !file.path.is_symlink() {
                    removed_directories.push_back(file.clone());
                }
                files.push(file);
            }
        }
    }
    // A shell applies a patch before it reaches a syntax error in a later line.
    if !effects.unparsed.is_empty() {
        let text: Rc<str> = effects.unparsed.join("\n").into();
        let patched_files = convert_tool_paths(call.get_file_paths(), path_context).into_iter();
        files.extend(patched_files.map(|file| CallFile {
            text: text.clone(),
            ..file
        }));
    }
    files.extend(list_removed_files(removed_directories, path_context));
    files
}

/// Lists the paths at any depth below the parent of `pattern` whose name matches its last component, as `find`
/// would select them. Each examined entry reduces `remaining_count`.
fn list_found_files(pattern: &Path, remaining_count: &mut usize) -> Vec<PathBuf> {
    let name_pattern = pattern.file_name().unwrap_or_default().to_string_lossy();
    let mut directories = VecDeque::from_iter(pattern.parent().map(Path::to_owned));
    let mut paths = Vec::new();
    // An existing directory is a start path of the search, and not a name.
    while !pattern.is_dir()
        && let Some(directory) = directories.pop_front()
    {
        for entry in fs::read_dir(directory)
            .into_iter()
            .flatten()
            .flatten()
            .take(*remaining_count)
        {
            *remaining_count -= 1;
            let name = entry.file_name();
            if matches_wildcard(&name_pattern, &name.to_string_lossy()) {
                paths.push(entry.path());
            } else if name != ".git" && entry.file_type().is_ok_and(|file_type| file_type.is_dir())
            {
                directories.push_back(entry.path());
            }
        }
    }
    paths
}

fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm")
}

/// Lists the files below `directories` in breadth-first order, up to [`MAX_REMOVED_ENTRY_COUNT`] entries.
fn list_removed_files(
    mut directories: VecDeque<CallFile>,
    path_context: &PathContext,
) -> Vec<CallFile> {
    let (mut files, mut remaining_count) = (Vec::new(), MAX_REMOVED_ENTRY_COUNT);
    while let Some(directory) = directories.pop_front() {
        if directory.relative_path.is_none() && !path_context.root.starts_with(&directory.path) {
            continue;
        }
        let entries = fs::read_dir(&directory.path).into_iter().flatten();
        for entry in entries.flatten().take(remaining_count) {
            remaining_count -= 1;
            let file = CallFile {
                command_index: directory.command_index,
                ..CallFile::new(entry.path(), path_context)
            };
            match entry.file_type() {
                Ok(file_type) if file_type.is_dir() => directories.push_back(file),
                _ => files.push(file),
            }
        }
    }
    files
}

/// Lists the files whose contents the tool of `call`, or one of its `commands`, would show or copy.
pub(super) fn list_files_read(
    call: &NormalizedToolCall<'_>,
    commands: &[ShellCommand],
    path_context: &PathContext,
) -> Vec<CallFile> {
    let mut files = convert_tool_paths(call.get_read_paths(), path_context);
    for (index, command) in commands.iter().enumerate() {
        if command.is_preview || command.host != ExecutionHost::Local {
            continue;
        }
        let operands = list_read_files(command).into_iter();
        for path in operands.flat_map(|file| path_context.expand_wildcards(&command.cwd.join(file)))
        {
            for mut file in list_path_variants(&path, path_context) {
                file.command_index = Some(index);
                files.push(file);
            }
        }
    }
    for file in &mut files {
        file.is_directory = file.path.is_dir();
    }
    files
}

/// Converts the `paths` in the arguments of a tool.
pub(super) fn convert_tool_paths(paths: Vec<String>, path_context: &PathContext) -> Vec<CallFile> {
    let to_files =
        |path: String| list_path_variants(&path_context.resolve_tool_path(&path), path_context);
    paths.into_iter().flat_map(to_files).collect()
}

pub(super) fn convert_changed_files(
    paths: Vec<PathBuf>,
    path_context: &PathContext,
) -> Vec<CallFile> {
    let to_file = |path| CallFile::new(path, path_context);
    paths.into_iter().map(to_file).collect()
}
