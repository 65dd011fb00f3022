// Package formattest holds what the tests of every wire format share.
package formattest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"testing"
	"time"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
)

// Now returns the time that the tests hand to a judge.
func Now() time.Time { return time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC) }

// MustRead reads a request that has to be valid.
func MustRead(t testing.TB, e format.Endpoint, body string) format.Request {
	t.Helper()
	r, err := e.Read([]byte(body))
	if err != nil {
		t.Fatalf("Read(%.200s): %v", body, err)
	}
	return r
}

// EditCase is a request's body, and what an edit should make of it.
type EditCase struct {
	Edit format.Edit
	Body string
	Want string // If it is empty, the body should stay as it is.
}

// Check applies the edit to a request for e.
func (c EditCase) Check(t *testing.T, e format.Endpoint) {
	t.Helper()
	r := MustRead(t, e, c.Body)
	onlyAsksUsage := c.Edit == format.Edit{AskUsage: true}
	if onlyAsksUsage && r.CanAskUsage() != (c.Want != "") {
		t.Errorf("%s: CanAskUsage is %v", c.Body, r.CanAskUsage())
	}
	want := cmp.Or(c.Want, c.Body)
	if got := rewrite(&r, c.Edit); string(got) != want || string(r.Body) != c.Body {
		t.Errorf("%s with %+v: got %s, want %s", c.Body, c.Edit, got, want)
	}
}

func rewrite(r *format.Request, e format.Edit) []byte { return bytes.Join(r.Rewrite(e), nil) }

// JudgeReply judges a whole reply to a call to e.
func JudgeReply(e format.Endpoint, body string) (format.Answer, fault.Fault) {
	r := format.Request{Endpoint: e}
	return r.JudgeReply(nil, []byte(body), Now(), nil)
}

// ErrorMessage returns the message that an SDK would find in an error body.
func ErrorMessage(t *testing.T, body []byte) string {
	t.Helper()
	var v struct{ Error struct{ Message any } }
	if err := json.Unmarshal(body, &v); err != nil || v.Error.Message == nil {
		t.Fatalf("%q is no error body: %v", body, err)
	}
	message, _ := v.Error.Message.(string)
	return message
}
