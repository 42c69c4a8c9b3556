//! Describes changes to the declarations that no lock repeats: Spec Kit's workflow hooks, and tests.

use std::collections::BTreeSet;

use super::format_list;
use crate::base::text::format_count;
use crate::plan::Plan;
use crate::sources::unmanaged::read_workflow_groups;
use crate::store::{Snapshot, paths};

/// The maximum number of added or removed tests that each get a line.
const MAX_LISTED_TESTS: usize = 4;

pub(super) fn describe_workflow_changes(plan: &Plan) -> Vec<String> {
    if (plan.changes.iter()).all(|change| change.path != paths::WORKFLOW_HOOKS) {
        return Vec::new();
    }
    let [old_hooks, new_hooks] = build_snapshots(plan).map(|snapshot| {
        let mut hooks = BTreeSet::new();
        for group in read_workflow_groups(&snapshot) {
            for hook in group.hooks.into_iter().filter(|hook| hook.enabled) {
                hooks.insert((group.id.clone(), hook.id, hook.event, hook.matcher));
            }
        }
        hooks
    });
    let mut lines = Vec::new();
    for (verb, hooks, other_hooks) in [
        ("stops", &old_hooks, &new_hooks),
        ("starts", &new_hooks, &old_hooks),
    ] {
        let hooks = Vec::from_iter(hooks.difference(other_hooks));
        if hooks.is_empty() {
            continue;
        }
        let [mut extensions, mut commands]: [Vec<&str>; 2] = [
            hooks.iter().map(|hook| hook.0.as_str()).collect(),
            hooks.iter().map(|hook| hook.1.as_str()).collect(),
        ];
        extensions.dedup();
        commands.dedup();
        lines.push(format!(
            "Spec Kit {verb} running {} of {}: {}.",
            format_count(hooks.len(), "workflow hook"),
            format_list(&extensions, "extension"),
            format_list(&commands, "command"),
        ));
    }
    lines
}

pub(super) fn describe_test_changes(plan: &Plan) -> Vec<String> {
    let may_have_tests = plan.changes.iter().any(|change| {
        let mut contents = change.before.iter().chain(&change.after);
        [paths::HOOK_FILE, paths::LOCAL_HOOK_FILE]
            .iter()
            .any(|name| change.path.ends_with(name))
            && contents.any(|content| memchr::memmem::find(&content.bytes, b"tests").is_some())
    });
    if !may_have_tests {
        return Vec::new();
    }
    let [old_tests, new_tests] = build_snapshots(plan).map(|snapshot| {
        let hook_files = plan.project.read_hook_files(&snapshot);
        let tests = hook_files.iter().flat_map(|hook_file| &hook_file.tests);
        BTreeSet::from_iter(tests.map(|test| (test.format_name(), test.expected.as_str())))
    });
    let mut lines = Vec::new();
    for (verb, tests, other_tests) in [
        ("Removes", &old_tests, &new_tests),
        ("Adds", &new_tests, &old_tests),
    ] {
        let tests = Vec::from_iter(tests.difference(other_tests));
        if tests.len() > MAX_LISTED_TESTS {
            lines.push(format!("{verb} {}.", format_count(tests.len(), "test")));
            continue;
        }
        for (name, expected) in tests {
            lines.push(format!(
                "{verb} the test `{name}`, which expects {expected}."
            ));
        }
    }
    lines
}

/// Returns the files before and after the write.
fn build_snapshots(plan: &Plan) -> [Snapshot; 2] {
    [
        plan.project.snapshot.without_staged_files(),
        plan.build_resulting_snapshot(),
    ]
}
