//! Extracts the commands and scripts that a shell or a wrapper program such as `sudo` runs.

use std::path::PathBuf;
use std::rc::Rc;

use super::command::{ExecutionHost, ShellCommand, extract_operands, matches_option, takes_value};
use super::environment::parse_assignment;
use super::wildcard::is_in_word_list;
use super::{AnalysisError, UNKNOWN_PLACEHOLDER, find, xargs};
use crate::base::const_text::{TableRow, include_table};

const SHELL_PROGRAMS: &str = "sh bash zsh dash ash ksh fish su runuser sg script";
const DIRECTORY_OPTIONS: &str = "-C --chdir --directory --dir --cwd --working-directory";
/// Subcommands of package managers that are named like file commands.
const PACKAGE_SUBCOMMANDS: &str = "rm install ln unlink patch env view";
const MAX_TMUX_COMMAND_COUNT: usize = 30;

/// One wrapper per line, in `|`-separated columns: the program names; the required subcommands, with `,`
/// between alternatives; the options that take a value; and flags (see [`WrapperSpec::parse`]).
static WRAPPER_TABLE: &[TableRow] = include_table!("wrappers.txt", b'|');

pub enum NestedInvocation {
    Command(ShellCommand),
    NestedScript(NestedScript),
}

pub struct NestedScript {
    pub text: String,
    pub cwd: PathBuf,
    pub host: ExecutionHost,
    pub stdin: Rc<str>,
    /// `$0`, `$1` and so on.
    pub parameters: Vec<String>,
}

impl NestedScript {
    pub fn from_command(command: &ShellCommand, text: String) -> Self {
        Self {
            text,
            cwd: command.cwd.clone(),
            host: command.host,
            stdin: command.stdin.clone(),
            parameters: Vec::new(),
        }
    }
}

#[derive(Default)]
struct WrapperSpec<'w> {
    subcommands: &'w str,
    value_options: &'w str,
    /// Whether one operand, such as a host or a container, precedes the wrapped command.
    has_operand: bool,
    /// Whether all arguments up to `--` belong to the wrapper.
    ends_at_double_dash: bool,
    /// Whether the wrapper joins the remaining arguments and passes them to a shell.
    uses_shell: bool,
    /// Whether the next argument may instead be a subcommand of the wrapper, as in `pnpm rm`.
    has_subcommands: bool,
    host: Option<ExecutionHost>,
}

impl<'w> WrapperSpec<'w> {
    fn parse(columns: &'w str) -> Self {
        let mut columns = columns.split('|').map(str::trim);
        let mut next_column = || columns.next().unwrap_or_default();
        let (subcommands, value_options, flags) = (next_column(), next_column(), next_column());
        let mut host = None;
        if is_in_word_list("remote", flags) {
            host = Some(ExecutionHost::Remote);
        } else if is_in_word_list("ephemeral", flags) {
            host = Some(ExecutionHost::EphemeralContainer);
        }
        Self {
            subcommands,
            value_options,
            has_operand: is_in_word_list("operand", flags),
            ends_at_double_dash: is_in_word_list("double-dash", flags),
            uses_shell: is_in_word_list("shell", flags),
            has_subcommands: is_in_word_list("subcommands", flags),
            host,
        }
    }

    fn extract_invocation(&self, command: &ShellCommand) -> Option<NestedInvocation> {
        let mut cursor = ArgumentCursor::new(command);
        cursor.skip_options(self.value_options);
        for alternatives in self.subcommands.split_ascii_whitespace() {
            let (word, rest) = cursor.rest.split_first()?;
            alternatives
                .split(',')
                .find(|alternative| alternative == word)?;
            cursor.rest = rest;
            cursor.skip_options(self.value_options);
        }
        let skipped_args = &command.args[..command.args.len() - cursor.rest.len()];
        let is_past_double_dash = skipped_args.iter().any(|arg| arg == "--");
        match cursor.rest.iter().position(|arg| arg == "--") {
            Some(double_dash_index) if self.ends_at_double_dash && !is_past_double_dash => {
                cursor.rest = &cursor.rest[double_dash_index + 1..];
            }
            _ if self.has_operand && !(self.ends_at_double_dash && is_past_double_dash) => {
                cursor.rest = cursor.rest.get(1..)?;
                cursor.skip_options(self.value_options);
            }
            _ => {}
        }
        let host = self.host.unwrap_or(command.host);
        if self.host.is_some() {
            cursor.cwd = PathBuf::from("/").join(UNKNOWN_PLACEHOLDER);
        }
        let is_single_command_line = cursor.rest.len() == 1 && cursor.rest[0].contains(' ');
        if self.uses_shell || is_single_command_line {
            let mut script = NestedScript::from_command(command, cursor.rest.join(" "));
            if cursor.rest.is_empty() {
                script.text = std::mem::take(&mut script.stdin).to_string();
            }
            (script.cwd, script.host) = (cursor.cwd, host);
            return (!script.text.is_empty()).then_some(NestedInvocation::NestedScript(script));
        }
        let mut words = cursor.rest.to_vec();
        // In `npx prettier@3`, the version is not part of the program name.
        let program = words.first_mut()?;
        if self.has_subcommands && is_in_word_list(program, PACKAGE_SUBCOMMANDS) {
            return None;
        }
        if let Some(at_index) = program.rfind('@')
            && at_index > 0
            && !program[at_index..].contains('/')
        {
            program.truncate(at_index);
        }
        let mut child = command.create_child(words, cursor.cwd);
        child.host = host;
        child.add_env(&cursor.assignments);
        Some(NestedInvocation::Command(child))
    }
}

/// The state of skipping a wrapper's arguments to reach the wrapped command.
pub(super) struct ArgumentCursor<'a> {
    pub rest: &'a [String],
    cwd: PathBuf,
    assignments: Vec<String>,
}

impl<'a> ArgumentCursor<'a> {
    pub fn new(command: &'a ShellCommand) -> Self {
        Self {
            rest: &command.args,
            cwd: command.cwd.clone(),
            assignments: Vec::new(),
        }
    }

    /// Skips options, assignments and durations, and applies options that change the directory.
    pub fn skip_options(&mut self, value_options: &str) {
        while let Some((word, rest)) = self.rest.split_first() {
            let number = word.trim_end_matches(['s', 'm', 'h', 'd']);
            if parse_assignment(word).is_some() {
                self.assignments.push(word.clone());
            } else if !word.starts_with('-') && number.parse::<f32>().is_err() {
                return;
            }
            self.rest = rest;
            if let Some((value, rest)) = rest.split_first()
                && takes_value(word, value_options)
            {
                if is_in_word_list(word, DIRECTORY_OPTIONS) {
                    self.cwd.push(value);
                } else if parse_assignment(value).is_some() {
                    self.assignments.push(value.clone());
                }
                self.rest = rest;
            }
        }
    }
}

/// Returns the commands and scripts that `command` runs. `policy_wrappers` extends `WRAPPER_TABLE`.
pub fn extract_nested_invocations(
    command: &ShellCommand,
    policy_wrappers: &[String],
) -> Result<Vec<NestedInvocation>, AnalysisError> {
    let invocation = match command.program.as_str() {
        "find" | "fd" | "fdfind" => return Ok(find::extract_exec_commands(command)),
        "xargs" | "parallel" => return xargs::extract_invocations(command),
        "tmux" => return Ok(extract_tmux_invocations(command)),
        "command" if command.has_argument("-v -V") && command.args.len() < 3 => None,
        "eval" => Some(NestedInvocation::NestedScript(NestedScript::from_command(
            command,
            command.args.join(" "),
        ))),
        "trap" => Some(NestedInvocation::NestedScript(NestedScript::from_command(
            command,
            command.first_argument().to_owned(),
        ))),
        _ if command.is_program(SHELL_PROGRAMS) => {
            extract_shell_script(command).map(NestedInvocation::NestedScript)
        }
        _ if command.is_program("pwsh powershell cmd nix-shell") => {
            let is_command_option =
                |arg: &String| is_in_word_list(&arg.to_lowercase(), "-c -command /c --run");
            let start = command.args.iter().position(is_command_option);
            let text = start.map(|start| command.args[start + 1..].join(" "));
            text.map(|text| {
                NestedInvocation::NestedScript(NestedScript::from_command(
                    command,
                    text.replace('\\', "/"),
                ))
            })
        }
        _ if is_python(&command.program) => extract_python_program(command),
        _ => extract_wrapped_invocation(command, policy_wrappers),
    };
    Ok(Vec::from_iter(invocation))
}

pub fn is_python(program: &str) -> bool {
    let version = program.strip_prefix("python");
    program == "py"
        || version.is_some_and(|rest| rest.chars().all(|c| c.is_ascii_digit() || c == '.'))
}

fn extract_wrapped_invocation(
    command: &ShellCommand,
    policy_wrappers: &[String],
) -> Option<NestedInvocation> {
    for row in WRAPPER_TABLE {
        if command.is_program(row.key)
            && let Some(invocation) = WrapperSpec::parse(row.value).extract_invocation(command)
        {
            return Some(invocation);
        }
    }
    policy_wrappers.iter().find_map(|wrapper| {
        let (program, subcommands) = wrapper.split_once(' ').unwrap_or((wrapper, ""));
        if super::command::normalize_program_name(program) != command.program {
            return None;
        }
        let wrapper = WrapperSpec {
            subcommands,
            ends_at_double_dash: true,
            ..WrapperSpec::default()
        };
        wrapper.extract_invocation(command)
    })
}

/// Returns the commands that `tmux` starts, and the keys that it types into a shell.
fn extract_tmux_invocations(tmux: &ShellCommand) -> Vec<NestedInvocation> {
    let extract_invocation = |words: &[String]| {
        let mut command = tmux.clone();
        command.args = words.to_vec();
        let start = words
            .iter()
            .position(|word| is_in_word_list(word, "send-keys send"));
        let Some(start) = start else {
            if let Some(directory) = command.get_option_values("-c").first() {
                command.cwd = command.cwd.join(directory);
            }
            return extract_wrapped_invocation(&command, &[]);
        };
        let keys = extract_operands(&words[start + 1..], "-t -N").into_iter();
        let text = keys.map(|key| match key {
            "Enter" | "ENTER" | "C-m" | "KPEnter" | "C-c" => "\n",
            "Space" => " ",
            text => text,
        });
        // The pane may run another program than a shell, so unbalanced quotes are no syntax error.
        let text = Some(String::from_iter(text)).filter(|text| shlex::split(text).is_some())?;
        Some(NestedInvocation::NestedScript(NestedScript::from_command(
            tmux, text,
        )))
    };
    let commands = tmux.args.split(|word| word == ";");
    commands
        .take(MAX_TMUX_COMMAND_COUNT)
        .filter_map(extract_invocation)
        .collect()
}

fn extract_shell_script(shell: &ShellCommand) -> Option<NestedScript> {
    let Some(start) = shell.args.iter().position(|arg| matches_option(arg, "-c")) else {
        let reads_input = shell.has_option("-s") || shell.get_operands("-o").is_empty();
        let mut script = NestedScript::from_command(shell, shell.stdin.to_string());
        script.stdin = Rc::default();
        return (reads_input && !script.text.is_empty()).then_some(script);
    };
    let words = extract_operands(&shell.args[start..], "-o");
    let (text, parameters) = words.split_first()?;
    let mut script = NestedScript::from_command(shell, (*text).to_owned());
    script.parameters = parameters.iter().map(|&word| word.to_owned()).collect();
    Some(script)
}

/// Returns the module after `-m`, or a `manage.py` script, as a command that rules can match by name.
fn extract_python_program(python: &ShellCommand) -> Option<NestedInvocation> {
    let mut cursor = ArgumentCursor::new(python);
    cursor.skip_options("-W -X");
    let skipped_args = &python.args[..python.args.len() - cursor.rest.len()];
    let is_module = skipped_args.iter().any(|arg| takes_value(arg, "-m"));
    let is_program = is_module || cursor.rest.first()?.ends_with("manage.py");
    let child = python.create_child(cursor.rest.to_vec(), cursor.cwd);
    (is_program && !cursor.rest.is_empty()).then_some(NestedInvocation::Command(child))
}
