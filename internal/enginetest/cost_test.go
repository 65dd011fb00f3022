package enginetest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestCost(t *testing.T) {
	event := func(members string) string { return "data: {" + members + "}\n\n" }
	const input = `"input_tokens":6,"cache_creation_input_tokens":159217,`
	start := event(`"type":"message_start","message":{"usage":{` + input + `"output_tokens":1}}`)
	delta := event(`"type":"content_block_delta","delta":{"text":"Twelve bytes"}`)
	cost := func(t *testing.T, stream string) weir.Usage {
		c := priced(speaking(weir.Anthropic), "a", weir.Price{Input: 5, CacheWrite: new(6.25), Output: 25})
		c.Defaults.Retry.MaxRetries = new(0)
		r := RigFor(t, c, SSE(stream))
		r.Post(messagesPath, With(message, `"stream":true`))
		return r.EventsOf(weir.EventCall)[0].Usage
	}
	Virtual(t, "cumulative counts and cache writes", func(t *testing.T) {
		end := event(`"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{` + input + `"output_tokens":2745}`)
		u := cost(t, start+delta+end)
		Equal(t, "cost", fmt.Sprint(u.Cost, u.Estimated), "$1.06376125 false")
	})
	Virtual(t, "a cut stream keeps what was reported, and estimates the rest", func(t *testing.T) {
		u := cost(t, start+delta+delta)
		Equal(t, "usage", fmt.Sprint(u.CacheWrite, u.Output, u.Estimated), "159217 6 true")
	})
	Virtual(t, "a refusal before any output is not billed", func(t *testing.T) {
		Equal(t, "cost", cost(t, start+event(`"type":"message_delta","delta":{"stop_reason":"refusal"}`)).Cost, 0)
	})
	Virtual(t, "a caller who leaves is charged an estimate, and an explicit zero stays zero", func(t *testing.T) {
		c := priced(Pair(weir.Policy{}, 1), "a", weir.Price{Input: 1, Output: 1})
		r := RigFor(t, c, weirtest.New(weirtest.Config{OutputTokens: 60, TokensPerSecond: 1}))
		ctx, cancel := context.WithTimeout(t.Context(), 19500*ms)
		defer cancel()
		Do(r, Request(ctx, ChatPath, Streamed))
		time.Sleep(second)
		u := r.EventsOf(weir.EventCall)[0].Usage
		Equal(t, "estimated", u.Estimated && u.Output > 10 && u.Cost > 0, true)

		r = RigFor(t, c, Canned(200, `{"choices":[{"message":{"content":"Free."}}],"usage":{"prompt_tokens":0,"completion_tokens":0}}`))
		r.Chat(Plain)
		Equal(t, "usage", r.EventsOf(weir.EventCall)[0].Usage, weir.Usage{})
	})
}

func TestUSD(t *testing.T) {
	for text, amount := range map[string]weir.USD{
		"0.00":          0,
		"0.00000000001": 1,
		"-1.50":         -3 * weir.Dollar / 2,
		"90000000.00":   9e7 * weir.Dollar,
	} {
		var back weir.USD
		written, _ := json.Marshal(amount)
		err := json.Unmarshal(written, &back)
		if string(written) != text || err != nil || back != amount {
			t.Errorf("%d is written as %s, and read as %d", amount, written, back)
		}
	}
	price := weir.Price{Input: 0.1, CacheWrite1h: new(0.2)}
	var sum weir.USD
	for range 1_000_000 {
		sum += price.Cost(weir.Usage{Input: 1, CacheWrite: 2, CacheWrite1h: 1})
	}
	Equal(t, "a million small costs", sum.String(), "$0.40")
}

func TestStreamUsage(t *testing.T) {
	counted := weir.Policy{Limits: weir.Limits{TPM: new(100_000)}}
	Virtual(t, "asked for and hidden", func(t *testing.T) {
		r := NewRig(t, counted, Healthy())
		Equal(t, "shown", strings.Contains(r.Chat(Streamed).Body, "prompt_tokens"), false)
		usage := r.EventsOf(weir.EventCall)[0].Usage
		Equal(t, "output", usage.Output, 16)
		Equal(t, "estimated", usage.Estimated, false)
		asked := r.Chat(With(Streamed, `"stream_options":{"include_usage":true}`))
		Equal(t, "shown to one who asks", strings.Contains(asked.Body, "prompt_tokens"), true)
	})
	Virtual(t, "not asked for without need or leave", func(t *testing.T) {
		off := Pair(counted, 1)
		off.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", StreamUsage: new(false)}
		for _, c := range []weir.Config{Pair(weir.Policy{}, 1), off} {
			r := RigFor(t, c, Healthy())
			r.Chat(Streamed)
			Equal(t, "sent", r.Sent()[0].Body, Named(Streamed, "a"))
			Equal(t, "estimated", r.EventsOf(weir.EventCall)[0].Usage.Estimated, true)
		}
	})
	Virtual(t, "a refusal is remembered", func(t *testing.T) {
		r := NewRig(t, counted, weirtest.New(weirtest.Config{Script: func(c weirtest.Call) (f weirtest.Fault) {
			if bytes.Contains(c.Body, []byte("stream_options")) {
				return weirtest.Status(422).WithError("invalid_request", "Extra inputs are not permitted: stream_options")
			}
			return f
		}}))
		WantAllWhole(t, r.Crowd(3, second, Streamed))
		Equal(t, "sent", r.Hosts(), "aaaa")
	})
}
