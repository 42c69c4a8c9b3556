//! Builds the process for a `run` command: its working directory, and the file arguments in `"$@"`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::shell_program;
use crate::base::paths::normalize_path;
use crate::base::paths::resolve_symlinks;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Event, build_shell_script};
use crate::runtime::preset_commands;
use crate::runtime::request::call::HookCall;

/// The space for the file arguments of one process. It is far below each system's limit on a command line.
const MAX_ARGUMENT_BYTES: usize = cfg_select! {
    windows => 16_000,
    _ => 200_000,
};
/// The space that an argument needs besides its text: a terminator, and a pointer or quotes.
const ARGUMENT_OVERHEAD_BYTES: usize = 9;

/// Returns the absolute paths of `file_paths`, which `call` names. A path through a symlink is resolved if only
/// its target is in the project.
pub(crate) fn resolve_named_files(call: &HookCall<'_>, file_paths: &[String]) -> Vec<PathBuf> {
    let resolve_path = |file_path: &String| {
        let absolute_path = call.resolve_cwd().join(file_path);
        let path = normalize_path(&absolute_path);
        if path.starts_with(call.project_root) {
            return path;
        }
        Some(resolve_symlinks(&absolute_path))
            .filter(|resolved| resolved.starts_with(call.project_root))
            .unwrap_or(path)
    };
    file_paths.iter().map(resolve_path).collect()
}

/// Builds the shell commands that pass `files` to `command_line`. Like `xargs`, it builds several if the files
/// do not fit on one command line, and none if `"$@"` would be empty. Fails if the hook's working directory is
/// invalid.
pub(super) fn build_commands(
    call: &HookCall<'_>,
    hook: &CompiledHook,
    command_line: &str,
    files: &[PathBuf],
) -> Result<Vec<Command>, String> {
    let omits_deleted_files = (call.event == Event::PostToolUse || call.event.is_stop())
        && !preset_commands::accepts_deleted_files(command_line);
    let existing_files = files
        .iter()
        .filter(|file| !omits_deleted_files || file.exists());
    let existing_files: Vec<&PathBuf> = existing_files.collect();
    // Without arguments, a formatter processes the whole project.
    if existing_files.is_empty()
        && uses_arguments(command_line)
        && (!files.is_empty() || call.event == Event::PostToolUse && !has_other_input(command_line))
    {
        return Ok(Vec::new());
    }
    let directory = resolve_working_directory(call, hook)?;
    let script = build_shell_script(command_line, call.event);
    let mut commands = vec![build_command(hook, &script, &directory)];
    let mut used_bytes = 0;
    for file in existing_files {
        let argument = format_file_argument(file, &directory);
        let size = argument.len() + ARGUMENT_OVERHEAD_BYTES;
        if used_bytes > 0 && used_bytes + size > MAX_ARGUMENT_BYTES {
            // `for file; do` also reads the arguments.
            if !uses_arguments(command_line) && !command_line.contains("for ") {
                break;
            }
            commands.push(build_command(hook, &script, &directory));
            used_bytes = 0;
        }
        used_bytes += size;
        commands
            .last_mut()
            .expect("one command exists")
            .arg(argument);
    }
    Ok(commands)
}

fn uses_arguments(command_line: &str) -> bool {
    let expansions = ["$@", "${@", "$*", "${*", "\"$1\""];
    expansions.iter().any(|text| command_line.contains(text))
}

/// Returns whether `command_line` can be meant for a call without files: it reads the command or the tool, or
/// `"$@"` may hold arguments of its own.
fn has_other_input(command_line: &str) -> bool {
    let signs = ["HOOK_COMMAND", "HOOK_TOOL", "set -- ", "() {", "(){", "$#"];
    signs.iter().any(|text| command_line.contains(text))
}

/// Builds the shell command for `script`, without file arguments.
fn build_command(hook: &CompiledHook, script: &str, directory: &Path) -> Command {
    let mut command = shell_program::build_shell_command();
    // The argument after the script becomes `$0`, which the shell prefixes to its error messages.
    command.args(["-c", "--", script, &hook.id]);
    command.current_dir(directory);
    if script.contains("hookboard ") {
        command.envs(build_path_with_program().map(|path| ("PATH", path)));
    }
    command
}

/// Returns `PATH` followed by this program's directory. Presets call hookboard, which the launcher also finds
/// outside `PATH`.
fn build_path_with_program() -> Option<OsString> {
    let (path, program) = (std::env::var_os("PATH")?, std::env::current_exe().ok()?);
    std::env::join_paths(std::env::split_paths(&path).chain([program.parent()?.to_owned()])).ok()
}

fn resolve_working_directory(call: &HookCall<'_>, hook: &CompiledHook) -> Result<PathBuf, String> {
    let Some(cwd) = &hook.cwd else {
        return Ok(call.project_root.to_owned());
    };
    match dunce::canonicalize(call.project_root.join(cwd)) {
        Ok(canonical) if !canonical.starts_with(call.project_root) => {
            Err(format!("working directory `{cwd}` is outside the project"))
        }
        Ok(canonical) if canonical.is_dir() => Ok(canonical),
        _ => Err(format!("working directory `{cwd}` does not exist")),
    }
}

/// Formats `file` relative to `directory` if it is inside, and so that it cannot be mistaken for an option.
pub(crate) fn format_file_argument(file: &Path, directory: &Path) -> OsString {
    let name = match file.strip_prefix(directory) {
        Ok(relative_path) => crate::base::paths::to_slash_path(relative_path),
        Err(_) => return file.into(),
    };
    if name.is_empty() || name.starts_with(['-', '+', '@']) {
        return format!("./{name}").into();
    }
    name.into()
}
