//! A lock as the runner reads it. Only the hooks of the called event are parsed, so a call ignores unrelated
//! hooks that a newer version wrote.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use crate::base::Result;
use crate::base::text::get_line_number;
use crate::protocol::Event;
use crate::protocol::lock::{self, Lock, LockedHook};
use crate::protocol::package_paths::resolve_stored_path;
use crate::protocol::route_table::{CompiledHook, RouteTable};

/// The filter of each hook of a route, and the range of its JSON in the route's text.
type RouteFilters = Vec<(HookFilter, Range<usize>)>;

pub(crate) struct StoredLock {
    pub lock: Lock<Box<RawValue>, IgnoredAny>,
    /// The directory of the lock and its packages, if it is the local scope's.
    pub local_directory: Option<String>,
    /// Whether the hooks also run on agents that the lock does not list, as local hooks do at a project entry.
    pub covers_unlisted_agents: bool,
    /// The file's name and content, which locate an invalid hook.
    name: String,
    bytes: Vec<u8>,
    /// The filters of each event.
    filters: [OnceLock<RouteFilters>; Event::Other as usize + 1],
}

/// The keys of a hook that determine which calls it applies to.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct HookFilter {
    pub id: Cow<'static, str>,
    agents: Option<Vec<String>>,
    except: Vec<String>,
    pub matcher: Option<String>,
    pub subagent: Option<String>,
    on_failure: Option<IgnoredAny>,
    paths: Option<IgnoredAny>,
}

impl HookFilter {
    pub fn fails_closed(&self) -> bool {
        self.on_failure.is_some()
    }

    pub fn has_paths(&self) -> bool {
        self.paths.is_some()
    }
}

impl StoredLock {
    pub fn parse(name: &str, bytes: &[u8]) -> Result<Self> {
        Lock::parse(name, bytes).map(|lock| Self {
            lock,
            local_directory: None,
            covers_unlisted_agents: false,
            name: name.to_owned(),
            bytes: bytes.to_vec(),
            filters: Default::default(),
        })
    }

    pub fn from_table(table: &RouteTable) -> Self {
        let text = Lock::from_tables(&[table]).to_text(table.scope);
        Self::parse("", text.as_bytes()).expect("a generated lock is valid")
    }

    /// Returns the hooks of `agent` at `event`, each with its JSON. A hook that cannot be parsed matches every
    /// call and fails closed.
    pub fn iter_filters(
        &self,
        agent: &str,
        event: Event,
    ) -> impl Iterator<Item = (&HookFilter, &str)> {
        let route = self
            .lock
            .hooks
            .get(&event)
            .filter(|_| self.covers_unlisted_agents || self.lock.has_agent(agent));
        let hooks = route.into_iter().flat_map(move |route| {
            let filters = self.filters[event as usize].get_or_init(|| parse_filters(route));
            filters
                .iter()
                .map(|(filter, range)| (filter, &route.get()[range.clone()]))
        });
        hooks.filter(move |(filter, _)| {
            lock::includes_agent(filter.agents.as_deref(), &filter.except, agent)
        })
    }

    /// Parses an item of [`Self::iter_filters`]. The result cannot run if it has a key that is unknown.
    pub fn parse_hook(&self, filter: &HookFilter, raw_hook: &str) -> CompiledHook {
        match serde_json::from_str::<LockedHook>(raw_hook) {
            Ok(hook) => {
                let mut hook = hook.into_compiled(self.lock.guard.as_ref());
                if let Some(directory) = &self.local_directory {
                    hook.convert_package_paths(|path| resolve_stored_path(directory, path));
                    // specify's registry does not describe a local extension, even one with a listed id.
                    hook.extensions.clear();
                    hook.is_local = true;
                }
                hook
            }
            Err(json_error) => {
                let offset =
                    memchr::memmem::find(&self.bytes, raw_hook.as_bytes()).unwrap_or_default();
                let mut error = lock::build_parse_error(&self.name, "", &json_error);
                error.line = error
                    .line
                    .map(|line| line + get_line_number(&self.bytes, offset) - 1);
                let hint = error
                    .hint
                    .as_deref()
                    .unwrap_or("run `hookboard --apply` in a terminal");
                CompiledHook::from_error(
                    filter.id.to_string(),
                    format!("{error}; {hint}"),
                    filter.fails_closed(),
                )
            }
        }
    }

    pub fn list_hooks(&self, agent: &str, event: Event) -> Vec<CompiledHook> {
        let filters = self.iter_filters(agent, event);
        filters
            .map(|(filter, raw_hook)| self.parse_hook(filter, raw_hook))
            .collect()
    }

    /// Returns the hooks of all agents and events, without those that cannot be parsed.
    pub fn list_all_hooks(&self) -> Vec<CompiledHook> {
        let routes = self.lock.hooks.values();
        routes
            .flat_map(|route| {
                serde_json::from_str::<Vec<&RawValue>>(route.get()).unwrap_or_default()
            })
            .filter_map(|raw_hook| serde_json::from_str::<LockedHook>(raw_hook.get()).ok())
            .map(|hook| hook.into_compiled(self.lock.guard.as_ref()))
            .collect()
    }

    pub fn has_route(&self, agent: &str, event: Event) -> bool {
        self.iter_filters(agent, event).next().is_some()
    }

    pub fn has_fail_closed_hook(&self, agent: &str, event: Event) -> bool {
        self.iter_filters(agent, event)
            .any(|(filter, _)| filter.fails_closed())
    }
}

/// Parses the filter of each hook in `route`, and returns it with the range of the hook's JSON.
fn parse_filters(route: &RawValue) -> RouteFilters {
    let text = route.get();
    let raw_hooks = lock::split_hook_lines(text).unwrap_or_else(|| {
        let items: Vec<&RawValue> = serde_json::from_str(text).unwrap_or_else(|_| vec![route]);
        items.into_iter().map(RawValue::get).collect()
    });
    let parse_filter = |raw_hook: &str| {
        let filter = serde_json::from_str(raw_hook).unwrap_or_else(|_| HookFilter {
            id: lock::LOCK_FILE.into(),
            on_failure: Some(IgnoredAny),
            ..HookFilter::default()
        });
        let start = raw_hook.as_ptr().addr() - text.as_ptr().addr();
        (filter, start..start + raw_hook.len())
    };
    raw_hooks.into_iter().map(parse_filter).collect()
}
