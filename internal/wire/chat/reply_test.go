package chat

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/formattest"
)

func coded(code, message string) string {
	return fmt.Sprintf(`{"error":{"message":%q,"type":null,"param":null,"code":%q}}`, message, code)
}

func said(message string) string { return coded("", message) }

const completion = `{"id":"chatcmpl-1","object":"chat.completion","created":1796126400,"model":"gpt-4.1","error":null,` +
	`"choices":[{"index":0,"message":{"role":"assistant","content":"Hello","refusal":null},"finish_reason":"stop"}],` +
	`"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":12}}`

func vectors(n int) string {
	item := `{"object":"embedding","embedding":[` + strings.Repeat("-0.006929283,", 1535) + `1e-5]}`
	return `{"object":"list","data":[` + strings.Repeat(item+",", n-1) + item + `],"usage":{"prompt_tokens":8,"total_tokens":8}}`
}

func TestReplyAnswers(t *testing.T) {
	for body, want := range map[string]format.Answer{
		"\n\n" + completion: {ID: "chatcmpl-1", Usage: format.Usage{Input: 10, Output: 2, Reported: true}, OutputBytes: 5},
		`{"choices":[{"message":{"content":null},"finish_reason":"content_filter"}]}`: {},
	} {
		if got, f := formattest.JudgeReply(Endpoint(), body); got != want || f.Verdict != fault.OK {
			t.Errorf("%.80s: got %+v and %s, want %+v", body, got, f.Verdict, want)
		}
	}
}

func TestReplyFaults(t *testing.T) {
	for _, tt := range []struct {
		body    string
		verdict fault.Verdict
		status  int
		message string
	}{
		{"\n\n", fault.Transient, 502, "empty"},
		{"{}", fault.Transient, 502, "no answer"},
		{"null", fault.Transient, 502, "no answer"},
		{"<html>", fault.Transient, 502, "not JSON"},
		{completion[:len(completion)-1], fault.Transient, 502, "cut short"},
		{vectors(1)[:500], fault.Transient, 502, "cut short"},
		{`{"error":"out of memory"}`, fault.Transient, 502, "out of memory"},
		{coded("server_error", "oops"), fault.Transient, 500, "oops"},
		{`{"error":{"code":429,"message":"slow"}}`, fault.Throttled, 429, "slow"},
		{`{"error":{"code":402,"message":"pay"}}`, fault.Exhausted, 402, "pay"},
		{`[{"error":{"message":"busy","status":"UNAVAILABLE"}}]`, fault.Transient, 503, "busy"},
		{`{"object":"error","message":"bad","type":"BadRequestError","code":400}`, fault.CallerFault, 400, "bad"},
		{`{"choices":[{"message":{"content":"Hel"},"finish_reason":"error","error":{"code":502,"message":"lost"}}]}`, fault.Transient, 502, "lost"},
		{`{"choices":[{"finish_reason":"error"}]}`, fault.Transient, 502, "no reason"},
		{`{"choices":[{"finish_reason":"insufficient_system_resource"}]}`, fault.Transient, 503, "resources"},
		{`{"status":"failed","error":null}`, fault.Transient, 502, "no reason"},
		{`{"status":"failed","error":{"code":"invalid_prompt","message":"no"}}`, fault.CallerFault, 400, "no"},
		{said("This model's maximum context length is 8 tokens"), fault.TooLarge, 400, "maximum context"},
		{coded("credit_balance_exhausted", "pay"), fault.Exhausted, 429, "pay"},
		{coded("model_not_found", "gone"), fault.Exhausted, 404, "gone"},
		{coded("API_KEY_INVALID", "key"), fault.Exhausted, 401, "key"},
	} {
		_, f := formattest.JudgeReply(Endpoint(), tt.body)
		if f.Verdict != tt.verdict || f.Status != tt.status || !strings.Contains(formattest.ErrorMessage(t, f.Body), tt.message) {
			t.Errorf("%.80s: got %s, %d, %s", tt.body, f.Verdict, f.Status, f.Body)
		}
	}
}

func TestUsage(t *testing.T) {
	for _, tt := range []struct {
		usage string
		want  format.Usage
	}{
		{usage: `null`, want: format.Usage{}},
		{usage: `{}`, want: format.Usage{}},
		{usage: `{"prompt_tokens":0,"completion_tokens":0}`, want: format.Usage{Reported: true}},
		{
			usage: `{"prompt_tokens":100,"completion_tokens":50,"total_tokens":150,` +
				`"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30},` +
				`"completion_tokens_details":{"reasoning_tokens":20}}`,
			want: format.Usage{Input: 10, CacheRead: 60, CacheWrite: 30, Output: 50, Reasoning: 20, Reported: true},
		},
		{
			usage: `{"input_tokens":100,"output_tokens":50,"input_tokens_details":{"cached_tokens":60},` +
				`"output_tokens_details":{"reasoning_tokens":20}}`,
			want: format.Usage{Input: 40, CacheRead: 60, Output: 50, Reasoning: 20, Reported: true},
		},
		{
			usage: `{"prompt_tokens":100,"completion_tokens":5,"prompt_cache_hit_tokens":60,"prompt_cache_miss_tokens":40}`,
			want:  format.Usage{Input: 40, CacheRead: 60, Output: 5, Reported: true},
		},
		{
			usage: `{"prompt_tokens":10,"completion_tokens":5,"total_tokens":115}`,
			want:  format.Usage{Input: 10, Output: 105, Reasoning: 100, Reported: true},
		},
		{usage: `{"total_tokens":8}`, want: format.Usage{Input: 8, Reported: true}},
		{
			usage: `{"prompt_tokens":5,"completion_tokens":-3,"prompt_tokens_details":{"cached_tokens":9}}`,
			want:  format.Usage{CacheRead: 5, Reported: true},
		},
		{usage: `{"prompt_tokens":1e99}`, want: format.Usage{Input: format.MaxTokens, Reported: true}},
	} {
		if a, _ := formattest.JudgeReply(Endpoint(), `{"usage":`+tt.usage+`}`); a.Usage != tt.want {
			t.Errorf("%s: got %+v, want %+v", tt.usage, a.Usage, tt.want)
		}
	}
}

func TestReplyAllocatesOnlyTheID(t *testing.T) {
	r := format.Request{Endpoint: Endpoint()}
	body := []byte(completion)
	at := formattest.Now()
	if n := testing.AllocsPerRun(100, func() { r.JudgeReply(nil, body, at, nil) }); n != 1 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkJudgeReply(b *testing.B) {
	for name, text := range map[string]string{"chat": completion, "2MB-embeddings": vectors(100)} {
		b.Run(name, func(b *testing.B) {
			r := format.Request{Endpoint: Endpoint()}
			body := []byte(text)
			at := formattest.Now()
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				r.JudgeReply(nil, body, at, nil)
			}
		})
	}
}
