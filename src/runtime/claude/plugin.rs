//! Detects whether Claude Code runs a plugin's hook itself. This depends on personal settings, so it cannot be
//! stored in a lock.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;

use super::settings::{SettingsPaths, parse_file_containing};
use crate::base::files;
use crate::protocol::claude::ClaudePlugin;
use crate::protocol::package_paths::{PLUGIN_HOOKS_FILE, PLUGIN_MANIFEST_FILE};
use crate::runtime::request::call::HookCall;

#[derive(Deserialize)]
struct ClaudePluginSettings {
    /// Keyed by `NAME@MARKETPLACE`.
    #[serde(default, rename = "enabledPlugins")]
    enabled: HashMap<String, Value>,
    #[serde(default, rename = "extraKnownMarketplaces")]
    marketplaces: HashMap<String, Value>,
}

/// Returns whether the calling agent, which must be Claude Code, loads a copy of `plugin` that has the hook with
/// `command_line`. A plugin of the same name may be unrelated, or a version without that hook.
pub(super) fn is_run_by_claude(
    call: &HookCall<'_>,
    plugin: &ClaudePlugin,
    command_line: &str,
) -> bool {
    let Some(paths) = SettingsPaths::locate(call.project_root) else {
        return false;
    };
    let prefix = format!("{}@", plugin.name);
    let (mut enabled_flags, mut marketplaces) = (HashMap::new(), HashMap::new());
    for path in paths.list_files() {
        if let Some(settings) = parse_file_containing::<ClaudePluginSettings>(&path, &prefix) {
            enabled_flags.extend(settings.enabled);
            marketplaces.extend(settings.marketplaces);
        }
    }
    let own_directory = call.location.root.join(&plugin.directory);
    enabled_flags.into_iter().any(|(key, flag)| {
        let Some(marketplace) = key
            .strip_prefix(&prefix)
            .filter(|_| flag == true || flag.is_array())
        else {
            return false;
        };
        let declared_directory = marketplaces
            .get(marketplace)
            .and_then(|marketplace_source| marketplace_source["source"]["path"].as_str())
            .map(|directory| call.project_root.join(directory));
        let plugins_directory = paths.user_directory.join("plugins");
        find_loaded_copy(
            call,
            &plugins_directory,
            &plugin.name,
            marketplace,
            declared_directory,
        )
        .is_some_and(|directory| has_same_hook(&own_directory, &directory, command_line))
    })
}

fn read_json(path: PathBuf) -> Value {
    parse_file_containing(&path, "").unwrap_or_default()
}

/// Returns the directory from which Claude Code loads the enabled plugin `name`: its installation, or else its
/// source in a known marketplace. `declared_directory` is the marketplace's directory according to the settings,
/// and is used if Claude Code has not recorded the marketplace yet.
fn find_loaded_copy(
    call: &HookCall<'_>,
    plugins_directory: &Path,
    name: &str,
    marketplace: &str,
    declared_directory: Option<PathBuf>,
) -> Option<PathBuf> {
    let installed = read_json(plugins_directory.join("installed_plugins.json"));
    let installations = installed["plugins"][format!("{name}@{marketplace}")].as_array();
    let is_for_project = |installation: &&Value| {
        let project_path = installation["projectPath"].as_str();
        project_path.is_some_and(|path| Path::new(path) == call.project_root)
    };
    if let Some(installations) = installations
        && let Some(installation) = installations
            .iter()
            .find(is_for_project)
            .or(installations.first())
    {
        return installation["installPath"].as_str().map(PathBuf::from);
    }
    let known_marketplaces = read_json(plugins_directory.join("known_marketplaces.json"));
    let recorded_directory = known_marketplaces[marketplace]["installLocation"].as_str();
    let directory = recorded_directory
        .map(PathBuf::from)
        .or(declared_directory)?;
    let catalog = read_json(directory.join(".claude-plugin/marketplace.json"));
    let mut entries = catalog["plugins"].as_array()?.iter();
    let source = entries.find(|entry| entry["name"] == name)?["source"].as_str()?;
    Some(directory.join(source))
}

/// Returns whether the plugin in `other_directory` has the same version and declarations as that in
/// `own_directory`, and the same content in each file that `command_line` names.
fn has_same_hook(own_directory: &Path, other_directory: &Path, command_line: &str) -> bool {
    let directories = [own_directory, other_directory];
    let [own_manifest, other_manifest] =
        directories.map(|directory| read_json(directory.join(PLUGIN_MANIFEST_FILE)));
    let has_same_key = |key: &&str| own_manifest[key] == other_manifest[key];
    // Without a manifest, Claude Code takes these keys from the marketplace.
    if !other_manifest.is_null() && !["version", "hooks"].iter().all(has_same_key) {
        return false;
    }
    let script_paths = command_line
        .split("CLAUDE_PLUGIN_ROOT")
        .skip(1)
        .filter_map(|rest| {
            let path = rest.trim_start_matches(['}', '"', '\'', '/']);
            path.split(|c: char| c.is_whitespace() || "\"';|&)".contains(c))
                .next()
        });
    let mut has_common_file = !other_manifest["hooks"].is_null();
    for path in script_paths.chain([PLUGIN_HOOKS_FILE]) {
        let [own_text, other_text] = directories.map(|directory| {
            files::read_text(directory, path).map(|text| text.replace("\r\n", "\n"))
        });
        if own_text != other_text {
            return false;
        }
        has_common_file |= own_text.is_some();
    }
    has_common_file
}
