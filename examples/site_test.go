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

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/weirtest"
)

const apiKey = "test-key"

// lookupEnv gives the variables that the examples use.
func lookupEnv(name string) (string, bool) {
	switch name {
	case "LLM_BASE_URL":
		return "http://localhost/v1", true
	case "LLM_API_KEY", "ANTHROPIC_API_KEY":
		return apiKey, true
	default:
		return "", false
	}
}

// site is an engine with an example's configuration, in front of a simulated provider. It lives on the
// virtual time of one subtest, so the times that it measures do not depend on the machine.
type site struct {
	*testing.T
	engine   *weir.Transport
	provider *weirtest.Provider

	mu    sync.Mutex      // guards calls while any is running
	calls []weirtest.Call // all that reached the provider, until its script was replaced
}

// run runs a subtest on virtual time, with a new site for the example in file.
func run(t *testing.T, name, file string, provider weirtest.Config, test func(*site)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			test(newSite(t, file, provider))
		})
	})
}

func newSite(t *testing.T, file string, provider weirtest.Config) *site {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	settings, err := config.Parse(file, text, lookupEnv)
	if err != nil {
		t.Fatal(err)
	}

	s := &site{T: t}
	provider.Key = apiKey
	provider.Script = weirtest.Script(s.record).Or(provider.Script)
	s.provider = weirtest.New(provider)
	settings.Base = s.provider
	s.engine, err = weir.New(settings.Config)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// record is a script that keeps each call and fails none.
func (s *site) record(c weirtest.Call) weirtest.Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, c)
	return weirtest.Fault{}
}

// ask calls model, checks the reply's status and X-Weir-Reason, and returns how long the call took.
func (s *site) ask(model string, wantStatus int, wantReason string) time.Duration {
	s.Helper()
	began := time.Now()
	prompt := fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":"Hi"}]}`, model)
	req, _ := http.NewRequest(http.MethodPost, "/v1/chat/completions", strings.NewReader(prompt))
	resp, err := s.engine.RoundTrip(req)
	if err != nil {
		s.Fatal(err)
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(resp.Body)
	reason := resp.Header.Get("X-Weir-Reason")
	if resp.StatusCode != wantStatus || reason != wantReason {
		s.Errorf("%s: %d %q, want %d %q: %.200s", model, resp.StatusCode, reason, wantStatus, wantReason, body)
	}
	return time.Since(began)
}

// modelsTried returns the model of each call that reached the provider, in order.
func (s *site) modelsTried() []string {
	var names []string
	for _, c := range s.calls {
		names = append(names, c.Model)
	}
	return names
}

// failing returns a provider that gives the fault to every call for one of the models.
func failing(fault weirtest.Fault, models ...string) weirtest.Config {
	return weirtest.Config{Script: func(c weirtest.Call) weirtest.Fault {
		if slices.Contains(models, c.Model) {
			return fault
		}
		return weirtest.Fault{}
	}}
}
