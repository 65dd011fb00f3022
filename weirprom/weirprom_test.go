package weirprom_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir"
	"github.com/weir/weir/weirprom"
	"github.com/weir/weir/weirtest"
)

func scrape(t *testing.T, c *weirprom.Collector) string {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(c)
	w := httptest.NewRecorder()
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	if w.Code != http.StatusOK {
		t.Fatal(w.Body)
	}
	return w.Body.String()
}

func TestMetrics(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		metrics := weirprom.New()
		transport, _ := weir.New(weir.Config{
			OnEvent: metrics.Observe,
			Base: weirtest.New(weirtest.Config{
				FirstToken: time.Second,
				Quota:      weirtest.Quota{TPM: 9000},
				Script:     weirtest.Always(weirtest.Status(503)).First(1),
			}),
			Providers: map[string]weir.Provider{"p": {BaseURL: "http://localhost/v1"}},
			Models: map[string]weir.Model{
				"m": {Provider: "p", Price: &weir.Price{Output: 1000}},
				"*": {Provider: "p"},
			},
			Clients: map[string]weir.Client{
				"k": {Budget: &weir.Budget{USD: 5, Per: weir.Day, AllowUnpriced: true}},
			},
		})
		metrics.Watch(transport)
		ctx := weir.WithClient(t.Context(), "k")
		for _, model := range []string{"m", "m", `<b>\"\n`} {
			body := strings.NewReader(`{"model":"` + model + `","stream":true,"messages":[]}`)
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "/v1/chat/completions", body)
			resp, _ := transport.RoundTrip(req)
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}

		dropCommonLabels := strings.NewReplacer(`client="k",`, "", `,provider="p"`, "", `,route=""`, "")
		got := dropCommonLabels.Replace(scrape(t, metrics))
		for want := range strings.Lines(`weir_calls_total{model="m",outcome="ok"} 2
weir_calls_rescued_total{model="m",role="retry"} 1
weir_attempts_total{model="m",role="first",verdict="transient"} 1
weir_tokens_total{model="m",type="output"} 32
weir_cost_usd_total{estimated="false",model="m",role="retry"} 0.016
weir_cost_usd_total{estimated="false",model="m",role="first"} 0.016
weir_first_token_seconds_sum{model="m"} 2
weir_queue_wait_seconds_count{model="m"} 3
weir_queue_depth{model="m"} 0
weir_model_slow{model="m"} 0
weir_breaker_state{model="m",state="closed"} 1
weir_limit{model="m",period="1m0s",source="stated",unit="tokens"} 9000
weir_budget_spent_usd{client="k"} 0.032
weir_unpriced_tokens_total{model="<b>\"\n"} `) {
			if !strings.Contains(got, want) {
				t.Errorf("no %s", want)
			}
		}
		if strings.Count(got, "\nweir_cost_usd_total") != 2 {
			t.Error("an unpriced model has a cost")
		}
	})
}

func TestFallbacksAreCountedByReason(t *testing.T) {
	metrics := weirprom.New()
	metrics.Observe(t.Context(), weir.Event{Kind: weir.EventFallback, Model: "m", Reason: "slow"})
	const want = `weir_fallbacks_total{client="",model="m",provider="",reason="slow",route=""} 1`
	if !strings.Contains(scrape(t, metrics), want) {
		t.Errorf("no %s", want)
	}
}

func TestLabelsAreBounded(t *testing.T) {
	metrics := weirprom.New()
	for i := range 1500 {
		model := fmt.Sprint("\xff", i) // The name is not UTF-8.
		metrics.Observe(t.Context(), weir.Event{Kind: weir.EventCall, Verdict: weir.OK, Model: model})
	}
	got := scrape(t, metrics)
	if n := strings.Count(got, "\nweir_calls_total"); n != 1001 {
		t.Errorf("%d series, want 1001", n)
	}
	if !strings.Contains(got, `route="(other)"} 500`) {
		t.Error("the last 500 calls do not share a series")
	}
}
