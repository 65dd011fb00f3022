package wire

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/embeddings"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/formattest"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/responses"
)

func geminiCall(method string) format.Endpoint {
	for _, e := range (gemini.Format{}).Endpoints() {
		if e.Path == method {
			return e
		}
	}
	panic("no method " + method)
}

func follow(e format.Endpoint, events ...string) *format.Judge {
	j := formattest.NewJudge(e, 1)
	for _, data := range events {
		formattest.Follow(j, formattest.Data(data))
	}
	return j
}

// endings has, for each format, a whole reply and the events of a stream. WORD stands for the reason.
var endings = []struct {
	endpoint            format.Endpoint
	reply, text, finish string
}{
	{
		chat.Endpoint(), `{"choices":[{"message":{"content":"Hi"},"finish_reason":"WORD"}]}`,
		`{"choices":[{"delta":{"content":"Hi"}}]}`, `{"choices":[{"delta":{},"finish_reason":"WORD"}]}`,
	},
	{
		messages.Endpoint(), `{"content":[{"type":"text","text":"Hi"}],"stop_reason":"WORD"}`,
		`{"type":"content_block_delta","delta":{"text":"Hi"}}`, `{"type":"message_delta","delta":{"stop_reason":"WORD"}}`,
	},
	{
		geminiCall(":generateContent"), `{"candidates":[{"content":{"parts":[{"text":"Hi"}]},"finishReason":"WORD"}]}`,
		`{"candidates":[{"content":{"parts":[{"text":"Hi"}]}}]}`, `{"candidates":[{"finishReason":"WORD"}]}`,
	},
	{
		responses.Endpoint(), `{"status":"incomplete","incomplete_details":{"reason":"WORD"},"output":[]}`,
		`{"type":"response.output_text.delta","delta":"Hi"}`,
		`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"WORD"}}}`,
	},
}

func TestOnlyKnownReasonsAreSound(t *testing.T) {
	reasons := map[string]bool{"stop": true, "MAX_TOKENS": true, "eos": true, "abort": false, "OTHER": false, "stopped_by_crash": false}
	for _, f := range endings {
		for reason, sound := range reasons {
			_, judged := formattest.JudgeReply(f.endpoint, strings.Replace(f.reply, "WORD", reason, 1))
			namesReason := strings.Contains(string(judged.Body), reason)
			if (judged.Verdict == fault.OK) != sound || namesReason == sound {
				t.Errorf("%s, %s: got %s %s", f.endpoint.Path, reason, judged.Verdict, judged.Body)
			}
			j := follow(f.endpoint, f.text, strings.Replace(f.finish, "WORD", reason, 1), "[DONE]")
			if j.Complete() != sound {
				t.Errorf("%s, %s, streamed: Complete is %v", f.endpoint.Path, reason, j.Complete())
			}
		}
	}
}

func TestTextAfterAFinishReasonNeedsAnotherEnding(t *testing.T) {
	for _, f := range endings {
		if f.endpoint == responses.Endpoint() {
			continue // Its reason comes in its last event.
		}
		finish := strings.Replace(f.finish, "WORD", "stop", 1)
		if follow(f.endpoint, finish, f.text).Complete() {
			t.Errorf("%s: whole while it goes on", f.endpoint.Path)
		}
		if !follow(f.endpoint, finish, f.text, finish).Complete() {
			t.Errorf("%s: not whole at its second ending", f.endpoint.Path)
		}
	}
}

func TestRepliesThatHoldNoAnswer(t *testing.T) {
	for e, bodies := range map[format.Endpoint][]string{
		chat.Endpoint(): {
			`{"choices":[]}`, `{"choices":null}`, `{"choices":[{}]}`, `{"choices":[{"message":{"content":""}}]}`,
			`{"choices":[{"message":null,"finish_reason":"stop"}]}`, `{"output":["Hi"]}`,
		},
		responses.Endpoint(): {
			`{"status":"completed"}`, `{"status":"cancelled","output":["Hi"]}`, `{"status":"in_progress","output":["Hi"]}`,
		},
		embeddings.Endpoint():                {`{"data":[]}`, `{"data":[{"embedding":null}]}`},
		messages.Endpoint():                  {`{"type":"message","content":[]}`, `{"content":null,"stop_reason":"end_turn"}`},
		geminiCall(":generateContent"):       {`{"candidates":[]}`, `{"candidates":[{}]}`, `{"usageMetadata":{}}`},
		geminiCall(":batchEmbedContents"):    {`{"embeddings":[]}`},
		geminiCall(":countTokens"):           {`{"message":"ok"}`},
		geminiCall(":streamGenerateContent"): {`[{"candidates":[{"finishReason":"STOP"}]},{"candidates":[{"content":"Hi"}]}]`},
	} {
		for _, body := range bodies {
			_, f := formattest.JudgeReply(e, body)
			if f.Verdict != fault.Transient {
				t.Errorf("%s, %s: got %s", e.Path, body, f.Verdict)
			}
		}
	}
}

func TestSoundRepliesOfUnusualShape(t *testing.T) {
	for _, tt := range []struct {
		endpoint format.Endpoint
		body     string
		want     format.Answer
	}{
		{chat.Endpoint(), `{"choices":[{"message":{"content":"Hi"},"finish_reason":""}]}`, format.Answer{OutputBytes: 2}},
		{messages.Endpoint(), `{"content":[],"stop_reason":"end_turn"}`, format.Answer{}},
		{embeddings.Endpoint(), `{"data":[{"embedding":"QUJD"},{"embedding":[[1],[2]]},{"embedding":["]"]}]}`, format.Answer{}},
		{
			embeddings.Endpoint(), `{"data":[{"embedding":[-0.5,1e-5]}],"usage":{"prompt_tokens":8,"total_tokens":8}}`,
			format.Answer{Usage: format.Usage{Input: 8, Reported: true}},
		},
		{responses.Endpoint(), `{"id":"r","status":"queued","error":null,"output":[]}`, format.Answer{ID: "r", Deferred: true}},
		{responses.Endpoint(), `{"status":"incomplete","output":[{"id":"m","content":[{"text":"Hel"}]}]}`, format.Answer{OutputBytes: 3}},
		{
			responses.Endpoint(), `{"status":"completed","output":[{"status":"failed","error":"no"}],"metadata":{"error":"x"}}`,
			format.Answer{OutputBytes: 2},
		},
	} {
		r := format.Request{Endpoint: tt.endpoint, Background: tt.want.Deferred}
		got, f := r.JudgeReply(nil, []byte(tt.body), formattest.Now(), nil)
		if got != tt.want || f.Verdict != fault.OK {
			t.Errorf("%s: got %+v and %s, want %+v", tt.body, got, f.Verdict, tt.want)
		}
	}
}

func TestCachedTokensAreFoundAndOutlastAZero(t *testing.T) {
	const counts = `"prompt_tokens":100,"completion_tokens":5`
	const zeros = `{"usage":{"prompt_tokens":0,"input_tokens":0,"output_tokens":0,"cache_read_input_tokens":0},` +
		`"usageMetadata":{"promptTokenCount":0}}`
	want := format.Usage{Input: 10, CacheRead: 90, Output: 5, Reported: true}
	for e, reports := range map[format.Endpoint][]string{
		chat.Endpoint(): {
			`{"usage":{` + counts + `,"num_cached_tokens":90,"prompt_tokens_details":{"cached_tokens":0}}}`,
			`{"usage":{` + counts + `,"cache_read_input_tokens":90}}`,
			`{"usage":{"prompt_tokens":10,"completion_tokens":5,"cache_read_input_tokens":90}}`,
			`{"choices":[{"usage":{` + counts + `,"cached_tokens":90}}]}`,
			`{"timings":{"cache_n":90},"usage":{` + counts + `}}`,
			`{"usage":{` + counts + `,"cached_tokens":90},"x_groq":{"usage":{` + counts + `}}}`,
		},
		messages.Endpoint(): {`{"usage":{"input_tokens":10,"cache_read_input_tokens":90,"output_tokens":5}}`},
		geminiCall(":generateContent"): {
			`{"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":90,"candidatesTokenCount":5}}`,
		},
	} {
		for _, report := range reports {
			got := follow(e, report, zeros).Usage
			if got != want {
				t.Errorf("%s: got %+v", report, got)
			}
		}
	}
}

func TestEveryFormatGivesItsLargestCap(t *testing.T) {
	for _, f := range endings {
		r := formattest.MustRead(t, f.endpoint, `{"max_tokens":7,"generationConfig":{"maxOutputTokens":7}}`)
		if r.LargestCap != 7 {
			t.Errorf("%s: got %d", f.endpoint.Path, r.LargestCap)
		}
	}
}
