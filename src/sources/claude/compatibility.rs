//! Determines whether an agent supports a hook in Claude Code's format.

use crate::agents::AgentSpec;
use crate::model::Hook;
use crate::protocol::claude::{ClaudeHookOptions, WaitMode};
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Event, Protocol};
use crate::runtime::claude;

/// The notification types that mean that the agent is waiting for user input. Only these are forwarded.
const INPUT_NOTIFICATION_TYPES: [&str; 4] = [
    "permission_prompt",
    "idle_prompt",
    "elicitation_dialog",
    "agent_needs_input",
];
/// The events that append to the transcript, and the event that deletes it.
const TRANSCRIPT_EVENTS: [Event; 4] = [
    Event::UserPromptSubmit,
    Event::PostToolUse,
    Event::Stop,
    Event::SessionEnd,
];

/// Returns why `agent` cannot run `hook`, or `None` if it can or `hook` is not in Claude Code's format.
pub fn get_unsupported_reason(hook: &Hook, agent: &AgentSpec) -> Option<String> {
    let Protocol::Claude(options) = &hook.protocol else {
        return None;
    };
    if options.unsupported_reason.is_some() {
        return options.unsupported_reason.clone();
    }
    let name = agent.name;
    if options.after_failure && !agent.runs_hooks_after_failure {
        return Some(format!("{name} runs no hook after a failed tool call"));
    }
    let matcher = options.matcher.as_deref()?;
    if hook.event == Event::Notification
        && !INPUT_NOTIFICATION_TYPES
            .iter()
            .any(|notification_type| crate::protocol::claude::matches(matcher, notification_type))
    {
        return Some("only notifications that request user input are forwarded".to_owned());
    }
    if hook.event.is_tool_event() && lacks_all_tools(agent, matcher) {
        return Some(format!("{name} has no tool equivalent to `{matcher}`"));
    }
    None
}

/// Returns what `hook` cannot do when hookboard runs it, if its entry shows that.
pub fn describe_limitation(hook: &Hook) -> Option<&'static str> {
    match &hook.protocol {
        Protocol::Claude(options) if options.wait_mode == WaitMode::Async => {
            Some("it is `async`, so its output reaches the model only in Claude Code")
        }
        Protocol::Claude(options) if options.wait_mode == WaitMode::Rewake => {
            Some("it is `asyncRewake`, so agents other than Claude Code wait for it")
        }
        _ => None,
    }
}

/// Returns whether `matcher` lists only tools that `agent` has no equivalent for. For example, an agent
/// may read files through its shell tool.
fn lacks_all_tools(agent: &AgentSpec, matcher: &str) -> bool {
    let Some(names) = crate::protocol::claude::parse_name_list(matcher) else {
        return false;
    };
    let has_kind = |kind: &str| {
        agent
            .dialect
            .tools
            .values()
            .flatten()
            .any(|known| known == kind)
    };
    names
        .iter()
        .all(|name| claude::get_tool_kind(name).is_some_and(|kind| !has_kind(kind)))
}

/// The id of the internal hook that records the transcript. No user-defined hook can have this id.
pub const TRANSCRIPT_HOOK_ID: &str = "hookboard.transcript";

/// Returns the internal hooks that record a session's transcript, if any of `hooks` may read it. Each must
/// be first in its route.
pub fn build_transcript_hooks<'r>(
    agent: &AgentSpec,
    mut hooks: impl Iterator<Item = &'r CompiledHook>,
) -> Vec<(Event, CompiledHook)> {
    let has_reader = hooks.any(may_read_transcript);
    if !has_reader || agent.properties.has_native_claude_format {
        return Vec::new();
    }
    let hook = CompiledHook {
        id: TRANSCRIPT_HOOK_ID.to_owned(),
        protocol: Protocol::Claude(ClaudeHookOptions {
            keeps_transcript: true,
            ..ClaudeHookOptions::default()
        }),
        ..CompiledHook::default()
    };
    let events = TRANSCRIPT_EVENTS
        .into_iter()
        .filter(|event| agent.get_event_dialect(*event).is_some());
    events.map(|event| (event, hook.clone())).collect()
}

fn may_read_transcript(hook: &CompiledHook) -> bool {
    matches!((&hook.protocol, &hook.action), (Protocol::Claude(_), Some(Action::CommandLine(line))) if claude::may_read_transcript(line))
}
