//! Merges the parsed values of two sides, item by item.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::rules::{MergeRule, MergeRuleSelector};
use super::{MergeSides, UnresolvedConflict};

/// The keys that identify a map within a list.
const IDENTITY_KEYS: [&str; 5] = ["id", "extension", "command", "event", "agent"];

/// Merges the values at the key path `keys`. `None` represents an absent value.
pub(super) fn merge_values(
    keys: &[&str],
    sides: &MergeSides<Option<&Value>>,
    rules: MergeRuleSelector,
) -> Result<Option<Value>, UnresolvedConflict> {
    if let Some(changed) = sides.pick_changed_side() {
        return Ok(changed.cloned());
    }
    let Some(sample) = sides.ours.or(sides.theirs) else {
        return Ok(None);
    };
    let rule = rules(keys, sample);
    if rule == MergeRule::EitherSide {
        return Ok(Some(sample.clone()));
    }
    let has_compatible_type = |other: &Value| {
        other.is_null()
            || (other.is_object() && sample.is_object())
            || (other.is_array() && sample.is_array())
    };
    if matches!(rule, MergeRule::Manual | MergeRule::Setting)
        || ![sides.ours, sides.theirs]
            .into_iter()
            .flatten()
            .all(has_compatible_type)
    {
        return Err(build_unresolved_conflict(
            keys,
            rule,
            [sides.ours, sides.theirs].into_iter().flatten(),
        ));
    }

    let items = sides.map(|side| list_named_items(*side));
    let select_rule = |name: &str, value: &Value| rules(&[keys, &[name]].concat(), value);
    let manual_items = items.map(|items| {
        let manual_items = items
            .iter()
            .filter(|(name, value)| select_rule(name, value) == MergeRule::Manual);
        HashMap::<&String, &Value>::from_iter(manual_items.map(|(name, value)| (name, *value)))
    });
    if manual_items.pick_changed_side().is_none() {
        let mut differing = Vec::new();
        for (side, other) in [
            (&manual_items.ours, &manual_items.theirs),
            (&manual_items.theirs, &manual_items.ours),
        ] {
            differing.extend(
                side.iter()
                    .filter(|(name, value)| other.get(*name) != Some(value))
                    .map(|(_, value)| *value),
            );
        }
        return Err(build_unresolved_conflict(keys, rule, differing));
    }
    let is_removed = sides.ours.is_none() || sides.theirs.is_none();
    if rule == MergeRule::Entry && is_removed {
        return Ok(None);
    }

    let by_name = items.map(|items| {
        HashMap::<&str, &Value>::from_iter(
            items.iter().map(|(name, value)| (name.as_str(), *value)),
        )
    });
    let mut merged = Map::new();
    for name in
        merge_key_order(&items.map(|items| items.iter().map(|(name, _)| name.as_str()).collect()))
    {
        let item = by_name.map(|items| items.get(name).copied());
        if let Some(value) = merge_values(&[keys, &[name]].concat(), &item, rules)? {
            merged.insert(name.to_owned(), value);
        }
    }
    if merged.is_empty() && is_removed {
        return Ok(None);
    }
    Ok(Some(if sample.is_array() {
        merged.into_values().collect()
    } else {
        merged.into()
    }))
}

/// Returns a map's members, or a list's elements under names that are the same on every side.
pub(super) fn list_named_items(container: Option<&Value>) -> Vec<(String, &Value)> {
    let mut items = Vec::new();
    match container {
        Some(Value::Object(members)) => {
            items.extend(members.iter().map(|(key, value)| (key.clone(), value)))
        }
        Some(Value::Array(elements)) => {
            let mut seen: HashMap<String, usize> = HashMap::new();
            for element in elements {
                let identity = IDENTITY_KEYS.map(|key| element.get(key));
                let name = match identity.iter().any(Option::is_some) {
                    true => format!("{identity:?}"),
                    false => element.to_string(),
                };
                let duplicate_count = seen.entry(name.clone()).or_default();
                items.push((format!("{name} {duplicate_count}"), element));
                *duplicate_count += 1;
            }
        }
        _ => {}
    }
    items
}

/// Returns the names of both sides in merged order. A name that only `theirs` has follows its predecessor
/// in `theirs`, after any names that `ours` inserted at the same position.
pub(super) fn merge_key_order<'n>(names: &MergeSides<Vec<&'n str>>) -> Vec<&'n str> {
    let name_sets = names.map(|names| HashSet::<&str>::from_iter(names.iter().copied()));
    let mut insertions_after: HashMap<Option<&str>, Vec<&str>> = HashMap::new();
    let mut last_shared = None;
    for &name in &names.theirs {
        if name_sets.ours.contains(name) {
            last_shared = Some(name);
        } else {
            insertions_after.entry(last_shared).or_default().push(name);
        }
    }
    let mut merged_order = Vec::new();
    let mut pending = insertions_after.remove(&None).unwrap_or_default();
    for &name in &names.ours {
        if name_sets.theirs.contains(name) {
            merged_order.append(&mut pending);
            pending = insertions_after.remove(&Some(name)).unwrap_or_default();
        }
        merged_order.push(name);
    }
    merged_order.append(&mut pending);
    merged_order
}

fn build_unresolved_conflict<'v>(
    keys: &[&str],
    rule: MergeRule,
    differing: impl IntoIterator<Item = &'v Value>,
) -> UnresolvedConflict {
    let mut search_terms = Vec::new();
    let mut stack: Vec<&Value> = differing.into_iter().collect();
    while let Some(value) = stack.pop() {
        match value {
            Value::Object(members) => stack.extend(members.values()),
            Value::Array(elements) => stack.extend(elements),
            Value::String(text) => search_terms.extend(text.lines().map(str::to_owned)),
            other => search_terms.push(other.to_string()),
        }
    }
    let cause = match (rule, keys) {
        (MergeRule::Entry, [_, id]) | (MergeRule::Setting, [id]) => {
            format!("has a merge conflict: both sides changed `{id}`")
        }
        (MergeRule::Entry, _) => {
            "has a merge conflict: both sides changed the same hook".to_owned()
        }
        _ => return UnresolvedConflict::in_user_content(search_terms),
    };
    UnresolvedConflict {
        cause,
        search_terms,
    }
}
