//! Removes all that hookboard put into a repository. There is no undo afterwards, so only what it wrote,
//! unchanged, is deleted, and anything else is a reason to refuse.

use std::collections::HashMap;

use serde_json::Value;

use super::{Goal, Plan, hidden};
use crate::edit::{Document, Format, Node};
use crate::model::{Change, Scope};
use crate::packages::inventory::{self, Inventory};
use crate::packages::{empty_lists, files_below};
use crate::paths::is_in;
use crate::sources::speckit::slash_commands;
use crate::sources::{Project, inline};
use crate::store::{self, Files, snapshot};
use crate::{Event, Problem, Result, agents, assets, paths};

const MOVE_IT: &str = "move it out of .specify/, or delete it";

/// `files` has the teardown staged.
pub(super) fn remove_project(files: &mut Files, project: &Project) -> Result<()> {
    slash_commands::remove_all(files)?;
    let mut all = Vec::new();
    for name in files_below(files, ".specify", true) {
        let path = format!(".specify/{name}");
        if !is_in(&path, paths::LOCAL)
            && (files.exists(&path) || files.root().join(&path).is_symlink())
        {
            all.push(path);
        }
    }
    let as_written = as_we_write(files, project)?;
    let is_bookkeeping = |path: &str| {
        as_written.exists(path) || [paths::WORKFLOW_HOOKS, paths::REGISTRY].contains(&path)
    };
    // That Spec Kit is in use matters more than any one extension, and that more than the lists of them.
    all.sort_by_key(|path| (is_bookkeeping(path), is_in(path, paths::EXTENSIONS)));
    let mut inventories = HashMap::new();
    for path in &all {
        if is_bookkeeping(path) {
            check_bookkeeping(files, &as_written, path)?;
        } else if is_in(path, paths::EXTENSIONS) {
            check_extension_file(&project.files, path, &mut inventories)?;
        } else if let Some(plugin) = paths::package_of(path) {
            return Err(package_in_the_way(plugin));
        } else if is_in(path, paths::OURS) {
            return Err(own_work(path, MOVE_IT));
        } else {
            let cause = "is not hookboard's: Spec Kit is in use here, or you or a hook wrote it";
            return Err(Problem::in_file(path, cause)
                .hint("move it out of .specify/, or take out only the hooks with `hookboard teardown --purge`"));
        }
    }
    for scope in project.scopes() {
        if files.exists(inline::path(scope)) {
            check_hook_file(files, &as_written, scope)?;
            all.push(inline::path(scope).to_owned());
        }
    }
    for path in all {
        files.unlink(&path);
    }
    if project.has_local_scope() {
        hidden::update(files, &Project::load(files.clone()), [].into_iter())?;
    }
    Ok(())
}

fn own_work(path: &str, hint: impl Into<String>) -> Problem {
    Problem::in_file(path, "may be your own work, and deinit cannot be undone").hint(hint)
}

fn own_lines(document: &Document, offset: usize) -> Problem {
    document.locate(
        own_work("", "take those lines out, or move the file away"),
        offset,
    )
}

fn package_in_the_way(folder: &str) -> Problem {
    let id = folder.rsplit('/').next().unwrap_or_default();
    own_work(
        folder,
        format!("run `hookboard remove {id}` first, which keeps a copy of what you changed"),
    )
}

/// Our files as they would be written afresh for this project's agents, to compare its own with.
fn as_we_write(files: &Files, project: &Project) -> Result<Files> {
    let state = files.parse(paths::INTEGRATIONS, Format::Json)?;
    let listed = state
        .root
        .get("installed_integrations")
        .into_iter()
        .flat_map(Node::elements);
    let agents = listed
        .filter_map(|key| agents::find(key.as_str()?))
        .collect();
    let empty = Project::load(Files::new(
        &files.root().join(paths::LOCAL).join("no project"),
    ));
    let mut written = empty.with(&[Change::init(agents)])?.files;
    // Any one choice starts each of the files that open with a comment.
    let agent = &agents::all()[0];
    let mute = Change::Cell {
        agent,
        event: Event::Stop,
        id: "any".to_owned(),
        on: false,
    };
    let mut samples = vec![(paths::OVERRIDES, vec![Change::init(vec![agent]), mute])];
    for scope in project.scopes() {
        samples.push((
            inline::path(scope),
            vec![Change::UseAgents {
                scope,
                agents: vec![agent],
            }],
        ));
    }
    for (path, changes) in samples {
        if let Some(content) = empty
            .with(&changes)?
            .staged_files(|_| true, &mut Vec::new())
            .read(path)?
        {
            written.put(path, content);
        }
    }
    Ok(written)
}

fn check_bookkeeping(files: &Files, as_written: &Files, path: &str) -> Result<()> {
    let format = Format::of(path).unwrap_or(Format::Json);
    let document = files.parse(path, format)?;
    check_comments(&document, as_written)?;
    let written = match empty_lists().into_iter().find(|(list, ..)| *list == path) {
        Some((.., empty)) => empty,
        None if path == paths::OVERRIDES => Value::Null,
        None => as_written.parse(path, format)?.root.to_value(),
    };
    match first_difference(path, &document.root, &written, &[]) {
        Some(offset) => Err(own_lines(&document, offset)),
        None => Ok(()),
    }
}

/// Refuses a file with a comment other than those that we start it with.
fn check_comments(document: &Document, as_written: &Files) -> Result<()> {
    let written = as_written.parse(
        &document.path,
        Format::of(&document.path).unwrap_or(Format::Json),
    )?;
    let ours = written.comments();
    match document
        .comments()
        .into_iter()
        .find(|comment| !ours.contains(comment))
    {
        Some(comment) => Err(own_lines(
            document,
            document.text().find(comment).unwrap_or_default(),
        )),
        None => Ok(()),
    }
}

/// Where a file says something that `written` does not, beyond what our own commands or the platform vary.
fn first_difference(path: &str, node: &Node, written: &Value, keys: &[&str]) -> Option<usize> {
    let varies = match (path, keys) {
        (paths::OVERRIDES, ["hookboard", _, "muted" | "changed" | "enabled" | "order"]) => true,
        (paths::REGISTRY, ["extensions", id]) => assets::is_shipped(id),
        (paths::WORKFLOW_HOOKS, ["installed"]) => node
            .elements()
            .all(|id| id.as_str().is_some_and(assets::is_shipped)),
        (paths::INTEGRATIONS, [_, _, "raw_options"]) => node.as_str() == Some("--events false"),
        (paths::INTEGRATIONS, [_, _, "parsed_options", "events"]) => true,
        (_, [.., "script"] | ["installed_at" | "version" | "speckit_version"]) => {
            !written.is_null()
        }
        _ => false,
    };
    if varies {
        return None;
    }
    if !node.is_map() {
        return (node.to_value() != *written).then(|| node.offset());
    }
    if node.items().is_empty() && written.is_null() && keys.len() > 1 {
        return Some(node.offset());
    }
    node.items().iter().find_map(|item| {
        first_difference(
            path,
            &item.value,
            &written[&item.key],
            &[keys, &[&item.key]].concat(),
        )
    })
}

/// Its lists can be made again with a few commands. Its hooks and comments cannot.
fn check_hook_file(files: &Files, as_written: &Files, scope: Scope) -> Result<()> {
    let document = files.parse(inline::path(scope), Format::Yaml)?;
    if let Some(hook) = document
        .root
        .get("hooks")
        .and_then(|hooks| hooks.items().first())
    {
        let hint = format!(
            "run `hookboard remove {}` first, or stop the hooks and keep this file with `hookboard teardown --purge`",
            hook.key
        );
        return Err(document.locate(own_work("", hint), hook.offset()));
    }
    check_comments(&document, as_written)?;
    let is_list = |key: &str| ["agents", "share", "muted", "packages", "hooks"].contains(&key);
    match document
        .root
        .items()
        .iter()
        .find(|item| !is_list(&item.key))
    {
        Some(item) => Err(own_lines(&document, item.offset())),
        None => Ok(()),
    }
}

/// Passes a shipped extension's file that is as shipped, in its directory or in a backup. `inventories` holds each
/// directory's, so that it is worked out once.
fn check_extension_file(
    files: &Files,
    path: &str,
    inventories: &mut HashMap<(String, bool), Option<Inventory>>,
) -> Result<()> {
    let inside = path[paths::EXTENSIONS.len() + 1..].trim_start_matches(".backup/");
    let (folder, name) = inside.split_once('/').unwrap_or_default();
    let (id, is_backup) = (
        folder.split('.').next().unwrap_or_default(),
        paths::is_backup(path),
    );
    if !assets::is_shipped(id) && !is_backup && files.exists(&paths::extension_manifest(id)) {
        return Err(package_in_the_way(&paths::extension(id)));
    }
    let read = || {
        if is_backup {
            Inventory::shipped(id)
        } else {
            Inventory::installed(files, &paths::extension(id))
        }
    };
    let known = inventories
        .entry((id.to_owned(), is_backup))
        .or_insert_with(read)
        .as_ref();
    let is_original = known
        .zip(files.read(path)?)
        .is_some_and(|(known, content)| known.vouches_for(name, &content));
    if is_original || inventory::is_generated(name) || (is_backup && name == ".gitignore") {
        return Ok(());
    }
    let whole_backup = format!(
        "move {} out of .specify/, or delete it",
        paths::backup(folder)
    );
    Err(own_work(
        path,
        if is_backup { &whole_backup } else { MOVE_IT },
    ))
}

impl Plan {
    /// Whether this file is there once the plan is written.
    pub(crate) fn leaves(&self, path: &str) -> bool {
        let files = &self.project.files;
        let real = snapshot::resolve(files.root(), path).unwrap_or_else(|_| path.to_owned());
        match self.changes.iter().find(|change| change.path == real) {
            Some(change) => change.after.is_some(),
            None => files.on_disk(path) != Ok(None),
        }
    }

    /// Whether this undoes the write that started the project, and leaves nothing else to undo.
    pub fn ends_project(&self) -> bool {
        let marks = [
            paths::INTEGRATIONS,
            paths::HOOK_FILE,
            paths::LOCAL_HOOK_FILE,
        ];
        self.goal == Goal::Undo
            && self
                .changes
                .iter()
                .any(|change| marks.contains(&change.path.as_str()))
            && !marks.iter().any(|mark| self.leaves(mark))
            && self
                .undoes
                .is_some_and(|number| store::is_oldest_write(self.project.files.root(), number))
    }
}
