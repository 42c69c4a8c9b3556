//! Detects calls that approve commands with the installed `hookboard` program, or that replace or remove it.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::base::paths::resolve_symlinks;
use crate::guard::command_pattern::match_pack_pattern;
use crate::shell::path_context::PathContext;
use crate::shell::write_target::WriteTarget;
use crate::shell::{ExecutionHost, ShellCommand, analyze_command_line};

/// Installing is included, because another version may not read the lock.
pub const PACKAGE_MANAGER_PATTERN: &str = "cargo|pip|pip3|pipx|uv|npm|pnpm|yarn|bun|brew|apt|apt-get|dnf|mise|conda|\
    mamba|micromamba|winget|scoop ... install|binstall|reinstall|upgrade|uninstall|remove|rm|purge|unlink ... \
    hookboard|hookboard@*|hookboard=*";
/// The file names that an entry's command resolves to.
const PROGRAM_FILE_NAMES: [&str; 3] = ["hookboard", "hookboard.exe", "hookboard.cmd"];

const APPROVAL_REASON: &str =
    "only the user may approve a hook's command. Ask the user to run `hookboard approve`.";

/// Returns the reason to deny `command`, if there is one.
pub fn check_command(command: &ShellCommand) -> Option<String> {
    if is_approving(command) {
        return Some(APPROVAL_REASON.to_owned());
    }
    if command.host != ExecutionHost::Local || command.is_preview {
        return None;
    }
    let label = match_pack_pattern(PACKAGE_MANAGER_PATTERN, command, |_| false)?;
    Some(format!(
        "`{label}` changes the program that runs this project's hooks. Only the user may do that."
    ))
}

/// Returns the reason to deny `command_line`, which starts in `directory`, if it approves commands.
pub fn check_approving_command_line(command_line: &str, directory: &Path) -> Option<&'static str> {
    let home = crate::base::location::get_process_home_directory().unwrap_or_default();
    let path_context = PathContext::new(directory, &home, "", false);
    let effects =
        analyze_command_line(command_line, directory.to_owned(), &path_context, &[]).ok()?;
    effects
        .commands
        .iter()
        .any(is_approving)
        .then_some(APPROVAL_REASON)
}

fn is_approving(command: &ShellCommand) -> bool {
    let is_preview = || {
        command.has_option("--list --diff --check --json --help -h")
            && !command.has_option("--apply")
    };
    command.is_program("hookboard")
        && command.get_operands("-C --color").first() == Some(&"approve")
        && !is_preview()
}

/// Returns the reason to deny the write to `target` if it changes, removes or shadows the program.
pub fn check_target(target: &WriteTarget<'_>, path_context: &PathContext) -> Option<String> {
    let mut paths = target.unresolved_path.iter().chain([&target.resolved_path]);
    let program_path = paths.find_map(|resolved_path| {
        let path = &resolved_path.path;
        if !PROGRAM_FILE_NAMES.contains(&&*resolved_path.lowercase_file_name()) || path.is_dir() {
            let removes_directory = target.write.kind.removes_path() && !path.is_symlink();
            return removes_directory.then(|| find_program_below(path))?;
        }
        let directory = path.parent()?;
        // The agent's shell may have a longer `PATH` than its hooks.
        let is_conventional =
            directory.ends_with("bin") && resolved_path.project_relative.is_none();
        let is_directory = |candidate: &PathBuf| resolve_symlinks(candidate) == directory;
        (is_conventional || iter_program_directories().any(is_directory)).then(|| path.clone())
    })?;
    Some(format!(
        "{} runs this project's hooks. Only the user may change it.",
        path_context.classify_path(program_path).to_display_string()
    ))
}

fn find_program_below(directory: &Path) -> Option<PathBuf> {
    iter_program_directories()
        .filter(|candidate| candidate.starts_with(directory))
        .flat_map(|candidate| PROGRAM_FILE_NAMES.map(|name| candidate.join(name)))
        .find(|path| path.is_file())
}

/// Returns the directory of the running program, and the absolute directories in `PATH`.
fn iter_program_directories() -> impl Iterator<Item = &'static PathBuf> {
    static DIRECTORIES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let mut directories =
            Vec::from_iter(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
        directories.retain(|directory| directory.is_absolute());
        directories.extend(
            env::current_exe()
                .ok()
                .and_then(|path| Some(path.parent()?.to_owned())),
        );
        directories
    });
    DIRECTORIES.iter()
}
