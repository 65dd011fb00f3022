package enginetest

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/weirtest"
)

// Events of a chat stream, and a whole stream made of them.
const (
	RoleChunk   = `data: {"choices":[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}` + "\n\n"
	WordChunk   = `data: {"choices":[{"index":0,"delta":{"content":"Yes."},"finish_reason":null}]}` + "\n\n"
	FinishChunk = `data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}` + "\n\n"
	GoodStream  = RoleChunk + WordChunk + FinishChunk + "data: [DONE]\n\n"
)

// Chunk returns an event of a chat stream, given its delta and its finish reason as JSON.
func Chunk(delta, finish string) string {
	return `data: {"choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + finish + "}]}\n\n"
}

// RoundTripFunc is a function that stands in for a provider.
type RoundTripFunc func(*http.Request) (*http.Response, error)

// RoundTrip implements [http.RoundTripper].
func (f RoundTripFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// Canned answers every request alike, as JSON unless a header says otherwise.
func Canned(status int, body string, header ...string) RoundTripFunc {
	return func(*http.Request) (*http.Response, error) {
		h := http.Header{"Content-Type": {"application/json"}}
		for pair := range slices.Chunk(header, 2) {
			h.Set(pair[0], pair[1])
		}
		return &http.Response{
			StatusCode:    status,
			Header:        h,
			ContentLength: -1,
			Body:          io.NopCloser(strings.NewReader(body)),
		}, nil
	}
}

// SSE answers every request with the same event stream.
func SSE(body string, header ...string) RoundTripFunc {
	return Canned(http.StatusOK, body, append(header, "Content-Type", "text/event-stream")...)
}

// Until answers as first does for d from now, and then as a healthy provider.
func Until(d time.Duration, first http.RoundTripper) RoundTripFunc {
	end := time.Now().Add(d)
	then := Healthy()
	return func(r *http.Request) (*http.Response, error) {
		if time.Now().Before(end) {
			return first.RoundTrip(r)
		}
		return then.RoundTrip(r)
	}
}

// Healthy returns a provider that answers every call at once.
func Healthy() *weirtest.Provider { return weirtest.New(weirtest.Config{}) }

// Keyed returns a healthy provider that accepts only one key.
func Keyed(key string) *weirtest.Provider { return weirtest.New(weirtest.Config{Key: key}) }

// Faulty returns a provider that meets every call with the same fault.
func Faulty(f weirtest.Fault) *weirtest.Provider {
	return weirtest.New(weirtest.Config{Script: weirtest.Always(f)})
}

// FaultyAtFirst returns a provider that meets its first n calls with a fault, and answers the rest.
func FaultyAtFirst(n int, f weirtest.Fault) *weirtest.Provider {
	return weirtest.New(weirtest.Config{Script: weirtest.Always(f).First(n)})
}
