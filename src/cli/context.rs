//! The context that every command receives, and the resolution of its root directory and scope.

use std::path::PathBuf;

use hookboard::agents::{self, AgentSpec};
use hookboard::base::git;
use hookboard::base::{Error, ErrorKind, Result};
use hookboard::inspect::agent_detection;
use hookboard::inspect::display_path::format_scope_path;
use hookboard::plan::PlanRequest;
use hookboard::protocol::Scope;
use hookboard::sources::{self, Project};
use hookboard::staging::Change;
use hookboard::store::Snapshot;
use hookboard::store::paths::get_global_root;

use super::args::{ScopeFlags, WriteFlags};
use super::output::ConsoleOutput;

pub struct CommandContext {
    pub output: ConsoleOutput,
    pub directory: Option<PathBuf>,
    /// The flags that were given before the subcommand.
    pub top_level_write_flags: WriteFlags,
    pub top_level_scope_flags: ScopeFlags,
}

/// The root directory that a command operates on, and the scope that the user requested, if any.
pub struct CommandTarget {
    pub root: PathBuf,
    pub scope: Option<Scope>,
}

impl CommandContext {
    /// Resolves the target of a command that requires an existing project.
    pub fn resolve_project_target(&self, flags: ScopeFlags) -> Result<CommandTarget> {
        self.resolve_target(flags, || {
            sources::find_project_root(self.directory.as_deref())
        })
    }

    /// Resolves the target of a command that also works in a repository without a project.
    pub fn resolve_repository_target(&self, flags: ScopeFlags) -> Result<CommandTarget> {
        self.resolve_target(flags, || {
            let directory = self.directory.as_deref();
            let root = sources::find_or_choose_root(directory);
            let is_repository = root.as_ref().is_ok_and(|root| {
                git::find_checkout_root(root).is_some() || !sources::detect_agents(root).is_empty()
            });
            if is_repository {
                return root;
            }
            sources::find_project_root(directory).map_err(|error| match (error.kind, &error.hint) {
                (ErrorKind::NoProject, Some(hint)) => {
                    let hint =
                        format!("{hint}; use --global for hooks that run in every directory");
                    error.with_hint(hint)
                }
                _ => error,
            })
        })
    }

    /// Loads the scopes whose hooks run here: the project and then the global scope. With `--global`, or
    /// outside any project, loads only the global scope.
    pub fn load_active_scopes(&self, flags: ScopeFlags) -> Result<Vec<Project>> {
        let global_project = get_global_root()
            .ok()
            .map(|root| Project::load(Snapshot::new(&root)));
        match (self.resolve_repository_target(flags), global_project) {
            (Ok(target), Some(global_project))
                if target.root == global_project.snapshot.root_path() =>
            {
                Ok(vec![global_project])
            }
            (Ok(target), global_project) => Ok([target.load_project()]
                .into_iter()
                .chain(global_project)
                .collect()),
            (Err(error), Some(global_project))
                if error.kind == ErrorKind::NoProject && !global_project.agents.is_empty() =>
            {
                Ok(vec![global_project])
            }
            (Err(error), _) => Err(error),
        }
    }

    /// Resolves the target of a command that creates a project if none exists.
    pub fn resolve_new_project_target(&self, flags: ScopeFlags) -> Result<CommandTarget> {
        self.resolve_target(flags, || {
            sources::find_or_choose_root(self.directory.as_deref())
        })
    }

    fn resolve_target(
        &self,
        flags: ScopeFlags,
        find_root: impl FnOnce() -> Result<PathBuf>,
    ) -> Result<CommandTarget> {
        let scope = match (
            flags.selected_scope(),
            self.top_level_scope_flags.selected_scope(),
        ) {
            (Some(subcommand_scope), Some(top_level_scope))
                if subcommand_scope != top_level_scope =>
            {
                return Err(Error::new("--local and --global cannot be used together"));
            }
            (subcommand_scope, top_level_scope) => subcommand_scope.or(top_level_scope),
        };
        let root = match scope {
            Some(Scope::Global) => get_global_root()?,
            _ => find_root()?,
        };
        Ok(CommandTarget { root, scope })
    }
}

impl CommandTarget {
    pub fn load_project(&self) -> Project {
        Project::load(Snapshot::new(&self.root))
    }

    /// Returns the scope for a new hook: the requested scope, or else the scope of `project`.
    pub fn resolve_scope(&self, project: &Project) -> Scope {
        self.scope.unwrap_or(project.scope)
    }

    /// Returns the scope flag to append to a suggested command, with a leading space.
    pub fn format_scope_flag(&self) -> &'static str {
        match self.scope {
            Some(Scope::Local) => " --local",
            Some(Scope::Global) => " --global",
            _ => "",
        }
    }

    /// Formats the root-relative `path` for display. A path in the global scope starts with `~/`.
    pub fn format_display_path(&self, path: &str) -> String {
        format_scope_path(self.scope.unwrap_or(Scope::Project), path)
    }

    pub fn build_request(&self, changes: Vec<Change>) -> PlanRequest {
        PlanRequest {
            scope: self.scope,
            ..PlanRequest::from_changes(changes)
        }
    }

    /// Loads the global scope, whose hooks also run in this project. Returns `None` if a scope was
    /// requested or the target is already the global root.
    pub fn load_global_project(&self) -> Option<Project> {
        let root = get_global_root().ok()?;
        (self.scope.is_none() && root != self.root).then(|| Project::load(Snapshot::new(&root)))
    }

    /// Replaces `error` with one that suggests `--global` if the unknown `id` exists in the global scope.
    pub fn add_global_scope_hint(&self, id: &str, error: Error) -> Error {
        let is_unknown = matches!(error.kind, ErrorKind::Unknown | ErrorKind::Misspelled);
        match self.load_global_project() {
            Some(global_project)
                if is_unknown
                    && (global_project.find_group(id).is_some()
                        || global_project.find_hook(id).is_some()) =>
            {
                Error::new(format!(
                    "`{id}` has global scope and is not part of this project"
                ))
                .with_hint("add --global to change it for every directory")
            }
            _ => error,
        }
    }

    /// Returns the change that installs `requested_agents` for a new hook, or the detected agents if the
    /// scope has none. Returns no change if they are already installed.
    pub fn build_agent_changes(
        &self,
        project: &Project,
        requested_agents: &[&'static AgentSpec],
    ) -> Result<Vec<Change>> {
        let scope = self.resolve_scope(project);
        let mut agents = requested_agents.to_vec();
        let covers_scope = |agent_scope: Scope| agent_scope == scope || scope == Scope::Local;
        let has_installed_agent = project
            .agents
            .iter()
            .any(|installed| covers_scope(installed.scope));
        if agents.is_empty() && !has_installed_agent && project.fatal_errors.is_empty() {
            agents = agent_detection::detect_used_agents(&self.root, scope);
            if agents.is_empty() {
                return Err(build_no_agent_error());
            }
        }
        // A scope that shares Claude Code's hooks evidently uses it, so a new hook must cover it.
        let hook_file = project.find_hook_file(scope);
        let is_shared = hook_file.is_some_and(|hook_file| !hook_file.shared_files.is_empty());
        let native_agent = agents::get_claude_format_agent();
        if is_shared && requested_agents.is_empty() && !agents.contains(&native_agent) {
            agents.push(native_agent);
        }
        agents.retain(|agent| {
            !project
                .find_installed_agent(agent)
                .is_some_and(|existing| covers_scope(existing.scope))
        });
        if agents.is_empty() {
            return Ok(Vec::new());
        }
        Ok(vec![Change::AddAgents { scope, agents }])
    }
}

pub fn build_no_agent_error() -> Error {
    let keys: Vec<&str> = agents::list_all().iter().map(|agent| agent.key).collect();
    Error::new("no agent configuration directory found").with_hint(format!(
        "select an agent with `--agent`: {}",
        keys.join(", ")
    ))
}
