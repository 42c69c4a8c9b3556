//! The default rules, read from the tables in `packs/`.
//!
//! A rule starts with `rule NAME deny|ask`. Each following line starts with one of these keys:
//!
//! - `reason` and `advice`: the explanation and the suggested alternative in the message.
//! - `run`: a command pattern. `match_pack_pattern` documents the syntax.
//! - `write`, `remove` and `read`: patterns of paths that may not be changed, removed and read, respectively.
//! - `keyword`: texts of which each path in the `write` lines contains one. They spare most writes those lines.
//! - `filter`: a pattern for the keyword filter only. It approximates the checks that are implemented in Rust
//!   and the `run` lines that depend on predicates.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use crate::agents;
use crate::base::const_text::{TableRow, include_table};
use crate::protocol::Decision;

/// The name, summary and rule table of each pack.
static PACKS: [(&str, &str, &[TableRow]); 6] = [
    (
        "git",
        "Losing work or history in git, as by git reset --hard or a forced push",
        include_table!("packs/git.txt", b' '),
    ),
    (
        "files",
        "Deleting or changing files outside the project, or emptying the project",
        include_table!("packs/files.txt", b' '),
    ),
    (
        "secrets",
        "Reading or changing secrets, such as .env files and keys",
        include_table!("packs/secrets.txt", b' '),
    ),
    (
        "databases",
        "Dropping data in databases",
        include_table!("packs/databases.txt", b' '),
    ),
    (
        "infrastructure",
        "Destroying cloud, cluster and container resources",
        include_table!("packs/infrastructure.txt", b' '),
    ),
    (
        "hooks",
        "Skipping git hooks, or disabling the agent's hooks",
        include_table!("packs/hooks.txt", b' '),
    ),
];

pub fn list_pack_names() -> [&'static str; 6] {
    PACKS.map(|(name, ..)| name)
}

pub fn get_pack_summary(pack: &str) -> &'static str {
    let entry = PACKS.iter().find(|(name, ..)| *name == pack);
    entry.map_or("", |(_, summary, _)| summary)
}

pub struct PackRule {
    pub name: &'static str,
    pub pack: &'static str,
    pub decision: Decision,
    rows: &'static [TableRow],
}

impl PackRule {
    pub fn load_all() -> Vec<Self> {
        let mut rules = Vec::new();
        for (pack, _, rows) in PACKS {
            let groups = rows.chunk_by(|_, next| next.key != "rule");
            rules.extend(groups.map(|rows| Self::from_rows(pack, rows)));
        }
        rules
    }

    fn from_rows(pack: &'static str, rows: &'static [TableRow]) -> Self {
        let heading = rows[0].value;
        let (name, decision) = match heading.strip_suffix(" ask") {
            Some(name) => (name, Decision::Ask),
            None => (heading.trim_end_matches(" deny"), Decision::Deny),
        };
        Self {
            name,
            pack,
            decision,
            rows,
        }
    }

    pub fn get_values(&self, key: &'static str) -> impl Iterator<Item = &'static str> {
        let rows = self.rows.iter();
        rows.filter(move |row| row.key == key).map(|row| row.value)
    }

    pub fn get_path_patterns(&self, key: &'static str) -> Vec<&'static str> {
        self.get_values(key)
            .flat_map(str::split_ascii_whitespace)
            .collect()
    }

    /// Returns the patterns of the rule's `write` lines, or the agents' files for `hooks.agent-files`.
    pub fn get_write_patterns(&self) -> Vec<&'static str> {
        static AGENT_FILES: LazyLock<Vec<String>> = LazyLock::new(list_agent_files);
        match self.name {
            "hooks.agent-files" => AGENT_FILES.iter().map(String::as_str).collect(),
            _ => self.get_path_patterns("write"),
        }
    }

    /// Returns false if no `write` line can match `lowercase_path`.
    pub fn may_protect(&self, lowercase_path: &str) -> bool {
        let keywords = self.get_path_patterns("keyword");
        keywords.is_empty()
            || keywords
                .iter()
                .any(|keyword| lowercase_path.contains(keyword))
    }

    pub fn get_reason(&self) -> &'static str {
        self.get_values("reason").next().unwrap_or_default()
    }

    pub fn get_advice(&self) -> &'static str {
        self.get_values("advice").next().unwrap_or_default()
    }
}

/// Lists the files that contain managed entries or can disable them. Covers all agents, because any
/// agent may be started in the project.
fn list_agent_files() -> Vec<String> {
    let mut files = BTreeSet::new();
    for agent in agents::list_all() {
        files.insert(agent.config_file);
        files.extend(agent.other_config_files.iter().map(|(_, file)| *file));
        files.extend(
            agent
                .disable_settings
                .iter()
                .flat_map(|switch| switch.files),
        );
        files.extend(agent.trust.as_ref().map(|trust| trust.file));
    }
    // A name without a directory would match at any depth.
    let anchor_pattern = |file: &str| {
        if file.contains('/') {
            file.to_owned()
        } else {
            format!("/{file}")
        }
    };
    files.into_iter().map(anchor_pattern).collect()
}
