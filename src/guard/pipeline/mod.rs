//! pipeline-guard: enforces the order and the roles of subagents.

mod imports;
mod network;
mod roles;
mod settings;
mod state;

use std::path::Path;

use super::keyword_filter::{self, KeywordFilter};
use super::policy::Policy;
use super::violation::Violation;
use super::{Guard, GuardContext, GuardOutcome, hook_files};
use crate::agents;
use crate::base::Result;
use crate::protocol::Event;
use crate::shell::write_target::WriteTarget;
use crate::shell::{CallEffects, ExecutionHost};
use state::{PhaseProgress, PipelineState};

pub use settings::{POLICY_KEYS, PipelineGuardSettings};

pub struct PipelineGuard {
    policy: Policy,
    settings: PipelineGuardSettings,
}

impl PipelineGuard {
    pub fn new(policy: Policy) -> Result<Self> {
        let settings = PipelineGuardSettings::from_policy(&policy)?;
        Ok(Self { policy, settings })
    }

    /// Analyzes the call and drops the commands that run in a container or on another host. Only the local
    /// command that starts them is subject to the policy.
    fn analyze_local_effects(
        &self,
        context: &GuardContext<'_>,
    ) -> std::result::Result<CallEffects, Violation> {
        let effects = CallEffects::from_call(
            &context.call,
            &context.path_context,
            &self.settings.wrappers,
        );
        let mut effects = effects.map_err(Violation::from_analysis_error)?;
        effects
            .commands
            .retain(|command| command.host == ExecutionHost::Local);
        Ok(effects)
    }

    fn check_tool_call(
        &self,
        context: &GuardContext<'_>,
        state: &PipelineState<'_>,
    ) -> Option<Violation> {
        let effects = match self.analyze_local_effects(context) {
            Ok(effects) => effects,
            Err(violation) => return Some(violation),
        };
        let (settings, path_context) = (&self.settings, &context.path_context);
        let targets = WriteTarget::collect_local(&effects, path_context);
        let build_filter = || self.build_keyword_filter(&path_context.root);
        let violation = hook_files::check_hook_files(path_context, &effects, &targets)
            .or_else(|| roles::check_phase_order(settings, &context.call, state))
            .or_else(|| roles::check_role(settings, context, &effects, &targets))
            .or_else(|| imports::check_imports(settings, context, &targets))
            .or_else(|| network::check_network_commands(settings, path_context, &effects))
            .or_else(|| {
                Violation::check_unparsed_text(
                    &effects,
                    &context.call.subagent,
                    &path_context.root,
                    build_filter,
                )
            })?;
        if settings.audit {
            // A failure to write the audit log must not replace the violation.
            let _ = state.append_audit_entry(&effects, Some(&violation.rule));
        }
        Some(violation)
    }

    fn record_progress(
        &self,
        state: &PipelineState<'_>,
        name: &str,
        progress: PhaseProgress,
    ) -> Result<()> {
        if self.settings.phases.iter().any(|phase| phase == name) {
            state.write_progress(name, progress)?;
        }
        Ok(())
    }

    fn handle_post_tool_use(
        &self,
        context: &GuardContext<'_>,
        state: &PipelineState<'_>,
    ) -> Result<()> {
        // On agents without subagent events, the phase ends when the task call returns.
        let name = context.call.get_task_subagent();
        let has_succeeded =
            context.call.tool_kind == "task" && !context.call.fields.is_any_set("error toolError");
        if has_succeeded && state.read_progress(&name) != Some(PhaseProgress::Running) {
            self.record_progress(state, &name, PhaseProgress::Finished)?;
        }
        if self.settings.audit {
            state.append_audit_entry(
                &self.analyze_local_effects(context).unwrap_or_default(),
                None,
            )?;
        }
        Ok(())
    }

    fn check_subagent_stop(&self, context: &GuardContext<'_>) -> Option<Violation> {
        let fields = &context.call.fields;
        let message: Option<String> = fields.get_first("lastAssistantMessage summary response");
        // A stop without a message is blocked only once, because an agent version that never sends a message
        // could not comply.
        let is_message_required = agents::find_properties(&fields.get_text("agent"))
            .is_some_and(|agent| agent.sends_last_message)
            && !fields.is_any_set("stopHookActive");
        if message.is_none() && !is_message_required {
            return None;
        }
        roles::check_verdict(
            &self.settings,
            &context.call.subagent,
            &message.unwrap_or_default(),
        )
    }
}

impl Guard for PipelineGuard {
    fn policy(&self) -> &Policy {
        &self.policy
    }

    fn handle_event(&self, hook_event: Event, context: &GuardContext<'_>) -> Result<GuardOutcome> {
        let state = PipelineState::new(context);
        let subagent = &context.call.subagent;
        let violation = match hook_event {
            Event::PreToolUse => self.check_tool_call(context, &state),
            Event::PostToolUse => {
                self.handle_post_tool_use(context, &state)?;
                None
            }
            Event::SubagentStart => {
                self.record_progress(&state, subagent, PhaseProgress::Running)?;
                return Ok(self
                    .settings
                    .describe_role(subagent)
                    .map_or(GuardOutcome::Pass, GuardOutcome::Context));
            }
            Event::SubagentStop => {
                // Record this first, so that the phase ends even if the limit on blocked stops is reached.
                let record_result = self.record_progress(&state, subagent, PhaseProgress::Finished);
                let violation = self.check_subagent_stop(context);
                if violation.is_none() {
                    record_result?;
                }
                violation
            }
            _ => {
                return Ok(GuardOutcome::Context(
                    self.format_session_context(&context.path_context.root),
                ));
            }
        };
        Ok(violation.map_or(GuardOutcome::Pass, GuardOutcome::Violation))
    }

    fn format_session_context(&self, _root: &Path) -> String {
        let file = self.policy.file.as_deref().unwrap_or_default();
        let mut lines = vec![format!("the settings in {file} are valid.")];
        lines.extend(self.describe_rules());
        lines.join("\n")
    }

    fn describe_rules(&self) -> Vec<String> {
        let settings = &self.settings;
        let mut lines = Vec::new();
        if !settings.phases.is_empty() {
            lines.push(format!(
                "These subagents run in order: {}.",
                settings.phases.join(", ")
            ));
        }
        lines.extend(
            settings
                .list_subagents()
                .into_iter()
                .filter_map(|name| settings.describe_role(name)),
        );
        for (pattern, modules) in &settings.forbidden_imports {
            lines.push(format!(
                "Code in {pattern} may not import {}.",
                modules.join(", ")
            ));
        }
        if !settings.network_commands.is_empty() {
            let programs = settings.network_commands.join(", ");
            lines.push(format!(
                "{programs} may connect only to: {}.",
                settings.format_allowed_hosts()
            ));
        }
        lines
    }

    fn build_keyword_filter(&self, root: &Path) -> KeywordFilter {
        let settings = &self.settings;
        let mut builder = keyword_filter::KeywordFilterBuilder::new(root);
        // The fallback does not track finished phases, so it denies every phase except the first.
        for phase in settings.phases.iter().skip(1) {
            builder.add_forbidden_task("phases", phase);
        }
        for (pattern, modules) in &settings.forbidden_imports {
            builder.add_forbidden_imports("forbidden_imports", pattern, modules);
        }
        builder.add_commands_with_term(
            "network_commands",
            &settings.network_commands,
            &network::build_allowed_hosts_term(settings),
        );
        for name in &settings.read_only {
            builder.set_subagent(name);
            builder.add_write_scope("read_only", &[]);
            builder.add_policy_commands("read_only", &settings.read_only_forbids);
        }
        for (name, scope) in &settings.scopes {
            builder.set_subagent(name);
            builder.add_write_scope("scopes", scope);
        }
        builder.build(true)
    }
}
