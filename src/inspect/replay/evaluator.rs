//! Evaluates rules and guards on one recorded call, with the runner's own selection and conditions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::source::RecentHashes;
use super::worktrees::{ProjectWorktree, ProjectWorktrees};
use super::{ReplayMatch, ReplayReport};
use crate::agents::AgentSpec;
use crate::agents::transcripts::RecordedCall;
use crate::base::Result;
use crate::base::json::JsonFragments;
use crate::guard::{GuardRequest, LoadedGuard};
use crate::inspect::trial::route::{DeclaredRoute, qualify_error_path};
use crate::inspect::trial::{compile_routes, reject_broken_groups};
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Decision, Event, HookResult, Scope};
use crate::routes::AppliedScope;
use crate::runtime::request::arguments::ToolArguments;
use crate::runtime::request::call::HookCall;
use crate::runtime::request::normalize::normalize_payload;
use crate::runtime::rules::{PatternCache, RuleEvaluator, RuleOutcome, RuleRequest};
use crate::runtime::{Payload, RunOutcome, log};
use crate::shell::EffectsCache;
use crate::sources::Project;

/// The events that every recorded call causes, in order.
const REPLAYED_EVENTS: [Event; 2] = [Event::PreToolUse, Event::PostToolUse];
/// Bounds each cache whose keys come from a transcript.
const MAX_CACHE_ENTRY_COUNT: usize = 1024;

/// The routes that have a hook to evaluate, in the order of [`REPLAYED_EVENTS`] for each agent.
pub(super) struct ReplayRoutes<'r>(Vec<ReplayRoute<'r>>);

struct ReplayRoute<'r> {
    declared: DeclaredRoute<'r>,
    /// The rules and guards to evaluate.
    hook_ids: Vec<String>,
    /// All guards of the route, whose `wrappers` also apply to the rules.
    guards: Vec<CompiledHook>,
}

impl<'r> ReplayRoutes<'r> {
    pub fn compile(
        projects: &'r [Project],
        agents: &[&'static AgentSpec],
        skips_applied_hooks: bool,
    ) -> Result<Self> {
        reject_broken_groups(projects, true)?;
        let mut routes = Vec::new();
        for agent in agents {
            // A context rule is also routed after the tool if the agent accepts no context before it.
            let mut seen_hooks = HashSet::new();
            for event in REPLAYED_EVENTS {
                for declared in compile_routes(projects, agent, event, true)? {
                    let mut hooks = declared.list_hooks();
                    let mut guards = hooks.clone();
                    guards.retain(|hook| matches!(hook.action, Some(Action::Guard(_))));
                    hooks.retain(|hook| {
                        matches!(hook.action, Some(Action::Message(_) | Action::Guard(_)))
                            && seen_hooks.insert((declared.entry.project.scope, hook.id.clone()))
                    });
                    if skips_applied_hooks && !hooks.is_empty() {
                        let applied_hooks =
                            list_applied_hooks(declared.entry.project, agent, event);
                        hooks.retain(|hook| !applied_hooks.contains(hook));
                    }
                    // An invalid policy is an error even if there is no call.
                    for hook in &hooks {
                        load_guard(declared.entry.project, hook)?;
                    }
                    let hook_ids = Vec::from_iter(hooks.into_iter().map(|hook| hook.id));
                    if !hook_ids.is_empty() {
                        routes.push(ReplayRoute {
                            declared,
                            hook_ids,
                            guards,
                        });
                    }
                }
            }
        }
        Ok(Self(routes))
    }

    pub fn has_hooks(&self, agent_key: &str) -> bool {
        let mut routes = self.0.iter();
        routes.any(|route| route.declared.entry.agent.key == agent_key)
    }
}

fn list_applied_hooks(project: &Project, agent: &AgentSpec, event: Event) -> Vec<CompiledHook> {
    let scopes = project.list_scopes().into_iter();
    scopes
        .map(|scope| AppliedScope::read_from_disk(&project.snapshot, scope))
        .filter(|applied| applied.lock.has_agent(agent.key))
        .flat_map(|applied| applied.lock.list_hooks(agent.key, event))
        .collect()
}

/// Returns `None` if `hook` is not a guard.
fn load_guard(project: &Project, hook: &CompiledHook) -> Result<Option<LoadedGuard>> {
    let Some(Action::Guard(builtin)) = &hook.action else {
        return Ok(None);
    };
    let read_file = |file: &str| {
        let content = project.snapshot.read_file(file)?;
        Ok(content.map(|content| content.bytes.to_vec()))
    };
    match LoadedGuard::read(builtin, &read_file) {
        Ok(guard) => Ok(Some(guard.without_worktree_state())),
        Err(error) => Err(qualify_error_path(project.scope, &error)),
    }
}

struct LoadedHook {
    id: Arc<str>,
    hook: CompiledHook,
    guard: Option<LoadedGuard>,
}

/// The index of a route, the name of a tool and the type of a subagent, which determine the selected hooks.
type SelectionKey = (usize, String, Option<String>);

/// The state of one thread.
pub(super) struct CallEvaluator<'e> {
    routes: &'e ReplayRoutes<'e>,
    worktrees: &'e ProjectWorktrees,
    home_directory: &'e Path,
    patterns: PatternCache,
    /// By route index and hook ID.
    loaded_hooks: HashMap<(usize, String), Rc<LoadedHook>>,
    selections: HashMap<SelectionKey, Rc<[Rc<LoadedHook>]>>,
    worktrees_by_directory: HashMap<Arc<str>, Option<&'e ProjectWorktree>>,
    /// Many matches have the same reason, which is then masked and stored once.
    masked_texts: HashMap<String, Arc<str>>,
    hasher: RandomState,
    /// The calls that no hook has matched. Sessions often repeat a read or a command.
    unmatched_calls: RecentHashes,
    report: ReplayReport,
}

fn clear_if_full<K, V>(cache: &mut HashMap<K, V>) -> &mut HashMap<K, V> {
    if cache.len() >= MAX_CACHE_ENTRY_COUNT {
        cache.clear();
    }
    cache
}

impl<'e> CallEvaluator<'e> {
    pub fn new(
        routes: &'e ReplayRoutes<'e>,
        worktrees: &'e ProjectWorktrees,
        home_directory: &'e Path,
    ) -> Self {
        Self {
            routes,
            worktrees,
            home_directory,
            patterns: PatternCache::default(),
            loaded_hooks: HashMap::new(),
            selections: HashMap::new(),
            worktrees_by_directory: HashMap::new(),
            masked_texts: HashMap::new(),
            hasher: RandomState::new(),
            unmatched_calls: RecentHashes::default(),
            report: ReplayReport::default(),
        }
    }

    pub fn into_report(self) -> ReplayReport {
        self.report
    }

    pub fn evaluate_call(
        &mut self,
        agent: &'static AgentSpec,
        recorded: &RecordedCall,
    ) -> Result<()> {
        let directory = &recorded.working_directory;
        let Some(worktree) = *clear_if_full(&mut self.worktrees_by_directory)
            .entry(directory.clone())
            .or_insert_with(|| self.worktrees.find_containing(directory))
        else {
            return Ok(());
        };
        self.report.call_count += 1;
        *self.report.agent_call_counts.entry(agent.key).or_default() += 1;
        let payload_fragments = build_payload(agent, recorded);
        let payload_text = payload_fragments.to_text();
        let branch = worktree.find_branch(recorded);
        let call_hash = self.hasher.hash_one((agent.key, &payload_text, branch));
        if self.unmatched_calls.contains(call_hash) {
            return Ok(());
        }
        let old_match_count = self.report.matches.len();
        let payload = Payload::from_text(&payload_text);
        let effects = EffectsCache::default();
        let mut is_stopped = false;
        for (route_index, route) in self.routes.0.iter().enumerate() {
            let entry = route.declared.entry;
            if entry.agent != agent || is_stopped && entry.event != Event::PreToolUse {
                continue;
            }
            // The declarations of this worktree apply as if they were checked out in the call's worktree.
            let root = &worktree.location.root;
            let mut call = entry.build_call(root, root, &payload);
            if entry.project.scope != Scope::Global {
                call.location = &worktree.location;
            }
            let hooks = self.select_hooks(route_index, &call)?;
            let results = self.evaluate_hooks(route, &call, &hooks, branch, &effects);
            is_stopped |= entry.event == Event::PreToolUse
                && results.iter().any(|(_, result)| result.is_blocking());
            self.record_matches(&call, agent, recorded, results);
        }
        if self.report.matches.len() == old_match_count {
            self.unmatched_calls.insert(call_hash);
        }
        self.report.stopped_count += usize::from(is_stopped);
        Ok(())
    }

    fn select_hooks(
        &mut self,
        route_index: usize,
        call: &HookCall<'_>,
    ) -> Result<Rc<[Rc<LoadedHook>]>> {
        let tool_name = call.subject.name.clone().unwrap_or_default();
        let key = (route_index, tool_name, call.subject.subagent.clone());
        if let Some(hooks) = self.selections.get(&key) {
            return Ok(hooks.clone());
        }
        let route = &self.routes.0[route_index];
        let mut hooks = Vec::new();
        for hook in route.declared.select_hooks(call).hooks {
            let hook_key = (route_index, hook.id.clone());
            if route.hook_ids.contains(&hook.id) && !self.loaded_hooks.contains_key(&hook_key) {
                let loaded = LoadedHook {
                    id: hook.id.as_str().into(),
                    guard: load_guard(route.declared.entry.project, &hook)?,
                    hook,
                };
                self.loaded_hooks.insert(hook_key.clone(), loaded.into());
            }
            hooks.extend(self.loaded_hooks.get(&hook_key).cloned());
        }
        let selection = clear_if_full(&mut self.selections).entry(key);
        Ok(selection.or_insert(hooks.into()).clone())
    }

    /// Returns the result of each of `hooks` that blocks `call` or adds context.
    fn evaluate_hooks<'h>(
        &self,
        route: &ReplayRoute<'_>,
        call: &HookCall<'_>,
        hooks: &'h [Rc<LoadedHook>],
        branch: Option<&str>,
        effects: &EffectsCache,
    ) -> Vec<(&'h LoadedHook, HookResult)> {
        if hooks.is_empty() {
            return Vec::new();
        }
        let arguments = ToolArguments::from_call(call);
        let normalized_fragments = normalize_payload(call, &arguments);
        let normalized_payload = &normalized_fragments.to_text();
        let rule_request = RuleRequest {
            event: call.event,
            project_root: call.project_root,
            normalized_payload,
            tool_kinds: &call.subject.kinds,
            branch,
            list_changed_files: &|_| None,
        };
        let guard_request = GuardRequest {
            location: call.location,
            project_root: call.project_root,
            event: call.event,
            normalized_payload,
            is_trial: true,
        };
        let rules = std::cell::LazyCell::new(|| {
            RuleEvaluator::new(&rule_request, &self.patterns, effects)
                .with_guard_wrappers(&route.guards)
        });
        let evaluate_hook = |loaded: &'h Rc<LoadedHook>| {
            let mut result = match &loaded.guard {
                Some(guard) => {
                    guard.evaluate_with_cache(self.home_directory, &guard_request, effects)
                }
                None if let RuleOutcome::Respond(result) = rules.evaluate_hook(&loaded.hook) => {
                    *result
                }
                None => return None,
            };
            // The runner denies a call that a guard cannot evaluate.
            if result.is_inconclusive && !result.is_blocking() && call.event == Event::PreToolUse {
                (result.decision, result.reason) = (Decision::Deny, result.failure.take());
            }
            (result.is_blocking() || result.context.is_some()).then_some((&**loaded, result))
        };
        hooks.iter().filter_map(evaluate_hook).collect()
    }

    fn record_matches(
        &mut self,
        call: &HookCall<'_>,
        agent: &'static AgentSpec,
        recorded: &RecordedCall,
        results: Vec<(&LoadedHook, HookResult)>,
    ) {
        let subject = std::cell::LazyCell::new(|| {
            log::extract_subject(call)
                .unwrap_or_else(|| log::mask_and_truncate(&recorded.tool_name, log::MAX_TEXT_CHARS))
        });
        for (loaded, result) in results {
            let outcome = match result.is_blocking() {
                true => result.decision.into(),
                false => RunOutcome::Context,
            };
            let rule = result.rule.filter(|_| loaded.guard.is_some());
            let replay_match = ReplayMatch {
                time: recorded.time,
                agent: agent.key,
                event: call.event,
                hook_id: loaded.id.clone(),
                outcome,
                subject: subject.clone(),
                rule: rule.map(|rule| self.mask_text(rule)),
                reason: (result.reason.or(result.context)).map(|text| self.mask_text(text)),
            };
            self.report.matches.push(replay_match);
        }
    }

    fn mask_text(&mut self, text: String) -> Arc<str> {
        clear_if_full(&mut self.masked_texts)
            .entry(text)
            .or_insert_with_key(|text| log::mask_and_truncate(text, log::MAX_TEXT_CHARS).into())
            .clone()
    }
}

/// Builds the payload that `agent` sends for `call`, with only the fields that rules and guards use.
fn build_payload<'c>(agent: &AgentSpec, call: &'c RecordedCall) -> JsonFragments<'c> {
    let tool_input: &RawValue = &call.tool_input;
    let fields = [
        ("toolName", JsonFragments::from_value(&call.tool_name)),
        ("toolInput", JsonFragments::from_raw(tool_input)),
        ("cwd", JsonFragments::from_value(&call.working_directory)),
        ("subagent", JsonFragments::from_value(&call.subagent)),
    ];
    let members = fields.into_iter().filter_map(|(name, value)| {
        let native_key = agent.dialect.fields.get(name)?.first()?;
        Some((native_key.clone(), value))
    });
    JsonFragments::from_members(BTreeMap::from_iter(members))
}
