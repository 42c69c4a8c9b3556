//! Handles changes that specify may have made since the route table was written: disabling an extension,
//! adding one, or writing its own entries next to the managed ones.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::base::files;
use crate::protocol::Action;
use crate::protocol::route_table::CompiledHook;
use crate::runtime::request::call::HookCall;

const EXTENSIONS_DIRECTORY: &str = ".specify/extensions";
const DISPATCHER_PATH: &str = ".specify/events.py";

#[derive(Deserialize)]
pub(super) struct ExtensionRegistry {
    extensions: BTreeMap<String, RegisteredExtension>,
}

#[derive(Deserialize)]
struct RegisteredExtension {
    #[serde(default = "default_enabled")]
    enabled: Value,
}

fn default_enabled() -> Value {
    true.into()
}

/// Interprets `enabled` as specify does: true if absent, and otherwise by Python's truthiness rules.
pub fn is_enabled_value(flag: Option<&Value>) -> bool {
    match flag {
        None => true,
        Some(Value::Null) => false,
        Some(Value::Bool(flag)) => *flag,
        Some(Value::Number(number)) => number.as_f64() != Some(0.0),
        Some(Value::String(text)) => !text.is_empty(),
        Some(Value::Array(items)) => !items.is_empty(),
        Some(Value::Object(members)) => !members.is_empty(),
    }
}

fn get_manifest_path(id: &str) -> String {
    format!("{EXTENSIONS_DIRECTORY}/{id}/extension.yml")
}

impl ExtensionRegistry {
    /// Reads specify's registry. Returns `None` if it is missing or invalid, in which case no hook is
    /// disabled.
    pub fn read_registry(scope_root: &Path) -> Option<Self> {
        serde_json::from_str(&files::read_text(
            scope_root,
            &format!("{EXTENSIONS_DIRECTORY}/.registry"),
        )?)
        .ok()
    }

    pub fn remove_disabled_hooks(&self, scope_root: &Path, hooks: &mut Vec<CompiledHook>) {
        let is_enabled = |id: &String| match self.extensions.get(id) {
            Some(registered) => is_enabled_value(Some(&registered.enabled)),
            None => scope_root.join(get_manifest_path(id)).exists(),
        };
        hooks.retain(|hook| hook.extensions.iter().all(is_enabled));
    }

    /// Returns a notice if any enabled extension with hooks is not in `reviewed`, which must be sorted.
    pub fn format_unreviewed_notice(&self, scope_root: &Path, reviewed: &[&str]) -> Option<String> {
        let mut unreviewed = Vec::new();
        for (id, registered) in &self.extensions {
            if is_enabled_value(Some(&registered.enabled))
                && reviewed.binary_search(&id.as_str()).is_err()
                && files::read_text(scope_root, &get_manifest_path(id))
                    .is_some_and(|text| text.contains("events"))
            {
                unreviewed.push(id.as_str());
            }
        }
        let names = unreviewed.join(", ");
        (!unreviewed.is_empty()).then(|| {
            format!("the hooks of {names} do not run until you review them; run `hookboard --diff`, then `hookboard --apply`")
        })
    }
}

/// Removes the `hooks` that specify's own entries also run, and returns a notice if there are any. Its dispatcher
/// loses most decisions and runs no guard, so at an event that accepts a decision each hook runs twice instead.
pub(super) fn remove_hooks_run_by_specify(
    call: &HookCall<'_>,
    hooks: &mut Vec<CompiledHook>,
) -> Option<String> {
    #[derive(Deserialize)]
    struct IntegrationManifest {
        files: BTreeMap<String, serde::de::IgnoredAny>,
    }
    if hooks.iter().all(|hook| hook.extensions.is_empty())
        || !call.location.root.join(DISPATCHER_PATH).exists()
    {
        return None;
    }
    let name = format!(".specify/integrations/{}.manifest.json", call.agent);
    let manifest: IntegrationManifest =
        serde_json::from_str(&files::read_text(&call.location.root, &name)?).ok()?;
    let mut entries_text = String::new();
    for name in manifest.files.keys() {
        if [".json", ".toml", ".ts"]
            .iter()
            .any(|extension| name.ends_with(extension))
            && let Some(text) = files::read_text(&call.location.root, name)
            && text.contains("events.py")
        {
            // An entry contains `COMMAND EVENT`, and a plugin contains `runEvent("COMMAND", "EVENT"`.
            entries_text.push_str(&text.replace(['"', '\'', ',', '\\'], ""));
        }
    }
    let is_duplicate = |hook: &CompiledHook| {
        let format_invocation = |prefix| format!("{prefix}{} {} ", hook.id, call.event);
        ["events.py ", "("]
            .iter()
            .any(|prefix| entries_text.contains(&format_invocation(prefix)))
    };
    if !hooks.iter().any(is_duplicate) {
        return None;
    }
    let accepts_decision = call.event_dialect.deny.is_some() || call.event_dialect.block.is_some();
    hooks.retain(|hook| {
        accepts_decision || matches!(hook.action, Some(Action::Guard(_))) || !is_duplicate(hook)
    });
    Some("specify has added its own hook entries next to hookboard's, so hooks that can deny run twice; run `hookboard --apply`".to_owned())
}
