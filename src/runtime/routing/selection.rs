//! Selects the hooks that apply to a call from the stored locks. Real calls and trials both use this.

use std::collections::BTreeMap;

use super::stored_lock::{HookFilter, StoredLock};
use crate::agents;
use crate::protocol::route_table::CompiledHook;
use crate::runtime::request::call::HookCall;

#[derive(Default)]
pub(crate) struct SelectedHooks {
    pub hooks: Vec<CompiledHook>,
    /// The ID of each skipped hook, with the reason. Filled only in a trial.
    pub skipped: Vec<(String, String)>,
    /// Whether each matcher that was tested matches the call. Many hooks have the same matcher.
    matcher_results: BTreeMap<String, bool>,
}

impl SelectedHooks {
    /// Selects the hooks of `agent`: those in `project_lock` that are not muted locally, then the local hooks.
    pub fn select_hooks(
        call: &HookCall<'_>,
        agent: &str,
        project_lock: &StoredLock,
        local_lock: Option<&StoredLock>,
    ) -> Self {
        let muted: Vec<&str> = local_lock
            .map_or_default(|local| local.lock.iter_muted_ids(agent, call.event).collect());
        let mut selection = Self::default();
        selection.add_hooks(call, agent, project_lock, &muted);
        let Some(local_lock) = local_lock else {
            return selection;
        };
        let mut local_selection = Self::default();
        local_selection.add_hooks(call, agent, local_lock, &[]);
        selection.skipped.append(&mut local_selection.skipped);
        let project_hook_count = selection.hooks.len();
        for mut hook in local_selection.hooks {
            hook.is_local = true;
            let mut project_hooks = selection.hooks[..project_hook_count].iter_mut();
            match project_hooks.find(|project_hook| is_same_hook(project_hook, &hook)) {
                Some(project_hook) => {
                    project_hook.fails_closed |= hook.fails_closed;
                    project_hook.has_local_duplicate = true;
                    selection.record_skipped(call, &hook.id, "it duplicates a project hook");
                }
                None => selection.hooks.push(hook),
            }
        }
        selection
    }

    pub fn from_hooks(hooks: Vec<CompiledHook>) -> Self {
        Self {
            hooks,
            ..Self::default()
        }
    }

    fn add_hooks(&mut self, call: &HookCall<'_>, agent: &str, stored: &StoredLock, muted: &[&str]) {
        for (filter, raw_hook) in stored.iter_filters(agent, call.event) {
            let id = filter.id.as_ref();
            if !filter.fails_closed() && muted.contains(&id) {
                self.record_skipped(call, id, "it is muted in this clone");
            } else if is_other_subagent(call, filter) {
                self.record_skipped(call, id, "it is for another subagent");
            } else if !self.matches_subject(call, filter) {
                // The rules' evaluator tests such a hook's matcher, because any tool may read a file.
                let hook = filter
                    .has_paths()
                    .then(|| stored.parse_hook(filter, raw_hook));
                match hook.filter(CompiledHook::is_path_rule) {
                    Some(hook) => self.hooks.push(hook),
                    None => self.record_skipped(call, id, "its matcher does not match"),
                }
            } else {
                self.hooks.push(stored.parse_hook(filter, raw_hook));
            }
        }
    }

    /// Returns whether the matcher in `filter` selects `call`. It does if the payload lacks the data to decide,
    /// or if the matcher is invalid.
    fn matches_subject(&mut self, call: &HookCall<'_>, filter: &HookFilter) -> bool {
        let (Some(text), Some(name)) = (&filter.matcher, &call.subject.name) else {
            return true;
        };
        *self.matcher_results.entry(text.clone()).or_insert_with(|| {
            let matcher = agents::parse_matcher(text, call.event).ok().flatten();
            matcher.is_none_or(|matcher| matcher.matches(name, &call.subject.kinds))
        })
    }

    fn record_skipped(&mut self, call: &HookCall<'_>, id: &str, reason: &str) {
        if call.is_trial {
            self.skipped.push((id.to_owned(), reason.to_owned()));
        }
    }

    /// Removes all hooks and returns `true` if the agent sent `call` for something other than its event.
    pub fn clear_if_spurious_event(&mut self, call: &HookCall<'_>) -> bool {
        let is_spurious = call.is_spurious_event();
        if is_spurious {
            for hook in std::mem::take(&mut self.hooks) {
                let reason = "the agent sends this payload for something other than this event";
                self.record_skipped(call, &hook.id, reason);
            }
        }
        is_spurious
    }
}

fn is_other_subagent(call: &HookCall<'_>, filter: &HookFilter) -> bool {
    let calling_subagent = call.subject.subagent.as_deref().unwrap_or_default();
    let differs = |expected: &String| !expected.eq_ignore_ascii_case(calling_subagent);
    call.payload.is_object && filter.subagent.as_ref().is_some_and(differs)
}

/// Returns `hook` without its ID, scope, extensions, timeout and `fails_closed` flag, for detecting duplicates.
pub(crate) fn to_comparable_hook(hook: &CompiledHook) -> CompiledHook {
    CompiledHook {
        id: String::new(),
        extensions: Vec::new(),
        timeout: None,
        fails_closed: false,
        is_local: false,
        has_local_duplicate: false,
        ..hook.clone()
    }
}

fn is_same_hook(left: &CompiledHook, right: &CompiledHook) -> bool {
    left.action.is_some()
        && left.action == right.action
        && to_comparable_hook(left) == to_comparable_hook(right)
}
