package weirtest

// Quota rations calls. A zero limit means none. A refused call spends nothing.
type Quota struct {
	RPM         int // requests a minute
	TPM         int // tokens a minute
	RPD         int // requests a day, from midnight UTC
	Concurrency int // calls in flight

	Window Window // how RPM and TPM are enforced
	Burst  int    // the requests that a TokenBucket holds; zero means RPM
	Hints  Hints

	// Charge returns the tokens that a call takes from TPM when it arrives. Nil means
	// input plus output; OpenAI's rule is max(input, outputCap). A missing cap is zero.
	Charge func(input, output, outputCap int) int
}

// Window is a way to enforce a limit per minute.
type Window int

// The windows.
const (
	TokenBucket   Window = iota // starts full and refills steadily
	FixedWindow                 // starts afresh with each minute of the clock
	SlidingWindow               // counts the last 60 seconds
)

// Hints is how much a provider tells of its quota.
type Hints int

// The levels of hints.
const (
	// LimitHeaders gives x-ratelimit-* headers on answers and refusals, and all that RetryAfterOnly gives.
	LimitHeaders Hints = iota
	// RetryAfterOnly has a refusal name the limit and the wait.
	RetryAfterOnly
	// Silent refuses with a bare 429.
	Silent
)

// charge returns the tokens that an answer takes from TPM.
func (q Quota) charge(a *answer) int {
	if q.Charge == nil {
		return a.InputTokens + a.OutputTokens
	}
	return max(q.Charge(a.InputTokens, a.OutputTokens, a.outputCap), 0)
}
