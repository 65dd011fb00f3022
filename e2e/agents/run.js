// Has each real coding agent read a file through the gateway, with its own vendor down and a backup of another format.
// `make agents` runs it. The arguments are the weir program and, optionally, a pattern for the names of the cases.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { agents } from "./agents.js";
import { checkConfinement } from "./confinement.js";
import { Process } from "./processes.js";

const weir = path.resolve(process.argv[2]);
const chosen = new RegExp(process.argv[3] ?? "");

// How a model of each format is configured.
const formats = {
  chat: { api: "openai", basePath: "/v1", endpoint: "chat" },
  responses: { api: "openai", basePath: "/v1", endpoint: "responses" },
  messages: { api: "anthropic", basePath: "/v1" },
  gemini: { api: "gemini", basePath: "/v1beta" },
};

const prompt = "Read note.txt and tell me what it says.";

// One answer calls the tool, and another follows its result.
const answersInToolLoop = 2;

// gatewayConfig sends every model that the agent may name to its vendor, and from there to the backup.
function gatewayConfig(vendor, backup) {
  const provider = ({ api, url, basePath }) => ({ api, base_url: url + basePath, api_key: "made-up-key" });
  return JSON.stringify({
    providers: { vendor: provider(vendor), backup: provider(backup) },
    models: {
      "*": { provider: "vendor", fallback: "backups" },
      backup: { provider: "backup", endpoint: backup.endpoint },
    },
    routes: { backups: { models: ["backup"] } },
  });
}

function write(file, text) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, text);
}

// count reads one figure from the summary that a simulator prints when it stops.
function count(simulator, outcome) {
  return Number(simulator.stdout.match(new RegExp(`(\\d+) ${outcome}`))?.[1]);
}

// runCase throws unless the agent finishes its task. It leaves the output of each program in the scratch folder.
async function runCase(agent, backupFormat, scratch) {
  // The word is in the file alone, and the simulator repeats a tool's result. So an answer with the word in it shows
  // that the agent ran the tool, and that the result went to the backup and came back.
  const word = randomUUID();
  const project = path.join(scratch, "project");
  const note = path.join(project, "note.txt");
  write(note, `${word}\n`);

  const started = {};
  const serve = (name, ...args) => {
    started[name] = new Process(weir, [...args, "--listen", "127.0.0.1:0"], { cwd: scratch });
    return started[name].url();
  };
  try {
    const vendor = { ...formats[agent.format], url: await serve("vendor", "sim", "--fault", "503") };
    const backup = { ...formats[backupFormat], url: await serve("backup", "sim", "--tool-call", agent.toolCall(note)) };
    write(path.join(scratch, "weir.yaml"), gatewayConfig(vendor, backup));
    const gateway = await serve("gateway", "serve", "--log-level", "debug");

    started.agent = startAgent(agent, gateway, scratch, project);
    const exit = await started.agent.ended;
    assert.ok(exit === 0, `the agent ended with ${exit}`);
  } finally {
    for (const [name, program] of Object.entries(started)) {
      await program.stop();
      write(path.join(scratch, `${name}.log`), program.output);
    }
  }

  assert.ok(started.agent.stdout.includes(word), "the agent's answer lacks the text of the file");
  assert.ok(count(started.vendor, "faulted") > 0, "the vendor was never tried");
  assert.ok(count(started.vendor, "answered") === 0, "the vendor was not down");
  // After a 400 an agent sends a plainer request, and the one that it sends by default would go untranslated.
  assert.ok(count(started.vendor, "invalid") === 0, "the vendor refused a request, instead of failing it");
  assert.ok(count(started.backup, "answered") >= answersInToolLoop, "the backup did not answer both steps");
  assert.ok(count(started.backup, "invalid") === 0, "the backup refused a request");
}

function startAgent(agent, gateway, scratch, project) {
  checkConfinement();
  const { files, env, args } = agent.setUp(gateway, prompt);
  const HOME = path.join(scratch, "home");
  const TMPDIR = path.join(scratch, "tmp");
  fs.mkdirSync(HOME);
  fs.mkdirSync(TMPDIR);
  for (const [name, text] of Object.entries(files)) write(path.join(HOME, name), text);

  const program = path.join(import.meta.dirname, "node_modules", agent.program);
  return new Process(process.execPath, [program, ...args], { cwd: project, env: { HOME, TMPDIR, ...env } });
}

checkConfinement();
const cases = agents
  .flatMap((agent) => Object.keys(formats).map((format) => ({ name: `${agent.name}-to-${format}`, agent, format })))
  .filter(({ name, agent, format }) => format !== agent.format && chosen.test(name));
assert.ok(cases.length > 0, `No case matches ${chosen}.`);

for (const { name, agent, format } of cases) {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), `weir-${name}-`));
  try {
    await runCase(agent, format, scratch);
    fs.rmSync(scratch, { recursive: true });
    console.log(`ok    ${name}`);
  } catch (error) {
    console.log(`FAIL  ${name}: ${error.message}. The logs are in ${scratch}`);
    process.exitCode = 1;
  }
}
