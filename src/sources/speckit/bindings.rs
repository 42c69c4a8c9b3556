//! Computes an agent's extension hooks by applying its override to the extensions' declarations.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::model::{BindingOrigin, Group, Hook, HookBinding, HookFields, HookOptions, Override};
use crate::protocol::Event;
use crate::sources::project::Project;

type BindingKey<'k> = (Event, &'k str);

fn get_binding_key(hook: &Hook) -> BindingKey<'_> {
    (hook.event, &hook.id)
}

impl Project {
    /// Returns the hooks that all extensions declare, including disabled extensions.
    fn iter_declarations(&self) -> impl Iterator<Item = &Arc<Hook>> {
        self.get_extensions().iter().flat_map(Group::hooks)
    }

    pub fn find_declaration(&self, event: Event, command: &str) -> Option<&Arc<Hook>> {
        self.iter_declarations()
            .find(|hook| get_binding_key(hook) == (event, command))
    }

    /// Builds a hook that no extension declares for this event. It belongs to the extension with its command.
    fn build_undeclared_hook(&self, options: &HookOptions) -> Hook {
        let (event, command) = options.key();
        let hook = self
            .commands
            .build_hook(&self.snapshot, event, command, None);
        let extension = hook.group.as_deref().and_then(|id| self.find_extension(id));
        Hook {
            scope: extension.map_or(self.scope, |extension| extension.scope),
            ..hook
        }
    }

    /// Returns whether `change` refers to an extension that is no longer installed. specify removes
    /// extensions without notifying hookboard, and the change must not then become a standalone hook. It
    /// applies again if the extension is reinstalled.
    pub fn is_orphaned_change(&self, change: &HookOptions) -> bool {
        let (event, command) = change.key();
        let name = command.strip_prefix("speckit.");
        let Some((extension, _)) = name.and_then(|name| name.split_once('.')) else {
            return false;
        };
        self.find_extension(extension).is_none()
            && self.find_declaration(event, command).is_none()
            && self
                .commands
                .find_command(&self.snapshot, command, None)
                .is_none()
    }

    /// Returns the disabled group that prevents `hook` from running: either the group that declares it or
    /// the group that provides its script.
    pub fn find_disabling_group(&self, hook: &Hook) -> Option<Arc<str>> {
        let mut groups = hook.group.iter().chain(&hook.script_owner);
        groups.find(|id| self.is_group_disabled(id)).cloned()
    }

    pub fn is_disabled_by_group(&self, hook: &Hook) -> bool {
        self.find_disabling_group(hook).is_some()
    }

    /// Returns every extension hook that an agent with `overrides` has or could have, in execution order.
    pub fn resolve_bindings(&self, overrides: &Override) -> Vec<HookBinding> {
        let mut bindings = match &overrides.pin {
            Some(pin) => self.resolve_pinned_bindings(pin),
            None => self.resolve_inherited_bindings(overrides),
        };
        let muted: HashSet<BindingKey<'_>> = overrides.muted.iter().map(HookOptions::key).collect();
        for binding in &mut bindings {
            binding.is_muted = binding.origin != BindingOrigin::ExcludedByPin
                && muted.contains(&get_binding_key(&binding.hook));
        }
        bindings
    }

    fn resolve_pinned_bindings(&self, pin: &[HookOptions]) -> Vec<HookBinding> {
        let declared: HashMap<BindingKey<'_>, &Arc<Hook>> = self
            .iter_declarations()
            .map(|hook| (get_binding_key(hook), hook))
            .collect();
        let mut bindings = Vec::new();
        for options in pin {
            let hook = match declared.get(&options.key()) {
                // As in specify, the matcher and timeout come only from the pin.
                Some(hook) => Hook {
                    matcher: None,
                    timeout: None,
                    ..Hook::clone(hook)
                },
                None => self.build_undeclared_hook(options),
            };
            bindings.push(bind_with_options(hook, BindingOrigin::Pinned, options));
        }
        let pinned: HashSet<BindingKey<'_>> = pin.iter().map(HookOptions::key).collect();
        for hook in self.iter_declarations() {
            if !pinned.contains(&get_binding_key(hook)) {
                bindings.push(bind_as_declared(hook, BindingOrigin::ExcludedByPin));
            }
        }
        bindings
    }

    fn resolve_inherited_bindings(&self, overrides: &Override) -> Vec<HookBinding> {
        let mut changes: HashMap<BindingKey<'_>, Vec<&HookOptions>> = HashMap::new();
        for change in &overrides.changed {
            changes.entry(change.key()).or_default().push(change);
        }
        let mut bindings = Vec::new();
        for hook in self.iter_declarations() {
            let Some(hook_changes) = changes.remove(&get_binding_key(hook)) else {
                bindings.push(bind_as_declared(hook, BindingOrigin::Inherited));
                continue;
            };
            for change in hook_changes {
                bindings.push(bind_with_options(
                    Hook::clone(hook),
                    BindingOrigin::Changed,
                    change,
                ));
            }
        }
        for change in &overrides.changed {
            if changes.contains_key(&change.key()) && !self.is_orphaned_change(change) {
                bindings.push(bind_with_options(
                    self.build_undeclared_hook(change),
                    BindingOrigin::Added,
                    change,
                ));
            }
        }
        reorder_bindings(&mut bindings, &overrides.order);
        bindings
    }
}

fn bind_as_declared(hook: &Arc<Hook>, origin: BindingOrigin) -> HookBinding {
    HookBinding {
        hook: hook.clone(),
        origin,
        is_muted: false,
        fields: HookFields::new(),
    }
}

fn bind_with_options(hook: Hook, origin: BindingOrigin, options: &HookOptions) -> HookBinding {
    HookBinding {
        hook: Arc::new(hook.with_fields(&options.fields)),
        origin,
        is_muted: false,
        fields: options.fields.clone(),
    }
}

/// Permutes the bindings listed in `order` among their own indices. All other bindings keep their index.
fn reorder_bindings(bindings: &mut [HookBinding], order: &[HookOptions]) {
    if order.is_empty() {
        return;
    }
    let ranks: HashMap<BindingKey<'_>, usize> =
        order.iter().map(HookOptions::key).zip(0..).collect();
    for event in Event::ALL {
        let (mut indices, mut ranked) = (Vec::new(), Vec::new());
        for (index, binding) in bindings.iter().enumerate() {
            if binding.hook.event == event
                && let Some(rank) = ranks.get(&get_binding_key(&binding.hook))
            {
                indices.push(index);
                ranked.push((*rank, binding.clone()));
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        for (index, (_, binding)) in indices.into_iter().zip(ranked) {
            bindings[index] = binding;
        }
    }
}
