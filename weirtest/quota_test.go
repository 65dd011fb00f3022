package weirtest_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/weirtest"
)

// rationed returns a provider on which a plain call costs ten tokens.
func rationed(q weirtest.Quota) *weirtest.Provider {
	return weirtest.New(weirtest.Config{OutputTokens: 8, Quota: q})
}

func TestLimits(t *testing.T) {
	// A step is a call at so many seconds after midnight UTC, which is when a bubble starts.
	type step struct {
		second     int
		retryAfter string // empty if the call passes
	}
	passes := func(second int) step { return step{second: second} }
	refused := func(second int, retryAfter string) step { return step{second: second, retryAfter: retryAfter} }
	for _, c := range []struct {
		name  string
		quota weirtest.Quota
		steps []step
	}{
		{
			name:  "bucket",
			quota: weirtest.Quota{RPM: 2},
			steps: []step{passes(0), passes(0), refused(0, "30"), refused(29, "1"), passes(30), refused(30, "30")},
		},
		{
			name:  "burst",
			quota: weirtest.Quota{RPM: 60, Burst: 1},
			steps: []step{passes(0), refused(0, "1"), passes(1), passes(50), refused(50, "1")},
		},
		{
			name:  "fixed",
			quota: weirtest.Quota{RPM: 2, Window: weirtest.FixedWindow},
			steps: []step{passes(50), passes(55), refused(56, "4"), passes(60), passes(60), refused(60, "60")},
		},
		{
			name:  "sliding",
			quota: weirtest.Quota{RPM: 2, Window: weirtest.SlidingWindow},
			steps: []step{passes(50), passes(55), refused(60, "50"), passes(110), refused(110, "5")},
		},
		{
			name:  "tokens",
			quota: weirtest.Quota{TPM: 15},
			steps: []step{passes(0), refused(0, "20"), passes(20)},
		},
		{
			name:  "day",
			quota: weirtest.Quota{RPD: 1},
			steps: []step{passes(0), refused(400, "86000"), passes(86400)},
		},
		{
			name:  "the longest wait",
			quota: weirtest.Quota{RPM: 60, Burst: 1, TPM: 10},
			steps: []step{passes(0), refused(0, "60")},
		},
		{
			name:  "all or nothing",
			quota: weirtest.Quota{RPD: 2, TPM: 10},
			steps: []step{passes(0), refused(0, "60"), passes(60)},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := rationed(c.quota)
				start := time.Now()
				for i, s := range c.steps {
					time.Sleep(time.Until(start.Add(time.Duration(s.second) * time.Second)))
					r := chat(t, p, plain)
					got := r.header.Get("Retry-After")
					passed := r.status == http.StatusOK
					if got != s.retryAfter || passed != (s.retryAfter == "") {
						t.Errorf("step %d: status %d, Retry-After %q, want %q", i, r.status, got, s.retryAfter)
					}
				}
			})
		})
	}
}

func TestTheStatedWaitIsExact(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			p := weirtest.New(weirtest.Config{OutputTokens: 100, Quota: weirtest.Quota{
				RPM:    rapid.IntRange(0, 7).Draw(t, "rpm"),
				TPM:    rapid.IntRange(102, 500).Draw(t, "tpm"),
				Burst:  rapid.IntRange(0, 3).Draw(t, "burst"),
				Window: weirtest.Window(rapid.IntRange(0, 2).Draw(t, "window")),
			}})
			for range 20 {
				time.Sleep(time.Duration(rapid.IntRange(0, 9000).Draw(t, "pause")) * time.Millisecond)
				body := with(plain, `"max_tokens":`+strconv.Itoa(rapid.IntRange(1, 100).Draw(t, "cap")))
				call := func() reply { return do(p, post(t.Context(), chatPath, body)) }
				r := call()
				if r.status == http.StatusOK {
					continue
				}
				ms, _ := strconv.Atoi(r.header.Get("Retry-After-Ms"))
				time.Sleep(time.Duration(ms-2) * time.Millisecond)
				if call().status == http.StatusOK {
					t.Fatalf("passed before the %d ms were up", ms)
				}
				time.Sleep(2 * time.Millisecond)
				if r := call(); r.status != http.StatusOK {
					t.Fatalf("refused after the %d ms: %s", ms, r.body)
				}
			}
		})
	})
}

func TestHints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := chat(t, rationed(weirtest.Quota{RPM: 5000, TPM: 100}), plain).header
		for name, want := range map[string]string{
			"limit-requests": "5000", "remaining-requests": "4999", "reset-requests": "12ms",
			"limit-tokens": "100", "remaining-tokens": "90", "reset-tokens": "6s",
		} {
			equal(t, name, h.Get("x-ratelimit-"+name), want)
		}
		daily := chat(t, rationed(weirtest.Quota{RPD: 9}), plain).header
		equal(t, "a daily limit", daily.Get("x-ratelimit-reset-requests"), "24h0m0s")

		type told struct{ limitHeader, retryAfter, waitInMessage bool }
		for hints, want := range map[weirtest.Hints]told{
			weirtest.LimitHeaders:   {limitHeader: true, retryAfter: true, waitInMessage: true},
			weirtest.RetryAfterOnly: {retryAfter: true, waitInMessage: true},
			weirtest.Silent:         {},
		} {
			p := rationed(weirtest.Quota{RPM: 1, Hints: hints})
			chat(t, p, plain)
			r := chat(t, p, plain)
			equal(t, "code", r.get("error.code"), "rate_limit_exceeded")
			equal(t, "what a refusal tells", told{
				limitHeader:   r.header.Get("x-ratelimit-limit-requests") != "",
				retryAfter:    r.header.Get("Retry-After") != "",
				waitInMessage: strings.Contains(r.body, "try again in 1m0s"),
			}, want)
		}
	})
}

func TestRequestTooLarge(t *testing.T) {
	openAIRule := func(input, _, outputCap int) int { return max(input, outputCap) }
	p := rationed(weirtest.Quota{TPM: 100, Charge: openAIRule})
	r := chat(t, p, with(plain, `"max_tokens":101`))
	equal(t, "status", r.status, http.StatusTooManyRequests)
	equal(t, "Retry-After", r.header.Get("Retry-After"), "")
	if message := r.get("error.message"); !strings.HasPrefix(message, "Request too large") {
		t.Errorf("the message is %q", message)
	}
	equal(t, "at the limit", chat(t, p, with(plain, `"max_tokens":100`)).status, 200)
}

func TestASlotIsHeldUntilTheBodyEnds(t *testing.T) {
	p := rationed(weirtest.Quota{Concurrency: 1, RPD: 2})
	held, _ := p.RoundTrip(post(t.Context(), chatPath, streamed))
	equal(t, "while held", chat(t, p, plain).status, 429)
	held.Body.Close()
	equal(t, "afterwards", chat(t, p, plain).status, 200)
	equal(t, "stats", p.Stats(), weirtest.Stats{
		Calls: 3, Answered: 1, Refused: 1, Cancelled: 1,
		PeakInFlight: 1, InputTokens: 4, OutputTokens: 8,
	})
}

func TestSetQuotaKeepsWhatWasSpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, w := range []weirtest.Window{weirtest.TokenBucket, weirtest.FixedWindow, weirtest.SlidingWindow} {
			p := rationed(weirtest.Quota{})
			for _, step := range []struct{ rpm, status int }{
				{rpm: 1, status: 200},
				{rpm: 1, status: 429},
				{rpm: 2, status: 200},
				{rpm: 2, status: 429},
				{rpm: 1, status: 429},
				{rpm: 0, status: 200},
			} {
				p.SetQuota(weirtest.Quota{RPM: step.rpm, Window: w})
				equal(t, "status", chat(t, p, plain).status, step.status)
			}
		}
	})
}
