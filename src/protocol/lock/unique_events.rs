//! Rejects a lock that lists an event twice, as a merge without conflicts can produce. Keeping only one of the
//! lists would silently disable the hooks of the other. So would ignoring an unknown event.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, Visitor};

use crate::protocol::Event;

struct EventMapVisitor<H>(BTreeMap<Event, H>);

impl<'de, H: Deserialize<'de>> Visitor<'de> for EventMapVisitor<H> {
    type Value = BTreeMap<Event, H>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map from events to hooks")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self::Value, A::Error> {
        while let Some(key) = entries.next_key::<String>()? {
            let Some(event) = Event::ALL.into_iter().find(|event| event.as_str() == key) else {
                return Err(A::Error::custom(format!(
                    "unknown event `{}`",
                    key.escape_debug()
                )));
            };
            if self.0.contains_key(&event) {
                return Err(A::Error::custom(format!("duplicate event `{event}`")));
            }
            self.0.insert(event, entries.next_value()?);
        }
        Ok(self.0)
    }
}

pub(super) fn deserialize<'de, D: Deserializer<'de>, H: Deserialize<'de>>(
    deserializer: D,
) -> Result<BTreeMap<Event, H>, D::Error> {
    deserializer.deserialize_map(EventMapVisitor(BTreeMap::new()))
}
