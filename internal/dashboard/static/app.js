// Names and causes come from callers and providers, so they only ever enter the page as text.

const STEP = 2; // seconds between samples
const $ = (id) => document.getElementById(id);
const sum = (list, f) => list.reduce((total, item) => total + f(item), 0);

function el(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function say(node, text, className) {
  if (node.textContent !== text) node.textContent = text;
  if (className !== undefined) node.className = className;
}

// keep brings the children of parent into line with items. A child lasts as long as its key, and so do its focus and state.
function keep(parent, items, key, make, update = () => {}) {
  const old = new Map([...parent.children].map((child) => [child.key, child]));
  const nodes = items.map((item) => old.get(key(item)) ?? Object.assign(make(item), { key: key(item) }));
  for (const child of old.values()) {
    if (nodes.includes(child)) continue;
    child.dispose?.();
    child.remove();
  }
  nodes.forEach((node, i) => {
    if (parent.children[i] !== node) parent.insertBefore(node, parent.children[i] ?? null);
    update(node, items[i]);
  });
}

const count = (n) => n.toLocaleString("en", { notation: n < 1e4 ? "standard" : "compact", maximumFractionDigits: n < 10 || n >= 1e4 ? 1 : 0 });
const percent = (part, whole) => (whole ? `${Math.floor((1000 * part) / whole) / 10}%` : "–");
const span = (s) => (s < 1 ? `${Math.round(s * 1000)} ms` : s < 100 ? `${s.toFixed(1)} s` : `${Math.round(s / 60)} min`);
const dollars = (n) => "$" + n.toLocaleString("en", n && n < 0.1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 });
const costOf = (t) => (t.unpriced_tokens && !t.cost ? "unpriced" : dollars(t.cost) + (t.unpriced_tokens ? " + unpriced" : ""));
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue("--" + name).trim().replace(/^#(.)(.)(.)$/, "#$1$1$2$2$3$3");

// chart draws series, given by their colours, from zero to at least top. With band, it shades the gap between
// the first two. It follows the width of its box.
function chart(box, height, colours, { top = 0, axes = false, band = false, hover = () => {} } = {}) {
  const axis = { show: axes, stroke: () => colour("soft"), font: "11px system-ui", ticks: { show: false }, grid: { stroke: () => colour("line"), width: 1 } };
  const plot = new uPlot({
    width: box.clientWidth, height, legend: { show: false }, padding: axes ? [10, 4, 0, 0] : [4, 0, 1, 0],
    cursor: { y: false, drag: { x: false }, points: { size: 5 } },
    scales: { x: { range: (_, min, max) => [Math.min(min, max - 60), max] }, y: { range: (_, min, max) => [0, Math.max(top, max * (top ? 1 : 1.1)) || 1] } },
    axes: [
      { ...axis, size: 22, space: 90, grid: { show: false }, values: (_, times) => times.map((t) => new Date(t * 1000).toLocaleTimeString("en-GB")) },
      { ...axis, size: 42, splits: () => [0, 50, 100], values: (_, values) => values.map((v) => v + "%") },
    ],
    series: [{}, ...colours.map((name) => ({ stroke: () => colour(name), fill: band ? undefined : () => colour(name) + "1a", width: band ? 2 : 1.6, points: { show: false } }))],
    bands: band ? [{ series: [1, 2], fill: () => colour(colours[0]) + "33" }] : [],
    hooks: { setCursor: [(u) => hover(u.cursor.idx)] },
  }, [[], ...colours.map(() => [])], box);
  const sizes = new ResizeObserver(() => plot.setSize({ width: box.clientWidth, height }));
  sizes.observe(box);
  box.setAttribute("aria-hidden", "true"); // the figures beside it say the same
  return { draw: (data) => plot.setData(data), dispose: () => (sizes.disconnect(), plot.destroy()) };
}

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

function showTroubles(troubles) {
  const list = $("troubles");
  // The list holds still while someone is reading it.
  if (list.querySelector("[open]") || list.querySelector(":focus-visible")) return;
  keep(list, troubles.length ? troubles.toReversed().slice(0, 12) : [{}], (call) => call.id, makeTrouble);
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

// here leaves out a user and password in the page's own URL, which fetch refuses.
const here = (path) => new URL(path, location.origin + location.pathname);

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
  showTroubles(live.troubles ?? []);
  showSpend(live);
  showSwitches(live.switches ?? []);
  keep($("notices"), live.notices ?? [], String, (text) => el("li", {}, text));
}

$("pause").onclick = () => ($("pause").ariaPressed = $("pause").ariaPressed !== "true");
for (;;) {
  if (!document.hidden && $("pause").ariaPressed !== "true") await refresh();
  await new Promise((done) => setTimeout(done, STEP * 1000));
}
