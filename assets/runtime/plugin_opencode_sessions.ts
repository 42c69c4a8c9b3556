import {
  joinParagraphs,
  runHooks,
  replaceArguments,
  type Arguments,
  type HookResponse,
} from "./plugin_shared.ts";

/** The operations that OpenCode 1 and 2 implement differently. */
export type Host = {
  directory: string;
  notifyUser(message: string, sessionId: string): void;
  abort(sessionId: string): Promise<unknown>;
  /** Continues the main agent's turn with `text`. */
  resume(sessionId: string, text: string): Promise<unknown>;
  /** Continues a subagent's turn with `text`, and returns its next message. */
  promptSubagent(sessionId: string, text: string, agent?: string): Promise<string | undefined>;
};
export type ToolCall = { tool: string; sessionID: string; callID: string };

/** Translates OpenCode's session activity into hook events. Payloads always use version 1's format. */
export class Sessions {
  host: Host;
  subagents = new Map<string, { type?: string; hasStarted: boolean }>();
  // The session_start response of each open session.
  startResponses = new Map<string, Promise<HookResponse>>();
  activeTurns = new Set<string>();
  compactedSessions = new Set<string>();
  lastAssistantMessages = new Map<string, string>();
  // Keyed by call ID: context to append to the tool's result, and hook responses to failed calls.
  pendingContext = new Map<string, string>();
  failureResponses = new Map<string, Promise<HookResponse>>();
  // OpenCode does not await its event listeners, so `close` awaits these promises.
  pendingTasks = new Set<Promise<unknown>>();

  constructor(host: Host) {
    this.host = host;
  }

  async dispatchEvent(event: string, sessionId: string, payload: object): Promise<HookResponse> {
    const subagent = this.subagents.get(sessionId);
    const subagentFields = subagent && { subagent: subagent.type, subagentId: sessionId };
    const input = { sessionID: sessionId };
    const commonFields = { input, output: {}, cwd: this.host.directory, ...subagentFields };
    const response = await runHooks(event, { ...commonFields, ...payload });
    if (response.notice) this.host.notifyUser(response.notice, sessionId);
    if (response.halt) {
      this.activeTurns.delete(sessionId);
      this.host.notifyUser(response.deny ?? "", sessionId);
      await this.host.abort(sessionId).catch(() => {});
    }
    return response;
  }

  addSubagent(sessionId: string, type?: string): void {
    if (this.subagents.has(sessionId)) return;
    this.subagents.set(sessionId, { type, hasStarted: false });
  }

  startSession(sessionId: string, source: string): Promise<HookResponse> {
    const startResponse = this.dispatchEvent("session_start", sessionId, { source });
    this.startResponses.set(sessionId, startResponse);
    return startResponse;
  }

  /** Called for each request, because OpenCode rebuilds the system prompt each time. */
  async getStartContext(sessionId: string): Promise<string | undefined> {
    if (this.subagents.has(sessionId)) return undefined;
    const startResponse =
      this.startResponses.get(sessionId) ?? this.startSession(sessionId, "startup");
    return (await startResponse).context;
  }

  /** Returns the context for a prompt, or throws if a hook denies it. */
  async onPrompt(sessionId: string, payload: object): Promise<string | undefined> {
    const subagent = this.subagents.get(sessionId);
    if (subagent?.hasStarted) return undefined;
    if (subagent) subagent.hasStarted = true;
    await this.getStartContext(sessionId);
    const event = subagent ? "subagent_start" : "user_prompt_submit";
    const { context, deny } = await this.dispatchEvent(event, sessionId, payload);
    if (deny) {
      this.host.notifyUser(deny, sessionId);
      throw new Error(deny);
    }
    if (!subagent) this.activeTurns.add(sessionId);
    return context;
  }

  /** Throws to deny the call. */
  async beforeTool(call: ToolCall, args: Arguments): Promise<void> {
    const payload = { input: call, output: { args } };
    const response = await this.dispatchEvent("pre_tool_use", call.sessionID, payload);
    if (response.deny) {
      // OpenCode reports the exception as a tool failure. No tool ran, so skip post_tool_use.
      this.failureResponses.set(call.callID, Promise.resolve({}));
      throw new Error(joinParagraphs(response.deny, response.context));
    }
    if (response.rewrite) replaceArguments(args, response.rewrite);
    if (response.context) this.pendingContext.set(call.callID, response.context);
  }

  /** Returns the text to append to the tool's result. */
  async afterTool(call: ToolCall, args: unknown, output: object): Promise<string> {
    const payload = { input: { ...call, args }, output };
    const response = await this.dispatchEvent("post_tool_use", call.sessionID, payload);
    const context = this.pendingContext.get(call.callID);
    this.pendingContext.delete(call.callID);
    return joinParagraphs(context, response.context, response.deny);
  }

  async onToolFailure(call: ToolCall, args: unknown, error?: string): Promise<void> {
    if (this.failureResponses.has(call.callID)) return;
    const payload = { input: { ...call, args }, output: { error }, error };
    const response = this.dispatchEvent("post_tool_use", call.sessionID, payload);
    this.failureResponses.set(call.callID, response);
    await response;
  }

  /** A stored error is immutable, so the hook output is appended to it in each request. */
  async appendHookOutputToError(callID: string, error = ""): Promise<string> {
    const response = await this.failureResponses.get(callID);
    const appendedText = joinParagraphs(
      this.pendingContext.get(callID),
      response?.context,
      response?.deny,
    );
    return error.endsWith(appendedText) ? error : joinParagraphs(error, appendedText);
  }

  /** Returns the subagent's additional output after denied stops. The runner limits the iterations. */
  async finishTask(sessionId: string, lastMessage: string): Promise<string> {
    const subagent = this.subagents.get(sessionId);
    if (!subagent) return "";
    let appendedText = "";
    for (;;) {
      const payload = { last_assistant_message: joinParagraphs(lastMessage, appendedText) };
      const { deny } = await this.dispatchEvent("subagent_stop", sessionId, payload);
      if (!deny) return appendedText;
      const pendingMessage = this.host.promptSubagent(sessionId, deny, subagent.type);
      const nextMessage = await pendingMessage.catch(() => undefined);
      if (nextMessage === undefined) return appendedText;
      appendedText = joinParagraphs(appendedText, nextMessage);
    }
  }

  async onStop(sessionId: string, payload: object): Promise<void> {
    if (!this.activeTurns.delete(sessionId)) return;
    const messageFields = { last_assistant_message: this.lastAssistantMessages.get(sessionId) };
    const { deny } = await this.dispatchEvent("stop", sessionId, { ...payload, ...messageFields });
    if (!deny) return;
    this.activeTurns.add(sessionId);
    await this.host.resume(sessionId, deny);
  }

  async beforeCompaction(sessionId: string): Promise<string | undefined> {
    return (await this.dispatchEvent("pre_compact", sessionId, {})).context;
  }

  async afterCompaction(sessionId: string): Promise<void> {
    if (!this.subagents.has(sessionId)) await this.startSession(sessionId, "compact");
  }

  async endSession(sessionId: string, payload: object): Promise<void> {
    if (this.startResponses.delete(sessionId))
      await this.dispatchEvent("session_end", sessionId, payload);
    this.subagents.delete(sessionId);
    this.lastAssistantMessages.delete(sessionId);
  }

  /** Registers a `task` that OpenCode does not await, and logs its error. */
  async trackTask(task: Promise<void>): Promise<void> {
    const handledTask = task.catch((error) => console.error("hookboard:", error));
    this.pendingTasks.add(handledTask);
    await handledTask;
    this.pendingTasks.delete(handledTask);
  }

  async close(): Promise<void> {
    await Promise.all(this.pendingTasks);
    const endPromises = [...this.startResponses.keys()].map((sessionID) =>
      this.endSession(sessionID, { input: { sessionID, reason: "exit" } }),
    );
    await Promise.all(endPromises);
  }
}
