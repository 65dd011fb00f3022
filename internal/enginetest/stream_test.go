package enginetest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func paced(f weirtest.Fault) *weirtest.Provider {
	return weirtest.New(weirtest.Config{Script: weirtest.Always(f), OutputTokens: 60, TokensPerSecond: 50})
}

func breaks(n int) map[string]weirtest.Fault {
	return map[string]weirtest.Fault{
		"reset":     weirtest.ResetAfter(n),
		"torn":      weirtest.TearAfter(n),
		"clean end": weirtest.EndAfter(n),
		"error":     weirtest.ErrorAfter(n),
		"silence":   weirtest.StallAfter(n, 0),
		"pings":     weirtest.StallAfter(n, second),
	}
}

func TestABrokenStreamNeverLooksWhole(t *testing.T) {
	faults := breaks(40)
	faults["drip"] = weirtest.Drip(2 * second)
	for name, fault := range faults {
		for path, body := range map[string]string{
			ChatPath:            Streamed,
			"/tools" + ChatPath: With(Streamed, `"tools":[{"type":"function","function":{"name":"f"}}]`),
			"/v1/responses":     `{"model":"chat","stream":true,"input":"Hi"}`,
		} {
			Virtual(t, name+path, func(t *testing.T) {
				r := NewRig(t, Watchful(), paced(fault), Healthy())
				got := Do(r, Request(t.Context(), path, body))
				if e, ok := errors.AsType[*weir.StreamError](got.Err); !ok || e.Model != "a" {
					t.Fatalf("the error is %v", got.Err)
				}
				events := strings.Split(strings.TrimSpace(got.Body), "\n\n")
				Between(t, "events", len(events), 30, 60)
				Equal(t, "ends in an error", strings.Contains(events[len(events)-1], `"error":{`), true)
				Equal(t, "[DONE]", strings.Contains(got.Body, "[DONE]"), false)
				Equal(t, "sent", r.Hosts(), "a")
				Between(t, "took", got.Took, 0, minute)
				Equal(t, "counted as a failure", r.EventsOf(weir.EventCall)[0].Verdict != weir.OK, true)
			})
		}
	}
}

func TestFailoverBeforeContentIsUnseen(t *testing.T) {
	faults := breaks(0)
	faults["no headers"] = weirtest.BlackHole()
	for name, fault := range faults {
		Virtual(t, name, func(t *testing.T) {
			r := NewRig(t, Watchful(), paced(fault), SSE(GoodStream))
			got := r.Chat(Streamed)
			got.Want(t, 200, "X-Weir-Model", "b")
			Equal(t, "body", got.Body, GoodStream)
			Between(t, "took", got.Took, 0, 5*second)
		})
	}
	Virtual(t, "if all fail, the status is a real one", func(t *testing.T) {
		broke := SSE("event: response.created\ndata: {\"type\":\"response.created\"}\n\n" +
			"event: error\ndata: {\"type\":\"error\",\"error\":{\"code\":\"insufficient_quota\",\"message\":\"Top up.\"}}\n\n")
		r := NewRig(t, Watchful(), broke, broke)
		got := Do(r, Request(t.Context(), "/v1/responses", `{"model":"chat","stream":true}`))
		got.Want(t, 429, "Content-Type", "application/json")
		Equal(t, "the provider's words", strings.Contains(got.Body, "Top up."), true)
		Equal(t, "sent", r.Hosts(), "ab")
	})
	Virtual(t, "the last model may think for long", func(t *testing.T) {
		thinker := weirtest.New(weirtest.Config{FirstToken: 8 * minute})
		NewRig(t, weir.Policy{}, thinker).Chat(Streamed).Want(t, 200, "X-Weir-Attempts", "1")
		Equal(t, "with a fallback, took", NewRig(t, weir.Policy{}, thinker, Healthy()).Chat(Streamed).Took, 5*minute)
	})
}

func TestHarmlessOddities(t *testing.T) {
	for name, body := range map[string]string{
		"no [DONE]":          RoleChunk + WordChunk + FinishChunk,
		"no last blank line": strings.TrimSpace(GoodStream),
		"CRLF":               strings.ReplaceAll(GoodStream, "\n", "\r\n"),
		"comments":           ": processing\n\n" + RoleChunk + ":\n\n" + WordChunk + ": ping\n" + FinishChunk,
		"an empty answer":    RoleChunk + Chunk(`{}`, `"content_filter"`) + "data: [DONE]\n\n",
		"a long preamble":    strings.Repeat(": "+strings.Repeat("x", 1<<20)+"\n\n", 5) + GoodStream,
		"a huge event":       RoleChunk + Chunk(`{"content":"`+strings.Repeat("x", 6<<20)+`"}`, "null") + GoodStream,
		"not streamed":       `{"choices":[{"message":{"content":"Yes."},"finish_reason":"stop"}]}`,
	} {
		Virtual(t, name, func(t *testing.T) {
			trickle := RoundTripFunc(func(req *http.Request) (*http.Response, error) {
				resp, err := SSE(body)(req)
				if len(body) < 1<<20 {
					resp.Body = io.NopCloser(iotest.OneByteReader(resp.Body))
				}
				return resp, err
			})
			for _, a := range []RoundTripFunc{SSE(body), trickle} {
				got := NewRig(t, Watchful(), a).Chat(Streamed)
				got.Want(t, 200, "X-Weir-Attempts", "1")
				Equal(t, "bytes unchanged", got.Body == body, true)
			}
		})
	}
	Virtual(t, "gzip", func(t *testing.T) {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = io.WriteString(w, GoodStream)
		w.Close()
		got := NewRig(t, Watchful(), SSE(packed.String(), "Content-Encoding", "gzip")).Chat(Streamed)
		got.Want(t, 200, "Content-Encoding", "")
		Equal(t, "body", got.Body, GoodStream)
	})
	Virtual(t, "a body left open after [DONE]", func(t *testing.T) {
		got := NewRig(t, Watchful(), RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := SSE("")(req)
			pr, pw := io.Pipe()
			resp.Body = pr
			go func() {
				_, _ = io.WriteString(pw, GoodStream)
				<-req.Context().Done()
				pw.CloseWithError(req.Context().Err())
			}()
			return resp, err
		})).Chat(Streamed)
		got.Want(t, 200)
		Equal(t, "took", got.Took, second)
	})
}

func TestWhatAnSDKWouldMisread(t *testing.T) {
	last := Chunk(`{"content":"No."}`, `"stop"`)
	for _, end := range []string{"", "\n", "\r\n"} {
		Virtual(t, "a last event gets its blank line", func(t *testing.T) {
			Equal(t, "body", NewRig(t, Watchful(), SSE(WordChunk+strings.TrimSpace(last)+end)).Chat(Streamed).Body, WordChunk+last)
		})
	}
	whole := Canned(200, `{"choices":[{"message":{"content":"Yes."},"finish_reason":"stop"}]}`)
	Virtual(t, "plain JSON is no stream", func(t *testing.T) {
		alone := NewRig(t, Watchful(), whole).Chat(Streamed, "X-Stainless-Lang", "python")
		alone.Want(t, 400, "X-Weir-Reason", "unsupported_request", "X-Weir-Attempts", "1")
		NewRig(t, Watchful(), whole, Healthy()).Chat(Streamed, "X-Stainless-Lang", "python").Want(t, 200, "X-Weir-Model", "b")
	})
	Virtual(t, "but answers a call that asked for none, whatever its type", func(t *testing.T) {
		NewRig(t, Watchful(), SSE(`{"choices":[{"message":{"content":"Yes."}}]}`)).Chat(Plain, "X-Stainless-Lang", "python").Want(t, 200)
	})
	Virtual(t, "nor does a fallback bring it to anyone", func(t *testing.T) {
		NewRig(t, Watchful(), Faulty(weirtest.Status(503)), whole).Chat(Streamed).Want(t, 503, "X-Weir-Model", "a")
	})
}

func TestRelayIsLiveAndPatientWithTheReader(t *testing.T) {
	Virtual(t, "slow reader", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Timeouts: weir.Timeouts{Idle: new(2 * second)}}, weirtest.New(weirtest.Config{TokensPerSecond: 1}))
		resp, _ := r.RoundTrip(Request(t.Context(), ChatPath, Streamed))
		defer resp.Body.Close()
		buf := make([]byte, 4096)
		n, _ := resp.Body.Read(buf)
		Equal(t, "the first piece", Reply{Body: string(buf[:n])}.Text(), "1")
		Equal(t, "came after", time.Since(r.Began), 0)

		time.Sleep(minute)
		rest, err := io.ReadAll(resp.Body)
		Equal(t, "whole", Reply{Status: 200, Body: string(rest), Err: err}.Whole(), true)
	})
}

func TestAnEventPastTheLimit(t *testing.T) {
	Virtual(t, "is an error", func(t *testing.T) {
		c := Pair(weir.Policy{}, 1)
		c.MaxReply = 1 << 16
		huge := Chunk(`{"content":"`+strings.Repeat("x", 1<<20)+`"}`, "null")
		got := RigFor(t, c, SSE(WordChunk+huge+FinishChunk)).Chat(Streamed)
		Equal(t, "names the limit", got.Err != nil && strings.Contains(got.Body, "max_reply"), true)
		RigFor(t, c, Canned(200, huge)).Chat(Plain).Want(t, 502, "X-Weir-Attempts", "1")
	})
}

func TestAJobInTheBackgroundIsStartedOnce(t *testing.T) {
	const job = `{"model":"chat","stream":true,"background":true,"input":"Hi"}`
	Virtual(t, "its id reaches the caller before a cut, even where streams are held", func(t *testing.T) {
		c := Pair(Watchful(), 2)
		c.Routes["chat"] = weir.Route{Models: []string{"a", "b"}, Stream: "whole"}
		r := RigFor(t, c, SSE(`data: {"type":"response.created","response":{"id":"resp_1"}}`+"\n\n"), Healthy())
		got := Do(r, Request(t.Context(), "/v1/responses", job))
		Equal(t, "the id, then an error", strings.Contains(got.Body, "resp_1") && got.Err != nil, true)
		Equal(t, "sent", r.Hosts(), "a")
	})
	Virtual(t, "it is not hedged", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Hedge: weir.Hedge{After: new(second)}, Deadline: new(minute)}, Faulty(weirtest.BlackHole()))
		Do(r, Request(t.Context(), "/v1/responses", job)).Want(t, 504)
		Equal(t, "sent", r.Hosts(), "a")
	})
}
