// The section in which a call is found: a search box, filters and a list. It fills #calls by itself.
// What it shows is in the URL's hash, so a link to it can be shared.

import { $, ask, el, keep, say } from "./dom.js";
import { clock, makeRow, plural } from "./story.js";

const FIRST_ROWS = 12;
const MORE_ROWS = 50;

const OUTCOMES = {
  troubled: "Any trouble", all: "All calls", in_flight: "In flight", failed: "Failed", refused: "Refused", invalid: "Invalid",
  abandoned: "Given up", rescued: "Rescued", delayed: "Answered late", answered: "Answered at once",
};

const textField = (attributes) => el("input", { type: "search", autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...attributes });

// The fields have the names that they have in the hash. One that has its default is left out there.
const DEFAULTS = { call: "", outcome: "troubled", client: "", model: "" };
const fields = {
  call: textField({ name: "call", placeholder: "Paste an X-Weir-Request-Id" }),
  outcome: el("select", { name: "outcome" }, ...Object.entries(OUTCOMES).map(([value, text]) => el("option", { value }, text))),
  client: textField({ name: "client", placeholder: "Any", list: "calls-clients" }),
  model: textField({ name: "model", placeholder: "Any", list: "calls-models" }),
};
const suggestions = { client: el("datalist", { id: "calls-clients" }), model: el("datalist", { id: "calls-models" }) };

const label = (text, field) => el("label", {}, el("span", { class: "note" }, text), field);
const form = el("form", { role: "search" },
  el("div", { class: "find" }, label("Request ID", fields.call), el("button", {}, "Find")),
  label("Outcome", fields.outcome), label("Client", fields.client), label("Model", fields.model),
  suggestions.client, suggestions.model);
const extent = el("p", { class: "note" });
const newer = el("button", { type: "button", hidden: "" }, "Show newer");
const message = el("p", { class: "message", role: "status" });
const rows = el("div", { class: "rows" });
const more = el("button", { type: "button", class: "more", hidden: "" }, "Show older");
$("calls").append(el("h2", {}, "Calls"), el("div", { class: "panel" }, form, el("div", { class: "extent" }, extent, newer), message, rows, more));

let asked = {}; // the search on show: its parameters, and whether the gateway has refused them
let next; // where its list goes on, if it does
let arriving = true; // the page has yet to be drawn for the first time

function readForm() {
  const id = fields.call.value.trim();
  if (id) return { id };
  const outcome = fields.outcome.value;
  return { outcome: outcome === "all" ? "" : outcome, client: fields.client.value, model: fields.model.value };
}

const hash = () => new URLSearchParams(location.hash.slice(1));

// readHash fills in the form, and reports whether the hash is about this section at all.
function readHash() {
  const values = hash();
  for (const [name, field] of Object.entries(fields)) field.value = values.get(name) ?? DEFAULTS[name];
  fields.outcome.value ||= DEFAULTS.outcome;
  return Object.keys(fields).some((name) => values.has(name));
}

// writeHash is given the ID that the gateway has read, since what was pasted around it may be secret.
function writeHash(id = "") {
  const values = hash();
  for (const [name, field] of Object.entries(fields)) {
    const value = name === "call" ? id : field.value;
    if (value === DEFAULTS[name]) values.delete(name);
    else values.set(name, value);
  }
  history.replaceState(null, "", values.size ? "#" + values : location.pathname + location.search);
}

// get returns the gateway's answer. It returns nothing if there is none, which it says, or if another search has begun.
async function get(parameters) {
  const mine = asked;
  try {
    const reply = await ask("calls?" + new URLSearchParams(parameters));
    const body = await reply.json();
    if (mine !== asked) return;
    if (reply.ok) return body;
    mine.refused = reply.status === 400;
    say(message, body.error.message.replace(/^weir: /, ""), "message bad");
  } catch (error) {
    if (mine === asked) say(message, `The calls could not be fetched (${error.message}).`, "message bad");
  }
}

const shownCalls = () => [...rows.children].map((row) => row.call);

function suggest(calls) {
  for (const [name, options] of Object.entries(suggestions)) {
    const known = new Set([...options.children].map((option) => option.value));
    for (const call of calls) if (call[name]) known.add(call[name]);
    keep(options, [...known].slice(-100), String, (value) => el("option", { value }));
  }
}

function draw(calls, result) {
  keep(rows, calls, (call) => call.id, makeRow, (row, call) => row.show(call));
  suggest(calls);
  next = result?.next;
  more.hidden = !next;
  const isList = result && !result.id;
  say(extent, isList ? `${calls.length} of ${plural(result.matching, "call")}. All are kept since ${clock(result.complete_since)}.` : "");
}

function showLatest(result) {
  draw(result.calls, result);
  newer.hidden = true;
  const none = result.kept ? "No call that is kept matches." : "No calls yet.";
  say(message, result.not_found ?? (result.calls.length ? "" : none), "message");
}

async function search() {
  asked = { parameters: readForm() };
  const mine = asked;
  for (const name of ["outcome", "client", "model"]) fields[name].disabled = "id" in asked.parameters;
  const result = await get({ ...asked.parameters, limit: FIRST_ROWS });
  if (mine !== asked) return;
  if (!result) return draw([]); // The rows of an earlier search would pass for this one's.

  showLatest(result);
  writeHash(result.id);
  for (const row of rows.children) row.open = Boolean(result.id);
}

async function showOlder() {
  const before = next;
  const result = await get({ ...asked.parameters, limit: MORE_ROWS, before });
  if (!result || before !== next) return;
  const shown = shownCalls();
  draw([...shown, ...result.calls], result);
  rows.children[shown.length]?.firstChild.focus({ preventScroll: true });
}

// isBeingRead reports whether a row that moved now would be lost by someone who is reading it or reaching for it.
function isBeingRead() {
  const pointedAt = matchMedia("(hover: hover)").matches && rows.matches(":hover");
  return pointedAt || rows.children.length > FIRST_ROWS || rows.querySelector("[open], :focus-visible") !== null;
}

// followOpenCalls brings the stories of calls in flight up to date, in their places.
async function followOpenCalls() {
  for (const row of [...rows.children].filter((row) => row.open && row.call.outcome === "in_flight")) {
    const call = (await get({ id: row.call.id }))?.calls[0];
    if (call) row.show(call);
  }
}

// refreshCalls brings the section up to date. The page calls it each time that it polls.
export async function refreshCalls() {
  if (arriving) {
    arriving = false;
    return followLink();
  }
  if (asked.refused) return;
  const result = await get({ ...asked.parameters, limit: FIRST_ROWS });
  if (!result) return;
  if (result.id || !isBeingRead()) {
    if (result.calls.length || !rows.querySelector("[open]")) showLatest(result); // A story stays, though the gateway forgets it.
    return;
  }
  say(message, "", "message");
  const shown = new Map([...rows.children].map((row) => [row.call.id, row]));
  for (const call of result.calls) shown.get(call.id)?.show(call);
  newer.hidden = result.calls.every((call) => shown.has(call.id));
  await followOpenCalls();
}

async function followLink() {
  const isAboutCalls = readHash();
  await search();
  if (isAboutCalls) $("calls").scrollIntoView();
}

form.onsubmit = (event) => {
  event.preventDefault();
  search();
};
// What is typed is searched for once it is whole. What is pasted, chosen or cleared is whole at once.
form.oninput = (event) => {
  const isTyped = event.inputType === "insertText" || event.inputType?.startsWith("delete");
  if (!isTyped || !event.target.value) search();
};
fields.client.onchange = fields.model.onchange = () => {
  if (JSON.stringify(readForm()) !== JSON.stringify(asked.parameters)) search();
};
newer.onclick = async () => {
  await search();
  rows.querySelector(":scope summary")?.focus({ preventScroll: true });
};
more.onclick = showOlder;
addEventListener("hashchange", followLink);
