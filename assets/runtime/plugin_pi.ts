import {
  joinParagraphs,
  runHooks,
  replaceArguments,
  extractText,
  type Arguments,
  type Part,
  type HookResponse,
} from "./plugin_shared.ts";

type Context = {
  cwd: string;
  hasUI: boolean;
  ui: {
    notify(message: string, level: string): void;
    confirm(title: string, message: string): Promise<boolean>;
  };
  sessionManager: { getSessionId(): string };
  abort(): void;
};
type Pi = {
  on<Event>(name: string, handler: (event: Event, context: Context) => unknown): void;
  sendMessage(message: object, options?: object): void;
};
type ToolCall = { toolName: string; toolCallId: string; input: Arguments };
type ToolResult = ToolCall & { content: Part[]; isError: boolean };
type BeforeSettleEvent = { outcome: string; entries: object[] };

// Maps Pi's session_start reasons to the source names that matchers use.
const START_SOURCES: Record<string, string> = { new: "clear", fork: "resume" };

function notifyUser(context: Context, message: string): void {
  if (context.hasUI) context.ui.notify(message, "warning");
  else console.error(message);
}

async function dispatchEvent(
  event: string,
  context: Context,
  fields: object,
): Promise<HookResponse> {
  const sessionId = context.sessionManager.getSessionId();
  const response = await runHooks(event, { sessionId, cwd: context.cwd, ...fields });
  if (response.notice) notifyUser(context, response.notice);
  if (response.halt) {
    notifyUser(context, response.deny ?? "");
    context.abort();
  }
  return response;
}

/** Pi strips a leading @ from a path, so the hooks must receive the path without it. */
function normalizeToolCall({ toolName, toolCallId, input }: ToolCall): ToolCall {
  if (typeof input.path === "string" && input.path.startsWith("@")) {
    input = { ...input, path: input.path.slice(1) };
  }
  return { toolName, toolCallId, input };
}

function buildCustomMessage(content: string, display = false) {
  return { customType: "hookboard", content, display };
}

export default function (pi: Pi): void {
  // Context to deliver with the next agent run, and with each tool result (keyed by call ID).
  let pendingRunContext = "";
  const pendingToolContext = new Map<string, string>();
  let lastAssistantMessage = "";

  pi.on("session_start", async ({ reason }: { reason: string }, context) => {
    if (reason === "reload") return;
    const source = START_SOURCES[reason] ?? reason;
    pendingRunContext = joinParagraphs(
      (await dispatchEvent("session_start", context, { source })).context,
    );
  });

  pi.on(
    "input",
    async (input: { text: string; source: string; streamingBehavior?: string }, context) => {
      if (input.source === "extension") return undefined;
      const response = await dispatchEvent("user_prompt_submit", context, { prompt: input.text });
      if (response.deny) {
        notifyUser(context, response.deny);
        return { action: "handled" };
      }
      // A prompt submitted during a run does not start a new run.
      const deliverAs = input.streamingBehavior;
      if (response.context && deliverAs)
        pi.sendMessage(buildCustomMessage(response.context), { deliverAs });
      else pendingRunContext = joinParagraphs(pendingRunContext, response.context);
      return undefined;
    },
  );

  pi.on("before_agent_start", () => {
    const content = pendingRunContext;
    pendingRunContext = "";
    return content ? { message: buildCustomMessage(content) } : undefined;
  });

  pi.on("tool_call", async (call: ToolCall, context) => {
    const response = await dispatchEvent("pre_tool_use", context, normalizeToolCall(call));
    let denyReason = response.deny;
    if (response.ask && !denyReason) {
      const isAllowed =
        context.hasUI && (await context.ui.confirm("Allow this call?", response.ask));
      if (!isAllowed) denyReason = response.ask;
    }
    if (denyReason) return { block: true, reason: joinParagraphs(denyReason, response.context) };
    if (response.rewrite) replaceArguments(call.input, response.rewrite);
    if (response.context) pendingToolContext.set(call.toolCallId, response.context);
    return undefined;
  });

  pi.on("tool_result", async (result: ToolResult, context) => {
    const output = extractText(result.content);
    const outcome = result.isError ? { error: output } : { output };
    const response = await dispatchEvent("post_tool_use", context, {
      ...normalizeToolCall(result),
      ...outcome,
    });
    const text = joinParagraphs(
      pendingToolContext.get(result.toolCallId),
      response.context,
      response.deny,
    );
    pendingToolContext.delete(result.toolCallId);
    return text ? { content: [...result.content, { type: "text", text }] } : undefined;
  });

  pi.on("message_end", ({ message }: { message: { role: string; content: Part[] } }) => {
    if (message.role === "assistant") lastAssistantMessage = extractText(message.content);
  });

  pi.on("agent_before_settle", async ({ outcome, entries }: BeforeSettleEvent, context) => {
    if (outcome !== "completed") return undefined;
    const { deny } = await dispatchEvent("stop", context, { lastAssistantMessage });
    if (!deny) return undefined;
    const entry = { type: "custom_message", ...buildCustomMessage(deny, true) };
    return { entries: [...entries, entry], continue: true };
  });

  pi.on("session_before_compact", async ({ reason }: { reason: string }, context) => {
    await dispatchEvent("pre_compact", context, {
      trigger: reason === "manual" ? "manual" : "auto",
    });
  });

  pi.on("session_compact", async (_event, context) => {
    const response = await dispatchEvent("session_start", context, { source: "compact" });
    if (response.context) pi.sendMessage(buildCustomMessage(response.context));
  });

  pi.on("session_shutdown", async ({ reason }: { reason: string }, context) => {
    if (reason !== "reload") await dispatchEvent("session_end", context, { reason });
  });
}
