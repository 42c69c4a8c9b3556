//! The merge rule for each value of each file: a list, a flag or generated value, or user-defined content.

use serde_json::Value;

/// How to merge a value that both sides changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MergeRule {
    /// The user must resolve the conflict. All such values in one map are compared as a unit.
    Manual,
    /// Like `Manual`, but the value is independent of the others in its map.
    Setting,
    /// The value is a flag, a timestamp or a hash, so either side's value is acceptable.
    EitherSide,
    /// The items are merged. A missing list counts as empty.
    List,
    /// The members are merged. The value is removed if one side removed it and the other side changed none
    /// of its `Manual` members.
    Entry,
}

use MergeRule::{EitherSide, Entry, List, Manual, Setting};

/// Returns the rule for the value at a key path.
pub(super) type MergeRuleSelector = fn(&[&str], &Value) -> MergeRule;

pub(super) fn select_hook_file_rule(keys: &[&str], _: &Value) -> MergeRule {
    match keys {
        [] | ["hooks" | "agents" | "share" | "muted"] | ["hooks", _, "except"] => List,
        ["guard" | "install" | "required" | "fallback"] => Setting,
        ["hooks", _] => Entry,
        ["agents" | "share" | "muted", _] | ["hooks", _, "enabled"] | ["hooks", _, "except", _] => {
            EitherSide
        }
        _ => Manual,
    }
}

pub(super) fn select_registry_rule(keys: &[&str], _: &Value) -> MergeRule {
    match keys {
        [] | ["extensions"] => List,
        ["extensions", _] => Entry,
        ["extensions", _, "version" | "manifest_hash"] => Manual,
        ["extensions", _, "registered_commands" | "registered_skills"]
        | ["extensions", _, "registered_commands", _] => List,
        _ => EitherSide,
    }
}

pub(super) fn select_workflow_hooks_rule(keys: &[&str], _: &Value) -> MergeRule {
    match keys {
        [] | ["installed" | "hooks"] | ["hooks", _] => List,
        ["hooks", _, _] => Entry,
        ["installed", _] | ["hooks", _, _, "enabled"] => EitherSide,
        _ => Manual,
    }
}

pub(super) fn select_overrides_rule(keys: &[&str], value: &Value) -> MergeRule {
    match keys {
        [] | ["integrations" | "hookboard"] | ["hookboard", _] => List,
        ["integrations", _] if value["hookboard"].is_string() => EitherSide,
        ["hookboard", _, "enabled"] | ["hookboard", _, "muted", _] => EitherSide,
        ["hookboard", _, "muted" | "changed"] => List,
        ["hookboard", _, "changed", _] => Entry,
        _ => Manual,
    }
}

/// Returns the rule for `integration.json` and `init-options.json`. Two branches that each ran `init` have
/// different defaults.
pub(super) fn select_integrations_rule(keys: &[&str], _: &Value) -> MergeRule {
    match keys {
        [] | ["installed_integrations" | "integration_settings"] => List,
        ["integration_settings", _] => Entry,
        ["installed_integrations", _]
        | ["ai" | "integration" | "default_integration" | "version" | "speckit_version"] => {
            EitherSide
        }
        _ => Manual,
    }
}

/// Returns the rule for a list of files with their hashes: specify's manifests and a package's inventory.
pub(super) fn select_inventory_rule(keys: &[&str], _: &Value) -> MergeRule {
    match keys {
        [] | ["files"] => List,
        _ => EitherSide,
    }
}

pub(super) fn select_stash_rule(keys: &[&str], _: &Value) -> MergeRule {
    match keys {
        [] | ["parked"] => List,
        _ => EitherSide,
    }
}
