package alert

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
)

// inbox takes alerts in memory, after refusing with the given statuses; 0 is a broken connection.
type inbox struct {
	*Notifier
	mu       sync.Mutex
	refusals []int
	bodies   []string
	logs     bytes.Buffer
}

func (in *inbox) RoundTrip(r *http.Request) (*http.Response, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	resp := &http.Response{
		StatusCode: http.StatusAccepted,
		Header:     http.Header{"Retry-After": {"30"}},
		Body:       http.NoBody,
	}
	if len(in.refusals) == 0 {
		body, _ := io.ReadAll(r.Body)
		in.bodies = append(in.bodies, string(body))
		return resp, nil
	}
	resp.StatusCode = in.refusals[0]
	in.refusals = in.refusals[1:]
	if resp.StatusCode == 0 {
		return nil, errors.New("reset")
	}
	return resp, nil
}

// after waits, and returns what has come since it was last called, each cut down to a path.
func (in *inbox) after(d time.Duration, path string) string {
	time.Sleep(d)
	in.mu.Lock()
	defer in.mu.Unlock()
	var got []string
	for _, body := range in.bodies {
		got = append(got, gjson.Get(body, path).String())
	}
	in.bodies = nil
	return strings.Join(got, " ")
}

// scenario runs f on virtual time, with a Notifier that has one target of the given kind.
func scenario(t *testing.T, name, kind string, f func(*testing.T, *inbox)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			in := new(inbox)
			client.Transport = in
			in.Notifier = New(slog.New(slog.NewTextHandler(&in.logs, nil)))
			defer in.Close()
			in.SetTargets([]Target{{Kind: kind, URL: "http://localhost/planted", RoutingKey: "routing"}})
			f(t, in)
		})
	})
}

func want(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// gist is the path of the fields that tell one alert from another.
const gist = "[status,kind,subject]"

func TestIncidents(t *testing.T) {
	open := weir.Event{Kind: weir.EventBreaker, Model: "m", Breaker: weir.BreakerOpen, Verdict: weir.Transient}
	closed := weir.Event{Kind: weir.EventBreaker, Model: "m", Breaker: weir.BreakerClosed}
	parked := weir.Event{Kind: weir.EventBreaker, Model: "m", Breaker: weir.BreakerParked, Verdict: weir.Exhausted}
	failed := weir.Event{Kind: weir.EventCall, Model: "m", Attempt: 4, Verdict: weir.Transient}
	scenario(t, "a flapping breaker and its failed calls are one", Webhook, func(t *testing.T, in *inbox) {
		for range 20 {
			for _, e := range []weir.Event{failed, open, failed, closed} {
				in.Observe(t.Context(), e)
				time.Sleep(20 * time.Second)
			}
		}
		want(t, in.after(0, gist), `["firing","model_failing","m"]`)
		want(t, in.after(time.Minute, gist), `["resolved","model_failing","m"]`)
	})
	scenario(t, "disabling a model ends its incident, and it raises no other", Webhook, func(t *testing.T, in *inbox) {
		in.SetModels(map[string]weir.Model{"m*": {}})
		in.Observe(t.Context(), open)
		want(t, in.after(10*time.Minute, gist), `["firing","model_failing","m"]`)
		in.SetModels(map[string]weir.Model{"m*": {Disabled: true}, "*": {}})
		in.Observe(t.Context(), parked)
		want(t, in.after(2*time.Minute, gist), `["resolved","model_failing","m"]`)
	})
	scenario(t, "slowness lasts until the model has recovered", Webhook, func(t *testing.T, in *inbox) {
		in.Observe(t.Context(), weir.Event{Kind: weir.EventSlow, Model: "m", Verdict: weir.Stalled})
		in.Observe(t.Context(), weir.Event{Kind: weir.EventAttempt, Model: "m", Verdict: weir.OK})
		want(t, in.after(time.Hour, gist), `["firing","model_slow","m"]`)
		in.Observe(t.Context(), weir.Event{Kind: weir.EventRecovered, Model: "m"})
		want(t, in.after(2*time.Minute, gist), `["resolved","model_slow","m"]`)
	})
	scenario(t, "spent retries last until an answer", Webhook, func(t *testing.T, in *inbox) {
		in.Observe(t.Context(), failed)
		want(t, in.after(time.Hour, "status"), "firing")
		in.Observe(t.Context(), weir.Event{Kind: weir.EventAttempt, Model: "m", Verdict: weir.OK})
		want(t, in.after(2*time.Minute, "status"), "resolved")
	})
	scenario(t, "a removed model's ends", Webhook, func(t *testing.T, in *inbox) {
		in.Observe(t.Context(), open)
		for _, left := range []string{"m", "*"} {
			in.SetModels(map[string]weir.Model{left: {}})
			time.Sleep(time.Hour)
		}
		want(t, in.after(0, "status"), "firing")
		in.SetModels(map[string]weir.Model{"other": {}})
		time.Sleep(10 * time.Second)
		in.Observe(t.Context(), failed) // it was in flight
		want(t, in.after(2*time.Minute, gist), `["resolved","model_failing","m"]`)
	})
	scenario(t, "callers' troubles are none", Webhook, func(t *testing.T, in *inbox) {
		in.Observe(t.Context(), weir.Event{Kind: weir.EventCall, Model: "m", Attempt: 1, Verdict: weir.CallerFault})
		ownKeyParked := parked
		ownKeyParked.Key = "ab12"
		in.Observe(t.Context(), ownKeyParked)
		want(t, in.after(time.Hour, gist), "")
	})
	scenario(t, "no credit, a budget and Redis", Webhook, func(t *testing.T, in *inbox) {
		in.Observe(t.Context(), parked)
		for _, level := range []int{80, 100} {
			budget := weir.BudgetStatus{Level: level, Renews: time.Now().Add(time.Hour)}
			in.Observe(t.Context(), weir.Event{Kind: weir.EventBudget, Client: "k", Budget: budget})
		}
		in.Redis(errors.New("refused"))
		want(t, in.after(time.Minute, "kind"), "model_parked budget_80 budget_100 redis_lost")
		in.Redis(nil)
		want(t, in.after(2*time.Minute, gist), `["resolved","redis_lost","redis"]`)
		want(t, in.after(time.Hour, "[status,subject]"), `["resolved","k"] ["resolved","k"]`)
	})
	scenario(t, "PagerDuty", PagerDuty, func(t *testing.T, in *inbox) {
		in.Observe(t.Context(), open)
		in.Observe(t.Context(), closed)
		want(t, in.after(time.Hour, "[event_action,routing_key,dedup_key,payload.severity]"),
			`["trigger","routing","weir-model_failing-62c66a7a5dd7","error"] `+
				`["resolve","routing","weir-model_failing-62c66a7a5dd7"]`)
	})
	scenario(t, "a name stays text in Slack", Slack, func(t *testing.T, in *inbox) {
		in.Observe(t.Context(), weir.Event{
			Kind:    weir.EventBreaker,
			Model:   "<!channel>&",
			Breaker: weir.BreakerOpen,
			Cause:   "status 503",
		})
		want(t, in.after(time.Minute, "text"),
			`Weir: Model "&lt;!channel&gt;&amp;" is failing, and its breaker is open: status 503.`)
	})
	scenario(t, "delivery is retried, and never waited for", Webhook, func(t *testing.T, in *inbox) {
		in.refusals = []int{0, 500, 429}
		began := time.Now()
		in.Observe(t.Context(), open)
		want(t, time.Since(began).String(), "0s")
		want(t, in.after(time.Minute, "status"), "")
		want(t, in.after(2*time.Second, "status"), "firing")
	})
	scenario(t, "a refusal is logged, without the URL", Webhook, func(t *testing.T, in *inbox) {
		in.refusals = []int{404}
		in.Observe(t.Context(), open)
		want(t, in.after(time.Hour, "status"), "")
		in.Close()
		if logs := in.logs.String(); !strings.Contains(logs, "not delivered") || strings.Contains(logs, "planted") {
			t.Error(logs)
		}
	})
}

func TestAnAlertIsResolvedAfterARestart(t *testing.T) {
	scenario(t, "by the first signs of health", Webhook, func(t *testing.T, in *inbox) {
		file := filepath.Join(t.TempDir(), "data", "alerts.json")
		in.KeepIn(file)
		in.Observe(t.Context(), weir.Event{Kind: weir.EventBreaker, Model: "m", Breaker: weir.BreakerOpen, Verdict: weir.Transient})
		in.Observe(t.Context(), weir.Event{Kind: weir.EventSlow, Model: "n", Verdict: weir.Stalled})
		want(t, in.after(time.Minute/2, "status"), "firing firing")
		in.Close()

		restarted := New(in.log)
		defer restarted.Close()
		restarted.SetTargets([]Target{{Kind: Webhook, URL: "http://localhost/"}})
		restarted.KeepIn(file)
		want(t, in.after(time.Hour, gist), `["resolved","model_slow","n"]`)
		restarted.Observe(t.Context(), weir.Event{Kind: weir.EventAttempt, Model: "m", Verdict: weir.OK})
		want(t, in.after(2*time.Minute, gist), `["resolved","model_failing","m"]`)
		if _, err := os.Stat(file); err == nil {
			t.Error("the file is left behind")
		}
	})
}
