//! Sets the `HOOK_*` environment variables of a hook's process.

use std::cell::OnceCell;
use std::env;
use std::process::Command;

use crate::base::hash::sha256_hex;
use crate::base::limits;
use crate::protocol::route_table::CompiledHook;
use crate::protocol::{Decision, HookResult, Protocol};
use crate::runtime::request::arguments::ToolArguments;
use crate::runtime::request::call::HookCall;
use crate::runtime::settings::RuntimeSettings;

const MAX_COMMAND_VARIABLE_BYTES: usize = cfg_select! {
    windows => limits::MAX_COMMAND_BYTES_WINDOWS,
    _ => limits::MAX_COMMAND_BYTES_UNIX,
};
/// Identifies the hooks among a process's ancestors. An agent that a hook starts passes it to its own hooks.
const ANCESTORS_VARIABLE: &str = "HOOK_ANCESTORS";
/// Limits the agents that different hooks start inside each other, whose number grows factorially.
const MAX_ANCESTOR_COUNT: usize = 3;

pub(super) struct HookEnvironment<'e> {
    call: &'e HookCall<'e>,
    arguments: &'e ToolArguments<'e>,
    settings: &'e RuntimeSettings,
    shell_command: OnceCell<Option<String>>,
}

impl<'e> HookEnvironment<'e> {
    pub fn new(
        call: &'e HookCall<'e>,
        arguments: &'e ToolArguments<'e>,
        settings: &'e RuntimeSettings,
    ) -> Self {
        Self {
            call,
            arguments,
            settings,
            shell_command: OnceCell::new(),
        }
    }

    fn get_shell_command(&self) -> Option<&str> {
        let read_command = || match self.call.subject.primary_kind() {
            Some("shell") => Some(self.arguments.get_shell_command()?.replace('\0', "")),
            _ => None,
        };
        self.shell_command.get_or_init(read_command).as_deref()
    }

    /// Sets the variables of `command`. The error is the reason that `hook` must not start.
    pub fn set_variables(
        &self,
        command: &mut Command,
        hook: &CompiledHook,
    ) -> Result<(), &'static str> {
        let call = self.call;
        command
            .env(ANCESTORS_VARIABLE, self.extend_ancestors(hook)?)
            .env("HOOK_AGENT", call.agent)
            .env("HOOK_EVENT", call.event.as_str())
            .env("HOOK_TOOL", call.subject.primary_kind().unwrap_or_default())
            .env("HOOK_PROJECT", call.project_root)
            .env("HOOK_SETTINGS", self.settings.to_json_for(hook.is_local))
            .env_remove("HOOK_COMMAND")
            .env_remove("HOOK_TRIAL")
            .envs(call.is_trial.then_some(("HOOK_TRIAL", "1")));
        // Claude Code's protocol has no such variable, so its hooks read a long command from the payload.
        if let Some(text) = self.get_shell_command()
            && (text.len() <= MAX_COMMAND_VARIABLE_BYTES || !uses_claude_protocol(hook))
        {
            let end = text.floor_char_boundary(MAX_COMMAND_VARIABLE_BYTES);
            command.env("HOOK_COMMAND", &text[..end]);
        }
        Ok(())
    }

    /// Returns the value of [`ANCESTORS_VARIABLE`] for a process of `hook`.
    fn extend_ancestors(&self, hook: &CompiledHook) -> Result<String, &'static str> {
        let call = self.call;
        let repository = call.location.get_repository().display();
        let digest = sha256_hex(format!("{repository} {} {}", call.event, hook.id).as_bytes());
        let inherited = env::var(ANCESTORS_VARIABLE).unwrap_or_default();
        let mut ancestors: Vec<&str> = inherited.split_whitespace().collect();
        if ancestors.contains(&&digest[..16]) {
            return Err("it started this agent, and would recurse");
        }
        if ancestors.len() >= MAX_ANCESTOR_COUNT {
            return Err("hooks have started too many nested agents");
        }
        ancestors.push(&digest[..16]);
        Ok(ancestors.join(" "))
    }

    /// Makes `result` inconclusive if `hook` got only the start of the command and did not deny it. Whether
    /// the hook read the variable is unknown, because any program that it starts may do so.
    pub fn reject_result_for_truncated_command(
        &self,
        hook: &CompiledHook,
        result: &mut HookResult,
    ) {
        let length = self.get_shell_command().map_or(0, str::len);
        if length <= MAX_COMMAND_VARIABLE_BYTES
            || uses_claude_protocol(hook)
            || result.decision >= Decision::Deny
        {
            return;
        }
        *result = HookResult {
            decision: result.decision,
            reason: result.reason.take(),
            context: result.context.take(),
            ..HookResult::from_inconclusive_failure(format!(
                "may have checked only the first {MAX_COMMAND_VARIABLE_BYTES} bytes: the command is too \
                 long for HOOK_COMMAND"
            ))
        };
    }
}

fn uses_claude_protocol(hook: &CompiledHook) -> bool {
    matches!(hook.protocol, Protocol::Claude(_))
}
