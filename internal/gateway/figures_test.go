package gateway

// These tests send known traffic through a gateway, and check the figures that /status gives for it.

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/dashboard"
	"github.com/weir/weir/weirtest"
)

// watched is the start of a configuration whose figures can be read whether or not it has clients.
const watched = `
admin_key: root
providers: {p: {base_url: "http://localhost/v1", api_key: sk-planted-0123456789}}
`

const oneModel = watched + "models: {a: {provider: p, price: {input: 1, output: 2}}}\n"

var asAdmin = []string{"Authorization", "Bearer root"}

func callTo(model string) string { return strings.Replace(plain, "chat", model, 1) }

func (r *rig) figures() dashboard.Figures {
	r.t.Helper()
	var s struct{ Figures dashboard.Figures }
	if err := json.Unmarshal([]byte(r.want(200, "", "/status", "", asAdmin...).body), &s); err != nil {
		r.t.Fatal(err)
	}
	return s.Figures
}

func (r *rig) model(name string) dashboard.Model {
	r.t.Helper()
	for _, m := range r.figures().Models {
		if m.Model == name {
			return m
		}
	}
	r.t.Fatalf("%s has no figures", name)
	return dashboard.Model{}
}

func (r *rig) wantHeadline(level dashboard.Level, says string) {
	r.t.Helper()
	if h := r.figures().Headline; h.Level != level || !strings.Contains(h.Text, says) {
		r.t.Errorf("the headline is %s: %q, want %s: %q", h.Level, h.Text, level, says)
	}
}

func (r *rig) wantState(model string, state dashboard.State) {
	r.t.Helper()
	if got := r.model(model).Condition; got.State != state {
		r.t.Errorf("%s is %+v, want %s", model, got, state)
	}
}

func (r *rig) wantQuota(model string, percent float64, text string) {
	r.t.Helper()
	if got := r.model(model).Quota; got == nil || got.Percent != percent || got.Text != text {
		r.t.Errorf("the quota of %s is %+v, want %v%%: %q", model, got, percent, text)
	}
}

// repeat makes so many calls, one after the other, with a gap after each.
func (r *rig) repeat(calls int, gap time.Duration, status int, body string, header ...string) {
	r.t.Helper()
	for range calls {
		r.want(status, "", chatPath, body, header...)
		time.Sleep(gap)
	}
}

// hangUpAfter makes a call, and gives it up after a time or when the test ends.
func (r *rig) hangUpAfter(patience time.Duration, body string) {
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost"+chatPath, strings.NewReader(body))
	if resp, err := r.client.RoundTrip(req); err == nil {
		_, _ = io.Copy(io.Discard, resp.Body)
		resp.Body.Close()
	}
}

// arrive begins a call at each gap for a time, and does not wait for them.
func (r *rig) arrive(gap, lasting, patience time.Duration, body string) {
	for range lasting / gap {
		go r.hangUpAfter(patience, body)
		time.Sleep(gap)
	}
}

func TestTheHeadlineOfAHungProvider(t *testing.T) {
	const gap = 200 * time.Millisecond
	healthyThen := func(t *testing.T, body string, fault weirtest.Fault) *rig {
		r := newRig(t, oneModel, weirtest.Config{TokensPerSecond: 160})
		r.arrive(gap, 36*time.Second, time.Hour, body)
		r.wantHeadline(dashboard.Good, "Every call was answered in the last 10 s.")
		r.provider.SetScript(weirtest.Always(fault))
		return r
	}
	virtual(t, "whose callers hang up", func(t *testing.T) {
		r := healthyThen(t, callTo("a"), weirtest.BlackHole())
		r.arrive(gap, 3*time.Second, 2*time.Second, callTo("a"))
		r.wantHeadline(dashboard.Warn, "given up by the caller while waiting")
		r.arrive(gap, 3*time.Second, 2*time.Second, callTo("a"))
		r.wantHeadline(dashboard.Bad, "a is not answering.")
		r.wantState("a", dashboard.Hanging)

		r.provider.SetScript(nil)
		r.arrive(gap, time.Minute, 2*time.Second, callTo("a"))
		r.wantHeadline(dashboard.Good, "Every call was answered")
	})
	stream := strings.Replace(streamed, "chat", "a", 1)
	for name, tt := range map[string]struct {
		body  string
		fault weirtest.Fault
	}{
		"whose callers wait":             {callTo("a"), weirtest.BlackHole()},
		"that sends only keep-alives":    {stream, weirtest.StallAfter(0, time.Second)},
		"that stops partway in a stream": {stream, weirtest.StallAfter(3, 0)},
	} {
		virtual(t, name, func(t *testing.T) {
			r := healthyThen(t, tt.body, tt.fault)
			r.arrive(gap, time.Second, time.Hour, tt.body)
			time.Sleep(10 * time.Second)
			r.wantHeadline(dashboard.Bad, "Nothing has come for far too long for 5 calls in flight.")
			r.wantState("a", dashboard.Hanging)
		})
	}
	virtual(t, "from its first call", func(t *testing.T) {
		r := newRig(t, oneModel, faulty(weirtest.BlackHole()))
		r.arrive(time.Second, 3*time.Second, time.Hour, callTo("a"))
		r.wantHeadline(dashboard.Neutral, "No call has ended in the 3 s since the start, with 3 in flight.")
		r.wantState("a", dashboard.Waiting)
		time.Sleep(time.Minute)
		r.wantHeadline(dashboard.Bad, "a is not answering.")
	})
	virtual(t, "from its first call, whose callers hang up", func(t *testing.T) {
		r := newRig(t, oneModel, faulty(weirtest.BlackHole()))
		r.arrive(time.Second, 5*time.Second, 2*time.Second, callTo("a"))
		r.wantHeadline(dashboard.Bad, "a is not answering.")
	})
	virtual(t, "is not that of a model which thinks before its first answer", func(t *testing.T) {
		r := newRig(t, oneModel, weirtest.Config{FirstToken: 30 * time.Second})
		r.arrive(time.Second, 29*time.Second, time.Hour, stream)
		r.wantHeadline(dashboard.Neutral, "with 29 in flight.")
		r.wantState("a", dashboard.Waiting)
		r.arrive(time.Second, 29*time.Second, time.Hour, callTo("a"))
		r.wantHeadline(dashboard.Good, "Every call was answered")
	})
	virtual(t, "is not that of a model whose answers always take long", func(t *testing.T) {
		r := newRig(t, oneModel, weirtest.Config{FirstToken: time.Minute})
		r.want(200, "", chatPath, callTo("a"))
		r.arrive(time.Second, 50*time.Second, time.Hour, callTo("a"))
		r.wantHeadline(dashboard.Good, "Every call was answered")
	})
}

func TestTheHeadlineOfCallsThatGoUnanswered(t *testing.T) {
	virtual(t, "one impatient caller is told of, and is no outage", func(t *testing.T) {
		r := newRig(t, oneModel, weirtest.Config{FirstToken: 100 * time.Millisecond})
		r.repeat(30, 0, 200, callTo("a"))
		r.hangUpAfter(50*time.Millisecond, callTo("a"))
		r.repeat(9, 0, 200, callTo("a"))
		r.wantHeadline(dashboard.Good, "1 of 40 calls went unanswered in the 4 s since the start: 1 given up by the caller while waiting.")
		r.wantState("a", dashboard.Healthy)
		if c := r.figures().Calls; c.Left != 1 || *c.AnsweredPercent != 97.5 {
			t.Errorf("%+v", c)
		}
	})
	virtual(t, "refusals say whose they are, and why", func(t *testing.T) {
		r := newRig(t, oneModel+fmt.Sprintf(`
data_dir: %q
defaults: {queue: {max_wait: 1s}}
clients:
  rich: {key: rich}
  poor: {key: poor, budget: {usd: 0.0000001, per: day}}
  hasty: {key: hasty, limits: {rpm: 1}}`, t.TempDir()), weirtest.Config{})
		r.repeat(10, 0, 200, callTo("a"), "X-Api-Key", "rich")
		r.repeat(5, 0, 429, callTo("a"), "X-Api-Key", "poor")
		r.repeat(1, 0, 200, callTo("a"), "X-Api-Key", "hasty")
		r.repeat(2, 0, 429, callTo("a"), "X-Api-Key", "hasty")
		r.wantHeadline(dashboard.Bad, ": 5 refused for a budget (poor); 2 refused for a rate limit (hasty).")
		if c := r.figures().Calls; c.Ended != 18 || c.Refused != 7 || c.Unanswered[0].Clients["poor"] != 5 {
			t.Errorf("%+v", c)
		}
	})
	virtual(t, "calls that never reach a model count", func(t *testing.T) {
		r := newRig(t, oneModel+"max_body: 1KiB\nclients: {k: {key: k}}", weirtest.Config{})
		r.repeat(3, 0, 200, callTo("a"), "X-Api-Key", "k")
		r.want(401, "", "/v1/models", "") // This is no model call.
		r.repeat(4, 0, 401, callTo("a"), "X-Api-Key", "old")
		r.repeat(3, 0, 413, callTo(strings.Repeat("a", 2000)), "X-Api-Key", "k")
		r.want(404, "", "/chat/completions", callTo("a"))
		r.want(415, "", chatPath, callTo("a"), "X-Api-Key", "k", "Content-Encoding", "br")
		r.wantHeadline(dashboard.Bad, "9 of 12 calls went unanswered in the 0 s since the start: "+
			"4 invalid for a wrong key; 3 invalid as too large (k); 2 for other reasons.")
	})
	virtual(t, "so do those that a drain refuses", func(t *testing.T) {
		r := newRig(t, oneModel, slow)
		go r.want(200, "", chatPath, callTo("a"))
		time.Sleep(time.Second)
		go r.stop()
		time.Sleep(time.Second)
		r.repeat(3, 0, 503, callTo("a"))
		r.wantHeadline(dashboard.Bad, "3 refused as the gateway shuts down")
		r.stop()
	})
	virtual(t, "a failure under light traffic is remembered for five minutes", func(t *testing.T) {
		r := newRig(t, oneModel, faulty(weirtest.Status(503)))
		r.wantHeadline(dashboard.Neutral, "No calls yet.")
		time.Sleep(10 * time.Minute)
		r.want(503, "", chatPath, callTo("a"))
		time.Sleep(4 * time.Minute)
		r.wantHeadline(dashboard.Bad, "1 of 1 call went unanswered in the last 5 min: 1 failed")
		time.Sleep(time.Minute + time.Second)
		r.wantHeadline(dashboard.Neutral, "No calls in the last 5 min. a is untried since it failed.")
	})
}

func TestTheHeadlineRecoversWithTheProvider(t *testing.T) {
	const gap = 200 * time.Millisecond
	for name, fault := range map[string]weirtest.Fault{
		"that was down": weirtest.Status(503),
		"that hung":     weirtest.BlackHole(),
		"that erred":    weirtest.Status(500),
	} {
		virtual(t, name, func(t *testing.T) {
			r := newRig(t, oneModel, weirtest.Config{})
			r.arrive(gap, 10*time.Second, 5*time.Second, callTo("a"))
			r.provider.SetScript(weirtest.Always(fault))
			r.arrive(gap, 30*time.Second, 5*time.Second, callTo("a"))
			r.wantHeadline(dashboard.Bad, "went unanswered")

			r.provider.SetScript(nil)
			r.arrive(gap, time.Minute, 5*time.Second, callTo("a"))
			r.wantHeadline(dashboard.Good, "Every call was answered in the last 10 s.")
			r.wantState("a", dashboard.Healthy)
		})
	}
}

func TestACallIsFoundUnderTheWordThatCountsIt(t *testing.T) {
	virtual(t, "whatever kept it from an answer", func(t *testing.T) {
		r := newRig(t, inTempDir(t)+watched+`
defaults: {queue: {max_wait: 1s}}
models:
  a: {provider: p, price: {input: 1, output: 2}}
  broken: {provider: p}
  resting: {provider: p, disabled: true}
clients:
  rich: {key: rich}
  poor: {key: poor, budget: {usd: 0.0000001, per: day}}
  hasty: {key: hasty, limits: {rpm: 1}}`, weirtest.Config{Script: failFor("broken", weirtest.Status(500))})
		for _, call := range []struct{ model, key string }{
			{"a", "poor"}, {"a", "hasty"}, {"a", "hasty"}, {"resting", "rich"}, {"unknown", "rich"}, {"broken", "rich"},
		} {
			r.do(chatPath, callTo(call.model), "X-Api-Key", call.key)
		}
		counted := r.figures().Calls
		for outcome, n := range map[string]struct{ counted, want int }{
			"refused": {counted.Refused, 3},
			"invalid": {counted.Invalid, 1},
			"failed":  {counted.Failed, 1},
		} {
			found := gjson.Get(r.want(200, "", "/calls?outcome="+outcome, "", asAdmin...).body, "calls.#").Int()
			if n.counted != n.want || int(found) != n.want {
				t.Errorf("%s: %d counted and %d found, want %d", outcome, n.counted, found, n.want)
			}
		}
	})
}

func TestTheQuotaInUse(t *testing.T) {
	limited := func(limits string) string { return watched + "models: {a: {provider: p, limits: {" + limits + "}}}" }
	virtual(t, "in bursts", func(t *testing.T) {
		r := newRig(t, limited("rpm: 10, burst: 10"), weirtest.Config{})
		r.repeat(5, 0, 200, callTo("a"))
		r.wantQuota("a", 50, "5 of 10 requests in the last minute")
		time.Sleep(40 * time.Second)
		r.repeat(5, 0, 200, callTo("a"))
		r.wantQuota("a", 100, "10 of 10 requests in the last minute")
		time.Sleep(21 * time.Second)
		r.wantQuota("a", 50, "5 of 10 requests in the last minute")
	})
	virtual(t, "by a group", func(t *testing.T) {
		r := newRig(t, watched+`models:
  a: {provider: p, limits: {rpm: 100, group: g}}
  b: {provider: p, limits: {rpm: 100, group: g}}`, weirtest.Config{})
		for i := range 95 {
			r.repeat(1, 620*time.Millisecond, 200, callTo([]string{"a", "b"}[i%2]))
		}
		r.wantQuota("a", 95, "95 of 100 requests in the last minute, by the group g")
		r.wantQuota("b", 95, "95 of 100 requests in the last minute, by the group g")
	})
	virtual(t, "in tokens, under steady traffic that leaves the bucket full", func(t *testing.T) {
		r := newRig(t, limited("rpm: 1000, tpm: 2100"), weirtest.Config{}) // A call takes 21.
		r.repeat(50, time.Second, 200, callTo("a"))
		r.wantQuota("a", 50, "1,050 of 2,100 tokens in the last minute")
	})
	virtual(t, "in a day", func(t *testing.T) {
		r := newRig(t, limited("rpd: 10"), weirtest.Config{})
		r.repeat(4, 10*time.Minute, 200, callTo("a"))
		r.wantQuota("a", 40, "4 of 10 requests in the last day")
	})
	virtual(t, "in slots", func(t *testing.T) {
		r := newRig(t, limited("concurrency: 4"), slow)
		r.arrive(time.Second, 3*time.Second, time.Hour, callTo("a"))
		r.wantQuota("a", 75, "3 of 4 in flight now")
		r.arrive(time.Second, 3*time.Second, time.Hour, callTo("a"))
		r.wantState("a", dashboard.Limited)
		if m := r.model("a"); m.Sent != 4 || m.Queued != 2 {
			t.Errorf("%+v", m)
		}
	})
	virtual(t, "of a stated limit, with what others have used of the key", func(t *testing.T) {
		r := newRig(t, oneModel, weirtest.Config{Quota: weirtest.Quota{RPM: 100}})
		if q := r.model("a").Quota; q != nil {
			t.Errorf("before any is known: %+v", q)
		}
		r.repeat(50, time.Second, 200, callTo("a"))
		r.wantQuota("a", 50, "50 of 100 requests in the last minute")
		time.Sleep(2 * time.Minute)
		for range 79 {
			resp, _ := r.provider.Client().Post("http://localhost"+chatPath, "application/json", strings.NewReader(plain))
			resp.Body.Close()
		}
		r.repeat(1, 0, 200, callTo("a"))
		r.wantQuota("a", 80, "80 of 100 requests in the last minute")
	})
}

func TestLatency(t *testing.T) {
	virtual(t, "has true percentiles, which outlast a quiet spell", func(t *testing.T) {
		oneInTenIsLong := func(c weirtest.Call, p weirtest.Plan) weirtest.Plan {
			p.Duration = 200 * time.Millisecond
			if c.Seq%10 == 0 {
				p.Duration = 8100 * time.Millisecond
			}
			return p
		}
		r := newRig(t, oneModel, weirtest.Config{Plan: oneInTenIsLong})
		want := func(answers int, p50, p95 float64, span string) {
			t.Helper()
			l := r.model("a").Latency
			if l.Answers != answers || math.Abs(l.P50/p50-1) > 0.01 || math.Abs(l.P95/p95-1) > 0.01 || l.Span.Text != span {
				t.Errorf("%+v, want %v and %v of %d in %s", l, p50, p95, answers, span)
			}
		}
		r.repeat(100, 0, 200, callTo("a"))
		want(100, 0.2, 8.1, "the 99 s since the start")
		time.Sleep(20 * time.Minute)
		want(100, 0.2, 8.1, "the 99 s up to the last answer, 20 min ago")
		r.wantState("a", dashboard.Idle)
		r.repeat(5, 0, 200, callTo("a"))
		want(5, 0.2, 0.2, "the last 5 min")
	})
}

// failFor is a script under which one model fails.
func failFor(model string, fault weirtest.Fault) weirtest.Script {
	return func(c weirtest.Call) weirtest.Fault {
		if c.Model != model {
			return weirtest.Fault{}
		}
		return fault
	}
}

func TestTheStateOfAModel(t *testing.T) {
	const three = watched + `
models: {a: {provider: p}, b: {provider: p}, c: {provider: p, disabled: true}}
routes: {chat: {models: [a, b]}}`
	virtual(t, "that has only failed, or was never called", func(t *testing.T) {
		r := newRig(t, three+"\ndefaults: {breaker: {disabled: true}}", faulty(weirtest.Status(500)))
		r.want(500, "", chatPath, callTo("a"))
		r.wantState("a", dashboard.Failing)
		r.wantState("b", dashboard.NoCalls)
		r.wantState("c", dashboard.Disabled)
	})
	virtual(t, "that is a fallback, and is mended while idle", func(t *testing.T) {
		r := newRig(t, three, faulty(weirtest.Status(503)))
		r.arrive(time.Second, 20*time.Second, 5*time.Second, plain)
		r.wantState("b", dashboard.Failing)
		r.provider.SetScript(failFor("b", weirtest.Status(503)))
		r.arrive(time.Second, time.Minute, time.Hour, plain)
		r.provider.SetScript(nil)
		r.arrive(2*time.Second, 5*time.Minute, time.Hour, plain)
		r.wantState("a", dashboard.Healthy)
		r.wantState("b", dashboard.Untried)
		r.wantHeadline(dashboard.Good, "Every call was answered in the last 60 s. b is untried since it failed.")
		r.want(200, "", chatPath, callTo("b"))
		r.wantState("b", dashboard.Healthy)
	})
	for state, fault := range map[dashboard.State]weirtest.Fault{
		dashboard.Failing: weirtest.Status(503),
		dashboard.Parked:  weirtest.NoCredit(),
	} {
		virtual(t, "that is "+string(state)+" while its fallback answers", func(t *testing.T) {
			r := newRig(t, three, weirtest.Config{Script: failFor("a", fault)})
			for range 6 {
				r.arrive(time.Second, 35*time.Second, time.Hour, plain)
				r.wantState("a", state)
				r.wantHeadline(dashboard.Warn, "Every call was answered")
			}
			if c := r.figures().Calls; c.Rescued != 210 || *c.FirstTryPercent != 0 {
				t.Errorf("%+v", c)
			}
			time.Sleep(time.Minute)
			r.wantState("a", dashboard.Untried)
		})
	}
	virtual(t, "that fails at times", func(t *testing.T) {
		r := newRig(t, oneModel, weirtest.Config{Script: func(c weirtest.Call) weirtest.Fault {
			if c.Seq%4 == 0 {
				return weirtest.Status(503)
			}
			return weirtest.Fault{}
		}})
		r.repeat(30, time.Second, 200, callTo("a"))
		r.wantState("a", dashboard.Unsteady)
	})
	virtual(t, "that is out of credit under one caller's key", func(t *testing.T) {
		r := newRig(t, keyless+"admin_key: root", weirtest.Config{Script: func(c weirtest.Call) weirtest.Fault {
			if c.Header.Get("Authorization") == "Bearer spent" {
				return weirtest.NoCredit()
			}
			return weirtest.Fault{}
		}})
		r.repeat(1, 0, 200, plain, "Authorization", "Bearer good")
		r.repeat(1, 0, 429, plain, "Authorization", "Bearer spent")
		r.wantState("chat", dashboard.Unsteady)
		r.repeat(70, time.Second, 200, plain, "Authorization", "Bearer good")
		r.wantState("chat", dashboard.Healthy)
	})
	virtual(t, "that is slow", func(t *testing.T) {
		r := newRig(t, three, weirtest.Config{Plan: func(c weirtest.Call, p weirtest.Plan) weirtest.Plan {
			p.Duration = time.Second
			if c.Elapsed > 30*time.Second && c.Model == "a" {
				p.Duration = 4 * time.Second
			}
			return p
		}})
		r.arrive(time.Second/2, 45*time.Second, time.Hour, plain)
		r.wantState("a", dashboard.Slow)
	})
}

func TestNothingConfiguredIsLeftOut(t *testing.T) {
	virtual(t, "of 300 clients and models, beside names that callers make up", func(t *testing.T) {
		var text strings.Builder
		text.WriteString(watched + "routes: {unused: {models: [m0]}}\nmodels:\n  '*': {provider: p}\n")
		for i := range 300 {
			fmt.Fprintf(&text, "  m%d: {provider: p}\n", i)
		}
		text.WriteString("clients:\n")
		for i := range 300 {
			fmt.Fprintf(&text, "  c%d: {key: k%d}\n", i, i)
		}
		r := newRig(t, text.String(), weirtest.Config{Script: failFor("m299", weirtest.NoCredit())})
		for i := range 300 {
			r.do(chatPath, callTo(fmt.Sprint("a-made-up-", i)), "X-Api-Key", "k0")
		}
		for i := range 300 {
			r.do(chatPath, callTo(fmt.Sprint("m", i)), "X-Api-Key", fmt.Sprint("k", i))
		}
		time.Sleep(3 * time.Second)

		f := r.figures()
		if len(f.Spend.Clients) != 300 || len(f.Spend.Routes) != 1 || len(f.Spend.Models) != 300+256+1 || len(f.Models) != 300+256 {
			t.Errorf("%d clients, %d routes, and %d and %d models", len(f.Spend.Clients), len(f.Spend.Routes), len(f.Spend.Models), len(f.Models))
		}
		if m := r.model("m298"); m.Attempts.Answered != 1 || !m.Cost.Unpriced {
			t.Errorf("%+v", m)
		}
		r.want(200, "have no figures here: 44, of which out of service: 0", "/status", "", asAdmin...)
		live := r.do("/live?models=2", "", asAdmin...).body
		if got := gjson.Get(live, "[models.#.model,more_models]").Raw; got != `[["m299","m0"],554]` {
			t.Error("the page begins with", got)
		}

		// Names that have gone quiet give up their room.
		time.Sleep(5 * time.Minute)
		r.want(200, "", chatPath, callTo("new"), "X-Api-Key", "k0")
		r.wantState("new", dashboard.Healthy)
	})
}

func TestTheStoryOfABudget(t *testing.T) {
	virtual(t, "across a restart and a renewal", func(t *testing.T) {
		// A call costs $0.16, and virtual time begins on 1 January.
		text := watched + fmt.Sprintf(`
data_dir: %q
models: {a: {provider: p, price: {input: 0, output: 10000}}}
clients: {k: {key: k, budget: {usd: 100, per: day}}}`, t.TempDir())
		call := func(r *rig, calls int) {
			r.repeat(calls, 0, 200, `{"model":"a","max_tokens":16,"messages":[{"role":"user","content":"Hi."}]}`, "X-Api-Key", "k")
		}
		want := func(r *rig, cost, story string) {
			t.Helper()
			c := r.figures().Spend.Clients[0]
			if got := c.Budget.Text + " " + c.Budget.Difference; got != story || c.Cost.USD.String() != cost {
				t.Errorf("a cost of %v, and: %s\nwant %s, and: %s", c.Cost.USD, got, cost, story)
			}
		}
		time.Sleep(23 * time.Hour)
		first := newRig(t, text, weirtest.Config{})
		call(first, 3)
		want(first, "$0.48", "$0.48 of its $100.00 a day is spent since 1 Jan, 00:00 UTC. It renews on 2 Jan, in 60 min. ")
		first.stop()
		first.Gateway.Close()

		time.Sleep(50 * time.Minute)
		second := newRig(t, text, weirtest.Config{})
		call(second, 2)
		want(second, "$0.32", "$0.80 of its $100.00 a day is spent since 1 Jan, 00:00 UTC. It renews on 2 Jan, in 10 min. "+
			"$0.48 of that was spent before this gateway started.")
		time.Sleep(11 * time.Minute)
		call(second, 1)
		want(second, "$0.48", "$0.16 of its $100.00 a day is spent since 2 Jan, 00:00 UTC. It renews on 3 Jan, in 24 h. "+
			"$0.32 of its cost is from before the last renewal.")
	})
}

func TestAReloadBringsRoomForItsModels(t *testing.T) {
	virtual(t, "however many names have been made up", func(t *testing.T) {
		const text = watched + "models:\n  '*': {provider: p}\n"
		r := newRig(t, text, weirtest.Config{})
		var wg sync.WaitGroup
		for i := range 260 {
			wg.Go(func() { r.want(200, "", chatPath, callTo(fmt.Sprint("made-up-", i))) })
		}
		wg.Wait()
		r.Reload(func() (config.File, error) { return parse(text + "  late: {provider: p}") })
		r.want(200, "", chatPath, callTo("late"))
		r.wantState("late", dashboard.Healthy)
		r.want(200, `"late":{"calls":1`, "/status", "", asAdmin...)
	})
}
