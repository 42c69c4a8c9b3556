//! Builds the call of the launcher for an entry in a project with the fallback.
//!
//! A launcher path without an extension starts `run` in sh, and `run.cmd` in PowerShell and cmd, so most
//! agents need only one command line for all platforms.

use super::EntryContext;
use crate::protocol::Scope;

/// How an agent's entry reaches the launcher.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LauncherForm {
    /// For an agent that runs hooks in the project root.
    Direct,
    /// Always exits with 0, for an agent that treats any failure as a deny.
    Infallible,
    /// First sets the launcher's executable bit, which a commit from Windows can lose, for an agent that does
    /// not report failed commands. PowerShell has no `chmod` and continues.
    WithChmod,
    /// First changes to the project root, which is in this environment variable.
    InDirectory(&'static str),
    /// Finds the project root with git, for an agent with no project variable.
    InGitRoot,
    /// For an agent that has sh on all platforms and sets this variable to the project root. The launcher then
    /// needs no executable bit.
    ThroughSh(&'static str),
    /// For an agent that uses cmd on Windows, where the call through sh fails.
    ShAndCmd,
    /// Like `ShAndCmd`, but also works in a subdirectory. Unlike sh, bash does not exit with 2 (deny) for a
    /// missing launcher.
    ShAndCmdInGitRoot,
}

impl EntryContext<'_> {
    /// Returns the command line of an entry that has no failure branch. It never denies for a missing launcher.
    pub(super) fn format_launcher_command(&self, form: LauncherForm) -> String {
        let call = self.format_launcher_call(form);
        let cmd_call = self.format_cmd_launcher_call();
        match form {
            LauncherForm::Infallible => format!("{call}; exit 0"),
            // sh exits with 2, which means deny, if the launcher is missing.
            LauncherForm::ThroughSh(_) => format!("{call} || exit 1"),
            LauncherForm::ShAndCmd => format!("{call} || {cmd_call}"),
            // `exec` passes the launcher's exit code to the agent.
            LauncherForm::ShAndCmdInGitRoot => format!(
                "cd {} && exec bash {} || {cmd_call}",
                self.format_git_root_expression(),
                self.format_launcher_call(LauncherForm::Direct)
            ),
            _ => call,
        }
    }

    /// Returns the statements up to and including the call.
    pub(super) fn format_launcher_call(&self, form: LauncherForm) -> String {
        let path = Scope::Project.launcher_path();
        let prefix = match form {
            LauncherForm::Direct | LauncherForm::Infallible => String::new(),
            LauncherForm::WithChmod => format!("/bin/chmod +x {path}; "),
            LauncherForm::InDirectory(variable) => format!("cd \"${{{variable}}}\"; "),
            LauncherForm::InGitRoot => format!("cd {}; ", self.format_git_root_expression()),
            LauncherForm::ThroughSh(variable) => format!("/bin/sh \"${variable}\"/"),
            LauncherForm::ShAndCmd => "/bin/sh ".to_owned(),
            LauncherForm::ShAndCmdInGitRoot => {
                format!("cd {} && bash ", self.format_git_root_expression())
            }
        };
        format!("{prefix}{path} {}", self.format_arguments())
    }

    pub(super) fn format_cmd_launcher_call(&self) -> String {
        self.format_launcher_call(LauncherForm::Direct)
            .replace('/', "\\")
    }

    fn format_git_root_expression(&self) -> String {
        let git_root = "./$(git rev-parse --show-cdup)";
        let subdirectory = self.subdirectory;
        let is_literal = |c: char| c.is_ascii_alphanumeric() || "._-/ ".contains(c);
        if subdirectory.chars().all(is_literal) {
            return format!("\"{git_root}{subdirectory}\"");
        }
        format!(
            "\"{git_root}\"; cd './{}'",
            subdirectory.replace('\'', r"'\''")
        )
    }
}

impl LauncherForm {
    /// Returns the sh condition that is true if this form can start the launcher.
    pub(super) fn format_sh_condition(self) -> String {
        let path = Scope::Project.launcher_path();
        match self {
            Self::ThroughSh(variable) => format!("[ -f \"${variable}\"/{path} ]"),
            Self::ShAndCmd | Self::ShAndCmdInGitRoot => format!("[ -f {path} ]"),
            _ => format!("[ -x {path} ]"),
        }
    }
}
