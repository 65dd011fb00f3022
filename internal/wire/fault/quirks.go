package fault

import (
	"regexp"
	"slices"
)

// A quirk is an error that does not mean what its status says. It applies when all of its non-zero
// conditions hold.
type quirk struct {
	status []int          // is one of these
	names  []string       // one of these is its code, type or the like
	text   *regexp.Regexp // matches its message
	param  *regexp.Regexp // matches its param, which some servers use for a second message
	quota  *regexp.Regexp // matches the id of an exceeded quota
	has    string         // this path exists in the error object

	verdict   Verdict
	refused   Subject
	ofPairing bool // it is about something that another server issued or would accept
	falseHint bool // the wait that it suggests will cure nothing
}

// quirks is searched in order. Exhausted parks a model for every caller, and errors quote what callers
// send. So a row with that verdict goes by a name, by a status that a bad request does not get, or by
// text anchored to the start of the message. None goes by "quota" or "billing": Gemini's ordinary
// per-minute 429 uses both words.
var quirks = [...]quirk{
	// Content filters. OpenRouter's come as 403, although the key is fine.
	{names: []string{
		"content_filter", "ResponsibleAIPolicyViolation", // Azure
		"invalid_prompt", "bio_policy", "cyber_policy", // OpenAI
		"misalignment_policy_violation", "data_residency_mismatch", // OpenAI
		"content_policy_violation", "refusal", // OpenRouter
	}, verdict: CallerFault},
	{status: []int{403}, has: "metadata.reasons", verdict: CallerFault},
	{status: []int{403}, has: "metadata.flagged_input", verdict: CallerFault},
	{
		status:  []int{403},
		text:    re(`moderation|flagged|guardrail|^request blocked|^content violates`),
		verdict: CallerFault,
	},

	// Requests that draw a 403 or "model not found" from a sound key and model: the wrong endpoint for
	// the model (OpenAI), or an end customer who cannot be billed (Anthropic).
	{
		status:  []int{400, 403, 404},
		text:    re(`not a chat model|(not|only) supported (in|with) (the )?(v1/|responses)`),
		verdict: CallerFault,
	},
	{status: []int{403}, text: re(`^you are not allowed to (sample|generate)`), verdict: CallerFault},
	{names: []string{
		"linked_organization_billing_unavailable", "linked_organization_spend_limit_reached",
		"user_profile_billing_not_authorized", "user_profile_not_billable",
	}, verdict: CallerFault},

	// A kind of input that this model lacks, refused with a status that blames the key or the server.
	{names: []string{"multimodal_not_enabled"}, verdict: CallerFault},                             // Cerebras
	{status: []int{500}, text: re(`^(image|audio) input is not supported`), verdict: CallerFault}, // llama.cpp

	// A file or a cache of another key or model (Gemini).
	{
		status:    []int{400, 403},
		text:      re(`access the file|^cachedcontent|cachedcontent.*has to be the same`),
		verdict:   CallerFault,
		ofPairing: true,
	},

	// A conversation that began elsewhere.
	{
		names:     []string{"previous_response_not_found", "invalid_encrypted_content", "compaction_signature_invalid"},
		verdict:   CallerFault,
		ofPairing: true,
	},
	{ // OpenAI
		status:    []int{400, 404},
		text:      re(`^conversation with id \S+ not found`),
		verdict:   CallerFault,
		ofPairing: true,
	},
	{status: []int{400, 422}, text: re(`invalid .?signature` + // Anthropic
		`|thought.?signature` + // Gemini
		`|reasoning_content` + // DeepSeek wants it back, and Mistral will not have it
		`|extra_forbidden\W+loc\W+body\W+messages`, // Mistral, of a field that another server put in a message
	), verdict: CallerFault, ofPairing: true},

	// More than the whole token limit (OpenAI, Groq), or than the balance covers (OpenRouter).
	{status: []int{429, 413}, text: re(`^request too large`), verdict: TooLarge},
	{status: []int{402}, text: re(`^this request requires more credits, or fewer max_tokens`), verdict: TooLarge},

	{ // Anthropic takes 32 MB, and others more
		status:  []int{413},
		names:   []string{"request_too_large"},
		verdict: TooLarge,
	},

	// llama.cpp's context, which parallel calls share, has filled. The request may fit when they end.
	{status: []int{500}, text: re(`^context size has been exceeded`), verdict: ServerFault},

	// No money.
	{names: []string{
		"insufficient_quota", "credit_balance_exhausted", "organization_usage_limit_exceeded", // OpenAI
		"organization_spend_limit_exceeded", "project_spend_limit_exceeded", // OpenAI
		"enforced_spend_limit_reached", "contract_spend_limit_reached", "billing_error", // Anthropic
		"blocked_api_access", // Groq
	}, verdict: Exhausted},
	{ // Anthropic
		text:    re(`^(you have reached your specified|(your )?credit balance is too low)`),
		verdict: Exhausted,
	},
	{ // Gemini
		status:    []int{429},
		text:      re(`prepayment credits are depleted`),
		verdict:   Exhausted,
		falseHint: true,
	},

	// No quota today. Groq's and OpenAI's refill gradually, so the wait can be a matter of seconds.
	{status: []int{429}, quota: re(`PerDay|Daily`), verdict: Exhausted, falseHint: true}, // Gemini
	{status: []int{429}, text: re(`\blimit: 0\b`), verdict: Exhausted, falseHint: true},  // Gemini
	{status: []int{429}, text: re(`free-models-per-day`), verdict: Exhausted},            // OpenRouter
	{names: []string{"openrouter_free_tier_daily"}, verdict: Exhausted},
	{status: []int{429}, text: re(`per day \([TR]PD\).*try again in [\d.]+m?s\b`), verdict: Throttled},
	{status: []int{429}, text: re(`per day \([TR]PD\)`), verdict: Exhausted},

	// Gemini and xAI refuse a key with a 400, and Gemini a region. FAILED_PRECONDITION alone can be about a file.
	{names: []string{"API_KEY_INVALID"}, verdict: Exhausted, refused: RefusedKey},
	{
		status:  []int{400},
		text:    re(`^(api key (not valid|expired)|please pass a valid api key|incorrect api key provided)`),
		verdict: Exhausted,
		refused: RefusedKey,
	},
	{
		status:  []int{400},
		names:   []string{"FAILED_PRECONDITION"},
		text:    re(`^(user location|gemini api free tier) is not`),
		verdict: Exhausted,
		refused: RefusedKey,
	},

	// So does Anthropic an account that is on hold, or whose encryption key it cannot use.
	{
		names:   []string{"organization_on_hold", "cmek_key_disabled", "cmek_key_network_blocked"},
		verdict: Exhausted,
		refused: RefusedKey,
	},

	// A 403 that leaves no doubt that it is about the key, or where it is used.
	{
		status:  []int{403},
		names:   []string{"invalid_api_key", "unsupported_country_region_territory"},
		verdict: Exhausted,
		refused: RefusedKey,
	},
	{status: []int{403}, text: re(`^please check the api-key`), verdict: Exhausted, refused: RefusedKey}, // Baseten
	{ // AWS
		status:  []int{400, 403},
		text:    re(`^(the security token included in the request is (expired|invalid)|bearer token has expired)`),
		verdict: Exhausted,
		refused: RefusedKey,
	},

	// No such model, in words that only one vendor uses.
	{status: []int{400}, text: re(`^the supported api model names are` + // DeepSeek
		`|^\* GenerateContentRequest\.model: unexpected model name format`, // Gemini
	), verdict: Exhausted, refused: RefusedModel},
	{status: []int{400}, param: re(`^not supported model `), verdict: Exhausted, refused: RefusedModel}, // Xiaomi
	{status: []int{404}, text: re(`^(the )?model (\S+ )?(does not exist|(is |was )?not found)` + // vLLM, Ollama
		`|^model: [\w .:@/-]+$` + // Anthropic
		`|^no endpoints found for \S+/\S+$` + // OpenRouter
		`|^models/\S+ is not found.*generateContent|^(this model )?models/\S+ is no longer available` + // Gemini
		`|^publisher model \S+ (was )?not found` + // Vertex
		`|^the api deployment for this resource does not exist`, // Azure
	), verdict: Exhausted, refused: RefusedModel},

	// Bedrock. Its throttling says "too many tokens per day" once the day's quota has gone.
	{names: []string{"ThrottlingException"}, text: re(`^too many \w+ per day`), verdict: Exhausted},
	{names: []string{"ServiceQuotaExceededException"}, verdict: Throttled},
	{names: []string{"ModelNotReadyException", "ModelErrorException", "ModelStreamErrorException"}, verdict: Transient},
	{
		names:   []string{"UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException"},
		verdict: Exhausted,
		refused: RefusedKey,
	},
	{
		names: []string{"ValidationException", "ResourceNotFoundException"},
		text: re(`^the provided model identifier is invalid|^could not resolve the foundation model` +
			`|^invocation of model id \S+ with on-demand throughput|^model use case details have not been submitted`),
		verdict: Exhausted,
		refused: RefusedModel,
	},

	// Vertex's shared pool is busy. That is no quota of the caller's, from which a limit could be learned.
	{status: []int{429}, text: re(`^resource exhausted\. please try again later`), verdict: Transient},

	// Mistral is short of capacity, and calls that an invalid request.
	{status: []int{400}, text: re(`^service tier capacity exceeded`), verdict: Transient},
}

// applies reports whether an error meets all of q's conditions.
func (q *quirk) applies(status int, p *Problem) bool {
	return (q.status == nil || slices.Contains(q.status, status)) &&
		(q.names == nil || slices.ContainsFunc(q.names, p.named)) &&
		(q.text == nil || q.text.MatchString(p.opening())) &&
		(q.param == nil || q.param.MatchString(p.Object.Get("param").Str)) &&
		(q.quota == nil || q.quota.MatchString(p.quotas())) &&
		(q.has == "" || p.Object.Get(q.has).Exists())
}

// findQuirk returns the first quirk that applies to an error, or nil.
func findQuirk(status int, p *Problem) *quirk {
	for i := range quirks {
		if quirks[i].applies(status, p) {
			return &quirks[i]
		}
	}
	return nil
}

// re compiles a pattern that ignores letter case.
func re(pattern string) *regexp.Regexp { return regexp.MustCompile("(?i)" + pattern) }
