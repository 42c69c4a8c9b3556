//! The `new` command, which creates a hook in a hook file, or an extension from a template.

use clap::ArgGroup;
use hookboard::agents::AgentSpec;
use hookboard::base::{Error, Result, limits};
use hookboard::model::HookFields;
use hookboard::packages;
use hookboard::plan::Plan;
use hookboard::protocol::{Event, Scope};
use hookboard::routes::Grid;
use hookboard::sources::Project;
use hookboard::sources::inline::{ACTION_KEYS, validate_hook_id};
use hookboard::sources::presets::find_preset;
use hookboard::staging::Change;
use serde_json::Value;

use crate::cli::args::{NewAgentArgs, ScopeFlags, WriteFlags, build_event_parser};
use crate::cli::context::{CommandContext, CommandTarget};
use crate::cli::output::{TextBuffer, YELLOW, grid};
use crate::cli::write::WriteCommand;

/// Create a hook, a rule or an extension
///
/// A hook has an action and optional conditions, which must all hold. In a condition that is repeated, any
/// pattern may match, and a leading `!` marks an exception. The hook is added to hookboard.yml, and a project
/// is created if none exists. Without an action, this creates a working Spec Kit extension from a template.
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  hookboard new tests --event stop --run 'cargo test --quiet' --timeout 300
  hookboard new format --event post_tool_use --matcher 'Edit|Write' \
    --path '*.py' --run 'ruff format "$@"'
  hookboard new pnpm --command 'npm install' --deny 'Use pnpm.'
  hookboard new schema --path /migrations/ --ask 'Migrations are append-only.'
  hookboard new format --use ruff --path '/src/**/*.py'
  hookboard new ping --event notification --run 'notify-send Agent' --global
  hookboard new my-guard --apply"#)]
#[command(group(ArgGroup::new("action").args(ACTION_KEYS)))]
#[command(group(ArgGroup::new("hook").args(ACTION_KEYS).arg("preset").multiple(true)))]
#[command(group(ArgGroup::new("trigger").args(["event", "commands", "preset"]).multiple(true)))]
pub struct NewArgs {
    /// The id of the hook or extension: letters, digits and hyphens
    id: String,
    /// The event at which the hook runs; `hookboard agents` lists the events [default with --command or a
    /// message: pre_tool_use]
    #[arg(long, value_name = "NAME", value_parser = build_event_parser(), requires = "hook")]
    #[arg(hide_possible_values = true)]
    event: Option<Event>,
    /// The shell command to run; a non-zero exit code is a deny
    #[arg(long, value_name = "LINE", requires = "trigger")]
    run: Option<String>,
    /// Deny the call with this reason
    #[arg(long, value_name = "MESSAGE")]
    deny: Option<String>,
    /// Ask the user to confirm the call, with this reason
    #[arg(long, value_name = "MESSAGE")]
    ask: Option<String>,
    /// Give the model this text
    #[arg(long, value_name = "MESSAGE")]
    context: Option<String>,
    /// Take the other keys from this preset; `hookboard presets` lists them
    #[arg(long = "use", value_name = "PRESET")]
    preset: Option<String>,
    /// Only for these tools, such as 'Edit|Write'
    #[arg(long, requires = "hook")]
    matcher: Option<String>,
    /// Only for shell commands that match this pattern, such as 'git push'; can be repeated
    #[arg(
        long = "command",
        alias = "commands",
        value_name = "PATTERN",
        requires = "hook"
    )]
    commands: Vec<String>,
    /// Only for files that match this .gitignore pattern, passed to the command as "$@"; can be repeated
    #[arg(
        long = "path",
        alias = "paths",
        value_name = "PATTERN",
        requires = "hook"
    )]
    paths: Vec<String>,
    /// Only if the written text or the prompt matches this regular expression; can be repeated
    #[arg(
        long,
        value_name = "REGEX",
        requires = "hook",
        allow_hyphen_values = true
    )]
    text: Vec<String>,
    /// Only on branches that match this pattern, such as 'release/*'; can be repeated
    #[arg(
        long = "branch",
        alias = "branches",
        value_name = "PATTERN",
        requires = "hook"
    )]
    branches: Vec<String>,
    /// The command's working directory, relative to the project root
    #[arg(long, value_name = "DIR", requires = "hook")]
    cwd: Option<String>,
    /// The hook's timeout in seconds
    #[arg(
        long,
        value_name = "SECONDS",
        requires = "hook",
        allow_negative_numbers = true
    )]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=limits::MAX_TIMEOUT_SECONDS))]
    timeout: Option<u64>,
    #[command(flatten)]
    agent_args: NewAgentArgs,
    #[command(flatten)]
    write_flags: WriteFlags,
    #[command(flatten)]
    scope_flags: ScopeFlags,
}

/// A flag, the key that it sets in hookboard.yml, and its value.
type FlagValue = (&'static str, &'static str, Value);

impl NewArgs {
    pub fn run_command(self, context: &CommandContext) -> Result<u8> {
        let target = context.resolve_new_project_target(self.scope_flags)?;
        let mut writer = WriteCommand::new(context, &target, self.write_flags);
        let flag_values = self.collect_flag_values();
        if flag_values.is_empty() {
            return self.scaffold_extension(&target, writer);
        }
        validate_hook_id(&self.id)?;
        if self.run.as_ref().is_some_and(|line| line.trim().is_empty()) {
            return Err(Error::new("--run: the command is empty").with_hint("pass a shell command"));
        }
        writer.success_message = format!(
            "Try it with `hookboard try {}{}`.",
            self.format_trial_arguments(),
            target.format_scope_flag()
        );
        let render_header = |buffer: &mut TextBuffer, plan: &Plan| {
            grid::render_unsupported_hooks(buffer, &plan.project, &self.id);
            if self.agent_args.agents.is_empty() {
                render_uninstalled_agents(buffer, &plan.project);
            }
        };
        writer.render_header = Some(&render_header);
        writer.run_request(&|project| {
            let mut changes = target.build_agent_changes(project, &self.agent_args.agents)?;
            let scope = target.resolve_scope(project);
            self.validate_flag_values(project, scope, &flag_values)?;
            let mut flag_values = flag_values.clone();
            let other_keys = Vec::from_iter(
                self.iter_other_agents(project, scope)
                    .map(|agent| agent.key),
            );
            if !other_keys.is_empty() {
                flag_values.push(("--agent", "except", other_keys.into()));
            }
            changes.push(self.build_change(scope, &flag_values));
            Ok(target.build_request(changes))
        })
    }

    /// Returns the agents that would run a hook of `scope` although `--agent` names only others.
    fn iter_other_agents(
        &self,
        project: &Project,
        scope: Scope,
    ) -> impl Iterator<Item = &'static AgentSpec> {
        let requested = &self.agent_args.agents;
        let installed_agents = project.agents.iter();
        installed_agents
            .filter(move |installed| installed.scope == scope || scope == Scope::Local)
            .map(|installed| installed.agent)
            .filter(|agent| !requested.is_empty() && !requested.contains(agent))
    }

    /// Returns the arguments of `hookboard try` for a call that the new hook applies to.
    fn format_trial_arguments(&self) -> String {
        let preset = self.preset.as_ref().and_then(|name| find_preset(name).ok());
        let preset_event =
            preset.and_then(|preset| preset.hook.get("event")?.as_str()?.parse().ok());
        let event = self.event.or(preset_event).unwrap_or(Event::PreToolUse);
        let has_paths = !self.paths.is_empty()
            || preset.is_some_and(|preset| preset.hook.contains_key("paths"));
        let input_flag = match event.is_tool_event() {
            true if !self.commands.is_empty() => " --shell COMMAND",
            true if has_paths || !self.text.is_empty() => " --edit FILE",
            _ => "",
        };
        format!("{event}{input_flag}")
    }

    fn collect_flag_values(&self) -> Vec<FlagValue> {
        let to_list = |patterns: &[String]| (!patterns.is_empty()).then_some(patterns).into();
        let mut flag_values: Vec<FlagValue> = vec![
            ("--use", "use", self.preset.clone().into()),
            ("--event", "event", self.event.map(Event::as_str).into()),
            ("--run", "run", self.run.clone().into()),
            ("--deny", "deny", self.deny.clone().into()),
            ("--ask", "ask", self.ask.clone().into()),
            ("--context", "context", self.context.clone().into()),
            ("--matcher", "matcher", self.matcher.clone().into()),
            ("--command", "commands", to_list(&self.commands)),
            ("--path", "paths", to_list(&self.paths)),
            ("--text", "text", to_list(&self.text)),
            ("--branch", "branches", to_list(&self.branches)),
            ("--cwd", "cwd", self.cwd.clone().into()),
            ("--timeout", "timeout", self.timeout.into()),
        ];
        flag_values.retain(|(_, _, value)| !value.is_null());
        flag_values
    }

    fn build_change(&self, scope: Scope, flag_values: &[FlagValue]) -> Change {
        let fields = flag_values
            .iter()
            .map(|(_, key, value)| ((*key).to_owned(), value.clone()));
        Change::CreateHook {
            scope,
            id: self.id.clone(),
            fields: HookFields::from_iter(fields),
        }
    }

    /// Validates `flag_values` by staging the new hook. The parser's error would refer to a line that is
    /// never written, so the flags are added one at a time to find the invalid one.
    fn validate_flag_values(
        &self,
        project: &Project,
        scope: Scope,
        flag_values: &[FlagValue],
    ) -> Result<()> {
        let try_staging = |flag_values: &[FlagValue]| {
            project
                .with_changes(&[self.build_change(scope, flag_values)])
                .map(drop)
        };
        if try_staging(flag_values).is_ok() {
            return Ok(());
        }
        // If staging fails even for a valid hook, the error is in the id or the project.
        let default_event: FlagValue = ("--event", "event", Event::PreToolUse.as_str().into());
        try_staging(&[default_event.clone(), ("--run", "run", "exit 0".into())])?;
        let mut staged_values = Vec::from_iter(self.preset.is_none().then_some(default_event));
        for flag_value @ (flag, key, _) in flag_values {
            staged_values.push(flag_value.clone());
            let has_action = *key != "event" || self.preset.is_some();
            if has_action && let Err(Error { cause, hint, .. }) = try_staging(&staged_values) {
                return Err(Error {
                    hint,
                    ..Error::new(format!("{flag}: {cause}"))
                });
            }
        }
        Ok(())
    }

    fn scaffold_extension(
        &self,
        target: &CommandTarget,
        mut writer: WriteCommand<'_>,
    ) -> Result<u8> {
        let package = packages::scaffold_extension(&self.id)?;
        let scope = target.scope.unwrap_or_default();
        let directory = package.get_install_directory(&target.load_project(), scope);
        let change = Change::add_package_to_scope(scope, package);
        writer.success_message = format!(
            "Edit it in {}/, and see it deny a command:\n  \
             hookboard try pre_tool_use --shell 'git commit --no-verify'{}",
            target.format_display_path(&directory),
            target.format_scope_flag()
        );
        writer.run_request(&|project| {
            if project.snapshot.root_path().join(&directory).exists() {
                return Err(
                    Error::in_file(&directory, "already exists").with_hint("choose another id")
                );
            }
            let mut changes = target.build_agent_changes(project, &self.agent_args.agents)?;
            changes.push(change.clone());
            let mut other_agents = self.iter_other_agents(project, scope).peekable();
            if other_agents.peek().is_some() {
                let staged_project = project.with_changes(&changes)?;
                for agent in other_agents {
                    let hooks = staged_project
                        .iter_hooks()
                        .filter(|hook| hook.matches_id(&self.id));
                    changes.extend(hooks.map(|hook| Change::SetCellEnabled {
                        agent,
                        event: hook.event,
                        id: hook.id.clone(),
                        enabled: false,
                    }));
                }
            }
            Ok(target.build_request(changes))
        })
    }
}

/// Warns about each agent that has user-defined hooks but is not installed, and so does not get the new hook.
fn render_uninstalled_agents(buffer: &mut TextBuffer, project: &Project) {
    for agent in Grid::new(project).columns {
        if project.find_installed_agent(agent).is_none() {
            let (name, key) = (agent.name, agent.key);
            let text = format!(
                "{name} is not one of the configured agents. Add `{key}` to `agents` in the hook file."
            );
            buffer.append_blank_line().append_wrapped(YELLOW, text);
        }
    }
}
