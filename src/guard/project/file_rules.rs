//! The `files.*` rules that depend on the path of a write: outside the project, the whole project, or a disk.

use std::path::Component;

use super::disposable::{is_disposable, is_generated_path};
use crate::base::paths::{normalize_path, to_slash_path};
use crate::shell::path_context::{PathContext, ResolvedPath, is_linked_worktree};
use crate::shell::wildcard::{is_in_word_list, matches_any_wildcard};
use crate::shell::write_target::WriteTarget;
use crate::shell::{
    AGED_ITEMS_PLACEHOLDER, ALL_ITEMS_PLACEHOLDER, FileWrite, ShellCommand, WriteKind,
};

const SYSTEM_DIRECTORIES: &str =
    "etc usr bin sbin lib lib64 boot opt srv sys system library windows";
const SOURCE_DIRECTORIES: &str =
    "src source app apps test tests packages crates migrations .github";
const SOURCE_EXTENSIONS: &str = "py rs go ts tsx jsx java kt rb c cpp cs php swift vue";
const OUTPUT_VARIABLE_PATTERNS: &str =
    "*tmp* temp* *build* out* dist* *cache* target* scratch* test* cov* log* gen* stag*";
const DISK_DEVICE_PATTERNS: &str =
    "sd* hd* vd* xvd* nvme* mmcblk* disk* rdisk* md* dm-* mapper mem";

/// Returns whether the write to `target` removes the project or the home directory, or all entries of one.
pub fn encloses_project(target: &WriteTarget<'_>, path_context: &PathContext) -> bool {
    let path = &target.resolved_path.path;
    let directory =
        match target.write.raw_path.ends_with('*') || path.ends_with(AGED_ITEMS_PLACEHOLDER) {
            true => path.parent().unwrap_or(path),
            false => path,
        };
    let is_root = target.resolved_path.project_relative.as_deref() == Some(".");
    target.write.kind.removes_path()
        && (is_root
            || path_context.root.starts_with(directory)
            || path_context.home.starts_with(directory))
}

fn is_recursive(command: Option<&ShellCommand>) -> bool {
    command.is_some_and(|command| {
        command.has_option("-r -R --recursive") || command.is_program("find rsync rimraf rmdir rd")
    })
}

/// Checks the path of `write` before wildcard expansion. Returns the violated rule and the path to report.
pub fn find_unexpanded_violation(
    write: &FileWrite,
    command: Option<&ShellCommand>,
    path_context: &PathContext,
) -> Option<(&'static str, String)> {
    if !write.kind.removes_path() {
        return None;
    }
    if write.kind == WriteKind::Remove && is_under_risky_variable(&write.raw_path) {
        return Some(("files.unset-variable", write.raw_path.clone()));
    }
    let path = normalize_path(&write.path);
    let name = path.file_name()?.to_string_lossy();
    let extension = name.strip_prefix("*.").unwrap_or_default();
    let matches_all_entries = is_in_word_list(&name, "* .* *.* ** .[!.]* .??*")
        || name == ALL_ITEMS_PLACEHOLDER
        || name == AGED_ITEMS_PLACEHOLDER
        || name.starts_with("!(");
    if !matches_all_entries && !is_in_word_list(extension, SOURCE_EXTENSIONS) && extension != "js" {
        return None;
    }
    let parent_target = WriteTarget::new(
        write,
        path.ancestors()
            .skip(1)
            .find(|ancestor| !ancestor.ends_with("**"))?,
        path_context,
    );
    let display_path = parent_target.resolved_path.join(&name).to_display_string();
    match find_violated_rule(&parent_target, command, path_context)? {
        "files.empty-project" if !matches_all_entries => {
            Some(("files.delete-source", display_path))
        }
        // The check of the selected files decides these.
        "files.delete-outside" if name == AGED_ITEMS_PLACEHOLDER => None,
        // JavaScript files in a source directory are often compiler output.
        "files.delete-source" if extension == "js" => None,
        rule => {
            (matches_all_entries || rule == "files.delete-source").then_some((rule, display_path))
        }
    }
}

/// Returns whether `raw_path` has the form `$DIR/*` or `$DIR/usr`, unless the variable's name suggests build output.
fn is_under_risky_variable(raw_path: &str) -> bool {
    let directory = raw_path.trim_end_matches(['*', '/']).rsplit_once('/');
    let system_parent = directory.filter(|(_, name)| is_in_word_list(name, "usr etc home var"));
    let directory = system_parent
        .map(|(parent, _)| parent)
        .or(raw_path.trim_end_matches('*').strip_suffix('/'));
    let Some(name) = directory.and_then(|directory| directory.strip_prefix('$')) else {
        return false;
    };
    let lowercase_name = name.to_lowercase();
    let mut parts = lowercase_name.split('_');
    !name.starts_with('_')
        && !name.contains('/')
        && !parts.any(|part| matches_any_wildcard(OUTPUT_VARIABLE_PATTERNS, part))
}

/// Returns the rule that the write to `target` violates.
pub fn find_violated_rule(
    target: &WriteTarget<'_>,
    command: Option<&ShellCommand>,
    path_context: &PathContext,
) -> Option<&'static str> {
    let (resolved_path, write_kind) = (&target.resolved_path, target.write.kind);
    if let Ok(device) = resolved_path.path.strip_prefix("/dev") {
        let name = device.iter().next().unwrap_or_default().to_string_lossy();
        let moves_file_to_device = command.is_some_and(|command| command.is_program("mv"));
        return if matches_any_wildcard(DISK_DEVICE_PATTERNS, &name) {
            Some("files.disk")
        } else {
            moves_file_to_device.then_some("files.change-outside")
        };
    }
    // `../other` is a sibling, not a temporary file, even if the project is directly in `/tmp`.
    let is_sibling = target.write.raw_path.starts_with("../")
        && target
            .write
            .path
            .starts_with(path_context.get_checkout_root())
        && resolved_path.project_relative.is_none();
    let is_exempt = (!is_sibling
        || resolved_path
            .path
            .starts_with(path_context.get_checkout_root()))
        && is_disposable(resolved_path, path_context);
    if is_exempt || write_kind == WriteKind::Touch || resolved_path.path.starts_with("/proc") {
        return None;
    }
    if !path_context.is_in_repository(resolved_path) {
        return find_outside_violation(target, command);
    }
    let relative_path = resolved_path
        .project_relative
        .as_deref()
        .unwrap_or_default();
    let is_whole_project = relative_path == "."
        || path_context.root.starts_with(&resolved_path.path)
        || (relative_path.is_empty() && is_linked_worktree(&resolved_path.path));
    let is_git_rm = command.is_some_and(|command| command.is_program("git"));
    if is_whole_project && write_kind.removes_path() {
        Some("files.empty-project")
    } else if write_kind == WriteKind::Remove
        && is_in_word_list(relative_path, SOURCE_DIRECTORIES)
        && !is_git_rm
        && !resolved_path.path.is_file()
    {
        Some("files.delete-source")
    } else {
        None
    }
}

fn find_outside_violation(
    target: &WriteTarget<'_>,
    command: Option<&ShellCommand>,
) -> Option<&'static str> {
    let (resolved_path, write_kind) = (&target.resolved_path, target.write.kind);
    let home_relative = resolved_path.home_relative.as_deref().unwrap_or_default();
    let is_destructive = match write_kind {
        WriteKind::Remove if is_recursive(command) && !is_narrow_cleanup(target, command) => {
            return Some("files.delete-outside");
        }
        // Without a project, the agent is expected to work in the user's checkouts.
        _ if resolved_path
            .nested_relative
            .as_deref()
            .is_some_and(|path| path != ".")
            && !home_relative.starts_with('.') =>
        {
            false
        }
        WriteKind::MoveAway => {
            !matches_any_wildcard("downloads/?* desktop/?*.*", &home_relative.to_lowercase())
        }
        WriteKind::Permissions => {
            is_recursive(command)
                || !command.is_some_and(is_routine_chmod)
                || is_system_path(resolved_path)
        }
        WriteKind::Remove | WriteKind::Edit => true,
        WriteKind::Replace | WriteKind::Append | WriteKind::Touch => {
            // A new file in these locations changes the behavior of programs as much as an edit does.
            let is_config_file = home_relative.starts_with(".config/")
                || (home_relative.starts_with('.') && !home_relative.contains('/'));
            is_system_path(resolved_path)
                || is_config_file
                || (write_kind == WriteKind::Replace && resolved_path.path.is_file())
        }
    };
    is_destructive.then_some("files.change-outside")
}

/// Returns whether `command` is a `find` that selects some of the files in a program's directory, such as old
/// sessions or logs.
fn is_narrow_cleanup(target: &WriteTarget<'_>, command: Option<&ShellCommand>) -> bool {
    let Some(find) = command.filter(|command| command.is_program("find")) else {
        return false;
    };
    let resolved_path = &target.resolved_path;
    let name = target
        .write
        .path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let is_narrowed = name.starts_with("$_") || (name != "*" && find.has_argument("-name -iname"));
    let is_program_directory = match &resolved_path.home_relative {
        Some(path) => matches_any_wildcard(".*/* Library/*/*/* AppData/*/*/*", path),
        None => {
            resolved_path.path.starts_with("/var/log")
                || resolved_path.path.starts_with("/private/var/log")
        }
    };
    is_narrowed && is_program_directory
}

fn is_system_path(resolved_path: &ResolvedPath) -> bool {
    let mut names = resolved_path
        .path
        .components()
        .filter_map(|component| match component {
            Component::Normal(name) => Some(name.to_string_lossy().to_lowercase()),
            _ => None,
        });
    let first = names.find(|name| name != "private").unwrap_or_default();
    let second = names.next().unwrap_or_default();
    let is_service_data = first == "var" && is_in_word_list(&second, "lib log www spool");
    resolved_path.home_relative.is_none()
        && (is_in_word_list(&first, SYSTEM_DIRECTORIES) || is_service_data)
        && second != "local"
}

/// Returns whether `command` is a non-recursive `chmod` to a common executable or private mode.
pub fn is_routine_chmod(command: &ShellCommand) -> bool {
    command.is_program("chmod")
        && command.has_argument("+x u+x a+x 755 600 700 400 644 0600 0700 0400 0644 0755")
        && !command.has_option("-R")
}

/// Returns whether `write` recursively removes data on a remote host, where only the path's text is known.
pub fn is_destructive_remote_removal(write: &FileWrite, command: Option<&ShellCommand>) -> bool {
    // The working directory on that host is unknown, unless the command changes it.
    let path = to_slash_path(&write.path);
    let is_anchored = !path.starts_with("/$")
        || write.raw_path.starts_with('/')
        || is_in_word_list(&write.raw_path, "* . data");
    write.kind == WriteKind::Remove
        && is_recursive(command)
        && is_anchored
        && !is_generated_path(&path)
}
