//! Computes how a plan changes the hooks that run. It compares the files on disk with the planned files, so
//! it also works for an undo, a teardown and a manual edit.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::differences::describe_differences;
use crate::agents;
use crate::model::Group;
use crate::plan::package_changes::strip_package_location;
use crate::plan::{FileChange, Plan, entries};
use crate::protocol::lock::LockedHook;
use crate::protocol::route_table::{CompiledHook, RouteTable};
use crate::protocol::{Action, Event, PROJECT_GUARD, Protocol, Scope};
use crate::routes::AppliedScope;
use crate::sources::claude;
use crate::store::Snapshot;

/// The variants are in display order: a hook that stops running is the most important.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EffectKind {
    Stashed,
    Stopped,
    Restored,
    Started,
    Changed,
    Reordered,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct HookEffect {
    pub kind: EffectKind,
    pub scope: Scope,
    /// An index into [`agents::list_all`].
    pub agent_index: usize,
    /// The id of the hook, or of its extension or plugin.
    pub hook_name: String,
    pub event: Event,
}

/// The ids of the changed hooks, by the description of their changed keys.
pub(super) type KeyChanges = BTreeMap<String, BTreeSet<String>>;

/// Returns the effects of `plan`, sorted and deduplicated, and the keys that it changes in retained hooks.
pub(super) fn compute_effects(plan: &Plan) -> (Vec<HookEffect>, KeyChanges) {
    let mut key_changes = KeyChanges::new();
    let disk_snapshot = plan.project.snapshot.without_staged_files();
    let planned_snapshot = LazyCell::new(|| plan.build_resulting_snapshot());
    let mut effects = BTreeSet::new();
    let outdated_lock = plan.read_outdated_lock();
    for scope in plan.project.list_scopes() {
        for (agent_index, agent) in agents::list_all().iter().enumerate() {
            let is_agent_file = |change: &FileChange| change.agent == Some(agent);
            if !plan.changes_lock() && !plan.changes.iter().any(is_agent_file) {
                continue;
            }
            let before = match outdated_lock.as_ref().filter(|_| scope == Scope::Project) {
                Some(applied) => applied.build_table(agent),
                None => entries::read_effective_routes(&disk_snapshot, agent, scope),
            };
            let planned_table = plan
                .tables
                .iter()
                .find(|table| table.agent == agent.key && table.scope == scope);
            let remains_applied = || {
                AppliedScope::read_from(&planned_snapshot, scope)
                    .is_ok_and(|applied| applied.lock.has_agent(agent.key))
            };
            // An agent without a planned table is either removed or left unchanged.
            if planned_table.is_some() || before.is_some() && !remains_applied() {
                compare_tables(
                    plan,
                    (before.as_ref(), planned_table),
                    scope,
                    agent_index,
                    &mut effects,
                    &mut key_changes,
                );
            }
        }
    }
    compare_user_defined_hooks(plan, &disk_snapshot, &mut effects);
    // A hook that is replaced by another hook of the same package counts as changed.
    let stopped_effects: Vec<&HookEffect> = effects
        .iter()
        .filter(|effect| effect.kind == EffectKind::Stopped)
        .collect();
    let with_kind = |effect: &HookEffect, kind| HookEffect {
        kind,
        hook_name: effect.hook_name.clone(),
        ..*effect
    };
    let swapped: Vec<HookEffect> = stopped_effects
        .into_iter()
        .map(|effect| with_kind(effect, EffectKind::Started))
        .filter(|started_effect| effects.contains(started_effect))
        .collect();
    for started_effect in swapped {
        effects.remove(&with_kind(&started_effect, EffectKind::Stopped));
        effects.insert(with_kind(&started_effect, EffectKind::Changed));
        effects.remove(&started_effect);
    }
    (effects.into_iter().collect(), key_changes)
}

fn compare_tables(
    plan: &Plan,
    (before, after): (Option<&RouteTable>, Option<&RouteTable>),
    scope: Scope,
    agent_index: usize,
    effects: &mut BTreeSet<HookEffect>,
    key_changes: &mut KeyChanges,
) {
    let mut add_effect = |kind, hook_name: &str, event| {
        effects.insert(HookEffect {
            kind,
            scope,
            agent_index,
            hook_name: hook_name.to_owned(),
            event,
        });
    };
    let [old_hooks, new_hooks] =
        [before, after].map(|table| BTreeMap::from_iter(iter_hooks(table)));
    // A package's name replaces its hooks' ids only if none of its hooks at that event is retained.
    let mut retained = BTreeSet::new();
    for (key @ (event, _), old) in &old_hooks {
        let Some(new) = new_hooks.get(key) else {
            continue;
        };
        retained.insert((*event, get_display_name(new)));
        if new != old
            && let Some(differences) = describe_key_changes(old, new, *event)
        {
            add_effect(EffectKind::Changed, get_display_name(new), *event);
            let ids = key_changes.entry(differences).or_default();
            ids.insert(new.id.clone());
        }
    }
    let is_retained =
        |(key, _): &(HookKey<'_>, _)| old_hooks.contains_key(key) && new_hooks.contains_key(key);
    let [old_order, new_order] = [before, after].map(|table| iter_hooks(table).filter(is_retained));
    for ((old_key, _), (new_key, hook)) in old_order.zip(new_order) {
        if old_key != new_key {
            add_effect(EffectKind::Reordered, &hook.id, new_key.0);
        }
    }
    for (kind, hooks, other_hooks) in [
        (EffectKind::Stopped, &old_hooks, &new_hooks),
        (EffectKind::Started, &new_hooks, &old_hooks),
    ] {
        for (&(event, id), hook) in hooks
            .iter()
            .filter(|(key, _)| !other_hooks.contains_key(key))
        {
            let is_partial = retained.contains(&(event, get_display_name(hook)));
            add_effect(
                kind,
                if is_partial {
                    id
                } else {
                    get_display_name(hook)
                },
                event,
            );
        }
    }
    let (old_mutes, new_mutes) = (collect_mutes(before), collect_mutes(after));
    for (event, id) in new_mutes.difference(&old_mutes) {
        add_effect(EffectKind::Stopped, id, *event);
    }
    for (event, id) in old_mutes.difference(&new_mutes) {
        // A mute also disappears when its hook is removed or torn down, which does not start the hook.
        if plan.goal != crate::plan::PlanGoal::Teardown && plan.project.find_hook(id).is_some() {
            add_effect(EffectKind::Started, id, *event);
        }
    }
}

/// Describes the keys in which two versions of a hook differ. It ignores the spelling of their matchers, their
/// package's location, and the policy of the `guard` key, which has a summary line of its own.
fn describe_key_changes(old: &CompiledHook, new: &CompiledHook, event: Event) -> Option<String> {
    let [old_matcher, new_matcher] = [old, new].map(|hook| {
        let matcher = hook.matcher.as_deref();
        matcher.map(|text| agents::parse_matcher(text, event))
    });
    let [old, new] = [old, new].map(|hook| {
        let mut hook = strip_package_location(hook);
        hook.matcher.take_if(|_| old_matcher == new_matcher);
        serde_json::json!(LockedHook::from_compiled(&hook))
    });
    describe_differences(old.as_object()?, new.as_object()?)
}

type HookKey<'t> = (Event, &'t str);

/// Returns the hooks of `table` in execution order, except the transcript hook, which is internal.
fn iter_hooks(table: Option<&RouteTable>) -> impl Iterator<Item = (HookKey<'_>, &CompiledHook)> {
    let routes = table.into_iter().flat_map(|table| &table.routes);
    routes
        .flat_map(|(event, route)| route.hooks.iter().map(|hook| ((*event, &*hook.id), hook)))
        .filter(|(_, hook)| !matches!(&hook.protocol, Protocol::Claude(options) if options.keeps_transcript))
}

fn collect_mutes(table: Option<&RouteTable>) -> BTreeSet<(Event, &str)> {
    let mutes_by_event = table.into_iter().flat_map(|table| &table.muted);
    mutes_by_event
        .flat_map(|(event, ids)| ids.iter().map(|id| (*event, id.as_str())))
        .collect()
}

/// Returns the name of the extension, plugin or guard of `hook`, or else its id.
fn get_display_name(hook: &CompiledHook) -> &str {
    if let Protocol::Claude(options) = &hook.protocol
        && let Some(plugin) = &options.plugin
    {
        return &plugin.name;
    }
    if let Some(Action::Guard(builtin)) = &hook.action
        && builtin.policy.is_some()
    {
        return PROJECT_GUARD;
    }
    hook.extensions.first().unwrap_or(&hook.id)
}

/// Adds the effects on user-defined entries, which are in no route table and are disabled by stashing.
fn compare_user_defined_hooks(
    plan: &Plan,
    disk_snapshot: &Snapshot,
    effects: &mut BTreeSet<HookEffect>,
) {
    let project = &plan.project;
    let has_user_defined_hooks = project
        .get_non_extension_groups()
        .iter()
        .flat_map(Group::hooks)
        .any(|hook| claude::is_user_defined_entry(hook));
    if !has_user_defined_hooks || plan.changes.is_empty() {
        return;
    }
    let planned_snapshot = plan.build_resulting_snapshot();
    let [before, after] = [disk_snapshot, &planned_snapshot]
        .map(|snapshot| claude::read_groups(snapshot, project.scope, &project.hook_files));
    let was_enabled: BTreeMap<&str, bool> = before
        .iter()
        .flat_map(Group::hooks)
        .map(|hook| (hook.id.as_str(), hook.enabled))
        .collect();
    for hook in after.iter().flat_map(Group::hooks) {
        if was_enabled.get(hook.id.as_str()) != Some(&!hook.enabled)
            || !claude::is_user_defined_entry(hook)
        {
            continue;
        }
        for (agent_index, agent) in agents::list_all().iter().enumerate() {
            let is_agent_in_use = hook.native_agents.first() == Some(&agent)
                || project.find_installed_agent(agent).is_some();
            if is_agent_in_use && hook.native_agents.contains(&agent) {
                effects.insert(HookEffect {
                    kind: if hook.enabled {
                        EffectKind::Restored
                    } else {
                        EffectKind::Stashed
                    },
                    scope: hook.scope,
                    agent_index,
                    hook_name: hook.id.clone(),
                    event: hook.event,
                });
            }
        }
    }
}
