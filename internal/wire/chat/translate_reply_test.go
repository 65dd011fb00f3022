package chat

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

var spent = format.Usage{Input: 1, CacheRead: 2, CacheWrite: 4, Output: 8, Reasoning: 3, Reported: true}

const (
	spentJSON = `{"prompt_tokens":7,"completion_tokens":8,"total_tokens":15,` +
		`"prompt_tokens_details":{"cached_tokens":2,"cache_write_tokens":4},"completion_tokens_details":{"reasoning_tokens":3}}`
	oddReply = `{"id":"r","model":"m","choices":[{"finish_reason":"stop","message":{"refusal":"No","content":[
		{"type":"thinking","thinking":[{"type":"text","text":"m"}]},{"type":"text","text":"A"},"B"],"reasoning":"H","reasoning_content":"H",
		"tool_calls":[{"id":"call_0001","function":{"name":"f","arguments":{"z":1}}}]}}]}`
)

func replyTo(body string) ([]byte, error) {
	reply, err := Format{}.DecodeReply([]byte(body))
	if err == nil {
		err = reply.Check(nil)
	}
	reply.Usage = spent
	return new(replier).Reply(&reply, time.Unix(7, 0)), err
}

func TestReplyTranslation(t *testing.T) {
	const want = `{"id":"r","object":"chat.completion","created":7,"model":"m","choices":[{"index":0,"message":{"role":"assistant",` +
		`"content":"AB","refusal":"No","reasoning_content":"Hm","tool_calls":[{"id":"call_0001","type":"function",` +
		`"function":{"name":"f","arguments":"{\"z\":1}"}}]},"logprobs":null,"finish_reason":"tool_calls"}],"usage":` + spentJSON + `}`
	got, err := replyTo(oddReply)
	if err != nil || string(got) != want {
		t.Errorf("got %s: %v", got, err)
	}
	for reason, want := range map[string]string{"eos": "stop", "model_length": "length", "SAFETY": "content_filter"} {
		got, _ := replyTo(`{"choices":[{"message":{},"finish_reason":"` + reason + `"}]}`)
		if gjson.GetBytes(got, "choices.0.finish_reason").Str != want {
			t.Errorf("%s gave %s", reason, got)
		}
	}
}

// chunksOf returns the data of a stream with a delta from each line, and no finish reason.
func chunksOf(deltas string) (data []string) {
	for delta := range strings.Lines(deltas) {
		data = append(data, `{"id":"r","choices":[{"delta":{`+strings.TrimSpace(delta)+`}}]}`)
	}
	return append(data, doneMarker)
}

// relayed takes a stream through the neutral form, and returns the data of the events that come out.
func relayed(data []string, to *replier) (out []string, err error) {
	relay := ir.NewRelay(Format{}.NewDecoder(), to.NewEncoder(time.Unix(7, 0)), nil, 0)
	var b []byte
	for _, one := range data {
		b, err = relay.Append(b, []byte(one))
		if err != nil {
			return nil, err
		}
	}
	if err := relay.Sound(); err != nil {
		return nil, err
	}
	for event := range strings.SplitSeq(strings.TrimSpace(string(relay.Close(b, spent))), "\n\n") {
		out = append(out, strings.TrimPrefix(event, "data: "))
	}
	return out, nil
}

// transcript shows each part that the decoder finds in a stream, in angle brackets.
func transcript(data []string) (shown string) {
	decoder := Format{}.NewDecoder()
	for _, one := range data {
		events, err := decoder.Decode(nil, []byte(one))
		if err != nil {
			return err.Error()
		}
		for _, e := range events {
			marks := map[ir.EventType]string{ir.Begin: "<" + e.Name, ir.End: ">"}
			shown += marks[e.Type] + e.Text.String()
		}
	}
	return shown
}

// calling returns a line for chunksOf with one piece of a call.
func calling(members, name, arguments string) string {
	return `"tool_calls":[{` + members + `"function":{"name":"` + name + `","arguments":"` + string(ir.Quote(arguments)) + `"}}]` + "\n"
}

var oddStreams = map[string]struct{ deltas, want string }{
	"thinking first": {`"content":"A","reasoning":"H"` + "\n" + `"content":[{"type":"text","text":"B"}]`, "<H><AB>"},
	"interleaved": {
		calling(`"index":0,`, "f", `{"a":"\"}`) + calling(`"index":1,`, "g", `{`) + `"content":"T"` + "\n" +
			calling(`"index":0,`, "", `"}`) + calling(`"index":1,`, "", `}`),
		`<f{"a":"\"}"}><g{}><T>`,
	},
	"no index":          {calling(`"id":"a",`, "f", `{`) + calling(`"id":"b",`, "g", `{`) + calling(``, "", `}`) + calling(`"id":"a",`, "", `}`), "<f{}><g{}>"},
	"one index for all": {calling(`"index":0,"id":"a",`, "f", `{}`) + calling(`"index":0,"id":"b",`, "f", `{}`), "<f{}><f{}>"},
	"whole and bare":    {calling(``, "f", `{}`) + calling(``, "f", `{}`), "<f{}><f{}>"},
	"repeated head":     {calling(`"id":"a",`, "f", `{`) + calling(`"id":"a",`, "f", `}`) + calling(`"id":"a",`, "f", `{}`), "<f{}>"},
	"changing id":       {calling(`"index":0,"id":"a",`, "f", `{`) + calling(`"index":0,"id":"b",`, "", `}`), "<f{}>"},
	"late name":         {calling(`"index":0,`, "", `{`) + calling(`"index":0,`, "f", `}`), "<f{}>"},
	"no arguments":      {calling(`"index":0,`, "f", ``) + calling(`"index":1,`, "g", `{}`), "<f><g{}>"},
	"object":            {`"tool_calls":[{"function":{"name":"f","arguments":{"a":1}}}]`, `<f{"a":1}>`},
	"renamed":           {calling(`"index":0,`, "f", ``) + calling(`"index":0,`, "g", ``), errRenamed.Error()},
	"past its end":      {calling(`"index":0,`, "f", `{}`) + calling(`"index":1,`, "g", ``) + calling(`"index":0,`, "", `1`), errLateArguments.Error()},
}

func TestOddStreams(t *testing.T) {
	for name, c := range oddStreams {
		if got := transcript(chunksOf(c.deltas)); got != c.want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestALaterCallWaitsOnlyUntilTheEarlierIsWhole(t *testing.T) {
	data := chunksOf(calling(`"index":0,`, "f", `{`) + calling(`"index":1,`, "g", `{`) + calling(`"index":0,`, "", `}`))
	if before, after := transcript(data[:2]), transcript(data[:3]); before != "<f{" || after != "<f{}><g{" {
		t.Errorf("got %s and then %s", before, after)
	}
}

func TestHeldCallsAreBounded(t *testing.T) {
	data := chunksOf(calling(`"index":0,`, "f", `{`) + calling(`"index":1,`, "g", strings.Repeat("x", ir.MaxHeld)))
	if got := transcript(data); got != errHeldTooMuch.Error() {
		t.Errorf("got %.80s", got)
	}
}

func TestStreamTranslation(t *testing.T) {
	data := chunksOf(`"reasoning":"H"` + "\n" + `"content":"A"` + "\n" + calling(`"index":5,"id":"call_0001",`, "f", ``))
	out, err := relayed(data, &replier{withUsage: true})
	var shown strings.Builder
	for _, one := range out {
		shown.WriteString(gjson.Get(one, `[choices.0.delta,choices.0.finish_reason,usage]`).Raw)
	}
	got := shown.String()
	const want = `[{"role":"assistant","content":""},null][{"reasoning_content":"H"},null][{"content":"A"},null]` +
		`[{"tool_calls":[{"index":0,"id":"call_0001","type":"function","function":{"name":"f","arguments":""}}]},null]` +
		`[{"tool_calls":[{"index":0,"function":{"arguments":"{}"}}]},null][{},"tool_calls"][` + spentJSON + `][]`
	if err != nil || got != want || out[len(out)-1] != doneMarker {
		t.Errorf("got %s: %v", got, err)
	}
	if unasked, _ := relayed(data, &replier{}); len(unasked) != len(out)-1 {
		t.Errorf("without asking for usage, got %s", unasked)
	}
}

func TestTranslatedTextDoesNotAllocate(t *testing.T) {
	relay := ir.NewRelay(Format{}.NewDecoder(), new(replier).NewEncoder(time.Time{}), nil, 0)
	data := []byte(chunksOf(`"content":"é\n"`)[0])
	var b []byte
	if n := testing.AllocsPerRun(100, func() { b, _ = relay.Append(b[:0], data) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func FuzzDecodeReply(f *testing.F) {
	f.Add(oddReply)
	f.Fuzz(func(t *testing.T, body string) {
		got, err := replyTo(body)
		if err != nil || !json.Valid([]byte(body)) {
			return
		}
		_, err = replyTo(string(got))
		if err != nil || !json.Valid(got) {
			t.Fatalf("gave %s: %v", got, err)
		}
	})
}

func FuzzDecodeStream(f *testing.F) {
	for _, c := range oddStreams {
		f.Add(c.deltas)
	}
	f.Fuzz(func(t *testing.T, deltas string) {
		data := chunksOf(deltas)
		if !allJSON(data) {
			return
		}
		out, err := relayed(data, &replier{withUsage: true})
		if err != nil {
			if strings.Contains(err.Error(), "out of order") {
				t.Fatal(err)
			}
			return
		}
		_, err = relayed(out, &replier{})
		if err != nil || !allJSON(out) {
			t.Fatalf("gave %s: %v", out, err)
		}
	})
}

// allJSON reports whether the data of each event before the last is valid.
func allJSON(data []string) bool {
	for _, one := range data[:len(data)-1] {
		if !json.Valid([]byte(one)) {
			return false
		}
	}
	return true
}
