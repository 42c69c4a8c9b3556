//! An agent's user-level file in a directory that its location variable, such as `CLAUDE_CONFIG_DIR`, selected
//! during an earlier write.

use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, PoisonError};

use crate::agents::{AgentSpec, FileRole};
use crate::protocol::Scope;

type SpecCache = HashMap<(&'static str, String), &'static AgentSpec>;

static SPEC_CACHE: LazyLock<Mutex<SpecCache>> = LazyLock::new(Mutex::default);

/// Returns the spec of `agent` for the file at the absolute `path`, if another value of its location variable
/// selects that file. Several agents use the same file name, so the caller must know that `agent` owns it.
pub(crate) fn find_relocated_file(agent: &AgentSpec, path: &str) -> Option<&'static AgentSpec> {
    let (_, default_directory) = agent.properties.home_override?;
    let suffix = agent
        .get_default_config_path(Scope::Global)?
        .strip_prefix("~/")?
        .strip_prefix(default_directory)?;
    let current_spec = agent.with_config_file(FileRole::User)?;
    let absolute_path = std::path::Path::new(path);
    if path == current_spec.config_file
        || !absolute_path.is_absolute()
        || !absolute_path.ends_with(suffix.trim_start_matches('/'))
    {
        return None;
    }
    let mut cache = SPEC_CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let spec = cache
        .entry((agent.key, path.to_owned()))
        .or_insert_with(|| {
            let mut spec = current_spec.clone();
            spec.config_file = path.to_owned().leak();
            spec.shadowed_file = spec.shadowed_file.and_then(|shadowed_path| {
                let (directory, _) = path.rsplit_once('/')?;
                let (_, file_name) = shadowed_path.rsplit_once('/')?;
                Some(&*format!("{directory}/{file_name}").leak())
            });
            Box::leak(Box::new(spec))
        });
    Some(spec)
}
