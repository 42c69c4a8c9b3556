//! Plans the undo of the last write, preserving any edits made since.

use serde_json::Value;
use similar::TextMerge;

use super::config_file::{self, EditedConfigFile};
use super::draft::PlanDraft;
use super::entries::DesiredEntry;
use super::ownership::OwnershipManifest;
use super::{Plan, PlanGoal};
use crate::agents::{self, AgentSpec};
use crate::base::hash::sha256_hex;
use crate::base::{Error, Result};
use crate::edit::{Document, Format};
use crate::protocol::Scope;
use crate::routes::AppliedScope;
use crate::sources::Project;
use crate::sources::entries::{self, EntryOwner};
use crate::store::content::{DEFAULT_MODE, has_same_bytes};
use crate::store::journal::{self, Journal, WriteStep};
use crate::store::{FileContent, Snapshot, paths, step_order, symlinks};

/// Precedes the quoted summary of the reverted write in the summary of an undo.
pub(super) const UNDO_SUMMARY_PREFIX: &str = "undo ";

pub(crate) fn build_undo_plan(project: &Project) -> Result<Plan> {
    let root = project.snapshot.root_path();
    project.snapshot.check_local_access()?;
    let mut draft = PlanDraft::new(project.snapshot.clone());
    let last_journal;
    let (journal, number) = match project.snapshot.get_interrupted_write()? {
        // Recovering this interrupted write already is the requested undo.
        Some(interrupted)
            if !interrupted.rolls_forward || interrupted.journal.header.undone_number.is_some() =>
        {
            return Ok(finish_plan(project, draft, &interrupted.journal, None));
        }
        Some(interrupted) => (&interrupted.journal, journal::get_next_number(root)),
        None => {
            let Some((journal, number)) = Journal::read_newest(root)? else {
                let max_length = crate::store::MAX_HISTORY_LENGTH;
                let hint = format!("the last {max_length} writes in this checkout can be undone");
                return Err(Error::new("there is nothing to undo").with_hint(hint));
            };
            last_journal = journal;
            (&last_journal, number)
        }
    };
    reject_undo_across_upgrade(&project.snapshot, journal)?;
    let config_files = step_order::list_config_files(root);
    let mut merged_agents = Vec::new();
    for step in &journal.steps {
        symlinks::resolve_parent_symlinks(root, &step.path)?;
        let current = normalize_manifest_hash(project.snapshot.read_no_follow(&step.path)?, step);
        let matches_current =
            |content: &Option<FileContent>| has_same_bytes(content.as_ref(), current.as_ref());
        let mut restored = journal.get_restored_content(step);
        if !matches_current(&step.after) && !matches_current(&step.before) {
            let agent = config_files
                .iter()
                .find(|(resolved_path, _)| *resolved_path == step.path);
            let agent = agent.map(|(_, agent)| *agent);
            restored =
                revert_preserving_edits(&project.snapshot, journal, step, current.as_ref(), agent)?;
            merged_agents.extend(agent);
        }
        let Some(mut restored) = restored else {
            draft.snapshot.stage_deletion(&step.path);
            continue;
        };
        // A mode change since the write is preserved like any other edit.
        if let (Some(current), Some(after)) = (&current, &step.after)
            && current.mode != after.mode
        {
            restored.mode = current.mode;
        }
        draft.snapshot.stage_content(&step.path, restored);
    }
    for agent in merged_agents {
        update_manifest_hash(&mut draft.snapshot, agent)?;
    }
    Ok(finish_plan(project, draft, journal, Some(number)))
}

/// Fails if `journal` precedes an upgrade that is not in the history, such as a pulled one. Its files would
/// contradict the lock.
fn reject_undo_across_upgrade(snapshot: &Snapshot, journal: &Journal) -> Result<()> {
    let is_local_file = |step: &WriteStep| {
        step.path == paths::LOCAL_HOOK_FILE || paths::is_inside(&step.path, paths::LOCAL_DIRECTORY)
    };
    let is_upgraded = |scope| {
        snapshot.exists(&snapshot.layout().get_lock_path(scope))
            && !snapshot.has_legacy_manifest(scope)
    };
    if !journal.has_legacy_format()
        || !(is_upgraded(Scope::Project)
            || is_upgraded(Scope::Local) && journal.steps.iter().any(is_local_file))
    {
        return Ok(());
    }
    let summary = &journal.header.summary;
    let cause = format!(
        "cannot undo \"{summary}\": an older hookboard wrote it, and the project has been upgraded since"
    );
    Err(Error::new(cause).with_hint(
        "nothing was changed; revert it with `enable`, `disable`, `remove` or `teardown`",
    ))
}

fn finish_plan(
    project: &Project,
    mut draft: PlanDraft,
    journal: &Journal,
    undone_number: Option<u64>,
) -> Plan {
    let header = &journal.header;
    let mut tables = Vec::new();
    for scope in project.list_scopes() {
        let applied = AppliedScope::read_from(&draft.snapshot, scope).unwrap_or_default();
        tables.extend(
            agents::list_all()
                .iter()
                .filter_map(|agent| applied.build_table(agent)),
        );
    }
    draft
        .prunable_directories
        .clone_from(&header.created_directories);
    let mut errors = Vec::new();
    let (changes, mut directories_to_prune) = draft.into_changes(&mut errors);
    directories_to_prune.retain(|directory| {
        directory.starts_with(".specify") || directory.starts_with(".hookboard")
    });
    directories_to_prune.extend(header.created_directories.iter().cloned());
    directories_to_prune.sort_by(|a, b| b.cmp(a));
    directories_to_prune.dedup();
    Plan {
        goal: PlanGoal::Undo,
        summary: match header.undone_number {
            Some(_) => header.summary.clone(),
            None => format!("{UNDO_SUMMARY_PREFIX}\"{}\"", header.summary),
        },
        changes,
        errors,
        project: project.clone(),
        directories_to_prune,
        tables,
        undone_number,
    }
}

/// Reverts `step` in a file that was edited after the write. Returns `None` if the file is to be deleted.
fn revert_preserving_edits(
    snapshot: &Snapshot,
    journal: &Journal,
    step: &WriteStep,
    current: Option<&FileContent>,
    agent: Option<&AgentSpec>,
) -> Result<Option<FileContent>> {
    let mode = current.map_or(DEFAULT_MODE, |current| current.mode);
    if let Some(agent) = agent
        && let Some(edited) = restore_entries(snapshot, agent, step)
    {
        return Ok(edited.text.map(|text| FileContent::new(text, mode)));
    }
    if let Some(text) = revert_by_merge(step, current, agent) {
        return Ok(Some(FileContent::new(text, mode)));
    }
    let summary = &journal.header.summary;
    let cause = format!("was edited after \"{summary}\", and an undo would lose that edit");
    Err(Error::in_file(&step.path, cause).with_hint(
        "nothing was changed; revert it with `enable`, `disable`, `remove` or `teardown`, \
         which preserve edits",
    ))
}

/// If `step` wrote one of specify's manifests, resets its hash of the agent's file to the written value.
/// That hash changes whenever the user edits the agent's file, so it does not count as an edit.
fn normalize_manifest_hash(current: Option<FileContent>, step: &WriteStep) -> Option<FileContent> {
    let replace_hash = || {
        let agent = agents::list_all()
            .iter()
            .find(|agent| paths::integration_manifest(agent.key) == step.path)?;
        let read_hash = |content: &FileContent| {
            let document =
                Document::parse(&step.path, content.to_text("").ok()?, Format::Json).ok()?;
            Some(
                document
                    .root
                    .get("files")?
                    .get_str(agent.config_file)?
                    .to_owned(),
            )
        };
        let current = current.as_ref()?;
        Some(FileContent::new(
            current
                .to_text("")
                .ok()?
                .replace(&read_hash(current)?, &read_hash(step.after.as_ref()?)?),
            current.mode,
        ))
    };
    replace_hash().or(current)
}

/// Reverts `step` with a three-way line merge. Returns `None` on a conflict or an invalid result.
fn revert_by_merge(
    step: &WriteStep,
    current: Option<&FileContent>,
    agent: Option<&AgentSpec>,
) -> Option<String> {
    let [after_write, before_write, current_text] =
        [step.after.as_ref(), step.before.as_ref(), current]
            .map(|content| content?.to_text("").ok());
    let merge = TextMerge::from_lines(after_write?, before_write?, current_text?);
    if merge.is_conflicted() {
        return None;
    }
    let text = merge.to_string();
    let Some(format) = Format::from_path(&step.path) else {
        return Some(text);
    };
    // A clean merge can still disable a user-defined hook, or leave a trailing comma in strict JSON.
    let [old, new] =
        [current_text?, &text].map(|text| Document::parse(&step.path, text, format).ok());
    let (old, new) = (old?, new?);
    let count_user_hooks = |document: &Document| {
        let found = agent
            .into_iter()
            .flat_map(|agent| entries::find_entries(agent, &document.root, agent.hooks_key));
        found
            .filter(|found| found.is_effective && found.owner == EntryOwner::User)
            .count()
    };
    let has_trailing_comma =
        |document: &Document| format == Format::Json && document.find_trailing_comma().is_some();
    let journal_documents =
        [before_write?, after_write?].map(|text| Document::parse(&step.path, text, format).ok());
    let [Some(before), Some(after)] = journal_documents else {
        return None;
    };
    let preserves_user_hooks = count_user_hooks(&new) + count_user_hooks(&after)
        == count_user_hooks(&old) + count_user_hooks(&before);
    (preserves_user_hooks && (has_trailing_comma(&old) || !has_trailing_comma(&new)))
        .then_some(text)
}

/// Restores the managed entries from before `step`, even if the file has been reformatted or reordered.
fn restore_entries(
    snapshot: &Snapshot,
    agent: &AgentSpec,
    step: &WriteStep,
) -> Option<EditedConfigFile> {
    let [before, after] =
        [&step.before, &step.after].map(|content| partition_entries(agent, content.as_ref()));
    let ((managed_before, user_before), (managed_after, user_after)) = (before?, after?);
    // The write also changed user-defined entries, such as by stashing one. Only a merge can revert that.
    if user_before != user_after {
        return None;
    }
    let manifest = OwnershipManifest::read_from(
        snapshot,
        &AppliedScope::read_from(snapshot, agent.scope()).ok()?,
    )
    .ok()?;
    let edit = |desired: &[DesiredEntry]| {
        config_file::edit_entries(
            snapshot,
            agent,
            desired,
            None,
            manifest.files.get(agent.config_file),
        )
        .ok()
    };
    if edit(&managed_after)?.drift.is_some() {
        return None;
    }
    edit(&managed_before)
}

/// Returns the managed and the user-defined entries in `content`, or `None` if it cannot be parsed or
/// contains specify's entries.
fn partition_entries(
    agent: &AgentSpec,
    content: Option<&FileContent>,
) -> Option<(Vec<DesiredEntry>, Vec<Value>)> {
    let text = match content {
        Some(content) => content.to_text(agent.config_file).ok()?,
        None => "",
    };
    let document = Document::parse(agent.config_file, text, agent.file_format()?).ok()?;
    let (mut managed_entries, mut user_entries) = (Vec::new(), Vec::new());
    for found in entries::find_entries(agent, &document.root, agent.hooks_key) {
        let entry = found.entry.to_value();
        match found.owner {
            EntryOwner::User => user_entries.push(entry),
            EntryOwner::Hookboard if found.scope.is_some_and(|scope| scope != agent.scope()) => {
                user_entries.push(entry)
            }
            EntryOwner::Hookboard => managed_entries.push(DesiredEntry {
                native_event: found.native_event.to_owned(),
                entry,
            }),
            EntryOwner::Specify => return None,
        }
    }
    Some((managed_entries, user_entries))
}

/// Updates the hash of the file of `agent` in specify's manifest, if the manifest lists the file.
fn update_manifest_hash(snapshot: &mut Snapshot, agent: &AgentSpec) -> Result<()> {
    let Some(content) = snapshot.read_file(agent.config_file)? else {
        return Ok(());
    };
    snapshot.stage_edit(
        &paths::integration_manifest(agent.key),
        Format::Json,
        |document, patch| {
            let key_path = ["files", agent.config_file];
            if document.root.get_path(&key_path).is_some() {
                patch.set_path(&document.root, &key_path, sha256_hex(&content.bytes).into());
            }
            Ok(())
        },
    )
}
