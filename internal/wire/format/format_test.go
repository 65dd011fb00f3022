package format_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/formattest"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/responses"
)

func TestOwnErrors(t *testing.T) {
	const object = `{"message":"Full.","type":"rate_limit_error","param":null,"code":"queue_full"}`
	for _, tt := range []struct {
		got  []byte
		want string
	}{
		{chat.Endpoint().ErrorBody(429, "queue_full", "Full."), `{"error":` + object + `}`},
		{chat.Endpoint().ErrorEvent(429, "queue_full", "Full."), formattest.Data(`{"error":` + object + `}`)},
		{responses.Endpoint().ErrorEvent(429, "queue_full", "Full."), formattest.Typed("error", `,"code":"queue_full","message":"Full.","param":null,"sequence_number":0,"error":`+object)},
		{messages.Endpoint().ErrorBody(429, "queue_full", "Full."),
			`{"type":"error","error":{"code":"queue_full","details":{"error_code":"queue_full"},"message":"Full.","type":"rate_limit_error"}}`},
		{chat.Endpoint().FaultEvent(fault.Fault{Body: []byte("{\"error\":{\n\"message\":\"no\",\n\n\"more\":1}}")}), formattest.Data(`{"error":{"message":"no","more":1}}`)},
	} {
		if string(tt.got) != tt.want {
			t.Errorf("got %q, want %q", tt.got, tt.want)
		}
	}
}

func TestJudgeUsesItsHeaderAndRules(t *testing.T) {
	r := format.Request{Endpoint: responses.Endpoint()}
	j := r.NewJudge(http.Header{"Retry-After": {"7"}}, []fault.Rule{{Code: "odd", Verdict: fault.Throttled}})
	formattest.Follow(&j, formattest.Data(`{"error":{"message":"no","type":null,"param":null,"code":"odd"}}`))
	if f := j.Fault; f.Verdict != fault.Throttled || f.Wait != 7*time.Second || f.Status != 429 {
		t.Errorf("got %+v", f)
	}
}

func TestPassThroughIsNotEdited(t *testing.T) {
	c := formattest.EditCase{Edit: format.Edit{Model: "m"}, Body: "--multipart"}
	c.Check(t, format.PassThrough(chat.Format{}))
}
