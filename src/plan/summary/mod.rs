//! Summarizes a plan in sentences such as "Claude Code stops running project-guard before tools."

mod declarations;
mod differences;
mod effects;
mod local_entries;
mod policies;
mod settings;
mod upgrade;

use std::collections::{BTreeMap, BTreeSet};

use super::undo::UNDO_SUMMARY_PREFIX;
use super::{Drift, FileCategory, FileChange, Plan, PlanGoal};
use crate::agents;
use crate::base::text::format_count;
use crate::protocol::lock::Lock;
use crate::protocol::{Event, Scope};
use crate::sources::claude::TRANSCRIPT_HOOK_ID;
use crate::store::{self, paths};
use effects::{EffectKind, HookEffect, KeyChanges};

/// The maximum number of summary lines per effect kind. Beyond it, lines are merged and lose detail.
const MAX_LINES_PER_KIND: usize = 4;
/// The maximum number of summary lines about the changed keys of hooks.
const MAX_KEY_CHANGE_LINES: usize = 20;
/// The maximum number of names in one list.
const MAX_LISTED_NAMES: usize = 3;
const RESOLVED_MERGE_NOTICE: &str = "git still lists merge conflicts in files that hookboard has resolved. \
    `git add` those and every other file that it changed.";

const TRANSCRIPT_NOTICE: &str = "Since Claude Code's hooks may read a transcript, hookboard also runs at each \
    prompt, tool call, stop and session end, to store the session's prompts, tool calls and responses in a \
    private file until the session ends.";

fn has_transcript_hook(lock_content: &Option<store::FileContent>) -> bool {
    let quoted_id = format!("\"{TRANSCRIPT_HOOK_ID}\"");
    lock_content
        .as_ref()
        .is_some_and(|content| memchr::memmem::find(&content.bytes, quoted_id.as_bytes()).is_some())
}

/// Returns whether `change` adds the transcript hook to a lock.
fn adds_transcript_hook(change: &FileChange) -> bool {
    change.category == FileCategory::Lock
        && has_transcript_hook(&change.after)
        && !has_transcript_hook(&change.before)
        // The last good copy of a broken lock may already run it.
        && change.before.as_ref().is_none_or(|content| <Lock>::parse(&change.path, &content.bytes).is_ok())
}

impl Plan {
    /// Returns whether the write removes the transcript hook from the last lock that has it.
    pub(crate) fn removes_transcript_hook(&self) -> bool {
        let snapshot = self.build_resulting_snapshot();
        let keeps_transcript_hook = |scope| {
            let content = snapshot.read_file(&snapshot.layout().get_lock_path(scope));
            has_transcript_hook(&content.unwrap_or_default())
        };
        let mut changes = self.changes.iter();
        changes.any(|change| {
            change.category == FileCategory::Lock && has_transcript_hook(&change.before)
        }) && !self
            .project
            .list_scopes()
            .into_iter()
            .any(keeps_transcript_hook)
    }

    /// Describes the plan's effects for the user. The result is short regardless of the size of the plan.
    pub fn build_summary_lines(&self) -> Vec<String> {
        let (effects, key_changes) = effects::compute_effects(self);
        let mut lines = self.project.snapshot.recovery_notices();
        // Notices come only from an interrupted write or a merge. This is a merge with nothing left to write.
        if !lines.is_empty()
            && self.changes.is_empty()
            && !store::has_interrupted_write(self.project.snapshot.root_path())
        {
            lines = vec![RESOLVED_MERGE_NOTICE.to_owned()];
        }
        if self.goal == PlanGoal::Undo && !self.is_empty() {
            let summary = self.summary.trim_prefix(UNDO_SUMMARY_PREFIX);
            lines.push(format!("This reverts {summary}."));
        }
        lines.extend(upgrade::describe_upgrade(self));
        for similar_effects in effects.chunk_by(|a, b| (a.kind, a.scope) == (b.kind, b.scope)) {
            for group in group_effects(similar_effects) {
                lines.push(group.format_line(
                    self,
                    similar_effects[0].kind,
                    similar_effects[0].scope,
                ));
            }
        }
        lines.extend(describe_key_changes(&key_changes));
        lines.extend(declarations::describe_workflow_changes(self));
        let unapproved_ids = Vec::from_iter(self.list_unapproved_hook_ids());
        if !unapproved_ids.is_empty() {
            let verb = if unapproved_ids.len() == 1 {
                "awaits"
            } else {
                "await"
            };
            let hooks = format_list(&unapproved_ids, "hook");
            lines.push(format!(
                "{hooks} {verb} the user's approval, and will not run before it."
            ));
        }
        if self.changes.iter().any(adds_transcript_hook)
            && !upgrade::has_legacy_transcript_hook(self)
        {
            lines.push(TRANSCRIPT_NOTICE.to_owned());
        }
        lines.extend(local_entries::describe_entry_dependence(self));
        lines.extend(settings::describe_setting_changes(self));
        lines.extend(policies::describe_policy_changes(self));
        lines.extend(declarations::describe_test_changes(self));
        lines.extend(self.describe_package_changes());
        lines.extend(self.describe_entry_changes(&effects, !unapproved_ids.is_empty()));
        lines.extend(self.describe_specify_change().map(str::to_owned));
        if lines.is_empty() && !self.changes.is_empty() {
            let file_count = format_count(self.changes.len(), "file");
            lines.push(format!(
                "The same hooks run, but {file_count} would change."
            ));
        }
        if self.goal == PlanGoal::Teardown && !self.changes.is_empty() {
            lines.push("Declarations and mutes are kept, so an apply restores all hooks.".into());
            if effects
                .iter()
                .any(|effect| effect.kind == EffectKind::Restored)
            {
                lines.push("Disabled user-defined hooks are restored and stay enabled.".into());
            }
        }
        lines
    }

    /// Describes the suppression of specify's hooks, which the first apply adds and a teardown removes.
    fn describe_specify_change(&self) -> Option<&'static str> {
        let find_change = |path: &str| self.changes.iter().find(|change| change.path == path);
        // Without this file, the project does not use specify.
        self.project
            .snapshot
            .read_from_disk(paths::INTEGRATIONS)
            .ok()??;
        find_change(paths::OVERRIDES)?;
        if self.project.snapshot.has_legacy_manifest(Scope::Project) && self.goal == PlanGoal::Apply
        {
            return None;
        }
        match find_change(paths::LOCK_FILE).or_else(|| find_change(paths::LAUNCHER))? {
            FileChange { before: None, .. } => Some("specify stops writing hook entries."),
            FileChange { after: None, .. } => {
                Some("specify writes its own hook entries again at its next command.")
            }
            _ => None,
        }
    }

    fn describe_package_changes(&self) -> Vec<String> {
        let mut ids_by_outcome: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        for package in self.list_package_changes() {
            if package.old_directory.is_none() && package.files.iter().all(policies::is_policy_edit)
            {
                continue;
            }
            let ids = ids_by_outcome
                .entry(package.describe_outcome())
                .or_default();
            ids.push(paths::get_package_name(package.directory));
        }
        let format_line = |(outcome, ids): (&str, Vec<&str>)| {
            let verb = if ids.len() == 1 { "is" } else { "are" };
            format!("{} {verb} {outcome}.", format_list(&ids, "package"))
        };
        ids_by_outcome.into_iter().map(format_line).collect()
    }

    /// Describes the changes to agents' configuration files that `effects` do not explain.
    fn describe_entry_changes(
        &self,
        effects: &[HookEffect],
        has_unapproved_hooks: bool,
    ) -> Vec<String> {
        let mut paths_by_message: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
        for change in self
            .changes
            .iter()
            .filter(|change| change.category == FileCategory::AgentConfig)
        {
            let is_explained = effects
                .iter()
                .any(|effect| agents::list_all().get(effect.agent_index) == change.agent);
            let text = match change.drift {
                Some(Drift::EditedByHand) => ("A manually edited entry is restored in", ""),
                Some(Drift::WrittenBySpecify) if self.goal == PlanGoal::Apply => {
                    ("hookboard's entries replace specify's in", "")
                }
                _ if is_explained => continue,
                _ if !matches!(self.goal, PlanGoal::Apply | PlanGoal::Undo) => {
                    ("hookboard's entries are removed from", "")
                }
                _ if has_unapproved_hooks => ("Entries change in", ""),
                _ => ("Entries change in", ", but the same hooks run there"),
            };
            paths_by_message.entry(text).or_default().push(&change.path);
        }
        let format_line = |((prefix, suffix), paths): ((&str, &str), Vec<&str>)| {
            format!("{prefix} {}{suffix}.", format_list(&paths, "file"))
        };
        paths_by_message.into_iter().map(format_line).collect()
    }
}

fn describe_key_changes(key_changes: &KeyChanges) -> Vec<String> {
    let format_line = |(differences, ids): (&String, &BTreeSet<String>)| {
        let ids = Vec::from_iter(ids.iter().map(String::as_str));
        format!("For {}, this {differences}.", format_list(&ids, "hook"))
    };
    let mut lines = Vec::from_iter(key_changes.iter().map(format_line));
    lines.sort();
    if lines.len() > MAX_KEY_CHANGE_LINES {
        let omitted_count = lines.split_off(MAX_KEY_CHANGE_LINES).len();
        let changes = format_count(omitted_count, "more change");
        lines.push(format!("The lock's diff shows {changes} to hooks."));
    }
    lines
}

/// A set of effects on agents, hooks and events that one summary line describes.
#[derive(Clone, Default)]
struct EffectGroup<'e> {
    /// Indices into [`agents::list_all`].
    agent_indices: BTreeSet<usize>,
    hooks: BTreeSet<&'e str>,
    events: BTreeSet<Event>,
    /// Whether some combinations of these agents, hooks and events are not affected.
    is_approximate: bool,
}

/// Groups `effects` as precisely as `MAX_LINES_PER_KIND` groups allow.
fn group_effects(effects: &[HookEffect]) -> Vec<EffectGroup<'_>> {
    let single_groups = effects.iter().map(|effect| EffectGroup {
        agent_indices: [effect.agent_index].into(),
        hooks: [effect.hook_name.as_str()].into(),
        events: [effect.event].into(),
        is_approximate: false,
    });
    let by_event = merge_groups(single_groups, |group| {
        (group.hooks.clone(), group.agent_indices.clone())
    });
    let by_agent = merge_groups(by_event, |group| {
        (group.hooks.clone(), group.events.clone())
    });
    let exact = merge_groups(by_agent.clone(), |group| {
        (group.events.clone(), group.agent_indices.clone())
    });
    if exact.len() <= MAX_LINES_PER_KIND {
        return exact;
    }
    let by_hook = merge_groups(by_agent, |group| group.hooks.clone());
    let mut merged = merge_groups(by_hook, |group| {
        (group.events.clone(), group.agent_indices.clone())
    });
    if merged.len() > MAX_LINES_PER_KIND {
        merged = merge_groups(merged, |_| ());
    }
    for group in &mut merged {
        let is_in_group = |effect: &&HookEffect| group.hooks.contains(effect.hook_name.as_str());
        let cell_count = group.agent_indices.len() * group.hooks.len() * group.events.len();
        group.is_approximate = effects.iter().filter(is_in_group).count() < cell_count;
    }
    merged
}

/// Merges the `groups` that have the same `key`.
fn merge_groups<'e, K: Ord>(
    groups: impl IntoIterator<Item = EffectGroup<'e>>,
    key: impl Fn(&EffectGroup<'e>) -> K,
) -> Vec<EffectGroup<'e>> {
    let mut merged: BTreeMap<K, EffectGroup<'e>> = BTreeMap::new();
    for group in groups {
        let joined = merged.entry(key(&group)).or_default();
        joined.agent_indices.extend(group.agent_indices);
        joined.hooks.extend(group.hooks);
        joined.events.extend(group.events);
    }
    merged.into_values().collect()
}

impl EffectGroup<'_> {
    fn format_line(&self, plan: &Plan, kind: EffectKind, scope: Scope) -> String {
        let names: Vec<&str> = self
            .agent_indices
            .iter()
            .map(|&index| agents::list_all()[index].name)
            .collect();
        let has_all_agents = plan
            .project
            .agents
            .iter()
            .map(|installed| installed.agent.name)
            .eq(names.clone());
        let subject = if has_all_agents && names.len() > MAX_LISTED_NAMES {
            format!("All {} agents", names.len())
        } else {
            format_list(&names, "agent")
        };
        let hooks = format_list(&Vec::from_iter(self.hooks.iter().copied()), "hook");
        let verb_suffix = if names.len() == 1 { "s" } else { "" };
        let mut text = match kind {
            EffectKind::Started => format!("{subject} start{verb_suffix} running {hooks}"),
            EffectKind::Stopped => format!("{subject} stop{verb_suffix} running {hooks}"),
            EffectKind::Changed => format!("{subject} run{verb_suffix} {hooks} differently"),
            EffectKind::Reordered => format!("{subject} run{verb_suffix} {hooks} in another order"),
            EffectKind::Stashed => {
                format!("{subject} stop{verb_suffix} running user-defined {hooks}")
            }
            EffectKind::Restored => {
                format!("{subject} start{verb_suffix} running user-defined {hooks}")
            }
        };
        let event_phrases: Vec<&str> = self
            .events
            .iter()
            .filter_map(|&event| describe_event(event))
            .collect();
        if event_phrases.len() > MAX_LISTED_NAMES {
            text += &format!(" at {}", format_count(event_phrases.len(), "event"));
        } else if !event_phrases.is_empty() {
            text += &format!(" {}", format_list(&event_phrases, "event"));
        }
        if self.is_approximate {
            text += ", in some combinations";
        }
        text += match scope {
            Scope::Project => "",
            Scope::Local => ", in this clone only",
            Scope::Global => ", in every directory",
        };
        if kind == EffectKind::Stashed {
            text += "; enabling restores the entry unchanged";
        }
        text + "."
    }
}

fn describe_event(event: Event) -> Option<&'static str> {
    Some(match event {
        Event::SessionStart => "at the start of a session",
        Event::UserPromptSubmit => "on each prompt",
        Event::PreToolUse => "before tools",
        Event::PermissionRequest => "at permission prompts",
        Event::PostToolUse => "after tools",
        Event::SubagentStart => "when a subagent starts",
        Event::SubagentStop => "when a subagent stops",
        Event::PreCompact => "before a compaction",
        Event::Notification => "while waiting for you",
        Event::Stop => "at the end of a turn",
        Event::SessionEnd => "at the end of a session",
        Event::Other => return None,
    })
}

/// Formats `names` as `a`, `a, b and c`, or `a, b and 7 more hooks`.
fn format_list(names: &[&str], noun: &str) -> String {
    format_list_with_limit(names, noun, MAX_LISTED_NAMES)
}

fn format_list_with_limit(names: &[&str], noun: &str, max_count: usize) -> String {
    match names {
        [] => String::new(),
        [only] => (*only).to_owned(),
        [leading @ .., last] if names.len() <= max_count => {
            format!("{} and {last}", leading.join(", "))
        }
        _ => {
            let (shown, rest) = names.split_at(max_count - 1);
            format!("{} and {} more {noun}s", shown.join(", "), rest.len())
        }
    }
}
