//! The data model of hooks. It is independent of file formats.
//!
//! A `group` is the extension, plugin or file that declares a `hook`. `mute` and `overrides` disable or change
//! hooks for specific agents.

mod extension_id;
mod group;
mod hook;
mod mute;
mod overrides;

pub use group::{Group, GroupContents, InstalledAgent};
pub use hook::{
    Hook, HookFields, HookSource, OVERRIDABLE_FIELDS, SourceLocation, parse_field, validate_field,
};
pub use mute::Mute;
pub use overrides::{BindingOrigin, HookBinding, HookOptions, Override};

pub(crate) use extension_id::{CORE_COMMANDS, is_slug, validate_extension_id};
