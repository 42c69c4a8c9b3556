//! One hook of a lock. Its keys are those of `hookboard.yml` where that file has them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::protocol::claude::ClaudeHookOptions;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, BuiltinHook, Conditions, Message, MessageKind, Protocol, Script};

/// An unknown key is an error, because it may be a condition that a newer version added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct LockedHook {
    pub id: String,
    /// If set, the hook runs only on these agents.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) agents: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) except: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    matcher: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    commands: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) paths: Vec<String>,
    /// `paths` at a stop. A version that cannot determine changed files must reject the hook, and not skip it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) changed_paths: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    text: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    branches: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    subagent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    deny: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ask: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    context: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scripts: Option<Vec<Script>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    builtin: Option<String>,
    /// The directory of the extension that has the policy of `builtin`.
    #[serde(skip_serializing_if = "String::is_empty")]
    directory: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    claude: Option<ClaudeHookOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timeout: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<PayloadFormat>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_failure: Option<FailureAction>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    extensions: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum PayloadFormat {
    Native,
    Normalized,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
enum FailureAction {
    Deny,
}

/// Returns whether a hook with the keys `agents` and `except` runs on `agent`.
pub fn includes_agent(agents: Option<&[String]>, except: &[String], agent: &str) -> bool {
    let is_listed = |keys: &[String]| keys.iter().any(|key| key == agent);
    agents.is_none_or(is_listed) && !is_listed(except)
}

impl LockedHook {
    /// Converts `hook`, without its agents. The policy of a guard is stored once, in [`super::Lock::guard`].
    pub fn from_compiled(hook: &CompiledHook) -> Self {
        let hook = hook.clone();
        let mut locked = Self {
            id: hook.id,
            matcher: hook.matcher,
            commands: hook.conditions.commands,
            paths: hook.paths,
            text: hook.conditions.text,
            branches: hook.conditions.branches,
            subagent: hook.subagent,
            cwd: hook.cwd,
            timeout: hook.timeout,
            on_failure: hook.fails_closed.then_some(FailureAction::Deny),
            extensions: hook.extensions,
            error: hook.error,
            ..Self::default()
        };
        match hook.action {
            Some(Action::CommandLine(command_line)) => locked.run = Some(command_line),
            Some(Action::Scripts(scripts)) => locked.scripts = Some(scripts),
            Some(Action::Guard(builtin)) => {
                (locked.builtin, locked.directory) = (Some(builtin.name), builtin.directory);
            }
            Some(Action::Message(Message { kind, text })) => match kind {
                MessageKind::Deny => locked.deny = Some(text),
                MessageKind::Ask => locked.ask = Some(text),
                MessageKind::Context => locked.context = Some(text),
            },
            None => {}
        }
        if let Protocol::Claude(options) = hook.protocol {
            locked.claude = Some(options);
        }
        locked.payload = match (hook.normalized, locked.is_normalized_by_default()) {
            (true, false) => Some(PayloadFormat::Normalized),
            (false, true) => Some(PayloadFormat::Native),
            _ => None,
        };
        locked
    }

    /// Converts this hook. `guard_policy` is the `guard` key of its lock.
    pub fn into_compiled(self, guard_policy: Option<&Arc<Map<String, Value>>>) -> CompiledHook {
        let normalized = match self.payload {
            Some(format) => format == PayloadFormat::Normalized,
            None => self.is_normalized_by_default(),
        };
        let protocol = match self.claude {
            Some(options) => Protocol::Claude(options),
            None if self.run.is_some() => Protocol::RunCommand,
            None => Protocol::Extension,
        };
        let guard_action = self.builtin.map(|name| {
            Action::Guard(BuiltinHook {
                name,
                policy: guard_policy.filter(|_| self.directory.is_empty()).cloned(),
                directory: self.directory,
            })
        });
        let mut messages = MessageKind::ALL
            .into_iter()
            .zip([self.deny, self.ask, self.context]);
        let message = messages.find_map(|(kind, text)| Some(Message { kind, text: text? }));
        CompiledHook {
            id: self.id,
            extensions: self.extensions,
            action: self
                .run
                .map(Action::CommandLine)
                .or(self.scripts.map(Action::Scripts))
                .or(guard_action)
                .or(message.map(Action::Message)),
            protocol,
            paths: if self.paths.is_empty() {
                self.changed_paths
            } else {
                self.paths
            },
            conditions: Conditions {
                commands: self.commands,
                text: self.text,
                branches: self.branches,
            },
            cwd: self.cwd,
            matcher: self.matcher,
            timeout: self.timeout,
            normalized,
            subagent: self.subagent,
            fails_closed: self.on_failure.is_some(),
            error: self.error,
            ..CompiledHook::default()
        }
    }

    /// Like [`CompiledHook::convert_package_paths`].
    pub(super) fn convert_package_paths(&mut self, convert: impl Fn(&str) -> Option<String>) {
        // Such a hook is in a hook file, so it has no path into a package.
        if !self.changed_paths.is_empty() {
            return;
        }
        let mut hook = self.clone().into_compiled(None);
        hook.convert_package_paths(convert);
        *self = Self {
            agents: self.agents.take(),
            except: std::mem::take(&mut self.except),
            ..Self::from_compiled(&hook)
        };
    }

    pub(super) fn from_id(id: &str) -> Self {
        Self {
            id: id.to_owned(),
            ..Self::default()
        }
    }

    pub fn runs_on(&self, agent: &str) -> bool {
        includes_agent(self.agents.as_deref(), &self.except, agent)
    }

    fn is_normalized_by_default(&self) -> bool {
        self.builtin.is_some() || (self.run.is_some() && self.claude.is_none())
    }
}
