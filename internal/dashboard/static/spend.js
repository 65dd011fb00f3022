// The table of who has spent what since the start, and of the clients' budgets.

import { $, el, keep, say } from "./dom.js";
import { count, money } from "./format.js";

const heading = (title) => ({
  key: title,
  make: () => el("tr", {}, ...[title, "Tokens", "Cost"].map((text) => el("th", { scope: "col" }, text))),
});

const spender = (title, { name, tokens, cost }) => ({
  key: `${title}:${name}`,
  make: () => el("tr", {}, el("td", {}, name), el("td", {}), el("td", {})),
  update(row) {
    say(row.children[1], count(tokens));
    say(row.children[2], money(cost));
  },
});

const budget = ({ name, budget: b }) => ({
  key: `Budget:${name}`,
  make: () => el("tr", { class: "budget" }, el("td", { colspan: 3 }, el("meter", { "aria-label": `Budget spent by ${name}` }), el("p", {}), el("p", { class: "note" }))),
  update(row) {
    const [meter, text, difference] = row.firstChild.children;
    Object.assign(meter, { max: b.limit, value: b.spent, low: 0.8 * b.limit, high: 0.99 * b.limit, optimum: 0 });
    say(text, b.text, "note " + ({ 80: "warn", 100: "bad" }[b.level] ?? ""));
    say(difference, b.difference);
  },
});

const body = el("tbody", {}), empty = el("p", { class: "note" }, "Nothing so far.");
$("spend").append(el("table", {}, body), empty);

export function showSpend(spend) {
  const rows = [["Client", spend.clients], ["Route", spend.routes], ["Model", spend.models]]
    .filter(([, list]) => list.length)
    .flatMap(([title, list]) => [heading(title), ...list.flatMap((s) => [spender(title, s), ...(s.budget ? [budget(s)] : [])])]);
  keep(body, rows, (row) => row.key, (row) => row.make(), (node, row) => row.update?.(node));
  empty.hidden = rows.length > 0;
  say($("spend-span"), "in " + spend.span.text);
}
