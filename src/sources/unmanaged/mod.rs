//! Hooks that agents run, and that hookboard lists but does not manage: those in the `front_matter` of skills
//! and subagents, and Spec Kit's `workflow` hooks.

mod front_matter;
mod workflow;

use std::collections::BTreeSet;

use serde::Serialize;

use super::Project;
use crate::agents::{self, AgentSpec};
use crate::base::paths::to_slash_path;
use crate::base::{Error, git};
use crate::protocol::Scope;

pub use front_matter::{FrontMatterFile, FrontMatterHook, read_front_matter_files};
pub use workflow::read_workflow_groups;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum UnmanagedSource {
    FrontMatter,
    Workflow,
}

/// The hooks of one skill or subagent, or the workflow hooks of one extension.
#[derive(Clone, Debug)]
pub struct UnmanagedGroup {
    /// The path of a file with front matter, or the id of an extension.
    pub id: String,
    pub source: UnmanagedSource,
    pub scope: Scope,
    pub file: String,
    pub agents: Vec<&'static AgentSpec>,
    pub hooks: Vec<UnmanagedHook>,
    /// The reason why `file` cannot be read.
    pub error: Option<Error>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnmanagedHook {
    /// The name of the skill or subagent, or the command of a workflow hook.
    pub id: String,
    pub line: usize,
    /// The agent's name for the event, or a workflow phase such as `before_plan`.
    pub event: String,
    /// The matcher, or the `condition` of a workflow hook.
    pub matcher: Option<String>,
    /// The command line, prompt, URL or slash command.
    pub action: String,
    pub enabled: bool,
}

impl UnmanagedSource {
    pub fn get_label(self) -> &'static str {
        match self {
            Self::FrontMatter => "front matter",
            Self::Workflow => "Spec Kit workflow hooks",
        }
    }

    /// Returns a sentence that explains when the hooks run.
    pub fn get_description(self) -> &'static str {
        match self {
            Self::FrontMatter => {
                "The agent runs these hooks itself, while their skill or subagent is active."
            }
            Self::Workflow => "Spec Kit's slash commands tell the agent to run these hooks.",
        }
    }
}

impl UnmanagedGroup {
    /// Returns the error for an attempt to change a hook of this group.
    pub fn build_read_only_error(&self) -> Error {
        Error::in_file(&self.file, "hookboard does not manage these hooks").with_hint(
            match self.source {
                UnmanagedSource::FrontMatter => "edit the file",
                UnmanagedSource::Workflow => "edit the file, or disable the whole extension",
            },
        )
    }
}

impl UnmanagedHook {
    /// Formats the event, followed by the matcher if there is one.
    pub fn format_trigger(&self) -> String {
        match &self.matcher {
            Some(matcher) => format!("{} {matcher}", self.event),
            None => self.event.clone(),
        }
    }
}

/// Returns all unmanaged hooks of `project`. Planning does not need them, so they are not loaded with it.
pub fn read_unmanaged_groups(project: &Project) -> Vec<UnmanagedGroup> {
    let nested_directories = list_nested_skill_directories(project);
    let mut groups = Vec::new();
    for agent in agents::list_all() {
        let mut directories = Vec::new();
        for directory in agent.front_matter_directories {
            if project.scope == Scope::Global {
                let path = agent.expand_home_path(directory);
                directories.extend(path.as_deref().map(to_slash_path));
            } else if !directory.starts_with("~/") {
                directories.push((*directory).to_owned());
                let nested = nested_directories.iter();
                directories.extend(nested.filter(|path| path.ends_with(directory)).cloned());
            }
        }
        for directory in directories {
            let files = read_front_matter_files(&project.snapshot, &directory).into_iter();
            groups.extend(files.map(|file| build_front_matter_group(file, agent, project.scope)));
        }
    }
    let mut workflow_groups = read_workflow_groups(&project.snapshot);
    for group in &mut workflow_groups {
        let integrations = project.agents.iter().filter(|agent| agent.is_integration);
        group.agents.extend(integrations.map(|agent| agent.agent));
    }
    groups.extend(workflow_groups);
    groups
}

/// Returns the unmanaged groups of `project` that `id` names, with only the hooks that it names.
pub fn find_unmanaged_groups(project: &Project, id: &str) -> Vec<UnmanagedGroup> {
    let mut groups = read_unmanaged_groups(project);
    groups.retain_mut(|group| {
        group.hooks.retain(|hook| group.id == id || hook.id == id);
        group.id == id || !group.hooks.is_empty()
    });
    groups
}

/// Returns the skill directories in the project's subdirectories that have a tracked skill. Claude Code loads
/// these when it works on a file below their parent.
fn list_nested_skill_directories(project: &Project) -> BTreeSet<String> {
    let claude = agents::get_claude_format_agent();
    let mut directories = claude.front_matter_directories.iter();
    let (Some(directory), Some(_)) = (
        directories.find(|directory| directory.ends_with("/skills")),
        &project.snapshot.location().worktree,
    ) else {
        return BTreeSet::new();
    };
    let infix = format!("/{directory}/");
    let mut command = git::build_command(project.snapshot.root_path());
    command.args(["ls-files", "-z", "--", &format!("*{infix}*SKILL.md")]);
    String::from_utf8_lossy(&git::capture_stdout(&mut command).unwrap_or_default())
        .split_terminator('\0')
        .filter_map(|path| Some(format!("{}/{directory}", path.split_once(&infix)?.0)))
        .collect()
}

fn build_front_matter_group(
    file: FrontMatterFile,
    agent: &'static AgentSpec,
    scope: Scope,
) -> UnmanagedGroup {
    let to_unmanaged_hook = |hook: &FrontMatterHook| UnmanagedHook {
        id: file.name.clone(),
        line: hook.line,
        event: hook.event.clone(),
        matcher: hook.matcher.clone(),
        action: hook.action.clone(),
        enabled: true,
    };
    UnmanagedGroup {
        id: file.path.clone(),
        source: UnmanagedSource::FrontMatter,
        scope,
        agents: vec![agent],
        hooks: file.hooks.iter().flatten().map(to_unmanaged_hook).collect(),
        error: file.hooks.err(),
        file: file.path,
    }
}
