package probe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/ping"
	"github.com/weir/weir/weirtest"
)

const (
	key      = "sk-hush/0123456789"
	provider = "providers: {p: {base_url: 'http://localhost/v1', api_key: " + key + "}}\n"
	oneModel = provider + "models: {m: {provider: p}}"
	timeout  = 30 * time.Second
)

func newProbe(t *testing.T, text string, base http.RoundTripper) *Probe {
	t.Helper()
	f, err := config.Parse("weir.yaml", []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	f.Base = base
	p, err := New(f.Engine())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func run(t *testing.T, text string, base http.RoundTripper) Report {
	t.Helper()
	report, err := newProbe(t, text, base).Run(t.Context(), timeout)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func wantShown(t *testing.T, report Report, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(report.String(), phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, report)
		}
	}
}

func TestEachAPIIsCalledInItsOwnFormat(t *testing.T) {
	for _, c := range []struct{ api, model, path string }{
		{"openai", "name: gpt", "/v1/chat/completions"},
		{"openai", "name: gpt, endpoint: responses", "/v1/responses"},
		{"openai", "name: text-embedding-3-small", "/v1/embeddings"},
		{"anthropic", "name: claude", "/v1/messages"},
		{"gemini", "name: flash", "/v1/models/flash:generateContent"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var paths []string
			sim := weirtest.New(weirtest.Config{Key: key, Strict: true, FirstToken: time.Second, OutputTokens: 500,
				Script: func(c weirtest.Call) weirtest.Fault {
					paths = append(paths, c.Path)
					return weirtest.Fault{}
				}})
			report := run(t, fmt.Sprintf("providers: {p: {base_url: 'http://localhost/v1', api: %s, api_key: %s}}\n"+
				"models: {'org/m:8b': {provider: p, %s}}", c.api, key, c.model), sim)
			if report.Err() != nil || len(paths) != 1 || paths[0] != c.path || sim.Stats().OutputTokens > ping.TinyCap {
				t.Errorf("%v: called %q, %+v:\n%s", c, paths, sim.Stats(), report)
			}
			wantShown(t, report, "ok", "1000 ms", "none")
		})
	}
}

func TestAFailureIsNamedAndNotDefendedAgainst(t *testing.T) {
	const defended = provider + `
defaults: {retry: {max_retries: 5, max_throttled: 5}, hedge: {after: 1s, budget: 1}}
models: {m: {provider: p, fallback: m}, spare: {provider: p}}
routes: {m: {models: [spare]}}`
	for want, f := range map[diagnosis]weirtest.Fault{
		badKey:          weirtest.Status(401),
		noModel:         weirtest.Status(404).WithError("model_not_found", "The model `m` does not exist"),
		noCredit:        weirtest.NoCredit(),
		throttled:       weirtest.Status(429).WithHeader("Retry-After", "1"),
		timedOut:        weirtest.BlackHole(),
		badConnection:   weirtest.Drop(),
		badRequest:      weirtest.Status(400),
		providerFailing: weirtest.Status(503),
	} {
		synctest.Test(t, func(t *testing.T) {
			sim := weirtest.New(weirtest.Config{Script: func(c weirtest.Call) weirtest.Fault {
				if c.Model == "m" {
					return f
				}
				return weirtest.Fault{}
			}})
			began := time.Now()
			report := run(t, defended, sim)
			wantShown(t, report, "FAILED: "+want.finding, want.remedy)
			if report.Err() == nil || report[1].State != Answered || sim.Stats().Calls != 2 || time.Since(began) > timeout {
				t.Errorf("%s: %d calls in %v:\n%s", want.finding, sim.Stats().Calls, time.Since(began), report)
			}
		})
	}
}

type unresolved struct{}

func (unresolved) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Net: "tcp", Err: &net.DNSError{Name: "localhost", Err: "no such host"}}
}

func TestAddressesThatAreWrong(t *testing.T) {
	site := http.NewServeMux()
	site.HandleFunc("/page/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Welcome</html>") })
	site.Handle("/moved/", http.RedirectHandler("/page/", http.StatusFound))
	plain := httptest.NewServer(site)
	defer plain.Close()
	secure := httptest.NewUnstartedServer(site)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	closed := httptest.NewServer(site)
	closed.Close()

	for settings, want := range map[string]diagnosis{
		plain.URL + "/v2":    badPath,
		plain.URL + "/page":  badPath,
		plain.URL + "/moved": badPath,
		secure.URL:           badTLS,
		"https://" + plain.Listener.Addr().String(): badTLS,
		closed.URL:                           noListener,
		plain.URL + ", proxy: " + closed.URL: badProxy,
	} {
		report := run(t, "providers: {p: {base_url: "+settings+"}}\nmodels: {m: {provider: p}}", nil)
		wantShown(t, report, "FAILED: "+want.finding)
	}
	wantShown(t, run(t, oneModel, unresolved{}), noHost.finding)
}

func TestAModelThatRefusesTheFirstForm(t *testing.T) {
	for _, c := range []struct {
		status        int
		says          string
		takes         string // is in the path or body of a call that it answers
		calls         int
		wantInTheText string
	}{
		{400, "Could not finish the message because max_tokens or model output limit was reached.", ":4096", 2, "ok"},
		{400, "Unsupported parameter: 'max_tokens'.", "max_completion_tokens", 2, "ok"},
		{404, "This model is only supported in v1/responses.", "/responses", 2, "Set endpoint: responses"},
		{400, `"m" does not support chat`, "/embeddings", 3, "ok"},
		{403, "You are not allowed to sample from this model", "/embeddings", 3, "ok"},
		{400, "Unknown parameter: 'top_k'.", "/responses", 1, "Unknown parameter"},
	} {
		sim := weirtest.New(weirtest.Config{Script: func(call weirtest.Call) weirtest.Fault {
			if strings.Contains(call.Path+string(call.Body), c.takes) {
				return weirtest.Fault{}
			}
			return weirtest.Status(c.status).WithError("refused", c.says)
		}})
		report := run(t, oneModel, sim)
		wantShown(t, report, c.wantInTheText)
		if sim.Stats().Calls != c.calls {
			t.Errorf("%s: %d calls, want %d:\n%s", c.says, sim.Stats().Calls, c.calls, report)
		}
	}
}

func TestStatedLimits(t *testing.T) {
	sim := weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 60, TPM: 9000}})
	report := run(t, provider+"models: {m: {provider: p, limits: {rpm: 100, tpm: 9000, rpd: 500}}}", sim)
	wantShown(t, report, "60 requests/min, 9000 tokens/min", "limits.rpm is 100, above the 60")
	if report.Err() != nil || len(report[0].Notes) != 1 {
		t.Errorf("%v:\n%s", report.Err(), report)
	}
}

func TestSkips(t *testing.T) {
	const text = `
providers:
  p: {base_url: 'http://localhost/v1', api_key: ` + key + `}
  known: {base_url: 'https://api.openai.com/v1'}
  unknown: {base_url: 'http://localhost/v1'}
models:
  "*": {provider: p}
  "claude-*": {provider: p}
  "off": {provider: p, disabled: true}
  whisper-1: {provider: p}
  a: {provider: known}
  b: {provider: unknown}`
	sim := weirtest.New(weirtest.Config{Key: key})
	report := run(t, text, sim)
	wantShown(t, report, "many names", "disabled", "not for text", "a\n  "+needsCallersKey, "b\n  "+needsCallersKey)
	if calls := newProbe(t, text, sim).Calls(); calls != 1 || sim.Stats().Calls != 1 {
		t.Errorf("%d calls announced and %d made, want only b's", calls, sim.Stats().Calls)
	}
	if got := fmt.Sprint(report.Err()); got != "no model could be probed" {
		t.Error(got)
	}
	if report := run(t, text, weirtest.New(weirtest.Config{})); report.Err() != nil {
		t.Errorf("a server that needs no key is not probed:\n%s", report)
	}
}

func TestAProvidersWordsAreMadeSafe(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":{"message":"\u001b[2J\r\n\u009b\u202e %s %s %s the end %s"}}`,
			strings.ReplaceAll(key, "/", `\/`), r.URL.RawQuery, r.Header.Get("X-Team"), strings.Repeat("x", 5000))
	}))
	defer server.Close()
	report := run(t, fmt.Sprintf("providers: {p: {base_url: '%s/v1?code=hush-in-query', api_key: %s, "+
		"headers: {X-Team: hush-in-header}}}\nmodels: {m: {provider: p}}", server.URL, key), nil)
	wantShown(t, report, "the end")
	if shown := report.String(); strings.ContainsAny(shown, "\x1b\r\u009b\u202e") || strings.Contains(shown, "hush") || len(shown) > 1000 {
		t.Errorf("%q", shown)
	}
}

func TestManyModels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var models strings.Builder
		for i := range 3 * atOnce {
			fmt.Fprintf(&models, "  m%d: {provider: p}\n", i)
		}
		text := provider + "defaults: {limits: {rpm: 1, group: all}}\nmodels:\n" + models.String()
		sim := weirtest.New(weirtest.Config{FirstToken: timeout - time.Second})
		if report := run(t, text, sim); report.Err() != nil || sim.Stats().PeakInFlight != atOnce {
			t.Errorf("%+v:\n%s", sim.Stats(), report)
		}

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := newProbe(t, text, sim).Run(ctx, timeout)
		if calls := sim.Stats().Calls; !errors.Is(err, context.Canceled) || calls != 4*atOnce {
			t.Errorf("when interrupted: %v, and %d calls in all", err, calls)
		}
	})
}

func TestParamsApplyAsInService(t *testing.T) {
	const text = provider + "models: {m: {provider: p, params: {set: {no_such_field: 1}}}}"
	wantShown(t, run(t, text, weirtest.New(weirtest.Config{Strict: true})), badRequest.finding, "no_such_field")
}

func TestThinkingThatParamsSetIsSent(t *testing.T) {
	const text = provider + "models: {m: {provider: p, params: {set: {thinking: {type: enabled, budget_tokens: 2000}}}}}"
	// A strict server of chat has no such field, so its refusal shows that the field has arrived.
	wantShown(t, run(t, text, weirtest.New(weirtest.Config{Strict: true})), badRequest.finding, "thinking")
}
