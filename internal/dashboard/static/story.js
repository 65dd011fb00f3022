// One call, as a row that opens to its story. /calls gives the facts, and this file puts them in words.

import { el } from "./dom.js";
import { span } from "./format.js";

const time = (ns) => span(ns / 1e9);
const words = (code) => code.replaceAll("_", " ");
const list = (parts, between) => parts.filter(Boolean).join(between);

export const plural = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

// clock writes a moment, with its day unless that is today.
export function clock(text) {
  const date = new Date(text);
  const today = date.toDateString() === new Date().toDateString();
  return list([!today && date.toLocaleDateString("en-GB", { day: "numeric", month: "short" }), date.toLocaleTimeString("en-GB")], " ");
}

// verdictOf returns how a call went, and the class of that colour.
function verdictOf(call) {
  switch (call.outcome) {
    case "in_flight": return ["In flight", ""];
    case "answered": return ["Answered", "good"];
    case "delayed": return ["Answered late", "warn"];
    case "rescued": return [`Rescued by a ${call.role ?? "retry"}`, "good"];
    case "abandoned": return ["Given up by the caller", "warn"];
    case "refused": return [`Refused: ${words(call.reason)}`, "warn"];
    case "invalid": return [`Invalid: ${words(call.reason)}`, "warn"];
    default: return [`Failed: ${words(call.reason)}`, "bad"];
  }
}

function tokensOf(usage) {
  const counts = [[usage.input, "in"], [usage.cache_read, "read from cache"], [usage.cache_write, "written to cache"], [usage.output, "out"]];
  const text = list(counts.map(([n, kind]) => n && `${n.toLocaleString("en")} ${kind}`), ", ");
  return text + (usage.reasoning ? ` (${usage.reasoning.toLocaleString("en")} of them reasoning)` : "");
}

// costOf is exact, so that the attempts can be seen to add up to the call.
function costOf(usage) {
  if (usage.unpriced && !usage.cost) return "unpriced";
  const dollars = "$" + usage.cost.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 11 });
  return dollars + (usage.unpriced ? " + unpriced tokens" : "");
}

const WAITS = {
  client_limits: () => "its client's own limits",
  quota: (model) => `its turn at ${model}`,
  budget: () => "money that its client's other calls had set aside",
  breaker: (model) => `${model} to come back into service`,
  backoff: () => "the backoff before a retry",
};

// endOf returns how an attempt has ended, and the class of its bar.
function endOf(step) {
  if (step.ongoing) return [step.first_token_ns ? "streaming" : "no answer yet", "ok"];
  if (step.verdict === "ok") return ["answered", "ok"];
  return [`${words(step.verdict)} (${step.cause})`, step.verdict === "abandoned" ? "idle" : "failed"];
}

function tellAttempt(step) {
  const [end, bar] = endOf(step);
  const { usage } = step;
  const title = list([`Attempt ${step.attempt}`, step.model && `on ${step.model}`, step.role === "hedge" && "as a hedge"], " ");
  const notes = [
    step.provider && `at ${step.provider}`,
    step.first_token_ns && `first token after ${time(step.first_token_ns)}`,
    usage && list([`${usage.estimated ? "estimated tokens" : "tokens"}: ${tokensOf(usage) || "none"}`, costOf(usage)], " · "),
    step.dropped && `dropped: ${step.dropped}`,
  ];
  return { bar, text: `${title}: ${end}`, note: list(notes, " · ") };
}

// tell returns a step's text, a note below that, and the class of its bar.
function tell(step) {
  switch (step.kind) {
    case "attempt": return tellAttempt(step);
    case "wait": return { bar: step.reason === "backoff" ? "idle" : "wait", text: `${step.ongoing ? "Waiting" : "Waited"} for ${WAITS[step.reason](step.model)}` };
    case "fallback": return { bar: "move", text: `Left ${step.model} and went on to ${step.next}`, note: step.cause };
    case "skip": return { bar: "move", text: `Skipped ${step.model}`, note: step.cause };
    default: return { bar: "gap", text: `${plural(step.omitted, "step")} left out here`, note: "The totals below count them." };
  }
}

// timeline draws steps along the length of their call. It repeats what the text says, so a screen reader passes it by.
function timeline(steps, call) {
  const share = (ns) => `${Math.min(100, (100 * ns) / (call.duration_ns || 1))}%`;
  return el("span", { class: "timeline", "aria-hidden": "true" }, ...steps.map((step) => {
    const bar = el("i", { class: "bar-" + tell(step).bar });
    bar.style.left = `min(${share(step.from_ns)}, 100% - 3px)`;
    bar.style.width = share(step.duration_ns);
    return bar;
  }));
}

function stepRow(step, call) {
  const { text, note } = tell(step);
  return el("li", {},
    el("span", {}, text, note ? el("small", { class: "note" }, note) : ""),
    timeline([step], call),
    el("span", { class: "took" }, step.duration_ns ? time(step.duration_ns) : ""));
}

function totalsOf(call) {
  const { usage } = call;
  const tokens = tokensOf(usage);
  const inFlight = call.outcome === "in_flight";
  const caveat = list([usage.estimated && " (some or all estimated)", inFlight && " so far"], "");
  const untouched = inFlight ? "not known until an attempt ends" : "none";
  return [
    ["Cause", call.cause],
    ["Request", list([call.operation ? words(call.operation) : "not a model call", call.stream && "streamed", call.route && `route ${call.route}`, call.model && `model ${call.model}`, call.client && `client ${call.client}`], ", ")],
    ["Began", clock(call.began)],
    ["Took", list([time(call.duration_ns) + (inFlight ? " so far" : ""), plural(call.attempts, "attempt"), call.waited_ns >= 1e6 && `${time(call.waited_ns)} of waiting`, call.first_token_ns && `first token after ${time(call.first_token_ns)}`], ", ")],
    ["Status", call.status && String(call.status)],
    ["Dropped", call.dropped],
    ["Tokens", call.operation && (tokens ? tokens + caveat : untouched)],
    ["Cost", call.operation && (tokens || usage.cost ? costOf(usage) + caveat : untouched)],
  ].filter(([, value]) => value).flatMap(([name, value]) => [el("dt", {}, name), el("dd", {}, value)]);
}

// makeRow returns the row for a call. Its show draws the call anew, and keeps what can have the focus.
export function makeRow({ id }) {
  const summary = el("summary", {});
  const steps = el("ol", {});
  const totals = el("dl", {});
  const link = el("p", { class: "note" }, "Request ID ", el("a", { href: "#call=" + id }, id));
  const row = el("details", {}, summary, steps, totals, link);

  // A story can have hundreds of steps, so it is drawn only once it is open.
  function drawStory() {
    if (!row.open) return;
    steps.replaceChildren(...row.call.steps.map((step) => stepRow(step, row.call)));
    totals.replaceChildren(...totalsOf(row.call));
  }
  row.ontoggle = drawStory;

  row.show = (call) => {
    if (row.call && row.call.outcome !== "in_flight") return; // A call that has ended does not change.
    row.call = call;
    const [verdict, level] = verdictOf(call);
    summary.replaceChildren(
      el("time", { class: "note", datetime: call.began }, clock(call.began)),
      el("b", { class: level }, verdict),
      el("span", { class: "who" }, list([call.model, call.client], " · ")),
      timeline(call.steps, call),
      el("span", { class: "took" }, time(call.duration_ns)));
    drawStory();
  };
  return row;
}
