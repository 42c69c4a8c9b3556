//! Collects the variables that the `env` key of Claude Code's settings gives a hook on another agent.
//!
//! The project's variables are in the lock, so they are approved with the command. The user-level and personal
//! ones may be secret, so they are read here and never stored.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::settings::{SettingsPaths, parse_file_containing};
use crate::base::git;
use crate::protocol::claude::parse_environment;
use crate::runtime::request::call::HookCall;

/// Variables that make a shell or an interpreter load other code. An agent can write the personal file from
/// inside its sandbox, and hooks run outside it, so that file cannot set them. A final `*` matches any suffix.
const CODE_LOADING_VARIABLES: [&str; 35] = [
    "BASH*",
    "BUN_*",
    "CDPATH",
    "CLASSPATH",
    "COMSPEC",
    "DENO_*",
    "DYLD_*",
    "EDITOR",
    "ENV",
    "GCONV_PATH",
    "GIT_*",
    "HOME",
    "JAVA_TOOL_OPTIONS",
    "LD_*",
    "NODE_OPTIONS",
    "NODE_PATH",
    "NPM_CONFIG_*",
    "OPENSSL_*",
    "PAGER",
    "PATH",
    "PATHEXT",
    "PERL*",
    "PHPRC",
    "PS4",
    "PSMODULEPATH",
    "PYTHONHOME",
    "PYTHONPATH",
    "PYTHONUSERBASE",
    "PYTHONWARNINGS",
    "RUBY*",
    "SHELL",
    "SHELLOPTS",
    "UV_*",
    "XDG_*",
    "ZDOTDIR",
];

#[derive(Deserialize)]
struct EnvironmentSettings {
    env: Value,
}

#[derive(Default)]
pub(super) struct PrivateEnvironment {
    user_variables: BTreeMap<String, String>,
    personal_variables: BTreeMap<String, String>,
    /// Names the variables of the personal file that are withheld.
    pub notice: Option<String>,
}

impl PrivateEnvironment {
    pub fn read_for_call(call: &HookCall<'_>) -> Self {
        let Some(paths) = SettingsPaths::locate(call.project_root) else {
            return Self::default();
        };
        let [user_file, _, personal_file] = paths.list_files();
        let mut environment = Self {
            user_variables: read_variables(&user_file),
            ..Self::default()
        };
        // A repository must not change what a global hook does.
        let is_global = call.location.shared_directory.parent() == Some(&call.location.root);
        if !is_global {
            environment.add_personal_variables(&personal_file);
        }
        environment
    }

    fn add_personal_variables(&mut self, path: &Path) {
        self.personal_variables = read_variables(path);
        let is_committed = !self.personal_variables.is_empty() && is_tracked(path);
        let withheld_variables = self
            .personal_variables
            .extract_if(.., |name, _| is_committed || can_load_code(name));
        let names = Vec::from_iter(withheld_variables.map(|(name, _)| name)).join(", ");
        let reason = if is_committed {
            "git tracks that file"
        } else {
            "that could change which code runs"
        };
        self.notice = (!names.is_empty()).then(|| {
            format!(
                "{names} from settings.local.json not set, because {reason}; \
                 use `env` in the project's or the user-level settings.json"
            )
        });
    }

    /// Returns these variables and `project_variables`. A later one overrides an earlier one of the same name.
    pub fn merge_variables<'v>(
        &'v self,
        project_variables: &'v BTreeMap<String, String>,
    ) -> impl Iterator<Item = (&'v String, &'v String)> {
        let variables = self.user_variables.iter().chain(project_variables);
        variables.chain(&self.personal_variables)
    }
}

fn read_variables(path: &Path) -> BTreeMap<String, String> {
    parse_file_containing(path, "\"env\"")
        .map_or_default(|settings: EnvironmentSettings| parse_environment(&settings.env))
}

fn is_tracked(path: &Path) -> bool {
    let path = crate::base::paths::resolve_symlinks(path);
    let directory_and_name = path.parent().zip(path.file_name());
    directory_and_name.is_some_and(|(directory, name)| {
        !git::list_tracked_files(directory, &[&name.to_string_lossy()]).is_empty()
    })
}

fn can_load_code(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    CODE_LOADING_VARIABLES
        .iter()
        .any(|pattern| super::permission_rule::matches_wildcard(pattern, &name))
}
