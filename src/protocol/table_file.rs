//! The file format of a route table. The fallback's `events.py` reads such files, and formats 1 and 2 stored
//! their applied hooks in them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::route_table::{CompiledHook, RouteTable};
use super::{
    Action, BuiltinHook, Dialect, Event, Matcher, Protocol, ScriptVariant, build_shell_script,
    path_patterns,
};
use crate::base::json::{format_block, format_member};

/// Format 1 is a subset of this format.
pub const TABLE_FORMAT_VERSION: u32 = 2;

/// The part of a route table's file that does not describe the agent.
#[derive(Deserialize)]
pub struct TableFile {
    pub format: u32,
    pub variant: Option<ScriptVariant>,
    routes: BTreeMap<Event, TableRoute>,
    #[serde(default)]
    pub muted: BTreeMap<Event, Vec<String>>,
    /// The extensions that were enabled when the table was written. `None` in format 1.
    pub reviewed: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct TableRoute {
    #[serde(rename = "handlers")]
    hooks: Vec<TableHook>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct TableHook {
    #[serde(rename = "command")]
    id: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    extensions: Vec<String>,
    #[serde(flatten)]
    action: Option<Action>,
    #[serde(skip_serializing_if = "Protocol::is_default")]
    protocol: Protocol,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    paths: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    matcher: Option<Matcher>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<u64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    normalized: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    fails_closed: bool,
    #[serde(rename = "problem", skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    /// `paths` as regular expressions, because Python has no matcher for `.gitignore` patterns.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    path_regexes: Vec<String>,
}

impl TableHook {
    /// Converts `hook` at `event`. A rule becomes its keyword filter if it has one. Any other hook that
    /// `events.py` cannot evaluate loses its action, which `events.py` reports.
    fn new(mut hook: CompiledHook, event: Event, mut matcher: Option<Matcher>) -> Self {
        if let Some(name) = hook.get_keyword_filter_name(event) {
            let mut names = matcher.iter().flat_map(|matcher| &matcher.names);
            if names.any(|name| name == "read")
                && let Some(matcher) = &mut matcher
            {
                matcher.names.push("shell".to_owned());
            }
            hook.paths.clear();
            hook.action = Some(Action::Guard(BuiltinHook {
                name: format!("{name}/check"),
                directory: String::new(),
                policy: None,
            }));
        } else if matches!(hook.action, Some(Action::Message(_)))
            || !hook.conditions.is_empty()
            || event.is_stop() && !hook.paths.is_empty()
        {
            hook.action = None;
            if matcher.is_none() && !hook.conditions.commands.is_empty() {
                matcher = Some(Matcher {
                    names: vec!["shell".to_owned()],
                    pattern: None,
                });
            }
        }
        if let (Some(Action::CommandLine(line)), Protocol::RunCommand) =
            (&mut hook.action, &hook.protocol)
        {
            *line = build_shell_script(line, event).into_owned();
        }
        Self {
            path_regexes: path_patterns::convert_to_regexes(&hook.paths),
            id: hook.id,
            extensions: hook.extensions,
            action: hook.action,
            protocol: hook.protocol,
            paths: hook.paths,
            cwd: hook.cwd,
            matcher,
            timeout: hook.timeout,
            normalized: hook.normalized,
            subagent: hook.subagent,
            fails_closed: hook.fails_closed,
            error: hook.error,
        }
    }

    fn into_compiled(self) -> CompiledHook {
        let format_matcher = |matcher: Matcher| {
            Vec::from_iter(matcher.names.into_iter().chain(matcher.pattern)).join("|")
        };
        CompiledHook {
            id: self.id,
            extensions: self.extensions,
            action: self.action,
            protocol: self.protocol,
            paths: self.paths,
            cwd: self.cwd,
            matcher: self.matcher.map(format_matcher),
            timeout: self.timeout,
            normalized: self.normalized,
            subagent: self.subagent,
            fails_closed: self.fails_closed,
            error: self.error,
            ..CompiledHook::default()
        }
    }
}

impl TableFile {
    /// Converts the file to the table of `agent`, which has `dialect`.
    pub fn into_table(self, agent: &str, dialect: Dialect) -> RouteTable {
        let mut table = RouteTable::new(agent, dialect);
        (table.variant, table.muted) = (self.variant, self.muted);
        for (event, route) in self.routes {
            table.set_route(
                event,
                route
                    .hooks
                    .into_iter()
                    .map(TableHook::into_compiled)
                    .collect(),
            );
        }
        table
    }
}

impl RouteTable {
    /// Serializes the table with one hook per line. Dialect data for events without a route is omitted.
    /// `reviewed` lists the enabled extensions.
    pub fn to_file_text(
        &self,
        reviewed: &[&str],
        parse_matcher: impl Fn(&str, Event) -> Option<Matcher>,
    ) -> String {
        let mut members = vec![
            format_member("format", TABLE_FORMAT_VERSION),
            format_member("agent", json!(self.agent)),
        ];
        members.extend(
            self.variant
                .map(|variant| format_member("variant", json!(variant))),
        );
        members.push(format_member("reviewed", json!(reviewed)));
        let mut routes = Vec::new();
        for (&event, route) in &self.routes {
            let format_hook = |hook: &CompiledHook| {
                let matcher = hook
                    .matcher
                    .as_deref()
                    .and_then(|text| parse_matcher(text, event));
                serde_json::to_string(&TableHook::new(hook.clone(), event, matcher))
                    .expect("a hook is serializable")
            };
            let hooks_json = format_block("[]", route.hooks.iter().map(format_hook).collect(), 3);
            let route = format!(
                "{{\"timeout\": {}, \"handlers\": {hooks_json}}}",
                route.timeout
            );
            routes.push(format_member(event.as_str(), route));
        }
        members.push(format_member("routes", format_block("{}", routes, 2)));
        members.push(format_member("dialect", self.format_dialect()));
        if !self.foreign_agents.is_empty() {
            let mut foreign_agents = Vec::new();
            for foreign_agent in &self.foreign_agents {
                let dialect = foreign_agent
                    .dialect
                    .as_ref()
                    .map(|dialect| self.serialize_used_dialect(dialect));
                let foreign_agent = json!({"agent": foreign_agent.agent, "signs": foreign_agent.conditions, "dialect": dialect});
                foreign_agents.push(foreign_agent.to_string());
            }
            members.push(format_member(
                "guests",
                format_block("[]", foreign_agents, 2),
            ));
        }
        format_block("{}", members, 1) + "\n"
    }

    fn serialize_used_dialect(&self, dialect: &Dialect) -> Value {
        let mut used_dialect = dialect.clone();
        used_dialect
            .events
            .retain(|event, _| self.routes.contains_key(event));
        json!(used_dialect)
    }

    /// Serializes the dialect with one line for each event's response templates.
    fn format_dialect(&self) -> String {
        let mut lines = Vec::new();
        for (key, value) in self
            .serialize_used_dialect(&self.dialect)
            .as_object()
            .into_iter()
            .flatten()
        {
            match value.as_object() {
                Some(events) if key == "hooks" => {
                    let events = events
                        .iter()
                        .map(|(event, event_dialect)| format_member(event, event_dialect));
                    lines.push(format_member(key, format_block("{}", events.collect(), 3)));
                }
                _ => lines.push(format_member(key, value)),
            }
        }
        format_block("{}", lines, 2)
    }
}
