//! Recognizes a command that calls a launcher: the fallback's, or that of any scope in formats 1 and 2.

use crate::agents::AgentSpec;
use crate::base::location::GLOBAL_ROOT;
use crate::protocol::{Event, Scope};
use crate::store::paths;

fn get_launcher_path(scope: Scope) -> String {
    match scope {
        Scope::Project => paths::LAUNCHER.to_owned(),
        Scope::Local => ".specify/hookboard/local/run".to_owned(),
        Scope::Global => format!("{GLOBAL_ROOT}/{}", paths::LAUNCHER),
    }
}

pub(super) fn find_launcher_scope(command: &str) -> Option<Scope> {
    if !command.contains("hookboard") {
        return None;
    }
    let command = command.replace('\\', "/");
    // The global launcher's path ends with the project launcher's path, so it is tested first.
    let scopes = [Scope::Global, Scope::Local, Scope::Project];
    scopes
        .into_iter()
        .find(|scope| command.contains(&get_launcher_path(*scope)))
}

/// Returns whether `command` calls the launcher and otherwise only changes to the project root, makes the
/// launcher executable, or exits.
pub(super) fn only_calls_launcher(
    command: &str,
    scope: Scope,
    agent: &AgentSpec,
    event: Event,
) -> bool {
    const GIT_ROOT: &str = "./$(git rev-parse --show-cdup)";
    let command = command
        .replace('\\', "/")
        .replace("&&", ";")
        .replace("||", ";");
    let (mut has_call, mut is_at_git_root) = (false, false);
    for statement in command.split([';', '\n']) {
        let Some(words) = shlex::split(statement) else {
            return false;
        };
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        match words.as_slice() {
            [] | ["exit", "0" | "1"] | ["true"] => {}
            ["/bin/chmod", "+x", file] if *file == get_launcher_path(scope) => {}
            ["cd", directory] if directory.starts_with(GIT_ROOT) => is_at_git_root = true,
            ["cd", directory] if is_at_git_root || is_root_directory(directory) => {}
            mut call => {
                while let ["exec" | "sh" | "/bin/sh" | "bash", rest @ ..] = call {
                    call = rest;
                }
                if !is_launcher_call(call, scope, agent, event) {
                    return false;
                }
                has_call = true;
            }
        }
    }
    has_call
}

/// Returns whether `words` are `LAUNCHER AGENT EVENT [names]`. A launcher in another directory belongs to
/// another project, and does not match.
fn is_launcher_call(words: &[&str], scope: Scope, agent: &AgentSpec, event: Event) -> bool {
    let [path, agent_key, event_argument, names @ ..] = words else {
        return false;
    };
    // Additional entries for the same event pass `EVENT-2`, `EVENT-3` and so on.
    let event_argument = &event_argument.trim_end_matches(|c: char| c == '-' || c.is_ascii_digit());
    let Some(directory) = path
        .trim_end_matches(".cmd")
        .strip_suffix(&get_launcher_path(scope))
    else {
        return false;
    };
    let is_name = |name: &&str| {
        name.chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-+".contains(c))
    };
    (directory.is_empty() || directory.strip_suffix('/').is_some_and(is_root_directory))
        && (*agent_key, *event_argument) == (agent.key, event.as_str())
        && names.iter().all(is_name)
}

/// Returns whether `word` refers to the directory that the launcher's path is relative to.
fn is_root_directory(word: &str) -> bool {
    let variable = word.trim_matches(['$', '{', '}', '%']);
    matches!(word, "." | "~")
        || (variable != word && !variable.contains('/'))
            && (variable.ends_with("_PROJECT_DIR") || matches!(variable, "HOME" | "USERPROFILE"))
}

/// Returns whether `command` is format 1's sh command, alone or combined with one for PowerShell or cmd.
pub(super) fn is_format_1_command(command: &str, agent: &AgentSpec, event: Event) -> bool {
    let compact: String = command.split_whitespace().collect();
    let call = format!("set./{}{}{event}", paths::LAUNCHER, agent.key);
    let delimiters = [
        (call.as_str(), "||.$1"),
        ("sethb='", "||.$1"),
        (r#"set"\"<#";"#, r#""\";}"#),
    ];
    let has_delimiters =
        |(start, end): (&str, &str)| compact.starts_with(start) && compact.ends_with(end);
    compact.contains(&call) && delimiters.into_iter().any(has_delimiters)
}
