//! Computes cells. A cell is the state of one hook on one agent.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;

use crate::agents::{AgentSpec, parse_matcher};
use crate::model::{BindingOrigin, Hook, HookBinding, HookFields, HookSource, InstalledAgent};
use crate::protocol::{Action, Event, MatchTarget, Message, MessageKind, Scope};
use crate::sources::{Project, claude};

/// The session sources that a matcher can select.
pub const SESSION_SOURCES: [&str; 4] = ["startup", "resume", "clear", "compact"];

/// Whether a hook runs on an agent. If several reasons prevent it, the first variant takes precedence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CellState {
    /// The agent lacks a capability that the hook requires.
    Unsupported,
    #[serde(rename = "agent_off")]
    AgentDisabled,
    /// The hook's extension or plugin is disabled.
    #[serde(rename = "extension_off")]
    GroupDisabled,
    /// The hook is disabled, or its entry is stashed.
    #[serde(rename = "off")]
    HookDisabled,
    Muted,
    /// The agent's pin does not list the hook.
    #[serde(rename = "hidden")]
    ExcludedByPin,
    /// The hook is enabled in the project scope, but muted in this clone.
    MutedLocally,
    /// The agent runs the hook directly from the hook's file.
    Native,
    /// The hook runs because the agent's pin lists it.
    Pinned,
    On,
}

impl CellState {
    pub fn is_active(self) -> bool {
        matches!(self, Self::On | Self::Pinned | Self::Native)
    }

    /// Returns whether the hook is in a route table. Locally muted hooks are included, so that committed
    /// files do not depend on local mutes.
    pub fn is_routed(self) -> bool {
        matches!(self, Self::On | Self::Pinned | Self::MutedLocally)
    }
}

#[derive(Clone, Debug)]
pub struct Cell {
    pub agent: &'static AgentSpec,
    /// The hook with this agent's override applied.
    pub hook: Arc<Hook>,
    pub origin: BindingOrigin,
    pub state: CellState,
    /// Whether the hook is muted in its own scope, even if another reason determines `state`.
    pub is_muted: bool,
    /// The reason why the hook is unsupported, or the id of the disabled group.
    pub(super) detail: Option<Arc<str>>,
}

impl Cell {
    /// Returns whether an override or a mute affects the hook on this agent.
    pub fn is_overridden(&self) -> bool {
        self.is_muted
            || self.state == CellState::ExcludedByPin
            || !matches!(
                self.origin,
                BindingOrigin::Inherited | BindingOrigin::ExcludedByPin
            )
    }

    /// Returns whether the agent's override allows the hook to run, ignoring all other conditions.
    pub fn is_enabled_by_override(&self) -> bool {
        !self.is_muted && self.origin != BindingOrigin::ExcludedByPin
    }

    /// Returns whether the hook is a routed project hook, which a local mute can select.
    pub fn is_routed_project_hook(&self) -> bool {
        self.hook.scope == Scope::Project && self.state.is_routed()
    }

    /// Returns whether the hook is not routed only because it, or its group, is disabled or muted.
    pub(super) fn is_disabled_or_muted(&self) -> bool {
        matches!(
            self.state,
            CellState::GroupDisabled | CellState::HookDisabled | CellState::Muted
        ) && !self.hook.native_agents.contains(&self.agent)
    }

    /// Creates the cell of a hook that `agent` runs directly from the hook's file.
    pub(super) fn new_native(agent: &'static AgentSpec, hook: Arc<Hook>) -> Self {
        let state = if hook.enabled {
            CellState::Native
        } else {
            CellState::HookDisabled
        };
        Self {
            agent,
            is_muted: !hook.enabled,
            hook,
            origin: BindingOrigin::Inherited,
            state,
            detail: None,
        }
    }
}

impl InstalledAgent {
    /// Returns whether the agent runs only the extension hooks that its pin lists.
    pub fn is_pinned(&self) -> bool {
        self.overrides.iter().any(|overrides| overrides.is_pinned())
    }
}

/// Returns all cells of `installed`. Cells of the same event are in execution order. Returns no cells
/// if the project has a fatal error or the agent's overrides failed to load.
pub fn build_cells(project: &Project, installed: &InstalledAgent) -> Vec<Cell> {
    build_cells_with_entries(project, installed, BTreeSet::new())
}

/// Like [`build_cells`], but assumes a project entry at each of `events_with_entry`.
pub(super) fn build_cells_with_entries(
    project: &Project,
    installed: &InstalledAgent,
    events_with_entry: BTreeSet<Event>,
) -> Vec<Cell> {
    let Ok(overrides) = installed.overrides.as_ref() else {
        return Vec::new();
    };
    if !project.fatal_errors.is_empty() {
        return Vec::new();
    }
    let agent = installed.agent;
    let mut cells: Vec<Cell> = project
        .resolve_bindings(overrides)
        .into_iter()
        .map(|binding| build_cell(project, installed, binding))
        .collect();
    for hook in project
        .get_non_extension_groups()
        .iter()
        .flat_map(|group| group.hooks())
    {
        if hook.native_agents.contains(&agent) {
            cells.push(Cell::new_native(agent, hook.clone()));
        } else if hook.is_routed {
            let is_muted = hook.muted_agents.contains(&agent);
            let binding = HookBinding {
                hook: hook.clone(),
                origin: BindingOrigin::Inherited,
                is_muted,
                fields: HookFields::new(),
            };
            cells.push(build_cell(project, installed, binding));
        }
    }
    mark_local_hooks_without_entry(project, agent, events_with_entry, &mut cells);
    cells
}

fn build_cell(project: &Project, installed: &InstalledAgent, binding: HookBinding) -> Cell {
    let HookBinding {
        hook,
        origin,
        is_muted,
        ..
    } = binding;
    let agent = installed.agent;
    let is_muted_in = |scope| {
        project
            .get_mutes(scope)
            .iter()
            .any(|mute| mute.applies_to(&hook, agent))
    };
    let is_muted = is_muted || is_muted_in(hook.scope);
    let (state, detail) = if let Some(reason) = find_unsupported_reason(project, installed, &hook) {
        (CellState::Unsupported, Some(reason.into()))
    } else if !installed.events_enabled {
        (CellState::AgentDisabled, None)
    } else if let Some(group) = project.find_disabling_group(&hook) {
        (CellState::GroupDisabled, Some(group))
    } else if !hook.enabled {
        (CellState::HookDisabled, None)
    } else if is_muted {
        (CellState::Muted, None)
    } else if origin == BindingOrigin::ExcludedByPin {
        (CellState::ExcludedByPin, None)
    } else if !hook.fails_closed && is_muted_in(Scope::Local) {
        (CellState::MutedLocally, None)
    } else if origin == BindingOrigin::Pinned {
        (CellState::Pinned, None)
    } else {
        (CellState::On, None)
    };
    Cell {
        agent,
        hook,
        origin,
        state,
        is_muted,
        detail,
    }
}

/// Returns whether `hook` is a `context` rule before a tool, and `agent` accepts context only after a tool.
pub(super) fn is_context_delayed(hook: &Hook, agent: &AgentSpec) -> bool {
    let accepts_context = |event| {
        agent
            .get_event_dialect(event)
            .is_some_and(|dialect| dialect.context.is_some())
    };
    matches!(&hook.action, Ok(Action::Message(message)) if message.kind == MessageKind::Context)
        && hook.event == Event::PreToolUse
        && !accepts_context(Event::PreToolUse)
        && accepts_context(Event::PostToolUse)
}

fn find_unsupported_reason(
    project: &Project,
    installed: &InstalledAgent,
    hook: &Hook,
) -> Option<String> {
    let (agent, event) = (installed.agent, hook.event);
    let name = agent.name;
    if hook.source == HookSource::Claude
        && let Some(reason) = claude::get_unsupported_reason(hook, agent)
    {
        return Some(reason);
    }
    let Some(dialect) = agent.get_event_dialect(event) else {
        return Some(format!("{name} has no {} event", hook.event_name()));
    };
    if let Ok(Action::Message(Message { kind, .. })) = &hook.action
        // An agent that cannot ask denies instead.
        && *kind != MessageKind::Ask
        && !kind.is_supported_by(dialect)
        && !is_context_delayed(hook, agent)
    {
        return Some(format!(
            "{name} does not support `{}` at {event}",
            kind.as_str()
        ));
    }
    if hook.subagent.is_some() && !dialect.reports_subagent_type {
        return Some(format!(
            "{name} does not identify the calling subagent at {event}"
        ));
    }
    if event.get_properties().match_target == MatchTarget::SessionSource
        && let Some(text) = &hook.matcher
        && let Ok(Some(matcher)) = parse_matcher(text, event)
    {
        let mut matched_sources = SESSION_SOURCES.to_vec();
        matched_sources.retain(|source| matcher.matches(source, &[]));
        if !matched_sources.is_empty()
            && matched_sources
                .iter()
                .all(|source| dialect.unsupported_sources.contains(source))
        {
            return Some(format!(
                "{name} has no session source `{}`",
                matched_sources.join("` or `")
            ));
        }
    }
    if installed.scope == Scope::Local && hook.scope != Scope::Local {
        return Some(format!("{name} is enabled only in the local scope"));
    }
    if hook.scope == Scope::Global && project.find_entry_file(agent, Scope::Global).is_none() {
        return Some(format!("{name} has no global hook file"));
    }
    None
}

/// Marks local hooks as unsupported if no entry can start them. If `agent` has no local hook file, a
/// local hook needs a project entry at the same event.
fn mark_local_hooks_without_entry(
    project: &Project,
    agent: &'static AgentSpec,
    mut events_with_entry: BTreeSet<Event>,
    cells: &mut [Cell],
) {
    let is_local = |cell: &Cell| cell.hook.scope == Scope::Local;
    let needs_entry = |cell: &Cell| is_local(cell) && cell.state.is_routed();
    if !cells.iter().any(needs_entry) || project.find_entry_file(agent, Scope::Local).is_some() {
        return;
    }
    let non_local_cells = cells
        .iter()
        .filter(|cell| !is_local(cell) && cell.state.is_routed());
    events_with_entry.extend(non_local_cells.map(|cell| cell.hook.event));
    for cell in cells {
        let event = cell.hook.event;
        if needs_entry(cell) && !events_with_entry.contains(&event) {
            let reason = format!(
                "{} has no local hook file, and the project has no entry at {event}",
                agent.name
            );
            (cell.state, cell.detail) = (CellState::Unsupported, Some(reason.into()));
        }
    }
}
