package gemini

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
	thoughtChunk = `{"candidates":[{"content":{"parts":[{"text":"Hm","thought":true}]}}],"modelVersion":"m","responseId":"r"}`
	wordsChunk   = `{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}],"modelVersion":"m","responseId":"r"}`
	callsChunk   = `{"candidates":[{"finishReason":"STOP","content":{"parts":[` +
		`{"functionCall":{"name":"a","args":{"q": "\""}},"thoughtSignature":"c2ln"},{"functionCall":{"name":"b"}}]}}]}`
	allChunks = `[` + thoughtChunk + `,` + wordsChunk + `,` + wordsChunk + `,` + callsChunk + `]`
)

func TestWholeReply(t *testing.T) {
	reply, err := Format{}.DecodeReply([]byte(allChunks))
	if err != nil || reply.Check(nil) != nil || reply.Finish != ir.Called {
		t.Fatalf("got %+v, %v", reply, err)
	}
	reply.Usage = format.Usage{Input: 1, CacheRead: 2, CacheWrite: 4, Output: 24, Reasoning: 8}
	body := replier{inArray: true}.Reply(&reply, time.Time{})
	for path, want := range map[string]string{
		"0.candidates.0.content.parts.#.text":              `["HiHi"]`,
		"0.candidates.0.content.parts.#.functionCall.args": `[{"q":"\""},{}]`,
		"0.candidates.0.content.parts.#.thoughtSignature":  `["` + callersPlaceholder + `"]`,
		"0.candidates.0.finishReason":                      `"STOP"`,
		"0.responseId":                                     `"r"`,
		"0.usageMetadata.@values":                          `[7,16,31,2,8]`,
	} {
		if got := gjson.GetBytes(body, path).Raw; got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	var signed struct{ Signature []byte }
	if json.Unmarshal([]byte(`{"Signature":"`+callersPlaceholder+`"}`), &signed) != nil || string(signed.Signature) != placeholder {
		t.Errorf("an SDK reads the signature as %q", signed.Signature)
	}
}

func TestHowAReplyEnds(t *testing.T) {
	for body, want := range map[string]ir.Finish{
		`{"promptFeedback":{"blockReason":"OTHER"}}`:     ir.Blocked,
		`{"candidates":[{"finishReason":"RECITATION"}]}`: ir.Blocked,
		`{"candidates":[{"finishReason":"MAX_TOKENS"}]}`: ir.Capped,

		strings.Replace(callsChunk, "STOP", "UNEXPECTED_TOOL_CALL", 1): ir.Done,
	} {
		if reply, err := (Format{}).DecodeReply([]byte(body)); err != nil || reply.Finish != want {
			t.Errorf("%s: got %v, %v", body, reply.Finish, err)
		}
	}
	for _, body := range []string{
		`{"candidates":[{"finishReason":"UNEXPECTED_TOOL_CALL"}]}`,
		`{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`,
		`{"candidates":[{"content":{"parts":[{"text":1}]}}]}`,
		`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"a","args":"x"}}]}}]}`,
		`{"candidates":[{"content":{"parts":[{"inlineData":{}}]}}]}`,
	} {
		if _, err := (Format{}).DecodeReply([]byte(body)); err == nil {
			t.Errorf("accepted %s", body)
		}
	}
}

// relayChunks returns the data of the events that a caller gets for a model's chunks, or nil if they are malformed.
func relayChunks(to replier, chunks ...string) []string {
	relay := ir.NewRelay(Format{}.NewDecoder(), to.NewEncoder(time.Time{}), nil, 0)
	var stream []byte
	for _, chunk := range chunks {
		next, err := relay.Append(stream, []byte(chunk))
		if err != nil {
			return nil
		}
		stream = relay.KeepAlive(next)
	}
	if relay.Sound() != nil {
		return nil
	}
	stream = relay.Close(stream, format.Usage{})
	inside := strings.TrimSuffix(strings.TrimPrefix(string(stream), "data: "), "\r\n\r\n")
	return strings.Split(inside, "\r\n\r\ndata: ")
}

func TestStreamedReply(t *testing.T) {
	for shows, texts := range map[bool]string{false: `["Hi",""]`, true: `["Hm","Hi",""]`} {
		chunks := relayChunks(replier{showsThoughts: shows}, thoughtChunk, wordsChunk, callsChunk)
		all := "[" + strings.Join(chunks, ",") + "]"
		for path, want := range map[string]string{
			"#.candidates.0.content.parts.0.text":              texts,
			"#.candidates.0.content.parts.0.functionCall.args": `[{"q":"\""},{}]`,
			"#.candidates.0.content.parts.0.thoughtSignature":  `["` + callersPlaceholder + `"]`,
			"@reverse.0.candidates.0.finishReason":             `"STOP"`,
			"#.usageMetadata.totalTokenCount":                  `[0]`,
		} {
			if got := gjson.Get(all, path).Raw; got != want {
				t.Errorf("%s: got %s, want %s", path, got, want)
			}
		}
	}
}

func TestTextDeltaDoesNotAllocate(t *testing.T) {
	relay := ir.NewRelay(Format{}.NewDecoder(), replier{}.NewEncoder(time.Time{}), nil, 0)
	chunk := []byte(wordsChunk)
	var out []byte
	allocations := testing.AllocsPerRun(100, func() { out, _ = relay.Append(out[:0], chunk) })
	if allocations != 0 || len(out) == 0 {
		t.Errorf("%v allocations for %q", allocations, out)
	}
}

func FuzzDecodeReply(f *testing.F) {
	f.Add(allChunks)
	f.Add(callsChunk)
	f.Fuzz(func(t *testing.T, body string) {
		reply, err := Format{}.DecodeReply([]byte(body))
		if !json.Valid([]byte(body)) {
			return
		}
		written := relayChunks(replier{showsThoughts: true}, wordsChunk, body, callsChunk)
		if err == nil && reply.Check(nil) == nil {
			written = append(written, string(replier{}.Reply(&reply, time.Time{})))
		}
		for _, text := range written {
			if _, err := (Format{}).DecodeReply([]byte(text)); err != nil || !json.Valid([]byte(text)) {
				t.Fatalf("wrote %s: %v", text, err)
			}
		}
	})
}
