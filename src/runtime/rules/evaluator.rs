//! Combines the conditions of a hook. What they need to know about the call is computed on first use, and once
//! for all hooks.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

use serde::Deserialize;

use super::branches::{BranchResolver, matches_branch};
use super::files::{self, CallFile};
use super::{PatternCache, RuleOutcome, RuleRequest, build_keyword_filter};
use crate::agents::parse_matcher;
use crate::base::location::get_process_home_directory;
use crate::guard::MAX_UNPARSED_BYTES;
use crate::guard::command_pattern::{find_forbidding_pattern, is_excepted_by_wrapper};
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Action, Event, HookResult, MessageKind};
use crate::shell::path_context::PathContext;
use crate::shell::tool_call::NormalizedToolCall;
use crate::shell::{AnalysisError, CallEffects, EffectsCache, ShellCommand};

const NO_FILE_REASON: &str = "no file in the call matches its paths";
const NO_TEXT_REASON: &str = "no text in the call matches";
const NO_BRANCH_REASON: &str = "the branch does not match";

/// The matching files if the hook has `paths`, or the reason that a condition does not hold.
type MatchResult = Result<Option<Vec<PathBuf>>, &'static str>;

/// How the matcher of a hook relates to the call's tool.
#[derive(Clone, Copy)]
struct ToolSelection {
    matches_tool: bool,
    names_reads: bool,
}

pub struct RuleEvaluator<'e> {
    request: &'e RuleRequest<'e>,
    patterns: &'e PatternCache,
    effects_cache: &'e EffectsCache,
    call: Option<NormalizedToolCall<'e>>,
    wrappers: Vec<String>,
    tool_selections: RefCell<BTreeMap<String, ToolSelection>>,
    path_context: OnceCell<PathContext>,
    effects: OnceCell<Result<Rc<CallEffects>, AnalysisError>>,
    written_files: OnceCell<Vec<CallFile>>,
    read_files: OnceCell<Vec<CallFile>>,
    named_files: OnceCell<Vec<CallFile>>,
    prompt: OnceCell<String>,
    branches: BranchResolver<'e>,
}

impl<'e> RuleEvaluator<'e> {
    pub fn new(
        request: &'e RuleRequest<'e>,
        patterns: &'e PatternCache,
        effects_cache: &'e EffectsCache,
    ) -> Self {
        Self {
            request,
            patterns,
            effects_cache,
            call: NormalizedToolCall::parse(request.normalized_payload),
            wrappers: Vec::new(),
            tool_selections: RefCell::default(),
            path_context: OnceCell::new(),
            effects: OnceCell::new(),
            written_files: OnceCell::new(),
            read_files: OnceCell::new(),
            named_files: OnceCell::new(),
            prompt: OnceCell::new(),
            branches: BranchResolver::new(request.branch),
        }
    }

    /// Uses the `wrappers` of the `guard` key if that guard is among `hooks`, so that both share one analysis.
    pub fn with_guard_wrappers<'h>(
        mut self,
        hooks: impl IntoIterator<Item = &'h CompiledHook>,
    ) -> Self {
        let read_wrappers = |hook: &CompiledHook| match &hook.action {
            Some(Action::Guard(builtin)) => {
                Vec::deserialize(builtin.policy.as_ref()?.get("wrappers")?).ok()
            }
            _ => None,
        };
        self.wrappers = hooks
            .into_iter()
            .find_map(read_wrappers)
            .unwrap_or_default();
        self
    }

    /// Tests the tool's matcher and the conditions of `hook`.
    pub fn evaluate_hook(&self, hook: &CompiledHook) -> RuleOutcome {
        let Some(call) = &self.call else {
            return handle_unknown_match(hook, "the payload is not a JSON object");
        };
        let selection = self.get_tool_selection(call, hook);
        if !(selection.matches_tool || selection.names_reads && hook.is_path_rule()) {
            return RuleOutcome::Skip("its matcher does not match");
        }
        let conditions = &hook.conditions;
        let needs_effects = !conditions.commands.is_empty()
            || !conditions.text.is_empty()
            || !hook.paths.is_empty() && !self.is_after_changes();
        match self.match_conditions(call, hook, selection) {
            Ok(files) => perform_action(hook, files),
            Err(_) if needs_effects && let Some(cause) = self.find_analysis_gap(call, hook) => {
                handle_unknown_match(hook, &cause)
            }
            Err(reason) => RuleOutcome::Skip(reason),
        }
    }

    fn get_tool_selection(
        &self,
        call: &NormalizedToolCall<'_>,
        hook: &CompiledHook,
    ) -> ToolSelection {
        let RuleRequest {
            event, tool_kinds, ..
        } = *self.request;
        let mut selection = ToolSelection {
            matches_tool: true,
            names_reads: false,
        };
        let Some(text) = hook.matcher.as_ref().filter(|_| event.is_tool_event()) else {
            return selection;
        };
        let mut selections = self.tool_selections.borrow_mut();
        *selections.entry(text.clone()).or_insert_with(|| {
            if let Ok(Some(matcher)) = parse_matcher(text, event) {
                selection.matches_tool =
                    call.tool_name.is_empty() || matcher.matches(&call.tool_name, tool_kinds);
                selection.names_reads = matcher.names.iter().any(|name| name == "read");
            }
            selection
        })
    }

    fn is_after_changes(&self) -> bool {
        self.request.event == Event::PostToolUse || self.request.event.is_stop()
    }

    fn get_path_context(&self, call: &NormalizedToolCall<'_>) -> &PathContext {
        self.path_context.get_or_init(|| {
            let home = get_process_home_directory().unwrap_or_else(|| "/nonexistent".into());
            let cwd = call.fields.get_text("cwd");
            PathContext::new(self.request.project_root, &home, &cwd, false)
        })
    }

    fn get_effects(&self, call: &NormalizedToolCall<'_>) -> Result<&CallEffects, AnalysisError> {
        let analyze = || {
            let path_context = self.get_path_context(call);
            self.effects_cache
                .get_or_analyze(call, path_context, &self.wrappers)
        };
        let effects = self.effects.get_or_init(analyze);
        effects.as_deref().map_err(|error| *error)
    }

    fn get_written_files(&self, call: &NormalizedToolCall<'_>) -> &[CallFile] {
        self.written_files.get_or_init(|| {
            self.get_effects(call).map_or_default(|effects| {
                files::list_written_files(call, effects, self.get_path_context(call))
            })
        })
    }

    fn match_conditions(
        &self,
        call: &NormalizedToolCall<'_>,
        hook: &CompiledHook,
        selection: ToolSelection,
    ) -> MatchResult {
        let conditions = &hook.conditions;
        let commands = self.select_commands(call, hook)?;
        let matches_text = |text: &str| self.patterns.text.matches_text(&conditions.text, text);
        let is_text_satisfied = conditions.text.is_empty()
            || commands.iter().any(|command| {
                matches_text(&command.args.join("\n")) || matches_text(&command.stdin)
            })
            || self.request.event == Event::UserPromptSubmit
                && matches_text(self.prompt.get_or_init(|| call.fields.get_text("prompt")));
        // With `commands`, the branch is that of the matching command.
        let is_branch_satisfied = conditions.branches.is_empty() || !commands.is_empty();
        if hook.paths.is_empty() && is_text_satisfied {
            let is_match = is_branch_satisfied || self.matches_call_branch(call, hook);
            return is_match.then_some(None).ok_or(NO_BRANCH_REASON);
        }

        let changed_files;
        let mut files: Vec<&CallFile> = if !is_text_satisfied {
            self.get_written_files(call).iter().collect()
        } else if self.is_after_changes()
            && !(selection.names_reads && call.tool_kind == "read")
            && let Some(paths) = (self.request.list_changed_files)(hook)
        {
            changed_files = files::convert_changed_files(paths, self.get_path_context(call));
            changed_files.iter().collect()
        } else {
            self.list_accessed_files(call, hook, selection)
        };
        if !hook.paths.is_empty() {
            files.retain(|file| file.matches_patterns(&self.patterns.paths, &hook.paths));
            if files.is_empty() {
                return Err(NO_FILE_REASON);
            }
        }
        if !is_text_satisfied {
            // Consecutive files often share one text, which may be large.
            let mut last_result: Option<(*const str, bool)> = None;
            files.retain(|file| {
                let address = Rc::as_ptr(&file.text);
                let known = last_result.filter(|(known, _)| std::ptr::eq(*known, address));
                let result = known.unwrap_or_else(|| (address, matches_text(&file.text)));
                last_result.insert(result).1
            });
            if files.is_empty() {
                return Err(NO_TEXT_REASON);
            }
        }
        if !is_branch_satisfied {
            files.retain(|file| self.matches_file_branch(call, hook, file));
            if files.is_empty() {
                return Err(NO_BRANCH_REASON);
            }
        }
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(&file.path));
        let paths = files.into_iter().map(|file| file.path.clone());
        Ok((!hook.paths.is_empty()).then(|| paths.collect()))
    }

    /// Returns the commands that match both `commands` and `branches`. The list is empty only if `hook` has no
    /// `commands`.
    fn select_commands(
        &self,
        call: &NormalizedToolCall<'_>,
        hook: &CompiledHook,
    ) -> Result<Vec<&ShellCommand>, &'static str> {
        let conditions = &hook.conditions;
        let mut selected = Vec::new();
        if conditions.commands.is_empty() {
            return Ok(selected);
        }
        let mut reason = "no command in the call matches";
        let effects = self.get_effects(call).map_err(|_| reason)?;
        let path_context = self.get_path_context(call);
        for (index, command) in effects.commands.iter().enumerate() {
            let patterns = &conditions.commands;
            let Some(pattern) = find_forbidding_pattern(patterns, command, path_context) else {
                continue;
            };
            let is_excepted =
                |wrapper| is_excepted_by_wrapper(patterns, pattern, wrapper, path_context);
            if effects.iter_wrappers(command).any(is_excepted) {
                continue;
            }
            reason = NO_BRANCH_REASON;
            if conditions.branches.is_empty() || self.matches_command_branch(effects, index, hook) {
                selected.push(command);
            }
        }
        (!selected.is_empty()).then_some(selected).ok_or(reason)
    }

    /// Returns the files that `paths` applies to if the changed files are not known.
    fn list_accessed_files(
        &self,
        call: &NormalizedToolCall<'_>,
        hook: &CompiledHook,
        selection: ToolSelection,
    ) -> Vec<&CallFile> {
        let path_context = self.get_path_context(call);
        let mut accessed_files = Vec::new();
        if selection.matches_tool {
            accessed_files.extend(self.get_written_files(call));
        }
        if selection.names_reads {
            accessed_files.extend(self.read_files.get_or_init(|| {
                let commands = self.get_effects(call).map_or(&[][..], |all| &all.commands);
                files::list_files_read(call, commands, path_context)
            }));
        }
        // The effect of any other tool is unknown, so its files count if the matcher asks for that tool.
        let has_known_effects = matches!(call.tool_kind.as_str(), "shell" | "write" | "edit");
        if hook.matcher.is_some() && selection.matches_tool && !has_known_effects {
            let list_files = || files::convert_tool_paths(call.get_file_paths(), path_context);
            accessed_files.extend(self.named_files.get_or_init(list_files));
        }
        accessed_files
    }

    fn matches_command_branch(
        &self,
        effects: &CallEffects,
        index: usize,
        hook: &CompiledHook,
    ) -> bool {
        let branches = &self.branches.list_command_branches(&effects.commands)[index];
        let mut branches = branches.iter();
        branches.any(|branch| matches_branch(&hook.conditions.branches, branch.as_deref()))
    }

    fn matches_file_branch(
        &self,
        call: &NormalizedToolCall<'_>,
        hook: &CompiledHook,
        file: &CallFile,
    ) -> bool {
        let commands = self.get_effects(call).map_or(&[][..], |all| &all.commands);
        let branches = self.branches.list_file_branches(commands, file);
        let mut branches = branches.iter();
        branches.any(|branch| matches_branch(&hook.conditions.branches, branch.as_deref()))
    }

    /// Tests `branches` for a hook that selects no command and no file of the call.
    fn matches_call_branch(&self, call: &NormalizedToolCall<'_>, hook: &CompiledHook) -> bool {
        if let Ok(effects) = self.get_effects(call)
            && !effects.commands.is_empty()
        {
            let mut indices = 0..effects.commands.len();
            return indices.any(|index| self.matches_command_branch(effects, index, hook));
        }
        match self.get_written_files(call) {
            [] => self.matches_directory_branch(call, hook),
            files => (files.iter()).any(|file| self.matches_file_branch(call, hook, file)),
        }
    }

    fn matches_directory_branch(&self, call: &NormalizedToolCall<'_>, hook: &CompiledHook) -> bool {
        let branch = self.branches.read_branch(&self.get_path_context(call).cwd);
        matches_branch(&hook.conditions.branches, branch.as_deref())
    }

    /// Returns why `hook` might match a part of the call that the analysis does not cover.
    fn find_analysis_gap(
        &self,
        call: &NormalizedToolCall<'_>,
        hook: &CompiledHook,
    ) -> Option<String> {
        let effects = match self.get_effects(call) {
            Ok(effects) if effects.unparsed.is_empty() => return None,
            Ok(effects) => effects,
            Err(error) => return Some(error.to_string()),
        };
        let (text, conditions) = (effects.unparsed.join("\n"), &hook.conditions);
        let matches_keywords = || {
            let mut keyword_hook = hook.clone();
            keyword_hook.conditions.text.clear();
            let filter = build_keyword_filter(&keyword_hook, self.request.project_root);
            filter.check_command(&text, "").is_some()
        };
        let might_match = (conditions.branches.is_empty()
            || self.matches_directory_branch(call, hook))
            && (conditions.text.is_empty()
                || self.patterns.text.matches_text(&conditions.text, &text))
            && (text.len() > MAX_UNPARSED_BYTES || matches_keywords());
        might_match.then(|| AnalysisError::Syntax.to_string())
    }
}

/// Returns the outcome of `hook` if its conditions hold.
pub(super) fn perform_action(hook: &CompiledHook, files: Option<Vec<PathBuf>>) -> RuleOutcome {
    match &hook.action {
        Some(Action::Message(message)) => RuleOutcome::Respond(message.to_result(&hook.id).into()),
        _ => RuleOutcome::Run(files),
    }
}

/// Returns the outcome of `hook` if its conditions cannot be evaluated because of `cause`.
pub(super) fn handle_unknown_match(hook: &CompiledHook, cause: &str) -> RuleOutcome {
    let result = match &hook.action {
        Some(Action::Message(message)) if message.kind == MessageKind::Context => {
            return RuleOutcome::Skip("its conditions cannot be evaluated");
        }
        Some(Action::Message(message)) => {
            let (id, text) = (&hook.id, &message.text);
            HookResult {
                reason: Some(format!("The rule {id} might apply, but {cause}: {text}")),
                ..message.to_result(id)
            }
        }
        _ => HookResult::from_inconclusive_failure(format!("did not run: {cause}")),
    };
    RuleOutcome::Respond(result.into())
}
