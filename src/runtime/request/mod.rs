//! Parses a hook call: the agent's payload, its normalized form and the tool's arguments.

pub(crate) mod arguments;
pub(crate) mod call;
pub(crate) mod entry;
pub(crate) mod normalize;
pub(crate) mod payload;
pub(crate) mod shell_patches;
