//! Presets: named hooks that a `hookboard.yml` refers to with `use`. Their data is in `assets/presets/`.
//!
//! `addition` writes such a hook, `expansion` replaces `use` with the preset's keys, `pins` keeps those keys
//! independent of hookboard's version, and `relevance` determines which presets fit a repository.

mod addition;
mod expansion;
mod pins;
mod relevance;

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::{Error, ErrorKind, Result};
use crate::model::HookFields;
use crate::protocol::Scope;
use crate::store::assets;

pub(crate) use addition::add_presets;
pub use addition::is_preset_used;
pub(crate) use expansion::expand_hook;
pub use pins::{describe_preset_use, list_outdated_presets};
pub(crate) use pins::{list_pins, remove_pin};
pub use relevance::{Relevance, rank_presets};

/// The key of a hook that names its preset.
pub const PRESET_KEY: &str = "use";

/// The files in `assets/presets/`, in the order in which their presets are listed. Formatters precede
/// linters, because presets that are added together run in this order.
const PRESET_FILES: [&str; 7] = [
    "python",
    "javascript",
    "rust",
    "go",
    "shell",
    "general",
    "dependencies",
];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Preset {
    #[serde(skip)]
    pub name: String,
    pub description: String,
    /// Increases with each change of `hook`.
    #[serde(default = "get_first_revision")]
    pub revision: u64,
    /// The preset fits a repository that has one of these markers. See [`crate::runtime::preset_commands::Marker`].
    #[serde(default)]
    fits: Vec<String>,
    /// The preset does not fit a repository that one of these presets fits.
    #[serde(default)]
    unless: Vec<String>,
    /// The repository's code that the preset runs. Such a preset cannot have global scope.
    pub project_code: Option<String>,
    pub hook: HookFields,
}

fn get_first_revision() -> u64 {
    1
}

impl Preset {
    /// Fails if this preset would run a repository's code in `scope` without the user's trust.
    pub fn validate_scope(&self, scope: Scope) -> Result<()> {
        match &self.project_code {
            Some(code) if scope == Scope::Global => Err(Error::new(format!(
                "the preset `{}` cannot be global: in any repository, it would run {code}",
                self.name
            ))
            .with_hint("add it to the projects that you trust, with or without --local")),
            _ => Ok(()),
        }
    }
}

pub fn list_presets() -> &'static [Preset] {
    static PRESETS: LazyLock<Vec<Preset>> =
        LazyLock::new(|| PRESET_FILES.into_iter().flat_map(parse_file).collect());
    &PRESETS
}

fn parse_file(file_stem: &str) -> impl Iterator<Item = Preset> + use<> {
    let text = assets::get_text(&format!("presets/{file_stem}.yml")).expect("an embedded file");
    let presets: Map<String, Value> = serde_yaml::from_str(text).expect("valid YAML");
    presets.into_iter().map(|(name, value)| Preset {
        name,
        ..serde_json::from_value(value).expect("a valid preset")
    })
}

/// Returns the preset `name`, or an error that suggests the nearest name.
pub fn find_preset(name: &str) -> Result<&'static Preset> {
    let found = list_presets().iter().find(|preset| preset.name == name);
    found.ok_or_else(|| {
        let names = list_presets().iter().map(|preset| preset.name.as_str());
        match Error::unknown_name("preset", name, names) {
            error if error.kind == ErrorKind::Misspelled => error,
            error => error.with_hint("run `hookboard presets` to list them"),
        }
    })
}
