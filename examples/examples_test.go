// Package examples proves on virtual time that the example configurations do what they say.
package examples

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/weirtest"
)

const second = time.Second

// site is an example in front of a simulated provider.
type site struct {
	*testing.T
	engine   *weir.Transport
	provider *weirtest.Provider

	mu    sync.Mutex
	calls []weirtest.Call
}

func run(t *testing.T, name, file string, c weirtest.Config, f func(*site)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			settings, err := config.Parse(file, text, func(name string) (string, bool) {
				v, ok := map[string]string{"LLM_BASE_URL": "http://localhost/v1", "LLM_API_KEY": "test-key"}[name]
				return v, ok
			})
			if err != nil {
				t.Fatal(err)
			}
			s := &site{T: t}
			c.Key, c.Script = "test-key", weirtest.Script(s.record).Or(c.Script)
			s.provider = weirtest.New(c)
			settings.Base = s.provider
			if s.engine, err = weir.New(settings.Config); err != nil {
				t.Fatal(err)
			}
			f(s)
		})
	})
}

func (s *site) record(c weirtest.Call) (none weirtest.Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, c)
	return none
}

// ask calls model and expects a status, and a reason if one is given.
func (s *site) ask(model string, status int, reason string) (took time.Duration) {
	s.Helper()
	began := time.Now()
	req, _ := http.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":"Hi"}]}`, model)))
	resp, err := s.engine.RoundTrip(req)
	if err != nil {
		s.Fatal(err)
	}
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != status || resp.Header.Get("X-Weir-Reason") != reason {
		s.Errorf("%s: %d %q, want %d %q: %.200s", model, resp.StatusCode, resp.Header.Get("X-Weir-Reason"), status, reason, body)
	}
	return time.Since(began)
}

func (s *site) models() (names []string) {
	for _, c := range s.calls {
		names = append(names, c.Model)
	}
	return names
}

func failing(f weirtest.Fault, models ...string) weirtest.Config {
	return weirtest.Config{Script: func(c weirtest.Call) (none weirtest.Fault) {
		if slices.Contains(models, c.Model) {
			return f
		}
		return none
	}}
}

func TestFreeTier(t *testing.T) {
	const file = "free-tier.yaml"
	for name, q := range map[string]weirtest.Quota{
		"bucket": {Burst: 1}, "fixed window": {Window: weirtest.FixedWindow}, "sliding window": {Window: weirtest.SlidingWindow},
	} {
		for _, hints := range []weirtest.Hints{weirtest.LimitHeaders, weirtest.Silent} {
			q.RPM, q.Concurrency, q.Hints = 4, 4, hints
			run(t, "twelve at once, "+name, file, weirtest.Config{Quota: q, FirstToken: 5 * second}, func(s *site) {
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
		if took := s.ask("m", 504, "upstream_timeout"); len(s.calls) != 4 || took < 67*second || took > 68500*time.Millisecond {
			s.Errorf("%d attempts in %v", len(s.calls), took)
		}
		for range 9 {
			s.ask("m", 504, "upstream_timeout")
		}
		time.Sleep(29 * second)
		s.ask("m", 503, "circuit_open")
		s.provider.SetScript(nil)
		time.Sleep(second)
		s.ask("m", 200, "")
	})
}

func TestMultiModel(t *testing.T) {
	const file, gpt, claude, gemini, deepseek = "multi-model.yaml", "gpt-4.1", "claude-sonnet-4.5", "gemini-2.5-flash", "deepseek-v3.2"
	six := func(name string) []string { return slices.Repeat([]string{name}, 6) }

	for model, want := range map[string]struct {
		timeout time.Duration
		tokens  int64
	}{gpt: {90 * second, 2048}, claude: {120 * second, 4096}, gemini: {30 * second, 8192}, deepseek: {60 * second, 4096}, "unlisted": {60 * second, 2048}} {
		run(t, "the settings of "+model, file, failing(weirtest.BlackHole(), model), func(s *site) {
			took := s.ask(model, 200, "stalled")
			if tokens := gjson.GetBytes(s.calls[0].Body, "max_tokens").Int(); took != want.timeout || tokens != want.tokens {
				s.Errorf("%v and %d tokens", took, tokens)
			}
		})
	}
	run(t, "five retries, then the cheapest", file, failing(weirtest.Status(503), claude, deepseek, gemini), func(s *site) {
		s.ask(claude, 200, "transient")
		if !slices.Equal(s.models(), slices.Concat(six(claude), six(deepseek), six(gemini), []string{gpt})) {
			s.Errorf("tried %v", s.models())
		}
		for i := range 5 {
			if gap, delay := s.calls[i+1].Elapsed-s.calls[i].Elapsed, second<<i; gap < delay/2 || gap > delay*3/2 {
				s.Errorf("retry %d came after %v", i+1, gap)
			}
		}
	})
	for _, model := range []string{gpt, "unlisted"} {
		run(t, "the breaker of "+model, file, failing(weirtest.Status(503), model), func(s *site) {
			for range 3 {
				s.ask(model, 200, "transient")
			}
			s.ask("another unlisted", 200, "")
			time.Sleep(59 * second)
			s.ask(model, 200, "circuit_open")
			s.provider.SetScript(nil)
			time.Sleep(second)
			s.ask(model, 200, "")
		})
	}
}
