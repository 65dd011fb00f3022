package schedule

import (
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/drill"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/weirtest"
)

const maxWait = 2 * time.Minute // Weir's default

// duration is how long an answer takes: from 1 s, up to 60 s for 1,000 tokens.
func duration(output int) time.Duration {
	return time.Second + 59*time.Millisecond*time.Duration(min(output, 1000))
}

// result is how one client fared.
type result struct {
	answered float64       // share of the requests
	refused  float64       // share of the calls to the provider
	rate     float64       // answers a minute, up to the start of the last
	wait     time.Duration // p95, of the answered
}

func newResult(requests int, waits []time.Duration, last time.Duration, refused float64) result {
	slices.Sort(waits)
	n := float64(len(waits))
	return result{n / float64(requests), refused, n / last.Minutes(), waits[(len(waits)-1)*95/100]}
}

// network delays each way by 20 to 40 ms, so that calls arrive unevenly and refusals come late.
type network struct {
	random   *retry.Source
	provider *weirtest.Provider
}

func (n *network) travel() {
	time.Sleep(time.Duration((1 + n.random.Float64()) * float64(20*time.Millisecond)))
}

func (n *network) RoundTrip(r *http.Request) (*http.Response, error) {
	n.travel()
	defer n.travel()
	return n.provider.RoundTrip(r)
}

// client makes the way to a provider.
type client func(*testing.T, http.RoundTripper) http.RoundTripper

func backoff(_ *testing.T, base http.RoundTripper) http.RoundTripper {
	return drill.Plain{Base: base, Retries: 10} // as many as Weir's max_throttled
}

func engine(limits weir.Limits) client {
	return func(t *testing.T, base http.RoundTripper) http.RoundTripper {
		transport, err := weir.New(weir.Config{Base: base, Defaults: weir.Policy{Limits: limits, Queue: weir.Queue{MaxRequests: new(0)}}})
		if err != nil {
			t.Fatal(err)
		}
		return transport
	}
}

// run replays arrivals on virtual time.
func run(t *testing.T, seed uint64, c client, q weirtest.Quota, arrivals []drill.Arrival) (r result) {
	synctest.Test(t, func(t *testing.T) {
		provider := weirtest.New(weirtest.Config{Quota: q, Plan: func(c weirtest.Call, p weirtest.Plan) weirtest.Plan {
			p.OutputTokens, _ = strconv.Atoi(c.Header.Get("Output"))
			p.Duration = duration(p.OutputTokens)
			return p
		}})
		random := retry.NewSource(seed)
		transport := c(t, &network{random, provider})
		time.Sleep(17 * time.Second) // traffic does not begin with a minute of the clock

		var mu sync.Mutex // guards waits and last
		var waits []time.Duration
		var last time.Duration
		var wg sync.WaitGroup
		start := time.Now()
		for _, a := range arrivals {
			time.Sleep(time.Until(start.Add(a.At)))
			wg.Go(func() {
				if q.TPM == 0 {
					a.Input = 1 // nothing counts it, and it takes time to read
				}
				req := a.Request(retry.WithSource(t.Context(), random), "m")
				req.Header.Set("Output", strconv.Itoa(a.Output))
				resp, err := transport.RoundTrip(req)
				if err != nil {
					t.Error(err)
					return
				}
				defer resp.Body.Close()
				if _, err := io.Copy(io.Discard, resp.Body); err == nil && resp.StatusCode == http.StatusOK {
					mu.Lock()
					defer mu.Unlock()
					sent := time.Since(start) - duration(a.Output)
					waits, last = append(waits, sent-a.At), max(last, sent)
				}
			})
		}
		wg.Wait()
		stats := provider.Stats()
		r = newResult(len(arrivals), waits, last, float64(stats.Refused)/float64(stats.Calls))
	})
	return r
}
