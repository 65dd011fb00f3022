package weirtest_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/weirtest"
)

const (
	chatPath = "/chat/completions"
	plain    = `{"model":"m","messages":[{"role":"user","content":"eight ch"}]}`
	streamed = `{"model":"m","messages":[{"role":"user","content":"eight ch"}],"stream":true}`
)

// with adds fields to a JSON object.
func with(body, fields string) string { return "{" + fields + "," + body[1:] }

func post(ctx context.Context, path, body string) *http.Request {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://provider.test/v1"+path, strings.NewReader(body))
	return r
}

// reply is all that a caller saw of a call.
type reply struct {
	status int
	header http.Header
	body   string
	err    error
	took   time.Duration
}

func do(rt http.RoundTripper, r *http.Request) reply {
	start := time.Now()
	resp, err := rt.RoundTrip(r)
	if err != nil {
		return reply{err: err, took: time.Since(start)}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{resp.StatusCode, resp.Header, string(body), err, time.Since(start)}
}

func chat(t testing.TB, p *weirtest.Provider, body string) reply {
	return do(p, post(t.Context(), chatPath, body))
}

func (r reply) get(path string) string { return gjson.Get(r.body, path).String() }

// events returns the data of a stream's complete events.
func (r reply) events() (data []string) {
	blocks := strings.Split(r.body, "\n\n")
	for _, block := range blocks[:len(blocks)-1] {
		if _, d, ok := strings.Cut(block, "data: "); ok {
			data = append(data, d)
		}
	}
	return data
}

// joined strings together a field of every event.
func (r reply) joined(path string) string {
	var b strings.Builder
	for _, e := range r.events() {
		b.WriteString(gjson.Get(e, path).String())
	}
	return b.String()
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// paced answers with five tokens, one at the end of each second.
func paced() weirtest.Config {
	return weirtest.Config{OutputTokens: 5, FirstToken: time.Second, TokensPerSecond: 1}
}

func TestPiecesArriveOnSchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := weirtest.New(paced()), time.Now()
		resp, _ := p.RoundTrip(post(t.Context(), chatPath, streamed))
		defer resp.Body.Close()
		var seconds []float64
		for buf := make([]byte, 4096); ; {
			if _, err := resp.Body.Read(buf); err != nil {
				break
			}
			seconds = append(seconds, time.Since(start).Seconds())
		}
		if want := []float64{0, 1, 2, 3, 4, 5, 5}; !slices.Equal(seconds, want) {
			t.Errorf("read at %v, want %v", seconds, want)
		}
		equal(t, "unstreamed", chat(t, p, plain).took, 5*time.Second)
		equal(t, "capped", chat(t, p, with(plain, `"max_tokens":2`)).took, 2*time.Second)
		equal(t, "stats", p.Stats(), weirtest.Stats{Calls: 3, Answered: 3, PeakInFlight: 1, InputTokens: 6, OutputTokens: 12})
	})
}

func TestFastClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := paced()
		c.Quota.RPM = 1
		p, ctx := weirtest.New(c), clock.Into(t.Context(), clock.Fast(100))
		equal(t, "real time", do(p, post(ctx, chatPath, streamed)).took, 50*time.Millisecond)
		equal(t, "Retry-After", do(p, post(ctx, chatPath, plain)).header.Get("Retry-After"), "55")
	})
}

func TestPlanFixesACall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := paced()
		c.Plan = func(call weirtest.Call, plan weirtest.Plan) weirtest.Plan {
			equal(t, "default plan", plan, weirtest.Plan{InputTokens: 2, OutputTokens: 5, FirstToken: time.Second, Duration: 5 * time.Second})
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
		if median, p92 := spread[1000].Seconds(), spread[1835].Seconds(); median < 0.95 || median > 1.05 || p92 < 1.85 || p92 > 2.15 {
			t.Errorf("median %v and p92 %v, want about 1 and 2", median, p92)
		}
		equal(t, "same seed repeats", slices.Equal(spread, sample(weirtest.Config{Spread: 0.5})), true)
		equal(t, "other seed repeats", slices.Equal(spread, sample(weirtest.Config{Spread: 0.5, Seed: 1})), false)
		tail := sample(weirtest.Config{Tail: 0.1})
		if tail[1750] != time.Second || tail[1850] < 10*time.Second || tail[1999] < 50*time.Second || tail[1999] > 1000*time.Second {
			t.Errorf("p87 %v, p92 %v, longest %v", tail[1750], tail[1850], tail[1999])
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
				read := sync.OnceValue(func() error { _, err := io.ReadAll(resp.Body); return err })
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
