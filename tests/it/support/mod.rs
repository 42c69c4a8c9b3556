//! A temporary project with a separate home directory, and helpers that run the hookboard binary in it.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use hookboard::base::location;
use hookboard::sources::entries::{self, EntryOwner};
use serde_json::{Value, json};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_hookboard");

pub struct Sandbox {
    /// The project root. Its name contains a space, to exercise quoting.
    pub root: PathBuf,
    pub home: PathBuf,
    /// Whether commands find hookboard on `PATH`.
    has_program: AtomicBool,
    /// The creating thread's home directory before this sandbox existed.
    previous_home: Option<PathBuf>,
    _directory: tempfile::TempDir,
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Some(previous_home) = &self.previous_home
            && location::get_home_directory().as_ref() == Some(&self.home)
        {
            location::set_thread_home_directory(previous_home);
        }
    }
}

#[derive(Debug)]
pub struct CommandOutput {
    pub exit_code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl CommandOutput {
    pub fn capture(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().unwrap();
        Self {
            exit_code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy_owned(output.stdout),
            stderr: String::from_utf8_lossy_owned(output.stderr),
        }
    }

    #[track_caller]
    pub fn assert_exit_code(self, code: i32) -> Self {
        assert_eq!(
            self.exit_code, code,
            "stdout:\n{}\nstderr:\n{}",
            self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn assert_stdout_contains(self, expected: &str) -> Self {
        assert!(
            self.stdout.contains(expected),
            "stdout does not contain `{expected}`\nstdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn assert_stderr_contains(self, expected: &str) -> Self {
        assert!(
            self.stderr.contains(expected),
            "stderr does not contain `{expected}`\nstdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn parse_json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

/// Installs hookboard in `directory`. Doctor would warn about cargo's target directory on `PATH`.
pub fn link_program(directory: &Path) {
    fs::create_dir_all(directory).unwrap();
    let link = directory.join(Path::new(PROGRAM).file_name().unwrap());
    #[cfg(unix)]
    std::os::unix::fs::symlink(PROGRAM, link).unwrap();
    #[cfg(not(unix))]
    fs::hard_link(PROGRAM, &link)
        .or_else(|_| fs::copy(PROGRAM, &link).map(drop))
        .unwrap();
}

impl Sandbox {
    /// Creates an empty directory that is not a project.
    pub fn empty() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let temp_root = dunce::canonicalize(directory.path()).unwrap();
        let (root, home) = (temp_root.join("my shop"), temp_root.join("home"));
        [&root, &home]
            .iter()
            .for_each(|directory| fs::create_dir(directory).unwrap());
        link_program(&temp_root.join("installed"));
        let sandbox = Self {
            root,
            home,
            has_program: true.into(),
            previous_home: location::get_home_directory(),
            _directory: directory,
        };
        sandbox.enter_home_directory();
        sandbox
    }

    /// Makes library calls on the current thread use this sandbox's home directory. A new sandbox does so for
    /// the thread that creates it, until it is dropped.
    pub fn enter_home_directory(&self) -> &Self {
        location::set_thread_home_directory(&self.home);
        self
    }

    /// Creates an empty git repository that is not a project.
    pub fn repository() -> Self {
        let sandbox = Self::empty();
        sandbox.run_git("init --quiet --initial-branch main");
        sandbox
    }

    /// Creates a Spec Kit project with `agents` and no extensions.
    pub fn new(agents: &[&str]) -> Self {
        let sandbox = Self::empty();
        sandbox.write_file(
            ".specify/integration.json",
            format!("{:#}\n", json!({"installed_integrations": agents})),
        );
        sandbox.write_file(".specify/init-options.json", "{\"script\": \"sh\"}\n");
        sandbox
    }

    pub fn with_all_agents() -> Self {
        Self::new(
            &hookboard::agents::list_all()
                .iter()
                .map(|agent| agent.key)
                .collect::<Vec<_>>(),
        )
    }

    /// Adds an extension whose only command, `speckit.<id>.run`, runs `script` in a shell. Each of
    /// `declarations` is an event and its additional YAML keys, such as `("pre_tool_use", "matcher: Bash")`.
    pub fn add_extension(&self, id: &str, declarations: &[(&str, &str)], script: &str) -> &Self {
        let is_hookboard_only = |name: &str| {
            hookboard::protocol::Event::from_name(name)
                .is_some_and(|event| !event.get_properties().is_known_to_specify)
        };
        let format_events = |for_hookboard: bool, indent: &str| {
            let selected = declarations
                .iter()
                .filter(|(event, _)| is_hookboard_only(event) == for_hookboard);
            let lines: String = selected
                .map(|(event, keys)| {
                    format!("\n{indent}{event}: {{command: speckit.{id}.run, {keys}}}")
                })
                .collect();
            if lines.is_empty() {
                " {}".to_owned()
            } else {
                lines
            }
        };
        let manifest = format!(
            "schema_version: \"1.0\"\nextension: {{id: {id}, name: {id}, version: 1.0.0, description: For a test}}\n\
             requires: {{speckit_version: \">=1\"}}\nprovides: {{}}\nevents:{}\nhookboard:\n  events:{}\n",
            format_events(false, "  "),
            format_events(true, "    "),
        );
        let directory = format!(".specify/extensions/{id}");
        self.write_file(&format!("{directory}/extension.yml"), manifest);
        self.write_file(
            &format!("{directory}/commands/speckit.{id}.run.md"),
            "---\nscripts:\n  sh: run.sh\n---\n",
        );
        self.write_file(
            &format!("{directory}/run.sh"),
            format!("#!/bin/sh\n{script}\n"),
        );
        #[cfg(unix)]
        fs::set_permissions(
            self.root.join(directory).join("run.sh"),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        self
    }

    pub fn write_file(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    #[track_caller]
    pub fn read_file(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Returns a command that runs `program` in the project root with the sandbox's home directory, and
    /// without the environment variables that affect hookboard.
    pub fn build_command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let variable_prefixes = [
            "HOOK",
            "AI_AGENT",
            "TABNINE",
            "SPECIFY_",
            "CLAUDE",
            "COPILOT",
            "CODEX",
            "DEVIN",
            "VIBE",
            "GIT_",
            "GEMINI",
            "QWEN",
            "CURSOR",
            "FACTORY",
            "XDG_",
            "OPENCODE",
            "CODEBUDDY",
            "PI_",
            "AGENT",
            "AI_AGENT",
            "DROID",
            "GROK",
            "KILO",
            "TABNINE",
            "VSCODE_",
            "CLICOLOR",
            "NO_COLOR",
        ];
        for (name, _) in std::env::vars_os().filter(|(name, _)| {
            variable_prefixes
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
        }) {
            command.env_remove(name);
        }
        let program_name = Path::new(PROGRAM).file_name().unwrap();
        let inherited_path = std::env::var_os("PATH").unwrap_or_default();
        let other_directories = std::env::split_paths(&inherited_path)
            .filter(|directory| !directory.join(program_name).exists());
        let program_directory = self.home.with_file_name("installed");
        let directories = self
            .has_program
            .load(Ordering::Relaxed)
            .then_some(program_directory)
            .into_iter()
            .chain(other_directories);
        command
            .env("PATH", std::env::join_paths(directories).unwrap())
            .current_dir(&self.root)
            .env("HOME", &self.home)
            .env("USERPROFILE", &self.home);
        command
    }

    /// Makes entries behave as on a machine without hookboard. [`Self::run`] still works.
    pub fn uninstall_program(&self) -> &Self {
        self.has_program.store(false, Ordering::Relaxed);
        let _ = fs::remove_dir_all(self.home.join(".hookboard/bin"));
        self
    }

    /// Runs hookboard in the project root. `arguments` is split by shell rules.
    pub fn run(&self, arguments: &str) -> CommandOutput {
        self.run_in("", arguments)
    }

    /// Runs hookboard in `directory`, which is relative to the project root.
    pub fn run_in(&self, directory: &str, arguments: &str) -> CommandOutput {
        let mut command = self.build_command(PROGRAM);
        command.current_dir(self.root.join(directory));
        CommandOutput::capture(command.args(shlex::split(arguments).unwrap()), "")
    }

    /// Returns the command that `agent` runs for its managed entry at `event`.
    #[track_caller]
    pub fn build_entry_command(&self, agent: &str, event: &str) -> Command {
        let agent = hookboard::agents::find_by_name(agent).unwrap();
        let mut command = self.build_command("sh");
        for variable in ["CLAUDE", "DEVIN", "FACTORY", "CODEBUDDY"] {
            if agent.name.to_uppercase().starts_with(variable) {
                command.env(format!("{variable}_PROJECT_DIR"), &self.root);
            }
        }
        let Some(format) = agent.file_format() else {
            if self.has_path(hookboard::store::paths::LAUNCHER) {
                command.args([hookboard::store::paths::LAUNCHER, agent.key, event]);
            } else {
                command.args(["-c", &format!("hookboard hook {} {event}", agent.key)]);
            }
            return command;
        };
        let document = hookboard::edit::Document::parse(
            agent.config_file,
            &self.read_file(agent.config_file),
            format,
        )
        .unwrap();
        let found = entries::find_entries(agent, &document.root, agent.hooks_key);
        let managed_entry = found.iter().find(|found| {
            found.owner == EntryOwner::Hookboard
                && agent.resolve_native_event(found.native_event) == event.parse().ok()
        });
        command.args([
            "-c",
            managed_entry
                .expect("no managed entry for `event`")
                .get_command(agent)
                .unwrap(),
        ]);
        command
    }

    /// Returns the project's files and directories; see [`read_directory_tree`].
    pub fn read_tree(&self) -> BTreeMap<String, String> {
        read_directory_tree(&self.root)
    }

    /// Runs git in the project root, and returns its stdout.
    #[track_caller]
    pub fn run_git(&self, arguments: &str) -> String {
        self.run_git_in(".", arguments)
    }

    pub fn commit_all(&self) {
        self.run_git("add --all");
        self.run_git("commit --quiet --allow-empty --message change");
    }

    /// Returns the hook `id` from `status --json`.
    #[track_caller]
    pub fn get_hook_status(&self, id: &str) -> Value {
        let status = self.run("status --json").parse_json();
        let hooks = status["hooks"].as_array().unwrap();
        let found = hooks.iter().find(|hook| hook["id"] == id);
        found
            .unwrap_or_else(|| panic!("hook `{id}` not found in {hooks:#?}"))
            .clone()
    }

    /// Returns the state of the hook `id` on each agent.
    #[track_caller]
    pub fn get_hook_states(&self, id: &str) -> Value {
        self.get_hook_status(id)["states"].clone()
    }
}

/// Maps each path under `root` to its escaped content. Directory paths end with `/`. Skips `.git` and
/// hookboard's local directory.
pub fn read_directory_tree(root: &Path) -> BTreeMap<String, String> {
    fn collect_entries(root: &Path, directory: &Path, tree: &mut BTreeMap<String, String>) {
        for path in fs::read_dir(directory)
            .unwrap()
            .map(|entry| entry.unwrap().path())
        {
            let name = hookboard::base::paths::to_slash_path(path.strip_prefix(root).unwrap());
            if let Ok(target) = fs::read_link(&path) {
                tree.insert(name, format!("link to {}", target.display()));
            } else if path.is_file() {
                tree.insert(name, fs::read(&path).unwrap().escape_ascii().to_string());
            } else if name != ".git" && name != hookboard::store::paths::LOCAL_DIRECTORY {
                collect_entries(root, &path, tree);
                tree.extend(
                    (name != hookboard::store::paths::MANAGED_DIRECTORY)
                        .then(|| (name + "/", String::new())),
                );
            }
        }
    }
    let mut tree = BTreeMap::new();
    collect_entries(root, root, &mut tree);
    tree
}
