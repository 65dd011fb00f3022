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
	const patience = 59500 * time.Millisecond // No part of a reply is due at this moment.
	gaveUp := context.DeadlineExceeded
	for _, c := range []struct {
		name   string
		fault  weirtest.Fault
		status int    // zero if no headers come
		text   string // of the stream
		suffix string // of the stream
		err    error
		took   time.Duration
		whole  bool // whether the provider counts the call as answered
	}{
		{
			name:   "none",
			fault:  weirtest.Fault{},
			status: 200,
			text:   "1 2 3 4 5.",
			suffix: "[DONE]\n\n",
			took:   5 * time.Second,
			whole:  true,
		},
		{
			name:   "status",
			fault:  weirtest.Status(529).WithError("busy", "Busy."),
			status: 529,
			suffix: `"code":"busy"}}`,
		},
		{name: "no credit", fault: weirtest.NoCredit(), status: 429, suffix: `"code":"insufficient_quota"}}`},
		{name: "drop", fault: weirtest.Drop(), err: syscall.ECONNRESET},
		{name: "black hole", fault: weirtest.BlackHole(), err: gaveUp, took: patience},
		{
			name:   "early error",
			fault:  weirtest.ErrorAfter(0),
			status: 200,
			suffix: `"code":"server_error"}}` + "\n\n",
			took:   time.Second,
		},
		{
			name:   "late error",
			fault:  weirtest.ErrorAfter(2),
			status: 200,
			text:   "1 2",
			suffix: `"code":"server_error"}}` + "\n\n",
			took:   3 * time.Second,
		},
		{
			name:   "reset",
			fault:  weirtest.ResetAfter(2),
			status: 200,
			text:   "1 2",
			suffix: "null}]}\n\n",
			err:    syscall.ECONNRESET,
			took:   3 * time.Second,
		},
		{
			name:   "tear",
			fault:  weirtest.TearAfter(2),
			status: 200,
			text:   "1 2",
			suffix: `"model":"m"`,
			took:   3 * time.Second,
		},
		{
			name:   "end",
			fault:  weirtest.EndAfter(2),
			status: 200,
			text:   "1 2",
			suffix: "null}]}\n\n",
			took:   3 * time.Second,
		},
		{
			name:   "end past the content",
			fault:  weirtest.EndAfter(99),
			status: 200,
			text:   "1 2 3 4 5.",
			suffix: "null}]}\n\n",
			took:   5 * time.Second,
		},
		{
			name:   "stall",
			fault:  weirtest.StallAfter(2, 0),
			status: 200,
			text:   "1 2",
			suffix: "null}]}\n\n",
			err:    gaveUp,
			took:   patience,
		},
		{
			name:   "keep-alive",
			fault:  weirtest.StallAfter(2, 20*time.Second),
			status: 200,
			text:   "1 2",
			suffix: "}\n\n: keep-alive\n\n: keep-alive\n\n",
			err:    gaveUp,
			took:   patience,
		},
		{
			name:   "drip",
			fault:  weirtest.Drip(10 * time.Second),
			status: 200,
			text:   "1 2 3 4 5.",
			suffix: "[DONE]\n\n",
			took:   41 * time.Second,
			whole:  true,
		},
		{
			name:   "no done",
			fault:  weirtest.NoDone(),
			status: 200,
			text:   "1 2 3 4 5.",
			suffix: `"stop"}]}` + "\n\n",
			took:   5 * time.Second,
			whole:  true,
		},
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
				wantAnswered, wantFaulted := 0, 2
				if c.whole {
					wantAnswered, wantFaulted = 2, 0
				}
				stats := p.Stats()
				equal(t, "answered", stats.Answered, wantAnswered)
				equal(t, "faulted", stats.Faulted, wantFaulted)
				equal(t, "in flight", stats.InFlight, 0)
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
		first := weirtest.Always(weirtest.Status(500)).First(1)
		later := weirtest.Always(weirtest.Status(503)).During(2*time.Second, 4*time.Second)
		for range 2 {
			p.SetScript(first.Or(later))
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
		Script: weirtest.Always(weirtest.Status(500)).Share(0.2, 1).
			Or(weirtest.Always(weirtest.Status(503)).Share(0.5, 2)),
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
		url := server.URL + "/v1" + chatPath
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(streamed))
		return r
	}
	transport := server.Client().Transport

	r := do(transport, request(weirtest.Fault{}))
	equal(t, "whole text", r.joined("choices.0.delta.content"), "1 2 3.")
	equal(t, "whole error", r.err, nil)
	r = do(transport, request(weirtest.ResetAfter(2)))
	equal(t, "cut text", r.joined("choices.0.delta.content"), "1 2")
	equal(t, "cut error", r.err, io.ErrUnexpectedEOF)
	r = do(transport, request(weirtest.Drop()))
	if r.err == nil || r.status != 0 {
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
