package enginetest

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"

	"github.com/weir/weir"
)

// These tests pin the bytes that go to a cloud and come back, with frames from AWS's own encoder.

const (
	claudeAsk       = `{"model":"chat","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}`
	claudeStreamAsk = `{"stream":true,"model":"chat","max_tokens":9,"messages":[{"role":"user","content":"Hi"}]}`
	claudeAskRest   = `"max_tokens":9,"messages":[{"role":"user","content":"Hi"}]`
	claudeAnswer    = `{"id":"m","type":"message","role":"assistant","content":[{"type":"text","text":"Hello"}],` +
		`"stop_reason":"end_turn","usage":{"input_tokens":3,"output_tokens":2}}`
	claudeOnBedrock = "us.anthropic.claude-sonnet-4-5-v1:0"
)

// claudeEvents is a whole stream. Its first content is the third event.
var claudeEvents = []string{
	`{"type":"message_start","message":{"id":"m","role":"assistant","content":[],"usage":{"input_tokens":3}}}`,
	`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
	`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"Hello"}}`,
	`{"type":"content_block_stop","index":0}`,
	`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":2}}`,
	`{"type":"message_stop"}`,
}

func awsFrame(kind, typeHeader, name, payload string) string {
	var b bytes.Buffer
	m := eventstream.Message{Payload: []byte(payload)}
	m.Headers.Set(":message-type", eventstream.StringValue(kind))
	m.Headers.Set(typeHeader, eventstream.StringValue(name))
	if err := eventstream.NewEncoder().Encode(&b, m); err != nil {
		panic(err)
	}
	return b.String()
}

func awsChunks(events ...string) (frames string) {
	for _, event := range events {
		payload := fmt.Sprintf(`{"bytes":%q,"p":"abc"}`, base64.StdEncoding.EncodeToString([]byte(event)))
		frames += awsFrame("event", ":event-type", "chunk", payload)
	}
	return frames
}

func awsException(name string) string {
	return awsFrame("exception", ":exception-type", name, `{"message":"Not now."}`)
}

// binaryStream answers with frames, a byte at a time.
func binaryStream(frames string) RoundTripFunc {
	return func(r *http.Request) (*http.Response, error) {
		resp, err := Canned(200, "", "Content-Type", "application/vnd.amazon.eventstream")(r)
		resp.Body = io.NopCloser(iotest.OneByteReader(strings.NewReader(frames)))
		return resp, err
	}
}

// firstThen answers the first request in one way, and the rest in another.
func firstThen(first, rest http.RoundTripper) RoundTripFunc {
	next := first
	return func(r *http.Request) (*http.Response, error) {
		provider := next
		next = rest
		return provider.RoundTrip(r)
	}
}

// onCloud returns a configuration whose model "chat" has that name at a provider, and is tried only once.
func onCloud(p weir.Provider, name string) weir.Config {
	p.APIKey = "key-of-the-cloud"
	return weir.Config{
		Defaults:  weir.Policy{Retry: weir.Retry{MaxRetries: new(0), MaxThrottled: new(0)}},
		Providers: map[string]weir.Provider{"cloud": p},
		Models:    map[string]weir.Model{"chat": {Provider: "cloud", Name: name}},
	}
}

func bedrockEast() weir.Provider { return weir.Provider{Cloud: weir.Bedrock, Region: "us-east-1"} }

func vertexFor(api weir.API, region string) weir.Provider {
	return weir.Provider{Cloud: weir.Vertex, API: api, Project: "p", Region: region}
}

func TestWhatACloudGets(t *testing.T) {
	const (
		runtime   = "https://bedrock-runtime.us-east-1.amazonaws.com"
		global    = "https://aiplatform.googleapis.com/v1/projects/p/locations/global"
		geminiAsk = `{"contents":[{"parts":[{"text":"Hi"}]}]}`
		renamed   = `{"model":"m",` + claudeAskRest + `}`
	)
	at := func(p weir.Provider, baseURL string) weir.Provider {
		p.BaseURL = baseURL
		return p
	}
	for name, tt := range map[string]struct {
		provider          weir.Provider
		model, path, body string
		header            []string
		wantURL, wantBody string
		wantBetaHeader    string
	}{
		"invoke": {
			provider: bedrockEast(), model: claudeOnBedrock, path: "/v1/messages?beta=true", body: claudeAsk,
			header:   []string{"Anthropic-Beta", "a, b"},
			wantURL:  runtime + "/model/us.anthropic.claude-sonnet-4-5-v1%3A0/invoke",
			wantBody: `{` + claudeAskRest + `,"anthropic_version":"bedrock-2023-05-31","anthropic_beta":["a","b"]}`,
		},
		"an ARN, a stream, a later version and a private endpoint": {
			provider: at(bedrockEast(), "https://private/"), model: "arn:aws:bedrock:r:1:profile/x", path: "/v1/messages", body: claudeStreamAsk,
			header:   []string{"Anthropic-Version", "2026-10-21"},
			wantURL:  "https://private/model/arn%3Aaws%3Abedrock%3Ar%3A1%3Aprofile%2Fx/invoke-with-response-stream",
			wantBody: `{` + claudeAskRest + `,"anthropic_version":"2026-10-21"}`,
		},
		"chat, translated, with the operator's beta": {
			provider: weir.Provider{Cloud: weir.Bedrock, Region: "us-east-1", Headers: map[string]string{"anthropic-beta": "c"}},
			path:     "/v1/chat/completions", body: claudeStreamAsk,
			wantURL: runtime + "/model/m/invoke-with-response-stream",
			wantBody: `{"max_tokens":9,"messages":[{"role":"user","content":[{"type":"text","text":"Hi"}]}],` +
				`"anthropic_version":"bedrock-2023-05-31","anthropic_beta":["c"]}`,
		},
		"mantle": {
			provider: at(bedrockEast(), "https://bedrock-mantle.us-east-1.api.aws"), path: "/v1/messages", body: claudeAsk,
			wantURL: "https://bedrock-mantle.us-east-1.api.aws/anthropic/v1/messages", wantBody: renamed,
		},
		"OpenAI's on Bedrock": {
			provider: weir.Provider{Cloud: weir.Bedrock, Region: "us-east-1", API: weir.OpenAI}, path: "/v1/chat/completions", body: claudeAsk,
			wantURL: runtime + "/openai/v1/chat/completions", wantBody: renamed,
		},
		"Claude on Vertex": {
			provider: vertexFor(weir.Anthropic, "us-east5"), model: "claude@1", path: "/v1/messages?beta=true", body: claudeStreamAsk,
			header:   []string{"Anthropic-Beta", "a"},
			wantURL:  "https://us-east5-aiplatform.googleapis.com/v1/projects/p/locations/us-east5/publishers/anthropic/models/claude@1:streamRawPredict",
			wantBody: `{"stream":true,` + claudeAskRest + `,"anthropic_version":"vertex-2023-10-16"}`, wantBetaHeader: "a",
		},
		"counting on Vertex": {
			provider: vertexFor(weir.Anthropic, "eu"), path: "/v1/messages/count_tokens", body: claudeAsk,
			wantURL:  "https://aiplatform.eu.rep.googleapis.com/v1/projects/p/locations/eu/publishers/anthropic/models/count-tokens:rawPredict",
			wantBody: `{"model":"m",` + claudeAskRest + `,"anthropic_version":"vertex-2023-10-16"}`,
		},
		"Gemini on Vertex": {
			provider: vertexFor(weir.Gemini, "global"), path: "/v1beta/models/chat:streamGenerateContent?alt=sse&key=mine", body: geminiAsk,
			wantURL: global + "/publishers/google/models/m:streamGenerateContent?alt=sse", wantBody: geminiAsk,
		},
		"chat to Gemini on Vertex": {
			provider: vertexFor(weir.Gemini, "global"), path: "/v1/chat/completions", body: claudeAsk,
			wantURL:  global + "/publishers/google/models/m:generateContent",
			wantBody: `{"contents":[{"role":"user","parts":[{"text":"Hi"}]}],"generationConfig":{"maxOutputTokens":9}}`,
		},
		"OpenAI's on Vertex": {
			provider: vertexFor(weir.OpenAI, "global"), path: "/v1/chat/completions", body: claudeAsk,
			wantURL: global + "/endpoints/openapi/chat/completions", wantBody: renamed,
		},
		"Foundry": {
			provider: weir.Provider{Cloud: weir.Azure, BaseURL: "https://r.services.ai.azure.com/anthropic/v1"}, path: "/v1/messages", body: claudeAsk,
			wantURL: "https://r.services.ai.azure.com/anthropic/v1/messages", wantBody: renamed,
		},
		"Azure with no path": {
			provider: weir.Provider{Cloud: weir.Azure, BaseURL: "https://private"}, path: "/v1/chat/completions", body: claudeAsk,
			wantURL: "https://private/openai/v1/chat/completions", wantBody: renamed,
		},
	} {
		Virtual(t, name, func(t *testing.T) {
			// The settings are resolved once more by New, which must change nothing.
			config, err := onCloud(tt.provider, cmp.Or(tt.model, "m")).Resolve()
			if err != nil {
				t.Fatal(err)
			}
			var url string
			r := RigFor(t, config, RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				url = req.URL.String()
				return Canned(500, "")(req)
			}))
			r.Post(tt.path, tt.body, tt.header...)
			sent := r.Sent()[0]
			Equal(t, "URL", url, tt.wantURL)
			Equal(t, "body", sent.Body, tt.wantBody)
			Equal(t, "betas in the header", sent.Header.Get("Anthropic-Beta"), tt.wantBetaHeader)
			if strings.Contains(sent.Body, "anthropic_version") {
				Equal(t, "version in the header", sent.Header.Get("Anthropic-Version"), "")
			}
		})
	}
}

func TestWhatACloudLacks(t *testing.T) {
	Virtual(t, "counting", func(t *testing.T) {
		c := onCloud(bedrockEast(), claudeOnBedrock)
		r := RigFor(t, c, Canned(200, `{"input_tokens":3}`))
		reply := r.Post("/v1/messages/count_tokens", claudeAsk)
		reply.Want(t, 400)
		Contains(t, "error", reply.Body, "count_tokens", "bedrock")

		c = onCloud(bedrockEast(), claudeOnBedrock)
		c.Providers["b"] = weir.Provider{BaseURL: "http://b/v1", API: weir.Anthropic}
		c.Models["b"] = weir.Model{Provider: "b"}
		c.Routes = map[string]weir.Route{"chat": {Models: []string{"chat", "b"}}}
		r.MustReload(t, c)
		r.Post("/v1/messages/count_tokens", claudeAsk).Want(t, 200)
		Equal(t, "hosts", r.Hosts(), "b")
	})
	Virtual(t, "what is not a model call", func(t *testing.T) {
		r := RigFor(t, onCloud(bedrockEast(), claudeOnBedrock), Canned(200, `{}`))
		r.Post("/v1/audio/speech", `{"model":"chat"}`).Want(t, 403)
		r.Post("/v1/files", `{}`).Want(t, 403)
		Equal(t, "requests sent", len(r.Sent()), 0)
	})
}

func TestBedrockStream(t *testing.T) {
	whole := awsChunks(claudeEvents...)
	begun := awsChunks(claudeEvents[:3]...)
	next := awsChunks(claudeEvents[3])

	Virtual(t, "becomes Anthropic's events", func(t *testing.T) {
		unknown := awsFrame("event", ":event-type", "somethingNew", "{}")
		r := RigFor(t, onCloud(bedrockEast(), claudeOnBedrock), binaryStream(unknown+whole+"what follows is of no account"))
		reply := r.Post("/v1/messages", claudeStreamAsk)
		reply.Want(t, 200, "Content-Type", "text/event-stream")
		var want strings.Builder
		for _, event := range claudeEvents {
			want.WriteString("event: " + gjson.Get(event, "type").Str + "\ndata: " + event + "\n\n")
		}
		Equal(t, "body", reply.Body, want.String())
		Equal(t, "error", reply.Err, nil)

		chat := r.Post("/v1/chat/completions", claudeStreamAsk)
		chat.Want(t, 200, "Content-Type", "text/event-stream")
		Contains(t, "translation", chat.Body, `"content":"Hello"`, "data: [DONE]")
	})

	for name, tt := range map[string]struct {
		rest    string
		verdict weir.Verdict
		status  int
	}{
		"cut":         {next[:20], weir.Transient, 502},
		"ended early": {"", weir.Transient, 502},
		"corrupt":     {strings.Replace(next, "abc", "abd", 1) + awsChunks(claudeEvents[4:]...), weir.Transient, 502},
		"not base64":  {awsFrame("event", ":event-type", "chunk", `{"bytes":"?"}`), weir.Transient, 502},
		"too large":   {awsChunks(`{"type":"ping","x":"`+strings.Repeat("x", 2000)+`"}`) + whole, weir.TooLarge, 502},
		"error":       {awsFrame("error", ":error-code", "InternalFailure", ""), weir.Transient, 502},
		"throttled":   {awsException("throttlingException"), weir.Throttled, 429},
		"unavailable": {awsException("serviceUnavailableException"), weir.Transient, 503},
		"internal":    {awsException("internalServerException"), weir.Transient, 500},
		"of a model":  {awsException("modelStreamErrorException"), weir.Transient, 502},
		"timed out":   {awsException("modelTimeoutException"), weir.Transient, 504},
		"invalid":     {awsException("validationException"), weir.CallerFault, 400},
	} {
		config := onCloud(bedrockEast(), claudeOnBedrock)
		config.MaxReply = 1000
		Virtual(t, name+", before content", func(t *testing.T) {
			reply := RigFor(t, config, binaryStream(awsChunks(claudeEvents[0])+tt.rest)).Post("/v1/messages", claudeStreamAsk)
			reply.Want(t, tt.status, "Content-Type", "application/json")
			Equal(t, "shape", gjson.Get(reply.Body, "type").Str, "error")
		})
		Virtual(t, name+", after content", func(t *testing.T) {
			reply := RigFor(t, config, binaryStream(begun+tt.rest)).Post("/v1/messages", claudeStreamAsk)
			broken, ok := errors.AsType[*weir.StreamError](reply.Err)
			if !ok || broken.Verdict != tt.verdict {
				t.Errorf("got %#v, want the verdict %s", reply.Err, tt.verdict)
			}
			Contains(t, "body", reply.Body, "Hello\"}}\n\nevent: error\n")
		})
	}
}

func TestCloudErrorsInTheCallersFormat(t *testing.T) {
	fromBedrock := Canned(400, `{"Message":"Over quota."}`, "X-Amzn-ErrorType", "ServiceQuotaExceededException:http://internal/")
	fromVertex := Canned(400, `[{"error":{"code":400,"message":"Over quota.","status":"INVALID_ARGUMENT"}}]`)
	for name, tt := range map[string]struct {
		provider     weir.Provider
		cloud        RoundTripFunc
		code, reason string
	}{
		"Bedrock": {bedrockEast(), fromBedrock, "ServiceQuotaExceededException", "throttled"},
		"Vertex":  {vertexFor(weir.Anthropic, "global"), fromVertex, "INVALID_ARGUMENT", "caller_fault"},
	} {
		for _, path := range []string{"/v1/messages", "/v1/chat/completions"} {
			Virtual(t, name+path, func(t *testing.T) {
				reply := RigFor(t, onCloud(tt.provider, "m"), tt.cloud).Post(path, claudeAsk)
				reply.Want(t, 400, "X-Weir-Reason", tt.reason)
				Equal(t, "message", gjson.Get(reply.Body, "error.message").Str, "Over quota.")
				Equal(t, "code", gjson.Get(reply.Body, "error.code").Str, tt.code)
			})
		}
	}
}

func TestThinkingAcrossClouds(t *testing.T) {
	Virtual(t, "is sent, and left out once it is refused", func(t *testing.T) {
		const ask = `{"model":"chat","messages":[{"role":"user","content":"Hi"},{"role":"assistant","content":` +
			`[{"type":"thinking","thinking":"Hm","signature":"sealed"},{"type":"text","text":"Hello"}]},{"role":"user","content":"More"}]}`
		refuses := Canned(400, `{"message":"messages.1.content.0: Invalid signature in thinking block"}`, "X-Amzn-ErrorType", "ValidationException")
		r := RigFor(t, onCloud(bedrockEast(), claudeOnBedrock), firstThen(refuses, Canned(200, claudeAnswer)))
		r.Post("/v1/messages", ask).Want(t, 200, "X-Weir-Dropped", "content: thinking")
		Contains(t, "first request", r.Sent()[0].Body, "sealed")
		Equal(t, "seal in the second", strings.Contains(r.Sent()[1].Body, "sealed"), false)
	})
}

func TestProjectsKeepApart(t *testing.T) {
	const path = "/locations/global/publishers/anthropic/models/claude:rawPredict"
	refusesOnce := func() RoundTripFunc {
		return firstThen(Canned(429, `{}`, "Retry-After", "1800"), Canned(200, claudeAnswer))
	}
	Virtual(t, "at their own URLs", func(t *testing.T) {
		r := RigFor(t, weir.Config{}, refusesOnce())
		r.Post("https://vertex/v1/projects/one"+path, "{"+claudeAskRest+"}").Want(t, 429)
		r.Post("https://vertex/v1/projects/one"+path, "{"+claudeAskRest+"}").Want(t, 429)
		r.Post("https://vertex/v1/projects/two"+path, "{"+claudeAskRest+"}").Want(t, 200)
	})
	Virtual(t, "over a reload", func(t *testing.T) {
		p := vertexFor(weir.Anthropic, "global")
		r := RigFor(t, onCloud(p, "claude"), refusesOnce())
		r.Post("/v1/messages", claudeAsk).Want(t, 429)
		r.Post("/v1/messages", claudeAsk).Want(t, 429)
		p.Project = "other"
		r.MustReload(t, onCloud(p, "claude"))
		r.Post("/v1/messages", claudeAsk).Want(t, 200)
	})
}

func TestUnderACloudsSDK(t *testing.T) {
	const (
		model     = "https://bedrock/model/us.anthropic.claude-sonnet-4-5-v1%3A0"
		ask       = `{"anthropic_version": "bedrock-2023-05-31", ` + claudeAskRest + `}`
		signature = "AWS4-HMAC-SHA256 Credential=AKID/20261201/us-east-1/bedrock/aws4_request, Signature=abc"
	)
	whole := awsChunks(claudeEvents...)

	Virtual(t, "a signed stream is retried, and passes unchanged", func(t *testing.T) {
		var urls []string
		cloud := firstThen(binaryStream(awsException("throttlingException")), binaryStream(whole))
		r := RigFor(t, weir.Config{}, RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			urls = append(urls, req.URL.String())
			return cloud(req)
		}))
		reply := r.Post(model+"/invoke-with-response-stream", ask, "Authorization", signature)
		reply.Want(t, 200, "Content-Type", "application/vnd.amazon.eventstream", "X-Weir-Attempts", "2")
		Equal(t, "body", reply.Body, whole)
		for i, sent := range r.Sent() {
			Equal(t, "URL", urls[i], model+"/invoke-with-response-stream")
			Equal(t, "request", sent.Body, ask)
			Equal(t, "header", fmt.Sprint(sent.Header), fmt.Sprint(http.Header{"Authorization": {signature}}))
		}
		Equal(t, "output tokens", r.EventsOf(weir.EventCall)[0].Usage.Output, 2)
	})

	Virtual(t, "a cut stream ends in an exception", func(t *testing.T) {
		begun := awsChunks(claudeEvents[:3]...)
		reply := RigFor(t, weir.Config{}, binaryStream(whole[:len(begun)+20])).Post(model+"/invoke-with-response-stream", ask)
		last, ok := strings.CutPrefix(reply.Body, begun)
		m, err := eventstream.NewDecoder().Decode(strings.NewReader(last), nil)
		if !ok || err != nil {
			t.Fatalf("%v in %q", err, reply.Body)
		}
		Equal(t, "exception", m.Headers.Get(":exception-type").String(), "internalServerException")
	})

	Virtual(t, "Weir's own errors are AWS's", func(t *testing.T) {
		limits := weir.Limits{RPD: new(1)}
		r := RigFor(t, weir.Config{Defaults: weir.Policy{Limits: limits}}, Canned(200, claudeAnswer))
		r.Post(model+"/invoke", ask).Want(t, 200)
		reply := r.Post(model+"/invoke", ask)
		reply.Want(t, 429)
		Equal(t, "type", gjson.Get(reply.Body, "__type").Str, "ThrottlingException")
		Contains(t, "message", gjson.Get(reply.Body, "message").Str, "weir: ")
	})

	Virtual(t, "another maker's model passes through", func(t *testing.T) {
		reply := RigFor(t, weir.Config{}, Canned(200, `{"embedding":[1]}`)).Post("https://bedrock/model/amazon.titan-embed/invoke", `{}`)
		reply.Want(t, 200)
		Equal(t, "body", reply.Body, `{"embedding":[1]}`)
	})

	Virtual(t, "a call to Vertex is retried at its own URL, whatever is listed", func(t *testing.T) {
		c := Pair(weir.Policy{}, 1)
		c.Models["*"] = weir.Model{Provider: "a"}
		r := RigFor(t, c, firstThen(Canned(503, `{}`), Canned(200, claudeAnswer)))
		const url = "https://vertex/v1/projects/p/locations/l/publishers/anthropic/models/claude@1:rawPredict"
		r.Post(url, ask, "Authorization", "Bearer token").Want(t, 200, "X-Weir-Attempts", "2", "X-Weir-Model", "claude@1")
		sent := r.Sent()[1]
		Equal(t, "host", sent.Host, "vertex")
		Equal(t, "request", sent.Body, ask)
		Equal(t, "token", sent.Header.Get("Authorization"), "Bearer token")
	})
}
