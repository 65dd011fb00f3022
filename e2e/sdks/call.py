"""Makes one call through the official SDK, at its default retries: call.py BASE_URL stream|whole tool|text."""

import json
import sys

import openai

url, stream, tool = sys.argv[1], sys.argv[2] == "stream", sys.argv[3] == "tool"
client = openai.OpenAI(base_url=url, api_key="test-key")
request = {"model": "m", "messages": [{"role": "user", "content": "Hello."}]}
if tool:
    request["tools"] = [{"type": "function", "function": {"name": "say"}}]

result = {"text": "", "error": ""}
try:
    answer = client.chat.completions.create(stream=stream, **request)
    for said in (chunk.choices[0].delta for chunk in answer) if stream else [answer.choices[0].message]:
        result["text"] += said.content or ""
        for call in said.tool_calls or []:
            result["text"] += (call.function.name or "") + (call.function.arguments or "")
except openai.APIError as error:
    result["error"] = f"{getattr(error, 'status_code', '')} {error}"
print(json.dumps(result))
