//! Detects whether an agent or a hook started this process.

use std::env;
use std::io::{self, IsTerminal};

use crate::base::location;

/// The variable that the runner sets for each hook, and one that several agents set in their shell tools.
const GENERIC_VARIABLES: [&str; 2] = ["HOOK_AGENT", "AI_AGENT"];

/// Returns the environment variable which shows that an agent's shell tool or a hook started this process.
pub fn find_caller_variable() -> Option<&'static str> {
    // A test that calls the library must have the same result when an agent runs the test suite.
    if location::is_home_directory_replaced() {
        return None;
    }
    let has_terminal =
        io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal();
    find_variable(
        |name| env::var_os(name).is_some_and(|value| !value.is_empty()),
        has_terminal,
    )
}

fn find_variable(is_set: impl Fn(&str) -> bool, has_terminal: bool) -> Option<&'static str> {
    let agent_variables = super::list_properties().iter().flat_map(|agent| {
        let ambiguous_variable = agent.terminal_variable.filter(|_| !has_terminal);
        agent
            .shell_tool_variables
            .iter()
            .copied()
            .chain(ambiguous_variable)
    });
    GENERIC_VARIABLES
        .into_iter()
        .chain(agent_variables)
        .find(|name| is_set(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn find_variable_ignores_the_terminals_of_editors() {
        for (variable, has_terminal, is_agent) in [
            ("HOOK_AGENT", true, true),
            ("CODEX_THREAD_ID", true, true),
            ("GEMINI_CLI", true, true),
            ("CLAUDE_CODE_CHILD_SESSION", true, true),
            ("CLAUDECODE", false, true),
            ("CLAUDECODE", true, false),
            ("CURSOR_TRACE_ID", false, false),
            ("CODEX_HOME", false, false),
        ] {
            let actual = find_variable(|name| name == variable, has_terminal);
            assert_eq!(actual, is_agent.then_some(variable), "{variable}");
        }
    }
}
