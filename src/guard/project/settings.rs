//! The settings in project-guard's policy, and the pack rules that they enable.

use schemars::JsonSchema;
use serde::Deserialize;

use super::packs::{self, PackRule};
use crate::base::{Result, text};
use crate::guard::policy::{Policy, PolicyKeys, PolicyValueKind};
use crate::protocol::Decision;

pub const POLICY_KEYS: PolicyKeys = &[
    ("packs", PolicyValueKind::Names),
    ("rules", PolicyValueKind::FreeText),
    ("forbidden_commands", PolicyValueKind::Commands),
    ("ask_commands", PolicyValueKind::Commands),
    ("protected_paths", PolicyValueKind::Paths),
    ("secret_paths", PolicyValueKind::Paths),
    ("wrappers", PolicyValueKind::Commands),
    ("deny", PolicyValueKind::Names),
    ("ask", PolicyValueKind::Names),
    ("allow", PolicyValueKind::Names),
];
/// The policy's pattern lists also count as rules, named after their keys.
pub const POLICY_RULE_NAMES: [&str; 3] = ["forbidden_commands", "protected_paths", "secret_paths"];

/// project-guard's policy.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "project-guard-config.yml")]
pub struct ProjectGuardSettings {
    /// The enabled packs of default rules. If this key is absent, all packs are enabled.
    #[schemars(extend("items" = {"enum": packs::list_pack_names()}))]
    pub packs: Option<Vec<String>>,
    /// Instructions that the agent receives at session start. They are not enforced.
    pub rules: Vec<String>,
    /// Command patterns to deny. A leading `!` marks an exception, also to the packs.
    pub forbidden_commands: Vec<String>,
    /// Command patterns that need the user's approval, even where a pack would deny them.
    pub ask_commands: Vec<String>,
    /// Path patterns that may not be changed. A leading `!` marks an exception, also to the packs.
    pub protected_paths: Vec<String>,
    /// Path patterns that may not be read. A leading `!` marks an exception, also to the packs.
    pub secret_paths: Vec<String>,
    /// Programs that run another command, each with any subcommands, such as `with-env` or `tool run`.
    pub wrappers: Vec<String>,
    /// Rules or packs that deny instead of asking.
    pub deny: Vec<String>,
    /// Rules or packs that ask instead of denying.
    pub ask: Vec<String>,
    /// Rules or packs that are disabled.
    pub allow: Vec<String>,
}

impl ProjectGuardSettings {
    /// Returns the settings in `policy` and the enabled pack rules, with the policy's decisions applied.
    pub fn from_policy(policy: &Policy) -> Result<(Self, Vec<PackRule>)> {
        let settings: Self = policy.deserialize_settings()?;
        let mut rules = PackRule::load_all();
        let mut known_names = packs::list_pack_names().to_vec();
        validate_names(
            policy,
            "packs",
            settings.packs.as_deref().unwrap_or_default(),
            &known_names,
        )?;
        known_names.extend(rules.iter().map(|rule| rule.name).chain(POLICY_RULE_NAMES));
        for (key, names, _) in settings.list_decision_overrides() {
            validate_names(policy, key, names, &known_names)?;
        }
        for rule in &mut rules {
            let is_pack_enabled = settings
                .packs
                .as_ref()
                .is_none_or(|packs| contains_ignore_case(packs, rule.pack));
            let pack_decision = settings.resolve_decision(rule.pack, rule.decision);
            rule.decision = settings.resolve_decision(
                rule.name,
                if is_pack_enabled {
                    pack_decision
                } else {
                    Decision::Allow
                },
            );
        }
        rules.retain(|rule| rule.decision != Decision::Allow);
        Ok((settings, rules))
    }

    /// Returns the override lists, strictest first, so that the strictest wins if a name is in two lists.
    fn list_decision_overrides(&self) -> [(&'static str, &[String], Decision); 3] {
        [
            ("deny", &self.deny, Decision::Deny),
            ("ask", &self.ask, Decision::Ask),
            ("allow", &self.allow, Decision::Allow),
        ]
    }

    pub fn resolve_decision(&self, name: &str, default: Decision) -> Decision {
        let matching_override = self
            .list_decision_overrides()
            .into_iter()
            .find(|(_, names, _)| contains_ignore_case(names, name));
        matching_override.map_or(default, |(_, _, decision)| decision)
    }
}

fn contains_ignore_case(names: &[String], name: &str) -> bool {
    names
        .iter()
        .any(|candidate| candidate.eq_ignore_ascii_case(name))
}

fn validate_names(
    policy: &Policy,
    key: &str,
    names: &[String],
    known_names: &[&str],
) -> Result<()> {
    let Some(name) = names
        .iter()
        .find(|name| !known_names.contains(&&*name.to_lowercase()))
    else {
        return Ok(());
    };
    let hint = match text::find_closest_match(name, known_names) {
        Some(closest) => format!("did you mean `{closest}`?"),
        None if key == "packs" => format!("use {}", known_names.join(", ")),
        None => "`hookboard show project-guard` lists the rules".to_owned(),
    };
    let kind = if key == "packs" { "pack" } else { "rule" };
    Err(policy.make_item_error(key, name, format!("unknown {kind} `{name}`; {hint}")))
}
