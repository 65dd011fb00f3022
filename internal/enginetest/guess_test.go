package enginetest

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/clock"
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
