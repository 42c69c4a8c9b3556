//! Presets, with stubs for their tools. `tests/live/presets.py` runs the real tools.
#![cfg(unix)]

mod catalog;
mod commands;
mod declarations;
pub mod fixture;
mod pins;
mod tools;
