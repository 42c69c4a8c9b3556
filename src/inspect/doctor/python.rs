//! Checks that the `python3` on `PATH` can run the hooks that need it, and the fallback.

use std::path::Path;

use super::ActiveHooks;
use super::finding::{Finding, FindingKind, Severity};
use crate::inspect::referenced_scripts;
use crate::model::Hook;
use crate::protocol::{Action, ScriptVariant};
use crate::runtime::ScriptResolver;
use crate::sources::Project;
use crate::store::paths;

const MIN_MINOR_VERSION: u32 = 9;
/// The probe's exit code for an outdated Python. A broken shim is unlikely to exit with this code.
const TOO_OLD_EXIT_CODE: i32 = 9;

/// `has_runner_copy` is whether the launcher finds a copy of the runner in the home directory.
pub(super) fn check_python(
    project: &Project,
    active_hooks: &ActiveHooks,
    has_runner_copy: bool,
) -> Option<Finding> {
    let root = project.snapshot.root_path();
    let resolver = ScriptResolver::new(root, project.script_variant);
    let hooks = active_hooks.unique_hooks();
    let hook = hooks
        .iter()
        .find(|hook| needs_python(project, &resolver, hook));
    let runs_fallback = || {
        project.snapshot.exists(paths::LAUNCHER)
            && !has_runner_copy
            && which::which(super::program::PROGRAM_NAME).is_err()
    };
    let dependent = match hook {
        Some(hook) => &hook.id,
        None if runs_fallback() => "the fallback",
        None => return None,
    };
    let fix = format!("put a working Python 3.{MIN_MINOR_VERSION} or later first on PATH");
    // On Windows, `python3` is often a stub that only opens the Microsoft Store.
    let names: &[&str] = if cfg!(windows) {
        &["py", "python"]
    } else {
        &["python3", "python"]
    };
    let Some(program) = names.iter().find_map(|name| which::which(name).ok()) else {
        // The script checks report a hook's missing interpreter.
        let cause = "neither hookboard nor Python is on PATH, so the fallback runs no hooks";
        return runs_fallback()
            .then(|| Finding::new(Severity::Error, FindingKind::BrokenPython, cause, fix));
    };
    // Doctor never executes a program from the project directory.
    if program.starts_with(root) {
        return None;
    }
    if parse_minor_version(&program).is_some_and(|minor| minor >= MIN_MINOR_VERSION) {
        return None;
    }
    let (severity, reason) = match run_version_probe(&program) {
        Some(0) => return None,
        Some(TOO_OLD_EXIT_CODE) => (
            Severity::Warning,
            format!("is older than Python 3.{MIN_MINOR_VERSION}"),
        ),
        _ => (Severity::Error, "does not work".to_owned()),
    };
    let cause = format!("{} {reason}, and {dependent} needs it", program.display());
    let mut finding = Finding::new(severity, FindingKind::BrokenPython, cause, fix);
    finding.hook_id = hook.map(|hook| hook.id.clone());
    Some(finding)
}

fn needs_python(project: &Project, resolver: &ScriptResolver<'_>, hook: &Hook) -> bool {
    let has_python_shebang = |path: &str| {
        let content = project.snapshot.read_file(path).ok().flatten();
        content.is_some_and(|content| {
            matches!(
                super::scripts::parse_interpreter(&content),
                Some("python3" | "python")
            )
        })
    };
    match &hook.action {
        Ok(Action::Scripts(declared)) => resolver.choose_script(declared).is_ok_and(|chosen| {
            if chosen.script.variant == ScriptVariant::Py {
                // A Python script runs in the project's `.venv` if there is one, regardless of its shebang.
                !project.snapshot.root_path().join(".venv").exists()
            } else {
                has_python_shebang(&chosen.script.path)
            }
        }),
        Ok(Action::CommandLine(command_line)) => {
            invokes_python(command_line)
                || referenced_scripts::find_referenced_scripts(hook)
                    .iter()
                    .any(|script| script.is_executed_directly && has_python_shebang(&script.path))
        }
        _ => false,
    }
}

/// Returns whether `command_line` runs `python3` as a command, not as an argument as in `uv run python3`.
fn invokes_python(command_line: &str) -> bool {
    const COMMAND_PREFIXES: [&str; 9] = [
        "exec", "env", "command", "if", "then", "else", "do", "!", "{",
    ];
    command_line
        .split([';', '|', '&', '\n', '(', ')', '`'])
        .any(|command| {
            let mut words = command.split_whitespace();
            words.find(|word| !word.contains('=') && !COMMAND_PREFIXES.contains(word))
                == Some("python3")
        })
}

/// Returns the minor version if `program` resolves to a name such as `python3.12`, which avoids running it.
/// Returns `None` for a shim.
fn parse_minor_version(program: &Path) -> Option<u32> {
    let canonical_path = dunce::canonicalize(program).ok()?;
    canonical_path
        .file_name()?
        .to_str()?
        .strip_prefix("python3.")?
        .parse()
        .ok()
}

/// Runs a version check in `program`. Returns its exit code, or `None` if it fails to start or times out.
fn run_version_probe(program: &Path) -> Option<i32> {
    // This script is also valid Python 2.
    let probe_script = format!(
        "import sys; sys.exit({TOO_OLD_EXIT_CODE} * (sys.version_info < (3, {MIN_MINOR_VERSION})))"
    );
    super::probe::run_probe(program, &["-E", "-S", "-c", &probe_script])
}
