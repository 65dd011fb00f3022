// Makes one call through the official SDK, at its default retries: call.js BASE_URL stream|whole tool|text.
import OpenAI from "openai";

const [baseURL, manner, kind] = process.argv.slice(2);
const client = new OpenAI({ baseURL, apiKey: "test-key" });
const request = { model: "m", messages: [{ role: "user", content: "Hello." }], stream: manner === "stream" };
if (kind === "tool") request.tools = [{ type: "function", function: { name: "say" } }];

const result = { text: "", error: "" };
function hear(said) {
  result.text += said.content ?? "";
  for (const call of said.tool_calls ?? []) result.text += (call.function.name ?? "") + (call.function.arguments ?? "");
}
try {
  const answer = await client.chat.completions.create(request);
  if (request.stream) for await (const chunk of answer) hear(chunk.choices[0].delta);
  else hear(answer.choices[0].message);
} catch (error) {
  if (!(error instanceof OpenAI.APIError)) throw error;
  result.error = error.message;
}
console.log(JSON.stringify(result));
