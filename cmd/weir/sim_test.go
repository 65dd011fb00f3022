package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/weirtest"
)

func TestSimServesUntilItsContextEnds(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r, w := io.Pipe()
	cmd := simCommand()
	cmd.SetOut(w)
	cmd.SetArgs(strings.Fields("--listen 127.0.0.1:0 --concurrency 1 --first-token 0s --fault stall=1"))
	go func() { w.CloseWithError(cmd.ExecuteContext(ctx)) }()

	out := bufio.NewReader(r)
	line, err := out.ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	_, base, _ := strings.Cut(strings.TrimSpace(line), " at ")
	const body = `{"model":"m","messages":[],"stream":true}`
	// The first call stalls, and holds the only slot until the command stops. So the second is refused
	// however late it comes.
	for _, want := range []int{200, 429} {
		resp, err := http.Post(base+"/chat/completions", "", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if resp.StatusCode != want {
			t.Errorf("status %d, want %d", resp.StatusCode, want)
		}
	}
	stop()
	summary, err := io.ReadAll(out)
	if err != nil || !strings.Contains(string(summary), "Calls: 2 (0 answered, 1 refused") {
		t.Errorf("ended with %q, %v", summary, err)
	}
}

func TestSimKeepsToItsRPM(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var flags simFlags
		cmd := &cobra.Command{}
		flags.declare(cmd)
		if err := cmd.ParseFlags([]string{"--rpm", "1"}); err != nil {
			t.Fatal(err)
		}
		config, err := flags.config()
		if err != nil {
			t.Fatal(err)
		}
		provider := weirtest.New(config)
		for _, want := range []int{200, 429} {
			body := strings.NewReader(`{"model":"m","messages":[]}`)
			w := httptest.NewRecorder()
			provider.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/chat/completions", body))
			if w.Code != want {
				t.Errorf("status %d, want %d", w.Code, want)
			}
		}
	})
}

func TestSimStandsInForACloud(t *testing.T) {
	var flags simFlags
	cmd := &cobra.Command{}
	flags.declare(cmd)
	if err := cmd.ParseFlags(strings.Fields("--cloud bedrock --token-lifetime 1m")); err != nil {
		t.Fatal(err)
	}
	config, err := flags.config()
	if err != nil {
		t.Fatal(err)
	}
	w := httptest.NewRecorder()
	weirtest.New(config).ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/credentials", nil))
	if !strings.Contains(w.Body.String(), "SecretAccessKey") {
		t.Errorf("got %d %s", w.Code, w.Body)
	}
}

func TestSimNamesBadFlags(t *testing.T) {
	for args, want := range map[string]string{
		"--rpm -1 --tail 2":     "--rpm must not be negative\n--tail must be from 0 to 1",
		"--spread NaN":          "--spread must be from 0 to 3",
		"--burst 5":             "--burst needs --rpm",
		"--window leaky":        `--window: "leaky" is not one of bucket, fixed, sliding`,
		"--cloud aws":           `--cloud: "aws" is not one of azure, bedrock, none, vertex`,
		"--token-lifetime 1ms":  "must be at least 1s\n--token-lifetime needs --cloud",
		"--hints loud":          `--hints: "loud"`,
		"--listen 127.0.0.1":    "missing port",
		"--listen :0":           "not a loopback address",
		"--fault 200":           `--fault 200: "200" is neither a status`,
		"--fault rest=2":        `"rest" is neither a status`,
		"--fault 503:20":        `"20" is not a share`,
		"--fault 503:NaN":       `"NaN" is not a share`,
		"--fault 503@40s-10s":   `"40s-10s" is not a span`,
		"--fault reset=-1":      `"-1" is not a number of tokens`,
		"--fault drip":          "as in drip=2s",
		"--fault 429=2":         "as in 429=2s",
		"--fault blackhole=10s": "blackhole takes no value",
	} {
		// With a context that has ended, a command that wrongly starts serving stops at once.
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		cmd := simCommand()
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		cmd.SetArgs(strings.Fields("--listen 127.0.0.1:0 " + args))
		if err := cmd.ExecuteContext(ended); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestParseScript(t *testing.T) {
	for spec, want := range map[string]weirtest.Fault{
		"503":          weirtest.Status(503),
		"503:0":        {},
		"503:1@0s-20s": weirtest.Status(503),
		"503@20s-1m":   {},
		"429=1500ms":   weirtest.Status(429).WithHeader("Retry-After", "2"),
		"no-credit":    weirtest.NoCredit(),
		"drop":         weirtest.Drop(),
		"blackhole":    weirtest.BlackHole(),
		"error":        weirtest.ErrorAfter(0),
		"reset=1":      weirtest.ResetAfter(1),
		"tear=2":       weirtest.TearAfter(2),
		"corrupt=2":    weirtest.CorruptAfter(2),
		"oversize=2":   weirtest.OversizeAfter(2),
		"end=3":        weirtest.EndAfter(3),
		"stall=4":      weirtest.StallAfter(4, 0),
		"keepalive=5":  weirtest.StallAfter(5, time.Second),
		"drip=2s":      weirtest.Drip(2 * time.Second),
		"no-done":      weirtest.NoDone(),
	} {
		script, err := parseScript(spec, 1)
		if err != nil {
			t.Errorf("%s: %v", spec, err)
			continue
		}
		got := script(weirtest.Call{Seq: 2, Elapsed: 10 * time.Second})
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", spec, got, want)
		}
	}
}

func TestToolCallFlags(t *testing.T) {
	got, err := parseToolCalls([]string{`run={"cmd":"a=b, c"}`})
	want := []weirtest.ToolCall{{Name: "run", Arguments: `{"cmd":"a=b, c"}`}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v", got, err)
	}
	for _, spec := range []string{"run", "={}", "run={", "run=[]"} {
		if _, err := parseToolCalls([]string{spec}); err == nil {
			t.Errorf("%s was taken", spec)
		}
	}
}
