package fault

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/wire/headers"
)

var now = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

const ms, sec = time.Millisecond, time.Second

// header takes names and values in turn.
func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

func coded(code, message string) string {
	return fmt.Sprintf(`{"error":{"message":%q,"type":null,"param":null,"code":%q}}`, message, code)
}

func said(message string) string { return coded("", message) }

func anthropic(kind, code string) string {
	return fmt.Sprintf(`{"type":"error","error":{"type":%q,"message":"No.","details":{"error_code":%q}}}`, kind, code)
}

func gemini(status, message, details string) string {
	return fmt.Sprintf(`[{"error":{"message":%q,"status":%q,"details":[%s]}}]`, message, status, details)
}

func geminiQuota(ids ...string) string {
	return gemini("RESOURCE_EXHAUSTED", "You exceeded your current quota, please check your plan and billing details.\nPlease retry in 9.34s.",
		`{"violations":[{"quotaId":"`+strings.Join(ids, `"},{"quotaId":"`)+`"}]},{"retryDelay":"9s"}`)
}

func aws(name, message string) string {
	return fmt.Sprintf(`{"__type":%q,"Message":%q}`, name, message)
}

type errorCase struct {
	name   string
	status int
	body   string
	want   Fault // but for Status, and for a Scope that is the usual one
}

var errorCases = []errorCase{
	{
		"OpenAI requests", 429, coded("rate_limit_exceeded", "Rate limit reached on requests per min (RPM). Please try again in 120ms."),
		Fault{Verdict: Throttled, Code: "rate_limit_exceeded", Wait: 120 * ms},
	},
	{"OpenAI slow down", 429, coded("slow_down", "Slow down"), Fault{Verdict: Throttled, Code: "slow_down"}},
	{
		"Groq tokens", 429, `{"error":{"message":"","type":"tokens","code":"rate_limit_exceeded"}}`,
		Fault{Verdict: Throttled, Code: "rate_limit_exceeded", Tokens: true},
	},
	{
		"Azure tokens", 429, coded("429", "Requests have exceeded token rate limit. Please retry after 6 seconds."),
		Fault{Verdict: Throttled, Wait: 6 * sec, Tokens: true},
	},
	{
		"Anthropic compat", 429, `{"error":{"code":"rate_limit_error","type":"invalid_request_error"}}`,
		Fault{Verdict: Throttled, Code: "rate_limit_error"},
	},
	{
		"Gemini minute", 429, geminiQuota("GenerateRequestsPerMinutePerProjectPerModel-FreeTier"),
		Fault{Verdict: Throttled, Code: "RESOURCE_EXHAUSTED", Wait: 9340 * ms},
	},
	{
		"Gemini tokens", 429, geminiQuota("GenerateContentInputTokensPerModelPerMinute-FreeTier"),
		Fault{Verdict: Throttled, Code: "RESOURCE_EXHAUSTED", Wait: 9340 * ms, Tokens: true},
	},
	{
		"Mistral rate", 429, `{"object":"error","message":"Rate limit exceeded","type":"rate_limited","code":"1300"}`,
		Fault{Verdict: Throttled, Code: "rate_limited"},
	},
	{
		"Mistral capacity", 400, `{"object":"error","message":"Service tier capacity exceeded for this model."}`,
		Fault{Verdict: Transient},
	},
	{
		"Anthropic overload", 529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`,
		Fault{Verdict: Transient, Code: "overloaded_error"},
	},
	{"llama.cpp exception", 500, "std::bad_alloc", Fault{Verdict: ServerFault}},
	{"Cloudflare page", 524, `<html>{"code":"insufficient_quota"}</html>`, Fault{Verdict: Transient}},
	{"prose as a code", 400, coded("the prompt was: hello", ""), Fault{Verdict: CallerFault}},

	{
		"OpenAI quota by type", 429, `{"error":{"type":"insufficient_quota","code":null}}`,
		Fault{Verdict: Exhausted, Code: "insufficient_quota"},
	},
	{"Azure day", 429, coded("429", "Please retry after 86400 seconds."), Fault{Verdict: Exhausted, Wait: day}},
	{
		"Anthropic spend", 429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`,
		Fault{Verdict: Exhausted, Code: "enforced_spend_limit_reached"},
	},
	{
		"Anthropic contract", 429, anthropic("rate_limit_error", "contract_spend_limit_reached"),
		Fault{Verdict: Exhausted, Code: "contract_spend_limit_reached"},
	},
	{"Anthropic own limit", 400, said("You have reached your specified API usage limits."), Fault{Verdict: Exhausted}},
	{"Anthropic credit", 400, said("Your credit balance is too low to access the Anthropic API."), Fault{Verdict: Exhausted}},
	{
		"Gemini day", 429, geminiQuota("RequestsPerMinute", "GenerateRequestsPerDayPerProjectPerModel-FreeTier"),
		Fault{Verdict: Exhausted, Code: "RESOURCE_EXHAUSTED"},
	},
	{"Gemini no quota", 429, said("Quota exceeded for metric: requests, limit: 0\nPlease retry in 3s."), Fault{Verdict: Exhausted}},
	{"Gemini prepayment", 429, said("Your prepayment credits are depleted."), Fault{Verdict: Exhausted}},
	{"OpenRouter day", 429, said("Rate limit exceeded: free-models-per-day."), Fault{Verdict: Exhausted}},
	{
		"OpenRouter day by source", 429, `{"error":{"code":429,"metadata":{"limit_source":"openrouter_free_tier_daily"}}}`,
		Fault{Verdict: Exhausted, Code: "openrouter_free_tier_daily"},
	},
	{
		"Groq day", 429, said("Rate limit reached on tokens per day (TPD). Please try again in 9m38.016s."),
		Fault{Verdict: Exhausted, Wait: 578016 * ms},
	},
	{
		"Groq day, nearly refilled", 429, said("Rate limit reached on requests per day (RPD). Please try again in 8.64s."),
		Fault{Verdict: Throttled, Wait: 8640 * ms},
	},
	{"Groq spend", 400, coded("blocked_api_access", ""), Fault{Verdict: Exhausted, Code: "blocked_api_access"}},

	{
		"OpenAI whole limit", 429, coded("rate_limit_exceeded", "Request too large for gpt-4o on tokens per min (TPM)"),
		Fault{Verdict: TooLarge, Code: "rate_limit_exceeded"},
	},
	{"Groq whole limit", 413, said("Request too large for model `m`"), Fault{Verdict: TooLarge}},
	{"OpenRouter balance", 402, said("This request requires more credits, or fewer max_tokens."), Fault{Verdict: TooLarge}},
	{"OpenAI context", 400, coded("context_length_exceeded", ""), Fault{Verdict: TooLarge, Code: "context_length_exceeded"}},
	{"Responses context", 400, said("Your input exceeds the context window of this model."), Fault{Verdict: TooLarge}},
	{
		"Anthropic context with the cap", 400, said("input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000"),
		Fault{Verdict: TooLarge},
	},
	{"Anthropic context", 400, said("prompt is too long: 210000 tokens > 200000 maximum"), Fault{Verdict: TooLarge}},
	{"Gemini context", 500, said("The input token count (2000000) exceeds the maximum number of tokens"), Fault{Verdict: TooLarge}},
	{"DeepSeek context", 400, said("This model's maximum context length is 65536 tokens."), Fault{Verdict: TooLarge}},
	{
		"OpenRouter context", 400, `{"error":{"code":400,"metadata":{"error_type":"context_length_exceeded"}}}`,
		Fault{Verdict: TooLarge, Code: "context_length_exceeded"},
	},
	{"Groq context", 400, said("Please reduce the length of the messages or completion."), Fault{Verdict: TooLarge}},
	{
		"Mistral context", 400, `{"object":"error","message":"Prompt is too large for model with 32768 maximum context length"}`,
		Fault{Verdict: TooLarge},
	},
	{
		"llama.cpp context", 400, `{"error":{"code":400,"type":"exceed_context_size_error"}}`,
		Fault{Verdict: TooLarge, Code: "exceed_context_size_error"},
	},

	{
		"Azure filter", 400, `{"error":{"code":"content_filter","type":null,"status":400,"innererror":{"code":"ResponsibleAIPolicyViolation"}}}`,
		Fault{Verdict: CallerFault, Code: "content_filter"},
	},
	{
		"OpenAI safety stop", 403, coded("misalignment_policy_violation", ""),
		Fault{Verdict: CallerFault, Code: "misalignment_policy_violation"},
	},
	{"OpenRouter moderation", 403, `{"error":{"code":403,"metadata":{"reasons":["x"]}}}`, Fault{Verdict: CallerFault}},
	{"OpenRouter flagged input", 403, `{"error":{"code":403,"metadata":{"flagged_input":"x"}}}`, Fault{Verdict: CallerFault}},
	{"OpenRouter guardrail", 403, said("Request blocked: prompt injection patterns detected"), Fault{Verdict: CallerFault}},

	{
		"Gemini key", 400, gemini("INVALID_ARGUMENT", "", `{"reason":"API_KEY_INVALID"}`),
		Fault{Verdict: Exhausted, Refused: RefusedKey, Code: "API_KEY_INVALID"},
	},
	{
		"Gemini key by text", 400, said("API key not valid. Please pass a valid API key."),
		Fault{Verdict: Exhausted, Refused: RefusedKey},
	},
	{
		"Gemini region", 400, gemini("FAILED_PRECONDITION", "User location is not supported for the API use.", ""),
		Fault{Verdict: Exhausted, Refused: RefusedKey, Code: "FAILED_PRECONDITION"},
	},
	{
		"Anthropic hold", 400, anthropic("invalid_request_error", "organization_on_hold"),
		Fault{Verdict: Exhausted, Refused: RefusedKey, Code: "organization_on_hold"},
	},
	{
		"OpenAI region", 403, coded("unsupported_country_region_territory", ""),
		Fault{Verdict: Exhausted, Refused: RefusedKey, Code: "unsupported_country_region_territory"},
	},
	{"unexplained 403", 403, said("No."), Fault{Verdict: Exhausted, Refused: RefusedKey, Doubt: Unexplained}},
	{"firewall", 403, "<!DOCTYPE html><title>Blocked</title>", Fault{Verdict: Exhausted, Refused: RefusedKey, Doubt: Firewall}},
	{"OpenAI model", 404, coded("model_not_found", ""), Fault{Verdict: Exhausted, Refused: RefusedModel, Code: "model_not_found"}},
	{
		"OpenAI model not allowed", 403, coded("model_not_found", ""),
		Fault{Verdict: Exhausted, Refused: RefusedModel, Code: "model_not_found"},
	},
	{
		"Azure deployment", 404, coded("DeploymentNotFound", ""),
		Fault{Verdict: Exhausted, Refused: RefusedModel, Code: "DeploymentNotFound"},
	},
	{"Anthropic model", 404, said("model: claude-2"), Fault{Verdict: Exhausted, Refused: RefusedModel}},
	{
		"Gemini model", 404, said("models/x is not found for API version v1beta, or is not supported for generateContent."),
		Fault{Verdict: Exhausted, Refused: RefusedModel},
	},
	{
		"Gemini retired", 404, said("This model models/x is no longer available to new users."),
		Fault{Verdict: Exhausted, Refused: RefusedModel},
	},
	{
		"Vertex model", 404, said("Publisher Model `projects/p/models/x` was not found."),
		Fault{Verdict: Exhausted, Refused: RefusedModel},
	},
	{
		"Bedrock Throttling", 429, aws("ThrottlingException", "Too many tokens, please wait before trying again."),
		Fault{Verdict: Throttled, Tokens: true, Code: "ThrottlingException"},
	},
	{
		"Bedrock Throttling", 429, aws("ThrottlingException", "Too many tokens per day, please wait before trying again."),
		Fault{Verdict: Exhausted, Code: "ThrottlingException"},
	},
	{
		"Bedrock ServiceQuotaExceeded", 400, aws("ServiceQuotaExceededException", "Your request exceeds the service quota for your account."),
		Fault{Verdict: Throttled, Code: "ServiceQuotaExceededException"},
	},
	{
		"Bedrock ModelNotReady", 429, aws("ModelNotReadyException", "Model is not ready for inference."),
		Fault{Verdict: Transient, Code: "ModelNotReadyException"},
	},
	{
		"Bedrock ModelError", 424, aws("ModelErrorException", "The model could not process the request."),
		Fault{Verdict: Transient, Code: "ModelErrorException"},
	},
	{
		"Bedrock ModelTimeout", 408, aws("ModelTimeoutException", "Model has timed out in processing the request."),
		Fault{Verdict: Transient, Code: "ModelTimeoutException"},
	},
	{
		"Bedrock UnrecognizedClient", 403, aws("UnrecognizedClientException", "No."),
		Fault{Verdict: Exhausted, Refused: RefusedKey, Code: "UnrecognizedClientException"},
	},
	{
		"Bedrock ExpiredToken", 403, aws("ExpiredTokenException", "No."),
		Fault{Verdict: Exhausted, Refused: RefusedKey, Code: "ExpiredTokenException"},
	},
	{
		"Bedrock's expired API key", 403, aws("AccessDeniedException", "Bearer Token has expired"),
		Fault{Verdict: Exhausted, Refused: RefusedKey, Code: "AccessDeniedException"},
	},
	{
		"Bedrock AccessDenied", 403, aws("AccessDeniedException", "User: x is not authorized to perform: bedrock:InvokeModel"),
		Fault{Verdict: Exhausted, Refused: RefusedKey, Doubt: Unexplained, Code: "AccessDeniedException"},
	},
	{
		"Bedrock Validation", 400, aws("ValidationException", "Input is too long for requested model."),
		Fault{Verdict: TooLarge, Code: "ValidationException"},
	},
	{
		"Bedrock Validation", 400, aws("ValidationException", "Invocation of model ID anthropic.claude-x with on-demand throughput isn’t supported."),
		Fault{Verdict: Exhausted, Refused: RefusedModel, Code: "ValidationException"},
	},
	{
		"Bedrock Validation", 400, aws("ValidationException", "messages: at least one message is required"),
		Fault{Verdict: CallerFault, Code: "ValidationException"},
	},
	{
		"Vertex's busy pool", 429, gemini("RESOURCE_EXHAUSTED", "Resource exhausted. Please try again later.", ""),
		Fault{Verdict: Transient, Code: "RESOURCE_EXHAUSTED"},
	},
	{
		"Vertex's quota", 429, gemini("RESOURCE_EXHAUSTED", "Quota exceeded for aiplatform.googleapis.com/online_prediction_requests_per_base_model", ""),
		Fault{Verdict: Throttled, Code: "RESOURCE_EXHAUSTED"},
	},
	{"Claude too long on Vertex", 413, said("Prompt is too long"), Fault{Verdict: TooLarge}},
	{"vLLM model", 404, said("The model `x` does not exist."), Fault{Verdict: Exhausted, Refused: RefusedModel}},
	{
		"Ollama model", 404, `{"error":"model \"x\" not found, try pulling it first"}`,
		Fault{Verdict: Exhausted, Refused: RefusedModel},
	},

	{"DeepSeek model", 400, said("The supported API model names are a or b."), Fault{Verdict: Exhausted, Refused: RefusedModel}},
	{
		"Xiaomi model", 400, `{"error":{"message":"Wrong.","param":"Not supported model x"}}`,
		Fault{Verdict: Exhausted, Refused: RefusedModel},
	},
	{"OpenRouter retired", 404, said("No endpoints found for a/b-1."), Fault{Verdict: Exhausted, Refused: RefusedModel}},
	{"xAI key", 400, `{"error":"Incorrect API key provided."}`, Fault{Verdict: Exhausted, Refused: RefusedKey}},
	{"Baseten key", 403, `{"error":"Please check the api-key."}`, Fault{Verdict: Exhausted, Refused: RefusedKey}},

	// None of these may park a model.
	{"previous response", 404, said("Previous response with id 'model x not found' not found."), Fault{Verdict: CallerFault}},
	{
		"wrong endpoint", 404, said("This is not a chat model and thus not supported in the v1/chat/completions endpoint."),
		Fault{Verdict: CallerFault},
	},
	{
		"wrong endpoint as a missing model", 400, coded("model_not_found", "The requested model 'x' is not supported with the Responses API."),
		Fault{Verdict: CallerFault, Code: "model_not_found"},
	},
	{
		"wrong endpoint as a 403", 403, said("You are not allowed to generate embeddings from this model"),
		Fault{Verdict: CallerFault},
	},
	{
		"wrong endpoint at Gemini", 404, said("models/x is not found for API version v1beta, or is not supported for embedContent."),
		Fault{Verdict: CallerFault},
	},
	{
		"encrypted reasoning", 400, coded("invalid_encrypted_content", "It could not be verified."),
		Fault{Verdict: CallerFault, Code: "invalid_encrypted_content", Scope: OfPairing},
	},
	{
		"thought signature", 400, said("Function call is missing a thought_signature."),
		Fault{Verdict: CallerFault, Scope: OfPairing},
	},
	{
		"Anthropic body", 413, `{"type":"error","error":{"type":"request_too_large","message":"Too many bytes."}}`,
		Fault{Verdict: TooLarge, Code: "request_too_large"},
	},
	{"Cerebras image", 403, coded("multimodal_not_enabled", ""), Fault{Verdict: CallerFault, Code: "multimodal_not_enabled"}},
	{"llama.cpp image", 500, said("image input is not supported here"), Fault{Verdict: CallerFault}},
	{"llama.cpp shared context", 500, said("Context size has been exceeded."), Fault{Verdict: ServerFault}},
	{
		"another's field in a message", 422, `{"detail":[{"type":"extra_forbidden","loc":["body","messages",1,"refusal"]}]}`,
		Fault{Verdict: CallerFault, Scope: OfPairing},
	},
	{"routing constraints", 404, said("No endpoints found that support tool use."), Fault{Verdict: CallerFault}},
	{
		"another's file", 403, said("You do not have permission to access the File x or it may not exist."),
		Fault{Verdict: CallerFault, Scope: OfPairing},
	},
	{
		"another's cache", 400, said("Model used by GenerateContent request (a) and CachedContent (b) has to be the same."),
		Fault{Verdict: CallerFault, Scope: OfPairing},
	},
	{
		"another's conversation", 404, said("Conversation with id 'conv_1' not found."),
		Fault{Verdict: CallerFault, Scope: OfPairing},
	},
	{
		"a customer's limit", 402, anthropic("billing_error", "linked_organization_spend_limit_reached"),
		Fault{Verdict: CallerFault, Code: "linked_organization_spend_limit_reached"},
	},
	{
		"a customer's consent", 403, anthropic("permission_error", "user_profile_not_billable"),
		Fault{Verdict: CallerFault, Code: "user_profile_not_billable"},
	},
	{
		"unready file", 400, gemini("FAILED_PRECONDITION", "The File x is not in an ACTIVE state.", ""),
		Fault{Verdict: CallerFault, Code: "FAILED_PRECONDITION"},
	},
	{
		"echo in a 400", 400, said("Invalid value: 'Your credit balance is too low, insufficient_quota, limit: 0, API key not valid, free-models-per-day'"),
		Fault{Verdict: CallerFault},
	},
	{"echo in a 500", 500, said("Failed to parse: try again in 5 hours"), Fault{Verdict: ServerFault}},

	{
		"Mistral usage field", 422, `{"object":"error","message":{"detail":[{"type":"extra_forbidden","loc":["body","stream_options"]}]}}`,
		Fault{Verdict: CallerFault, UsageField: true},
	},
	{
		"Azure usage field", 400, said("Unrecognized request argument supplied: stream_options"),
		Fault{Verdict: CallerFault, UsageField: true},
	},
	{
		"usage field only quoted", 400, said("messages is required: {'stream_options': {'include_usage': True}}"),
		Fault{Verdict: CallerFault},
	},
}

func TestJudge(t *testing.T) {
	var used [len(quirks)]bool
	for _, tt := range errorCases {
		tt.want.Status = tt.status
		if tt.want.Scope != OfPairing {
			tt.want.Scope = tt.want.Verdict.UsualScope()
		}
		if got := Judge(tt.status, nil, []byte(tt.body), now, nil); !reflect.DeepEqual(got, tt.want) {
			t.Errorf("%s: got %+v, want %+v", tt.name, got, tt.want)
		}
		p := ReadProblem([]byte(tt.body))
		for i := range quirks {
			used[i] = used[i] || findQuirk(tt.status, &p) == &quirks[i]
		}
	}
	for i, ok := range used {
		if !ok {
			t.Errorf("no fixture reaches quirk %d: %+v", i, quirks[i])
		}
	}
}

func TestOpenAIBillingCodes(t *testing.T) {
	for _, code := range []string{
		"insufficient_quota", "credit_balance_exhausted", "organization_spend_limit_exceeded",
		"project_spend_limit_exceeded", "organization_usage_limit_exceeded",
	} {
		if f := Judge(429, nil, []byte(coded(code, "")), now, nil); f.Verdict != Exhausted || f.Refused != 0 {
			t.Errorf("%s: got %+v", code, f)
		}
	}
}

func TestJudgeByStatus(t *testing.T) {
	for want, statuses := range map[Verdict][]int{
		CallerFault: {301, 307, 400, 404, 409, 413, 422, 499, 501},
		Exhausted:   {401, 402, 403},
		Throttled:   {429},
		ServerFault: {500},
		Transient:   {408, 498, 502, 503, 504, 520, 526, 529},
	} {
		for _, status := range statuses {
			if f := Judge(status, nil, nil, now, nil); f.Verdict != want || (f.Refused == RefusedKey) != (status == 401 || status == 403) {
				t.Errorf("%d: got %+v, want %s", status, f, want)
			}
		}
	}
}

func TestUsualScope(t *testing.T) {
	for want, verdicts := range map[Scope][]Verdict{
		OfRequest: {CallerFault},
		OfCaller:  {Abandoned},
		OfPairing: {TooLarge},
		OfModel:   {Transient, ServerFault, Stalled, Throttled, Exhausted},
	} {
		for _, v := range verdicts {
			if got := v.UsualScope(); got != want {
				t.Errorf("%s: got %d, want %d", v, got, want)
			}
		}
	}
}

func TestShouldRetry(t *testing.T) {
	if f := Judge(503, header("x-should-retry", "false"), nil, now, nil); f.Verdict != Transient || !f.NoRetry {
		t.Errorf("503 and false: got %+v", f)
	}
	if f := Judge(409, header("x-should-retry", "true"), nil, now, nil); f.Verdict != Transient || f.NoRetry {
		t.Errorf("409 and true: got %+v", f)
	}
}

func TestRules(t *testing.T) {
	body := []byte(coded("insufficient_quota", "Warming up"))
	for _, tt := range []struct {
		rule Rule
		want Verdict
	}{
		{Rule{Status: 429}, Transient},
		{Rule{Code: "insufficient_quota"}, Transient},
		{Rule{Status: 429, Text: "WARMING"}, Transient},
		{Rule{Status: 400, Text: "warming"}, Exhausted},
		{Rule{Code: "insufficient"}, Exhausted},
	} {
		tt.rule.Verdict = Transient
		if f := Judge(429, header("Retry-After", "7200"), body, now, []Rule{tt.rule}); f.Verdict != tt.want {
			t.Errorf("%+v: got %s, want %s", tt.rule, f.Verdict, tt.want)
		}
	}
}

func TestWait(t *testing.T) {
	date := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	epoch := fmt.Sprint(now.Add(20 * sec).UnixMilli())
	for _, tt := range []struct {
		h    http.Header
		body string
		want time.Duration
	}{
		{header("Retry-After", "2"), said("try again in 9s"), 2 * sec},
		{header("Retry-After", "0.25"), "", 250 * ms},
		{header("Retry-After", date(5*sec), "Date", date(-sec)), "", 5 * sec},
		{header("Retry-After", date(time.Hour+5*sec), "Date", date(time.Hour)), "", 5 * sec},
		{header("Retry-After", date(-5*sec)), "", 0},
		{header("Retry-After", "2", "retry-after-ms", "1500"), "", 1500 * ms},
		{header("Retry-After", "2", "retry-after-ms", "soon"), "", 2 * sec},
		{header("x-rate-limit-reset-tokens", "2", "x-rate-limit-reset-requests", "1"), "", 2 * sec},
		{header("x-ratelimit-reset-tokens", "6m0s"), "", 0},
		{header("X-RateLimit-Reset", epoch, "X-RateLimit-Remaining", "0"), "", 20 * sec},
		{header("X-RateLimit-Reset", epoch, "X-RateLimit-Remaining", "5"), "", 0},
		{nil, `{"error":{"metadata":{"headers":{"X-RateLimit-Reset":"` + epoch + `"}}}}`, 20 * sec},
		{nil, `{"error":{"availability":{"retry_after":5}}}`, 5 * sec},
		{nil, gemini("", "", `{"reason":"x"},{"retryDelay":"34.07s"}`), 34070 * ms},
		{nil, said("Try again in 17 seconds"), 17 * sec},
		{nil, said("Please try again in 10.632s."), 10632 * ms},
		{nil, said("Please try again in 20 ms"), 20 * ms},
		{nil, said("Please try again in 2minutes"), 120 * sec},
		{nil, said("Please try again in 99999999999999999999h"), 0},
	} {
		if got := Judge(429, tt.h, []byte(tt.body), now, nil).Wait; got != tt.want {
			t.Errorf("%v %s: got %v, want %v", tt.h, tt.body, got, tt.want)
		}
	}
	for _, v := range []string{"soon", "-1", "-1s", "NaN", "Inf", "1e999", "1e18", "9223372036854775807", "1 2"} {
		h := header("Retry-After", v, "retry-after-ms", v, "x-rate-limit-reset-tokens", v, "X-RateLimit-Reset", v)
		if f := Judge(429, h, nil, now, nil); f.Wait != 0 || f.Verdict != Throttled {
			t.Errorf("%q: got %+v", v, f)
		}
	}
	if f := Judge(503, header("X-RateLimit-Reset", "7200"), nil, now, nil); f.Wait != 0 {
		t.Errorf("a 503 waits %v for a rate limit", f.Wait)
	}
	if f := Judge(503, header("Retry-After", "3600"), nil, now, nil); f.Verdict != Exhausted {
		t.Errorf("a 503 for an hour is %s", f.Verdict)
	}
}

func FuzzJudge(f *testing.F) {
	for _, tt := range errorCases {
		f.Add(uint16(tt.status), "1", []byte(tt.body))
	}
	f.Fuzz(func(t *testing.T, status uint16, hint string, body []byte) {
		got := Judge(int(status), header("Retry-After", hint, "X-RateLimit-Reset", hint), body, now, nil)
		if got.Verdict == "" || got.Verdict == OK || got.Wait < 0 || got.Wait > headers.MaxDuration ||
			got.Refused != 0 && got.Verdict != Exhausted || len(got.Code) > 64 || strings.ContainsAny(got.Code, " \n<") {
			t.Errorf("got %+v", got)
		}
		quoted, _ := json.Marshal("Invalid value: " + string(body))
		if got := Judge(400, nil, fmt.Appendf(nil, `{"error":{"message":%s}}`, quoted), now, nil); got.Verdict != CallerFault && got.Verdict != TooLarge {
			t.Errorf("an echo is judged %s", got.Verdict)
		}
	})
}
