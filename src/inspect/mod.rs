//! Read-only inspection of hooks: doctor, cell status, review, trials, tests, replay and the run log.

pub mod agent_detection;
pub mod approval;
pub mod cell_status;
pub mod demo;
pub mod display_path;
pub mod doctor;
pub mod hook_tests;
pub mod log;
mod referenced_scripts;
pub mod replay;
pub mod review;
mod sample_payload;
mod trial;

pub use sample_payload::{SampleOptions, build_sample_payload};
pub use trial::{EntryReport, Trial, TrialReport, run_command};
