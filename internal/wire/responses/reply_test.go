package responses

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

var epoch = time.Unix(1, 0)

const (
	wholeMessage = `{"type":"message","content":[{"type":"output_text","text":"Hello"}]}`
	wholeThought = `{"type":"reasoning","summary":[{"type":"summary_text","text":"Hm"}]}`
	helloDelta   = `{"type":"response.output_text.delta","output_index":0,"delta":"Hello"}`
)

func wholeCall(name, arguments string) string {
	return fmt.Sprintf(`{"type":"function_call","call_id":"call_of_%s","name":%q,"arguments":%q}`, name, name, arguments)
}

func itemEvent(step string, index int, item string) string {
	return fmt.Sprintf(`{"type":"response.output_item.%s","output_index":%d,"item":%s}`, step, index, item)
}

func argumentsDelta(index int, delta string) string {
	return fmt.Sprintf(`{"type":"response.function_call_arguments.delta","output_index":%d,"delta":%q}`, index, delta)
}

func wholeResponse(status string, items ...string) string {
	return fmt.Sprintf(`{"status":%q,"output":[%s]}`, status, strings.Join(items, ","))
}

func lastEvent(status string, items ...string) string {
	return fmt.Sprintf(`{"type":"response.%s","response":%s}`, status, wholeResponse(status, items...))
}

// relay takes a model's events through the neutral form, and returns the caller's as a JSON array.
func relay(replier ir.Replier, events ...string) (string, error) {
	r := ir.NewRelay(Format{}.NewDecoder(), replier.NewEncoder(epoch), nil, 0)
	var b []byte
	var err error
	for _, data := range events {
		b, err = r.Append(b, []byte(data))
		if err != nil {
			return "", err
		}
	}
	if err := r.Sound(); err != nil {
		return "", err
	}
	return dataOf(r.Close(b, format.Usage{})), nil
}

func dataOf(stream []byte) string {
	var events []string
	for line := range strings.Lines(string(stream)) {
		if data, isData := strings.CutPrefix(line, "data: "); isData {
			events = append(events, strings.TrimSpace(data))
		}
	}
	return "[" + strings.Join(events, ",") + "]"
}

func mustRelay(t *testing.T, events ...string) string {
	t.Helper()
	_, replier := mustDecode(t, codexRequest, nil)
	got, err := relay(replier, events...)
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestCallsRegainTheirKind(t *testing.T) {
	items := []string{
		wholeThought, wholeMessage, wholeThought, wholeMessage, wholeCall("apply_patch", `{"input":"+a\n"}`),
		wholeCall("tool_search", `{"query":"q"}`), wholeCall("mcp__mail__send", `{"to":1}`),
	}
	want := map[string]string{
		"status":                  `"completed"`,
		"output.#.type":           `["message","custom_tool_call","tool_search_call","function_call"]`,
		"output.0.content.#.text": `["HelloHello"]`,
		"output.1.input":          `"+a\n"`,
		"output.2.arguments":      `{"query":"q"}`,
		"output.2.execution":      `"client"`,

		"output.3.[namespace,name,arguments]": `["mcp__mail__","send","{\"to\":1}"]`,
	}
	streamed := mustRelay(t, lastEvent("completed", items...))
	checkPaths(t, gjson.Get(streamed, "@reverse.0.response").Raw, want)

	reply, err := Format{}.DecodeReply([]byte(wholeResponse("completed", items...)))
	if err != nil {
		t.Fatal(err)
	}
	reply.Usage = format.Usage{Input: 1, CacheRead: 2, CacheWrite: 4, Output: 8}
	want["usage.[input_tokens,output_tokens,total_tokens]"] = "[7,8,15]"
	_, replier := mustDecode(t, codexRequest, nil)
	checkPaths(t, string(replier.Reply(&reply, epoch)), want)
}

func TestEventsComeInOrder(t *testing.T) {
	var got []string
	events := mustRelay(t, lastEvent("completed", wholeMessage, wholeCall("a", "{}")))
	for i, event := range gjson.Parse(events).Array() {
		got = append(got, strings.TrimPrefix(event.Get("type").Str, "response."))
		checkPaths(t, event.Raw, map[string]string{"sequence_number": fmt.Sprint(i)})
	}
	want := strings.Fields(`created in_progress output_item.added content_part.added output_text.delta output_text.done
		content_part.done output_item.done output_item.added function_call_arguments.delta function_call_arguments.done
		output_item.done completed`)
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestThinkingOnlyKeepsTheStreamAlive(t *testing.T) {
	events := mustRelay(t, `{"type":"response.reasoning_text.delta","delta":"secret"}`, lastEvent("completed"))
	if !strings.Contains(events, `"keepalive"`) || strings.Contains(events, "secret") {
		t.Errorf("got %s", events)
	}
}

func TestStreamsOfAnyShapeSayEverythingOnce(t *testing.T) {
	a, b := wholeCall("a", `{"n":1}`), wholeCall("b", `{"n":2}`)
	beginA, beginB := itemEvent("added", 1, wholeCall("a", "")), itemEvent("added", 2, wholeCall("b", ""))
	whole, empty := lastEvent("completed", wholeMessage, a, b), lastEvent("completed")
	for name, events := range map[string][]string{
		"only the end":  {whole},
		"only items":    {itemEvent("done", 0, wholeMessage), itemEvent("done", 1, a), itemEvent("done", 2, b), empty},
		"one index":     {itemEvent("done", 0, wholeMessage), itemEvent("done", 0, a), itemEvent("done", 0, b), whole},
		"no beginnings": {helloDelta, argumentsDelta(1, `{"n":1}`), itemEvent("done", 1, a), whole},
		"no deltas":     {itemEvent("added", 0, wholeMessage), beginA, beginB, whole},
		"no ends":       {helloDelta, beginA, argumentsDelta(1, `{"n":1}`), beginB, argumentsDelta(2, `{"n":2}`), empty},
		"interleaved": {
			beginA, beginB, argumentsDelta(2, `{"n"`), argumentsDelta(1, `{"n":1}`), helloDelta,
			argumentsDelta(2, `:2}`), itemEvent("done", 2, b), itemEvent("done", 1, a), whole,
		},
	} {
		t.Run(name, func(t *testing.T) {
			checkPaths(t, gjson.Get(mustRelay(t, events...), "@reverse.0.response").Raw, map[string]string{
				"output.#.content.0.text": `["Hello"]`,
				"output.#.name":           `["a","b"]`,
				"output.#.arguments":      `["{\"n\":1}","{\"n\":2}"]`,
			})
		})
	}
}

func TestACutCallIsNeverShownAsWhole(t *testing.T) {
	for name, statuses := range map[string]string{"a": `["incomplete"]`, "apply_patch": "[]"} {
		checkPaths(t, mustRelay(t, lastEvent("incomplete", wholeCall(name, `{"inp`))), map[string]string{
			"@reverse.0.type": `"response.incomplete"`,
			"@reverse.0.response.incomplete_details.reason": `"max_output_tokens"`,
			"@reverse.0.response.output.#.status":           statuses,
		})
	}
}

func TestMalformedRepliesAreErrors(t *testing.T) {
	for _, body := range []string{
		`{}`, `{"output":[1]}`, `{"output":[{"type":"message","content":1}]}`,
		`{"output":[{"type":"message","content":[{"type":"output_text","text":1}]}]}`,
	} {
		if _, err := (Format{}).DecodeReply([]byte(body)); err == nil {
			t.Errorf("%s was accepted", body)
		}
	}
}

func TestOverflow(t *testing.T) {
	codex := http.Header{"Originator": {"codex_exec"}}
	const code = `"context_length_exceeded"`
	for _, plain := range []ir.ErrorReply{Format{}.Overflow(nil, true), Format{}.Overflow(codex, false)} {
		if plain.Status != http.StatusBadRequest {
			t.Errorf("the status is %d", plain.Status)
		}
		checkPaths(t, string(plain.Body), map[string]string{"error.code": code})
	}
	streamed := Format{}.Overflow(codex, true)
	if streamed.Status != http.StatusOK {
		t.Errorf("Codex gets the status %d", streamed.Status)
	}
	checkPaths(t, dataOf(streamed.Body), map[string]string{
		"0.type": `"response.failed"`, "0.response.error.code": code, "0.error.code": code,
	})
}

func TestATextDeltaDoesNotAllocate(t *testing.T) {
	_, replier := mustDecode(t, codexRequest, nil)
	r := ir.NewRelay(Format{}.NewDecoder(), replier.NewEncoder(epoch), nil, 0)
	data := []byte(helloDelta)
	var b []byte
	allocations := testing.AllocsPerRun(1000, func() { b, _ = r.Append(b[:0], data) })
	if allocations != 0 || len(b) == 0 {
		t.Errorf("%v allocations for %q", allocations, b)
	}
}

func FuzzDecodeReply(f *testing.F) {
	f.Add(wholeResponse("completed", wholeThought, wholeMessage, wholeCall("apply_patch", `{"input":"a"}`)))
	f.Add(wholeResponse("incomplete", wholeCall("tool_search", "{}"), wholeCall("a", "{")))
	_, replier := mustDecode(f, codexRequest, nil)
	f.Fuzz(func(t *testing.T, body string) {
		if !json.Valid([]byte(body)) {
			return
		}
		reply, err := Format{}.DecodeReply([]byte(body))
		if err != nil || reply.Check(nil) != nil {
			return
		}
		encoded := replier.Reply(&reply, epoch)
		checkPaths(t, string(encoded), nil)
		if _, err := (Format{}).DecodeReply(encoded); err != nil && !strings.Contains(body, "apply_patch") {
			t.Errorf("%s: %v", encoded, err)
		}
	})
}

func FuzzDecodeStream(f *testing.F) {
	f.Add(strings.Join([]string{
		helloDelta, itemEvent("added", 1, wholeCall("a", "")), itemEvent("done", 2, wholeCall("b", "{}")),
		argumentsDelta(1, "{}"), lastEvent("completed", wholeThought, wholeMessage),
	}, "\n"))
	_, replier := mustDecode(f, `{"input":"Hi"}`, nil)
	f.Fuzz(func(t *testing.T, lines string) {
		events := strings.Split(lines, "\n")
		if slices.ContainsFunc(events, func(data string) bool { return !json.Valid([]byte(data)) }) {
			return
		}
		encoded, err := relay(replier, events...)
		if err != nil {
			return
		}
		checkPaths(t, encoded, nil)
		events = nil
		for event := range elementsOf(ir.Raw(encoded)) {
			events = append(events, string(event))
		}
		if _, err := relay(replier, events...); err != nil {
			t.Errorf("%s: %v", encoded, err)
		}
	})
}
