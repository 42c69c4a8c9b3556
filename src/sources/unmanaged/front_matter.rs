//! Reads the hooks in the front matter of skills, subagents and commands.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::base::Result;
use crate::edit::{Document, Format, Node};
use crate::sources::speckit::extract_front_matter;
use crate::store::Snapshot;

const SKILL_FILE: &str = "SKILL.md";
/// The keys that can specify what a hook runs, in order of precedence.
const ACTION_KEYS: [&str; 9] = [
    "command",
    "bash",
    "linux",
    "osx",
    "powershell",
    "windows",
    "prompt",
    "url",
    "tool",
];

/// A Markdown file whose front matter has the key `hooks`.
#[derive(Clone, Debug)]
pub struct FrontMatterFile {
    pub path: String,
    /// The name of the skill's directory, or else the file's name without extensions.
    pub name: String,
    /// At least one hook, or the error that prevents listing them.
    pub hooks: Result<Vec<FrontMatterHook>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrontMatterHook {
    pub line: usize,
    /// The agent's native name for the event.
    pub event: String,
    pub matcher: Option<String>,
    /// The command line, prompt or URL.
    pub action: String,
}

/// Returns the files at or below `path` that declare hooks in their front matter. `path` is a Markdown file or
/// a directory. In a skill's directory, only `SKILL.md` is read.
pub fn read_front_matter_files(snapshot: &Snapshot, path: &str) -> Vec<FrontMatterFile> {
    let mut markdown_paths = Vec::new();
    collect_markdown_paths(snapshot, path, &mut HashSet::new(), &mut markdown_paths);
    let read_file = |path: String| {
        let hooks = read_hooks(snapshot, &path);
        let name = get_name(&path).to_owned();
        (!hooks.as_ref().is_ok_and(Vec::is_empty)).then_some(FrontMatterFile { path, name, hooks })
    };
    markdown_paths.into_iter().filter_map(read_file).collect()
}

fn collect_markdown_paths(
    snapshot: &Snapshot,
    path: &str,
    visited_directories: &mut HashSet<PathBuf>,
    markdown_paths: &mut Vec<String>,
) {
    let names = snapshot.list_directory(path);
    if names.contains(SKILL_FILE) {
        markdown_paths.push(format!("{path}/{SKILL_FILE}"));
    } else if names.is_empty() {
        markdown_paths.extend(path.ends_with(".md").then(|| path.to_owned()));
    } else if visited_directories.insert(crate::base::paths::resolve_symlinks(
        &snapshot.root_path().join(path),
    )) {
        for name in names {
            let child_path = format!("{path}/{name}");
            collect_markdown_paths(snapshot, &child_path, visited_directories, markdown_paths);
        }
    }
}

fn get_name(path: &str) -> &str {
    let path = path.trim_suffix(SKILL_FILE).trim_suffix('/');
    let file_name = path.rsplit('/').next().unwrap_or(path);
    file_name.trim_suffix(".md").trim_suffix(".agent")
}

fn read_hooks(snapshot: &Snapshot, path: &str) -> Result<Vec<FrontMatterHook>> {
    let Some(content) = snapshot.read_file(path)? else {
        return Ok(Vec::new());
    };
    let text = crate::base::text::decode_lossy(&content.bytes);
    // Agents treat a file with unterminated front matter as having none.
    let front_matter = extract_front_matter(path, &text).unwrap_or_default();
    if !front_matter.contains("hooks") {
        return Ok(Vec::new());
    }
    // Agents tolerate invalid YAML in other keys, such as a colon in an unquoted `description`.
    let document = Document::parse(path, front_matter, Format::Yaml)
        .or_else(|_| Document::parse(path, &isolate_hooks_key(front_matter), Format::Yaml))?;
    let events = document.get_map_field(&document.root, "hooks")?;
    let mut line_counter = document.line_counter();
    let mut hooks = Vec::new();
    for event in events.map_or_default(Node::effective_members) {
        for group in event.value.elements() {
            // VS Code lists the entries directly, without a `{matcher, hooks}` group.
            let entries = group
                .get("hooks")
                .map_or_else(|| vec![group], |list| list.elements().collect());
            for entry in entries.into_iter().filter(|entry| entry.is_map()) {
                hooks.push(FrontMatterHook {
                    line: line_counter.line_at(entry.start_offset()),
                    event: event.key.clone(),
                    matcher: group.get_str("matcher").map(str::to_owned),
                    action: format_action(entry),
                });
            }
        }
    }
    Ok(hooks)
}

/// Returns `front_matter` with each line outside the top-level key `hooks` emptied, which preserves line numbers.
fn isolate_hooks_key(front_matter: &str) -> String {
    let mut is_in_hooks_key = false;
    let filter_line = |line| {
        let line: &str = line;
        if !line.is_empty() && !line.starts_with([' ', '\t', '#']) {
            is_in_hooks_key = line.starts_with("hooks:");
        }
        if is_in_hooks_key { line } else { "" }
    };
    Vec::from_iter(front_matter.lines().map(filter_line)).join("\n")
}

fn format_action(entry: &Node) -> String {
    let action = ACTION_KEYS.iter().find_map(|key| entry.get_str(key));
    let arguments = entry.get("args").into_iter().flat_map(Node::elements);
    let words = action.into_iter().chain(arguments.filter_map(Node::as_str));
    Vec::from_iter(words).join(" ").trim_end().to_owned()
}
