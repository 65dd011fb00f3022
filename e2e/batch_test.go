//go:build unix

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// job writes so many rows, and returns their folder and the arguments that run them.
func job(t *testing.T, rows int, url string) (dir string, args []string) {
	var input strings.Builder
	for i := range rows {
		fmt.Fprintf(&input, `{"custom_id":"r%d","method":"POST","url":"/v1/chat/completions","body":{"model":"m","messages":[{"role":"user","content":"Row %[1]d"}]}}`+"\n", i)
	}
	dir = t.TempDir()
	write(t, dir, "in.jsonl", "%s", &input)
	return dir, []string{"batch", "--upstream", url, "in.jsonl", "--output", "out.jsonl", "--concurrency", "50"}
}

func output(dir string) string {
	text, _ := os.ReadFile(filepath.Join(dir, "out.jsonl"))
	return string(text)
}

func wantOneAnswerARow(t *testing.T, dir string, rows int) {
	t.Helper()
	ids := map[string]bool{}
	for line := range strings.Lines(output(dir)) {
		id := gjson.Get(line, "custom_id").Str
		if !gjson.Valid(line) || ids[id] || gjson.Get(line, "response.body.choices.0.message.content").Str != weirtest.Text(16) {
			t.Fatalf("a bad or repeated result: %s", line)
		}
		ids[id] = true
	}
	if len(ids) != rows {
		t.Errorf("%d results", len(ids))
	}
}

// holdCallsAfter makes the calls that come after so many answers wait, until release or the test's end.
func holdCallsAfter(t *testing.T, provider *weirtest.Provider, answers int) (release func()) {
	held, release := context.WithCancel(t.Context())
	provider.SetScript(func(weirtest.Call) weirtest.Fault {
		if provider.Stats().Answered >= answers {
			<-held.Done()
		}
		return weirtest.Fault{}
	})
	return release
}

func TestBatchSurvivesKillsAndAnOutage(t *testing.T) {
	t.Parallel()
	const rows = 10_000
	provider, url := provide(t, weirtest.Config{FirstToken: 20 * time.Millisecond})
	dir, args := job(t, rows, url)
	reach := func(n int) {
		testenv.Eventually(t, "rows are answered", func() bool { return provider.Stats().Answered >= n })
	}
	// If this goroutine is kept waiting, a run must not get far past the point at which it is to be hit.
	const overrun = 1000
	for _, n := range []int{1500, 3000, 4500} {
		release := holdCallsAfter(t, provider, n+overrun)
		p := start(t, dir, args...)
		reach(n)
		p.kill()
		release()
	}
	release := holdCallsAfter(t, provider, 6000+overrun)
	p := start(t, dir, args...)
	reach(6000)
	var checks atomic.Int64 // those that are answered, and so paid for beside the rows
	countChecks := func(c weirtest.Call) (none weirtest.Fault) {
		if !bytes.Contains(c.Body, []byte("Row ")) {
			checks.Add(1)
		}
		return none
	}
	provider.SetScript(weirtest.Always(weirtest.Status(502)).During(0, 30*time.Second).Or(countChecks))
	release()
	if err := p.Wait(); err != nil {
		t.Fatal(err)
	}
	wantOneAnswerARow(t, dir, rows)
	stats := provider.Stats()
	t.Logf("%+v", stats)
	if stats.Answered+stats.Cancelled-int(checks.Load()) > rows+3*50 || stats.Faulted == 0 {
		t.Error("more was paid for twice than was in flight, or there was no outage")
	}
}

func TestBatchSurvivesAFullDisk(t *testing.T) {
	t.Parallel()
	_, url := provide(t, weirtest.Config{})
	dir, args := job(t, 500, url)
	full := exec.Command("sh", append([]string{"-c", `ulimit -f 100; exec "$@"`, "sh", binary}, args...)...)
	full.Dir = dir
	said, _ := full.CombinedOutput()
	if full.ProcessState.ExitCode() != 3 || !strings.Contains(string(said), "cannot be written") {
		t.Fatalf("%v: %s", full.ProcessState, said)
	}
	if err := start(t, dir, args...).Wait(); err != nil {
		t.Fatal(err)
	}
	wantOneAnswerARow(t, dir, 500)
}

func TestDrillTouchesNothingAndItsPageWorks(t *testing.T) {
	t.Parallel()
	outside := newInbox(t)
	dir := t.TempDir()
	write(t, dir, "weir.yaml", `
redis: {url: "${UNSET_REDIS_URL}"}
alerts: [{kind: webhook, url: %q}]
clients: {k: {key: "${UNSET_KEY}", budget: {usd: 1, per: day}}}
providers: {p: {base_url: %[1]q}}
models: {"<img src=x>": {provider: p}}`, outside.url)
	drill := start(t, dir, "drill", "--only", "outage", "--patience", "20s", "--min-answered", "99", "--output", "drill.html")
	_ = drill.Wait()
	if files, _ := os.ReadDir(dir); drill.ProcessState.ExitCode() != 2 || outside.String() != "" || len(files) != 2 {
		t.Fatalf("%v, leaving %v and sending %q", drill.ProcessState, files, outside)
	}
	p := browse(t, "file://"+filepath.Join(dir, "drill.html"))
	p.do(chromedp.EmulateViewport(375, 700))
	p.says("nav", "Misses threshold")
	p.says("#changes", "models.<img src=x>.fallback")
	p.says("#outage", "models.<img src=x>.fallback")
	p.until(`document.querySelector(".bars .bad:not([style='height:0%'])").offsetHeight > 0 && performance.getEntriesByType("resource").length == 0 && ` + fitsItsWindow)
}
