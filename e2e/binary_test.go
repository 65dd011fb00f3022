package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

var binary string

// connectTimeout replaces the default of a few seconds, which a busy machine can miss even on loopback.
const connectTimeout = time.Minute

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "weir-e2e")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	stop := shutOffClouds(dir)
	defer stop()
	binary = filepath.Join(dir, "weir")
	build := exec.Command("go", "build", "-o", binary, "./cmd/weir")
	build.Dir = ".."
	if out, err := build.CombinedOutput(); err != nil {
		panic(string(out))
	}
	_ = os.Unsetenv("GOGC") // it is meant for the compiler, and would override the command's own setting
	m.Run()
}

// process is a run of the weir command, which ends with its test at the latest.
type process struct {
	*exec.Cmd
	url string

	mu     sync.Mutex // guards output
	output bytes.Buffer
}

func (p *process) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.Write(b)
}

func (p *process) said() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.output.String()
}

func start(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.Command(binary, args...)}
	p.Dir = dir
	p.Stdout = p
	p.Stderr = p
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		p.kill()
		if t.Failed() {
			said := p.said()
			t.Log(said[max(0, len(said)-3000):])
		}
	})
	return p
}

func (p *process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

// listening waits until the process says where it serves.
func (p *process) listening(t *testing.T) *process {
	t.Helper()
	testenv.Eventually(t, "weir listens", func() bool {
		_, rest, _ := strings.Cut(p.said(), "url=")
		url, _, whole := strings.Cut(rest, "/v1")
		p.url = url
		return whole
	})
	return p
}

func write(t *testing.T, dir, name, format string, args ...any) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), fmt.Appendf(nil, format, args...), 0o600); err != nil {
		t.Fatal(err)
	}
}

// serve starts a gateway with a configuration.
func serve(t *testing.T, format string, args ...any) *process {
	t.Helper()
	dir := t.TempDir()
	write(t, dir, "weir.yaml", format, args...)
	return start(t, dir, "serve", "--listen", "127.0.0.1:0").listening(t)
}

// send makes a request, a POST if it has a body, and returns the reply. The status is 0 if it broke.
func send(url, body string, header ...string) (status int, reply string) {
	req, _ := http.NewRequest(http.MethodGet, url, nil)
	if body != "" {
		req, _ = http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	}
	for i := 0; i < len(header); i += 2 {
		req.Header.Set(header[i], header[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	b, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err.Error()
	}
	return resp.StatusCode, string(b)
}

func (p *process) chat(model string, header ...string) (status int, reply string) {
	return send(p.url+"/v1/chat/completions", `{"model":"`+model+`","messages":[{"role":"user","content":"Hello."}]}`, header...)
}

func provide(t *testing.T, c weirtest.Config) (*weirtest.Provider, string) {
	provider := weirtest.New(c)
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	return provider, server.URL + "/v1"
}

// inbox keeps the bodies that are posted to it.
type inbox struct {
	url    string
	mu     sync.Mutex // guards bodies
	bodies strings.Builder
}

func newInbox(t *testing.T) *inbox {
	in := new(inbox)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		in.mu.Lock()
		defer in.mu.Unlock()
		_, _ = io.Copy(&in.bodies, r.Body)
	}))
	t.Cleanup(server.Close)
	in.url = server.URL
	return in
}

func (in *inbox) String() string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.bodies.String()
}
