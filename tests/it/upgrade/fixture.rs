//! Extracts the fixtures of formats 2 and 3. `tests/fixtures/generate.sh` shows what they contain.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use hookboard::edit::{Document, Format};
use hookboard::sources::entries::{self, EntryOwner};
use hookboard::store::paths::LOCAL_DIRECTORY;
use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox, read_directory_tree};

pub const SPEC_KIT: &str = "spec-kit";
pub const PLAIN: &str = "plain";
pub const VARIANTS: [&str; 2] = [SPEC_KIT, PLAIN];
/// The files from which each agent loads entries. `~/` stands for the home directory.
const CONFIG_FILES: [(&str, &[&str]); 3] = [
    (
        "claude",
        &[
            ".claude/settings.json",
            ".claude/settings.local.json",
            "~/.claude/settings.json",
        ],
    ),
    (
        "codex",
        &[
            ".codex/config.toml",
            ".codex/hooks.json",
            "~/.codex/hooks.json",
        ],
    ),
    ("gemini", &[".gemini/settings.json"]),
];
const ARCHIVED_DIRECTORY: &str = "/path/to/my-sandbox";

/// Returns a committed repository in format 2, with a local and a global scope.
pub fn extract_fixture(variant: &str) -> Sandbox {
    extract_archive(2, variant)
}

/// Like [`extract_fixture`], for any archived `format`.
pub fn extract_archive(format: u8, variant: &str) -> Sandbox {
    let project = Sandbox::empty();
    let directory = get_archive_path(&project, "");
    let archive = format!(
        "{}/tests/fixtures/format-{format}/{variant}.zip",
        env!("CARGO_MANIFEST_DIR")
    );
    let mut archive = zip::ZipArchive::new(File::open(archive).unwrap()).unwrap();
    archive.extract(&directory).unwrap();
    for name in archive.file_names() {
        let path = directory.join(&*name.unwrap());
        if path.is_file() {
            relocate_file(&project, &path);
        }
    }
    fs::rename(directory.join("project"), &project.root).unwrap();
    project.run_git("init --quiet --initial-branch main");
    project.write_file(
        ".git/info/exclude",
        fs::read(directory.join("exclude")).unwrap(),
    );
    if format > 2 {
        fs::rename(directory.join("state"), project.root.join(".git/hookboard")).unwrap();
    }
    project.commit_all();
    project
}

/// Returns the path of `name`, which is relative to the root of the extracted archive.
pub fn get_archive_path(project: &Sandbox, name: &str) -> PathBuf {
    project.home.parent().unwrap().join(name)
}

/// Replaces the archived location in the file at `path`. A journal's lengths are updated.
fn relocate_file(project: &Sandbox, path: &Path) {
    let relocate = |text: &str| {
        text.replace(
            &format!("{ARCHIVED_DIRECTORY}/project"),
            project.root.to_str().unwrap(),
        )
        .replace(
            ARCHIVED_DIRECTORY,
            project.home.parent().unwrap().to_str().unwrap(),
        )
    };
    let text = fs::read_to_string(path).unwrap();
    if path.extension().is_none_or(|extension| extension != "undo") {
        return fs::write(path, relocate(&text)).unwrap();
    }
    let (header, mut remaining_text) = text.split_once('\n').unwrap();
    let mut header: Value = serde_json::from_str(&relocate(header)).unwrap();
    let mut contents = String::new();
    for file in header["files"].as_array_mut().unwrap() {
        for key in ["before", "after"] {
            let Some(length) = file[key][0].as_u64() else {
                continue;
            };
            let (content, rest) = remaining_text.split_at(length as usize);
            let content = relocate(content);
            file[key][0] = content.len().into();
            contents += &content;
            remaining_text = rest;
        }
    }
    fs::write(path, format!("{header}\n{contents}")).unwrap();
}

pub fn format_legacy_path(name: &str) -> String {
    format!("{LOCAL_DIRECTORY}/{name}")
}

/// Returns the files of the project, including its machine-local state, and those of the home directory.
pub fn read_all_files(project: &Sandbox) -> BTreeMap<String, String> {
    let mut tree = BTreeMap::new();
    for directory in [
        project.root.clone(),
        project.root.join(LOCAL_DIRECTORY),
        project.root.join(".git/hookboard"),
        project.home.clone(),
    ] {
        if directory.exists() {
            let files = read_directory_tree(&directory).into_iter();
            tree.extend(
                files.map(|(path, text)| (format!("{}/{path}", directory.display()), text)),
            );
        }
    }
    tree
}

/// Returns the summaries in the undo history, newest first.
pub fn list_history(project: &Sandbox, scope_flag: &str) -> Vec<String> {
    let output = project
        .run(&format!("undo --list --json {scope_flag}"))
        .assert_exit_code(0)
        .parse_json();
    let entries = output["history"].as_array().unwrap().iter();
    entries
        .map(|entry| entry["summary"].as_str().unwrap().to_owned())
        .collect()
}

/// What one tool call caused.
#[derive(Debug)]
pub struct CallResult {
    /// The sorted names of the hooks that ran.
    pub hook_names: Vec<String>,
    /// The output of all entries.
    pub output: String,
}

impl CallResult {
    pub fn is_denied(&self) -> bool {
        self.output.contains(r#""deny""#)
    }
}

/// Runs each managed entry that `agent`, started in `root`, has for the shell command `command_line`.
pub fn call_entries(project: &Sandbox, root: &Path, agent: &str, command_line: &str) -> CallResult {
    let spec = hookboard::agents::find_by_name(agent).unwrap();
    let payload = json!({
        "session_id": fastrand::u64(..).to_string(),
        "cwd": root,
        "tool_name": if agent == "gemini" { "run_shell_command" } else { "Bash" },
        "tool_input": {"command": command_line},
    });
    let mut output = String::new();
    for file in CONFIG_FILES
        .iter()
        .find(|(key, _)| *key == agent)
        .unwrap()
        .1
    {
        let path = file
            .strip_prefix("~/")
            .map_or(root.join(file), |file| project.home.join(file));
        let text = fs::read_to_string(path).unwrap_or_default();
        let document = Document::parse(file, &text, Format::from_path(file).unwrap()).unwrap();
        for found in entries::find_entries(spec, &document.root, spec.hooks_key) {
            if found.owner != EntryOwner::Hookboard
                || spec.resolve_native_event(found.native_event) != "pre_tool_use".parse().ok()
            {
                continue;
            }
            let mut command = project.build_command("sh");
            command
                .current_dir(root)
                .args(["-c", found.get_command(spec).unwrap()]);
            if agent == "claude" {
                command.env("CLAUDE_PROJECT_DIR", root);
            }
            let result = CommandOutput::capture(&mut command, payload.to_string());
            output += &(result.stdout + &result.stderr);
        }
    }
    let run_log = project.home.join("ran");
    let mut hook_names = Vec::from_iter(
        fs::read_to_string(&run_log)
            .unwrap_or_default()
            .lines()
            .map(str::to_owned),
    );
    hook_names.sort();
    fs::write(run_log, "").unwrap();
    CallResult { hook_names, output }
}

/// Returns the sorted names of the hooks that the old program ran on `agent`.
pub fn list_archived_hooks(project: &Sandbox, agent: &str) -> Vec<String> {
    let text = fs::read_to_string(get_archive_path(project, &format!("ran-on-{agent}.txt")));
    text.unwrap().lines().map(str::to_owned).collect()
}

/// Asserts that each agent runs the hooks that it ran with the old program, and that the policies apply.
#[track_caller]
pub fn assert_same_hooks_run(project: &Sandbox) {
    for (agent, _) in CONFIG_FILES {
        let result = call_entries(project, &project.root, agent, "ls");
        assert_eq!(
            result.hook_names,
            list_archived_hooks(project, agent),
            "{agent}: {result:?}"
        );
        assert!(!result.is_denied(), "{agent}: {result:?}");
    }
    for command_line in ["forbidden-in-project", "forbidden-everywhere"] {
        let result = call_entries(project, &project.root, "claude", command_line);
        assert!(result.is_denied(), "{command_line}: {result:?}");
    }
}

/// Upgrades all three scopes.
#[track_caller]
pub fn upgrade_all_scopes(project: &Sandbox) {
    project.apply_and_check("");
    project.run("--apply --global").assert_exit_code(0);
}
