package responses

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/ir"
)

// answer streams an answer to a request, and returns the response.
func answer(t *testing.T, request string, m memory) gjson.Result {
	t.Helper()
	_, replier := mustDecode(t, request, m)
	events, err := relay(replier, lastEvent("completed", wholeMessage))
	if err != nil {
		t.Fatal(err)
	}
	return gjson.Get(events, "@reverse.0.response")
}

func mustRecall(t *testing.T, body string, m memory) string {
	t.Helper()
	recalled, changed := Format{}.Recall([]byte(body), m)
	if !changed || bytes.Contains(recalled, []byte(mark)) {
		t.Fatalf("%s became %s", body, recalled)
	}
	return string(recalled)
}

func TestRecallFollowsAChainOfResponses(t *testing.T) {
	m := memory{}
	request := `{"instructions":"Be brief.","input":"0"}`
	for turn := range 2 {
		previous := answer(t, request, m).Get("id").Raw
		request = mustRecall(t, fmt.Sprintf(`{"previous_response_id":%s,"input":"%d"}`, previous, turn+1), m)
	}
	checkPaths(t, request, map[string]string{
		"input.#.role":                  `["user","assistant","user","assistant","user"]`,
		`input.#(role="user")#.content`: `["0","1","2"]`,
		"instructions":                  "",
	})
}

func TestRecallWritesOutItems(t *testing.T) {
	m := memory{}
	item := answer(t, `{"input":"Hi"}`, m).Get("output.0")
	request := fmt.Sprintf(`{"input":[{"type":"item_reference","id":%s}, %s, {"id":"msg_1"}]}`, item.Get("id").Raw, item.Raw)
	checkPaths(t, mustRecall(t, request, m), map[string]string{
		"input.#.content.0.text": `["Hello","Hello"]`,
		"input.#.id":             `["msg_1"]`,
	})
}

func TestRecallLeavesWhatItDoesNotHave(t *testing.T) {
	m := memory{}
	unstored := answer(t, `{"input":"Hi","store":false}`, m)
	for _, body := range []string{
		`{"previous_response_id":` + unstored.Get("id").Raw + `}`,
		`{"input":[{"id":` + unstored.Get("output.0.id").Raw + `}]}`,
		`{"input":"What is ` + mark + `?"}`,
	} {
		if recalled, changed := (Format{}).Recall([]byte(body), m); changed {
			t.Errorf("%s became %s", body, recalled)
		}
	}
}

func TestRecallIsBounded(t *testing.T) {
	id := newID("msg")
	m := memory{id: []byte(`{"content":"` + strings.Repeat("a", ir.MaxHeld/2) + `"}`)}
	recalled, _ := Format{}.Recall(fmt.Appendf(nil, `{"input":[{"id":%q},{"id":%[1]q},{"id":%[1]q}]}`, id), m)
	if len(recalled) > ir.MaxHeld {
		t.Errorf("it grew to %d bytes", len(recalled))
	}
}

func TestUnseal(t *testing.T) {
	for _, c := range []struct{ body, want, field string }{
		{
			`{ "input": [ {"type":"reasoning"}, {"id":"msg_1", "role":"assistant"} , {"id":"rs_1"}, {"id":"msg_2"} ], "a": 1 }`,
			`{ "input": [ {"role":"assistant"}, {"id":"msg_2"} ], "a": 1 }`, "input: reasoning",
		},
		{`{"input":[{"type":"function_call","id":"fc_1"}]}`, `{"input":[{"type":"function_call"}]}`, "input.id"},
		{`{"input":[{"type":"mcp_call","id":"mcp_1"}]}`, `{"input":[{"type":"mcp_call","id":"mcp_1"}]}`, ""},
		{`{"input":"Hi"}`, `{"input":"Hi"}`, ""},
	} {
		got, field := Format{}.Unseal([]byte(c.body), nil)
		if string(got) != c.want || field != c.field {
			t.Errorf("got %s and %q, want %s and %q", got, field, c.want, c.field)
		}
	}
}

func FuzzEdits(f *testing.F) {
	f.Add(`{"previous_response_id":"a_weir_","input":[{"id":"a_weir_"},{"id":"b_weir_","role":"user"},{"id":"rs_1"}]}`)
	m := memory{"a_weir_": []byte(wholeMessage)}
	f.Fuzz(func(t *testing.T, body string) {
		if !gjson.Valid(body) {
			return
		}
		recalled, _ := Format{}.Recall([]byte(body), m)
		checkPaths(t, string(recalled), nil)
		unsealed, _ := Format{}.Unseal([]byte(body), nil)
		checkPaths(t, string(unsealed), nil)
	})
}
