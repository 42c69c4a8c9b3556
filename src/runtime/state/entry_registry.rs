//! Records which project entries the agent has started in a session. That shows the global runner that the
//! agent trusts the project, and where its hooks are.
//!
//! In a session's first call the global runner may finish first. It then leaves a request, and the project's
//! runner performs the check. Each runner writes its own file before it reads the other's, so at least one of
//! them sees both.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::session_state::{self, StateFile};
use crate::base::hash::sha256_hex;
use crate::base::location::ProjectLocation;
use crate::protocol::Scope;
use crate::runtime::request::call::HookCall;
use crate::runtime::request::entry::EntryArguments;

#[derive(Serialize, Deserialize)]
pub(crate) struct RegisteredEntry {
    /// The agent whose configuration file contains the entry.
    pub agent: String,
    pub scope: Scope,
    pub root: PathBuf,
}

pub(crate) struct EntryRegistry<'r> {
    global_location: &'r ProjectLocation,
    call: &'r HookCall<'r>,
}

impl<'r> EntryRegistry<'r> {
    pub fn new(global_location: &'r ProjectLocation, call: &'r HookCall<'r>) -> Self {
        Self {
            global_location,
            call,
        }
    }

    fn get_file(&self, name: &str) -> StateFile<'r> {
        StateFile::in_session(self.global_location, &self.call.get_session_id(), name)
    }

    fn get_request_file(&self) -> StateFile<'r> {
        let digest = self.call.payload.compute_digest();
        self.get_file(&format!("check-{digest:.32}"))
    }

    fn get_entry_prefix(&self) -> String {
        format!("entry-{}-{}-", self.call.agent, self.call.event)
    }

    /// Registers `entry`. Returns whether the global runner has requested a check of this call.
    pub fn register_project_entry(&self, entry: &EntryArguments) -> bool {
        let registered = RegisteredEntry {
            agent: entry.agent.key.to_owned(),
            scope: entry.scope,
            root: self.call.location.root.clone(),
        };
        if let Ok(text) = serde_json::to_string(&registered) {
            let digest = sha256_hex(text.as_bytes());
            let file = self.get_file(&format!("{}{digest:.16}", self.get_entry_prefix()));
            if file.read_text().as_ref() != Some(&text) {
                let _ = file.write_text(&text);
            }
        }
        self.get_request_file().remove_file()
    }

    /// Returns the registered entries. If there is none, leaves a request for an entry that starts later.
    pub fn list_entries_or_request_check(&self) -> Vec<RegisteredEntry> {
        let request_file = self.get_request_file();
        let _ = request_file.write_text("");
        let (session_id, prefix) = (self.call.get_session_id(), self.get_entry_prefix());
        let directory = session_state::ensure_session_directory(self.global_location, &session_id);
        let files = directory.and_then(fs::read_dir).into_iter().flatten();
        let names = files.filter_map(|file| file.ok()?.file_name().into_string().ok());
        let mut entries: Vec<RegisteredEntry> = names
            .filter(|name| name.starts_with(&prefix))
            .filter_map(|name| serde_json::from_str(&self.get_file(&name).read_text()?).ok())
            .collect();
        // Calls without a session ID share one directory, whichever project they come from.
        entries.retain(|entry| {
            !session_id.is_empty() || self.call.start_directory.starts_with(&entry.root)
        });
        entries.sort_by(|left, right| left.root.cmp(&right.root));
        if !entries.is_empty() {
            request_file.remove_file();
        }
        entries
    }
}
