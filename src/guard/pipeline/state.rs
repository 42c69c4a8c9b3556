//! Stores phase progress and the audit log in a directory that git ignores.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::base::hash::sha256_hex;
use crate::base::paths::{normalize_path, resolve_symlinks};
use crate::base::{Error, Result};
use crate::guard::GuardContext;
use crate::shell::{CallEffects, ExecutionHost};

const STATE_DIRECTORY: &str = "pipeline-guard";
const AUDIT_FILE: &str = "audit.jsonl";
const MAX_AUDIT_BYTES: u64 = 5_000_000;
const MAX_PROGRAM_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::AsRefStr)]
#[strum(serialize_all = "lowercase")]
pub enum PhaseProgress {
    Running,
    Finished,
}

pub struct PipelineState<'s> {
    context: &'s GuardContext<'s>,
}

impl<'s> PipelineState<'s> {
    pub fn new(context: &'s GuardContext<'s>) -> Self {
        Self { context }
    }

    /// Returns the state directory under the scope root, so a global guard writes nothing in the project.
    fn get_state_directory(&self) -> PathBuf {
        let specify_directory = self.context.request.location.root.join(".specify");
        resolve_symlinks(&specify_directory).join(STATE_DIRECTORY)
    }

    /// Returns the relative path of the file for `phase` in this session. Each phase has a separate file, so
    /// parallel subagents need no lock.
    fn get_phase_file(&self, phase: &str) -> String {
        let digest = sha256_hex(format!("{}\n{phase}", self.context.call.session_id()).as_bytes());
        format!("phases/{}", &digest[..16])
    }

    pub fn read_progress(&self, phase: &str) -> Option<PhaseProgress> {
        let path = self.get_state_directory().join(self.get_phase_file(phase));
        path.is_file()
            .then(|| fs::read_to_string(path).ok()?.parse().ok())?
    }

    pub fn write_progress(&self, phase: &str, progress: PhaseProgress) -> Result<()> {
        self.write_state_file(&self.get_phase_file(phase), progress.as_ref(), false)
    }

    /// Appends one entry to the audit log. Arguments are omitted because they can contain file contents and
    /// secrets.
    pub fn append_audit_entry(&self, effects: &CallEffects, denied_by: Option<&str>) -> Result<()> {
        let GuardContext {
            call, path_context, ..
        } = self.context;
        let local_writes = effects
            .writes
            .iter()
            .filter(|write| write.host == ExecutionHost::Local);
        let tool_paths = call
            .get_file_paths()
            .into_iter()
            .map(|file| path_context.resolve_tool_path(&file));
        let paths = local_writes
            .map(|write| write.path.clone())
            .chain(tool_paths);
        let paths: BTreeSet<String> = paths
            .map(|path| {
                path_context
                    .classify_path(normalize_path(&path))
                    .to_display_string()
            })
            .collect();
        let is_program_name = |name: &&str| {
            (1..=MAX_PROGRAM_BYTES).contains(&name.len())
                && name
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_.+-".contains(c))
        };
        let programs = effects
            .commands
            .iter()
            .map(|command| command.program.as_str());
        let entry = json!({
            "time": jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "agent": call.fields.get_first::<String>("agent"),
            "session": call.session_id(),
            "subagent": Some(&call.subagent).filter(|name| !name.is_empty()),
            "tool": call.tool_kind,
            "toolName": call.tool_name,
            "programs": programs.filter(is_program_name).collect::<BTreeSet<_>>(),
            "paths": paths,
            "deniedBy": denied_by,
        });
        self.write_state_file(AUDIT_FILE, &format!("{entry}\n"), true)
    }

    fn write_state_file(&self, name: &str, text: &str, append: bool) -> Result<()> {
        if self.context.request.is_trial {
            return Ok(());
        }
        let directory = self.get_state_directory();
        let result = write_file_in_directory(&directory, name, text, append);
        result.map_err(|error| Error::in_file(format!(".specify/{STATE_DIRECTORY}/{name}"), error))
    }
}

fn write_file_in_directory(
    directory: &Path,
    name: &str,
    text: &str,
    append: bool,
) -> io::Result<()> {
    let (path, gitignore_path) = (directory.join(name), directory.join(".gitignore"));
    if resolve_symlinks(&path) != path || gitignore_path.is_symlink() {
        return Err(io::Error::other("the path contains a symbolic link"));
    }
    fs::create_dir_all(path.parent().unwrap_or(directory))?;
    // An earlier write may have left the file empty if the disk was full.
    if !gitignore_path
        .metadata()
        .is_ok_and(|metadata| metadata.len() > 0)
    {
        fs::write(gitignore_path, "*\n")?;
    }
    let mut options = OpenOptions::new();
    let mut file = options
        .create(true)
        .write(true)
        .append(append)
        .truncate(!append)
        .open(&path)?;
    // Each line is a single write, so lines from parallel hooks never interleave.
    file.write_all(text.as_bytes())?;
    if file.metadata()?.len() > MAX_AUDIT_BYTES {
        // Ignore a failure, because a parallel hook may have rotated the file first.
        let _ = fs::rename(path, directory.join("audit.1.jsonl"));
    }
    Ok(())
}
