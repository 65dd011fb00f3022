import { refreshCalls } from "./calls.js";
import { chart } from "./chart.js";
import { $, el, here, keep, say, sum } from "./dom.js";
import { costOf, count, dollars, percent, span } from "./format.js";

const STEP = 2; // seconds between samples

// around returns the ten seconds that end at a point, over which figures are smoothed.
const around = (points, i) => points.slice(Math.max(0, i - 4), i + 1);
const rate = (points, f) => sum(points, f) / (points.length * STEP);
function mean(points, f) {
  const answers = sum(points, (p) => p.ok);
  return answers ? sum(points, (p) => f(p) * p.ok) / answers : null;
}

const FIGURES = [
  { title: "Attempts a minute", colours: ["ok", "bad"], values: (ps) => [60 * rate(ps, (p) => p.ok), 60 * rate(ps, (p) => p.failed)],
    text: ([ok, failed]) => `${count(ok)} ok` + (failed ? `, ${count(failed)} failed` : "") },
  { title: "Quota in use", colours: ["first"], top: 100, values: (ps) => [ps.at(-1).quota < 0 ? null : 100 * ps.at(-1).quota],
    text: ([share]) => (share === null ? "no limit known" : Math.round(share) + "%") },
  { title: "Queue", colours: ["ok", "warn"], values: (ps) => [ps.at(-1).in_flight, ps.at(-1).waiting],
    text: ([inFlight, waiting]) => `${count(waiting)} waiting, ${count(inFlight)} sent` },
  { title: "Latency p50, p95", colours: ["ok", "idle"], values: (ps) => [mean(ps, (p) => p.p50), mean(ps, (p) => p.p95)],
    text: ([p50, p95]) => (p50 === null ? "–" : `${span(p50)}, ${span(p95)}`) },
  { title: "Cost an hour", colours: ["good"], values: (ps, model) => [model.priced ? 3600 * rate(ps, (p) => p.cost) : null],
    text: ([cost]) => (cost === null ? "unpriced" : dollars(cost)) },
];

function makeFigure(figure) {
  const output = el("output", { "aria-live": "off" }, "–"), box = el("div", { class: "chart" });
  const node = el("figure", {}, el("figcaption", {}, figure.title, output), box);
  let rows = [], at = null;
  const tell = () => rows.length && say(output, figure.text(rows[at] ?? rows.at(-1)));
  const { draw, dispose } = chart(box, 48, figure.colours, { top: figure.top, hover: (i) => ((at = i), tell()) });
  return Object.assign(node, { dispose, show(points, model) {
    rows = points.map((_, i) => figure.values(around(points, i), model));
    // A second series is left out where it is zero, so that it does not hide the first.
    draw([points.map((p) => p.t), ...figure.colours.map((_, k) => rows.map((row, i) => (k && !row[k] && !rows[i - 1]?.[k] && !rows[i + 1]?.[k] ? null : row[k])))]);
    tell();
  } });
}

// condition returns how a model is, how bad that is, and what Weir is doing about it.
function condition(model, points) {
  const recent = points.slice(-8), failed = sum(recent, (p) => p.failed), all = failed + sum(recent, (p) => p.ok);
  if (model.disabled) return ["Disabled", ""];
  if (model.breaker === "parked") return ["Parked", "bad", "is parked: its key, credit or daily quota is gone"];
  if (model.breaker !== "closed") return ["Breaker open", "bad", "is down, and Weir is probing it"];
  if (model.slow) return ["Slow", "warn", "is far slower than usual, so calls that have another model are going there"];
  if (model.paused_ns > 2e9) return [`Paused for ${span(model.paused_ns / 1e9)}`, "warn", "has no quota for now, so calls are queueing"];
  if (failed > 2 && failed > all / 10) return [`${percent(failed, all)} failing`, "warn", "is failing at times, and Weir is retrying"];
  if (model.waiting > 2) return ["At its limit", "warn", "is at its limit, so calls are queueing"];
  return ["Healthy", "good"];
}

function limitText({ limit, unit, period_ns: period, source }) {
  const per = period > 6e10 ? (period > 8e13 ? "a day" : `in ${span(period / 1e9)}`) : "a minute";
  return `${count(limit)} ${period ? `${unit.replace("_", " ")} ${per}` : "at once"}, ${source}`;
}

function showModels(live) {
  const models = new Map(); // a model is listed once for each caller's key, and the worst stands for all
  for (const m of live.models) if (!models.has(m.model) || m.breaker !== "closed") models.set(m.model, m);
  const conditions = [];
  keep($("models"), [...models.values()], (m) => m.model, (m) => {
    const figures = FIGURES.map(makeFigure), about = el("div", {}, el("h3", {}, m.model), el("p", {}), el("div", { class: "note" }));
    return Object.assign(el("article", { class: "panel model" }, about, ...figures), { about, figures, dispose: () => figures.forEach((f) => f.dispose()) });
  }, (node, m) => {
    const points = live.tracks[m.model] ?? [], [state, level, story] = condition(m, points);
    say(node.about.children[1], state, "state " + level);
    node.about.children[2].replaceChildren(el("p", {}, "at " + m.provider), ...(m.limits ?? []).map((l) => el("p", {}, limitText(l))));
    node.figures.forEach((figure) => figure.show(points, m));
    if (story) conditions.push({ level, text: `${m.model} ${story}.` });
  });
  return conditions;
}

const rates = chart($("rates"), 185, ["ok", "first"], { top: 100, axes: true, band: true });

function showOverview({ calls, totals: { all } }, conditions) {
  const total = (points, name) => sum(points, (p) => p[name]);
  const share = (name) => calls.map((_, i) => (100 * total(around(calls, i), name)) / total(around(calls, i), "calls")).map((v) => (isNaN(v) ? null : v));
  rates.draw([calls.map((p) => p.t), share("answered"), share("first_try")]);
  say($("answered"), percent(total(calls, "answered"), total(calls, "calls")));
  say($("first"), percent(total(calls, "first_try"), total(calls, "calls")));
  say($("rescued"), count(total(calls, "answered") - total(calls, "first_try")));
  say($("window"), `Of ${count(total(calls, "calls"))} calls in the last five minutes, leaving out those that callers spoiled or left.`);

  say($("cost"), all.unpriced_tokens && !all.cost ? "unpriced" : dollars(all.cost));
  $("parts").replaceChildren(...[
    ["On retries", dollars(all.retry_cost)], ["On fallbacks", dollars(all.fallback_cost)], ["On hedges", dollars(all.hedge_cost)],
    ["Estimated, where no usage came", dollars(all.estimated_cost)], ["Tokens with no price", count(all.unpriced_tokens)],
  ].map(([name, value]) => el("tr", {}, el("td", {}, name), el("td", {}, value))));

  const recent = calls.slice(-8), failed = total(recent, "calls") - total(recent, "answered");
  conditions.sort((a, b) => a.level.localeCompare(b.level));
  const story = conditions.slice(0, 2).map((c) => c.text);
  if (conditions.length > 2) story.push(`${conditions.length - 2} more in trouble.`);
  if (failed) story.push(`${percent(failed, total(recent, "calls"))} of calls are failing.`);
  else story.push(total(recent, "calls") ? "Every call is being answered." : "No calls just now.");
  say($("headline"), story.join(" "), failed > total(recent, "calls") / 20 ? "bad" : failed || conditions.length ? "warn" : "good");
}

function showSpend({ totals, clients }) {
  const budgets = new Map((clients ?? []).map((c) => [c.client, c.budget]));
  const row = (name, t, budget) => el("tr", {},
    el("td", {}, name, ...(budget ? [
      el("p", { class: "note" + (budget.level ? " bad" : "") }, `${dollars(budget.spent)} of its ${dollars(budget.limit)} budget`),
      el("meter", { max: budget.limit, value: budget.spent, high: 0.8 * budget.limit, optimum: 0, "aria-label": "Budget spent" }),
    ] : [])),
    el("td", {}, count(t.input_tokens + t.cache_read_tokens + t.cache_write_tokens + t.output_tokens)), el("td", {}, costOf(t)));
  const none = Object.fromEntries(Object.keys(totals.all).map((name) => [name, 0]));
  const byClient = new Map([...[...budgets.keys()].map((name) => [name, none]), ...Object.entries(totals.clients)]);
  const rows = [["Model", Object.entries(totals.models)], ["Route", Object.entries(totals.routes)], ["Client", [...byClient]]].flatMap(([title, list]) => list.length ? [
    el("tr", {}, ...[title, "Tokens", "Cost"].map((text) => el("th", { scope: "col" }, text))),
    ...list.sort((a, b) => b[1].cost - a[1].cost).slice(0, 12).map(([name, t]) => row(name, t, title === "Client" && budgets.get(name))),
  ] : []);
  $("spend").replaceChildren(rows.length ? el("table", {}, ...rows) : el("p", { class: "note" }, "Nothing so far."));
}

function showSwitches(switches) {
  $("switches").hidden = !switches.length;
  keep($("switches"), switches, (s) => s.name, ({ name, states }) => el("div", { role: "group", "aria-label": name }, el("b", {}, name), ...states.map((state) => {
    const button = el("button", { type: "button" }, state);
    button.onclick = () => fetch(here("switch?" + new URLSearchParams({ name, state })), { method: "POST" }).then(refresh);
    return button;
  })), (node, s) => node.querySelectorAll("button").forEach((b) => b.setAttribute("aria-pressed", b.textContent === s.state)));
}

async function refresh() {
  let live;
  try {
    const reply = await fetch(here("live"), { signal: AbortSignal.timeout(10_000) });
    if (!reply.ok) throw new Error("status " + reply.status);
    live = await reply.json();
  } catch (error) {
    return say($("headline"), `The gateway is not answering (${error.message}). These figures are old.`, "bad");
  }
  live.calls ??= [];
  showOverview(live, showModels(live));
  refreshCalls();
  showSpend(live);
  showSwitches(live.switches ?? []);
  keep($("notices"), live.notices ?? [], String, (text) => el("li", {}, text));
}

$("pause").onclick = () => ($("pause").ariaPressed = $("pause").ariaPressed !== "true");
for (;;) {
  if (!document.hidden && $("pause").ariaPressed !== "true") await refresh();
  await new Promise((done) => setTimeout(done, STEP * 1000));
}
