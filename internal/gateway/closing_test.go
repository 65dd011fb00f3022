package gateway

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

func TestAReloadNeverOpensTheGateway(t *testing.T) {
	for guard, says := range map[string]string{
		"clients: {web: {key: key-of-the-web-page}}": "no clients are left",
		"admin_key: key-of-the-operator":             "admin_key is gone",
	} {
		virtual(t, says, func(t *testing.T) {
			r := newRig(t, models+guard, weirtest.Config{})
			before := r.do(chatPath, plain).status + r.do("/status", "").status
			r.Reload(func() (config.File, error) { return parse(models) })
			if after := r.do(chatPath, plain).status + r.do("/status", "").status; after != before {
				t.Errorf("the statuses add up to %d, and did to %d", after, before)
			}
			if log := r.logged(); !strings.Contains(log, says) || !strings.Contains(log, "needs a restart") {
				t.Error(log)
			}
		})
	}
}

func TestADrainTellsEveryCall(t *testing.T) {
	const oneModel = `
providers: {p: {base_url: "http://localhost/v1"}}
models: {chat: {provider: p, limits: {rpm: 300, burst: 1}}}
drain: {timeout: 6s}
`
	virtual(t, "those that cannot finish hear at once", func(t *testing.T) {
		r := newRig(t, oneModel, weirtest.Config{FirstToken: 2 * time.Second})
		r.want(200, "choices", chatPath, plain)
		var mu sync.Mutex // guards the counts
		var answered, toldAtOnce, others int
		var calls sync.WaitGroup
		stopAt := time.Now().Add(time.Second)
		for range 200 {
			calls.Go(func() {
				got := r.do(chatPath, plain)
				mayRetry := got.header.Get("Retry-After") != "" && got.header.Get("X-Should-Retry") == ""
				mu.Lock()
				defer mu.Unlock()
				switch {
				case got.status == 200:
					answered++
				case got.status != 503 || !mayRetry:
					t.Errorf("%+v", got)
				case time.Since(stopAt) < time.Second:
					toldAtOnce++
				default:
					others++
				}
			})
		}
		time.AfterFunc(time.Second, r.stop)
		calls.Wait()
		// The quota carries five calls a second, for the second before the signal and four after it.
		if answered < 23 || toldAtOnce < 165 {
			t.Errorf("%d were answered, %d told at once and %d later", answered, toldAtOnce, others)
		}
	})
	virtual(t, "one that is still unanswered hears at the end", func(t *testing.T) {
		r := newRig(t, oneModel, faulty(weirtest.BlackHole()))
		time.AfterFunc(time.Second, r.stop)
		r.want(503, "shutting_down", chatPath, plain)
	})
}

func TestMaxConnections(t *testing.T) {
	virtual(t, "calls beyond it are told, and probes still get through", func(t *testing.T) {
		r := newRig(t, models+"max_connections: 2", slow)
		var streams sync.WaitGroup
		for range 2 {
			streams.Go(func() { r.want(200, "[DONE]", chatPath, streamed) })
		}
		time.Sleep(time.Second)
		r.want(503, "max_connections", chatPath, plain)
		r.want(200, "ok", "/healthz", "")
		streams.Wait()

		r.client = &http.Transport{DialContext: r.dial} // The first two are still open, but idle.
		r.want(200, "choices", chatPath, plain)
	})
}

func TestStoppingWithoutRedisLogsTheSpendThatIsLost(t *testing.T) {
	redis := testenv.StartRedis(t, testenv.FreePort(t))
	const client = "clients: {team: {key: k, budget: {usd: 10, per: day}}}\n"
	r := newRig(t, models+inTempDir(t)+client+`redis: {url: "`+redis.URL()+`"}`, weirtest.Config{})
	_ = redis.Kill()
	_, _ = redis.Wait()
	cost := r.want(200, "chat.completion", chatPath, plain, "Authorization", "Bearer k").header.Get("X-Weir-Cost")

	r.stop()
	if err := r.Gateway.Close(); err == nil {
		t.Error("Close returned no error")
	}
	want := `level=ERROR msg="last save failed" error="$` + cost + " of spend could not be saved"
	if log := r.logged(); !strings.Contains(log, want) {
		t.Errorf("the log lacks %s:\n%s", want, log)
	}
}
