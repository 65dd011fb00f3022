// A load test through the gateway. Start one with "weir demo --serve", then: k6 run examples/k6.js
// For your own, set WEIR_URL, WEIR_MODEL and WEIR_KEY. Its providers will bill you for every call.
import { check } from "k6";
import http from "k6/http";
import { Rate, Trend } from "k6/metrics";

const url = __ENV.WEIR_URL || "http://127.0.0.1:8787/v1";
const rescued = new Rate("weir_rescued");
const waited = new Trend("weir_waited", true);

export const options = {
  // Calls arrive at a fixed rate however slow the answers are, as real ones do.
  scenarios: { steady: { executor: "constant-arrival-rate", rate: 10, duration: "30s", preAllocatedVUs: 100 } },
  thresholds: { checks: ["rate>0.99"], http_req_duration: ["p(95)<10000"] },
};

export default function () {
  const body = { model: __ENV.WEIR_MODEL || "chat", max_tokens: 50, messages: [{ role: "user", content: "Count to twenty." }] };
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${__ENV.WEIR_KEY || "none"}` };
  const reply = http.post(`${url}/chat/completions`, JSON.stringify(body), { headers });
  const answered = check(reply, { answered: (r) => r.status === 200 && r.json("choices.0.finish_reason") !== undefined });
  rescued.add(answered && (reply.headers["X-Weir-Attempts"] !== "1" || "X-Weir-Reason" in reply.headers));
  waited.add(Number(reply.headers["X-Weir-Waited-Ms"] || 0));
}
