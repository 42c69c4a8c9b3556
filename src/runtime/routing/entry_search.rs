//! Searches an agent's configuration files for hookboard's entries. This builds all agents' specs, so a call
//! uses it only if a lock is not where it is expected, or once in a session.

use std::ffi::OsString;
use std::path::Path;

use crate::agents;
use crate::base::files;
use crate::protocol::Scope;
use crate::runtime::request::entry::EntryArguments;

/// Returns whether the agent's files under `root` contain an entry with the scope and depth of `entry`. If
/// not, the agent loaded `entry` from another project, or before a teardown or a change of branch.
pub(super) fn has_entry(entry: &EntryArguments, root: &Path) -> bool {
    has_matching_entry(entry.agent.key, entry.scope, root, |found| {
        found.depth == entry.depth
    })
}

/// Returns whether the agent's files under `root` contain `entry` with the flag `--fail-closed`.
pub(super) fn has_fail_closed_entry(entry: &EntryArguments, root: &Path) -> bool {
    let file_specs = agents::find_by_key(entry.agent.key)
        .map_or_default(|agent| agent.list_config_files(entry.scope));
    file_specs.iter().any(|file_spec| {
        let text = files::read_text(root, file_spec.config_file).unwrap_or_default();
        if file_spec.file_format().is_none() {
            // A generated plugin has one route on each line.
            return text
                .lines()
                .any(|line| line.contains(entry.event.as_str()) && line.contains("failsClosed"));
        }
        parse_entries(&text).any(|found| {
            found.fails_closed
                && (found.agent.key, found.scope, found.event)
                    == (entry.agent.key, entry.scope, entry.event)
        })
    })
}

/// Returns whether the files of `agent` under `root` contain an entry of `scope` for which `predicate` is
/// true. A generated plugin counts as any entry.
pub(crate) fn has_matching_entry(
    agent: &str,
    scope: Scope,
    root: &Path,
    predicate: impl Fn(&EntryArguments) -> bool,
) -> bool {
    let file_specs =
        agents::find_by_key(agent).map_or_default(|agent| agent.list_config_files(scope));
    file_specs.iter().any(|file_spec| {
        let text = files::read_text(root, file_spec.config_file).unwrap_or_default();
        match file_spec.file_format() {
            Some(_) => parse_entries(&text)
                .any(|found| found.agent.key == agent && found.scope == scope && predicate(&found)),
            None => text.contains("hookboard"),
        }
    })
}

/// Returns the arguments of each call of the runner in `text`. The file is not parsed, because it can have
/// conflict markers too.
fn parse_entries(text: &str) -> impl Iterator<Item = EntryArguments> {
    text.split("hookboard hook ")
        .skip(1)
        .filter_map(|remainder| {
            let is_argument_character = |c: char| c.is_ascii_alphanumeric() || " _-".contains(c);
            let arguments = remainder.split(|c| !is_argument_character(c)).next()?;
            EntryArguments::parse(&Vec::from_iter(
                arguments.split_whitespace().map(OsString::from),
            ))
            .ok()
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_entries_separates_commands_on_one_line() {
        let agent = agents::list_properties()[0].key;
        let text = format!(
            r#"["hookboard hook {agent} stop --depth 2 || echo --local","hookboard hook {agent} stop-2 --local"]"#
        );
        let found: Vec<_> = parse_entries(&text)
            .map(|entry| (entry.scope, entry.depth))
            .collect();
        assert_eq!(found, [(Scope::Project, 2), (Scope::Local, 0)]);
    }
}
