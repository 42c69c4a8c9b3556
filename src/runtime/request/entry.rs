//! The arguments with which an entry starts the runner.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::agents::{self, AgentProperties};
use crate::base::paths::resolve_symlinks;
use crate::base::{Error, Result, location};
use crate::protocol::{Event, Scope};
use crate::runtime::response::context_chunks;

/// `AGENT EVENT[-CHUNK] [--local | --global] [--fail-closed] [--depth N] [--root DIRECTORY] [--confirm]`
pub struct EntryArguments {
    /// The agent whose configuration file contains the entry. The caller may be a foreign agent.
    pub agent: &'static AgentProperties,
    pub event: Event,
    /// Set for an additional entry, which only delivers context for the first one.
    pub chunk_number: Option<usize>,
    pub scope: Scope,
    /// Whether the route had a fail-closed hook when the entry was written.
    pub fails_closed: bool,
    /// The number of directories between the root of the worktree and the project.
    pub depth: usize,
    /// The project's root, if the caller knows it.
    pub root: Option<PathBuf>,
    /// Whether the launcher is the caller. It can try another runner, and expects confirming exit codes.
    pub is_from_launcher: bool,
    /// Whether that launcher is of format 2, whose project has route tables instead of a lock.
    pub is_from_format_2_launcher: bool,
}

impl EntryArguments {
    /// Parses the arguments after `hook`. Unknown arguments are ignored: a newer version may add flags, and
    /// an entry that serves several shells passes the other shells' syntax as text.
    pub fn parse(arguments: &[OsString]) -> Result<Self> {
        let [agent, event, flags @ ..] = arguments else {
            return Err(Error::new("expected `hookboard hook AGENT EVENT`"));
        };
        let (agent, event) = (agent.to_string_lossy(), event.to_string_lossy());
        // A launcher of format 1 or 2 passes its own directory first.
        if agent.contains(['/', '\\']) {
            return Self::parse_format_2(Path::new(&arguments[0]), &arguments[1..]);
        }
        let (event, chunk_number) = context_chunks::parse_event_argument(&event);
        let unknown_agent_error = || {
            let cause = format!("this version of hookboard has no agent `{agent}`");
            Error::new(cause).with_hint("upgrade hookboard, or run `hookboard --apply`")
        };
        let mut parsed = Self {
            agent: agents::find_properties(&agent).ok_or_else(unknown_agent_error)?,
            event: event.parse()?,
            chunk_number,
            scope: Scope::Project,
            fails_closed: false,
            depth: 0,
            root: None,
            is_from_launcher: false,
            is_from_format_2_launcher: false,
        };
        let mut flags = flags.iter();
        while let Some(flag) = flags.next() {
            match flag.to_str().unwrap_or_default() {
                "--local" => parsed.scope = Scope::Local,
                "--global" => parsed.scope = Scope::Global,
                "--fail-closed" => parsed.fails_closed = true,
                "--confirm" => parsed.is_from_launcher = true,
                "--root" => parsed.root = flags.next().map(PathBuf::from),
                "--depth" => {
                    let depth = flags.next().and_then(|value| value.to_str()?.parse().ok());
                    parsed.depth = depth.ok_or_else(|| Error::new("`--depth` expects a number"))?;
                }
                _ => {}
            }
        }
        Ok(parsed)
    }

    /// Parses the `arguments` that follow the launcher's `directory`. Accepts only a project's launcher of
    /// format 2: format 1 passes no `--confirm`, and a personal scope has its own copy of the old runner.
    fn parse_format_2(directory: &Path, arguments: &[OsString]) -> Result<Self> {
        let directory = dunce::canonicalize(directory).unwrap_or_default();
        let global_root = location::get_user_directory().map(|root| resolve_symlinks(&root));
        let root = directory.ancestors().nth(2).filter(|root| {
            directory.ends_with(Scope::Project.generated_directory())
                && global_root.as_deref() != Some(root)
        });
        let parsed = Self::parse(arguments)?;
        if root.is_none() || !parsed.is_from_launcher {
            return Err(Error::new("the launcher is outdated").with_hint("run `hookboard --apply`"));
        }
        Ok(Self {
            root: root.map(Path::to_owned),
            is_from_format_2_launcher: true,
            ..parsed
        })
    }
}
