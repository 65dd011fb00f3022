//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/testenv"
)

// endless is a text that repeats for ever.
type endless string

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte(e), max(1, len(p)/len(e)))), nil
}

// Endless input of each kind meets the default limits, in a process that has 1 GiB. Run with -v for the times.
func TestLimitsUnderAMemoryCap(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		var to io.Writer = w
		switch r.URL.RawQuery {
		case "hold":
			<-release
			return
		case "gzip":
			w.Header().Set("Content-Encoding", "gzip")
			to, _ = gzip.NewWriterLevel(w, gzip.BestSpeed)
		case "event":
			w.Header().Set("Content-Type", "text/event-stream")
		}
		_, _ = io.Copy(to, io.MultiReader(strings.NewReader("data: "), endless("x")))
	}))
	defer provider.Close()
	dir := t.TempDir()
	// The limits on size are the subject, and keep their defaults. Those on time are set out of the way.
	write(t, dir, "weir.yaml", `
defaults: {timeouts: {connect: %v, write: 0}, queue: {max_wait: 0}}
providers: {p: {base_url: %q}}
models: {m: {provider: p, limits: {concurrency: 1}}}`, connectTimeout, provider.URL)
	p := &process{Cmd: exec.Command("sh", "-c", `ulimit -d 1048576; GOMEMLIMIT=700MiB exec "$@"`, "sh", binary, "serve", "--listen", "127.0.0.1:0")}
	p.Dir = dir
	p.Stderr = p
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	defer p.kill()
	url := p.listening(t).url + "/v1/chat/completions?"

	const small = `{"model":"m"}`
	want := func(name, query string, body io.Reader, status int, says string) {
		began := time.Now()
		resp, err := http.Post(url+query, "application/json", body)
		if err != nil {
			t.Fatalf("%s: %v\n%.500s", name, err, p.said())
		}
		defer resp.Body.Close()
		reply, _ := io.ReadAll(resp.Body)
		t.Logf("%s: refused in %v", name, time.Since(began).Round(time.Millisecond))
		if resp.StatusCode != status || !strings.Contains(string(reply), says) {
			t.Errorf("%s: %d %s", name, resp.StatusCode, reply)
		}
	}
	want("body", "", endless("x"), 413, "max_body")
	want("nesting", "", strings.NewReader(`{"messages":`+strings.Repeat("[", 10<<20)), 400, "256")
	want("reply", "gzip", strings.NewReader(small), 502, "max_reply")
	want("event", "event", strings.NewReader(small), 502, "max_reply")

	large := `{"model":"m","input":"` + strings.Repeat("x", 30<<20) + `"}`
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer p.kill()
	defer close(release)
	// A third of GOMEMLIMIT, which is max_buffered here, has room for seven.
	for range 1 + 6 {
		waiting.Go(func() { send(url+"hold", large) })
	}
	testenv.Eventually(t, "memory is full", func() bool {
		_, status := send(p.url+"/status", "")
		return strings.Contains(status, `"waiting":6`)
	})
	want("memory", "hold", strings.NewReader(large), 503, "max_buffered")
}
