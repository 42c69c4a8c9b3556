//! The guards that are built into the runner: project-guard and pipeline-guard.
//!
//! Each guard determines the commands and writes of a tool call and checks them against its policy. The
//! guards are not a sandbox: they analyze the text of a call and cannot observe what a program then does.
//!
//! - `project` and `pipeline` are the two guards. `hook_files` is the rule that both always enforce.
//! - `policy` reads a policy file. `command_pattern` and `path_set` match its patterns.
//! - `loaded` runs a guard as a hook. `last_good` replaces a broken policy file by its last valid copy.
//! - `keyword_filter` approximates a policy for the fallback and for shell text that cannot be parsed.

pub(crate) mod command_pattern;
mod hook_files;
pub mod keyword_filter;
mod last_good;
mod loaded;
mod path_set;
mod pipeline;
mod policy;
mod project;
mod violation;

use std::path::Path;
use std::rc::Rc;

use crate::base::location::ProjectLocation;
use crate::base::{Error, Result};
use crate::edit::{Document, Node};
use crate::protocol::{BuiltinHook, PIPELINE_GUARD, PROJECT_GUARD};
use crate::protocol::{Event, HookResult};
use crate::shell::path_context::PathContext;
use crate::shell::tool_call::NormalizedToolCall;
use crate::shell::{AnalysisError, CallEffects, EffectsCache};
use pipeline::PipelineGuard;
use policy::{Policy, PolicyKeys, PolicyValueKind};
use project::ProjectGuard;
use violation::Violation;

pub(crate) use hook_files::check_approving_command_line;
pub use keyword_filter::KeywordFilter;
pub use loaded::LoadedGuard;
pub use policy::ReadFileFn;
pub(crate) use violation::MAX_UNPARSED_BYTES;

/// The input of one run of a built-in hook.
pub struct GuardRequest<'r> {
    /// The project or the global scope whose lock runs. The hook's `directory` is relative to its root.
    pub location: &'r ProjectLocation,
    /// The directory in which the agent was started. Only a global guard uses it.
    pub project_root: &'r Path,
    pub event: Event,
    /// The normalized payload as JSON.
    pub normalized_payload: &'r str,
    /// If true, the guard writes no state and no audit log.
    pub is_trial: bool,
}

/// One call, and the environment that a guard needs to evaluate it.
struct GuardContext<'c> {
    request: &'c GuardRequest<'c>,
    call: NormalizedToolCall<'c>,
    path_context: PathContext,
    effects_cache: &'c EffectsCache,
    /// Whether git may be asked about uncommitted work.
    reads_worktree_state: bool,
}

impl GuardContext<'_> {
    fn get_effects(
        &self,
        wrappers: &[String],
    ) -> std::result::Result<Rc<CallEffects>, AnalysisError> {
        self.effects_cache
            .get_or_analyze(&self.call, &self.path_context, wrappers)
    }
}

/// The result of evaluating a call.
enum GuardOutcome {
    Pass,
    Context(String),
    Violation(Violation),
}

trait Guard {
    fn policy(&self) -> &Policy;
    /// Evaluates a call. `hook_event` is the event that the built-in hook is designed for.
    fn handle_event(&self, hook_event: Event, context: &GuardContext<'_>) -> Result<GuardOutcome>;
    /// Returns the text that the agent receives at session start in the project at `root`.
    fn format_session_context(&self, root: &Path) -> String;
    /// Returns a description of the enabled rules for the user.
    fn describe_rules(&self) -> Vec<String>;
    fn build_keyword_filter(&self, root: &Path) -> KeywordFilter;
}

fn get_policy_keys(builtin: &BuiltinHook) -> PolicyKeys {
    match builtin.guard_id() {
        PROJECT_GUARD => project::POLICY_KEYS,
        _ => pipeline::POLICY_KEYS,
    }
}

fn load_guard(builtin: &BuiltinHook, read_file: ReadFileFn<'_>) -> Result<Box<dyn Guard>> {
    let policy = Policy::load(builtin, get_policy_keys(builtin), read_file)?;
    Ok(match builtin.guard_id() {
        PROJECT_GUARD => Box::new(ProjectGuard::new(policy)?),
        _ => Box::new(PipelineGuard::new(policy)?),
    })
}

fn load_guard_from_disk(builtin: &BuiltinHook, scope_root: &Path) -> Result<Box<dyn Guard>> {
    load_guard(builtin, &|file| policy::read_from_disk(scope_root, file))
}

pub fn run_builtin(builtin: &BuiltinHook, request: &GuardRequest<'_>) -> HookResult {
    run_builtin_with_cache(builtin, request, &EffectsCache::default())
}

/// Same as [`run_builtin`], but shares the analysis of the call through `effects_cache`.
pub fn run_builtin_with_cache(
    builtin: &BuiltinHook,
    request: &GuardRequest<'_>,
    effects_cache: &EffectsCache,
) -> HookResult {
    let user_home = crate::base::location::get_process_home_directory()
        .unwrap_or_else(|| "/nonexistent".into());
    LoadedGuard::load(builtin, request.location, request.is_trial).evaluate_with_cache(
        &user_home,
        request,
        effects_cache,
    )
}

/// Same as [`run_builtin`], but uses `user_home` as the home directory.
pub fn run_builtin_with_home(
    user_home: &Path,
    builtin: &BuiltinHook,
    request: &GuardRequest<'_>,
) -> HookResult {
    LoadedGuard::load(builtin, request.location, request.is_trial).evaluate(user_home, request)
}

/// Validates the command pattern `item`, and splits it at commas. The error is the cause.
pub(crate) fn normalize_command_pattern(item: &str) -> std::result::Result<Vec<String>, String> {
    policy::normalize_pattern(item.to_owned(), PolicyValueKind::Commands)
}

/// Returns the keys that the policy of `builtin` sets, with their normalized values.
pub fn read_policy_values(
    builtin: &BuiltinHook,
    read_file: ReadFileFn<'_>,
) -> Result<serde_json::Map<String, serde_json::Value>> {
    Ok(load_guard(builtin, read_file)?.policy().values.clone())
}

/// Returns the path of the user's policy file and its text as YAML, if YAML would reject or misread the file.
pub fn migrate_policy_file(
    builtin: &BuiltinHook,
    read_file: ReadFileFn<'_>,
) -> Option<(String, String)> {
    let file = policy::list_policy_files(builtin).into_iter().next()?;
    let text = String::from_utf8(read_file(&file).ok()??).ok()?;
    Some((file, policy::migrate_text(&text, get_policy_keys(builtin))?))
}

/// Returns the enabled rules as lines of plain text.
pub fn describe_guard(builtin: &BuiltinHook, scope_root: &Path) -> Result<Vec<String>> {
    Ok(load_guard_from_disk(builtin, scope_root)?.describe_rules())
}

/// Like [`validate_policy`], for the project-guard policy at the map `node` of a hook file.
pub fn validate_inline_policy(document: &Document, node: &Node) -> Result<Vec<Error>> {
    let policy = Policy::from_node(document, node, project::POLICY_KEYS)?;
    Ok(ProjectGuard::new(policy)?.policy().warnings.clone())
}

/// Returns warnings about policy lines that are probably unintended. Fails if the policy is invalid.
pub fn validate_policy(builtin: &BuiltinHook, read_file: ReadFileFn<'_>) -> Result<Vec<Error>> {
    Ok(load_guard(builtin, read_file)?.policy().warnings.clone())
}

/// Builds the keyword filter that the fallback uses when hookboard is not installed. If the policy is
/// invalid, the filter denies every call, as the guard does.
pub fn build_keyword_filter(
    builtin: &BuiltinHook,
    root: &Path,
    read_file: ReadFileFn<'_>,
) -> KeywordFilter {
    match load_guard(builtin, read_file) {
        Ok(guard) => guard.build_keyword_filter(root).with_fallback_data(
            builtin,
            guard.policy(),
            &guard.format_session_context(root),
            read_file,
        ),
        Err(error) => KeywordFilter::deny_all(builtin, &error),
    }
}

/// Returns the JSON Schema of the policy of guard `id`, or `None` if `id` is unknown.
pub fn build_policy_schema(id: &str) -> Option<serde_json::Value> {
    let mut schema = match id {
        PROJECT_GUARD => schemars::schema_for!(project::ProjectGuardSettings).to_value(),
        PIPELINE_GUARD => schemars::schema_for!(pipeline::PipelineGuardSettings).to_value(),
        _ => return None,
    };
    // YAML reads a key with no items below it as null.
    for property in schema["properties"].as_object_mut()?.values_mut() {
        if property["type"] == "array" || property["type"] == "object" {
            property["type"] = serde_json::json!([property["type"], "null"]);
        }
    }
    Some(schema)
}

/// Returns the path, relative to `scope_root`, of the user's policy file, or of the template if that file
/// does not exist. Returns `None` if `builtin` contains its policy.
pub fn find_policy_file(builtin: &BuiltinHook, scope_root: &Path) -> Option<String> {
    let mut files = policy::list_policy_files(builtin).into_iter();
    let user_file = files.next()?;
    if scope_root.join(&user_file).exists() {
        Some(user_file)
    } else {
        files.next()
    }
}
