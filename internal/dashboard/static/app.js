// The page draws what /live gives it, and works nothing out. This file polls, and says when what is drawn is old.

import { refreshCalls } from "./calls.js";
import { $, ask, el, keep, say } from "./dom.js";
import { age } from "./format.js";
import { showModels } from "./models.js";
import { showFirstCall, showOverview } from "./overview.js";
import { showSpend } from "./spend.js";

const POLL_MS = 2000;
const STALE_AFTER_MS = 3 * POLL_MS;
const MODELS_AT_FIRST = 12;
const MORE_MODELS = 36; // for each press of the button

let mostModels = MODELS_AT_FIRST;
let drawnAt = null; // by this machine's clock, which need not agree with the gateway's
let failure = null; // why the last poll brought nothing, if it did not
let latestPoll = 0;

const isPaused = () => $("pause").ariaPressed === "true";

function showSwitches(switches) {
  $("switches").hidden = !switches.length;
  keep($("switches"), switches, (s) => s.name, ({ name, states }) => el("div", { role: "group", "aria-label": name }, el("b", {}, name), ...states.map((state) => {
    const button = el("button", { type: "button" }, state);
    button.onclick = () => ask("switch?" + new URLSearchParams({ name, state }), { method: "POST" }).then(poll, poll);
    return button;
  })), (node, s) => node.querySelectorAll("button").forEach((b) => b.setAttribute("aria-pressed", b.textContent === s.state)));
}

function draw(live) {
  const { level, text } = live.headline;
  // Its counts change at every poll, so a screen reader hears the headline only when its level does.
  if (level !== $("headline").className || failure) say($("announcer"), text);
  say($("headline"), text, level);
  keep($("notices"), [...live.notices, ...live.caveats], String, (notice) => el("li", {}, notice));
  $("scope").hidden = !live.scope;
  say($("scope"), live.scope ?? "");
  document.body.classList.toggle("frozen", live.frozen);
  showSwitches(live.switches ?? []);
  showFirstCall(live.first_call);
  showOverview(live);
  showModels(live);
  $("more-models").hidden = !live.more_models;
  say($("more-models"), `Show more models (${live.more_models} not shown)`);
  showSpend(live.spend);
  refreshCalls();
}

// fetchLive returns the figures, or why there are none.
async function fetchLive() {
  try {
    const reply = await ask("live?models=" + mostModels);
    if (reply.ok) return { live: await reply.json() };
    if (reply.status === 401) return { why: { text: "The gateway wants an admin key that this browser has not given. It may have been changed.", locked: true } };
    if (reply.status === 403) return { why: { text: "The gateway no longer shows this page here. Load it again to see why." } };
    return { why: { text: `The gateway is not answering (status ${reply.status}).` } };
  } catch {
    return { why: { text: "The gateway is not answering." } };
  }
}

async function poll() {
  const thisPoll = ++latestPoll;
  const { live, why } = await fetchLive();
  if (thisPoll !== latestPoll) return;
  if (live) {
    draw(live);
    drawnAt = Date.now();
  } else if (why.text !== failure?.text) {
    say($("announcer"), why.text);
  }
  failure = why ?? null;
  showStaleness();
}

// staleness returns why the figures are not the present ones, and how bad that is, or null if they are.
function staleness() {
  if (failure) return [failure.text, "bad"];
  if (isPaused()) return ["Paused.", "warn"];
  // A hidden tab does not poll, a machine may have slept, and a poll may be slow to come back.
  if (drawnAt && Date.now() - drawnAt > STALE_AFTER_MS) return ["Waiting for the gateway.", "warn"];
  return null;
}

function showStaleness() {
  const [why, level] = staleness() ?? [];
  document.body.classList.toggle("stale", Boolean(why));
  $("staleness").hidden = !why;
  $("unlock").hidden = !failure?.locked;
  if (!why) return;
  const howOld = drawnAt ? ` These figures are ${age((Date.now() - drawnAt) / 1000)} old.` : "";
  $("staleness").className = level;
  say($("staleness").firstElementChild, why + howOld);
}

async function pollIfWatched() {
  showStaleness();
  if (!document.hidden && !isPaused()) await poll();
}

$("pause").onclick = () => {
  $("pause").ariaPressed = String(!isPaused());
  latestPoll++; // One that is under way must not move the figures.
  pollIfWatched();
};
$("more-models").onclick = async () => {
  const shown = $("models").children.length;
  mostModels += MORE_MODELS;
  await poll();
  $("models").children[shown]?.focus(); // The button may be gone, and the keyboard's place with it.
};
$("unlock").onclick = () => location.reload();
document.addEventListener("visibilitychange", pollIfWatched);
setInterval(showStaleness, 1000);

for (;;) {
  await pollIfWatched().catch(reportError);
  await new Promise((done) => setTimeout(done, POLL_MS));
}
