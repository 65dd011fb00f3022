package enginetest

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestQuotas(t *testing.T) {
	for _, tt := range []struct {
		name    string
		limits  weir.Limits
		quota   weirtest.Quota
		refused int
		ideal   time.Duration
	}{
		{
			"configured requests", weir.Limits{RPM: new(120)},
			weirtest.Quota{RPM: 120, Burst: 2, Hints: weirtest.Silent}, 0, 150 * second,
		},
		{
			"configured, against a window", weir.Limits{RPM: new(120)},
			weirtest.Quota{RPM: 120, Window: weirtest.SlidingWindow, Hints: weirtest.Silent}, 0, 150 * second,
		},
		{"a configured burst is a ceiling", weir.Limits{RPM: new(120), Burst: new(2)}, weirtest.Quota{RPM: 10_000}, 0, 150 * second},
		{"the provider's is lower", weir.Limits{RPM: new(6000)}, weirtest.Quota{RPM: 120, Burst: 2}, 2, 150 * second},
		{"stated requests", weir.Limits{}, weirtest.Quota{RPM: 120, Burst: 2}, 2, 150 * second},
		{"stated tokens", weir.Limits{}, weirtest.Quota{TPM: 40_000}, 0, 175 * second},
		{"concurrency", weir.Limits{Concurrency: new(2)}, weirtest.Quota{Concurrency: 2}, 0, 150 * second},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			a := weirtest.New(weirtest.Config{Quota: tt.quota, FirstToken: second})
			r := NewRig(t, weir.Policy{Limits: tt.limits}, a)
			WantAllWhole(t, r.Crowd(300, 250*ms, Prompt(500)))
			Between(t, "refused", a.Stats().Refused, 0, tt.refused)
			Between(t, "took", time.Since(r.Began), tt.ideal-3*second, tt.ideal*106/100)
		})
	}
}

func TestAColdBurstLearnsTheLimit(t *testing.T) {
	Virtual(t, "requests", func(t *testing.T) {
		a := weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 600, Burst: 10}, FirstToken: 5 * second})
		r := NewRig(t, weir.Policy{}, a)
		WantAllWhole(t, r.Crowd(300, 0, Plain))
		Between(t, "took", time.Since(r.Began), 34*second, 37*second)
		limit := r.Snapshot().Models[0].Limits[0]
		want := weir.LimitStatus{Unit: "requests", Source: "stated", Limit: 600, Period: minute, Remaining: limit.Remaining, Used: limit.Used}
		Equal(t, "limit", limit, want)
	})
}

func TestOddLimitHeaders(t *testing.T) {
	stating := func(limit, remaining, reset string) RoundTripFunc {
		return Canned(200, plainAnswer,
			"X-Ratelimit-Limit-Requests", limit,
			"X-Ratelimit-Remaining-Requests", remaining,
			"X-Ratelimit-Reset-Requests", reset)
	}
	for name, a := range map[string]RoundTripFunc{
		"minus one": stating("-1", "-1", "0"), "zero": stating("0", "0", "0s"), "words": stating("many", "NaN", "soon"),
		"a daily allowance is not paced": stating("1000", "900", "2h24m0s"),
	} {
		Virtual(t, name, func(t *testing.T) {
			r := NewRig(t, weir.Policy{}, a)
			for range 50 {
				r.Chat(Plain).Want(t, 200, "X-Weir-Waited-Ms", "0")
			}
		})
	}
	Virtual(t, "a spent allowance sends calls elsewhere", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, stating("1000", "0", "24h0m0s"), Healthy())
		r.Chat(Plain)
		r.Chat(Plain).Want(t, 200, "X-Weir-Reason", "throttled", "X-Weir-Waited-Ms", "0")
		Equal(t, "sent", r.Hosts(), "ab")
	})
}

func TestTokens(t *testing.T) {
	slow := weirtest.Config{FirstToken: 10 * second, OutputTokens: 50}
	for _, field := range []string{"max_tokens", "max_completion_tokens"} {
		Virtual(t, "reserved before sending: "+field, func(t *testing.T) {
			a := weirtest.New(slow)
			r := NewRig(t, weir.Policy{Limits: weir.Limits{TPM: new(1000)}}, a)
			r.Crowd(20, 0, With(Prompt(240), `"`+field+`":50`))
			Equal(t, "the third is sent at", r.Sent()[2].At, 0)
			Between(t, "the fourth is sent at", r.Sent()[3].At, 5*second, 20*second)
		})
	}
	Virtual(t, "refunded on reported usage", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Limits: weir.Limits{TPM: new(10_000)}}, weirtest.New(slow))
		WantAllWhole(t, r.Crowd(10, 0, With(Streamed, `"max_tokens":8000`)))
		Equal(t, "took", time.Since(r.Began), 100*second)
	})
	Virtual(t, "not refunded where the provider does not", func(t *testing.T) {
		c := Pair(weir.Policy{Limits: weir.Limits{TPM: new(10_000)}}, 1)
		c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", Vendor: "openai"}
		r := RigFor(t, c, Healthy())
		WantAllWhole(t, r.Crowd(2, 0, With(Plain, `"max_tokens":8000`)))
		Between(t, "took", time.Since(r.Began), 36*second, 37*second)
	})
	Virtual(t, "an image is not its length", func(t *testing.T) {
		image := `{"model":"chat","messages":[{"role":"user","content":[{"type":"text","text":"What is it?"},` +
			`{"type":"image_url","image_url":{"url":"data:image/png;base64,` + strings.Repeat("A", 2_500_000) + `"}}]}]}`
		r := NewRig(t, weir.Policy{Limits: weir.Limits{TPM: new(50_000)}}, weirtest.New(slow))
		for _, got := range r.Crowd(4, 0, image) {
			got.Want(t, 200, "X-Weir-Waited-Ms", "0")
		}
	})
}

func TestInputOnTheServerTeachesNothing(t *testing.T) {
	Virtual(t, "about the tokenizer", func(t *testing.T) {
		cached := Canned(200, `{"choices":[{"message":{"content":"Yes."},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":50000,"completion_tokens":1}}`)
		r := NewRig(t, weir.Policy{Limits: weir.Limits{TPM: new(100_000)}}, Until(second, cached))
		r.Chat(Plain).Want(t, 200)
		time.Sleep(minute)
		WantAllWhole(t, r.Crowd(4, 0, Prompt(20_000)))
		Equal(t, "longest wait", longestWait(r), 0)
	})
}

func TestWhereThereIsRoomCallsGoAtOnce(t *testing.T) {
	for _, tt := range []struct {
		name   string
		limits weir.Limits
		quota  weirtest.Quota
	}{
		{"requests", weir.Limits{}, weirtest.Quota{RPM: 500}},
		{"a window", weir.Limits{}, weirtest.Quota{RPM: 500, Window: weirtest.FixedWindow}},
		{"tokens", weir.Limits{}, weirtest.Quota{TPM: 500_000}},
		{"under a configured rpm", weir.Limits{RPM: new(200)}, weirtest.Quota{RPM: 500}},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			r := NewRig(t, weir.Policy{Limits: tt.limits}, weirtest.New(weirtest.Config{Quota: tt.quota, FirstToken: second}))
			r.Chat(Plain)
			WantAllWhole(t, r.Crowd(100, 0, Prompt(500)))
			Equal(t, "longest wait", longestWait(r), 0)
		})
	}
	Virtual(t, "but no minute holds more than a configured rpm", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Limits: weir.Limits{RPM: new(120)}}, weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 10_000}}))
		WantAllWhole(t, r.Crowd(300, 100*ms, Plain))
		sent := r.Sent()
		for i := 120; i < len(sent); i++ {
			Between(t, "time for 121 calls", sent[i].At-sent[i-120].At, minute, 2*minute)
		}
	})
}

// hiding gives p a second, smaller bucket that its headers say nothing of. It holds burst calls, gains one
// in each gap, and its refusals name the unit.
func hiding(p http.RoundTripper, burst int, gap time.Duration, unit string, refusals *atomic.Int64) RoundTripFunc {
	var mu sync.Mutex // guards the rest
	var full time.Time
	var last http.Header
	return func(req *http.Request) (*http.Response, error) {
		time.Sleep(30 * ms)
		mu.Lock()
		defer mu.Unlock()
		backlog := max(0, time.Until(full))
		if backlog > time.Duration(burst-1)*gap {
			refusals.Add(1)
			resp, err := Canned(429, `{"error":{"message":"Rate limit reached for `+unit+`.","type":"`+unit+`"}}`)(req)
			resp.Header = last.Clone()
			resp.Header.Set("Retry-After", "1")
			return resp, err
		}
		full = time.Now().Add(backlog + gap)
		resp, err := p.RoundTrip(req)
		last = resp.Header.Clone()
		return resp, err
	}
}

func TestAHiddenBurstIsLearnedAndKeptTo(t *testing.T) {
	const tokensPerCall = 520
	for unit, quota := range map[string]weirtest.Quota{"requests": {RPM: 300}, "tokens": {TPM: 300 * tokensPerCall}} {
		Virtual(t, unit, func(t *testing.T) {
			var refusals atomic.Int64
			r := NewRig(t, weir.Policy{}, hiding(weirtest.New(weirtest.Config{Quota: quota}), 50, 200*ms, unit, &refusals))
			WantAllWhole(t, r.Crowd(100, 0, Prompt(500)))
			Between(t, "refused at first", int(refusals.Swap(0)), 50, 52)

			time.Sleep(minute)
			began := time.Now()
			replies := r.Crowd(100, 0, Prompt(500))
			Between(t, "refused the next time", int(refusals.Load()), 0, 0)
			Between(t, "took", time.Since(began), 10*second, 13*second)
			atOnce := slices.DeleteFunc(replies, func(r Reply) bool { return r.Took > 100*ms })
			Between(t, "sent at once", len(atOnce), 40, 50)
		})
	}
}
