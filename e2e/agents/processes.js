// The programs of one case, each with its output kept.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const lifetimeMs = 90_000;
const pollMs = 20;
const loopbackAddress = /127\.0\.0\.1:\d+/;

// A Process gets only the environment that it is given, and PATH. It leads a group of its own, so that stopping it
// stops what it started. It is killed when its lifetime is over.
export class Process {
  stdout = "";
  stderr = "";
  #child;
  #running = true;

  constructor(program, args, { cwd, env }) {
    this.#child = spawn(program, args, {
      cwd,
      env: { PATH: process.env.PATH, ...env },
      stdio: ["ignore", "pipe", "pipe"],
      detached: true,
    });
    this.#child.stdout.setEncoding("utf8").on("data", (text) => (this.stdout += text));
    this.#child.stderr.setEncoding("utf8").on("data", (text) => (this.stderr += text));
    const timer = setTimeout(() => this.#signal("SIGKILL"), lifetimeMs);

    // ended resolves to the exit code, or to the name of the signal that ended the process.
    this.ended = once(this.#child, "close").then(([code, signal]) => {
      clearTimeout(timer);
      this.#running = false;
      return code ?? signal;
    });
  }

  get output() {
    return this.stdout + this.stderr;
  }

  // url waits for a server to say where it listens.
  async url() {
    while (!loopbackAddress.test(this.output)) {
      if (!this.#running) throw new Error(`A server did not start: ${this.output}`);
      await sleep(pollMs);
    }
    return `http://${this.output.match(loopbackAddress)[0]}`;
  }

  async stop() {
    this.#signal("SIGTERM");
    await this.ended;
  }

  #signal(name) {
    if (!this.#running) return;
    try {
      process.kill(-this.#child.pid, name);
    } catch (error) {
      const alreadyGone = error.code === "ESRCH";
      if (!alreadyGone) throw error;
    }
  }
}
