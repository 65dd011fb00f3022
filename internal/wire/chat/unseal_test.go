package chat

import (
	"encoding/json"
	"testing"

	"github.com/weir/weir/internal/wire/ir"
)

var unsealCases = []struct{ vendor, message, want, field string }{
	{"", `{"role":"user", "content":"reasoning"}`, `{"role":"user", "content":"reasoning"}`, ""},
	{"", `{"reasoning":"a" , "reasoning_details":[] , "role":"assistant","reasoning_content":"a"}`, `{  "role":"assistant"}`, "reasoning"},
	{"", `{"tool_calls":[{"id":"a","extra_content":{}}]}`, `{"tool_calls":[{"id":"a"}]}`, "extra_content"},
	{
		"gemini", `{"tool_calls":[{"extra_content":{},"id":"a"},{"id":"b","extra_content":{}}]}`,
		`{"tool_calls":[{"id":"a","extra_content":` + unsigned + `},{"id":"b"}]}`, "extra_content",
	},
	{"gemini", `{"tool_calls":[{"id":"a"}]}`, `{"tool_calls":[{"id":"a","extra_content":` + unsigned + `}]}`, "extra_content"},
	{"", `{"content":[{"type":"thinking"},{"type":"text"}]}`, `{"content":[{"type":"text"}]}`, "content: thinking"},
	{"", `{"content":[{"type":"thinking"}]}`, `{"content":""}`, "content: thinking"},
	{"deepseek", `{"role":"assistant","reasoning_content":null}`, `{"role":"assistant","reasoning_content":""}`, "reasoning_content"},
	{"deepseek", `{"role":"assistant","reasoning_content":"a"}`, `{"role":"assistant","reasoning_content":"a"}`, ""},
}

func conversation(message string) []byte {
	return []byte(`{"reasoning":{}, "messages":[` + message + `]}`)
}

func TestUnseal(t *testing.T) {
	for _, c := range unsealCases {
		got, field := Format{}.Unseal(conversation(c.message), &ir.Target{Vendor: c.vendor})
		if string(got) != string(conversation(c.want)) || field != c.field {
			t.Errorf("%s for %q: got %s, naming %q", c.message, c.vendor, got, field)
		}
	}
}

func FuzzUnseal(f *testing.F) {
	for _, c := range unsealCases {
		f.Add(conversation(c.message), c.vendor)
	}
	f.Fuzz(func(t *testing.T, body []byte, vendor string) {
		to := &ir.Target{Vendor: vendor}
		got, _ := Format{}.Unseal(body, to)
		_, again := Format{}.Unseal(got, to)
		if json.Valid(body) && !json.Valid(got) || again != "" {
			t.Fatalf("gave %s, in which %q changes again", got, again)
		}
	})
}
