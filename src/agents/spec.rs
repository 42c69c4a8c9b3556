//! [`AgentSpec`]: the static properties of an agent.

use std::fmt;
use std::sync::LazyLock;

use serde_json::Value;

use super::claude_entry_skip::ClaudeEntrySkip;
use super::config_files::{FileRole, OtherConfigFile};
use super::entry::{EntryContext, LauncherForm};
use super::properties::AgentProperties;
use super::trust::{ApprovalRequirement, TrustRequirement};
use crate::edit::Format;
use crate::protocol::{Dialect, Event, EventDialect};

/// The structure of the hooks in an agent's configuration file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookLayout {
    /// `Event: [{matcher, hooks: [entry]}]`
    Grouped,
    /// `event: [entry]`
    Flat,
    /// A single list in which each entry names its event under the key `type`.
    Typed,
    /// A source file that hookboard generates entirely. specify registers its own plugin in
    /// `plugin_list_file`, unless that is empty.
    Plugin { plugin_list_file: &'static str },
}

/// Where the agent searches for the project's configuration file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConfigLookup {
    /// Only in the directory in which the agent was started.
    StartDirectory,
    /// Only at the root of the git checkout, which is also the working directory of the hooks.
    GitRoot,
    /// In the start directory and its ancestors. Hooks may run in a subdirectory of the project.
    Upward,
}

/// How an agent spec was verified.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VerificationBasis {
    /// The live test suite runs these comma-separated versions.
    TestedVersions(String),
    Documentation,
}

/// A setting that disables all of an agent's hooks. Paths that start with `~/` are in the home directory.
pub struct DisableSetting {
    pub files: &'static [&'static str],
    pub key_path: &'static [&'static str],
    pub disabling_value: bool,
}

/// A setting that lists the names of disabled hooks.
#[derive(Clone)]
pub struct DisabledHookList {
    pub files: &'static [&'static str],
    pub key_path: &'static [&'static str],
}

/// A setting of an editor that must be on for the agent in that editor to run Claude Code's settings.
#[derive(Clone)]
pub struct EditorSetting {
    pub editor_name: &'static str,
    pub file: &'static str,
    pub key: &'static str,
}

#[derive(Clone)]
pub struct AgentSpec {
    /// Spec Kit's identifier for the agent.
    pub key: &'static str,
    pub name: &'static str,
    /// The name for a column that is too narrow for the first word of `key`. The default is that word.
    pub short_name: &'static str,
    pub properties: &'static AgentProperties,
    /// The command that starts the agent.
    pub program: &'static str,
    /// A limitation that users should know about.
    pub caveat: Option<&'static str>,

    pub config_file: &'static str,
    /// The role of `config_file`. See [`AgentSpec::with_config_file`].
    pub file_role: FileRole,
    pub other_config_files: &'static [OtherConfigFile],
    pub layout: HookLayout,
    /// The source of the agent's plugin modules, which are appended to the module that all plugins share.
    pub plugin_modules: &'static [&'static str],
    /// The key that contains the hooks, or `None` if they are at the root of the file.
    pub hooks_key: Option<&'static str>,
    /// Overrides `hooks_key` for the files in `other_config_files`.
    pub other_files_hooks_key: Option<&'static str>,
    /// Whether the file must contain `"version": 1`.
    pub requires_version_key: bool,
    /// Builds a managed entry.
    pub build_entry: fn(&EntryContext<'_>) -> Value,
    /// The key of the POSIX command line in an entry.
    pub command_key: &'static str,
    /// The key and the JSON value with which a stop payload shows that no stop of the turn has been denied.
    pub first_stop_field: Option<(&'static str, &'static str)>,
    pub config_lookup: ConfigLookup,
    /// Whether specify also writes this agent's hooks, and therefore lists the file in its manifest.
    pub has_specify_events: bool,

    /// Built on first use, because a guard needs only the paths of all agents.
    pub dialect: &'static LazyLock<Dialect>,
    /// Maps normalized argument names to the agent's names in sample calls. The default is snake_case.
    pub(super) argument_spellings: &'static [(&'static str, &'static str)],
    /// Set if the agent misreads the hooks in Claude Code's project files.
    pub claude_entry_skip: Option<ClaudeEntrySkip>,
    pub claude_import_setting: Option<EditorSetting>,
    /// Whether a headless run shows neither a notice nor standard error, so that only the model can relay one.
    pub hides_headless_notices: bool,
    /// Whether any event fires after a failed tool call.
    pub runs_hooks_after_failure: bool,

    /// Paths whose existence shows that a project uses this agent, besides the directory of `config_file`.
    pub detection_paths: &'static [&'static str],
    /// The directories in which specify installs this agent's slash commands or skills.
    pub command_directories: &'static [&'static str],
    /// The directories of skills, subagents and commands whose front matter can declare hooks. Paths that
    /// start with `~/` are in the home directory.
    pub front_matter_directories: &'static [&'static str],
    /// Other project files that can contain hooks. `*` matches any file name.
    pub sibling_files: &'static [&'static str],
    /// User-level files that can contain hooks, besides the file with the managed entries.
    pub global_sibling_files: &'static [&'static str],
    /// A sibling file whose hooks the agent reads only for events that are absent from `config_file`.
    pub shadowed_file: Option<&'static str>,
    pub allows_comments: bool,
    pub allows_trailing_commas: bool,
    /// Whether the agent ignores a file that is behind a symbolic link, has a byte order mark or has one invalid
    /// entry, and removes comments without regard to strings.
    pub has_strict_loader: bool,
    /// All valid event names, if an unknown name makes the agent ignore the whole file.
    pub known_events: Option<&'static [&'static str]>,
    /// Whether the agent reads the main checkout's file when it runs in a linked worktree.
    pub reads_main_checkout: bool,
    /// Whether the `env` map of the agent's settings replaces variables, including `PATH`, for its hooks.
    pub has_settings_env: bool,
    /// Whether it reads the main checkout's personal file there, although it reads the worktree's project file.
    pub reads_main_personal_file: bool,
    /// Whether a headless session fires the stop event, but no prompt event.
    pub omits_headless_prompt: bool,
    pub disable_settings: &'static [DisableSetting],
    pub disabled_hook_list: Option<DisabledHookList>,
    pub trust: Option<TrustRequirement>,
    pub approval: Option<ApprovalRequirement>,
}

impl AgentSpec {
    /// Creates a spec with the most common values, which each agent overrides as needed.
    pub(super) fn new(
        properties: &'static AgentProperties,
        name: &'static str,
        config_file: &'static str,
    ) -> Self {
        let key = properties.key;
        Self {
            key,
            name,
            short_name: key.split('-').next().unwrap_or(key),
            properties,
            program: key,
            caveat: None,
            config_file,
            file_role: FileRole::Project,
            other_config_files: &[],
            layout: HookLayout::Grouped,
            plugin_modules: &[],
            hooks_key: Some("hooks"),
            other_files_hooks_key: None,
            requires_version_key: false,
            build_entry: |context| {
                context.build_default_entry(context.select_command(
                    EntryContext::format_sh_and_powershell_command,
                    LauncherForm::Direct,
                ))
            },
            command_key: "command",
            first_stop_field: Some(("stop_hook_active", "false")),
            config_lookup: ConfigLookup::StartDirectory,
            has_specify_events: true,
            dialect: Box::leak(Box::new(LazyLock::new(properties.build_dialect))),
            argument_spellings: &[],
            claude_entry_skip: None,
            claude_import_setting: None,
            hides_headless_notices: false,
            runs_hooks_after_failure: true,
            detection_paths: &[],
            command_directories: &[],
            front_matter_directories: &[],
            sibling_files: &[],
            global_sibling_files: &[],
            shadowed_file: None,
            allows_comments: true,
            allows_trailing_commas: true,
            has_strict_loader: false,
            known_events: None,
            reads_main_checkout: false,
            has_settings_env: false,
            reads_main_personal_file: false,
            omits_headless_prompt: false,
            disable_settings: &[],
            disabled_hook_list: None,
            trust: None,
            approval: None,
        }
    }

    /// Returns the dialect of `event`, or `None` if the agent does not support the event.
    pub fn get_event_dialect(&self, event: Event) -> Option<&EventDialect> {
        self.dialect.events.get(&event)
    }

    pub fn resolve_native_event(&self, native_event: &str) -> Option<Event> {
        let mut events = self.dialect.events.iter();
        events
            .find(|(_, event_dialect)| {
                event_dialect
                    .native_events
                    .iter()
                    .any(|native| native == native_event)
            })
            .map(|(event, _)| *event)
    }

    /// Returns the format of `config_file`, or `None` for a plugin.
    pub fn file_format(&self) -> Option<Format> {
        Format::from_path(self.config_file)
    }

    /// Returns the key with which Spec Kit marks a generated entry.
    pub fn specify_marker(&self) -> &'static str {
        if self.file_format() == Some(Format::Toml) {
            "speckit_marker"
        } else {
            "__speckit_event__"
        }
    }

    /// Returns whether the payload of `event` can identify a subagent.
    pub fn has_subagent_info(&self, event: Event) -> bool {
        self.get_event_dialect(event)
            .is_some_and(|event_dialect| event_dialect.reports_subagent_type)
    }
}

impl PartialEq for AgentSpec {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

impl Eq for AgentSpec {}

impl fmt::Debug for AgentSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.key)
    }
}
