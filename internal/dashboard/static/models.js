// A row for each model: its state, and five figures, each with a chart and the span that it covers.

import { chart } from "./chart.js";
import { $, el, keep, say } from "./dom.js";
import { count, dollars, money, share, span } from "./format.js";

const listOf = (...counts) => counts.filter(([n], i) => n || !i).map(([n, what]) => `${count(n)} ${what}`).join(", ");
const latencies = (p50, p95) => (p50 == null ? "–" : `${span(p50)}, ${span(p95)}`);

// now gives a figure and its span. point words the values of a chart's point, which covers ten seconds unless it is a moment.
const FIGURES = [
  { title: "Attempts answered", series: { answered: "ok", unanswered: "bad" },
    now: ({ attempted, attempts: a, span }) => [`${count(a.answered)} of ${count(attempted)}`,
      [[a.failed, "failed"], [a.left, "given up"], [a.throttled, "throttled"], [a.invalid, "invalid"]]
        .filter(([n]) => n).map(([n, what]) => `${count(n)} ${what}, `).join("") + "in " + span.text],
    point: (answered, unanswered) => listOf([answered, "ok"], [unanswered, "not"]) },
  { title: "Quota in use", series: { quota: "first" }, top: 100, moment: true,
    now: ({ quota }) => (quota ? [share(quota.percent), quota.text] : ["–", "no limit is known"]),
    point: share },
  { title: "In flight", series: { sent: "ok", queued: "warn" }, moment: true,
    now: (m) => [listOf([m.sent, "sent"], [m.queued, "queued"]), m.overdue ? `now, with ${count(m.overdue)} overdue` : "now"],
    point: (sent, queued) => listOf([sent, "sent"], [queued, "queued"]) },
  { title: "Latency p50, p95", series: { p50: "ok", p95: "idle" },
    now: ({ latency: l }) => (l ? [latencies(l.p50_seconds, l.p95_seconds), `of ${count(l.answers)} in ${l.span.text}`] : ["–", "no answer yet"]),
    point: latencies },
  { title: "Cost", series: { cost: "good" },
    now: (m) => [money(m.cost), "in " + m.span.text],
    point: (cost) => (cost === null ? "unpriced" : dollars(cost)) },
];

// withoutZeros leaves gaps where a series rests at zero, so that it does not hide the one beneath it.
const withoutZeros = (values) => values.map((v, i) => (v || values[i - 1] || values[i + 1] ? v : null));

function makeFigure(figure) {
  const output = el("output", { "aria-live": "off" }), box = el("div", { class: "chart" }), note = el("p", { class: "note" });
  let model = null, times = [], columns = [], hovered = null;

  function tell() {
    if (!model) return;
    let [value, covers] = figure.now(model);
    if (times[hovered]) {
      value = figure.point(...columns.map((column) => column[hovered]));
      covers = (figure.moment ? "at " : "in the 10 s to ") + new Date(times[hovered] * 1000).toLocaleTimeString("en-GB");
    }
    say(output, value);
    say(note, covers);
  }
  const { draw, dispose } = chart(box, 44, Object.values(figure.series), { top: figure.top, hover(index) {
    hovered = index;
    tell();
  } });
  function show(latest, series) {
    model = latest;
    times = series.time ?? [];
    columns = Object.keys(figure.series).map((name) => series[name] ?? []);
    draw([times, columns[0], ...columns.slice(1).map(withoutZeros)]);
    tell();
  }
  return { node: el("figure", {}, el("figcaption", {}, figure.title, output), box, note), show, dispose };
}

function makeModel({ model: name }) {
  const figures = FIGURES.map(makeFigure), state = el("p", {}), detail = el("p", { class: "detail" }), facts = el("div", { class: "note" });
  const node = el("article", { class: "panel model", tabindex: -1 }, el("div", {}, el("h3", {}, name), state, detail, facts), ...figures.map((f) => f.node));
  node.dispose = () => figures.forEach((f) => f.dispose());
  node.show = (model, series) => {
    say(state, model.label, "state " + model.level);
    say(detail, model.detail);
    detail.hidden = !model.detail;
    keep(facts, [...new Set(["at " + model.provider + (model.cost.unpriced ? ", unpriced" : ""), ...(model.quota?.limits ?? [])])], String, (fact) => el("p", {}, fact));
    // A model that has had no calls has nothing to chart, unless others use its quota.
    node.classList.toggle("bare", model.state === "no_calls" && !model.quota?.percent);
    figures.forEach((f) => f.show(model, series));
  };
  return node;
}

export function showModels({ models, model_charts: charts }) {
  const seriesOf = (name) => (Object.hasOwn(charts, name) ? charts[name] : {});
  keep($("models"), models, (m) => m.model, makeModel, (node, m) => node.show(m, seriesOf(m.model)));
}
