package enginetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

// tongue is one of the four formats, as a caller and a configuration put it.
type tongue struct {
	name     string
	api      weir.API
	endpoint string
	path     string
	body     string
	ending   string // is in a stream that is whole, and in no other
	overflow string // is in the error on which its agents compact
}

var tongues = []tongue{
	{"chat", weir.OpenAI, "chat", ChatPath, Plain, "[DONE]", "context_length_exceeded"},
	{"responses", weir.OpenAI, "responses", "/v1/responses", `{"model":"chat","input":"Hello."}`, "response.completed", "context_length_exceeded"},
	{"messages", weir.Anthropic, "", messagesPath, message, "message_stop", "prompt is too long"},
	{"gemini", weir.Gemini, "", "/v1beta/models/chat:generateContent", contents, "finishReason", "input token count"},
}

// call returns the URL and the body of a call.
func (g tongue) call(stream bool) (url, body string) {
	switch {
	case !stream:
		return g.path, g.body
	case g.api == weir.Gemini:
		return geminiPath, g.body
	}
	return g.path, With(g.body, `"stream":true`)
}

func (g tongue) ask(r *Rig, stream bool) Reply { return r.Post(g.call(stream)) }

// serving returns a configuration like Pair's, whose models take only those formats.
func serving(models ...tongue) weir.Config {
	c := Pair(weir.Policy{}, len(models))
	for i, name := range []string{"a", "b"}[:len(models)] {
		c.Providers[name] = weir.Provider{API: models[i].api, BaseURL: "http://" + name + "/v1", APIKey: "key-of-" + name}
		c.Models[name] = weir.Model{Provider: name, Endpoint: models[i].endpoint}
	}
	return c
}

// across runs a subtest for each caller's format and each other format of a model.
func across(t *testing.T, what string, test func(t *testing.T, caller, model tongue)) {
	for _, caller := range tongues {
		for _, model := range tongues {
			// Gemini has an endpoint of its own for chat.
			if caller != model && (caller.name != "chat" || model.name != "gemini") {
				Virtual(t, what+"/"+caller.name+" to "+model.name, func(t *testing.T) { test(t, caller, model) })
			}
		}
	}
}

func TestEveryDefenceWorksAcrossATranslation(t *testing.T) {
	const lastWord = "16"
	wantWhole := func(t *testing.T, caller tongue, got Reply) {
		t.Helper()
		got.Want(t, 200)
		Contains(t, "the stream", got.Body, lastWord, caller.ending)
		Equal(t, "error", got.Err, nil)
	}

	across(t, "fallback and cost", func(t *testing.T, caller, model tongue) {
		b := Keyed("key-of-b")
		r := RigFor(t, priced(serving(caller, model), "b", weir.Price{Input: 1000, Output: 1000}), Faulty(weirtest.Status(503)), b)
		plain := caller.ask(r, false)
		plain.Want(t, 200, "X-Weir-Model", "b")
		Contains(t, "the reply", plain.Body, weirtest.Text(16))
		wantWhole(t, caller, caller.ask(r, true))

		var cost weir.USD
		for _, e := range r.EventsOf(weir.EventCall) {
			cost += e.Usage.Cost
		}
		Equal(t, "cost", cost, weir.USD(b.Stats().InputTokens+b.Stats().OutputTokens)*(weir.Dollar/1000))
	})
	across(t, "a stated quota", func(t *testing.T, caller, model tongue) {
		a := weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 60, Burst: 1}})
		r := RigFor(t, serving(model), a)
		for range 10 {
			wantWhole(t, caller, caller.ask(r, true))
		}
		Between(t, "took", r.Sent()[len(r.Sent())-1].At, 9*second, 30*second)
	})
	across(t, "an early fault", func(t *testing.T, caller, model tongue) {
		wantWhole(t, caller, caller.ask(RigFor(t, serving(model), FaultyAtFirst(1, weirtest.EndAfter(0))), true))
	})
	across(t, "a whole stream", func(t *testing.T, caller, model tongue) {
		c := serving(model)
		c.Routes["chat"] = weir.Route{Models: []string{"a"}, Stream: weir.StreamWhole}
		wantWhole(t, caller, caller.ask(RigFor(t, c, FaultyAtFirst(1, weirtest.EndAfter(3))), true))
	})
	across(t, "a hedge", func(t *testing.T, caller, model tongue) {
		c := serving(model)
		c.Defaults.Hedge = weir.Hedge{After: new(second), Budget: new(1.0)}
		got := caller.ask(RigFor(t, c, FaultyAtFirst(1, weirtest.BlackHole())), true)
		wantWhole(t, caller, got)
		Equal(t, "took", got.Took, second)
	})
	across(t, "slowness", func(t *testing.T, caller, model tongue) {
		a := weirtest.New(weirtest.Config{FirstToken: 200 * ms})
		r := RigFor(t, serving(caller, model), a, Healthy())
		ask := func(int) Reply { return caller.ask(r, true) }
		every(200*ms, 30, ask)
		a.SetScript(weirtest.Always(weirtest.BlackHole()))
		for _, got := range every(200*ms, 20, ask) {
			wantWhole(t, caller, got)
			Between(t, "took", got.Took, 0, 5*second)
		}
	})
	across(t, "a cut", func(t *testing.T, caller, model tongue) {
		got := caller.ask(RigFor(t, serving(model), Faulty(weirtest.EndAfter(3))), true)
		native := caller.ask(RigFor(t, serving(caller), Faulty(weirtest.EndAfter(3))), true)
		lastLine := func(body string) string {
			body = strings.TrimSpace(body)
			return body[strings.LastIndex(body, "\n")+1:]
		}
		Equal(t, "the error, beside that of a model of the caller's format", lastLine(got.Body), lastLine(native.Body))
		Equal(t, "it looks whole", strings.Contains(got.Body, caller.ending), false)
		var broken *weir.StreamError
		Equal(t, "reading fails", errors.As(got.Err, &broken), true)
	})
	across(t, "an overflow", func(t *testing.T, caller, model tongue) {
		small := Canned(400, `{"error":{"type":"exceed_context_size_error","message":"Shorten it."}}`)
		got := caller.ask(RigFor(t, serving(model), small), false)
		got.Want(t, 400, "X-Weir-Reason", "too_large")
		Contains(t, "the error", got.Body, caller.overflow)
	})
}

func TestATranslatedStreamEndsAsItShouldHoweverItsBodyDoes(t *testing.T) {
	chat, messages := tongues[0], tongues[2]
	const whole = RoleChunk + WordChunk + FinishChunk
	malformed := Chunk(`{"tool_calls":[{"index":0,"id":"call_abcdefgh","function":{"name":"f","arguments":"{"}}]}`, "null") + FinishChunk
	reset := errors.New("reset")
	for _, tt := range []struct {
		name, body string
		end        error
		isWhole    bool
	}{
		{"a reset after the finish reason", whole, reset, true},
		{"an end inside the usage", whole + `data: {"choices":[],"us`, io.EOF, true},
		{"a malformed call and a reset", WordChunk + malformed, reset, false},
		{"a malformed call and a bare [DONE]", WordChunk + malformed + "data: [DONE]", io.EOF, false},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			provider := RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				resp, err := SSE("")(req)
				resp.Body = io.NopCloser(io.MultiReader(iotest.OneByteReader(strings.NewReader(tt.body)), iotest.ErrReader(tt.end)))
				return resp, err
			})
			got := messages.ask(RigFor(t, serving(chat), provider), true)
			Equal(t, "it has its last event", strings.Contains(got.Body, messages.ending), tt.isWhole)
			Equal(t, "reading succeeds", got.Err == nil, tt.isWhole)
		})
	}
}

// picky refuses the requests whose path or body has a word, and passes the others on.
func picky(word string, refusal, others http.RoundTripper) RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		if strings.Contains(req.URL.Path+string(body), word) {
			return refusal.RoundTrip(req)
		}
		return others.RoundTrip(req)
	}
}

func TestWeirGivesWayOnceAndRemembers(t *testing.T) {
	responses, messages := tongues[1], tongues[2]
	const thought = `{"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":"theirs"},{"type":"text","text":"Hi."}]}`
	sealed := strings.Replace(message, `}]}`, `},`+thought+`,{"role":"user","content":"Go on."}]}`, 1)
	refusing := func(text string) RoundTripFunc { return Canned(400, `{"error":{"message":"`+text+`"}}`) }

	for _, tt := range []struct {
		name       string
		api        weir.API
		url, body  string
		word       string
		refusal    RoundTripFunc
		dropped    string
		sentAtLast string
	}{
		{"no /responses", weir.OpenAI, responses.path, responses.body, "/responses", Canned(404, "Not Found"), "", ChatPath},
		{
			"sampling", weir.Anthropic, ChatPath, With(Plain, `"temperature":0.5`), "temperature",
			refusing("temperature is not supported."), "temperature", messages.path,
		},
		{
			"reasoning", weir.OpenAI, messages.path, With(message, `"output_config":{"effort":"high"}`), "reasoning_effort",
			refusing("Unknown argument: reasoning_effort."), "output_config.effort", ChatPath,
		},
		{
			"another account's signature", weir.Anthropic, messages.path, sealed, "theirs",
			refusing("Invalid signature in thinking block"), "thinking", messages.path,
		},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			r := RigFor(t, speaking(tt.api), picky(tt.word, tt.refusal, Healthy()))
			for _, attempts := range []string{"2", "1"} {
				got := r.Post(tt.url, tt.body)
				got.Want(t, 200, "X-Weir-Attempts", attempts)
				Contains(t, "dropped", got.Header.Get("X-Weir-Dropped"), tt.dropped)
			}
			Equal(t, "path", r.Sent()[2].Path, tt.sentAtLast)
		})
	}
	Virtual(t, "a signature for its own conversation alone", func(t *testing.T) {
		r := RigFor(t, speaking(weir.Anthropic), picky("theirs", refusing("Invalid signature in thinking block"), Healthy()))
		r.Post(messages.path, sealed).Want(t, 200, "X-Weir-Attempts", "2")
		another := strings.Replace(sealed, "Hello.", "Good day.", 1)
		r.Post(messages.path, another).Want(t, 200)
		Contains(t, "the other conversation, as first sent", r.Sent()[2].Body, "signature")
	})
	Virtual(t, "but not where that does not help", func(t *testing.T) {
		r := RigFor(t, speaking(weir.OpenAI), Canned(404, "Not Found"))
		for range 2 {
			responses.ask(r, false).Want(t, 404, "X-Weir-Attempts", "2")
		}
	})
	Virtual(t, "nor where the operator has chosen", func(t *testing.T) {
		responses.ask(RigFor(t, serving(responses), Canned(404, "Not Found")), false).Want(t, 404, "X-Weir-Attempts", "1")
	})
}

func TestStateAtAVendorThatIsDown(t *testing.T) {
	continuing := With(message, `"thread":{"type":"continue","previous_message_id":"msg_1"}`)
	noThread := Canned(404, `{"type":"error","error":{"type":"not_found_error","message":"No.","details":{"error_code":"thread_not_found"}}}`)
	for _, backup := range []weir.API{weir.OpenAI, weir.Anthropic} {
		Virtual(t, "the SDK is told to resend, with a backup of "+string(backup), func(t *testing.T) {
			got := RigFor(t, speaking(weir.Anthropic, backup), Canned(503, "Down."), noThread).Post(messagesPath, continuing)
			got.Want(t, 404)
			Equal(t, "code", gjson.Get(got.Body, "error.details.error_code").Str, "thread_not_found")
			Between(t, "took", got.Took, 0, second)
		})
	}
}

func TestATranslatedResponseCanBeCitedByItsClientAlone(t *testing.T) {
	responses := tongues[1]
	for name, cite := range map[string]func(answer gjson.Result) string{
		"the response": func(answer gjson.Result) string {
			return `{"model":"chat","input":"Go on.","previous_response_id":` + answer.Get("id").Raw + `}`
		},
		"an item": func(answer gjson.Result) string {
			const more = `{"role":"user","content":"Go on."}`
			return `{"model":"chat","input":[` + more + `,{"type":"item_reference","id":` + answer.Get("output.0.id").Raw + `},` + more + `]}`
		},
	} {
		Virtual(t, name, func(t *testing.T) {
			a := Faulty(weirtest.Status(503))
			r := RigFor(t, serving(responses, tongues[2]), a, Healthy())
			as := func(client, body string) Reply {
				return Do(r, Request(weir.WithClient(context.Background(), client), responses.path, body))
			}
			lastSent := func() string { return r.Sent()[len(r.Sent())-1].Body }
			next := cite(gjson.Parse(as("one", responses.body).Body))

			as("one", next).Want(t, 200, "X-Weir-Model", "b")
			Contains(t, "sent to the backup", lastSent(), weirtest.Text(16))
			a.SetScript(nil)
			as("one", next).Want(t, 200, "X-Weir-Model", "a")
			Contains(t, "sent to the first model, once it is back", lastSent(), weirtest.Text(16))
			as("another", next)
			Equal(t, "another client has it", strings.Contains(lastSent(), weirtest.Text(16)), false)
		})
	}
}

// BenchmarkStream reads a stream of 100 chunks from a provider on loopback, which sends each by itself. A row
// whose two formats are the same is relayed, and the others are translated.
func BenchmarkStream(b *testing.B) {
	for _, model := range tongues {
		url, body := model.call(true)
		recorded := Do(weirtest.New(weirtest.Config{OutputTokens: 100}), Request(b.Context(), "http://a"+url, body, "Anthropic-Version", "2023-06-01"))
		events := strings.SplitAfter(strings.ReplaceAll(recorded.Body, "\r", ""), "\n\n")
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for _, event := range events {
				_, _ = io.WriteString(w, event)
				w.(http.Flusher).Flush()
			}
		}))
		defer server.Close()

		for _, network := range []string{"loopback", "memory"} {
			c := serving(model)
			c.Providers["a"] = weir.Provider{API: model.api, BaseURL: server.URL + "/v1"}
			if network == "memory" {
				c.Base = SSE(recorded.Body)
			}
			engine, _ := weir.New(c)
			defer engine.Close()
			for _, caller := range tongues {
				if caller.name == "chat" && model.name == "gemini" {
					continue
				}
				b.Run(fmt.Sprintf("%s/%s from %s", network, caller.name, model.name), func(b *testing.B) {
					url, body := caller.call(true)
					b.ReportAllocs()
					for b.Loop() {
						roundTrip(b, engine, url, []byte(body))
					}
				})
			}
		}
	}
}

func TestAToolThatIsRenamedComesBackUnderItsOwnName(t *testing.T) {
	const tools = `"tool_choice":"required","tools":[{"type":"function","function":{"name":"files.read"}}]`
	for name, body := range map[string]string{"in a reply": Plain, "in a stream": Streamed} {
		Virtual(t, name, func(t *testing.T) {
			r := RigFor(t, speaking(weir.Anthropic), Healthy())
			got := r.Chat(With(body, tools))
			got.Want(t, 200)
			Contains(t, "the request", r.Sent()[0].Body, `"name":"_files_read_`)
			Contains(t, "the answer", got.Body, `"name":"files.read"`)
		})
	}
}
