// The hooks that the tests of every plugin use.
import { buildRecordingHook, buildPrintCommand, buildConditionalPrintCommand } from "./support.mjs";

export const HOOKS = {
  briefing: { event: "session_start", matcher: "startup", run: "echo start-context" },
  reminder: { event: "session_start", matcher: "compact", run: "echo compacted-context" },
  note: { event: "user_prompt_submit", run: "echo prompt-context" },
  gate: {
    event: "user_prompt_submit",
    run: buildConditionalPrintCommand("secret", { decision: "deny", message: "no secrets" }),
  },
  guard: {
    event: "pre_tool_use",
    run: buildConditionalPrintCommand("forbidden", { decision: "deny", message: "not thät" }),
  },
  asks: {
    event: "pre_tool_use",
    run: buildConditionalPrintCommand("needs-approval", {
      hookSpecificOutput: { permissionDecision: "ask", permissionDecisionReason: "sure?" },
    }),
  },
  halts: {
    event: "pre_tool_use",
    run: buildConditionalPrintCommand("fatal", { decision: "block", message: "enough" }),
  },
  pnpm: {
    event: "pre_tool_use",
    run: buildConditionalPrintCommand("'\"npm i'", { rewrite: { command: "pnpm i" } }),
  },
  lint: { event: "post_tool_use", run: "echo lint-failed; exit 1" },
  summary: {
    event: "pre_compact",
    run: buildPrintCommand({ decision: "additionalContext", context: "keep-this" }),
  },
  tests: { event: "stop", run: "[ -e tested ] || { touch tested; echo tests-failed; exit 1; }" },
  calls: buildRecordingHook("pre_tool_use", "calls"),
  stops: buildRecordingHook("stop", "stops"),
  ends: buildRecordingHook("session_end", "ends"),
};
