//! The settings in pipeline-guard's policy.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::base::Result;
use crate::guard::policy::{Policy, PolicyKeys, PolicyValueKind};

pub const POLICY_KEYS: PolicyKeys = &[
    ("phases", PolicyValueKind::Names),
    ("scopes", PolicyValueKind::PathsByName),
    ("read_only", PolicyValueKind::Names),
    ("read_only_forbids", PolicyValueKind::Commands),
    ("verdicts", PolicyValueKind::NamesByName),
    ("forbidden_imports", PolicyValueKind::NamesByName),
    ("imports_unchecked_in", PolicyValueKind::Paths),
    ("network_commands", PolicyValueKind::Commands),
    ("allowed_hosts", PolicyValueKind::Names),
    ("wrappers", PolicyValueKind::Commands),
    ("audit", PolicyValueKind::Flag),
];

/// pipeline-guard's policy.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "pipeline-guard-config.yml")]
pub struct PipelineGuardSettings {
    /// In each session, one of these subagents starts only after those before it have finished.
    pub phases: Vec<String>,
    /// For each subagent, the path patterns that it may write to.
    pub scopes: BTreeMap<String, Vec<String>>,
    /// Subagents that may write only to the temporary directory.
    pub read_only: Vec<String>,
    /// Command patterns that are denied to those subagents.
    pub read_only_forbids: Vec<String>,
    /// For each subagent, the allowed verdicts. It must give one in a line such as `VERDICT: approved`.
    pub verdicts: BTreeMap<String, Vec<String>>,
    /// For each path pattern, the modules that its files may not start to import.
    pub forbidden_imports: BTreeMap<String, Vec<String>>,
    /// Path patterns that are exempt from `forbidden_imports`.
    pub imports_unchecked_in: Vec<String>,
    /// Command patterns that are denied unless every host they name is allowed.
    pub network_commands: Vec<String>,
    /// Allowed host names. `*` matches any text.
    pub allowed_hosts: Vec<String>,
    /// Programs that run another command, each with any subcommands, such as `with-env` or `tool run`.
    pub wrappers: Vec<String>,
    /// Append tool use and denied calls to `.specify/pipeline-guard/audit.jsonl`.
    pub audit: bool,
}

impl PipelineGuardSettings {
    /// Reads the settings from `policy`. Fails if they contradict each other.
    pub fn from_policy(policy: &Policy) -> Result<Self> {
        let mut settings: Self = policy.deserialize_settings()?;
        for name in settings.phases.iter_mut().chain(&mut settings.read_only) {
            *name = name.to_lowercase();
        }
        for name in settings.list_subagents() {
            let scope = settings.scopes.get(name);
            let (key, cause) = if settings
                .phases
                .iter()
                .filter(|phase| *phase == name)
                .count()
                > 1
            {
                ("phases", "is in phases twice")
            } else if settings.is_read_only(name) && scope.is_some() {
                ("scopes", "is read-only but has a scope")
            } else if scope.is_some_and(Vec::is_empty) {
                ("scopes", "has no paths; use read_only")
            } else if settings.verdicts.get(name).is_some_and(Vec::is_empty) {
                ("verdicts", "has an empty list of verdicts")
            } else {
                continue;
            };
            return Err(policy.make_item_error(key, "", format!("`{name}` {cause}")));
        }
        Ok(settings)
    }

    /// Returns the subagents that the policy names, without duplicates.
    pub fn list_subagents(&self) -> Vec<&str> {
        let names = self.phases.iter().chain(self.scopes.keys());
        let names = names.chain(&self.read_only).chain(self.verdicts.keys());
        let mut seen = std::collections::BTreeSet::new();
        names
            .map(String::as_str)
            .filter(|name| seen.insert(*name))
            .collect()
    }

    pub fn is_read_only(&self, name: &str) -> bool {
        self.read_only.iter().any(|subagent| subagent == name)
    }

    /// Returns a sentence that states the constraints on subagent `name`, or `None` if it has none.
    pub fn describe_role(&self, name: &str) -> Option<String> {
        let mut constraints = Vec::new();
        if self.is_read_only(name) {
            constraints.push("is read-only".to_owned());
        }
        if let Some(scope) = self.scopes.get(name) {
            constraints.push(format!("may write only to {}", scope.join(", ")));
        }
        if let Some(verdicts) = self.verdicts.get(name) {
            constraints.push(format!(
                "must end with the line {}",
                format_verdict_lines(verdicts)
            ));
        }
        (!constraints.is_empty())
            .then(|| format!("The {name} subagent {}.", constraints.join(" and ")))
    }

    pub fn format_allowed_hosts(&self) -> String {
        if self.allowed_hosts.is_empty() {
            "no host".to_owned()
        } else {
            self.allowed_hosts.join(", ")
        }
    }
}

pub fn format_verdict_lines(verdicts: &[String]) -> String {
    let lines: Vec<String> = verdicts
        .iter()
        .map(|verdict| format!("`VERDICT: {verdict}`"))
        .collect();
    lines.join(" or ")
}
