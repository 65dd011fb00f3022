package enginetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
)

// These tests are of what a model's maker takes and a cloud does not.

func TestVertexGetsNoCallIDs(t *testing.T) {
	// The results are not in the order of their calls, which is all that Vertex has to pair them by.
	const ask = `{"model":"chat","max_tokens":9,"messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":[` +
		`{"type":"tool_use","id":"one","name":"f","input":{"n":1}},{"type":"tool_use","id":"two","name":"f","input":{"n":2}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"two","content":"second"},` +
		`{"type":"tool_result","tool_use_id":"one","content":"first"}]}]}`
	for name, tt := range map[string]struct {
		provider weir.Provider
		wantIDs  string
	}{
		"Vertex":       {vertexFor(weir.Gemini, "global"), `[]`},
		"Gemini's own": {weir.Provider{BaseURL: "http://gemini/v1beta", API: weir.Gemini}, `["one","two"]`},
	} {
		Virtual(t, name, func(t *testing.T) {
			r := RigFor(t, onCloud(tt.provider, "gemini-3-pro"), Canned(500, ""))
			r.Post("/v1/messages", ask)
			calls := gjson.Get(r.Sent()[0].Body, "contents.1.parts.#.functionCall")
			results := gjson.Get(r.Sent()[0].Body, "contents.2.parts.#.functionResponse")
			Equal(t, "ids of calls", calls.Get("#.id").Raw, tt.wantIDs)
			Equal(t, "ids of results", results.Get("#.id").Raw, tt.wantIDs)
			Equal(t, "calls", calls.Get("#.args.n").Raw, `[1,2]`)
			Equal(t, "results", results.Get("#.response.output").Raw, `["first","second"]`)
		})
	}
}

// beforeMaker returns a configuration whose route "chat" tries Claude at p, and then at the host "maker".
func beforeMaker(p weir.Provider) weir.Config {
	c := onCloud(p, "claude")
	c.Providers["maker"] = weir.Provider{BaseURL: "http://maker/v1", API: weir.Anthropic, APIKey: "key-of-the-maker"}
	c.Models["maker"] = weir.Model{Provider: "maker", Name: "claude"}
	c.Routes = map[string]weir.Route{"chat": {Models: []string{"chat", "maker"}}}
	return c
}

func refusedByBedrock(message string) RoundTripFunc {
	return Canned(400, fmt.Sprintf(`{"message":%q}`, message), "X-Amzn-ErrorType", "ValidationException")
}

func refusedByClaude(message string) RoundTripFunc {
	return Canned(400, fmt.Sprintf(`{"type":"error","error":{"type":"invalid_request_error","message":%q}}`, message))
}

func TestWhatACloudDoesNotTakeGoesToTheNextModel(t *testing.T) {
	unsupported := []string{
		"URL sources are not supported",
		"This model doesn't support documents.",
		"tools.0: Input tag 'web_fetch_20250910' found using 'type' does not match any of the expected tags: 'custom'",
		"context_management: Extra inputs are not permitted",
		"Malformed input request: #: extraneous key [container] is not permitted",
		"invalid beta flag",
		"Unexpected value(s) `files-api-2025-04-14` for the `anthropic-beta` header.",
	}
	malformed := []string{
		"messages: at least one message is required",
		"max_tokens: Field required",
		"temperature: Input should be a valid number",
		"messages.2.content.0: unexpected `tool_use_id` found in `tool_result` blocks: a",
	}
	for name, tt := range map[string]struct {
		provider weir.Provider
		refuse   func(message string) RoundTripFunc
		passOn   []string
		giveBack []string
	}{
		"Bedrock": {bedrockEast(), refusedByBedrock, unsupported, malformed},
		"Vertex":  {vertexFor(weir.Anthropic, "global"), refusedByClaude, unsupported, malformed},
		"no cloud": {
			provider: weir.Provider{BaseURL: "http://a/v1", API: weir.Anthropic},
			refuse:   refusedByClaude,
			giveBack: unsupported,
		},
	} {
		for _, message := range tt.passOn {
			Virtual(t, name+" passes on "+message, func(t *testing.T) {
				r := RigFor(t, beforeMaker(tt.provider), firstThen(tt.refuse(message), Canned(200, claudeAnswer)))
				r.Post("/v1/messages", claudeAsk).Want(t, 200, "X-Weir-Attempts", "2")
				Equal(t, "host of the fallback", r.Sent()[1].Host, "maker")
			})
		}
		for _, message := range tt.giveBack {
			Virtual(t, name+" gives back "+message, func(t *testing.T) {
				r := RigFor(t, beforeMaker(tt.provider), firstThen(tt.refuse(message), Canned(200, claudeAnswer)))
				r.Post("/v1/messages", claudeAsk).Want(t, 400, "X-Weir-Attempts", "1")
			})
		}
	}

	Virtual(t, "inside a stream", func(t *testing.T) {
		exception := awsFrame("exception", ":exception-type", "validationException", `{"message":"invalid beta flag"}`)
		r := RigFor(t, beforeMaker(bedrockEast()), firstThen(binaryStream(exception), Canned(500, "")))
		r.Post("/v1/messages", claudeStreamAsk)
		Equal(t, "maker asked", strings.HasSuffix(r.Hosts(), "maker"), true)
	})
	for name, config := range map[string]weir.Config{
		"with no other model":      onCloud(bedrockEast(), "claude"),
		"if the maker refuses too": beforeMaker(bedrockEast()),
	} {
		Virtual(t, name+", the caller hears the cloud's refusal", func(t *testing.T) {
			r := RigFor(t, config, firstThen(refusedByBedrock(unsupported[0]), refusedByClaude("No.")))
			reply := r.Post("/v1/messages", claudeAsk)
			reply.Want(t, 400, "X-Weir-Reason", "caller_fault")
			Equal(t, "message", gjson.Get(reply.Body, "error.message").Str, unsupported[0])
		})
	}
}
