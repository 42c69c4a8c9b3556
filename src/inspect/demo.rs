//! The demo project. It has hooks from every source: a `hookboard.yml`, Claude Code's settings, a guard and
//! an extension.

use std::fs;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use super::sample_payload::SampleOptions;
use crate::agents::{self, AgentSpec};
use crate::apply::PlanWriter;
use crate::base::{Error, Result, location};
use crate::packages::Package;
use crate::plan::PlanRequest;
use crate::protocol::Event;
use crate::sources::Project;
use crate::staging::Change;
use crate::store::{Snapshot, assets};

/// Writes the demo project to `directory`, which must be new or empty. Does not apply its hooks.
pub fn create_project(directory: &Path) -> Result<()> {
    let to_write_error = |error| build_write_error(directory, &error);
    let mut entries = fs::read_dir(directory).into_iter().flatten().flatten();
    if entries.any(|entry| entry.file_name() != ".git") {
        return Err(Error::in_file(directory.display(), "is not empty")
            .with_hint("use a new or empty directory"));
    }
    fs::create_dir_all(directory).map_err(to_write_error)?;
    // The assets spell a leading `.` as `dot-`. Otherwise agents would load these directories as the
    // settings of hookboard's own repository.
    for (name, content) in assets::read_directory("demo/project") {
        crate::store::create_file(&directory.join(name.replace("dot-", ".")), &content)
            .map_err(to_write_error)?;
    }
    let audit_trail =
        Package::from_files(assets::read_directory("demo/audit-trail"), "audit-trail")?;
    let changes = [
        Change::add_package(audit_trail),
        Change::add_package(Package::open("project-guard")?),
    ];
    write_changes(directory, &changes)
}

fn build_write_error(directory: &Path, error: &io::Error) -> Error {
    crate::base::files::build_io_error(directory, directory.display(), "written", error)
}

/// Writes the files that `changes` stage in the project at `directory`, without applying any hook.
pub(super) fn write_changes(directory: &Path, changes: &[Change]) -> Result<()> {
    let to_write_error = |error| build_write_error(directory, &error);
    let project = Project::load(Snapshot::new(
        &dunce::canonicalize(directory).map_err(to_write_error)?,
    ));
    let snapshot = project
        .with_changes(changes)?
        .build_staged_snapshot(|_| true, &mut Vec::new());
    for (path, content) in snapshot.staged_files() {
        if let Some(content) = content {
            crate::store::create_file(&directory.join(path), content).map_err(to_write_error)?;
        }
    }
    Ok(())
}

/// Applies the demo project at `root` and runs some of its hooks to populate the run log.
pub fn apply_and_run_hooks(root: &Path) -> Result<()> {
    PlanWriter::new(root).plan_and_write(&|_| Ok(PlanRequest::default()), None)?;
    let project = Project::load(Snapshot::new(root));
    let shell_call = |command| SampleOptions {
        shell: Some(command),
        ..SampleOptions::default()
    };
    let write_call = |file| SampleOptions {
        write: Some(file),
        ..SampleOptions::default()
    };
    let calls = [
        ("claude", Event::SessionStart, SampleOptions::default()),
        ("claude", Event::PreToolUse, shell_call("npm install")),
        ("claude", Event::PostToolUse, write_call("cart.js")),
        ("opencode", Event::PreToolUse, shell_call("pnpm test")),
        ("opencode", Event::PreToolUse, write_call("pnpm-lock.yaml")),
        ("claude", Event::PreToolUse, shell_call("git push --force")),
    ];
    for (agent_key, event, options) in calls {
        let agent = agents::find_by_name(agent_key)?;
        // Ignore errors: a failed call only shortens the log.
        let _ = invoke_runner(
            root,
            agent,
            event,
            &options.build_payload(&project, agent, event)?,
        );
    }
    Ok(())
}

fn invoke_runner(root: &Path, agent: &AgentSpec, event: Event, payload: &str) -> io::Result<()> {
    let home_directory = location::get_home_directory().ok_or(io::ErrorKind::NotFound)?;
    let mut runner = Command::new(std::env::current_exe()?)
        .env(
            if cfg!(windows) { "USERPROFILE" } else { "HOME" },
            home_directory,
        )
        .args(["hook", agent.key, event.as_str(), "--root"])
        .arg(root)
        .current_dir(root)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    if let Some(mut stdin) = runner.stdin.take() {
        let _ = stdin.write_all(payload.as_bytes());
    }
    runner.wait().map(drop)
}
