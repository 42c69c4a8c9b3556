//! Writes a plan to disk under the project's lock.

pub(crate) mod approval;
mod migration;
mod session_cleanup;
mod writer;

pub use writer::{PlanWriter, WriteOutcome};
