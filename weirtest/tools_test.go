package weirtest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/weirtest"
)

const (
	responsesPath = "/responses"
	messagesPath  = "/messages"
	geminiPath    = "/models/m:generateContent"
)

// send posts a body in any format.
func send(t *testing.T, p *weirtest.Provider, path, body string) reply {
	r := post(t.Context(), path, body)
	r.Header.Set("Anthropic-Version", "2023-06-01")
	return do(p, r)
}

// A toolLoop is a task in one format, in which the tools read and list are offered.
type toolLoop struct {
	path    string
	request string                   // %s is what follows the user's first message
	history func(first reply) string // the model's turn, and the results "one" and "two"
	calls   string                   // the path to the names of the calls in a reply
	text    string                   // the path to its text
	refusal string                   // what another issuer says to the history, if anything
}

var toolLoops = []toolLoop{
	{
		path: chatPath,
		request: `{"model":"m","messages":[{"role":"user","content":"Go"}%s],"tools":[
			{"type":"function","function":{"name":"list"}},{"type":"function","function":{"name":"read"}}]}`,
		history: func(r reply) string {
			return fmt.Sprintf(`,%s,{"role":"tool","tool_call_id":%q,"content":"one"},
				{"role":"tool","tool_call_id":%q,"content":[{"type":"text","text":"two"}]}`, r.get("choices.0.message"),
				r.get("choices.0.message.tool_calls.0.id"), r.get("choices.0.message.tool_calls.1.id"))
		},
		calls: "choices.0.message.tool_calls.#.function.name",
		text:  "choices.0.message.content",
	},
	{
		path: responsesPath,
		request: `{"model":"m","store":false,"reasoning":{"effort":"low"},"input":[{"role":"user","content":"Go"}%s],
			"tools":[{"type":"custom","name":"list"},{"type":"namespace","name":"fs","tools":[{"type":"function","name":"read"}]}]}`,
		history: func(r reply) string {
			return fmt.Sprintf(`,%s,%s,%s,`, r.get("output.0"), r.get("output.1"), r.get("output.2")) + responsesResults(r)
		},
		calls:   "output.#.name",
		text:    "output.0.content.0.text",
		refusal: "could not be verified",
	},
	{
		path: responsesPath,
		request: `{"model":"m","reasoning":{"effort":"low"},"input":[{"role":"user","content":"Go"}%s],
			"tools":[{"type":"custom","name":"list"},{"type":"function","name":"read"}]}`,
		history: func(r reply) string {
			return fmt.Sprintf(`,{"type":"item_reference","id":%q},{"id":%q},{"id":%q},`,
				r.get("output.0.id"), r.get("output.1.id"), r.get("output.2.id")) + responsesResults(r)
		},
		calls:   "output.#.name",
		text:    "output.0.content.0.text",
		refusal: "not found",
	},
	{
		path: messagesPath,
		request: `{"model":"m","max_tokens":99,"thinking":{"type":"adaptive"},"messages":[{"role":"user","content":"Go"}%s],
			"tools":[{"name":"list","input_schema":{}},{"name":"read","input_schema":{}}]}`,
		history: func(r reply) string {
			return fmt.Sprintf(`,{"role":"assistant","content":%s},{"role":"user","content":[
				{"type":"tool_result","tool_use_id":%q,"content":"one"},{"type":"tool_result","tool_use_id":%q,"content":"two"}]},
				{"role":"system","content":""}`, r.get("content"), r.get("content.1.id"), r.get("content.2.id"))
		},
		calls:   "content.#.name",
		text:    "content.0.text",
		refusal: "Invalid `signature`",
	},
	{
		path: geminiPath,
		request: `{"generationConfig":{"thinkingConfig":{"includeThoughts":true}},
			"contents":[{"role":"user","parts":[{"text":"Go"}]}%s],"tools":[{"functionDeclarations":[{"name":"list"},{"name":"read"}]}]}`,
		history: func(r reply) string {
			return `,` + r.get("candidates.0.content") + `,{"role":"user","parts":[
				{"functionResponse":{"name":"read","response":{"output":"one"}}},
				{"function_response":{"name":"list","response":{"output":"two"}}}]}`
		},
		calls:   "candidates.0.content.parts.#.functionCall.name",
		text:    "candidates.0.content.parts.0.text",
		refusal: "Corrupted thought signature",
	},
}

func responsesResults(r reply) string {
	return fmt.Sprintf(`{"type":"function_call_output","call_id":%q,"output":"one"},
		{"type":"custom_tool_call_output","call_id":%q,"output":"two"}`, r.get("output.1.call_id"), r.get("output.2.call_id"))
}

const readArguments = "{\n\"path\": \"é\\\"世\"}"

func scripted() *weirtest.Provider {
	return weirtest.New(weirtest.Config{
		Strict:        true,
		ParallelCalls: 2,
		ToolCalls: []weirtest.ToolCall{
			{Name: "absent"}, {Name: "read", Arguments: readArguments}, {Name: "list", Arguments: `{"input":"all"}`},
		},
	})
}

func TestAScriptedTaskEndsOnlyAtItsIssuer(t *testing.T) {
	for _, loop := range toolLoops {
		t.Run(loop.path, func(t *testing.T) {
			p := scripted()
			first := send(t, p, loop.path, fmt.Sprintf(loop.request, ""))
			equal(t, "calls", first.get(loop.calls), `["read","list"]`)

			next := fmt.Sprintf(loop.request, loop.history(first))
			equal(t, "text", send(t, p, loop.path, next).get(loop.text), "The tool returned: one\ntwo")

			elsewhere := send(t, scripted(), loop.path, next)
			equal(t, "taken elsewhere", elsewhere.status == http.StatusOK, loop.refusal == "")
			equal(t, elsewhere.body, strings.Contains(elsewhere.get("error.message"), loop.refusal), true)
		})
	}
}

func TestScriptedCallsAreStreamed(t *testing.T) {
	stream := func(loop toolLoop) reply {
		return send(t, scripted(), loop.path, with(fmt.Sprintf(loop.request, ""), `"stream":true`))
	}
	const both = readArguments + `{"input":"all"}`

	r := stream(toolLoops[0])
	equal(t, "chat's arguments", r.joined("choices.0.delta.tool_calls.0.function.arguments"), both)

	r = stream(toolLoops[1])
	equal(t, "deltas", r.joined("delta"), "A tool can answer this."+readArguments+"all")
	equal(t, "items, added and done", r.joined("item.type"),
		"reasoningreasoning"+"function_callfunction_call"+"custom_tool_callcustom_tool_call")
	equal(t, "namespace", r.joined("response.output.1.namespace"), "fs")

	r = stream(toolLoops[3])
	equal(t, "inputs", r.joined("delta.partial_json"), both)
	equal(t, "blocks", r.joined("content_block.type"), "thinkingtool_usetool_use")
	equal(t, "signed", r.joined("delta.signature") != "", true)

	r = send(t, scripted(), "/models/m:streamGenerateContent?alt=sse", fmt.Sprintf(toolLoops[4].request, ""))
	event, _, _ := strings.Cut(strings.TrimPrefix(r.body, "data: "), "\n")
	equal(t, "Gemini's argument", gjson.Get(event, "candidates.0.content.parts.1.functionCall.args.path").Str, `é"世`)
}

func TestOnlyStoredAnswersCanBeContinued(t *testing.T) {
	p := weirtest.New(weirtest.Config{})
	for store, want := range map[bool]int{true: http.StatusOK, false: http.StatusBadRequest} {
		id := send(t, p, responsesPath, fmt.Sprintf(`{"model":"m","input":"Hi","store":%t}`, store)).get("id")
		next := fmt.Sprintf(`{"model":"m","input":"Hi","previous_response_id":%q}`, id)
		equal(t, next, send(t, p, responsesPath, next).status, want)
	}

	const thread = `{"model":"m","max_tokens":9,"messages":[{"role":"user","content":"Hi"}],"thread":%s}`
	id := send(t, p, messagesPath, fmt.Sprintf(thread, `{"type":"create"}`)).get("id")
	next := fmt.Sprintf(thread, `{"type":"continue","previous_message_id":"`+id+`"}`)
	equal(t, "at its issuer", send(t, p, messagesPath, next).status, http.StatusOK)
	equal(t, "elsewhere", send(t, scripted(), messagesPath, next).get("error.details.error_code"), "thread_not_found")
}
