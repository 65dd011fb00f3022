package formattest

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/frame"
)

// CheckInvariants checks what must hold of any text at all, taken as a stream, a whole reply, an error
// and a request of e's format. It is the body of each format's fuzz target.
func CheckInvariants(t *testing.T, e format.Endpoint, text string) {
	t.Helper()
	checkAsStream(t, e, text)
	if _, f := JudgeReply(e, text); f.Verdict != fault.OK && !json.Valid(f.Body) {
		t.Fatalf("JudgeReply gave %q", f.Body)
	}
	body := e.Reword(http.StatusBadGateway, []byte(text))
	if !json.Valid(body) || gjson.GetBytes(body, "error.message").String() == "" {
		t.Fatalf("Reword gave %q", body)
	}
	checkAsRequest(t, e, text)
}

func checkAsStream(t *testing.T, e format.Endpoint, text string) {
	j := NewJudge(e, 1)
	kinds := Follow(j, text)
	// Only a stream that has failed, or has said that it is failing, is cut with a body.
	failing := strings.Contains(kinds, "X") || j.Cut().Body != nil
	mayBeWhole := strings.ContainsAny(kinds, "fe") && !failing
	// Content after a finish reason may take the answer up again.
	mustBeWhole := mayBeWhole && strings.LastIndexAny(kinds, "fe") > strings.LastIndex(kinds, "c")
	if j.Complete() && !mayBeWhole || !j.Complete() && mustBeWhole {
		t.Fatalf("%s: Complete is %v", kinds, j.Complete())
	}
	u := j.Usage
	buckets := min(u.Input, u.CacheRead, u.CacheWrite1h, u.CacheWrite-u.CacheWrite1h, u.Reasoning, u.Output-u.Reasoning)
	if buckets < 0 || j.OutputBytes < 0 {
		t.Fatalf("got %+v", j.Answer)
	}

	// Whatever went wrong, it can be told in one block that reads as an error.
	event := e.FaultEvent(j.Cut())
	ev, n := new(frame.Scanner).Next(event)
	data := ev.Data
	if !e.NeedsEventEnd() {
		data = ev.Other // SDKs that read what is not a whole event are sent the error bare.
	}
	readable := n == len(event) && json.Valid(data) && bytes.Contains(data, []byte(`"error":{`))
	if !readable || Follow(NewJudge(e, 1), string(event)) != "X" {
		t.Fatalf("FaultEvent gave %q", event)
	}
}

func checkAsRequest(t *testing.T, e format.Endpoint, text string) {
	r, err := e.Read([]byte(text))
	if err != nil || !json.Valid(r.Body) {
		return
	}
	r.Opening()
	edited := rewrite(&r, format.Edit{Model: "m", Cap: 9, CapField: flat.MaxCompletionTokens, RenameCap: true})
	again, err := e.Read(edited)
	if err != nil || !json.Valid(edited) {
		t.Fatalf("rewritten as %s: %v", edited, err)
	}
	if capped := bytes.Equal(rewrite(&again, format.Edit{Cap: 8}), edited); !capped {
		t.Fatalf("rewritten as %s, which has no cap", edited)
	}
}
