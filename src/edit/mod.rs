//! Lossless edits of JSON, TOML and YAML.
//!
//! A parser produces a tree with byte offsets. A [`Patch`] lists the items to add, replace or remove, and is
//! rendered as splices of the original text. The result is parsed again and must equal the patched tree.
//!
//! `json`, `toml` and `yaml` parse a `document` into a `tree`. `splice` renders a `patch`, with
//! `inline_containers`, `toml_tables` and `yaml_blocks` for the three container notations.

mod document;
mod inline_containers;
mod json;
mod patch;
mod splice;
mod toml;
mod toml_tables;
mod tree;
mod yaml;
mod yaml_blocks;
mod yaml_scalars;
mod yaml_source;

pub use document::{Document, Format};
pub use patch::Patch;
pub use toml::ANNOTATION_KEY;
pub use tree::{Node, NodeItem};
pub(crate) use yaml_scalars::is_plain_scalar;
