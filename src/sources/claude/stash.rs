//! Disables a user-defined hook by moving its text to `parked.json`, and restores it from there.

use serde::{Deserialize, Serialize};

use super::config_file::{self, AgentConfigFile};
use super::entry::HookEntry;
use super::extraction::{self, ExtractedText};
use crate::agents::AgentSpec;
use crate::base::git;
use crate::base::{Error, Result};
use crate::edit::{Document, Format};
use crate::model::Hook;
use crate::protocol::Scope;
use crate::store::paths::get_legacy_stash_path;
use crate::store::{FileContent, Snapshot};

const PRIVATE_FILE_MODE: u32 = 0o600;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct StashedEntry {
    pub id: String,
    pub file: String,
    pub line: usize,
    /// The entry's index among all of the file's hooks, including stashed ones.
    #[serde(rename = "rank")]
    pub original_index: usize,
    /// The number of identical entries that remained in the file.
    #[serde(rename = "twins", default)]
    duplicate_count: usize,
    /// The permission bits of a source code file, which is stashed as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mode: Option<u32>,
    pub entry: HookEntry,
    #[serde(rename = "cut")]
    extracted: ExtractedText,
}

impl StashedEntry {
    /// Returns whether the entry was restored by other means, such as `git checkout`. `digests` are the
    /// digests of the entries that are currently in the file.
    pub fn is_already_restored(&self, digests: &[String]) -> bool {
        let digest = self.entry.compute_digest();
        digests.iter().filter(|other| **other == digest).count() > self.duplicate_count
    }

    fn is_same_entry(&self, other: &Self) -> bool {
        self.id == other.id
            && self.file == other.file
            && self.entry.compute_digest() == other.entry.compute_digest()
    }

    /// Returns whether extracting one of the two entries may have changed the other's neighbours.
    fn is_in_same_list(&self, other: &Self, file: &AgentConfigFile) -> bool {
        let is_grouped = file.agent.layout == crate::agents::HookLayout::Grouped;
        let is_typed = file.agent.layout == crate::agents::HookLayout::Typed;
        self.file == other.file
            && (is_typed || self.entry.event == other.entry.event)
            && (!is_grouped || self.entry.matcher == other.entry.matcher)
    }
}

/// Returns the file to name in an error about the stash of `scope`.
pub(super) fn find_stash_path(snapshot: &Snapshot, scope: Scope) -> String {
    let [path, legacy_path] = snapshot.layout().list_stash_paths(scope);
    if snapshot.exists(&legacy_path) {
        legacy_path
    } else {
        path
    }
}

/// Reads the stashed entries of `scope`, oldest first. Both of its files exist after a merge with a branch
/// that is not upgraded.
pub(super) fn read_stash(snapshot: &Snapshot, scope: Scope) -> Result<Vec<StashedEntry>> {
    let [path, legacy_path] = snapshot.layout().list_stash_paths(scope);
    let mut stashed = read_stash_file(snapshot, &path)?;
    let mut legacy_entries = read_stash_file(snapshot, &legacy_path)?;
    legacy_entries.retain(|legacy| !stashed.iter().any(|entry| entry.is_same_entry(legacy)));
    stashed.append(&mut legacy_entries);
    Ok(stashed)
}

fn read_stash_file(snapshot: &Snapshot, path: &str) -> Result<Vec<StashedEntry>> {
    if !snapshot.exists(path) {
        return Ok(Vec::new());
    }
    let hint = "it contains your disabled hooks, so fix it or restore it from version control";
    let document = snapshot
        .parse_document(path, Format::Json)
        .map_err(|error| error.with_hint(hint))?;
    let mut stashed = Vec::new();
    for node in document.get_list_field(&document.root, "parked")? {
        let entry = serde_json::from_value(node.to_value());
        stashed
            .push(entry.map_err(|parse_error| {
                document.error_at_node(node, parse_error).with_hint(hint)
            })?);
    }
    Ok(stashed)
}

/// Moves the stashed entries of `scope` out of the file of formats 1 and 2.
pub(crate) fn move_legacy_stash(snapshot: &mut Snapshot, scope: Scope) -> Result<()> {
    if snapshot.exists(&get_legacy_stash_path(scope)) {
        write_stash(snapshot, scope, &read_stash(snapshot, scope)?);
    }
    Ok(())
}

fn write_stash(snapshot: &mut Snapshot, scope: Scope, stashed: &[StashedEntry]) {
    let [path, legacy_path] = snapshot.layout().list_stash_paths(scope);
    if snapshot.exists(&legacy_path) {
        snapshot.stage_deletion(&legacy_path);
    }
    if stashed.is_empty() {
        return snapshot.stage_deletion(&path);
    }
    let text = format!("{:#}\n", serde_json::json!({"parked": stashed}));
    if scope == Scope::Project {
        snapshot.stage_text(&path, &text);
    } else {
        snapshot.stage_content(&path, FileContent::new(text, PRIVATE_FILE_MODE));
    }
}

/// Stashes the user-defined entry of `hook`, or restores it byte for byte.
pub(crate) fn set_stashed(snapshot: &mut Snapshot, hook: &Hook, is_stashed: bool) -> Result<()> {
    let mut stashes = Vec::new();
    for &scope in super::get_scopes_under_root(hook.scope) {
        stashes.push((scope, read_stash(snapshot, scope)?));
    }
    let all_stashed: Vec<StashedEntry> = stashes
        .iter()
        .flat_map(|(_, entries)| entries.clone())
        .collect();
    let mut config_files =
        config_file::list_config_files(snapshot, hook.scope, &all_stashed).into_iter();
    let Some(file) = config_files.find(|file| Some(file.path.as_str()) == hook.group.as_deref())
    else {
        return Err(entry_not_found_error(&hook.id));
    };
    if is_stashed {
        let scope = choose_stash_scope(snapshot, &file);
        let new_entry = stash_entry(snapshot, &file, &hook.id, &all_stashed)?;
        let mut stashed = read_stash(snapshot, scope)?;
        stashed.retain(|other| other.id != new_entry.id);
        stashed.push(new_entry);
        write_stash(snapshot, scope, &stashed);
        return Ok(());
    }
    for (scope, mut stashed) in stashes {
        if let Some(index) = stashed.iter().position(|entry| entry.id == hook.id) {
            restore_at_index(snapshot, &file, &mut stashed, index)?;
            write_stash(snapshot, scope, &stashed);
        }
    }
    Ok(())
}

fn entry_not_found_error(id: &str) -> Error {
    Error::new(format!("{id} is no longer in its file"))
}

/// Returns the scope in which to stash an entry of `file`, so that the entry gains no new readers.
fn choose_stash_scope(snapshot: &Snapshot, file: &AgentConfigFile) -> Scope {
    if file.scope != Scope::Project {
        return file.scope;
    }
    if !git::list_tracked_files(snapshot.root_path(), &[&file.path]).is_empty() {
        return Scope::Project;
    }
    let is_private = snapshot
        .read_file(&file.path)
        .is_ok_and(|content| content.is_some_and(|content| content.mode & 0o044 == 0));
    let check_ignore_status = git::build_command(snapshot.root_path())
        .args(["check-ignore", "--quiet", "--", &file.path])
        .status();
    if is_private || check_ignore_status.is_ok_and(|status| status.success()) {
        Scope::Local
    } else {
        Scope::Project
    }
}

fn stash_entry(
    snapshot: &mut Snapshot,
    file: &AgentConfigFile,
    id: &str,
    all_stashed: &[StashedEntry],
) -> Result<StashedEntry> {
    let content = snapshot
        .read_file(&file.path)?
        .ok_or_else(|| entry_not_found_error(id))?;
    content.check_writable(&file.path)?;
    let Some(format) = file.detect_format() else {
        if snapshot.root_path().join(&file.path).is_symlink() {
            let error = Error::in_file(&file.path, "is a symbolic link, which cannot be stashed");
            return Err(error.with_hint("move the link out of that directory"));
        }
        let extracted = ExtractedText::from_whole_file(content.to_text(&file.path)?);
        snapshot.stage_deletion(&file.path);
        return Ok(StashedEntry {
            id: id.to_owned(),
            file: file.path.clone(),
            line: 1,
            original_index: 0,
            duplicate_count: 0,
            mode: Some(content.mode),
            entry: HookEntry::from_code_file(&file.path),
            extracted,
        });
    };
    let document = snapshot.parse_document(&file.path, format)?;
    let listed = super::user_defined_hooks::list_entries(file, &document, all_stashed);
    let original_index = listed.iter().position(|entry| entry.id == id);
    let Some((original_index, node)) = original_index
        .and_then(|original_index| Some((original_index, listed[original_index].node?)))
    else {
        return Err(entry_not_found_error(id));
    };
    let mut stashed = StashedEntry {
        id: id.to_owned(),
        file: file.path.clone(),
        line: listed[original_index].line,
        original_index,
        duplicate_count: 0,
        mode: None,
        entry: listed[original_index].entry.clone(),
        extracted: ExtractedText::default(),
    };
    extract_from_file(snapshot, file, &mut stashed, node.start_offset())?;
    Ok(stashed)
}

fn parse_config_file(
    snapshot: &Snapshot,
    file: &AgentConfigFile,
) -> Result<std::sync::Arc<Document>> {
    snapshot.parse_document(&file.path, file.detect_format().unwrap_or(Format::Json))
}

fn compute_entry_digests(file: &AgentConfigFile, document: &Document) -> Vec<String> {
    let found = file.find_user_defined_entries(document);
    let entries = found
        .iter()
        .map(|found| HookEntry::from_found(file.agent, found));
    entries.map(|entry| entry.compute_digest()).collect()
}

/// Removes the entry that begins at `offset` from `file`, and saves its text in `stashed`.
fn extract_from_file(
    snapshot: &mut Snapshot,
    file: &AgentConfigFile,
    stashed: &mut StashedEntry,
    offset: usize,
) -> Result<()> {
    let document = parse_config_file(snapshot, file)?;
    let (text, extracted) = extraction::extract_entry(file, &document, offset, &stashed.id)?;
    let digest = stashed.entry.compute_digest();
    let duplicates = compute_entry_digests(file, &document)
        .into_iter()
        .filter(|other| *other == digest);
    stashed.duplicate_count = duplicates.count().saturating_sub(1);
    stashed.extracted = extracted;
    write_preserving_bom(snapshot, file, &text)
}

/// Restores `stashed` to `file`, unless the entry is already present.
fn restore_to_file(
    snapshot: &mut Snapshot,
    file: &AgentConfigFile,
    stashed: &StashedEntry,
) -> Result<()> {
    if file.detect_format().is_none() {
        return restore_code_file(snapshot, file, stashed);
    }
    let document = parse_config_file(snapshot, file)?;
    if stashed.is_already_restored(&compute_entry_digests(file, &document)) {
        return Ok(());
    }
    let text = extraction::restore_entry(
        file,
        &document,
        &stashed.extracted,
        &stashed.entry,
        &stashed.id,
    )?;
    write_preserving_bom(snapshot, file, &text)
}

fn restore_code_file(
    snapshot: &mut Snapshot,
    file: &AgentConfigFile,
    stashed: &StashedEntry,
) -> Result<()> {
    let mode = stashed.mode.unwrap_or(crate::store::content::DEFAULT_MODE) & 0o777;
    match snapshot.read_file(&file.path)? {
        None => snapshot.stage_content(&file.path, FileContent::new(&stashed.extracted.text, mode)),
        Some(existing) if *existing.bytes == *stashed.extracted.text.as_bytes() => {}
        Some(_) => {
            let cause = format!(
                "already exists, so the stashed hook {} cannot be restored",
                stashed.id
            );
            return Err(Error::in_file(&file.path, cause).with_hint("rename it, then try again"));
        }
    }
    Ok(())
}

/// Stages `text` as the content of `file`. Keeps the file's byte order mark, which a document's text omits.
fn write_preserving_bom(snapshot: &mut Snapshot, file: &AgentConfigFile, text: &str) -> Result<()> {
    let mut bom = String::new();
    if let Some(existing) = snapshot.read_file(&file.path)? {
        existing.check_writable(&file.path)?;
        if existing
            .to_text(&file.path)?
            .starts_with(crate::base::text::BOM)
        {
            bom.push(crate::base::text::BOM);
        }
    }
    snapshot.stage_text(
        &file.path,
        &(bom + text.trim_start_matches(crate::base::text::BOM)),
    );
    Ok(())
}

/// Restores `stashed[index]`. Extracted text fits only the file content that its extraction produced, so
/// entries that were extracted from the same list later are restored first, and then extracted again.
fn restore_at_index(
    snapshot: &mut Snapshot,
    file: &AgentConfigFile,
    stashed: &mut Vec<StashedEntry>,
    index: usize,
) -> Result<()> {
    let target = stashed.remove(index);
    let mut later_indices: Vec<usize> = (index..stashed.len()).collect();
    later_indices.retain(|&later_index| stashed[later_index].is_in_same_list(&target, file));
    if !later_indices.is_empty() {
        let present_digests = compute_entry_digests(file, &*parse_config_file(snapshot, file)?);
        later_indices
            .retain(|&later_index| !stashed[later_index].is_already_restored(&present_digests));
    }
    for &later_index in later_indices.iter().rev() {
        restore_to_file(snapshot, file, &stashed[later_index])?;
    }
    restore_to_file(snapshot, file, &target)?;
    for later_index in later_indices {
        let document = parse_config_file(snapshot, file)?;
        let digest = stashed[later_index].entry.compute_digest();
        let mut found = file.find_user_defined_entries(&document);
        found.retain(|found| HookEntry::from_found(file.agent, found).compute_digest() == digest);
        // Among entries with the same digest, prefer the one whose fields are identical.
        let exact_match = found
            .iter()
            .rfind(|found| found.entry.to_value() == stashed[later_index].entry.fields);
        let Some(found) = exact_match.or(found.last()) else {
            return Err(entry_not_found_error(&stashed[later_index].id));
        };
        extract_from_file(
            snapshot,
            file,
            &mut stashed[later_index],
            found.entry.start_offset(),
        )?;
    }
    Ok(())
}

/// Restores every entry stashed in `scope` whose agent satisfies `is_included`.
pub(crate) fn restore_all_stashed(
    snapshot: &mut Snapshot,
    scope: Scope,
    is_included: impl Fn(&AgentSpec) -> bool,
) -> Result<()> {
    let mut stashed = read_stash(snapshot, scope)?;
    if stashed.is_empty() {
        return Ok(());
    }
    let config_files = config_file::list_config_files(snapshot, scope, &stashed);
    let mut restored = snapshot.clone();
    for index in (0..stashed.len()).rev() {
        let entry = &stashed[index];
        // Write only to agents' configuration files, regardless of the paths in the stash.
        let Some(file) = config_files.iter().find(|file| file.path == entry.file) else {
            let cause = format!("{} is from {}, which no agent reads", entry.id, entry.file);
            let error = Error::in_file(find_stash_path(snapshot, scope), cause);
            return Err(error.with_hint("correct its `file`, or delete it from this list"));
        };
        if is_included(file.agent) {
            restore_to_file(&mut restored, file, entry)?;
            stashed.remove(index);
        }
    }
    write_stash(&mut restored, scope, &stashed);
    *snapshot = restored;
    Ok(())
}
