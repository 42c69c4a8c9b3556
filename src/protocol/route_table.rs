//! The route table: the hooks that one agent runs in one scope.

use std::collections::BTreeMap;

use super::{
    Action, Conditions, Dialect, EntryOptions, Event, EventDialect, ForeignAgent, MessageKind,
    Protocol, Scope, ScriptVariant,
};

/// Starts the name of each rule's keyword filter.
pub const RULE_FILTER_PREFIX: &str = "rule-";

/// The routes of one agent, with the data from which its entries are generated.
#[derive(Clone, Debug)]
pub struct RouteTable {
    pub agent: String,
    pub scope: Scope,
    pub variant: Option<ScriptVariant>,
    pub routes: BTreeMap<Event, Route>,
    /// In a local table, the IDs of the project hooks that are muted.
    pub muted: BTreeMap<Event, Vec<String>>,
    pub dialect: Dialect,
    pub foreign_agents: Vec<ForeignAgent>,
    pub entry_options: EntryOptions,
}

#[derive(Clone, Debug)]
pub struct Route {
    /// The entry's timeout in seconds.
    pub timeout: u64,
    pub hooks: Vec<CompiledHook>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CompiledHook {
    pub id: String,
    /// The hook runs only while all of these extensions are enabled. The first one declares it.
    pub extensions: Vec<String>,
    /// `None` if `error` is set.
    pub action: Option<Action>,
    pub protocol: Protocol,
    pub paths: Vec<String>,
    pub conditions: Conditions,
    pub cwd: Option<String>,
    /// The matcher as declared. That of a hook in Claude Code's format is in `protocol`.
    pub matcher: Option<String>,
    /// In seconds. Defaults to the `timeout` setting.
    pub timeout: Option<u64>,
    pub normalized: bool,
    pub subagent: Option<String>,
    pub fails_closed: bool,
    /// Whether the local scope declares the hook. It is not stored in the lock.
    pub is_local: bool,
    /// Whether the local scope declares an identical hook, which this one replaces.
    pub has_local_duplicate: bool,
    /// The reason that the hook cannot run.
    pub error: Option<String>,
    /// The reason that the command is not approved. Unlike `error`, it fails only the calls that would start it.
    pub approval_error: Option<String>,
}

impl CompiledHook {
    pub fn scripts(&self) -> &[super::Script] {
        self.action.as_ref().map_or(&[], Action::scripts)
    }

    pub fn has_conditions(&self) -> bool {
        !self.paths.is_empty() || !self.conditions.is_empty()
    }

    /// Returns whether the hook has `paths` and a message. If its matcher names reads, it applies to every tool
    /// that reads a file, such as a shell.
    pub fn is_path_rule(&self) -> bool {
        !self.paths.is_empty() && matches!(self.action, Some(Action::Message(_)))
    }

    /// Returns the name of the keyword filter that replaces this hook at `event` in the fallback.
    pub fn get_keyword_filter_name(&self, event: Event) -> Option<String> {
        let is_blocking = matches!(&self.action, Some(Action::Message(message))
            if message.kind == MessageKind::Deny || message.kind == MessageKind::Ask && self.fails_closed);
        let has_keywords = !self.paths.is_empty()
            || !self.conditions.commands.is_empty()
            || !self.conditions.text.is_empty();
        let is_before_tool = event.is_tool_event() && event != Event::PostToolUse;
        (is_blocking && has_keywords && is_before_tool)
            .then(|| format!("{RULE_FILTER_PREFIX}{}", self.id))
    }

    /// Creates a hook that cannot run because of `error`.
    pub(crate) fn from_error(id: String, error: String, fails_closed: bool) -> Self {
        Self {
            id,
            error: Some(error),
            fails_closed,
            ..Self::default()
        }
    }
}

impl RouteTable {
    /// Creates a project table with no routes.
    pub fn new(agent: &str, dialect: Dialect) -> Self {
        Self {
            agent: agent.to_owned(),
            scope: Scope::Project,
            variant: None,
            routes: BTreeMap::new(),
            muted: BTreeMap::new(),
            dialect,
            foreign_agents: Vec::new(),
            entry_options: EntryOptions::default(),
        }
    }

    pub fn set_route(&mut self, event: Event, hooks: Vec<CompiledHook>) {
        let timeout = self.dialect.get_entry_timeout(event);
        self.routes.insert(event, Route { timeout, hooks });
    }

    pub fn is_empty(&self) -> bool {
        self.routes.is_empty() && self.muted.is_empty()
    }

    /// Returns the number of entries that the agent needs at `event`. See [`count_context_chunks`].
    pub fn count_context_chunks(&self, event: Event) -> usize {
        let list_hooks = || {
            self.routes
                .get(&event)
                .map_or(&[][..], |route| &route.hooks)
        };
        let event_dialect = self.dialect.events.get(&event);
        event_dialect.map_or(1, |event_dialect| {
            count_context_chunks(event, event_dialect, list_hooks)
        })
    }
}

/// Returns the number of entries that an agent needs for the hooks at `event`, so that no hook's context is
/// truncated because of another's. It grows in large steps, so that two branches that each add a hook rarely
/// disagree about the agent's file.
pub fn count_context_chunks<H: AsRef<[CompiledHook]>>(
    event: Event,
    event_dialect: &EventDialect,
    list_hooks: impl FnOnce() -> H,
) -> usize {
    if event_dialect.max_context_chars.is_none() || !event.get_properties().run_output_is_context {
        return 1;
    }
    // A guard returns only a few lines of context, so it needs no entry of its own.
    let may_return_long_context = |hook: &&CompiledHook| match &hook.action {
        None | Some(Action::Guard(_)) => false,
        Some(Action::Message(message)) => message.kind == MessageKind::Context,
        Some(_) => true,
    };
    match list_hooks()
        .as_ref()
        .iter()
        .filter(may_return_long_context)
        .count()
    {
        0..=1 => 1,
        2..=4 => 4,
        _ => 8,
    }
}
