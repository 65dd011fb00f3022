package weirtest_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/weirtest"
)

func TestPiecesArriveOnSchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := weirtest.New(paced())
		start := time.Now()
		resp, _ := p.RoundTrip(post(t.Context(), chatPath, streamed))
		defer resp.Body.Close()
		var seconds []float64
		buf := make([]byte, 4096)
		for {
			if _, err := resp.Body.Read(buf); err != nil {
				break
			}
			seconds = append(seconds, time.Since(start).Seconds())
		}
		// The start comes at once, and the closing events come with the last token.
		if want := []float64{0, 1, 2, 3, 4, 5, 5}; !slices.Equal(seconds, want) {
			t.Errorf("read at %v, want %v", seconds, want)
		}
		equal(t, "unstreamed", chat(t, p, plain).took, 5*time.Second)
		equal(t, "capped", chat(t, p, with(plain, `"max_tokens":2`)).took, 2*time.Second)
		want := weirtest.Stats{Calls: 3, Answered: 3, PeakInFlight: 1, InputTokens: 6, OutputTokens: 12}
		equal(t, "stats", p.Stats(), want)
	})
}

func TestFastClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := paced()
		c.Quota.RPM = 1
		p := weirtest.New(c)
		ctx := clock.Into(t.Context(), clock.Fast(100))
		equal(t, "real time", do(p, post(ctx, chatPath, streamed)).took, 50*time.Millisecond)
		equal(t, "Retry-After", do(p, post(ctx, chatPath, plain)).header.Get("Retry-After"), "55")
	})
}

func TestPlanFixesACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := paced()
		c.Plan = func(call weirtest.Call, plan weirtest.Plan) weirtest.Plan {
			want := weirtest.Plan{InputTokens: 2, OutputTokens: 5, FirstToken: time.Second, Duration: 5 * time.Second}
			equal(t, "default plan", plan, want)
			equal(t, "body", string(call.Body), plain)
			return weirtest.Plan{InputTokens: 1000, OutputTokens: 7, Duration: time.Minute}
		}
		r := chat(t, weirtest.New(c), plain)
		equal(t, "time", r.took, time.Minute)
		equal(t, "tokens", r.get("usage.total_tokens"), "1007")
		equal(t, "text", r.get("choices.0.message.content"), weirtest.Text(7))
	})
}

func TestSpreadAndTail(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sample := func(c weirtest.Config) (times []time.Duration) {
			c.FirstToken = time.Second
			p := weirtest.New(c)
			for range 2000 {
				times = append(times, chat(t, p, plain).took)
			}
			slices.Sort(times)
			return times
		}
		spread := sample(weirtest.Config{Spread: 0.5})
		median := spread[1000].Seconds()
		p92 := spread[1835].Seconds()
		if median < 0.95 || median > 1.05 || p92 < 1.85 || p92 > 2.15 {
			t.Errorf("median %v and p92 %v, want about 1 and 2", median, p92)
		}
		equal(t, "same seed repeats", slices.Equal(spread, sample(weirtest.Config{Spread: 0.5})), true)
		equal(t, "other seed repeats", slices.Equal(spread, sample(weirtest.Config{Spread: 0.5, Seed: 1})), false)
		tail := sample(weirtest.Config{Tail: 0.1})
		p87, p92OfTail, longest := tail[1750], tail[1850], tail[1999]
		if p87 != time.Second || p92OfTail < 10*time.Second || longest < 50*time.Second || longest > 1000*time.Second {
			t.Errorf("p87 %v, p92 %v, longest %v", p87, p92OfTail, longest)
		}
	})
}

func TestLeavingEndsTheCall(t *testing.T) {
	for name, leave := range map[string]func(io.Closer, context.CancelFunc){
		"close":  func(body io.Closer, _ context.CancelFunc) { body.Close() },
		"cancel": func(_ io.Closer, cancel context.CancelFunc) { cancel() },
	} {
		for _, reading := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				p := weirtest.New(paced())
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				resp, _ := p.RoundTrip(post(ctx, chatPath, streamed))
				read := sync.OnceValue(func() error {
					_, err := io.ReadAll(resp.Body)
					return err
				})
				want := weirtest.Stats{Calls: 1, Cancelled: 1, PeakInFlight: 1, InputTokens: 2}
				if reading {
					want.OutputTokens = 2
					go read() //nolint:errcheck // checked below
				}
				time.Sleep(2500 * time.Millisecond)
				equal(t, name+": in flight", p.Stats().InFlight, 1)
				leave(resp.Body, cancel)
				synctest.Wait()
				equal(t, name+": stats", p.Stats(), want)
				if err := read(); !errors.Is(err, context.Canceled) && !errors.Is(err, http.ErrBodyReadAfterClose) {
					t.Errorf("%s: read ended with %v", name, err)
				}
			})
		}
	}
}

func TestDeadlineEndsAnUnstreamedCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := weirtest.New(paced())
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		r := do(p, post(ctx, chatPath, plain))
		equal(t, "error", r.err, context.DeadlineExceeded)
		equal(t, "time", r.took, 2*time.Second)
		equal(t, "cancelled", p.Stats().Cancelled, 1)
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	for name, body := range map[string]string{"plain": plain, "streamed": streamed} {
		b.Run(name, func(b *testing.B) {
			p := weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 1e9, TPM: 2e9}})
			b.ReportAllocs()
			for b.Loop() {
				if r := chat(b, p, body); r.status != http.StatusOK {
					b.Fatal(r)
				}
			}
		})
	}
}
