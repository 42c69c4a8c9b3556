//! Determines the agents that a file change affects. One lock serves all agents of its scope.

use super::{FileCategory, FileChange};
use crate::agents::{self, AgentSpec};
use crate::protocol::Event;
use crate::protocol::lock::Lock;
use crate::store::FileContent;

impl FileChange {
    /// Returns the agent that owns the file or, for a lock, the agents whose hooks or mutes change.
    pub fn list_affected_agents(&self) -> Vec<&'static AgentSpec> {
        if self.category != FileCategory::Lock {
            return Vec::from_iter(self.agent);
        }
        let parse_lock = |content: &Option<FileContent>| -> Lock {
            let lock = content
                .as_ref()
                .and_then(|content| Lock::parse(&self.path, &content.bytes).ok());
            lock.unwrap_or_default()
        };
        let locks = [parse_lock(&self.before), parse_lock(&self.after)];
        let is_affected = |agent: &&AgentSpec| {
            let [before, after] = locks.each_ref().map(|lock| {
                let has_event = |event: &Event| {
                    lock.has_agent(agent.key) && agent.get_event_dialect(*event).is_some()
                };
                let events = Event::ALL.into_iter().filter(has_event);
                let hooks = events.map(|event| {
                    let muted_ids = Vec::from_iter(lock.iter_muted_ids(agent.key, event));
                    let mut hooks = lock.list_hooks(agent.key, event);
                    hooks.retain(|_| !lock.lacks_entry(agent.key, event));
                    (event, hooks, muted_ids)
                });
                hooks.filter(|(_, hooks, muted_ids)| !hooks.is_empty() || !muted_ids.is_empty())
            });
            !before.eq(after)
        };
        agents::list_all().iter().filter(is_affected).collect()
    }
}
