package weir_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

// No mix of faults and cancellations leaks a slot, a token or a probe, or passes off a broken answer.
func TestNothingLeaks(t *testing.T) {
	faults := []weirtest.Fault{
		{}, {}, weirtest.Status(503), weirtest.Status(500), weirtest.Status(400), weirtest.Status(401), weirtest.Status(429),
		weirtest.Status(429).WithHeader("Retry-After", "4"), weirtest.NoCredit(), weirtest.Drop(), weirtest.BlackHole(),
		weirtest.ResetAfter(0), weirtest.ResetAfter(3), weirtest.TearAfter(3), weirtest.EndAfter(3), weirtest.ErrorAfter(0),
		weirtest.ErrorAfter(3), weirtest.StallAfter(0, second), weirtest.StallAfter(3, 0), weirtest.NoDone(),
	}
	type caller struct {
		At, Leaves int // in tenths of a second
		Stream     bool
		Manner     string
	}
	callers := rapid.Custom(func(t *rapid.T) caller {
		return caller{
			rapid.IntRange(0, 600).Draw(t, "at"), rapid.IntRange(0, 300).Draw(t, "leaves"), rapid.Bool().Draw(t, "stream"),
			rapid.SampledFrom([]string{"reads", "reads", "cancels", "closes", "forgets"}).Draw(t, "manner"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		provider := func(name string) *weirtest.Provider {
			script := rapid.SliceOfN(rapid.SampledFrom(faults), 1, 12).Draw(t, name)
			return weirtest.New(weirtest.Config{
				FirstToken: 500 * ms, TokensPerSecond: 10, Script: func(c weirtest.Call) weirtest.Fault { return script[c.Seq%len(script)] },
			})
		}
		a, b := provider("a"), provider("b")
		slots := rapid.IntRange(1, 5).Draw(t, "slots")
		c := pair(watchful, rapid.IntRange(1, 2).Draw(t, "models"))
		// Each reservation is a fifth of the limit, and what is really used is next to nothing.
		const tpm = 100_000_000
		c.Defaults.Limits = weir.Limits{Concurrency: &slots, TPM: new(tpm)}
		c.Defaults.MaxTokens, c.Defaults.Timeouts.Attempt, c.Defaults.Queue.MaxRequests = new(tpm/5), new(5*second), new(10)
		if rapid.Bool().Draw(t, "textbook") {
			c.Defaults.Breaker = weir.Breaker{ConsecutiveFailures: new(2), OpenFor: new(2 * second), HalfOpenCalls: new(2)}
		}
		if rapid.Bool().Draw(t, "the caller's key") {
			c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1"}
		}
		if rapid.Bool().Draw(t, "hedged") {
			c.Defaults.Hedge = weir.Hedge{After: new(300 * ms), Budget: new(1.0)}
		}
		if rapid.Bool().Draw(t, "whole and translated") {
			c.Routes["chat"] = weir.Route{Models: c.Routes["chat"].Models, Stream: weir.StreamWhole}
			c.Providers["b"] = weir.Provider{API: weir.Anthropic, BaseURL: "http://b/v1"}
		}
		calls := rapid.SliceOfN(callers, 1, 40).Draw(t, "calls")

		rapid.SyncTest(t, func(t *rapid.T) {
			r := rigFor(t, c, a, b)
			var wg sync.WaitGroup
			for _, k := range calls {
				wg.Go(func() {
					time.Sleep(time.Duration(k.At) * 100 * ms)
					ctx, cancel := context.WithCancel(context.Background())
					defer cancel()
					leaves := time.Duration(k.Leaves) * 100 * ms
					if k.Manner == "cancels" {
						defer time.AfterFunc(leaves, cancel).Stop()
					}
					resp, err := r.RoundTrip(request(ctx, chatPath, map[bool]string{false: plain, true: streamed}[k.Stream], "Authorization", k.Manner))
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
					if text := (reply{body: string(body)}).text(); resp.StatusCode == http.StatusOK && err == nil && text != weirtest.Text(16) {
						t.Errorf("passed off as whole: %q", text)
					}
				})
			}
			wg.Wait()
			time.Sleep(10 * ms)

			for _, m := range r.Snapshot().Models {
				if tokens := m.Limits[1]; m.InFlight != 0 || m.Waiting != 0 || tokens.Remaining < 0.99*tpm {
					t.Errorf("left over: %+v", m)
				}
			}
			if probes, lanes := r.Held(); probes != 0 || lanes != 0 || r.Buffered() != 0 {
				t.Errorf("%d probes, %d lanes and %d bytes are still held", probes, lanes, r.Buffered())
			}
			if ended, attempts := len(r.eventsOf(weir.EventCall)), len(r.eventsOf(weir.EventAttempt)); ended != len(calls) || attempts != len(r.sent) {
				t.Errorf("%d of %d calls and %d of %d attempts were settled", ended, len(calls), attempts, len(r.sent))
			}
			for _, p := range []*weirtest.Provider{a, b} {
				if s := p.Stats(); s.InFlight != 0 {
					t.Errorf("upstream: %+v", s)
				}
			}
		})
	})
}
