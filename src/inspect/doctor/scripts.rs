//! Checks for hooks whose script or working directory is missing or unusable.

use super::finding::{Finding, FindingKind, Severity};
use super::matchers::is_probable_typo;
use crate::base::ErrorKind;
use crate::inspect::referenced_scripts::{self, ReferencedScript};
use crate::model::{Group, Hook, HookSource};
use crate::packages::{isolation, node_modules};
use crate::protocol::{Action, Scope, Script, ScriptVariant};
use crate::runtime::{ScriptError, ScriptResolver};
use crate::sources::Project;
use crate::store::{FileContent, paths};

pub(super) fn check_scripts(project: &Project, hooks: &[&Hook]) -> Vec<Finding> {
    let resolver = ScriptResolver::new(project.snapshot.root_path(), project.script_variant);
    let mut findings = Vec::new();
    for hook in hooks {
        let mut hook_findings = Vec::new();
        if hook.source == HookSource::Extension {
            hook_findings.extend(check_extension_command(project, &resolver, hook));
        } else if let Some(finding) = check_working_directory(project, hook) {
            hook_findings.push(finding);
        } else {
            for script in referenced_scripts::find_referenced_scripts(hook) {
                let finding = check_referenced_script(project, hook, &script);
                hook_findings.extend(
                    finding.map(|finding| finding.mark_personal_if(!script.belongs_in_git())),
                );
            }
        }
        for finding in hook_findings {
            findings.push(finding.with_hook(hook).mark_advisory_if(!hook.is_routed));
        }
    }
    findings.extend(check_plugin_modules(project, hooks));
    findings
}

/// Reports each plugin of `hooks` whose scripts import an npm package that is not installed.
fn check_plugin_modules(project: &Project, hooks: &[&Hook]) -> Vec<Finding> {
    let scopes = project.list_scopes().into_iter();
    let plugins = scopes.flat_map(|scope| isolation::iter_plugins(project, scope));
    let check_plugin = |group: &Group| {
        hooks
            .iter()
            .find(|hook| hook.group.as_ref() == Some(&group.id))?;
        let modules = node_modules::list_missing_modules(&project.snapshot, group).join(", ");
        let directory = paths::get_group_directory(group);
        let cause = format!(
            "the hooks of {} cannot run without {modules}, which is not installed",
            group.id
        );
        let fix = format!("run `{}` in {directory}", node_modules::INSTALL_COMMAND);
        let finding = Finding::new(Severity::Error, FindingKind::MissingScript, cause, fix)
            .with_file(format!("{directory}/package.json"))
            .mark_personal_if(group.scope != Scope::Project);
        (!modules.is_empty()).then_some(finding)
    };
    plugins.filter_map(check_plugin).collect()
}

fn build_cannot_run_finding(
    hook: &Hook,
    kind: FindingKind,
    reason: impl std::fmt::Display,
    fix: impl Into<String>,
) -> Finding {
    Finding::new(
        Severity::Error,
        kind,
        format!("{} cannot run: {reason}", hook.id),
        fix,
    )
}

fn set_declaration_location(mut finding: Finding, hook: &Hook) -> Finding {
    if let Some(location) = &hook.location {
        (finding.file, finding.line) = (Some(location.file.to_string()), Some(location.line));
    }
    finding
}

fn check_working_directory(project: &Project, hook: &Hook) -> Option<Finding> {
    // A global hook's `cwd` is relative to whichever project the agent runs in.
    let cwd = hook.cwd.as_ref().filter(|_| hook.scope != Scope::Global)?;
    let root = project.snapshot.root_path();
    let reason = match dunce::canonicalize(root.join(cwd)) {
        Ok(canonical_path) if !canonical_path.starts_with(root) => "is outside the project",
        Ok(canonical_path) if canonical_path.is_dir() => return None,
        _ => "does not exist",
    };
    let finding = build_cannot_run_finding(
        hook,
        FindingKind::MissingCwd,
        format!("its working directory {cwd} {reason}"),
        "restore it, or correct `cwd`",
    );
    Some(set_declaration_location(finding, hook))
}

fn check_referenced_script(
    project: &Project,
    hook: &Hook,
    script: &ReferencedScript,
) -> Option<Finding> {
    let path = &script.path;
    let absolute_path = project.snapshot.root_path().join(path);
    if !absolute_path.exists() && !project.snapshot.exists(path) {
        let reason = format!("its script {path} is missing");
        let finding = build_cannot_run_finding(
            hook,
            FindingKind::MissingScript,
            reason,
            "restore it, or correct the hook's command line",
        );
        return Some(set_declaration_location(finding, hook));
    }
    let is_shell_script = script.is_executed_directly || path.ends_with("sh");
    if !cfg!(unix)
        || !is_shell_script
        || !script.belongs_in_git() && !referenced_scripts::has_script_extension(path)
    {
        return None;
    }
    let content = project.snapshot.read_file(path).ok()??;
    if script.is_executed_directly && !content.is_executable() {
        let fix = format_chmod_fix(path)?;
        return Some(
            build_cannot_run_finding(
                hook,
                FindingKind::NotExecutable,
                "its script is not executable",
                fix,
            )
            .with_file(path),
        );
    }
    check_shebang(hook, path, &content)
}

fn check_extension_command(
    project: &Project,
    resolver: &ScriptResolver<'_>,
    hook: &Hook,
) -> Option<Finding> {
    let Some(file) = project.find_command_file(hook) else {
        return Some(build_missing_command_finding(project, hook));
    };
    let declared = match &file.action {
        Ok(Action::Scripts(declared)) => declared,
        Err(error) if error.kind == ErrorKind::NoScript => {
            let fix = "add `scripts: {sh: scripts/….sh}` to its front matter";
            let finding = build_cannot_run_finding(
                hook,
                FindingKind::NoScript,
                "its command file declares no script",
                fix,
            );
            return Some(finding.with_file(&file.path));
        }
        // The plan already reports a broken command file.
        _ => return None,
    };
    // Ignore PowerShell variants on Unix, so that the result does not depend on PowerShell being installed.
    let mut candidates: Vec<Script> = declared.clone();
    if cfg!(unix)
        && declared
            .iter()
            .any(|script| script.variant != ScriptVariant::Ps)
    {
        candidates.retain(|script| script.variant != ScriptVariant::Ps);
    }
    let (kind, fix, script_error) = match resolver.choose_script(&candidates) {
        Ok(chosen) if chosen.script.variant == ScriptVariant::Sh && cfg!(unix) => {
            return check_shell_script(project, hook, &chosen.script.path);
        }
        Ok(_) => return None,
        Err(script_error @ ScriptError::Missing(_)) => (
            FindingKind::MissingScript,
            "restore it, or correct `scripts:` in the command file".to_owned(),
            script_error,
        ),
        Err(script_error @ ScriptError::Unreadable(_)) => (
            FindingKind::MissingScript,
            "correct its owner or permissions".to_owned(),
            script_error,
        ),
        Err(script_error @ ScriptError::OutsideProject(_)) => (
            FindingKind::EscapingScript,
            "move it into the extension's directory; a symlink must point inside the project"
                .to_owned(),
            script_error,
        ),
        Err(script_error @ ScriptError::NoInterpreter(_, program)) => (
            FindingKind::MissingInterpreter,
            format!("install {program}, and put it on PATH"),
            script_error,
        ),
    };
    Some(build_cannot_run_finding(hook, kind, script_error, fix).with_file(&file.path))
}

fn build_missing_command_finding(project: &Project, hook: &Hook) -> Finding {
    let name = &hook.id;
    let provided: Vec<_> = project.commands.iter_provided_commands().collect();
    let fix = if let Some((_, file)) = provided
        .iter()
        .find(|(command_name, _)| command_name == name)
    {
        format!("restore {file}")
    } else if let Some((command_name, _)) = provided
        .iter()
        .find(|(command_name, _)| is_probable_typo(name, command_name))
    {
        format!("did you mean `{command_name}`?")
    } else {
        format!("add commands/{name}.md to the extension")
    };
    let file = match &hook.location {
        Some(location) => location.file.to_string(),
        None => paths::OVERRIDES.to_owned(),
    };
    build_cannot_run_finding(
        hook,
        FindingKind::NoCommand,
        "no extension has a file for this command",
        fix,
    )
    .with_file(file)
}

fn check_shell_script(project: &Project, hook: &Hook, path: &str) -> Option<Finding> {
    let content = project.snapshot.read_file(path).ok()??;
    if let Some(finding) = check_shebang(hook, path, &content) {
        return Some(finding);
    }
    if content.is_executable() {
        return None;
    }
    let cause = format!(
        "the script of {} is not executable; hookboard runs it anyway, but specify cannot",
        hook.id
    );
    let fix = format_chmod_fix(path)?;
    Some(
        Finding::new(Severity::Warning, FindingKind::NotExecutable, cause, fix)
            .with_file(path)
            .mark_advisory_if(true),
    )
}

fn format_chmod_fix(path: &str) -> Option<String> {
    Some(format!("run `chmod +x {}`", shlex::try_quote(path).ok()?))
}

fn check_shebang(hook: &Hook, path: &str, content: &FileContent) -> Option<Finding> {
    let line = get_first_line(content);
    let finding = if line.ends_with(b"\r") && !line.contains(&0) {
        let reason = "its script has Windows line endings, which a shell cannot run";
        build_cannot_run_finding(
            hook,
            FindingKind::CrlfScript,
            reason,
            "save it with LF line endings",
        )
    } else {
        let program =
            parse_interpreter(content).filter(|program| which::which(program).is_err())?;
        let reason = format!("its script needs {program}, which is not installed");
        build_cannot_run_finding(
            hook,
            FindingKind::MissingInterpreter,
            reason,
            "install it, or change the `#!` line",
        )
    };
    Some(finding.with_file(path))
}

fn get_first_line(content: &FileContent) -> &[u8] {
    content
        .bytes
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default()
}

/// Returns the interpreter named in the shebang line of `content`.
pub(super) fn parse_interpreter(content: &FileContent) -> Option<&str> {
    let line = str::from_utf8(get_first_line(content))
        .ok()?
        .strip_prefix("#!")?;
    let is_program =
        |word: &&str| !word.ends_with("/env") && !word.starts_with('-') && !word.contains('=');
    line.split_whitespace().find(is_program)
}
