// How figures are written.

export const count = (n) => n.toLocaleString("en", { notation: n < 1e4 ? "standard" : "compact", maximumFractionDigits: n < 10 || n >= 1e4 ? 1 : 0 });
export const percent = (part, whole) => (whole ? `${Math.floor((1000 * part) / whole) / 10}%` : "–");
export const span = (s) => (s < 1 ? `${Math.round(s * 1000)} ms` : s < 100 ? `${s.toFixed(1)} s` : `${Math.round(s / 60)} min`);
export const dollars = (n) => "$" + n.toLocaleString("en", n && n < 0.1 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const age = (s) => (s < 120 ? `${Math.round(s)} s` : s < 7200 ? `${Math.round(s / 60)} min` : `${Math.round(s / 3600)} h`);
export const costOf = (t) => (t.unpriced_tokens && !t.cost ? "unpriced" : dollars(t.cost) + (t.unpriced_tokens ? " + unpriced" : ""));
export const money = ({ usd, unpriced }) => costOf({ cost: usd, unpriced_tokens: unpriced });
export const share = (percentage) => (percentage === null ? "–" : `${percentage}%`);
