//! Collects the code that a hook would run, so that the user can review it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::approval::PendingApproval;
use super::referenced_scripts::{self, has_script_extension, normalize_path};
use crate::base::paths::is_absolute_on_any_platform;
use crate::base::{Error, ErrorKind, Result};
use crate::guard;
use crate::model::{Hook, HookSource};
use crate::protocol::BuiltinHook;
use crate::protocol::{Action, Message, Scope, Script};
use crate::runtime::ScriptResolver;
use crate::sources::Project;
use crate::store::{FileContent, paths};

/// The maximum number of files in a review, after which imports are no longer followed.
const MAX_REVIEWED_FILES: usize = 40;

#[derive(Debug, Serialize)]
pub struct HookReview {
    #[serde(rename = "command")]
    pub hook_id: String,
    pub source: HookSource,
    pub scope: Scope,
    /// The file that declares the hook, or the command file of an extension's hook.
    pub file: String,
    pub line: Option<usize>,
    /// The front matter of an extension's command file. Empty for other sources.
    pub front_matter: String,
    /// The preset that the hook uses. The other fields describe its expansion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub preset: Option<String>,
    /// The hook's command line.
    pub run: Option<String>,
    /// The response of a rule.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<Message>,
    /// The patterns of each condition, by key.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub conditions: BTreeMap<&'static str, Vec<String>>,
    /// The variants of an extension's script, in order of preference.
    pub scripts: Vec<ReviewedScript>,
    /// The scripts that the command line references, and the files that any script appears to load.
    pub files: Vec<ReviewedFile>,
    /// A built-in guard's policy file or hook file. `rules` lists its effective rules.
    pub policy: Option<String>,
    pub rules: Vec<String>,
    /// The applied commands of the hook that await approval. [`Self::from_hook`] leaves this empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unapproved: Vec<PendingApproval>,
    /// The reason why the hook cannot run.
    #[serde(rename = "problem")]
    pub error: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct ReviewedScript {
    #[serde(flatten)]
    pub script: Script,
    /// Whether this variant is the one that runs on this machine.
    pub runs_here: bool,
    pub text: Option<String>,
    /// The reason why `text` is `None`.
    #[serde(rename = "problem")]
    pub error: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct ReviewedFile {
    pub path: String,
    pub text: Option<String>,
    /// The reason why `text` is `None`.
    #[serde(rename = "problem")]
    pub error: Option<String>,
}

impl HookReview {
    pub fn from_hook(project: &Project, hook: &Hook) -> Result<Self> {
        let mut review = Self {
            hook_id: hook.id.clone(),
            source: hook.source,
            scope: hook.scope,
            file: String::new(),
            line: None,
            front_matter: String::new(),
            preset: crate::sources::presets::describe_preset_use(project, hook),
            run: None,
            message: None,
            conditions: hook
                .iter_conditions()
                .map(|(key, patterns)| (key, patterns.to_vec()))
                .collect(),
            scripts: Vec::new(),
            files: Vec::new(),
            policy: None,
            rules: Vec::new(),
            unapproved: Vec::new(),
            error: None,
        };
        if let Some(command) = project.find_command_file(hook) {
            review.file.clone_from(&command.path);
            review.front_matter.clone_from(&command.front_matter);
        } else if hook.source == HookSource::Extension {
            let other_commands = project
                .list_command_names()
                .into_iter()
                .filter(|name| *name != hook.id);
            return Err(Error::unknown_name("command", &hook.id, other_commands));
        } else if let Some(location) = &hook.location {
            (review.file, review.line) = (location.file.to_string(), Some(location.line));
        }
        match &hook.action {
            Ok(Action::Scripts(declared)) => review.add_scripts(project, declared),
            Ok(Action::CommandLine(line)) => review.add_command_line(project, hook, line),
            Ok(Action::Guard(builtin)) => review.add_guard(project, builtin),
            Ok(Action::Message(message)) => review.message = Some(message.clone()),
            Err(error)
                if hook.source != HookSource::Extension || error.kind == ErrorKind::NoScript =>
            {
                review.error = Some(error.cause.clone());
            }
            Err(error) => return Err(error.clone()),
        }
        review.add_loaded_files(project);
        Ok(review)
    }

    /// Returns the file, relative to the project root, and the line at which to edit the hook's behavior.
    pub fn get_edit_location(&self) -> (&str, Option<usize>) {
        if let Some(policy) = &self.policy {
            return (policy, self.line.filter(|_| *policy == self.file));
        }
        let readable = self.scripts.iter().filter(|script| script.text.is_some());
        match readable.min_by_key(|script| !script.runs_here) {
            Some(reviewed) => (&reviewed.script.path, None),
            None => (&self.file, self.line),
        }
    }

    fn add_scripts(&mut self, project: &Project, declared: &[Script]) {
        let resolver = ScriptResolver::new(project.snapshot.root_path(), project.script_variant);
        let chosen = resolver
            .choose_script(declared)
            .ok()
            .map(|chosen| chosen.script);
        for script in resolver.sort_by_preference(declared) {
            let ReviewedFile { text, error, .. } =
                ReviewedFile::from_path(project, &script.path, false);
            self.scripts.push(ReviewedScript {
                script: script.clone(),
                runs_here: chosen == Some(script),
                text,
                error,
            });
        }
    }

    fn add_command_line(&mut self, project: &Project, hook: &Hook, line: &str) {
        self.run = Some(line.to_owned());
        let is_global = hook.scope == Scope::Global;
        for script in referenced_scripts::find_referenced_scripts(hook) {
            // Skip installed programs, which are not part of the hook's code.
            if script.belongs_in_git() || has_script_extension(&script.path) {
                self.files
                    .push(ReviewedFile::from_path(project, &script.path, is_global));
            }
        }
    }

    fn add_guard(&mut self, project: &Project, builtin: &BuiltinHook) {
        let root = project.snapshot.root_path();
        self.policy = guard::find_policy_file(builtin, root).or_else(|| Some(self.file.clone()));
        match guard::describe_guard(builtin, root) {
            Ok(rules) => self.rules = rules,
            Err(error) => self.error = Some(error.to_string()),
        }
    }

    /// Adds the files that the scripts load, transitively.
    fn add_loaded_files(&mut self, project: &Project) {
        let scripts = self
            .scripts
            .iter()
            .map(|reviewed| (&reviewed.script.path, &reviewed.text));
        let initial_files = scripts.chain(self.files.iter().map(|file| (&file.path, &file.text)));
        let mut pending: Vec<(String, Option<String>)> = initial_files
            .map(|(path, text)| (path.clone(), text.clone()))
            .collect();
        let mut seen: BTreeSet<String> = pending.iter().map(|(path, _)| path.clone()).collect();
        while let Some((path, text)) = pending.pop() {
            for loaded in find_import_candidates(&path, &text.unwrap_or_default()) {
                let may_read = paths::is_safe_relative(&loaded) || self.scope == Scope::Global;
                if self.files.len() < MAX_REVIEWED_FILES
                    && may_read
                    && seen.insert(loaded.clone())
                    && project.snapshot.exists(&loaded)
                {
                    let file =
                        ReviewedFile::from_path(project, &loaded, self.scope == Scope::Global);
                    pending.push((loaded, file.text.clone()));
                    self.files.push(file);
                }
            }
        }
    }
}

impl ReviewedFile {
    /// Reads `path`. A file outside the project is read only if `allow_outside_project` is set, because a
    /// project hook could reference any of the user's files.
    fn from_path(project: &Project, path: &str, allow_outside_project: bool) -> Self {
        let text = read_source(project, path, allow_outside_project);
        Self {
            path: path.to_owned(),
            error: text.as_ref().err().map(|error| error.cause.clone()),
            text: text.ok(),
        }
    }
}

fn read_source(project: &Project, path: &str, allow_outside_project: bool) -> Result<String> {
    let root = project.snapshot.root_path();
    let canonical_path = dunce::canonicalize(root.join(path));
    let is_outside = is_absolute_on_any_platform(path)
        || canonical_path.is_ok_and(|canonical_path| !canonical_path.starts_with(root));
    if is_outside && !allow_outside_project {
        return Err(Error::new(format!(
            "its script {path} is outside the project"
        )));
    }
    let content: FileContent = project
        .snapshot
        .read_file(path)?
        .ok_or_else(|| Error::new(format!("its script {path} is missing")))?;
    let first_line = content
        .bytes
        .split(|&byte| byte == b'\n')
        .next()
        .unwrap_or_default();
    if first_line.contains(&0) && !first_line.starts_with(b"#!") {
        return Err(Error::new(
            "it is a compiled program or other binary file, and cannot be displayed",
        ));
    }
    // Decode lossily: a script with invalid UTF-8 still runs, so it must still be shown.
    Ok(String::from_utf8_lossy(&content.bytes).into_owned())
}

/// Returns the paths of source files that `text`, the content of `script`, may load. Other files are
/// excluded, because a guard script also mentions the secrets that it protects.
fn find_import_candidates(script: &str, text: &str) -> BTreeSet<String> {
    let directory = paths::parent_directories(script).next().unwrap_or(".");
    let is_path_character =
        |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | '.' | '/' | '$');
    let mut candidates = BTreeSet::new();
    for line in text.lines().map(str::trim_start) {
        let words = || {
            line.split(|c| !is_path_character(c))
                .filter(|word| !word.is_empty())
        };
        for word in words().filter(|word| has_script_extension(word)) {
            // A leading variable usually contains the script's directory or the project root.
            let relative_path = match word.split_once('/') {
                Some((first_component, rest))
                    if first_component.is_empty() || first_component.starts_with('$') =>
                {
                    rest
                }
                _ => word,
            };
            candidates.insert(format!("{directory}/{relative_path}"));
            if relative_path.contains('/') {
                candidates.insert(relative_path.to_owned());
            }
        }
        if script.ends_with(".py") {
            for module in parse_python_imports(line) {
                // Inside a package, an import may also be relative to the parent directory.
                for base in [directory, &format!("{directory}/..")] {
                    candidates.insert(format!("{base}/{module}.py"));
                    candidates.insert(format!("{base}/{module}/__init__.py"));
                }
            }
        } else if ["import", "require", "from"]
            .iter()
            .any(|word| line.contains(word))
        {
            for module in words().filter(|word| word.starts_with("./") || word.starts_with("../")) {
                for suffix in [".js", ".ts", ".rb", "/index.js", "/index.ts"] {
                    candidates.insert(format!("{directory}/{module}{suffix}"));
                }
            }
        }
    }
    candidates.iter().map(|path| normalize_path(path)).collect()
}

/// Returns the modules that `line` may import, as relative paths.
fn parse_python_imports(line: &str) -> Vec<String> {
    let (package, names) = match line.strip_prefix("from ") {
        Some(rest) => rest.split_once(" import").unwrap_or_default(),
        None => ("", line.strip_prefix("import ").unwrap_or_default()),
    };
    let package = package.trim().trim_start_matches('.').replace('.', "/");
    let mut modules = Vec::new();
    for name in names
        .split([',', ' ', '(', ')'])
        .filter(|name| !name.is_empty())
    {
        modules.push(format!("{package}/{}", name.replace('.', "/")));
    }
    if !package.is_empty() {
        modules.push(package);
    }
    modules
}
