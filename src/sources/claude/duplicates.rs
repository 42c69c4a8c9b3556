//! Finds the hook with which an agent already runs the script of a shared hook.

use super::id_generator::iter_script_paths;
use crate::agents::AgentSpec;
use crate::model::{Hook, HookSource};
use crate::protocol::Action;
use crate::sources::Project;

/// Returns the enabled hook in a file of `agent` that runs the command or the script of `hook` at the same event.
pub fn find_native_duplicate<'p>(
    project: &'p Project,
    hook: &Hook,
    agent: &AgentSpec,
) -> Option<&'p Hook> {
    let identity = get_command_identity(hook)?;
    let mut hooks = project.iter_hooks().map(|other| &**other);
    hooks.find(|other| {
        other.source == HookSource::Native
            && other.enabled
            && other.event == hook.event
            && other.native_agents.contains(&agent)
            && get_command_identity(other).as_ref() == Some(&identity)
    })
}

/// Returns the last two path components of the hook's script, or else its command line. The leading components
/// differ between agents, which name the project root differently and often have their own copy of a script.
fn get_command_identity(hook: &Hook) -> Option<Vec<&str>> {
    let Ok(Action::CommandLine(command_line)) = &hook.action else {
        return None;
    };
    let is_fixed =
        |component: &&str| !matches!(*component, "" | ".") && !component.starts_with('$');
    Some(match iter_script_paths(command_line).last() {
        Some(path) => path.rsplit(['/', '\\']).take(2).filter(is_fixed).collect(),
        None => {
            let words = command_line.split_whitespace();
            let path_ends = words.map(|word| word.rsplit('/').next().unwrap_or(word));
            path_ends
                .map(|word| word.trim_matches(['"', '\'']))
                .collect()
        }
    })
}
