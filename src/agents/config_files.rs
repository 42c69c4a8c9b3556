//! The additional configuration files of an agent that can contain managed entries.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, PoisonError};

use super::spec::AgentSpec;
use crate::protocol::Scope;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileRole {
    /// The project file that receives the managed entries by default.
    Project,
    /// Receives the managed entries instead of the default file if it contains user-defined hooks.
    Alternative,
    /// The file that specify writes, if hookboard uses a different one. hookboard only removes its entries.
    Specify,
    /// A file in the project that is not committed.
    Personal,
    /// A file in the home directory.
    User,
}

impl FileRole {
    pub const ALL: [Self; 5] = [
        Self::Project,
        Self::Alternative,
        Self::Specify,
        Self::Personal,
        Self::User,
    ];

    pub fn scope(self) -> Scope {
        match self {
            Self::Project | Self::Alternative | Self::Specify => Scope::Project,
            Self::Personal => Scope::Local,
            Self::User => Scope::Global,
        }
    }
}

/// The role and path of a file with the same hook layout as the agent's main file. Paths in the home
/// directory start with `~/`.
pub type OtherConfigFile = (FileRole, &'static str);

type SpecCache = HashMap<(&'static str, FileRole), Option<&'static AgentSpec>>;

static SPEC_CACHE: LazyLock<Mutex<SpecCache>> = LazyLock::new(Mutex::default);

impl AgentSpec {
    /// Returns this spec with `config_file` set to the file that has `role`, so that the same code can edit
    /// entries in any of the agent's files. The path of a user-level file is absolute.
    pub fn with_config_file(&self, file_role: FileRole) -> Option<&'static AgentSpec> {
        let main_spec = super::find_by_key(self.key)?;
        if file_role == FileRole::Project {
            return Some(main_spec);
        }
        let (_, configured_path) = main_spec
            .other_config_files
            .iter()
            .find(|(candidate_role, _)| *candidate_role == file_role)?;
        let mut cache = SPEC_CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        *cache.entry((self.key, file_role)).or_insert_with(|| {
            let config_file = if file_role == FileRole::User {
                main_spec
                    .expand_home_path(configured_path)?
                    .to_str()?
                    .replace('\\', "/")
                    .leak()
            } else {
                *configured_path
            };
            let shadowed_file = main_spec.shadowed_file.and_then(|shadowed_path| {
                let (directory, _) = config_file.rsplit_once('/')?;
                let (_, file_name) = shadowed_path.rsplit_once('/')?;
                Some(&*format!("{directory}/{file_name}").leak())
            });
            Some(Box::leak(Box::new(AgentSpec {
                config_file,
                file_role,
                shadowed_file,
                hooks_key: main_spec.other_files_hooks_key.or(main_spec.hooks_key),
                ..main_spec.clone()
            })))
        })
    }

    /// Returns one spec for each of this agent's configuration files in `scope`.
    pub fn list_config_files(&self, scope: Scope) -> Vec<&'static AgentSpec> {
        let roles = FileRole::ALL
            .into_iter()
            .filter(|role| role.scope() == scope);
        roles
            .filter_map(|role| self.with_config_file(role))
            .collect()
    }

    /// Returns the path of the agent's default file in `scope`, with `~/` unexpanded.
    pub fn get_default_config_path(&self, scope: Scope) -> Option<&'static str> {
        let main_spec = super::find_by_key(self.key)?;
        if scope == Scope::Project {
            return Some(main_spec.config_file);
        }
        let mut other_files = main_spec.other_config_files.iter();
        other_files.find_map(|(role, path)| (role.scope() == scope).then_some(*path))
    }

    pub fn scope(&self) -> Scope {
        self.file_role.scope()
    }

    /// Expands the `~/` prefix of `path`, honouring the variable that relocates the agent's user directory.
    pub fn expand_home_path(&self, path: &str) -> Option<PathBuf> {
        let relative_path = path.strip_prefix("~/")?;
        if let Some((variable, directory)) = self.properties.home_override
            && let Some(override_directory) =
                std::env::var_os(variable).filter(|value| !value.is_empty())
            && let Some(rest) = relative_path.strip_prefix(directory)
        {
            return std::path::absolute(
                PathBuf::from(override_directory).join(rest.trim_start_matches('/')),
            )
            .ok();
        }
        Some(
            dunce::canonicalize(crate::base::location::get_home_directory()?)
                .ok()?
                .join(relative_path),
        )
    }
}
