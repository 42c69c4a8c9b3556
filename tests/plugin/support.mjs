// Generates a plugin with hookboard, and imports the generated file.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { after } from "node:test";
import { pathToFileURL } from "node:url";

const REPOSITORY = join(import.meta.dirname, "../..");
const HOOKBOARD = process.env.HOOKBOARD ?? join(REPOSITORY, "target/debug/hookboard");
const PLUGIN_PATHS = {
  opencode: ".opencode/plugin/hookboard.ts",
  pi: ".pi/extensions/hookboard.ts",
};

const temporaryDirectory = realpathSync(mkdtempSync(join(tmpdir(), "hookboard-plugin-")));
after(() => rmSync(temporaryDirectory, { recursive: true }));
process.env.HOME = temporaryDirectory;
process.env.PATH = dirname(resolve(HOOKBOARD)) + delimiter + process.env.PATH;

/** Returns a shell command that prints `output` as JSON. */
export const buildPrintCommand = (output) => `echo '${JSON.stringify(output)}'`;

/** Returns a shell command that prints `output` only if the payload contains `word`. */
export const buildConditionalPrintCommand = (word, output) =>
  `if grep -q ${word}; then ${buildPrintCommand(output)}; fi`;

/** Creates a project whose hookboard.yml has `hooks` and `settings`, and imports its plugin. */
export async function loadPlugin(agent, hooks, settings = {}) {
  const root = join(mkdtempSync(join(temporaryDirectory, "case-")), "my project");
  mkdirSync(join(root, "sub"), { recursive: true });
  const runCommand = (program, ...args) =>
    execFileSync(program, args, { cwd: root, encoding: "utf8" });
  runCommand("git", "init", "--quiet");
  const declarations = { agents: [agent], ...settings, hooks };
  writeFileSync(join(root, "hookboard.yml"), JSON.stringify(declarations));
  runCommand(HOOKBOARD, "--apply");

  const module = await import(pathToFileURL(join(root, PLUGIN_PATHS[agent])));
  return {
    root,
    module,
    launcher: join(root, ".specify/hookboard/run"),
    /** Returns the payloads that a `buildRecordingHook` hook appended to the file `name`. */
    readPayloads: (name) =>
      readFileSync(join(root, name), "utf8").trim().split("\n").map(JSON.parse),
  };
}

/** Awaits `run` with a PATH that has only a `hookboard` that runs `script`, or nothing if that is null. */
export async function runWithProgram(script, run) {
  const directory = mkdtempSync(join(temporaryDirectory, "bin-"));
  if (script) writeFileSync(join(directory, "hookboard"), `#!/bin/sh\n${script}`, { mode: 0o755 });
  const originalPath = process.env.PATH;
  process.env.PATH = directory;
  try {
    await run();
  } finally {
    process.env.PATH = originalPath;
  }
}

/** Returns a hook that appends each normalized payload to the file `name`. */
export const buildRecordingHook = (event, name) => ({
  event,
  run: `(cat; echo) | grep . >> ${name}`,
});
