//! The fixture for hook calls: an applied project in which only one of the two runners is available.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use hookboard::store::paths::LOCAL_DIRECTORY;
use serde_json::Value;

use super::agent_formats;
use crate::support::{CommandOutput, Sandbox, link_program};

pub const PRE_TOOL_USE: &str = "pre_tool_use";
pub const POST_TOOL_USE: &str = "post_tool_use";
pub const USER_PROMPT_SUBMIT: &str = "user_prompt_submit";
/// The copy of the runner that the launcher tries. The fixture's `PATH` has no hookboard for the launcher.
#[cfg(unix)]
pub const RUNNER_COPY_PATH: &str = "../home/.hookboard/bin/hookboard";
pub const EXIT_CODE_DENY: &str = "echo no >&2; exit 2";
pub const JSON_DENY: &str = r#"echo '{"decision":"deny","message":"no"}'"#;
pub const RUNNERS: [Runner; 2] = [Runner::Native, Runner::Python];

/// The path of the Python interpreter. A version manager's shim would not work with the restricted `PATH`.
pub static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    let default_name = if cfg!(windows) { "python" } else { "python3" };
    let python = std::env::var_os("PYTHON").unwrap_or_else(|| default_name.into());
    CommandOutput::capture(
        Command::new(python).args(["-c", "import sys; print(sys.executable)"]),
        "",
    )
    .assert_exit_code(0)
    .stdout
    .trim()
    .into()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    /// The native runner, through the launcher in a Spec Kit project and otherwise through direct entries.
    Native,
    /// The native runner through direct entries, also in a Spec Kit project.
    Direct,
    /// `events.py`, through the launcher.
    Python,
}

/// An extension's id, its space-separated events, the other keys of each declaration, and its shell script.
pub type ExtensionHook<'h> = (&'h str, &'h str, &'h str, &'h str);

pub struct HookFixture {
    pub project: Sandbox,
    pub runner: Runner,
    /// The first directory in the `PATH` of hooks, and on Unix the only one.
    #[cfg_attr(windows, allow(dead_code))]
    pub bin_directory: PathBuf,
    search_path: OsString,
}

pub fn list_agent_keys() -> Vec<&'static str> {
    hookboard::agents::list_all()
        .iter()
        .map(|agent| agent.key)
        .collect()
}

pub fn join_event_names() -> String {
    hookboard::protocol::Event::ALL
        .map(hookboard::protocol::Event::as_str)
        .join(" ")
}

/// Creates a separate fixture for each runner.
pub fn create_fixtures<'h>(
    agents: &'h [&str],
    hooks: &'h [ExtensionHook<'h>],
) -> impl Iterator<Item = HookFixture> {
    RUNNERS
        .into_iter()
        .map(|runner| HookFixture::new(runner, agents, hooks))
}

/// Like [`create_fixtures`], with a third fixture that has direct entries.
pub fn create_all_fixtures<'h>(
    agents: &'h [&str],
    hooks: &'h [ExtensionHook<'h>],
) -> impl Iterator<Item = HookFixture> {
    let direct_fixture = std::iter::once_with(|| HookFixture::new(Runner::Direct, agents, hooks));
    create_fixtures(agents, hooks).chain(direct_fixture)
}

pub fn wait_until(description: &str, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "timed out waiting until {description}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// Returns a `PATH` with links to only the tools that the test hooks need, so that no other runner is found.
#[cfg(unix)]
fn build_search_path(bin_directory: &Path, runner: Runner) -> OsString {
    use std::os::unix::fs::symlink;
    let tools = "sh bash cat dirname env git grep head seq sleep tee touch tr wc yes";
    for tool in tools.split(' ') {
        symlink(which::which(tool).unwrap(), bin_directory.join(tool)).unwrap();
    }
    if runner == Runner::Python {
        symlink(&*PYTHON, bin_directory.join("python3")).unwrap();
    }
    bin_directory.into()
}

/// Returns a `PATH` with the whole directories of Git's tools, which need the libraries next to them.
#[cfg(windows)]
fn build_search_path(bin_directory: &Path, runner: Runner) -> OsString {
    let [cat, git] = ["cat", "git"].map(|tool| which::which(tool).unwrap());
    let system = Path::new(&std::env::var_os("SystemRoot").unwrap()).join("System32");
    let mut directories = vec![
        bin_directory,
        cat.parent().unwrap(),
        git.parent().unwrap(),
        &system,
    ];
    if runner == Runner::Python {
        directories.push(PYTHON.parent().unwrap());
    }
    std::env::join_paths(directories).unwrap()
}

impl HookFixture {
    pub fn new(runner: Runner, agents: &[&str], hooks: &[ExtensionHook<'_>]) -> Self {
        let project = Sandbox::new(agents);
        for (id, events, keys, script) in hooks {
            project.add_extension(
                id,
                &events
                    .split(' ')
                    .map(|event| (event, *keys))
                    .collect::<Vec<_>>(),
                script,
            );
        }
        Self::from_project(runner, project)
    }

    /// Creates a fixture whose hookboard.yml has the lines `hooks` under the `hooks:` key.
    pub fn from_hook_definitions(runner: Runner, agents: &[&str], hooks: &[&str]) -> Self {
        let project = Sandbox::empty();
        let (agents, hooks) = (agents.join(", "), hooks.join("\n  "));
        project.write_file(
            "hookboard.yml",
            format!("agents: [{agents}]\nhooks:\n  {hooks}\n"),
        );
        Self::from_project(runner, project)
    }

    pub fn from_project(runner: Runner, project: Sandbox) -> Self {
        // The entries of some agents locate the project root with git.
        project.run_git("init --quiet --template=");
        if runner != Runner::Native {
            let text = fs::read_to_string(project.root.join("hookboard.yml")).unwrap_or_default();
            project.write_file(
                "hookboard.yml",
                format!("fallback: {}\n{text}", runner == Runner::Python),
            );
        }
        let bin_directory = project.home.join("bin");
        fs::create_dir(&bin_directory).unwrap();
        let fixture = Self {
            search_path: build_search_path(&bin_directory, runner),
            project,
            runner,
            bin_directory,
        };
        fixture.apply_configuration();
        if !fixture.uses_launcher() {
            link_program(&fixture.bin_directory);
        }
        // Identifies the runner in the output of a failed test.
        println!("runner: {runner:?}");
        fixture
    }

    pub fn apply_configuration(&self) {
        self.project.run("--apply").assert_exit_code(0);
        if self.runner == Runner::Python {
            self.project.uninstall_program();
        }
    }

    fn uses_launcher(&self) -> bool {
        self.project.has_path(hookboard::store::paths::LAUNCHER)
    }

    /// Returns the path of the file `name` in the directory of the runner's session state.
    pub fn get_state_path(&self, name: &str) -> String {
        match self.runner {
            Runner::Python => format!("{LOCAL_DIRECTORY}/{name}"),
            _ => format!(".git/hookboard/{name}"),
        }
    }

    /// Returns the path of the file `name` in the directory of the runner's log.
    pub fn get_log_path(&self, name: &str) -> String {
        match self.runner {
            Runner::Python => format!("{LOCAL_DIRECTORY}/{name}"),
            _ => format!("../home/.hookboard/{name}"),
        }
    }

    /// Returns the path of the file from which the runner reads Claude Code's hooks.
    pub fn get_hook_list_path(&self) -> &'static str {
        match self.runner {
            Runner::Python => ".specify/hookboard/routes/claude.json",
            _ => "hookboard.lock",
        }
    }

    pub fn resolve_path(&self, name: &str) -> PathBuf {
        self.project.root.join(name)
    }

    pub fn build_entry_command(&self, agent: &str, event: &str) -> Command {
        let mut command = self.project.build_entry_command(agent, event);
        let is_plugin = hookboard::agents::find_by_name(agent)
            .unwrap()
            .file_format()
            .is_none();
        if is_plugin && !self.uses_launcher() {
            command = self.project.build_command(crate::support::PROGRAM);
            command
                .args(["hook", agent, event, "--root"])
                .arg(&self.project.root);
        }
        command.env("PATH", &self.search_path);
        command
    }

    /// Runs the entry with `payload` and asserts exit code 0, because agents interpret other codes
    /// differently. The exception is Droid, which receives a deny as exit code 2.
    #[track_caller]
    pub fn send_payload(
        &self,
        agent: &str,
        event: &str,
        payload: impl AsRef<[u8]>,
    ) -> CommandOutput {
        let output = CommandOutput::capture(&mut self.build_entry_command(agent, event), payload);
        let is_deny = agent == "droid" && output.exit_code == 2;
        output.assert_exit_code(if is_deny { 2 } else { 0 })
    }

    /// Sends a `pre_tool_use` payload for the shell command `command`.
    #[track_caller]
    pub fn send_shell_command(&self, agent: &str, command: &str) -> CommandOutput {
        let arguments = serde_json::json!({"command": command});
        let payload = agent_formats::build_tool_payload(
            agent,
            agent_formats::get_shell_tool_name(agent),
            arguments,
        );
        self.send_payload(agent, PRE_TOOL_USE, payload.to_string())
    }

    #[track_caller]
    pub fn send_sample(&self, agent: &str, event: &str) -> CommandOutput {
        self.send_payload(
            agent,
            event,
            agent_formats::load_sample_payload(agent, event).to_string(),
        )
    }

    /// Returns the content of the file `name`, or an empty string if it is missing, and deletes the file.
    pub fn take_file(&self, name: &str) -> String {
        let text = fs::read_to_string(self.resolve_path(name)).unwrap_or_default();
        let _ = fs::remove_file(self.resolve_path(name));
        text
    }

    pub fn take_log_records(&self) -> Vec<Value> {
        self.take_file(&self.get_log_path("log.jsonl"))
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }
}
