//! The text of a hook's command, which is what a user approves.

use std::collections::BTreeMap;
use std::ops::Not;

use serde::{Deserialize, Serialize};

use super::package_paths::to_approved_path;
use super::route_table::CompiledHook;
use super::{Action, Protocol, Script};

/// The keys of a hook that determine what it executes. Approvals files store this type, so a new field must be
/// omitted at its default value. A record with an unknown key approves nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HookCommand {
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    scripts: Vec<Script>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    argv: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Not::not")]
    powershell: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    plugin_directory: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    plugin_settings: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    environment: BTreeMap<String, String>,
}

impl HookCommand {
    /// Returns the command of `hook`, or `None` if the hook starts no process.
    pub fn from_hook(hook: &CompiledHook) -> Option<Self> {
        let mut command = Self {
            cwd: hook.cwd.clone(),
            ..Self::default()
        };
        match hook.action.as_ref()? {
            Action::CommandLine(command_line) => command.run = Some(command_line.clone()),
            Action::Scripts(scripts) => {
                command.scripts.clone_from(scripts);
                for script in &mut command.scripts {
                    script.path = to_approved_path(&script.path);
                }
            }
            Action::Guard(_) | Action::Message(_) => return None,
        }
        if let Protocol::Claude(options) = &hook.protocol {
            if options.keeps_transcript {
                return None;
            }
            command.argv.clone_from(&options.argv);
            command.environment.clone_from(&options.env);
            command.powershell = options.powershell;
            if let Some(plugin) = &options.plugin {
                command.plugin_directory = Some(to_approved_path(&plugin.directory));
                command.plugin_settings.clone_from(&plugin.settings);
            }
        }
        Some(command)
    }

    /// Returns the unescaped lines of the whole command: its command line or scripts, then its options.
    pub fn format_lines(&self) -> Vec<String> {
        let run_lines = self
            .run
            .iter()
            .flat_map(|run| run.trim_suffix('\n').split('\n'));
        let scripts = self.scripts.iter();
        run_lines
            .map(str::to_owned)
            .chain(scripts.map(|script| format!("{}: {script}", script.variant.as_str())))
            .chain(self.format_options())
            .collect()
    }

    /// Returns a line for each key other than the command line and the scripts.
    pub fn format_options(&self) -> Vec<String> {
        let mut lines = Vec::new();
        lines.extend(self.argv.iter().map(|argv| format!("args: {argv:?}")));
        lines.extend(self.cwd.iter().map(|cwd| format!("cwd: {cwd}")));
        lines.extend(self.powershell.then(|| "shell: powershell".to_owned()));
        lines.extend(
            self.plugin_directory
                .iter()
                .map(|directory| format!("plugin: {directory}")),
        );
        let settings = self.plugin_settings.iter();
        lines.extend(settings.map(|(key, value)| format!("setting {key}: {value}")));
        if !self.environment.is_empty() {
            lines.push(format!("env: {:?}", self.environment));
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::protocol::lock::LockedHook;

    fn parse_command(hook: &Value) -> Option<HookCommand> {
        HookCommand::from_hook(&LockedHook::deserialize(hook).unwrap().into_compiled(None))
    }

    #[test]
    fn from_hook_keeps_only_the_keys_that_determine_what_executes() {
        let plugin = json!({"name": "p", "directory": "plugins/p", "settings": {"k": "v"}});
        let script = json!({"variant": "sh", "path": "a.sh", "args": ["-v"]});
        for (hook, expected) in [
            (
                json!({"id": "a", "run": "x", "matcher": "Bash", "timeout": 1, "on_failure": "deny"}),
                json!({"run": "x"}),
            ),
            (
                json!({"run": "x", "cwd": "web"}),
                json!({"run": "x", "cwd": "web"}),
            ),
            (json!({"scripts": [script]}), json!({"scripts": [script]})),
            (
                json!({"run": "x", "claude": {"argv": ["y"], "powershell": true}}),
                json!({"run": "x", "argv": ["y"], "powershell": true}),
            ),
            (
                json!({"run": "x", "claude": {"plugin": plugin}}),
                json!({"run": "x", "plugin_directory": "plugins/p", "plugin_settings": {"k": "v"}}),
            ),
            (json!({"builtin": "project-guard/check"}), Value::Null),
            (
                json!({"run": "", "claude": {"keeps_transcript": true}}),
                Value::Null,
            ),
        ] {
            assert_eq!(json!(parse_command(&hook)), expected, "{hook}");
        }
    }

    #[test]
    fn format_lines_shows_every_key() {
        let plugin = json!({"directory": "p", "settings": {"k": "v"}});
        let claude = json!({"argv": ["c", "d e"], "powershell": true, "plugin": plugin});
        let command = parse_command(&json!({"run": "a\nb\n", "cwd": "web", "claude": claude}));
        let expected = [
            "a",
            "b",
            r#"args: ["c", "d e"]"#,
            "cwd: web",
            "shell: powershell",
            "plugin: p",
            "setting k: v",
        ];
        assert_eq!(command.unwrap().format_lines(), expected);
    }
}
