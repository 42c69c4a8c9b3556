//! Recognizes a command that calls the installed program.

use crate::agents::{self, AgentSpec, FAILURE_BRANCH_PREFIXES, FAILURE_MESSAGE_PREFIX};
use crate::protocol::{Event, Scope};

const SUBCOMMAND: &str = "hookboard hook ";

/// An occurrence of `hookboard hook AGENT EVENT[-CHUNK] [FLAGS]` in a command.
struct ProgramCall<'c> {
    agent_key: &'c str,
    scope: Scope,
    /// The text after the flags.
    suffix: &'c str,
}

/// Returns the scope of the call in `command` if that is the command of a managed entry of `agent`.
/// `is_labeled` tells whether another key of the entry shows that hookboard wrote it.
pub(super) fn find_managed_program_scope(
    command: &str,
    agent: &AgentSpec,
    is_labeled: bool,
) -> Option<Scope> {
    let (prefix, arguments) = command.split_once(SUBCOMMAND)?;
    let call = parse_arguments(arguments)?;
    let has_generated_form = prefix.trim().is_empty()
        && call.agent_key == agent.key
        && (only_exits(call.suffix)
            || FAILURE_BRANCH_PREFIXES
                .iter()
                .any(|start| call.suffix.starts_with(start)));
    (has_generated_form || is_labeled || call.suffix.contains(FAILURE_MESSAGE_PREFIX))
        .then_some(call.scope)
}

fn parse_arguments(arguments: &str) -> Option<ProgramCall<'_>> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_- ".contains(c);
    let suffix = arguments.trim_start_matches(is_plain);
    let mut words = arguments[..arguments.len() - suffix.len()].split_whitespace();
    let (agent_key, event_argument) = (words.next()?, words.next()?);
    let event_name = event_argument.split('-').next()?;
    if !Event::ALL.iter().any(|event| event.as_str() == event_name) {
        return None;
    }
    let has_flags = |scope: &Scope| {
        words
            .clone()
            .any(|word| agents::list_scope_flags(*scope).contains(&word))
    };
    Some(ProgramCall {
        agent_key,
        scope: [Scope::Local, Scope::Global]
            .into_iter()
            .find(has_flags)
            .unwrap_or(Scope::Project),
        suffix,
    })
}

/// Returns whether the statements in `suffix` do nothing but set the exit code.
fn only_exits(suffix: &str) -> bool {
    let mut statements = suffix.split([';', '&', '|', '\n']).map(str::trim);
    statements.all(|statement| {
        matches!(
            statement,
            "" | "true" | "exit" | "exit 0" | "exit 1" | "exit 2"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_managed_program_scope_claims_only_generated_commands() {
        let agent = agents::get_claude_format_agent();
        let call = format!("hookboard hook {} stop", agent.key);
        let failure_branch = format!("|| echo '{FAILURE_MESSAGE_PREFIX}'");
        for (command, expected) in [
            (call.clone(), Some(Scope::Project)),
            (format!("{call}-2 --local; exit 0"), Some(Scope::Local)),
            (
                format!("{call} --global --fail-closed || exit 2"),
                Some(Scope::Global),
            ),
            (
                format!("{call} --depth 2 || echo 'an edited message'"),
                Some(Scope::Project),
            ),
            (
                format!("A=1 /opt/bin/{call} --local {failure_branch}"),
                Some(Scope::Local),
            ),
            (format!("{call} && ./audit.sh"), None),
            (format!("{call} | tee calls.log"), None),
            (format!("echo {call}"), None),
            (format!("./check.sh; {call}"), None),
            (format!("my-{call}"), None),
            (format!("{call}ped"), None),
            ("hookboard hook other stop".to_owned(), None),
            (format!("hookboard --check {failure_branch}"), None),
        ] {
            assert_eq!(
                find_managed_program_scope(&command, agent, false),
                expected,
                "{command}"
            );
        }
    }
}
