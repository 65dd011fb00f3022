package dialect

import (
	"encoding/json"
	"strings"
	"testing"
)

const completion = `{"id":"chatcmpl-1","object":"chat.completion","created":1796126400,"model":"gpt-4.1","error":null,` +
	`"choices":[{"index":0,"message":{"role":"assistant","content":"Hello","refusal":null},"finish_reason":"stop"}],` +
	`"usage":{"prompt_tokens":10,"completion_tokens":2,"total_tokens":12}}`

func vectors(n int) string {
	item := `{"object":"embedding","embedding":[` + strings.Repeat("-0.006929283,", 1535) + `1e-5]}`
	return `{"object":"list","data":[` + strings.Repeat(item+",", n-1) + item + `],"usage":{"prompt_tokens":8,"total_tokens":8}}`
}

func judgeWhole(body string) (Answer, Fault) {
	r := Request{Endpoint: chat}
	return r.Whole(nil, []byte(body), now, nil)
}

// errorMessage returns the message that an SDK would find in an error body.
func errorMessage(t *testing.T, body []byte) string {
	t.Helper()
	var v struct{ Error struct{ Message any } }
	if err := json.Unmarshal(body, &v); err != nil || v.Error.Message == nil {
		t.Fatalf("%q is no error body: %v", body, err)
	}
	message, _ := v.Error.Message.(string)
	return message
}

func TestWholeAnswers(t *testing.T) {
	for body, want := range map[string]Answer{
		"\n\n" + completion: {ID: "chatcmpl-1", Usage: Usage{Input: 10, Output: 2, Reported: true}, OutputBytes: 5},
		vectors(2):          {Usage: Usage{Input: 8, Reported: true}},
		`{"data":[{"embedding":"QUJD"},{"embedding":[[1],[2]]},{"embedding":["]"]}]}`:                                   {},
		`{"choices":[{"message":{"content":null},"finish_reason":"content_filter"}]}`:                                   {},
		`{"id":"r","status":"queued","error":null,"output":[]}`:                                                         {ID: "r", Deferred: true},
		`{"status":"incomplete","output":[{"id":"m","content":[{"type":"output_text","text":"Hel"}]}]}`:                 {OutputBytes: 3},
		`{"status":"completed","output":[{"type":"mcp_call","status":"failed","error":"no"}],"metadata":{"error":"x"}}`: {OutputBytes: 2},
	} {
		if got, f := judgeWhole(body); got != want || f.Verdict != OK {
			t.Errorf("%.80s: got %+v and %s, want %+v", body, got, f.Verdict, want)
		}
	}
}

func TestWholeFaults(t *testing.T) {
	for _, tt := range []struct {
		body    string
		verdict Verdict
		status  int
		message string
	}{
		{"\n\n", Transient, 502, "empty"},
		{"{}", Transient, 502, "no answer"},
		{"null", Transient, 502, "no answer"},
		{"<html>", Transient, 502, "not JSON"},
		{completion[:len(completion)-1], Transient, 502, "cut short"},
		{vectors(1)[:500], Transient, 502, "cut short"},
		{`{"error":"out of memory"}`, Transient, 502, "out of memory"},
		{coded("server_error", "oops"), Transient, 500, "oops"},
		{`{"error":{"code":429,"message":"slow"}}`, Throttled, 429, "slow"},
		{`{"error":{"code":402,"message":"pay"}}`, Exhausted, 402, "pay"},
		{`[{"error":{"message":"busy","status":"UNAVAILABLE"}}]`, Transient, 503, "busy"},
		{`{"object":"error","message":"bad","type":"BadRequestError","code":400}`, CallerFault, 400, "bad"},
		{`{"choices":[{"message":{"content":"Hel"},"finish_reason":"error","error":{"code":502,"message":"lost"}}]}`, Transient, 502, "lost"},
		{`{"choices":[{"finish_reason":"error"}]}`, Transient, 502, "no reason"},
		{`{"choices":[{"finish_reason":"insufficient_system_resource"}]}`, Transient, 503, "resources"},
		{`{"status":"failed","error":null}`, Transient, 502, "no reason"},
		{`{"status":"failed","error":{"code":"invalid_prompt","message":"no"}}`, CallerFault, 400, "no"},
		{said("This model's maximum context length is 8 tokens"), TooLarge, 400, "maximum context"},
		{coded("credit_balance_exhausted", "pay"), Exhausted, 429, "pay"},
		{coded("model_not_found", "gone"), Exhausted, 404, "gone"},
		{coded("API_KEY_INVALID", "key"), Exhausted, 401, "key"},
	} {
		_, f := judgeWhole(tt.body)
		if f.Verdict != tt.verdict || f.Status != tt.status || !strings.Contains(errorMessage(t, f.Body), tt.message) {
			t.Errorf("%.80s: got %s, %d, %s", tt.body, f.Verdict, f.Status, f.Body)
		}
	}
}

func TestUsage(t *testing.T) {
	for usage, want := range map[string]Usage{
		`null`: {},
		`{}`:   {},
		`{"prompt_tokens":0,"completion_tokens":0}`: {Reported: true},
		`{"prompt_tokens":100,"completion_tokens":50,"total_tokens":150,"prompt_tokens_details":{"cached_tokens":60,"cache_write_tokens":30},"completion_tokens_details":{"reasoning_tokens":20}}`: {10, 60, 30, 0, 50, 20, true},
		`{"input_tokens":100,"output_tokens":50,"input_tokens_details":{"cached_tokens":60},"output_tokens_details":{"reasoning_tokens":20}}`:                                                      {40, 60, 0, 0, 50, 20, true},
		`{"prompt_tokens":100,"completion_tokens":5,"prompt_cache_hit_tokens":60,"prompt_cache_miss_tokens":40}`:                                                                                   {40, 60, 0, 0, 5, 0, true},
		`{"prompt_tokens":10,"completion_tokens":5,"total_tokens":115}`:                                                                                                                            {10, 0, 0, 0, 105, 100, true},
		`{"total_tokens":8}`: {Input: 8, Reported: true},
		`{"prompt_tokens":5,"completion_tokens":-3,"prompt_tokens_details":{"cached_tokens":9}}`: {CacheRead: 5, Reported: true},
		`{"prompt_tokens":1e99}`: {Input: maxTokens, Reported: true},
	} {
		if a, _ := judgeWhole(`{"usage":` + usage + `}`); a.Usage != want {
			t.Errorf("%s: got %+v, want %+v", usage, a.Usage, want)
		}
	}
}

func TestWholeAllocatesOnlyTheID(t *testing.T) {
	r, body := Request{Endpoint: chat}, []byte(completion)
	if n := testing.AllocsPerRun(100, func() { r.Whole(nil, body, now, nil) }); n != 1 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkWhole(b *testing.B) {
	for name, text := range map[string]string{"chat": completion, "2MB-embeddings": vectors(100)} {
		b.Run(name, func(b *testing.B) {
			r, body := Request{Endpoint: chat}, []byte(text)
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				r.Whole(nil, body, now, nil)
			}
		})
	}
}
