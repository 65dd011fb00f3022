import { $, el, keep } from "./dom.js";
import { span } from "./format.js";

function timeline(steps, seconds) {
  return el("div", { class: "line" }, ...steps.map((step) => {
    const bar = el("i", { class: step.kind }), end = Math.min(step.to, seconds);
    Object.assign(bar.style, { left: `${(98 * step.from) / seconds}%`, width: `${(98 * (end - step.from)) / seconds}%` });
    return bar;
  }));
}

function makeTrouble(call) {
  if (!call.id) return el("p", { class: "note" }, "None so far.");
  const steps = call.steps ?? [], rescue = { retry: "Rescued by a retry", fallback: "Rescued by a fallback", hedge: "Rescued by a hedge" }[call.role];
  const [verdict, level] = call.answered ? [rescue ?? "Answered late", "good"] : ["Failed: " + call.reason.replaceAll("_", " "), "bad"];
  return el("details", {},
    el("summary", {},
      el("time", { class: "note" }, new Date(call.began).toLocaleTimeString("en-GB")),
      el("span", { class: "what" }, el("b", { class: level }, verdict), " ", [call.model, call.client].filter(Boolean).join(" · ")),
      timeline(steps, call.seconds), el("span", {}, span(call.seconds))),
    el("ol", {}, ...steps.map((step) => el("li", {},
      el("span", {}, el("b", {}, step.model), " " + step.why), timeline([step], call.seconds), el("span", {}, step.to > step.from ? span(step.to - step.from) : "")))),
    el("p", { class: "note" }, [call.cause, `Request ${call.id}`].filter(Boolean).join(". ")));
}

export function showTroubles(troubles) {
  const list = $("troubles");
  // The list holds still while someone is reading it.
  if (list.querySelector("[open]") || list.querySelector(":focus-visible")) return;
  keep(list, troubles.length ? troubles.toReversed().slice(0, 12) : [{}], (call) => call.id, makeTrouble);
}
