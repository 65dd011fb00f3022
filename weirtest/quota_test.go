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
	type step struct {
		second     int // a bubble starts at midnight UTC
		retryAfter string
	}
	const passes = ""
	for _, c := range []struct {
		name  string
		quota weirtest.Quota
		steps []step
	}{
		{"bucket", weirtest.Quota{RPM: 2}, []step{{0, passes}, {0, passes}, {0, "30"}, {29, "1"}, {30, passes}, {30, "30"}}},
		{"burst", weirtest.Quota{RPM: 60, Burst: 1}, []step{{0, passes}, {0, "1"}, {1, passes}, {50, passes}, {50, "1"}}},
		{"fixed", weirtest.Quota{RPM: 2, Window: weirtest.FixedWindow}, []step{{50, passes}, {55, passes}, {56, "4"}, {60, passes}, {60, passes}, {60, "60"}}},
		{"sliding", weirtest.Quota{RPM: 2, Window: weirtest.SlidingWindow}, []step{{50, passes}, {55, passes}, {60, "50"}, {110, passes}, {110, "5"}}},
		{"tokens", weirtest.Quota{TPM: 15}, []step{{0, passes}, {0, "20"}, {20, passes}}},
		{"day", weirtest.Quota{RPD: 1}, []step{{0, passes}, {400, "86000"}, {86400, passes}}},
		{"the longest wait", weirtest.Quota{RPM: 60, Burst: 1, TPM: 10}, []step{{0, passes}, {0, "60"}}},
		{"all or nothing", weirtest.Quota{RPD: 2, TPM: 10}, []step{{0, passes}, {0, "60"}, {60, passes}}},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, start := rationed(c.quota), time.Now()
				for i, s := range c.steps {
					time.Sleep(time.Until(start.Add(time.Duration(s.second) * time.Second)))
					r := chat(t, p, plain)
					if got := r.header.Get("Retry-After"); got != s.retryAfter || (r.status == http.StatusOK) != (got == passes) {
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
		equal(t, "a daily limit", chat(t, rationed(weirtest.Quota{RPD: 9}), plain).header.Get("x-ratelimit-reset-requests"), "24h0m0s")

		for hints, want := range map[weirtest.Hints][3]bool{
			weirtest.LimitHeaders:   {true, true, true},
			weirtest.RetryAfterOnly: {false, true, true},
			weirtest.Silent:         {false, false, false},
		} {
			p := rationed(weirtest.Quota{RPM: 1, Hints: hints})
			chat(t, p, plain)
			r := chat(t, p, plain)
			equal(t, "code", r.get("error.code"), "rate_limit_exceeded")
			equal(t, "limit header, Retry-After, wait in the message", [3]bool{
				r.header.Get("x-ratelimit-limit-requests") != "", r.header.Get("Retry-After") != "", strings.Contains(r.body, "try again in 1m0s"),
			}, want)
		}
	})
}

func TestRequestTooLarge(t *testing.T) {
	p := rationed(weirtest.Quota{TPM: 100, Charge: func(input, _, outputCap int) int { return max(input, outputCap) }})
	r := chat(t, p, with(plain, `"max_tokens":101`))
	if r.status != http.StatusTooManyRequests || !strings.HasPrefix(r.get("error.message"), "Request too large") || r.header.Get("Retry-After") != "" {
		t.Errorf("got %+v", r)
	}
	equal(t, "at the limit", chat(t, p, with(plain, `"max_tokens":100`)).status, 200)
}

func TestASlotIsHeldUntilTheBodyEnds(t *testing.T) {
	p := rationed(weirtest.Quota{Concurrency: 1, RPD: 2})
	held, _ := p.RoundTrip(post(t.Context(), chatPath, streamed))
	equal(t, "while held", chat(t, p, plain).status, 429)
	held.Body.Close()
	equal(t, "afterwards", chat(t, p, plain).status, 200)
	equal(t, "stats", p.Stats(), weirtest.Stats{Calls: 3, Answered: 1, Refused: 1, Cancelled: 1, PeakInFlight: 1, InputTokens: 4, OutputTokens: 8})
}

func TestSetQuotaKeepsWhatWasSpent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, w := range []weirtest.Window{weirtest.TokenBucket, weirtest.FixedWindow, weirtest.SlidingWindow} {
			p := rationed(weirtest.Quota{})
			for _, step := range [][2]int{{1, 200}, {1, 429}, {2, 200}, {2, 429}, {1, 429}, {0, 200}} {
				p.SetQuota(weirtest.Quota{RPM: step[0], Window: w})
				equal(t, "status", chat(t, p, plain).status, step[1])
			}
		}
	})
}
