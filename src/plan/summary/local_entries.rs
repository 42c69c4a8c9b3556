//! Describes the limits of new local hooks on agents that can lose their entries.

use super::format_list;
use crate::agents::AgentSpec;
use crate::plan::{Plan, PlanGoal, git_hook};
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Event, Scope};
use crate::routes::AppliedScope;

/// Returns the lines for the local hooks that `plan` adds and that only a project entry can start.
pub(super) fn describe_entry_dependence(plan: &Plan) -> Vec<String> {
    let project = &plan.project;
    if plan.goal != PlanGoal::Apply || !plan.changes_lock() || !project.has_local_scope() {
        return Vec::new();
    }
    let snapshot = plan.build_resulting_snapshot();
    let old_lock = AppliedScope::read_from_disk(&project.snapshot, Scope::Local).lock;
    let [new_lock, project_lock] = [Scope::Local, Scope::Project].map(|scope| {
        AppliedScope::read_from(&snapshot, scope)
            .unwrap_or_default()
            .lock
    });
    let list_new_hooks = |agent: &AgentSpec, event: Event| {
        let old_hooks = old_lock.list_hooks(agent.key, event);
        let mut hooks = new_lock.list_hooks(agent.key, event);
        hooks.retain(|hook| {
            !old_hooks
                .iter()
                .any(|old| old.id == hook.id && old.fails_closed == hook.fails_closed)
        });
        hooks
    };
    let has_deny = |hooks: &[CompiledHook]| hooks.iter().any(|hook| hook.fails_closed);
    let (mut dependent_names, mut fail_open_names) = (Vec::new(), Vec::new());
    let mut unchecked_names = Vec::new();
    for agent in project.agents.iter().map(|installed| installed.agent) {
        let mut events = agent.dialect.events.keys();
        if git_hook::can_lose_local_entries(agent)
            && new_lock.has_agent(agent.key)
            && events.any(|event| !list_new_hooks(agent, *event).is_empty())
        {
            unchecked_names.push(agent.name);
        }
        if !new_lock.has_agent(agent.key) || project.find_entry_file(agent, Scope::Local).is_some()
        {
            continue;
        }
        for &event in agent.dialect.events.keys() {
            let hooks = list_new_hooks(agent, event);
            if !hooks.is_empty() {
                dependent_names.push(agent.name);
            }
            let does_entry_deny = project_lock.required != Some(false)
                && has_deny(&project_lock.list_hooks(agent.key, event));
            if has_deny(&hooks) && !does_entry_deny {
                fail_open_names.push(agent.name);
            }
        }
    }
    if !unchecked_names.is_empty()
        && (snapshot.location().worktree.is_none() || git_hook::is_git_hook_active(&snapshot))
    {
        unchecked_names.clear();
    }
    let format_line = |(mut names, text): (Vec<&str>, &str)| {
        names.dedup();
        (!names.is_empty()).then(|| format!("On {}, {text}", format_list(&names, "agent")))
    };
    let lines = [
        (
            dependent_names,
            "a local hook runs only while the project has an entry at its event; consider `--global`.",
        ),
        (
            fail_open_names,
            "a local hook that fails closed does not deny if hookboard is missing.",
        ),
        (
            unchecked_names,
            "a pull or a new worktree can leave a local hook without an entry. Your git hooks are \
             not hookboard's, so add `hookboard hook --after-checkout` to `post-index-change`.",
        ),
    ];
    lines.into_iter().filter_map(format_line).collect()
}
