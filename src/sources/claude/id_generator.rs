//! Generates ids for hooks that are declared without one.
//!
//! An id has the form `OWNER.NAME.DIGEST`. It depends only on the entry, so it is stable when other hooks
//! are added or removed.

use std::collections::HashSet;

use super::entry::HookEntry;
use crate::base::hash::sha256_hex;

const MAX_NAME_LENGTH: usize = 28;
const DIGEST_LENGTH: usize = 5;
const SCRIPT_EXTENSIONS: [&str; 12] = [
    "sh", "bash", "zsh", "py", "js", "mjs", "cjs", "ts", "rb", "ps1", "cmd", "php",
];
/// Commands that launch another program, and therefore do not identify a hook.
const WRAPPER_COMMANDS: [&str; 17] = [
    "bash", "sh", "env", "exec", "if", "cd", "npx", "npm", "pnpm", "yarn", "bun", "bunx", "dlx",
    "uv", "uvx", "run", "xargs",
];

/// Generates unique ids for the hooks of one file or plugin.
pub(super) struct IdGenerator {
    owner: String,
    /// Part of the digest, so that identical entries in two files get different ids.
    file: String,
    used_ids: HashSet<String>,
}

impl IdGenerator {
    pub fn new(owner: &str, file: &str, used_ids: impl IntoIterator<Item = String>) -> Self {
        Self {
            owner: slugify(owner),
            file: file.to_owned(),
            used_ids: used_ids.into_iter().collect(),
        }
    }

    pub fn generate_id(&mut self, entry: &HookEntry) -> String {
        let digest = sha256_hex(format!("{}\n{}", self.file, entry.compute_digest()).as_bytes());
        let base_id = format!(
            "{}.{}.{}",
            self.owner,
            derive_name(entry),
            &digest[..DIGEST_LENGTH]
        );
        let mut id = base_id.clone();
        // With many identical entries, skip ahead to avoid a quadratic search for a free suffix.
        let mut suffix = if self.used_ids.contains(&format!("{base_id}-9")) {
            self.used_ids.len()
        } else {
            1
        };
        while !self.used_ids.insert(id.clone()) {
            suffix += 1;
            id = format!("{base_id}-{suffix}");
        }
        id
    }
}

/// Returns `id` without its digest, or `None` if it is not a generated id.
pub(super) fn strip_digest(id: &str) -> Option<&str> {
    let (prefix, suffix) = id.rsplit_once('.')?;
    let digest = suffix.split('-').next()?;
    let is_digest =
        digest.len() == DIGEST_LENGTH && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_digest && prefix.contains('.')).then_some(prefix)
}

fn is_word_separator(c: char) -> bool {
    c.is_whitespace() || "\"'`;|&()<>,".contains(c)
}

/// Returns the words of `command_line` that have the file extension of a script.
pub(super) fn iter_script_paths(command_line: &str) -> impl Iterator<Item = &str> {
    command_line.split(is_word_separator).filter(|word| {
        word.rsplit_once('.')
            .is_some_and(|(_, extension)| SCRIPT_EXTENSIONS.contains(&extension))
    })
}

/// Returns a name for `entry`: its type if it is not a command, otherwise its script or its program.
fn derive_name(entry: &HookEntry) -> String {
    if let Some(entry_type) = entry.get_non_command_type() {
        return slugify(entry_type);
    }
    let line = entry.format_command_line();
    let mut script = None;
    let mut program = None;
    for word in line.split(is_word_separator) {
        let file_name = word.rsplit(['/', '\\']).next().unwrap_or(word);
        if !file_name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            || word.contains('=')
        {
            continue;
        }
        let (stem, extension) = file_name.rsplit_once('.').unwrap_or((file_name, ""));
        if SCRIPT_EXTENSIONS.contains(&extension) {
            // In `node runner.js check.js`, the last script is the one that differs between hooks.
            script = Some(stem);
        } else if program.is_none()
            && !WRAPPER_COMMANDS.contains(&file_name)
            && file_name.parse::<u32>().is_err()
        {
            program = file_name.split('@').next();
        }
    }
    slugify(script.or(program).unwrap_or_default())
}

fn slugify(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let mut name = words.join("-").to_ascii_lowercase();
    name.truncate(MAX_NAME_LENGTH);
    match name.trim_end_matches('-') {
        "" => "hook".to_owned(),
        name => name.to_owned(),
    }
}
