package gateway

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/weirtest"
)

// slow is a provider that takes ten seconds over an answer.
var slow = weirtest.Config{OutputTokens: 11, TokensPerSecond: 1}

func TestReload(t *testing.T) {
	virtual(t, "under load, on a change or a signal, and never to a bad file", func(t *testing.T) {
		r := newRig(t, models, slow)
		path := filepath.Join(t.TempDir(), "weir.yaml")
		signals := make(chan os.Signal)
		write := func(text string) {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			time.Sleep(2 * time.Second)
		}
		write(models)
		load := func() (config.File, error) { return config.Load(path) }
		go r.Watch(t.Context(), path, []byte(models), signals, load)
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() {
			for range 300 {
				wg.Go(func() { r.want(200, "[DONE]", chatPath, streamed) })
				time.Sleep(50 * time.Millisecond)
			}
		})

		write(strings.Replace(models, "routes: {", "routes: {new: {models: [b]}, ", 1))
		r.want(200, `"new"`, "/v1/models", "")
		for text, says := range map[string]string{
			models + "defaults: {dedline: 1s}": "weir.yaml:5",
			models + "listen: 127.0.0.1:1":     "needs a restart",
			"":                                 "weir.yaml",
		} {
			write(text)
			r.want(200, `"new"`, "/v1/models", "")
			r.want(200, says, "/status", "")
			r.want(200, "weir_reload_failed 1", "/metrics", "")
		}
		write(models)
		r.want(200, `"notices":[]`, "/status", "")
		signals <- os.Interrupt
		time.Sleep(2 * time.Second)
		good := strings.Count(r.logged(), "msg=reloaded")
		bad := strings.Count(r.logged(), "reload refused")
		if good != 3 || bad != 3 {
			t.Errorf("%d reloads and %d refusals were logged", good, bad)
		}
	})
	virtual(t, "a first budget opens the file of spend", func(t *testing.T) {
		text := models + fmt.Sprintf("data_dir: %q\n", filepath.Join(t.TempDir(), "data"))
		r := newRig(t, text, weirtest.Config{})
		dir := r.settings.Load().DataDir
		_, before := os.Stat(dir)
		r.Reload(func() (config.File, error) {
			return parse(text + "clients: {k: {key: k, budget: {usd: 1, per: day}}}")
		})
		if _, after := os.Stat(filepath.Join(dir, "spend.db")); before == nil || after != nil {
			t.Errorf("before: %v; after: %v", before, after)
		}
		r.want(401, "", chatPath, plain)
	})
}

func TestDrain(t *testing.T) {
	virtual(t, "calls finish", func(t *testing.T) {
		r := newRig(t, models+"drain: {delay: 2s}", slow)
		go r.want(200, "[DONE]", chatPath, streamed)
		time.Sleep(time.Second)
		go r.stop()
		time.Sleep(time.Second)
		r.want(503, "draining", "/readyz", "")
		go r.want(200, "[DONE]", chatPath, streamed)
		time.Sleep(2 * time.Second)
		r.want(503, "shutting_down", chatPath, plain)
		r.want(200, "", "/healthz", "")
		r.stop()
		if answered := r.provider.Stats().Answered; answered != 2 {
			t.Errorf("%d were answered", answered)
		}
	})
	virtual(t, "one that does not is cut off, and does not look whole", func(t *testing.T) {
		r := newRig(t, models+"drain: {timeout: 2s}", slow)
		time.AfterFunc(time.Second, r.stop)
		if got := r.do(chatPath, streamed); got.err == nil {
			t.Error(got.body)
		}
	})
}

func TestSlowClients(t *testing.T) {
	head := "POST " + chatPath + " HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n"
	for name, tt := range map[string]struct {
		sends  string
		drips  bool
		within time.Duration
	}{
		"silent":              {within: 31 * time.Second},
		"half of the headers": {sends: "POST /v1", drips: true, within: 31 * time.Second},
		"half of the body":    {sends: fmt.Sprintf(head, 9999) + "{", drips: true, within: 32 * time.Second},
		"idle after a call":   {sends: fmt.Sprintf(head, len(plain)) + plain, within: 121 * time.Second},
	} {
		virtual(t, name, func(t *testing.T) {
			conn, _ := newRig(t, models, weirtest.Config{}).dial(t.Context(), "", "")
			defer conn.Close()
			_ = conn.SetDeadline(time.Now().Add(tt.within))
			var wg sync.WaitGroup
			defer wg.Wait()
			wg.Go(func() {
				_, err := io.WriteString(conn, tt.sends)
				for err == nil && tt.drips {
					time.Sleep(time.Second)
					_, err = io.WriteString(conn, "x")
				}
			})
			if _, err := io.Copy(io.Discard, conn); err != nil {
				t.Errorf("it was not hung up on: %v", err)
			}
		})
	}
	virtual(t, "not reading", func(t *testing.T) {
		r := newRig(t, models, weirtest.Config{OutputTokens: 10_000})
		resp, _ := r.open(chatPath, streamed)
		defer resp.Body.Close()
		time.Sleep(121 * time.Second)
		if held := r.engine.Snapshot().Models[0].InFlight; held != 0 {
			t.Error("it still has its slot")
		}
	})
	virtual(t, "a slow provider is not the client's fault", func(t *testing.T) {
		crawling := weirtest.Config{OutputTokens: 3, FirstToken: 4 * time.Minute, TokensPerSecond: 0.004}
		newRig(t, models, crawling).want(200, "[DONE]", chatPath, streamed)
	})
}

func TestHeartbeats(t *testing.T) {
	const beating = models + "heartbeat: 2s"
	thinking := weirtest.Config{FirstToken: 5 * time.Second, OutputTokens: 2, TokensPerSecond: 0.3}
	virtual(t, "come before and between events, with no blank line", func(t *testing.T) {
		got := newRig(t, beating, thinking).want(200, "\n\n: ping\ndata: {", chatPath, streamed)
		if !strings.HasPrefix(got.body, ": ping\n: ping\ndata: {") ||
			strings.Contains(got.body, "ping\n\n") ||
			got.header.Get("Content-Type") != "text/event-stream" {
			t.Errorf("%v\n%s", got.header, got.body)
		}
	})
	virtual(t, "leave failover working, and put a final error in the stream", func(t *testing.T) {
		hangsOnce := weirtest.Config{Script: weirtest.Always(weirtest.BlackHole()).First(1)}
		r := newRig(t, beating+"\ndefaults: {timeouts: {first_token: 3s}}", hangsOnce)
		const chunkFromB = `{"id":"chatcmpl-2","object":"chat.completion.chunk","created":946684803,"model":"b"`
		r.want(200, ": ping\ndata: "+chunkFromB, chatPath, streamed)
		r.provider.SetScript(weirtest.Always(weirtest.BlackHole()))
		const timedOut = ": ping\ndata: {\"error\":{\"message\":\"weir: the provider sent no content"
		resp, err := r.open(chatPath, streamed)
		if body := wantBroken(t, resp, err); !strings.Contains(body, timedOut) {
			t.Error(body)
		}
		r.provider.SetScript(weirtest.Always(weirtest.Status(400)))
		r.want(400, "Bad Request", chatPath, streamed)
	})
	virtual(t, "outlast a timeout on each read", func(t *testing.T) {
		newRig(t, beating, thinking).want(200, "[DONE]", chatPath, streamed, "X-Stainless-Read-Timeout", "3")
		newRig(t, models, thinking).want(504, "deadline", chatPath, streamed, "X-Stainless-Read-Timeout", "3")
	})
	virtual(t, "are off unless set, and never go to Gemini's callers or unstreamed calls", func(t *testing.T) {
		gemini := strings.Replace(beating, "{base_url", "{api: gemini, base_url", 1)
		const geminiPath = "/v1beta/models/a:streamGenerateContent?alt=sse"
		bodies := newRig(t, models, thinking).want(200, "[DONE]", chatPath, streamed).body +
			newRig(t, beating, thinking).want(200, "choices", chatPath, plain).body +
			newRig(t, gemini, thinking).want(200, "STOP", geminiPath, `{"contents":[]}`).body
		if strings.Contains(bodies, "ping") {
			t.Error(bodies)
		}
	})
}
