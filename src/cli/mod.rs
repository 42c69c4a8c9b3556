//! The command-line interface. `commands` has one module for each command or group of related commands,
//! `output` renders text and JSON, and `write` previews, confirms and writes a plan. The help, shell
//! completions, man page and command reference are generated from the clap definitions.

mod args;
mod commands;
mod context;
mod help;
pub mod hook_command;
mod output;
#[cfg(test)]
mod reference_tests;
mod write;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{ColorChoice, Parser, Subcommand};
use hookboard::agents::AgentSpec;
use hookboard::base::{Error, Result};

use args::{AgentFilterArgs, ScopeFlags, WriteFlags};
use commands::{
    agents, apply, approve, completions_and_man, demo, doctor, hook, hook_tests, init, log, new,
    overrides, packages, replay, run, schema, share, show, status, toggle, trial, undo,
};
use context::{CommandContext, CommandTarget};
use output::ConsoleOutput;

/// The command succeeded, and found nothing to report.
const EXIT_SUCCESS: u8 = 0;
/// Changes are pending, or problems were found.
const EXIT_CHECK_FAILED: u8 = 1;
/// The command failed.
const EXIT_ERROR: u8 = 2;

/// View, toggle, review and apply the lifecycle hooks of your coding agents.
///
/// Without a command, opens the terminal UI, or prints the status if there is no terminal. Nothing
/// is written without --apply or a confirmation.
///
/// Exit codes: 0 success, 1 changes pending or problems found, 2 error.
#[derive(Parser)]
#[command(name = "hookboard", version, max_term_width = 100)]
#[command(after_help = "Examples:
  hookboard demo                Explore a sample project
  hookboard new tests --event stop --run 'cargo test'
  hookboard --diff              Show what would change
  hookboard --apply             Bring every agent's hooks up to date
  hookboard --check             In CI: fail if a hook would not run")]
struct Cli {
    #[command(subcommand)]
    command: Option<CliCommand>,
    #[command(flatten)]
    agent_filter: AgentFilterArgs,
    #[command(flatten)]
    write_flags: WriteFlags,
    #[command(flatten)]
    scope_flags: ScopeFlags,
    /// The project directory [default: SPECIFY_INIT_DIR, else the nearest enclosing project]
    #[arg(
        short = 'C',
        value_name = "DIR",
        global = true,
        help_heading = "Any command"
    )]
    directory: Option<PathBuf>,
    /// Print JSON, and never prompt
    #[arg(long, global = true, help_heading = "Any command")]
    json: bool,
    /// When to use colour; `auto` honours NO_COLOR
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    #[arg(global = true, help_heading = "Any command")]
    color: ColorChoice,
}

#[derive(Subcommand)]
enum CliCommand {
    Status(status::StatusArgs),
    Show(show::ShowArgs),
    Log(log::LogArgs),
    Doctor(doctor::DoctorArgs),
    Try(trial::TryArgs),
    Test(hook_tests::TestArgs),
    Replay(replay::ReplayArgs),
    New(new::NewArgs),
    Share(share::ShareArgs),
    Add(packages::AddArgs),
    Update(packages::UpdateArgs),
    Remove(packages::RemoveArgs),
    #[command(flatten)]
    Preset(commands::presets::PresetCommand),
    Enable(toggle::EnableArgs),
    Disable(toggle::DisableArgs),
    Override(overrides::OverrideArgs),
    Approve(approve::ApproveArgs),
    Undo(undo::UndoArgs),
    Teardown(apply::TeardownArgs),
    Deinit(init::DeinitArgs),
    Init(init::InitArgs),
    Run(run::RunArgs),
    Demo(demo::DemoArgs),
    Agents(agents::AgentsArgs),
    Hook(hook::HookArgs),
    Schema(schema::SchemaArgs),
    Completions(completions_and_man::CompletionsArgs),
    Man(completions_and_man::ManArgs),
}

impl CliCommand {
    fn accepts_scope_flags(&self) -> bool {
        use CliCommand::*;
        !matches!(
            self,
            Override(_)
                | Approve(_)
                | Preset(_)
                | Init(_)
                | Run(_)
                | Deinit(_)
                | Demo(_)
                | Agents(_)
                | Hook(_)
                | Schema(_)
                | Completions(_)
                | Man(_)
        )
    }

    fn run_command(self, context: &CommandContext) -> Result<u8> {
        match self {
            Self::Status(args) => args.run_command(context),
            Self::Show(args) => args.run_command(context),
            Self::Try(args) => args.run_command(context),
            Self::Test(args) => args.run_command(context),
            Self::Replay(args) => args.run_command(context),
            Self::Log(args) => args.run_command(context),
            Self::Doctor(args) => args.run_command(context),
            Self::New(args) => args.run_command(context),
            Self::Share(args) => args.run_command(context),
            Self::Add(args) => args.run_command(context),
            Self::Preset(command) => command.run_command(context),
            Self::Update(args) => args.run_command(context),
            Self::Remove(args) => args.run_command(context),
            Self::Enable(args) => args.run_command(context),
            Self::Disable(args) => args.run_command(context),
            Self::Override(args) => args.run_command(context),
            Self::Approve(args) => args.run_command(context),
            Self::Undo(args) => args.run_command(context),
            Self::Teardown(args) => args.run_command(context),
            Self::Init(args) => args.run_command(context),
            Self::Run(args) => args.run_command(context),
            Self::Deinit(args) => args.run_command(context),
            Self::Demo(args) => args.run_command(context),
            Self::Agents(args) => Ok(args.run_command(context)),
            Self::Hook(args) => args.run_command(context),
            Self::Schema(args) => Ok(args.run_command(context)),
            Self::Completions(args) => Ok(args.run_command(context)),
            Self::Man(args) => args.run_command(context),
        }
    }
}

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| exit_with_clap_error(error));
    let context = CommandContext {
        output: ConsoleOutput::new(cli.json, cli.color),
        directory: cli.directory.clone(),
        top_level_write_flags: cli.write_flags,
        top_level_scope_flags: cli.scope_flags,
    };
    ExitCode::from(
        dispatch_command(&context, cli)
            .unwrap_or_else(|command_error| context.output.report_failure(&[command_error])),
    )
}

fn exit_with_clap_error(mut error: clap::Error) -> ! {
    if error.kind() == ErrorKind::DisplayHelp {
        // The grouped command list is built only when help is requested, to keep startup fast.
        error = help::build_grouped_help()
            .try_get_matches()
            .err()
            .unwrap_or(error);
    }
    if error.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
        let text = error.render().to_string();
        let lines = text.lines().take_while(|line| !line.is_empty());
        let cause = lines.map(str::trim).collect::<Vec<_>>().join(" ");
        let mut json_error = Error::new(cause.trim_start_matches("error: "));
        if let Some((cause, hint)) = json_error.cause.split_once(" hint: ") {
            json_error = Error::new(cause).with_hint(hint);
        }
        ConsoleOutput::new(true, ColorChoice::Never)
            .print_json(&serde_json::json!({"problems": [json_error]}));
    }
    error.exit()
}

fn dispatch_command(context: &CommandContext, cli: Cli) -> Result<u8> {
    let selected_agents = cli.agent_filter.agents;
    let Some(command) = cli.command else {
        if cli.write_flags == WriteFlags::default() {
            return run_default_command(
                context,
                &context.resolve_repository_target(cli.scope_flags)?,
                &selected_agents,
            );
        }
        return apply::run_apply(context, &selected_agents);
    };
    if !selected_agents.is_empty() {
        let error = Error::new("`--agent` cannot be used before the command");
        return Err(error.with_hint("move it after the command"));
    }
    if let Some(scope) = cli.scope_flags.selected_scope()
        && !command.accepts_scope_flags()
    {
        return Err(Error::new(format!(
            "this command does not accept --{scope}"
        )));
    }
    command.run_command(context)
}

/// Runs `hookboard` without a subcommand: opens the UI on a terminal, and otherwise prints the status.
fn run_default_command(
    context: &CommandContext,
    target: &CommandTarget,
    selected_agents: &[&'static AgentSpec],
) -> Result<u8> {
    if context.output.is_interactive() {
        crate::tui::run_ui(
            &target.root,
            selected_agents.first().copied(),
            context.output.has_stdout_color,
        )
    } else {
        status::print_status(context, target, selected_agents)
    }
}
