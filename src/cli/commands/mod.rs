//! One module for each command, or for a few related commands.

mod after_checkout;
pub mod agents;
pub mod apply;
pub mod approve;
pub mod completions_and_man;
pub mod demo;
pub mod doctor;
pub mod hook;
pub mod hook_tests;
pub mod init;
pub mod log;
pub mod new;
pub mod overrides;
pub mod packages;
pub mod presets;
pub mod replay;
pub mod run;
pub mod schema;
pub mod share;
pub mod show;
pub mod status;
pub mod toggle;
pub mod trial;
pub mod undo;
