//! Loads settings from environment variables, then the user's file, then the project's file. Later sources
//! override earlier ones.

pub(crate) mod file;

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::base::{Error, Result, files, json, limits, text};

/// Only the first of these files that exists is read.
pub const PROJECT_SETTINGS_FILES: [&str; 2] = [".hookboardrc.json", "hookboard.config.json"];
const USER_SETTINGS_FILE: &str = ".hookboard/config.json";
/// The keys that hookboard uses. Other keys are only passed to hooks.
pub const KNOWN_KEYS: [&str; 3] = ["logLevel", "mode", "timeout"];
pub const DEFAULT_TIMEOUT: u64 = 60;

#[derive(Clone, Debug, Serialize)]
pub struct SettingValue {
    pub value: Value,
    /// `default`, the name of an environment variable, or a file name.
    pub source: String,
}

/// Ordered from least to most verbose.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString, strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum LogLevel {
    Off,
    Error,
    Warn,
    Info,
    Debug,
}

#[derive(Debug)]
pub struct RuntimeSettings {
    pub values: BTreeMap<String, SettingValue>,
    /// Errors in the environment variables or the user's file.
    pub personal_errors: Vec<Error>,
    pub project_error: Option<Error>,
    /// Whether an environment variable or the user's file sets the test mode.
    is_personal_test_mode: bool,
}

impl RuntimeSettings {
    /// Loads the settings from all sources. `read_project_file` returns the content of a file in the project.
    pub fn load_all<B: AsRef<[u8]>>(read_project_file: impl Fn(&str) -> Result<Option<B>>) -> Self {
        let mut settings = Self {
            values: BTreeMap::new(),
            personal_errors: Vec::new(),
            project_error: None,
            is_personal_test_mode: false,
        };
        settings.set_value("logLevel", "info".into(), "default");
        settings.set_value("mode", "production".into(), "default");
        settings.set_value("timeout", DEFAULT_TIMEOUT.into(), "default");
        settings.merge_environment();
        let name = format!("~/{USER_SETTINGS_FILE}");
        if let Some(home) = crate::base::location::get_home_directory()
            && let Some(content) =
                files::read_optional_file(&home.join(USER_SETTINGS_FILE), &name).transpose()
            && let Err(error) = settings.merge_file(&name, content)
        {
            settings.personal_errors.push(error);
        }
        settings.is_personal_test_mode = settings.is_test_mode();
        for name in PROJECT_SETTINGS_FILES {
            if let Some(content) = read_project_file(name).transpose() {
                settings.project_error = settings.merge_file(name, content).err();
                break;
            }
        }
        if settings.iter_errors().next().is_some() {
            // The invalid source may be the one that sets production mode.
            let source = "forced, because a setting is invalid";
            settings.set_value("mode", "production".into(), source);
        }
        settings
    }

    /// Loads the settings for the project or the global scope at `root`.
    pub(crate) fn load_from_root(root: &Path) -> Self {
        Self::load_all(|name| files::read_optional_file(&root.join(name), name))
    }

    fn set_value(&mut self, key: &str, value: Value, source: &str) {
        let source = source.to_owned();
        self.values
            .insert(key.to_owned(), SettingValue { value, source });
    }

    fn merge_environment(&mut self) {
        for (name, value) in env::vars_os() {
            let name = name.to_string_lossy();
            let Some(key) = name.strip_prefix("HOOKBOARD_") else {
                continue;
            };
            let key = json::to_camel_case(&key.to_lowercase());
            match validate_setting(&key, value.to_string_lossy().into()) {
                Ok(value) => self.set_value(&key, value, &name),
                Err(_) if value.is_empty() => {}
                Err(error) => self.personal_errors.push(Error {
                    file: Some(name.into_owned()),
                    ..error
                }),
            }
        }
    }

    /// Merges all values of the file `name`, or none of them if any is invalid.
    fn merge_file(&mut self, name: &str, content: Result<impl AsRef<[u8]>>) -> Result<()> {
        let mut values = Vec::new();
        for member in file::parse_settings_file(name, content?.as_ref())? {
            if member.key == "$schema" || member.value.is_null() {
                continue;
            }
            let value = validate_setting(&member.key, member.value).map_err(|error| Error {
                file: Some(name.to_owned()),
                line: Some(member.line),
                ..error
            })?;
            values.push((member.key, value));
        }
        for (key, value) in values {
            self.set_value(&key, value, name);
        }
        Ok(())
    }

    pub fn iter_errors(&self) -> impl Iterator<Item = &Error> {
        self.personal_errors.iter().chain(&self.project_error)
    }

    /// Returns whether decisions are only reported instead of enforced.
    pub fn is_test_mode(&self) -> bool {
        self.values["mode"].value == "test"
    }

    /// Like [`Self::is_test_mode`], but the project's file cannot put a local hook into test mode.
    pub(crate) fn is_test_mode_for(&self, is_local: bool) -> bool {
        self.is_test_mode() && (!is_local || self.is_personal_test_mode)
    }

    pub fn log_level(&self) -> LogLevel {
        let level = self.values["logLevel"].value.as_str().unwrap_or_default();
        level.parse().unwrap_or(LogLevel::Info)
    }

    /// Returns the timeout in seconds for hooks that declare none.
    pub fn default_timeout(&self) -> u64 {
        self.values["timeout"]
            .value
            .as_u64()
            .unwrap_or(DEFAULT_TIMEOUT)
    }

    /// Returns the JSON that hooks receive in `HOOK_SETTINGS`.
    pub fn to_json(&self) -> String {
        self.to_json_for(false)
    }

    /// Like [`Self::to_json`], with the mode of [`Self::is_test_mode_for`].
    pub(crate) fn to_json_for(&self, is_local: bool) -> String {
        let values = self.values.iter();
        let mut json: Value = values
            .map(|(key, setting)| (key.clone(), setting.value.clone()))
            .collect();
        if !self.is_test_mode_for(is_local) {
            json["mode"] = "production".into();
        }
        json.to_string()
    }
}

/// Validates `value` for `key` and returns its normalized form.
fn validate_setting(key: &str, value: Value) -> Result<Value> {
    let text_value = value
        .as_str()
        .map(|text_value| text_value.trim().to_lowercase());
    let validate_choice = |allowed_values: &[&str]| {
        (
            text_value
                .clone()
                .filter(|text_value| allowed_values.contains(&text_value.as_str()))
                .map(Value::from),
            format!("one of: {}", allowed_values.join(", ")),
        )
    };
    let (normalized, expected) = match key {
        "logLevel" => validate_choice(<LogLevel as strum::VariantNames>::VARIANTS),
        "mode" => validate_choice(&["production", "test"]),
        "timeout" => {
            let seconds = value.as_u64().or_else(|| text_value.as_ref()?.parse().ok());
            let seconds =
                seconds.filter(|seconds| (1..=limits::MAX_TIMEOUT_SECONDS).contains(seconds));
            (
                seconds.map(Value::from),
                format!(
                    "an integer from 1 to {} (seconds)",
                    limits::MAX_TIMEOUT_SECONDS
                ),
            )
        }
        _ => {
            let stripped_key = key.replace(['_', '-'], "");
            return match KNOWN_KEYS
                .iter()
                .find(|known_key| known_key.eq_ignore_ascii_case(&stripped_key))
            {
                Some(known_key) => Err(Error::new(format!("misspelled key `{key}`"))
                    .with_hint(format!("rename it to `{known_key}`"))),
                None => Ok(value),
            };
        }
    };
    let format_value = || text::truncate_chars(&value.to_string(), 60);
    normalized.ok_or_else(|| {
        Error::new(format!("invalid value {} for `{key}`", format_value()))
            .with_hint(format!("expected {expected}"))
    })
}
