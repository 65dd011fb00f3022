package messages

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

const (
	wholeReply = `{"id":"i","model":"c","stop_reason":"tool_use","content":[{"type":"thinking","thinking":"hm"},
		{"type":"text","text":"a"},{"type":"text","text":"b"},{"type":"tool_use","id":"toolu_12345","name":"f","input":{"x":1}},
		{"type":"text","text":"\n"}]}`
	textDelta     = `{"type":"content_block_delta","index":1,"delta":{"type":"text_delta","text":"a"}}`
	streamedReply = `{"type":"message_start","message":{"id":"i","model":"c"}}
{"type":"content_block_start","index":0,"content_block":{"type":"thinking","thinking":""}}
{"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"hm"}}
{"type":"content_block_stop","index":0}
{"type":"content_block_start","index":1,"content_block":{"type":"text","text":"\n"}}
` + textDelta + `
{"type":"content_block_stop","index":1}
{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"toolu_12345","name":"f","input":{}}}
{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":"{\"x\":1}"}}
{"type":"content_block_stop","index":2}
{"type":"content_block_start","index":3,"content_block":{"type":"text","text":" "}}
{"type":"message_delta","delta":{"stop_reason":"tool_use"}}`
)

var someUsage = format.Usage{Input: 3, CacheRead: 4, Output: 5, Reported: true}

func translateReply(body string) ([]byte, error) {
	reply, err := Format{}.DecodeReply([]byte(body))
	if err != nil {
		return nil, err
	}
	if err := reply.Check(nil); err != nil {
		return nil, err
	}
	reply.Usage = someUsage
	return replier{}.Reply(&reply, time.Time{}), nil
}

func newRelay() *ir.Relay {
	return ir.NewRelay(Format{}.NewDecoder(), replier{}.NewEncoder(time.Time{}), nil, 9)
}

// translateStream takes and returns the data of events.
func translateStream(events []string) (translated []string, err error) {
	relay := newRelay()
	var out []byte
	for _, data := range events {
		out, err = relay.Append(out, []byte(data))
		if err != nil {
			return nil, err
		}
	}
	if err := relay.Sound(); err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(relay.Close(out, someUsage))) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			translated = append(translated, strings.TrimSpace(data))
		}
	}
	return translated, nil
}

func TestAReplyHoldsOnlyTextAndCalls(t *testing.T) {
	got, err := translateReply(wholeReply)
	want := `{"id":"i","type":"message","role":"assistant","model":"c","content":[{"type":"text","text":"ab"},` +
		`{"type":"tool_use","id":"toolu_12345","name":"f","input":{"x":1}}],"stop_reason":"tool_use","stop_sequence":null,` +
		`"usage":{"input_tokens":3,"cache_creation_input_tokens":0,"cache_read_input_tokens":4,"output_tokens":5}}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestARefusalKeepsItsReason(t *testing.T) {
	got, err := translateReply(`{"content":[],"stop_reason":"refusal","stop_details":{"explanation":"No."}}`)
	if err != nil || gjson.GetBytes(got, "[stop_reason,content.0.text]").Raw != `["refusal","No."]` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAStreamHasEveryEventInOrder(t *testing.T) {
	events, err := translateStream(strings.Split(streamedReply, "\n"))
	var got strings.Builder
	for _, data := range events {
		got.WriteString(gjson.Get(data, "[type,index,message.usage.input_tokens,delta.text,delta.partial_json,delta.stop_reason,usage.input_tokens]").Raw)
	}
	want := `["message_start",9]` + strings.Repeat(`["ping"]`, 4) +
		`["content_block_start",0]["content_block_delta",0,"\na"]["content_block_stop",0]` +
		`["content_block_start",1]["content_block_delta",1,"{\"x\":1}"]["content_block_stop",1]` +
		`["message_delta","tool_use",3]["message_stop"]`
	if err != nil || got.String() != want {
		t.Errorf("got %s, %v", &got, err)
	}
}

func TestAMalformedStreamIsAnError(t *testing.T) {
	for _, data := range []string{
		`{"type":"content_block_delta","delta":{"partial_json":"{"}}`,
		`{"type":"content_block_delta","delta":{"text":1}}`,
		`{"type":"content_block_start","content_block":{"type":"tool_use"}}`,
	} {
		if _, err := newRelay().Append(nil, []byte(data)); err == nil {
			t.Errorf("%s was accepted", data)
		}
	}
}

func TestATextDeltaAllocatesNothing(t *testing.T) {
	relay := newRelay()
	data := []byte(textDelta)
	var out []byte
	if n := testing.AllocsPerRun(100, func() { out, _ = relay.Append(out[:0], data) }); n > 0 || len(out) == 0 {
		t.Errorf("%v allocations for %s", n, out)
	}
}

func TestOverflowIsWordedForAgents(t *testing.T) {
	reply := Format{}.Overflow(nil, true)
	if reply.Status != 400 || !strings.HasPrefix(gjson.GetBytes(reply.Body, "error.message").Str, "prompt is too long") {
		t.Errorf("got %d %s", reply.Status, reply.Body)
	}
}

func FuzzTranslatedReply(f *testing.F) {
	f.Add(wholeReply)
	f.Fuzz(func(t *testing.T, body string) {
		if !json.Valid([]byte(body)) {
			return
		}
		once, err := translateReply(body)
		if err != nil {
			return
		}
		if _, err := translateReply(string(once)); err != nil || !json.Valid(once) {
			t.Fatalf("%v: %s", err, once)
		}
	})
}

func FuzzTranslatedStream(f *testing.F) {
	f.Add(streamedReply)
	f.Fuzz(func(t *testing.T, stream string) {
		events := strings.Split(stream, "\n")
		once, err := translateStream(events)
		// Strings are copied unchecked, so only valid events promise valid ones.
		if err != nil || !json.Valid([]byte("["+strings.Join(events, ",\n")+"]")) {
			return
		}
		if !json.Valid([]byte("[" + strings.Join(once, ",\n") + "]")) {
			t.Fatalf("invalid: %s", once)
		}
		decoder := Format{}.NewDecoder()
		for _, data := range once {
			if _, err := decoder.Decode(nil, []byte(data)); err != nil {
				t.Fatalf("%v: %s", err, data)
			}
		}
	})
}
