package enginetest

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

const costHeader = "X-Weir-Cost"

// entryAt returns the members of an entry whose input and output both cost so many dollars a thousand.
func entryAt(dollars int) string {
	return fmt.Sprintf(`"input_cost_per_token":%de-3,"output_cost_per_token":%[1]de-3`, dollars)
}

func writeList(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// withList returns c with a price list that has these entries.
func withList(t *testing.T, c weir.Config, entries string) weir.Config {
	c.Prices.File = filepath.Join(t.TempDir(), "prices.json")
	writeList(t, c.Prices.File, "{"+entries+"}")
	return c
}

// closedRig is RigFor, with the Transport closed when the test ends.
func closedRig(t *testing.T, c weir.Config, providers ...http.RoundTripper) *Rig {
	r := RigFor(t, c, providers...)
	t.Cleanup(func() { r.Close() })
	return r
}

// answerWith returns a chat answer of 7 and 3 tokens, whose usage has these members too.
func answerWith(members string) string {
	return `{"choices":[{"message":{"content":"Yes."},"finish_reason":"stop"}],"usage":` + usageWith(members) + "}"
}

func usageWith(members string) string {
	return "{" + strings.TrimSuffix(`"prompt_tokens":7,"completion_tokens":3,`+members, ",") + "}"
}

func lastCost(r *Rig) string {
	calls := r.EventsOf(weir.EventCall)
	if u := calls[len(calls)-1].Usage; !u.Unpriced {
		return u.Cost.String()
	}
	return "unpriced"
}

func TestPriceList(t *testing.T) {
	plain := Canned(200, answerWith(""))

	Virtual(t, "a model's own price wins, and names under a prefix have their own", func(t *testing.T) {
		c := priced(Pair(weir.Policy{}, 2), "a", weir.Price{Input: 1, Output: 1})
		c.Models["b"] = weir.Model{Provider: "b", Name: "real"}
		c.Models["x-*"] = weir.Model{Provider: "a"}
		c.Models["y-*"] = weir.Model{Provider: "a"}
		r := closedRig(t, withList(t, c, `"a":{`+entryAt(1)+`},"b":{`+entryAt(1)+`},"real":{`+entryAt(2)+`},"x-1":{`+entryAt(3)+`}`), plain)
		for name, cost := range map[string]string{"a": "0.00001", "b": "0.02", "x-1": "0.03", "x-2": ""} {
			r.Chat(Named(Plain, name)).Want(t, 200, costHeader, cost)
		}
		var got []any
		for _, m := range r.Snapshot().Models {
			got = append(got, m.Model, m.Priced, m.PriceEntry)
		}
		for _, p := range r.Snapshot().Prefixes {
			got = append(got, p.Priced)
		}
		Equal(t, "status", fmt.Sprintf("%v", got), "[a true  b true real x-1 true x-1 x-2 false  true false]")
	})
	Virtual(t, "a request that goes to its own URL has its host's price", func(t *testing.T) {
		r := closedRig(t, withList(t, weir.Config{}, `"chat":{`+entryAt(1)+`},"groq/chat":{`+entryAt(2)+`}`), plain)
		r.Post("https://api.groq.com/openai"+ChatPath, Plain).Want(t, 200, costHeader, "0.02")
		r.Post("http://proxy"+ChatPath, Plain).Want(t, 200, costHeader, "0.01")
	})
	Virtual(t, "a stream is asked for its usage", func(t *testing.T) {
		r := closedRig(t, withList(t, Pair(weir.Policy{}, 1), `"a":{`+entryAt(1)+`}`), Healthy())
		r.Chat(Streamed).Want(t, 200, costHeader, "")
		u := r.EventsOf(weir.EventCall)[0].Usage
		Equal(t, "estimated", u.Estimated, false)
		Equal(t, "cost", u.Cost, weir.USD(u.Input+u.Output)*weir.Dollar/1000)
	})
	Virtual(t, "prices, order and budgets follow the file, and outlast a bad one", func(t *testing.T) {
		c := withClients(2, weir.Policy{}, map[string]weir.Client{"k": {Budget: &weir.Budget{USD: 1000, Per: weir.Day}}})
		c.Routes["chat"] = weir.Route{Models: []string{"a", "b"}, Order: weir.OrderCheapest}
		c = withList(t, c, `"b":{`+entryAt(2)+`}`)
		changes := make(chan error, 10)
		c.Prices.OnChange = func(err error) { changes <- err }
		r := closedRig(t, c, plain)
		r.Chat(Plain).Want(t, 200, "X-Weir-Model", "b", costHeader, "0.02")
		r.As("k", Named(Plain, "a")).Want(t, 429, "X-Weir-Reason", "budget_exceeded")

		writeList(t, c.Prices.File, `{"a":{`+entryAt(1)+`},"b":{`+entryAt(2)+`}}`)
		Equal(t, "the change", <-changes, nil)
		r.As("k", Plain).Want(t, 200, "X-Weir-Model", "a", costHeader, "0.01")

		writeList(t, c.Prices.File, `{"a":{`)
		Contains(t, "the change", fmt.Sprint(<-changes), "prices.json: it is cut short")
		r.MustReload(t, c)
		time.Sleep(time.Minute)
		Equal(t, "further changes", len(changes), 0)
		r.Chat(Plain).Want(t, 200, "X-Weir-Model", "a", costHeader, "0.01")

		_, err := weir.New(c)
		_, isConfigError := errors.AsType[*weir.ConfigError](err)
		Contains(t, "a new Transport's error", fmt.Sprint(isConfigError, err), "true prices.file: ", "cut short")

		c.Prices.File = ""
		r.MustReload(t, c)
		Equal(t, "the change", <-changes, nil)
		r.Chat(Plain).Want(t, 200, costHeader, "")
	})
}

func TestTiers(t *testing.T) {
	const entry = `"a":{"input_cost_per_token":1e-6,"output_cost_per_token":0,
		"cache_read_input_token_cost":1e-7,"cache_creation_input_token_cost":2e-6,"cache_creation_input_token_cost_above_1hr":3e-6,
		"input_cost_per_token_priority":5e-6,"input_cost_per_token_flex":5e-7,
		"input_cost_per_token_above_2k_tokens":8e-6,"input_cost_per_token_above_2k_tokens_priority":9e-6}`
	chat := func(tier string, input, cached int) string {
		const text = `{"service_tier":%q,"choices":[{"message":{"content":"Yes."}}],` +
			`"usage":{"prompt_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}}`
		return fmt.Sprintf(text, tier, input, cached)
	}
	claude := func(usage string) string {
		return `{"content":[{"type":"text","text":"Yes."}],"stop_reason":"end_turn","usage":{"input_tokens":1000,` + usage + `}}`
	}
	gemini := func(usage string) string {
		return `{"candidates":[{"content":{"parts":[{"text":"Yes."}]},"finishReason":"STOP"}],` +
			`"usageMetadata":{"promptTokenCount":1000,` + usage + `}}`
	}
	for _, c := range []struct {
		name        string
		api         weir.API
		reply, cost string
	}{
		{"the usual tier", weir.OpenAI, chat("default", 1000, 0), "0.001"},
		{"priority", weir.OpenAI, chat("priority", 1000, 0), "0.005"},
		{"flex", weir.OpenAI, chat("flex", 1000, 0), "0.0005"},
		{"long by its cached tokens", weir.OpenAI, chat("default", 3000, 2000), "0.0082"},
		{"long and priority", weir.OpenAI, chat("priority", 3000, 0), "0.027"},
		{"Anthropic's priority", weir.Anthropic, claude(`"service_tier":"priority"`), "0.005"},
		{"both caches", weir.Anthropic, claude(`"cache_creation_input_tokens":300,"cache_creation":{"ephemeral_1h_input_tokens":100}`), "0.0017"},
		{"Gemini's priority", weir.Gemini, gemini(`"serviceTier":"priority"`), "0.005"},
		{"Vertex's flex", weir.Gemini, gemini(`"trafficType":"ON_DEMAND_FLEX"`), "0.0005"},
	} {
		Virtual(t, c.name, func(t *testing.T) {
			r := closedRig(t, withList(t, speaking(c.api), entry), Canned(200, c.reply))
			r.Post(messagesPath, message).Want(t, 200, costHeader, c.cost)
		})
	}

	Virtual(t, "a stream has the last tier that it names", func(t *testing.T) {
		const stream = `data: {"service_tier":"priority","choices":[]}` + "\n\n" + `data: {"service_tier":"flex","choices":[]}` + "\n\n" +
			WordChunk + FinishChunk + `data: {"choices":[],"usage":{"prompt_tokens":1000}}` + "\n\ndata: [DONE]\n\n"
		r := closedRig(t, withList(t, Pair(weir.Policy{}, 1), entry), SSE(stream))
		r.Chat(Streamed)
		Equal(t, "cost", lastCost(r), "$0.0005")
	})
	// Of two cents, a short prompt sets aside $0.0025 at the priority price. One that may be long sets aside $0.0135.
	for input, atOnce := range map[int]int{497: 8, 1497: 1} {
		Virtual(t, "a budget sets aside the dearest tier within reach", func(t *testing.T) {
			c := withClients(1, weir.Policy{}, map[string]weir.Client{"k": {Budget: &weir.Budget{USD: 0.02, Per: weir.Day}}})
			r := closedRig(t, withList(t, c, entry), weirtest.New(weirtest.Config{FirstToken: time.Second}))
			for range 20 {
				go r.As("k", Prompt(input))
			}
			synctest.Wait()
			Equal(t, "calls sent at once", len(r.Sent()), atOnce)
			time.Sleep(time.Hour)
		})
	}
}

func TestReportedCost(t *testing.T) {
	const upstream = `"cost_details":{"upstream_inference_cost":0.25}`
	for members, want := range map[string]string{
		`"cost":0.00016896`:                                   "$0.00016896",
		`"cost":0.25,"is_byok":false,` + upstream:             "$0.25",
		`"cost":0.0125,` + upstream + `,"is_byok":true`:       "$0.2625",
		`"cost":0,"is_byok":true,` + upstream:                 "$0.25",
		`"cost":0,"is_byok":false`:                            "$0.00",
		`"cost_in_usd_ticks":2488500`:                         "$0.00024885",
		`"cost":{"request_cost":0.005,"total_cost":0.005141}`: "$0.005141",

		`"cost":0.01,"is_byok":true,"cost_details":{"upstream_inference_cost":null}`: "unpriced",
		`"cost_in_usd_ticks":0`: "unpriced",
		`"cost":-1`:             "unpriced",
		`"cost":1001`:           "unpriced",
		`"cost":1e999`:          "unpriced",
		`"cost":"1"`:            "unpriced",
		`"cost":{"total":1}`:    "unpriced",
	} {
		Virtual(t, members, func(t *testing.T) {
			whole := Canned(200, answerWith(members))
			stream := SSE(WordChunk + FinishChunk + `data: {"choices":[],"usage":` + usageWith(members) + "}\n\ndata: [DONE]\n\n")
			for _, call := range []struct {
				provider   http.RoundTripper
				path, body string
			}{
				{whole, ChatPath, Plain},
				{stream, ChatPath, Streamed},
				{whole, messagesPath, message},
				{stream, messagesPath, With(message, `"stream":true`)},
			} {
				r := NewRig(t, weir.Policy{}, call.provider)
				r.Post(call.path, call.body).Want(t, 200)
				Equal(t, "cost of "+call.body, lastCost(r), want)
				Equal(t, "priced", r.Snapshot().Models[0].Priced, want != "unpriced")
			}
		})
	}

	Virtual(t, "in Anthropic's format", func(t *testing.T) {
		const reply = `{"content":[{"type":"text","text":"Yes."}],"stop_reason":"end_turn","usage":{"input_tokens":1,"cost":0.5}}`
		RigFor(t, speaking(weir.Anthropic), Canned(200, reply)).Post(messagesPath, message).Want(t, 200, costHeader, "0.50")
	})
	Virtual(t, "it ranks between a model's own price and the list", func(t *testing.T) {
		c := withList(t, priced(Pair(weir.Policy{}, 2), "a", weir.Price{Output: 1}), `"b":{`+entryAt(1)+`}`)
		r := closedRig(t, c, Canned(200, answerWith(`"cost":0.5`)))
		r.Chat(Named(Plain, "a")).Want(t, 200, costHeader, "0.000003")
		r.Chat(Named(Plain, "b")).Want(t, 200, costHeader, "0.50")
	})
	for name, entries := range map[string]string{"a fee beyond the list": "a", "no price at all": "other"} {
		Virtual(t, "a budget holds against "+name, func(t *testing.T) {
			budget := &weir.Budget{USD: 5, Per: weir.Day, AllowUnpriced: true}
			c := withClients(1, weir.Policy{}, map[string]weir.Client{"k": {Budget: budget}})
			c = withList(t, c, `"`+entries+`":{"input_cost_per_token":1e-9,"output_cost_per_token":1e-9}`)
			r := closedRig(t, c, RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				time.Sleep(time.Second)
				return Canned(200, answerWith(`"cost":1`))(req)
			}))
			r.As("k", Plain).Want(t, 200)
			for range 20 {
				go r.As("k", Plain)
			}
			time.Sleep(time.Hour)
			Equal(t, "spent", r.Snapshot().Clients[0].Budget.Spent, 5*weir.Dollar)
		})
	}
}

func TestCostHeader(t *testing.T) {
	once := weir.Policy{Retry: weir.Retry{MaxRetries: new(0)}}
	price := weir.Price{Input: 1000, Output: 1000}
	good := Canned(200, answerWith(""), costHeader, "9.99")
	billedInVain := Canned(200, `{"choices":[{"finish_reason":"error"}],"usage":`+usageWith("")+`}`)
	both := func(p weir.Policy) weir.Config { return priced(priced(Pair(p, 2), "a", price), "b", price) }

	Virtual(t, "it covers all attempts", func(t *testing.T) {
		RigFor(t, both(once), billedInVain, good).Chat(Plain).Want(t, 200, costHeader, "0.02")
		RigFor(t, both(once), billedInVain).Chat(Plain).Want(t, 502, costHeader, "0.02")
	})
	Virtual(t, "and one that ran beside the winner", func(t *testing.T) {
		c := both(weir.Policy{Hedge: weir.Hedge{After: new(time.Second), Budget: new(1.0)}})
		r := RigFor(t, c, FaultyAtFirst(1, weirtest.BlackHole()))
		got := r.Chat(Plain)
		attempts := r.EventsOf(weir.EventAttempt)
		Equal(t, "both are billed", len(attempts) == 2 && attempts[0].Usage.Cost > 0 && attempts[1].Usage.Cost > 0, true)
		Equal(t, "the header", "$"+got.Header.Get(costHeader), lastCost(r))
		Equal(t, "the call's cost", lastCost(r), (attempts[0].Usage.Cost + attempts[1].Usage.Cost).String())
	})
	Virtual(t, "it is no partial sum, nor another Weir's", func(t *testing.T) {
		RigFor(t, priced(Pair(once, 2), "b", price), billedInVain, good).Chat(Plain).Want(t, 200, costHeader, "")
		RigFor(t, both(once), Canned(400, `{"error":{"message":"No."}}`, costHeader, "9.99")).Chat(Plain).Want(t, 400, costHeader, "")
		RigFor(t, both(once), Canned(504, "{}"), SSE(GoodStream, costHeader, "9.99")).Chat(Streamed).Want(t, 200, costHeader, "")
	})
	Virtual(t, "a free model says so", func(t *testing.T) {
		RigFor(t, priced(Pair(once, 1), "a", weir.Price{}), good).Chat(Plain).Want(t, 200, costHeader, "0.00")
	})
}

func TestContextLengths(t *testing.T) {
	const small = `"a":{"max_input_tokens":100}`
	long := Prompt(101)
	rig := func(t *testing.T, entries string, providers ...http.RoundTripper) *Rig {
		return closedRig(t, withList(t, Pair(weir.Policy{Retry: weir.Retry{MaxRetries: new(0)}}, 2), entries), providers...)
	}
	terse := Canned(200, answerWith(""))

	Virtual(t, "a model that is too small is skipped", func(t *testing.T) {
		r := rig(t, small, terse)
		r.Chat(long).Want(t, 200, "X-Weir-Model", "b", "X-Weir-Attempts", "1", "X-Weir-Reason", "context_too_small")
		fallbacks := r.EventsOf(weir.EventFallback)
		Equal(t, "fallbacks", len(fallbacks), 1)
		e := fallbacks[0]
		Contains(t, "event", fmt.Sprintln(e.Model, e.Next, e.Reason, e.Cause), "a b context_too_small", "at least 101 tokens", "takes 100")
	})
	Virtual(t, "but is tried if the other fails", func(t *testing.T) {
		r := rig(t, small, terse, Faulty(weirtest.Status(503)))
		r.Chat(long).Want(t, 200, "X-Weir-Model", "a")
		Equal(t, "hosts", r.Hosts(), "ba")
	})
	Virtual(t, "and not once it has taken more than the list says", func(t *testing.T) {
		r := rig(t, small, Healthy())
		r.Chat(Named(Prompt(200), "a")).Want(t, 200)
		r.Chat(long).Want(t, 200, "X-Weir-Model", "a")
	})
	for name, c := range map[string]struct {
		entries, body string
		header        []string
	}{
		"it just fits":             {entries: small, body: Prompt(100)},
		"the estimate may be high": {entries: small, body: strings.ReplaceAll(Prompt(50), " ", strings.Repeat(" ", 40))},
		"no model is larger":       {entries: small + `,"b":{"max_input_tokens":50}`, body: long},
		"a beta is asked for":      {entries: small, body: long, header: []string{"Anthropic-Beta", "x,context-1m-2025-08-07"}},
		"more than it takes is priced": {
			entries: `"a":{"max_input_tokens":1000,"input_cost_per_token_above_1k_tokens":1e-6,` + entryAt(1) + `}`, body: Prompt(5000),
		},
	} {
		Virtual(t, "none is skipped if "+name, func(t *testing.T) {
			rig(t, c.entries, terse).Chat(c.body, c.header...).Want(t, 200, "X-Weir-Model", "a", "X-Weir-Reason", "")
		})
	}
	for name, change := range map[string]func(*weir.Provider, *weir.Model){
		"header": func(p *weir.Provider, _ *weir.Model) { p.Headers = map[string]string{"anthropic-beta": "context-1m"} },
		"param": func(_ *weir.Provider, m *weir.Model) {
			m.Params = &weir.Params{Set: map[string]any{"truncate_prompt_tokens": 99}}
		},
	} {
		Virtual(t, "none is skipped if the operator makes room by a "+name, func(t *testing.T) {
			c := Pair(weir.Policy{}, 2)
			p, m := c.Providers["a"], c.Models["a"]
			change(&p, &m)
			c.Providers["a"], c.Models["a"] = p, m
			closedRig(t, withList(t, c, small), terse).Chat(long).Want(t, 200, "X-Weir-Model", "a")
		})
	}
}
