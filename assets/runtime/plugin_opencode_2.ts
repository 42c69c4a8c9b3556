import { server } from "./plugin_opencode_1.ts";
import { Sessions } from "./plugin_opencode_sessions.ts";
import { SETUP, extractText, type Arguments, type Part } from "./plugin_shared.ts";

type SessionReference = { sessionID: string };
type ToolResultPart = Part & {
  id?: string;
  result?: { type: string; value?: { error?: { message?: string } } };
};
type Request = SessionReference & {
  system: Part[];
  messages: { content: ToolResultPart[] | string }[];
};
type Execution = SessionReference & {
  tool: string;
  id: string;
  input: Arguments;
  result?: {
    content?: Part[] | string;
    metadata?: Partial<SessionReference> & { status?: string };
  };
  error?: { message: string };
};
type Submission = SessionReference & { prompt: { text: string } };
type StreamEvent = { type: string; data?: Partial<SessionReference> & { text?: string } };
type Hook = <Event>(name: string, hook: (event: Event) => Promise<void>) => Promise<unknown>;
type Context = {
  location: { directory: string };
  event: { subscribe(): AsyncIterable<StreamEvent> };
  tool?: { hook?: Hook };
  session: {
    hook: Hook;
    get(session: SessionReference): Promise<{ parentID?: string; agent?: string }>;
    context(session: SessionReference): Promise<{ content?: Part[] }[]>;
    interrupt(session: SessionReference): Promise<unknown>;
    synthetic(
      message: SessionReference & { text: string; description: string; resume: boolean },
    ): Promise<unknown>;
    wait(session: SessionReference): Promise<unknown>;
  };
};

// Version 2 has no toast API for plugins. A notice is sent as the description of a synthetic message
// with this text, and `dropNotices` removes that message from every model request.
const NOTICE_PLACEHOLDER = "hookboard told the user about a hook.";

function dropNotices(request: Request): void {
  request.messages = request.messages.filter(
    ({ content }) =>
      (typeof content === "string" ? content : extractText(content)) !== NOTICE_PLACEHOLDER,
  );
}

function createVersion2Sessions({ session, location }: Context): Sessions {
  const resume = (sessionID: string, text: string) =>
    session.synthetic({ sessionID, text, description: text, resume: true });
  return new Sessions({
    directory: location.directory,
    notifyUser(text, sessionID) {
      const message = { sessionID, text: NOTICE_PLACEHOLDER, description: text, resume: false };
      session.synthetic(message).catch(() => console.error(text));
    },
    // `interrupt` waits for the running hook, so awaiting it here would deadlock.
    abort: async (sessionID) => void session.interrupt({ sessionID }).catch(() => {}),
    resume,
    async promptSubagent(sessionID, text) {
      await resume(sessionID, text);
      await session.wait({ sessionID });
      const messages = await session.context({ sessionID });
      return extractText(messages.findLast((message) => message.content)?.content ?? []);
    },
  });
}

async function onStreamEvent(sessions: Sessions, event: StreamEvent): Promise<void> {
  const { sessionID = "", text = "" } = event.data ?? {};
  const payload = { input: { type: event.type, properties: event.data } };
  // The stream also contains events of other projects' sessions.
  if (!sessions.startResponses.has(sessionID)) return;
  if (event.type === "session.text.ended") {
    sessions.lastAssistantMessages.set(sessionID, text);
  } else if (event.type === "session.execution.succeeded") {
    await sessions.onStop(sessionID, payload);
  } else if (event.type === "session.compaction.failed") {
    sessions.compactedSessions.delete(sessionID);
  } else if (event.type === "session.deleted") {
    await sessions.endSession(sessionID, payload);
  }
}

async function afterExecution(sessions: Sessions, event: Execution): Promise<void> {
  const call = { tool: event.tool, sessionID: event.sessionID, callID: event.id };
  if (!event.result) return sessions.onToolFailure(call, event.input, event.error?.message);
  const { content = [], metadata } = event.result;
  const parts = typeof content === "string" ? [{ type: "text", text: content }] : [...content];
  const originalPartCount = parts.length;
  if (event.tool === "subagent" && metadata?.sessionID && metadata.status === "completed") {
    const text = await sessions.finishTask(metadata.sessionID, extractText(parts));
    if (text) parts.push({ type: "text", text });
  }
  const output = { output: extractText(parts), metadata };
  const text = await sessions.afterTool(call, event.input, output);
  if (text) parts.push({ type: "text", text });
  if (parts.length > originalPartCount) event.result = { ...event.result, content: parts };
}

async function beforeRequest(sessions: Sessions, request: Request): Promise<void> {
  const text = await sessions.getStartContext(request.sessionID);
  if (text) request.system.push({ type: "text", text });
  dropNotices(request);
  for (const { content } of request.messages) {
    if (typeof content === "string") continue;
    for (const { id = "", result } of content) {
      const error = result?.type === "error" && result.value?.error;
      if (error) error.message = await sessions.appendHookOutputToError(id, error.message);
    }
  }
}

/** The entry point for OpenCode 2. Version 1 also calls it, with a context that has no tool hooks. */
async function setup(context: Context) {
  const { session, tool } = context;
  if (!tool?.hook) return undefined;
  const sessions = createVersion2Sessions(context);

  /** A resumed subagent sends no prompt, so any hook may be the first to receive `sessionID`. */
  async function registerSession(sessionID: string): Promise<void> {
    if (sessions.startResponses.has(sessionID) || sessions.subagents.has(sessionID)) return;
    const info = await session.get({ sessionID }).catch(() => undefined);
    if (info?.parentID) sessions.addSubagent(sessionID, info.agent);
  }

  await session.hook("prompt", async ({ sessionID, prompt }: Submission) => {
    await registerSession(sessionID);
    const output = { parts: [{ type: "text", text: prompt.text }] };
    const promptContext = await sessions.onPrompt(sessionID, { output });
    if (promptContext) prompt.text += "\n\n" + promptContext;
  });
  await session.hook("context", async (request: Request) => {
    await registerSession(request.sessionID);
    // The compaction's end event would arrive too late for this request.
    if (sessions.compactedSessions.delete(request.sessionID)) {
      await sessions.afterCompaction(request.sessionID);
    }
    await beforeRequest(sessions, request);
  });
  await session.hook("compaction", async (request: Request) => {
    sessions.compactedSessions.add(request.sessionID);
    dropNotices(request);
    const text = await sessions.beforeCompaction(request.sessionID);
    if (text) request.system.push({ type: "text", text });
  });
  await tool.hook("execute.before", async (event: Execution) => {
    const call = { tool: event.tool, sessionID: event.sessionID, callID: event.id };
    await sessions.beforeTool(call, event.input);
  });
  await tool.hook("execute.after", (event: Execution) => afterExecution(sessions, event));

  async function consumeEvents(): Promise<void> {
    for await (const event of context.event.subscribe()) {
      void sessions.trackTask(onStreamEvent(sessions, event));
    }
  }
  // The stream ends in an error when the plugin is unloaded.
  consumeEvents().catch(() => {});
  return () => sessions.close();
}

export default { id: SETUP.id, server, setup };
