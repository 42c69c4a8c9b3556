//! Compiles an agent's cells into its route table.

use std::collections::BTreeMap;

use super::cells::{Cell, CellState, build_cells, is_context_delayed};
use crate::agents::ForeignAgentProperties;
use crate::agents::{AgentSpec, parse_matcher};
use crate::base::{Error, ErrorKind};
use crate::model::{Hook, HookSource, InstalledAgent};
use crate::protocol::Dialect;
use crate::protocol::route_table::{CompiledHook, RouteTable};
use crate::protocol::{Action, Protocol};
use crate::protocol::{Event, ForeignAgent, Scope};
use crate::sources::{Project, claude};

type HooksByEvent = BTreeMap<Event, Vec<CompiledHook>>;

/// Compiles the route table for the hooks of `scope`. Appends errors in command files to `errors`.
pub fn compile_route_table(
    project: &Project,
    installed: &InstalledAgent,
    scope: Scope,
    errors: &mut Vec<Error>,
) -> RouteTable {
    compile_cells(
        project,
        installed,
        scope,
        build_cells(project, installed),
        errors,
    )
}

pub(super) fn compile_cells(
    project: &Project,
    installed: &InstalledAgent,
    scope: Scope,
    cells: Vec<Cell>,
    errors: &mut Vec<Error>,
) -> RouteTable {
    let agent = installed.agent;
    let mut hooks = HooksByEvent::new();
    let mut muted: BTreeMap<Event, Vec<String>> = BTreeMap::new();
    let mut unreadable_ids = Vec::new();
    // If one approval covers all entries, adding or removing an entry would invalidate it.
    let keeps_empty_routes = agent
        .approval
        .as_ref()
        .is_some_and(|approval| approval.covers_all_entries);
    for cell in cells {
        let hook = &cell.hook;
        let delayed_event = is_context_delayed(hook, agent).then_some(Event::PostToolUse);
        let events = [hook.event].into_iter().chain(delayed_event);
        if scope == Scope::Local && cell.state == CellState::MutedLocally {
            for event in events.clone() {
                muted.entry(event).or_default().push(hook.id.clone());
            }
        }
        if hook.scope != scope {
            continue;
        }
        if !cell.state.is_routed() {
            if keeps_empty_routes && cell.is_disabled_or_muted() {
                hooks.entry(hook.event).or_default();
            }
            continue;
        }
        if let Err(error) = &hook.action
            && !matches!(error.kind, ErrorKind::NoCommand | ErrorKind::NoScript)
        {
            unreadable_ids.push(hook.id.clone());
            errors.push(error.clone());
        }
        for event in events {
            hooks.entry(event).or_default().push(compile_hook(hook));
        }
    }
    if installed.events_enabled {
        retain_unreadable_hooks(project, installed, scope, &unreadable_ids, &mut hooks);
    }
    // At session start there is no transcript to record yet.
    let later_hooks = hooks
        .range(Event::UserPromptSubmit..)
        .flat_map(|(_, hooks)| hooks);
    for (event, transcript_hook) in claude::build_transcript_hooks(agent, later_hooks) {
        hooks.entry(event).or_default().insert(0, transcript_hook);
    }
    if agent.dialect.remembers_subagents && needs_subagent_name(&hooks) {
        hooks.entry(Event::SubagentStart).or_default();
    }
    // Finding the changed files needs a baseline from before the tool call or the turn.
    for (event, baseline_event) in [
        (Event::PostToolUse, Event::PreToolUse),
        (Event::Stop, Event::UserPromptSubmit),
        (Event::Stop, Event::PreToolUse),
        (Event::SubagentStop, Event::UserPromptSubmit),
    ]
    .into_iter()
    .chain(
        agent
            .omits_headless_prompt
            .then_some((Event::Stop, Event::SessionStart)),
    ) {
        let mut event_hooks = hooks.get(&event).into_iter().flatten();
        if event_hooks.any(|hook| !hook.paths.is_empty())
            && agent.dialect.events.contains_key(&baseline_event)
        {
            hooks.entry(baseline_event).or_default();
        }
    }

    let has_own_route = |key: &str| {
        let mut agents = project.agents.iter();
        agents.any(|installed| {
            installed.agent.key == key && (installed.scope == scope || scope == Scope::Local)
        })
    };
    let mut table = RouteTable {
        scope,
        variant: project.script_variant,
        muted,
        foreign_agents: resolve_foreign_agents(agent, has_own_route),
        entry_options: project.get_entry_options(scope),
        ..RouteTable::new(agent.key, Dialect::clone(agent.dialect))
    };
    for (event, event_hooks) in hooks {
        table.set_route(event, event_hooks);
    }
    table
}

fn needs_subagent_name(hooks: &HooksByEvent) -> bool {
    let mut tool_hooks = hooks
        .iter()
        .filter(|(event, _)| event.is_tool_event())
        .flat_map(|(_, hooks)| hooks);
    tool_hooks.any(|hook| hook.normalized || hook.subagent.is_some())
}

/// Returns the agents that run the file of `host`. One that has its own route has no dialect, so that only
/// that route responds.
pub(super) fn resolve_foreign_agents(
    host: &AgentSpec,
    has_own_route: impl Fn(&str) -> bool,
) -> Vec<ForeignAgent> {
    let resolve = |foreign_agent: &ForeignAgentProperties| ForeignAgent {
        agent: foreign_agent.key.to_owned(),
        conditions: vec![(foreign_agent.build_conditions)()],
        // An editor can run its own agent's file and expect different responses.
        dialect: (foreign_agent.key == host.key || !has_own_route(foreign_agent.key))
            .then(foreign_agent.build_dialect),
    };
    host.properties.foreign_agents.iter().map(resolve).collect()
}

pub fn compile_hook(hook: &Hook) -> CompiledHook {
    let mut compiled = CompiledHook {
        id: hook.id.clone(),
        protocol: hook.protocol.clone(),
        paths: hook.paths.clone(),
        conditions: hook.conditions.clone(),
        cwd: hook.cwd.clone(),
        timeout: hook.timeout,
        normalized: hook.normalized,
        subagent: hook.subagent.clone(),
        fails_closed: hook.fails_closed,
        ..CompiledHook::default()
    };
    match &hook.action {
        Ok(action) => compiled.action = Some(action.clone()),
        Err(error) => compiled.error = Some(error.to_string()),
    }
    if hook.source == HookSource::Extension {
        compiled.extensions = hook
            .group
            .iter()
            .chain(&hook.script_owner)
            .map(|id| id.to_string())
            .collect();
    }
    // Claude Code's matchers have different semantics, so they are stored in the hook's protocol.
    if let Some(text) = hook
        .matcher
        .as_deref()
        .filter(|_| hook.source != HookSource::Claude)
    {
        match parse_matcher(text, hook.event) {
            Ok(matcher) => compiled.matcher = matcher.map(|_| text.to_owned()),
            Err(error) => compiled.error = Some(error.to_string()),
        }
    }
    // The lock derives this protocol from the action.
    if compiled.protocol == Protocol::RunCommand
        && !matches!(compiled.action, Some(Action::CommandLine(_)))
    {
        compiled.protocol = Protocol::default();
    }
    compiled
}

/// Keeps the last applied version of each hook whose manifest or command file failed to load, so that a
/// syntax error does not disable a guard.
fn retain_unreadable_hooks(
    project: &Project,
    installed: &InstalledAgent,
    scope: Scope,
    unreadable_ids: &[String],
    hooks: &mut HooksByEvent,
) {
    if unreadable_ids.is_empty()
        && !project
            .get_extensions()
            .iter()
            .any(|group| project.is_group_broken(&group.id))
    {
        return;
    }
    let Some(stored_table) =
        super::read_stored_table_in_scope(&project.snapshot, installed.agent, scope)
    else {
        return;
    };
    for (event, route) in stored_table.routes {
        for (index, stored_hook) in route.hooks.into_iter().enumerate() {
            let is_extension_broken = stored_hook
                .extensions
                .first()
                .is_some_and(|id| project.is_group_broken(id));
            let is_muted = installed
                .overrides
                .iter()
                .any(|overrides| overrides.is_muted(event, &stored_hook.id));
            let current = hooks
                .get_mut(&event)
                .and_then(|hooks| hooks.iter_mut().find(|hook| hook.id == stored_hook.id));
            match current {
                Some(hook) if is_extension_broken || unreadable_ids.contains(&stored_hook.id) => {
                    *hook = stored_hook
                }
                None if is_extension_broken && !is_muted => {
                    let hooks = hooks.entry(event).or_default();
                    hooks.insert(index.min(hooks.len()), stored_hook);
                }
                _ => {}
            }
        }
    }
}
