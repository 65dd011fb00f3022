// An agent calls its maker's hosts whatever its base URL, and reads any key that it finds. So it is started only
// where there is no network to reach and no key to find.

import fs from "node:fs";

// The shell that brings loopback up adds all of these but PATH.
const allowedVariables = ["PATH", "PWD", "SHLVL", "_"];

// checkConfinement throws unless this process has no network but loopback, and a cleared environment.
export function checkConfinement() {
  const devices = networkDevices();
  if (devices.join() !== "lo") {
    throw new Error(`Not confined: the network has ${devices.join(", ")}, not only loopback. Use make agents.`);
  }
  const inherited = Object.keys(process.env).filter((name) => !allowedVariables.includes(name));
  if (inherited.length > 0) {
    throw new Error(`Not confined: the environment has ${inherited.join(", ")}. Use make agents.`);
  }
}

// networkDevices names those of this network namespace. Unlike os.networkInterfaces, it includes any that is down.
function networkDevices() {
  const table = fs.readFileSync("/proc/self/net/dev", "utf8");
  return Array.from(table.matchAll(/^\s*([^\s:]+):/gm), (match) => match[1]);
}
