"""All checks, keyed by their `--check` value."""

from collections.abc import Callable
from dataclasses import dataclass

from harness.scenario import Scenario

from . import (
    agent_specific,
    changed_files,
    decisions,
    events,
    guards,
    inline_hooks,
    locations,
    program,
    rules,
    scopes,
    subagents,
    tools,
)


@dataclass(frozen=True)
class Check:
    run: Callable[[Scenario], None]
    agent_keys: tuple[str, ...] = ()  # empty means all agents


CHECKS = {
    "events": Check(events.check_events),
    "handler-failures": Check(events.check_handler_failures),
    "deny-tool": Check(decisions.check_deny_tool),
    "ask": Check(decisions.check_ask),
    "deny-stop": Check(decisions.check_deny_stop),
    "reject-prompt": Check(decisions.check_reject_prompt),
    "reject-start": Check(decisions.check_reject_start),
    "block-tool": Check(decisions.check_block_tool),
    "permission": Check(decisions.check_permission),
    "tools": Check(tools.check_tools),
    "inline-hooks": Check(inline_hooks.check_inline_hooks),
    "rules": Check(rules.check_rules),
    "ask-rule": Check(rules.check_ask_rule),
    "changed-files": Check(changed_files.check_changed_files),
    "long-context": Check(inline_hooks.check_long_context),
    "grant": Check(inline_hooks.check_grant),
    "compaction": Check(inline_hooks.check_compaction),
    "scopes": Check(scopes.check_scopes),
    "global-guard": Check(scopes.check_global_guard),
    "shared": Check(scopes.check_shared_hooks),
    "subagents": Check(subagents.check_subagents),
    "guards": Check(guards.check_guards),
    "reviewer": Check(guards.check_reviewer),
    "phases": Check(guards.check_phases),
    "subdirectory": Check(locations.check_subdirectory, agent_keys=("codex", "copilot", "droid", "opencode")),
    "worktree": Check(locations.check_worktree),
    "fresh-clone": Check(locations.check_fresh_clone),
    "local-worktree": Check(locations.check_local_worktree),
    "missing-program": Check(program.check_missing_program),
    "optional-program": Check(program.check_optional_program),
    "pulled-command": Check(program.check_pulled_command),
    "launcher": Check(locations.check_launcher),
    "python-fallback": Check(locations.check_python_fallback),
    "specify-removed": Check(locations.check_specify_removed),
    "disabled": Check(locations.check_disabled_extensions),
    "executable-bit": Check(locations.check_executable_bit),
    "doctor": Check(agent_specific.check_doctor),
    "qwen-approval": Check(agent_specific.check_qwen_approval, agent_keys=("qwen",)),
    "with-claude": Check(agent_specific.check_with_claude, agent_keys=("copilot",)),
    "only-claude": Check(agent_specific.check_only_claude, agent_keys=("copilot",)),
    "slow-session-end": Check(agent_specific.check_slow_session_end, agent_keys=("claude", "codex", "vibe")),
    "slow-stop": Check(agent_specific.check_slow_stop, agent_keys=("opencode",)),
    "approval": Check(agent_specific.check_codex_approval, agent_keys=("codex",)),
}
