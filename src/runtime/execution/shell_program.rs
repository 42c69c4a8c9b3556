//! Locates the shell that runs command lines.

use std::process::Command;

/// Returns a command for `sh`, without arguments.
#[cfg(unix)]
pub(crate) fn build_shell_command() -> Command {
    let mut command = Command::new("/bin/sh");
    std::os::unix::process::CommandExt::arg0(&mut command, "sh");
    command
}

/// Returns a command for Git's `sh`, without arguments. Git's installer adds only `git` to `PATH`, and the
/// `sh` in its `bin` directory adds the other Unix tools.
#[cfg(not(unix))]
pub(crate) fn build_shell_command() -> Command {
    if let Ok(git) = which::which_global("git") {
        for directory in git.ancestors().take(4) {
            let sh = directory.join("bin").join("sh.exe");
            if sh.is_file() {
                return Command::new(sh);
            }
        }
    }
    Command::new("sh")
}
