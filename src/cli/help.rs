//! The top-level help, which lists the subcommands in groups. clap only supports a single list.

use std::fmt::Write;

use clap::{Command, CommandFactory};

use super::Cli;
use super::output::BOLD;

pub const COMMAND_GROUPS: [(&str, &[&str]); 8] = [
    ("Inspect", &["status", "show", "log", "doctor"]),
    ("Test", &["try", "test", "replay"]),
    ("Add hooks", &["new", "share", "add", "update", "remove"]),
    ("Presets", &["presets", "exec", "notify", "record"]),
    ("Configure", &["enable", "disable", "override", "approve"]),
    ("Revert", &["undo", "teardown", "deinit"]),
    ("Spec Kit", &["init", "run"]),
    (
        "Reference",
        &["demo", "agents", "hook", "schema", "completions", "man"],
    ),
];

pub fn build_grouped_help() -> Command {
    let command = Cli::command();
    let heading_style = BOLD.underline();
    let mut command_list = String::new();
    for (title, names) in COMMAND_GROUPS {
        let _ = writeln!(command_list, "{heading_style}{title}:{heading_style:#}");
        for subcommand in names
            .iter()
            .filter_map(|name| command.find_subcommand(name))
        {
            let (name, about) = (
                subcommand.get_name(),
                subcommand.get_about().unwrap_or_default(),
            );
            let _ = writeln!(command_list, "  {BOLD}{name:<12}{BOLD:#} {about}");
        }
        command_list.push('\n');
    }
    apply_compact_layout(command).help_template(format!(
        "{{about-with-newline}}\n{{usage-heading}} {{usage}}\n\n{command_list}\
         {heading_style}Options:{heading_style:#}\n{{options}}{{after-help}}"
    ))
}

/// Moves each long description to `about`, recursively. With a `long_about`, clap would print three
/// lines for each flag.
fn apply_compact_layout(command: Command) -> Command {
    let command = match command.get_long_about().cloned() {
        Some(long_about) => command.about(long_about).long_about(None),
        None => command,
    };
    command.mut_subcommands(apply_compact_layout)
}
