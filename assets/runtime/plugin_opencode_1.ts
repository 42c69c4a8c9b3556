import { Sessions, type ToolCall } from "./plugin_opencode_sessions.ts";
import { joinParagraphs, extractText, type Arguments, type Part } from "./plugin_shared.ts";

type MessagePart = Part &
  Partial<ToolCall> & {
    id?: string;
    messageID?: string;
    synthetic?: boolean;
    time?: { end?: number };
    state?: { status: string; input?: unknown; error?: string };
  };
type Prompt = { path: { id: string }; body: { agent?: string; parts: Part[] } };
type Client = {
  tui: { showToast(toast: { body: object }): Promise<unknown> };
  session: {
    abort(session: { path: { id: string } }): Promise<unknown>;
    prompt(prompt: Prompt): Promise<{ data?: { parts: Part[] } }>;
    promptAsync(prompt: Prompt): Promise<unknown>;
  };
};
type BusEvent = {
  type: string;
  properties: {
    sessionID?: string;
    part?: MessagePart;
    info?: { id: string; parentID?: string; agent?: string };
  };
};

function createVersion1Sessions(client: Client, directory: string): Sessions {
  const buildPrompt = (id: string, text: string, agent?: string): Prompt => ({
    path: { id },
    body: { agent, parts: [{ type: "text", text }] },
  });
  return new Sessions({
    directory,
    notifyUser(message) {
      const body = { message, variant: "warning" };
      if (process.argv.includes("run")) console.error(message);
      else client.tui.showToast({ body }).catch(() => {});
    },
    abort: (id) => client.session.abort({ path: { id } }),
    resume: (id, text) => client.session.promptAsync(buildPrompt(id, text)),
    async promptSubagent(id, text, agent) {
      const { data } = await client.session.prompt(buildPrompt(id, text, agent));
      return data && extractText(data.parts);
    },
  });
}

async function onBusEvent(sessions: Sessions, event: BusEvent): Promise<void> {
  const { info, part, sessionID = info?.id ?? "" } = event.properties;
  const payload = { input: event, output: event };
  if (event.type === "session.created" && info?.parentID) {
    sessions.addSubagent(info.id, info.agent);
  } else if (event.type === "session.error") {
    // An aborted turn is not a stop.
    sessions.activeTurns.delete(sessionID);
  } else if (event.type === "session.idle") {
    await sessions.onStop(sessionID, payload);
  } else if (event.type === "session.compacted") {
    await sessions.afterCompaction(sessionID);
  } else if (event.type === "session.deleted") {
    await sessions.endSession(sessionID, payload);
  } else if (part?.type === "text" && part.time?.end && part.sessionID) {
    sessions.lastAssistantMessages.set(part.sessionID, part.text ?? "");
  } else if (part?.state?.status === "error") {
    // OpenCode does not call `tool.execute.after` for a failed tool.
    const { tool = "", sessionID = "", callID = "", state } = part;
    await sessions.onToolFailure({ tool, sessionID, callID }, state.input, state.error);
  }
}

/** The entry point for OpenCode 1. Returns the hook callbacks. */
export async function server(plugin: { client: Client; directory: string }) {
  const sessions = createVersion1Sessions(plugin.client, plugin.directory);
  return {
    async "chat.message"(
      input: { sessionID: string },
      output: { message: { id: string }; parts: MessagePart[] },
    ) {
      const { sessionID } = input;
      const text = await sessions.onPrompt(sessionID, { input, output });
      if (!text) return;
      // The part ID must have OpenCode's format and sort after the user's part.
      const id = (output.parts.at(-1)?.id ?? `prt_${Date.now()}`) + "h";
      const partIds = { id, sessionID, messageID: output.message.id };
      output.parts.push({ type: "text", text, synthetic: true, ...partIds });
    },

    async "experimental.chat.system.transform"(
      input: { sessionID?: string },
      output: { system: string[] },
    ) {
      if (!input.sessionID) return;
      const context = await sessions.getStartContext(input.sessionID);
      if (context) output.system.push(context);
    },

    async "tool.execute.before"(call: ToolCall, output: { args: Arguments }) {
      await sessions.beforeTool(call, output.args);
    },

    async "tool.execute.after"(
      call: ToolCall & { args?: unknown },
      result: { output: string; metadata?: { sessionId?: string } },
    ) {
      const subagentSessionId = call.tool === "task" && result.metadata?.sessionId;
      if (subagentSessionId) {
        const subagentOutput = await sessions.finishTask(subagentSessionId, result.output);
        result.output = joinParagraphs(result.output, subagentOutput);
      }
      const hookOutput = await sessions.afterTool(call, call.args, result);
      if (hookOutput) result.output = joinParagraphs(result.output, hookOutput);
    },

    async "experimental.chat.messages.transform"(
      _input: object,
      output: { messages: { parts: MessagePart[] }[] },
    ) {
      const parts = output.messages.flatMap((message) => message.parts);
      for (const { callID = "", state } of parts) {
        if (state?.status !== "error") continue;
        state.error = await sessions.appendHookOutputToError(callID, state.error);
      }
    },

    async "experimental.session.compacting"(
      input: { sessionID: string },
      output: { context: string[] },
    ) {
      const context = await sessions.beforeCompaction(input.sessionID);
      if (context) output.context.push(context);
    },

    event: ({ event }: { event: BusEvent }) => sessions.trackTask(onBusEvent(sessions, event)),

    dispose: () => sessions.close(),
  };
}
