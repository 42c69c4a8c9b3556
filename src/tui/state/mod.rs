//! The state that the views draw.

pub mod activity;
pub mod app;
pub mod changeset;
pub mod draft;
pub mod grid_position;
pub mod picker;
pub mod preview;
pub mod rows;
pub mod scenario;
pub mod scope_state;
mod selection;
pub mod trial;
pub mod workspace;
