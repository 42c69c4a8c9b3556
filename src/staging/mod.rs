//! The changes that a user can request, and how each is staged in a snapshot.

mod change;
mod enabled_state;
mod grid_selection;
mod guard;
pub(crate) mod mutes;
mod overrides;
mod removal;
mod stage;
mod toggle;

pub use change::{Change, HookSelection};
pub use grid_selection::{GridSelection, SelectionTarget, ToggleRefusal};
pub(crate) use overrides::unsupported_event_error;
