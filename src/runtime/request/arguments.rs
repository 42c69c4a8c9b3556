//! A tool call's arguments under their normalized names, and the file paths that they contain.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use serde_json::value::{RawValue, to_raw_value};

use super::call::HookCall;
use super::shell_patches::{ShellPatch, list_shell_patches};
use crate::base::json::{self, to_camel_case};
use crate::shell::apply_patch::{self, PATCH_START};

#[derive(Default)]
pub(crate) struct ToolArguments<'t> {
    values: BTreeMap<String, Cow<'t, RawValue>>,
    /// Maps a normalized name to the agent's native key, if there is one.
    pub native_keys: BTreeMap<String, String>,
    /// All file paths in the arguments, exactly as the agent sent them.
    pub paths: Vec<String>,
    pub is_patch: bool,
}

impl<'t> ToolArguments<'t> {
    pub fn from_call(call: &HookCall<'t>) -> Self {
        let name = call.subject.name.as_deref().unwrap_or_default();
        let mut arguments = Self {
            is_patch: name.to_lowercase().ends_with("patch"),
            ..Self::default()
        };
        let Some(input) = call.get_field("toolInput") else {
            return arguments;
        };
        // Some agents send the arguments as JSON inside a string, and a patch as a bare string.
        if let Some(members) = json::parse_members(input.get()) {
            for (key, value) in members {
                arguments.add_argument(call, key, Cow::Borrowed(value));
            }
        } else if let Some(members) = json::parse_string(input)
            .as_deref()
            .and_then(json::parse_members)
        {
            for (key, value) in members {
                arguments.add_argument(call, key, Cow::Owned(value.to_owned()));
            }
        } else {
            arguments.add_argument(call, "input".to_owned(), Cow::Borrowed(input));
        }
        if call.subject.primary_kind() == Some("shell") && input.get().contains(PATCH_START) {
            arguments.add_shell_patches(call);
        }
        if (arguments.is_patch || arguments.values.contains_key("patch"))
            && let Some(Ok(first_path)) = arguments.paths.first().map(to_raw_value)
        {
            let entry = arguments.values.entry("filePath".to_owned());
            entry.or_insert(Cow::Owned(first_path));
        }
        let mut seen = HashSet::new();
        arguments.paths.retain(|path| seen.insert(path.clone()));
        arguments
    }

    fn add_argument(&mut self, call: &HookCall<'_>, key: String, value: Cow<'t, RawValue>) {
        let name = normalize_argument_name(call, &key);
        // Several native keys can have the same name, and the agent may send the unused ones empty.
        if matches!(value.get(), "null" | "\"\"") && self.values.contains_key(&name) {
            return;
        }
        self.add_nested_arguments(call, &key, &value);
        if name == "filePath" {
            self.add_paths(&value);
        } else if name == "edits"
            && let Some(edits) = self.normalize_edits(call, &value)
        {
            self.values.insert(name, Cow::Owned(edits));
            return;
        } else if self.is_patch
            && value.get().contains(PATCH_START)
            && let Some(patch) = json::parse_string(&value)
        {
            self.paths
                .extend(apply_patch::parse_paths(&patch).map(str::to_owned));
            self.values.insert("patch".to_owned(), value.clone());
            self.native_keys.insert("patch".to_owned(), key.clone());
        }
        self.values.insert(name.clone(), value);
        self.native_keys.insert(name, key);
    }

    fn add_shell_patches(&mut self, call: &HookCall<'_>) {
        let command_line = self.get_shell_command().unwrap_or_default();
        let patches = list_shell_patches(call, &command_line);
        self.paths
            .extend(patches.iter().flat_map(ShellPatch::iter_paths));
        if !patches.is_empty()
            && let Ok(value) = to_raw_value(&command_line)
        {
            self.values.insert("patch".to_owned(), Cow::Owned(value));
            if let Some(key) = self.native_keys.get("command").cloned() {
                self.native_keys.insert("patch".to_owned(), key);
            }
        }
    }

    /// Adds the nested values that the dialect maps with a dotted key, such as `task.command`.
    fn add_nested_arguments(&mut self, call: &HookCall<'_>, key: &str, value: &RawValue) {
        for (native_key, name) in &call.dialect.arguments {
            if let Some((outer_key, inner_key)) = native_key.split_once('.')
                && outer_key == to_camel_case(key)
                && let Some(members) = json::parse_members(value.get())
                && let Some(&nested) = members.get(inner_key)
            {
                self.values
                    .insert(name.clone(), Cow::Owned(nested.to_owned()));
            }
        }
    }

    /// Adds the paths in `value`, which is a string or an array of strings.
    fn add_paths(&mut self, value: &RawValue) {
        let items = serde_json::from_str(value.get()).unwrap_or_else(|_| vec![value]);
        self.paths
            .extend(items.into_iter().filter_map(json::parse_string));
    }

    /// Returns the edits in `list` with normalized keys, and collects their file paths.
    fn normalize_edits(&mut self, call: &HookCall<'_>, list: &RawValue) -> Option<Box<RawValue>> {
        let mut edits = Vec::new();
        for item in serde_json::from_str::<Vec<&RawValue>>(list.get()).ok()? {
            let mut edit = BTreeMap::new();
            for (key, value) in json::parse_members(item.get())? {
                let name = normalize_argument_name(call, &key);
                if name == "filePath" {
                    self.add_paths(value);
                }
                edit.insert(name, value);
            }
            edits.push(edit);
        }
        to_raw_value(&edits).ok()
    }

    pub fn get(&self, name: &str) -> Option<&RawValue> {
        self.values.get(name).map(AsRef::as_ref)
    }

    pub fn get_string(&self, name: &str) -> Option<String> {
        json::parse_string(self.get(name)?)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.values
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_ref()))
    }

    /// Returns a shell tool's command line. A command that is sent as an array is shell-quoted and joined.
    pub fn get_shell_command(&self) -> Option<String> {
        if let Some(command_line) = self.get_string("command") {
            return Some(command_line);
        }
        let words: Vec<String> =
            serde_json::from_value(json::parse_value(self.get("command")?)?).ok()?;
        shlex::try_join(words.iter().map(String::as_str)).ok()
    }
}

pub(crate) fn normalize_argument_name(call: &HookCall<'_>, key: &str) -> String {
    let name = to_camel_case(key);
    call.dialect.arguments.get(&name).cloned().unwrap_or(name)
}
