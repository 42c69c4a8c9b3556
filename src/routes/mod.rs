//! Determines which hooks run on which agent, and compiles the route tables.

mod applied;
mod cells;
mod compile;
mod describe;
mod grid;
pub mod guard;
mod other_branches;

pub use applied::{AppliedScope, read_stored_table, read_stored_table_in_scope};
pub use cells::{Cell, CellState, SESSION_SOURCES, build_cells};
pub use compile::{compile_hook, compile_route_table};
pub use describe::{EventCapabilities, list_matched_tools};
pub use grid::{Grid, GridRow};
pub use other_branches::OtherBranches;
