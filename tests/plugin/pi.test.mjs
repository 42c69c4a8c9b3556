import assert from "node:assert/strict";
import { test } from "node:test";
import { HOOKS } from "./hooks.mjs";
import { loadPlugin } from "./support.mjs";

const plugin = await loadPlugin("pi", HOOKS);

function createHost({ confirms = false } = {}) {
  const handlers = {};
  const observed = { notices: [], messages: [], aborts: 0 };
  plugin.module.default({
    on: (name, handler) => (handlers[name] = handler),
    sendMessage: (message) => observed.messages.push(message.content),
  });
  const context = {
    cwd: plugin.root,
    hasUI: true,
    ui: { notify: (message) => observed.notices.push(message), confirm: async () => confirms },
    sessionManager: { getSessionId: () => "session-1" },
    abort: () => (observed.aborts += 1),
  };
  const emit = (name, event = {}) => handlers[name](event, context);
  return {
    observed,
    emit,
    callShell: (command) =>
      emit("tool_call", { toolName: "bash", toolCallId: "a", input: { command } }),
  };
}

test("before_agent_start delivers context once, and a denied prompt is not sent", async () => {
  const host = createHost();
  await host.emit("session_start", { reason: "startup" });
  await host.emit("input", { text: "hello", source: "interactive" });
  assert.equal(host.emit("before_agent_start").message.content, "start-context\n\nprompt-context");
  assert.equal(host.emit("before_agent_start"), undefined);
  assert.deepEqual(await host.emit("input", { text: "my secret", source: "interactive" }), {
    action: "handled",
  });
  assert.deepEqual(host.observed.notices, ["no secrets"]);
});

test("pre_tool_use denies, halts or rewrites a call", async () => {
  const host = createHost();
  assert.deepEqual(await host.callShell("echo forbidden"), { block: true, reason: "not thät" });
  assert.equal((await host.callShell("echo fatal")).block, true);
  assert.equal(host.observed.aborts, 1);
  const input = { command: "npm i", timeout: 5 };
  assert.equal(
    await host.emit("tool_call", { toolName: "bash", toolCallId: "b", input }),
    undefined,
  );
  assert.deepEqual(input, { command: "pnpm i", timeout: 5 });
});

test("ask decision prompts the user for confirmation", async () => {
  assert.equal(await createHost({ confirms: true }).callShell("echo needs-approval"), undefined);
  assert.deepEqual(await createHost().callShell("echo needs-approval"), {
    block: true,
    reason: "sure?",
  });
});

test("tool_call strips the leading @ from the path that hooks receive", async () => {
  await createHost().emit("tool_call", {
    toolName: "write",
    toolCallId: "c",
    input: { path: "@.env", content: "" },
  });
  assert.deepEqual(plugin.readPayloads("calls").at(-1).filePaths, [".env"]);
});

test("post_tool_use deny is appended to a result", async () => {
  const content = [{ type: "text", text: "done" }];
  const result = await createHost().emit("tool_result", {
    toolName: "bash",
    toolCallId: "d",
    input: {},
    content,
  });
  assert.deepEqual(result.content[0], content[0]);
  assert.match(result.content[1].text, /lint-failed/);
});

test("denied stop continues the run, and an aborted run skips stop hooks", async () => {
  const host = createHost();
  host.emit("message_end", {
    message: { role: "assistant", content: [{ type: "text", text: "all done" }] },
  });
  assert.equal(
    await host.emit("agent_before_settle", { outcome: "aborted", entries: [] }),
    undefined,
  );
  const continuation = await host.emit("agent_before_settle", {
    outcome: "completed",
    entries: [],
  });
  assert.equal(continuation.continue, true);
  assert.match(continuation.entries[0].content, /tests-failed/);
  assert.deepEqual(
    plugin.readPayloads("stops").map((stop) => stop.lastAssistantMessage),
    ["all done"],
  );
});

test("compaction reruns session_start, and a reload skips session_end", async () => {
  const host = createHost();
  await host.emit("session_compact");
  assert.deepEqual(host.observed.messages, ["compacted-context"]);
  await host.emit("session_shutdown", { reason: "reload" });
  await host.emit("session_shutdown", { reason: "quit" });
  assert.deepEqual(
    plugin.readPayloads("ends").map((end) => end.reason),
    ["quit"],
  );
});
