// The usage history: a chart of cost by day, and a table. Every figure is one that /usage has worked out.

import { $, ask, el, here, say } from "./dom.js";

const DAY = 86_400_000; // milliseconds
const REFRESH_EVERY = 10_000;
const PATIENCE = 60_000; // Thirteen months can take a while to come from a distant Redis.
const FIRST_ROWS = 15;
const MORE_ROWS = 500;

const dayName = (time) => new Date(time).toISOString().slice(0, 10);
const daysAgo = (n) => dayName(Date.now() - n * DAY);
const monthsAgo = (n) => dayName(Date.UTC(new Date().getUTCFullYear(), new Date().getUTCMonth() - n)).slice(0, 7);
const longMonth = (month) => new Date(month).toLocaleDateString("en", { month: "long", year: "numeric", timeZone: "UTC" });
const shortDay = (day) => new Date(day).toLocaleDateString("en-GB", { day: "numeric", month: "short", year: "numeric", timeZone: "UTC" });

// A period that is live is short and not over, and so is read again while it is shown.
const wholeMonth = (name, month) => ({ name, span: () => ({ since: month, until: month }) });
const PERIODS = [
  { name: "This month", live: true, span: () => ({}) },
  wholeMonth("Last month", monthsAgo(1)),
  { name: "Last 7 days", live: true, span: () => ({ since: daysAgo(6) }) },
  { name: "Last 30 days", live: true, span: () => ({ since: daysAgo(29) }) },
  { name: "All that is kept", span: () => ({ since: monthsAgo(13) }) },
  ...Array.from({ length: 12 }, (_, i) => monthsAgo(i + 2)).map((month) => wholeMonth(longMonth(month), month)),
];
const GROUPINGS = ["client,model", "client", "model", "route", "provider", "day"];

const capital = (text) => text[0].toUpperCase() + text.slice(1);
const number = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

// money keeps two significant digits of a small amount, so that it never reads as nothing.
function money(n) {
  const isSmall = n > 0 && n < 0.1;
  const digits = isSmall ? { minimumSignificantDigits: 2, maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return "$" + n.toLocaleString("en", digits);
}

function costOf(counts) {
  const onlyPassedThrough = counts.answered && !counts.input_tokens && !counts.output_tokens && !counts.cost;
  if (onlyPassedThrough) return "unknown";
  if (!counts.unpriced_tokens) return money(counts.cost);
  return counts.cost ? `${money(counts.cost)} + unpriced` : "unpriced";
}

// doubtsOf returns what keeps a cost from being the provider's bill.
function doubtsOf(counts) {
  const doubts = [];
  if (counts.estimated_cost) doubts.push(`${money(counts.estimated_cost)} estimated`);
  if (counts.unpriced_tokens) doubts.push(counted(counts.unpriced_tokens, "unpriced token"));
  return doubts;
}

const period = el("select", { id: "usage-period" }, ...PERIODS.map((p) => el("option", {}, p.name)));
const grouping = el("select", { id: "usage-by" }, ...GROUPINGS.map((by) => el("option", { value: by }, capital(by.replace(",", " and ")))));
const download = el("a", { id: "usage-csv" }, "Download CSV");
const notices = el("ul", { id: "usage-notices", role: "status" });
const total = el("p", { id: "usage-total" });
const about = el("p", { id: "usage-about", class: "note" }, "Loading…");
const scale = el("p", { class: "note usage-scale" });
const bars = el("div", { id: "usage-chart", role: "slider", tabindex: 0, "aria-label": "Cost by day", "aria-valuemin": 0 });
const axis = el("p", { class: "note usage-axis" });
const readout = el("p", { id: "usage-day" });
const chart = el("div", {}, scale, bars, axis, readout);
const table = el("table", { id: "usage-table", role: "table" });
const more = el("button", { id: "usage-more", type: "button" });
const figures = el("div", { hidden: "" }, chart, table, more);

$("usage").append(
  el("h2", {}, "Usage history"),
  el("div", { class: "panel" },
    el("div", { class: "usage-controls" }, el("label", {}, "Period", period), el("label", {}, "Group by", grouping), download),
    notices, total, about, figures));

let days = []; // every day of the period, with those that had no calls
let chosenDay = null; // the name of the day that the readout tells of; null for the last with any usage
let report = null; // the one in the table
let rowsShown = FIRST_ROWS;
let loading = null; // the AbortController of the load in flight

function everyDayOf({ since, until, kept_since: keptSince, rows }) {
  const byName = new Map(rows.map((row) => [row.day, row]));
  const all = [];
  for (let time = Date.parse(since > keptSince ? since : keptSince); time <= Date.parse(until); time += DAY) {
    all.push(byName.get(dayName(time)) ?? { day: dayName(time), calls: 0, cost: 0, estimated_cost: 0 });
  }
  return all;
}

function showChart(byDay) {
  days = everyDayOf(byDay);
  const top = Math.max(...days.map((day) => day.cost));
  const key = (className, text) => [el("span", {}, el("i", { class: "usage-key " + className }), text)];
  scale.replaceChildren(el("span", {}, top ? `Cost by day, up to ${money(top)}` : "Cost by day"),
    ...(byDay.total.estimated_cost ? key("estimated", "estimated") : []),
    ...(byDay.total.unpriced_tokens ? key("unpriced", "has unpriced tokens") : []));
  bars.classList.toggle("dense", days.length > 62);
  bars.replaceChildren(...days.map((day) => {
    const part = (className, cost) => {
      const node = el("i", { class: className });
      node.style.height = `${(100 * cost) / top}%`;
      return cost > 0 ? [node] : [];
    };
    const parts = [...part("estimated", day.estimated_cost), ...part("reported", day.cost - day.estimated_cost)];
    return el("div", { class: day.unpriced_tokens ? "unpriced" : "" }, ...parts);
  }));
  axis.replaceChildren(el("span", {}, shortDay(days[0].day)), el("span", {}, days.length > 1 ? shortDay(days.at(-1).day) : ""));
  bars.ariaValueMax = days.length - 1;
  showDay();
}

function chosenIndex() {
  const chosen = days.findIndex((day) => day.day === chosenDay);
  return chosen >= 0 ? chosen : Math.max(0, days.findLastIndex((day) => day.calls || day.input_tokens));
}

function showDay() {
  const at = chosenIndex();
  const day = days[at];
  [...bars.children].forEach((bar, i) => bar.classList.toggle("chosen", i === at));
  say(readout, `${shortDay(day.day)}: ${[costOf(day), counted(day.calls, "call"), ...doubtsOf(day)].join(" · ")}`);
  bars.ariaValueNow = at;
  bars.ariaValueText = readout.textContent;
}

function chooseDay(index) {
  chosenDay = days[Math.max(0, Math.min(index, days.length - 1))].day;
  showDay();
}

bars.onpointermove = bars.onpointerdown = (event) => {
  const box = bars.getBoundingClientRect();
  chooseDay(Math.floor((days.length * (event.clientX - box.left)) / box.width));
};
bars.onkeydown = (event) => {
  const at = chosenIndex();
  const next = { ArrowLeft: at - 1, ArrowRight: at + 1, PageDown: at - 7, PageUp: at + 7, Home: 0, End: days.length - 1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  chooseDay(next);
};

// The history keeps one count for what the rest of the page tells apart as failed, refused and invalid.
const COLUMNS = [
  ["Calls", "calls"], ["Failed, refused or invalid", "failed"], ["Given up", "abandoned"],
  ["Input tokens", "input_tokens"], ["Output tokens", "output_tokens"],
];

// tableRow titles each figure, for the narrow layout in which there are no columns.
function tableRow(names, counts) {
  return el("tr", {},
    ...names.map((name) => el("th", { scope: "row", dir: "auto" }, name)),
    ...COLUMNS.map(([title, field]) => el("td", { "data-title": title }, number(counts[field]))),
    el("td", { class: "usage-cost" }, costOf(counts), ...doubtsOf(counts).map((doubt) => el("p", { class: "note" }, doubt))));
}

function showTable() {
  const { by, rows } = report;
  const heading = (title, className) => el("th", { scope: "col", class: className }, title);
  const titles = [...COLUMNS.map(([title]) => title), "Cost"];
  table.replaceChildren(
    el("thead", {}, el("tr", {}, ...by.map((name) => heading(capital(name), "usage-name")), ...titles.map((title) => heading(title, "")))),
    el("tbody", {}, ...rows.slice(0, rowsShown).map((row) => tableRow(by.map((name) => row[name] || "(none)"), row))),
    el("tfoot", {}, tableRow(by.map((_, i) => (i ? "" : `Total of ${counted(rows.length, "row")}`)), report.total)));
  const left = rows.length - rowsShown;
  more.hidden = left <= 0;
  say(more, left > MORE_ROWS ? `Show ${MORE_ROWS} more of ${number(left)}` : `Show the other ${number(left)}`);
}

more.onclick = () => {
  const firstNew = rowsShown;
  rowsShown += MORE_ROWS;
  showTable();
  // The button may be gone, and the keyboard should go on from where the reader was.
  const row = table.tBodies[0].rows[firstNew];
  row.tabIndex = -1;
  row.focus();
};

function showNotices(texts) {
  if (notices.textContent !== texts.join("")) notices.replaceChildren(...texts.map((text) => el("li", {}, text)));
}

function show(grouped, byDay) {
  report = grouped;
  const isEmpty = !report.rows.length;
  const span = `from ${shortDay(report.since)} to ${shortDay(report.until)} (UTC), as of ${new Date().toLocaleTimeString("en-GB")}`;
  showNotices(report.notices);
  say(total, isEmpty ? "" : capital(costOf(report.total)));
  say(about, isEmpty ? `No calls are recorded ${span}.` : `For ${counted(report.total.calls, "call")} ${span}.`);
  figures.hidden = isEmpty;
  if (isEmpty) return;
  showChart(byDay);
  showTable();
}

const address = (parameters) => "usage?" + new URLSearchParams({ ...PERIODS[period.selectedIndex].span(), ...parameters });

async function read(by, signal) {
  const reply = await ask(address({ by }), { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]) });
  if (reply.ok) return reply.json();
  const body = await reply.json().catch(() => ({})); // A proxy's error is not JSON.
  throw new Error(body.error?.message?.replace(/^weir: /, "") ?? "status " + reply.status);
}

// load replaces any load in flight. If it fails, the figures that are shown stay, with the time that they are of.
async function load() {
  loading?.abort();
  const own = (loading = new AbortController());
  download.href = here(address({ by: grouping.value, format: "csv" }));
  try {
    const grouped = read(grouping.value, own.signal);
    show(...(await Promise.all([grouped, grouping.value === "day" ? grouped : read("day", own.signal)])));
  } catch (error) {
    if (own.signal.aborted) return;
    showNotices([`The history could not be read (${error.message}).` + (report ? " These figures are old." : "")]);
    if (!report) say(about, "");
  }
  loading = null;
}

// Figures that answer another question must not stay under the new choice.
period.onchange = grouping.onchange = () => {
  report = null;
  rowsShown = FIRST_ROWS;
  figures.hidden = true;
  say(total, "");
  say(about, "Loading…");
  load();
};

load();
setInterval(() => {
  const isPaused = document.hidden || $("pause")?.ariaPressed === "true";
  const isBeingRead = table.matches(":focus-within") || table.contains(getSelection().anchorNode) && !getSelection().isCollapsed;
  const isDue = PERIODS[period.selectedIndex].live || !report;
  if (isDue && !loading && !isPaused && !isBeingRead) load();
}, REFRESH_EVERY);
