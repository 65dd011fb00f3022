package enginetest

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

// The path of a chat call, and two bodies for it that name the route "chat".
const (
	ChatPath = "/v1/chat/completions"
	Plain    = `{"model":"chat","messages":[{"role":"user","content":"Hello."}]}`
	Streamed = `{"model":"chat","stream":true,"messages":[{"role":"user","content":"Hello."}]}`
)

// Prompt returns the body of a chat call whose input is about that many tokens.
func Prompt(tokens int) string {
	return `{"model":"chat","messages":[{"role":"user","content":"` + strings.Repeat("abc ", tokens) + `"}]}`
}

// With returns a JSON object with further members at its start.
func With(body, members string) string { return "{" + members + "," + body[1:] }

// Named returns a body that names another model in place of "chat".
func Named(body, model string) string { return strings.Replace(body, `"chat"`, `"`+model+`"`, 1) }

// Request returns a POST request.
func Request(ctx context.Context, url, body string, header ...string) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return req
}

// Reply is what a caller saw.
type Reply struct {
	Status int
	Header http.Header
	Body   string        // as much as could be read
	Err    error         // from the round trip, or from reading the body
	Took   time.Duration // until the body was closed
}

// Do sends a request, and reads its reply to the end.
func Do(t http.RoundTripper, req *http.Request) Reply {
	began := time.Now()
	resp, err := t.RoundTrip(req)
	if err != nil {
		return Reply{Err: err, Took: time.Since(began)}
	}
	body, err := io.ReadAll(resp.Body)
	resp.Body.Close()
	return Reply{Status: resp.StatusCode, Header: resp.Header, Body: string(body), Err: err, Took: time.Since(began)}
}

// Model returns the model that the reply came from.
func (r Reply) Model() string { return r.Header.Get("X-Weir-Model") }

// Text returns the content of a chat answer, streamed or not.
func (r Reply) Text() string {
	var text strings.Builder
	for line := range strings.Lines(r.Body) {
		text.WriteString(gjson.Get(strings.TrimPrefix(line, "data:"), "choices.0.delta.content").Str)
	}
	text.WriteString(gjson.Get(r.Body, "choices.0.message.content").Str)
	return text.String()
}

// Whole reports whether a chat answer arrived in full. The providers end theirs with a full stop.
func (r Reply) Whole() bool {
	return r.Err == nil && r.Status == http.StatusOK && strings.HasSuffix(r.Text(), ".")
}

// Want ends the test unless the reply has this status and no error, and fails it unless the reply
// has these headers. An empty value stands for a header that is absent.
func (r Reply) Want(t *testing.T, status int, header ...string) {
	t.Helper()
	if r.Status != status || r.Err != nil {
		t.Fatalf("status %d and error %v, want %d: %.300s", r.Status, r.Err, status, r.Body)
	}
	for pair := range slices.Chunk(header, 2) {
		if got := r.Header.Get(pair[0]); got != pair[1] {
			t.Errorf("%s is %q, want %q", pair[0], got, pair[1])
		}
	}
}

// WantAllWhole ends the test at the first reply that is not whole.
func WantAllWhole(t *testing.T, replies []Reply) {
	t.Helper()
	for i, r := range replies {
		if !r.Whole() {
			t.Fatalf("call %d: status %d, error %v: %.300s", i, r.Status, r.Err, r.Body)
		}
	}
}

// Equal fails the test unless got is want.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Between fails the test unless got is from low to high, inclusive.
func Between[T int | float64 | time.Duration](t *testing.T, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

// Contains fails the test unless got contains every one of the parts.
func Contains(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%s lacks %q: %.600s", what, part, got)
		}
	}
}
