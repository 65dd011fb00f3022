package weir_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/enginetest"
	"github.com/weir/weir/weirtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// No mix of faults and cancellations leaks a slot, a token or a probe, or passes off a broken answer.
func TestNothingLeaks(t *testing.T) {
	faults := []weirtest.Fault{
		{}, {}, weirtest.Status(503), weirtest.Status(500), weirtest.Status(400), weirtest.Status(401), weirtest.Status(429),
		weirtest.Status(429).WithHeader("Retry-After", "4"), weirtest.NoCredit(), weirtest.Drop(), weirtest.BlackHole(),
		weirtest.ResetAfter(0), weirtest.ResetAfter(3), weirtest.TearAfter(3), weirtest.EndAfter(3), weirtest.ErrorAfter(0),
		weirtest.ErrorAfter(3), weirtest.StallAfter(0, time.Second), weirtest.StallAfter(3, 0), weirtest.NoDone(),
	}
	type caller struct {
		At, Leaves int // in tenths of a second
		Stream     bool
		Manner     string
	}
	callers := rapid.Custom(func(t *rapid.T) caller {
		return caller{
			At:     rapid.IntRange(0, 600).Draw(t, "at"),
			Leaves: rapid.IntRange(0, 300).Draw(t, "leaves"),
			Stream: rapid.Bool().Draw(t, "stream"),
			Manner: rapid.SampledFrom([]string{"reads", "reads", "cancels", "closes", "forgets"}).Draw(t, "manner"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		provider := func(name string) *weirtest.Provider {
			script := rapid.SliceOfN(rapid.SampledFrom(faults), 1, 12).Draw(t, name)
			return weirtest.New(weirtest.Config{
				FirstToken:      500 * time.Millisecond,
				TokensPerSecond: 10,
				Script:          func(c weirtest.Call) weirtest.Fault { return script[c.Seq%len(script)] },
			})
		}
		a := provider("a")
		b := provider("b")
		slots := rapid.IntRange(1, 5).Draw(t, "slots")
		c := enginetest.Pair(enginetest.Watchful(), rapid.IntRange(1, 2).Draw(t, "models"))
		// Each reservation is a fifth of the limit, and what is really used is next to nothing.
		const tpm = 100_000_000
		c.Defaults.Limits = weir.Limits{Concurrency: &slots, TPM: new(tpm)}
		c.Defaults.MaxTokens = new(tpm / 5)
		c.Defaults.Timeouts.Attempt = new(5 * time.Second)
		c.Defaults.Queue.MaxRequests = new(10)
		if rapid.Bool().Draw(t, "textbook") {
			c.Defaults.Breaker = weir.Breaker{ConsecutiveFailures: new(2), OpenFor: new(2 * time.Second), HalfOpenCalls: new(2)}
		}
		if rapid.Bool().Draw(t, "the caller's key") {
			c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1"}
		}
		if rapid.Bool().Draw(t, "hedged") {
			c.Defaults.Hedge = weir.Hedge{After: new(300 * time.Millisecond), Budget: new(1.0)}
		}
		if rapid.Bool().Draw(t, "whole and translated") {
			c.Routes["chat"] = weir.Route{Models: c.Routes["chat"].Models, Stream: weir.StreamWhole}
			c.Providers["b"] = weir.Provider{API: weir.Anthropic, BaseURL: "http://b/v1"}
		}
		calls := rapid.SliceOfN(callers, 1, 40).Draw(t, "calls")

		rapid.SyncTest(t, func(t *rapid.T) {
			r := enginetest.RigFor(t, c, a, b)
			var wg sync.WaitGroup
			for _, k := range calls {
				wg.Go(func() {
					time.Sleep(time.Duration(k.At) * 100 * time.Millisecond)
					ctx, cancel := context.WithCancel(context.Background())
					defer cancel()
					leaves := time.Duration(k.Leaves) * 100 * time.Millisecond
					if k.Manner == "cancels" {
						defer time.AfterFunc(leaves, cancel).Stop()
					}
					call := enginetest.Plain
					if k.Stream {
						call = enginetest.Streamed
					}
					resp, err := r.RoundTrip(enginetest.Request(ctx, enginetest.ChatPath, call, "Authorization", k.Manner))
					switch {
					case err != nil:
						if ctx.Err() == nil {
							t.Errorf("a Go error with the context alive: %v", err)
						}
						return
					case k.Manner == "forgets":
						return
					case k.Manner == "closes":
						defer time.AfterFunc(leaves/20, func() { resp.Body.Close() }).Stop()
					}
					defer resp.Body.Close()
					body, err := io.ReadAll(resp.Body)
					text := enginetest.Reply{Body: string(body)}.Text()
					if resp.StatusCode == http.StatusOK && err == nil && text != weirtest.Text(16) {
						t.Errorf("passed off as whole: %q", text)
					}
				})
			}
			wg.Wait()
			time.Sleep(10 * time.Millisecond)

			for _, m := range r.Snapshot().Models {
				tokens := m.Limits[1]
				if m.InFlight != 0 || m.Waiting != 0 || tokens.Remaining < 0.99*tpm {
					t.Errorf("left over: %+v", m)
				}
			}
			if probes, lanes := r.Held(); probes != 0 || lanes != 0 || r.Buffered() != 0 {
				t.Errorf("%d probes, %d lanes and %d bytes are still held", probes, lanes, r.Buffered())
			}
			ended := len(r.EventsOf(weir.EventCall))
			attempts := len(r.EventsOf(weir.EventAttempt))
			if ended != len(calls) || attempts != len(r.Sent()) {
				t.Errorf("%d of %d calls and %d of %d attempts were settled", ended, len(calls), attempts, len(r.Sent()))
			}
			for _, p := range []*weirtest.Provider{a, b} {
				if s := p.Stats(); s.InFlight != 0 {
					t.Errorf("upstream: %+v", s)
				}
			}
		})
	})
}

func TestReloadHoldsNothing(t *testing.T) {
	enginetest.Virtual(t, "under load nothing is lost or left held", func(t *testing.T) {
		r := enginetest.RigFor(t, enginetest.Pair(weir.Policy{}, 2), weirtest.New(weirtest.Config{FirstToken: 300 * time.Millisecond}))
		var wg sync.WaitGroup
		wg.Go(func() {
			for i := range 100 {
				limits := weir.Limits{Concurrency: new(i % 3 * 10), Group: []string{"", "g"}[i%2]}
				c := enginetest.Pair(weir.Policy{Limits: limits}, 1+i%2)
				c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1"}
				r.MustReload(t, c)
				time.Sleep(100 * time.Millisecond)
			}
		})
		for range 400 {
			wg.Go(func() { r.Chat(enginetest.Streamed, "Authorization", "k").Want(t, 200) })
			time.Sleep(25 * time.Millisecond)
		}
		wg.Wait()
		probes, lanes := r.Held()
		enginetest.Equal(t, "held", probes+lanes, 0)
	})
}

func TestBodiesInMemoryAreBounded(t *testing.T) {
	c := enginetest.Pair(weir.Policy{}, 1)
	c.MaxBody = 1000
	c.MaxBuffered = 2000
	large := enginetest.With(enginetest.Prompt(200), `"stream":true`)
	enginetest.Virtual(t, "until their answers begin", func(t *testing.T) {
		r := enginetest.RigFor(t, c, weirtest.New(weirtest.Config{FirstToken: time.Second, TokensPerSecond: 1}))
		var streams sync.WaitGroup
		for range 2 {
			streams.Go(func() { r.Chat(large).Want(t, 200) })
		}
		time.Sleep(time.Millisecond)
		got := r.Chat(large)
		got.Want(t, 503, "X-Weir-Reason", "queue_full", "Retry-After", "1", "X-Weir-Attempts", "0")
		enginetest.Equal(t, "names the limit", strings.Contains(got.Body, "2000 bytes (max_buffered)"), true)
		time.Sleep(2 * time.Second)
		r.Chat(large).Want(t, 200)
		streams.Wait()
		enginetest.Equal(t, "left over", r.Buffered(), 0)
	})
	enginetest.Virtual(t, "and one client's flood leaves room for others", func(t *testing.T) {
		c := enginetest.Pair(weir.Policy{}, 1)
		c.MaxBody = 1000
		c.MaxBuffered = 10_000
		r := enginetest.RigFor(t, c, weirtest.New(weirtest.Config{FirstToken: time.Second}))
		var flood sync.WaitGroup
		for range 100 {
			flood.Go(func() { r.As("flood", large, "X-Weir-Priority", "high") })
		}
		time.Sleep(time.Millisecond)
		r.As("modest", large, "X-Weir-Priority", "low").Want(t, 200)
		flood.Wait()
	})
}

func TestRepliesInMemoryAreBounded(t *testing.T) {
	const limit, calls, replySize = 2 << 20, 12, 1 << 20
	c := enginetest.Pair(weir.Policy{}, 1)
	c.MaxBody = 1000
	c.MaxBuffered = limit
	c.Defaults.Timeouts.Attempt = new(1500 * time.Millisecond) // A wait for room does not count.
	c.Routes["chat"] = weir.Route{Models: []string{"a"}, Stream: weir.StreamWhole}
	text := strings.Repeat("word", 1<<8)
	chunk := enginetest.Chunk(`{"content":"`+text+`"}`, "null")

	for name, tt := range map[string]struct{ request, reply, contentType string }{
		"a whole reply waits": {
			enginetest.Plain,
			`{"choices":[{"message":{"content":"` + strings.Repeat(text, replySize/len(text)) + `"},"finish_reason":"stop"}]}`,
			"application/json",
		},
		"a held stream goes live": {
			enginetest.Streamed, strings.Repeat(chunk, replySize/len(chunk)) + enginetest.GoodStream, "text/event-stream",
		},
	} {
		enginetest.Virtual(t, name, func(t *testing.T) {
			answer := enginetest.Canned(200, tt.reply, "Content-Type", tt.contentType)
			r := enginetest.RigFor(t, c, enginetest.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				time.Sleep(time.Second) // so that all the requests are in before any reply
				return answer(req)
			}))
			var callers sync.WaitGroup
			for range calls {
				callers.Go(func() {
					resp, err := r.RoundTrip(enginetest.Request(t.Context(), enginetest.ChatPath, tt.request))
					if err != nil {
						t.Error(err)
						return
					}
					defer resp.Body.Close()
					time.Sleep(time.Second)
					enginetest.Between(t, "held", int(r.Buffered()), 0, limit+replySize)
					body, _ := io.ReadAll(resp.Body)
					enginetest.Equal(t, "it is whole", string(body) == tt.reply, true)
				})
			}
			callers.Wait()
			enginetest.Equal(t, "left over", r.Buffered(), 0)
		})
	}
}

func TestLanesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := enginetest.RigFor(t, weir.Config{}, enginetest.Canned(400, "{}"))
		for i := range weir.MaxLanes + 100 {
			body := enginetest.Named(enginetest.Plain, fmt.Sprint(i))
			enginetest.Do(r, enginetest.Request(t.Context(), "http://api"+enginetest.ChatPath, body))
		}
		enginetest.Equal(t, "lanes", len(r.Snapshot().Models), weir.MaxLanes)
	})
}
