//! The types that the planner and the runner share: events, scopes, actions, dialects, matchers, route tables,
//! the lock and hook results.

mod action;
mod builtin_hook;
pub(crate) mod claude;
mod dialect;
mod entry_options;
mod event;
mod hook_command;
pub mod hook_result;
pub mod lock;
mod matcher;
pub(crate) mod output_parser;
pub mod package_paths;
pub(crate) mod path_patterns;
mod process_output;
pub mod route_table;
mod rule;
mod scope;
mod shell_script;
mod shell_statements;
pub mod table_file;

pub use action::{Action, Protocol, Script, ScriptVariant};
pub use builtin_hook::{BuiltinHook, GUARD_IDS};
pub(crate) use builtin_hook::{PIPELINE_GUARD, PROJECT_GUARD, find_hook_event};
pub use dialect::{
    Condition, ContextLimit, DEFAULT_MAX_DENIED_STOPS, Dialect, EventDialect, ForeignAgent,
    ResponseTemplate,
};
pub use entry_options::EntryOptions;
pub use event::{Event, EventProperties, MatchTarget};
pub use hook_command::HookCommand;
pub use hook_result::{Decision, HookResult};
pub use matcher::Matcher;
pub use process_output::{ExitStatus, ProcessOutput};
pub use rule::{Conditions, Message, MessageKind, split_exception};
pub use scope::Scope;
pub use shell_script::build_shell_script;
