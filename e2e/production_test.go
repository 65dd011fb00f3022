//go:build unix

package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// Keys and prompts are planted, a provider echoes them in every way it can fail, and every output is searched.
func TestNothingSecretGetsOut(t *testing.T) {
	const providerKey, hostile = "sk-planted-provider-key", "<!channel><img src=x>"
	_, url := provide(t, weirtest.Config{Script: func(c weirtest.Call) weirtest.Fault {
		faults := map[string]weirtest.Fault{"a": weirtest.Status(400), "b": weirtest.Status(401), "c": weirtest.NoCredit(), "d": weirtest.ErrorAfter(1), hostile: weirtest.Status(503)}
		return faults[c.Model].WithError("", fmt.Sprint(c.Header, string(c.Body))).WithHeader("X-Echo", c.Header.Get("Authorization"))
	}})
	slack := newInbox(t)
	hooks := newInbox(t)
	traces := newInbox(t)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", traces.url)
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "100") // in milliseconds
	redis := testenv.StartRedis(t, testenv.FreePort(t), "--requirepass", "planted-password")
	p := serve(t, `
admin_key: planted-admin
redis: {url: "redis://:planted-password@127.0.0.1:%s"}
defaults: {retry: {base_delay: 1ms, max_throttled: 0}}
providers: {p: {base_url: %q, api_key: %s}}
models: {"*": {provider: p, price: {input: 1, output: 1}}}
clients: {team: {key: planted-client, budget: {usd: 5, per: day}}}
alerts: [{kind: slack, url: %s/planted}, {kind: webhook, url: %s/planted}, {kind: pagerduty, url: %[5]s, routing_key: routing}]
`, redis.Port, url, providerKey, slack.url, hooks.url)

	traceparent := "00-" + strings.Repeat("61", 16) + "-" + strings.Repeat("62", 8) + "-01"
	for _, model := range []string{"fine", "a", "b", "c", "d", hostile} {
		for _, stream := range []bool{false, true} {
			body := fmt.Sprintf(`{"model":%q,"stream":%t,"messages":[{"role":"user","content":"A planted prompt."}]}`, model, stream)
			_, reply := send(p.url+"/v1/chat/completions?key=planted-client", body, "Traceparent", traceparent)
			if strings.Contains(reply, providerKey) {
				t.Errorf("a client got the provider's key: %s", reply)
			}
		}
	}
	p.chat("fine", "Authorization", "Bearer planted-stranger")
	testenv.Eventually(t, "the alerts have come", func() bool {
		return strings.Contains(slack.String(), "channel") && strings.Contains(hooks.String(), "trigger")
	})
	// A gateway that is closing waits only briefly for its last spans to be taken.
	testenv.Eventually(t, "the spans have come", func() bool {
		return strings.Contains(traces.String(), "gen_ai.usage.input_tokens")
	})

	outputs := map[string]string{}
	for _, path := range []string{"/status", "/metrics", "/live"} {
		_, outputs[path] = send(p.url+path, "", "Authorization", "Bearer planted-admin")
	}
	_ = p.Process.Signal(syscall.SIGTERM)
	if err := p.Wait(); err != nil {
		t.Errorf("it ended with %v", err)
	}
	check := exec.Command(binary, "check")
	check.Dir = p.Dir
	settings, _ := check.CombinedOutput()
	outputs["check"] = string(settings)
	outputs["log"] = p.said()
	outputs["Slack"] = slack.String()
	outputs["hooks"] = hooks.String()
	outputs["traces"] = traces.String()
	outputs["Redis"] = redis.Command("-a", "planted-password", "eval", `local all = {} for _, k in ipairs(redis.call('keys', '*')) do
		all[#all + 1] = {k, redis.call('type', k).ok == 'hash' and redis.call('hgetall', k) or redis.call('zrange', k, 0, -1)} end return all`, "0")
	for name, output := range outputs {
		if found := regexp.MustCompile(`.{0,80}planted.{0,40}`).FindString(output); found != "" || len(output) < 300 {
			t.Errorf("%s, of %d bytes, has %q", name, len(output), found)
		}
	}
	if strings.Contains(outputs["Slack"], "<") || strings.Contains(outputs["Slack"], `\u003c`) {
		t.Errorf("Slack was sent markup: %s", outputs["Slack"])
	}
	if !strings.Contains(outputs["traces"], "gen_ai.usage.input_tokens") || !strings.Contains(outputs["traces"], strings.Repeat("a", 16)) {
		t.Error("the spans lack their attributes, or the caller's trace")
	}
	t.Run("promtool", func(t *testing.T) {
		testenv.Need(t, "promtool")
		lint := exec.Command("promtool", "check", "metrics")
		lint.Stdin = strings.NewReader(outputs["/metrics"])
		for _, cmd := range []*exec.Cmd{lint, exec.Command("promtool", "check", "rules", "../deploy/alerts.yml"), exec.Command("promtool", "test", "rules", "../deploy/alerts_test.yml")} {
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		}
		rules, _ := fs.ReadFile(os.DirFS(".."), "deploy/alerts.yml")
		for _, name := range regexp.MustCompile(`weir_\w+`).FindAllString(string(rules), -1) {
			if !strings.Contains(outputs["/metrics"], name) && name != "weir_unpriced_tokens_total" {
				t.Errorf("a rule uses %s, which is not exported", name)
			}
		}
	})
}

func TestSpendSurvivesAKill(t *testing.T) {
	t.Parallel()
	_, url := provide(t, weirtest.Config{})
	p := serve(t, `
admin_key: root
providers: {p: {base_url: %q}}
models: {m: {provider: p, max_tokens: 20, price: {input: 0, output: 10000}}}
clients: {team: {key: k, budget: {usd: 1, per: month}}}`, url)
	for range 6 {
		p.chat("m", "Authorization", "k")
	}
	testenv.Eventually(t, "the total is on disk", func() bool {
		file, _ := os.ReadFile(filepath.Join(p.Dir, "weir-data", "spend.db"))
		return strings.Contains(string(file), "team96000000000")
	})
	// The total is in the file a moment before its transaction is committed.
	testenv.Eventually(t, "the total is committed", func() bool { return spentInCopyOf(t, p.Dir) == "0.96" })
	p.kill()
	p = start(t, p.Dir, "serve", "--listen", "127.0.0.1:0").listening(t)
	_, status := send(p.url+"/status", "", "Authorization", "root")
	code, reply := p.chat("m", "Authorization", "k")
	if code != http.StatusTooManyRequests || gjson.Get(status, "clients.0.budget.spent").Raw != "0.96" {
		t.Errorf("%d %s\n%s", code, reply, status)
	}
}

// spentInCopyOf returns the first client's spend as a gateway finds it in a copy of dir. The gateway
// that runs in dir keeps its file locked.
func spentInCopyOf(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	if err := os.CopyFS(copied, os.DirFS(dir)); err != nil {
		t.Fatal(err)
	}
	p := start(t, copied, "serve", "--listen", "127.0.0.1:0").listening(t)
	defer p.kill()
	_, status := send(p.url+"/status", "", "Authorization", "root")
	return gjson.Get(status, "clients.0.budget.spent").Raw
}

func TestTLSAndHangup(t *testing.T) {
	t.Parallel()
	_, url := provide(t, weirtest.Config{TokensPerSecond: 500})
	source := httptest.NewUnstartedServer(nil)
	source.EnableHTTP2 = true
	source.StartTLS()
	defer source.Close()
	dir := t.TempDir()
	key, _ := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	write(t, dir, "cert.pem", "%s", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}))
	write(t, dir, "key.pem", "%s", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	write(t, dir, "weir.yaml", "{tls: {cert_file: cert.pem, key_file: key.pem}, providers: {p: {base_url: %q}}, models: {m: {provider: p}}}", url)
	p := start(t, dir, "serve", "--listen", "127.0.0.1:0").listening(t)
	_ = p.Process.Signal(syscall.SIGHUP)
	testenv.Eventually(t, "it has reloaded", func() bool { return strings.Contains(p.said(), "reloaded") })
	said, err := openAIGo(t, ask{url: p.url, http: source.Client(), stream: true})
	if said != weirtest.Text(16) || err != nil || !strings.HasPrefix(p.url, "https") {
		t.Errorf("%s: %q, %v", p.url, said, err)
	}
}

func TestSendTestAlert(t *testing.T) {
	t.Parallel()
	in := newInbox(t)
	dir := t.TempDir()
	write(t, dir, "weir.yaml", `{providers: {p: {base_url: %q}}, models: {m: {provider: p}},
  alerts: [{kind: pagerduty, url: %[1]q, routing_key: r}, {kind: slack, url: "http://127.0.0.1:%s/planted"}]}`, in.url, testenv.FreePort(t))
	p := start(t, dir, "check", "--send-test-alert")
	err := p.Wait()
	if said := p.said(); err == nil || !strings.Contains(said, "alerts.0 (pagerduty): delivered") || !strings.Contains(said, "alerts.1 (slack): dial") ||
		strings.Contains(said, "planted") || !strings.Contains(in.String(), `"resolve"`) {
		t.Errorf("%v: %s\n%s", err, said, in)
	}
}
