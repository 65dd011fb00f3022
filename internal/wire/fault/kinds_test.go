package fault

import (
	"fmt"
	"testing"
)

type kindCase struct {
	status        int
	code, message string
}

var noCreditCases = []kindCase{
	{429, "1113", "Insufficient balance, so top up."},
	{429, "", "Your account a1 is on hold due to insufficient balance."},
	{429, "", "余额不足，请充值。"},
	{429, "exceeded_current_quota_error", ""},
	{403, "", "Your team t1 has used all available credits."},
	{403, "NOT_ENOUGH_BALANCE", ""},
	{400, "Arrearage", ""},
	{400, "", "You are out of credits."},
	{400, "", "Your account balance is insufficient."},
}

var noSuchModelCases = []kindCase{
	{400, "invalid_model", ""},
	{404, "model_not_available", ""},
	{410, "ModelDeprecated", ""},
	{400, "", "Model Not Exist"},
	{400, "", "invalid model ID"},
	{400, "", "Unknown model: m-1"},
	{400, "", "a/b is not a valid model ID"},
	{400, "", "The model `old` has been withdrawn and will not return."},
	{400, "", "Model m-1 is deprecated. Use m-2."},
	{404, "", "model 'old' was removed on 1 May."},
	{410, "", "This model version has reached the end of its life."},
	{410, "", "m-1:8b was retired at midnight."},
}

var tooLongCases = []kindCase{
	{400, "too_many_prompt_tokens", ""},
	{400, "model_max_prompt_tokens_exceeded", ""},
	{400, "", "The input of 900 tokens is longer than the model's context length."},
	{400, "", "Input length (900 tokens) exceeds the maximum allowed length."},
	{400, "", "prompt too long by 5 tokens"},
	{422, "", "Context window exceeded."},
}

func TestKinds(t *testing.T) {
	for _, kind := range []struct {
		cases   []kindCase
		verdict Verdict
		refused Subject
	}{
		{noCreditCases, Exhausted, 0},
		{noSuchModelCases, Exhausted, RefusedModel},
		{tooLongCases, TooLarge, 0},
	} {
		for _, tt := range kind.cases {
			streamed := fmt.Appendf(nil, `{"error":{"code":%d,"type":%q,"message":%q}}`, tt.status, tt.code, tt.message)
			for _, f := range []Fault{
				Judge(tt.status, nil, []byte(coded(tt.code, tt.message)), now, nil),
				JudgeInBand(streamed, nil, now, nil),
			} {
				if f.Verdict != kind.verdict || f.Refused != kind.refused {
					t.Errorf("%+v: got %s, refused %d", tt, f.Verdict, f.Refused)
				}
			}
		}
	}
}

func TestKindsInAStreamWithNoStatus(t *testing.T) {
	for message, want := range map[string]int{
		"Insufficient balance.":        429,
		"The model `m` was retired.":   404,
		"The prompt is too long here.": 400,
	} {
		if f := JudgeInBand([]byte(said(message)), nil, now, nil); f.Status != want {
			t.Errorf("%s: got status %d, want %d", message, f.Status, want)
		}
	}
}

func TestLookalikesKeepTheirStatus(t *testing.T) {
	for _, tt := range []kindCase{
		{429, "", "You exceeded your current quota. See your plan and billing details."},
		{429, "", "Too fast. Add credits to raise your limit."},
		{429, "", "Out of credits for this minute."},
		{429, "", "Input tokens exceed the rate limit."},
		{400, "", "max_tokens exceeds the context window of this model."},
		{400, "", "max_tokens is too large: 8192 is the most."},
		{400, "", "`temperature` is deprecated for this model."},
		{400, "", "The model m-1 is no longer supported with tools."},
		{400, "", "Model parameter is deprecated."},
		{400, "", "This model does not support images."},
		{400, "", "search-2024 is deprecated."},
		{400, "", "The name of the tool is too long."},
		{410, "", "The file has been removed."},
	} {
		if f := Judge(tt.status, nil, []byte(coded(tt.code, tt.message)), now, nil); f.Verdict != byStatus(tt.status) {
			t.Errorf("%+v: got %s", tt, f.Verdict)
		}
	}
	ofTool := `{"error":{"code":"model_not_found","param":"tools[0].model"}}`
	if f := Judge(400, nil, []byte(ofTool), now, nil); f.Verdict != CallerFault {
		t.Errorf("a tool's model: got %s", f.Verdict)
	}
}

func TestQuotedPromptParksNothing(t *testing.T) {
	prompts := []string{"Insufficient balance. Try again in 5 hours."}
	for _, cases := range [][]kindCase{noCreditCases, noSuchModelCases} {
		for _, tt := range cases {
			prompts = append(prompts, tt.code+tt.message)
		}
	}
	for _, prompt := range prompts {
		for _, form := range []string{"Bad value: %s", "Cannot read %s", "'%s' is wrong", "%s is not one of the roles"} {
			body := []byte(said(fmt.Sprintf(form, prompt)))
			if f := Judge(400, nil, body, now, nil); f.Verdict != CallerFault {
				t.Errorf("%s: got %s", body, f.Verdict)
			}
		}
		body := []byte(said("Cannot read '" + prompt + "'"))
		if f := JudgeInBand(body, nil, now, nil); f.Verdict != Transient {
			t.Errorf("%s in a stream: got %s", body, f.Verdict)
		}
	}
}

func TestRetryAfterOnA200IsOnlyForRateLimits(t *testing.T) {
	h := header("Retry-After", "30")
	if f := JudgeInBand([]byte(coded("rate_limit_exceeded", "")), h, now, nil); f.Wait != 30*sec {
		t.Errorf("a rate limit waits %v", f.Wait)
	}
	if f := JudgeInBand([]byte(coded("overloaded_error", "")), h, now, nil); f.Wait != 0 {
		t.Errorf("an overload waits %v", f.Wait)
	}
}

func TestTokenLimit(t *testing.T) {
	quota := func(violations string) string {
		return gemini("RESOURCE_EXHAUSTED", "No.", `{"links":[]},{"violations":[`+violations+`]}`)
	}
	for body, want := range map[string]int{
		quota(`{"quotaId":"RequestsPerMinute","quotaValue":"5"},{"quotaId":"InputTokensPerMinute","quotaValue":"9000"}`): 9000,
		quota(`{"quotaId":"InputTokensA","quotaValue":900},{"quotaId":"InputTokensB","quotaValue":80}`):                  80,
		quota(`{"quotaId":"InputTokensPerMinute","quotaValue":"-1"}`):                                                    0,
		said("Over on tokens per min (TPM): Limit 30000."):                                                               30000,
		said("Over on tokens per min (TPM): Limit 30000, Requested 45000."):                                              30000,
		said("Over on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000."):                                   0,
		said("Over on requests per min (RPM): Limit 3. Tokens are fine."):                                                0,
		said("Over the limit of 40,000 tokens per minute."):                                                              40000,
		said("Over the limit of 8,000 output tokens per minute."):                                                        0,
		said("Over on metric: free_input_token_count, limit: 250000, model: m"):                                          250000,
	} {
		if got := Judge(429, nil, []byte(body), now, nil).TokenLimit; got != want {
			t.Errorf("%s: got %d, want %d", body, got, want)
		}
	}
}
