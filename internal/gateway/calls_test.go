package gateway

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/calls"
	"github.com/weir/weir/weirtest"
)

const (
	idHeader = "X-Weir-Request-Id"
	// oneProvider begins a file whose test has its own models.
	oneProvider = "admin_key: root\nproviders: {p: {base_url: \"http://localhost/v1\"}}\n"
)

var asTeam = []string{"Authorization", "Bearer k"}

func (r *rig) findCalls(query string) (result calls.Result) {
	r.t.Helper()
	synctest.Wait()
	got := r.want(200, "", "/calls?"+query, "", "Authorization", "Bearer root")
	if err := json.Unmarshal([]byte(got.body), &result); err != nil {
		r.t.Fatal(err)
	}
	return result
}

// wantStory checks the outcome and the steps of the one call that a query finds, and that they add up to its totals.
func (r *rig) wantStory(query, want string) calls.Call {
	r.t.Helper()
	found := r.findCalls(query)
	if found.Matching != 1 {
		r.t.Fatalf("%s matches %d calls. %s", query, found.Matching, found.NotFound)
	}
	c := found.Calls[0]
	story := []string{string(c.Outcome)}
	var waited time.Duration
	var cost weir.USD
	for _, step := range c.Steps {
		words := fmt.Sprint(step.Kind, " ", step.Model, " ", step.Reason, " ", step.Next)
		if step.Ongoing {
			words += " ongoing"
		}
		story = append(story, strings.Join(strings.Fields(words), " "))
		cost += step.Usage.Cost
		if step.Kind == calls.StepWait {
			waited += step.Duration
		}
	}
	if got := strings.Join(story, "; "); got != want {
		r.t.Fatalf("the story is %q, want %q", got, want)
	}
	if (waited-c.Waited).Abs() > time.Millisecond || cost != c.Usage.Cost {
		r.t.Errorf("the steps wait %v and cost %v, and the call %v and %v", waited, cost, c.Waited, c.Usage.Cost)
	}
	return c
}

// inTempDir returns the line of a file by which its budgets' spend is kept out of the source tree.
func inTempDir(t *testing.T) string { return fmt.Sprintf("data_dir: %q\n", t.TempDir()) }

func byID(got reply) string { return "id=" + got.header.Get(idHeader) }

func TestACallsStory(t *testing.T) {
	virtual(t, "an answer, under an ID that its caller cannot choose", func(t *testing.T) {
		r := newRig(t, models+"admin_key: root", weirtest.Config{})
		const chosen = "00000000000000aa"
		got := r.want(200, "", chatPath, plain, idHeader, chosen)
		c := r.wantStory("id="+url.QueryEscape(" "+idHeader+": "+got.header.Get(idHeader)+" "), "answered; attempt a")
		if c.Usage.Output != 16 || c.Usage.Cost == 0 || c.Route != "chat" {
			t.Errorf("got %+v", c)
		}
		if found := r.findCalls("id=" + chosen); !strings.Contains(found.NotFound, "has no call "+chosen) {
			t.Errorf("the caller's own ID finds %+v", found)
		}
	})
	virtual(t, "a retry, with the estimated cost of the attempt that broke", func(t *testing.T) {
		r := newRig(t, models+"admin_key: root", weirtest.Config{Script: weirtest.Always(weirtest.EndAfter(0)).First(1)})
		c := r.wantStory(byID(r.do(chatPath, streamed)), "rescued; attempt a upstream_failed; wait a backoff; attempt a")
		if !c.Steps[0].Usage.Estimated || c.Steps[2].Usage.Estimated || !c.Usage.Estimated {
			t.Errorf("got %+v", c)
		}
	})
	virtual(t, "a fallback past a model that is out of service, and the fields that were dropped", func(t *testing.T) {
		r := newRig(t, oneProvider+`
models: {a: {provider: p}, b: {provider: p}, c: {provider: p, params: {drop: [seed, user]}}}
routes: {chat: {models: [a, b, c]}, doomed: {models: [a, b]}}`,
			weirtest.Config{Script: weirtest.Always(weirtest.NoCredit()).First(2)})
		r.do(chatPath, strings.Replace(plain, "chat", "b", 1))
		got := r.do(chatPath, strings.Replace(plain, "{", `{"seed":1,"user":"u",`, 1))
		c := r.wantStory(byID(got), "rescued; attempt a exhausted; fallback a exhausted c; skip b exhausted; attempt c")
		if c.Dropped != "seed, user" || c.Dropped != got.header.Get("X-Weir-Dropped") || c.Steps[3].Dropped != c.Dropped || c.Steps[0].Dropped != "" {
			t.Errorf("the dropped fields are wrong: %+v", c)
		}
		if !c.Usage.Unpriced {
			t.Errorf("tokens with no price pass for free: %+v", c.Usage)
		}
		r.wantStory(byID(r.do(chatPath, strings.Replace(plain, "chat", "doomed", 1))), "failed; skip a exhausted; skip b exhausted")

		for query, want := range map[string]int{"model=c": 1, "model=b&outcome=rescued": 0, "model=a&outcome=rescued": 1, "outcome=troubled": 3, "client=x": 0} {
			if got := r.findCalls(query).Matching; got != want {
				t.Errorf("%s matches %d calls, want %d", query, got, want)
			}
		}
	})
	virtual(t, "a stream in flight, and then left", func(t *testing.T) {
		r := newRig(t, models+"admin_key: root", weirtest.Config{FirstToken: time.Second, TokensPerSecond: 1})
		resp, err := r.open(chatPath, streamed)
		if err != nil {
			t.Fatal(err)
		}
		query := "id=" + resp.Header.Get(idHeader)
		if c := r.wantStory(query, "in_flight; attempt a ongoing"); c.FirstToken != time.Second || c.Duration != time.Second {
			t.Errorf("got %+v", c)
		}
		resp.Body.Close()
		time.Sleep(2 * time.Second)
		r.wantStory(query, "abandoned; attempt a abandoned")
	})
	virtual(t, "a request that is not a model call", func(t *testing.T) {
		r := newRig(t, oneProvider+`models: {"*": {provider: p}}`, weirtest.Config{})
		r.wantStory(byID(r.do("/v1/models", "")), "answered; attempt")
	})
	virtual(t, "refusals before any attempt", func(t *testing.T) {
		r := newRig(t, inTempDir(t)+models+"admin_key: root\nclients: {team: {key: k, budget: {usd: 0.000001, per: day}}}", weirtest.Config{})
		r.wantStory(byID(r.do(chatPath, "{", asTeam...)), "invalid")
		r.wantStory(byID(r.do(chatPath, strings.Replace(plain, "chat", "none", 1), asTeam...)), "invalid")
		got := r.do(chatPath, strings.Replace(plain, "chat", "a", 1), asTeam...)
		if c := r.wantStory(byID(got), "refused; skip a budget_exceeded"); c.Client != "team" || c.Reason != "budget_exceeded" {
			t.Errorf("got %+v", c)
		}
		if id := r.want(401, "", chatPath, plain).header.Get(idHeader); id != "" {
			t.Errorf("a call that never reached the engine has the ID %s, which cannot be found", id)
		}
	})
}

func TestACallsWaits(t *testing.T) {
	for wait, file := range map[string]string{
		"client_limits": "models: {chat: {provider: p}}\nclients: {team: {key: k, limits: {concurrency: 1}}}",
		"chat quota":    "models: {chat: {provider: p, limits: {concurrency: 1}}}\nclients: {team: {key: k}}",
		"chat budget":   "models: {chat: {provider: p, price: {input: 0, output: 1}}}\nclients: {team: {key: k, budget: {usd: 0.0015, per: day}}}",
	} {
		virtual(t, wait, func(t *testing.T) {
			r := newRig(t, inTempDir(t)+oneProvider+file, weirtest.Config{FirstToken: 10 * time.Second})
			capped := strings.Replace(plain, "{", `{"max_tokens":1000,`, 1)
			for range 2 {
				go r.do(chatPath, capped, asTeam...)
				time.Sleep(2 * time.Second)
			}
			query := "id=" + r.findCalls("outcome=in_flight").Calls[0].ID
			r.wantStory(query, "in_flight; wait "+wait+" ongoing")
			time.Sleep(20 * time.Second)
			if c := r.wantStory(query, "delayed; wait "+wait+"; attempt chat"); c.Waited != 8*time.Second {
				t.Errorf("it waited %v", c.Waited)
			}
		})
	}
	virtual(t, "breaker", func(t *testing.T) {
		r := newRig(t, oneProvider+"models: {chat: {provider: p}}",
			weirtest.Config{Script: weirtest.Always(weirtest.Status(503)).During(0, 3*time.Second)})
		for range 20 {
			go r.do(chatPath, plain)
		}
		time.Sleep(time.Minute)
		if body := r.do("/calls", "", "Authorization", "Bearer root").body; !strings.Contains(body, `"reason":"breaker"`) {
			t.Errorf("no call waited for the breaker: %.900s", body)
		}
	})
}

func TestCallsIsGuarded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, models+"admin_key: root\nclients: {team: {key: k}}", weirtest.Config{})
		r.want(401, "admin_key", "/calls", "")
		r.want(401, "admin_key", "/calls", "", asTeam...)
		r.want(400, "limit must be", "/calls?limit=all", "", "Authorization", "Bearer root")
		r.want(200, `"calls":[]`, "/calls?id=&client=&model=&outcome=&limit=", "", "Authorization", "Bearer root")
	})
}
