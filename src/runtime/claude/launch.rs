//! Builds a hook's command with the shell, working directory and environment that Claude Code would use.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::ClaudeAdapter;
use crate::agents::{self, AgentProperties};
use crate::protocol::Event;
use crate::protocol::claude::ClaudeHookOptions;
use crate::runtime::execution::shell_program;
use crate::runtime::request::call::HookCall;
use crate::runtime::state::{plugin_data, state_directory};

/// Environment variables that several agents set. They are removed along with each agent's own variables,
/// because some hooks change their output format when they detect another agent.
const GENERIC_AGENT_VARIABLES: [&str; 4] = ["AGENT", "AI_AGENT", "PLUGIN_DATA", "PLUGIN_ROOT"];
/// An agent that was started by Claude Code inherits these variables, but they do not apply to this hook.
const INHERITED_CLAUDE_VARIABLES: [&str; 3] = [
    "CLAUDE_PLUGIN_ROOT",
    "CLAUDE_PLUGIN_DATA",
    "CLAUDE_ENV_FILE",
];

/// Returns the agent's working directory, or the project root if that directory does not exist.
pub(super) fn resolve_working_directory(call: &HookCall<'_>) -> PathBuf {
    let cwd = call.resolve_cwd();
    if cwd.is_dir() {
        cwd
    } else {
        call.project_root.to_owned()
    }
}

/// Returns the hook's command, and its `CLAUDE_ENV_FILE` if one was created that the agent will not read.
pub(super) fn build_command(
    adapter: &ClaudeAdapter<'_>,
    options: &ClaudeHookOptions,
    command_line: &str,
) -> io::Result<(Command, Option<PathBuf>)> {
    let call = adapter.call;
    let directory_variables = build_directory_variables(adapter, options)?;
    let mut command = if let Some([program, args @ ..]) = options.argv.as_deref() {
        let mut command = Command::new(expand_placeholders(program, &directory_variables, options));
        command.args(
            args.iter()
                .map(|arg| expand_placeholders(arg, &directory_variables, options)),
        );
        command
    } else if options.powershell {
        build_powershell_command(command_line, &directory_variables)
    } else {
        let mut command = shell_program::build_shell_command();
        command.arg("-c").arg(substitute_plugin_directories(
            command_line,
            &directory_variables,
        ));
        command
    };
    command.current_dir(choose_start_directory(call, command_line));
    if options.plugin.is_some() {
        // The `package.json` above the plugins has no `type`. Node.js would warn of that on stderr, which becomes
        // the reason for a deny.
        command.env("NODE_NO_WARNINGS", "1");
    }
    let mut env_file = None;
    if !adapter.is_native() {
        command.envs(adapter.get_environment().merge_variables(&options.env));
        let agent_variables = agents::list_properties()
            .iter()
            .flat_map(AgentProperties::iter_variables);
        for name in agent_variables
            .chain(GENERIC_AGENT_VARIABLES)
            .chain(INHERITED_CLAUDE_VARIABLES)
        {
            command.env_remove(name);
        }
        let session_id = call.get_string("sessionId").unwrap_or_default();
        command.env("CLAUDECODE", "1");
        command.env("CLAUDE_CODE_SESSION_ID", &session_id);
        command.env("CLAUDE_SESSION_ID", &session_id);
        if call.event == Event::SessionStart
            && let Some(directory) = adapter.transcript.ensure_file().parent()
        {
            let file = directory.join(format!(
                "exports-{}.sh",
                adapter.started_hooks.borrow().len()
            ));
            if state_directory::private_file_options()
                .write(true)
                .truncate(true)
                .open(&file)
                .is_ok()
            {
                command.env("CLAUDE_ENV_FILE", &file);
                env_file = Some(file);
            }
        }
    }
    command.envs(directory_variables);
    for (key, value) in options.plugin.iter().flat_map(|plugin| &plugin.settings) {
        let key = key
            .to_uppercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name = format!("CLAUDE_PLUGIN_OPTION_{key}");
        let is_set = command.get_envs().any(|(set_name, _)| *set_name == *name);
        if !is_set && std::env::var_os(&name).is_none() {
            command.env(name, value);
        }
    }
    Ok((command, env_file))
}

type DirectoryVariables = Vec<(&'static str, String)>;

/// Returns the environment variables that hold directory paths. An entry can also use them as placeholders.
fn build_directory_variables(
    adapter: &ClaudeAdapter<'_>,
    options: &ClaudeHookOptions,
) -> io::Result<DirectoryVariables> {
    let call = adapter.call;
    // Git's sh would interpret a backslash in a Windows path as an escape character.
    let format_path = crate::base::paths::to_slash_path;
    let inherited_value = std::env::var("CLAUDE_PROJECT_DIR")
        .ok()
        .filter(|_| adapter.is_native() && !call.is_trial);
    let mut directory_variables = vec![(
        "CLAUDE_PROJECT_DIR",
        inherited_value.unwrap_or_else(|| format_path(call.project_root)),
    )];
    if let Some(plugin) = &options.plugin {
        let id = plugin.directory.rsplit('/').next().unwrap_or_default();
        let data_directory = plugin_data::ensure_data_directory(call.location, id)?;
        directory_variables.push((
            "CLAUDE_PLUGIN_ROOT",
            format_path(&call.location.root.join(&plugin.directory)),
        ));
        directory_variables.push(("CLAUDE_PLUGIN_DATA", format_path(&data_directory)));
    }
    Ok(directory_variables)
}

/// Expands the placeholders in `argument`, one element of an entry that has `args`.
fn expand_placeholders(
    argument: &str,
    directory_variables: &DirectoryVariables,
    options: &ClaudeHookOptions,
) -> String {
    let mut argument = argument.to_owned();
    for (key, value) in options.plugin.iter().flat_map(|plugin| &plugin.settings) {
        argument = argument.replace(&format!("${{user_config.{key}}}"), value);
    }
    for (name, directory) in directory_variables {
        argument = argument.replace(&format!("${{{name}}}"), directory);
    }
    argument
}

fn build_powershell_command(
    command_line: &str,
    directory_variables: &DirectoryVariables,
) -> Command {
    let mut command_line = command_line.to_owned();
    for (name, _) in directory_variables {
        command_line = command_line.replace(&format!("${{{name}}}"), &format!("${{env:{name}}}"));
    }
    let has_pwsh = !cfg!(windows) || which::which("pwsh").is_ok();
    let mut command = Command::new(if has_pwsh { "pwsh" } else { "powershell" });
    command.args([
        "-NoProfile",
        "-NonInteractive",
        "-ExecutionPolicy",
        "Bypass",
        "-Command",
        &command_line,
    ]);
    command
}

/// Substitutes the plugin's directories into `command_line`. Claude Code does this textually, even inside
/// quotes, and stores plugins under paths without spaces. hookboard stores them in the project, so a path
/// that the shell would split or expand is replaced by a quoted variable reference instead.
fn substitute_plugin_directories(
    command_line: &str,
    directory_variables: &DirectoryVariables,
) -> String {
    let mut command_line = command_line.to_owned();
    for (name, directory) in &directory_variables[1..] {
        let is_shell_safe = |c: char| c.is_alphanumeric() || "/._-:+@".contains(c);
        command_line = if directory.chars().all(is_shell_safe) {
            command_line.replace(&format!("${{{name}}}"), directory)
        } else {
            quote_variable(&command_line, name)
        };
    }
    command_line
}

fn quote_variable(command_line: &str, name: &str) -> String {
    let (braced, unbraced) = (format!("${{{name}}}"), format!("${name}"));
    let mut result = String::new();
    let mut quote = None;
    // For each unclosed `$(`, the quote character that was open before it.
    let mut outer_quotes = Vec::new();
    let mut rest = command_line;
    while let Some(c) = rest.chars().next() {
        let is_word_end =
            |after: &&str| !after.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let after_unbraced = rest
            .strip_prefix(&unbraced)
            .filter(is_word_end)
            .filter(|_| quote.is_none());
        if let Some(after) = rest.strip_prefix(&braced).or(after_unbraced) {
            result += &match quote {
                None => format!("\"{braced}\""),
                Some('\'') => format!("'\"{braced}\"'"),
                Some(_) => braced.clone(),
            };
            rest = after;
            continue;
        }
        let mut length = c.len_utf8();
        match (c, quote) {
            ('\'' | '"', None) => quote = Some(c),
            (_, Some(open)) if c == open => quote = None,
            (_, Some('\'')) => {}
            ('\\', _) => length += rest[1..].chars().next().map_or(0, char::len_utf8),
            ('$', _) if rest.starts_with("$(") => outer_quotes.push(quote.take()),
            (')', None) => quote = outer_quotes.pop().flatten(),
            _ => {}
        }
        result += &rest[..length];
        rest = &rest[length..];
    }
    result
}

/// Returns the agent's working directory, or the project root if `command_line` names a file that
/// exists only relative to the root. Claude Code usually runs hooks in the root, but other agents often
/// use a subdirectory.
fn choose_start_directory(call: &HookCall<'_>, command_line: &str) -> PathBuf {
    let cwd = resolve_working_directory(call);
    if cwd == call.project_root {
        return cwd;
    }
    let exists_only_at_root = |word: &String| {
        Path::new(word).is_relative()
            && call.project_root.join(word).is_file()
            && !cwd.join(word).exists()
    };
    let words = command_line.split(|c: char| c.is_whitespace() || "\"';|&()<>".contains(c));
    let mut words = words
        .map(str::to_owned)
        .chain(shlex::split(command_line).unwrap_or_default());
    if words.any(|word| exists_only_at_root(&word)) {
        call.project_root.to_owned()
    } else {
        cwd
    }
}
