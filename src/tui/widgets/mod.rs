//! Reusable state of lists, trees and diffs.

pub mod diff;
pub mod scroll;
pub mod tree;
