package weirtest_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/weirtest"
)

func TestFaults(t *testing.T) {
	const patience = 59500 * time.Millisecond
	gaveUp := context.DeadlineExceeded
	for _, c := range []struct {
		name   string
		fault  weirtest.Fault
		status int
		text   string
		suffix string // of the stream
		err    error
		took   time.Duration
		whole  bool
	}{
		{"none", weirtest.Fault{}, 200, "1 2 3 4 5.", "[DONE]\n\n", nil, 5 * time.Second, true},
		{"status", weirtest.Status(529).WithError("busy", "Busy."), 529, "", `"code":"busy"}}`, nil, 0, false},
		{"no credit", weirtest.NoCredit(), 429, "", `"code":"insufficient_quota"}}`, nil, 0, false},
		{"drop", weirtest.Drop(), 0, "", "", syscall.ECONNRESET, 0, false},
		{"black hole", weirtest.BlackHole(), 0, "", "", gaveUp, patience, false},
		{"early error", weirtest.ErrorAfter(0), 200, "", `"code":"server_error"}}` + "\n\n", nil, time.Second, false},
		{"late error", weirtest.ErrorAfter(2), 200, "1 2", `"code":"server_error"}}` + "\n\n", nil, 3 * time.Second, false},
		{"reset", weirtest.ResetAfter(2), 200, "1 2", "null}]}\n\n", syscall.ECONNRESET, 3 * time.Second, false},
		{"tear", weirtest.TearAfter(2), 200, "1 2", `"model":"m"`, nil, 3 * time.Second, false},
		{"end", weirtest.EndAfter(2), 200, "1 2", "null}]}\n\n", nil, 3 * time.Second, false},
		{"end past the content", weirtest.EndAfter(99), 200, "1 2 3 4 5.", "null}]}\n\n", nil, 5 * time.Second, false},
		{"stall", weirtest.StallAfter(2, 0), 200, "1 2", "null}]}\n\n", gaveUp, patience, false},
		{"keep-alive", weirtest.StallAfter(2, 20*time.Second), 200, "1 2", "}\n\n: keep-alive\n\n: keep-alive\n\n", gaveUp, patience, false},
		{"drip", weirtest.Drip(10 * time.Second), 200, "1 2 3 4 5.", "[DONE]\n\n", nil, 41 * time.Second, true},
		{"no done", weirtest.NoDone(), 200, "1 2 3 4 5.", `"stop"}]}` + "\n\n", nil, 5 * time.Second, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p := weirtest.New(paced())
				p.SetScript(weirtest.Always(c.fault))
				for _, body := range []string{streamed, plain} {
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					r := do(p, post(ctx, chatPath, body))
					cancel()
					equal(t, "status", r.status, c.status)
					equal(t, "time", r.took, c.took)
					if !errors.Is(r.err, c.err) {
						t.Errorf("error: got %v, want %v", r.err, c.err)
					}
					if body == plain {
						equal(t, "unstreamed reply is whole", gjson.Valid(r.body) && r.get("usage") != "", c.whole)
						continue
					}
					equal(t, "text", r.joined("choices.0.delta.content"), c.text)
					if !strings.HasSuffix(r.body, c.suffix) {
						t.Errorf("stream %q does not end in %q", r.body, c.suffix)
					}
				}
				s, want := p.Stats(), [3]int{0, 2, 0}
				if c.whole {
					want = [3]int{2, 0, 0}
				}
				equal(t, "answered, faulted, in flight", [3]int{s.Answered, s.Faulted, s.InFlight}, want)
			})
		})
	}
}

func TestWithHeaderLeavesTheOriginalAlone(t *testing.T) {
	short := weirtest.Status(429).WithHeader("Retry-After", "1")
	long := short.WithHeader("Retry-After", "60")
	p := weirtest.New(weirtest.Config{Script: weirtest.Always(short).First(1).Or(weirtest.Always(long))})
	equal(t, "first", chat(t, p, plain).header.Get("Retry-After"), "1")
	equal(t, "second", chat(t, p, plain).header.Get("Retry-After"), "60")
}

func TestScriptsCountFromWhenTheyAreSet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := weirtest.New(weirtest.Config{})
		for range 2 {
			p.SetScript(weirtest.Always(weirtest.Status(500)).First(1).Or(weirtest.Always(weirtest.Status(503)).During(2*time.Second, 4*time.Second)))
			for _, want := range []int{500, 200, 503, 503, 200} {
				equal(t, "status", chat(t, p, plain).status, want)
				time.Sleep(time.Second)
			}
		}
		p.SetScript(nil)
		equal(t, "mended", chat(t, p, plain).status, 200)
	})
}

func TestSharesAreIndependent(t *testing.T) {
	p := weirtest.New(weirtest.Config{
		Script: weirtest.Always(weirtest.Status(500)).Share(0.2, 1).Or(weirtest.Always(weirtest.Status(503)).Share(0.5, 2)),
	})
	got := map[int]int{}
	for range 5000 {
		got[chat(t, p, plain).status]++
	}
	for status, want := range map[int]int{500: 1000, 503: 2000, 200: 2000} {
		if got[status] < want-100 || got[status] > want+100 {
			t.Errorf("%d calls got %d, want about %d", got[status], status, want)
		}
	}
}

func TestOverASocket(t *testing.T) {
	p := weirtest.New(weirtest.Config{OutputTokens: 3})
	server := httptest.NewServer(p)
	defer server.Close() // waits for the stalled handler
	request := func(f weirtest.Fault) *http.Request {
		p.SetScript(weirtest.Always(f))
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/v1"+chatPath, strings.NewReader(streamed))
		return r
	}
	transport := server.Client().Transport

	r := do(transport, request(weirtest.Fault{}))
	equal(t, "whole text", r.joined("choices.0.delta.content"), "1 2 3.")
	equal(t, "whole error", r.err, nil)
	r = do(transport, request(weirtest.ResetAfter(2)))
	equal(t, "cut text", r.joined("choices.0.delta.content"), "1 2")
	equal(t, "cut error", r.err, io.ErrUnexpectedEOF)
	if r = do(transport, request(weirtest.Drop())); r.err == nil || r.status != 0 {
		t.Errorf("a dropped call gave %+v", r)
	}

	resp, err := transport.RoundTrip(request(weirtest.StallAfter(0, 0)))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if _, err := resp.Body.Read(make([]byte, 1)); err != nil {
		t.Errorf("the start of a stalled stream: %v", err)
	}
}
