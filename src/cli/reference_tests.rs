//! Tests that `docs/commands.md` and the help groups match the clap definitions.

use std::fmt::Write;

use clap::{Arg, Command, CommandFactory};

use super::Cli;
use super::help::COMMAND_GROUPS;

/// Flags that many commands share. Only the top-level section describes them.
const SHARED_FLAGS: [(&[&str], &str); 2] = [
    (
        &["apply", "diff", "check", "keep_going"],
        "`--apply`, `--diff`, `--check`, `--keep-going`",
    ),
    (&["local", "global"], "`--local`, `--global`"),
];

fn render_command_section(command: &Command, markdown: &mut String, is_top_level: bool) {
    let usage = command.clone().render_usage().to_string();
    let name = command.get_bin_name().unwrap_or("hookboard");
    writeln!(
        markdown,
        "\n## {name}\n\n    {}\n",
        usage.trim_start_matches("Usage: ")
    )
    .unwrap();
    let about = command
        .get_long_about()
        .or(command.get_about())
        .unwrap()
        .to_string();
    for paragraph in about.split("\n\n") {
        writeln!(markdown, "{}.\n", paragraph.trim_end_matches('.')).unwrap();
    }
    let mut arguments: Vec<&Arg> = command
        .get_arguments()
        .filter(|arg| arg.get_id() != "help")
        .collect();
    let mut shared_flags = Vec::new();
    if !is_top_level {
        for (ids, flags) in SHARED_FLAGS {
            if arguments.iter().any(|arg| arg.get_id() == ids[0]) {
                shared_flags.push(flags);
            }
            arguments.retain(|arg| !arg.is_global_set() && !ids.contains(&arg.get_id().as_str()));
        }
    }
    if !arguments.is_empty() {
        markdown.push_str("| Argument | Meaning |\n|---|---|\n");
        for arg in arguments {
            writeln!(markdown, "| `{arg}` | {} |", format_argument_help(arg)).unwrap();
        }
        markdown.push('\n');
    }
    if !shared_flags.is_empty() {
        writeln!(markdown, "Also takes {}.\n", shared_flags.join(", ")).unwrap();
    }
    let examples = command
        .get_after_help()
        .expect("every command has examples");
    for line in examples.to_string().lines().skip(1) {
        writeln!(markdown, "  {line}").unwrap();
    }
    for subcommand in command.get_subcommands() {
        render_command_section(subcommand, markdown, false);
    }
}

fn format_argument_help(arg: &Arg) -> String {
    let mut help = arg.get_help().unwrap().to_string().replace('|', "\\|");
    let values = arg.get_possible_values();
    let values: Vec<String> = values
        .iter()
        .map(|value| format!("`{}`", value.get_name()))
        .collect();
    if !values.is_empty() && !arg.is_hide_possible_values_set() {
        write!(help, ": {}", values.join(", ")).unwrap();
    }
    if let Some(default) = arg.get_default_values().first()
        && arg.get_action().takes_values()
    {
        write!(help, " [default: {}]", default.to_string_lossy()).unwrap();
    }
    help
}

#[test]
fn command_reference_is_up_to_date() {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let mut markdown = "# Commands\n\n".to_owned();
    markdown += "<!-- Generated from the help by `UPDATE_DOCS=1 cargo test`. -->\n";
    render_command_section(&command, &mut markdown, true);
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &markdown).unwrap();
    }
    let file_contents = std::fs::read_to_string(path).unwrap();
    assert!(
        file_contents.lines().eq(markdown.lines()),
        "run `UPDATE_DOCS=1 cargo test`"
    );
}

#[test]
fn every_command_is_in_one_help_group() {
    let command = Cli::command();
    let grouped_names = COMMAND_GROUPS
        .iter()
        .flat_map(|(_, names)| names.iter().copied());
    let subcommand_names: Vec<&str> = command.get_subcommands().map(Command::get_name).collect();
    assert_eq!(grouped_names.collect::<Vec<_>>(), subcommand_names);
}
