//! Checks that agents find the project's hooks, given the repository layout and the current directory.

use std::fs;
use std::path::Path;

use super::ActiveHooks;
use super::finding::{Finding, FindingKind, Severity};
use crate::agents::{AgentSpec, ConfigLookup};
use crate::base::git::{find_checkout_root, find_common_directory};
use crate::protocol::Scope;
use crate::sources::Project;
use crate::store::paths::get_home_directory;

pub(super) fn check_nested_project(root: &Path, agent: &AgentSpec) -> Option<Finding> {
    let repository_root =
        find_checkout_root(root).filter(|repository_root| repository_root != root)?;
    let (agent_name, root_display) = (agent.name, repository_root.display());
    let finding = if agent.config_lookup == ConfigLookup::GitRoot {
        let cause = format!(
            "{agent_name} reads hooks only at the repository root, {root_display}, and will not find this project"
        );
        let fix = "make the project a separate repository, or move it to the repository root";
        Finding::new(Severity::Warning, FindingKind::Nested, cause, fix)
    } else {
        let cause = format!(
            "{agent_name} does not find this project when started at the repository root, {root_display}"
        );
        Finding::new(
            Severity::Note,
            FindingKind::Nested,
            cause,
            "start it in the project directory",
        )
    };
    // A repository rooted at the home directory tracks the user's settings, not this project.
    Some(finding.mark_personal_if(get_home_directory().is_some_and(|home| home == repository_root)))
}

pub(super) fn check_linked_worktree(root: &Path, agent: &AgentSpec) -> Option<Finding> {
    if !agent.reads_main_checkout || agent.scope() != Scope::Project {
        return None;
    }
    let (repository_root, common_directory) =
        (find_checkout_root(root)?, find_common_directory(root)?);
    let main_checkout = common_directory.parent().filter(|main_checkout| {
        *main_checkout != repository_root && common_directory.ends_with(".git")
    })?;
    let loaded_path = main_checkout
        .join(root.strip_prefix(&repository_root).ok()?)
        .join(agent.config_file);
    if fs::read(&loaded_path).ok() == fs::read(root.join(agent.config_file)).ok() {
        return None;
    }
    let cause = format!(
        "in a linked worktree {} reads the main worktree's {}, which differs from the file here",
        agent.name,
        loaded_path.display()
    );
    let fix = "make the same change in the main worktree, and run `hookboard --apply` there";
    Some(Finding::new(
        Severity::Warning,
        FindingKind::Worktree,
        cause,
        fix,
    ))
}

/// Warns if the current directory is below the project root, where some agents load no project hooks.
pub(super) fn check_current_directory(
    project: &Project,
    active_hooks: &ActiveHooks,
) -> Vec<Finding> {
    let root = project.snapshot.root_path();
    let is_in_subdirectory = dunce::canonicalize(".").is_ok_and(|current_directory| {
        current_directory != root && current_directory.starts_with(root)
    });
    let mut findings = Vec::new();
    if !is_in_subdirectory || project.scope == Scope::Global {
        return findings;
    }
    for (agent, _) in active_hooks.list_entry_files(project) {
        if agent.config_lookup == ConfigLookup::StartDirectory {
            let cause = format!(
                "{} loads none of the project's hooks when it is started in this subdirectory",
                agent.name
            );
            let fix = format!(
                "start it in {}, or use --global to add hooks that must always run",
                root.display()
            );
            findings.push(
                Finding::new(Severity::Warning, FindingKind::Subfolder, cause, fix)
                    .with_agent(agent),
            );
        }
    }
    findings
}
