//go:build unix

package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// allHistory begins a span that a test cannot leave, even if it runs over the end of a month.
const allHistory = "2000-01"

// billed is a folder with a configuration, whose provider has a model for each way in which a call can be
// billed more than once, or for nothing.
type billed struct {
	*testing.T
	dir     string
	arrived chan struct{} // gets a token when the provider has a call that it will never answer
	calls   int64
}

func newBilled(t *testing.T, dir, moreConfig string) *billed {
	b := &billed{T: t, dir: dir, arrived: make(chan struct{}, 1)}
	var flaky, hedged atomic.Int64
	_, url := provide(t, weirtest.Config{Script: func(c weirtest.Call) weirtest.Fault {
		switch {
		case c.Model == "flaky" && flaky.Add(1)%2 == 1, c.Model == "down":
			return weirtest.Status(504) // The model may have worked on behind it.
		case c.Model == "hedged" && hedged.Add(1)%2 == 1:
			return weirtest.BlackHole()
		case c.Model == "silent":
			b.arrived <- struct{}{}
			return weirtest.BlackHole()
		case c.Model == "torn":
			return weirtest.ErrorAfter(3)
		}
		return weirtest.Fault{}
	}})
	write(t, dir, "weir.yaml", `
admin_key: root
x-model: &model {provider: p, price: {input: 0.33333, output: 7001.00007}}
defaults:
  timeouts: {connect: %v}
  retry: {base_delay: 1ms}
  slow: {disabled: true}
providers: {p: {base_url: %q, api_key: sk-planted}}
models:
  plain: *model
  flaky: *model
  down: *model
  silent: *model
  torn: *model
  hedged: {<<: *model, hedge: {after: 50ms, budget: 1}}
  "free-*": {provider: p}
routes: {rescue: {models: [down, plain]}}
%s`, connectTimeout, url, moreConfig)
	return b
}

const twoClients = "clients: {search: {key: planted-0}, équipe: {key: planted-1}}\n"

func (b *billed) serve(accessLog string) *process {
	return start(b.T, b.dir, "serve", "--listen", "127.0.0.1:0", "--access-log", accessLog).listening(b.T)
}

// traffic makes every kind of call through a gateway, one client's streamed and the other's not.
func (b *billed) traffic(p *process) {
	for i, stream := range []bool{true, false} {
		for _, model := range []string{"plain", "flaky", "rescue", "hedged", "torn", "free-1", "unknown", "silent"} {
			ctx, hangUp := context.WithCancel(b.Context())
			var leaving sync.WaitGroup
			if model == "silent" {
				leaving.Go(func() {
					select {
					case <-b.arrived:
						hangUp()
					case <-ctx.Done():
					}
				})
			}
			body := fmt.Sprintf(`{"model":%q,"stream":%t,"messages":[{"role":"user","content":"A planted prompt."}]}`, model, stream)
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, p.url+"/v1/chat/completions", strings.NewReader(body))
			req.Header.Set("Authorization", fmt.Sprint("Bearer planted-", i))
			if resp, err := http.DefaultClient.Do(req); err == nil {
				_, _ = io.Copy(io.Discard, resp.Body) // Some are meant to break.
				resp.Body.Close()
			}
			hangUp()
			leaving.Wait()
			b.calls++
		}
	}
}

func (b *billed) stop(p *process) {
	b.Helper()
	_ = p.Process.Signal(syscall.SIGTERM)
	if err := p.Wait(); err != nil {
		b.Errorf("the gateway ended with %v", err)
	}
}

// command runs weir usage over all history, and returns its standard output and its standard error.
func (b *billed) command(args ...string) (out, warnings string, err error) {
	cmd := exec.Command(binary, append([]string{"usage", "--since", allHistory}, args...)...)
	cmd.Dir = b.dir
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	return string(stdout), stderr.String(), err
}

func (b *billed) saved() string {
	out, _, _ := b.command("--by", "day,client,route", "--format", "json")
	return out
}

func served(p *process) string {
	_, report := send(p.url+"/usage?by=day,client,route&since="+allHistory, "", "Authorization", "Bearer root")
	return report
}

// awaitAllCalls returns the report once it has every call. The last may end after its caller has left.
func (b *billed) awaitAllCalls(ask func() string) (report string) {
	b.Helper()
	testenv.Eventually(b, "the history has every call", func() bool {
		report = ask()
		return gjson.Get(report, "total.calls").Int() >= b.calls
	})
	return report
}

// sums is what the history and the access log must agree on.
type sums struct {
	Calls     int64    `json:"calls"`
	Answered  int64    `json:"answered"`
	Abandoned int64    `json:"abandoned"`
	Input     int64    `json:"input_tokens"`
	Output    int64    `json:"output_tokens"`
	Cost      weir.USD `json:"cost"`
}

type usageEntry struct {
	sums
	Day, Client, Route string
	Time, Outcome      string // of a line of the access log
}

func (e usageEntry) group() [3]string { return [3]string{e.Day, e.Client, e.Route} }

func (b *billed) accessLog(names ...string) (text string) {
	for _, name := range names {
		contents, err := os.ReadFile(filepath.Join(b.dir, name))
		if err != nil {
			b.Fatal(err)
		}
		text += string(contents)
	}
	return text
}

// wantEqual checks a report against the sums of an access log.
func (b *billed) wantEqual(report, log string) {
	b.Helper()
	want := map[[3]string]sums{}
	for text := range strings.Lines(log) {
		var line usageEntry
		if err := json.Unmarshal([]byte(text), &line); err != nil || strings.Contains(text, "planted") {
			b.Fatal(err, text)
		}
		line.Day = line.Time[:len(time.DateOnly)]
		sum := want[line.group()]
		sum.Calls++
		switch line.Outcome {
		case "ok":
			sum.Answered++
		case "abandoned":
			sum.Abandoned++
		}
		sum.Input += line.Input
		sum.Output += line.Output
		sum.Cost += line.Cost
		want[line.group()] = sum
	}

	var parsed struct{ Rows []usageEntry }
	err := json.Unmarshal([]byte(report), &parsed)
	got := map[[3]string]sums{}
	for _, row := range parsed.Rows {
		got[row.group()] = row.sums
	}
	if lines := int64(strings.Count(log, "\n")); err != nil || lines != b.calls || !maps.Equal(got, want) {
		b.Errorf("%v; %d calls and %d lines\nthe history has %v\nthe log has     %v", err, b.calls, lines, got, want)
	}

	// The agreement is worth something only if the traffic was as mixed as it was meant to be.
	for _, kind := range []string{
		`#(model=="flaky")#|#(attempts>1)#|#(outcome=="ok")`,
		`#(model=="hedged")#|#(attempts>1)#|#(estimated==true)`,
		`#(route=="rescue")#|#(model=="plain")#|#(estimated==true)`,
		`#(model=="torn")#|#(outcome!="ok")#|#(cost>0)`,
		`#(outcome=="abandoned")#|#(cost>0)`,
		`#(unpriced==true)`,
	} {
		if !gjson.Get(log, ".."+kind).Exists() {
			b.Errorf("no call is like %s:\n%s", kind, log)
		}
	}
}

// Two gateways share a folder and a log. One is stopped, and the other killed once it has saved.
func TestUsageOnDiskEqualsTheAccessLog(t *testing.T) {
	t.Parallel()
	b := newBilled(t, t.TempDir(), twoClients)
	first := b.serve("access.log")
	second := b.serve("access.log")
	b.traffic(second)
	b.traffic(first)
	b.stop(first)
	b.awaitAllCalls(b.saved)
	testenv.Eventually(t, "the log has every call", func() bool { return int64(strings.Count(b.accessLog("access.log"), "\n")) == b.calls })
	second.kill()

	third := b.serve("access.log")
	b.traffic(third)
	live := b.awaitAllCalls(func() string { return served(third) })
	b.stop(third)
	b.wantEqual(live, b.accessLog("access.log"))
	b.wantEqual(b.saved(), b.accessLog("access.log"))

	damaged := time.Now().UTC().AddDate(0, 0, -2).Format(time.DateOnly) + ".json"
	write(t, b.dir, "weir-data/usage/"+damaged, `{"format":1,"ro`)
	table, warnings, err := b.command()
	if err == nil || !strings.Contains(warnings, damaged) || !strings.Contains(table, "équipe") {
		t.Errorf("with a damaged file: %v\n%s%s", err, table, warnings)
	}
}

// Redis freezes while both replicas have calls, so their writes time out and are carried out later.
func TestUsageInRedisEqualsTheAccessLogs(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t, testenv.FreePort(t))
	b := newBilled(t, t.TempDir(), twoClients+fmt.Sprintf("redis: {url: %q}", redis.URL()))
	east := b.serve("east.log")
	west := b.serve("west.log")
	b.traffic(east)
	b.stop(east)
	east = b.serve("east.log")

	_ = redis.Signal(syscall.SIGSTOP)
	b.traffic(east)
	b.traffic(west)
	if status, reply := send(east.url+"/usage", "", "Authorization", "Bearer root"); status != http.StatusServiceUnavailable {
		t.Errorf("without Redis: %d %s", status, reply)
	}
	testenv.Eventually(t, "a save has failed", func() bool {
		_, status := send(west.url+"/status", "", "Authorization", "Bearer root")
		return strings.Contains(status, "history is off")
	})
	_ = redis.Signal(syscall.SIGCONT)

	fromEast := b.awaitAllCalls(func() string { return served(east) })
	fromWest := b.awaitAllCalls(func() string { return served(west) })
	b.stop(east)
	b.stop(west)
	for _, report := range []string{fromEast, fromWest, b.saved()} {
		b.wantEqual(report, b.accessLog("east.log", "west.log"))
	}
	if _, err := os.Stat(filepath.Join(b.dir, "weir-data")); err == nil {
		t.Error("a gateway with Redis has written to data_dir")
	}
}

func TestUsageLeavesTheReleasesSpendAlone(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "weir-data"), os.DirFS("../internal/spend/disk/testdata/7a6dd3b")); err != nil {
		t.Fatal(err)
	}
	spend := func() []byte {
		contents, _ := os.ReadFile(filepath.Join(dir, "weir-data", "spend.db"))
		return contents
	}
	original := spend()
	b := newBilled(t, dir, twoClients)
	p := b.serve("access.log")
	b.traffic(p)
	b.stop(p)
	if len(original) == 0 || !slices.Equal(spend(), original) {
		t.Error("spend.db has changed")
	}

	// With a budget the gateway holds that file's lock, and the history is read all the same.
	newBilled(t, dir, "clients: {search: {key: k, budget: {usd: 1, per: month}}}")
	b.serve("access.log")
	b.wantEqual(b.saved(), b.accessLog("access.log"))
}

func TestAGatewayThatCannotWriteStillServes(t *testing.T) {
	t.Parallel()
	b := newBilled(t, t.TempDir(), "data_dir: weir.yaml/data")
	p := b.serve("-")
	if status, reply := p.chat("plain"); status != http.StatusOK {
		t.Error(status, reply)
	}
	b.stop(p)
	for _, says := range []string{"usage history is off", `msg="usage lost"`, `"outcome":"ok"`} {
		if !strings.Contains(p.said(), says) {
			t.Errorf("it has not said %s", says)
		}
	}
}

func TestAnAccessLogThatNobodyReadsEndsNothing(t *testing.T) {
	t.Parallel()
	b := newBilled(t, t.TempDir(), "")
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	reader.Close()
	defer writer.Close()
	p := &process{Cmd: exec.Command(binary, "serve", "--listen", "127.0.0.1:0", "--access-log", "-")}
	p.Dir = b.dir
	p.Stdout = writer
	p.Stderr = p
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	defer p.kill()
	p.listening(t).chat("plain")
	p.chat("plain")
	b.stop(p)
	if !strings.Contains(p.said(), `"access log lines dropped" lines=2`) {
		t.Error(p.said())
	}
}
