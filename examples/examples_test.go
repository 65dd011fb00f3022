// Package examples proves on virtual time that the example configurations do what they say.
package examples

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/weirtest"
)

func TestFreeTier(t *testing.T) {
	const file = "free-tier.yaml"

	for name, quota := range map[string]weirtest.Quota{
		"bucket":         {RPM: 4, Concurrency: 4, Burst: 1},
		"fixed window":   {RPM: 4, Concurrency: 4, Window: weirtest.FixedWindow},
		"sliding window": {RPM: 4, Concurrency: 4, Window: weirtest.SlidingWindow},
	} {
		for _, hints := range []weirtest.Hints{weirtest.LimitHeaders, weirtest.Silent} {
			quota.Hints = hints
			provider := weirtest.Config{Quota: quota, FirstToken: 5 * time.Second}
			run(t, "twelve at once, "+name, file, provider, func(s *site) {
				var wg sync.WaitGroup
				for range 12 {
					wg.Go(func() { s.ask("m", 200, "") })
				}
				wg.Wait()
				if stats := s.provider.Stats(); stats.Answered != 12 || stats.Refused != 0 {
					s.Errorf("%+v", stats)
				}
			})
		}
	}

	run(t, "timeouts, retries and the breaker", file, failing(weirtest.BlackHole(), "m"), func(s *site) {
		// Four attempts of 15 s, with 1, 2 and 4 s and their jitter in between.
		took := s.ask("m", 504, "upstream_timeout")
		if len(s.calls) != 4 || took < 67*time.Second || took > 68500*time.Millisecond {
			s.Errorf("%d attempts in %v", len(s.calls), took)
		}

		// The tenth failed call opens the breaker for 30 s.
		for range 9 {
			s.ask("m", 504, "upstream_timeout")
		}
		time.Sleep(29 * time.Second)
		s.ask("m", 503, "circuit_open")
		s.provider.SetScript(nil)
		time.Sleep(time.Second)
		s.ask("m", 200, "")
	})
}

func TestMultiModel(t *testing.T) {
	const (
		file     = "multi-model.yaml"
		gpt      = "gpt-4.1"
		claude   = "claude-sonnet-4.5"
		gemini   = "gemini-2.5-flash"
		deepseek = "deepseek-v3.2"
	)

	for model, want := range map[string]struct {
		timeout   time.Duration
		maxTokens int64
	}{
		gpt:        {timeout: 90 * time.Second, maxTokens: 2048},
		claude:     {timeout: 120 * time.Second, maxTokens: 4096},
		gemini:     {timeout: 30 * time.Second, maxTokens: 8192},
		deepseek:   {timeout: 60 * time.Second, maxTokens: 4096},
		"unlisted": {timeout: 60 * time.Second, maxTokens: 2048},
	} {
		run(t, "the settings of "+model, file, failing(weirtest.BlackHole(), model), func(s *site) {
			// A fallback answers at once, so the call takes as long as the model's timeout.
			took := s.ask(model, 200, "stalled")
			maxTokens := gjson.GetBytes(s.calls[0].Body, "max_tokens").Int()
			if took != want.timeout || maxTokens != want.maxTokens {
				s.Errorf("%v and %d tokens", took, maxTokens)
			}
		})
	}

	onlyGPTWorks := failing(weirtest.Status(503), claude, deepseek, gemini)
	run(t, "five retries, then the cheapest", file, onlyGPTWorks, func(s *site) {
		s.ask(claude, 200, "transient")
		sixTimes := func(name string) []string { return slices.Repeat([]string{name}, 6) }
		want := slices.Concat(sixTimes(claude), sixTimes(deepseek), sixTimes(gemini), []string{gpt})
		if tried := s.modelsTried(); !slices.Equal(tried, want) {
			s.Errorf("tried %v", tried)
		}
		for i := range 5 {
			backoff := time.Second << i
			gap := s.calls[i+1].Elapsed - s.calls[i].Elapsed
			if gap < backoff/2 || gap > backoff*3/2 {
				s.Errorf("retry %d came after %v", i+1, gap)
			}
		}
	})

	for _, model := range []string{gpt, "unlisted"} {
		run(t, "the breaker of "+model, file, failing(weirtest.Status(503), model), func(s *site) {
			// Three failed calls open the breaker for a minute, for this model alone.
			for range 3 {
				s.ask(model, 200, "transient")
			}
			s.ask("another unlisted", 200, "")
			time.Sleep(59 * time.Second)
			s.ask(model, 200, "circuit_open")
			s.provider.SetScript(nil)
			time.Sleep(time.Second)
			s.ask(model, 200, "")
		})
	}
}
