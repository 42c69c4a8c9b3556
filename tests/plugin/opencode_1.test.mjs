import assert from "node:assert/strict";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { HOOKS } from "./hooks.mjs";
import { loadPlugin, runWithProgram } from "./support.mjs";

const sessionID = "ses_1";
const plugin = await loadPlugin("opencode", HOOKS);

async function createHost({ module, root } = plugin) {
  const observed = { toasts: [], aborted: [], prompts: [] };
  const client = {
    tui: { showToast: async ({ body }) => observed.toasts.push(body.message) },
    session: {
      abort: async ({ path }) => observed.aborted.push(path.id),
      promptAsync: async ({ body }) => observed.prompts.push(body.parts[0].text),
    },
  };
  const hooks = await module.default.server({ client, directory: join(root, "sub") });
  return {
    hooks,
    observed,
    async sendPrompt(text) {
      const output = { message: { id: "msg_1" }, parts: [{ type: "text", text, id: "prt_1" }] };
      await hooks["chat.message"]({ sessionID }, output);
      return output.parts.map((part) => part.text);
    },
    async callShell(command) {
      const args = { command, timeout: 5 };
      await hooks["tool.execute.before"]({ tool: "bash", sessionID, callID: command }, { args });
      return args;
    },
    async getSystemPrompt() {
      const output = { system: [] };
      await hooks["experimental.chat.system.transform"]({ sessionID }, output);
      return output.system;
    },
    publish: (type, properties) =>
      hooks.event({ event: { type, properties: { sessionID, ...properties } } }),
  };
}

test("module exports only the plugin, and setup does nothing on version 1", async () => {
  assert.deepEqual(Object.keys(plugin.module), ["default"]);
  assert.equal(await plugin.module.default.setup({ session: {} }), undefined);
});

test("chat.message and system.transform add context, and a denied prompt throws", async () => {
  const host = await createHost();
  assert.deepEqual(await host.sendPrompt("hello"), ["hello", "prompt-context"]);
  assert.deepEqual(await host.getSystemPrompt(), ["start-context"]);
  await assert.rejects(host.sendPrompt("my secret"), /no secrets/);
});

test("pre_tool_use denies, halts or rewrites a call", async () => {
  const host = await createHost();
  await assert.rejects(host.callShell("echo forbidden"), /not thät/);
  await assert.rejects(host.callShell("echo needs-approval"), /sure\?/);
  assert.deepEqual(host.observed.aborted, []);
  await assert.rejects(host.callShell("echo fatal"), /enough/);
  assert.deepEqual(host.observed.aborted, [sessionID]);
  assert.deepEqual(await host.callShell("npm i"), { command: "pnpm i", timeout: 5 });
  assert.equal(plugin.readPayloads("calls")[0].cwd, join(plugin.root, "sub"));
});

test("post_tool_use deny is appended to a result, and once to a tool error", async () => {
  const host = await createHost();
  const result = { output: "done" };
  await host.hooks["tool.execute.after"](
    { tool: "bash", sessionID, callID: "a", args: {} },
    result,
  );
  assert.match(result.output, /^done\n\n.*lint-failed/s);

  const part = {
    tool: "read",
    sessionID,
    callID: "b",
    state: { status: "error", error: "absent" },
  };
  await host.publish("message.part.updated", { part });
  for (const _ of [1, 2])
    await host.hooks["experimental.chat.messages.transform"]({}, { messages: [{ parts: [part] }] });
  assert.equal(part.state.error.match(/lint-failed/g).length, 1);
});

test("compaction adds pre_compact context and reruns session_start", async () => {
  const host = await createHost();
  const output = { context: [] };
  await host.hooks["experimental.session.compacting"]({ sessionID }, output);
  assert.deepEqual(output.context, ["keep-this"]);
  await host.publish("session.compacted");
  assert.deepEqual(await host.getSystemPrompt(), ["compacted-context"]);
});

test("denied stop resumes the session, and dispose runs session_end", async () => {
  const host = await createHost();
  await host.sendPrompt("hello");
  await host.publish("message.part.updated", {
    part: { type: "text", text: "all done", sessionID, time: { end: 1 } },
  });
  for (const _ of [1, 2, 3]) await host.publish("session.idle");
  assert.match(host.observed.prompts.join(), /tests-failed/);
  assert.deepEqual(
    plugin.readPayloads("stops").map((stop) => stop.lastAssistantMessage),
    ["all done", "all done"],
  );
  await host.hooks.dispose();
  assert.deepEqual(
    plugin.readPayloads("ends").map((end) => end.sessionId),
    [sessionID],
  );
});

const FAIL_CLOSED_HOOKS = {
  guard: { event: "pre_tool_use", run: "true", on_failure: "deny" },
  note: { event: "user_prompt_submit", run: "true" },
};

test("the plugin passes the project root and --fail-closed to the program", async () => {
  const failClosedPlugin = await loadPlugin("opencode", FAIL_CLOSED_HOOKS);
  const host = await createHost(failClosedPlugin);
  await runWithProgram('echo "$@" > ../arguments', () => host.callShell("ls"));
  assert.equal(
    readFileSync(join(failClosedPlugin.root, "arguments"), "utf8"),
    `hook opencode pre_tool_use --fail-closed --root ${failClosedPlugin.root}\n`,
  );
});

test("a missing or failing program denies only if it is required by a fail-closed hook", async () => {
  const install = "get 'a' \"b\" `c` ${d} \\n é https://example.com/*";
  const hasInstall = (message) => message.includes(`Install it: ${install}\n`);
  const requiredPlugin = await loadPlugin("opencode", FAIL_CLOSED_HOOKS, { install });
  const optionalSettings = { install, required: false };
  const optionalPlugin = await loadPlugin("opencode", FAIL_CLOSED_HOOKS, optionalSettings);
  for (const script of [null, "kill -9 $$", "exit 75"]) {
    await runWithProgram(script, async () => {
      const host = await createHost(requiredPlugin);
      await assert.rejects(host.callShell("ls"), (error) => hasInstall(error.message));
      assert.deepEqual(await host.sendPrompt("hello"), ["hello"]);
      assert.ok(hasInstall(host.observed.toasts.at(-1)));

      const optionalHost = await createHost(optionalPlugin);
      await optionalHost.callShell("ls");
      assert.ok(hasInstall(optionalHost.observed.toasts[0]));
    });
  }
});

test("launcher failure denies only if a hook fails closed", async () => {
  const failClosedPlugin = await loadPlugin("opencode", FAIL_CLOSED_HOOKS, { fallback: true });
  for (const brokenLauncher of ["kill -9 $$", "echo '{\"deny'", "echo null", "exit 3"]) {
    writeFileSync(failClosedPlugin.launcher, brokenLauncher);
    const host = await createHost(failClosedPlugin);
    await assert.rejects(host.callShell("ls"), /no hooks ran.*Cause/s, brokenLauncher);
    assert.deepEqual(await host.sendPrompt("hello"), ["hello"]);
    assert.match(host.observed.toasts.join(), /no hooks ran/);
  }

  rmSync(failClosedPlugin.launcher);
  const host = await createHost(failClosedPlugin);
  await host.callShell("ls");
  await runWithProgram(null, () => assert.rejects(host.callShell("ls"), /hookboard is missing/));
});
