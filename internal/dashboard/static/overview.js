// What callers got and what it cost or, before there is any of that, how to make a call.

import { chart } from "./chart.js";
import { $, el, here, keep, say } from "./dom.js";
import { count, money, share } from "./format.js";

const rates = chart($("rates"), 185, ["ok", "first"], { top: 100, axes: true, band: true });

export function showOverview({ calls, chart: series, spend, first_call: firstCall }) {
  $("overview").hidden = Boolean(firstCall);
  rates.draw([series.time ?? [], series.answered ?? [], series.first_try ?? []]);
  say($("answered"), share(calls.answered_percent));
  say($("first"), share(calls.first_try_percent));
  say($("rescued"), count(calls.rescued));
  say($("window"), `Of ${count(calls.ended)} ${calls.ended === 1 ? "call" : "calls"} that ended in ${calls.span.text}.`);
  keep($("unanswered"), calls.unanswered, (u) => `${u.outcome} ${u.reason}`, () => el("li", {}), (node, u) => say(node, u.text));

  say($("cost"), money(spend.cost));
  say($("cost-span"), `In ${spend.span.text}.`);
  const parts = [
    ["On retries", money(spend.retries)], ["On fallbacks", money(spend.fallbacks)], ["On hedges", money(spend.hedges)],
    ["Estimated, where no usage came", money(spend.estimated)], ["Tokens with no price", count(spend.unpriced_tokens)],
  ];
  keep($("parts"), parts, ([name]) => name, ([name]) => el("tr", {}, el("td", {}, name), el("td", {})), (row, [, value]) => say(row.lastChild, value));
}

const quotedForShell = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

export function showFirstCall(call) {
  $("first-call").hidden = !call;
  if (!call) return;
  // The browser knows the address by which the gateway is really reached, through any proxy.
  const base = here(".").href.replace(/\/$/, "");
  const body = JSON.stringify({ model: call.model, messages: [{ role: "user", content: "Hello" }] });
  say($("openai-url"), base + "/v1");
  say($("base-url"), base);
  say($("example"), [
    `curl ${base}/v1/chat/completions`,
    ...(call.key ? [`-H "Authorization: Bearer $${call.key}"`] : []),
    `-H "Content-Type: application/json"`,
    `-d ${quotedForShell(body)}`,
  ].join(" \\\n  "));
}
