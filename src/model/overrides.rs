//! Per-agent overrides of extension hooks.

use std::sync::Arc;

use serde::Serialize;

use super::hook::{Hook, HookFields};
use crate::protocol::Event;

/// The options for the hook that `event` and `id` identify.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookOptions {
    pub event: Event,
    pub id: String,
    /// May include additional user-defined keys, which are preserved.
    pub fields: HookFields,
}

impl HookOptions {
    pub fn new(event: Event, id: &str, fields: HookFields) -> Self {
        Self {
            event,
            id: id.to_owned(),
            fields,
        }
    }

    pub fn has_key(&self, event: Event, id: &str) -> bool {
        self.event == event && self.id == id
    }

    pub(crate) fn key(&self) -> (Event, &str) {
        (self.event, &self.id)
    }
}

/// One agent's differences from the extensions' declarations. The default value has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Override {
    /// A user-defined hook list for this agent. It replaces the declared hooks, even if it is empty.
    pub pin: Option<Vec<HookOptions>>,
    pub muted: Vec<HookOptions>,
    /// Changed options of declared hooks, and added hooks. Ignored while `pin` is set.
    pub changed: Vec<HookOptions>,
    /// The relative execution order of these hooks. It takes precedence over the order of extensions.
    pub order: Vec<HookOptions>,
}

/// The reason why an agent has, or does not have, a hook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BindingOrigin {
    /// Declared, with no override.
    Inherited,
    /// Declared, with different options for this agent.
    Changed,
    /// Added by the override, and not declared at this event.
    Added,
    /// Listed in the agent's pin.
    Pinned,
    /// Declared, but not listed in the agent's pin.
    #[serde(rename = "hidden")]
    #[strum(serialize = "hidden")]
    ExcludedByPin,
}

impl BindingOrigin {
    pub fn as_str(self) -> &'static str {
        self.into()
    }
}

/// A hook with one agent's override applied.
#[derive(Clone, Debug)]
pub struct HookBinding {
    pub hook: Arc<Hook>,
    pub origin: BindingOrigin,
    pub is_muted: bool,
    /// The options that the override sets for the hook.
    pub fields: HookFields,
}

impl Override {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn is_pinned(&self) -> bool {
        self.pin.is_some()
    }

    pub fn is_muted(&self, event: Event, id: &str) -> bool {
        self.muted.iter().any(|muted| muted.has_key(event, id))
    }

    pub(crate) fn mute_hook(&mut self, event: Event, id: &str) {
        let omits_hook = |pin: &Vec<HookOptions>| !pin.iter().any(|hook| hook.has_key(event, id));
        let is_excluded = self.pin.as_ref().is_some_and(omits_hook);
        if !is_excluded && !self.is_muted(event, id) {
            self.muted
                .push(HookOptions::new(event, id, HookFields::new()));
        }
    }

    /// Removes the hook's mute, and adds the hook to the pin if the pin excludes it.
    pub(crate) fn unmute_hook(&mut self, event: Event, id: &str, declared: Option<&Hook>) {
        self.muted.retain(|muted| !muted.has_key(event, id));
        if let Some(pin) = &mut self.pin {
            get_or_insert_pinned(pin, event, id, declared);
        }
    }

    /// Merges `options` into the hook's override. Adds the hook if the agent does not have it.
    pub(crate) fn merge_options(&mut self, options: &HookOptions, declared: Option<&Hook>) {
        let (event, id) = options.key();
        if let Some(pin) = &mut self.pin {
            let fields = get_or_insert_pinned(pin, event, id, declared);
            for (key, value) in &options.fields {
                if value.is_null() {
                    fields.shift_remove(key);
                } else {
                    fields.insert(key.clone(), value.clone());
                }
            }
            return;
        }
        let existing_index = self.changed.iter().position(|hook| hook.has_key(event, id));
        let (index, mut fields) = match existing_index {
            Some(index) => (index, self.changed.remove(index).fields),
            None => (self.changed.len(), HookFields::new()),
        };
        fields.extend(options.fields.clone());
        let fields = Self::diff_fields(declared, fields);
        if !fields.is_empty() || declared.is_none() {
            self.changed
                .insert(index, HookOptions::new(event, id, fields));
        }
    }

    /// Removes the hooks that match `predicate` from every list, including the pin.
    pub(crate) fn remove_matching(&mut self, predicate: impl Fn(&HookOptions) -> bool) {
        let lists = [&mut self.muted, &mut self.changed, &mut self.order];
        for list in lists.into_iter().chain(&mut self.pin) {
            list.retain(|hook| !predicate(hook));
        }
    }

    /// Returns the entries of `fields` that differ from `declared`.
    pub(crate) fn diff_fields(declared: Option<&Hook>, mut fields: HookFields) -> HookFields {
        if let Some(declared) = declared {
            return declared.filter_changed_fields(fields);
        }
        // A null removes a declared value, so it has no effect without a declaration.
        fields.retain(|_, value| !value.is_null());
        fields
    }
}

/// Returns the hook's options in `pin`. If the hook is missing, appends it with its declared options.
fn get_or_insert_pinned<'p>(
    pin: &'p mut Vec<HookOptions>,
    event: Event,
    id: &str,
    declared: Option<&Hook>,
) -> &'p mut HookFields {
    let index = pin
        .iter()
        .position(|hook| hook.has_key(event, id))
        .unwrap_or(pin.len());
    if index == pin.len() {
        let fields = declared.map_or_default(Hook::to_specify_fields);
        pin.push(HookOptions::new(event, id, fields));
    }
    &mut pin[index].fields
}
