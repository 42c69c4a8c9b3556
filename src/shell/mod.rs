//! Parses shell text and patches, and determines statically what a tool call would run and change.
//!
//! - `preprocess` and `syntax` parse shell text. `split` lists the simple commands of a line as written.
//! - `analyzer` traverses a script in execution order. `expansion` expands its words, `simulate` and
//!   `wrappers` follow builtins and nested commands, and `reads` and `writes` find the files of each command.
//!   [`CallEffects`] is the result.
//! - `apply_patch` parses the agents' patch format. `patches` converts it and unified diffs to changed files.
//! - `path_context` and `write_target` resolve paths relative to the project and the home directory.

mod analyzer;
pub(crate) mod apply_patch;
mod command;
mod drive_paths;
mod environment;
mod expansion;
mod find;
mod git_options;
mod inline_code;
mod output;
mod patches;
pub(crate) mod path_context;
mod preprocess;
mod reads;
mod simple_command;
mod simulate;
pub(crate) mod split;
mod syntax;
pub(crate) mod tool_call;
pub(crate) mod wildcard;
mod wrappers;
pub(crate) mod write_target;
mod writes;
mod xargs;

use std::cell::RefCell;
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use path_context::PathContext;
use tool_call::NormalizedToolCall;

pub use analyzer::analyze_command_line;
pub use command::{ExecutionHost, ShellCommand, matches_option, normalize_program_name};
use drive_paths::convert_drive_path;
pub use find::approximate_selected_paths;
pub use reads::{list_read_files, list_searched_names};
pub use writes::{FileWrite, WriteKind, list_copy_pairs};

/// A placeholder for text that is only known when the command runs.
pub const UNKNOWN_PLACEHOLDER: &str = "$_";
/// A placeholder for a complete listing, such as the output of `ls` without arguments or of `docker ps -q`.
pub const ALL_ITEMS_PLACEHOLDER: &str = "$_all";
/// A placeholder for the files in a directory that have a certain age, whatever their names are.
pub const AGED_ITEMS_PLACEHOLDER: &str = "$_aged";
const MAX_NESTING_DEPTH: usize = 32;
pub const MAX_PATH_LENGTH: usize = 4096;
pub const MAX_BRACE_EXPANSIONS: usize = 1000;

/// The reason why a command line could not be analyzed completely.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnalysisError {
    Syntax,
    TooDeep,
    TooLarge,
    PathTooLong,
    TooManyExpansions,
}

impl fmt::Display for AnalysisError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax => write!(f, "the command is not valid shell"),
            Self::TooDeep => write!(
                f,
                "the command nests more than {MAX_NESTING_DEPTH} levels deep"
            ),
            Self::TooLarge => write!(f, "the command is too large"),
            Self::PathTooLong => write!(f, "a path is longer than {MAX_PATH_LENGTH} characters"),
            Self::TooManyExpansions => {
                write!(f, "braces expand to more than {MAX_BRACE_EXPANSIONS} paths")
            }
        }
    }
}

/// The commands that one tool call would run and the files that it would write.
#[derive(Default)]
pub struct CallEffects {
    pub commands: Vec<ShellCommand>,
    pub writes: Vec<FileWrite>,
    /// Shell text that could not be parsed. Its effects are missing from `commands` and `writes`.
    pub unparsed: Vec<String>,
    /// Whether the call changes to a directory that is only known when it runs, so that a `cwd` may be wrong.
    pub has_unknown_directory: bool,
}

impl CallEffects {
    /// Returns the commands that have `command` in their arguments, innermost first.
    pub fn iter_wrappers(&self, command: &ShellCommand) -> impl Iterator<Item = &ShellCommand> {
        let get_wrapper = |command: &ShellCommand| self.commands.get(command.wrapper_index?);
        std::iter::successors(get_wrapper(command), move |wrapper| get_wrapper(wrapper))
    }

    /// Analyzes `call`. `wrappers` are the policy's additional wrappers, such as `with-env` or `tool run`.
    pub fn from_call(
        call: &NormalizedToolCall<'_>,
        path_context: &PathContext,
        wrappers: &[String],
    ) -> Result<Self, AnalysisError> {
        match call.tool_kind.as_str() {
            "shell" => {
                let directory = path_context.resolve_tool_path(&call.get_command_directory());
                analyzer::analyze_command_line(
                    &call.get_command_line(),
                    directory,
                    path_context,
                    wrappers,
                )
            }
            "write" | "edit" => Ok(Self {
                writes: writes::list_file_tool_writes(call, path_context)?,
                ..Self::default()
            }),
            _ => Ok(Self::default()),
        }
    }
}

/// The effects of one call, analyzed once for each project root and list of wrappers.
#[derive(Default)]
pub struct EffectsCache(RefCell<Vec<CachedEffects>>);

struct CachedEffects {
    root: PathBuf,
    wrappers: Vec<String>,
    result: Result<Rc<CallEffects>, AnalysisError>,
}

impl EffectsCache {
    /// Like [`CallEffects::from_call`]. `call` must be the same for each use of this cache.
    pub fn get_or_analyze(
        &self,
        call: &NormalizedToolCall<'_>,
        path_context: &PathContext,
        wrappers: &[String],
    ) -> Result<Rc<CallEffects>, AnalysisError> {
        let mut entries = self.0.borrow_mut();
        let has_same_key =
            |entry: &&CachedEffects| entry.root == path_context.root && entry.wrappers == wrappers;
        if let Some(entry) = entries.iter().find(has_same_key) {
            return entry.result.clone();
        }
        let result = CallEffects::from_call(call, path_context, wrappers).map(Rc::new);
        entries.push(CachedEffects {
            root: path_context.root.clone(),
            wrappers: wrappers.to_vec(),
            result: result.clone(),
        });
        result
    }
}
