package enginetest

import (
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

func silent(rpm int) weirtest.Quota {
	return weirtest.Quota{RPM: rpm, Burst: rpm / 60, Hints: weirtest.Silent}
}

// keepBusy has n callers call one after another until the test ends.
func (r *Rig) keepBusy(t *testing.T, n int) {
	for range n {
		go func() {
			for t.Context().Err() == nil {
				Do(r, Request(t.Context(), ChatPath, Plain))
			}
		}()
	}
}

// observe returns the answers a minute and the share refused over d.
func observe(p *weirtest.Provider, d time.Duration) (rate, refused float64) {
	before := p.Stats()
	time.Sleep(d)
	after := p.Stats()
	rate = float64(after.Answered-before.Answered) / d.Minutes()
	refused = float64(after.Refused-before.Refused) / float64(after.Calls-before.Calls)
	return rate, refused
}

func (r *Rig) guesses() bool {
	return slices.ContainsFunc(r.Snapshot().Models[0].Limits, func(l weir.LimitStatus) bool { return l.Source == "guessed" })
}

func TestSilentLimit(t *testing.T) {
	testenv.Simulation(t)
	Virtual(t, "it is followed down and up", func(t *testing.T) {
		p := weirtest.New(weirtest.Config{Quota: silent(300), FirstToken: 200 * ms})
		r := NewRig(t, weir.Policy{}, p)
		r.keepBusy(t, 30)
		for _, rpm := range []int{300, 120, 600} {
			p.SetQuota(silent(rpm))
			time.Sleep(3 * minute)
			rate, refused := observe(p, 3*minute)
			Between(t, "share of the limit used", rate/float64(rpm), 0.92, 1.01)
			Between(t, "share refused", refused, 0, 0.04)
		}
		Equal(t, "a guess is shown", r.guesses(), true)
	})
	Virtual(t, "another program uses half of it", func(t *testing.T) {
		p := weirtest.New(weirtest.Config{Quota: silent(600), FirstToken: 200 * ms})
		r := NewRig(t, weir.Policy{}, p)
		r.keepBusy(t, 30)
		go func() {
			for (clock.Clock{}).Sleep(t.Context(), 200*ms) {
				go Do(p, Request(t.Context(), ChatPath, Plain))
			}
		}()
		time.Sleep(minute)
		rate, refused := observe(p, 3*minute)
		Between(t, "answers a minute to both", rate, 550, 605)
		Between(t, "share refused", refused, 0, 0.05)
	})
	Virtual(t, "it is forgotten when it no longer binds", func(t *testing.T) {
		p := weirtest.New(weirtest.Config{Quota: silent(120)})
		r := NewRig(t, weir.Policy{}, p)
		WantAllWhole(t, r.Crowd(100, 300*ms, Plain))
		Equal(t, "a guess while it binds", r.guesses(), true)
		p.SetQuota(weirtest.Quota{})
		r.Crowd(500, 500*ms, Plain)
		Equal(t, "a guess afterwards", r.guesses(), false)
	})
	Virtual(t, "or when nobody calls", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, weirtest.New(weirtest.Config{Quota: silent(120)}))
		r.Crowd(100, 300*ms, Plain)
		time.Sleep(11 * minute)
		Equal(t, "a guess", r.guesses(), false)
	})
	Virtual(t, "a stray refusal slows nobody", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, weirtest.New(weirtest.Config{Script: func(c weirtest.Call) (f weirtest.Fault) {
			if c.Seq%100 == 50 {
				f = weirtest.Status(429)
			}
			return f
		}}))
		WantAllWhole(t, r.Crowd(500, 10*ms, Plain))
		Equal(t, "longest wait", longestWait(r), 0)
	})
	for _, share := range []float64{0.02, 0.1, 0.3} {
		Virtual(t, "refusals that ignore the pace do not choke it", func(t *testing.T) {
			p := weirtest.New(weirtest.Config{FirstToken: second, Script: weirtest.Always(weirtest.Status(429)).Share(share, 1)})
			r := NewRig(t, weir.Policy{}, p)
			WantAllWhole(t, r.Crowd(3000, 100*ms, Plain))
			Between(t, "longest wait", longestWait(r), 0, 20*second)
		})
	}
	Virtual(t, "nor light traffic, which would take long to tell them from a limit", func(t *testing.T) {
		p := weirtest.New(weirtest.Config{FirstToken: second, Script: weirtest.Always(weirtest.Status(429)).Share(0.05, 1)})
		r := NewRig(t, weir.Policy{}, p)
		WantAllWhole(t, r.Crowd(1000, 2*second, Plain))
		Equal(t, "longest wait", longestWait(r), 0)
	})
}

// far puts p so far away that a request and its reply each take lag.
func far(p http.RoundTripper, lag time.Duration) RoundTripFunc {
	return func(req *http.Request) (*http.Response, error) {
		time.Sleep(lag)
		defer time.Sleep(lag)
		return p.RoundTrip(req)
	}
}

// Each provider is offered more than it takes, from a cold start, by callers who wait.
func TestEachKindOfSilentLimitIsFound(t *testing.T) {
	testenv.Simulation(t)
	slots := func(spread float64) weirtest.Config {
		return weirtest.Config{Quota: weirtest.Quota{Concurrency: 8, Hints: weirtest.Silent}, FirstToken: 500 * ms, Spread: spread}
	}
	twenty := func(_, _, _ int) int { return 20 }
	quota := func(q weirtest.Quota) weirtest.Config {
		return weirtest.Config{Quota: q, FirstToken: 500 * ms, Spread: 0.5}
	}
	for _, tt := range []struct {
		name        string
		provider    weirtest.Config
		lag, gap    time.Duration
		span        time.Duration
		possible    float64 // answers a minute
		mostRefused float64
	}{
		{"a second's bucket", quota(silent(300)), 30 * ms, 130 * ms, 2 * minute, 300, 0.05},
		{"a minute's bucket", quota(weirtest.Quota{RPM: 300, Hints: weirtest.Silent}), 30 * ms, 100 * ms, 3 * minute, 400, 0.05},
		{"a fast bucket", quota(silent(1800)), ms, 22 * ms, minute, 1800, 0.08},
		{"a window", quota(weirtest.Quota{RPM: 300, Window: weirtest.FixedWindow, Hints: weirtest.Silent}), 30 * ms, 130 * ms, 5 * minute, 300, 0.15},
		{"a window that names its wait", quota(weirtest.Quota{RPM: 300, Window: weirtest.FixedWindow, Hints: weirtest.RetryAfterOnly}), 30 * ms, 130 * ms, 5 * minute, 300, 0.1},
		{"a bucket that names its wait", quota(weirtest.Quota{RPM: 300, Burst: 5, Hints: weirtest.RetryAfterOnly}), 30 * ms, 130 * ms, 3 * minute, 300, 0.05},
		{"tokens", quota(weirtest.Quota{TPM: 6000, Charge: twenty, Hints: weirtest.RetryAfterOnly}), 30 * ms, 100 * ms, 3 * minute, 400, 0.05},
		{"slots", slots(0), ms, 25 * ms, minute, 960, 0.1},
		{"slots held for varying times", slots(0.7), ms, 25 * ms, minute, 960 / math.Exp(0.7*0.7/2), 0.1},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			p := weirtest.New(tt.provider)
			r := NewRig(t, weir.Policy{}, far(p, tt.lag))
			var wg sync.WaitGroup
			wg.Go(func() { r.Crowd(int(tt.span/tt.gap), tt.gap, Plain) })
			rate, refused := observe(p, tt.span)
			wg.Wait()
			Between(t, "share of the possible pace", rate/tt.possible, 0.9, 1.1)
			Between(t, "share refused", refused, 0, tt.mostRefused)
		})
	}
}
