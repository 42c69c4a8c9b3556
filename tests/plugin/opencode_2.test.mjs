import assert from "node:assert/strict";
import { EventEmitter, on, once } from "node:events";
import { test } from "node:test";
import { HOOKS } from "./hooks.mjs";
import { loadPlugin, buildPrintCommand } from "./support.mjs";

const sessionID = "ses_1";
const plugin = await loadPlugin("opencode", {
  ...HOOKS,
  verdict: {
    event: "subagent_stop",
    subagent: "reviewer",
    run: `grep -q VERDICT || ${buildPrintCommand({ decision: "deny", message: "give a verdict" })}`,
  },
});

async function createHost() {
  const hooks = {};
  const bus = new EventEmitter();
  const observed = { interrupted: [], sent: [] };
  const hook = async (name, callback) => (hooks[name] = callback);
  const close = await plugin.module.default.setup({
    location: { directory: plugin.root },
    event: {
      async *subscribe() {
        for await (const [event] of on(bus, "event")) yield event;
      },
    },
    tool: { hook },
    session: {
      hook,
      get: async (session) =>
        session.sessionID === sessionID ? {} : { parentID: sessionID, agent: "reviewer" },
      interrupt: async (session) => observed.interrupted.push(session.sessionID),
      async synthetic(message) {
        observed.sent.push(message);
        bus.emit("sent");
      },
      wait: async () => {},
      context: async () => [{ content: [{ type: "text", text: "VERDICT" }] }, {}],
    },
  });
  /** Runs the hook `name`, and returns the mutated event. */
  async function emit(name, fields) {
    const event = { sessionID, ...fields };
    await hooks[name](event);
    return event;
  }
  return {
    bus,
    observed,
    close,
    emit,
    callShell: (command) =>
      emit("execute.before", { tool: "shell", id: command, input: { command } }),
    sendRequest: (messages = []) => emit("context", { system: [], messages }),
    publish: (type, data) => bus.emit("event", { type, data: { sessionID, ...data } }),
  };
}

test("prompt, context and compaction hooks add context, and a denied prompt throws", async () => {
  const host = await createHost();
  const { prompt } = await host.emit("prompt", { prompt: { text: "hello" } });
  assert.equal(prompt.text, "hello\n\nprompt-context");
  assert.deepEqual((await host.sendRequest()).system, [{ type: "text", text: "start-context" }]);
  assert.deepEqual((await host.emit("compaction", { system: [], messages: [] })).system, [
    { type: "text", text: "keep-this" },
  ]);
  assert.equal((await host.sendRequest()).system[0].text, "compacted-context");
  await assert.rejects(host.emit("prompt", { prompt: { text: "my secret" } }), /no secrets/);
});

test("pre_tool_use denies, halts or rewrites a call", async () => {
  const host = await createHost();
  await assert.rejects(host.callShell("echo forbidden"), /not thät/);
  await assert.rejects(host.callShell("echo fatal"), /enough/);
  assert.deepEqual(host.observed.interrupted, [sessionID]);
  assert.deepEqual((await host.callShell("npm i")).input, { command: "pnpm i" });
  assert.equal(plugin.readPayloads("calls")[0].tool, "shell");
});

test("user notice is removed from the model request", async () => {
  const host = await createHost();
  await assert.rejects(host.callShell("echo fatal"));
  const [{ text, description, resume }] = host.observed.sent;
  assert.deepEqual([description, resume], ["enough", false]);
  const prompt = { content: [{ type: "text", text: "hello" }] };
  const request = await host.sendRequest([prompt, { content: [{ type: "text", text }] }]);
  assert.deepEqual(request.messages, [prompt]);
});

test("post_tool_use deny is appended to a result or a tool error", async () => {
  const host = await createHost();
  const call = { tool: "read", input: { path: "a" } };
  const { result } = await host.emit("execute.after", {
    ...call,
    id: "a",
    result: { content: "done" },
  });
  assert.equal(result.content[0].text, "done");
  assert.match(result.content[1].text, /lint-failed/);

  const error = { message: "absent" };
  await host.emit("execute.after", { ...call, id: "b", error });
  await host.sendRequest([{ content: [{ id: "b", result: { type: "error", value: { error } } }] }]);
  assert.match(error.message, /^absent\n\n.*lint-failed/s);
});

test("denied subagent_stop resumes the subagent until it is allowed", async () => {
  const host = await createHost();
  await host.emit("prompt", { sessionID: "ses_child", prompt: { text: "review" } });
  const metadata = { sessionID: "ses_child", status: "completed" };
  const { result } = await host.emit("execute.after", {
    tool: "subagent",
    id: "a",
    input: {},
    result: { content: "looked", metadata },
  });
  assert.deepEqual(
    host.observed.sent.map((message) => message.text),
    ["give a verdict"],
  );
  assert.equal(result.content[1].text, "VERDICT");
});

test("denied stop resumes the session, and unloading runs session_end", async () => {
  const host = await createHost();
  await host.emit("prompt", { prompt: { text: "hello" } });
  host.publish("session.execution.succeeded", { sessionID: "ses_of_another_project" });
  host.publish("session.text.ended", { text: "all done" });
  host.publish("session.execution.succeeded");
  await once(host.bus, "sent");
  await host.close();
  assert.match(host.observed.sent[0].text, /tests-failed/);
  assert.equal(host.observed.sent[0].resume, true);
  assert.deepEqual(
    plugin.readPayloads("stops").map((stop) => stop.lastAssistantMessage),
    ["all done"],
  );
  assert.equal(plugin.readPayloads("ends").length, 1);
});
