//! Checks the files that declare hooks, overrides and settings.

use std::collections::HashSet;

use super::finding::{Finding, FindingKind, Severity};
use crate::agents;
use crate::base::Error;
use crate::base::paths::is_absolute_on_any_platform;
use crate::model::InstalledAgent;
use crate::plan::Plan;
use crate::protocol::Scope;
use crate::runtime::settings;
use crate::sources::{Project, inline};
use crate::store::paths;

pub(super) fn check_sources(plan: &Plan) -> Vec<Finding> {
    let project = &plan.project;
    let mut findings = check_broken_files(plan);
    if let Err(error) = project.snapshot.check_local_access() {
        findings.push(build_broken_file_finding(Severity::Error, &error));
    }
    findings.extend(check_extensions(project));
    findings.extend(check_settings(project));
    for error in &project.unknown_override_keys {
        findings.push(Finding::from_error(
            Severity::Warning,
            FindingKind::UnknownAgent,
            error,
        ));
    }
    // The hooks of a broken file are not loaded, so their mutes would be reported as stale.
    if project.fatal_errors.is_empty()
        && project
            .groups
            .iter()
            .all(|group| group.load_error().is_none())
    {
        findings.extend(check_stale_mutes(project));
        for installed in &project.agents {
            findings.extend(check_stale_overrides(project, installed));
        }
    }
    for InstalledAgent { agent, .. } in project
        .agents
        .iter()
        .filter(|installed| !installed.events_enabled)
    {
        let cause = format!("events are disabled for {}", agent.name);
        let fix = format!(
            "if this is unintended, run `hookboard enable --agent {}`",
            agent.key
        );
        findings.push(
            Finding::new(Severity::Note, FindingKind::EventsOff, cause, fix).with_agent(agent),
        );
    }
    findings
}

pub(super) fn check_broken_files(plan: &Plan) -> Vec<Finding> {
    let errors = plan.errors.iter();
    errors
        .map(|error| build_broken_file_finding(Severity::Error, error))
        .collect()
}

fn build_broken_file_finding(severity: Severity, error: &Error) -> Finding {
    let is_personal = error.file.as_deref().is_some_and(|file| {
        let mut personal_files = agents::list_all()
            .iter()
            .flat_map(|agent| agent.other_config_files);
        file == paths::LOCAL_HOOK_FILE
            || file.starts_with(paths::LOCAL_DIRECTORY)
            || is_absolute_on_any_platform(file)
            || personal_files.any(|(role, name)| role.scope() != Scope::Project && *name == file)
    });
    Finding::from_error(severity, FindingKind::BrokenFile, error).mark_personal_if(is_personal)
}

fn check_extensions(project: &Project) -> Vec<Finding> {
    let mut findings = Vec::new();
    for extension in project.get_extensions() {
        let id = &extension.id;
        if let Some(error) = extension.load_error() {
            // The plan already reports the error of an enabled extension.
            if !extension.enabled {
                findings.push(build_broken_file_finding(Severity::Note, error));
            }
        } else if !project.snapshot.exists(&extension.file) {
            let cause = format!("{id} is registered, but its directory is missing");
            let fix = format!("add it again, or run `hookboard remove {id}`");
            let finding =
                Finding::new(Severity::Warning, FindingKind::MissingExtension, cause, fix);
            findings.push(
                finding
                    .with_file(paths::REGISTRY)
                    .mark_advisory_if(!extension.enabled),
            );
        }
    }
    findings
}

fn check_settings(project: &Project) -> Vec<Finding> {
    let mut findings = Vec::new();
    for error in &project.settings.personal_errors {
        findings.push(Finding::from_error(
            Severity::Warning,
            FindingKind::BrokenSetting,
            error,
        ));
    }
    findings.extend(super::test_mode::check_settings(project));
    let [primary_file, secondary_file] = settings::PROJECT_SETTINGS_FILES;
    if project.snapshot.exists(primary_file) && project.snapshot.exists(secondary_file) {
        let cause = format!("{secondary_file} is ignored because {primary_file} exists");
        let fix = "keep only one of the two files";
        let finding = Finding::new(Severity::Warning, FindingKind::UnreadSettings, cause, fix);
        findings.push(finding.with_file(secondary_file).mark_advisory_if(true));
    }
    findings
}

fn check_stale_mutes(project: &Project) -> Vec<Finding> {
    let mut findings = Vec::new();
    for hook_file in project.hook_files.iter() {
        for id in hook_file.muted.iter().filter_map(|mute| mute.id.as_deref()) {
            if project.find_group(id).is_none() && project.find_hook(id).is_none() {
                let cause = format!("the mute of {id} applies to no hook");
                let fix = "correct it or delete it";
                let finding = Finding::new(Severity::Note, FindingKind::StaleOverride, cause, fix);
                let is_personal = hook_file.scope != Scope::Project;
                findings.push(
                    finding
                        .with_file(inline::get_hook_file_path(hook_file.scope))
                        .mark_personal_if(is_personal),
                );
            }
        }
    }
    findings
}

/// Reports mutes and overrides that match no hook, because of a typo or a removed extension.
fn check_stale_overrides(project: &Project, installed: &InstalledAgent) -> Vec<Finding> {
    let Ok(overrides) = installed.overrides.as_ref() else {
        return Vec::new();
    };
    let mut stale = Vec::new();
    if !overrides.muted.is_empty() {
        let bindings = project.resolve_bindings(overrides);
        let hooks = bindings.iter().map(|binding| &binding.hook);
        let known_hooks: HashSet<_> = hooks.map(|hook| (hook.event, &hook.id)).collect();
        for options in &overrides.muted {
            if !known_hooks.contains(&(options.event, &options.id)) {
                stale.push((Severity::Note, "mute", options));
            }
        }
    }
    for options in overrides
        .changed
        .iter()
        .filter(|options| project.is_orphaned_change(options))
    {
        stale.push((Severity::Warning, "override", options));
    }
    let mut findings = Vec::new();
    for (severity, override_kind, options) in stale {
        let cause = format!(
            "the {override_kind} of {} at {} applies to no installed hook",
            options.id, options.event
        );
        let fix = "correct it or delete it, or add its extension";
        let finding = Finding::new(severity, FindingKind::StaleOverride, cause, fix);
        findings.push(
            finding
                .with_file(paths::OVERRIDES)
                .with_agent(installed.agent)
                .mark_advisory_if(true),
        );
    }
    findings
}
